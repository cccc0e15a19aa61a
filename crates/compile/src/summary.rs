//! What a GPU needs of a compiled kernel, as text that a later process can read instead of compiling.

use std::hash::{Hash, Hasher};

use itertools::Itertools;
use obsidian_ir::spmd::Kernel;
use obsidian_ir::tree::Program;

use crate::{Compiled, Options, Proved, Target, lower};

impl Compiled {
    /// A line of numbers, and then the CUDA C.
    pub fn summary(&self) -> String {
        let Kernel { threads, team_width, shared_bytes, .. } = self.kernel;
        format!("{threads} {team_width} {shared_bytes} {}\n{}", u8::from(self.can_fail), self.cuda)
    }
}

impl Proved {
    /// Hashes all that [`compile`](Proved::compile) depends on, this compiler included, alike in every process.
    pub fn identify(&self, options: &Options, target: &Target, state: &mut impl Hasher) {
        let Program { name, exps, signature, arrays, body, line: _, faults: _ } = self.program();
        (env!("SOURCE_HASH"), options, target, name, exps, signature, arrays, body).hash(state);
    }

    /// What [`compile`](Proved::compile) gave for `target`, from its [`summary`](Compiled::summary). The
    /// kernel has no body, so it is of no use to the simulator.
    pub fn recall(&self, target: &Target, summary: &str) -> Option<Compiled> {
        let (numbers, cuda) = summary.split_once('\n')?;
        let (threads, team_width, shared_bytes, can_fail) =
            numbers.split(' ').map_while(|number| number.parse().ok()).collect_tuple()?;
        let program = self.program();
        let (kernel, tiles) = lower::blank(program, program.exps.clone(), [threads, team_width], target);
        Some(Compiled {
            kernel: Kernel { shared_bytes, ..kernel },
            cuda: cuda.into(),
            tiles,
            can_fail: can_fail == 1,
        })
    }
}
