//! Stream capture, and the graphs that it gives.

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUgraphExec, CUstreamCaptureMode, CUstreamCaptureStatus};
use obsidian_ir::{Error, ErrorKind, Result};

use super::{Doing, Gpu};

impl Gpu {
    #[inline]
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        // The default stream cannot be captured, and asking fails while a blocking stream is.
        if self.stream.cu_stream().is_null() {
            return Ok(false);
        }
        let status = self.stream.capture_status().doing("tell whether the stream is being captured")?;
        Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    pub(crate) fn begin_capture(&self) -> Result<()> {
        if self.stream.cu_stream().is_null() {
            return Err(Error::new(ErrorKind::Argument, "CUDA cannot capture the default stream")
                .help("make the device from a stream of `CudaContext::new_stream`"));
        }
        // The other modes forbid calls that have nothing to do with this stream.
        self.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).doing("begin a capture")
    }

    pub(crate) fn end_capture(&self) -> Result<Executable> {
        let instantiate = |()| {
            let mut handle = std::ptr::null_mut();
            // SAFETY: the stream is alive. The graph is the driver's new one, and an executable does
            // not need the graph that it was made from.
            unsafe {
                let graph = result::stream::end_capture(self.stream.cu_stream())?;
                let made = sys::cuGraphInstantiateWithFlags(&mut handle, graph, 0).result();
                let executable = made.map(|()| Executable { handle, gpu: self.clone() });
                result::graph::destroy(graph).and(executable)
            }
        };
        self.stream.context().bind_to_thread().and_then(instantiate).doing("make a graph of the capture")
    }
}

pub(crate) struct Executable {
    handle: CUgraphExec,
    gpu: Gpu,
}

// SAFETY: any thread can use a graph, so long as no two do at once.
unsafe impl Send for Executable {}
// SAFETY: `launch` asks its caller to hold the device's queue.
unsafe impl Sync for Executable {}

impl Executable {
    /// # Safety
    /// All that the graph uses is alive, and the device's queue is held.
    pub(crate) unsafe fn launch(&self) -> Result<()> {
        let stream = &self.gpu.stream;
        // SAFETY: the graph and the stream are alive, and the caller vouches for the rest.
        let launch = |()| unsafe { result::graph::launch(self.handle, stream.cu_stream()) };
        stream.context().bind_to_thread().and_then(launch).doing("launch a graph")
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, and the driver lets queued launches finish.
        let destroyed = self.gpu.beside_captures(|| unsafe { result::graph::exec_destroy(self.handle) });
        self.gpu.stream.context().record_err(destroyed);
    }
}
