//! Filters in one launch: each tile packs what it keeps, and writes that after what the tiles before
//! it keep.

use obsidian_array::{Array, Binary, Counted, Delayed, Input, IntoDelayed, Unary};
use obsidian_ir::Result;
use obsidian_lang::{
    Block, Bounded, BoundedPull, DynPull, Element, Exp, Grid, IntoPush, Length, Level, Prefix, Pull,
    Sequential, Value, Writer,
};

use super::Tiling;
use crate::Collectives;
use crate::Traced;
use crate::team::compact::pack;
use crate::team::reduce::Reducer;

/// Ways to keep some elements of an array, a view or a delayed expression, in their order.
///
/// The result's length stays on the device, so no call waits. The result has room for every element
/// of the input; [`Array::copy_to`] makes one that has no more than it needs.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let x = gpu.upload(&[7u32, 7, 2, 9, 9, 9])?;
/// assert_eq!(x.filter(|v| v.gt(5))?.to_vec()?, [7, 7, 9, 9, 9]);
/// let (values, lengths) = x.run_lengths()?;
/// assert_eq!((values.to_vec()?, lengths.to_vec()?), (vec![7, 2, 9], vec![2, 1, 3]));
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Filters<'a>: IntoDelayed<'a> {
    /// The elements that pass `keep`.
    #[track_caller]
    fn filter(self, keep: impl FnOnce(Traced<Self::Element>) -> Exp<bool>) -> Result<Array<Self::Element>> {
        flagged(self.map(|x| (keep(x), x)))
    }

    /// The elements at which `mask`, of the same length, is true.
    #[track_caller]
    fn compress(self, mask: impl IntoDelayed<'a, Element = bool>) -> Result<Array<Self::Element>> {
        flagged(mask.zip(self))
    }

    /// The elements that pass `test`, and those that do not.
    #[track_caller]
    #[expect(clippy::type_complexity, reason = "it is the pair that `Iterator::partition` gives")]
    fn partition(
        self,
        test: impl FnOnce(Traced<Self::Element>) -> Exp<bool>,
    ) -> Result<(Array<Self::Element>, Array<Self::Element>)> {
        partition(self.delayed(), Unary::new(test)?)
    }

    /// The first of each run of equal neighbours. As with `==`, the two zeros are equal, and NaN equals
    /// nothing.
    #[track_caller]
    fn dedup(self) -> Result<Array<Self::Element>> {
        self.dedup_by(Value::equals)
    }

    /// The first element, and each for which `is_same(previous, element)` is false.
    #[track_caller]
    fn dedup_by(
        self,
        is_same: impl FnOnce(Traced<Self::Element>, Traced<Self::Element>) -> Exp<bool>,
    ) -> Result<Array<Self::Element>> {
        let (xs, is_same) = (self.delayed(), Binary::new(is_same)?);
        let tiling = Tiling::new::<Self::Element>(&xs);
        let call = xs.call("dedup", tiling).options(tiling.options()).keep_len_on_device().closures(&is_same);
        call.run(|grid, input, is_same, ()| {
            keep(grid, input.map(|xs| heads(xs, move |x, y| is_same(x, y))), tiling)
        })?
        .into_array()
    }

    /// What [`dedup`](Filters::dedup) gives, and the length of each run.
    #[track_caller]
    fn run_lengths(self) -> Result<(Array<Self::Element>, Array<usize>)> {
        run_lengths(self.delayed())
    }
}

impl<'a, X: IntoDelayed<'a>> Filters<'a> for X {}

/// Flags the first element of each run.
pub(crate) fn heads<T: Value>(
    xs: DynPull<T>,
    is_same: impl Fn(T, T) -> Exp<bool> + 'static,
) -> DynPull<(Exp<bool>, T)> {
    // A read that cannot be out of range needs no check.
    let previous = Pull::once(T::zeroed()).into_dyn().chain(xs);
    xs.enumerate().zip_with(previous, move |(i, x), previous| (i.eq(0).or(!is_same(previous, x)), x))
}

#[track_caller]
fn flagged<T: Element>(xs: Delayed<'_, (bool, T)>) -> Result<Array<T>> {
    let tiling = Tiling::new::<T>(&xs);
    let call = xs.call("filter", tiling).options(tiling.options()).keep_len_on_device();
    call.run(|grid, input, (), ()| keep(grid, input, tiling))?.into_array()
}

#[allow(unsafe_code)]
fn keep<T: Value>(grid: &mut Grid, input: Input<(Exp<bool>, T)>, tiling: Tiling) -> Prefix<T> {
    // SAFETY: the tiles' kept elements follow one another from 0, and the last tile writes where they end.
    let (prefix, out, len) = unsafe { Prefix::new_unchecked(grid, input.capacity) };
    for_each_packed(grid, input, tiling, |b, tile| {
        append(b, tile.kept(), tile.kept_before, tile.is_last, (out, len));
    });
    prefix
}

