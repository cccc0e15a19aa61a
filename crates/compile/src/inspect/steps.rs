//! Reads from the plan what each stage writes, and how it gets each element that it reads.

use std::collections::{BTreeMap, BTreeSet};

use obsidian_ir::tree::{self, ArrayId, Level, Program, Stmt, Storage};
use obsidian_ir::{ExpId, WARP_SIZE};

use super::Reason;
use super::census::Census;
use crate::plan::{ABSENT, Plan, Site, Stage, Survey, Tabled, route};

/// How a value reaches the thread that reads it, cheapest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Route {
    Register,
    Shuffle,
    Shared,
    Global,
}

/// One of `len` places in a row.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) index: usize,
    pub(super) len: usize,
}

/// An element that is read, and one that is made from it.
pub(super) type Wire = (Position, Position);

/// All that one stage reads of one array by one route.
pub(super) struct Flow {
    pub(super) reason: Reason,
    /// A list for each read in the source. An index that has no table has none.
    pub(super) wires: Vec<Vec<Wire>>,
}

/// A stage that is left in the kernel.
pub(super) struct Step {
    pub(super) stage: usize,
    /// The team's arrays and the parameters that it writes.
    pub(super) writes: BTreeSet<ArrayId>,
    pub(super) reads: BTreeMap<(ArrayId, Route), Flow>,
}

/// `tables` is the plan's survey or, if that has no tables, another of the same program.
pub(super) fn find(plan: &Plan, tables: &Survey, census: &Census) -> Vec<Step> {
    let program = tables.program;
    let mut needed: BTreeSet<_> = census.tenants.keys().copied().collect();
    let mut steps = Vec::new();
    for (&number, counts) in census.stages.iter().rev() {
        let stage = &tables.stages[number];
        let mut step = Step { stage: number, writes: BTreeSet::new(), reads: BTreeMap::new() };
        let has_effect = step.add_statements(program, stage);
        step.writes.retain(|array| needed.contains(array) || level(program, *array) == Level::Grid);
        if step.writes.is_empty() && !has_effect {
            continue;
        }
        step.add_expressions(plan, stage);
        // The plan does not know which reads are dead.
        step.reads.retain(|(array, route), _| match route {
            Route::Shuffle => counts.shuffles > 0,
            Route::Shared => counts.loaded.contains(array),
            Route::Register | Route::Global => level(program, *array) != Level::Thread,
        });
        needed.extend(step.reads.keys().map(|&(array, _)| array));
        steps.push(step);
    }
    steps.reverse();
    steps
}

/// The level whose threads have the array in common.
pub(super) fn level(program: &Program, array: ArrayId) -> Level {
    if let Storage::Team { level, .. } = program.array(array).storage { level } else { Level::Grid }
}

fn through_memory(program: &Program, array: ArrayId) -> Route {
    if level(program, array) == Level::Grid { Route::Global } else { Route::Shared }
}

impl Step {
    fn flow(&mut self, array: ArrayId, route: Route, reason: Reason) -> &mut Flow {
        let flow = self.reads.entry((array, route)).or_insert(Flow { reason, wires: Vec::new() });
        flow.reason = flow.reason.max(reason);
        flow
    }

    /// Adds the writes and the reads of mutable arrays, and says whether the stage does more.
    fn add_statements(&mut self, program: &Program, stage: &Stage) -> bool {
        let mut has_effect = stage.item.is_none();
        tree::visit(stage.body, &mut |stmt| {
            has_effect |= matches!(stmt, Stmt::Assert(_) | Stmt::Print { .. });
            let Some(array) = stmt.place().map(|place| place.array) else { return };
            if !matches!(stmt, Stmt::Load { .. }) {
                self.writes.insert(array);
            }
            if !matches!(stmt, Stmt::Write { .. }) {
                self.flow(array, through_memory(program, array), Reason::Mutable);
            }
        });
        has_effect
    }

