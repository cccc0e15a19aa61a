//! Scans of segments. The tiles form a chain, in which each passes on its last segment.

use obsidian_array::{Array, Closures, Delayed};
use obsidian_compile::Options;
use obsidian_ir::Result;
use obsidian_lang::{Block, DynPull, Element, Exp, Level, Pull, Sequential, Value};

use super::cuts::{Cut, Path};
use super::tile::Tile;
use crate::Knob;
use crate::parts::reduction::{Reduction, Span, Steps, restarting};
use crate::parts::strategy::{RUNS, run_len};
use crate::parts::{Offsets, Undeclared};
use crate::whole::Tiling;

#[track_caller]
pub(super) fn scan<T: Element, C: Closures + Copy, V: Value>(
    (xs, offsets): (Delayed<'_, T>, Offsets<'_>),
    reduction: Reduction<C, T::Traced, V, T::Traced>,
) -> Result<Array<T>> {
    let path = Path { size: RUNS * run_len::<V::Host>(), has_crowds: false };
    let cuts = path.cuts(xs.device(), xs.capacity(), offsets)?;
    let lag =
        Tiling::lag(xs.device(), Knob::PartLagKib, cuts.len() - 1, path.size * size_of::<V::Host>().max(4));
    let call = xs
        .call("scan_segments", (reduction, path, offsets, lag))
        .blame_caller()
        .options(Options::new().width(RUNS));
    let call = call.closures(reduction.closures).arguments((&cuts, offsets));
    call.run_elementwise((), |_, input, f, (cuts, parameter): (DynPull<Cut>, Undeclared)| {
        let (offsets, steps, xs) = (offsets.declare(parameter), (reduction.steps)(f), input.xs);
        let tile = |b: &mut Block, step| Tile::new(b, path, (cuts, offsets), (step, xs.len()));
        let summary = |b: &mut Block, step| {
            let tile = tile(b, step);
            last_segment(b, tile, xs, &steps)
        };
        let combiner = restarting(&steps.reducer);
        let combine = move |b: &mut Block, summaries| combiner.over(b, summaries);
        let scanned =
            Pull::range(cuts.len() - 1).per_block_chained(lag, summary, combine, |b, step, earlier| {
                let tile = tile(b, step);
                let goes_on = tile.first.1.lt(tile.start) & (tile.first.0 + 1).lt(offsets.len());
                let scanned = tile.scan(b, tile.lifted(xs, steps.lift.clone()), &steps.reducer);
                let scanned = scanned
                    .finish(b, |b| (goes_on, b.choose(goes_on, |b| earlier.combined(b).1, |_| V::zeroed())));
                let finish = steps.finish.clone();
                b.compute(scanned.map(move |x| finish(x, Span::occupied())))
            });
        scanned.take(input.capacity)
    })
}

/// Whether the segment that goes on past the tile begins in it, and what its elements there come to.
fn last_segment<T: Value, V: Value>(
    b: &mut Block,
    tile: Tile,
    xs: DynPull<T>,
    steps: &Steps<T, V, T>,
) -> (Exp<bool>, V) {
    let (size, (next, begin)) = (tile.path.size, tile.next);
    let exists = (next + 1).lt(tile.offsets.len());
    let (own, len) = (tile.lifted(xs, steps.lift.clone()), exists.select(size - tile.local(begin), 0));
    let last = |b: &mut Block, most: usize| {
        steps.reducer.over(b, own.into_dyn().skip(size - len).take(most).into_bounded(most))
    };
    // Each length pays for about as many loads as it needs.
    let total = b.choose(
        len.eq(size),
        |b| steps.reducer.over(b, own),
        |b| b.choose(len.le(RUNS), |b| last(b, RUNS), |b| last(b, size)),
    );
    (!(exists & begin.lt(tile.start)), total)
}
