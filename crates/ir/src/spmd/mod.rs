//! SPMD-C: the program that every thread of a one-dimensional grid runs.
//!
//! - A statement evaluates its expressions when it runs. They hold no `Read` and no `Check`.
//! - A variable lives to the end of the list that binds it. One that is assigned more than once
//!   on a path is read only as the whole right side of a `Let`, so no other expression ever
//!   changes its value within a scope.
//! - A *group* of width `w` is the threads of a block with one value of `thread / w`. It is either
//!   the whole block or a power of two up to 32. Every thread of a group must reach the same
//!   barrier or shuffle.
//! - A barrier orders its group's accesses to memory. A shuffle orders nothing.

mod validate;

use smallvec::{SmallVec, smallvec};

use crate::tree::accessors;
use crate::{AtomicOp, ExpId, Exps, Fault, FaultId, Signature, SourceLine, Ty, Var};

/// The failure record is this many `u64`, zero at launch. The first thread to fail leaves its
/// [`FaultId`] plus one in the first, and the numbers that it shows in the others.
pub const FAILURE_WORDS: usize = 3;

/// An index into [`Kernel::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub u32);

/// An array in `sbase`. Each group of `width` threads has its own, which starts at byte
/// `offset + thread / width * stride`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shared {
    pub ty: Ty,
    pub len: usize,
    pub width: usize,
    /// How many groups, from the first on, can use it. The others get no bytes.
    pub groups: usize,
    pub offset: usize,
    pub stride: usize,
    /// Whether an element can be written more than once after an `Allocate`.
    pub mutable: bool,
    pub line: SourceLine,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// An index into [`Signature::arrays`].
    Global(usize),
    Shared(Shared),
    /// An array that each thread has to itself.
    Local {
        ty: Ty,
        len: usize,
        line: SourceLine,
    },
}

/// Memory at `index + offset` scalars of type `ty` from the start of a buffer. The sum wraps in 64
/// bits. An access to several scalars is one instruction, and is aligned to their total size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub buffer: BufferId,
    pub ty: Ty,
    /// `U32` or `U64`.
    pub index: ExpId,
    pub offset: i64,
    /// Where this is false, memory is not touched and what is read is zero.
    pub guard: ExpId,
}

/// Which thread of its group a shuffle reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// This `U32`, modulo the width.
    At(ExpId),
    /// The thread's own number with these bits flipped.
    Xor(u32),
}

