//! Sorts and selections of whole arrays, rows and segments.

mod block;
mod comparer;
mod counting;
mod general;
mod hand;
mod key;
mod least;
mod merge;
mod ordering;
mod output;
mod record;
mod scale;
mod segments;
mod short;
mod split;
mod tiles;
mod top;
mod twins;

use obsidian_array::{Array, Binary, IntoDelayed, IntoView, IntoViewMut, Unary};
use obsidian_ir::Result;
use obsidian_lang::{Element, Exp};
use obsidian_runtime::Device;

use general::{Job, Shape};
pub use key::SortKey;
use ordering::Order;
pub(crate) use tiles::element;

use crate::{Rows, Segments, Traced};

/// Sorts of an array, a view or a delayed expression, or of each of its [`Rows`] or [`Segments`].
///
/// Every sort is stable, in either direction. The two zeros tie, and NaN is greater than every number.
/// An index counts from the start of its row or segment.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let x = gpu.upload(&[4u32, 9, 4, 9, 1, 4])?;
/// assert_eq!(x.sorted()?.to_vec()?, [1, 4, 4, 4, 9, 9]);
/// assert_eq!(x.rows(3).argsort()?.to_vec()?, [0, 2, 1, 1, 2, 0]);
/// assert_eq!(x.top_k(4)?.1.to_vec()?, [1, 3, 0, 2]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Sorts<'a>: Sized {
    /// The type of the elements.
    type Sorted: Element;

    #[doc(hidden)]
    fn job(self) -> Result<Job<'a, Self::Sorted>>;

    /// The elements in ascending order.
    #[track_caller]
    fn sorted(self) -> Result<Array<Self::Sorted>>
    where
        Traced<Self::Sorted>: SortKey,
    {
        self.job()?.sorted(&Order::ascending())
    }

    /// The elements in descending order.
    #[track_caller]
    fn sorted_descending(self) -> Result<Array<Self::Sorted>>
    where
        Traced<Self::Sorted>: SortKey,
    {
        self.job()?.sorted(&Order::descending())
    }

    /// The elements in ascending order of their keys, which are numbers or tuples of them.
    #[track_caller]
    fn sorted_by_key<K: SortKey>(
        self,
        key: impl FnOnce(Traced<Self::Sorted>) -> K,
    ) -> Result<Array<Self::Sorted>> {
        self.job()?.sorted(&Order::by_key(Unary::new(key)?))
    }

    /// The elements in ascending order of `is_less`. Unless that is a strict weak order, the result may
    /// hold some elements twice and lack others.
    #[track_caller]
    fn sorted_by(
        self,
        is_less: impl FnOnce(Traced<Self::Sorted>, Traced<Self::Sorted>) -> Exp<bool>,
    ) -> Result<Array<Self::Sorted>> {
        self.job()?.sorted(&Order::by(Binary::new(is_less)?))
    }

    /// The elements in ascending order, and `values`, of which each has one, in the same order.
    #[track_caller]
    #[expect(clippy::type_complexity, reason = "a pair of arrays is plainer than a name for it")]
    fn sorted_with<V: IntoDelayed<'a>>(self, values: V) -> Result<(Array<Self::Sorted>, Array<V::Element>)>
    where
        Traced<Self::Sorted>: SortKey,
    {
        self.job()?.sorted_with(&Order::ascending(), values.delayed())
    }

    /// The index of each element of [`sorted`](Sorts::sorted).
    #[track_caller]
    fn argsort(self) -> Result<Array<usize>>
    where
        Traced<Self::Sorted>: SortKey,
    {
        self.job()?.argsort(&Order::ascending())
    }

    /// The index of each element of [`sorted_descending`](Sorts::sorted_descending).
    #[track_caller]
    fn argsort_descending(self) -> Result<Array<usize>>
    where
        Traced<Self::Sorted>: SortKey,
    {
        self.job()?.argsort(&Order::descending())
    }

    /// The first `k` elements of the descending sort, and their indices. It is an error if the array or
    /// a row is shorter. A shorter segment is completed with zeros, whose index is `usize::MAX`.
    #[track_caller]
    fn top_k(self, k: usize) -> Result<(Array<Self::Sorted>, Array<usize>)>
    where
        Traced<Self::Sorted>: SortKey,
    {
        self.job()?.first(&Order::descending(), k)
    }
}

