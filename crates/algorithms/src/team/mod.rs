//! Algorithms for a team.

pub(crate) mod compact;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod sort;
pub(crate) mod workspace;

use std::rc::Rc;

use obsidian_lang::fusion::{Loader, Saver};
use obsidian_lang::{BoundedPull, Exp, Integer, IntoValue, Length, Number, Pull, Team, Value};

use reduce::{End, Reducer};

/// An associative operator, which the closures of many stages share.
pub(crate) type Operator<T> = Rc<dyn Fn(T, T) -> T>;

fn save_operator<T: Value>(saver: &mut Saver, f: &Operator<T>) {
    saver.function(|(x, y)| f(x, y));
}

fn load_operator<T: Value>(loader: &mut Loader) -> Operator<T> {
    let f = loader.function();
    Rc::new(move |x: T, y: T| f((x, y)))
}

/// Neighbours that are combined before any others, since a thread loads them by one instruction.
const RUN: usize = 4;
const MAX_TILE_BYTES: usize = 64 << 10;

/// The most elements that a team works on at once. A longer array is a loop over such tiles.
pub(crate) fn tile_len<L: Team, T: Value>() -> usize {
    let fitting = (MAX_TILE_BYTES / size_of::<T::Host>()).max(1);
    (32 * L::MAX_WIDTH).min(4096).min(1 << fitting.ilog2())
}

/// The array as a static one of its capacity, with zeros after its end. If it has no capacity, the
/// kernel is refused.
#[track_caller]
fn to_capacity<L: Team, T: Value, N: Length>(team: &mut L, xs: Pull<T, N>) -> Pull<T> {
    match xs.len().capacity() {
        Some(capacity) => xs.padded(capacity, T::zeroed()),
        None => team.compute(xs).padded(0, T::zeroed()),
    }
}

/// What a thread, a warp or a block does together, to an array of any length.
///
/// Each result depends on the elements alone, floats included: not on the team's width or on
/// placement. A closure runs on real elements only, never on padding. Those that return an array
/// need a static or a bounded length; the others take a dynamic one too.
pub trait Collectives: Team {
    /// Combines the elements by `f`, which must be associative and need not commute. An empty array
    /// is an error. A thread folds from the left.
    #[track_caller]
    fn reduce<T: Value>(&mut self, xs: Pull<T, impl Length>, f: impl Fn(T, T) -> T + 'static) -> T {
        reduce::unless_empty(xs.len(), Reducer::new(Rc::new(f)).outlined(self, xs))
    }

    /// The sum, which is 0 for an empty array. Integers wrap, and half floats are added as `f32`.
    #[track_caller]
    fn sum<T: Number>(&mut self, xs: Pull<Exp<T>, impl Length>) -> Exp<T> {
        let sum = Reducer::sum().outlined(self, xs.map(Exp::cast::<T::Sum>));
        xs.len().get().eq(0).select(T::ZERO, sum.cast::<T>())
    }

    /// The least element, or the first NaN. An empty array is an error.
    #[track_caller]
    fn min<T: Number>(&mut self, xs: Pull<Exp<T>, impl Length>) -> Exp<T> {
        reduce::extreme(self, xs, End::Least)
    }

    /// The greatest element, or the first NaN. An empty array is an error.
    #[track_caller]
    fn max<T: Number>(&mut self, xs: Pull<Exp<T>, impl Length>) -> Exp<T> {
        reduce::extreme(self, xs, End::Greatest)
    }

    /// The index of the first element that [`min`](Collectives::min) would give.
    #[track_caller]
    fn argmin<T: Number>(&mut self, xs: Pull<Exp<T>, impl Length>) -> Exp<usize> {
        reduce::position(self, xs, End::Least).0
    }

    /// The index of the first element that [`max`](Collectives::max) would give.
    #[track_caller]
    fn argmax<T: Number>(&mut self, xs: Pull<Exp<T>, impl Length>) -> Exp<usize> {
        reduce::position(self, xs, End::Greatest).0
    }

