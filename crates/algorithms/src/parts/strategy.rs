//! Every threshold by which rows, segments and columns are given out.
//!
//! A size shapes the order of combining, so it depends on the shape alone: floats come out the same
//! on every device. The device decides only the [`Knob`]s, which change no result.

use obsidian_compile::Options;
use obsidian_ir::WARP_SIZE;
use obsidian_runtime::Device;

use crate::Knob;

/// The longest row that one thread takes. Up to here, each length has a kernel of its own.
pub(super) const THREAD_ROW: usize = 7;
/// What a thread moves by one instruction.
pub(crate) const VECTOR_BYTES: usize = 16;

/// The most bytes of a row that a block works on at once. A longer row is cut into such pieces.
pub(super) const REDUCE_BYTES: usize = 16 << 10;
pub(super) const SCAN_BYTES: usize = 32 << 10;
/// A row that fits this is loaded before a user's program runs on it.
pub(super) const HELD_BYTES: usize = 32 << 10;
/// A row that fits this is read once by a softmax. A longer one is read twice.
pub(super) const SOFTMAX_BYTES: usize = 64 << 10;

/// The threads of a block that works on segments. Each takes a run of neighbours.
pub(super) const RUNS: usize = 128;
const RUN_BYTES: usize = 256;
/// The neighbours for each thread when values are broadcast to segments.
pub(super) const SPREAD_RUN: usize = 16;
/// The most segments that a block goes through, as a multiple of the elements in its tile.
pub(super) const CROWD: usize = 4;
/// The bytes that a warp combines at once, of what earlier tiles leave to a segment.
pub(super) const MEND_BYTES: usize = 2 << 10;
/// The offsets that are probed together in one step of a search.
pub(super) const PROBES: usize = 16;

/// The rows of a column that one thread combines.
pub(super) const COLUMN_RUN: usize = 64;
/// The threads of a block that works on columns.
pub(super) const COLUMN_WIDTH: usize = 256;

/// The most elements of `T` in so many bytes, as a power of two. Narrow ones fill a register all the same.
pub(super) fn fitting<T>(bytes: usize) -> usize {
    1 << (bytes / size_of::<T>().max(4)).max(2).ilog2()
}

/// The neighbours that a thread takes from segments. Each has a bit in one word.
pub(super) fn run_len<T>() -> usize {
    fitting::<T>(RUN_BYTES).min(u32::BITS as usize)
}

/// A team in which each thread has as many words of a piece as the knob says. For a piece that a warp can
/// hold, the compiler chooses.
pub(super) fn team<T>(device: &Device, knob: Knob, piece_len: usize) -> Options {
    let words = piece_len * size_of::<T>().div_ceil(4).next_power_of_two();
    match words < WARP_SIZE * 32 {
        true => Options::new(),
        false => Options::new().width((words / knob.of(device)).min(piece_len).min(512)),
    }
}
