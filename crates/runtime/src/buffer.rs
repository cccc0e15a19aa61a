//! Owned bytes on a device.

use std::fmt;
use std::sync::Arc;

use obsidian_ir::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::backend::{Block, Span};
use crate::capture::Capture;
use crate::ledger::Status;
use crate::region::Owner;
use crate::{Device, Region};

/// Any number of bytes on a device, aligned to 256. Any thread can drop it, even while queued
/// launches or a graph use it.
pub struct Buffer(pub(crate) Arc<Memory>);

/// What a buffer shares with the graphs that use it.
pub(crate) struct Memory {
    /// The start of the block.
    pub(crate) span: Span,
    /// `None` once it has left for another owner.
    pub(crate) block: Option<Block>,
    pub(crate) state: Mutex<State>,
    pub(crate) device: Device,
}

#[derive(Default)]
pub(crate) struct State {
    /// `None` until every byte is written.
    pub(crate) status: Option<Status>,
    /// Whether a graph of the caller's, which can fail, may write the bytes unseen.
    pub(crate) is_watched: bool,
    /// Whether captured work writes the bytes.
    pub(crate) is_recorded: bool,
}

impl Buffer {
    /// A copy of `bytes`. It waits for the copy, and so for the work queued before it.
    pub fn from_bytes(device: &Device, bytes: &[u8]) -> Result<Self> {
        let buffer = Self::unwritten(device, bytes.len())?;
        buffer.region().write(bytes)?;
        Ok(buffer)
    }

    /// `bytes` zeros.
    pub fn zeroed(device: &Device, bytes: usize) -> Result<Self> {
        let buffer = Self::unwritten(device, bytes)?;
        buffer.region().zero()?;
        Ok(buffer)
    }

    /// A buffer that neither the host nor a kernel can read until all of it is written at once.
    pub fn unwritten(device: &Device, bytes: usize) -> Result<Self> {
        let memory = device.info().memory_bytes;
        if bytes > memory {
            let message = format!("cannot allocate {bytes} bytes on {device}, which has {memory} in all");
            return Err(
                Error::new(ErrorKind::OutOfMemory, message).help("work through the data in smaller parts")
            );
        }
        Ok(Self::new(device, device.pool().take(bytes)?, bytes, None))
    }

    /// A buffer that holds whatever its memory last held, and that can be read and changed all the same.
    ///
    /// One that is made during [`Device::capture`] is a result of that graph: it cannot be read before
    /// a launch, and no launch depends on what the last one left in it.
    pub fn arbitrary(device: &Device, bytes: usize) -> Result<Self> {
        let buffer = Self::unwritten(device, bytes)?;
        match device.queue().own_capture() {
            Some(capture) => capture.adopt(&buffer.0),
            None => buffer.0.state.lock().status = Some(Status::Good),
        }
        Ok(buffer)
    }

    pub(crate) fn new(device: &Device, block: Block, len: usize, status: Option<Status>) -> Self {
        Self(Arc::new(Memory {
            span: Span { address: block.span().address, len },
            block: Some(block),
            state: Mutex::new(State { status, ..State::default() }),
            device: device.clone(),
        }))
    }

    /// All the bytes.
    #[inline]
    pub fn region(&self) -> Region<'_> {
        Region { span: self.0.span, owner: Owner::Buffer(&self.0) }
    }

    /// Whether a graph can write the bytes, other than the one that [`Device::capture`] is recording.
    pub fn may_be_replayed(&self) -> bool {
        let is_written =
            |capture: &Capture| capture.uses.get(&self.0.span.address).is_some_and(|used| used.is_written);
        let is_recorded = self.0.state.lock().is_recorded;
        is_recorded && !self.device().queue().capture.as_ref().is_some_and(|(_, capture)| is_written(capture))
    }

    /// The device that holds the bytes.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }
}

impl State {
    pub(crate) fn written(&self) -> Result<&Status> {
        self.status.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Argument, "the array has not been written")
                .help("if it was made during a capture, launch the graph first")
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.device.pool().give(block);
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes on {})", self.0.span.len, self.device())
    }
}
