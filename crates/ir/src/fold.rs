//! Constructors that simplify as they build. No rule changes a bit of any result, and none drops a
//! check that is taken.
//!
//! Integer sums keep their constant outermost, so that `index + 3` and `index + 4` are seen to be
//! neighbours.

use crate::{AtomicOp, BinOp, ExpId, Exps, Node, Range, Ty, UnOp};

impl Exps {
    /// The simplest known expression with the value of `node`.
    pub fn add(&mut self, node: Node) -> ExpId {
        // First, since the evaluator has no cast to `Bool` and no arithmetic on half floats.
        match node {
            Node::Const(ty, bits) => return self.constant(ty, bits),
            Node::Cast(to, a) | Node::Bitcast(to, a) if self.ty(a) == to => return a,
            Node::Unary(_, a) | Node::Binary(_, a, _) | Node::MulAdd(a, ..) if self.ty(a).is_half() => {
                return self.through_f32(node);
            }
            _ => {}
        }
        if node.is_exact() && node.operands().iter().all(|&operand| self.as_const(operand).is_some()) {
            let bits = self.apply(node, |operand| self.range(operand).min);
            return self.constant(self.result_type(node), bits);
        }
        let node = self.canonical(node);
        if self.is_as_written && !matches!(node, Node::Check { .. }) {
            return self.intern(node);
        }
        let simpler = match node {
            Node::Const(..) | Node::Var(_) | Node::Read { .. } => None,
            Node::Check { condition, value } => (condition.holds == ExpId::TRUE).then_some(value),
            Node::Select(condition, a, b) => self.fold_select(condition, a, b),
            Node::Cast(to, a) => self.fold_cast(to, a),
            Node::Bitcast(to, a) => self.fold_bitcast(to, a),
            Node::Unary(op, a) => self.fold_unary(op, a),
            Node::Binary(op, a, b) => self.fold_binary(op, a, b),
            Node::MulAdd(..) => None,
        };
        simpler.unwrap_or_else(|| {
            let ty = self.result_type(node);
            let range = Range::of(self, node, ty);
            if range.min == range.max && self.can_drop(&node.operands()) && !matches!(node, Node::Check { .. })
            {
                self.constant(ty, range.min)
            } else {
                self.intern(node)
            }
        })
    }

    pub fn unary(&mut self, op: UnOp, a: ExpId) -> ExpId {
        self.add(Node::Unary(op, a))
    }

    pub fn binary(&mut self, op: BinOp, a: ExpId, b: ExpId) -> ExpId {
        self.add(Node::Binary(op, a, b))
    }

    /// `a op constant`.
    pub fn with_const(&mut self, op: BinOp, a: ExpId, constant: u64) -> ExpId {
        let b = self.constant(if op.is_shift() { Ty::U32 } else { self.ty(a) }, constant);
        self.binary(op, a, b)
    }

    pub fn cast(&mut self, to: Ty, a: ExpId) -> ExpId {
        self.add(Node::Cast(to, a))
    }

    pub fn select(&mut self, condition: ExpId, then: ExpId, otherwise: ExpId) -> ExpId {
        self.add(Node::Select(condition, then, otherwise))
    }

    pub fn not(&mut self, a: ExpId) -> ExpId {
        self.unary(UnOp::Not, a)
    }

    pub fn and(&mut self, a: ExpId, b: ExpId) -> ExpId {
        self.binary(BinOp::And, a, b)
    }

    pub fn or(&mut self, a: ExpId, b: ExpId) -> ExpId {
        self.binary(BinOp::Or, a, b)
    }

    /// What an atomic leaves in memory that held `old`, as an expression.
    pub fn atomic_result(&mut self, op: AtomicOp, old: ExpId, operands: &[ExpId]) -> ExpId {
        let (operand, zero) = (operands.first().copied().unwrap_or(old), self.constant(self.ty(old), 0));
        let (condition, then, otherwise) = match (op, op.combines_by()) {
            (_, Some(combine)) => return self.binary(combine, old, operand),
            (AtomicOp::CompareSwap, _) => (self.binary(BinOp::Eq, old, operand), operands[1], old),
            (AtomicOp::Increment, _) => {
                (self.binary(BinOp::Lt, old, operand), self.with_const(BinOp::Add, old, 1), zero)
            }
            (AtomicOp::Decrement, _) => {
                let less = self.with_const(BinOp::Sub, old, 1);
                (self.binary(BinOp::Lt, less, operand), less, operand)
            }
            _ => return operand,
        };
        self.select(condition, then, otherwise)
    }

