//! The program tree: what teams compute, with no word on how many threads they have.
//!
//! - Every statement has a level. The body of a program is at [`Level::Grid`].
//!   [`Stmt::Distribute`] goes one level down and [`Stmt::ForAll`] goes to the thread.
//! - A statement takes its expressions when it runs. Above the thread they have one value for the
//!   whole team.
//! - A computed array is written once between its `Allocate` and its `Sync`, and only read after.
//!   Inputs never change. So reading either is a pure expression.
//! - Variables from `Declare`, and mutable arrays, are read only by statements.
//! - A team's statement sees the effects of all those before it. The items of one `ForAll`, and the
//!   parts of one `Distribute`, are not ordered.

mod validate;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{AtomicOp, Condition, ExpId, Exps, Fault, Signature, SourceLine, Ty, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    Thread,
    Warp,
    Block,
    Grid,
}

/// An index into [`Program::arrays`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ArrayId(pub u32);

/// Pairs a [`Stmt::Cover`] with its claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CoverId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// An index into [`Signature::arrays`].
    Param(usize),
    /// An array that each team of this level has to itself.
    Team { level: Level, len: usize, mutable: bool },
}

#[derive(Clone, Debug, Hash)]
pub struct Array {
    pub storage: Storage,
    pub fields: Vec<Ty>,
    pub line: SourceLine,
}

