//! A thread program that finds its arrays as it goes: what an inline block is traced into.
//!
//! Like a closure of the array layer, it is traced on each call, and replayed into a kernel only if
//! its structure is new. Only at the end is it known which arrays it writes. So every access is
//! recorded as a statement, and the replay turns the loads of the other arrays into pure reads.

use std::hash::{Hash, Hasher};
use std::mem::take;
use std::panic::Location;

use obsidian_ir::tree::{self, Array, ArrayId, Place, Program, Stmt, Storage};
use obsidian_ir::{
    ArrayParam, Error, ExpId, Fault, FaultKind, MAX_LEN, Node, Range, Result, Role, SourceLine, Ty, Var,
};
use smallvec::SmallVec;

use crate::element::{from_fields, ids};
use crate::fusion::{Replay, Trace, adopt, declare_len, hash_faults};
use crate::level::sealed::Sealed;
use crate::level::{body, expect};
use crate::mutable::load;
use crate::{DynPull, Element, Exp, GlobalMut, Grid, Level, Pull, Sequential, Thread, Value, builder};

/// Where a run of a script stands in its launch.
#[derive(Clone, Copy)]
pub struct Position {
    /// The number of indices.
    pub count: Exp<usize>,
    /// This run's.
    pub index: Exp<usize>,
    /// The number of its block.
    pub block: Exp<usize>,
    /// The number of its thread within the block.
    pub thread: Exp<usize>,
}

impl Position {
    fn ids(self) -> [ExpId; 4] {
        [self.count, self.index, self.block, self.thread].map(Exp::id)
    }
}

/// An array of the script that is being recorded.
#[derive(Clone, Copy)]
pub struct Slot {
    array: ArrayId,
    len: Exp<usize>,
    /// The run's own index, if there is an element for each. It needs no check, which is most of a short
    /// script's tracing.
    own_index: Option<ExpId>,
}

/// A number that differs between any two kernels, closures or scripts that are traced.
pub fn generation() -> u64 {
    builder::with(|builder| builder.generation)
}

/// Whether no kernel, closure or script is being traced.
pub fn is_idle() -> bool {
    builder::with(|builder| builder.is_idle)
}

fn any_length() -> Exp<usize> {
    Exp::from_id(builder::exps(|exps| exps.var_in(Ty::U64, Range::below(MAX_LEN + 1)).exp()))
}

impl Slot {
    /// The launch passes the array, and its length too unless it has an element for each `position`.
    pub fn new<T: Value>(position: Option<Position>, line: SourceLine) -> Self {
        let len = position.map_or_else(any_length, |position| position.count);
        let param = ArrayParam { role: Role::Input, element: T::Host::record(), len: len.id() };
        let fields = param.element.types();
        let array = builder::with(|builder| {
            let params = &mut builder.program.signature.arrays;
            params.push(param);
            let storage = Storage::Param(params.len() - 1);
            builder.array(storage, fields, line)
        });
        Self { array, len, own_index: position.map(|position| position.index.id()) }
    }

    /// The element as it is now. As with a pull array, a bad index counts only if the value is taken.
    pub fn at<T: Value>(self, index: Exp<usize>, line: SourceLine) -> T {
        expect::<Thread>();
        let value = load::<T>(Place { array: self.array, index: index.id(), line: Some(line) });
        if self.own_index == Some(index.id()) {
            return value;
        }
        let in_range = builder::condition(index.lt(self.len), FaultKind::OutOfRange, [index, self.len], line);
        let fields = ids(value);
        from_fields(|field, _| {
            builder::exps(|exps| exps.add(Node::Check { condition: in_range, value: fields[field] }))
        })
    }

    /// Changes an element.
    #[track_caller]
    pub fn set<T: Value>(self, index: Exp<usize>, value: T) {
        if self.own_index != Some(index.id()) {
            return self.mutable::<T>().store(&mut Thread::new(), index, value);
        }
        expect::<Thread>();
        let to = Place { array: self.array, index: index.id(), line: Some(Location::caller()) };
        builder::emit(Stmt::Write { to, values: ids(value).into_vec() });
    }

