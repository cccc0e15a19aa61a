//! What is measured: the programs, their sizes and their bars.

use itertools::iproduct;
use obsidian_bench::{reduce, scan, sort};
use obsidian_gpu::prelude::*;

use super::task::{Task, bins};
use crate::cells::{Cell, Suite, Work};
use crate::peers::{Peer, Peers};

pub type TileKernel = Kernel<DynPull<Exp<u32>>, Array<u32>>;
type Program = fn(&mut Block, Pull<Exp<u32>>) -> Pull<Exp<u32>>;

#[derive(Clone, Copy)]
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

const fn collective(task: Task, program: Program) -> Job {
    Job { name: task.name(), task, program }
}

const COLLECTIVES: [Job; 10] = [
    collective(Task::Reduce, |b, xs| Pull::once(b.reduce(xs, |x, y| (x & 1).eq(1).select(x - y, x + y)))),
    collective(Task::Sum, |b, xs| Pull::once(b.sum(xs))),
    collective(Task::Min, |b, xs| Pull::once(b.min(xs))),
    collective(Task::Max, |b, xs| Pull::once(b.max(xs))),
    collective(Task::Argmax, |b, xs| Pull::once(b.argmax(xs).cast::<u32>())),
    collective(Task::Scan, |b, xs| b.scan(xs, |x, y| x + y)),
    collective(Task::ExclusiveScan, |b, xs| b.exclusive_scan(xs, 0, |x, y| x + y)),
    collective(Task::Sort, |b, xs| b.sort(xs)),
    collective(Task::Compact, |b, xs| b.compact(xs, |x| (x & 1).eq(1)).padded(xs.len(), 0)),
    collective(Task::Histogram, |b, xs| {
        let bins = bins(xs.len());
        b.histogram(xs.map(move |x| x % bins as u32), bins)
    }),
];

#[derive(Clone, Copy)]
pub struct Case {
    suite: Suite,
    pub job: Job,
    pub tile: usize,
}

type Bar = Option<f64>;

const fn blocks(job: Job, tile: usize, bar: f64) -> (Case, Bar) {
    (Case { suite: Suite::Blocks, job, tile }, Some(bar))
}

/// An odd length must not lose to its peer. The others have no bar.
const fn wide(job: Job, tile: usize) -> (Case, Bar) {
    (Case { suite: Suite::Wide, job, tile }, if tile % 2 == 1 { Some(1.0) } else { None })
}

const TEXTBOOK: [(Case, Bar); 23] = [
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

pub fn cells() -> impl Iterator<Item = Cell> {
    let collectives = iproduct!(COLLECTIVES, [32, 256, 1000, 1024, 4096])
        .map(|(job, tile)| (Case { suite: Suite::Collectives, job, tile }, Some(0.97)));
    TEXTBOOK.into_iter().chain(collectives).map(|(case, bar)| Cell {
        suite: case.suite,
        job: case.job.name.into(),
        size: case.tile.to_string(),
        bar,
        work: Work::Tiles(case),
    })
}

impl Case {
    pub fn peers<'a>(&self, peers: &'a Peers) -> anyhow::Result<Vec<&'a Peer>> {
        peers.find(self.job.task.name(), self.tile)
    }

    /// The program on every tile of an array. The textbook ones take any length, as in the examples.
    pub fn kernel(&self, options: Options) -> Result<TileKernel> {
        let Job { name, task, program } = self.job;
        Kernel::with_options(name, options, |xs: DynPull<Exp<u32>>| match task {
            _ if self.suite == Suite::Collectives => xs.chunks_exact(self.tile).per_block(program),
            Task::Sum => xs.chunks_padded(self.tile, 0).per_block(program),
            Task::Sort => xs.chunks_padded(self.tile, u32::MAX).per_block(program).take(xs.len()),
            _ => xs.chunks_padded(self.tile, 0).per_block(program).take(xs.len()),
        })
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
        for cell in cells() {
            let Work::Tiles(case) = cell.work else { panic!("{cell} has no tiles") };
            let input: Vec<u32> = (0..3 * case.tile).map(|_| rng.random()).collect();
            let mut expected = Vec::new();
            case.job.task.reference(case.tile, &input, &mut expected);
            for options in [Options::new(), Options::new().plain()] {
                let output = device.run(&case.kernel(options)?, &device.upload(&input)?)?.to_vec()?;
                assert!(output == expected, "{cell} with {options:?}");
            }
        }
        Ok(())
    }
}