/// One element of an array. Out of range, a mutable array ignores a write and reads as zero; for any
/// other array, the builder sees to it that the index is in range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub array: ArrayId,
    pub index: ExpId,
    /// The line to blame if this access to a mutable array may race. `None` waives the proof, and
    /// says that the index of a load or a write is in range.
    pub line: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Stmt {
    /// Starts the life of a team's array, which lasts to the end of the enclosing list.
    Allocate(ArrayId),
    /// The array is complete, and may be read.
    Sync(ArrayId),
    /// A thread program for each item, spread over a warp or a block.
    ForAll {
        item: Var,
        count: usize,
        body: Vec<Stmt>,
    },
    /// A program one level down for each part: blocks of the grid, or warps of a block. The
    /// grid's count depends on the scalars alone.
    Distribute {
        part: Var,
        count: ExpId,
        body: Vec<Stmt>,
    },
    For {
        counter: Var,
        count: ExpId,
        body: Vec<Stmt>,
    },
    /// Repeats until a `Break`.
    Loop {
        body: Vec<Stmt>,
    },
    /// Leaves the innermost `For` or `Loop`, which has this level.
    Break,
    If {
        condition: ExpId,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    /// A variable that can be assigned, at this level only.
    Declare(Var, ExpId),
    Assign(Var, ExpId),
    /// The present value of a declared variable.
    Get {
        into: Var,
        from: Var,
    },
    /// Writes every field of an element. Thread level.
    Write {
        to: Place,
        values: Vec<ExpId>,
    },
    /// Reads every field of an element of a mutable array. Thread level.
    Load {
        into: Vec<Var>,
        from: Place,
    },
    /// Thread level, on a mutable array of scalars.
    Atomic {
        old: Var,
        op: AtomicOp,
        at: Place,
        operands: Vec<ExpId>,
    },
    Assert(Condition),
    /// One line: each value follows the text of the same number, and a last text ends it. Thread
    /// level.
    Print {
        texts: Vec<String>,
        values: Vec<ExpId>,
    },
    /// To be proved: the claims in `body` name each of `0..len` exactly once. Not a scope.
    Cover {
        id: CoverId,
        len: usize,
        line: SourceLine,
        body: Vec<Stmt>,
    },
    Claim {
        cover: CoverId,
        index: ExpId,
        line: SourceLine,
    },
}

/// Generates a shared and a mutable accessor from one `match`.
macro_rules! accessors {
    ($(#[$doc:meta])* $shared:ident, $mutable:ident -> $item:ty, |$stmt:ident| $body:expr) => {
        $(#[$doc])*
        pub fn $shared(&self) -> SmallVec<[&$item; 4]> {
            let $stmt = self;
            $body
        }

        $(#[$doc])*
        pub fn $mutable(&mut self) -> SmallVec<[&mut $item; 4]> {
            let $stmt = self;
            $body
        }
    };
}
pub(crate) use accessors;

impl Stmt {
    accessors! {
        /// The expressions that the statement itself takes.
        exps, exps_mut -> ExpId, |stmt| match stmt {
            Stmt::Distribute { count: exp, .. }
            | Stmt::For { count: exp, .. }
            | Stmt::If { condition: exp, .. }
            | Stmt::Declare(_, exp)
            | Stmt::Assign(_, exp)
            | Stmt::Load { from: Place { index: exp, .. }, .. }
            | Stmt::Claim { index: exp, .. } => smallvec![exp],
            Stmt::Write { to: Place { index, .. }, values }
            | Stmt::Atomic { at: Place { index, .. }, operands: values, .. } => {
                std::iter::once(index).chain(values).collect()
            }
            Stmt::Assert(Condition { holds, shown, .. }) => std::iter::once(holds).chain(shown).collect(),
            Stmt::Print { values, .. } => IntoIterator::into_iter(values).collect(),
            Stmt::Allocate(_)
            | Stmt::Sync(_)
            | Stmt::ForAll { .. }
            | Stmt::Loop { .. }
            | Stmt::Break
            | Stmt::Get { .. }
            | Stmt::Cover { .. } => smallvec![],
        }
    }

    accessors! {
        /// The lists of statements directly inside.
        bodies, bodies_mut -> Vec<Stmt>, |stmt| match stmt {
            Stmt::ForAll { body, .. }
            | Stmt::Distribute { body, .. }
            | Stmt::For { body, .. }
            | Stmt::Loop { body }
            | Stmt::Cover { body, .. } => smallvec![body],
            Stmt::If { then, otherwise, .. } => smallvec![then, otherwise],
            Stmt::Allocate(_)
            | Stmt::Sync(_)
            | Stmt::Break
            | Stmt::Declare(..)
            | Stmt::Assign(..)
            | Stmt::Get { .. }
            | Stmt::Write { .. }
            | Stmt::Load { .. }
            | Stmt::Atomic { .. }
            | Stmt::Assert(_)
            | Stmt::Print { .. }
            | Stmt::Claim { .. } => smallvec![],
        }
    }

    /// The variables that the statement binds, for its body or for what follows.
    pub fn binds(&self) -> &[Var] {
        match self {
            Stmt::ForAll { item: var, .. }
            | Stmt::Distribute { part: var, .. }
            | Stmt::For { counter: var, .. }
            | Stmt::Declare(var, _)
            | Stmt::Get { into: var, .. }
            | Stmt::Atomic { old: var, .. } => std::slice::from_ref(var),
            Stmt::Load { into, .. } => into,
            _ => &[],
        }
    }

    /// The element that the statement reads or writes.
    pub fn place(&self) -> Option<Place> {
        match self {
            Stmt::Write { to: place, .. } | Stmt::Load { from: place, .. } | Stmt::Atomic { at: place, .. } => {
                Some(*place)
            }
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

/// Replaces expressions throughout `stmts`. `replaced` also remembers what has been rebuilt.
pub fn substitute(exps: &mut Exps, stmts: &mut [Stmt], replaced: &mut FxHashMap<ExpId, ExpId>) {
    for stmt in stmts {
        for exp in stmt.exps_mut() {
            *exp = exps.rewrite(*exp, replaced, |exps, _, node| exps.add(node));
        }
        stmt.bodies_mut().into_iter().for_each(|body| substitute(exps, body, replaced));
    }
}

#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    /// Where the kernel was built.
    pub line: SourceLine,
    pub exps: Exps,
    pub signature: Signature,
    pub arrays: Vec<Array>,
    pub faults: Vec<Fault>,
    pub body: Vec<Stmt>,
}

impl Program {
    pub fn array(&self, id: ArrayId) -> &Array {
        &self.arrays[id.0 as usize]
    }

    pub fn is_mutable(&self, id: ArrayId) -> bool {
        match self.array(id).storage {
            Storage::Param(param) => self.signature.arrays[param].role.is_mutable(),
            Storage::Team { mutable, .. } => mutable,
        }
    }
}
