//! The first few ranks of a tile, which a block finds without sorting it.
//!
//! The tile is dealt out in groups, and the `k`th least of the groups' least ranks is a bound. Usually
//! little more than `k` ranks are within it. Only those are listed and sorted.

use obsidian_compile::Options;
use obsidian_ir::WARP_SIZE;
use obsidian_lang::{Block, Exp, Integer, Level, Pull, Push, Sequential, SharedMut, Thread};

use crate::Collectives;
use crate::team::sort::{self, Word, with_word};

/// A group has a bit of a word for each of its ranks.
const MAX_GROUP: usize = 32;
/// Groups get this many neighbours at a time. That suits a load, and yet spreads a sorted tile.
const RUN: usize = 4;

/// Those of a kernel that finds the least `k` of tiles of `size`. A thread has a group, unless the team
/// would be under a warp.
pub(super) fn options(size: usize, k: usize) -> Options {
    if size < WARP_SIZE * MAX_GROUP { Options::new() } else { Options::new().width(groups(size, k).min(256)) }
}

fn groups(size: usize, k: usize) -> usize {
    (size / MAX_GROUP).max(2 * k)
}

/// The indices of the least `k` ranks in order, with ties by index. `k` and the length are powers of two,
/// and the length is from `8k` to 2^16.
pub(super) fn least(b: &mut Block, ranks: Pull<Exp<u64>>, bits: u32, k: usize) -> Pull<Exp<usize>> {
    // SAFETY: `list` stores each place below its count, once, and no others are loaded.
    #[allow(unsafe_code)]
    let indices = unsafe { b.shared_uninit(ranks.len()).unchecked() };
    let groups = Groups { count: groups(ranks.len(), k), size: ranks.len(), indices };
    let listed = match bits <= u32::BITS {
        true => groups.list_within_bound(b, ranks.map(Exp::cast::<u32>), k),
        false => groups.list_within_bound(b, ranks, k),
    };
    with_word!(bits + ranks.len().ilog2(), W => groups.sort_list::<W>(b, ranks, listed, k))
}

#[derive(Clone, Copy)]
struct Groups {
    count: usize,
    /// Of the tile.
    size: usize,
    indices: SharedMut<Exp<u16>>,
}

impl Groups {
    /// Where a group's member is in the tile.
    fn index(self, group: Exp<usize>, member: Exp<usize>) -> Exp<usize> {
        (member / RUN * self.count + group) * RUN + member % RUN
    }

    /// For each group, `f` folded over its ranks, each with its number in the group and its index.
    fn fold<R: Integer, A: Integer>(
        self,
        ranks: Pull<Exp<R>>,
        initial: Exp<A>,
        f: impl Fn(Exp<A>, (u32, Exp<u32>), Exp<R>) -> Exp<A> + 'static,
    ) -> Pull<Exp<A>> {
        Pull::range(self.count).map(move |group| {
            (0..self.size / self.count).fold(initial, |folded, member| {
                let index = self.index(group, member.into());
                f(folded, (member as u32, index.cast()), ranks.at(index))
            })
        })
    }

    /// Lists indices among which are those of the least `k` ranks, and returns how many.
    fn list_within_bound<R: Integer>(self, b: &mut Block, ranks: Pull<Exp<R>>, k: usize) -> Exp<u32> {
        let ranks = b.compute(ranks);
        let bound = kth_least(b, self.fold(ranks, Word::last(), |least, _, rank| least.min(rank)), k);
        let flag = |mask: Exp<u32>, member: u32, is_set: Exp<bool>| is_set.select(mask | (1 << member), mask);
        let masks =
            self.fold(ranks, 0.into(), move |mask, (member, _), rank| flag(mask, member, rank.le(bound)));
        let (masks, ends, count) = tally(b, masks);
        // Where many ranks equal the bound, their indices get one in the same way.
        let without_late_ties = |b: &mut Block| {
            let firsts = self.fold(ranks, u32::MAX.into(), move |first, (_, index), rank| {
                rank.le(bound).select(rank.lt(bound).select(0, first.min(index)), first)
            });
            let last = kth_least(b, firsts, k);
            let masks = self.fold(ranks, 0.into(), move |mask, (member, index), rank| {
                flag(mask, member, rank.lt(bound) | (rank.eq(bound) & index.le(last)))
            });
            let (masks, ends, count) = tally(b, masks);
            self.list(b, masks, ends, count)
        };
        b.choose(count.le((2 * RUN * k) as u32), |b| self.list(b, masks, ends, count), without_late_ties)
    }

    fn list(self, b: &mut Block, masks: Pull<Exp<u32>>, ends: Pull<Exp<u32>>, count: Exp<u32>) -> Exp<u32> {
        b.for_each(self.count, |t, group| {
            let take_lowest = |t: &mut Thread, (mask, end): (Exp<u32>, Exp<u32>)| {
                let index = self.index(group, mask.trailing_zeros().cast());
                self.indices.store(t, (end - 1).cast::<usize>(), index.cast::<u16>());
                (mask & (mask - 1), end - 1)
            };
            _ = t.iterate_while((masks.at(group), ends.at(group)), |(mask, _)| mask.ne(0), take_lowest);
        });
        count
    }

    /// Sorts the first `2k` of the list, and then the least `k` so far with each further `k`.
    fn sort_list<W: Word>(
        self,
        b: &mut Block,
        ranks: Pull<Exp<u64>>,
        listed: Exp<u32>,
        k: usize,
    ) -> Pull<Exp<usize>> {
        let (index_bits, best) = (self.size.ilog2(), b.shared(Pull::repeat_n(0u16, k)));
        let sort_window = |b: &mut Block, start: Exp<u32>| {
            let window: Push<Block, W> = Pull::range(2 * k).per_thread(|t, i| {
                let place = start + i.cast::<u32>();
                let load = |t: &mut Thread| self.indices.load(t, place.min(listed - 1).cast::<usize>());
                let index =
                    t.choose(i.lt(k) & start.ne(0), |t| best.load(t, i % k), load).cast::<usize>() % self.size;
                place.lt(listed).select(W::new(ranks.at(index), index, index_bits), W::last())
            });
            let window = b.compute(window);
            let sorted = sort::words(b, window);
            b.for_each(k, |t, i| best.store(t, i, sorted.at(i).index(index_bits).cast::<u16>()));
            start + k as u32
        };
        _ = b.iterate_while(0u32, |start| start.eq(0) | (start + k as u32).lt(listed), sort_window);
        best.snapshot(b).map(move |index| index.cast::<usize>() % self.size)
    }
}

fn kth_least<R: Integer>(b: &mut Block, xs: Pull<Exp<R>>, k: usize) -> Exp<R> {
    let xs = b.compute(xs);
    let sorted = sort::words(b, xs);
    b.var(sorted.at(k - 1)).get(b)
}

/// The masks, how many bits they have up to each, and how many in all.
fn tally(b: &mut Block, masks: Pull<Exp<u32>>) -> (Pull<Exp<u32>>, Pull<Exp<u32>>, Exp<u32>) {
    let masks = b.compute(masks);
    let ends = b.scan(masks.map(Exp::count_ones), |x, y| x + y);
    (masks, ends, b.var(ends.last()).get(b))
}
