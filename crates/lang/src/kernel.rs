//! From a closure to a program tree: its parameters become the kernel's, and what it returns is
//! written to the outputs.

use std::marker::PhantomData;
use std::panic::Location;

use obsidian_ir::tree::{ArrayId, Program, Storage};
use obsidian_ir::{ArrayParam, Error, ExpId, Range, Result, Role, SourceLine, Tape, Ty};

use crate::element::{from_fields, types};
use crate::fusion::declare_len;
use crate::level::sealed::Sealed;
use crate::{
    DynPull, Element, Exp, GlobalMut, Grid, IntoPush, Length, Primitive, Pull, Push, Value, Writer, builder,
};

/// Records the program that `f` describes.
#[track_caller]
pub fn trace<Shape, F: KernelFn<Shape>>(name: &str, f: F) -> Result<Program> {
    trace_at(name, Location::caller(), f)
}

/// Like [`trace`], for a program that belongs to this line of the user's.
#[doc(hidden)]
pub fn trace_at<Shape, F: KernelFn<Shape>>(name: &str, line: SourceLine, f: F) -> Result<Program> {
    let program = builder::record(name, line, || {
        let mut grid = Grid::new();
        f.call(&mut grid, F::Params::declare()).write(&mut grid);
    })?;
    program.validate()?;
    Ok(program)
}

/// A kernel's parameters: a [`Value`], a [`DynPull`], a [`GlobalMut`], or a tuple or fixed array of them.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a `{Self}`",
    note = "its parameters are `Exp<T>` for a scalar, `DynPull<T>` for an input and `GlobalMut<T>` for an array that it changes"
)]
pub trait Params {
    #[doc(hidden)]
    fn declare() -> Self;
}

/// What a kernel returns: a pull array, a push array of the [`Grid`], a tuple of them, or nothing.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot return a `{Self}`",
    note = "it returns a pull array or a push array of the `Grid`, such as `per_block` makes"
)]
pub trait Outputs {
    #[doc(hidden)]
    fn write(self, grid: &mut Grid);
}

/// A closure that describes a kernel. It takes up to eight [`Params`], after a `&mut Grid` if it
/// has statements of its own, and returns its [`Outputs`]. `Shape` is inferred.
pub trait KernelFn<Shape> {
    /// The parameters: a tuple, if there are several.
    type Params: Params;
    /// What the closure returns.
    type Outputs: Outputs;

    #[doc(hidden)]
    fn call(self, grid: &mut Grid, params: Self::Params) -> Self::Outputs;
}

impl<T: Primitive> Params for Exp<T> {
    fn declare() -> Self {
        declare_value()
    }
}

impl<P: Params, const N: usize> Params for [P; N] {
    fn declare() -> Self {
        std::array::from_fn(|_| P::declare())
    }
}

/// Declares a parameter for each scalar of a value.
#[doc(hidden)]
pub fn declare_value<V: Value>() -> V {
    from_fields(|_, ty| declare_scalar(ty, Range::full(ty)))
}

pub(crate) fn declare_scalar(ty: Ty, range: Range) -> ExpId {
    builder::with(|builder| {
        let scalar = builder.program.exps.var_in(ty, range);
        builder.program.signature.scalars.push(scalar);
        scalar.exp()
    })
}

pub(crate) fn declare_array<T: Value>(role: Role, len: Exp<usize>) -> ArrayId {
    declare_array_at::<T>(role, len, builder::with(|builder| builder.program.line))
}

pub(crate) fn declare_array_at<T: Value>(role: Role, len: Exp<usize>, line: SourceLine) -> ArrayId {
    let param = ArrayParam { role, element: T::Host::record(), len: len.id() };
    builder::with(|builder| {
        let program = &mut builder.program;
        let number = program.signature.arrays.len();
        let known = Tape::can_evaluate(&program.exps, &program.signature.scalars, param.len);
        program.signature.arrays.push(param);
        if !known {
            let error = Error::build(line, "the length of an output depends on the contents of an array");
            builder
                .refuse(error.help("it may depend only on the lengths and scalars that the kernel is given"));
        }
        builder.array(Storage::Param(number), types::<T>(), line)
    })
}

impl<T: Value> Params for DynPull<T> {
    fn declare() -> Self {
        let len = declare_len();
        Pull::stored(declare_array::<T>(Role::Input, len), len)
    }
}

impl<T: Value> Params for GlobalMut<T> {
    fn declare() -> Self {
        let len = declare_len();
        Self::new(declare_array::<T>(Role::Mutable, len), len)
    }
}

impl Params for () {
    fn declare() {}
}

