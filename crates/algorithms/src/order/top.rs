//! The first `k` of each row in some order, without sorting the row.
//!
//! A block finds the first `k` of a tile. Those of a long row's tiles make a shorter row, in which
//! ties are still in their order.

use obsidian_array::{Array, Delayed, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{
    Block, DynPull, Element, Exp, GlobalMut, Length, Level, Pull, Push, Sequential, Value, Writer,
};

use super::block::Method;
use super::key::{Order, Ranks};
use super::tiles::{Tiles, element, tile_len};
use super::uninit;
use crate::Collectives;
use crate::team::sort::{self, Word, with_word};

/// The most elements that one thread finds the least of.
const GROUP: usize = 32;
/// Any smaller `k` shares this one's kernel.
const MIN_KEPT: usize = 8;

/// Whether [`first_of_rows`] can make rows of this length shorter.
pub(super) fn can_select<T>(len: usize, k: usize) -> bool {
    len <= tile_len::<T>() || k <= tile_len::<T>() / 4
}

/// The first `k` of each row, where `k` is from 1 to `len`, and their indices in the row.
#[track_caller]
pub(super) fn first_of_rows<T: Element>(
    xs: Delayed<'_, T>,
    order: &Order<T::Traced>,
    (count, mut len): (usize, usize),
    k: usize,
) -> Result<(Array<T>, Array<usize>)> {
    let (size, mut stride, mut found) = (tile_len::<T>(), len, None::<(Array<T>, Array<usize>)>);
    loop {
        let (tiles, per_row) = (Tiles::of_rows(count, len, stride, size), len.div_ceil(size));
        let (values, indices) = match &found {
            None => first_of_tiles(xs.clone(), None, order, tiles, count * per_row, k),
            Some((values, indices)) => {
                first_of_tiles(values.delayed(), Some(indices), order, tiles, count * per_row, k)
            }
        }?;
        if per_row == 1 {
            return Ok((values, indices));
        }
        (len, stride) = ((per_row - 1) * k + k.min(len - (per_row - 1) * size), per_row * k);
        found = Some((values, indices));
    }
}

/// Each of `count` tiles has `k` places in the result. `indices` are those that `xs` had at first.
#[track_caller]
fn first_of_tiles<'a, T: Element>(
    xs: Delayed<'a, T>,
    indices: Option<&'a Array<usize>>,
    order: &Order<T::Traced>,
    tiles: Tiles<'a>,
    count: usize,
    k: usize,
) -> Result<(Array<T>, Array<usize>)> {
    let (device, kept) = (xs.device(), k.next_power_of_two().max(MIN_KEPT).min(tiles.size));
    let (mut values, mut places, none) =
        (uninit(device, count * k)?, uninit(device, count * k)?, uninit(device, 0)?);
    let call = xs.call("top_k", (order, tiles, kept, indices.is_some())).closures(order);
    call.arguments((&mut values, &mut places, indices.unwrap_or(&none), k, tiles)).run(
        |grid,
         input,
         comparer,
         parameters: (GlobalMut<_>, GlobalMut<_>, DynPull<Exp<usize>>, Exp<usize>, _)| {
            let (values, places, earlier, k, parameters) = parameters;
            // SAFETY: each tile has `k` places of its own, and its block writes each once.
            #[allow(unsafe_code)]
            let (values, places) = unsafe { (values.writer_unchecked(), places.writer_unchecked()) };
            tiles.for_each(grid, parameters, |b, number, tile| {
                let write = |t: &mut obsidian_lang::Thread, i: Exp<usize>, index: Exp<usize>, x| {
                    t.when(i.lt(kept) & i.lt(k), |t| {
                        values.write(t, number * k + i, x);
                        let place = if indices.is_some() {
                            element(earlier, tile.first() + index)
                        } else {
                            tile.offset + index
                        };
                        places.write(t, number * k + i, place);
                    });
                };
                match comparer.ranks.clone().filter(|_| tiles.size >= 8 * kept) {
                    Some(ranks) => {
                        let first = first_of_tile(b, tile.of(input.xs), ranks, kept);
                        b.for_each(kept, |t, i| write(t, i, first.at(i).0, first.at(i).1));
                    }
                    None => Method::new(order, true, tiles.size).sort(b, tile.of(input.xs), &comparer, &write),
                }
            });
        },
    )?;
    Ok((values, places))
}

