//! What the array layer needs to fuse a user's closures and arrays into one kernel.
//!
//! A closure is traced alone, on each call, so it may borrow. Its [`Trace`] tells which kernel the
//! call needs. Only if that is new is the trace replayed, wherever the kernel applies the closure.

use std::hash::{Hash, Hasher};
use std::slice;

use obsidian_ir::tree::{ArrayId, Program};
use obsidian_ir::{
    Condition, Error, ExpId, Fault, FaultId, FaultKind, MAX_LEN, Node, Range, Result, Role, SourceLine, Ty,
};
use smallvec::SmallVec;

use crate::element::{from_fields, ids};
use crate::kernel::{declare_array, declare_scalar};
use crate::level::sealed::Sealed;
pub use crate::outline::{Loader, Saver, outline};
pub use crate::routine::Routine;
use crate::{
    DynPull, DynPush, Exp, GlobalMut, Grid, IntoValue, Outputs, Params, Pull, Thread, Value, Writer, builder,
};

/// What a closure computes. Its hash covers all of it but the values of its constants.
#[derive(Clone, Debug)]
pub struct Trace {
    steps: Vec<Step>,
    faults: Vec<Fault>,
    line: SourceLine,
}

/// The values are numbered: first the closure's inputs, then one for each step that is no result.
#[derive(Clone, Copy, Debug)]
enum Step {
    /// Each use of a constant has a step, so two that happen to be equal can come to differ.
    Constant(Ty, u64),
    /// The node's own operands are blank. An array or a fault is numbered within the trace.
    Operation(Node, [u32; 4]),
    Result(u32),
}

impl Hash for Step {
    /// Every call pays for each word, so the usual steps take one. Its low byte tells which it is.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let word = |kind: u64, detail: u8, [a, b]: [u32; 2]| {
            kind | u64::from(detail) << 8 | u64::from(a) << 16 | u64::from(b) << 40
        };
        match *self {
            Step::Constant(ty, _) => word(1, ty as u8, [0; 2]).hash(state),
            Step::Result(number) => word(2, 0, [number, 0]).hash(state),
            Step::Operation(Node::Unary(op, _), [a, ..]) => word(3, op as u8, [a, 0]).hash(state),
            Step::Operation(Node::Cast(ty, _), [a, ..]) => word(4, ty as u8, [a, 0]).hash(state),
            Step::Operation(Node::Binary(op, ..), [a, b, ..]) if (a | b) >> 24 == 0 => {
                word(5, op as u8, [a, b]).hash(state);
            }
            Step::Operation(node, [a, b, c, d]) => (0u64, node, a, b, c, d).hash(state),
        }
    }
}

/// Hashes each line by its address, which is far shorter than its file's name.
pub(crate) fn hash_faults(faults: &[Fault], state: &mut impl Hasher) {
    faults.len().hash(state);
    faults.iter().for_each(|fault| (&fault.kind, std::ptr::from_ref(fault.line)).hash(state));
}

impl Hash for Trace {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.steps.hash(state);
        hash_faults(&self.faults, state);
    }
}

impl Trace {
    /// Traces `f`, which takes a value and the further parameters `P`.
    pub fn record<A: Value, P: Params, R: IntoValue>(
        line: SourceLine,
        f: impl FnOnce(A, P) -> R,
    ) -> Result<Self> {
        let run = || {
            let mut inputs = SmallVec::<[ExpId; 8]>::new();
            let argument = from_fields(|field, ty| {
                inputs.push(builder::exps(|exps| exps.var(ty).exp()));
                inputs[field]
            });
            let params = P::declare();
            // With no scalars in the signature, a condition on them becomes a check, which is traced.
            builder::with(|builder| {
                inputs.extend(builder.program.signature.scalars.drain(..).map(|var| var.exp()))
            });
            (inputs, ids(f(argument, params).into_value()))
        };
        builder::record_aside(line, run, |program, (inputs, results)| match program.body.is_empty() {
            true => Ok(Self::of(program, &inputs, &results)),
            false => Err(Error::build(line, "this closure can only compute a value, but it has statements")),
        })
    }

