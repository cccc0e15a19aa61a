//! The scheduler of a launch's blocks.
//!
//! They start in a shuffled order. If they cooperate, a few run at once and some of those are
//! starved of turns. As on a GPU, a block starts only when there is room for it.

use rand::Rng;
use rand::seq::SliceRandom;

use crate::block::Block;
use crate::code::Program;
use crate::{Grid, Report, ReportKind};

const MAX_RESIDENT: usize = 6;
/// One block in `STARVED` gets one in `HUNGER` of the turns that are offered to it.
const STARVED: u32 = 4;
const HUNGER: u32 = 16;
/// For each thread of a block, far more polls in a row than starvation explains.
const MAX_POLLS: usize = 1 << 13;

pub fn run(program: &Program, grid: &mut Grid<'_>) -> Result<(), Report> {
    let mut waiting: Vec<u32> = (0..grid.blocks).collect();
    waiting.shuffle(&mut grid.rng);
    let cooperates = program.signature.scratch().is_some();
    let room = if cooperates { grid.rng.random_range(1..=MAX_RESIDENT) } else { 1 };
    let mut resident = Vec::new();
    loop {
        while resident.len() < room
            && let Some(number) = waiting.pop()
        {
            resident.push((Block::new(program, number), grid.rng.random_ratio(1, STARVED)));
        }
        if resident.is_empty() {
            return Ok(());
        }
        let chosen = grid.rng.random_range(0..resident.len());
        let (block, is_starved) = &mut resident[chosen];
        if *is_starved && !grid.rng.random_ratio(1, HUNGER) {
            continue;
        }
        if block.run(grid, program.threads)? {
            resident.swap_remove(chosen);
        } else if grid.polls > MAX_POLLS * program.threads {
            let message = format!("block {} waits for something that no running block publishes", block.number);
            return Err(Report::new(ReportKind::Deadlock, message));
        }
    }
}
