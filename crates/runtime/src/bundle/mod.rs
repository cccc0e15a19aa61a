//! Kernels that are compiled ahead of time.
//!
//! A program builds its kernels as usual, which takes only Rust. A bundle stands in for NVRTC, and
//! finds each cubin by a hash of its CUDA C. So a kernel can be missing, but never stale.

mod format;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use obsidian_ir::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::backend::Backend;
use crate::choice::Choice;
use crate::cuda::{self, Gpu};
use crate::recorder::Recorder;
use crate::simulator::{self, Simulator};
use crate::{Device, DeviceInfo, Source, nvrtc};

/// No array that a program rehearses with needs room, so this is more than any GPU has.
const RECORDER_BYTES: usize = 1 << 44;

pub(crate) type Cubins = BTreeMap<[u8; 32], Vec<u8>>;

pub(crate) fn key(source: Source<'_>) -> [u8; 32] {
    Sha256::new().chain_update([source.fast_math.into()]).chain_update(source.cuda).finalize().into()
}

/// A kind of GPU to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture {
    sm: u32,
    processors: u32,
}

impl Architecture {
    /// The architecture with this number: 90 for sm_90. Its kernels also run on later minor versions.
    pub fn sm(sm: u32) -> Self {
        // Those of the T4, A100, A10, L40S, H100 and B200.
        let processors = match sm {
            75 => 40,
            80 => 108,
            86 => 72,
            89 => 142,
            90 => 132,
            _ => 148,
        };
        Self { sm, processors }
    }

    /// Tunes the library's algorithms for a GPU with this many streaming multiprocessors, instead of
    /// the architecture's usual data-centre card. It changes no result.
    #[must_use]
    pub fn processors(self, processors: u32) -> Self {
        Self { processors: processors.max(1), ..self }
    }

    fn capability(self) -> (u32, u32) {
        (self.sm / 10, self.sm % 10)
    }

    /// Kernels are planned by these limits, so the recorder and the GPU must agree on them.
    fn plan_for(self, info: DeviceInfo) -> DeviceInfo {
        let shared_kib = match self.sm {
            ..80 => 64,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        };
        let max_shared_bytes = info.max_shared_bytes.min(shared_kib << 10);
        DeviceInfo {
            capability: self.capability(),
            processors: self.processors as usize,
            max_shared_bytes,
            ..info
        }
    }
}

/// A bundle's kernels for one architecture.
pub(crate) struct Shelf {
    architecture: Architecture,
    cubins: Cubins,
}

impl Shelf {
    pub(crate) fn find(&self, source: Source<'_>) -> Result<&[u8]> {
        self.cubins.get(&key(source)).map(Vec::as_slice).ok_or_else(|| {
            let message = format!(
                "the bundle lacks this form of `{}` for sm_{}",
                source.kernel.name, self.architecture.sm
            );
            Error::new(ErrorKind::Unavailable, message)
                .help("make the same call in `Bundle::build`, with these lengths, alignments and numbers")
        })
    }
}

/// Compiled kernels for some architectures. With one, a machine needs only the driver.
#[derive(Clone)]
pub struct Bundle {
    /// The major version of the NVRTC that made it.
    cuda_major: u32,
    /// At least one.
    shelves: Vec<Arc<Shelf>>,
}

impl Bundle {
    /// Compiles every kernel that `work` uses. It needs NVRTC, but no GPU.
    ///
    /// `work` runs once for each architecture, on a device that launches nothing. Its arrays take no
    /// memory, and read as zeros.
    pub fn build(architectures: &[Architecture], mut work: impl FnMut(&Device) -> Result<()>) -> Result<Self> {
        if architectures.is_empty() {
            return Err(Error::new(ErrorKind::Argument, "a bundle needs at least one architecture"));
        }
        let cuda_major = nvrtc::version()?.0;
        let shelves = architectures.iter().map(|&architecture| {
            let name = format!("a rehearsal for sm_{}", architecture.sm);
            let info = architecture.plan_for(DeviceInfo { name, ..simulator::info(RECORDER_BYTES) });
            let cubins = Arc::new(Mutex::default());
            work(&Device::new(Backend::Recorder(Recorder::new(cubins.clone())), info))?;
            Ok(Arc::new(Shelf { architecture, cubins: std::mem::take(&mut *cubins.lock()) }))
        });
        Ok(Self { cuda_major, shelves: shelves.collect::<Result<_>>()? })
    }

