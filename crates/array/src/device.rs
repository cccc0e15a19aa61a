//! The typed calls on a device.

use std::panic::Location;

use obsidian_ir::Result;
use obsidian_lang::{Element, Exp, IntoValue};
use obsidian_runtime::cudarc::driver::{DevicePtr, DevicePtrMut};
use obsidian_runtime::{Buffer, Device, Region};

use crate::arguments::Launch;
use crate::delayed::{cached_cuda, range, repeat};
use crate::{
    Arguments, Array, Delayed, Destinations, IntoDelayed, Kernel, Mapped, Results, Scalar, View, ViewMut,
};

/// Arrays and kernels on a [`Device`].
pub trait DeviceExt {
    /// Copies `elements` to the device.
    fn upload<T: Element>(&self, elements: &[T]) -> Result<Array<T>>;

    /// An array in which every bit is zero.
    fn zeros<T: Element>(&self, len: usize) -> Result<Array<T>>;

    /// An array of `len` copies of `value`.
    fn full<T: Element>(&self, len: usize, value: T) -> Result<Array<T>>;

    /// The delayed array whose element `i` is `f(i)`.
    #[expect(clippy::wrong_self_convention, reason = "the name is std's, and the device makes the array")]
    fn from_fn<R: IntoValue>(&self, len: usize, f: impl FnOnce(Exp<usize>) -> R) -> Delayed<'_, Mapped<R>>;

    /// Puts one value on the device.
    fn scalar<T: Element>(&self, value: T) -> Result<Scalar<T>>;

    /// The elements of a cudarc slice or view, with no copy. It must belong to this device's stream,
    /// or to another of the same context if cudarc is tracking events.
    fn view<'a, T: Element>(&'a self, slice: &'a impl DevicePtr<T>) -> Result<View<'a, T>>;

    /// Like [`view`](DeviceExt::view), to change the elements. cudarc can read them even if a check
    /// fails, so call [`Device::check`] before you trust them.
    fn view_mut<'a, T: Element>(&'a self, slice: &'a mut impl DevicePtrMut<T>) -> Result<ViewMut<'a, T>>;

    /// Starts a kernel, and returns its outputs in new arrays. It does not wait: a check that fails
    /// on the device is reported by the next call that does. The first run on each device compiles
    /// the kernel for it.
    fn run<'a, P, R: Results>(&self, kernel: &Kernel<P, R>, arguments: impl Arguments<'a, P>) -> Result<R>;

    /// Like [`run`](DeviceExt::run), into existing arrays of exactly the outputs' lengths.
    fn run_into<'a, P, R>(
        &self,
        kernel: &Kernel<P, R>,
        arguments: impl Arguments<'a, P>,
        outputs: impl Destinations<'a, R>,
    ) -> Result<()>;

    /// The CUDA C of the kernels that the device keeps for delayed expressions and algorithms, as
    /// [`Kernel::cuda`] gives it.
    fn cached_cuda(&self) -> Vec<String>;
}

impl DeviceExt for Device {
    fn upload<T: Element>(&self, elements: &[T]) -> Result<Array<T>> {
        Array::new(elements.len(), |_| Buffer::from_bytes(self, &T::to_bytes(elements)))
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<Array<T>> {
        Array::new(len, |bytes| Buffer::zeroed(self, bytes))
    }

    #[track_caller]
    fn full<T: Element>(&self, len: usize, value: T) -> Result<Array<T>> {
        repeat(self, len, value).eval()
    }

    #[track_caller]
    fn from_fn<R: IntoValue>(&self, len: usize, f: impl FnOnce(Exp<usize>) -> R) -> Delayed<'_, Mapped<R>> {
        range(self, len).map(f)
    }

    fn scalar<T: Element>(&self, value: T) -> Result<Scalar<T>> {
        self.upload(&[value])?.into_scalar()
    }

    fn view<'a, T: Element>(&'a self, slice: &'a impl DevicePtr<T>) -> Result<View<'a, T>> {
        Region::borrowed(self, slice).map(View::new)
    }

    fn view_mut<'a, T: Element>(&'a self, slice: &'a mut impl DevicePtrMut<T>) -> Result<ViewMut<'a, T>> {
        Region::borrowed_mut(self, slice).map(View::new).map(ViewMut::new)
    }

    #[track_caller]
    fn run<'a, P, R: Results>(&self, kernel: &Kernel<P, R>, arguments: impl Arguments<'a, P>) -> Result<R> {
        let (line, mut launch) = (Location::caller(), Launch::default());
        arguments.pass(&mut launch);
        kernel.run(self, &launch).map_err(|error| error.of_call(line))
    }

    #[track_caller]
    fn run_into<'a, P, R>(
        &self,
        kernel: &Kernel<P, R>,
        arguments: impl Arguments<'a, P>,
        outputs: impl Destinations<'a, R>,
    ) -> Result<()> {
        let (line, mut launch) = (Location::caller(), Launch::default());
        arguments.pass(&mut launch);
        kernel.run_into(self, &mut launch, outputs).map_err(|error| error.of_call(line))
    }

    fn cached_cuda(&self) -> Vec<String> {
        cached_cuda(self)
    }
}
