//! The host values that a kernel's parameters take.

use obsidian_lang::{DynPull, Element, Exp, GlobalMut, Primitive, Value};
use obsidian_runtime::Arg;
use smallvec::SmallVec;

use crate::Array;

/// The arguments of one launch, in the order of the kernel's signature.
#[doc(hidden)]
#[derive(Default)]
pub struct Launch<'a> {
    pub(crate) arrays: SmallVec<[Arg<'a>; 8]>,
    pub(crate) scalars: SmallVec<[u64; 16]>,
}

impl Launch<'_> {
    /// Passes each scalar of an element.
    pub fn value(&mut self, value: impl Element) {
        value.to_words(&mut |word| self.scalars.push(word));
    }
}

/// What can be passed for the parameters `P`: a `T` for an `Exp<T>`, an `&Array` for a `DynPull`, an
/// `&mut Array` for a `GlobalMut`, and a tuple for several.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be passed for a kernel's `{P}`",
    note = "an `Exp<T>` takes a `T`, a `DynPull` an `&Array`, a `GlobalMut` an `&mut Array`, and several take a tuple"
)]
pub trait Arguments<'a, P> {
    #[doc(hidden)]
    fn pass(self, launch: &mut Launch<'a>);
}

impl<T: Primitive> Arguments<'_, Exp<T>> for T {
    fn pass(self, launch: &mut Launch<'_>) {
        launch.value(self);
    }
}

impl<'a, P, A: Arguments<'a, P>, const N: usize> Arguments<'a, [P; N]> for [A; N] {
    fn pass(self, launch: &mut Launch<'a>) {
        self.into_iter().for_each(|argument| argument.pass(launch));
    }
}

impl<'a, T: Element<Traced = V>, V: Value<Host = T>> Arguments<'a, DynPull<V>> for &'a Array<T> {
    fn pass(self, launch: &mut Launch<'a>) {
        launch.scalars.push(self.len() as u64);
        launch.arrays.push(Arg::Read(&self.buffer));
    }
}

impl<'a, T: Element<Traced = V>, V: Value<Host = T>> Arguments<'a, GlobalMut<V>> for &'a mut Array<T> {
    fn pass(self, launch: &mut Launch<'a>) {
        launch.scalars.push(self.len() as u64);
        launch.arrays.push(Arg::Write(&mut self.buffer));
    }
}

/// A parameter that is any element, for code that is generic over it.
pub(crate) struct Whole<V>(pub(crate) V);

impl<V: Value> obsidian_lang::Params for Whole<V> {
    fn declare() -> Self {
        Self(obsidian_lang::declare_value())
    }
}

impl<T: Element> Arguments<'_, Whole<T::Traced>> for Whole<T> {
    fn pass(self, launch: &mut Launch<'_>) {
        launch.value(self.0);
    }
}

impl Arguments<'_, ()> for () {
    fn pass(self, _: &mut Launch<'_>) {}
}

macro_rules! tuple {
    ($($name:ident $param:ident $index:tt),*) => {
        impl<'a, $($param, $name: Arguments<'a, $param>),*> Arguments<'a, ($($param,)*)> for ($($name,)*) {
            fn pass(self, launch: &mut Launch<'a>) {
                $(self.$index.pass(launch);)*
            }
        }
    };
}
obsidian_lang::for_tuples!(tuple);
