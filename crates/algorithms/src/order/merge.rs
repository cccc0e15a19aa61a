//! Merges sorted runs by the merge path: each block, and then each thread, searches for where its
//! share of the output begins in the two runs.

use std::rc::Rc;

use obsidian_array::{Array, Delayed, IntoDelayed, View, ViewMut};
use obsidian_compile::Options;
use obsidian_ir::Result;
use obsidian_lang::{
    Block, Bounded, DynPull, Element, Exp, GlobalMut, IntoPush, Length, Level, Pull, Push, Sequential, Value,
    Warp, Writer,
};

use super::ordering::Order;
use super::tiles::{Source, Tiles, element, tile_len};
use crate::Collectives;

/// The elements that a thread merges.
const RUN: usize = 8;
/// The places that a warp tries at once. More would fetch as many bytes as the tile has.
const PROBES: usize = 16;

type IsLess<T> = Rc<dyn Fn(T, T) -> Exp<bool>>;

/// The passes that make one run of `len` elements in sorted tiles of `size`.
pub(super) fn passes(len: usize, size: usize) -> usize {
    len.div_ceil(size).next_power_of_two().ilog2() as usize
}

/// Merges neighbouring runs of each segment, each of `2^pass` tiles.
///
/// A listed segment takes part in an even number of passes, and in no more than it needs. So each ends
/// in the array that it began in.
#[track_caller]
pub(super) fn merge_pass<'a, T: Element>(
    xs: View<'a, T>,
    order: &Order<T::Traced>,
    tiles: Tiles<'a>,
    pass: usize,
    out: ViewMut<'a, T>,
) -> Result<()> {
    let is_listed = matches!(tiles.source, Source::Listed { .. });
    let call = xs.delayed().call("merge_runs", (order, tiles)).options(options(tiles.size)).closures(order);
    call.arguments((out, pass as u32, tiles)).run(
        |grid, input, comparer, (out, pass, parameters): (GlobalMut<_>, Exp<u32>, _)| {
            // SAFETY: tiles lie within the array and apart, and a block writes each place of its own once.
            #[allow(unsafe_code)]
            let out = unsafe { out.writer_unchecked() };
            let size = Exp::from(tiles.size);
            tiles.for_each(grid, parameters, |b, _, tile| {
                b.when(tile.len.gt(size << (pass & !1)).or(!is_listed), |b| {
                    let (run, pair) = (size << pass, tile.offset & !((size << (pass + 1)) - 1));
                    let rest = input.xs.skip(tile.start).take(tile.len).skip(pair);
                    let runs = [rest.take(run), rest.skip(run).take(run)];
                    let merged = merge_tile(b, runs, tile.offset - pair, tile.count(), &comparer.is_less);
                    write(b, merged, tile.count(), tile.first(), out);
                });
            });
        },
    )
}

/// Merges two sorted arrays.
#[track_caller]
pub(super) fn merge<'a, T: Element>(
    left: Delayed<'a, T>,
    right: View<'a, T>,
    order: &Order<T::Traced>,
) -> Result<Array<T>> {
    let size = tile_len::<T>();
    let call = left.call("merge", order).options(options(size)).closures(order).arguments(right);
    call.run(|_, input, comparer, right: DynPull<T::Traced>| {
        let len = input.xs.len() + right.len();
        let program = move |grid: &mut obsidian_lang::Grid, out| {
            grid.distribute(len.div_ceil(size), |b, number| {
                let count = Bounded::new(len - number * size, size);
                let merged = merge_tile(b, [input.xs, right], number * size, count, &comparer.is_less);
                write(b, merged, count, number * size, out);
            });
        };
        // SAFETY: the tiles cover the array, and a block writes each place of its own once.
        #[allow(unsafe_code)]
        unsafe {
            Push::new_unchecked(len, program)
        }
    })
}

fn options(size: usize) -> Options {
    Options::new().width(size / RUN)
}

