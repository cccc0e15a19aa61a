//! Says where each array went, and why.

use obsidian_ir::spmd::Stmt;
use obsidian_ir::tree::{self, ArrayId, Level, Storage};
use obsidian_ir::tuple;
use rustc_hash::FxHashMap;

use super::census::Tenant;
use super::steps::{Route, level};
use super::{BankConflicts, Compute, Inspection, Placement, Reason, Report};
use crate::plan::MAX_SLOTS;

impl Inspection<'_> {
    pub(super) fn report(&self) -> Report {
        let kernel = self.kernel;
        Report {
            name: self.program.name.clone(),
            team_width: kernel.team_width,
            block_threads: kernel.threads,
            shared_bytes: kernel.shared_bytes,
            barriers: kernel.count(|stmt| matches!(stmt, Stmt::Barrier { .. })),
            shuffles: kernel.count(|stmt| matches!(stmt, Stmt::Shuffle { .. })),
            bank_conflicts: conflicts(self.census.tenants.values().flatten()),
            computes: self.arrays().into_iter().map(|(array, len)| self.compute(array, len)).collect(),
        }
    }

    /// The teams' arrays and their lengths, in the order in which they are finished.
    fn arrays(&self) -> Vec<(ArrayId, usize)> {
        let mut arrays = Vec::new();
        tree::visit(&self.program.body, &mut |stmt| {
            if let tree::Stmt::Sync(array) = *stmt
                && let Storage::Team { len, .. } = self.program.array(array).storage
            {
                arrays.push((array, len));
            }
        });
        arrays
    }

    /// The number of each array in the report.
    pub(super) fn numbers(&self) -> FxHashMap<ArrayId, usize> {
        self.arrays().into_iter().map(|(array, _)| array).zip(1..).collect()
    }

    fn compute(&self, array: ArrayId, len: usize) -> Compute {
        let (placement, reason) = self.place(array);
        let tenants = self.census.tenants.get(&array).map_or(&[][..], Vec::as_slice);
        let tree::Array { fields, line, .. } = self.program.array(array);
        Compute {
            line,
            is_input_tile: array.0 as usize >= self.own_arrays,
            len,
            element: tuple(fields),
            placement,
            reason,
            shared_bytes: tenants.iter().map(Tenant::bytes).sum(),
            bank_conflicts: conflicts(tenants),
        }
    }

    pub(super) fn place(&self, array: ArrayId) -> (Placement, Reason) {
        if level(self.program, array) == Level::Thread {
            return (Placement::Thread, Reason::ComputedByThread);
        }
        let is_in_registers = self.plan.layouts.contains_key(&array);
        if !is_in_registers && self.census.tenants.contains_key(&array) {
            return (Placement::Shared, self.why_not_in_registers(array));
        }
        let reads = self
            .steps
            .iter()
            .flat_map(|step| step.reads.range((array, Route::Register)..=(array, Route::Shared)));
        match reads.map(|(&(_, route), flow)| (route, flow.reason)).max().filter(|_| is_in_registers) {
            Some((Route::Register, reason)) => (Placement::Registers, reason),
            Some((Route::Shuffle, reason)) => (Placement::Shuffled, reason),
            Some((_, reason)) => (Placement::Copied, reason),
            None => (Placement::Nowhere, Reason::NeverRead),
        }
    }

    fn why_not_in_registers(&self, array: ArrayId) -> Reason {
        let survey = self.plan.survey;
        let mut writers = self.steps.iter().filter(|step| step.writes.contains(&array));
        match self.unplaced {
            _ if self.program.is_mutable(array) => Reason::Mutable,
            Some(reason) => reason,
            None if survey.definitions.contains_key(&array) => Reason::Scattered,
            None if writers.any(|step| survey.stages[step.stage].tabled.is_none()) => Reason::TooLong,
            None if survey.len(array) > Some(self.plan.width * MAX_SLOTS) => Reason::TooLong,
            None => Reason::WrittenAtUnknownIndex,
        }
    }
}

fn conflicts<'a>(tenants: impl IntoIterator<Item = &'a Tenant>) -> BankConflicts {
    let mut all = BankConflicts::default();
    tenants.into_iter().for_each(|tenant| all.add(tenant.banks));
    all
}