    fn add_expressions(&mut self, plan: &Plan, stage: &Stage) {
        let program = plan.survey.program;
        for &array in &stage.reads_anywhere {
            let reason = match stage.tabled {
                _ if ![stage.level, Level::Grid].contains(&level(program, array)) => Reason::ReadAtAnotherLevel,
                Some(_) => Reason::ReadAtUnknownIndex,
                None => Reason::ReadByLongStage,
            };
            self.flow(array, through_memory(program, array), reason);
        }
        let Some(tabled) = &stage.tabled else { return };
        let read = Covered::by(tabled.sites.iter());
        let written = Covered::by(tabled.writes.iter().map(|write| &write.site));
        for (number, site) in tabled.sites.iter().enumerate() {
            let users = tabled.writes.iter().filter(|write| write.needs.sites.binary_search(&number).is_ok());
            let targets: Vec<_> = users.map(|write| written.positions(plan.survey, &write.site)).collect();
            let sources = read.positions(plan.survey, site);
            let mut wires: BTreeMap<_, Vec<Wire>> = BTreeMap::new();
            for (index, way) in ways(plan, self.stage, tabled, number).into_iter().enumerate() {
                let (Some(way), Some(from)) = (way, sources[index]) else { continue };
                let own = targets.is_empty().then_some(Position { index, len: stage.count });
                let ends = targets.iter().filter_map(|target| target[index]).chain(own);
                wires.entry(way).or_default().extend(ends.map(|to| (from, to)));
            }
            for ((route, reason), wires) in wires {
                self.flow(site.array, route, reason).wires.push(wires);
            }
        }
    }
}

/// The first and the last element that some sites touch, for each array and base.
struct Covered(BTreeMap<(ArrayId, ExpId), (i64, i64)>);

fn elements(site: &Site) -> impl Iterator<Item = Option<i64>> {
    site.elements.iter().map(|&offset| (offset != ABSENT).then(|| site.start.wrapping_add(offset.into())))
}

impl Covered {
    fn by<'a>(sites: impl Iterator<Item = &'a Site>) -> Self {
        let mut ends = BTreeMap::new();
        for site in sites {
            for element in elements(site).flatten() {
                let (first, last) = ends.entry((site.array, site.base)).or_insert((element, element));
                (*first, *last) = (element.min(*first), element.max(*last));
            }
        }
        Self(ends)
    }

    /// Where each item's element lies: in a team's array, or in the covered stretch of a parameter.
    fn positions(&self, survey: &Survey, site: &Site) -> Vec<Option<Position>> {
        let (first, len) = survey.len(site.array).map(|len| (0, len)).unwrap_or_else(|| {
            let (first, last) = self.0.get(&(site.array, site.base)).copied().unwrap_or_default();
            (first, (last.abs_diff(first) as usize).saturating_add(1))
        });
        elements(site).map(|element| Some(Position { index: element?.abs_diff(first) as usize, len })).collect()
    }
}

/// For each item, the dearest route by which a thread that runs it gets a site's element, and why.
fn ways(plan: &Plan, stage: usize, tabled: &Tabled, number: usize) -> Vec<Option<(Route, Reason)>> {
    let site = &tabled.sites[number];
    let (Some(layout), Some(passes)) = (plan.layouts.get(&site.array), &plan.passes[stage]) else {
        let way = (through_memory(plan.survey.program, site.array), Reason::ReadByLongStage);
        return vec![Some(way); site.elements.len()];
    };
    let mut ways = vec![None; site.elements.len()];
    for pass in passes.iter().filter(|pass| pass.sites.binary_search(&number).is_ok()) {
        let elements = pass.look_up(&site.elements);
        let transfers = route(layout, &elements);
        let readers = || (0..).zip(&elements).filter(|(_, element)| **element != ABSENT);
        let is_far = readers().any(|(t, &element)| layout.home(element, t).0 ^ t >= WARP_SIZE as u32);
        let shuffles: Vec<_> =
            transfers.iter().flatten().filter(|transfer| transfer.flip() != Some(0)).collect();
        for thread in readers().map(|(thread, _)| thread as usize) {
            let way = match transfers {
                None if is_far => (Route::Shared, Reason::ReadByOtherWarps),
                None => (Route::Shared, Reason::TooManyShuffles),
                _ if shuffles.iter().any(|shuffle| shuffle.from[thread] != ABSENT) => {
                    (Route::Shuffle, Reason::ReadWithinWarp)
                }
                _ => (Route::Register, Reason::ReadByHolder),
            };
            let item = pass.items[thread] as usize;
            ways[item] = ways[item].max(Some(way));
        }
    }
    ways
}
