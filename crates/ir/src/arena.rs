//! The arena of pure expressions.
//!
//! Equal expressions share one handle, and operands come before their users, so the order of
//! handles is an order of evaluation. Every expression is total: evaluating one that is not needed
//! is harmless. Nothing here recurses, so depth costs no stack.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::tree::ArrayId;
use crate::{BinOp, Condition, Range, Ty, UnOp, eval};

/// A handle to an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExpId(u32);

impl ExpId {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A leaf that gets its value from a statement or from the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(ExpId);

impl Var {
    pub fn exp(self) -> ExpId {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Const(Ty, u64),
    Var(Var),
    Unary(UnOp, ExpId),
    Binary(BinOp, ExpId, ExpId),
    /// Rust's `as`. A half float is cast only to and from `F32`.
    Cast(Ty, ExpId),
    /// The same bits, as another type of the same size.
    Bitcast(Ty, ExpId),
    /// The condition, then the two sides. Only the side that is chosen is *taken*.
    Select(ExpId, ExpId, ExpId),
    MulAdd(ExpId, ExpId, ExpId),
    /// A field of an input or a computed array, or zero out of range. Program tree only.
    Read {
        array: ArrayId,
        field: u32,
        ty: Ty,
        index: ExpId,
    },
    /// `value`; but if this node is taken and the condition fails, so does the launch. Program
    /// tree only.
    Check {
        condition: Condition,
        value: ExpId,
    },
}

impl Node {
    #[inline]
    pub fn operands(self) -> SmallVec<[ExpId; 4]> {
        // Every traced operation comes here, and `push` costs several times as much.
        let (mut all, mut count) = ([ExpId::FALSE; 4], 0);
        _ = self.map(|operand| {
            (all[count], count) = (operand, count + 1);
            operand
        });
        SmallVec::from_buf_and_len(all, count)
    }

    /// The same operation on other operands.
    #[inline]
    #[must_use]
    pub fn map(mut self, mut f: impl FnMut(ExpId) -> ExpId) -> Self {
        let mut replace = |operand: &mut ExpId| *operand = f(*operand);
        match &mut self {
            Node::Const(..) | Node::Var(_) => {}
            Node::Unary(_, a) | Node::Cast(_, a) | Node::Bitcast(_, a) | Node::Read { index: a, .. } => {
                replace(a)
            }
            Node::Binary(_, a, b) => {
                replace(a);
                replace(b);
            }
            Node::Select(a, b, c) | Node::MulAdd(a, b, c) => [a, b, c].into_iter().for_each(replace),
            Node::Check { condition, value } => {
                condition.exps_mut().into_iter().chain([value]).for_each(replace);
            }
        }
        self
    }

    pub fn is_leaf(self) -> bool {
        matches!(self, Node::Const(..) | Node::Var(_))
    }

