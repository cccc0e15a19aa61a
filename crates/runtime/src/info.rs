//! What a device is, and its limits.

use std::fmt;

/// What a device is, and its limits. The simulator claims the limits of an H100's blocks and grids.
/// A device that runs from a bundle claims the capability and the processors that it was built for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Such as `NVIDIA H100 80GB HBM3`, or `the simulator`.
    pub name: String,
    /// The number that [`Device::cuda`](crate::Device::cuda) takes. The simulator has none.
    pub ordinal: Option<usize>,
    /// The compute capability: major, then minor.
    pub capability: (u32, u32),
    /// The size of global memory.
    pub memory_bytes: usize,
    /// The number of streaming multiprocessors.
    pub processors: usize,
    /// The processors' peak clock rate.
    pub clock_khz: u32,
    /// The most shared memory that a block can opt in to.
    pub max_shared_bytes: usize,
    /// The most threads in a block.
    pub max_threads: usize,
    /// The most blocks in a launch.
    pub max_blocks: u32,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ordinal {
            Some(ordinal) => write!(f, "{} (cuda:{ordinal})", self.name),
            None => f.write_str(&self.name),
        }
    }
}
