//! The graph behind a delayed expression. It is untyped: each node's `build` knows the types.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;

use obsidian_ir::{ExpId, Result, SourceLine};
use obsidian_lang::fusion::Trace;
use obsidian_lang::{DynPull, Exp, Value};
use obsidian_runtime::Region;
use smallvec::SmallVec;

use crate::Scalar;

/// Makes a node's `DynPull` in a new kernel, and declares the parameters that its [`Kind`] passes.
/// The function's address stands for the operation and its types in the kernel's key.
pub(super) type Build = fn(&mut Site<'_>) -> Box<dyn Any>;

pub(super) struct Node<'a> {
    pub(super) build: Build,
    pub(super) kind: Kind<'a>,
    pub(super) operands: [Option<Rc<Node<'a>>>; 2],
    pub(super) depth: usize,
}

pub(super) enum Kind<'a> {
    Array {
        region: Region<'a>,
        element_bytes: usize,
    },
    /// One element on the device, repeated.
    Scalar(Region<'a>),
    /// One element from the host, repeated.
    Value(SmallVec<[u64; 2]>),
    /// Each element depends on its index, and on the operands' elements there.
    Operation,
    /// The same, and it can fail at this line of the user's.
    Checked(SourceLine),
    Closure {
        function: Function,
        arrays: Vec<Region<'a>>,
        scalars: Vec<u64>,
    },
    Reverse,
    /// The first operand holds the indices. The second is the source, which has this length.
    Gather(Len<'a>, SourceLine),
}

pub(super) enum Function {
    Traced(Trace),
    /// A function pointer, after its address. It gives the same expression each time, so it needs no trace.
    Fixed(usize, Box<dyn Any>),
}

/// The length of a delayed expression.
#[derive(Clone, Copy)]
pub(super) struct Len<'a> {
    pub(super) capacity: usize,
    /// If there is one, the length is the lesser of it and the capacity.
    pub(super) count: Option<&'a Arc<Scalar<usize>>>,
}

impl Len<'_> {
    /// The length on the device, if it is there, for a new array to share.
    pub(super) fn kept(self) -> Result<Option<Arc<Scalar<usize>>>> {
        self.count.map(Scalar::kept).transpose()
    }

    pub(super) fn known(len: usize) -> Self {
        Self { capacity: len, count: None }
    }

    /// It waits if the length is on the device.
    #[inline]
    pub(super) fn get(self) -> Result<usize> {
        self.count.map_or(Ok(self.capacity), |count| Ok(count.fetch(Region::read_len)?.min(self.capacity)))
    }

    /// Whether the two are seen to be equal, with no wait.
    #[inline]
    pub(super) fn is(self, other: Len<'_>) -> bool {
        self.capacity == other.capacity && self.count.map(Arc::as_ptr) == other.count.map(Arc::as_ptr)
    }
}

/// A [`Len`] inside a kernel.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) capacity: Exp<usize>,
    pub(super) len: Exp<usize>,
}

/// What a node is built from.
pub(super) struct Site<'s> {
    pub(super) kind: &'s Kind<'s>,
    pub(super) operands: [Option<&'s dyn Any>; 2],
    pub(super) extent: Extent,
    /// What stands for each constant of the closures that are not yet bound.
    pub(super) constants: &'s mut dyn Iterator<Item = ExpId>,
}

impl Site<'_> {
    pub(super) fn operand<V: Value>(&self, number: usize) -> DynPull<V> {
        *self.operands[number]
            .and_then(<dyn Any>::downcast_ref)
            .expect("a node is built for its operands' types")
    }

    pub(super) fn map<A: Value, R: Value>(&self, f: impl Fn(A) -> R + 'static) -> Box<dyn Any> {
        Box::new(self.operand(0).map(f))
    }

    pub(super) fn zip_with<A: Value, B: Value, R: Value>(
        &self,
        f: impl Fn(A, B) -> R + 'static,
    ) -> Box<dyn Any> {
        Box::new(self.operand(0).zip_with(self.operand(1), f))
    }

    /// Like [`zip_with`](Site::zip_with), with any failure of `f` put down to the user's line.
    pub(super) fn checked<A: Value>(&mut self, f: impl Fn(A, A) -> A + 'static) -> Box<dyn Any> {
        let Kind::Checked(line) = *self.kind else { return self.zip_with(f) };
        let trace = Trace::record(line, |(a, b), ()| f(a, b)).expect("an operator can be traced");
        let trace = trace.blamed_on_caller();
        let mut constants = trace.constants().map(|(ty, bits)| obsidian_lang::fusion::constant(ty, Some(bits)));
        let f = trace.bind::<(A, A), (), A>(&mut constants);
        self.zip_with(move |a, b| f((a, b)))
    }
}
