//! The collectives that write where the data says: compaction and histograms.

use obsidian_lang::{Bounded, BoundedPull, Exp, Integer, Length, Pull, Push, Team, Value};

use crate::{Collectives, to_capacity};

#[track_caller]
pub(crate) fn compact<L: Team, T: Value>(
    team: &mut L,
    xs: Pull<T, impl Length>,
    keep: impl Fn(T) -> Exp<bool> + 'static,
) -> BoundedPull<T> {
    let flagged = to_capacity(team, xs.map(move |x| (keep(x).cast::<u32>(), x)));
    let (flags, xs) = team.compute(flagged).unzip();
    let kept_so_far = team.scan(flags, |x, y| x + y);
    let (capacity, count) = (xs.len(), if xs.is_empty() { 0.into() } else { kept_so_far.last() });
    let program = move |team: &mut L, out: obsidian_lang::Writer<T>| {
        team.for_each(capacity, |t, i| {
            let kept = kept_so_far.at(i);
            let place = flags.at(i).ne(0).select(kept - 1, count + i.cast::<u32>() - kept);
            out.write(t, place.cast::<usize>(), xs.at(i));
        });
    };
    // SAFETY: flags are 0 or 1, and are computed once. So the kept elements go to `0..count` in
    // order, and the others to `count..capacity`.
    #[allow(unsafe_code)]
    let partitioned = team.compute(unsafe { Push::new_unchecked(capacity, program) });
    partitioned.into_bounded(capacity).take(Bounded::new(count.cast(), capacity))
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
