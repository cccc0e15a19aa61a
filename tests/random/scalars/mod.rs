//! Scalar programs: expression graphs over every type and every exact operation, on edge values.

mod direct;
mod generate;
mod traced;

pub use direct::{cast, is_nan};
pub use generate::edge_value;
use obsidian_gpu::prelude::*;
use obsidian_ir::{Ty, spmd};

use crate::dice::Dice;
use crate::seeds::Case;

const COLUMNS: usize = 6;
const OUTPUTS: usize = 12;
/// The rows in a tile.
const TILE: usize = 40;

type Rows = DynPull<[Exp<u64>; COLUMNS]>;

/// A kernel that maps each row of input bits to the bits of some nodes.
#[derive(Debug)]
pub struct Program {
    columns: [Ty; COLUMNS],
    /// For a column that is computed in its own type first: how to get from a row to the one it reads.
    moves: [Option<Move>; COLUMNS],
    input_seed: u64,
    /// Each node and its type. Operands are the numbers of earlier nodes.
    nodes: Vec<(Node, Ty)>,
    outputs: [usize; OUTPUTS],
}

/// `((i ^ flip) + shift) % TILE`.
#[derive(Clone, Copy, Debug)]
struct Move {
    flip: usize,
    shift: usize,
}

#[derive(Clone, Copy, Debug)]
enum Node {
    Column(usize),
    Literal(u64),
    /// The row's place in its tile, whose range the compiler knows.
    Position,
    Cast(usize),
    /// Between a float and its bits.
    Bitcast(usize),
    Select([usize; 3]),
    Compare(Comparison, [usize; 2]),
    Logic(Logic, [usize; 2]),
    /// The third operand is a `u32`, for shifts and rotations.
    Integer(IntegerOp, [usize; 3]),
    Count(Count, usize),
    Float(FloatOp, [usize; 3]),
}

macro_rules! operations {
    ($($name:ident { $($variant:ident),* })*) => {$(
        #[derive(Clone, Copy, Debug)]
        enum $name { $($variant),* }

        impl $name {
            const ALL: &[Self] = &[$(Self::$variant),*];
        }
    )*};
}

// Dividing an integer by zero is guarded, and gives the dividend.
operations! {
    Comparison { Eq, Ne, Lt, Le, Gt, Ge }
    Logic { And, Or, Xor, Not, AndThen, OrElse, Min, Max }
    IntegerOp {
        Add, Sub, Mul, Div, Rem, DivCeil, And, Or, Xor, Not, Shl, Shr, RotateLeft, RotateRight, ReverseBits, Min, Max,
        Cube, Neg, Abs, Signum
    }
    Count { Ones, LeadingZeros, TrailingZeros }
    FloatOp {
        Add, Sub, Mul, Div, Rem, MulAdd, Neg, Abs, Signum, Sqrt, Recip, Floor, Ceil, Trunc, Round, Fract, Min, Max,
        Minimum, Maximum
    }
}

/// Evaluates `$body` with `$T` as the Rust type of `$ty`, which must be of the given class.
macro_rules! with_type {
    (signed $ty:expr, $T:ident => $body:expr) => {
        with_type!($ty, $T => $body; I8 i8, I16 i16, I32 i32, I64 i64)
    };
    (integer $ty:expr, $T:ident => $body:expr) => {
        with_type!($ty, $T => $body; U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64)
    };
    (float $ty:expr, $T:ident => $body:expr) => {
        with_type!($ty, $T => $body; F16 f16, Bf16 bf16, F32 f32, F64 f64)
    };
    (number $ty:expr, $T:ident => $body:expr) => {
        if $ty.is_float() { with_type!(float $ty, $T => $body) } else { with_type!(integer $ty, $T => $body) }
    };
    (any $ty:expr, $T:ident => $body:expr) => {
        if $ty == Ty::Bool { with_type!($ty, $T => $body; Bool bool) } else { with_type!(number $ty, $T => $body) }
    };
    ($ty:expr, $T:ident => $body:expr; $($name:ident $type:ty),*) => {
        match $ty {
            $(Ty::$name => {
                type $T = $type;
                $body
            })*
            other => unreachable!("this operation on {other}"),
        }
    };
}
pub(crate) use with_type;

impl Program {
    fn rows(&self) -> Vec<[u64; COLUMNS]> {
        let mut dice = Dice::new(self.input_seed);
        (0..3 * TILE).map(|_| self.columns.map(|ty| generate::edge_value(&mut dice, ty))).collect()
    }

    fn kernel(&self, options: Options) -> Result<Kernel<Rows, Array<[u64; OUTPUTS]>>> {
        Kernel::with_options("scalars", options, |rows: Rows| {
            rows.chunks_exact(TILE).per_block(|b, tile| traced::tile(self, b, tile))
        })
    }

    fn ty(&self, node: usize) -> Ty {
        self.nodes[node].1
    }

    /// One list for each output, in which all NaNs are the same.
    fn by_output(&self, rows: Vec<[u64; OUTPUTS]>) -> Vec<Vec<u64>> {
        let canonical = |bits, ty| if direct::is_nan(ty, bits) { u64::MAX } else { bits };
        (0..OUTPUTS)
            .map(|k| rows.iter().map(|row| canonical(row[k], self.ty(self.outputs[k]))).collect())
            .collect()
    }
}

impl Case for Program {
    fn generate(dice: &mut Dice) -> Self {
        generate::generate(dice)
    }

    fn expected(&self) -> Vec<Vec<u64>> {
        let rows = self.rows();
        self.by_output(
            rows.chunks(TILE).flat_map(|tile| (0..TILE).map(|i| direct::row(self, i, tile))).collect(),
        )
    }

    fn run(&self, gpu: &Device, options: Options) -> Result<Vec<Vec<u64>>> {
        Ok(self.by_output(gpu.run(&self.kernel(options)?, &gpu.upload(&self.rows())?)?.to_vec()?))
    }

    fn spmd(&self, options: Options) -> Result<spmd::Kernel> {
        Ok(self.kernel(options)?.spmd().clone())
    }
}
