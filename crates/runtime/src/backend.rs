//! Where the GPU and the simulator part ways. Everything above this file serves both.

use obsidian_ir::Result;

use crate::cuda::{Allocation, Function, Gpu};
use crate::ledger::Record;
use crate::simulator::{self, HostBytes, Simulator};
use crate::{Arg, DeviceInfo, Source, nvrtc};

pub(crate) enum Backend {
    Cuda(Gpu),
    Simulator(Simulator),
}

impl Backend {
    /// Memory that holds anything.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Storage> {
        match self {
            Self::Cuda(gpu) => Allocation::new(gpu.stream(), bytes).map(Storage::Cuda),
            Self::Simulator(_) => HostBytes::poisoned(bytes).map(Storage::Host),
        }
    }

    pub(crate) fn load(&self, info: &DeviceInfo, source: Source<'_>) -> Result<Program> {
        match self {
            Self::Cuda(gpu) => {
                let cubin = nvrtc::compile(source.cuda, info.capability, source.fast_math)?;
                Function::load(gpu.stream(), cubin, source.kernel).map(Program::Cuda)
            }
            Self::Simulator(simulator) => Ok(Program::Simulated(simulator.load(source.kernel))),
        }
    }

    pub(crate) fn wait(&self) -> Result<()> {
        match self {
            Self::Cuda(gpu) => gpu.wait(),
            Self::Simulator(_) => Ok(()),
        }
    }
}

/// Bytes on a device. Each method panics if its slice is longer than they are.
pub(crate) enum Storage {
    Cuda(Allocation),
    Host(HostBytes),
}

impl Storage {
    pub(crate) fn zero(&mut self) -> Result<()> {
        match self {
            Self::Cuda(allocation) => allocation.zero()?,
            Self::Host(bytes) => bytes.fill(0),
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, from: &[u8]) -> Result<()> {
        match self {
            Self::Cuda(allocation) => allocation.write(from)?,
            Self::Host(bytes) => bytes[..from.len()].copy_from_slice(from),
        }
        Ok(())
    }

    /// Waits for all queued work.
    pub(crate) fn read(&self, into: &mut [u8]) -> Result<()> {
        match self {
            Self::Cuda(allocation) => allocation.read(into)?,
            Self::Host(bytes) => into.copy_from_slice(&bytes[..into.len()]),
        }
        Ok(())
    }

    pub(crate) fn cuda_ptr(&self) -> Option<u64> {
        match self {
            Self::Cuda(allocation) => Some(allocation.address()),
            Self::Host(_) => None,
        }
    }
}

/// A kernel that is ready to launch.
pub(crate) enum Program {
    Cuda(Function),
    Simulated(simulator::Program),
}

impl Program {
    /// `sizes` says how many bytes of its buffer each array takes.
    ///
    /// # Safety
    /// The arguments are of the program's device, and suit its signature. There is a record if the
    /// kernel can fail.
    pub(crate) unsafe fn launch(
        &self,
        blocks: u32,
        arrays: &mut [Arg<'_>],
        sizes: &[usize],
        scalars: &[u64],
        record: Option<Record<'_>>,
    ) -> Result<()> {
        match self {
            Self::Cuda(function) => {
                let arrays = arrays.iter().filter_map(|array| array.buffer().cuda_ptr());
                let record = record.and_then(|record| Some(record.slab.cuda_ptr()? + record.offset as u64));
                // SAFETY: this is the order of `Signature`, and the caller vouches for the values.
                unsafe { function.launch(blocks, arrays.chain(scalars.iter().copied()).chain(record)) }
            }
            Self::Simulated(program) => program.launch(blocks, arrays, sizes, scalars, record),
        }
    }
}
