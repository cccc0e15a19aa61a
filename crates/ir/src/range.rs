//! What is known of a value without running anything: bounds on its bits, and its alignment.

use crate::{BinOp, Exps, Node, Ty, UnOp};

/// The bits, read as an unsigned number, lie in `min..=max` and end in `zeros` zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub min: u64,
    pub max: u64,
    pub zeros: u32,
}

impl Range {
    pub fn full(ty: Ty) -> Self {
        Self::between(0, ty.mask())
    }

    pub fn below(count: u64) -> Self {
        Self::between(0, count.saturating_sub(1))
    }

    fn between(min: u64, max: u64) -> Self {
        Self { min, max, zeros: 0 }
    }

    pub(crate) fn of(exps: &Exps, node: Node, ty: Ty) -> Self {
        let range = Self::by_operands(exps, node, ty);
        // Otherwise a mask that the zeros make needless could be dropped, and leave the bound too high.
        Self { max: range.max & u64::MAX.checked_shl(range.zeros).unwrap_or(0), ..range }
    }

    fn by_operands(exps: &Exps, node: Node, ty: Ty) -> Self {
        match node {
            Node::Const(_, bits) => Self { min: bits, max: bits, zeros: bits.trailing_zeros() },
            Node::Var(var) => exps.range(var.exp()),
            Node::Check { value, .. } => exps.range(value),
            Node::Select(_, a, b) => {
                let (a, b) = (exps.range(a), exps.range(b));
                Self { min: a.min.min(b.min), max: a.max.max(b.max), zeros: a.zeros.min(b.zeros) }
            }
            Node::Cast(_, a) if ty.is_unsigned() && exps.ty(a).is_unsigned() => {
                let a = exps.range(a);
                if a.max <= ty.mask() { a } else { Self { zeros: a.zeros, ..Self::full(ty) } }
            }
            Node::Unary(UnOp::CountOnes | UnOp::LeadingZeros, a) => Self::between(0, exps.ty(a).bits().into()),
            Node::Binary(op, a, b) if exps.ty(a).is_unsigned() => {
                Self::binary(op, ty, exps.range(a), exps.range(b))
            }
            Node::Unary(..) | Node::Binary(..) | Node::Cast(..) | Node::Bitcast(..) => Self::full(ty),
            Node::MulAdd(..) | Node::Read { .. } => Self::full(ty),
        }
    }

    fn binary(op: BinOp, ty: Ty, a: Self, b: Self) -> Self {
        // Wrapping keeps the bounds in order only if both wrap equally often.
        let wrapped = |min: u128, max: u128| match min >> ty.bits() == max >> ty.bits() {
            true => Self::between(min as u64 & ty.mask(), max as u64 & ty.mask()),
            false => Self::full(ty),
        };
        let decided = |always: bool, never: bool| Self::between(always.into(), (!never).into());
        let [a_min, a_max, b_min, b_max] = [a.min, a.max, b.min, b.max].map(u128::from);
        let modulus = 1u128 << ty.bits();
        let any_bits = u64::MAX.checked_shr((a.max | b.max).leading_zeros()).unwrap_or(0);
        let apart = a.max < b.min || b.max < a.min;
        let bounds = match op {
            BinOp::Add => wrapped(a_min + b_min, a_max + b_max),
            BinOp::Sub => wrapped(modulus + a_min - b_max, modulus + a_max - b_min),
            BinOp::Mul => wrapped(a_min * b_min, a_max * b_max),
            BinOp::Div if b.min > 0 => Self::between(a.min / b.max, a.max / b.min),
            BinOp::Div => Self::between(0, a.max),
            BinOp::Rem => Self::between(0, a.max.min(b.max.saturating_sub(1))),
            BinOp::And => Self::between(0, a.max.min(b.max)),
            BinOp::Or => Self::between(a.min.max(b.min), any_bits),
            BinOp::Xor => Self::between(0, any_bits),
            BinOp::Shl => wrapped(a_min << b.min, a_max << b.max),
            BinOp::Shr => Self::between(a.min >> b.max, a.max >> b.min),
            BinOp::Min => Self::between(a.min.min(b.min), a.max.min(b.max)),
            BinOp::Max => Self::between(a.min.max(b.min), a.max.max(b.max)),
            BinOp::Eq => decided(false, apart),
            BinOp::Ne => decided(apart, false),
            BinOp::Lt => decided(a.max < b.min, a.min >= b.max),
            BinOp::Le => decided(a.max <= b.min, a.min > b.max),
            BinOp::Pow | BinOp::Atan2 => Self::full(ty),
        };
        let zeros = match op {
            BinOp::Add | BinOp::Sub | BinOp::Or | BinOp::Xor | BinOp::Min | BinOp::Max => a.zeros.min(b.zeros),
            BinOp::And => a.zeros.max(b.zeros),
            BinOp::Mul => a.zeros + b.zeros,
            BinOp::Shl => a.zeros + b.min as u32,
            BinOp::Shr => a.zeros.saturating_sub(b.max as u32),
            _ => 0,
        };
        Self { zeros: zeros.min(64), ..bounds }
    }
}
