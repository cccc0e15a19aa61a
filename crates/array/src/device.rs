//! The typed calls on a device.

use obsidian_ir::Result;
use obsidian_lang::Element;
use obsidian_runtime::{Buffer, Device};

use crate::arguments::Launch;
use crate::{Arguments, Array, Destinations, Kernel, Results};

/// Arrays and kernels on a [`Device`].
pub trait DeviceExt {
    /// Copies `elements` to the device.
    fn upload<T: Element>(&self, elements: &[T]) -> Result<Array<T>>;

    /// An array in which every bit is zero.
    fn zeros<T: Element>(&self, len: usize) -> Result<Array<T>>;

    /// An array of `len` copies of `value`.
    fn full<T: Element>(&self, len: usize, value: T) -> Result<Array<T>>;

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
}

impl DeviceExt for Device {
    fn upload<T: Element>(&self, elements: &[T]) -> Result<Array<T>> {
        Array::new(elements.len(), |_| Buffer::from_bytes(self, &T::to_bytes(elements)))
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<Array<T>> {
        Array::new(len, |bytes| Buffer::zeroed(self, bytes))
    }

    fn full<T: Element>(&self, len: usize, value: T) -> Result<Array<T>> {
        let mut array = Array::new(len, |bytes| Buffer::unwritten(self, bytes))?;
        array.fill(value)?;
        Ok(array)
    }

    fn run<'a, P, R: Results>(&self, kernel: &Kernel<P, R>, arguments: impl Arguments<'a, P>) -> Result<R> {
        let mut given = Launch::default();
        arguments.pass(&mut given);
        let sizes = kernel.sizes(&given.scalars)?;
        let mut results = R::allocate(self, &mut sizes.output_lens())?;
        // Rebuilt, so that it borrows the results for less than the arguments' lifetime.
        let mut launch = Launch {
            arrays: given.arrays.into_iter().map(|array| array as _).collect(),
            scalars: given.scalars,
        };
        results.pass(&mut launch, &mut sizes.output_lens())?;
        kernel.launch(self, &sizes, launch)?;
        Ok(results)
    }

    fn run_into<'a, P, R>(
        &self,
        kernel: &Kernel<P, R>,
        arguments: impl Arguments<'a, P>,
        outputs: impl Destinations<'a, R>,
    ) -> Result<()> {
        let mut launch = Launch::default();
        arguments.pass(&mut launch);
        let sizes = kernel.sizes(&launch.scalars)?;
        outputs.pass(&mut launch, &mut sizes.output_lens())?;
        kernel.launch(self, &sizes, launch)
    }
}
