//! Stage programs: arrays that read earlier arrays, at every level.
//!
//! Every element is a `u32` between stages, and has a [`Format`] where it is stored. Arrays, scalars
//! and mutable arrays are each numbered in the order that they come into scope. None is empty.

mod collective;
mod direct;
mod generate;
mod kernel;
mod terms;
mod traced;

pub use kernel::RowProgram;

use collective::Collective;

use crate::dice::Dice;
use crate::format::Format;

/// The length of the global array that [`Stage::Tally`] adds to.
const TALLIES: usize = 5;

/// A kernel that runs `body` on each tile. Array 0 is the tile, and scalar 0 is its number.
#[derive(Debug)]
pub struct Program {
    input_len: usize,
    input_seed: u64,
    /// Of the input and the first output.
    format: Format,
    tile: usize,
    tiling: Tiling,
    /// Whether a tile goes to a thread instead of a block.
    per_thread: bool,
    /// How many results to keep, if not all.
    take: Option<usize>,
    /// Whether the results are unzipped into two outputs, with the reversed input as a third.
    more_outputs: bool,
    body: Body,
}

impl Program {
    fn input(&self) -> Vec<u32> {
        let mut dice = Dice::new(self.input_seed);
        (0..self.input_len).map(|_| dice.bits() as u32 & self.format.mask()).collect()
    }
}

/// A ragged last tile is filled with zeros.
#[derive(Clone, Copy, Debug)]
enum Tiling {
    Exact,
    Strided,
    Padded,
    /// `chunks`, each computed at its bounded length.
    Bounded,
}

#[derive(Clone, Debug)]
struct Body {
    stages: Vec<Stage>,
    result: Source,
}

/// Statements, and the scalar that they end in.
#[derive(Clone, Debug)]
struct Branch {
    stages: Vec<Stage>,
    result: Term,
}

#[derive(Clone, Debug)]
enum Stage {
    /// A new array, left fused.
    View(View),
    /// A new array.
    Compute(Source, Format),
    /// A new array: the first `len % (n + 1)` of `n` elements, reversed, computed and padded back.
    Bounded {
        array: usize,
        len: Term,
        pushed: bool,
    },
    /// A new array, from all `n` elements or from the first `prefix % n + 1`.
    Collective {
        kind: Collective,
        array: usize,
        prefix: Option<Term>,
    },
    /// A new scalar.
    Scalar(Term),
    /// A new mutable array.
    Shared(Source),
    /// A new array: a copy of a mutable one.
    Snapshot(usize),
    /// A new array, loaded from a mutable one.
    Load {
        mutable: usize,
        index: Index,
    },
    /// Where `guard` holds, mixes `value` into the element at `permutation`.
    Update {
        mutable: usize,
        permutation: Index,
        guard: Guard,
        value: Term,
    },
    Assign {
        mutable: usize,
        value: Term,
    },
    Atomic {
        mutable: usize,
        op: Op,
        count: usize,
        index: Index,
        value: Term,
    },
    /// Adds to the global array.
    Tally {
        count: usize,
        index: Index,
        value: Term,
    },
    /// A new scalar: the carry after `trips % 4` trips. The body's new scalars are the counter and the carry.
    Loop {
        form: LoopForm,
        trips: Term,
        body: Branch,
    },
    /// A new scalar.
    When {
        guard: Guard,
        then: Branch,
        otherwise: Branch,
    },
}

#[derive(Clone, Copy, Debug)]
enum LoopForm {
    Iterate,
    While,
    Fold,
    Break,
}

/// A pull array.
#[derive(Clone, Debug)]
enum View {
    FromFn(usize, Term),
    Rev(usize),
    Riffle(usize),
    Take(usize, usize),
    Skip(usize, usize),
    StepBy(usize, usize),
    Padded(usize, usize),
    Chain(usize, usize),
    Interleave(usize, usize),
    Zip(usize, usize, Op),
    Halves(usize, Op),
    EvensAndOdds(usize, Op),
    /// Rows of this length, transposed and flattened.
    Transpose(usize, usize),
    /// In groups of this length, mixes the last of the low half into the high half.
    Fan(usize, usize, Op),
    /// Each element, then its complement.
    Doubled(usize),
}

/// A push array.
#[derive(Clone, Debug)]
enum Source {
    Array(usize),
    Strided(usize, usize),
    Once(Term),
    /// Each step writes `writes` neighbouring positions, on one of two paths.
    Steps {
        len: usize,
        writes: usize,
        permutation: Index,
        guard: Guard,
        then: Term,
        otherwise: Term,
    },
    Scatter(Box<Source>, Index),
    Rev(Box<Source>),
    Take(Box<Source>, usize),
    Chain(Box<Source>, Box<Source>),
    /// Each element, then its complement.
    Doubled(Box<Source>),
    /// Runs `body` on each chunk, which is its new array. Its new scalar is the chunk's number. It sees
    /// no outer mutable array.
    Parts {
        array: usize,
        size: usize,
        runner: Runner,
        body: Box<Body>,
    },
}

#[derive(Clone, Copy, Debug)]
enum Runner {
    Threads,
    /// A block's warps. A smaller team uses its threads.
    Warps,
    Sequentially,
}

/// A function of a position. Outside any array the position is 0.
#[derive(Clone, Debug)]
enum Term {
    Literal(u32),
    Position,
    Scalar(usize),
    Read(usize, Index),
    Mix(Op, Box<[Term; 2]>),
    Select(Guard, Box<[Term; 2]>),
}

#[derive(Clone, Copy, Debug)]
enum Op {
    Add,
    Xor,
    Min,
    Max,
    And,
    Or,
    /// `x * 31 + (x >> 7) - y`, which does not commute. As an atomic it subtracts.
    Scramble,
}

#[derive(Clone, Debug)]
enum Guard {
    Below(Index, usize),
    Odd(Box<Term>),
}

/// Steps applied to a position, from left to right.
type Index = Vec<Step>;

#[derive(Clone, Debug)]
enum Step {
    Add(usize),
    Sub(usize),
    SubFrom(usize),
    Mul(usize),
    Div(usize),
    Rem(usize),
    Xor(usize),
    And(usize),
    /// `i ^ ((i & mask) >> 1)`.
    Gray(usize),
    SwapBits(usize, usize),
    Transpose {
        rows: usize,
        columns: usize,
    },
    AddTerm(Term),
}
