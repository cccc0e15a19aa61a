//! The arrays that a kernel's outputs go to.

use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::{Element, Grid, Length, Outputs, Pull, Push, Unzipped, Value};
use obsidian_runtime::{Arg, Buffer, Device};

use crate::Array;
use crate::arguments::Launch;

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
    fn pass<'a>(&'a mut self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()>;
}

/// Existing arrays for the results `R`: an `&mut R`, or a tuple with one for each output.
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

impl Returned for () {
    type Results = ();
}

impl<T: Element> Results for Array<T> {
    fn allocate(device: &Device, next_len: &mut impl FnMut() -> usize) -> Result<Self> {
        Self::new(next_len(), |bytes| Buffer::unwritten(device, bytes))
    }

    fn pass<'a>(&'a mut self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()> {
        let needed = next_len();
        if needed != self.len() {
            let message =
                format!("the kernel writes {needed} elements, but the output array has {}", self.len());
            return Err(
                Error::new(ErrorKind::Argument, message).help("`run` allocates outputs of the right length")
            );
        }
        launch.arrays.push(Arg::Write(&mut self.buffer));
        Ok(())
    }
}

impl Results for () {
    fn allocate(_: &Device, _: &mut impl FnMut() -> usize) -> Result<Self> {
        Ok(())
    }

    fn pass(&mut self, _: &mut Launch<'_>, _: &mut impl FnMut() -> usize) -> Result<()> {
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

            fn pass<'a>(&'a mut self, launch: &mut Launch<'a>, next_len: &mut impl FnMut() -> usize) -> Result<()> {
                $(Results::pass(&mut self.$index, launch, next_len)?;)*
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
