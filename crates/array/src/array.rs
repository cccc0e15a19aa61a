//! Arrays in a device's memory.

use std::fmt;
use std::marker::PhantomData;

use obsidian_ir::{Error, ErrorKind, MAX_LEN, Result};
use obsidian_lang::{Element, Exp, Pull};
use obsidian_runtime::{Buffer, Device};

use crate::arguments::Whole;
use crate::{DeviceExt, Kernel};

/// An array in a device's memory, which is freed when it is dropped.
pub struct Array<T> {
    pub(crate) buffer: Buffer,
    len: usize,
    marker: PhantomData<T>,
}

impl<T: Element> Array<T> {
    /// `allocate` is given the size in bytes.
    pub(crate) fn new(len: usize, allocate: impl FnOnce(usize) -> Result<Buffer>) -> Result<Self> {
        let bytes = len.checked_mul(size_of::<T>()).filter(|_| len as u64 <= MAX_LEN).ok_or_else(|| {
            Error::new(
                ErrorKind::OutOfMemory,
                format!("{len} elements of {} bytes fit no device", size_of::<T>()),
            )
        })?;
        Ok(Self { buffer: allocate(bytes)?, len, marker: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds the array.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// The address of the first element, on a GPU. Work that uses it belongs on
    /// [`Device::cuda_stream`].
    pub fn cuda_ptr(&self) -> Option<u64> {
        self.buffer.cuda_ptr()
    }

    /// Sets every element to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let fill =
            Kernel::new("fill", |len: Exp<usize>, value: Whole<T::Traced>| Pull::repeat_n(value.0, len))?;
        self.device().clone().run_into(&fill, (self.len, Whole(value)), self)
    }

    /// Waits for the device, and copies the elements to the host. If a check failed in a launch
    /// that the array depends on, this returns that error.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        T::from_bytes(self.len, |bytes| self.buffer.read(bytes))
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array<{}> of {} on {}", std::any::type_name::<T>(), self.len, self.device())
    }
}
