//! The kernel that this thread is building.
//!
//! Operators cannot return a `Result`, so the builder keeps the first error and every call goes on
//! with a harmless value. The builder is never borrowed while the user's code runs.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use obsidian_ir::tree::{Array, ArrayId, CoverId, Level, Program, Stmt, Storage};
use obsidian_ir::{
    Condition, Error, ErrorKind, Exps, Fault, FaultId, FaultKind, Result, Signature, SourceLine, Tape, Ty,
};
use rustc_hash::FxHashMap;

use crate::Exp;
use crate::outline::Outline;

/// The most expressions, statements and reads of pull arrays in one program.
const MAX_SIZE: usize = 1 << 20;
/// The most loops, branches and levels inside one another. The passes recurse this deep.
const MAX_NESTING: usize = 200;

/// What the statements being recorded are inside of.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub(crate) level: Level,
    pub(crate) can_break: bool,
    /// How many copies unrolling makes of each statement.
    pub(crate) copies: usize,
    /// Whether a collective may leave an [`Outline`] in place of its statements.
    pub(crate) can_outline: bool,
}

pub(crate) struct Builder {
    /// Differs between kernels, so that a handle from another is caught.
    pub(crate) generation: u64,
    /// Whether this is the one that serves outside any kernel.
    pub(crate) is_idle: bool,
    pub(crate) program: Program,
    pub(crate) context: Context,
    pub(crate) outlines: Vec<Outline>,
    error: Option<Error>,
    closures: Vec<Rc<dyn Any>>,
    fault_ids: FxHashMap<Fault, FaultId>,
    covers: u32,
    nesting: usize,
    steps: usize,
}

thread_local! {
    /// Outside any kernel this is a builder that nobody finishes.
    static BUILDER: Rc<RefCell<Builder>> = Rc::new(RefCell::new(Builder { is_idle: true, ..Builder::new("", Location::caller()) }));
}

// The generic functions here are instantiated thousands of times in a user's crate. So each leaves all
// that it can to one that is not generic.
fn current() -> Rc<RefCell<Builder>> {
    BUILDER.with(Rc::clone)
}

pub(crate) fn with<R>(f: impl FnOnce(&mut Builder) -> R) -> R {
    f(&mut current().borrow_mut())
}

pub(crate) fn exps<R>(f: impl FnOnce(&mut Exps) -> R) -> R {
    with(|builder| f(&mut builder.program.exps))
}

pub(crate) fn refuse(error: Error) {
    with(|builder| builder.refuse(error));
}

pub(crate) fn emit(stmt: Stmt) {
    with(|builder| {
        if builder.step(builder.program.line) {
            builder.program.body.push(stmt);
        }
    });
}

/// Runs `f`, and returns the statements that it emits instead of keeping them.
pub(crate) fn capture<R>(f: impl FnOnce() -> R) -> (Vec<Stmt>, R) {
    fn enter() -> Vec<Stmt> {
        with(|builder| {
            builder.nesting += 1;
            if builder.nesting > MAX_NESTING {
                let message = format!("loops, branches and levels nest more than {MAX_NESTING} deep");
                builder.refuse(Error::build(builder.program.line, message).help("join conditions with `and`"));
            }
            mem::take(&mut builder.program.body)
        })
    }
    fn leave(outer: Vec<Stmt>) -> Vec<Stmt> {
        with(|builder| {
            builder.nesting -= 1;
            mem::replace(&mut builder.program.body, outer)
        })
    }
    let outer = enter();
    let result = grow_stack(f);
    (leave(outer), result)
}

/// Runs `f` in a changed context.
pub(crate) fn within<R>(change: impl Fn(&mut Context), f: impl FnOnce() -> R) -> R {
    fn replace(change: &dyn Fn(&mut Context)) -> Context {
        with(|builder| {
            let outer = builder.context;
            change(&mut builder.context);
            outer
        })
    }
    fn restore(outer: Context) {
        with(|builder| builder.context = outer);
    }
    let outer = replace(&change);
    let result = grow_stack(f);
    restore(outer);
    result
}

/// Combinators call one another as deeply as the user chains them.
pub(crate) fn grow_stack<R>(f: impl FnOnce() -> R) -> R {
    let (mut f, mut result) = (Some(f), None);
    run_on_enough_stack(&mut || {
        if let Some(f) = f.take() {
            result = Some(f());
        }
    });
    result.expect("it has run")
}

fn run_on_enough_stack(f: &mut dyn FnMut()) {
    /// A panic leaves a statement half recorded, so catching it must not save the kernel.
    struct Unwinding;
    impl Drop for Unwinding {
        fn drop(&mut self) {
            with(|builder| {
                builder.refuse(Error::build(builder.program.line, "a closure of this kernel panicked"));
            });
        }
    }
    let unwinding = Unwinding;
    stacker::maybe_grow(256 << 10, 4 << 20, f);
    mem::forget(unwinding);
}

/// Runs `f` with another builder as this thread's.
fn record_in<R>(other: &mut Builder, f: impl FnOnce() -> R) -> R {
    /// Puts the enclosing builder back, even if the user's closure panics.
    struct Enclosing<'a>(&'a mut Builder);
    impl Drop for Enclosing<'_> {
        fn drop(&mut self) {
            with(|builder| mem::swap(builder, self.0));
        }
    }
    with(|builder| mem::swap(builder, other));
    let _enclosing = Enclosing(other);
    f()
}

/// Records `f` in a fresh builder.
pub(crate) fn record(name: &str, line: SourceLine, f: impl FnOnce()) -> Result<Program> {
    let mut fresh = Builder::new(name, line);
    record_in(&mut fresh, f);
    fresh.error.map_or(Ok(fresh.program), Err)
}

