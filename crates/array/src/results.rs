//! The arrays that a kernel's outputs go to.

use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::fusion::Front;
use obsidian_lang::{Element, Grid, Length, Outputs, Prefix, Pull, Push, Unchecked, Unzipped, Value};
use obsidian_runtime::Device;

use crate::arguments::Launch;
use crate::{Array, IntoViewMut, Scalar, View, ViewMut};

/// What a kernel's closure returns, seen from the host.
pub trait Returned: Outputs {
    /// An [`Array`] for each output.
    type Results: Results;
}

/// What running a kernel gives: an [`Array`], a tuple of them, or nothing.
pub trait Results: Sized {
    #[doc(hidden)]
    fn allocate(device: &Device, next_len: &mut impl FnMut() -> usize) -> Result<Self>;
    #[doc(hidden)]
    fn pass<'a>(&'a self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()>;
}

/// Existing arrays for the results `R`: an `&mut R`, a [`ViewMut`] or a `&mut Scalar` for
/// an array, or a tuple with one for each output.
pub trait Destinations<'a, R> {
    #[doc(hidden)]
    fn pass(self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()>;
}

impl<'a, R: Results> Destinations<'a, R> for &'a mut R {
    fn pass(self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()> {
        Results::pass(self, launch, next_len)
    }
}

impl<T: Value, N: Length> Returned for Pull<T, N> {
    type Results = Array<T::Host>;
}

impl<T: Value, N: Length> Returned for Push<Grid, T, N> {
    type Results = Array<T::Host>;
}

impl<A: Value, B: Value, N: Length> Returned for Unzipped<A, B, N> {
    type Results = (Array<A::Host>, Array<B::Host>);
}

impl<T: Value> Returned for Unchecked<T> {
    type Results = Array<T::Host>;
}

impl<T: Value> Returned for Front<T> {
    type Results = Array<T::Host>;
}

impl<T: Value> Returned for Prefix<T> {
    type Results = Counted<T::Host>;
}

/// What a kernel that returns a [`Prefix`] gives.
pub struct Counted<T>(Array<T>, Array<usize>);

impl<T: Element> Counted<T> {
    /// The elements that were written. Their number stays on the device.
    pub fn into_array(self) -> Result<Array<T>> {
        self.0.with_len_on_device(self.1.into_scalar()?)
    }

    /// Both arrays, where the kernel gave them the same length. They share it, so they zip with no wait.
    #[doc(hidden)]
    pub fn into_arrays<U: Element>(self, Counted(mut other, _): Counted<U>) -> Result<(Array<T>, Array<U>)> {
        let own = self.into_array()?;
        other.count.clone_from(&own.count);
        Ok((own, other))
    }
}

impl<T: Element> Results for Counted<T> {
    fn allocate(device: &Device, next_len: &mut impl FnMut() -> usize) -> Result<Self> {
        Ok(Self(Array::allocate(device, next_len)?, Array::allocate(device, next_len)?))
    }

    fn pass<'a>(&'a self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()> {
        Results::pass(&self.0, launch, next_len)?;
        Results::pass(&self.1, launch, next_len)
    }
}

impl Returned for () {
    type Results = ();
}

impl<T: Element> Results for Array<T> {
    fn allocate(device: &Device, next_len: &mut impl FnMut() -> usize) -> Result<Self> {
        Self::unwritten(device, next_len())
    }

    fn pass<'a>(&'a self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()> {
        pass_output(self.view()?, launch, next_len())
    }
}

macro_rules! destinations {
    ($($type:ty),*) => {$(
        impl<'a, T: Element> Destinations<'a, Array<T>> for $type {
            fn pass(self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()> {
                pass_output(self.into_view_mut()?.view, launch, next_len())
            }
        }
    )*};
}
destinations!(ViewMut<'a, T>, &'a mut ViewMut<'_, T>, &'a mut Scalar<T>);

fn pass_output<'a>(output: View<'a, impl Element>, launch: &mut Launch<'a>, needed: usize) -> Result<()> {
    if needed != output.len() {
        let message = format!("the kernel writes {needed} elements, but the output array has {}", output.len());
        return Err(Error::new(ErrorKind::Argument, message)
            .help("`run` and `eval` allocate outputs of the right length"));
    }
    launch.arrays.push(output.region);
    Ok(())
}

impl Results for () {
    fn allocate(_: &Device, _: &mut impl FnMut() -> usize) -> Result<Self> {
        Ok(())
    }

    fn pass(&self, _: &mut Launch<'_>, _: &mut impl FnMut() -> usize) -> Result<()> {
        Ok(())
    }
}

macro_rules! tuple {
    ($($name:ident $result:ident $index:tt),*) => {
        impl<$($name: Returned),*> Returned for ($($name,)*) {
            type Results = ($($name::Results,)*);
        }

        impl<$($name: Results),*> Results for ($($name,)*) {
            fn allocate(device: &Device, next_len: &mut impl FnMut() -> usize) -> Result<Self> {
                Ok(($($name::allocate(device, next_len)?,)*))
            }

            fn pass<'a>(&'a self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()> {
                $(Results::pass(&self.$index, launch, next_len)?;)*
                Ok(())
            }
        }

        impl<'a, $($result, $name: Destinations<'a, $result>),*> Destinations<'a, ($($result,)*)> for ($($name,)*) {
            fn pass(self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()> {
                $(self.$index.pass(launch, next_len)?;)*
                Ok(())
            }
        }
    };
}
obsidian_lang::for_tuples!(tuple);
