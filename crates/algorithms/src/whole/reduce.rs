//! Reductions in one launch: each block reduces a stretch of tiles, and the last to finish reduces
//! their results.

use std::hash::Hash;
use std::panic::Location;
use std::rc::Rc;

use obsidian_array::{Binary, Closures, Delayed, Input, IntoDelayed, Scalar};
use obsidian_compile::Options;
use obsidian_ir::{ErrorKind, Fault, FaultKind, Result};
use obsidian_lang::{Block, Bounded, DynPull, Element, Exp, Grid, Integer, Number, Pull, Push, Value};

use crate::Traced;
use crate::team::reduce::{End, Reducer, unless_empty};
use crate::team::tile_len;

/// About as many blocks as a large GPU holds. It shapes the tree, so it is the same on every device.
/// Up to this many tiles, each has a block. A longer array gets a block for every few, up to the most.
/// Those are more than can be resident, so a processor that is slow to start is given fewer.
const FEW_PARTS: usize = 1024;
const TILES_IN_A_PART: usize = 4;
const MAX_PARTS: usize = 4096;

/// How many blocks an array can need.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
struct Spread {
    most_parts: usize,
    width: usize,
}

impl Spread {
    fn tiles<T: Element>(xs: &Delayed<'_, T>) -> usize {
        xs.capacity().div_ceil(tile_len::<Block, (Exp<usize>, T::Traced)>())
    }

    fn of<T: Element>(xs: &Delayed<'_, T>) -> Self {
        let most_parts = match Self::tiles(xs) {
            ..=2 => 1,
            tiles if tiles <= FEW_PARTS * TILES_IN_A_PART => FEW_PARTS,
            _ => MAX_PARTS,
        };
        Self { most_parts, width: 256 }
    }

    /// Pairs with an index are dear to combine between threads, so those of a long array get few threads and
    /// few blocks. No result depends on it.
    fn of_positions<T: Element>(xs: &Delayed<'_, T>) -> Self {
        match Self::tiles(xs) > FEW_PARTS && size_of::<T>() <= size_of::<u32>() {
            true => Self::NARROW,
            false => Self::of(xs),
        }
    }

    const NARROW: Self = Self { most_parts: FEW_PARTS, width: 128 };
}

/// Reductions of an array, a view or a delayed expression. Each is one launch, and leaves its result
/// on the device. The order of combining depends on the length alone, so floats repeat exactly.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let x = gpu.upload(&[3.0f32, 1.0, 4.0])?;
/// assert_eq!((&x * &x).sum()?.get()?, 26.0);
/// assert_eq!(x.argmax()?.get()?, 2);
/// assert_eq!(x.count(|v| v.gt(2.0))?.get()?, 2);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Reductions<'a>: IntoDelayed<'a> {
    /// Combines the elements by `f`, which must be associative and need not commute. An empty array
    /// is an error.
    #[track_caller]
    fn reduce(
        self,
        f: impl FnOnce(Traced<Self::Element>, Traced<Self::Element>) -> Traced<Self::Element>,
    ) -> Result<Scalar<Self::Element>> {
        let (xs, f) = (not_empty(self.delayed())?, Binary::new(f)?);
        run(xs, ("reduce", ()), Spread::of, &f, |input, f, spread| {
            on_grid(input, spread, Reducer::new(f), |x| checked(input, x))
        })
    }

    /// The sum, which is 0 for an empty array. Integers wrap, and half floats are added as `f32`.
    #[track_caller]
    fn sum(self) -> Result<Scalar<Self::Element>>
    where
        Self::Element: Number,
    {
        sum::<Self::Element>(self.delayed())
    }

    /// The least element, or the first NaN. An empty array is an error.
    #[track_caller]
    fn min(self) -> Result<Scalar<Self::Element>>
    where
        Self::Element: Number,
    {
        extreme(self.delayed(), End::Least)
    }

    /// The greatest element, or the first NaN. An empty array is an error.
    #[track_caller]
    fn max(self) -> Result<Scalar<Self::Element>>
    where
        Self::Element: Number,
    {
        extreme(self.delayed(), End::Greatest)
    }

    /// The index of the first element that [`min`](Reductions::min) would give.
    #[track_caller]
    fn argmin(self) -> Result<Scalar<usize>>
    where
        Self::Element: Number,
    {
        position(self.delayed(), End::Least, |index, _| index)
    }

    /// The index of the first element that [`max`](Reductions::max) would give.
    #[track_caller]
    fn argmax(self) -> Result<Scalar<usize>>
    where
        Self::Element: Number,
    {
        position(self.delayed(), End::Greatest, |index, _| index)
    }

    /// Whether any element passes `test`.
    #[track_caller]
    fn any(self, test: impl FnOnce(Traced<Self::Element>) -> Exp<bool>) -> Result<Scalar<bool>> {
        vote(self.map(test), false)
    }

    /// Whether every element passes `test`.
    #[track_caller]
    fn all(self, test: impl FnOnce(Traced<Self::Element>) -> Exp<bool>) -> Result<Scalar<bool>> {
        vote(self.map(test), true)
    }

    /// How many elements pass `test`.
    #[track_caller]
    fn count(self, test: impl FnOnce(Traced<Self::Element>) -> Exp<bool>) -> Result<Scalar<usize>> {
        sum(self.map(test).cast())
    }
}

impl<'a, X: IntoDelayed<'a>> Reductions<'a> for X {}

#[track_caller]
fn sum<T: Number>(xs: Delayed<'_, T>) -> Result<Scalar<T>> {
    run(xs, ("sum", ()), Spread::of, (), |input, (), spread| {
        let finish = |sum: Exp<T::Sum>| input.xs.len().eq(0).select(T::ZERO, sum.cast::<T>());
        on_grid(input.map(|xs| xs.map(Exp::cast)), spread, Reducer::sum(), finish)
    })
}

