//! Global memory, and page-locked host memory. cudarc's `CudaSlice` is not used: it records events,
//! and frees without making its context current. [`crate::backend`] says what the unsafe methods ask.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cudarc::driver::result::stream::StreamKind;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_PORTABLE, CUstream};
use cudarc::driver::{DriverError, result};
use obsidian_ir::Result;

use super::{Doing, Gpu};
use crate::backend::Span;

static UNFREED: AtomicUsize = AtomicUsize::new(0);

/// The bytes of GPU memory that this process's devices have allocated and not freed. The driver only tells what all
/// processes use together.
#[doc(hidden)]
pub fn unfreed_gpu_bytes() -> usize {
    UNFREED.load(Relaxed)
}

impl Gpu {
    /// Not in stream order, since a capture would make that a part of its graph.
    pub(crate) fn allocate(&self, len: usize) -> Result<u64> {
        // SAFETY: the context is current.
        self.beside_captures(|| unsafe { result::malloc_sync(len) })
            .inspect(|_| _ = UNFREED.fetch_add(len, Relaxed))
            .doing(format_args!("allocate {len} bytes"))
    }

    pub(crate) unsafe fn free(&self, span: Span) {
        self.release(|| {
            // SAFETY: the memory is freed once, and every use of it has finished.
            unsafe { result::free_sync(span.address) }.map(|()| _ = UNFREED.fetch_sub(span.len, Relaxed))
        });
    }

    pub(crate) unsafe fn zero(&self, Span { address, len }: Span) -> Result<()> {
        // SAFETY: the caller vouches for the span.
        self.enqueue(len, |stream| unsafe { result::memset_d8_async(address, 0, len, stream) })
            .doing("zero a buffer")
    }

    pub(crate) unsafe fn zero_now(&self, Span { address, len }: Span) -> Result<()> {
        self.beside_captures(|| {
            let stream = result::stream::create(StreamKind::NonBlocking)?;
            // SAFETY: the caller vouches for the span, and the stream lives until it is destroyed here.
            unsafe {
                let zeroed = result::memset_d8_async(address, 0, len, stream);
                zeroed.and(result::stream::synchronize(stream)).and(result::stream::destroy(stream))
            }
        })
        .doing("zero a buffer")
    }

    pub(crate) unsafe fn copy(&self, to: Span, from: Span) -> Result<()> {
        // SAFETY: the caller vouches for the spans.
        self.enqueue(to.len, |stream| unsafe {
            result::memcpy_dtod_async(to.address, from.address, to.len, stream)
        })
        .doing("copy on the GPU")
    }

    pub(crate) unsafe fn write(&self, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the address. The wait keeps `from` borrowed until it is
        // copied, which matters if it is pinned.
        self.enqueue(from.len(), |stream| unsafe { result::memcpy_htod_async(to, from, stream) })
            .and_then(|()| self.stream.synchronize())
            .doing("copy to the GPU")
    }

    pub(crate) unsafe fn read(&self, into: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the caller vouches for the address, and the wait keeps `into` borrowed until it is filled.
        self.enqueue(into.len(), |stream| unsafe { result::memcpy_dtoh_async(into, from, stream) })
            .and_then(|()| self.stream.synchronize())
            .doing("copy from the GPU")
    }

    /// Queues `work` on this many bytes, unless that is none.
    fn enqueue(
        &self,
        bytes: usize,
        work: impl FnOnce(CUstream) -> Result<(), DriverError>,
    ) -> Result<(), DriverError> {
        if bytes == 0 {
            return Ok(());
        }
        self.stream.context().bind_to_thread()?;
        work(self.stream.cu_stream())
    }
}

/// Host memory that every GPU can reach directly.
pub(crate) struct LockedPages {
    start: *mut c_void,
    gpu: Gpu,
}

// SAFETY: the pages are plain memory that this value owns, and any thread can free them.
unsafe impl Send for LockedPages {}
// SAFETY: a shared reference gives only the address.
unsafe impl Sync for LockedPages {}

impl LockedPages {
    /// `len` is not zero.
    pub(crate) fn zeroed(gpu: &Gpu, len: usize) -> Result<Self> {
        // SAFETY: the context is current.
        let start = gpu.beside_captures(|| unsafe { result::malloc_host(len, CU_MEMHOSTALLOC_PORTABLE) });
        let start = start.doing(format_args!("lock {len} bytes of host memory"))?;
        // SAFETY: these are the new bytes.
        unsafe { start.cast::<u8>().write_bytes(0, len) };
        Ok(Self { start, gpu: gpu.clone() })
    }

    pub(crate) fn start(&self) -> *mut c_void {
        self.start
    }
}

impl Drop for LockedPages {
    fn drop(&mut self) {
        // SAFETY: the pages are freed once, and every copy has finished.
        self.gpu.release(|| unsafe { result::free_host(self.start) });
    }
}
