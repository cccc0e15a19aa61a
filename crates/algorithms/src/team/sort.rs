//! Sorts: Batcher's bitonic network, on a length that is padded to a power of two.
//!
//! A network is not stable, so all but bare integers are sorted with their index to break ties.

use std::rc::Rc;

use obsidian_lang::{Exp, Integer, Length, Number, Pull, Team, Value};

use super::to_capacity;

/// Which of its own element and its partner's a position keeps, given whether it is the higher.
type Choice<T> = Rc<dyn Fn(T, T, Exp<bool>) -> T>;

/// The array, with `last` after it up to a power of two.
#[track_caller]
fn padded<L: Team, T: Value>(team: &mut L, xs: Pull<T, impl Length>, last: T) -> Pull<T> {
    xs.padded(to_capacity(team, xs).len().next_power_of_two(), last)
}

/// Each merge first compares mirror images within its groups, then halves the distance.
#[track_caller]
fn network<L: Team, T: Value>(team: &mut L, mut xs: Pull<T>, choose: Choice<T>) -> Pull<T> {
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

fn by_min_and_max<T: Number>() -> Choice<Exp<T>> {
    Rc::new(|x, y, is_higher| is_higher.select(x.max(y), x.min(y)))
}

/// Every bit set.
fn ones<T: Integer>() -> Exp<T> {
    !Exp::from(T::ZERO)
}

#[track_caller]
pub(crate) fn integers<L: Team, T: Number, N: Length>(team: &mut L, xs: Pull<Exp<T>, N>) -> Pull<Exp<T>, N> {
    let greatest = Exp::<T>::from_bits(ones::<T::Bits>() >> u32::from(T::IS_SIGNED));
    let padded = padded(team, xs, greatest);
    network(team, padded, by_min_and_max()).padded(xs.len(), T::ZERO)
}

/// An unsigned integer that orders as the number does. Zeros tie, and NaNs tie above everything.
fn rank<K: Number>(key: Exp<K>) -> Exp<K::Bits> {
    let (bits, sign) = (key.to_bits(), !(ones::<K::Bits>() >> 1));
    if !K::IS_FLOAT {
        return if K::IS_SIGNED { bits ^ sign } else { bits };
    }
    key.ne(key).select(ones(), key.lt(K::ZERO).select(!bits, bits | sign))
}

/// Sorts each key's rank with its index, as one integer if they fit, and then gathers the elements.
#[track_caller]
pub(crate) fn by_key<L: Team, T: Value, K: Number, N: Length>(
    team: &mut L,
    xs: Pull<T, N>,
    key: impl Fn(T) -> Exp<K> + 'static,
) -> Pull<T, N> {
    let (ranks, elements) = (xs.map(move |x| rank(key(x))), to_capacity(team, xs));
    let index_bits = elements.len().next_power_of_two().ilog2();
    let order = match 8 * size_of::<K>() as u32 + index_bits {
        0..=32 => packed_order::<u32, _>(team, ranks, index_bits),
        33..=64 => packed_order::<u64, _>(team, ranks, index_bits),
        _ => with_indices(team, ranks, |x, y| x.lt(y)).map(|(index, _)| index.cast()),
    };
    // The clamp changes no real index, and spares a check.
    let last = elements.len().saturating_sub(1);
    order.padded(xs.len(), 0).map(move |index| elements.at(index.min(last)))
}

#[track_caller]
fn packed_order<Word: Integer, R: Integer>(
    team: &mut impl Team,
    ranks: Pull<Exp<R>, impl Length>,
    index_bits: u32,
) -> Pull<Exp<usize>> {
    let words = ranks.enumerate().map(move |(i, rank)| rank.cast::<Word>() << index_bits | i.cast::<Word>());
    let padded = padded(team, words, ones());
    network(team, padded, by_min_and_max()).map(move |word| word.cast::<usize>() & ((1 << index_bits) - 1))
}

#[track_caller]
pub(crate) fn by<L: Team, T: Value, N: Length>(
    team: &mut L,
    xs: Pull<T, N>,
    is_less: impl Fn(T, T) -> Exp<bool> + 'static,
) -> Pull<T, N> {
    with_indices(team, xs, is_less).map(|(_, x)| x).padded(xs.len(), T::zeroed())
}

/// The sorted elements, each with the index that it had.
#[track_caller]
fn with_indices<L: Team, T: Value>(
    team: &mut L,
    xs: Pull<T, impl Length>,
    is_less: impl Fn(T, T) -> Exp<bool> + 'static,
) -> Pull<(Exp<u32>, T)> {
    const PADDING: u32 = u32::MAX;
    let choose = move |own: (Exp<u32>, T), other: (Exp<u32>, T), is_higher: Exp<bool>| {
        // Both partners ask the same question, so nothing is lost even if `is_less` is no order.
        let is_earlier = own.0.lt(other.0);
        let (earlier, later) = is_earlier.select((own, other), (other, own));
        let overtakes = later.0.ne(PADDING).and(is_less(later.1, earlier.1));
        (is_earlier ^ overtakes ^ is_higher).select(own, other)
    };
    let padded = padded(team, xs.enumerate().map(|(i, x)| (i.cast::<u32>(), x)), (PADDING.into(), T::zeroed()));
    network(team, padded, Rc::new(choose))
}
