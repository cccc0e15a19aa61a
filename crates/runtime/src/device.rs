//! The handle to a GPU or to the simulator.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::CudaStream;
use obsidian_ir::Result;

use crate::DeviceInfo;
use crate::backend::Backend;
use crate::choice::Choice;
use crate::cuda::{self, Gpu};
use crate::ledger::Ledger;
use crate::simulator::{self, Simulator};

/// A GPU or the simulator, with one queue of work. Clones share that queue, across threads too.
///
/// ```
/// # use obsidian_runtime::Device;
/// let gpu = Device::auto()?;
/// println!("running on {gpu}");
/// assert!(gpu.info().max_threads >= 1024);
/// # Ok::<(), obsidian_ir::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    id: u64,
    info: DeviceInfo,
    // The ledger holds memory of the backend, so it is dropped first.
    ledger: Ledger,
    backend: Backend,
}

impl Device {
    /// The device that `OBSIDIAN_DEVICE` names: `sim`, `sim:SEED`, `cuda` or `cuda:N`. If that is
    /// unset, the first GPU, or the simulator where there is none.
    ///
    /// A GPU that cannot be used, as when NVRTC is missing, is an error that says what to install.
    pub fn auto() -> Result<Self> {
        match Choice::from_environment()? {
            Some(Choice::Simulator { seed }) => Ok(Self::simulator_with_seed(seed)),
            Some(Choice::Cuda { ordinal }) => Self::cuda(ordinal),
            None if cuda::count()? > 0 => Self::cuda(0),
            None => Ok(Self::simulator()),
        }
    }

    /// The GPU numbered `ordinal`, on a new stream. It never falls back to the simulator.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        let (gpu, info) = Gpu::open(ordinal)?;
        Ok(Self::new(Backend::Cuda(gpu), info))
    }

    /// The simulator, which runs kernels on the CPU and reports their races.
    pub fn simulator() -> Self {
        Self::simulator_with_seed(0)
    }

    /// The simulator, with the seed that orders the warps and blocks of its first launch. The seed
    /// advances with each launch.
    pub fn simulator_with_seed(seed: u64) -> Self {
        Self::new(Backend::Simulator(Simulator::new(seed)), simulator::info())
    }

    fn new(backend: Backend, info: DeviceInfo) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self(Arc::new(Shared { id, info, ledger: Ledger::default(), backend }))
    }

    /// The machine's GPUs, in the order that [`Device::cuda`] numbers them. The list is empty where
    /// there is no GPU or no driver.
    pub fn all() -> Result<Vec<DeviceInfo>> {
        (0..cuda::count()?).map(cuda::info).collect()
    }

    /// The device's name and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Whether kernels run on the CPU.
    pub fn is_simulator(&self) -> bool {
        self.cuda_stream().is_none()
    }

    /// A number that the device shares with its clones, and with no other in the process.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// Waits for all queued work, and returns the first failed check that is not yet reported.
    ///
    /// While one failure awaits its report, later ones of the same source line get none of their
    /// own. Their results are unreadable all the same.
    pub fn check(&self) -> Result<()> {
        self.backend().wait()?;
        self.ledger().report(None)
    }

    /// The stream that all the device's work is queued on. The simulator has none.
    pub fn cuda_stream(&self) -> Option<&Arc<CudaStream>> {
        match self.backend() {
            Backend::Cuda(gpu) => Some(gpu.stream()),
            Backend::Simulator(_) => None,
        }
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0.backend
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("id", &self.id()).field("info", self.info()).finish()
    }
}
