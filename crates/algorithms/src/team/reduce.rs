//! Reductions: a tree of stages over each tile, and a loop over the tiles.

use std::rc::Rc;

use obsidian_ir::WARP_SIZE;
use obsidian_lang::fusion::{Loader, Saver, outline};
use obsidian_lang::{BoundedPull, Exp, Integer, Length, Number, Pull, Sequential, Team, Value, commutes};

use super::{Operator, RUN, load_operator, save_operator, tile_len};

/// An associative operator, and what else is known of it.
#[derive(Clone)]
pub(crate) struct Reducer<T> {
    /// For operands that are in order.
    pub(crate) in_order: Operator<T>,
    /// The same operation for operands in any order. Then the tree combines halves, so that a thread
    /// first combines all that it loaded.
    in_any_order: Option<Operator<T>>,
    /// With it, padding needs no guards.
    identity: Option<T>,
}

impl<T: Value> Reducer<T> {
    pub(crate) fn new(f: Operator<T>) -> Self {
        Self { in_any_order: commutes(&*f).then(|| f.clone()), in_order: f, identity: None }
    }

    pub(crate) fn with_identity(identity: T, f: impl Fn(T, T) -> T + 'static) -> Self {
        Self { identity: Some(identity), ..Self::new(Rc::new(f)) }
    }

    /// [`over`](Self::over), for a user's block program.
    #[track_caller]
    pub(super) fn outlined<N: Length>(&self, team: &mut impl Team, xs: Pull<T, N>) -> T {
        let save = |saver: &mut Saver| {
            save_operator(saver, &self.in_order);
            saver.option(self.in_any_order.as_ref(), save_operator);
            saver.option(self.identity, Saver::value);
            saver.pull(xs);
        };
        let outlined = outline(team, 1, save, |b, loader| {
            let (in_order, in_any_order) = (load_operator(loader), loader.option(load_operator));
            let reducer = Self { in_order, in_any_order, identity: loader.option(Loader::value) };
            Pull::once(reducer.over(b, loader.pull::<T, N>()))
        });
        match outlined {
            Some(result) => result.first(),
            None => self.over(team, xs),
        }
    }

    /// Reduces an array. If it is empty, the result is the identity or means nothing.
    #[track_caller]
    pub(crate) fn over<L: Team>(&self, team: &mut L, xs: Pull<T, impl Length>) -> T {
        let size = tile_len::<L, T>();
        if xs.len().capacity().is_some() || size < 16 * WARP_SIZE {
            return self.over_tiles(team, xs, size);
        }
        // A tile is loaded whole, so a short array gets a shorter one.
        let within = |team: &mut L, size: usize| {
            self.tree(team, xs.padded(size, self.identity.unwrap_or(T::zeroed())), xs.len().get())
        };
        let longer = |team: &mut L| {
            let fits = xs.len().get().le(size / 4);
            team.choose(fits, |team| within(team, size / 4), |team| self.over_tiles(team, xs, size))
        };
        team.choose(xs.len().get().le(size / 16), |team| within(team, size / 16), longer)
    }

    /// The same, `size` elements at a time.
    #[track_caller]
    pub(crate) fn over_tiles<L: Team>(&self, team: &mut L, xs: Pull<T, impl Length>, size: usize) -> T {
        let f = &self.in_order;
        let padding = self.identity.unwrap_or(T::zeroed());
        if L::MAX_WIDTH == 1 {
            return team.fold(xs.skip(1), xs.padded(1, padding).first(), |_, folded, x| f(folded, x));
        }
        if let Some(capacity) = xs.len().capacity().filter(|&capacity| capacity <= size) {
            return self.tree(team, xs.padded(capacity.max(1), padding), xs.len().get());
        }
        team.fold(xs.chunks(size).enumerate(), padding, |team, earlier, (number, tile)| {
            let (padded, len) = (tile.padded(size, padding), tile.len().get());
            let own = match self.identity {
                Some(_) => self.tree(team, padded, len),
                None => team.choose(
                    len.eq(size),
                    |team| self.tree(team, padded, size.into()),
                    |team| self.tree(team, padded, len),
                ),
            };
            number.eq(0).select(own, f(earlier, own))
        })
    }

    /// Reduces an array by one tree, even if it is longer than a tile. So it can stay in registers.
    #[track_caller]
    pub(crate) fn over_tile<L: Team>(&self, team: &mut L, xs: BoundedPull<T>) -> T {
        let padded = xs.padded(xs.len().capacity().unwrap_or(1), self.identity.unwrap_or(T::zeroed()));
        self.tree(team, padded, xs.len().get())
    }

