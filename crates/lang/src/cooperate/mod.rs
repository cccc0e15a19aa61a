//! The ways in which the blocks of one launch cooperate. None can deadlock, and none gives a result
//! that depends on the order in which blocks run. A kernel can use one of them, once.

mod chain;
mod exchange;
mod finish;

use obsidian_ir::tree::ArrayId;
use obsidian_ir::{Error, Role, Scratch, SourceLine};

pub use chain::Earlier;

use crate::kernel::declare_array_at;
use crate::{Exp, builder};

fn declare_scratch(kind: Scratch, words: Exp<usize>, line: SourceLine) -> ArrayId {
    if builder::with(|builder| builder.program.signature.scratch().is_some()) {
        let error = Error::build(line, "the blocks of this kernel already cooperate elsewhere");
        builder::refuse(error.help("exchange a tuple in one step, or use two kernels"));
    }
    declare_array_at::<Exp<u64>>(Role::Scratch(kind), words, line)
}
