//! Removes what cannot affect global memory, a failure or a printed line: unused loads, shuffles and
//! variables, arrays that are never read, and accesses whose guard is false.

use obsidian_ir::spmd::{Buffer, BufferId, Kernel, Stmt};
use obsidian_ir::{ExpId, Exps};
use rustc_hash::FxHashSet;

pub(crate) fn remove_dead_code(kernel: &mut Kernel) {
    let globals = (0..).zip(&kernel.buffers).filter(|(_, buffer)| matches!(buffer, Buffer::Global(_)));
    let mut live = Live {
        exps: &kernel.exps,
        values: vec![false; kernel.exps.count()],
        buffers: globals.map(|(id, _)| BufferId(id)).collect(),
        has_grown: true,
    };
    // Going backwards finds nearly everything at once. Only loops need another round.
    while std::mem::take(&mut live.has_grown) {
        live.mark_list(&kernel.body, false);
    }
    live.sweep(&mut kernel.body);
}

struct Live<'a> {
    exps: &'a Exps,
    values: Vec<bool>,
    buffers: FxHashSet<BufferId>,
    has_grown: bool,
}

impl Live<'_> {
    /// Whether a statement with no body matters by itself.
    fn matters(&self, stmt: &Stmt) -> bool {
        let is_used = stmt.binds().iter().any(|var| self.values[var.exp().index()]);
        match stmt {
            Stmt::Store { to, .. } => to.guard != ExpId::FALSE && self.buffers.contains(&to.buffer),
            Stmt::Atomic { at, .. } => is_used || self.buffers.contains(&at.buffer),
            Stmt::Allocate(buffer) => self.buffers.contains(buffer),
            Stmt::Assign(var, _) => self.values[var.exp().index()],
            Stmt::Fail { .. } | Stmt::Print { .. } | Stmt::Break => true,
            _ => is_used,
        }
    }

    /// Marks what the statements need, and says whether any of them matters.
    fn mark_list(&mut self, stmts: &[Stmt], in_loop: bool) -> bool {
        let mut any = false;
        for stmt in stmts.iter().rev() {
            let in_loop = in_loop || matches!(stmt, Stmt::For { .. } | Stmt::Loop { .. });
            let inner = stmt.bodies().into_iter().filter(|body| self.mark_list(body, in_loop)).count();
            if inner > 0 || stmt.bodies().is_empty() && self.matters(stmt) {
                any = true;
                let mut is_new = stmt.access().is_some_and(|access| self.buffers.insert(access.buffer));
                let mut pending: Vec<_> = stmt.exps().into_iter().copied().collect();
                while let Some(exp) = pending.pop() {
                    if !std::mem::replace(&mut self.values[exp.index()], true) {
                        is_new = true;
                        pending.extend(self.exps.node(exp).operands());
                    }
                }
                self.has_grown |= is_new && in_loop;
            }
        }
        any
    }

    /// Says whether anything that matters is left.
    fn sweep(&self, stmts: &mut Vec<Stmt>) -> bool {
        let mut any = false;
        stmts.retain_mut(|stmt| {
            let inner =
                stmt.bodies_mut().into_iter().map(|body| self.sweep(body)).filter(|&matters| matters).count();
            let matters = inner > 0 || stmt.bodies().is_empty() && self.matters(stmt);
            any |= matters;
            matters || matches!(stmt, Stmt::Barrier { .. } | Stmt::Comment(_))
        });
        any
    }
}