#[track_caller]
#[allow(unsafe_code)]
fn partition<T: Element>(
    xs: Delayed<'_, T>,
    test: Unary<T::Traced, Exp<bool>>,
) -> Result<(Array<T>, Array<T>)> {
    let tiling = Tiling::new::<T>(&xs);
    let call = xs.call("partition", tiling).options(tiling.options()).keep_len_on_device().closures(&test);
    let (passed, failed): (Counted<T>, Counted<T>) = call.run(|grid, input, test, ()| {
        // SAFETY: as in `keep`. The elements before a tile that are not kept are the rest of them.
        let [passed, failed] = [(); 2].map(|()| unsafe { Prefix::new_unchecked(grid, input.capacity) });
        for_each_packed(grid, input.map(|xs| xs.map(move |x| (test(x), x))), tiling, |b, tile| {
            append(b, tile.kept(), tile.kept_before, tile.is_last, (passed.1, passed.2));
            append(b, tile.rejected(), tile.start - tile.kept_before, tile.is_last, (failed.1, failed.2));
        });
        (passed.0, failed.0)
    })?;
    Ok((passed.into_array()?, failed.into_array()?))
}

#[track_caller]
fn run_lengths<T: Element>(xs: Delayed<'_, T>) -> Result<(Array<T>, Array<usize>)> {
    let tiling = Tiling::new::<(T, usize)>(&xs);
    let call = xs.call("run_starts", tiling).options(tiling.options()).keep_len_on_device();
    // Counted from the end, a run's start needs no other length to go by.
    let with_rest = |xs: DynPull<T::Traced>| {
        heads(xs, Value::equals).enumerate().map(move |(i, (is_head, x))| (is_head, (x, xs.len() - i)))
    };
    let runs = call.run(|grid, input, (), ()| keep(grid, input.map(with_rest), tiling))?.into_array()?;
    let lengths =
        runs.map(|(_, rest)| rest).call("run_lengths", ()).run_elementwise((), |_, input, (), ()| {
            input.xs.zip_with(input.xs.skip(1).padded(input.xs.len(), 0), |rest, next| rest - next)
        })?;
    Ok((runs.map(|(x, _)| x).eval()?, lengths))
}

/// A tile, with its kept elements at the front and the others at the back, from last to first.
struct Packed<T> {
    elements: Pull<T>,
    /// Of the real elements.
    len: Exp<usize>,
    kept: Exp<usize>,
    /// How many real elements the earlier tiles have, and how many of those they keep.
    start: Exp<usize>,
    kept_before: Exp<usize>,
    is_last: Exp<bool>,
}

impl<T: Value> Packed<T> {
    fn kept(&self) -> BoundedPull<T> {
        self.elements.into_bounded(self.elements.len()).take(Bounded::new(self.kept, self.elements.len()))
    }

    fn rejected(&self) -> BoundedPull<T> {
        let size = self.elements.len();
        self.elements.rev().into_bounded(size).take(Bounded::new(self.len - self.kept, size))
    }
}

/// Runs `f` on each tile that has elements. Even an empty array has one.
fn for_each_packed<T: Value>(
    grid: &mut Grid,
    input: Input<(Exp<bool>, T)>,
    tiling: Tiling,
    f: impl Fn(&mut Block, Packed<T>),
) {
    let (Input { xs, capacity, .. }, Tiling { size, lag, .. }) = (input, tiling);
    let is_used = |number| tiling.is_used(input, number);
    let tiles = xs.padded(capacity.max(1), (false, T::zeroed())).chunks_padded(size, (false, T::zeroed()));
    let on_tile = |b: &mut Block, number: Exp<usize>, tile, before: &dyn Fn(&mut Block) -> Exp<usize>| {
        let (elements, kept) = pack(b, tile);
        let (kept, kept_before, start) = (b.var(kept).get(b), before(b), xs.len().min(number * size));
        let (len, is_last) = ((xs.len() - start).min(size), (xs.len() - start).le(size));
        f(b, Packed { elements, len, kept, start, kept_before, is_last });
    };
    let Some(lag) = lag else {
        return grid
            .distribute(1, |b, _| on_tile(b, 0.into(), xs.padded(size, (false, T::zeroed())), &|_| 0.into()));
    };
    tiles.enumerate().for_each_chained(
        grid,
        lag,
        |b, (number, tile)| {
            let flags = tile.map(|(is_kept, _)| is_kept.cast::<u32>());
            b.choose(is_used(number), |b| Reducer::sum().over_tiles(b, flags, size), |_| 0.into())
                .cast::<usize>()
        },
        |b, counts| b.sum(counts),
        |b, (number, tile), earlier| {
            b.when(is_used(number), |b| on_tile(b, number, tile, &|b| earlier.combined(b)));
        },
    );
}

/// Writes `elements` from `start` on. The last tile also writes where they end.
fn append<T: Value>(
    b: &mut Block,
    elements: BoundedPull<T>,
    start: Exp<usize>,
    is_last: Exp<bool>,
    (out, len): (Writer<T>, Writer<Exp<usize>>),
) {
    elements.into_push().for_each(b, move |t, i, x| out.write(t, start + i, x));
    b.when(is_last, |b| b.single(|t| len.write(t, 0, start + elements.len().get())));
}
