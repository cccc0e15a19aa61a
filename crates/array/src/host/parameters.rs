//! Host values that stand for a kernel's parameters.

use std::slice;

use half::{bf16, f16};
use obsidian_ir::Result;
use obsidian_lang::{DynPull, Element, Exp, GlobalMut, Params};
use obsidian_runtime::{Buffer, Device, Region};

use crate::{Array, DeviceExt, IntoView, IntoViewMut, Launch, Mirrored, View, ViewMut};

/// What [`run_with`](crate::HostData::run_with) takes: one of these, a tuple or fixed array of them, or
/// a `#[derive(Parameters)]` struct of them.
///
/// | on the host | in the kernel | copied |
/// | --- | --- | --- |
/// | an element | its traced form | to the device |
/// | `&[T]` | `DynPull` | to the device |
/// | `&mut [T]`, `Vec<T>` | `GlobalMut` | both ways |
/// | `&mut T` | a `GlobalMut` of one element | both ways |
/// | `&Array<T>`, `View` | `DynPull` | no |
/// | `&mut Array<T>`, `ViewMut`, `&mut Mirrored<T>` | `GlobalMut` | no, unless the mirror is behind |
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot stand for a kernel's parameter",
    note = "it takes elements, slices, device arrays, and tuples or `#[derive(Parameters)]` structs of them"
)]
pub trait Parameters {
    /// What the kernel's closure takes.
    type Traced: Params;

    #[doc(hidden)]
    fn stage<'s>(&'s mut self, staging: &mut Staging<'s>) -> Result<()>;
}

/// The arguments of one launch, with a copy on the device of each host slice.
#[doc(hidden)]
pub struct Staging<'s> {
    device: &'s Device,
    arrays: Vec<Staged<'s>>,
    scalars: Vec<u64>,
}

type CopyBack<'s> = Box<dyn FnOnce(Region<'_>) -> Result<()> + 's>;

enum Staged<'s> {
    Resident(Region<'s>),
    Uploaded(Buffer, Option<CopyBack<'s>>),
}

impl<'s> Staging<'s> {
    pub(super) fn new(device: &'s Device) -> Self {
        Self { device, arrays: Vec::new(), scalars: Vec::new() }
    }

    /// Passes each scalar of an element.
    pub fn value(&mut self, value: impl Element) -> Result<()> {
        value.to_words(&mut |word| self.scalars.push(word));
        Ok(())
    }

    fn array(&mut self, len: usize, array: Staged<'s>) -> Result<()> {
        self.arrays.push(array);
        self.value(len)
    }

    fn resident(&mut self, view: View<'s, impl Element>) -> Result<()> {
        self.array(view.len(), Staged::Resident(view.region))
    }

    fn input(&mut self, elements: &[impl Element]) -> Result<()> {
        self.array(elements.len(), Staged::Uploaded(self.device.upload(elements)?.buffer, None))
    }

    fn mutable<T: Element>(&mut self, elements: &'s mut [T]) -> Result<()> {
        let (len, buffer) = (elements.len(), self.device.upload(elements)?.buffer);
        let copy_back: CopyBack<'s> = Box::new(|region| View::new(region).copy_back(elements));
        self.array(len, Staged::Uploaded(buffer, Some(copy_back)))
    }

    pub(super) fn launch(&self) -> Launch<'_> {
        let regions = self.arrays.iter().map(|array| match array {
            Staged::Resident(region) => *region,
            Staged::Uploaded(buffer, _) => buffer.region(),
        });
        Launch { arrays: regions.collect(), scalars: self.scalars[..].into(), error: None }
    }

    /// A failed launch spoils all that it can write, so the first copy returns the failure.
    pub(super) fn copy_back(self) -> Result<()> {
        self.arrays.into_iter().try_for_each(|array| match array {
            Staged::Uploaded(buffer, Some(copy_back)) => copy_back(buffer.region()),
            Staged::Uploaded(_, None) | Staged::Resident(_) => Ok(()),
        })
    }
}

macro_rules! parameters {
    ($([$($generics:tt)*] $type:ty => $traced:ty, |$value:ident, $staging:ident| $body:expr;)*) => {$(
        impl<$($generics)*> Parameters for $type {
            type Traced = $traced;

            fn stage<'s>(&'s mut self, $staging: &mut Staging<'s>) -> Result<()> {
                let $value = self;
                $body
            }
        }
    )*};
}

parameters! {
    [T: Element] &[T] => DynPull<T::Traced>, |elements, staging| staging.input(elements);
    [T: Element] &mut [T] => GlobalMut<T::Traced>, |elements, staging| staging.mutable(elements);
    [T: Element] Vec<T> => GlobalMut<T::Traced>, |elements, staging| staging.mutable(elements);
    [T: Element] &mut T => GlobalMut<T::Traced>, |one, staging| staging.mutable(slice::from_mut(&mut **one));
    [T: Element] &Array<T> => DynPull<T::Traced>, |array, staging| staging.resident(array.into_view()?);
    [T: Element] View<'_, T> => DynPull<T::Traced>, |view, staging| staging.resident(*view);
    [T: Element] &mut Array<T> => GlobalMut<T::Traced>, |array, staging| staging.resident(array.view()?);
    [T: Element] ViewMut<'_, T> => GlobalMut<T::Traced>, |view, staging| staging.resident(view.view);
    [T: Element] &mut Mirrored<T> => GlobalMut<T::Traced>, |both, staging| staging.resident(both.into_view_mut()?.view);
    [A: Parameters, const N: usize] [A; N] => [A::Traced; N], |all, staging| all.iter_mut().try_for_each(|one| one.stage(staging));
}

macro_rules! numbers {
    ($($type:ty),*) => { parameters! { $([] $type => Exp<$type>, |number, staging| staging.value(*number);)* } };
}
numbers!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64);

macro_rules! tuple {
    ($($name:ident $_other:ident $index:tt),*) => {
        parameters! {
            [$($name: Parameters),*] ($($name,)*) => ($($name::Traced,)*), |fields, staging| {
                $(fields.$index.stage(staging)?;)*
                Ok(())
            };
        }
    };
}
obsidian_lang::for_tuples!(tuple);
