//! The simulator as a device. Work runs at once, unless it is captured, and a launch fills its
//! failure record as a GPU would. [`crate::backend`] says what the unsafe methods ask.

use std::alloc::{self, Layout};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::{ptr, slice};

use obsidian_ir::{Error, ErrorKind, Failure, Result, Role, spmd};
use obsidian_sim::Memory;
use parking_lot::Mutex;

use crate::DeviceInfo;
use crate::backend::{ALIGNMENT, Span};
use crate::pool::OUT_OF_MEMORY_HELP;

/// What each byte of an unwritten buffer holds.
const POISON: u8 = 0xA5;

pub(crate) const MEMORY_BYTES: usize = 16 << 30;

pub(crate) fn info(memory_bytes: usize) -> DeviceInfo {
    DeviceInfo {
        name: "the simulator".into(),
        ordinal: None,
        capability: (9, 0),
        memory_bytes,
        // Few, so that a grid sized to fill the device is quick to simulate.
        processors: 4,
        clock_khz: 1_000_000,
        max_shared_bytes: 227 * 1024,
        max_threads: 1024,
        max_blocks: i32::MAX as u32,
    }
}

pub(crate) struct Simulator {
    next_seed: AtomicU64,
    memory_bytes: usize,
    allocated: AtomicUsize,
    captured: Mutex<Option<Vec<Work>>>,
}

pub(crate) struct Program {
    module: obsidian_sim::Module,
    roles: Vec<Role>,
}

impl Program {
    pub(crate) fn new(kernel: &spmd::Kernel) -> Self {
        let roles = kernel.signature.arrays.iter().map(|array| array.role).collect();
        Self { module: obsidian_sim::Module::new(kernel), roles }
    }
}

/// What a capture can record.
pub(crate) enum Work {
    Zero(Span),
    Copy { to: Span, from: Span },
    Launch { program: Arc<Program>, blocks: u32, arrays: Vec<Span>, scalars: Vec<u64>, record: Option<u64> },
}

fn pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

/// # Safety
/// Nobody else can reach the span, which is live memory of a simulator.
pub(crate) unsafe fn poison(span: Span) {
    // SAFETY: the caller vouches for the span.
    unsafe { pointer(span.address).write_bytes(POISON, span.len) }
}

impl Simulator {
    pub(crate) fn new(seed: u64, memory_bytes: usize) -> Self {
        Self { next_seed: seed.into(), memory_bytes, allocated: 0.into(), captured: Mutex::default() }
    }

    pub(crate) fn allocate(&self, len: usize) -> Result<u64> {
        let refuse = |why| {
            Error::new(ErrorKind::OutOfMemory, format!("the simulator could not allocate {len} bytes: {why}"))
                .help(OUT_OF_MEMORY_HELP)
        };
        let grow = |allocated: usize| allocated.checked_add(len).filter(|&total| total <= self.memory_bytes);
        if let Err(allocated) = self.allocated.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow) {
            return Err(refuse(format!("{allocated} of its {} are in use", self.memory_bytes)));
        }
        // SAFETY: a block is never empty.
        let start = Layout::from_size_align(len, ALIGNMENT).map(|layout| unsafe { alloc::alloc(layout) });
        let Some(start) = start.ok().filter(|start| !start.is_null()) else {
            self.allocated.fetch_sub(len, Ordering::Relaxed);
            return Err(refuse("the host has too little".into()));
        };
        Ok(start.expose_provenance() as u64)
    }

    pub(crate) unsafe fn free(&self, span: Span) {
        self.allocated.fetch_sub(span.len, Ordering::Relaxed);
        // SAFETY: this is the layout that the span was allocated with.
        unsafe { alloc::dealloc(pointer(span.address), Layout::from_size_align_unchecked(span.len, ALIGNMENT)) }
    }

    /// Counts `len` allocated bytes as the other's.
    pub(crate) fn hand_over(&self, len: usize, other: &Self) {
        self.allocated.fetch_sub(len, Ordering::Relaxed);
        other.allocated.fetch_add(len, Ordering::Relaxed);
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        Ok(self.captured.lock().is_some())
    }

    pub(crate) fn begin_capture(&self) -> Result<()> {
        *self.captured.lock() = Some(Vec::new());
        Ok(())
    }

    pub(crate) fn end_capture(&self) -> Vec<Work> {
        self.captured.lock().take().unwrap_or_default()
    }
}

#[expect(clippy::undocumented_unsafe_blocks, reason = "each relies on its caller's promise alone")]
impl Simulator {
    pub(crate) unsafe fn zero(&self, span: Span) -> Result<()> {
        unsafe { self.enqueue(Work::Zero(span)) }
    }

    pub(crate) unsafe fn zero_now(&self, span: Span) -> Result<()> {
        unsafe { self.run(&Work::Zero(span)) }
    }

    pub(crate) unsafe fn copy(&self, to: Span, from: Span) -> Result<()> {
        unsafe { self.enqueue(Work::Copy { to, from }) }
    }

    pub(crate) unsafe fn write(&self, to: u64, from: &[u8]) -> Result<()> {
        unsafe { pointer(to).copy_from_nonoverlapping(from.as_ptr(), from.len()) };
        Ok(())
    }

    pub(crate) unsafe fn read(&self, into: &mut [u8], from: u64) -> Result<()> {
        unsafe { pointer(from).copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    pub(crate) unsafe fn enqueue(&self, work: Work) -> Result<()> {
        if let Some(captured) = &mut *self.captured.lock() {
            captured.push(work);
            return Ok(());
        }
        unsafe { self.run(&work) }
    }

    pub(crate) unsafe fn run(&self, work: &Work) -> Result<()> {
        match *work {
            Work::Zero(span) => unsafe { pointer(span.address).write_bytes(0, span.len) },
            Work::Copy { to, from } => unsafe {
                pointer(to.address).copy_from_nonoverlapping(pointer(from.address), to.len);
            },
            Work::Launch { ref program, blocks, ref arrays, ref scalars, record } => {
                // The simulator sees only each array's own bytes, so it catches an access beside them.
                let memory = |(&Span { address, len }, role): (&Span, &Role)| match role {
                    Role::Input => Memory::Read(unsafe { slice::from_raw_parts(pointer(address), len) }),
                    _ => Memory::Write(unsafe { slice::from_raw_parts_mut(pointer(address), len) }),
                };
                let mut arrays: Vec<_> = arrays.iter().zip(&program.roles).map(memory).collect();
                let seed = self.next_seed.fetch_add(1, Ordering::Relaxed);
                let outcome = program.module.launch(blocks, &mut arrays, scalars, seed)?;
                for line in outcome.printed {
                    // As on a GPU, a closed stdout does not fail the launch.
                    let _ = writeln!(std::io::stdout(), "{line}");
                }
                if let Some((Failure { fault, shown: [first, second] }, record)) = outcome.failure.zip(record) {
                    let record = unsafe { &mut *pointer(record).cast::<[u64; spmd::FAILURE_WORDS]>() };
                    // As on a GPU, the first failure stays.
                    if record[0] == 0 {
                        *record = [u64::from(fault.0) + 1, first, second];
                    }
                }
            }
        }
        Ok(())
    }
}