/// At least the first `k` elements, where `k` is a power of two, each with its index.
fn first_of_tile<T: Value>(
    b: &mut Block,
    xs: obsidian_lang::BoundedPull<T>,
    ranks: Ranks<T>,
    k: usize,
) -> Pull<(Exp<usize>, T)> {
    let size = xs.len().capacity().unwrap_or(1);
    let (index_bits, padded) = (size.ilog2(), xs.padded(size, T::zeroed()));
    // Padding has the last rank and a later index, so it follows every element.
    let all = xs.map(move |x| (ranks.of)(x)).padded(size, u64::MAX >> (u64::BITS - ranks.bits));
    let all = match ranks.bits <= u32::BITS {
        true => b.compute(all.map(Exp::cast::<u32>)).map(Exp::cast),
        false => b.compute(all),
    };
    let indices = with_word!(ranks.bits + index_bits, W => {
        let words = all.enumerate().map(move |(i, rank)| W::new(rank, i, index_bits));
        least(b, words, k).map(move |word| word.index(index_bits))
    });
    indices.map(move |index| (index, padded.at(index)))
}

/// The least `k` of distinct words, in order.
fn least<W: Word>(b: &mut Block, words: Pull<W>, k: usize) -> Pull<W> {
    // The `k`th least of the groups' least words is a bound, which only `k` groups have words within.
    // The groups are dealt out in short runs, so that few words of a sorted row are within it.
    let count = (words.len() / GROUP).max(2 * k);
    let (len, run) = (words.len() / count, 4.min(words.len() / count));
    let groups = Pull::range(count)
        .map(move |group| Pull::from_fn(len, move |i| words.at((i / run * count + group) * run + i % run)));
    let minima = b.compute(groups.map(|group| group.reduce_unrolled(|x, y| x.choose(y, false.into())).first()));
    let sorted = sort::words(b, minima);
    let bound = b.var(sorted.at(k - 1)).get(b);
    let is_within = move |word: W| !bound.precedes(word);

    // Pack the words within the bound.
    let tally = move |group: Pull<W>| group.map(move |word| is_within(word).cast::<u32>());
    let counts = b.compute(groups.map(move |group| tally(group).reduce_unrolled(|x, y| x + y).first()));
    let ends = b.scan(counts, |x, y| x + y);
    let (total, capacity) = (b.var(ends.last().cast::<usize>()).get(b), k * len);
    let pack = move |b: &mut Block, out: Writer<W>| {
        b.for_each(count, |t, group| {
            _ = t.fold(groups.at(group), ends.at(group) - counts.at(group), |t, place, word| {
                t.when(is_within(word), |t| out.write(t, place.cast::<usize>(), word));
                place + is_within(word).cast::<u32>()
            });
        });
        b.for_each(capacity, |t, i| t.when(i.ge(total), |t| out.write(t, i, W::last())));
    };
    // SAFETY: the scan gives each word within the bound a place of its own below `total`, and the rest
    // are filled. `k` groups have such words, so they fit.
    #[allow(unsafe_code)]
    let list = b.shared(unsafe { Push::new_unchecked(capacity, pack) });

    // Sort the last `2k`, and drop the greater half, until the list has no more. Once is usually enough.
    let sort_window = |b: &mut Block, end: Exp<usize>| {
        let start = (end - 2 * k).min(capacity - 2 * k);
        let window: Push<Block, W> = Pull::range(2 * k).per_thread(move |t, i| list.load(t, start + i));
        let window = b.compute(window);
        let sorted = sort::words(b, window);
        b.for_each(2 * k, |t, i| list.store(t, start + i, sorted.at(i)));
        start.eq(0).select(0, (start + k).max(2 * k))
    };
    _ = b.iterate_while(total.max(2 * k), |end| end.ne(0), sort_window);
    let first: Push<Block, W> = Pull::range(k).per_thread(move |t, i| list.load(t, i));
    b.compute(first)
}
