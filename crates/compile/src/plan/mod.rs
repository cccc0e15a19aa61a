//! The plan: how wide the team is, where each array lives, and which thread runs which item.
//!
//! It works from index tables alone. What has no table, or no cheap route, goes through `sbase`.

mod copies;
mod cost;
mod layout;
mod pace;
mod passes;
mod route;
mod search;
mod stage;
mod survey;
mod tiles;
mod traffic;

use std::cmp::Ordering;
use std::rc::Rc;

use obsidian_ir::tree::{ArrayId, Level, Program};
use obsidian_ir::{Exps, WARP_SIZE};
use rustc_hash::FxHashMap;

pub(crate) use copies::SharedCopy;
pub(crate) use layout::{ABSENT, Layout, SharedLayout};
use pace::Pace;
pub(crate) use passes::Pass;
pub(crate) use route::{Transfer, route};
use search::{Found, Memo, Search};
pub(crate) use stage::{Site, Span, Stage, Tabled};
pub(crate) use survey::{MAX_SLOTS, Survey};
pub(crate) use traffic::{BANK_BYTES, BANKS, Instruction, VECTOR_BYTES};

use crate::Options;

/// The widest team that is picked unasked.
const MAX_WIDTH: usize = 512;
/// The widest without placement, and the least that a stage which is a loop asks for.
const LOOP_WIDTH: usize = 256;
/// The words that a thread holds at most, if the team can be made wider.
const BEST_WORDS: usize = 32;
/// The operations of one stage that a thread runs at most, if the team can be made wider.
const BEST_OPS: usize = 2048;
/// What starting a warp on a tile costs, in cycles.
const START: f32 = 8.0;

pub(crate) struct Plan<'a> {
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) width: usize,
    /// In a CUDA block, if its shared memory allows.
    pub(crate) threads: usize,
    /// For each stage, unless it is a loop.
    pub(crate) passes: Vec<Option<Rc<[Pass]>>>,
    /// The arrays in registers.
    pub(crate) layouts: FxHashMap<ArrayId, SharedLayout>,
    /// The arrays that are wholly or partly in shared memory.
    pub(crate) copies: FxHashMap<ArrayId, SharedCopy>,
}

/// Plans the program for arrays that start at multiples of `alignment`, and hands the plan to `then`.
/// `exps` stands in for the program's own.
pub(crate) fn with_plan<R>(
    program: &Program,
    exps: &mut Exps,
    options: &Options,
    alignment: usize,
    then: impl FnOnce(&Plan, &mut Exps) -> R,
) -> R {
    // Layouts deal out the bits of an index, so they need a power of two.
    if options.plain || options.width.is_some_and(|width| !width.is_power_of_two()) {
        let survey = Survey::new(program, exps, 0);
        let width = options.width.unwrap_or_else(|| widest_useful(&survey).min(LOOP_WIDTH));
        let found = Found { cost: 0.0, passes: vec![None; survey.stages.len()], layouts: FxHashMap::default() };
        return then(&Plan::new(&survey, width, found), exps);
    }
    let table_width = options.width.unwrap_or(LOOP_WIDTH);
    let direct = Survey::new(program, exps, table_width);
    let staged_program = tiles::staged(&direct, exps);
    let staged = staged_program.as_ref().map(|program| Survey::new(program, exps, table_width));
    let (pace, mut memo) = (Pace::of(&direct), Memo::default());
    let mut best: Option<(&Survey, usize, Found)> = None;
    for survey in std::iter::once(&direct).chain(&staged) {
        let mut search = Search::new(survey, exps, alignment, &mut memo);
        for width in options.width.map_or_else(|| widths(survey), |width| vec![width]) {
            let start = START * cost::warps(width);
            // The widest team whose cost is hidden wins, or else the cheapest.
            let to_beat = |&(_, chosen, ref found): &(_, usize, Found)| match width.cmp(&chosen) {
                Ordering::Greater => found.cost.max(pace.hidden_cost(width)),
                Ordering::Less if found.cost < pace.hidden_cost(chosen) => 0.0,
                _ => found.cost,
            };
            let budget = best.as_ref().map_or(f32::INFINITY, to_beat) - start;
            if let Some(found) = search.run(width, budget).filter(|found| found.cost < budget) {
                best = Some((survey, width, Found { cost: found.cost + start, ..found }));
            }
        }
    }
    let (survey, width, found) = best.expect("any stage can run forward, through shared memory");
    then(&Plan::new(survey, width, found), exps)
}

impl<'a> Plan<'a> {
    fn new(survey: &'a Survey<'a>, width: usize, Found { cost, passes, layouts }: Found) -> Self {
        let threads = Pace::of(survey).threads(width, cost);
        Self { copies: copies::plan(survey, &passes, &layouts), survey, width, threads, passes, layouts }
    }
}

/// The width past which no stage has work for more threads.
fn widest_useful(survey: &Survey) -> usize {
    let threads = |stage: &Stage| match stage.level {
        // A block has as many parts for its warps as it likes.
        Level::Warp => LOOP_WIDTH,
        _ => stage.count.min(MAX_WIDTH).next_power_of_two(),
    };
    survey.stages.iter().map(threads).max().unwrap_or(1)
}

/// The widths worth pricing, narrowest first. A narrow team needs fewer shuffles and barriers, but
/// too much work for each thread leaves too few threads to hide the latency of memory.
fn widths(survey: &Survey) -> Vec<usize> {
    let program = survey.program;
    let words = |array| {
        program.array(array).fields.iter().map(|ty| ty.size()).sum::<usize>() as f64 / BANK_BYTES as f64
    };
    let arrays = (0..program.arrays.len() as u32).map(ArrayId);
    let held =
        arrays.filter_map(|array| Some((survey.len(array)? as f64 * words(array)) as usize / BEST_WORDS));
    let worked = survey.stages.iter().map(|stage| match &stage.tabled {
        _ if stage.level == Level::Warp => WARP_SIZE * 4,
        Some(tabled) => {
            let most_words = tabled.accesses().map(|site| words(site.array)).fold(1.0, f64::max);
            let by_size = (stage.count as f64 * most_words) as usize / BEST_WORDS;
            by_size
                .max(stage.count * tabled.all.ops / BEST_OPS)
                .max(stage.count.div_ceil(MAX_SLOTS))
                .min(stage.count)
        }
        None => LOOP_WIDTH,
    });
    let widest = widest_useful(survey);
    let narrowest = held.chain(worked).max().unwrap_or(1).min(widest).next_power_of_two();
    (0..4).map(|doublings| narrowest << doublings).filter(|&width| width <= widest).collect()
}