    pub(crate) fn of(program: &Program, inputs: &[ExpId], results: &[ExpId]) -> Self {
        const UNSEEN: u32 = u32::MAX;
        let (exps, line) = (&program.exps, program.line);
        let mut trace = Self { steps: Vec::with_capacity(exps.count() + 2), faults: Vec::new(), line };
        let mut numbers = SmallVec::<[u32; 32]>::from_elem(UNSEEN, exps.count());
        (0..).zip(inputs).for_each(|(number, input)| numbers[input.index()] = number);
        let mut count = inputs.len() as u32;
        let mut push = |steps: &mut Vec<Step>, step| {
            steps.push(step);
            count += 1;
            count - 1
        };

        let mut pending = SmallVec::<[ExpId; 16]>::new();
        for &result in results {
            pending.push(result);
            while let Some(&exp) = pending.last() {
                let is_done = |exp: ExpId| numbers[exp.index()] != UNSEEN || exps.as_const(exp).is_some();
                if is_done(exp) {
                    pending.pop();
                    continue;
                }
                let operands = exps.node(exp).operands();
                if let Some(&operand) = operands.iter().find(|&&operand| !is_done(operand)) {
                    pending.push(operand);
                    continue;
                }
                let (mut node, mut operand_numbers) = (exps.node(exp).map(|_| ExpId::FALSE), [0; 4]);
                for (number, &operand) in operand_numbers.iter_mut().zip(&operands) {
                    *number = match exps.node(operand) {
                        Node::Const(ty, bits) => push(&mut trace.steps, Step::Constant(ty, bits)),
                        _ => numbers[operand.index()],
                    };
                }
                if let Node::Check { condition, .. } = &mut node {
                    trace.faults.push(program.faults[condition.fault.0 as usize].clone());
                    condition.fault = FaultId(trace.faults.len() as u32 - 1);
                }
                numbers[exp.index()] = push(&mut trace.steps, Step::Operation(node, operand_numbers));
                pending.pop();
            }
            let number = match exps.node(result) {
                Node::Const(ty, bits) => push(&mut trace.steps, Step::Constant(ty, bits)),
                _ => numbers[result.index()],
            };
            trace.steps.push(Step::Result(number));
        }
        trace
    }

    /// The same trace, with every failure put down to the line that it was recorded for.
    #[must_use]
    pub fn blamed_on_caller(mut self) -> Self {
        self.faults.iter_mut().for_each(|fault| fault.line = self.line);
        self
    }

    /// The type and the bits of each use of a constant.
    pub fn constants(&self) -> impl Iterator<Item = (Ty, u64)> {
        self.steps.iter().filter_map(|step| match *step {
            Step::Constant(ty, bits) => Some((ty, bits)),
            Step::Operation(..) | Step::Result(_) => None,
        })
    }

    /// The array of each read.
    pub(crate) fn arrays(&self) -> impl Iterator<Item = ArrayId> {
        self.steps.iter().filter_map(|step| match *step {
            Step::Operation(Node::Read { array, .. }, _) => Some(array),
            _ => None,
        })
    }

    /// The closure, as a function in the kernel that is being built. This declares `P`. It takes an
    /// expression for each of its constants from `constants`.
    pub fn bind<A: Value, P: Params, R: Value>(
        &self,
        constants: &mut dyn Iterator<Item = ExpId>,
    ) -> impl Fn(A) -> R + use<A, P, R> {
        let (generation, first_array, first_scalar) = builder::with(|builder| {
            (builder.generation, builder.program.arrays.len() as u32, builder.program.signature.scalars.len())
        });
        P::declare();
        let scalars = builder::with(|builder| builder.program.signature.scalars[first_scalar..].to_vec());
        let (trace, constants): (_, Vec<_>) =
            (self.clone(), constants.take(self.constants().count()).collect());
        move |argument| {
            if !builder::with(|builder| builder.owns(generation) && builder.step(trace.line)) {
                return R::placeholder();
            }
            let mut inputs = ids(argument).into_vec();
            inputs.extend(scalars.iter().map(|scalar| scalar.exp()));
            let results: Vec<_> = trace.replay(inputs, &constants, first_array).collect();
            from_fields(|field, _| results[field])
        }
    }

    pub(crate) fn replay<'a>(
        &'a self,
        inputs: Vec<ExpId>,
        constants: &'a [ExpId],
        first_array: u32,
    ) -> Replay<'a> {
        let (steps, constants) = (self.steps.iter(), constants.iter());
        Replay { values: inputs, steps, faults: &self.faults, constants, first_array }
    }
}

