//! Expressions on whole arrays, which run as part of whatever consumes them.

pub(crate) mod cache;
mod call;
mod closures;
mod convert;
mod extras;
mod node;
mod operators;
mod plan;
mod program;

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::rc::Rc;

use obsidian_compile::Options;
use obsidian_ir::{Error, ErrorKind, Result, SourceLine};
use obsidian_lang::fusion::{self, Trace};
use obsidian_lang::{DynPull, Element, Exp, Grid, IntoValue, Params, Pull, Value, declare_value};
use obsidian_runtime::Device;
use smallvec::SmallVec;

pub(crate) use cache::cached_cuda;
pub use call::{Call, Destination, Given, Input};
pub use closures::{Binary, Closures, Unary};
pub use convert::{IntoDelayed, Operand};
pub use extras::{Extras, With};
use node::{Build, Function, Kind, Len, Node};
pub use program::BlockProgram;

use crate::arguments::Launch;
use crate::{Array, IntoViewMut, Scalar, View};

/// The most operations in a chain. Dropping an expression recurses this deep.
const MAX_DEPTH: usize = 1000;

/// The elements that a closure with the result `R` gives.
pub type Mapped<R> = <<R as IntoValue>::Value as Value>::Host;

/// An array that is not worked out yet. Operators and the methods of [`IntoDelayed`] make one from
/// arrays and views; [`eval`](Delayed::eval), or an algorithm, runs all of it as one kernel.
///
/// Operators cannot return a `Result`, so an expression keeps its first error, such as lengths that
/// disagree, until it is run. A clone or a reference shares the expression, which is then worked out
/// once for each element.
#[must_use = "a delayed expression does nothing until it is evaluated"]
pub struct Delayed<'a, T> {
    node: Result<Rc<Node<'a>>>,
    len: Len<'a>,
    device: &'a Device,
    marker: PhantomData<T>,
}

impl<T> Clone for Delayed<'_, T> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), ..*self }
    }
}

fn too_large(what: String) -> Error {
    Error::new(ErrorKind::Build, format!("the delayed expression is too large for one kernel: it has {what}"))
        .help("call `eval` on a part of it, and go on from that array")
}

/// `len` copies of a host value, which is a parameter of the kernel.
pub(crate) fn repeat<T: Element>(device: &Device, len: usize, value: T) -> Delayed<'_, T> {
    Delayed::value(device, Len::known(len), value).within_limits()
}

/// The numbers below `len`.
pub(crate) fn range(device: &Device, len: usize) -> Delayed<'_, usize> {
    Delayed::leaf(device, Len::known(len), Kind::Operation, |site| Box::new(Pull::range(site.extent.len)))
        .within_limits()
}

impl<'a, T: Element> Delayed<'a, T> {
    #[inline]
    fn leaf(device: &'a Device, len: Len<'a>, kind: Kind<'a>, build: Build) -> Self {
        let node = Ok(Rc::new(Node { build, kind, operands: [None, None], depth: 0 }));
        Self { node, len, device, marker: PhantomData }
    }

    fn within_limits(self) -> Self {
        Self { node: crate::array::bytes_of::<T>(self.len.capacity).and(self.node), ..self }
    }

    fn array(view: View<'a, T>, len: Len<'a>) -> Self {
        Self::leaf(
            view.device(),
            len,
            Kind::Array { region: view.region, element_bytes: size_of::<T>() },
            |site| Box::new(fusion::declare_input::<T::Traced>(site.extent.capacity, site.extent.len)),
        )
    }

    fn value(device: &'a Device, len: Len<'a>, value: T) -> Self {
        let mut words = SmallVec::new();
        value.to_words(&mut |word| words.push(word));
        Self::leaf(device, len, Kind::Value(words), |site| {
            Box::new(Pull::repeat_n(declare_value::<T::Traced>(), site.extent.len))
        })
    }

    fn scalar(device: &'a Device, len: Len<'a>, scalar: &'a Scalar<T>) -> Self {
        Self::leaf(device, len, Kind::Scalar(scalar.buffer.region()), |site| {
            Box::new(Pull::repeat_n(declare_scalar::<T::Traced>(), site.extent.len))
        })
    }

