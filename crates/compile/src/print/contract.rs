//! What a caller must do to launch a kernel without the runtime, as a comment above its CUDA C.

use std::collections::BTreeSet;

use itertools::Itertools;
use obsidian_ir::spmd::{self, FAILURE_WORDS, Kernel, Stmt};
use obsidian_ir::{ArrayParam, Fault, MAX_LEN, Role};

use super::Printer;
use crate::{Compiled, Options};

impl Compiled {
    /// The CUDA C under its launch contract. It was compiled with `options`, and needs NVRTC's `flag`.
    pub fn export(&self, options: &Options, flag: &str) -> String {
        let Kernel { name, threads, team_width, shared_bytes, alignment, signature, faults, .. } = &self.kernel;
        let mut printer = Printer::new(&self.kernel);
        // This names the scalars.
        printer.params();
        let blocks = match threads / team_width {
            1 => printer.exp(self.tiles),
            teams => format!("({} + {}) / {teams}", printer.operand(self.tiles), teams - 1),
        };
        let blocks = options.blocks.map_or(blocks.clone(), |most| format!("min({blocks}, {most}ull)"));
        let mut lines = vec![
            "Launch contract. Nothing checks it, and a launch that breaks it can touch any memory.".into(),
            format!("Entry: {name}"),
            format!("Compile with: {flag}"),
            format!("Threads: {threads}"),
            format!("Shared bytes: {shared_bytes}"),
            format!("Blocks: {blocks}"),
            "Blocks and grid have one dimension. Launch nothing if there are no blocks.".into(),
            "The shared memory is dynamic; more than 49152 bytes need the function's attribute raised.".into(),
            format!(
                "Each array starts at a multiple of {alignment} bytes, and has at most {MAX_LEN} elements."
            ),
            "An array that is written overlaps no other.".into(),
            "Parameters, in order:".into(),
        ];
        lines.extend(
            signature.arrays.iter().enumerate().map(|(number, array)| printer.array_clause(number, array)),
        );
        lines.extend(signature.scalars.iter().enumerate().map(|(number, scalar)| {
            format!("  {}: {}", signature.scalar_name(number), self.kernel.exps.ty(scalar.exp()))
        }));
        if self.kernel.can_fail() {
            lines.push(format!("  failure: {FAILURE_WORDS} u64, zero at launch. Unless the first stays zero, the results are void:"));
            let mut used = BTreeSet::new();
            spmd::visit(&self.kernel.body, &mut |stmt| {
                if let Stmt::Fail { fault, .. } = stmt {
                    used.insert(fault.0 as usize);
                }
            });
            lines.extend(used.into_iter().map(|id| format!("    {} means {}", id + 1, describe(&faults[id]))));
        }
        for requirement in &signature.requirements {
            let fault = describe(&faults[requirement.fault.0 as usize]);
            lines.push(format!("Requires: {}, against {fault}", printer.exp(requirement.holds)));
        }
        format!("{}\n{}", lines.iter().map(|line| format!("// {line}\n")).join(""), self.cuda)
    }
}

impl Printer<'_> {
    fn array_clause(&mut self, number: usize, array: &ArrayParam) -> String {
        let usage = match array.role {
            Role::Input => "read",
            Role::Output => "written",
            Role::Mutable => "read and written",
            Role::Prefix => "written as far as the next array says",
            Role::Front => "written as far as the input goes",
            Role::Scratch(_) => "zero at launch",
        };
        let layout = match &array.element.fields[..] {
            [only] if only.ty.size() == array.element.size => only.ty.to_string(),
            fields => {
                let fields = fields.iter().map(|field| format!("{} at {}", field.ty, field.offset));
                format!("{} bytes ({})", array.element.size, fields.format(", "))
            }
        };
        format!("  {}: {usage}; elements of {layout}; length {}", array.role.name(number), self.exp(array.len))
    }
}

/// The user's text is quoted and escaped, so that it cannot leave the comment.
fn describe(Fault { kind, line }: &Fault) -> String {
    format!("{kind:?} at {:?}", line.to_string())
}