    /// The lengths to rehearse an algorithm with, so that it has a form for each length up to `most`.
    pub fn lengths(most: usize) -> impl Iterator<Item = usize> {
        let around_powers = (0..usize::BITS).flat_map(|k| [1 << k, (1 << k) + 1]);
        around_powers.filter(move |&len| len < most).chain([most])
    }

    /// The number of kernels, over all the architectures.
    pub fn kernels(&self) -> usize {
        self.shelves.iter().map(|shelf| shelf.cubins.len()).sum()
    }

    /// Like [`Device::auto`], with kernels from the bundle alone.
    pub fn auto(&self) -> Result<Device> {
        match Choice::auto()? {
            Choice::Simulator { seed } => Ok(self.simulated(seed)),
            Choice::Cuda { ordinal } => self.cuda(ordinal),
        }
    }

    /// Like [`Device::cuda`], with kernels from the bundle alone. It is an error if the bundle does
    /// not fit the GPU or its driver.
    pub fn cuda(&self, ordinal: usize) -> Result<Device> {
        self.on_gpu(Gpu::open(ordinal)?)
    }

    /// Like [`Device::from_stream`], with kernels from the bundle alone.
    pub fn on_stream(&self, stream: &Arc<CudaStream>) -> Result<Device> {
        self.on_gpu(Gpu::from_stream(stream)?)
    }

    /// The simulator, which refuses a kernel that the bundle lacks for its first architecture. So a
    /// test with no GPU can tell that a bundle is complete.
    pub fn simulator(&self) -> Device {
        self.simulated(0)
    }

    fn simulated(&self, seed: u64) -> Device {
        let backend = Backend::Simulator(Simulator::new(seed, simulator::MEMORY_BYTES));
        device(backend, simulator::info(simulator::MEMORY_BYTES), &self.shelves[0])
    }

    fn on_gpu(&self, (gpu, info): (Gpu, DeviceInfo)) -> Result<Device> {
        let driver = cuda::driver_version()?;
        if self.cuda_major > driver.0 {
            let message = format!(
                "the bundle was built by NVRTC {}, but the driver supports CUDA {}.{}",
                self.cuda_major, driver.0, driver.1
            );
            return Err(Error::new(ErrorKind::Unavailable, message)
                .help("update the driver, or build with an older NVRTC"));
        }
        let (major, minor) = info.capability;
        let fitting = self
            .shelves
            .iter()
            .filter(|shelf| ((major, 0)..=(major, minor)).contains(&shelf.architecture.capability()));
        let shelf = fitting.max_by_key(|shelf| shelf.architecture.sm).ok_or_else(|| {
            Error::new(ErrorKind::Unavailable, format!("{info} is sm_{major}{minor}, but this is a {self}"))
                .help(format!("add `Architecture::sm({major}{minor})` where the bundle is built"))
        })?;
        Ok(device(Backend::Cuda(gpu), info, shelf))
    }
}

fn device(backend: Backend, info: DeviceInfo, shelf: &Arc<Shelf>) -> Device {
    Device::bundled(backend, shelf.architecture.plan_for(info), shelf.clone())
}

impl fmt::Display for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.shelves.iter().map(|shelf| format!("sm_{}", shelf.architecture.sm)).collect();
        write!(f, "bundle of {} kernels for {}", self.kernels(), names.join(", "))
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
