//! A GPU as a device, through the driver API.
//!
//! Every use of memory or of a kernel is queued on the device's one stream, which orders them with
//! no events. Every call into the driver first makes the context current on the calling thread.

mod discover;
mod function;
mod graph;
mod memory;

use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaStream, DriverError};
use obsidian_ir::{Error, ErrorKind, Result};

pub(crate) use discover::{count, driver_version, info};
pub(crate) use function::Function;
pub(crate) use graph::Executable;
pub(crate) use memory::LockedPages;
pub use memory::unfreed_gpu_bytes;

use crate::DeviceInfo;
use crate::pool::OUT_OF_MEMORY_HELP;

/// The handle that stands for another stream on each thread.
const PER_THREAD_STREAM: usize = 2;

#[derive(Clone)]
pub(crate) struct Gpu {
    stream: Arc<CudaStream>,
}

impl Gpu {
    pub(crate) fn open(ordinal: usize) -> Result<(Self, DeviceInfo)> {
        let info = usable(ordinal)?;
        let stream = CudaContext::new(ordinal).and_then(|context| {
            // With tracking on, cudarc waits for the whole GPU here, which ruins any capture on it.
            // SAFETY: the context is new, so it has no slices to track.
            unsafe { context.disable_event_tracking() };
            let stream = context.new_stream();
            // SAFETY: it still has none.
            unsafe { context.enable_event_tracking() };
            stream
        });
        Ok((Self { stream: stream.doing(format_args!("open {info}"))? }, info))
    }

    pub(crate) fn from_stream(stream: &Arc<CudaStream>) -> Result<(Self, DeviceInfo)> {
        let (context, info) = (stream.context(), usable(stream.context().ordinal())?);
        if stream.cu_stream().addr() != PER_THREAD_STREAM {
            return Ok((Self { stream: stream.clone() }, info));
        }
        // It cannot order a device's work. Once there is a second stream, cudarc orders slices by events.
        if !context.is_event_tracking() {
            let message = "the per-thread stream is another queue on each thread, and cudarc tracks no events";
            return Err(Error::new(ErrorKind::Argument, message).help("use `new_stream` or `default_stream`"));
        }
        Ok((Self { stream: context.new_stream().doing("make a stream")? }, info))
    }

    pub(crate) fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.stream.synchronize().doing("finish the queued work")
    }

    /// Makes calls that the caller's capture, of any stream, would otherwise forbid. They must not
    /// touch a stream that is being captured.
    fn beside_captures<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T, DriverError> {
        self.stream.context().bind_to_thread()?;
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a live mode.
        let mut exchange = || unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result();
        exchange()?;
        let result = calls();
        exchange().and(result)
    }

    /// Calls `free` once the queued work has finished. A wait would ruin a
    /// capture, so during one the resource is leaked. So it is if the context is broken.
    fn release(&self, free: impl FnOnce() -> Result<(), DriverError>) {
        if self.is_capturing() != Ok(false) {
            return;
        }
        let freed = self.beside_captures(|| self.stream.synchronize().and_then(|()| free()));
        // The context's next call returns any error.
        self.stream.context().record_err(freed);
    }
}

fn usable(ordinal: usize) -> Result<DeviceInfo> {
    discover::require(ordinal)?;
    info(ordinal)
}

/// Turns the driver's errors into ours.
pub(crate) trait Doing<T> {
    /// `task` completes "the CUDA driver could not ...".
    fn doing(self, task: impl std::fmt::Display) -> Result<T>;
}

impl<T> Doing<T> for Result<T, DriverError> {
    fn doing(self, task: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let reason = error.error_string().map_or("no reason given".into(), |text| text.to_string_lossy());
            let message = format!("the CUDA driver could not {task}: {reason} ({:?})", error.0);
            match error.0 {
                CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                    Error::new(ErrorKind::OutOfMemory, message).help(OUT_OF_MEMORY_HELP)
                }
                _ => Error::new(ErrorKind::Driver, message),
            }
        })
    }
}
