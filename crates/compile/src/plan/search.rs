//! Chooses a layout for each array and stage, for one team width.
//!
//! The stages are visited in order. For each assignment of layouts to the arrays that are still to
//! be read, only the cheapest way to get there is kept. So the search can pay for a change of
//! layout that only later stages gain from.

use std::rc::Rc;

use indexmap::IndexSet;
use itertools::Itertools;
use obsidian_ir::Exps;
use obsidian_ir::tree::ArrayId;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ABSENT;
use super::cost::{self, Shape};
use super::layout::{self, Layouts, SharedLayout, ThreadBits};
use super::passes::{self, Pass};
use super::stage::{Needs, Site, Tabled};
use super::survey::{MAX_SLOTS, Runs, Survey, threads};
use super::traffic::{BANK_BYTES, VECTOR_BYTES};

/// How many assignments are kept.
const BEAM: usize = 4;
/// Live words in a thread past which each costs occupancy, and then spills.
const ROOMY_WORDS: usize = 96;
/// The most live arrays that an assignment remembers, which is far more than registers hold. Reading an
/// older one is priced as a load.
const MAX_LIVE: usize = 1024;

/// Stages that are alike in all of this cost the same, so a sorting network is priced in few steps.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    count: Option<usize>,
    shapes: Vec<Shape>,
    /// For each site, the first that reads the same array.
    arrays: Vec<usize>,
    needs: Vec<(Needs, bool)>,
    choices: Vec<Rc<[u32]>>,
    runs: Runs,
}

/// How one stage is run.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Choice {
    /// The layout of its items. What it writes goes to memory.
    Forward(SharedLayout),
    /// The layout of the array that it defines.
    Inverted(SharedLayout),
}

/// The choices so far, newest first.
struct Trail {
    stage: usize,
    choice: Choice,
    earlier: Option<Rc<Trail>>,
}

// The default would recurse once for each stage.
impl Drop for Trail {
    fn drop(&mut self) {
        while let Some(mut earlier) = self.earlier.take().and_then(Rc::into_inner) {
            self.earlier = earlier.earlier.take();
        }
    }
}

#[derive(Clone, Default)]
struct Assignment {
    cost: f32,
    live: Vec<(ArrayId, SharedLayout)>,
    trail: Option<Rc<Trail>>,
}

impl Assignment {
    fn layout(&self, array: ArrayId) -> Option<&SharedLayout> {
        self.live.iter().find(|(live, _)| *live == array).map(|(_, layout)| layout)
    }
}

pub(super) struct Found {
    pub(super) cost: f32,
    pub(super) passes: Vec<Option<Rc<[Pass]>>>,
    pub(super) layouts: FxHashMap<ArrayId, SharedLayout>,
}

/// A stage's passes, and their cost but for reading the team's arrays.
type Priced = (Rc<[Pass]>, f32);

/// What is worth keeping from one search to the next.
#[derive(Default)]
pub(super) struct Memo {
    layouts: Layouts,
    likenesses: IndexSet<Likeness, FxBuildHasher>,
    passes: FxHashMap<(usize, Choice), Option<Priced>>,
    reads: FxHashMap<(usize, Choice, Vec<Option<SharedLayout>>), f32>,
}

pub(super) struct Search<'a> {
    survey: &'a Survey<'a>,
    memo: &'a mut Memo,
    /// Each stage's index among the likenesses, if it has tables.
    likeness: Vec<Option<usize>>,
    /// The last step that reads each array.
    last_read: FxHashMap<ArrayId, usize>,
    /// The base-2 logarithms of the runs that make 16-byte accesses to the kernel's arrays.
    runs: Vec<u32>,
    width: usize,
}

