//! Memory that changes hands: to and from cudarc, and between devices.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};
use obsidian_ir::{Error, ErrorKind, Result};

use crate::backend::{Block, Span};
use crate::cuda::Doing;
use crate::ledger::Status;
use crate::region::Owner;
use crate::{Buffer, Device, Region};

fn refuse(message: impl Into<String>, help: &str) -> Error {
    Error::new(ErrorKind::Argument, message).help(help)
}

impl<'a> Region<'a> {
    /// The bytes of a cudarc slice, which must only be read.
    pub fn borrowed<T>(device: &'a Device, slice: &'a impl DevicePtr<T>) -> Result<Self> {
        let (stream, is_tracked) = stream_for(device, slice.stream())?;
        Self::lent(device, slice.num_bytes(), is_tracked, slice.device_ptr(stream))
    }

    /// The bytes of a cudarc slice, which may be written.
    pub fn borrowed_mut<T>(device: &'a Device, slice: &'a mut impl DevicePtrMut<T>) -> Result<Self> {
        let (stream, is_tracked) = stream_for(device, slice.stream())?;
        Self::lent(device, slice.num_bytes(), is_tracked, slice.device_ptr_mut(stream))
    }

    /// cudarc has made the stream wait for earlier uses. Its guard would record one event after
    /// ours; a region is `Copy` and has no end, so it takes the event, and records it at each use.
    fn lent(
        device: &'a Device,
        len: usize,
        is_tracked: bool,
        (address, mut guard): (u64, SyncOnDrop<'a>),
    ) -> Result<Self> {
        let event = match &mut guard {
            SyncOnDrop::Record(target) => target.take().map(|(event, _)| event).filter(|_| is_tracked),
            SyncOnDrop::Sync(None) => None,
            SyncOnDrop::Sync(Some(_)) => {
                return Err(refuse("the slice needs a wait after each use", "copy it to a `CudaSlice`"));
            }
        };
        Ok(Self { span: Span { address, len }, owner: Owner::Cudarc { device, event } })
    }

    /// Tells cudarc that queued work uses the bytes.
    #[inline]
    pub(crate) fn record_use(self) -> Result<()> {
        match self.owner {
            Owner::Cudarc { device, event: Some(event) } if let Some(stream) = device.cuda_stream() => {
                event.record(stream).doing("record an event")
            }
            _ => Ok(()),
        }
    }
}

/// The device's stream, if it can use a slice of the stream `owner`, and whether cudarc orders the
/// uses of that slice by events.
fn stream_for<'a>(device: &'a Device, owner: &CudaStream) -> Result<(&'a CudaStream, bool)> {
    let from_stream = "make the device with `Device::from_stream(slice.stream())`";
    let Some(stream) = device.cuda_stream().filter(|stream| stream.context() == owner.context()) else {
        let ordinal = owner.context().ordinal();
        return Err(refuse(
            format!("{device} cannot reach a slice in another context, on cuda:{ordinal}"),
            from_stream,
        ));
    };
    let is_tracked = owner.context().is_managing_stream_synchronization();
    if !is_tracked && **stream != *owner {
        // It would be freed on its own stream, with no wait for ours.
        return Err(refuse(
            "the slice belongs to another stream, and cudarc tracks no events for it",
            from_stream,
        ));
    }
    if is_tracked && device.backend().is_capturing()? {
        return Err(refuse(
            "cudarc would make the capture wait for an event from outside it",
            "make the view before the capture begins, or turn off cudarc's event tracking",
        ));
    }
    Ok((stream, is_tracked))
}

impl Buffer {
    /// Hands the first `len` elements to cudarc, with no copy.
    ///
    /// # Panics
    /// If the buffer is shorter than that.
    pub fn into_cuda_slice<T>(self, len: usize) -> Result<CudaSlice<T>> {
        assert!(len.checked_mul(size_of::<T>()).is_some_and(|bytes| bytes <= self.region().len()));
        let Some(stream) = self.device().cuda_stream().cloned() else {
            return Err(refuse("an array on the simulator is not a cudarc slice", "read it with `to_vec`"));
        };
        // SAFETY: the block is a whole allocation of the stream's context, which cudarc may free by
        // either of its calls. It holds `len` elements that have been written.
        let mut slice = unsafe { stream.upgrade_device_ptr(self.into_block()?.leak(), len) };
        // The guard records the event by which other streams wait for our writes.
        drop(slice.device_ptr_mut(&stream));
        Ok(slice)
    }

    /// Hands the bytes to another device on the same GPU, with no copy. Its later work waits for
    /// this device's earlier work.
    pub fn move_to(self, other: &Device) -> Result<Self> {
        let (device, len) = (self.device().clone(), self.region().len());
        if device.id() == other.id() {
            return Ok(self);
        }
        if !device.shares_memory_with(other) {
            let message = format!("cannot move an array from {device} to {other}, which has other memory");
            return Err(refuse(message, "use `copy_to`"));
        }
        let mut block = self.into_block()?;
        let _queue = other.running_queue("take an array from another device")?;
        if let (Some(from), Some(to)) = (device.cuda_stream(), other.cuda_stream()) {
            to.join(from).doing("order two streams")?;
        }
        block.move_to(other.pool().backend());
        Ok(Self::new(other, block, len, Some(Status::Good)))
    }

    /// The memory, once its contents are known to be good. It waits only if they are in doubt.
    fn into_block(self) -> Result<Block> {
        let Some(mut memory) = Arc::into_inner(self.0) else {
            return Err(refuse("a graph uses the array", "drop the graph first, or hand over a copy"));
        };
        let status = memory.state.get_mut().written()?.latest();
        let task = "hand over an array";
        let mut queue = match status {
            Status::Awaiting(_) => memory.device.settled_queue(task)?,
            Status::Good | Status::Spoiled(_) => memory.device.running_queue(task)?,
        };
        if let Some(failure) = status.failure() {
            queue.ledger.report(Some(failure))?;
        }
        drop(queue);
        memory.block.take().ok_or_else(|| Error::new(ErrorKind::Internal, "a buffer has no memory"))
    }
}
