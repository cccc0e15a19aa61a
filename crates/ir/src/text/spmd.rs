//! SPMD-C as text.

use super::{Printer, word};
use crate::ExpId;
use crate::spmd::{self, Access, Buffer, BufferId, Kernel, Lane, Shared, Stmt};

impl Kernel {
    /// The kernel as text. Unlike CUDA C, it suits a kernel that is still between passes.
    pub fn text(&self) -> String {
        let mut roots = Vec::new();
        spmd::visit(&self.body, &mut |stmt| roots.extend(stmt.exps().into_iter().copied()));
        let mut printer = Printer::new(&self.exps, &self.signature, &self.faults, roots);
        let builtins = [(self.thread, "thread"), (self.block, "block"), (self.blocks, "blocks")];
        printer.names.extend(builtins.map(|(var, name)| (var, name.into())));
        let Kernel { name, threads, team_width, shared_bytes, .. } = self;
        let head = format!("kernel {name}(threads = {threads}, team = {team_width}, sbase = {shared_bytes})");
        printer.block(head, |this| {
            this.params();
            this.spmd_list(self, &self.body);
        });
        printer.text
    }
}

impl Printer<'_> {
    fn spmd_list(&mut self, kernel: &Kernel, stmts: &[Stmt]) {
        stmts.iter().for_each(|stmt| self.spmd_stmt(kernel, stmt));
    }

    fn spmd_stmt(&mut self, kernel: &Kernel, stmt: &Stmt) {
        let line = match stmt {
            Stmt::Comment(heading) => format!("// {}", heading.text),
            Stmt::Let(var, value) => format!("let {} = {}", self.typed(&[*var]), self.exp(*value)),
            Stmt::Declare(var) => format!("var {}", self.typed(&[*var])),
            Stmt::Assign(var, value) => format!("{} = {}", self.name(*var), self.exp(*value)),
            Stmt::Allocate(buffer) => {
                format!("allocate {}: {}", self.buffer(kernel, *buffer), self.storage(kernel, *buffer))
            }
            Stmt::Load { into, from } => {
                format!("let {} = {}", self.typed(into), self.memory(kernel, *from, into.len()))
            }
            Stmt::Store { to, values } => {
                format!("{} = {}", self.memory(kernel, *to, values.len()), self.values(values))
            }
            Stmt::Atomic { old, op, at, operands } => {
                let (old, at) = (self.typed(&[*old]), self.memory(kernel, *at, 1));
                format!("let {old} = atomic_{}({at}, {})", word(op), self.values(operands))
            }
            Stmt::Shuffle { into, value, lane, width } => {
                let (into, value) = (self.typed(&[*into]), self.exp(*value));
                let lane = match *lane {
                    Lane::At(lane) => self.exp(lane),
                    Lane::Xor(flip) => format!("lane ^ {flip}"),
                };
                format!("let {into} = shuffle<{width}>({value}, {lane})")
            }
            Stmt::Barrier { width } => format!("barrier<{width}>"),
            Stmt::If { condition, then, otherwise } => {
                return self.branch(*condition, then, otherwise, |this, body| this.spmd_list(kernel, body));
            }
            Stmt::For { counter, start, end, step, .. } => {
                let [start, end, step] = [start, end, step].map(|&exp| self.operand(exp));
                format!("for {} in {start}..{end} step {step}", self.typed(&[*counter]))
            }
            Stmt::Loop { .. } => "loop".into(),
            Stmt::Break => "break".into(),
            Stmt::Fail { fault, shown } => format!("fail{} with {}", self.values(shown), self.fault(*fault)),
            Stmt::Print { texts, values } => self.print(texts, values),
        };
        let line = match stmt.access().filter(|access| access.guard != ExpId::TRUE) {
            Some(access) => format!("{line} when {}", self.exp(access.guard)),
            None => line,
        };
        match stmt.bodies().first() {
            Some(body) => self.block(line, |this| this.spmd_list(kernel, body)),
            None => self.line(line),
        }
    }

    fn buffer(&self, kernel: &Kernel, id: BufferId) -> String {
        match kernel.buffer(id) {
            Buffer::Global(param) => self.param(*param),
            Buffer::Shared(_) => format!("shared{}", id.0),
            Buffer::Local { .. } => format!("local{}", id.0),
        }
    }

    fn storage(&self, kernel: &Kernel, id: BufferId) -> String {
        match kernel.buffer(id) {
            Buffer::Global(param) => self.param(*param),
            Buffer::Local { ty, len, .. } => format!("[{ty}; {len}]"),
            Buffer::Shared(Shared { ty, len, width, offset, stride, line, .. }) => {
                let place = match (kernel.shared_bytes, stride) {
                    // There is no memory map yet.
                    (0, _) => String::new(),
                    (_, 0) => format!(" at sbase + {offset}"),
                    _ => format!(" at sbase + {offset} + thread / {width} * {stride}"),
                };
                format!("[{ty}; {len}]{place}  // {line}")
            }
        }
    }

    /// The memory of `count` neighbouring scalars.
    fn memory(&mut self, kernel: &Kernel, access: Access, count: usize) -> String {
        let index = match (self.exps.as_const(access.index), access.offset) {
            (Some(index), offset) => offset.wrapping_add_unsigned(index).to_string(),
            (None, 0) => self.exp(access.index),
            (None, offset @ ..0) => format!("{} - {}", self.operand(access.index), offset.unsigned_abs()),
            (None, offset) => format!("{} + {offset}", self.operand(access.index)),
        };
        let count = if count == 1 { String::new() } else { format!("; {count}") };
        format!("{}[{index}{count}]", self.buffer(kernel, access.buffer))
    }
}
