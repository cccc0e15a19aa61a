//! The meaning of every scalar operation, on bits. Folding, index tables and the simulator all
//! call these functions. Each is total: integers wrap, shifts are masked and casts saturate.

use half::{bf16, f16};

use crate::{AtomicOp, BinOp, Ty, UnOp};

/// `op` of a value of type `ty`.
#[inline]
pub fn unary(op: UnOp, ty: Ty, a: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    macro_rules! float {
        ($method:ident) => {
            match ty {
                Ty::F32 => f32::from_bits(a as u32).$method().to_bits().into(),
                _ => f64::from_bits(a).$method().to_bits(),
            }
        };
    }
    let in_f64 = |f: fn(f64) -> f64| cast(Ty::F64, ty, f(f64::from_bits(cast(ty, Ty::F64, a))).to_bits());
    match op {
        UnOp::Neg if ty.is_float() => a ^ sign,
        UnOp::Abs if ty.is_float() => a & !sign,
        UnOp::Neg => a.wrapping_neg() & ty.mask(),
        UnOp::Abs if ty.is_signed() => ty.sign_extend(a).unsigned_abs(),
        UnOp::Abs => a,
        UnOp::Not => a ^ ty.mask(),
        UnOp::CountOnes => a.count_ones().into(),
        UnOp::LeadingZeros => (a.leading_zeros() + ty.bits() - 64).into(),
        UnOp::ReverseBits => a.reverse_bits() >> (64 - ty.bits()),
        UnOp::Sqrt => float!(sqrt),
        UnOp::Floor => float!(floor),
        UnOp::Ceil => float!(ceil),
        UnOp::Trunc => float!(trunc),
        UnOp::Round => float!(round),
        UnOp::Exp => float!(exp),
        UnOp::Exp2 => float!(exp2),
        UnOp::Ln => float!(ln),
        UnOp::Log2 => float!(log2),
        UnOp::Log10 => float!(log10),
        UnOp::Sin => float!(sin),
        UnOp::Cos => float!(cos),
        UnOp::Tan => float!(tan),
        UnOp::Asin => float!(asin),
        UnOp::Acos => float!(acos),
        UnOp::Atan => float!(atan),
        UnOp::Sinh => float!(sinh),
        UnOp::Cosh => float!(cosh),
        UnOp::Tanh => float!(tanh),
        // std's formulas for these three overflow, and lose digits near 1 and -1.
        UnOp::Asinh => in_f64(libm::asinh),
        UnOp::Acosh => in_f64(|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
        UnOp::Atanh => in_f64(libm::atanh),
    }
}

/// `op` of two values, the left of type `ty`.
#[inline(always)]
pub fn binary(op: BinOp, ty: Ty, a: u64, b: u64) -> u64 {
    match ty {
        Ty::F32 => binary_f32(op, f32::from_bits(a as u32), f32::from_bits(b as u32)),
        Ty::F64 => binary_f64(op, f64::from_bits(a), f64::from_bits(b)),
        _ => binary_integer(op, ty, a, b) & ty.mask(),
    }
}

#[inline(always)]
fn binary_integer(op: BinOp, ty: Ty, a: u64, b: u64) -> u64 {
    let signed = |bits| ty.sign_extend(bits);
    let less = |a, b| if ty.is_signed() { signed(a) < signed(b) } else { a < b };
    let count = b as u32 & (ty.bits() - 1);
    match op {
        BinOp::Add => a.wrapping_add(b),
        BinOp::Sub => a.wrapping_sub(b),
        BinOp::Mul => a.wrapping_mul(b),
        BinOp::Div | BinOp::Rem if b == 0 => 0,
        BinOp::Div if ty.is_signed() => signed(a).wrapping_div(signed(b)) as u64,
        BinOp::Rem if ty.is_signed() => signed(a).wrapping_rem(signed(b)) as u64,
        BinOp::Div => a / b,
        BinOp::Rem => a % b,
        BinOp::And => a & b,
        BinOp::Or => a | b,
        BinOp::Xor => a ^ b,
        BinOp::Shl => a << count,
        BinOp::Shr if ty.is_signed() => (signed(a) >> count) as u64,
        BinOp::Shr => a >> count,
        BinOp::Min => select(less(b, a).into(), b, a),
        BinOp::Max => select(less(a, b).into(), b, a),
        BinOp::Eq => (a == b).into(),
        BinOp::Ne => (a != b).into(),
        BinOp::Lt => less(a, b).into(),
        BinOp::Le => (!less(b, a)).into(),
        BinOp::Pow | BinOp::Atan2 => unreachable!("{op:?} of {ty}"),
    }
}

macro_rules! binary_float {
    ($name:ident, $float:ty) => {
        fn $name(op: BinOp, a: $float, b: $float) -> u64 {
            let value = match op {
                BinOp::Add => a + b,
                BinOp::Sub => a - b,
                BinOp::Mul => a * b,
                BinOp::Div => a / b,
                BinOp::Rem => a % b,
                // Rust lets either zero win. The GPU orders them.
                BinOp::Min if a == b => <$float>::from_bits(a.to_bits() | b.to_bits()),
                BinOp::Max if a == b => <$float>::from_bits(a.to_bits() & b.to_bits()),
                BinOp::Min | BinOp::Max if a.is_nan() => b,
                BinOp::Min | BinOp::Max if b.is_nan() => a,
                BinOp::Min => a.min(b),
                BinOp::Max => a.max(b),
                BinOp::Pow => a.powf(b),
                BinOp::Atan2 => a.atan2(b),
                BinOp::Eq => return (a == b).into(),
                BinOp::Ne => return (a != b).into(),
                BinOp::Lt => return (a < b).into(),
                BinOp::Le => return (a <= b).into(),
                BinOp::And | BinOp::Or | BinOp::Xor | BinOp::Shl | BinOp::Shr => {
                    unreachable!("{op:?} of a float")
                }
            };
            value.to_bits().into()
        }
    };
}
binary_float!(binary_f32, f32);
binary_float!(binary_f64, f64);

#[inline(always)]
pub fn select(condition: u64, then: u64, otherwise: u64) -> u64 {
    if condition != 0 { then } else { otherwise }
}

/// `a * b + c` with one rounding.
pub fn mul_add(ty: Ty, a: u64, b: u64, c: u64) -> u64 {
    if ty == Ty::F32 {
        let [a, b, c] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
        a.mul_add(b, c).to_bits().into()
    } else {
        f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits()
    }
}

/// Rust's `as`. Half floats convert through `f32`.
#[inline]
pub fn cast(from: Ty, to: Ty, a: u64) -> u64 {
    macro_rules! convert {
        ($value:expr) => {{
            let value = $value;
            match to {
                Ty::Bool => unreachable!("a cast to bool is a comparison"),
                Ty::U8 => (value as u8).into(),
                Ty::U16 => (value as u16).into(),
                Ty::U32 => (value as u32).into(),
                Ty::U64 => value as u64,
                Ty::I8 => (value as i8 as u8).into(),
                Ty::I16 => (value as i16 as u16).into(),
                Ty::I32 => (value as i32 as u32).into(),
                Ty::I64 => value as i64 as u64,
                Ty::F16 => f16::from_f32(value as f32).to_bits().into(),
                Ty::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
                Ty::F32 => (value as f32).to_bits().into(),
                Ty::F64 => (value as f64).to_bits(),
            }
        }};
    }
    match from {
        Ty::Bool | Ty::U8 | Ty::U16 | Ty::U32 | Ty::U64 => convert!(a),
        Ty::I8 | Ty::I16 | Ty::I32 | Ty::I64 => convert!(from.sign_extend(a)),
        Ty::F16 => convert!(f16::from_bits(a as u16).to_f32()),
        Ty::Bf16 => convert!(bf16::from_bits(a as u16).to_f32()),
        Ty::F32 => convert!(f32::from_bits(a as u32)),
        Ty::F64 => convert!(f64::from_bits(a)),
    }
}

/// What an atomic leaves in memory that held `old`.
pub fn atomic(op: AtomicOp, ty: Ty, old: u64, operands: &[u64]) -> u64 {
    let operand = if op == AtomicOp::Load { old } else { operands[0] };
    match (op, op.combines_by()) {
        (_, Some(combine)) if ty.is_half() => {
            cast(Ty::F32, ty, binary(combine, Ty::F32, cast(ty, Ty::F32, old), cast(ty, Ty::F32, operand)))
        }
        (_, Some(combine)) => binary(combine, ty, old, operand),
        (AtomicOp::Increment, _) => select((old < operand).into(), old + 1, 0),
        (AtomicOp::Decrement, _) => select((old == 0 || old > operand).into(), operand, old.wrapping_sub(1)),
        (AtomicOp::CompareSwap, _) => select((old == operand).into(), operands[1], old),
        _ => operand,
    }
}

/// A value as Rust prints it.
pub fn show(ty: Ty, bits: u64) -> String {
    match ty {
        Ty::Bool => (bits != 0).to_string(),
        Ty::F64 => format!("{:?}", f64::from_bits(bits)),
        _ if ty.is_float() => format!("{:?}", f32::from_bits(cast(ty, Ty::F32, bits) as u32)),
        _ if ty.is_signed() => ty.sign_extend(bits).to_string(),
        _ => bits.to_string(),
    }
}
