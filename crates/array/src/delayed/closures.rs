//! A user's closures, as an algorithm hands them to its kernel.

use std::marker::PhantomData;
use std::panic::Location;
use std::rc::Rc;

use obsidian_ir::{ExpId, Result};
use obsidian_lang::fusion::Trace;
use obsidian_lang::{IntoValue, Value};

use super::cache::Request;

/// A traced closure of one argument, such as a predicate.
pub struct Unary<A, R>(Trace, PhantomData<fn(A) -> R>);

/// A traced closure of two arguments, such as the operator of a scan.
pub struct Binary<A, B, R>(Unary<(A, B), R>);

impl<A: Value, R: Value> Unary<A, R> {
    /// Runs `f` once, now, on stand-ins. So it may borrow.
    #[track_caller]
    pub fn new<V: IntoValue<Value = R>>(f: impl FnOnce(A) -> V) -> Result<Self> {
        Ok(Self(Trace::record(Location::caller(), |a, ()| f(a))?, PhantomData))
    }
}

impl<A: Value, B: Value, R: Value> Binary<A, B, R> {
    /// Runs `f` once, now, on stand-ins. So it may borrow.
    #[track_caller]
    pub fn new<V: IntoValue<Value = R>>(f: impl FnOnce(A, B) -> V) -> Result<Self> {
        Unary::new(|(a, b)| f(a, b)).map(Self)
    }
}

/// What [`Call::closures`](crate::Call::closures) takes: a `&Unary`, a `&Binary`, a `&BlockProgram`, a tuple of
/// them, or nothing.
pub trait Closures {
    /// What the kernel's builder gets: an `Rc<dyn Fn>` for each closure.
    type Functions: 'static;

    #[doc(hidden)]
    fn traces(&self, each: &mut impl FnMut(&Trace));
    #[doc(hidden)]
    fn describe(&self, request: &mut Request) {
        self.traces(&mut |trace| request.add(trace, trace.constants()));
    }
    #[doc(hidden)]
    fn bind(&self, constants: &mut dyn Iterator<Item = ExpId>) -> Self::Functions;
}

impl Closures for () {
    type Functions = ();

    fn traces(&self, _: &mut impl FnMut(&Trace)) {}

    fn bind(&self, _: &mut dyn Iterator<Item = ExpId>) {}
}

impl<A: Value, R: Value> Closures for &Unary<A, R> {
    type Functions = Rc<dyn Fn(A) -> R>;

    fn traces(&self, each: &mut impl FnMut(&Trace)) {
        each(&self.0);
    }

    fn bind(&self, constants: &mut dyn Iterator<Item = ExpId>) -> Self::Functions {
        Rc::new(self.0.bind::<A, (), R>(constants))
    }
}

impl<A: Value, B: Value, R: Value> Closures for &Binary<A, B, R> {
    type Functions = Rc<dyn Fn(A, B) -> R>;

    fn traces(&self, each: &mut impl FnMut(&Trace)) {
        (&self.0).traces(each);
    }

    fn bind(&self, constants: &mut dyn Iterator<Item = ExpId>) -> Self::Functions {
        let f = (&self.0).bind(constants);
        Rc::new(move |a, b| f((a, b)))
    }
}

macro_rules! tuple {
    ($($name:ident $_other:ident $index:tt),*) => {
        impl<$($name: Closures),*> Closures for ($($name,)*) {
            type Functions = ($($name::Functions,)*);

            fn traces(&self, each: &mut impl FnMut(&Trace)) {
                $(self.$index.traces(each);)*
            }

            fn describe(&self, request: &mut Request) {
                $(self.$index.describe(request);)*
            }

            fn bind(&self, constants: &mut dyn Iterator<Item = ExpId>) -> Self::Functions {
                ($(self.$index.bind(constants),)*)
            }
        }
    };
}
obsidian_lang::for_tuples!(tuple);
