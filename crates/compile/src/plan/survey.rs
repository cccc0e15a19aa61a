//! Finds a program's stages, and which of its arrays could live in registers.

use std::collections::BTreeMap;

use obsidian_ir::tree::{self, ArrayId, Level, Program, Stmt, Storage};
use obsidian_ir::{Exps, WARP_SIZE};
use rustc_hash::{FxHashMap, FxHashSet};

use super::stage::Stage;

/// The most items of a stage that one thread runs as straight code. A longer stage is a loop.
pub(crate) const MAX_SLOTS: usize = 128;

/// The threads that run a stage of this level, where a block's team has `width`.
pub(super) fn threads(level: Level, width: usize) -> usize {
    if level == Level::Warp { width.min(WARP_SIZE) } else { width }
}

/// How often each item of a stage may be run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Runs {
    AnyNumber,
    AtLeastOnce,
    ExactlyOnce,
}

pub(crate) struct Survey<'a> {
    pub(crate) program: &'a Program,
    pub(crate) stages: Vec<Stage<'a>>,
    /// For each stage, the array that it writes, if that could live in registers.
    pub(crate) defines: Vec<Option<ArrayId>>,
    /// The stages that write each such array.
    pub(crate) definitions: BTreeMap<ArrayId, Vec<usize>>,
    numbers: FxHashMap<*const Stmt, usize>,
    only_in_memory: FxHashSet<ArrayId>,
}

impl<'a> Survey<'a> {
    /// Makes tables for the stages that a team of `width` could unroll. Width 0 makes none.
    pub(crate) fn new(program: &'a Program, exps: &mut Exps, width: usize) -> Self {
        let mut survey = Self {
            program,
            stages: Vec::new(),
            defines: Vec::new(),
            definitions: BTreeMap::new(),
            numbers: FxHashMap::default(),
            only_in_memory: FxHashSet::default(),
        };
        survey.list(exps, &program.body, Level::Grid, width);
        survey.definitions.retain(|array, _| !survey.only_in_memory.contains(array));
        survey.defines = vec![None; survey.stages.len()];
        for (&array, stages) in &survey.definitions {
            stages.iter().for_each(|&stage| survey.defines[stage] = Some(array));
        }
        survey
    }

    /// The number of a team's statement among the stages.
    pub(crate) fn number(&self, stmt: &Stmt) -> usize {
        self.numbers[&std::ptr::from_ref(stmt)]
    }

    /// The length of a team's array.
    pub(crate) fn len(&self, array: ArrayId) -> Option<usize> {
        match self.program.array(array).storage {
            Storage::Team { len, level: Level::Warp | Level::Block, .. } => Some(len),
            _ => None,
        }
    }

    /// How often the items of a stage that defines an array may be run.
    pub(crate) fn runs(&self, stage: usize) -> Runs {
        let mut runs = Runs::AnyNumber;
        tree::visit(self.stages[stage].body, &mut |stmt| {
            let is_own =
                |array| matches!(self.program.array(array).storage, Storage::Team { level: Level::Thread, .. });
            runs = runs.max(match stmt {
                Stmt::Assert(_) => Runs::AtLeastOnce,
                Stmt::Print { .. } => Runs::ExactlyOnce,
                Stmt::Write { to, .. } | Stmt::Atomic { at: to, .. }
                    if !is_own(to.array) && self.defines[stage] != Some(to.array) =>
                {
                    Runs::ExactlyOnce
                }
                _ => Runs::AnyNumber,
            });
        });
        runs
    }

    fn list(&mut self, exps: &mut Exps, stmts: &'a [Stmt], level: Level, width: usize) {
        let mut allocated = FxHashSet::default();
        for stmt in stmts {
            if matches!(stmt, Stmt::ForAll { .. }) || !stmt.exps().is_empty() {
                self.numbers.insert(stmt, self.stages.len());
                self.stages.push(Stage::new(self.program, exps, stmt, level, threads(level, width)));
            }
            match stmt {
                Stmt::Allocate(array) => _ = allocated.insert(*array),
                Stmt::ForAll { body, .. } => self.note_writes(body, &allocated, width),
                Stmt::Distribute { body, .. } => {
                    self.list(exps, body, if level == Level::Grid { Level::Block } else { Level::Warp }, width);
                }
                _ => stmt.bodies().into_iter().for_each(|body| self.list(exps, body, level, width)),
            }
        }
    }

    /// The newest stage can fill registers if it writes one array, which was allocated beside it,
    /// and every such write has a table.
    fn note_writes(&mut self, body: &[Stmt], allocated: &FxHashSet<ArrayId>, width: usize) {
        let number = self.stages.len() - 1;
        let stage = &self.stages[number];
        let mut written = Vec::new();
        tree::visit(body, &mut |stmt| {
            if let Stmt::Write { to, .. } = stmt
                && self.len(to.array).is_some()
                && !self.program.is_mutable(to.array)
            {
                written.push(to.array);
            }
        });
        let Some(&array) = written.first() else { return };
        let tabled =
            stage.tabled.iter().flat_map(|tabled| &tabled.writes).filter(|write| write.site.array == array);
        if allocated.contains(&array)
            && tabled.count() == written.len()
            && self.len(array) <= Some(threads(stage.level, width) * MAX_SLOTS)
        {
            self.definitions.entry(array).or_default().push(number);
        } else {
            self.only_in_memory.extend(written);
        }
    }
}