    /// A node of the same length on this one, and on `second` if there is one.
    #[inline]
    fn then<U>(
        self,
        second: Option<Result<Rc<Node<'a>>>>,
        kind: Result<Kind<'a>>,
        build: Build,
    ) -> Delayed<'a, U> {
        Delayed {
            node: Node::over(self.node, second, kind, build),
            len: self.len,
            device: self.device,
            marker: PhantomData,
        }
    }

    fn unary<U>(self, build: Build) -> Delayed<'a, U> {
        self.then(None, Ok(Kind::Operation), build)
    }

    #[track_caller]
    fn binary<B, U>(mut self, other: Delayed<'a, B>, kind: Kind<'a>, build: Build) -> Delayed<'a, U> {
        let mut kind = Ok(kind);
        if !self.len.is(other.len) && self.node.is_ok() && other.node.is_ok() {
            match common_len(self.len, other.len, Location::caller()) {
                Ok(len) => self.len = Len::known(len),
                Err(error) => kind = Err(error),
            }
        }
        self.then(Some(other.node), kind, build)
    }

    /// Applies a closure that takes the further parameters `P`, which `pass` passes.
    fn traced<P: Params + 'static, R: IntoValue>(
        self,
        line: SourceLine,
        pass: impl FnOnce(&mut Launch<'a>),
        f: impl FnOnce(T::Traced, P) -> R,
    ) -> Delayed<'a, Mapped<R>> {
        self.applying(
            pass,
            || Trace::record(line, f).map(Function::Traced),
            |site| {
                let Kind::Closure { function: Function::Traced(trace), .. } = site.kind else {
                    unreachable!("the node was made with a trace")
                };
                let f = trace.bind::<T::Traced, P, R::Value>(site.constants);
                site.map(f)
            },
        )
    }

    #[inline]
    fn applying<U>(
        self,
        pass: impl FnOnce(&mut Launch<'a>),
        function: impl FnOnce() -> Result<Function>,
        build: Build,
    ) -> Delayed<'a, U> {
        let mut launch = Launch::default();
        pass(&mut launch);
        let kind = launch.error.take().map_or_else(function, Err).map(|function| Kind::Closure {
            function,
            arrays: launch.arrays.to_vec(),
            scalars: launch.scalars.to_vec(),
        });
        self.then(None, kind, build)
    }

    /// The device that the expression runs on.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// The most that the length can be. Unless that is on the device, it is the length. This never waits.
    pub fn capacity(&self) -> usize {
        self.len.capacity
    }

    /// Whether the length is on the device, and so can be less than the capacity.
    pub fn has_len_on_device(&self) -> bool {
        self.len.count.is_some()
    }

    /// Gives the expression's length, which can be on the device, to an array as long as its capacity.
    pub fn lend_len<U: Element>(&self, mut array: Array<U>) -> Result<Array<U>> {
        crate::view::same_len(array.try_len()?, self.capacity())?;
        array.count = self.len.kept()?;
        Ok(array)
    }

    /// The number of elements, or the expression's error. It waits only if the length is on the device.
    pub fn try_len(&self) -> Result<usize> {
        self.node.as_ref().map_err(Error::clone)?;
        self.len.get()
    }

    /// Works out the elements, by one kernel, into a new array. It does not wait.
    #[track_caller]
    pub fn eval(self) -> Result<Array<T>> {
        self.eval_with(Options::new())
    }

    /// Like [`eval`](Delayed::eval), with other options than the defaults.
    #[track_caller]
    pub fn eval_with(self, options: Options) -> Result<Array<T>> {
        self.call("eval", ()).options(options).run_elementwise((), elements)
    }

    /// Like [`eval`](Delayed::eval), into an array or a view of the same length.
    #[track_caller]
    pub fn eval_into<'b>(self, output: impl IntoViewMut<'b, Element = T>) -> Result<()> {
        self.call("eval", ()).run_elementwise(output.into_view_mut()?, elements)
    }

    /// Evaluates into elements that the expression may read.
    #[track_caller]
    pub(crate) fn eval_over(self, target: View<'a, T>) -> Result<()> {
        let len = common_len(Len::known(self.try_len()?), Len::known(target.len()), Location::caller())?;
        let expression = Self { len: Len::known(len), ..self };
        match expression.clone().call("update", ()).update(target.region)? {
            true => Ok(()),
            false => target.region.copy_from(expression.eval()?.buffer.region()),
        }
    }
}

impl<'a> Node<'a> {
    fn over(
        first: Result<Rc<Self>>,
        second: Option<Result<Rc<Self>>>,
        kind: Result<Kind<'a>>,
        build: Build,
    ) -> Result<Rc<Self>> {
        let (first, second) = (first?, second.transpose()?);
        let depth = 1 + first.depth.max(second.as_ref().map_or(0, |second| second.depth));
        if depth > MAX_DEPTH {
            return Err(too_large(format!("a chain of more than {MAX_DEPTH} operations")));
        }
        Ok(Rc::new(Self { build, kind: kind?, operands: [Some(first), second], depth }))
    }
}

/// The kernel of `eval`.
fn elements<V: Value>(_: &mut Grid, input: Input<V>, (): (), (): ()) -> DynPull<V> {
    input.xs
}

/// Declares the input that a [`Scalar`] is passed as, and reads it.
fn declare_scalar<V: Value>() -> V {
    fusion::declare_input(Exp::from(1), Exp::from(1)).first()
}

/// It waits for a length that is on the device.
fn common_len(left: Len<'_>, right: Len<'_>, line: SourceLine) -> Result<usize> {
    let get = |len: Len<'_>| len.get().map_err(|error| error.of_call(line));
    let (left, right) = (get(left)?, get(right)?);
    if left != right {
        let error =
            Error::new(ErrorKind::Argument, format!("cannot combine arrays of {left} and {right} elements"));
        return Err(error.at(line).help("`slice` the longer one"));
    }
    Ok(left)
}

impl<T> fmt::Debug for Delayed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, bound) =
            (std::any::type_name::<T>(), if self.len.count.is_some() { "at most " } else { "" });
        write!(f, "Delayed<{name}> of {bound}{} on {}", self.len.capacity, self.device)
    }
}
