//! Work that is recorded once and launched many times.

use std::fmt;
use std::sync::Arc;

use obsidian_ir::{Error, ErrorKind, Result};

use crate::Device;
use crate::backend::Recording;
use crate::capture::Capture;
use crate::ledger::Checks;
use crate::records::Records;

/// Launches that [`Device::capture`] recorded. It keeps alive every array and kernel that they use.
pub struct Graph {
    // It names what the capture keeps, so it is dropped first.
    recording: Recording,
    capture: Capture,
    records: Arc<Records>,
    device: Device,
}

impl Device {
    /// Records the work that `f` queues on this device, instead of running it, and returns it as a
    /// graph beside the result of `f`.
    ///
    /// Scalars and lengths are fixed as they are now. Arrays are fixed by identity: each
    /// [`Graph::launch`] reads what they hold at that time. Until the capture ends, a call that
    /// waits, and any call from another thread, is an error.
    pub fn capture<R>(&self, f: impl FnOnce() -> Result<R>) -> Result<(Graph, R)> {
        /// Ends the capture, even if `f` fails or panics.
        struct Open<'a>(Option<&'a Device>);
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                drop(self.0.map(Device::end_capture));
            }
        }
        {
            let mut queue = self.running_queue("begin a capture")?;
            let _no_trim = self.pool().trimming.lock();
            self.backend().begin_capture()?;
            queue.capture = Some((std::thread::current().id(), Capture::default()));
        }
        let mut open = Open(Some(self));
        let result = f()?;
        open.0 = None;
        Ok((self.end_capture()?, result))
    }

    fn end_capture(&self) -> Result<Graph> {
        let mut queue = self.queue();
        let recording = self.backend().end_capture();
        let Some((_, mut capture)) = queue.capture.take() else {
            return Err(Error::new(ErrorKind::Internal, "no capture has begun"));
        };
        capture.failure.take().map_or(Ok(()), Err)?;
        let records = Arc::new(std::mem::take(&mut capture.records));
        Ok(Graph { recording: recording?, capture, records, device: self.clone() })
    }

    /// Lets go of the arrays and kernels that were used while the caller was capturing this device's
    /// stream. Until then they stay alive, and so does the device.
    ///
    /// # Safety
    /// No graph from such a capture may be launched again.
    pub unsafe fn release_captured(&self) -> Result<()> {
        let captured = std::mem::take(&mut self.settled_queue("release what graphs use")?.callers);
        captured.uses.values().for_each(|used| used.memory.state.lock().is_watched = false);
        Ok(())
    }
}

impl Graph {
    /// Queues the recorded work. If a check in it fails, the next wait returns the error, and all
    /// that the graph writes is unreadable until a launch after that wait succeeds.
    pub fn launch(&self) -> Result<()> {
        let (device, uses) = (&self.device, self.capture.uses.values());
        let mut queue = device.running_queue("launch a graph")?;
        queue.run(
            device,
            uses.clone().filter(|used| used.is_needed).map(|used| &used.memory),
            uses.filter(|used| used.is_written).map(|used| &used.memory),
            if self.records.is_empty() { Checks::None } else { Checks::Graph(&self.records) },
            // SAFETY: the capture keeps alive what the recording uses, and the queue is held.
            |_| unsafe { device.backend().replay(&self.recording) },
        )?;
        queue.launches += self.capture.programs.len() as u64;
        Ok(())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} kernels on {})", self.capture.programs.len(), self.device)
    }
}
