//! Which launches failed a check, and which results that spoils.
//!
//! The host learns of a failure only when it waits. Until then, each launch that can fail has a
//! slot and a failure record, and what it writes holds a [`Ticket`] for that slot. A wait *settles*
//! the slots in order: a launch is spoiled by the launches that it read from, or else by its own
//! record. A graph's launch is one slot, with records of the graph's own.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use obsidian_ir::{Error, Fault, Result};
use smallvec::SmallVec;

use crate::buffer::Memory;
use crate::records::Records;
use crate::{Device, backend::Backend};

/// A launch that finds this many unsettled waits for them. CUDA's own queue is about as deep.
const SLOTS: usize = 1024;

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
    pub(crate) fn latest(&self) -> Self {
        match self {
            Self::Awaiting(Ticket { verdicts, slot }) if let Some(errors) = verdicts.get() => {
                errors.get(slot).cloned().map_or(Self::Good, Self::Spoiled)
            }
            _ => self.clone(),
        }
    }

    pub(crate) fn failure(&self) -> Option<Error> {
        if let Self::Spoiled(error) = self.latest() { Some(error) } else { None }
    }
}

/// What is not known to be good among the bytes that a launch depends on.
#[derive(Default)]
pub(crate) struct Doubts {
    spoiled: Option<Error>,
    tickets: SmallVec<[Ticket; 4]>,
    is_watched: bool,
}

impl Doubts {
    pub(crate) fn add(&mut self, memory: &Memory) -> Result<()> {
        let state = memory.state.lock();
        self.is_watched |= state.is_watched;
        match state.written()?.latest() {
            Status::Good => {}
            Status::Spoiled(error) => _ = self.spoiled.get_or_insert(error),
            // Every ticket that is not redeemed belongs to the pending slots.
            Status::Awaiting(new) if self.tickets.iter().any(|old| old.slot == new.slot) => {}
            Status::Awaiting(new) => self.tickets.push(new),
        }
        Ok(())
    }
}

/// How work can fail.
#[derive(Clone, Copy)]
pub(crate) enum Checks<'a> {
    None,
    Kernel(&'a Arc<[Fault]>),
    Graph(&'a Arc<Records>),
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// Those of the pending kernels.
    records: Records,
    pending: Vec<Pending>,
    verdicts: Verdicts,
    /// Oldest first, and one for each source line at most, so that a failing loop cannot flood it.
    unreported: VecDeque<Error>,
}

/// A launch that has a slot.
struct Pending {
    has_record: bool,
    graph: Option<Arc<Records>>,
    /// The earlier slots whose results it reads.
    sources: SmallVec<[usize; 4]>,
    is_watched: bool,
}

impl Ledger {
    /// Whether the slots must be settled before the next is taken.
    pub(crate) fn is_full(&self) -> bool {
        self.pending.len() >= SLOTS
    }

    /// Calls `launch`, with the address of a record if it is a kernel that can fail, and returns the
    /// status of what it writes. A launch whose inputs are known to be spoiled is left out.
    pub(crate) fn submit(
        &mut self,
        device: &Device,
        checks: Checks<'_>,
        mut doubts: Doubts,
        launch: impl FnOnce(Option<u64>) -> Result<()>,
    ) -> Result<Status> {
        if let Some(error) = doubts.spoiled {
            return Ok(Status::Spoiled(error));
        }
        let (mut has_record, mut graph) = (false, None);
        match checks {
            Checks::None if doubts.tickets.len() <= 1 && !doubts.is_watched => {
                launch(None)?;
                return Ok(doubts.tickets.pop().map_or(Status::Good, Status::Awaiting));
            }
            Checks::None => launch(None)?,
            Checks::Kernel(faults) => {
                self.records.add(device.pool(), faults, |record| launch(Some(record)))?;
                has_record = true;
            }
            Checks::Graph(records) => {
                launch(None)?;
                graph = Some(records.clone());
            }
        }
        let sources = doubts.tickets.iter().map(|ticket| ticket.slot).collect();
        self.pending.push(Pending { has_record, graph, sources, is_watched: doubts.is_watched });
        Ok(Status::Awaiting(Ticket { verdicts: self.verdicts.clone(), slot: self.pending.len() - 1 }))
    }

    /// Waits for the pending launches, and gives each its verdict. `unseen` is a failure in a graph
    /// of the caller's.
    pub(crate) fn settle(&mut self, backend: &Backend, unseen: Option<Error>) -> Result<()> {
        let mut own = self.records.take_failures(backend)?.into_iter();
        self.records.clear();
        // A graph's records do not say which of its launches failed, so all since the last wait did.
        let mut graphs = BTreeMap::new();
        for records in self.pending.iter().filter_map(|launch| launch.graph.as_ref()) {
            if let std::collections::btree_map::Entry::Vacant(entry) = graphs.entry(Arc::as_ptr(records)) {
                entry.insert(records.take_first_failure(backend)?);
            }
        }

        unseen.iter().for_each(|error| self.note(error));
        let (mut errors, mut pending) = (BTreeMap::<usize, Error>::new(), std::mem::take(&mut self.pending));
        for (slot, launch) in pending.drain(..).enumerate() {
            let failure = match &launch.graph {
                Some(records) => graphs[&Arc::as_ptr(records)].clone(),
                None => launch.has_record.then(|| own.next()).flatten().flatten(),
            };
            // A check that fails on spoiled input is a symptom, so the cause takes its place.
            let cause = launch.sources.iter().find_map(|source| errors.get(source));
            let cause = cause.or(unseen.as_ref().filter(|_| launch.is_watched)).cloned();
            if let Some(error) = cause.or_else(|| failure.inspect(|error| self.note(error))) {
                errors.insert(slot, error);
            }
        }
        self.pending = pending;
        std::mem::take(&mut self.verdicts).get_or_init(|| errors);
        Ok(())
    }

    /// Keeps an error for a later [`report`](Ledger::report).
    pub(crate) fn note(&mut self, error: &Error) {
        if self.unreported.iter().all(|other| other.line() != error.line()) {
            self.unreported.push_back(error.clone());
        }
    }

    /// Returns `wanted`, or else the first unreported failure.
    pub(crate) fn report(&mut self, wanted: Option<Error>) -> Result<()> {
        self.unreported.retain(|other| Some(other) != wanted.as_ref());
        wanted.or_else(|| self.unreported.pop_front()).map_or(Ok(()), Err)
    }
}
