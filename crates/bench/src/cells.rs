//! What is measured: the programs, their sizes and their bars.

use clap::ValueEnum;
use obsidian_bench::{reduce, scan, sort};
use obsidian_gpu::prelude::*;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub type TileKernel = Kernel<DynPull<Exp<u32>>, Array<u32>>;
type Program = fn(&mut Block, Pull<Exp<u32>>) -> Pull<Exp<u32>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suite {
    /// The textbook block programs.
    Blocks,
    /// The same programs, at sizes that nothing was tuned to.
    Wide,
}

/// What a program makes of each tile.
#[derive(Clone, Copy)]
pub enum Task {
    Sum,
    Scan,
    Sort,
}

impl Task {
    /// The task's name in `peers.cu`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Scan => "scan",
            Self::Sort => "sort",
        }
    }

    /// The name in `peers.cu` of the least work that the task needs.
    pub fn floor(self) -> &'static str {
        match self {
            Self::Sum => "read",
            Self::Scan | Self::Sort => "copy",
        }
    }
}

pub struct Job {
    pub name: &'static str,
    pub task: Task,
    program: Program,
}

const HALVING_SUM: Job = Job { name: "halving_sum", task: Task::Sum, program: reduce::halving_sum };
const SKLANSKY: Job = Job { name: "sklansky", task: Task::Scan, program: scan::sklansky };
const KOGGE_STONE: Job = Job { name: "kogge_stone", task: Task::Scan, program: scan::kogge_stone };
const BRENT_KUNG: Job = Job { name: "brent_kung", task: Task::Scan, program: scan::brent_kung };
const BITONIC: Job = Job { name: "bitonic", task: Task::Sort, program: sort::bitonic_pull };
const BITONIC_PUSH: Job = Job { name: "bitonic_push", task: Task::Sort, program: sort::bitonic_push };

pub struct Cell {
    pub suite: Suite,
    pub job: Job,
    pub tile: usize,
    /// The least ratio of the peer's time to ours that the project aims to hold.
    pub bar: Option<f64>,
}

const fn blocks(job: Job, tile: usize, bar: f64) -> Cell {
    Cell { suite: Suite::Blocks, job, tile, bar: Some(bar) }
}

/// An odd length must not lose to its peer. The others have no bar.
const fn wide(job: Job, tile: usize) -> Cell {
    Cell { suite: Suite::Wide, job, tile, bar: if tile % 2 == 1 { Some(1.0) } else { None } }
}

pub const CELLS: &[Cell] = &[
    blocks(HALVING_SUM, 1024, 0.97),
    blocks(HALVING_SUM, 4096, 0.97),
    blocks(SKLANSKY, 1024, 0.97),
    blocks(SKLANSKY, 4096, 1.05),
    blocks(KOGGE_STONE, 1024, 0.97),
    blocks(BRENT_KUNG, 1024, 0.97),
    blocks(BITONIC, 256, 2.0),
    blocks(BITONIC, 1024, 1.4),
    wide(HALVING_SUM, 32),
    wide(HALVING_SUM, 256),
    wide(HALVING_SUM, 16384),
    wide(SKLANSKY, 32),
    wide(SKLANSKY, 256),
    wide(KOGGE_STONE, 33),
    wide(KOGGE_STONE, 1000),
    wide(KOGGE_STONE, 1001),
    wide(KOGGE_STONE, 4096),
    wide(BRENT_KUNG, 4096),
    wide(BITONIC, 32),
    wide(BITONIC, 128),
    wide(BITONIC, 4096),
    wide(BITONIC_PUSH, 256),
    wide(BITONIC_PUSH, 1024),
];

impl Cell {
    /// The program on every tile of an array, as the examples run it.
    pub fn kernel(&self, options: Options) -> Result<TileKernel> {
        let Job { name, task, program } = self.job;
        Kernel::with_options(name, options, |xs: DynPull<Exp<u32>>| match task {
            Task::Sum => xs.chunks_padded(self.tile, 0).per_block(program),
            Task::Scan => xs.chunks_padded(self.tile, 0).per_block(program).take(xs.len()),
            Task::Sort => xs.chunks_padded(self.tile, u32::MAX).per_block(program).take(xs.len()),
        })
    }

    /// The right answer, in plain Rust.
    pub fn reference(&self, input: &[u32]) -> Vec<u32> {
        let each_tile = |update: fn(&mut [u32])| {
            let mut output: Vec<u32> = input.par_iter().copied().collect();
            output.par_chunks_mut(self.tile).for_each(update);
            output
        };
        match self.job.task {
            Task::Sum => {
                input.par_chunks(self.tile).map(|xs| xs.iter().copied().fold(0, u32::wrapping_add)).collect()
            }
            Task::Scan => each_tile(|xs| (1..xs.len()).for_each(|i| xs[i] = xs[i].wrapping_add(xs[i - 1]))),
            Task::Sort => each_tile(<[u32]>::sort_unstable),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn every_cell_agrees_with_its_reference_on_the_simulator() -> Result<()> {
        let device = Device::simulator();
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        for cell in CELLS {
            let input: Vec<u32> = (0..3 * cell.tile).map(|_| rng.random()).collect();
            for options in [Options::new(), Options::new().plain()] {
                let output = device.run(&cell.kernel(options)?, &device.upload(&input)?)?.to_vec()?;
                assert!(output == cell.reference(&input), "{} {} with {options:?}", cell.job.name, cell.tile);
            }
        }
        Ok(())
    }
}
