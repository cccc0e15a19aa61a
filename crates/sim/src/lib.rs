//! Runs SPMD-C on the CPU, and reports what a GPU would let pass in silence.
//!
//! A kernel is lowered once to a register code. Each thread runs that code on its own until it
//! waits for its group, so the lanes of a warp are never in step. A seed picks the order of threads
//! and of blocks. Races are found from the barriers that the threads passed, whatever that order.

mod block;
mod code;
mod global;
mod group;
mod history;
mod lower;
mod registers;
mod report;
mod request;
mod schedule;
mod scratch;
mod thread;

use obsidian_ir::Failure;
use obsidian_ir::spmd::Kernel;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::code::Program;
use crate::global::Globals;
pub use crate::report::{Report, ReportKind};

/// A kernel, ready to run.
pub struct Module {
    program: Result<Program, Report>,
}

/// Exactly the bytes of one array parameter.
pub enum Memory<'a> {
    /// An input.
    Read(&'a [u8]),
    /// An output or a mutable array.
    Write(&'a mut [u8]),
}

/// What a launch leaves besides its arrays.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The first check that failed.
    pub failure: Option<Failure>,
    /// A line for each `Print`, in the order that they ran.
    pub printed: Vec<String>,
}

/// What all the blocks of a launch share.
struct Grid<'a> {
    blocks: u32,
    scalars: &'a [u64],
    globals: Globals<'a>,
    outcome: Outcome,
    rng: ChaCha8Rng,
    /// How many turns in a row have ended in a poll.
    polls: usize,
}

impl Module {
    /// Prepares `kernel`. If it is not valid SPMD-C, every launch says so.
    pub fn new(kernel: &Kernel) -> Module {
        Module { program: lower::lower(kernel) }
    }

    /// Runs the kernel to its end. `arrays` and `scalars` follow its signature, and the same `seed`
    /// gives the same schedule.
    ///
    /// # Errors
    /// The first rule that the kernel breaks. The arrays then hold what was written until then.
    pub fn launch(
        &self,
        blocks: u32,
        arrays: &mut [Memory<'_>],
        scalars: &[u64],
        seed: u64,
    ) -> Result<Outcome, Report> {
        let program = self.program.as_ref().map_err(Report::clone)?;
        program.run(blocks, arrays, scalars, seed).map_err(|report| report.in_kernel(&program.name))
    }
}

impl Program {
    fn run(
        &self,
        blocks: u32,
        arrays: &mut [Memory<'_>],
        scalars: &[u64],
        seed: u64,
    ) -> Result<Outcome, Report> {
        Report::unless_equal("scalars", self.signature.scalars.len(), scalars.len())?;
        let globals = Globals::new(self, arrays)?;
        let mut grid = Grid {
            blocks,
            scalars,
            globals,
            outcome: Outcome::default(),
            rng: ChaCha8Rng::seed_from_u64(seed),
            polls: 0,
        };
        schedule::run(self, &mut grid)?;
        if blocks > 0 && grid.outcome.failure.is_none() {
            grid.globals.check_outputs()?;
        }
        Ok(grid.outcome)
    }
}
