//! Borrowed bytes on a device, and copies between them and the host.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::CudaEvent;
use obsidian_ir::{Error, ErrorKind, Result, Role};

use crate::backend::Span;
use crate::buffer::Memory;
use crate::ledger::Status;
use crate::queue::Job;
use crate::{Device, pending};

const WAITING_FOR_LEN: &str = "wait for a length that is on the device";

/// Part of a [`Buffer`](crate::Buffer) or of a cudarc slice.
///
/// It can be written as well as read. The device's queue orders every use, and refuses work that
/// writes bytes which it also reaches in another way.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) span: Span,
    pub(crate) owner: Owner<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Owner<'a> {
    Buffer(&'a Arc<Memory>),
    /// cudarc orders other streams behind `event`, so each use records it.
    Cudarc {
        device: &'a Device,
        event: Option<&'a CudaEvent>,
    },
}

/// Which failures a read takes off the device's list of those to report.
#[derive(Clone, Copy)]
enum Reports {
    Any,
    Own,
    Nothing,
}

impl<'a> Region<'a> {
    /// The number of bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.span.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(self) -> bool {
        self.span.len == 0
    }

    /// The device that holds the bytes.
    #[inline]
    pub fn device(self) -> &'a Device {
        match self.owner {
            Owner::Buffer(memory) => &memory.device,
            Owner::Cudarc { device, .. } => device,
        }
    }

    /// Some of the bytes.
    ///
    /// # Panics
    /// If they are not all within the region.
    #[inline]
    #[must_use]
    pub fn part(self, Range { start, end }: Range<usize>) -> Self {
        assert!(start <= end && end <= self.len(), "{start}..{end} is not within {} bytes", self.len());
        Self { span: Span { address: self.span.address + start as u64, len: end - start }, ..self }
    }

    /// The greatest power of two that divides the address, up to 256.
    #[inline]
    pub fn alignment(self) -> usize {
        1 << (self.span.address | 256).trailing_zeros()
    }

    /// Whether the two have a byte in common.
    #[inline]
    pub fn overlaps(self, other: Region<'_>) -> bool {
        self.span.overlaps(other.span)
    }

    /// Whether the two are the same bytes.
    pub fn is(self, other: Region<'_>) -> bool {
        self.span == other.span
    }

    /// Where the bytes start, in the device's memory.
    pub fn address(self) -> u64 {
        self.span.address
    }

    /// The address on the GPU. On the simulator there is none. Work that uses it belongs on
    /// [`Device::cuda_stream`].
    pub fn cuda_ptr(self) -> Option<u64> {
        (!self.device().is_simulator()).then_some(self.span.address)
    }

    #[inline]
    pub(crate) fn memory(self) -> Option<&'a Arc<Memory>> {
        match self.owner {
            Owner::Buffer(memory) => Some(memory),
            Owner::Cudarc { .. } => None,
        }
    }

    /// Whether what work does in this `role` leaves any of the buffer's old contents in use.
    #[inline]
    pub(crate) fn depends_on_contents(self, role: Role) -> bool {
        !role.is_output() || self.memory().is_some_and(|memory| memory.span != self.span)
    }

    /// Waits for all queued work, and copies the bytes to the host.
    ///
    /// If they come from a launch that failed, every read returns that failure. Otherwise a read
    /// returns what [`Device::check`] would.
    pub fn read(self, into: &mut [u8]) -> Result<()> {
        self.download(into, Reports::Any)
    }

    /// Like [`read`](Region::read), but it leaves the failures of other work to a later wait.
    pub fn read_alone(self, into: &mut [u8]) -> Result<()> {
        self.download(into, Reports::Own)
    }

    /// [`read`](Region::read), of an array's length. The user wrote no read, so a capture's error explains it.
    pub fn read_len(self, into: &mut [u8]) -> Result<()> {
        let help = "`len`, `slice`, `resize`, copies and zipping with another array need the number: \
                    do those before the capture, or after it";
        drop(self.device().running_queue(WAITING_FOR_LEN).map_err(|error| error.help(help))?);
        self.read(into)
    }

    /// Like [`read`](Region::read), for a caller that cannot return the error. It leaves every failure
    /// to be reported by a later wait, and makes a capture fail.
    pub fn peek(self, into: &mut [u8]) -> Result<()> {
        self.download(into, Reports::Nothing)
    }

    fn download(self, into: &mut [u8], reports: Reports) -> Result<()> {
        self.check_len(into.len())?;
        pending::check(self, false)?;
        let device = self.device();
        let mut queue = match reports {
            Reports::Any | Reports::Own => device.settled_queue("read an array")?,
            Reports::Nothing => {
                device.settled_queue(WAITING_FOR_LEN).inspect_err(|error| device.spoil_capture(error))?
            }
        };
        let failure = self.memory().map(|memory| memory.state.lock().written().map(Status::failure));
        match (failure.transpose()?.flatten(), reports) {
            (None, Reports::Own | Reports::Nothing) => {}
            (Some(failure), Reports::Nothing) => return Err(failure),
            (failure, Reports::Any | Reports::Own) => queue.ledger.report(failure)?,
        }
        // SAFETY: the region is live and as long as the slice, and the queue is held.
        unsafe { device.backend().read(into, self.span.address) }
    }

    /// Copies bytes from the host. It waits for the copy, and so for the work queued before it.
    pub fn write(self, from: &[u8]) -> Result<()> {
        self.check_len(from.len())?;
        pending::check(self, true)?;
        let device = self.device();
        let _queue = device.running_queue("copy from the host")?;
        // SAFETY: the region is live and as long as the slice, and the queue is held.
        unsafe { device.backend().write(self.span.address, from) }?;
        if let Some(memory) = self.memory().filter(|memory| memory.span == self.span) {
            memory.state.lock().status = Some(Status::Good);
        }
        Ok(())
    }

    /// Queues the zeroing of every byte.
    pub fn zero(self) -> Result<()> {
        let (device, job) = (self.device(), Job::plain(std::slice::from_ref(&self), &[Role::Output]));
        // SAFETY: the queue is held, and has checked the region.
        device.submit(job, |_| unsafe { device.backend().zero(self.span) })
    }

    /// Queues a copy of as many bytes on the same device.
    pub fn copy_from(self, from: Region<'_>) -> Result<()> {
        self.check_len(from.len())?;
        let (device, regions) = (self.device(), [from, self]);
        let job = Job::plain(&regions, &[Role::Input, Role::Output]);
        // SAFETY: the queue is held, and has checked that the regions are the device's and apart.
        device.submit(job, |_| unsafe { device.backend().copy(self.span, from.span) })
    }

    fn check_len(self, len: usize) -> Result<()> {
        if len != self.len() {
            let message = format!("cannot copy between {len} bytes and {}", self.len());
            return Err(Error::new(ErrorKind::Argument, message));
        }
        Ok(())
    }
}

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Region({} bytes on {})", self.len(), self.device())
    }
}