/// Like [`record`], for a few expressions that are recorded often: the builder's memory is used
/// again, and `finish` takes what it needs of the program. Folding waits for the replay, so that the values of
/// constants do not decide which kernel a closure needs.
pub(crate) fn record_aside<R, T>(
    line: SourceLine,
    f: impl FnOnce() -> R,
    finish: impl FnOnce(&mut Program, R) -> Result<T>,
) -> Result<T> {
    thread_local! {
        static SPARE: Cell<Option<Box<Builder>>> = const { Cell::new(None) };
    }
    let mut spare = SPARE.take().unwrap_or_else(|| Box::new(Builder::new("", line)));
    spare.restart(line);
    let recorded = record_in(&mut spare, f);
    let result = spare.error.take().map_or_else(|| finish(&mut spare.program, recorded), Err);
    SPARE.set(Some(spare));
    result
}

/// A condition to check when it is taken.
pub(crate) fn condition(
    holds: Exp<bool>,
    kind: FaultKind,
    shown: [Exp<usize>; 2],
    line: SourceLine,
) -> Condition {
    let (holds, shown) = (holds.id(), shown.map(Exp::id));
    with(|builder| {
        let faults = &mut builder.program.faults;
        let fault = *builder.fault_ids.entry(Fault { kind, line }).or_insert_with_key(|fault| {
            faults.push(fault.clone());
            FaultId(faults.len() as u32 - 1)
        });
        Condition { holds, fault, shown }
    })
}

/// Checks a condition on lengths as early as it can be: now, or at launch. One that depends on
/// data is returned, to be checked on the device.
#[must_use]
pub(crate) fn require(
    holds: Exp<bool>,
    kind: FaultKind,
    shown: [Exp<usize>; 2],
    line: SourceLine,
) -> Option<Condition> {
    if holds.as_const() == Some(true) {
        return None;
    }
    let condition = condition(holds, kind, shown, line);
    with(|builder| {
        let Program { exps, signature, faults, .. } = &mut builder.program;
        if let [Some(_), Some(a), Some(b)] = condition.exps().map(|exp| exps.as_const(exp)) {
            let error = faults[condition.fault.0 as usize].error(ErrorKind::Build, [a, b], "");
            builder.refuse(error);
        } else if condition.exps().iter().all(|&exp| Tape::can_evaluate(exps, &signature.scalars, exp)) {
            signature.requirements.push(condition);
        } else {
            return Some(condition);
        }
        None
    })
}

fn next_generation() -> u64 {
    static GENERATIONS: AtomicU64 = AtomicU64::new(0);
    GENERATIONS.fetch_add(1, Ordering::Relaxed)
}

impl Builder {
    fn new(name: &str, line: SourceLine) -> Self {
        Self {
            generation: next_generation(),
            is_idle: false,
            program: Program {
                name: name.into(),
                line,
                exps: Exps::default(),
                signature: Signature::default(),
                arrays: Vec::new(),
                faults: Vec::new(),
                body: Vec::new(),
            },
            context: Context { level: Level::Grid, can_break: false, copies: 1, can_outline: false },
            outlines: Vec::new(),
            error: None,
            closures: Vec::new(),
            fault_ids: FxHashMap::default(),
            covers: 0,
            nesting: 0,
            steps: 0,
        }
    }

    /// Becomes a new builder, but keeps the arena's memory.
    fn restart(&mut self, line: SourceLine) {
        self.program.exps.clear();
        self.program.exps.keep_as_written();
        let Program { signature, arrays, faults, body, .. } = &mut self.program;
        (*signature, *arrays, *faults, *body) = Default::default();
        (self.program.line, self.generation, self.steps) = (line, next_generation(), 0);
        self.covers = 0;
        self.closures.clear();
        self.fault_ids.clear();
    }

    pub(crate) fn refuse(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    /// Whether a handle is this kernel's. It is an error if not.
    pub(crate) fn owns(&mut self, generation: u64) -> bool {
        if generation != self.generation {
            self.refuse_stranger();
        }
        generation == self.generation
    }

    #[cold]
    fn refuse_stranger(&mut self) {
        let error =
            Error::build(self.program.line, "a value or an array from another kernel is used in this one");
        self.refuse(error.help("make it inside this kernel's closure, or pass it as a parameter"));
    }

    /// Counts a piece of work, and says whether to do it.
    pub(crate) fn step(&mut self, line: SourceLine) -> bool {
        self.steps += 1;
        if !self.has_failed() && self.steps.max(self.program.exps.count()) > MAX_SIZE {
            let error = Error::build(line, format!("the program has grown past {MAX_SIZE} operations"));
            self.refuse(
                error.help("`compute` an array that is read several times, and repeat work with `for_range`"),
            );
        }
        !self.has_failed()
    }

    pub(crate) fn array(&mut self, storage: Storage, fields: Vec<Ty>, line: SourceLine) -> ArrayId {
        self.program.arrays.push(Array { storage, fields, line });
        ArrayId(self.program.arrays.len() as u32 - 1)
    }

    pub(crate) fn cover(&mut self) -> CoverId {
        self.covers += 1;
        CoverId(self.covers)
    }
}

/// A `Copy` handle to a closure that lives as long as the builder.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    index: usize,
    generation: u64,
}

impl Stored {
    pub(crate) fn new<C: 'static>(closure: C) -> Self {
        with(|builder| {
            builder.closures.push(Rc::new(closure));
            Self { index: builder.closures.len() - 1, generation: builder.generation }
        })
    }

    /// The closure, unless the kernel is refused already.
    pub(crate) fn get<C: 'static>(self) -> Option<Rc<C>> {
        let closure = with(|builder| {
            (builder.owns(self.generation) && !builder.has_failed())
                .then(|| builder.closures[self.index].clone())
        });
        closure?.downcast().ok()
    }
}
