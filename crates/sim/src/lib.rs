//! Runs SPMD-C on the CPU.

mod report;

use obsidian_ir::Failure;
use obsidian_ir::spmd::Kernel;

pub use report::{Report, ReportKind};

/// A kernel, ready to run.
pub struct Module {
    name: String,
}

/// Exactly the bytes of one array parameter.
pub enum Memory<'a> {
    Read(&'a [u8]),
    Write(&'a mut [u8]),
}

/// What a launch leaves besides its arrays.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub failure: Option<Failure>,
    pub printed: Vec<String>,
}

impl Module {
    pub fn new(kernel: &Kernel) -> Module {
        Module { name: kernel.name.clone() }
    }

    pub fn launch(&self, _: u32, _: &mut [Memory<'_>], _: &[u64], _: u64) -> Result<Outcome, Report> {
        Err(Report::new(ReportKind::Invalid, format!("the simulator has no interpreter to run `{}`", self.name)))
    }
}