    /// Whether any vote is true.
    #[track_caller]
    fn any(&mut self, votes: Pull<Exp<bool>, impl Length>) -> Exp<bool> {
        Reducer::with_identity(false.into(), |x: Exp<bool>, y| x | y).outlined(self, votes)
    }

    /// Whether every vote is true.
    #[track_caller]
    fn all(&mut self, votes: Pull<Exp<bool>, impl Length>) -> Exp<bool> {
        !self.any(votes.map(|vote| !vote))
    }

    /// How many votes are true.
    #[track_caller]
    fn count(&mut self, votes: Pull<Exp<bool>, impl Length>) -> Exp<usize> {
        match reduce::is_short(votes.len()) {
            true => self.sum(votes.map(Exp::cast::<u32>)).cast(),
            false => self.sum(votes.map(Exp::cast)),
        }
    }

    /// The votes as bits: vote `i` is bit `i % 32` of word `i / 32`.
    #[track_caller]
    fn ballot(&mut self, votes: Pull<Exp<bool>>) -> Pull<Exp<u32>> {
        reduce::ballot(self, votes)
    }

    /// The running reductions: element `i` combines `xs[0..=i]` by `f`, which must be associative
    /// and need not commute.
    ///
    /// Above the thread, neighbouring results are grouped differently. So a float sum can step down
    /// by a rounding error, even if no element is negative.
    #[track_caller]
    fn scan<T: Value, N: Length>(&mut self, xs: Pull<T, N>, f: impl Fn(T, T) -> T + 'static) -> Pull<T, N> {
        let padded = to_capacity(self, xs);
        scan::scan(self, padded, xs.len().get(), tile_len::<Self, T>(), None, Rc::new(f))
            .padded(xs.len(), T::zeroed())
    }

    /// Like [`scan`](Collectives::scan), but element `i` combines `initial` and `xs[0..i]`.
    #[track_caller]
    fn exclusive_scan<T: Value, N: Length>(
        &mut self,
        xs: Pull<T, N>,
        initial: impl IntoValue<Value = T>,
        f: impl Fn(T, T) -> T + 'static,
    ) -> Pull<T, N> {
        let (padded, initial) = (to_capacity(self, xs), Some(initial.into_value()));
        scan::scan(self, padded, xs.len().get(), tile_len::<Self, T>(), initial, Rc::new(f))
            .padded(xs.len(), T::zeroed())
    }

    /// The numbers in ascending order. The sort is stable: the two zeros tie, and NaNs come last.
    #[track_caller]
    fn sort<T: Number, N: Length>(&mut self, xs: Pull<Exp<T>, N>) -> Pull<Exp<T>, N> {
        if T::IS_FLOAT { self.sort_by_key(xs, |x| x) } else { sort::integers(self, xs) }
    }

    /// The elements in the order that [`sort`](Collectives::sort) gives their keys. It is stable.
    #[track_caller]
    fn sort_by_key<T: Value, K: Number, N: Length>(
        &mut self,
        xs: Pull<T, N>,
        key: impl Fn(T) -> Exp<K> + 'static,
    ) -> Pull<T, N> {
        let xs = self.compute(xs);
        sort::by_key(self, xs, key)
    }

    /// The elements in ascending order of `is_less`, a strict weak order. It is stable.
    #[track_caller]
    fn sort_by<T: Value, N: Length>(
        &mut self,
        xs: Pull<T, N>,
        is_less: impl Fn(T, T) -> Exp<bool> + 'static,
    ) -> Pull<T, N> {
        sort::by(self, xs, is_less)
    }

    /// The elements that pass `keep`, in their order.
    #[track_caller]
    fn compact<T: Value>(
        &mut self,
        xs: Pull<T, impl Length>,
        keep: impl Fn(T) -> Exp<bool> + 'static,
    ) -> BoundedPull<T> {
        compact::compact(self, xs, keep)
    }

    /// How many keys equal each of `0..bins`. Any other key fails the launch.
    #[track_caller]
    fn histogram<T: Integer>(&mut self, keys: Pull<Exp<T>, impl Length>, bins: usize) -> Pull<Exp<u32>> {
        compact::histogram(self, keys, bins)
    }
}

impl<L: Team> Collectives for L {}
