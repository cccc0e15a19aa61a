//! Host memory that a GPU copies to and from at the full rate of its link.

use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use bytemuck::Pod;
use obsidian_ir::{Error, ErrorKind, Result};

use crate::Device;
use crate::backend::{ALIGNMENT, Backend};
use crate::cuda::LockedPages;

/// A slice of page-locked host memory, from [`Device::pinned`]. Every call that copies to or from a
/// slice is faster with one of these.
pub struct Pinned<T>(Storage<T>);

enum Storage<T> {
    Locked { pages: LockedPages, len: usize },
    Plain(Vec<T>),
}

impl Device {
    /// `len` zeros in page-locked host memory. Locking is slow, so keep the buffer and use it again.
    /// On the simulator it is ordinary memory.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let too_many = || {
            Error::new(
                ErrorKind::OutOfMemory,
                format!("the host cannot hold {len} elements of {} bytes", size_of::<T>()),
            )
        };
        let bytes = std::alloc::Layout::array::<T>(len).map_err(|_| too_many())?.size();
        Ok(Pinned(match self.backend() {
            Backend::Cuda(gpu) if bytes > 0 => Storage::Locked { pages: LockedPages::zeroed(gpu, bytes)?, len },
            _ => {
                let mut elements = Vec::new();
                elements.try_reserve_exact(len).map_err(|_| too_many())?;
                elements.resize(len, T::zeroed());
                Storage::Plain(elements)
            }
        }))
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            // SAFETY: the pages are aligned, and hold `len` elements of plain data. Every copy ends
            // before the borrow that it was given.
            Storage::Locked { pages, len } => unsafe { slice::from_raw_parts(pages.start().cast(), *len) },
            Storage::Plain(elements) => elements,
        }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            // SAFETY: as in `deref`, and the borrow is exclusive.
            Storage::Locked { pages, len } => unsafe { slice::from_raw_parts_mut(pages.start().cast(), *len) },
            Storage::Plain(elements) => elements,
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
