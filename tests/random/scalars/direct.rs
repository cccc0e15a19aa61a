//! What a scalar program means, by std's own operations. A value is held as its bits.

use obsidian_gpu::Primitive;

use super::*;

pub fn row(program: &Program, position: usize, tile: &[[u64; COLUMNS]]) -> [u64; OUTPUTS] {
    let mut values: Vec<u64> = vec![];
    for &(node, ty) in &program.nodes {
        let value = |node: usize| values[node];
        values.push(match node {
            Node::Column(column) => {
                let moved =
                    program.moves[column].map(|Move { flip, shift }| ((position ^ flip) + shift) % TILE);
                tile[moved.unwrap_or(position)][column]
            }
            Node::Literal(bits) => bits,
            Node::Position => position as u64,
            Node::Cast(a) => cast(program.ty(a), ty, value(a)),
            Node::Bitcast(a) if is_nan(program.ty(a), value(a)) => 0,
            Node::Bitcast(a) => value(a),
            Node::Select([condition, a, b]) => value(if value(condition) == 1 { a } else { b }),
            Node::Compare(op, operands) => {
                with_type!(any program.ty(operands[0]), T => compare(op, operands.map(value).map(T::from_word)))
                    .into()
            }
            Node::Logic(op, operands) => logic(op, operands.map(value).map(bool::from_word)).into(),
            Node::Integer(op, operands) => integer(op, ty, operands.map(value)),
            Node::Count(op, a) => with_type!(integer program.ty(a), T => match op {
                Count::Ones => T::from_word(value(a)).count_ones(),
                Count::LeadingZeros => T::from_word(value(a)).leading_zeros(),
                Count::TrailingZeros => T::from_word(value(a)).trailing_zeros(),
            })
            .into(),
            Node::Float(op, operands) if ty == Ty::F64 => {
                in_f64(op, operands.map(value).map(f64::from_bits)).to_bits()
            }
            Node::Float(op, operands) => narrow(ty, in_f32(op, operands.map(|a| widen(ty, value(a))))),
        });
    }
    program.outputs.map(|node| values[node])
}

pub fn is_nan(ty: Ty, bits: u64) -> bool {
    ty.is_float() && with_type!(float ty, T => T::from_word(bits).is_nan())
}

/// A float of at most 32 bits, as an `f32`.
fn widen(ty: Ty, bits: u64) -> f32 {
    match ty {
        Ty::F16 => f16::from_word(bits).to_f32(),
        Ty::Bf16 => bf16::from_word(bits).to_f32(),
        _ => f32::from_word(bits),
    }
}

fn narrow(ty: Ty, value: f32) -> u64 {
    match ty {
        Ty::F16 => f16::from_f32(value).to_word(),
        Ty::Bf16 => bf16::from_f32(value).to_word(),
        _ => value.to_word(),
    }
}

#[allow(clippy::unnecessary_cast, reason = "one of the types is the same as the source's")]
pub fn cast(from: Ty, to: Ty, bits: u64) -> u64 {
    macro_rules! convert {
        ($value:expr) => {
            match to {
                Ty::F64 => ($value as f64).to_word(),
                _ if to.is_float() => narrow(to, $value as f32),
                _ => with_type!(integer to, To => ($value as To).to_word()),
            }
        };
    }
    match from {
        Ty::Bool => convert!(bits),
        Ty::F64 => convert!(f64::from_bits(bits)),
        _ if from.is_float() => convert!(widen(from, bits)),
        _ => with_type!(integer from, From => convert!(From::from_word(bits))),
    }
}

fn compare<T: PartialOrd>(op: Comparison, [a, b]: [T; 2]) -> bool {
    match op {
        Comparison::Eq => a == b,
        Comparison::Ne => a != b,
        Comparison::Lt => a < b,
        Comparison::Le => a <= b,
        Comparison::Gt => a > b,
        Comparison::Ge => a >= b,
    }
}

fn logic(op: Logic, [a, b]: [bool; 2]) -> bool {
    match op {
        Logic::And | Logic::AndThen | Logic::Min => a && b,
        Logic::Or | Logic::OrElse | Logic::Max => a || b,
        Logic::Xor => a != b,
        Logic::Not => !a,
    }
}

fn integer(op: IntegerOp, ty: Ty, [a, b, count]: [u64; 3]) -> u64 {
    with_type!(integer ty, T => {
        let (a, b, count) = (T::from_word(a), T::from_word(b), count as u32);
        let (wide_a, wide_b) = (i128::from(a), i128::from(b));
        match op {
            IntegerOp::Add => a.wrapping_add(b),
            IntegerOp::Sub => a.wrapping_sub(b),
            IntegerOp::Mul => a.wrapping_mul(b),
            IntegerOp::Div | IntegerOp::Rem | IntegerOp::DivCeil if b == 0 => a,
            IntegerOp::Div => a.wrapping_div(b),
            IntegerOp::Rem => a.wrapping_rem(b),
            IntegerOp::DivCeil => -(-wide_a * wide_b.signum()).div_euclid(wide_b.abs()) as T,
            IntegerOp::And => a & b,
            IntegerOp::Or => a | b,
            IntegerOp::Xor => a ^ b,
            IntegerOp::Not => !a,
            IntegerOp::Shl => a.wrapping_shl(count),
            IntegerOp::Shr => a.wrapping_shr(count),
            IntegerOp::RotateLeft => a.rotate_left(count),
            IntegerOp::RotateRight => a.rotate_right(count),
            IntegerOp::ReverseBits => a.reverse_bits(),
            IntegerOp::Min => a.min(b),
            IntegerOp::Max => a.max(b),
            IntegerOp::Cube => a.wrapping_pow(3),
            IntegerOp::Neg => a.wrapping_neg(),
            IntegerOp::Abs => wide_a.unsigned_abs() as T,
            IntegerOp::Signum => wide_a.signum() as T,
        }
        .to_word()
    })
}

macro_rules! float {
    ($name:ident, $float:ty) => {
        fn $name(op: FloatOp, [a, b, c]: [$float; 3]) -> $float {
            match op {
                FloatOp::Add => a + b,
                FloatOp::Sub => a - b,
                FloatOp::Mul => a * b,
                FloatOp::Div => a / b,
                FloatOp::Rem => a % b,
                FloatOp::MulAdd => a.mul_add(b, c),
                FloatOp::Neg => -a,
                FloatOp::Abs => a.abs(),
                FloatOp::Signum => a.signum(),
                FloatOp::Sqrt => a.sqrt(),
                FloatOp::Recip => a.recip(),
                FloatOp::Floor => a.floor(),
                FloatOp::Ceil => a.ceil(),
                FloatOp::Trunc => a.trunc(),
                FloatOp::Round => a.round(),
                FloatOp::Fract => a.fract(),
                FloatOp::Min | FloatOp::Max if a.is_nan() => b,
                FloatOp::Min | FloatOp::Max if b.is_nan() => a,
                FloatOp::Minimum | FloatOp::Maximum if a.is_nan() || b.is_nan() => <$float>::NAN,
                FloatOp::Min | FloatOp::Minimum => std::cmp::min_by(a, b, <$float>::total_cmp),
                FloatOp::Max | FloatOp::Maximum => std::cmp::max_by(a, b, <$float>::total_cmp),
            }
        }
    };
}
float!(in_f32, f32);
float!(in_f64, f64);
