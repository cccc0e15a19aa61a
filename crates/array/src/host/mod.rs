//! Work on data that lives on the host.

mod mirrored;
mod parameters;
mod pipeline;

use obsidian_ir::Result;
use obsidian_lang::{Element, IntoValue};
use obsidian_runtime::Device;

pub use mirrored::{Copies, Mirrored};
pub use parameters::{Parameters, Staging};
pub use pipeline::Pipeline;

use crate::{Kernel, Results};

/// Up to this size, a slice is done in about the time that it takes to set up a pipeline's lanes.
const MOST_BYTES_AT_ONCE: usize = 96 << 20;

/// Calls that copy from the host, run, and copy back. They wait for what they bring back.
pub trait HostData {
    /// Replaces each element by `f` of it. A long slice goes in pieces, so it need not fit the
    /// device's memory. For many calls, keep a [`Pipeline`].
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// # let gpu = Device::auto()?;
    /// let mut xs = [1u32, 2, 3];
    /// gpu.map_slice(&mut xs, |x| x * x)?;
    /// assert_eq!(xs, [1, 4, 9]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    fn map_slice<T: Element, R: IntoValue<Value = T::Traced>>(
        &self,
        elements: &mut [T],
        f: impl FnOnce(T::Traced) -> R,
    ) -> Result<()>;

    /// Runs a kernel on host [`Parameters`], and copies back those that it can change. If a check
    /// fails, none of them changes. The kernel's own outputs stay on the device.
    fn run_with<A: Parameters, R: Results>(
        &self,
        kernel: &Kernel<A::Traced, R>,
        parameters: &mut A,
    ) -> Result<R>;
}

impl HostData for Device {
    fn map_slice<T: Element, R: IntoValue<Value = T::Traced>>(
        &self,
        elements: &mut [T],
        f: impl FnOnce(T::Traced) -> R,
    ) -> Result<()> {
        let pipeline = Pipeline::new(self);
        let is_short = size_of_val(elements) <= MOST_BYTES_AT_ONCE;
        if is_short { pipeline.piece_bytes(MOST_BYTES_AT_ONCE) } else { pipeline }.map(elements, f)
    }

    fn run_with<A: Parameters, R: Results>(
        &self,
        kernel: &Kernel<A::Traced, R>,
        parameters: &mut A,
    ) -> Result<R> {
        let mut staging = Staging::new(self);
        parameters.stage(&mut staging)?;
        let results = kernel.run(self, &staging.launch())?;
        staging.copy_back().map(|()| results)
    }
}
