//! The host values that a kernel's parameters take.

use obsidian_ir::{Error, Result};
use obsidian_lang::{DynPull, Element, Exp, GlobalMut, Primitive, Value};
use obsidian_runtime::Region;
use smallvec::SmallVec;

use crate::{IntoView, IntoViewMut, View};

/// The arguments of one launch, in the order of the kernel's signature.
#[doc(hidden)]
#[derive(Default)]
pub struct Launch<'a> {
    pub(crate) arrays: SmallVec<[Region<'a>; 8]>,
    pub(crate) scalars: SmallVec<[u64; 16]>,
    /// Why an argument could not be passed.
    pub(crate) error: Option<Error>,
}

impl<'a> Launch<'a> {
    /// Passes each scalar of an element.
    pub fn value(&mut self, value: impl Element) {
        value.to_words(&mut |word| self.scalars.push(word));
    }

    fn array(&mut self, view: Result<View<'a, impl Element>>) {
        match view {
            Ok(view) => {
                self.scalars.push(view.len() as u64);
                self.arrays.push(view.region);
            }
            Err(error) => _ = self.error.get_or_insert(error),
        }
    }
}

/// What can be passed for the parameters `P`: a `T` for an `Exp<T>`, an `&Array` or a `View` for a
/// `DynPull`, an `&mut Array` or a `ViewMut` for a `GlobalMut`, and a tuple for several.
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

#[diagnostic::do_not_recommend]
impl<'a, V: Value, A: IntoView<'a, Element = V::Host>> Arguments<'a, DynPull<V>> for A {
    fn pass(self, launch: &mut Launch<'a>) {
        launch.array(self.into_view());
    }
}

#[diagnostic::do_not_recommend]
impl<'a, V: Value, A: IntoViewMut<'a, Element = V::Host>> Arguments<'a, GlobalMut<V>> for A {
    fn pass(self, launch: &mut Launch<'a>) {
        launch.array(self.into_view_mut().map(|view| view.view));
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