    /// Reduces the first `len` elements. One with no partner among them is passed on as it is.
    #[track_caller]
    fn tree<L: Team>(&self, team: &mut L, mut xs: Pull<T>, len: Exp<usize>) -> T {
        // How far apart in the whole array the elements of `xs` begin.
        let mut span = 1;
        while xs.len() > 1 {
            let half = xs.len().next_power_of_two() / 2;
            let ((lefts, rights), f, distance) = match &self.in_any_order {
                Some(f) if span >= RUN => (xs.split_at(half), f.clone(), half * span),
                _ => {
                    span *= 2;
                    (xs.deinterleave(), self.in_order.clone(), span / 2)
                }
            };
            let rights = rights.padded(lefts.len(), self.identity.unwrap_or(T::zeroed()));
            let is_padded = self.identity.is_some();
            xs = team.compute(lefts.enumerate().zip_with(rights, move |(i, x), y| {
                (i * span + distance).lt(len).or(is_padded).select(f(x, y), x)
            }));
        }
        xs.first()
    }
}

impl<T: Number> Reducer<Exp<T>> {
    pub(crate) fn sum() -> Self {
        // Adding +0 would turn a sum of -0 into +0.
        Self::with_identity(Exp::from(-0.0f32).cast(), |x, y| x + y)
    }
}

/// `value`, unless the array is empty, which is an error.
#[track_caller]
pub(crate) fn unless_empty<V: Value>(len: impl Length, value: V) -> V {
    Pull::range(len).first().eq(0).select(value, V::zeroed())
}

/// Which extreme is wanted.
#[derive(Clone, Copy, Hash)]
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

    /// The number that lies at the other end. A cast saturates.
    fn opposite<T: Number>(self) -> Exp<T> {
        Exp::from(if matches!(self, End::Least) { f32::INFINITY } else { f32::NEG_INFINITY }).cast()
    }

    /// For integers. Floats can tie and yet differ, so they go by [`End::positions`].
    pub(crate) fn values<T: Number>(self) -> Reducer<Exp<T>> {
        Reducer::with_identity(self.opposite(), move |x: Exp<T>, y| match self {
            End::Least => x.min(y),
            End::Greatest => x.max(y),
        })
    }

    /// For any numbers. It finds the first extreme, so floats keep their order.
    pub(crate) fn firsts<T: Number>(self) -> Reducer<Exp<T>> {
        match T::IS_FLOAT {
            true => Reducer::with_identity(self.opposite(), move |x, y| self.stays(x, y).select(x, y)),
            false => self.values(),
        }
    }

    /// For numbers that are paired with their indices. It finds the first extreme.
    pub(crate) fn positions<I: Integer, T: Number>(self) -> Reducer<(Exp<I>, Exp<T>)> {
        let in_any_order = move |x: (Exp<I>, Exp<T>), y: (Exp<I>, Exp<T>)| {
            let (beats, is_beaten) = (self.stays(x.1, y.1), self.stays(y.1, x.1));
            (beats & (x.0.lt(y.0) | !is_beaten)).select(x, y)
        };
        Reducer {
            in_order: Rc::new(move |x, y| self.stays(x.1, y.1).select(x, y)),
            in_any_order: Some(Rc::new(in_any_order)),
            identity: Some((!Exp::from(I::ZERO), self.opposite())),
        }
    }
}

/// Whether indices and counts are known to fit 32 bits.
pub(crate) fn is_short(len: impl Length) -> bool {
    len.capacity().is_some_and(|capacity| u32::try_from(capacity).is_ok())
}

/// The first extreme, after its index.
#[track_caller]
pub(crate) fn position<L: Team, T: Number>(
    team: &mut L,
    xs: Pull<Exp<T>, impl Length>,
    end: End,
) -> (Exp<usize>, Exp<T>) {
    let found = if is_short(xs.len()) {
        let (index, extreme) =
            end.positions().outlined(team, xs.enumerate().map(|(i, x)| (i.cast::<u32>(), x)));
        (index.cast(), extreme)
    } else {
        end.positions().outlined(team, xs.enumerate())
    };
    unless_empty(xs.len(), found)
}

#[track_caller]
pub(crate) fn extreme<L: Team, T: Number>(team: &mut L, xs: Pull<Exp<T>, impl Length>, end: End) -> Exp<T> {
    if T::IS_FLOAT {
        position(team, xs, end).1
    } else {
        unless_empty(xs.len(), end.values().outlined(team, xs))
    }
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
