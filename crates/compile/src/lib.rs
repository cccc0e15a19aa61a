//! The compiler of obsidian-gpu: from a program tree, through SPMD-C, to CUDA C.
//!
//! [`Proved::new`] makes the proofs, and [`Proved::compile`] runs the passes.

mod analysis;
mod barriers;
mod flow;
mod formula;
mod inspect;
mod limits;
mod lower;
mod memory_map;
mod options;
mod plan;
mod print;
mod prove;
mod simplify;
mod summary;

use obsidian_ir::spmd::Kernel;
use obsidian_ir::{Error, ErrorKind, ExpId, Exps, Result};

use lower::Lowered;
use plan::Plan;

pub use inspect::{BankConflicts, Compute, Placement, Reason, Report, passes};
pub use options::{Options, Target};
pub use print::cuda;
pub use prove::Proved;

/// Those of one multiprocessor, on every GPU since Turing.
const REGISTERS: usize = 1 << 16;

type Pass = fn(&mut Kernel);

/// The passes over SPMD-C, in order.
const PASSES: &[(&str, Pass)] = &[
    // First, so that nothing waits for an array that is never read.
    ("dead_code", simplify::remove_dead_code),
    ("barriers", barriers::run),
    // Lifetimes are counted between barriers, so those must be final by now.
    ("memory_map", memory_map::run),
    ("defer_stores", simplify::defer_stores),
    ("join_accesses", simplify::join_accesses),
    ("narrow_indices", simplify::narrow_indices),
    // Last, since a variable hides its expression from the other passes.
    ("share_expressions", simplify::share_expressions),
];

#[derive(Clone, Debug)]
pub struct Compiled {
    pub kernel: Kernel,
    pub cuda: String,
    /// How many teams the launch has work for, as an expression of the kernel's scalars.
    pub tiles: ExpId,
    /// Whether it takes a failure record.
    pub can_fail: bool,
}

impl Proved {
    pub fn compile(&self, options: &Options, target: &Target) -> Result<Compiled> {
        let print = |_: &Plan, _: &mut Exps, Lowered { kernel, tiles, .. }| Compiled {
            cuda: cuda(&kernel),
            can_fail: kernel.can_fail(),
            kernel,
            tiles,
        };
        let run = |planned_alignment| self.run_passes(options, target, planned_alignment, |_, _| {}, print);
        let aligned = Target::default().alignment;
        match run(target.alignment) {
            // The plan for unaligned arrays can need more shared memory, and any slice must work.
            Err(_) if target.alignment < aligned => run(aligned),
            result => result,
        }
    }

    /// Shows `after` the kernel as each pass leaves it, and hands the last to `finish`. The passes
    /// start again from `lower` if the teams of a block do not fit its shared memory.
    fn run_passes<R>(
        &self,
        options: &Options,
        target: &Target,
        planned_alignment: usize,
        mut after: impl FnMut(&str, &Kernel),
        finish: impl FnOnce(&Plan, &mut Exps, Lowered) -> R,
    ) -> Result<R> {
        options.validate()?;
        let shared_bytes = target.shared_bytes.min(options.shared_bytes.unwrap_or(usize::MAX));
        let target = Target { loops: target.loops || options.blocks.is_some(), shared_bytes, ..*target };
        let program = self.program();
        plan::with_plan(program, &mut program.exps.clone(), options, planned_alignment, |plan, exps| {
            let mut threads = plan.threads;
            loop {
                let mut lowered = lower::run(plan, exps.clone(), threads, &target);
                let kernel = &mut lowered.kernel;
                kernel.resident = options.registers.map(|most| (REGISTERS / most / threads).max(1));
                // The plan's tables now know expressions that lowering made, so those must keep their ids.
                exps.clone_from(&kernel.exps);
                validate(kernel, "lower")?;
                after("lower", kernel);
                for (name, pass) in PASSES {
                    pass(kernel);
                    validate(kernel, name)?;
                    after(name, kernel);
                }
                match limits::check(kernel, &target) {
                    Ok(()) => return Ok(finish(plan, exps, lowered)),
                    // Fewer teams in a block need less.
                    Err(_) if threads > plan.width => threads /= 2,
                    Err(error) => return Err(error),
                }
            }
        })
    }
}

fn validate(kernel: &Kernel, pass: &str) -> Result<()> {
    let blame = |error| Error::new(ErrorKind::Internal, format!("the pass `{pass}` broke the kernel: {error}"));
    if cfg!(debug_assertions) { kernel.validate().map_err(blame) } else { Ok(()) }
}
