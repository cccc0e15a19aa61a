//! Binary search, by one thread for each needle.

use obsidian_array::{Array, Delayed, IntoDelayed, IntoView, View};
use obsidian_ir::Result;
use obsidian_lang::{DynPull, Exp, Grid, Number, Push, Sequential, Thread};

/// Which end of a run of equal elements a search finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The index of the first element that is not less than the needle.
    Left,
    /// The index of the first element that is greater than the needle.
    Right,
}

/// Searches in a sorted array or view.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let (sorted, needles) = (gpu.upload(&[10, 20, 20, 30])?, gpu.upload(&[20, 5, 99])?);
/// assert_eq!(sorted.search_sorted(&needles, Side::Left)?.to_vec()?, [1, 0, 4]);
/// assert_eq!(sorted.search_sorted(&needles, Side::Right)?.to_vec()?, [3, 0, 4]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Searches<'a>: IntoView<'a, Element: Number> + Sized {
    /// For each needle, where inserting it would keep the order. That is the order of a sort: the two
    /// zeros tie, and NaNs come last. If the array is not sorted, each result is some index up to its
    /// length.
    #[track_caller]
    fn search_sorted(
        self,
        needles: impl IntoDelayed<'a, Element = Self::Element>,
        side: Side,
    ) -> Result<Array<usize>> {
        search(self.into_view()?, needles.delayed(), side)
    }
}

impl<'a, X: IntoView<'a, Element: Number>> Searches<'a> for X {}

#[track_caller]
fn search<'a, T: Number>(sorted: View<'a, T>, needles: Delayed<'a, T>, side: Side) -> Result<Array<usize>> {
    let call = needles.call("search_sorted", side).arguments(sorted);
    call.run_elementwise((), |_, input, (), sorted: DynPull<Exp<T>>| -> Push<Grid, _, _> {
        input.xs.padded(input.capacity, T::ZERO).per_thread(|t, needle| position(t, sorted, needle, side))
    })
}

pub(super) fn position<T: Number>(
    t: &mut Thread,
    sorted: DynPull<Exp<T>>,
    needle: Exp<T>,
    side: Side,
) -> Exp<usize> {
    let precedes = |x: Exp<T>, y: Exp<T>| x.lt(y) | (x.eq(x) & y.ne(y));
    partition_point(t, 0.into(), sorted.len(), &|middle| {
        // Unlike `at`, this read needs no check.
        let x = sorted.skip(middle).padded(1, T::ZERO).first();
        match side {
            Side::Left => precedes(x, needle),
            Side::Right => !precedes(needle, x),
        }
    })
}

/// The first index in `start..end` that fails `is_before`, or `end`. Those that pass come first.
pub(crate) fn partition_point(
    t: &mut Thread,
    start: Exp<usize>,
    end: Exp<usize>,
    is_before: &dyn Fn(Exp<usize>) -> Exp<bool>,
) -> Exp<usize> {
    let halve = |_: &mut Thread, (start, end): (Exp<usize>, Exp<usize>)| {
        let middle = (start + end) / 2;
        is_before(middle).select((middle + 1, end), (start, middle))
    };
    t.iterate_while((start, end), |(start, end)| start.lt(end), halve).0
}
