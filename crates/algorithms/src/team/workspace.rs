//! Sorts in shared memory, in rounds. In each, a thread loads a run of elements, puts it through a small
//! network and stores it. The rounds are loops, so the code is short whatever the length.

use std::rc::Rc;

use itertools::iproduct;
use obsidian_lang::{Exp, Sequential, SharedMut, Team, Thread, Value};

/// One slot is left out after this many, so that neighbouring runs begin in different banks.
const BANKS: usize = 32;
/// About as many as a whole sort takes.
const MAX_MENDING_ROUNDS: u32 = 32;

/// Puts two elements in order.
pub(crate) type Exchange<T> = Rc<dyn Fn(T, T) -> (T, T)>;

/// The first `len` elements of an array in shared memory. Ties can change places.
#[derive(Clone)]
pub(crate) struct Workspace<T> {
    slots: SharedMut<T>,
    threads: usize,
    run: usize,
    len: Exp<u32>,
    last: T,
    exchange: Exchange<T>,
}

impl<T: Value> Workspace<T> {
    /// Room for `len` elements, and for `last` after them. No element may be greater than that.
    ///
    /// # Safety
    /// `threads` and `run` are powers of two, whose product is at least `len`, and `run` is from 2 to 32.
    /// Each element is stored once before anything else is done, and only places below `len` are used.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn new(
        team: &mut impl Team,
        [threads, run]: [usize; 2],
        len: Exp<u32>,
        (last, exchange): (T, Exchange<T>),
    ) -> Self {
        // SAFETY: a round deals out distinct places, within a length that is padded first.
        let slots = unsafe { team.shared_uninit(threads * run + threads * run / BANKS).unchecked() };
        let this = Self { slots, threads, run, len, last, exchange };
        team.for_each(run, |t, i| {
            let place = len + i.cast::<u32>();
            t.when(place.lt(len.div_ceil(run as u32) * run as u32), |t| this.store(t, place, last));
        });
        this
    }

    pub(crate) fn store(&self, t: &mut Thread, place: Exp<u32>, x: T) {
        self.slots.store(t, slot(place), x);
    }

    pub(crate) fn load(&self, t: &mut Thread, place: Exp<u32>) -> T {
        self.slots.load(t, slot(place))
    }

    /// Hands `f` each element with its place.
    pub(crate) fn for_each(&self, team: &mut impl Team, f: impl Fn(&mut Thread, Exp<usize>, T)) {
        for_places(team, self.threads, 0.into(), self.len, |t, place| {
            let x = self.load(t, place);
            f(t, place.cast(), x);
        });
    }

    pub(crate) fn sort(&self, team: &mut impl Team) {
        self.run_network(team, 0.into(), 1);
        self.merge_runs(team);
    }

    /// Sorts elements that are out of order only within stretches of at most `stretch` neighbours.
    pub(crate) fn mend<L: Team>(&self, team: &mut L, stretch: Exp<u32>) {
        self.run_network(team, 0.into(), 1);
        // Merges across the runs' seams and within them alternate, as in an odd-even transposition sort.
        // That takes a round for each half of a run that a stretch can touch, and one is done.
        let half = self.run as u32 / 2;
        let rounds = (stretch + (half - 2)) / half;
        let merge_seams = |team: &mut L| {
            team.for_range(rounds.cast::<usize>(), |team, round| {
                self.run_network(team, (!round.cast::<u32>() & 1) * half, self.run / 2);
            });
        };
        team.when_else(rounds.le(MAX_MENDING_ROUNDS), merge_seams, |team| self.merge_runs(team));
    }

    /// Sorts the runs that begin at `offset`, whose pieces of `sorted` elements are in order already.
    fn run_network(&self, team: &mut impl Team, offset: Exp<u32>, sorted: usize) {
        let (run, half) = (self.run, self.run / 2);
        team.for_each(self.threads, |t, thread| {
            let first = thread.cast::<u32>() * run as u32 + offset;
            t.when((first + offset).lt(self.len), |t| {
                let slots: Vec<_> =
                    (0..run).map(|i| slot(first + (i / half * half) as u32) + i % half).collect();
                self.exchange_all(t, [&slots; 2], odd_even_merges(run, sorted));
            });
        });
    }

    /// The rest of a bitonic sort, with as many of its columns in a round as a run has bits.
    fn merge_runs(&self, team: &mut impl Team) {
        let bits = u32::BITS - (self.len.max(self.run as u32) - 1).leading_zeros();
        let (padded, run_bits) = (Exp::from(1u32) << bits, self.run.ilog2());
        for_places(team, self.threads, self.len, padded, |t, place| self.store(t, place, self.last));
        // A merge makes sequences of `2^merged`, and has `columns` left.
        _ = team.iterate_while(
            (run_bits + 1, run_bits + 1),
            |(merged, _)| merged.le(bits),
            |team, (merged, columns)| {
                let rest = columns - columns.min(run_bits);
                team.for_each(self.threads, |t, thread| {
                    let thread = thread.cast::<u32>();
                    t.when((thread << run_bits).lt(padded), |t| {
                        self.merge(t, thread, rest, columns.eq(merged))
                    });
                });
                rest.eq(0).select((merged + 1, merged + 1), (merged, rest))
            },
        );
    }

    /// Sorts a bitonic sequence of elements that lie `2^spacing` apart. The first round of a merge gets
    /// its upper half as the mirror image of its lower half.
    fn merge(&self, t: &mut Thread, thread: Exp<u32>, spacing: Exp<u32>, is_first: Exp<bool>) {
        let (run, half, below) = (self.run, self.run / 2, (Exp::from(1u32) << spacing) - 1);
        let lower = ((thread & !below) * run as u32) | (thread & below);
        let upper = lower ^ is_first.select(below, 0);
        let place = |i: usize| (if i < half { lower } else { upper }) + (Exp::from(i as u32) << spacing);
        let to: Vec<_> = (0..run).map(|i| slot(place(i))).collect();
        let from: Vec<_> =
            (0..run).map(|i| is_first.and(i >= half).select(to[i ^ (half - 1)], to[i])).collect();
        let columns = iproduct!((0..run.ilog2()).rev().map(|bit| 1 << bit), 0..run);
        self.exchange_all(
            t,
            [&from, &to],
            columns.filter(|(gap, i)| i & gap == 0).map(|(gap, i)| (i, i + gap)),
        );
    }

    fn exchange_all(
        &self,
        t: &mut Thread,
        [from, to]: [&[Exp<usize>]; 2],
        pairs: impl Iterator<Item = (usize, usize)>,
    ) {
        let mut xs: Vec<_> = from.iter().map(|&slot| self.slots.load(t, slot)).collect();
        pairs.for_each(|(low, high)| (xs[low], xs[high]) = (self.exchange)(xs[low], xs[high]));
        to.iter().zip(xs).for_each(|(&slot, x)| self.slots.store(t, slot, x));
    }
}

