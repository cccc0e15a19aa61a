//! What captured work uses, and so what its graph must keep alive.

use std::sync::Arc;

use indexmap::IndexMap;
use obsidian_ir::{Error, ErrorKind, Result, Role};

use crate::Device;
use crate::backend::{Backend, Block, Program};
use crate::buffer::Memory;
use crate::ledger::Status;
use crate::queue::{Hidden, Job};
use crate::records::Records;

#[derive(Default)]
pub(crate) struct Capture {
    /// By address. While it is here, the pool cannot hand the memory out.
    pub(crate) uses: IndexMap<u64, Use>,
    pub(crate) programs: Vec<Arc<Program>>,
    pub(crate) records: Records,
    /// Why the recorded work cannot be trusted.
    pub(crate) failure: Option<Error>,
    scratch: Vec<Block>,
}

pub(crate) struct Use {
    pub(crate) memory: Arc<Memory>,
    /// Whether the work depends on what the memory held before.
    pub(crate) is_needed: bool,
    pub(crate) is_written: bool,
}

impl Capture {
    /// For [`Device::capture`]. No status changes until the graph is launched.
    pub(crate) fn record_own(
        &mut self,
        device: &Device,
        job: Job<'_>,
        work: impl FnOnce(Hidden) -> Result<()>,
    ) -> Result<()> {
        if job.regions.iter().any(|region| region.memory().is_none()) {
            return Err(Error::new(ErrorKind::Argument, "a graph cannot keep a borrowed cudarc slice alive")
                .help("copy the slice to an `Array`, or capture the stream yourself with cudarc"));
        }
        self.record(device, job, work)
    }

    /// Counts new memory as written by the graph, however its kernels use it.
    pub(crate) fn adopt(&mut self, memory: &Arc<Memory>) {
        self.uses
            .insert(memory.span.address, Use { memory: memory.clone(), is_needed: false, is_written: true });
    }

    /// For a capture of the caller's, whose launches nobody sees. What it writes counts as written.
    pub(crate) fn record_callers(
        &mut self,
        device: &Device,
        job: Job<'_>,
        work: impl FnOnce(Hidden) -> Result<()>,
    ) -> Result<()> {
        for (region, role) in job.uses() {
            if let Some(memory) = region.memory().filter(|_| region.depends_on_contents(role)) {
                memory.state.lock().written()?.failure().map_or(Ok(()), Err)?;
            }
        }
        self.record(device, job, work)?;
        for (region, role) in job.uses() {
            if let Some(memory) = region.memory().filter(|_| role != Role::Input) {
                let mut state = memory.state.lock();
                state.status.get_or_insert(Status::Good);
                state.is_watched |= !self.records.is_empty();
            }
        }
        Ok(())
    }

    fn record(&mut self, device: &Device, job: Job<'_>, work: impl FnOnce(Hidden) -> Result<()>) -> Result<()> {
        let block = job.scratch.map(|need| need.allocate(device.pool())).transpose()?;
        let scratch = job.scratch.zip(block.as_ref()).map(|(need, block)| need.within(block));
        self.scratch.extend(block);
        let work = |record| work(Hidden { record, scratch });
        match job.faults {
            Some(faults) => self.records.add(device.pool(), faults, |record| work(Some(record)))?,
            None => work(None)?,
        }
        self.programs.extend(job.program.cloned());
        for (region, role) in job.uses() {
            let Some(memory) = region.memory() else { continue };
            let first_use = || Use {
                memory: memory.clone(),
                is_needed: region.depends_on_contents(role),
                is_written: false,
            };
            self.uses.entry(memory.span.address).or_insert_with(first_use).is_written |= role != Role::Input;
            memory.state.lock().is_recorded |= role != Role::Input;
        }
        Ok(())
    }

    /// Returns a failure in the caller's graphs since the last call, and spoils what they write.
    pub(crate) fn spoil_if_failed(&mut self, backend: &Backend) -> Result<Option<Error>> {
        let Some(error) = self.records.take_first_failure(backend)?.or(self.failure.take()) else {
            return Ok(None);
        };
        for used in self.uses.values() {
            let mut state = used.memory.state.lock();
            if state.is_watched {
                state.status = Some(Status::Spoiled(error.clone()));
            }
        }
        Ok(Some(error))
    }
}
