//! Arrays in a device's memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use obsidian_ir::{Error, ErrorKind, MAX_LEN, Result};
use obsidian_lang::Element;
use obsidian_runtime::cudarc::driver::CudaSlice;
use obsidian_runtime::{Buffer, Device, Region};

use crate::{Delayed, DeviceExt, IntoDelayed, IntoView, Scalar, View, ViewMut};

/// An array in a device's memory. Dropping it returns the memory to the device's pool.
///
/// The length of an array that a filter made stays on the device. Delayed expressions use it there;
/// whatever needs it on the host waits for it.
pub struct Array<T> {
    pub(crate) buffer: Buffer,
    /// The length, if it is on the device. Arrays that share it are known to be equally long.
    pub(crate) count: Option<Arc<Scalar<usize>>>,
    marker: PhantomData<T>,
}

/// The size of an array, if any device could hold it.
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    const { assert!(size_of::<T>() > 0, "an element needs at least one scalar") };
    len.checked_mul(size_of::<T>()).filter(|_| len as u64 <= MAX_LEN).ok_or_else(|| {
        Error::new(ErrorKind::OutOfMemory, format!("{len} elements of {} bytes fit no device", size_of::<T>()))
    })
}

impl<T: Element> Array<T> {
    /// `allocate` is given the size in bytes.
    pub(crate) fn new(len: usize, allocate: impl FnOnce(usize) -> Result<Buffer>) -> Result<Self> {
        Ok(Self { buffer: allocate(bytes_of::<T>(len)?)?, count: None, marker: PhantomData })
    }

    pub(crate) fn unwritten(device: &Device, len: usize) -> Result<Self> {
        Self::new(len, |bytes| Buffer::unwritten(device, bytes))
    }

    /// An array that nothing has filled, for kernels that each write a part of it.
    ///
    /// # Safety
    /// No element is used, on the device or the host, before it is written.
    #[allow(unsafe_code)]
    pub unsafe fn uninit(device: &Device, len: usize) -> Result<Self> {
        Self::new(len, |bytes| Buffer::arbitrary(device, bytes))
    }

    /// The first `len` elements, or all if there are fewer, where `len` is on the same device. This
    /// does not wait.
    #[track_caller]
    pub fn with_len_on_device(self, len: Scalar<usize>) -> Result<Self> {
        // Past the old length, nothing has been written.
        let len = match &self.count {
            Some(old) => {
                let lens = self.device().from_fn(1, |_| 0usize);
                (lens.clone() + &len).zip_with(lens + &**old, |new, old| new.min(old)).eval()?.into_scalar()?
            }
            None => len,
        };
        Ok(Self { count: Some(Arc::new(len)), ..self })
    }

    /// The length, if it is on the device.
    pub fn len_on_device(&self) -> Option<&Scalar<usize>> {
        self.count.as_deref()
    }

    /// The most that the length can be. Unless that is on the device, it is the length. This never waits.
    pub fn capacity(&self) -> usize {
        self.whole().len()
    }

    /// The number of elements. If that is on the device this waits, and gives 0 wherever
    /// [`try_len`](Array::try_len) would give an error; reading the array returns that error, and
    /// so does a capture.
    pub fn len(&self) -> usize {
        let count = self.count.as_ref().map(|count| count.fetch(Region::peek).unwrap_or(0));
        self.capacity().min(count.unwrap_or(usize::MAX))
    }

    /// The number of elements. If that is on the device this waits, which fails during a capture or
    /// if a check failed.
    #[inline]
    pub fn try_len(&self) -> Result<usize> {
        self.count
            .as_ref()
            .map_or(Ok(self.capacity()), |count| Ok(count.fetch(Region::read_len)?.min(self.capacity())))
    }

    /// Whether [`len`](Array::len) is 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the array.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// The address of the first element, on a GPU. Work that uses it belongs on
    /// [`Device::cuda_stream`].
    pub fn cuda_ptr(&self) -> Option<u64> {
        self.whole().cuda_ptr()
    }

