//! Keeps freed memory for the next allocation.
//!
//! A block can be handed out again while queued work still uses it, since its next user comes later
//! on the same stream. Blocks go back to the driver when the GPU runs out, and when the device is
//! trimmed or dropped.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use obsidian_ir::{ErrorKind, Result};
use parking_lot::Mutex;

use crate::backend::{ALIGNMENT, Backend, Block};
use crate::simulator;

pub(crate) const OUT_OF_MEMORY_HELP: &str =
    "drop arrays that are no longer needed, or work through the data in smaller parts";

/// The driver rounds large allocations to this anyway.
const PAGE: usize = 2 << 20;

/// Every device's pool, so that one can reclaim what another on the same GPU keeps idle.
static POOLS: Mutex<Vec<Weak<Pool>>> = Mutex::new(Vec::new());

pub(crate) struct Pool {
    backend: Arc<Backend>,
    /// The idle blocks of each size, in order of size.
    idle: Mutex<Vec<(usize, Vec<Block>)>>,
    allocations: AtomicU64,
    /// Held by a trim, which any device's thread can make. No capture may begin meanwhile.
    pub(crate) trimming: Mutex<()>,
}

impl Pool {
    pub(crate) fn new(backend: Backend) -> Arc<Self> {
        let pool = Arc::new(Self {
            backend: Arc::new(backend),
            idle: Mutex::default(),
            allocations: 0.into(),
            trimming: Mutex::default(),
        });
        let mut pools = POOLS.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(&pool));
        pool
    }

    pub(crate) fn backend(&self) -> &Arc<Backend> {
        &self.backend
    }

    /// How many blocks have come from the driver.
    pub(crate) fn allocations(&self) -> u64 {
        self.allocations.load(Ordering::Relaxed)
    }

    /// A block of at least `len` bytes, which is no more than the device has.
    pub(crate) fn take(&self, len: usize) -> Result<Block> {
        let granule = ((1 << len.max(1).ilog2()) / 8).clamp(ALIGNMENT, PAGE);
        let size = len.max(1).checked_next_multiple_of(granule).unwrap_or(len);
        let idle = {
            let mut idle = self.idle.lock();
            let first = idle.partition_point(|class| class.0 < size);
            idle[first..]
                .iter_mut()
                .take_while(|class| class.0 - size <= size / 4)
                .find_map(|class| class.1.pop())
        };
        let block = idle.map_or_else(|| self.allocate(size), Ok)?;
        if let Backend::Simulator(_) = *self.backend {
            // SAFETY: the block is the simulator's, and has no user.
            unsafe { simulator::poison(block.span()) };
        }
        Ok(block)
    }

    pub(crate) fn give(&self, block: Block) {
        let (size, mut idle) = (block.span().len, self.idle.lock());
        match idle.binary_search_by_key(&size, |class| class.0) {
            Ok(class) => idle[class].1.push(block),
            Err(class) => idle.insert(class, (size, vec![block])),
        }
    }

    /// A new block that is zero at once, even during a capture. `len` is not zero.
    pub(crate) fn zeroed(&self, len: usize) -> Result<Block> {
        let block = self.allocate(len)?;
        // SAFETY: the block is new, so no queued work uses it.
        unsafe { self.backend.zero_now(block.span()) }?;
        Ok(block)
    }

    fn allocate(&self, len: usize) -> Result<Block> {
        let block = Block::new(&self.backend, len).or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            let pools: Vec<_> = POOLS.lock().iter().filter_map(Weak::upgrade).collect();
            for pool in pools.iter().filter(|pool| pool.backend.shares_memory_with(&self.backend)) {
                pool.trim();
            }
            Block::new(&self.backend, len)
        })?;
        self.allocations.fetch_add(1, Ordering::Relaxed);
        Ok(block)
    }

    /// Frees the idle blocks. That takes a wait, so during a capture they stay.
    pub(crate) fn trim(&self) {
        let _trimming = self.trimming.lock();
        if self.backend.is_capturing() == Ok(false) {
            let idle = std::mem::take(&mut *self.idle.lock());
            drop(idle);
        }
    }
}
