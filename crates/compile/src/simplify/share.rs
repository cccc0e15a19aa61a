//! Gives a variable to each expression that is used twice, or is too deep to read on one line.
//!
//! ```text
//! p[i * 4] = (a + b) * (a + b)    becomes    v = a + b; p[i * 4] = v * v
//! ```
//!
//! The variable is bound just before its first use, so nothing moves out of a branch or a loop.

use indexmap::IndexMap;
use obsidian_ir::spmd::{self, Kernel, Stmt};
use obsidian_ir::{ExpId, Exps, Node};
use rustc_hash::FxBuildHasher;

const MAX_DEPTH: u32 = 6;

pub(crate) fn share_expressions(kernel: &mut Kernel) {
    let mut uses = vec![0u32; kernel.exps.count()];
    let mut pending = Vec::new();
    spmd::visit(&kernel.body, &mut |stmt| pending.extend(stmt.exps().into_iter().copied()));
    while let Some(exp) = pending.pop() {
        uses[exp.index()] += 1;
        if uses[exp.index()] == 1 {
            pending.extend(kernel.exps.node(exp).operands());
        }
    }
    Sharing { exps: &mut kernel.exps, uses, available: IndexMap::default() }.list(&mut kernel.body);
}

struct Sharing<'a> {
    exps: &'a mut Exps,
    uses: Vec<u32>,
    /// What each expression has become in this scope, and how deep that is.
    available: IndexMap<ExpId, (ExpId, u32), FxBuildHasher>,
}

impl Sharing<'_> {
    fn list(&mut self, stmts: &mut Vec<Stmt>) {
        let outer = self.available.len();
        for mut stmt in std::mem::take(stmts) {
            stmt.exps_mut().into_iter().for_each(|exp| *exp = self.share(*exp, stmts));
            stmt.bodies_mut().into_iter().for_each(|body| self.list(body));
            stmts.push(stmt);
        }
        self.available.truncate(outer);
    }

    fn share(&mut self, root: ExpId, stmts: &mut Vec<Stmt>) -> ExpId {
        for exp in self.exps.reachable([root], |exp| self.available.contains_key(&exp)) {
            let node = self.exps.node(exp);
            let depth = node.operands().iter().map(|operand| self.available[operand].1 + 1).max().unwrap_or(0);
            let mut shared = (self.exps.add(node.map(|operand| self.available[&operand].0)), depth);
            // A cast or a negation of a variable is as short as a name for it.
            let is_trivial = node.is_leaf()
                || depth == 1 && matches!(node, Node::Cast(..) | Node::Unary(obsidian_ir::UnOp::Not, _));
            if !is_trivial && (self.uses[exp.index()] > 1 || depth >= MAX_DEPTH) {
                let var = self.exps.var_in(self.exps.ty(exp), self.exps.range(exp));
                stmts.push(Stmt::Let(var, shared.0));
                shared = (var.exp(), 0);
            }
            self.available.insert(exp, shared);
        }
        self.available[&root].0
    }
}
