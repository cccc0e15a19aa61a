//! Reductions: a tree of stages over each tile, and a loop over the tiles.

use std::rc::Rc;

use obsidian_lang::{Exp, Integer, Length, Number, Pull, Sequential, Team, Value};

use crate::{Operator, tile_len};

/// What a tree may do to the order of the operands.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// It combines neighbours.
    Kept,
    /// It combines halves, so each thread first combines all that it loaded.
    Any,
}

#[track_caller]
pub(crate) fn reduce<L: Team, T: Value>(
    team: &mut L,
    xs: Pull<T, impl Length>,
    f: Operator<T>,
    order: Order,
) -> T {
    let (len, first) = (xs.len().get(), xs.first());
    let reduced = match xs.len().capacity().filter(|&capacity| capacity <= tile_len::<L>()) {
        _ if L::MAX_WIDTH == 1 => {
            team.fold(xs.skip(1), xs.padded(1, T::zeroed()).first(), |_, folded, x| f(folded, x))
        }
        Some(capacity) => tree(team, xs.padded(capacity.max(1), T::zeroed()), len, &f, order),
        None => {
            team.fold(xs.chunks(tile_len::<L>()).enumerate(), T::zeroed(), |team, earlier, (number, tile)| {
                let own = tree(team, tile.padded(tile_len::<L>(), T::zeroed()), tile.len().get(), &f, order);
                number.eq(0).select(own, f(earlier, own))
            })
        }
    };
    // Taking the first of an empty array is the error.
    len.eq(0).select(first, reduced)
}

/// Reduces the first `len` elements. One with no partner among them is passed on as it is.
#[track_caller]
fn tree<L: Team, T: Value>(team: &mut L, mut xs: Pull<T>, len: Exp<usize>, f: &Operator<T>, order: Order) -> T {
    let mut span = 1;
    while xs.len() > 1 {
        let half = xs.len().next_power_of_two() / 2;
        // The partner's first element lies at `stride * i + distance` in the whole array.
        let ((lefts, rights), stride, distance) = match order {
            Order::Kept => (xs.deinterleave(), 2 * span, span),
            Order::Any => (xs.split_at(half), 1, half),
        };
        let (rights, f) = (rights.padded(lefts.len(), T::zeroed()), f.clone());
        let combine = move |(i, x): (Exp<usize>, T), y| (i * stride + distance).lt(len).select(f(x, y), x);
        xs = team.compute(lefts.enumerate().zip_with(rights, combine));
        span *= 2;
    }
    xs.first()
}

#[derive(Clone, Copy)]
pub(crate) enum End {
    Least,
    Greatest,
}

impl End {
    /// Whether `earlier` stays the extreme when it meets `later`.
    fn stays<T: Number>(self, earlier: Exp<T>, later: Exp<T>) -> Exp<bool> {
        let is_nan = earlier.ne(earlier);
        match self {
            End::Least => earlier.le(later) | is_nan,
            End::Greatest => earlier.ge(later) | is_nan,
        }
    }
}

#[track_caller]
pub(crate) fn extreme<L: Team, T: Number>(team: &mut L, xs: Pull<Exp<T>, impl Length>, end: End) -> Exp<T> {
    match end {
        // Only floats can tie and yet differ.
        _ if T::IS_FLOAT => reduce(team, xs, Rc::new(move |x, y| end.stays(x, y).select(x, y)), Order::Kept),
        End::Least => reduce(team, xs, Rc::new(|x: Exp<T>, y| x.min(y)), Order::Any),
        End::Greatest => reduce(team, xs, Rc::new(|x: Exp<T>, y| x.max(y)), Order::Any),
    }
}

/// Whether indices and counts are known to fit 32 bits.
pub(crate) fn is_short(len: impl Length) -> bool {
    len.capacity().is_some_and(|capacity| u32::try_from(capacity).is_ok())
}

#[track_caller]
pub(crate) fn position<L: Team, T: Number>(
    team: &mut L,
    xs: Pull<Exp<T>, impl Length>,
    end: End,
) -> Exp<usize> {
    #[track_caller]
    fn indexed_by<I: Integer, T: Number>(
        team: &mut impl Team,
        xs: Pull<Exp<T>, impl Length>,
        end: End,
    ) -> Exp<usize> {
        let pairs = xs.enumerate().map(|(i, x)| (i.cast::<I>(), x));
        let pick = move |x: (Exp<I>, Exp<T>), y: (Exp<I>, Exp<T>)| end.stays(x.1, y.1).select(x, y);
        reduce(team, pairs, Rc::new(pick), Order::Kept).0.cast()
    }
    if is_short(xs.len()) { indexed_by::<u32, T>(team, xs, end) } else { indexed_by::<usize, T>(team, xs, end) }
}

#[track_caller]
pub(crate) fn ballot<L: Team>(team: &mut L, votes: Pull<Exp<bool>>) -> Pull<Exp<u32>> {
    let bits = votes.enumerate().map(|(i, vote)| vote.cast::<u32>() << i);
    let mut words = bits.padded(bits.len().next_multiple_of(u32::BITS as usize), 0);
    for _ in 0..u32::BITS.ilog2() {
        words = team.compute(words.pairs().map(|(x, y)| x | y));
    }
    words
}
