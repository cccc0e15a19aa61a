//! The simulator as a device. A launch runs at once, and fills its failure record as a GPU would.

use std::io::Write;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use obsidian_ir::{Error, ErrorKind, Failure, Result, spmd};
use obsidian_sim::Memory;

use crate::backend::Storage;
use crate::buffer::ALIGNMENT;
use crate::ledger::{RECORD_BYTES, Record};
use crate::{Arg, Buffer, DeviceInfo};

/// What each byte of an unwritten buffer holds.
const POISON: u8 = 0xA5;

pub(crate) fn info() -> DeviceInfo {
    DeviceInfo {
        name: "the simulator".into(),
        ordinal: None,
        capability: (9, 0),
        memory_bytes: 16usize.saturating_mul(1 << 30),
        // Few, so that a grid sized to fill the device is quick to simulate.
        processors: 4,
        clock_khz: 1_000_000,
        max_shared_bytes: 227 * 1024,
        max_threads: 1024,
        max_blocks: i32::MAX as u32,
    }
}

pub(crate) struct Simulator {
    next_seed: Arc<AtomicU64>,
}

impl Simulator {
    pub(crate) fn new(seed: u64) -> Self {
        Self { next_seed: Arc::new(AtomicU64::new(seed)) }
    }

    pub(crate) fn load(&self, kernel: &spmd::Kernel) -> Program {
        Program { module: Box::new(obsidian_sim::Module::new(kernel)), next_seed: self.next_seed.clone() }
    }
}

pub(crate) struct Program {
    module: Box<obsidian_sim::Module>,
    next_seed: Arc<AtomicU64>,
}

impl Program {
    pub(crate) fn launch(
        &self,
        blocks: u32,
        arrays: &mut [Arg<'_>],
        sizes: &[usize],
        scalars: &[u64],
        record: Option<Record<'_>>,
    ) -> Result<()> {
        let mut memory: Vec<_> = arrays.iter_mut().zip(sizes).filter_map(host_memory).collect();
        let seed = self.next_seed.fetch_add(1, Ordering::Relaxed);
        let outcome = self.module.launch(blocks, &mut memory, scalars, seed)?;
        for line in outcome.printed {
            // As on a GPU, a closed stdout does not fail the launch.
            let _ = writeln!(std::io::stdout(), "{line}");
        }
        if let Some(Failure { fault, shown: [first, second] }) = outcome.failure
            && let Some(Record { slab: Storage::Host(slab), offset }) = record
        {
            let words = [u64::from(fault.0) + 1, first, second];
            slab[offset..][..RECORD_BYTES].copy_from_slice(bytemuck::bytes_of(&words));
        }
        Ok(())
    }
}

/// The simulator sees only the array's own bytes, so it catches an access to the rest of the buffer.
fn host_memory<'a>((array, &size): (&'a mut Arg<'_>, &usize)) -> Option<Memory<'a>> {
    match array {
        Arg::Read(Buffer { storage: Storage::Host(bytes), .. }) => Some(Memory::Read(&bytes[..size])),
        Arg::Write(Buffer { storage: Storage::Host(bytes), .. }) => Some(Memory::Write(&mut bytes[..size])),
        Arg::Read(_) | Arg::Write(_) => None,
    }
}

/// Host memory that is aligned as a GPU's is.
pub(crate) struct HostBytes {
    padded: Vec<u8>,
    start: usize,
}

impl HostBytes {
    pub(crate) fn poisoned(len: usize) -> Result<Self> {
        let mut padded = Vec::<u8>::new();
        padded.try_reserve_exact(len.saturating_add(ALIGNMENT)).map_err(|_| {
            Error::new(ErrorKind::OutOfMemory, format!("the host cannot give the simulator {len} bytes"))
                .help("simulate smaller arrays")
        })?;
        let start = padded.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        padded.resize(start + len, POISON);
        Ok(Self { padded, start })
    }
}

impl Deref for HostBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.padded[self.start..]
    }
}

impl DerefMut for HostBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.padded[self.start..]
    }
}