fn write<T: Value>(b: &mut Block, xs: Pull<T>, count: Bounded, first: Exp<usize>, out: Writer<T>) {
    b.for_each(count, |t, i| out.write(t, first + i, xs.at(i)));
}

/// `count` elements of the merged runs, from `first` on, and then padding. Ties go to the left run.
fn merge_tile<T: Value>(
    b: &mut Block,
    [left, right]: [DynPull<T>; 2],
    first: Exp<usize>,
    count: Bounded,
    is_less: &IsLess<T>,
) -> Pull<T> {
    let (size, count) = (count.capacity().unwrap_or(RUN), count.get());

    // Find the parts of the two runs that the tile is made of.
    let diagonals = Pull::range(2).map(move |side| first + side * count);
    let splits = b.compute(diagonals.per_warp(|w, diagonal| split(w, [left, right], diagonal, is_less)));
    let (from_left, to_left) = b.var((splits.at(0), splits.at(1))).get(b);
    let (left, right) = (left.skip(from_left), right.skip(first - from_left));
    // The limits change nothing unless the runs are out of order.
    let middle = (to_left - from_left).max(count - count.min(right.len())).min(left.len()).min(count);
    let both = Pull::from_fn(size, move |i| i.lt(middle).select(element(left, i), element(right, i - middle)));
    let held = b.compute(both);

    // Each thread merges a few neighbours.
    let (middle, count, is_less) = (middle.cast::<u32>(), count.cast::<u32>(), is_less.clone());
    let at = move |i: Exp<u32>| held.at(i.cast::<usize>() % size);
    let runs = Pull::range(size / RUN).map(move |thread| {
        let diagonal = (thread * RUN).cast::<u32>().min(count);
        let (least, most) = (diagonal - diagonal.min(count - middle), diagonal.min(middle));
        let mut i = (0..size.ilog2()).rev().fold(least, |taken, bit| {
            let more = taken + (1u32 << bit);
            more.le(most).and(!is_less(at(middle + diagonal - more), at(more - 1))).select(more, taken)
        });
        let mut j = middle + diagonal - i;
        let (mut x, mut y) = (at(i), at(j));
        std::array::from_fn::<_, RUN, _>(|_| {
            let takes_right = j.lt(count).and(i.ge(middle).or(is_less(y, x)));
            let taken = takes_right.select((j, y), (i, x));
            let next = at(taken.0 + 1);
            (i, x, j, y) = takes_right.select((i, x, j + 1, next), (i + 1, next, j, y));
            taken
        })
    });
    if size_of::<T::Host>() <= size_of::<u64>() {
        return b.compute(IntoPush::<Block>::into_push(runs.map(|run| run.map(|(_, x)| x))).flatten());
    }
    let sources = runs.map(|run| run.map(|(source, _)| source.cast::<u16>()));
    both.select(
        b.compute(IntoPush::<Block>::into_push(sources).flatten()).map(move |i| i.cast::<usize>() % size),
    )
}

/// How many of the first `diagonal` merged elements come from the left run.
fn split<T: Value>(
    w: &mut Warp,
    [left, right]: [DynPull<T>; 2],
    diagonal: Exp<usize>,
    is_less: &IsLess<T>,
) -> Exp<usize> {
    let bounds = (diagonal - diagonal.min(right.len()), diagonal.min(left.len()));
    let narrow = |w: &mut Warp, (least, most): (Exp<usize>, Exp<usize>)| {
        let (step, is_less) = ((most - least).div_ceil(PROBES), is_less.clone());
        let passed = w.count(Pull::range(PROBES).map(move |probe| {
            let taken = least + (probe + 1) * step;
            taken.le(most).and(!is_less(element(right, diagonal - taken), element(left, taken - 1)))
        }));
        let least = least + passed * step;
        (least, most.min(least + step - 1))
    };
    w.iterate_while(bounds, |(least, most)| least.lt(most), narrow).0
}
