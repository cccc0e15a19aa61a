//! Which variables and expressions may be used at a point of a program. Both validators use it.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::{ExpId, Exps, Node, Ty, Var};

/// The expressions found valid so far, in order, so that leaving a scope forgets the newest.
#[derive(Default)]
pub(crate) struct Scope(IndexSet<ExpId, FxBuildHasher>);

impl Scope {
    pub(crate) fn bind(&mut self, vars: &[Var]) {
        self.0.extend(vars.iter().map(|var| var.exp()));
    }

    pub(crate) fn depth(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn leave(&mut self, depth: usize) {
        self.0.truncate(depth);
    }

    /// Finds a part of `exp` that is unbound, ill-typed or not `allowed`.
    pub(crate) fn find_invalid(
        &mut self,
        exps: &Exps,
        exp: ExpId,
        allowed: impl Fn(Node) -> bool,
    ) -> Option<Node> {
        let parts = exps.reachable([exp], |part| self.0.contains(&part));
        let invalid = parts
            .iter()
            .map(|&part| exps.node(part))
            .find(|&node| !is_well_typed(exps, node) || !allowed(node));
        self.0.extend(parts);
        invalid
    }
}

fn is_well_typed(exps: &Exps, node: Node) -> bool {
    let ty = |exp| exps.ty(exp);
    match node {
        Node::Var(_) => false,
        Node::Const(..) | Node::Unary(..) => true,
        Node::Cast(to, _) => to != Ty::Bool,
        Node::Bitcast(to, a) => to.bits() == ty(a).bits(),
        Node::Binary(op, a, b) => ty(b) == if op.is_shift() { Ty::U32 } else { ty(a) },
        Node::Select(condition, a, b) => ty(condition) == Ty::Bool && ty(a) == ty(b),
        Node::MulAdd(a, b, c) => ty(a).is_float() && ty(a) == ty(b) && ty(a) == ty(c),
        Node::Read { index, .. } => ty(index) == Ty::U64,
        Node::Check { condition, .. } => ty(condition.holds) == Ty::Bool,
    }
}
