//! The flat register code that threads run.

use obsidian_ir::spmd::{Buffer, BufferId};
use obsidian_ir::{AtomicOp, BinOp, FaultId, Signature, Ty, UnOp};

/// A register of one thread. It holds a value's bits.
pub type Reg = u32;

/// An index into [`Program::ops`].
pub type Pc = u32;

pub struct Program {
    pub name: String,
    pub signature: Signature,
    pub threads: usize,
    pub alignment: usize,
    pub buffers: Vec<Buffer>,
    pub shared_bytes: usize,
    /// The registers that each thread needs.
    pub registers: usize,
    /// Ends with [`Op::Finish`].
    pub ops: Vec<Op>,
}

/// A value that a thread gets from the launch.
#[derive(Clone, Copy)]
pub enum Parameter {
    Thread,
    Block,
    Blocks,
    Scalar(u32, Ty),
}

/// An operation's first register gets its result. Its type is that of its first operand.
pub enum Op {
    Const(Reg, u64),
    Parameter(Reg, Parameter),
    Copy(Reg, Reg),
    Unary(Reg, UnOp, Ty, Reg),
    Binary(Reg, BinOp, Ty, Reg, Reg),
    BinaryConst(Reg, BinOp, Ty, Reg, u64),
    /// From the first type to the second.
    Cast(Reg, Ty, Ty, Reg),
    Select(Reg, [Reg; 3]),
    MulAdd(Reg, Ty, [Reg; 3]),
    Jump(Pc),
    JumpUnless(Reg, Pc),
    /// The only jump that goes backwards.
    Repeat(Pc),
    Allocate(BufferId),
    Transfer(Box<Transfer>),
    Meet(Meeting),
    Fail(FaultId, [Reg; 2]),
    Print(Box<Line>),
    Finish,
}

/// A load, a store or an atomic.
pub struct Transfer {
    pub action: Action,
    pub buffer: BufferId,
    pub ty: Ty,
    pub index: Reg,
    pub offset: i64,
    pub guard: Option<Reg>,
    pub operands: Vec<Reg>,
    pub results: Vec<Reg>,
}

#[derive(Clone, Copy)]
pub enum Action {
    Load,
    Store,
    Atomic(AtomicOp),
}

/// A statement at which a thread waits for its group.
#[derive(Clone, Copy)]
pub struct Meeting {
    pub width: u16,
    /// `None` for a barrier.
    pub shuffle: Option<Shuffle>,
}

#[derive(Clone, Copy)]
pub struct Shuffle {
    pub into: Reg,
    pub value: Reg,
    pub source: Source,
}

/// The lane that a shuffle reads.
#[derive(Clone, Copy)]
pub enum Source {
    At(Reg),
    Xor(u32),
}

pub struct Line {
    pub texts: Vec<String>,
    pub values: Vec<(Ty, Reg)>,
}

impl Op {
    /// Calls `f` on every register that the operation reads or writes.
    pub fn for_each_register(&mut self, f: impl FnMut(&mut Reg)) {
        match self {
            Op::Const(a, _) | Op::Parameter(a, _) | Op::JumpUnless(a, _) => [a].into_iter().for_each(f),
            Op::Copy(a, b)
            | Op::Unary(a, _, _, b)
            | Op::BinaryConst(a, _, _, b, _)
            | Op::Cast(a, _, _, b)
            | Op::Fail(_, [a, b]) => [a, b].into_iter().for_each(f),
            Op::Binary(a, _, _, b, c) => [a, b, c].into_iter().for_each(f),
            Op::Select(a, operands) | Op::MulAdd(a, _, operands) => operands.iter_mut().chain([a]).for_each(f),
            Op::Transfer(transfer) => {
                let Transfer { index, guard, operands, results, .. } = &mut **transfer;
                [index].into_iter().chain(guard).chain(operands).chain(results).for_each(f);
            }
            Op::Meet(Meeting { shuffle: Some(Shuffle { into, value, source }), .. }) => match source {
                Source::At(lane) => [into, value, lane].into_iter().for_each(f),
                Source::Xor(_) => [into, value].into_iter().for_each(f),
            },
            Op::Print(line) => line.values.iter_mut().map(|(_, register)| register).for_each(f),
            Op::Meet(Meeting { shuffle: None, .. })
            | Op::Jump(_)
            | Op::Repeat(_)
            | Op::Allocate(_)
            | Op::Finish => {}
        }
    }
}
