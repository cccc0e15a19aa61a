//! The collectives that write where the data says: compaction and histograms.

use std::rc::Rc;

use obsidian_ir::WARP_SIZE;
use obsidian_lang::{Bounded, BoundedPull, Exp, Integer, Length, Pull, Push, Team, Value};

use super::scan::scan;
use super::{tile_len, to_capacity};

/// The most elements that a block packs from its registers.
const MAX_HELD: usize = 16384;

#[track_caller]
pub(crate) fn compact<L: Team, T: Value>(
    team: &mut L,
    xs: Pull<T, impl Length>,
    keep: impl Fn(T) -> Exp<bool> + 'static,
) -> BoundedPull<T> {
    let flagged = to_capacity(team, xs.map(move |x| (keep(x), x)));
    let (packed, count) = pack(team, flagged);
    packed.into_bounded(packed.len()).take(Bounded::new(count, packed.len()))
}

/// The flagged elements in their order, then the others from last to first; and how many are flagged.
#[track_caller]
pub(crate) fn pack<L: Team, T: Value>(team: &mut L, xs: Pull<(Exp<bool>, T)>) -> (Pull<T>, Exp<usize>) {
    let (flags, xs) = team.compute(xs.map(|(flag, x)| (flag.cast::<u32>(), x))).unzip();
    let capacity = xs.len();
    // The elements are held anyway, so a block gains nothing by scanning them a tile at a time.
    let size = if L::MAX_WIDTH > WARP_SIZE { MAX_HELD } else { tile_len::<L, Exp<u32>>() };
    let ranks = scan(team, flags, capacity.into(), size, Some(0.into()), Rc::new(|x, y| x + y));
    let program = move |team: &mut L, out: obsidian_lang::Writer<T>| {
        team.for_each(capacity, |t, i| {
            let from_the_end = (capacity.saturating_sub(1) - i).cast::<u32>();
            out.write(t, (ranks.at(i) + flags.at(i).ne(0).select(0, from_the_end)).cast::<usize>(), xs.at(i));
        });
    };
    // SAFETY: flags are 0 or 1, and are computed once. So a rank counts the flagged elements before
    // `i`, and `i - rank` the others, which fill the array from its two ends.
    #[allow(unsafe_code)]
    let packed = team.compute(unsafe { Push::new_unchecked(capacity, program) });
    (
        packed,
        if xs.is_empty() { 0.into() } else { ranks.zip_with(flags, |rank, flag| rank + flag).last().cast() },
    )
}

#[track_caller]
pub(crate) fn histogram<L: Team, T: Integer>(
    team: &mut L,
    keys: Pull<Exp<T>, impl Length>,
    bins: usize,
) -> Pull<Exp<u32>> {
    let counts = team.shared(Pull::repeat_n(0u32, bins));
    // Checked here, so that a bad key names the caller's line.
    let keys = Pull::range(bins).select(keys.map(Exp::cast));
    team.for_each(keys.len(), |t, i| _ = counts.fetch_add(t, keys.at(i), 1));
    counts.snapshot(team)
}