    /// The array, which the script must not write.
    #[track_caller]
    pub fn pull<T: Value>(self) -> DynPull<T> {
        Pull::stored(self.array, self.len)
    }

    /// The array, to change.
    pub fn mutable<T: Value>(self) -> GlobalMut<T> {
        GlobalMut::new(self.array, self.len)
    }
}

/// A recorded thread program. Its hash covers all but its [`trace`](Script::trace).
pub struct Script {
    /// Its inputs are `vars`, and its results the expressions of each statement, in order.
    trace: Trace,
    /// In order, so the position comes first.
    vars: SmallVec<[ExpId; 8]>,
    types: SmallVec<[Ty; 8]>,
    params: Vec<ArrayParam>,
    arrays: Vec<Array>,
    faults: Vec<Fault>,
    body: Vec<Stmt>,
}

impl Hash for Script {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.vars, &self.types, &self.params, self.arrays.len(), &self.body).hash(state);
        self.arrays
            .iter()
            .for_each(|array| (array.storage, &array.fields, std::ptr::from_ref(array.line)).hash(state));
        hash_faults(&self.faults, state);
    }
}

impl Script {
    /// Runs `f` once, now, on stand-ins.
    pub fn record<R>(line: SourceLine, f: impl FnOnce(Thread, Position) -> R) -> Result<(Self, R)> {
        let run = || {
            let [count, index, block, thread] = [(); 4].map(|()| any_length());
            let position = Position { count, index, block, thread };
            (position.ids(), body(false, |_: &mut Thread| f(Thread::new(), position)))
        };
        builder::record_aside(line, run, |program, (position, (body, result))| {
            Ok((Self::new(program, position, body)?, result))
        })
    }

    fn new(program: &mut Program, position: [ExpId; 4], body: Vec<Stmt>) -> Result<Self> {
        let mut params = take(&mut program.signature.arrays);
        let (mut results, mut vars) = (SmallVec::<[ExpId; 16]>::new(), SmallVec::from_slice(&position));
        vars.extend(params.iter().map(|param| param.len).filter(|&len| len != position[0]));
        tree::visit(&body, &mut |stmt| {
            results.extend(stmt.exps().into_iter().copied());
            vars.extend(stmt.binds().iter().map(|var| var.exp()));
            if let Stmt::Write { to: place, .. } | Stmt::Atomic { at: place, .. } = stmt
                && let Storage::Param(param) = program.array(place.array).storage
            {
                params[param].role = Role::Mutable;
            }
        });
        vars.sort_unstable();
        let types = vars.iter().map(|&var| program.exps.ty(var)).collect();
        let (trace, arrays) = (Trace::of(program, &vars, &results), take(&mut program.arrays));
        let script = Self { trace, vars, types, params, arrays, faults: take(&mut program.faults), body };
        let is_written = |&array: &ArrayId| script.role(array) == Some(Role::Mutable);
        if let Some(array) = script.trace.arrays().find(is_written) {
            let error = Error::build(
                script.arrays[array.0 as usize].line,
                "an array that the closure writes cannot be an `input`",
            );
            return Err(error.help("read it with `at`"));
        }
        Ok(script)
    }

    fn role(&self, array: ArrayId) -> Option<Role> {
        match self.arrays[array.0 as usize].storage {
            Storage::Param(param) => Some(self.params[param].role),
            Storage::Team { .. } => None,
        }
    }

