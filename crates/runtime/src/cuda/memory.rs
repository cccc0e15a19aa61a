//! Global memory. cudarc's `CudaSlice` is not used: it records events, and frees without making
//! its context current.

use std::sync::Arc;

use cudarc::driver::sys::CUstream;
use cudarc::driver::{CudaStream, DriverError, result};
use obsidian_ir::Result;

use super::Doing;

pub(crate) struct Allocation {
    /// Null if there are no bytes, since the driver refuses to allocate none.
    address: u64,
    len: usize,
    stream: Arc<CudaStream>,
}

impl Allocation {
    pub(crate) fn new(stream: &Arc<CudaStream>, len: usize) -> Result<Self> {
        let context = stream.context();
        let address = context.bind_to_thread().and_then(|()| match len {
            0 => Ok(0),
            // SAFETY: the stream is alive, and is the only one that the memory is used on.
            _ if context.has_async_alloc() => unsafe { result::malloc_async(stream.cu_stream(), len) },
            // SAFETY: the context is current.
            _ => unsafe { result::malloc_sync(len) },
        });
        Ok(Self { address: address.doing(format_args!("allocate {len} bytes"))?, len, stream: stream.clone() })
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn zero(&mut self) -> Result<()> {
        // SAFETY: these are the allocation's own bytes.
        self.enqueue(self.len, |stream| unsafe { result::memset_d8_async(self.address, 0, self.len, stream) })
            .doing("zero a buffer")
    }

    pub(crate) fn write(&mut self, from: &[u8]) -> Result<()> {
        // SAFETY: `enqueue` checks the length. The wait keeps `from` borrowed until it is copied,
        // which matters if it is pinned.
        self.enqueue(from.len(), |stream| unsafe { result::memcpy_htod_async(self.address, from, stream) })
            .and_then(|()| self.stream.synchronize())
            .doing("copy to the GPU")
    }

    pub(crate) fn read(&self, into: &mut [u8]) -> Result<()> {
        // SAFETY: `enqueue` checks the length, and the wait keeps `into` borrowed until it is filled.
        self.enqueue(into.len(), |stream| unsafe { result::memcpy_dtoh_async(into, self.address, stream) })
            .and_then(|()| self.stream.synchronize())
            .doing("copy from the GPU")
    }

    /// Queues `work` on the first `bytes` bytes, unless that is none.
    fn enqueue(
        &self,
        bytes: usize,
        work: impl FnOnce(CUstream) -> Result<(), DriverError>,
    ) -> Result<(), DriverError> {
        assert!(bytes <= self.len, "{bytes} bytes do not fit an allocation of {}", self.len);
        if bytes == 0 {
            return Ok(());
        }
        self.stream.context().bind_to_thread()?;
        work(self.stream.cu_stream())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let context = self.stream.context();
        // The context's next call returns any error.
        context.record_err(self.enqueue(self.len, |stream| {
            if context.has_async_alloc() {
                // SAFETY: the memory is freed once, and behind every use of it on the stream.
                unsafe { result::free_async(self.address, stream) }
            } else {
                self.stream.synchronize()?;
                // SAFETY: the memory is freed once, and every use of it has finished.
                unsafe { result::free_sync(self.address) }
            }
        }));
    }
}
