//! Where the GPU, the simulator and the recorder of bundles part ways. Everything above this file
//! serves them all.
//!
//! Memory is named by its address, which on the simulator is the host's. A method that takes a
//! [`Span`] is unsafe: the span must lie in live memory of this backend, and the caller must hold
//! the device's queue, or be the only one who can reach those bytes.

use std::sync::Arc;

use obsidian_ir::Result;

use crate::bundle::Shelf;
use crate::cuda::{self, Function, Gpu};
use crate::recorder::Recorder;
use crate::simulator::{self, Simulator};
use crate::{DeviceInfo, Source, cache};

/// What CUDA's allocators promise.
pub(crate) const ALIGNMENT: usize = 256;

pub(crate) enum Backend {
    Cuda(Gpu),
    Simulator(Simulator),
    Recorder(Recorder),
}

/// Some bytes of a device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) address: u64,
    pub(crate) len: usize,
}

impl Span {
    #[inline]
    pub(crate) fn overlaps(self, other: Self) -> bool {
        let end = |span: Self| span.address + span.len as u64;
        self.address.max(other.address) < end(self).min(end(other))
    }
}

/// A kernel that is ready to launch.
pub(crate) enum Program {
    Cuda(Function),
    Simulated(Arc<simulator::Program>),
    /// The recorder runs nothing.
    Skipped,
}

/// The work that a capture recorded.
pub(crate) enum Recording {
    Cuda(cuda::Executable),
    Simulated(Vec<simulator::Work>),
    Skipped,
}

macro_rules! on_any {
    ($backend:expr, $method:ident($($argument:expr),*)) => {
        match $backend {
            Backend::Cuda(gpu) => gpu.$method($($argument),*),
            Backend::Simulator(simulator) => simulator.$method($($argument),*),
            Backend::Recorder(recorder) => recorder.$method($($argument),*),
        }
    };
}

impl Backend {
    pub(crate) fn load(&self, info: &DeviceInfo, shelf: Option<&Shelf>, source: Source<'_>) -> Result<Program> {
        let bundled = shelf.map(|shelf| shelf.find(source)).transpose()?;
        match self {
            Self::Cuda(gpu) => {
                let cubin = match bundled {
                    Some(cubin) => cubin.to_vec(),
                    None => cache::cubin(source.cuda, info.capability, source.fast_math)?.to_vec(),
                };
                Function::load(gpu, cubin, source.kernel).map(Program::Cuda)
            }
            Self::Recorder(recorder) => recorder.load(info, source).map(|()| Program::Skipped),
            Self::Simulator(_) => Ok(Program::Simulated(Arc::new(simulator::Program::new(source.kernel)))),
        }
    }

    /// Another queue of work on the same hardware.
    pub(crate) fn sibling(&self, info: &DeviceInfo) -> Result<Self> {
        Ok(match self {
            Self::Cuda(gpu) => Self::Cuda(Gpu::open(gpu.stream().context().ordinal())?.0),
            Self::Simulator(_) => Self::Simulator(Simulator::new(0, info.memory_bytes)),
            Self::Recorder(recorder) => Self::Recorder(recorder.sibling()),
        })
    }

    /// Whether memory of the one is memory of the other.
    pub(crate) fn shares_memory_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Cuda(one), Self::Cuda(other)) => one.stream().context() == other.stream().context(),
            (Self::Simulator(_), Self::Simulator(_)) => true,
            (Self::Recorder(_), Self::Recorder(_)) => std::ptr::eq(self, other),
            _ => false,
        }
    }

    pub(crate) fn wait(&self) -> Result<()> {
        match self {
            Self::Cuda(gpu) => gpu.wait(),
            Self::Simulator(_) | Self::Recorder(_) => Ok(()),
        }
    }

    /// Whether work is being recorded instead of run, by us or by the stream's owner.
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        on_any!(self, is_capturing())
    }

    pub(crate) fn begin_capture(&self) -> Result<()> {
        on_any!(self, begin_capture())
    }

    pub(crate) fn end_capture(&self) -> Result<Recording> {
        match self {
            Self::Cuda(gpu) => gpu.end_capture().map(Recording::Cuda),
            Self::Simulator(simulator) => Ok(Recording::Simulated(simulator.end_capture())),
            Self::Recorder(recorder) => {
                recorder.end_capture();
                Ok(Recording::Skipped)
            }
        }
    }
}