    /// What the script computes, and its constants.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Makes the script the body of a kernel that has no arrays yet. This declares the number of
    /// indices, then the other lengths. With `threads`, each block takes that many indices.
    pub fn build(&self, grid: &mut Grid, constants: &[ExpId], threads: Option<usize>) {
        let count = declare_len();
        let mut replay = self.trace.replay(vec![count.id(); self.vars.len()], constants, 0);
        let mut params = self.params.clone();
        for param in &mut params {
            let number = self.number(param.len);
            if number != 0 {
                replay.values[number] = declare_len().id();
            }
            param.len = replay.values[number];
        }
        builder::with(|builder| {
            (builder.program.signature.arrays, builder.program.arrays) = (params, self.arrays.clone());
        });
        let replay = std::cell::RefCell::new(replay);
        let run = |index, block, thread| {
            let mut replay = replay.borrow_mut();
            replay.values[..4].copy_from_slice(&Position { count, index, block, thread }.ids());
            let mut body = self.body.clone();
            self.transplant(&mut body, &mut replay);
            body.into_iter().for_each(builder::emit);
        };
        match threads {
            None => grid.for_each(count, |_, index| run(index, 0.into(), 0.into())),
            Some(threads) => grid.for_each_2d(count.div_ceil(threads), threads, |t, block, thread| {
                let index = block * threads + thread;
                t.when(index.lt(count), |_| run(index, block, thread));
            }),
        }
    }

    fn number(&self, var: ExpId) -> usize {
        self.vars.binary_search(&var).expect("the script binds each of its variables")
    }

    /// Moves statements to the kernel that is being built.
    fn transplant(&self, stmts: &mut Vec<Stmt>, replay: &mut Replay<'_>) {
        stmts.retain_mut(|stmt| {
            stmt.exps_mut().into_iter().zip(&mut *replay).for_each(|(exp, replayed)| *exp = replayed);
            match stmt {
                Stmt::Load { into, from } if self.role(from.array) == Some(Role::Input) => {
                    for (field, var) in (0..).zip(into) {
                        let number = self.number(var.exp());
                        let read =
                            Node::Read { array: from.array, field, ty: self.types[number], index: from.index };
                        replay.values[number] = builder::exps(|exps| exps.add(read));
                    }
                    return false;
                }
                Stmt::Load { into, .. } => into.iter_mut().for_each(|var| self.rebind(var, None, replay)),
                Stmt::For { counter, count, .. } => self.rebind(counter, Some(*count), replay),
                Stmt::Declare(var, _) | Stmt::Atomic { old: var, .. } => self.rebind(var, None, replay),
                Stmt::Get { into, from } => {
                    self.rebind(into, None, replay);
                    self.follow(from, replay);
                }
                Stmt::Assign(var, _) => self.follow(var, replay),
                Stmt::Assert(condition) => adopt(condition, &self.faults),
                Stmt::ForAll { .. } | Stmt::Distribute { .. } => {
                    unreachable!("a thread has no teams within it")
                }
                Stmt::Allocate(_)
                | Stmt::Sync(_)
                | Stmt::Loop { .. }
                | Stmt::Break
                | Stmt::If { .. }
                | Stmt::Write { .. }
                | Stmt::Print { .. }
                | Stmt::Cover { .. }
                | Stmt::Claim { .. } => {}
            }
            stmt.bodies_mut().into_iter().for_each(|body| self.transplant(body, replay));
            true
        });
    }

    /// Replaces a variable where it is bound. A counter's range follows its count, which may have
    /// become a parameter.
    fn rebind(&self, var: &mut Var, count: Option<ExpId>, replay: &mut Replay<'_>) {
        let number = self.number(var.exp());
        *var = builder::exps(|exps| match count {
            Some(count) => exps.counter(count),
            None => exps.var(self.types[number]),
        });
        replay.values[number] = var.exp();
    }

    /// Replaces a variable that is bound already.
    fn follow(&self, var: &mut Var, replay: &Replay<'_>) {
        let bound = builder::exps(|exps| exps.node(replay.values[self.number(var.exp())]));
        let Node::Var(bound) = bound else { unreachable!("a declared variable stays one") };
        *var = bound;
    }
}
