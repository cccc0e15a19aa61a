//! Scatters by indices from data.

use obsidian_array::{Array, Delayed, DeviceExt, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{AtomicInteger, Element, Exp, Integer, Number};

use super::accumulate::{Greatest, cells, sums};
use super::bins::Numbered;
use crate::team::reduce::End;

/// Ways to send element `i` of an array, a view or a delayed expression to place `indices[i]` of a new
/// array of `len` elements. They differ in how elements that meet are combined. No result depends on
/// the order in which threads run, and an index out of range fails the launch.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let (x, places) = (gpu.upload(&[5, 6, 7])?, gpu.upload(&[2u32, 0, 2])?);
/// assert_eq!(x.scatter(&places, 3, -1)?.to_vec()?, [6, -1, 7]);
/// assert_eq!(x.scatter_add(&places, 3)?.to_vec()?, [6, 0, 12]);
/// assert_eq!(x.scatter_min(&places, 3, 99)?.to_vec()?, [6, 99, 5]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Scatters<'a>: IntoDelayed<'a> {
    /// Each place gets the last element that is sent to it, or `fill` if none is.
    #[track_caller]
    fn scatter<I: Integer>(
        self,
        indices: impl IntoDelayed<'a, Element = I>,
        len: usize,
        fill: Self::Element,
    ) -> Result<Array<Self::Element>> {
        last(self.delayed(), places(indices.delayed(), len), len, fill)
    }

    /// Each place gets the sum of the elements that are sent to it, or 0. Sums are as in
    /// [`weighted_histogram`](super::Histograms::weighted_histogram).
    #[track_caller]
    fn scatter_add<I: Integer>(
        self,
        indices: impl IntoDelayed<'a, Element = I>,
        len: usize,
    ) -> Result<Array<Self::Element>>
    where
        Self::Element: Number,
    {
        sums(places(indices.delayed(), len).zip(self), Numbered(len))
    }

    /// Each place gets the least of `initial` and the elements that are sent to it, or NaN if any is.
    /// -0 is less than +0.
    #[track_caller]
    fn scatter_min<I: Integer>(
        self,
        indices: impl IntoDelayed<'a, Element = I>,
        len: usize,
        initial: Self::Element,
    ) -> Result<Array<Self::Element>>
    where
        Self::Element: Number,
    {
        extremes(places(indices.delayed(), len).zip(self), len, initial, End::Least)
    }

    /// Like [`scatter_min`](Scatters::scatter_min), for the greatest.
    #[track_caller]
    fn scatter_max<I: Integer>(
        self,
        indices: impl IntoDelayed<'a, Element = I>,
        len: usize,
        initial: Self::Element,
    ) -> Result<Array<Self::Element>>
    where
        Self::Element: Number,
    {
        extremes(places(indices.delayed(), len).zip(self), len, initial, End::Greatest)
    }
}

impl<'a, X: IntoDelayed<'a>> Scatters<'a> for X {}

/// The indices, each checked to be below `len`.
#[track_caller]
fn places<I: Integer>(indices: Delayed<'_, I>, len: usize) -> Delayed<'_, usize> {
    indices.device().from_fn(len, |place| place).gather(indices)
}

/// Each place finds its last sender, and then fetches that element. So one of any size arrives whole.
#[track_caller]
fn last<'a, T: Element>(
    xs: Delayed<'a, T>,
    places: Delayed<'a, usize>,
    len: usize,
    fill: T,
) -> Result<Array<T>> {
    let senders = places.zip(&xs).enumerate().map(|(i, (place, _))| (place, i + 1));
    let ends = cells::<Greatest<usize>, _, _, _>(senders, Numbered(len))?;
    let fetched = ends.ne(0).zip(xs.gather(&ends - 1));
    fetched.call("scatter", ()).value(fill).run_elementwise((), |_, input, (), fill| {
        let fill = fill.get();
        input.xs.map(move |(is_sent, x)| is_sent.select(x, fill))
    })
}

#[track_caller]
fn extremes<T: Number>(pairs: Delayed<'_, (usize, T)>, len: usize, initial: T, end: End) -> Result<Array<T>> {
    #[track_caller]
    fn in_cells<C: AtomicInteger, T: Number>(
        pairs: Delayed<'_, (usize, T)>,
        len: usize,
        initial: T,
        end: End,
    ) -> Result<Array<T>> {
        let ranks = pairs.map(|(place, x)| (place, rank(x, end)));
        let ranks = cells::<Greatest<C>, _, _, _>(ranks, Numbered(len))?;
        let call = ranks.cast::<T::Bits>().call("scatter_extremes", end).value(initial);
        call.run_elementwise((), |_, input, (), initial| {
            let least = rank(initial.get(), end);
            input.xs.map(move |found| from_rank::<T>(found.max(least), end))
        })
    }
    match size_of::<T>() <= size_of::<u32>() {
        true => in_cells::<u32, T>(pairs, len, initial, end),
        false => in_cells::<u64, T>(pairs, len, initial, end),
    }
}

/// An unsigned integer that grows as the number nears `end`. NaN is nearest.
fn rank<T: Number>(x: Exp<T>, end: End) -> Exp<T::Bits> {
    let ones = !Exp::from(T::Bits::ZERO);
    x.ne(x).select(ones, x.to_bits() ^ flips::<T>(x.to_bits(), end))
}

fn from_rank<T: Number>(rank: Exp<T::Bits>, end: End) -> Exp<T> {
    // Whatever the sign, its bit is flipped alike.
    let sign = rank ^ flips::<T>(T::Bits::ZERO.into(), end);
    Exp::from_bits(rank ^ flips::<T>(sign, end))
}

/// The bits in which a number and its rank differ. They depend on the sign bit of `bits` alone.
fn flips<T: Number>(bits: Exp<T::Bits>, end: End) -> Exp<T::Bits> {
    let ones = !Exp::from(T::Bits::ZERO);
    let sign = !(ones >> u32::from(T::IS_SIGNED));
    let rising = if T::IS_FLOAT { bits.ge(sign).select(ones, sign) } else { sign };
    if matches!(end, End::Least) { !rising } else { rising }
}
