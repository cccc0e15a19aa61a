//! One element in a device's memory.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use obsidian_ir::Result;
use obsidian_lang::Element;
use obsidian_runtime::{Buffer, Device, Region};

/// One element in a device's memory, such as a sum. It can be an operand of a delayed expression, so
/// the host need never wait for it.
pub struct Scalar<T> {
    pub(crate) buffer: Buffer,
    marker: PhantomData<T>,
}

impl<T: Element> Scalar<T> {
    /// The buffer holds one element.
    pub(crate) fn new(buffer: Buffer) -> Self {
        Self { buffer, marker: PhantomData }
    }

    /// Waits for the device, and returns the value. If a check failed in a launch that it depends on,
    /// this returns that error.
    pub fn get(&self) -> Result<T> {
        self.fetch(Region::read)
    }

    pub(crate) fn fetch<'a>(&'a self, read: fn(Region<'a>, &mut [u8]) -> Result<()>) -> Result<T> {
        Ok(T::from_bytes(1, |bytes| read(self.buffer.region(), bytes))?[0])
    }

    /// The value as it is now: the same scalar, unless a graph can change that later.
    pub(crate) fn kept(self: &Arc<Self>) -> Result<Arc<Self>> {
        if !self.buffer.may_be_replayed() {
            return Ok(self.clone());
        }
        let copy = Buffer::unwritten(self.device(), size_of::<T>())?;
        copy.region().copy_from(self.buffer.region())?;
        Ok(Arc::new(Self::new(copy)))
    }

    /// The device that holds the value.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }
}

impl<T: Element> fmt::Debug for Scalar<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scalar<{}> on {}", std::any::type_name::<T>(), self.device())
    }
}
