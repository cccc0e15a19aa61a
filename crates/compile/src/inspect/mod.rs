//! Tells what the compiler made of a program. Each question compiles it again, so a kernel that
//! nobody asks about pays nothing.
//!
//! `steps` reads from the plan how data moves, and `census` and `banks` count in the finished
//! SPMD-C. `explain` joins them into a [`Report`], and `diagram` draws them.

mod banks;
mod census;
mod diagram;
mod explain;
mod report;
mod steps;

use itertools::Itertools;
use obsidian_ir::tree::{ArrayId, Program};
use obsidian_ir::{Error, ErrorKind, Exps, Result, spmd};

pub use report::{BankConflicts, Compute, Placement, Reason, Report};

use crate::lower::Lowered;
use crate::plan::{Plan, Survey};
use crate::{Options, PASSES, Proved, Target};
use census::Census;
use steps::Step;

/// The width for which index tables are made when the plan has none.
const TABLE_WIDTH: usize = 256;

/// Everything that is known of one compiled kernel.
struct Inspection<'a> {
    plan: &'a Plan<'a>,
    /// The program as it was planned, with any tiles that the plan added.
    program: &'a Program,
    /// How many of its arrays the user made.
    own_arrays: usize,
    kernel: &'a spmd::Kernel,
    /// Why there is no placement, if there is none.
    unplaced: Option<Reason>,
    census: Census,
    steps: Vec<Step>,
}

/// The passes, in order. The first two leave a program tree, and the others SPMD-C.
pub fn passes() -> impl Iterator<Item = &'static str> {
    ["prove", "plan", "lower"].into_iter().chain(PASSES.iter().map(|(name, _)| *name))
}

impl Proved {
    /// What the kernel costs, and where each of its arrays is.
    pub fn report(&self, options: &Options, target: &Target) -> Result<Report> {
        self.inspect(options, target, |inspection, _| inspection.report())
    }

    /// The data flow and the memory map, as SVG.
    pub fn diagram(&self, options: &Options, target: &Target) -> Result<String> {
        self.inspect(options, target, |inspection, _| diagram::draw(inspection))
    }

    /// The program as one of the [`passes`] leaves it.
    pub fn text_after(&self, pass: &str, options: &Options, target: &Target) -> Result<String> {
        match pass {
            "prove" => Ok(self.program().text(&self.program().exps, &|_| String::new())),
            "plan" => self.inspect(options, target, |inspection, exps| {
                let numbers = inspection.numbers();
                let note = |array: ArrayId| format!(", #{}: {}", numbers[&array], inspection.place(array).0);
                format!("// a team of {}\n{}", inspection.plan.width, inspection.program.text(exps, &note))
            }),
            _ if passes().any(|name| name == pass) => {
                let mut text = String::new();
                let keep = |name: &str, kernel: &spmd::Kernel| {
                    if name == pass {
                        text = kernel.text();
                    }
                };
                self.run_passes(options, target, target.alignment, keep, |_, _, _| ())?;
                Ok(text)
            }
            _ => Err(Error::new(ErrorKind::Argument, format!("there is no pass named {pass:?}"))
                .help(format!("the passes are {}", passes().join(", ")))),
        }
    }

    fn inspect<R>(
        &self,
        options: &Options,
        target: &Target,
        then: impl FnOnce(&Inspection, &Exps) -> R,
    ) -> Result<R> {
        let finish = |plan: &Plan, exps: &mut Exps, lowered: Lowered| {
            let program = plan.survey.program;
            let odd_width = (!plan.width.is_power_of_two()).then_some(Reason::OddWidth);
            let unplaced = options.plain.then_some(Reason::PlainMode).or(odd_width);
            let tables = unplaced.map(|_| Survey::new(program, exps, TABLE_WIDTH));
            let census = Census::new(&lowered);
            let steps = steps::find(plan, tables.as_ref().unwrap_or(plan.survey), &census);
            let (own_arrays, kernel) = (self.program().arrays.len(), &lowered.kernel);
            then(&Inspection { plan, program, own_arrays, kernel, unplaced, census, steps }, exps)
        };
        self.run_passes(options, target, target.alignment, |_, _| {}, finish)
    }
}

/// `1 shuffle`, `2 shuffles`.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
