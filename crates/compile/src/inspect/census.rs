//! Counts the statements of finished SPMD-C, by stage and by array.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use obsidian_ir::spmd::{Buffer, BufferId, Kernel, Shared, Stmt};
use obsidian_ir::tree::ArrayId;
use rustc_hash::FxHashMap;

use super::{BankConflicts, banks};
use crate::lower::Lowered;
use crate::memory_map;

/// A stage first reads, and then writes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub(super) stage: usize,
    pub(super) is_writing: bool,
}

/// The statements of one stage. Loads and stores are those of shared memory.
#[derive(Default)]
pub(super) struct Counts {
    pub(super) shuffles: usize,
    pub(super) loads: usize,
    pub(super) stores: usize,
    pub(super) atomics: usize,
    pub(super) banks: BankConflicts,
    pub(super) loaded: BTreeSet<ArrayId>,
    pub(super) is_in_loop: bool,
}

/// One field of an array, in `sbase`.
pub(super) struct Tenant {
    pub(super) shared: Shared,
    pub(super) life: RangeInclusive<Moment>,
    pub(super) banks: BankConflicts,
}

impl Tenant {
    pub(super) fn bytes(&self) -> usize {
        self.shared.len * self.shared.ty.size()
    }
}

#[derive(Default)]
pub(super) struct Census {
    /// The stages that were emitted.
    pub(super) stages: BTreeMap<usize, Counts>,
    /// The moment that each barrier comes before.
    pub(super) barriers: BTreeSet<Moment>,
    pub(super) tenants: BTreeMap<ArrayId, Vec<Tenant>>,
}

impl Census {
    pub(super) fn new(Lowered { kernel, buffers, .. }: &Lowered) -> Self {
        let mut walk = Walk {
            kernel,
            arrays: buffers.iter().flat_map(|(&array, own)| own.iter().map(move |&id| (id, array))).collect(),
            conflicts: banks::conflicts(kernel),
            census: Self::default(),
            by_buffer: BTreeMap::new(),
            moments: Vec::new(),
            now: Moment::default(),
            is_after_barrier: false,
        };
        walk.list(&kernel.body, false);
        let (mut census, lives) = (walk.census, memory_map::lives(kernel));
        for (buffer, banks) in walk.by_buffer {
            let (Buffer::Shared(shared), span) = (kernel.buffer(buffer), &lives[&buffer]) else { continue };
            let life = walk.moments[span.start]..=walk.moments[span.end - 1];
            let tenant = Tenant { shared: shared.clone(), life, banks };
            census.tenants.entry(walk.arrays[&buffer]).or_default().push(tenant);
        }
        census
    }
}

struct Walk<'a> {
    kernel: &'a Kernel,
    arrays: FxHashMap<BufferId, ArrayId>,
    conflicts: FxHashMap<*const Stmt, BankConflicts>,
    census: Census,
    by_buffer: BTreeMap<BufferId, BankConflicts>,
    /// The moment of each statement so far.
    moments: Vec<Moment>,
    now: Moment,
    is_after_barrier: bool,
}

impl Walk<'_> {
    fn list(&mut self, stmts: &[Stmt], is_in_loop: bool) {
        for stmt in stmts {
            match stmt {
                Stmt::Comment(heading) => {
                    self.census.stages.entry(heading.stage).or_default().is_in_loop = is_in_loop;
                    self.reach(Moment { stage: heading.stage, is_writing: false });
                }
                Stmt::Barrier { .. } => self.is_after_barrier = true,
                Stmt::Shuffle { .. } => self.census.stages.entry(self.now.stage).or_default().shuffles += 1,
                _ => self.access(stmt),
            }
            let own = self.moments.len();
            self.moments.push(self.now);
            for body in stmt.bodies() {
                self.list(body, is_in_loop || !matches!(stmt, Stmt::If { .. }));
            }
            // A loop around stages starts with the first of them.
            let first = self.moments[own..].iter().find(|moment| moment.stage != self.moments[own].stage);
            self.moments[own] = first.copied().unwrap_or(self.moments[own]);
        }
    }

    fn reach(&mut self, moment: Moment) {
        self.now = moment;
        self.census.barriers.extend(std::mem::take(&mut self.is_after_barrier).then_some(moment));
    }

    fn access(&mut self, stmt: &Stmt) {
        let is_shared = |&buffer: &BufferId| matches!(self.kernel.buffer(buffer), Buffer::Shared(_));
        let Some(buffer) = stmt.access().map(|access| access.buffer).filter(is_shared) else { return };
        let is_load = matches!(stmt, Stmt::Load { .. });
        self.reach(Moment { is_writing: self.now.is_writing || !is_load, ..self.now });
        let banks = self.conflicts[&std::ptr::from_ref(stmt)];
        self.by_buffer.entry(buffer).or_default().add(banks);
        let counts = self.census.stages.entry(self.now.stage).or_default();
        counts.banks.add(banks);
        match stmt {
            Stmt::Store { .. } => return counts.stores += 1,
            Stmt::Load { .. } => counts.loads += 1,
            _ => counts.atomics += 1,
        }
        counts.loaded.insert(self.arrays[&buffer]);
    }
}