    /// As far as the capacity goes.
    pub(crate) fn whole(&self) -> View<'_, T> {
        View::new(self.buffer.region())
    }

    #[inline]
    pub(crate) fn view(&self) -> Result<View<'_, T>> {
        if self.count.is_none() { Ok(self.whole()) } else { self.whole().slice(..self.try_len()?) }
    }

    /// Some of the elements, with no copy. A range that is not within the array is an error.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.view()?.slice(range)
    }

    /// Like [`slice`](Array::slice), to change the elements.
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.slice(range).map(ViewMut::new)
    }

    /// Sets every element to `value`.
    #[track_caller]
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.slice_mut(..)?.fill(value)
    }

    /// Replaces the elements by an expression of the old ones, which has the same length.
    ///
    /// It is one kernel with no temporary array if each new element depends on no old one but its
    /// own. Otherwise, as with `rev`, the result goes through a temporary array.
    #[track_caller]
    pub fn update<'a>(&'a mut self, f: impl FnOnce(View<'a, T>) -> Delayed<'a, T>) -> Result<()> {
        let old = self.view()?;
        f(old).eval_over(old)
    }

    /// Changes the length, as `Vec::resize` does: new elements are `value`. The array moves to new
    /// memory, so a graph that used it goes on with the old. After an error it is as it was.
    #[track_caller]
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        let (device, old) = (self.device(), self.view()?);
        let kept = old.len().min(len);
        let mut resized = if len > kept { device.full(len, value) } else { Self::unwritten(device, len) }?;
        resized.slice_mut(..kept)?.copy_from(old.slice(..kept)?)?;
        *self = resized;
        Ok(())
    }

    /// Makes the array empty, and lets go of its memory.
    pub fn clear(&mut self) -> Result<()> {
        *self = self.device().zeros(0)?;
        Ok(())
    }

    /// Waits for the device, and copies the elements to the host. If a check failed in a launch
    /// that the array depends on, this returns that error.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view()?.to_vec()
    }

    /// Like [`to_vec`](Array::to_vec), into a slice of the same length.
    pub fn copy_to_slice(&self, elements: &mut [T]) -> Result<()> {
        self.view()?.copy_to_slice(elements)
    }

    /// Copies as many elements from the host. It waits for the copy.
    pub fn copy_from_slice(&mut self, elements: &[T]) -> Result<()> {
        self.slice_mut(..)?.copy_from_slice(elements)
    }

    /// Copies as many elements from the same device.
    pub fn copy_from<'a>(&mut self, source: impl IntoView<'a, Element = T>) -> Result<()> {
        self.slice_mut(..)?.copy_from(source)
    }

    /// A copy, on this device or any other. See [`View::copy_to`].
    pub fn copy_to(&self, device: &Device) -> Result<Self> {
        self.view()?.copy_to(device)
    }

    /// Hands the array to another device on the same GPU, with no copy. An event makes that device's
    /// later work wait for this one's earlier work. The host waits only if a check on the array is
    /// outstanding, or its length is on the device.
    pub fn move_to(self, device: &Device) -> Result<Self> {
        let count = match self.count {
            Some(_) => Some(Arc::new(device.scalar(self.try_len()?)?)),
            None => None,
        };
        Ok(Self { buffer: self.buffer.move_to(device)?, count, marker: PhantomData })
    }

    /// Hands the array to cudarc, on the device's stream, with no copy. It waits as
    /// [`move_to`](Array::move_to) does, so a failed check is returned here.
    pub fn into_cuda_slice(self) -> Result<CudaSlice<T>> {
        let len = self.try_len()?;
        self.buffer.into_cuda_slice(len)
    }

    /// The only element, which stays on the device. Any other length is an error.
    pub fn into_scalar(self) -> Result<Scalar<T>> {
        match self.try_len()? {
            1 if self.count.is_some() => self.copy_to(self.device())?.into_scalar(),
            1 => Ok(Scalar::new(self.buffer)),
            len => Err(Error::new(ErrorKind::Argument, format!("a scalar is 1 element, not {len}"))),
        }
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, bound) = (std::any::type_name::<T>(), if self.count.is_some() { "at most " } else { "" });
        write!(f, "Array<{name}> of {bound}{} on {}", self.capacity(), self.device())
    }
}
