//! The failure records in which kernels report a failed check.

use std::sync::Arc;

use obsidian_ir::spmd::FAILURE_WORDS;
use obsidian_ir::{Error, ErrorKind, Fault, Result};

use crate::backend::{Backend, Block};
use crate::pool::Pool;

const PER_BLOCK: usize = 1024;

type Record = [u64; FAILURE_WORDS];

/// A record for each of a list of launches. Those past the list are zero. The device's queue must be
/// held to use them.
#[derive(Default)]
pub(crate) struct Records {
    blocks: Vec<Block>,
    faults: Vec<Arc<[Fault]>>,
}

impl Records {
    pub(crate) fn is_empty(&self) -> bool {
        self.faults.is_empty()
    }

    /// Calls `launch` with the address of a zeroed record, which it keeps unless it is refused.
    pub(crate) fn add(
        &mut self,
        pool: &Pool,
        faults: &Arc<[Fault]>,
        launch: impl FnOnce(u64) -> Result<()>,
    ) -> Result<()> {
        let (block, place) = (self.faults.len() / PER_BLOCK, self.faults.len() % PER_BLOCK);
        if block == self.blocks.len() {
            self.blocks.push(pool.zeroed(PER_BLOCK * size_of::<Record>())?);
        }
        launch(self.blocks[block].span().address + (place * size_of::<Record>()) as u64)?;
        self.faults.push(faults.clone());
        Ok(())
    }

    /// Waits for the launches, returns the failure of each, and zeroes the records.
    pub(crate) fn take_failures(&self, backend: &Backend) -> Result<Vec<Option<Error>>> {
        let mut failures = Vec::new();
        for (block, faults) in self.blocks.iter().zip(self.faults.chunks(PER_BLOCK)) {
            let mut records = vec![Record::default(); faults.len()];
            // SAFETY: the block has at least this many records, and the queue is held.
            unsafe { backend.read(bytemuck::cast_slice_mut(&mut records), block.span().address) }?;
            if records.iter().any(|&[fault, ..]| fault != 0) {
                // SAFETY: the block is live, and the queue is held.
                unsafe { backend.zero(block.span()) }?;
            }
            failures.extend(records.into_iter().zip(faults).map(|(record, faults)| failure(record, faults)));
        }
        Ok(failures)
    }

    pub(crate) fn take_first_failure(&self, backend: &Backend) -> Result<Option<Error>> {
        Ok(self.take_failures(backend)?.into_iter().flatten().next())
    }

    /// Forgets the launches, whose failures have been taken.
    pub(crate) fn clear(&mut self) {
        self.faults.clear();
    }
}

fn failure([fault, shown @ ..]: Record, faults: &[Fault]) -> Option<Error> {
    let id = fault.checked_sub(1)?;
    Some(match faults.get(id as usize) {
        Some(fault) => fault.error(ErrorKind::Fault, shown, ""),
        None => Error::new(ErrorKind::Internal, format!("a kernel failed check {id}, which it does not have")),
    })
}