    /// Splits an integer into a term and the constant added to it.
    pub fn peel_const(&mut self, exp: ExpId) -> (ExpId, u64) {
        match self.node(exp) {
            Node::Const(ty, bits) => (self.constant(ty, 0), bits),
            _ => self.operation_with_const(BinOp::Add, exp).unwrap_or((exp, 0)),
        }
    }

    /// Matches `a op constant`.
    pub fn operation_with_const(&self, op: BinOp, exp: ExpId) -> Option<(ExpId, u64)> {
        match self.node(exp) {
            Node::Binary(found, a, b) if found == op => Some((a, self.as_const(b)?)),
            _ => None,
        }
    }

    fn can_drop(&self, exps: &[ExpId]) -> bool {
        !exps.iter().any(|&exp| self.has_check(exp))
    }

    /// Orders operands that commute, constants last, and masks shift counts.
    fn canonical(&mut self, node: Node) -> Node {
        let rank = |exp| (self.as_const(exp).is_some(), exp);
        match node {
            Node::Binary(op, a, b) if op.commutes() && rank(b) < rank(a) => Node::Binary(op, b, a),
            Node::Binary(op, a, b) if op.is_shift() => {
                Node::Binary(op, a, self.with_const(BinOp::And, b, u64::from(self.ty(a).bits()) - 1))
            }
            _ => node,
        }
    }

    fn through_f32(&mut self, node: Node) -> ExpId {
        let ty = self.result_type(node);
        let widened = node.map(|operand| self.cast(Ty::F32, operand));
        let result = self.add(widened);
        self.cast(ty, result)
    }

    fn fold_select(&mut self, condition: ExpId, a: ExpId, b: ExpId) -> Option<ExpId> {
        match (self.node(condition), self.node(a), self.node(b)) {
            (Node::Const(_, bit), ..) => Some(if bit != 0 { a } else { b }),
            _ if a == b && self.can_drop(&[condition]) => Some(a),
            (Node::Unary(UnOp::Not, inverse), ..) => Some(self.select(inverse, b, a)),
            (_, Node::Select(inner, a, _), _) if inner == condition => Some(self.select(condition, a, b)),
            (_, _, Node::Select(inner, _, b)) if inner == condition => Some(self.select(condition, a, b)),
            _ if b == ExpId::FALSE && self.can_drop(&[a]) => Some(self.and(condition, a)),
            _ if a == ExpId::TRUE && self.can_drop(&[b]) => Some(self.or(condition, b)),
            _ => None,
        }
    }

    fn fold_cast(&mut self, to: Ty, a: ExpId) -> Option<ExpId> {
        let from = self.ty(a);
        if (from.is_half() || to.is_half()) && from != Ty::F32 && to != Ty::F32 {
            let single = self.cast(Ty::F32, a);
            return Some(self.cast(to, single));
        }
        match self.node(a) {
            Node::Cast(_, inner)
                if from.is_unsigned()
                    && self.ty(inner).is_unsigned()
                    && self.range(inner).max <= from.mask() =>
            {
                Some(self.cast(to, inner))
            }
            _ => None,
        }
    }

    fn fold_bitcast(&mut self, to: Ty, a: ExpId) -> Option<ExpId> {
        match self.node(a) {
            Node::Bitcast(_, inner) => Some(self.add(Node::Bitcast(to, inner))),
            _ => None,
        }
    }

