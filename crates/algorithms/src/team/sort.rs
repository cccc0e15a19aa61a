//! Sorts: Batcher's bitonic network, on a length that is padded to a power of two.
//!
//! A network is not stable, so all but bare integers are sorted with their index to break ties.

use std::rc::Rc;

use obsidian_lang::fusion::{Loader, Saver, outline};
use obsidian_lang::{Block, Exp, Integer, Length, Number, Pull, Push, Team, Value};

use super::to_capacity;
use super::workspace::Workspace;
use crate::SortKey;

/// A comparison is copied into each step of a network in registers, so longer arrays get loops.
pub(crate) const MAX_UNROLLED: usize = 128;
/// The elements that a thread has in a round of those loops.
pub(crate) const RUN: usize = 8;

/// Which of its own element and its partner's a position keeps, given whether it is the higher.
type Choice<T> = Rc<dyn Fn(T, T, Exp<bool>) -> T>;

/// A rank with an index below it. Words are distinct, and order as a stable sort does.
pub(crate) trait Word: Value {
    fn new(rank: Exp<u64>, index: Exp<usize>, index_bits: u32) -> Self;
    /// No word is greater.
    fn last() -> Self;
    fn rank(self, index_bits: u32) -> Exp<u64>;
    fn index(self, index_bits: u32) -> Exp<usize>;
    fn precedes(self, other: Self) -> Exp<bool>;
    /// The greater of the two if `is_higher`, and otherwise the lesser.
    fn choose(self, other: Self, is_higher: Exp<bool>) -> Self;
}

impl<T: Integer> Word for Exp<T> {
    fn new(rank: Exp<u64>, index: Exp<usize>, index_bits: u32) -> Self {
        rank.cast::<T>() << index_bits | index.cast::<T>()
    }

    fn last() -> Self {
        Self::from_bits(!Exp::from(T::Bits::ZERO) >> u32::from(T::IS_SIGNED))
    }

    fn rank(self, index_bits: u32) -> Exp<u64> {
        (self >> index_bits).cast()
    }

    fn index(self, index_bits: u32) -> Exp<usize> {
        self.cast::<usize>() & ((1 << index_bits) - 1)
    }

    fn precedes(self, other: Self) -> Exp<bool> {
        self.lt(other)
    }

    fn choose(self, other: Self, is_higher: Exp<bool>) -> Self {
        is_higher.select(self.max(other), self.min(other))
    }
}

impl Word for (Exp<u64>, Exp<u32>) {
    fn new(rank: Exp<u64>, index: Exp<usize>, _: u32) -> Self {
        (rank, index.cast())
    }

    fn last() -> Self {
        (Word::last(), Word::last())
    }

    fn rank(self, _: u32) -> Exp<u64> {
        self.0
    }

    fn index(self, index_bits: u32) -> Exp<usize> {
        self.1.index(index_bits)
    }

    fn precedes(self, other: Self) -> Exp<bool> {
        self.is_less(other)
    }

    fn choose(self, other: Self, is_higher: Exp<bool>) -> Self {
        // Two partners in one thread then ask the same question.
        is_higher.select(self.precedes(other), other.precedes(self)).select(other, self)
    }
}

/// Evaluates `$body` with `$word` as the narrowest [`Word`] that has `$bits`.
macro_rules! with_word {
    ($bits:expr, $word:ident => $body:expr) => {
        match $bits {
            0..=32 => {
                type $word = Exp<u32>;
                $body
            }
            33..=64 => {
                type $word = Exp<u64>;
                $body
            }
            _ => {
                type $word = (Exp<u64>, Exp<u32>);
                $body
            }
        }
    };
}
pub(crate) use with_word;

/// The array, with `last` after it up to a power of two.
#[track_caller]
fn padded<L: Team, T: Value>(team: &mut L, xs: Pull<T, impl Length>, last: T) -> Pull<T> {
    xs.padded(to_capacity(team, xs).len().next_power_of_two(), last)
}

/// Each merge first compares mirror images within its groups, then halves the distance.
#[track_caller]
fn network<L: Team, T: Value>(team: &mut L, mut xs: Pull<T>, choose: Choice<T>) -> Pull<T> {
    let save = |saver: &mut Saver| {
        saver.pull(xs);
        saver.function(|(x, y, is_higher)| choose(x, y, is_higher));
    };
    let expand = |b: &mut Block, loader: &mut Loader| {
        let (xs, choose) = (loader.pull(), loader.function());
        network(b, xs, Rc::new(move |x: T, y: T, is_higher| choose((x, y, is_higher))))
    };
    if let Some(sorted) = outline(team, xs.len(), save, expand) {
        return sorted;
    }
    let columns = (0..xs.len().ilog2()).flat_map(|merge| {
        (0..=merge)
            .rev()
            .map(move |step| (1usize << step, if step == merge { (2usize << step) - 1 } else { 1 << step }))
    });
    for (bit, mask) in columns {
        let choose = choose.clone();
        xs = team.compute(xs.enumerate().map(move |(i, x)| choose(x, xs.at(i ^ mask), (i & bit).ne(0))));
    }
    xs
}