/// Says that the statements up to the next heading come from one stage of the plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Heading {
    pub stage: usize,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stmt {
    Comment(Heading),
    Let(Var, ExpId),
    /// A variable that can be assigned. It starts as zero.
    Declare(Var),
    Assign(Var, ExpId),
    /// Starts a life of a shared or local buffer: its contents are unwritten from here.
    Allocate(BufferId),
    /// Reads 1, 2, 4, 8 or 16 neighbouring scalars, 16 bytes at most.
    Load {
        into: Vec<Var>,
        from: Access,
    },
    Store {
        to: Access,
        values: Vec<ExpId>,
    },
    Atomic {
        old: Var,
        op: AtomicOp,
        at: Access,
        operands: Vec<ExpId>,
    },
    /// Gets `value` as another thread of the group evaluates it.
    Shuffle {
        into: Var,
        value: ExpId,
        lane: Lane,
        width: usize,
    },
    Barrier {
        width: usize,
    },
    If {
        condition: ExpId,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    /// `for (counter = start; counter < end; counter += step)`, in one unsigned type.
    For {
        counter: Var,
        start: ExpId,
        end: ExpId,
        step: ExpId,
        body: Vec<Stmt>,
    },
    /// Repeats until a `Break`.
    Loop {
        body: Vec<Stmt>,
    },
    /// Leaves the innermost `For` or `Loop`.
    Break,
    /// Fills the failure record, unless a thread has. The thread goes on.
    Fail {
        fault: FaultId,
        shown: [ExpId; 2],
    },
    /// One line: each value follows the text of the same number, and a last text ends it.
    Print {
        texts: Vec<String>,
        values: Vec<ExpId>,
    },
}

impl Stmt {
    accessors! {
        /// The expressions that the statement itself evaluates.
        exps, exps_mut -> ExpId, |stmt| match stmt {
            Stmt::Let(_, exp)
            | Stmt::Assign(_, exp)
            | Stmt::If { condition: exp, .. }
            | Stmt::Shuffle { value: exp, lane: Lane::Xor(_), .. } => smallvec![exp],
            Stmt::Shuffle { value, lane: Lane::At(lane), .. } => smallvec![value, lane],
            Stmt::Load { from: Access { index, guard, .. }, .. } => smallvec![index, guard],
            Stmt::Store { to: Access { index, guard, .. }, values }
            | Stmt::Atomic { at: Access { index, guard, .. }, operands: values, .. } => {
                [index, guard].into_iter().chain(values).collect()
            }
            Stmt::For { start, end, step, .. } => smallvec![start, end, step],
            Stmt::Fail { shown, .. } => IntoIterator::into_iter(shown).collect(),
            Stmt::Print { values, .. } => IntoIterator::into_iter(values).collect(),
            Stmt::Comment(_)
            | Stmt::Declare(_)
            | Stmt::Allocate(_)
            | Stmt::Barrier { .. }
            | Stmt::Loop { .. }
            | Stmt::Break => smallvec![],
        }
    }

    accessors! {
        /// The lists of statements directly inside.
        bodies, bodies_mut -> Vec<Stmt>, |stmt| match stmt {
            Stmt::For { body, .. } | Stmt::Loop { body } => smallvec![body],
            Stmt::If { then, otherwise, .. } => smallvec![then, otherwise],
            Stmt::Comment(_)
            | Stmt::Let(..)
            | Stmt::Declare(_)
            | Stmt::Assign(..)
            | Stmt::Allocate(_)
            | Stmt::Load { .. }
            | Stmt::Store { .. }
            | Stmt::Atomic { .. }
            | Stmt::Shuffle { .. }
            | Stmt::Barrier { .. }
            | Stmt::Break
            | Stmt::Fail { .. }
            | Stmt::Print { .. } => smallvec![],
        }
    }

    /// The variables that the statement binds, for its body or for what follows.
    pub fn binds(&self) -> &[Var] {
        match self {
            Stmt::Let(var, _)
            | Stmt::Declare(var)
            | Stmt::Atomic { old: var, .. }
            | Stmt::Shuffle { into: var, .. }
            | Stmt::For { counter: var, .. } => std::slice::from_ref(var),
            Stmt::Load { into, .. } => into,
            _ => &[],
        }
    }

    /// The memory that the statement touches.
    pub fn access(&self) -> Option<Access> {
        match self {
            Stmt::Load { from: access, .. }
            | Stmt::Store { to: access, .. }
            | Stmt::Atomic { at: access, .. } => Some(*access),
            _ => None,
        }
    }
}

/// Calls `f` on every statement, each before those inside it.
pub fn visit<'a>(stmts: &'a [Stmt], f: &mut impl FnMut(&'a Stmt)) {
    for stmt in stmts {
        f(stmt);
        stmt.bodies().into_iter().for_each(|body| visit(body, f));
    }
}

/// Calls `f` on `stmts` and then on every list inside it.
pub fn visit_lists(stmts: &mut Vec<Stmt>, f: &mut impl FnMut(&mut Vec<Stmt>)) {
    f(stmts);
    stmts.iter_mut().flat_map(Stmt::bodies_mut).for_each(|body| visit_lists(body, f));
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// A C identifier.
    pub name: String,
    pub exps: Exps,
    pub signature: Signature,
    pub faults: Vec<Fault>,
    /// The threads in a block.
    pub threads: usize,
    /// The threads that run one block program. A block holds `threads / team_width` teams.
    pub team_width: usize,
    /// How many blocks a processor must have registers for, if the user chose.
    pub resident: Option<usize>,
    /// `threadIdx.x`, `blockIdx.x` and `gridDim.x`, each a `U32`.
    pub thread: Var,
    pub block: Var,
    pub blocks: Var,
    /// Every global buffer starts at a multiple of this many bytes, or of its largest field.
    pub alignment: usize,
    pub buffers: Vec<Buffer>,
    /// The size of `sbase`.
    pub shared_bytes: usize,
    pub body: Vec<Stmt>,
}

impl Kernel {
    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0 as usize]
    }

    /// The number of statements, at any depth, that satisfy `test`.
    pub fn count(&self, test: impl Fn(&Stmt) -> bool) -> usize {
        let mut count = 0;
        visit(&self.body, &mut |stmt| count += usize::from(test(stmt)));
        count
    }

    /// Whether the kernel takes a failure record.
    pub fn can_fail(&self) -> bool {
        self.count(|stmt| matches!(stmt, Stmt::Fail { .. })) > 0
    }
}
