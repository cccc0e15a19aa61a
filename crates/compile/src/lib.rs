//! The compiler of obsidian-gpu: from a program tree, through SPMD-C, to CUDA C.
//!
//! [`Proved::new`] makes the proofs, and [`Proved::compile`] runs the passes.

mod analysis;
mod barriers;
mod flow;
mod formula;
mod lower;
mod memory_map;
mod options;
mod plan;
mod print;
mod prove;
mod simplify;

use obsidian_ir::spmd::Kernel;
use obsidian_ir::{Error, ErrorKind, ExpId, Result, WARP_SIZE};

pub use options::{Options, Target};
pub use print::cuda;
pub use prove::Proved;

/// The threads in a CUDA block of several teams.
const PACKED_THREADS: usize = 128;

type Pass = fn(&mut Kernel);

/// The passes over SPMD-C, in order.
const PASSES: &[(&str, Pass)] = &[
    // First, so that nothing waits for an array that is never read.
    ("dead_code", simplify::remove_dead_code),
    ("barriers", barriers::run),
    // Lifetimes are counted between barriers, so those must be final by now.
    ("memory_map", memory_map::run),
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
}

impl Proved {
    pub fn compile(&self, options: &Options, target: &Target) -> Result<Compiled> {
        options.validate()?;
        let shared_bytes = target.shared_bytes.min(options.shared_bytes.unwrap_or(usize::MAX));
        let target = Target { loops: target.loops || options.blocks.is_some(), shared_bytes, ..*target };
        plan::with_plan(self.program(), &mut self.program().exps.clone(), options, |plan, exps| {
            let can_pack = plan.width <= WARP_SIZE && plan.width.is_power_of_two();
            let mut threads = if can_pack { PACKED_THREADS } else { plan.width };
            loop {
                let (mut kernel, tiles) = lower::run(plan, exps.clone(), threads, &target);
                validate(&kernel, "lower")?;
                for (name, pass) in PASSES {
                    pass(&mut kernel);
                    validate(&kernel, name)?;
                }
                match memory_map::check_limits(&kernel, &target) {
                    Ok(()) => return Ok(Compiled { cuda: cuda(&kernel), kernel, tiles }),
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
