//! The device that [`Bundle::build`](crate::Bundle::build) lends out. It compiles each kernel that is
//! loaded, and does nothing else: its memory is only addresses, and reads as zeros.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use obsidian_ir::Result;
use parking_lot::Mutex;

use crate::backend::{ALIGNMENT, Span};
use crate::bundle::{Cubins, key};
use crate::{DeviceInfo, Source, cache};

pub(crate) struct Recorder {
    cubins: Arc<Mutex<Cubins>>,
    next_address: AtomicU64,
    is_capturing: AtomicBool,
}

impl Recorder {
    pub(crate) fn new(cubins: Arc<Mutex<Cubins>>) -> Self {
        Self { cubins, next_address: (ALIGNMENT as u64).into(), is_capturing: false.into() }
    }

    pub(crate) fn sibling(&self) -> Self {
        Self::new(self.cubins.clone())
    }

    pub(crate) fn load(&self, info: &DeviceInfo, source: Source<'_>) -> Result<()> {
        let cubin = cache::cubin(source.cuda, info.capability, source.fast_math)?;
        self.cubins.lock().insert(key(source), cubin.to_vec());
        Ok(())
    }

    pub(crate) fn allocate(&self, len: usize) -> Result<u64> {
        Ok(self.next_address.fetch_add(len.next_multiple_of(ALIGNMENT) as u64, Ordering::Relaxed))
    }

    pub(crate) fn free(&self, _: Span) {}

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        Ok(self.is_capturing.load(Ordering::Relaxed))
    }

    pub(crate) fn begin_capture(&self) -> Result<()> {
        self.is_capturing.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn end_capture(&self) {
        self.is_capturing.store(false, Ordering::Relaxed);
    }

    pub(crate) fn zero(&self, _: Span) -> Result<()> {
        Ok(())
    }

    pub(crate) fn zero_now(&self, _: Span) -> Result<()> {
        Ok(())
    }

    pub(crate) fn copy(&self, _: Span, _: Span) -> Result<()> {
        Ok(())
    }

    pub(crate) fn write(&self, _: u64, _: &[u8]) -> Result<()> {
        Ok(())
    }

    pub(crate) fn read(&self, into: &mut [u8], _: u64) -> Result<()> {
        into.fill(0);
        Ok(())
    }
}
