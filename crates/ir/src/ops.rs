//! The operations. [`crate::eval`] gives their meaning.

use crate::Ty;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnOp {
    Neg,
    Abs,
    /// Logical on `Bool`, bitwise on integers.
    Not,
    CountOnes,
    LeadingZeros,
    ReverseBits,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// Halves go away from zero.
    Round,
    Exp,
    Exp2,
    Ln,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
}

impl UnOp {
    pub fn result(self, operand: Ty) -> Ty {
        if matches!(self, UnOp::CountOnes | UnOp::LeadingZeros) { Ty::U32 } else { operand }
    }

    /// Whether the host and the device give the same bits. Only these are folded.
    pub fn is_exact(self) -> bool {
        use UnOp::*;
        matches!(
            self,
            Neg | Abs | Not | CountOnes | LeadingZeros | ReverseBits | Sqrt | Floor | Ceil | Trunc | Round
        )
    }
}

/// Both operands have one type, but for the count of a shift, which is a `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinOp {
    Add,
    Sub,
    Mul,
    /// An integer divided by zero is zero; a [`crate::Node::Check`] makes that an error.
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    /// Skips NaN, and takes -0 to be less than +0.
    Min,
    Max,
    Pow,
    Atan2,
    Eq,
    Ne,
    Lt,
    Le,
}

impl BinOp {
    pub fn is_comparison(self) -> bool {
        matches!(self, BinOp::Eq | BinOp::Ne | BinOp::Lt | BinOp::Le)
    }

    /// The operator of Rust and of C, unless it is a function there.
    pub fn symbol(self) -> Option<&'static str> {
        Some(match self {
            BinOp::Add => "+",
            BinOp::Sub => "-",
            BinOp::Mul => "*",
            BinOp::Div => "/",
            BinOp::Rem => "%",
            BinOp::And => "&",
            BinOp::Or => "|",
            BinOp::Xor => "^",
            BinOp::Shl => "<<",
            BinOp::Shr => ">>",
            BinOp::Eq => "==",
            BinOp::Ne => "!=",
            BinOp::Lt => "<",
            BinOp::Le => "<=",
            _ => return None,
        })
    }

    pub fn is_shift(self) -> bool {
        matches!(self, BinOp::Shl | BinOp::Shr)
    }

    pub fn commutes(self) -> bool {
        use BinOp::*;
        matches!(self, Add | Mul | And | Or | Xor | Min | Max | Eq | Ne)
    }

    pub fn result(self, left: Ty) -> Ty {
        if self.is_comparison() { Ty::Bool } else { left }
    }

    /// Whether the host and the device give the same bits. Only these are folded.
    pub fn is_exact(self) -> bool {
        !matches!(self, BinOp::Pow | BinOp::Atan2)
    }
}

/// A relaxed read-modify-write of one scalar of 4 or 8 bytes, or of 2 for `Add` on a float and for
/// `CompareSwap`. Each yields the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Swap,
    /// `old >= operand ? 0 : old + 1`, on `U32`.
    Increment,
    /// `old == 0 || old > operand ? operand : old - 1`, on `U32`.
    Decrement,
    /// Two operands: stores the second if the bits equal the first's.
    CompareSwap,
    /// No operand: leaves the value as it is.
    Load,
}

impl AtomicOp {
    /// The operation that joins the old value and the operand, if one does.
    pub fn combines_by(self) -> Option<BinOp> {
        match self {
            AtomicOp::Add => Some(BinOp::Add),
            AtomicOp::Min => Some(BinOp::Min),
            AtomicOp::Max => Some(BinOp::Max),
            AtomicOp::And => Some(BinOp::And),
            AtomicOp::Or => Some(BinOp::Or),
            AtomicOp::Xor => Some(BinOp::Xor),
            AtomicOp::Swap | AtomicOp::Increment | AtomicOp::Decrement => None,
            AtomicOp::CompareSwap | AtomicOp::Load => None,
        }
    }
}