impl<'a> Search<'a> {
    pub(super) fn new(survey: &'a Survey<'a>, exps: &Exps, alignment: usize, memo: &'a mut Memo) -> Self {
        let (mut likeness, mut last_read) = (Vec::new(), FxHashMap::default());
        for (number, stage) in survey.stages.iter().enumerate() {
            likeness.push(stage.tabled.as_ref().map(|tabled| {
                let defines = survey.defines[number];
                let step =
                    defines.and_then(|array| survey.definitions[&array].last().copied()).unwrap_or(number);
                for site in &tabled.sites {
                    let last = last_read.entry(site.array).or_insert(step);
                    *last = step.max(*last);
                }
                let mut first_readers = FxHashMap::default();
                let first_reader =
                    |(number, site): (usize, &Site)| *first_readers.entry(site.array).or_insert(number);
                let writes =
                    tabled.writes.iter().map(|write| (write.needs.clone(), Some(write.site.array) == defines));
                let likeness = Likeness {
                    count: stage.item.map(|_| stage.count),
                    shapes: cost::shapes(survey, exps, tabled, alignment),
                    arrays: tabled.sites.iter().enumerate().map(first_reader).collect(),
                    needs: writes
                        .chain([(tabled.all.clone(), false), (tabled.common.clone(), false)])
                        .collect(),
                    choices: tabled.choices.clone(),
                    runs: survey.runs(number),
                };
                memo.likenesses.insert_full(likeness).0
            }));
        }
        let sizes = survey.program.signature.arrays.iter().map(|array| array.element.size);
        let runs = sizes.filter(|size| size.is_power_of_two()).map(|size| (VECTOR_BYTES / size).max(1).ilog2());
        Self { survey, memo, likeness, last_read, runs: runs.chain([0]).unique().collect(), width: 0 }
    }

    /// The cheapest plan for a team of `width`, unless it would cost more than `budget`.
    pub(super) fn run(&mut self, width: usize, budget: f32) -> Option<Found> {
        self.width = width;
        let survey = self.survey;
        let mut beam = vec![Assignment::default()];
        for number in (0..survey.stages.len()).filter(|&number| survey.stages[number].tabled.is_some()) {
            // An array that several stages write is decided at the last of them.
            let stages = survey.defines[number]
                .map_or(std::slice::from_ref(&number), |array| &survey.definitions[&array]);
            if stages.last() != Some(&number) {
                continue;
            }
            let mut next: Vec<_> = beam.iter().flat_map(|before| self.extend(before, stages)).collect();
            next.sort_by(|a, b| a.cost.total_cmp(&b.cost));
            beam = next.into_iter().unique_by(|after| after.live.clone()).take(BEAM).collect();
            beam.retain(|assignment| assignment.cost < budget);
        }
        let best = beam.into_iter().next()?;
        let mut found =
            Found { cost: best.cost, passes: vec![None; survey.stages.len()], layouts: FxHashMap::default() };
        for step in std::iter::successors(best.trail.as_deref(), |step| step.earlier.as_deref()) {
            found.passes[step.stage] = self.passes(step.stage, &step.choice).map(|(passes, _)| passes);
            if let (Choice::Inverted(layout), Some(array)) = (&step.choice, survey.defines[step.stage]) {
                found.layouts.insert(array, layout.clone());
            }
        }
        Some(found)
    }

    /// Every way to go on from `before` through `stages`, which define one array or are one stage.
    fn extend(&mut self, before: &Assignment, stages: &[usize]) -> Vec<Assignment> {
        let last = stages[stages.len() - 1];
        let mut ways = Vec::new();
        if let Some(array) = self.survey.defines[last] {
            for layout in self.array_layouts(before, array, stages) {
                let choice = Choice::Inverted(layout.clone());
                let after =
                    stages.iter().try_fold(before.clone(), |before, &stage| self.step(&before, stage, &choice));
                ways.extend(after.map(|mut after| {
                    after.live.push((array, layout));
                    after
                }));
            }
        }
        // A pull array loses nothing by inversion, since registers can still be stored.
        if ways.is_empty() || !matches!(stages, [only] if self.tabled(*only).writes.len() == 1) {
            ways.extend(stages.iter().try_fold(before.clone(), |before, &stage| {
                let layouts = self.item_layouts(&before, stage);
                let steps = layouts
                    .into_iter()
                    .filter_map(|layout| self.step(&before, stage, &Choice::Forward(layout)));
                steps.min_by(|a, b| a.cost.total_cmp(&b.cost))
            }));
        }
        for way in &mut ways {
            way.live.retain(|(array, _)| self.last_read.get(array) > Some(&last));
            way.live.drain(..way.live.len().saturating_sub(MAX_LIVE));
            let words = |array| {
                self.survey
                    .program
                    .array(array)
                    .fields
                    .iter()
                    .map(|ty| ty.size().div_ceil(BANK_BYTES))
                    .sum::<usize>()
            };
            let live: usize = way.live.iter().map(|(array, layout)| layout.slots.len() * words(*array)).sum();
            way.cost += live.saturating_sub(ROOMY_WORDS) as f32 * cost::warps(self.width);
        }
        ways
    }

