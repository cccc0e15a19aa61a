//! Which launches failed a check, and which results that spoils.
//!
//! The host learns of a failure only when it waits. Until then, each launch that can fail has a
//! slot in a slab of failure records, and what it writes holds a [`Ticket`] for that slot. A wait
//! *settles* the slots in order: a launch is spoiled by the launches that it read from, or else by
//! its own record.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use obsidian_ir::spmd::FAILURE_WORDS;
use obsidian_ir::{Error, ErrorKind, Fault, Result};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::{Backend, Storage};

/// A launch that finds this many unsettled waits for them. CUDA's own queue is about as deep.
const SLOTS: usize = 1024;

pub(crate) const RECORD_BYTES: usize = FAILURE_WORDS * size_of::<u64>();

/// A zeroed failure record, `offset` bytes into the slab.
pub(crate) struct Record<'a> {
    pub(crate) slab: &'a mut Storage,
    pub(crate) offset: usize,
}

/// The errors of the slots between two waits, set by the second. A launch shares this, and so
/// allocates nothing.
type Verdicts = Arc<OnceLock<BTreeMap<usize, Error>>>;

#[derive(Clone)]
pub(crate) struct Ticket {
    verdicts: Verdicts,
    slot: usize,
}

/// Whether written bytes can be trusted.
#[derive(Clone)]
pub(crate) enum Status {
    Good,
    Spoiled(Error),
    Awaiting(Ticket),
}

impl Status {
    /// The status, with its ticket redeemed if that is settled.
    fn latest(&self) -> Self {
        match self {
            Self::Awaiting(Ticket { verdicts, slot }) if let Some(errors) = verdicts.get() => {
                errors.get(slot).cloned().map_or(Self::Good, Self::Spoiled)
            }
            _ => self.clone(),
        }
    }
}

/// What is not known to be good among the bytes that a launch depends on.
#[derive(Default)]
pub(crate) struct Doubts {
    spoiled: Option<Error>,
    tickets: SmallVec<[Ticket; 8]>,
}

impl Doubts {
    pub(crate) fn add(&mut self, status: &Status) {
        match status.latest() {
            Status::Good => {}
            Status::Spoiled(error) => _ = self.spoiled.get_or_insert(error),
            Status::Awaiting(new) => {
                if !self
                    .tickets
                    .iter()
                    .any(|old| old.slot == new.slot && Arc::ptr_eq(&old.verdicts, &new.verdicts))
                {
                    self.tickets.push(new);
                }
            }
        }
    }

    fn refresh(&mut self) {
        for ticket in std::mem::take(&mut self.tickets) {
            self.add(&Status::Awaiting(ticket));
        }
    }
}

#[derive(Default)]
pub(crate) struct Ledger(Mutex<Book>);

#[derive(Default)]
struct Book {
    /// Made by the first launch that takes a slot. Records past the pending ones are zero.
    slab: Option<Storage>,
    pending: Vec<Pending>,
    verdicts: Verdicts,
    /// Oldest first, and one for each source line at most, so that a failing loop cannot flood it.
    unreported: VecDeque<Error>,
}

/// A launch that has a slot.
struct Pending {
    faults: Option<Arc<[Fault]>>,
    /// The earlier slots whose results it reads.
    sources: SmallVec<[usize; 8]>,
}

impl Ledger {
    /// Calls `launch`, with a record if the kernel has `faults`, and returns the status of what it
    /// writes. A launch whose inputs are known to be spoiled is left out.
    pub(crate) fn submit(
        &self,
        backend: &Backend,
        faults: Option<&Arc<[Fault]>>,
        mut doubts: Doubts,
        launch: impl FnOnce(Option<Record<'_>>) -> Result<()>,
    ) -> Result<Status> {
        if doubts.spoiled.is_none() && faults.is_none() && doubts.tickets.len() <= 1 {
            launch(None)?;
            return Ok(doubts.tickets.pop().map_or(Status::Good, Status::Awaiting));
        }

        // The lock is held until the launch is queued, so that no wait settles its slot early.
        let book = &mut *self.0.lock();
        if book.pending.len() == SLOTS {
            book.settle()?;
        }
        // Any ticket that survives this belongs to the pending slots.
        doubts.refresh();
        if let Some(error) = doubts.spoiled {
            return Ok(Status::Spoiled(error));
        }
        let slab = match &mut book.slab {
            Some(slab) => slab,
            none => {
                let mut slab = backend.allocate(SLOTS * RECORD_BYTES)?;
                slab.zero()?;
                book.pending.reserve_exact(SLOTS);
                none.insert(slab)
            }
        };
        let slot = book.pending.len();
        launch(faults.map(|_| Record { slab, offset: slot * RECORD_BYTES }))?;
        let sources = doubts.tickets.iter().map(|ticket| ticket.slot).collect();
        book.pending.push(Pending { faults: faults.cloned(), sources });
        Ok(Status::Awaiting(Ticket { verdicts: book.verdicts.clone(), slot }))
    }

    /// Settles every slot. Returns the error that spoils `wanted`, or else the first unreported one.
    pub(crate) fn report(&self, wanted: Option<&Status>) -> Result<()> {
        let mut book = self.0.lock();
        book.settle()?;
        if let Some(Status::Spoiled(error)) = wanted.map(Status::latest) {
            book.unreported.retain(|other| *other != error);
            return Err(error);
        }
        book.unreported.pop_front().map_or(Ok(()), Err)
    }
}

impl Book {
    fn settle(&mut self) -> Result<()> {
        let Some(slab) = self.slab.as_mut().filter(|_| !self.pending.is_empty()) else { return Ok(()) };
        let mut records = vec![[0; FAILURE_WORDS]; self.pending.len()];
        slab.read(bytemuck::cast_slice_mut(&mut records))?;
        if records.iter().any(|&[fault, ..]| fault != 0) {
            slab.zero()?;
        }

        let mut errors = BTreeMap::<usize, Error>::new();
        for (slot, (launch, record)) in self.pending.drain(..).zip(records).enumerate() {
            // A check that fails on spoiled input is a symptom, so the cause takes its place.
            if let Some(cause) = launch.sources.iter().find_map(|source| errors.get(source)) {
                errors.insert(slot, cause.clone());
            } else if let Some(error) = launch.failure(record) {
                if self.unreported.iter().all(|other| other.line() != error.line()) {
                    self.unreported.push_back(error.clone());
                }
                errors.insert(slot, error);
            }
        }
        std::mem::take(&mut self.verdicts).get_or_init(|| errors);
        Ok(())
    }
}

impl Pending {
    fn failure(&self, [fault, shown @ ..]: [u64; FAILURE_WORDS]) -> Option<Error> {
        let id = fault.checked_sub(1)?;
        Some(match self.faults.as_ref().and_then(|faults| faults.get(id as usize)) {
            Some(fault) => fault.error(ErrorKind::Fault, shown, ""),
            None => {
                Error::new(ErrorKind::Internal, format!("a kernel failed check {id}, which it does not have"))
            }
        })
    }
}
