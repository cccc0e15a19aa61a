//! Borrowed parts of arrays.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::Element;
use obsidian_runtime::{Buffer, Device, Region};

use crate::delayed::repeat;
use crate::{Array, Delayed, Scalar};

/// Elements on a device that can be read: a slice of an [`Array`], or a cudarc slice. It may start
/// at any element.
pub struct View<'a, T> {
    pub(crate) region: Region<'a>,
    marker: PhantomData<&'a [T]>,
}

/// Elements on a device that can be changed: a slice of an [`Array`], or a cudarc slice.
pub struct ViewMut<'a, T> {
    pub(crate) view: View<'a, T>,
    marker: PhantomData<&'a mut [T]>,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T: Element> View<'a, T> {
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self { region, marker: PhantomData }
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.region.len() / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.region.is_empty()
    }

    /// The device that holds the elements.
    pub fn device(self) -> &'a Device {
        self.region.device()
    }

    /// The address of the first element, on a GPU. Work that uses it belongs on
    /// [`Device::cuda_stream`].
    pub fn cuda_ptr(self) -> Option<u64> {
        self.region.cuda_ptr()
    }

    /// Some of the elements. A range that is not within them is an error.
    #[track_caller]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let len = self.len();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        if start > end || end > len {
            let message = format!("cannot take the slice {start}..{end} of {len} elements");
            return Err(Error::new(ErrorKind::Argument, message).at(std::panic::Location::caller()));
        }
        Ok(Self::new(self.region.part(start * size_of::<T>()..end * size_of::<T>())))
    }

    /// Waits for the device, and copies the elements to the host. If a check failed in a launch
    /// that they depend on, this returns that error.
    pub fn to_vec(self) -> Result<Vec<T>> {
        T::from_bytes(self.len(), |bytes| self.region.read(bytes))
    }

    /// Like [`to_vec`](View::to_vec), into a slice of the same length.
    pub fn copy_to_slice(self, elements: &mut [T]) -> Result<()> {
        same_len(self.len(), elements.len())?;
        T::fill_from_bytes(elements, |bytes| self.region.read(bytes))
    }

    /// The same, but it fails only for a launch that the elements depend on.
    pub(crate) fn copy_back(self, elements: &mut [T]) -> Result<()> {
        T::fill_from_bytes(elements, |bytes| self.region.read_alone(bytes))
    }

    /// A copy in a new array, on this device or any other. Within one GPU it does not wait, unless
    /// it changes device while a check on the elements is outstanding.
    pub fn copy_to(self, device: &Device) -> Result<Array<T>> {
        if !self.device().shares_memory_with(device) {
            let mut bytes = vec![0; self.region.len()];
            self.region.read(&mut bytes)?;
            return Array::new(self.len(), |_| Buffer::from_bytes(device, &bytes));
        }
        let copy = Array::unwritten(self.device(), self.len())?;
        copy.buffer.region().copy_from(self.region)?;
        copy.move_to(device)
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    pub(crate) fn new(view: View<'a, T>) -> Self {
        Self { view, marker: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.view.is_empty()
    }

    /// The same elements, to read.
    pub fn as_view(&self) -> View<'_, T> {
        self.view
    }

    /// Some of the elements. A range that is not within them is an error.
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view.slice(range).map(ViewMut::new)
    }

    /// The elements before `mid`, and the rest. It is an error if `mid` is past the end.
    #[track_caller]
    pub fn split_at(self, mid: usize) -> Result<(Self, Self)> {
        Ok((Self::new(self.view.slice(..mid)?), Self::new(self.view.slice(mid..)?)))
    }

    /// Sets every element to `value`.
    #[track_caller]
    pub fn fill(&mut self, value: T) -> Result<()> {
        repeat(self.view.device(), self.len(), value).eval_into(self)
    }

    /// Copies as many elements from the host. It waits for the copy.
    pub fn copy_from_slice(&mut self, elements: &[T]) -> Result<()> {
        same_len(elements.len(), self.len())?;
        self.view.region.write(&T::to_bytes(elements))
    }

    /// Copies as many elements from the same device.
    pub fn copy_from<'b>(&mut self, source: impl IntoView<'b, Element = T>) -> Result<()> {
        let source = source.into_view()?;
        same_len(source.len(), self.len())?;
        self.view.region.copy_from(source.region)
    }

    /// Replaces the elements by an expression of the old ones. See [`Array::update`].
    #[track_caller]
    pub fn update<'b>(&'b mut self, f: impl FnOnce(View<'b, T>) -> Delayed<'b, T>) -> Result<()> {
        f(self.view).eval_over(self.view)
    }
}

pub(crate) fn same_len(from: usize, to: usize) -> Result<()> {
    if from != to {
        let error = Error::new(ErrorKind::Argument, format!("cannot copy {from} elements over {to}"));
        return Err(error.help("slice the longer side"));
    }
    Ok(())
}

/// What can be read as a [`View`]: an `&Array`, a view, or a `&Scalar`.
pub trait IntoView<'a> {
    /// The type of the elements.
    type Element: Element;

    /// All the elements. It waits only for a length that is on the device.
    fn into_view(self) -> Result<View<'a, Self::Element>>;
}

/// What can be changed as a [`ViewMut`]: an `&mut Array`, a mutable view, or a `&mut Scalar`.
pub trait IntoViewMut<'a> {
    /// The type of the elements.
    type Element: Element;

    /// All the elements. It waits only for a length that is on the device.
    fn into_view_mut(self) -> Result<ViewMut<'a, Self::Element>>;
}

macro_rules! conversions {
    ($trait:ident $method:ident -> $view:ident: $($type:ty => |$value:ident| $body:expr,)*) => {$(
        impl<'a, T: Element> $trait<'a> for $type {
            type Element = T;

            #[inline]
            fn $method(self) -> Result<$view<'a, T>> {
                let $value = self;
                $body
            }
        }
    )*};
}

conversions! { IntoView into_view -> View:
    &'a Array<T> => |array| array.view(),
    &'a Scalar<T> => |scalar| Ok(View::new(scalar.buffer.region())),
    View<'a, T> => |view| Ok(view),
    &View<'a, T> => |view| Ok(*view),
    &'a ViewMut<'_, T> => |view| Ok(view.view),
}

conversions! { IntoViewMut into_view_mut -> ViewMut:
    &'a mut Array<T> => |array| array.view().map(ViewMut::new),
    &'a mut Scalar<T> => |scalar| Ok(ViewMut::new(View::new(scalar.buffer.region()))),
    ViewMut<'a, T> => |view| Ok(view),
    &'a mut ViewMut<'_, T> => |view| Ok(ViewMut::new(view.view)),
}

impl<T: Element> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "View<{}> of {} on {}", std::any::type_name::<T>(), self.len(), self.device())
    }
}

impl<T: Element> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewMut").field(&self.view).finish()
    }
}
