//! A scalar program, in the language.

use std::any::Any;

use obsidian_gpu::{Primitive, Signed};

use super::*;

/// An `Exp` of the node's type.
type Traced = Box<dyn Any>;

fn boxed<T: Primitive>(value: Exp<T>) -> Traced {
    Box::new(value)
}

struct Values(Vec<Traced>);

impl Values {
    fn get<T: Primitive>(&self, node: usize) -> Exp<T> {
        *self.0[node].downcast_ref().unwrap()
    }

    fn bits(&self, node: usize, ty: Ty) -> Exp<u64> {
        match ty {
            Ty::Bool => self.get::<bool>(node).cast(),
            _ if ty.is_float() => with_type!(float ty, T => self.get::<T>(node).to_bits().cast()),
            _ => with_type!(integer ty, T => self.get::<T>(node).cast::<u64>() & ty.mask()),
        }
    }
}

fn from_bits(ty: Ty, bits: Exp<u64>) -> Traced {
    match ty {
        Ty::Bool => boxed(bits.ne(0)),
        _ if ty.is_float() => {
            with_type!(float ty, T => boxed(Exp::<T>::from_bits(bits.cast::<<T as Number>::Bits>())))
        }
        _ => with_type!(integer ty, T => boxed(bits.cast::<T>())),
    }
}

/// From a row's position to its value.
type Column = Box<dyn Fn(Exp<usize>) -> Traced>;

pub fn tile(
    program: &Program,
    b: &mut Block,
    tile: Pull<[Exp<u64>; COLUMNS]>,
) -> Push<Block, [Exp<u64>; OUTPUTS]> {
    let columns: [Column; COLUMNS] = std::array::from_fn(|column| {
        let ty = program.columns[column];
        with_type!(any ty, T => {
            let mut values = tile.map(move |row| *from_bits(ty, row[column]).downcast::<Exp<T>>().unwrap());
            if let Some(Move { flip, shift }) = program.moves[column] {
                values = b.compute(values).gather(move |i| ((i ^ flip) + shift) % TILE);
            }
            Box::new(move |i| boxed(values.at(i))) as Column
        })
    });
    Pull::range(TILE).per_thread(|_, i| row(program, i, &columns))
}

fn row(program: &Program, position: Exp<usize>, columns: &[Column]) -> [Exp<u64>; OUTPUTS] {
    let mut values = Values(vec![]);
    for &(node, ty) in &program.nodes {
        values.0.push(match node {
            Node::Column(column) => columns[column](position),
            Node::Literal(bits) => with_type!(any ty, T => boxed(T::from_word(bits).into())),
            Node::Position => boxed(position.cast::<u64>()),
            Node::Cast(a) => with_type!(any program.ty(a), T => cast(values.get::<T>(a), ty)),
            Node::Bitcast(a) if ty.is_float() => from_bits(ty, values.bits(a, program.ty(a))),
            // Devices differ in the bits of the NaNs that they make.
            Node::Bitcast(a) => with_type!(float program.ty(a), T => {
                let x = values.get::<T>(a);
                boxed((!x.is_nan()).select(x.to_bits(), 0))
            }),
            Node::Select([condition, a, b]) => {
                with_type!(any ty, T => boxed(values.get::<bool>(condition).select(values.get::<T>(a), values.get::<T>(b))))
            }
            Node::Compare(op, operands) => {
                boxed(with_type!(any program.ty(operands[0]), T => compare(op, operands.map(|a| values.get::<T>(a)))))
            }
            Node::Logic(op, operands) => boxed(logic(op, operands.map(|a| values.get(a)))),
            Node::Integer(op @ (IntegerOp::Neg | IntegerOp::Abs | IntegerOp::Signum), [a, ..]) if ty.is_signed() => {
                with_type!(signed ty, T => boxed(signed(op, values.get::<T>(a))))
            }
            Node::Integer(op, [a, b, count]) => {
                with_type!(integer ty, T => boxed(integer::<T>(op, values.get(a), values.get(b), values.get(count))))
            }
            Node::Count(op, a) => boxed(with_type!(integer program.ty(a), T => match op {
                Count::Ones => values.get::<T>(a).count_ones(),
                Count::LeadingZeros => values.get::<T>(a).leading_zeros(),
                Count::TrailingZeros => values.get::<T>(a).trailing_zeros(),
            })),
            Node::Float(op, operands) => with_type!(float ty, T => boxed(float::<T>(op, operands.map(|a| values.get(a))))),
        });
    }
    program.outputs.map(|node| values.bits(node, program.ty(node)))
}

fn cast(value: Exp<impl Primitive>, to: Ty) -> Traced {
    with_type!(number to, T => boxed(value.cast::<T>()))
}

fn compare<T: Primitive>(op: Comparison, [a, b]: [Exp<T>; 2]) -> Exp<bool> {
    match op {
        Comparison::Eq => a.eq(b),
        Comparison::Ne => a.ne(b),
        Comparison::Lt => a.lt(b),
        Comparison::Le => a.le(b),
        Comparison::Gt => a.gt(b),
        Comparison::Ge => a.ge(b),
    }
}

fn logic(op: Logic, [a, b]: [Exp<bool>; 2]) -> Exp<bool> {
    match op {
        Logic::And => a & b,
        Logic::Or => a | b,
        Logic::Xor => a ^ b,
        Logic::Not => !a,
        Logic::AndThen => a.and(b),
        Logic::OrElse => a.or(b),
        Logic::Min => a.min(b),
        Logic::Max => a.max(b),
    }
}

fn signed<T: Signed>(op: IntegerOp, a: Exp<T>) -> Exp<T> {
    match op {
        IntegerOp::Neg => -a,
        IntegerOp::Abs => a.abs(),
        _ => a.signum(),
    }
}

fn integer<T: Integer>(op: IntegerOp, a: Exp<T>, b: Exp<T>, count: Exp<u32>) -> Exp<T> {
    match op {
        IntegerOp::Add => a + b,
        IntegerOp::Sub => a - b,
        IntegerOp::Mul => a * b,
        IntegerOp::Div => b.eq(T::ZERO).select(a, a / b),
        IntegerOp::Rem => b.ne(T::ZERO).select(a % b, a),
        IntegerOp::DivCeil => b.eq(T::ZERO).select(a, a.div_ceil(b)),
        IntegerOp::And => a & b,
        IntegerOp::Or => a | b,
        IntegerOp::Xor => a ^ b,
        IntegerOp::Not => !a,
        IntegerOp::Shl => a << count,
        IntegerOp::Shr => a >> count,
        IntegerOp::RotateLeft => a.rotate_left(count),
        IntegerOp::RotateRight => a.rotate_right(count),
        IntegerOp::ReverseBits => a.reverse_bits(),
        IntegerOp::Min => a.min(b),
        IntegerOp::Max => a.max(b),
        IntegerOp::Cube => a.pow(3),
        // Unsigned types lack these three, so they are spelled out.
        IntegerOp::Neg => Exp::from(T::ZERO) - a,
        IntegerOp::Abs => a.max(T::ZERO),
        IntegerOp::Signum => a.min(T::ONE),
    }
}

fn float<T: Float>(op: FloatOp, [a, b, c]: [Exp<T>; 3]) -> Exp<T> {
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
        FloatOp::Min => a.min(b),
        FloatOp::Max => a.max(b),
        FloatOp::Minimum => a.minimum(b),
        FloatOp::Maximum => a.maximum(b),
    }
}