    /// Whether the host can work the node out from its operands, to the bit.
    pub fn is_exact(self) -> bool {
        match self {
            Node::Var(_) | Node::Read { .. } | Node::Check { .. } => false,
            Node::Unary(op, _) => op.is_exact(),
            Node::Binary(op, ..) => op.is_exact(),
            Node::Const(..) | Node::Cast(..) | Node::Bitcast(..) | Node::Select(..) | Node::MulAdd(..) => true,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Facts {
    ty: Ty,
    range: Range,
    has_check: bool,
}

/// Most closures fit, so their arenas never grow.
const FIRST_CAPACITY: usize = 56;

#[derive(Clone, Debug)]
pub struct Exps {
    nodes: Vec<Node>,
    facts: Vec<Facts>,
    /// The handle of each node but the variables and the two of `bool`, which tell their own.
    handles: FxHashMap<Node, ExpId>,
    pub(crate) is_as_written: bool,
}

impl Default for Exps {
    fn default() -> Self {
        let mut exps = Self {
            nodes: Vec::with_capacity(FIRST_CAPACITY),
            facts: Vec::with_capacity(FIRST_CAPACITY),
            handles: FxHashMap::with_capacity_and_hasher(FIRST_CAPACITY, FxBuildHasher),
            is_as_written: false,
        };
        [0, 1].into_iter().for_each(|bits| exps.push(Node::Const(Ty::Bool, bits)));
        exps
    }
}

impl Hash for Exps {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nodes.hash(state);
        // All other facts follow from those of the variables.
        let vars = self.nodes.iter().zip(&self.facts).filter(|(node, _)| matches!(node, Node::Var(_)));
        vars.for_each(|(_, facts)| (facts.ty, facts.range).hash(state));
    }
}

impl Exps {
    /// Forgets every expression but the two of `bool`, and keeps the memory.
    pub fn clear(&mut self) {
        self.nodes.truncate(ExpId::TRUE.index() + 1);
        self.facts.truncate(self.nodes.len());
        // Clearing takes as long as the table is large, so one long closure must not slow all later ones.
        self.handles.clear();
        self.handles.shrink_to(4 * FIRST_CAPACITY);
    }

    /// From now on, [`Exps::add`] folds only constants, and checks that are sure to hold.
    pub fn keep_as_written(&mut self) {
        self.is_as_written = true;
    }

    /// The number of nodes. Every handle's index is less.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn node(&self, exp: ExpId) -> Node {
        self.nodes[exp.index()]
    }

    #[inline]
    pub fn ty(&self, exp: ExpId) -> Ty {
        self.facts[exp.index()].ty
    }

    pub fn range(&self, exp: ExpId) -> Range {
        self.facts[exp.index()].range
    }

    /// Whether a [`Node::Check`] is among the expression's parts.
    pub fn has_check(&self, exp: ExpId) -> bool {
        self.facts[exp.index()].has_check
    }

    #[inline]
    pub fn as_const(&self, exp: ExpId) -> Option<u64> {
        if let Node::Const(_, bits) = self.node(exp) { Some(bits) } else { None }
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> ExpId {
        self.intern(Node::Const(ty, bits & ty.mask()))
    }

    /// A `U64` constant, the type of indices and lengths.
    pub fn usize(&mut self, value: usize) -> ExpId {
        self.constant(Ty::U64, value as u64)
    }

    pub fn var(&mut self, ty: Ty) -> Var {
        self.var_in(ty, Range::full(ty))
    }

    /// A variable whose binder keeps it within `range`.
    pub fn var_in(&mut self, ty: Ty, range: Range) -> Var {
        let var = Var(ExpId(self.nodes.len() as u32));
        self.nodes.push(Node::Var(var));
        self.facts.push(Facts { ty, range, has_check: false });
        var
    }

    /// A variable for the counter of a loop over `0..count`.
    pub fn counter(&mut self, count: ExpId) -> Var {
        self.var_in(self.ty(count), Range::below(self.range(count).max))
    }

    /// Adds the node as it is. [`Exps::add`] folds it first.
    pub(crate) fn intern(&mut self, node: Node) -> ExpId {
        let next = ExpId(self.nodes.len() as u32);
        let exp = match node {
            Node::Const(Ty::Bool, bits) => ExpId(bits as u32),
            Node::Var(var) => var.exp(),
            _ => *self.handles.entry(node).or_insert(next),
        };
        if exp == next {
            self.push(node);
        }
        exp
    }

    fn push(&mut self, node: Node) {
        let ty = self.result_type(node);
        let has_check = matches!(node, Node::Check { .. })
            || node.operands().iter().any(|&operand| self.has_check(operand));
        self.facts.push(Facts { ty, range: Range::of(self, node, ty), has_check });
        self.nodes.push(node);
    }

    pub(crate) fn result_type(&self, node: Node) -> Ty {
        match node {
            Node::Const(ty, _) | Node::Cast(ty, _) | Node::Bitcast(ty, _) | Node::Read { ty, .. } => ty,
            Node::Var(var) => self.ty(var.exp()),
            Node::Unary(op, a) => op.result(self.ty(a)),
            Node::Binary(op, a, _) => op.result(self.ty(a)),
            Node::Select(_, a, _) | Node::MulAdd(a, ..) | Node::Check { value: a, .. } => self.ty(a),
        }
    }

    /// The value of an operation, given those of its operands. A check is not made.
    ///
    /// # Panics
    /// On a variable or a read, whose values only the caller can know.
    #[inline(always)]
    pub fn apply(&self, node: Node, value: impl Fn(ExpId) -> u64) -> u64 {
        match node {
            Node::Const(_, bits) => bits,
            Node::Unary(op, a) => eval::unary(op, self.ty(a), value(a)),
            Node::Binary(op, a, b) => eval::binary(op, self.ty(a), value(a), value(b)),
            Node::Cast(to, a) => eval::cast(self.ty(a), to, value(a)),
            Node::Bitcast(_, a) | Node::Check { value: a, .. } => value(a),
            Node::Select(c, a, b) => eval::select(value(c), value(a), value(b)),
            Node::MulAdd(a, b, c) => eval::mul_add(self.ty(a), value(a), value(b), value(c)),
            Node::Var(_) | Node::Read { .. } => unreachable!("{node:?} is not an operation"),
        }
    }

    /// Every handle, operands first.
    pub fn handles(&self) -> impl DoubleEndedIterator<Item = ExpId> + use<> {
        (0..self.nodes.len() as u32).map(ExpId)
    }

    /// Whether `roots` need each node. For most of an arena, it is faster than [`reachable`](Self::reachable).
    pub fn needed(&self, roots: impl IntoIterator<Item = ExpId>) -> Vec<bool> {
        let mut is_needed = vec![false; self.count()];
        roots.into_iter().for_each(|root| is_needed[root.index()] = true);
        for exp in self.handles().rev() {
            if is_needed[exp.index()] {
                self.node(exp).operands().iter().for_each(|operand| is_needed[operand.index()] = true);
            }
        }
        is_needed
    }

    /// Everything that `roots` need, operands first, short of the nodes that are `known`.
    pub fn reachable(
        &self,
        roots: impl IntoIterator<Item = ExpId>,
        mut known: impl FnMut(ExpId) -> bool,
    ) -> Vec<ExpId> {
        let mut pending: Vec<_> = roots.into_iter().collect();
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        while let Some(exp) = pending.pop() {
            if seen.insert(exp) && !known(exp) {
                found.push(exp);
                pending.extend(self.node(exp).operands());
            }
        }
        found.sort_unstable();
        found
    }

    /// Rebuilds `root` from the leaves up. `step` gets each old handle, and its node with the
    /// operands already rebuilt. `done` holds earlier results, and any substitutions.
    pub fn rewrite(
        &mut self,
        root: ExpId,
        done: &mut FxHashMap<ExpId, ExpId>,
        mut step: impl FnMut(&mut Self, ExpId, Node) -> ExpId,
    ) -> ExpId {
        for exp in self.reachable([root], |exp| done.contains_key(&exp)) {
            let node = self.node(exp).map(|operand| done[&operand]);
            let rebuilt = step(self, exp, node);
            done.insert(exp, rebuilt);
        }
        done[&root]
    }
}
