//! A GPU as a device, through the driver API.
//!
//! Every use of memory or of a kernel is queued on the device's one stream, which orders them with
//! no events. Every call into the driver first makes the context current on the calling thread.

mod discover;
mod function;
mod memory;

use std::sync::Arc;

use cudarc::driver::sys::{CUmemPool_attribute, CUmemoryPool, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use obsidian_ir::{Error, ErrorKind, Result};

pub(crate) use discover::{count, info};
pub(crate) use function::Function;
pub(crate) use memory::Allocation;

use crate::{DeviceInfo, nvrtc};

pub(crate) struct Gpu {
    stream: Arc<CudaStream>,
}

impl Gpu {
    pub(crate) fn open(ordinal: usize) -> Result<(Self, DeviceInfo)> {
        discover::require(ordinal)?;
        let info = info(ordinal)?;
        nvrtc::check_usable(info.capability, discover::driver_version()?)?;
        let stream = CudaContext::new(ordinal).and_then(|context| context.new_stream());
        let gpu = Self { stream: stream.doing(format_args!("open {info}"))? };
        gpu.keep_freed_memory().doing("set up the memory pool")?;
        Ok((gpu, info))
    }

    pub(crate) fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.stream.synchronize().doing("finish the queued work")
    }

    /// The pool that stream-ordered allocations come from, if the GPU has pools.
    fn pool(&self) -> Result<Option<CUmemoryPool>, DriverError> {
        let context = self.stream.context();
        // SAFETY: the device is that of a live context.
        context
            .has_async_alloc()
            .then(|| unsafe { result::device::get_mem_pool(context.cu_device()) })
            .transpose()
    }

    /// By default a pool hands its free memory back at each wait, and getting it again is slow.
    fn keep_freed_memory(&self) -> Result<(), DriverError> {
        let Some(pool) = self.pool()? else { return Ok(()) };
        let (attribute, mut threshold) = (CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: the pool is alive, and this attribute is a `u64`.
        unsafe { result::mem_pool::set_attribute(pool, attribute, (&raw mut threshold).cast()) }
    }

    fn release_freed_memory(&self) -> Result<(), DriverError> {
        self.stream.synchronize()?;
        // SAFETY: the pool is alive, and trimming it touches no live allocation.
        self.pool()?.map_or(Ok(()), |pool| unsafe { result::mem_pool::trim_to(pool, 0) })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.stream.context().record_err(self.release_freed_memory());
    }
}

/// Turns the driver's errors into ours.
trait Doing<T> {
    /// `task` completes "the CUDA driver could not ...".
    fn doing(self, task: impl std::fmt::Display) -> Result<T>;
}

impl<T> Doing<T> for Result<T, DriverError> {
    fn doing(self, task: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let reason = error.error_string().map_or("no reason given".into(), |text| text.to_string_lossy());
            let message = format!("the CUDA driver could not {task}: {reason} ({:?})", error.0);
            match error.0 {
                CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::new(ErrorKind::OutOfMemory, message)
                    .help("drop arrays that are no longer needed, or work through the data in smaller parts"),
                _ => Error::new(ErrorKind::Driver, message),
            }
        })
    }
}
