//! The handle to a GPU or to the simulator.

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use cudarc::driver::CudaStream;
use obsidian_ir::Result;
use parking_lot::{Mutex, MutexGuard};

use crate::backend::Backend;
use crate::bundle::Shelf;
use crate::choice::Choice;
use crate::cuda::{self, Gpu};
use crate::pool::Pool;
use crate::queue::Queue;
use crate::simulator::{self, Simulator};
use crate::{DeviceInfo, nvrtc};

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

pub(crate) struct Shared {
    id: u64,
    info: DeviceInfo,
    queue: Mutex<Queue>,
    pool: Arc<Pool>,
    kernels: AtomicU64,
    family: Arc<Family>,
}

/// What a device shares with its siblings.
#[derive(Default)]
struct Family {
    attachments: [OnceLock<Box<dyn Any + Send + Sync>>; 2],
    /// If there is one, it stands in for NVRTC.
    shelf: Option<Arc<Shelf>>,
}

/// What a device has done so far. A warm loop adds only to `launches`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The kernels that were compiled for the device, or fetched from a cache.
    pub kernels: u64,
    /// The allocations that reached the driver.
    pub allocations: u64,
    /// The kernels that were launched.
    pub launches: u64,
}

impl Device {
    /// The device that `OBSIDIAN_DEVICE` names: `sim`, `sim:SEED`, `cuda` or `cuda:N`. If that is
    /// unset, the first GPU, or the simulator where there is none.
    ///
    /// A GPU that cannot be used, as when NVRTC is missing, is an error that says what to install.
    pub fn auto() -> Result<Self> {
        match Choice::auto()? {
            Choice::Simulator { seed } => Ok(Self::simulator_with_seed(seed)),
            Choice::Cuda { ordinal } => Self::cuda(ordinal),
        }
    }