#[expect(clippy::undocumented_unsafe_blocks, reason = "each passes its caller's promise on")]
impl Backend {
    pub(crate) unsafe fn zero(&self, span: Span) -> Result<()> {
        unsafe { on_any!(self, zero(span)) }
    }

    /// Zeroes memory that no queued work uses, at once, even during a capture.
    pub(crate) unsafe fn zero_now(&self, span: Span) -> Result<()> {
        unsafe { on_any!(self, zero_now(span)) }
    }

    /// The spans are equally long, and apart.
    pub(crate) unsafe fn copy(&self, to: Span, from: Span) -> Result<()> {
        unsafe { on_any!(self, copy(to, from)) }
    }

    /// Waits for the copy. `to` has room for the bytes.
    pub(crate) unsafe fn write(&self, to: u64, from: &[u8]) -> Result<()> {
        unsafe { on_any!(self, write(to, from)) }
    }

    /// Waits for the copy. `from` has bytes enough.
    pub(crate) unsafe fn read(&self, into: &mut [u8], from: u64) -> Result<()> {
        unsafe { on_any!(self, read(into, from)) }
    }

    /// The program is this backend's. The arguments suit its signature, and no array that it writes
    /// overlaps another. There is the address of a zeroed record if the kernel can fail.
    pub(crate) unsafe fn launch(
        &self,
        program: &Program,
        blocks: u32,
        arrays: impl Iterator<Item = Span>,
        scalars: &[u64],
        record: Option<u64>,
    ) -> Result<()> {
        match (self, program) {
            (Self::Cuda(_), Program::Cuda(function)) => {
                // This is the order of `Signature`.
                let parameters = arrays.map(|array| array.address).chain(scalars.iter().copied()).chain(record);
                unsafe { function.launch(blocks, parameters) }
            }
            (Self::Simulator(simulator), Program::Simulated(program)) => {
                let (program, arrays, scalars) = (program.clone(), arrays.collect(), scalars.into());
                unsafe {
                    simulator.enqueue(simulator::Work::Launch { program, blocks, arrays, scalars, record })
                }
            }
            (Self::Recorder(_), Program::Skipped) => Ok(()),
            _ => unreachable!("a program runs on the backend that loaded it"),
        }
    }

    /// The recording is this backend's, and all that it uses is alive.
    pub(crate) unsafe fn replay(&self, recording: &Recording) -> Result<()> {
        match (self, recording) {
            (Self::Cuda(_), Recording::Cuda(executable)) => unsafe { executable.launch() },
            (Self::Simulator(simulator), Recording::Simulated(work)) => {
                work.iter().try_for_each(|work| unsafe { simulator.run(work) })
            }
            (Self::Recorder(_), Recording::Skipped) => Ok(()),
            _ => unreachable!("a recording runs on the backend that made it"),
        }
    }
}

/// One allocation from the driver, which holds anything at first. Dropping it waits for the
/// backend's queued work.
pub(crate) struct Block {
    span: Span,
    /// `None` once the memory belongs to someone else.
    backend: Option<Arc<Backend>>,
}

impl Block {
    /// `len` is not zero.
    pub(crate) fn new(backend: &Arc<Backend>, len: usize) -> Result<Self> {
        let address = on_any!(&**backend, allocate(len))?;
        Ok(Self { span: Span { address, len }, backend: Some(backend.clone()) })
    }

    pub(crate) fn span(&self) -> Span {
        self.span
    }

    /// Hands the memory to a backend that shares it, and whose work comes after this one's.
    pub(crate) fn move_to(&mut self, other: &Arc<Backend>) {
        if let (Some(Backend::Simulator(from)), Backend::Simulator(to)) = (self.backend.as_deref(), &**other) {
            from.hand_over(self.span.len, to);
        }
        self.backend = Some(other.clone());
    }

    pub(crate) fn leak(mut self) -> u64 {
        self.backend = None;
        self.span.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(backend) = &self.backend {
            // SAFETY: the span is a whole allocation, and is freed once.
            unsafe { on_any!(&**backend, free(self.span)) }
        }
    }
}