/// A loop over `start..end` in each of `threads`. Neighbouring threads get neighbouring places.
pub(crate) fn for_places(
    team: &mut impl Team,
    threads: usize,
    start: Exp<u32>,
    end: Exp<u32>,
    f: impl Fn(&mut Thread, Exp<u32>),
) {
    team.for_each(threads, |t, thread| {
        let visit = |t: &mut Thread, place| {
            f(t, place);
            place + threads as u32
        };
        _ = t.iterate_while(start + thread.cast::<u32>(), |place| place.lt(end), visit);
    });
}

fn slot(place: Exp<u32>) -> Exp<usize> {
    (place + place / BANKS as u32).cast()
}

/// The comparisons of Batcher's odd-even merge sort of a run, from pieces of `sorted` elements on.
pub(crate) fn odd_even_merges(run: usize, sorted: usize) -> impl Iterator<Item = (usize, usize)> {
    (sorted.ilog2()..run.ilog2()).flat_map(move |merge| {
        let piece = 1usize << merge;
        let pairs = iproduct!((0..=merge).rev().map(|bit| 1usize << bit), 0..run);
        // The first column joins the two pieces. The others join each odd group with the next even one.
        pairs
            .filter(move |&(gap, i)| (i & gap == 0) == (gap == piece) && i ^ (i + gap) < 2 * piece)
            .map(|(gap, i)| (i, i + gap))
    })
}

#[test]
fn the_network_sorts_every_run_of_bits() {
    let pairs: Vec<_> = odd_even_merges(16, 1).collect();
    assert_eq!((pairs.len(), odd_even_merges(16, 8).count()), (63, 25));
    for mut bits in 0..=u16::MAX {
        for (low, high) in &pairs {
            bits ^= ((bits >> low) & !(bits >> high) & 1) * ((1 << low) | (1 << high));
        }
        assert_eq!(bits.leading_ones(), bits.count_ones());
    }
}
