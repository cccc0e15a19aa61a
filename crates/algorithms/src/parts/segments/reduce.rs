//! Reductions of segments. Each tile is scanned, and gives the results of the segments that end in it.
//! A last, small launch mends those that began in an earlier tile.

use obsidian_array::{Array, Closures, Delayed, IntoDelayed};
use obsidian_compile::Options;
use obsidian_ir::{Result, WARP_SIZE};
use obsidian_lang::{
    Block, DynPull, Element, Exp, GlobalMut, Level, Pull, Sequential, Unchecked, Value, Writer,
};

use super::cuts::{Cut, Path};
use super::tile::Tile;
use crate::parts::reduction::{Reduction, Span, Steps};
use crate::parts::strategy::{MEND_BYTES, RUNS, fitting, run_len};
use crate::parts::{Offsets, Undeclared, check_order};

/// If a step's first segment began earlier and ends on it: the number, beginning and length of that, and
/// what its elements there come to. If not, a length of 0.
type Head<V> = ([Exp<usize>; 3], V);

#[track_caller]
#[allow(unsafe_code)]
pub(super) fn reduce<T: Element, C: Closures + Copy, V: Value, R: Value>(
    (xs, offsets): (Delayed<'_, T>, Offsets<'_>),
    reduction: Reduction<C, T::Traced, V, R>,
) -> Result<Array<R::Host>> {
    let path = Path { size: RUNS * run_len::<V::Host>(), has_crowds: true };
    let (cuts, is_one_tile) = (path.cuts(xs.device(), xs.capacity(), offsets)?, xs.capacity() <= path.size);
    let call = xs
        .call("reduce_segments", (reduction, path, offsets))
        .blame_caller()
        .options(Options::new().width(RUNS));
    let call = call.keep_len_on_device().closures(reduction.closures).arguments((&cuts, offsets));
    let (mut results, heads, tails) =
        call.run(|grid, input, f, (cuts, parameter): (DynPull<Cut>, Undeclared)| {
            let (offsets, steps, count) = (offsets.declare(parameter), (reduction.steps)(f), cuts.len() - 1);
            // SAFETY: the cuts give each segment to one step, which writes its result, a head and a tail.
            let (results, heads, tails) = unsafe {
                (
                    Unchecked::new(grid, offsets.len() - 1),
                    Unchecked::new(grid, count),
                    Unchecked::new(grid, count),
                )
            };
            grid.distribute(count, |b, step| {
                let tile = Tile::new(b, path, (cuts, offsets), (step, input.xs.len()));
                let scanned = on_tile(b, tile, input.xs, (&steps, reduction.needs_elements), results.1);
                b.single(|t| {
                    heads.1.write(t, step, head(tile, scanned));
                    tails.1.write(t, step, scanned.last());
                });
            });
            (results.0, heads.0, tails.0)
        })?;
    if !is_one_tile {
        mend((&heads, &tails), path.size, &mut results, reduction)?;
    }
    Ok(results)
}

/// Writes the results of the segments that end on the step, and returns the tile's scan.
fn on_tile<T: Value, V: Value, R: Value>(
    b: &mut Block,
    tile: Tile,
    xs: DynPull<T>,
    (steps, needs_elements): (&Steps<T, V, R>, bool),
    results: Writer<R>,
) -> Pull<V> {
    let scanned = tile.scan(b, tile.lifted(xs, steps.lift.clone()), &steps.reducer);
    let scanned = scanned.finish(b, |_| (false.into(), V::zeroed()));
    tile.for_segments(b, &|t, segment, begin, end| {
        check_order(t, segment, begin.le(end));
        if needs_elements {
            let message = "an empty segment has no result, but for `sum` and `reduce_or`: see segment {}";
            t.assert_showing(begin.ne(end), message, [segment]);
        }
        let is_whole = begin.ge(tile.start) & begin.le(end);
        let result = (steps.finish)(tile.before(scanned, end), Span { begin, len: end - begin });
        results.write(t, segment, is_whole.select(result, R::zeroed()));
    });
    scanned
}

fn head<V: Value>(tile: Tile, scanned: Pull<V>) -> Head<V> {
    let ((first, begin), end) = (tile.first, tile.offset(tile.first.0 + 1));
    let len = (first.lt(tile.next.0) & begin.lt(tile.start) & begin.lt(end)).select(end - begin, 0);
    ([first, begin, len], tile.before(scanned, end))
}

/// A warp for each step joins its head to the tails before it: one for each tile that the segment has left.
#[track_caller]
#[allow(unsafe_code)]
fn mend<T: Value, C: Closures + Copy, V: Value, R: Value>(
    (heads, tails): (&Array<<Head<V> as Value>::Host>, &Array<V::Host>),
    size: usize,
    results: &mut Array<R::Host>,
    reduction: Reduction<C, T, V, R>,
) -> Result<()> {
    let call = heads.delayed().call("mend_segments", reduction).options(Options::new().width(WARP_SIZE));
    let call = call.closures(reduction.closures).arguments((tails, results));
    call.run(|grid, input, f, (tails, results): (DynPull<V>, GlobalMut<R>)| {
        let (Steps { reducer, finish, .. }, most) = ((reduction.steps)(f), fitting::<V::Host>(MEND_BYTES));
        // SAFETY: a head names a segment that ends on its own step.
        let out = unsafe { results.writer_unchecked() };
        grid.distribute(input.xs.len(), |b, step| {
            let ([segment, begin, len], rest): Head<V> = b.var(input.xs.at(step)).get(b);
            b.when(len.ne(0), |b| {
                let count = ((begin + len - 1) / size - begin / size).min(step);
                let own = tails.take(step).skip(step - count);
                let first = own.padded(1, V::zeroed()).first();
                let before = b.fold(own.skip(1).chunks(most), first, |b, before, tails| {
                    (reducer.in_order)(before, reducer.over(b, tails))
                });
                let result = finish((reducer.in_order)(before, rest), Span { begin, len });
                b.single(|t| out.write(t, segment, result));
            });
        });
    })
}