    fn fold_unary(&mut self, op: UnOp, a: ExpId) -> Option<ExpId> {
        match (op, self.node(a)) {
            (UnOp::Not, Node::Unary(UnOp::Not, inner)) => Some(inner),
            (UnOp::Abs, _) if self.ty(a).is_unsigned() => Some(a),
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: BinOp, a: ExpId, b: ExpId) -> Option<ExpId> {
        use BinOp::*;
        // Two lanes that swap values each see both, in an order that does not matter.
        if let (Node::Select(c, x, y), Node::Select(d, y2, x2)) = (self.node(a), self.node(b))
            && op.commutes()
            && (c, x, y) == (d, x2, y2)
            && self.can_drop(&[c])
        {
            return Some(self.binary(op, x, y));
        }
        let ty = self.ty(a);
        if ty.is_float() {
            return None;
        }
        if let Some(constant) = self.as_const(b) {
            return self.fold_with_const(op, a, constant);
        }
        let droppable = self.can_drop(&[a, b]);
        let opposite = self.node(b) == Node::Unary(UnOp::Not, a);
        match op {
            And | Or | Min | Max if a == b => Some(a),
            Sub | Xor if a == b && droppable => Some(self.constant(ty, 0)),
            Eq | Le if a == b && droppable => Some(ExpId::TRUE),
            Ne | Lt if a == b && droppable => Some(ExpId::FALSE),
            And if opposite && droppable => Some(self.constant(ty, 0)),
            Or if opposite && droppable => Some(self.constant(ty, ty.mask())),
            // Between multiples of a power of two, less than that decides nothing. So the elements of
            // one vector have one guard.
            Lt if ty.is_unsigned() => {
                let (term, added) = self.peel_const(a);
                let zeros = self.range(term).zeros.min(self.range(b).zeros);
                let kept = added & u64::MAX.checked_shl(zeros).unwrap_or(0);
                (kept != added).then(|| {
                    let first = self.with_const(Add, term, kept);
                    self.binary(Lt, first, b)
                })
            }
            Add | Sub => {
                let (a, left) = self.operation_with_const(Add, a).unwrap_or((a, 0));
                let (b, right) = self.operation_with_const(Add, b).unwrap_or((b, 0));
                (left != 0 || right != 0).then(|| {
                    let terms = self.binary(op, a, b);
                    self.with_const(Add, terms, crate::eval::binary(op, ty, left, right))
                })
            }
            _ => None,
        }
    }

    fn fold_with_const(&mut self, op: BinOp, a: ExpId, k: u64) -> Option<ExpId> {
        use BinOp::*;
        let (ty, range) = (self.ty(a), self.range(a));
        let unsigned = ty.is_unsigned();
        let possible_bits = u64::MAX.checked_shr(range.max.leading_zeros()).unwrap_or(0)
            & u64::MAX.checked_shl(range.zeros).unwrap_or(0);
        match op {
            Add | Sub | Or | Xor | Shl | Shr if k == 0 => return Some(a),
            Mul | Div if k == 1 => return Some(a),
            Mul | And if k == 0 && self.can_drop(&[a]) => return Some(self.constant(ty, 0)),
            And if possible_bits & !k == 0 => return Some(a),
            Rem if unsigned && range.max < k => return Some(a),
            Min if unsigned && range.max <= k => return Some(a),
            Max if unsigned && range.min >= k => return Some(a),
            Sub => return Some(self.with_const(Add, a, k.wrapping_neg())),
            Shl if unsigned => return Some(self.with_const(Mul, a, 1 << k)),
            Div if unsigned && k.is_power_of_two() => return Some(self.with_const(Shr, a, k.ilog2().into())),
            Rem if unsigned && k.is_power_of_two() => return Some(self.with_const(And, a, k - 1)),
            // Low bits that carry nowhere are shifted out, so the elements of one vector share `i / 4`.
            Shr if unsigned => {
                let (term, added) = self.operation_with_const(Add, a)?;
                let kept = added & u64::MAX.checked_shl(self.range(term).zeros.min(k as u32)).unwrap_or(0);
                return (kept != added).then(|| {
                    let first = self.with_const(Add, term, kept);
                    self.with_const(Shr, first, k)
                });
            }
            Add | Mul | And | Or | Xor => {
                if let Some((inner, first)) = self.operation_with_const(op, a) {
                    return Some(self.with_const(op, inner, crate::eval::binary(op, ty, first, k)));
                }
            }
            _ => {}
        }
        let (term, added) = self.operation_with_const(Add, a).filter(|_| op == Mul)?;
        let scaled = self.with_const(Mul, term, k);
        Some(self.with_const(Add, scaled, added.wrapping_mul(k)))
    }
}
