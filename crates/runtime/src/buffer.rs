//! Bytes on a device, and whether they can be read.

use std::fmt;

use obsidian_ir::{Error, ErrorKind, Result};

use crate::Device;
use crate::backend::Storage;
use crate::ledger::Status;

/// What CUDA's allocators promise.
pub(crate) const ALIGNMENT: usize = 256;

/// Any number of bytes on a device, aligned to 256. Any thread can drop it, even while queued
/// launches use it.
pub struct Buffer {
    pub(crate) storage: Storage,
    /// `None` until every byte is written.
    pub(crate) status: Option<Status>,
    len: usize,
    // The device outlives its memory, so it is dropped last.
    device: Device,
}

impl Buffer {
    /// A copy of `bytes`. It waits for the copy, and so for the work queued before it.
    pub fn from_bytes(device: &Device, bytes: &[u8]) -> Result<Self> {
        Self::filled(device, bytes.len(), |storage| storage.write(bytes))
    }

    /// `bytes` zeros.
    pub fn zeroed(device: &Device, bytes: usize) -> Result<Self> {
        Self::filled(device, bytes, Storage::zero)
    }

    /// A buffer that neither the host nor a kernel can read until a launch has had it as an output.
    pub fn unwritten(device: &Device, bytes: usize) -> Result<Self> {
        let memory = device.info().memory_bytes;
        if bytes > memory {
            let message = format!("cannot allocate {bytes} bytes on {device}, which has {memory} in all");
            return Err(
                Error::new(ErrorKind::OutOfMemory, message).help("work through the data in smaller parts")
            );
        }
        Ok(Self {
            storage: device.backend().allocate(bytes)?,
            status: None,
            len: bytes,
            device: device.clone(),
        })
    }

    fn filled(device: &Device, bytes: usize, fill: impl FnOnce(&mut Storage) -> Result<()>) -> Result<Self> {
        let mut buffer = Self::unwritten(device, bytes)?;
        fill(&mut buffer.storage)?;
        buffer.status = Some(Status::Good);
        Ok(buffer)
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds the bytes.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits for all queued work, and copies the first `into.len()` bytes to the host.
    ///
    /// If the bytes come from a launch that failed, every read returns that failure. Otherwise a
    /// read returns what [`Device::check`] would.
    pub fn read(&self, into: &mut [u8]) -> Result<()> {
        if into.len() > self.len {
            let message = format!("cannot read {} bytes from a buffer of {}", into.len(), self.len);
            return Err(Error::new(ErrorKind::Argument, message));
        }
        self.device.ledger().report(Some(self.written()?))?;
        self.storage.read(into)
    }

    /// The address on the GPU, which is 0 if the buffer is empty. On the simulator there is none.
    /// Work that uses it belongs on [`Device::cuda_stream`].
    pub fn cuda_ptr(&self) -> Option<u64> {
        self.storage.cuda_ptr()
    }

    pub(crate) fn written(&self) -> Result<&Status> {
        self.status.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Argument, "the buffer has not been written")
                .help("first make all of it the output of a launch, or create it zeroed")
        })
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes on {})", self.len, self.device)
    }
}