/// Makes a trace's results, one by one, in the kernel that is being built.
pub(crate) struct Replay<'a> {
    /// The inputs come first. One need not be set until a result that uses it is asked for.
    pub(crate) values: Vec<ExpId>,
    steps: slice::Iter<'a, Step>,
    faults: &'a [Fault],
    constants: slice::Iter<'a, ExpId>,
    first_array: u32,
}

impl Iterator for Replay<'_> {
    type Item = ExpId;

    fn next(&mut self) -> Option<ExpId> {
        loop {
            match *self.steps.next()? {
                Step::Constant(..) => self.values.extend(self.constants.next()),
                Step::Result(number) => return Some(self.values[number as usize]),
                Step::Operation(node, operands) => {
                    let mut operands = operands.into_iter().map(|number| self.values[number as usize]);
                    let mut node = node.map(|blank| operands.next().unwrap_or(blank));
                    if let Node::Read { array, .. } = &mut node {
                        *array = ArrayId(self.first_array + array.0);
                    } else if let Node::Check { condition, .. } = &mut node {
                        adopt(condition, self.faults);
                    }
                    self.values.push(builder::exps(|exps| exps.add(node)));
                }
            }
        }
    }
}

/// Gives a condition, whose fault is among `faults`, that fault's number in the kernel being built.
pub(crate) fn adopt(condition: &mut Condition, faults: &[Fault]) {
    let Fault { kind, line } = faults[condition.fault.0 as usize].clone();
    *condition =
        builder::condition(Exp::from_id(condition.holds), kind, condition.shown.map(Exp::from_id), line);
}

/// Refuses the kernel or the closure that is being traced, and gives a value to go on with.
pub fn refuse<V: Value>(error: Error) -> V {
    builder::refuse(error);
    V::placeholder()
}

/// A constant of a closure: these bits, or with none a new parameter.
pub fn constant(ty: Ty, bits: Option<u64>) -> ExpId {
    match bits {
        Some(bits) => builder::exps(|exps| exps.constant(ty, bits)),
        None => declare_scalar(ty, Range::full(ty)),
    }
}

/// Declares a parameter that is the length of an array.
pub fn declare_len() -> Exp<usize> {
    declare_len_in(0)
}

/// Declares a length that is a multiple of `1 << zeros`.
pub fn declare_len_in(zeros: u32) -> Exp<usize> {
    Exp::from_id(declare_scalar(Ty::U64, Range { zeros, ..Range::below(MAX_LEN + 1) }))
}

/// Declares an input of `capacity` elements, and gives the first `len`, which is no greater.
#[track_caller]
pub fn declare_input<T: Value>(capacity: Exp<usize>, len: Exp<usize>) -> DynPull<T> {
    Pull::stored(declare_array::<T>(Role::Input, capacity), len)
}

/// Declares an array that is updated in place, and gives its old elements too. Each must be read
/// only by the thread that then writes it; the proof against races refuses anything else.
#[track_caller]
pub fn declare_updated<T: Value>(len: Exp<usize>) -> (GlobalMut<T>, DynPull<T>) {
    let array = GlobalMut::new(declare_array::<T>(Role::Mutable, len), len);
    (array, Pull::from_fn(len, move |index| array.load(&mut Thread::new(), index)))
}

/// An output of which only the first elements are written.
pub struct Front<T> {
    /// At least those.
    pub elements: DynPush<Grid, T>,
    /// How many they are, and the output's room. With none, it is an output like any other.
    pub lens: Option<[Exp<usize>; 2]>,
}

impl<T: Value> Outputs for Front<T> {
    fn write(self, grid: &mut Grid) {
        let Some([len, room]) = self.lens else { return self.elements.write(grid) };
        let out = Writer::into_array(declare_array::<T>(Role::Front, room), None);
        self.elements.take(len.min(room)).run(grid, out);
    }
}

/// [`Pull::select`], with an index out of range put down to `line`.
pub fn gather<T: Value>(source: DynPull<T>, indices: DynPull<Exp<usize>>, line: SourceLine) -> DynPull<T> {
    indices.map(move |index| {
        let len = source.len();
        source.get(index.checked(builder::condition(index.lt(len), FaultKind::OutOfRange, [index, len], line)))
    })
}