impl<'a, X: IntoDelayed<'a>> Sorts<'a> for X {
    type Sorted = X::Element;

    fn job(self) -> Result<Job<'a, X::Element>> {
        Ok(Job { xs: self.delayed(), shape: Shape::Whole })
    }
}

impl<'a, T: Element> Sorts<'a> for Rows<'a, T> {
    type Sorted = T;

    #[track_caller]
    fn job(self) -> Result<Job<'a, T>> {
        let rows = self.packed()?;
        Ok(Job { xs: rows.xs, shape: Shape::Rows { count: rows.count, len: rows.len } })
    }
}

impl<'a, T: Element> Sorts<'a> for Segments<'a, T> {
    type Sorted = T;

    fn job(self) -> Result<Job<'a, T>> {
        let (xs, offsets) = self.parts()?;
        Ok(Job { xs, shape: Shape::Segments(offsets) })
    }
}

/// The [`Sorts`] of a whole array or a mutable view, in place. Each sorts into a new array, and copies that back.
pub trait SortsInPlace<'a>: IntoViewMut<'a> + Sized {
    /// Puts the elements in ascending order.
    #[track_caller]
    fn sort(self) -> Result<()>
    where
        Traced<Self::Element>: SortKey,
    {
        general::sort(self.into_view_mut()?, &Order::ascending())
    }

    /// Puts the elements in descending order.
    #[track_caller]
    fn sort_descending(self) -> Result<()>
    where
        Traced<Self::Element>: SortKey,
    {
        general::sort(self.into_view_mut()?, &Order::descending())
    }

    /// See [`sorted_by_key`](Sorts::sorted_by_key).
    #[track_caller]
    fn sort_by_key<K: SortKey>(self, key: impl FnOnce(Traced<Self::Element>) -> K) -> Result<()> {
        general::sort(self.into_view_mut()?, &Order::by_key(Unary::new(key)?))
    }

    /// See [`sorted_by`](Sorts::sorted_by).
    #[track_caller]
    fn sort_by(
        self,
        is_less: impl FnOnce(Traced<Self::Element>, Traced<Self::Element>) -> Exp<bool>,
    ) -> Result<()> {
        general::sort(self.into_view_mut()?, &Order::by(Binary::new(is_less)?))
    }
}

impl<'a, X: IntoViewMut<'a>> SortsInPlace<'a> for X {}

/// Merges of two sorted arrays, in one launch. Of elements that tie, this array's come first. If either
/// is out of order, the result may hold some elements twice and lack others.
pub trait Merges<'a>: IntoDelayed<'a> {
    /// Merges arrays that are in ascending order.
    #[track_caller]
    fn merge(self, other: impl IntoView<'a, Element = Self::Element>) -> Result<Array<Self::Element>>
    where
        Traced<Self::Element>: SortKey,
    {
        merge::merge(self.delayed(), other.into_view()?, &Order::ascending())
    }

    /// Merges arrays that are in ascending order of `is_less`.
    #[track_caller]
    fn merge_by(
        self,
        other: impl IntoView<'a, Element = Self::Element>,
        is_less: impl FnOnce(Traced<Self::Element>, Traced<Self::Element>) -> Exp<bool>,
    ) -> Result<Array<Self::Element>> {
        merge::merge(self.delayed(), other.into_view()?, &Order::by(Binary::new(is_less)?))
    }
}

impl<'a, X: IntoDelayed<'a>> Merges<'a> for X {}

/// An array for a sort's launches to fill.
fn uninit<T: Element>(device: &Device, len: usize) -> Result<Array<T>> {
    // SAFETY: a sort reads only what it has written, and returns only what it has filled or a fault spoils.
    #[allow(unsafe_code)]
    unsafe {
        Array::uninit(device, len)
    }
}
