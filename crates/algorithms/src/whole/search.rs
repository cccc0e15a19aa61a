//! Binary search, by one thread for each needle.

use obsidian_array::{Array, Delayed, IntoDelayed, IntoView, View};
use obsidian_ir::Result;
use obsidian_lang::{DynPull, Exp, Grid, Integer, Number, Push, Sequential, Thread};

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
    let is_short = u32::try_from(sorted.len()).is_ok();
    let call = needles.call("search_sorted", (side, is_short)).arguments(sorted);
    call.run_elementwise((), |_, input, (), sorted: DynPull<Exp<T>>| -> Push<Grid, _, _> {
        input.xs.per_thread(|t, needle| position(t, sorted, is_short, needle, side))
    })
}

/// It takes half the instructions if the length `is_short` enough for a `u32`.
pub(super) fn position<T: Number>(
    t: &mut Thread,
    sorted: DynPull<Exp<T>>,
    is_short: bool,
    needle: Exp<T>,
    side: Side,
) -> Exp<usize> {
    let is_before = |index: Exp<usize>| {
        // Padding spares the read a check.
        let x = sorted.padded(usize::MAX, T::ZERO).at(index);
        match side {
            Side::Left => !x.ge(needle) & x.eq(x),
            Side::Right => x.le(needle) | needle.ne(needle),
        }
    };
    match is_short {
        true => partition_point(t, 0.into(), sorted.len().cast::<u32>(), &|_, i| is_before(i.cast())).cast(),
        false => partition_point(t, 0.into(), sorted.len(), &|_, i| is_before(i)),
    }
}

/// The first index in `start..end` that fails `is_before`, or `end`. Those that pass come first.
///
/// The steps depend on the length alone, so threads with one range stay together.
pub(crate) fn partition_point<I: Integer>(
    t: &mut Thread,
    start: Exp<I>,
    end: Exp<I>,
    is_before: &dyn Fn(&mut Thread, Exp<I>) -> Exp<bool>,
) -> Exp<I> {
    // The answer lies in `first..=first + open`.
    let halve = |t: &mut Thread, (first, open): (Exp<I>, Exp<I>)| {
        let rest = open >> 1u32;
        (is_before(t, first + rest).select(first + (open - rest), first), rest)
    };
    t.iterate_while((start, end - start.min(end)), |(_, open)| open.ne(I::ZERO), halve).0
}