fn output<T: Value>(len: impl Length) -> Writer<T> {
    Writer::into_array(declare_array::<T>(Role::Output, len.extent().len), None)
}

impl<T: Value, N: Length> Outputs for Push<Grid, T, N> {
    fn write(self, grid: &mut Grid) {
        let out = output(self.len());
        self.run(grid, out);
    }
}

impl<T: Value, N: Length> Outputs for Pull<T, N> {
    fn write(self, grid: &mut Grid) {
        self.into_push().write(grid);
    }
}

impl Outputs for () {
    fn write(self, _: &mut Grid) {}
}

/// Two outputs that one program writes. See [`Push::unzip`].
#[must_use = "it does nothing until the kernel returns it"]
pub struct Unzipped<A, B, N>(Push<Grid, (A, B), N>);

impl<A: Value, B: Value, N: Length> Push<Grid, (A, B), N> {
    /// Sends each field to an output of its own.
    pub fn unzip(self) -> Unzipped<A, B, N> {
        Unzipped(self)
    }
}

impl<A: Value, B: Value, N: Length> Outputs for Unzipped<A, B, N> {
    fn write(self, grid: &mut Grid) {
        let (left, right) = (output(self.0.len()), output(self.0.len()));
        let both = Writer::new(move |t, index, (a, b), line| {
            left.send(t, index, a, line);
            right.send(t, index, b, line);
        });
        self.0.run(grid, both);
    }
}

/// An output whose length depends on data. A run gives it as an array whose length is on the device.
#[must_use = "the kernel must return it"]
pub struct Prefix<T>(PhantomData<*const T>);

impl<T: Value> Prefix<T> {
    /// Declares the output, and returns it with the writers of its elements and of its length.
    ///
    /// # Safety
    /// The kernel writes a length of at most `capacity` once, at index 0. It writes each index below
    /// that length exactly once, and no other. It returns its `Prefix`es in the order that they were
    /// declared, and before any other output.
    #[allow(unsafe_code)]
    pub unsafe fn new_unchecked(_: &mut Grid, capacity: Exp<usize>) -> (Self, Writer<T>, Writer<Exp<usize>>) {
        (Self(PhantomData), Writer::into_array(declare_array::<T>(Role::Prefix, capacity), None), output(1))
    }
}

impl<T: Value> Outputs for Prefix<T> {
    fn write(self, _: &mut Grid) {}
}

/// An output that any of the kernel's statements can write, so one program can fill several.
#[must_use = "the kernel must return it"]
pub struct Unchecked<T>(PhantomData<*const T>);

impl<T: Value> Unchecked<T> {
    /// Declares the output, and returns it with its writer.
    ///
    /// # Safety
    /// The kernel writes each of `0..len` exactly once, and no other index. It returns its `Unchecked`s
    /// and [`Prefix`]es in the order that they were declared, and before any other output.
    #[allow(unsafe_code)]
    pub unsafe fn new(_: &mut Grid, len: Exp<usize>) -> (Self, Writer<T>) {
        (Self(PhantomData), output(len))
    }
}

impl<T: Value> Outputs for Unchecked<T> {
    fn write(self, _: &mut Grid) {}
}

macro_rules! kernel_fn {
    ($params:ty, |$tuple:pat_param| $($name:ident $argument:expr),*) => {
        impl<Closure: FnOnce($($name),*) -> R, R: Outputs, $($name: Params),*> KernelFn<fn($($name),*)> for Closure {
            type Params = $params;
            type Outputs = R;

            fn call(self, _: &mut Grid, $tuple: $params) -> R {
                self($($argument),*)
            }
        }

        impl<Closure: FnOnce(&mut Grid, $($name),*) -> R, R: Outputs, $($name: Params),*> KernelFn<(Grid, fn($($name),*))>
            for Closure
        {
            type Params = $params;
            type Outputs = R;

            fn call(self, grid: &mut Grid, $tuple: $params) -> R {
                self(grid, $($argument),*)
            }
        }
    };
}

macro_rules! tuple {
    ($($name:ident $_other:ident $index:tt),*) => {
        impl<$($name: Params),*> Params for ($($name,)*) {
            fn declare() -> Self {
                ($($name::declare(),)*)
            }
        }

        impl<$($name: Outputs),*> Outputs for ($($name,)*) {
            fn write(self, grid: &mut Grid) {
                $(self.$index.write(grid);)*
            }
        }

        kernel_fn!(($($name,)*), |params| $($name params.$index),*);
    };
}

kernel_fn!((), |()|);
kernel_fn!(A, |param| A param);
crate::for_tuples!(tuple);