/// The words in order, and padding after them up to a power of two.
#[track_caller]
pub(crate) fn words<W: Word>(team: &mut impl Team, words: Pull<W, impl Length>) -> Pull<W> {
    let padded = padded(team, words, W::last());
    network(team, padded, Rc::new(W::choose))
}

#[track_caller]
pub(crate) fn integers<L: Team, T: Number, N: Length>(team: &mut L, xs: Pull<Exp<T>, N>) -> Pull<Exp<T>, N> {
    let greatest = Exp::<T>::from_bits(!Exp::from(T::Bits::ZERO) >> u32::from(T::IS_SIGNED));
    let padded = padded(team, xs, greatest);
    network(team, padded, Rc::new(|x: Exp<T>, y, is_higher| is_higher.select(x.max(y), x.min(y))))
        .padded(xs.len(), T::ZERO)
}

/// Sorts each key's rank with its index, and then gathers the elements.
#[track_caller]
pub(crate) fn by_key<L: Team, T: Value, K: Number, N: Length>(
    team: &mut L,
    xs: Pull<T, N>,
    key: impl Fn(T) -> Exp<K> + 'static,
) -> Pull<T, N> {
    let (ranks, elements) = (xs.map(move |x| SortKey::rank(key(x))), to_capacity(team, xs));
    let index_bits = elements.len().next_power_of_two().ilog2();
    let order = with_word!(Exp::<K>::BITS + index_bits, W => {
        let numbered = ranks.enumerate().map(move |(i, rank)| W::new(rank, i, index_bits));
        words(team, numbered).map(move |word| word.index(index_bits))
    });
    // The clamp changes no real index, and spares a check.
    let last = elements.len().saturating_sub(1);
    order.padded(xs.len(), 0).map(move |index| elements.at(index.min(last)))
}

#[track_caller]
pub(crate) fn by<L: Team, T: Value, N: Length>(
    team: &mut L,
    xs: Pull<T, N>,
    is_less: impl Fn(T, T) -> Exp<bool> + 'static,
) -> Pull<T, N> {
    with_indices(team, xs, is_less).map(|(_, x)| x).padded(xs.len(), T::zeroed())
}

/// The sorted elements, each with the index that it had, and padding after them up to a power of two.
#[track_caller]
pub(crate) fn with_indices<L: Team, T: Value>(
    team: &mut L,
    xs: Pull<T, impl Length>,
    is_less: impl Fn(T, T) -> Exp<bool> + 'static,
) -> Pull<(Exp<u32>, T)> {
    const PADDING: u32 = u32::MAX;
    let is_in_order = move |x: (Exp<u32>, T), y: (Exp<u32>, T)| {
        // Both partners ask the same question, so nothing is lost even if `is_less` is no order.
        let is_earlier = x.0.lt(y.0);
        let (earlier, later) = is_earlier.select((x, y), (y, x));
        is_earlier ^ later.0.ne(PADDING).and(is_less(later.1, earlier.1))
    };
    let last = (PADDING.into(), T::zeroed());
    let xs = padded(team, xs.enumerate().map(|(i, x)| (i.cast::<u32>(), x)), last);
    if xs.len() <= MAX_UNROLLED {
        return network(team, xs, Rc::new(move |x, y, is_higher| (is_in_order(x, y) ^ is_higher).select(x, y)));
    }
    let exchange = Rc::new(move |x, y| is_in_order(x, y).select((x, y), (y, x)));
    // SAFETY: the length is a power of two, and each element is stored at its own index.
    #[allow(unsafe_code)]
    let sorted =
        unsafe { Workspace::new(team, [xs.len() / RUN, RUN], (xs.len() as u32).into(), (last, exchange)) };
    team.for_each(xs.len(), |t, i| sorted.store(t, i.cast(), xs.at(i)));
    sorted.sort(team);
    let sorted: Push<L, _> = Pull::range(xs.len()).per_thread(|t, i| sorted.load(t, i.cast()));
    team.compute(sorted)
}