    /// The GPU numbered `ordinal`, on a new stream. It never falls back to the simulator.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::with_nvrtc(Gpu::open(ordinal)?)
    }

    /// The GPU of a cudarc stream, with its work queued on that stream, in order with the caller's.
    /// For the per-thread stream it makes another, which cudarc orders by the events of slices.
    /// Each call makes a device with a memory pool and kernels of its own, so make one and clone it.
    pub fn from_stream(stream: &Arc<CudaStream>) -> Result<Self> {
        Self::with_nvrtc(Gpu::from_stream(stream)?)
    }

    fn with_nvrtc((gpu, info): (Gpu, DeviceInfo)) -> Result<Self> {
        nvrtc::check_usable(info.capability, cuda::driver_version()?)?;
        Ok(Self::new(Backend::Cuda(gpu), info))
    }

    /// The simulator, which runs kernels on the CPU and reports their races.
    pub fn simulator() -> Self {
        Self::simulator_with_seed(0)
    }

    /// The simulator, with the seed that orders the threads and blocks of its first launch. The seed
    /// advances with each launch.
    pub fn simulator_with_seed(seed: u64) -> Self {
        Self::simulated(seed, simulator::MEMORY_BYTES)
    }

    /// The simulator, with this many bytes of memory, to try a program that runs out.
    pub fn simulator_with_memory(bytes: usize) -> Self {
        Self::simulated(0, bytes)
    }

    fn simulated(seed: u64, memory_bytes: usize) -> Self {
        Self::new(Backend::Simulator(Simulator::new(seed, memory_bytes)), simulator::info(memory_bytes))
    }

    /// A device with another stream on the same GPU, which shares this one's kernels.
    #[doc(hidden)]
    pub fn sibling(&self) -> Result<Self> {
        Ok(Self::in_family(self.backend().sibling(self.info())?, self.info().clone(), self.0.family.clone()))
    }

    pub(crate) fn bundled(backend: Backend, info: DeviceInfo, shelf: Arc<Shelf>) -> Self {
        Self::in_family(backend, info, Arc::new(Family { shelf: Some(shelf), ..Family::default() }))
    }

    pub(crate) fn new(backend: Backend, info: DeviceInfo) -> Self {
        Self::in_family(backend, info, Arc::default())
    }

    fn in_family(backend: Backend, info: DeviceInfo, family: Arc<Family>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self(Arc::new(Shared {
            id,
            info,
            queue: Mutex::default(),
            pool: Pool::new(backend),
            kernels: 0.into(),
            family,
        }))
    }

    /// The machine's GPUs, in the order that [`Device::cuda`] numbers them. The list is empty where
    /// there is no GPU or no driver.
    pub fn all() -> Result<Vec<DeviceInfo>> {
        (0..cuda::count()?).map(cuda::info).collect()
    }

    /// The device's name and limits.
    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Whether kernels run on the CPU.
    pub fn is_simulator(&self) -> bool {
        self.cuda_stream().is_none()
    }

    /// Whether the device builds a bundle or runs from one.
    #[doc(hidden)]
    pub fn is_ahead_of_time(&self) -> bool {
        self.shelf().is_some() || matches!(self.backend(), Backend::Recorder(_))
    }

    pub(crate) fn shelf(&self) -> Option<&Shelf> {
        self.0.family.shelf.as_deref()
    }

    /// A number that the device shares with its clones, and with no other in the process.
    #[inline]
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// Waits for all queued work, and returns the first failed check that is not yet reported.
    ///
    /// While one failure awaits its report, later ones of the same source line get none of their
    /// own. Their results are unreadable all the same.
    pub fn check(&self) -> Result<()> {
        let mut queue = self.settled_queue("wait")?;
        self.backend().wait()?;
        queue.ledger.report(None)
    }

    /// Gives the memory of dropped arrays back to the driver, for other libraries to use. It waits if
    /// there is any. The device does this itself when the GPU runs out.
    pub fn trim(&self) {
        let _queue = self.queue();
        self.pool().trim();
    }

    /// What the device and its clones have done so far.
    pub fn counts(&self) -> Counts {
        Counts {
            kernels: self.0.kernels.load(Ordering::Relaxed),
            allocations: self.pool().allocations(),
            launches: self.queue().launches,
        }
    }

    /// Whether an array can move to `other` with no copy: both are on one GPU, or both are simulators.
    pub fn shares_memory_with(&self, other: &Self) -> bool {
        self.backend().shares_memory_with(other.backend())
    }

    /// A value that a later crate keeps with a device, by its type. It must not hold the device.
    ///
    /// # Panics
    /// If two other types were asked for first.
    #[doc(hidden)]
    pub fn attachment<T: Any + Default + Send + Sync>(&self) -> &T {
        let mut attachments =
            self.0.family.attachments.iter().map(|slot| slot.get_or_init(|| Box::<T>::default()));
        attachments.find_map(|attachment| attachment.downcast_ref()).expect("a device has two attachments")
    }

    /// The stream that all the device's work is queued on. The simulator has none.
    pub fn cuda_stream(&self) -> Option<&Arc<CudaStream>> {
        match self.backend() {
            Backend::Cuda(gpu) => Some(gpu.stream()),
            Backend::Simulator(_) | Backend::Recorder(_) => None,
        }
    }

    #[inline]
    pub(crate) fn backend(&self) -> &Backend {
        self.0.pool.backend()
    }

    #[inline]
    pub(crate) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    #[inline]
    pub(crate) fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock()
    }

    /// Counts a kernel as loaded, and gives it a way to know the device that does not keep it alive.
    pub(crate) fn adopt_kernel(&self) -> Weak<Shared> {
        self.0.kernels.fetch_add(1, Ordering::Relaxed);
        Arc::downgrade(&self.0)
    }

    #[inline]
    pub(crate) fn is(&self, other: &Weak<Shared>) -> bool {
        Arc::as_ptr(&self.0) == other.as_ptr()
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
