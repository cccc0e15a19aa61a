//! Further arrays and scalars for a closure.

use std::panic::Location;

use half::{bf16, f16};
use obsidian_lang::{DynPull, Element, Exp, IntoValue, Params, Value};

use super::node::{Function, Kind};
use super::{Delayed, Mapped, declare_scalar};
use crate::{Arguments, Array, Launch, Scalar, View};

/// A delayed expression, and what [`with`](crate::IntoDelayed::with) hands its next closure.
#[must_use = "it does nothing until it is given a closure"]
pub struct With<'a, T, E> {
    pub(super) input: Delayed<'a, T>,
    pub(super) extras: E,
}

impl<'a, T: Element, E: Extras<'a>> With<'a, T, E> {
    /// Applies `f` to every element and the extras.
    #[track_caller]
    pub fn map<R: IntoValue>(self, f: impl FnOnce(T::Traced, E::Traced) -> R) -> Delayed<'a, Mapped<R>> {
        let pass = |launch: &mut Launch<'a>| self.extras.pass(launch);
        self.input.traced(Location::caller(), pass, |x, params| f(x, E::traced(params)))
    }

    /// Like [`map`](With::map), for a function that depends on nothing but its arguments. A warm call
    /// does not run it.
    #[doc(hidden)]
    pub fn map_fixed<R: Value>(self, f: fn(T::Traced, E::Traced) -> R) -> Delayed<'a, R::Host>
    where
        E::Traced: Copy + 'static,
    {
        let function = || Ok(Function::Fixed(f as usize, Box::new(f)));
        self.input.applying(
            |launch| self.extras.pass(launch),
            function,
            |site| {
                let Kind::Closure { function: Function::Fixed(_, f), .. } = site.kind else {
                    unreachable!("the node was made with a function")
                };
                let f: fn(T::Traced, E::Traced) -> R = *f.downcast_ref().expect("it has the node's types");
                let extras = E::traced(E::Params::declare());
                site.map(move |x| f(x, extras))
            },
        )
    }
}

/// What [`with`](crate::IntoDelayed::with) takes. The closure gets an `Exp` for a host number, a
/// `DynPull` for an `&Array` or a `View`, the value of a `&Scalar`, and a tuple for a tuple.
pub trait Extras<'a> {
    /// What the closure gets.
    type Traced;

    #[doc(hidden)]
    type Params: Params + 'static;
    #[doc(hidden)]
    fn pass(self, launch: &mut Launch<'a>);
    #[doc(hidden)]
    fn traced(params: Self::Params) -> Self::Traced;
}

macro_rules! as_for_kernels {
    ($([$($generics:tt)*] $type:ty => $traced:ty,)*) => {$(
        impl<'a, $($generics)*> Extras<'a> for $type {
            type Traced = $traced;
            type Params = $traced;

            fn pass(self, launch: &mut Launch<'a>) {
                Arguments::<$traced>::pass(self, launch);
            }

            fn traced(params: $traced) -> $traced {
                params
            }
        }
    )*};
}

as_for_kernels! {
    [T: Element] &'a Array<T> => DynPull<T::Traced>,
    [T: Element] View<'a, T> => DynPull<T::Traced>,
}

as_for_kernels! { [] () => (), }

macro_rules! numbers {
    ($($type:ty),*) => { as_for_kernels! { $([] $type => Exp<$type>,)* } };
}
numbers!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64);

/// The parameter that a [`Scalar`] is passed for.
pub struct OnDevice<V>(V);

impl<V: Value> Params for OnDevice<V> {
    fn declare() -> Self {
        Self(declare_scalar())
    }
}

impl<'a, T: Element> Extras<'a> for &'a Scalar<T> {
    type Traced = T::Traced;
    type Params = OnDevice<T::Traced>;

    fn pass(self, launch: &mut Launch<'a>) {
        launch.arrays.push(self.buffer.region());
    }

    fn traced(params: Self::Params) -> T::Traced {
        params.0
    }
}

macro_rules! tuple {
    ($($name:ident $_other:ident $index:tt),*) => {
        impl<'a, $($name: Extras<'a>),*> Extras<'a> for ($($name,)*) {
            type Traced = ($($name::Traced,)*);
            type Params = ($($name::Params,)*);

            fn pass(self, launch: &mut Launch<'a>) {
                $(self.$index.pass(launch);)*
            }

            fn traced(params: Self::Params) -> Self::Traced {
                ($($name::traced(params.$index),)*)
            }
        }
    };
}
obsidian_lang::for_tuples!(tuple);