    fn step(&mut self, before: &Assignment, stage: usize, choice: &Choice) -> Option<Assignment> {
        let (passes, own) = self.passes(stage, choice)?;
        let (likeness, width) = (self.likeness[stage]?, self.width_of(stage));
        let sources = self.tabled(stage).sites.iter().map(|site| before.layout(site.array).cloned()).collect();
        let Likeness { shapes, arrays, .. } = &self.memo.likenesses[likeness];
        let reads = *self
            .memo
            .reads
            .entry((likeness, choice.clone(), sources))
            .or_insert_with_key(|(_, _, sources)| cost::reads(shapes, &passes, sources, arrays, width));
        let trail = Trail { stage, choice: choice.clone(), earlier: before.trail.clone() };
        // Every warp of the block runs a warp's stage.
        let cost = before.cost + (own + reads) * (self.width / width) as f32;
        Some(Assignment { cost, live: before.live.clone(), trail: Some(Rc::new(trail)) })
    }

    fn passes(&mut self, stage: usize, choice: &Choice) -> Option<Priced> {
        let (number, tabled, width) = (self.likeness[stage]?, self.tabled(stage), self.width_of(stage));
        let likeness = &self.memo.likenesses[number];
        let build = || {
            let passes = match (choice, likeness.count) {
                (_, None) => passes::uniform(tabled, width),
                (Choice::Forward(layout), _) => passes::forward(tabled, layout),
                (Choice::Inverted(layout), Some(count)) => {
                    passes::inverted(tabled, count, likeness.runs, self.survey.defines[stage]?, layout)?
                }
            };
            let cost = cost::own(tabled, &likeness.shapes, &passes, width);
            Some((passes.into(), cost))
        };
        self.memo.passes.entry((number, choice.clone())).or_insert_with(build).clone()
    }

    fn tabled(&self, stage: usize) -> &'a Tabled<'a> {
        self.survey.stages[stage].tabled.as_ref().expect("only stages with tables are searched")
    }

    fn width_of(&self, stage: usize) -> usize {
        threads(self.survey.stages[stage].level, self.width)
    }

    fn item_layouts(&mut self, before: &Assignment, stage: usize) -> Vec<SharedLayout> {
        let count = self.survey.stages[stage].count;
        let inherited = self.inherited(before, stage, count, |item| Some(item as u32));
        self.candidates(count, self.width_of(stage), inherited)
    }

    fn array_layouts(&mut self, before: &Assignment, array: ArrayId, stages: &[usize]) -> Vec<SharedLayout> {
        let (len, width) = (self.survey.len(array).unwrap_or(0), self.width_of(stages[0]));
        let mut inherited = Vec::new();
        for &stage in stages {
            let writers = passes::writers(self.tabled(stage), array, len);
            let item = |element: usize| writers[element].map(|(_, item)| item);
            inherited.extend(self.inherited(before, stage, len, item));
            // Where the writes land if the items are dealt out plainly.
            let count = self.survey.stages[stage].count;
            inherited.push(self.memo.layouts.get(count, layout::striped(count, width, 0)).inherited(len, item));
        }
        self.candidates(len, width, inherited)
    }

    /// Layouts that put each of `len` things beside what its item reads.
    fn inherited(
        &self,
        before: &Assignment,
        stage: usize,
        len: usize,
        item: impl Fn(usize) -> Option<u32>,
    ) -> Vec<ThreadBits> {
        let sites = self.tabled(stage).sites.iter().filter_map(|site| Some((site, before.layout(site.array)?)));
        let layouts = sites.flat_map(|(site, layout)| {
            let source =
                |element| Some(site.elements[item(element)? as usize]).filter(|&source| source != ABSENT);
            let same = (layout.len == len).then(|| layout.bits.clone());
            same.into_iter().chain([layout.inherited(len, source)])
        });
        layouts.unique().take(BEAM).collect()
    }

    /// The inherited layouts, which win ties, and then the standard ones.
    fn candidates(&mut self, len: usize, width: usize, mut all: Vec<ThreadBits>) -> Vec<SharedLayout> {
        for &run in &self.runs {
            all.extend([layout::warp_striped(len, width, run), layout::striped(len, width, run)]);
        }
        all.extend([layout::blocked(len, width), layout::in_every_warp(len, width)]);
        // Copies cost work, so a layout that leaves many threads with them is not worth pricing.
        let most = (2 * len.next_power_of_two() / width).clamp(8, MAX_SLOTS);
        all.retain(|bits| len.next_power_of_two() >> bits.iter().flatten().count() <= most);
        all.into_iter().unique().map(|bits| self.memo.layouts.get(len, bits)).collect()
    }
}
