//! Algorithms on whole arrays. Each takes a delayed expression, which fuses into its kernel.

mod accumulate;
mod bins;
mod filter;
mod histogram;
mod reduce;
mod scan;
mod scatter;
mod search;
mod shares;

use obsidian_array::{Delayed, Input};
use obsidian_compile::Options;
use obsidian_lang::{Element, Exp, Value};

use crate::Knob;
pub use accumulate::Groups;
pub use filter::Filters;
pub(crate) use filter::heads;
pub use histogram::Histograms;
pub use reduce::Reductions;
pub use scan::Scans;
pub(crate) use scan::on_grid as scan_on_grid;
pub use scatter::Scatters;
pub(crate) use search::partition_point;
pub use search::{Searches, Side};

/// How a scan or a filter spreads an array over blocks. None of it changes a result.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Tiling {
    /// The elements in a tile.
    size: usize,
    /// How many tiles ahead of its own a block summarises. `None` if there is only one tile.
    lag: Option<usize>,
    width: usize,
}

impl Tiling {
    const TILE_BYTES: usize = 32 << 10;
    const MAX_TILE: usize = 8192;
    /// Shorter arrays share one kernel.
    const MIN_TILE: usize = 1024;

    /// For tiles of `T`, as many as there are elements in `xs`.
    pub(crate) fn new<T>(xs: &Delayed<'_, impl Element>) -> Self {
        let (len, processors) = (xs.capacity(), xs.device().info().processors);
        let size = 1 << (Self::TILE_BYTES / size_of::<T>()).clamp(1, Self::MAX_TILE).ilog2();
        let tiles = len.div_ceil(size);
        if tiles <= 1 {
            let size = len.max(Self::MIN_TILE).next_power_of_two().min(size);
            return Self { size, lag: None, width: (size / 8).max(32) };
        }
        // While every tile has a processor to itself, only the time that one takes matters.
        let per_thread = if tiles <= processors { 16 } else { 32 };
        // A narrow team has several summaries for each thread, and the code for each grows with the element.
        let least_width = if size_of::<T>() > 32 { 256 } else { 32 };
        Self {
            size,
            lag: Some(Self::lag(xs.device(), Knob::LagKib, tiles, Self::TILE_BYTES)),
            width: (size * size_of::<T>().clamp(4, 16) / 4 / per_thread).clamp(least_width, 512),
        }
    }

    /// The lag for a chain of so many tiles, of at most so many bytes.
    pub(crate) fn lag(device: &obsidian_runtime::Device, knob: Knob, tiles: usize, tile_bytes: usize) -> usize {
        let processors = device.info().processors;
        if tiles <= 4 * processors { 0 } else { processors * (knob.of(device) << 10) / tile_bytes }
    }

    /// Whether a tile has elements. The first counts even if the length is zero.
    fn is_used(self, input: Input<impl Value>, number: Exp<usize>) -> Exp<bool> {
        (number * self.size).lt(input.xs.len().max(1)).or(!input.has_len_on_device())
    }

    pub(crate) fn options(self) -> Options {
        Options::new().width(self.width.next_power_of_two())
    }
}
