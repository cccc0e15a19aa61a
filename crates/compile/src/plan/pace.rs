//! What limits a launch besides its instructions: the speed of memory, and how fast blocks start.
//!
//! Times are cycles of one multiprocessor, as in `cost`, and were measured on an H200.

use obsidian_ir::tree::{self, Level, Stmt, Storage};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ABSENT;
use super::survey::Survey;

const MEMORY_BYTES_PER_CYCLE: f32 = 18.0;
/// The GPU starts a block every 1.2 ns, which is 280 cycles for each multiprocessor. This leaves a margin.
const BLOCK_START: f32 = 350.0;
/// The threads in a CUDA block of several teams.
const PACKED_THREADS: [usize; 3] = [128, 256, 512];
/// A thread that moves fewer bytes than this has too few in flight.
const LEAST_THREAD_BYTES: usize = 64;
/// A cost adds up units that work side by side. It is this many times the cycles of a busy kernel.
const COST_PER_CYCLE: f32 = 2.5;
/// Up to this cost for each cycle of memory's, instructions take no time of their own.
const HIDDEN: f32 = 1.35;

/// The traffic of one tile.
pub(super) struct Pace {
    /// `None` if a tile has loops, which hide how much it moves.
    bytes: Option<usize>,
}

impl Pace {
    pub(super) fn of(survey: &Survey) -> Self {
        let program = survey.program;
        let mut has_loops =
            survey.stages.iter().any(|stage| stage.tabled.is_none() || stage.level == Level::Warp);
        tree::visit(&program.body, &mut |stmt| {
            has_loops |= matches!(stmt, Stmt::For { .. } | Stmt::Loop { .. })
        });
        let mut windows = FxHashMap::<_, FxHashSet<i64>>::default();
        for tabled in survey.stages.iter().filter_map(|stage| stage.tabled.as_ref()) {
            for site in tabled.accesses() {
                if let Storage::Param(param) = program.array(site.array).storage {
                    let present = site.elements.iter().filter(|&&offset| offset != ABSENT);
                    let elements = present.map(|&offset| site.start.wrapping_add(offset.into()));
                    windows.entry((param, site.base)).or_default().extend(elements);
                }
            }
        }
        let size = |param: usize| program.signature.arrays[param].element.size;
        let mut bytes = windows.iter().map(|(&(param, _), elements)| elements.len() * size(param)).sum();
        for stage in &survey.stages {
            tree::visit(stage.body, &mut |stmt| {
                if let Some(place) = stmt.place().filter(|place| program.is_mutable(place.array))
                    && let Storage::Param(param) = program.array(place.array).storage
                {
                    bytes += stage.count * size(param);
                }
            });
        }
        Self { bytes: (!has_loops).then_some(bytes) }
    }

    fn memory(&self) -> Option<f32> {
        self.bytes.map(|bytes| bytes as f32 / MEMORY_BYTES_PER_CYCLE)
    }

    /// The threads in a CUDA block, for teams of `width` that each cost `cost`. A narrow team shares its
    /// block with enough others to outlast the start of the next.
    pub(super) fn threads(&self, width: usize, cost: f32) -> usize {
        if width > obsidian_ir::WARP_SIZE || !width.is_power_of_two() {
            return width;
        }
        let tile = self.memory().map_or(f32::INFINITY, |memory| memory.max(cost / COST_PER_CYCLE));
        let outlasts = |threads: &usize| tile * (threads / width) as f32 > BLOCK_START;
        PACKED_THREADS.into_iter().find(outlasts).unwrap_or(PACKED_THREADS[2])
    }

    /// The cost below which teams of `width` only wait for memory. Then the widest is the fastest,
    /// since its threads hold fewer registers and more of them are resident.
    pub(super) fn hidden_cost(&self, width: usize) -> f32 {
        let is_fed = self.bytes.is_some_and(|bytes| bytes >= width * LEAST_THREAD_BYTES);
        let starts_in_time = |&memory: &f32| memory * (self.threads(width, 0.0) / width) as f32 > BLOCK_START;
        self.memory().filter(|memory| is_fed && starts_in_time(memory)).map_or(0.0, |memory| memory * HIDDEN)
    }
}