/// `unanimous` is the result unless some vote differs from it.
#[track_caller]
fn vote(votes: Delayed<'_, bool>, unanimous: bool) -> Result<Scalar<bool>> {
    run(votes, ("vote", unanimous), Spread::of, (), |input, (), spread| {
        let dissent = input.map(|votes| votes.map(move |vote| vote.ne(unanimous).cast::<u32>()));
        on_grid(dissent, spread, End::Greatest.values(), |any| any.ne(0).ne(unanimous))
    })
}

#[track_caller]
fn extreme<T: Number>(xs: Delayed<'_, T>, end: End) -> Result<Scalar<T>> {
    if T::IS_FLOAT {
        return position(xs, end, |_, extreme| extreme);
    }
    run(not_empty(xs)?, ("extreme", end), Spread::of, (), |input, (), spread| {
        on_grid(input, spread, end.values(), |x| checked(input, x))
    })
}

/// What `pick` makes of the first extreme and its index.
#[track_caller]
fn position<T: Number, R: Value, F: FnOnce(Exp<usize>, Exp<T>) -> R + 'static>(
    xs: Delayed<'_, T>,
    end: End,
    pick: F,
) -> Result<Scalar<R::Host>> {
    fn indexed_by<I: Integer, T: Number, R: Value>(
        (input, spread): (Input<Exp<T>>, Spread),
        end: End,
        pick: impl FnOnce(Exp<usize>, Exp<T>) -> R,
    ) -> Push<Grid, R> {
        let pairs = input.map(|xs| xs.enumerate().map(|(i, x)| (i.cast::<I>(), x)));
        let size = tile_len::<Block, (Exp<I>, Exp<T>)>() * if spread == Spread::NARROW { 2 } else { 1 };
        by_tiles(pairs, spread, size, end.positions(), |(index, x)| checked(input, pick(index.cast(), x)))
    }
    let is_short = u32::try_from(xs.capacity()).is_ok();
    let key = (end, is_short, std::any::TypeId::of::<F>());
    run(not_empty(xs)?, ("position", key), Spread::of_positions, (), |input, (), spread| match is_short {
        true => indexed_by::<u32, T, R>((input, spread), end, pick),
        false => indexed_by::<usize, T, R>((input, spread), end, pick),
    })
}

/// Refuses on the host an array that is known to be empty.
#[track_caller]
fn not_empty<T: Element>(xs: Delayed<'_, T>) -> Result<Delayed<'_, T>> {
    if xs.capacity() == 0 {
        xs.try_len()?;
        return Err(Fault { kind: FaultKind::Empty, line: Location::caller() }.error(
            ErrorKind::Argument,
            [0; 2],
            "",
        ));
    }
    Ok(xs)
}

/// Refuses on the device an array whose length is there, and is 0.
fn checked<V: Value>(input: Input<impl Value>, value: V) -> V {
    if input.has_len_on_device() { unless_empty(input.xs.len(), value) } else { value }
}

/// Launches the kernel that `build` describes.
#[track_caller]
fn run<T: Element, R: Value, C: Closures>(
    xs: Delayed<'_, T>,
    (name, key): (&'static str, impl Hash),
    spread_of: fn(&Delayed<'_, T>) -> Spread,
    closures: C,
    build: impl FnOnce(Input<T::Traced>, C::Functions, Spread) -> Push<Grid, R>,
) -> Result<Scalar<R::Host>> {
    let (spread, may_be_empty) = (spread_of(&xs), xs.has_len_on_device());
    let call = xs.call(name, (key, spread)).options(Options::new().width(spread.width)).keep_len_on_device();
    let call = if may_be_empty { call.blame_caller() } else { call };
    call.closures(closures).run(|_, input, functions, ()| build(input, functions, spread))?.into_scalar()
}

fn on_grid<T: Value, R: Value>(
    input: Input<T>,
    spread: Spread,
    reducer: Reducer<T>,
    finish: impl FnOnce(T) -> R,
) -> Push<Grid, R> {
    by_tiles(input, spread, tile_len::<Block, T>(), reducer, finish)
}

fn by_tiles<T: Value, R: Value>(
    Input { xs, capacity, .. }: Input<T>,
    spread: Spread,
    size: usize,
    reducer: Reducer<T>,
    finish: impl FnOnce(T) -> R,
) -> Push<Grid, R> {
    // Two tiles are combined alike by one block and by two.
    if spread.most_parts == 1 {
        return Push::one_block(|b| finish(reducer.over_tiles(b, xs, tile_len::<Block, T>())));
    }
    let reducer = Rc::new(reducer);
    // The last block holds all the results, so they must fit a tile.
    let most = spread.most_parts.min(size);
    let limit = |len: Exp<usize>| (len.div_ceil(size) / TILES_IN_A_PART).max(FEW_PARTS).min(most);
    let parts = |len: Exp<usize>| Bounded::new(len.div_ceil(size).min(limit(len)), most);
    Pull::range(parts(capacity)).per_block_then(
        |b, part| reducer.over_tiles(b, stretch(xs, size, limit(xs.len()), part), size),
        |b, results| finish(reducer.over(b, results.take(parts(xs.len())))),
    )
}

/// One tile for each part, or an even share of the tiles if there are too many for that.
fn stretch<T: Value>(xs: DynPull<T>, size: usize, parts: Exp<usize>, part: Exp<usize>) -> DynPull<T> {
    let start = |part: Exp<usize>| part * xs.len().div_ceil(size).max(parts) / parts * size;
    xs.take(start(part + 1)).skip(start(part))
}
