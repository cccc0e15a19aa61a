//! Histograms: each block counts its share of the keys in shared memory, and the blocks tally their counts.

use std::ops::RangeBounds;

use obsidian_array::{Array, Delayed, DeviceExt, IntoDelayed};
use obsidian_compile::Options;
use obsidian_ir::{Result, WARP_SIZE};
use obsidian_lang::{
    Block, Bounded, DynPull, Exp, GlobalMut, Level, Number, Pull, Push, Sequential, Team, Thread, Value,
};

use super::bins::{Bins, Even};

const WIDTH: usize = 1024;
/// Fewer bins share one kernel.
const MIN_SHARED_BINS: usize = 256;
/// Every GPU has the 64 KiB that these need.
const MAX_SHARED_BINS: usize = 1 << 14;
const MAX_LEN_OF_ONE_BLOCK: usize = 8192;
const MAX_BLOCKS: usize = u16::MAX as usize;

/// Histograms of an array, a view or a delayed expression. Keys that have no bin, such as NaN, are left
/// out.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let x = gpu.upload(&[0.1f32, 0.5, 0.7, 1.0])?;
/// assert_eq!(x.histogram(2, 0.0..1.0)?.to_vec()?, [1, 2]);
/// assert_eq!(x.histogram(2, 0.0..=1.0)?.to_vec()?, [1, 3]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Histograms<'a>: IntoDelayed<'a, Element: Number> {
    /// How many keys fall in each of `bins` equal parts of `range`. No rounding moves a key to another
    /// bin. With `..=`, a float at the end is in the last bin. For integers, `..` is every value of the
    /// type. It is one launch.
    #[track_caller]
    fn histogram(self, bins: usize, range: impl RangeBounds<Self::Element>) -> Result<Array<usize>> {
        count(self.delayed(), Even::new(bins, range)?)
    }
}

impl<'a, X: IntoDelayed<'a, Element: Number>> Histograms<'a> for X {}

#[track_caller]
fn count<K: Number, B: Bins<K>>(keys: Delayed<'_, K>, bins: B) -> Result<Array<usize>> {
    if bins.len() > MAX_SHARED_BINS {
        return count_in_global_memory(keys, bins);
    }
    let (len, processors) = (keys.capacity(), keys.device().info().processors);
    let slots = bins.len().next_power_of_two().max(MIN_SHARED_BINS);
    let is_one_block = len <= MAX_LEN_OF_ONE_BLOCK;
    let per_thread = if len <= 8 * WIDTH * processors { 4 } else { 16 };
    // A block has more keys than counts to tally, and too few for a count to wrap.
    let blocks =
        len.div_ceil((WIDTH * per_thread).max(2 * slots)).min(2 * processors).max(len.div_ceil(1 << 31));

    let call = keys.call("histogram", (bins.variant(), slots, is_one_block, per_thread));
    let call =
        call.options(Options::new().width(WIDTH)).keep_len_on_device().arguments((bins.argument(), blocks));
    call.run(|_, input, (), (traced, blocks): (B::Traced, Exp<usize>)| {
        let count_share = |b: &mut Block, block: Exp<usize>| {
            let counts = b.shared(Pull::repeat_n(0u32, slots));
            let blocks = if is_one_block { 1.into() } else { blocks };
            for_share(b, input.xs, per_thread, (block, blocks), |t, key| {
                bins.find(t, traced, key, |t, bin| _ = counts.fetch_add(t, bin % slots, 1));
            });
            counts.snapshot(b)
        };
        let counts = match is_one_block {
            true => Push::one_block(|b| count_share(b, 0.into()).map(Exp::cast)),
            false => Pull::range(Bounded::new(blocks, MAX_BLOCKS)).per_block_tallied(count_share),
        };
        counts.into_dyn().take(B::traced_len(traced))
    })
}

#[track_caller]
fn count_in_global_memory<K: Number, B: Bins<K>>(keys: Delayed<'_, K>, bins: B) -> Result<Array<usize>> {
    let mut counts = keys.device().zeros(bins.len())?;
    let call = keys.call("wide_histogram", bins.variant()).keep_len_on_device();
    call.arguments((bins.argument(), &mut counts)).run(
        |grid, input, (), (traced, counts): (B::Traced, GlobalMut<Exp<usize>>)| {
            grid.distribute(input.capacity.div_ceil(WIDTH), |b, tile| {
                for_tile(b, input.xs, WIDTH, tile, |t, key| {
                    bins.find(t, traced, key, |t, bin| _ = counts.fetch_add(t, bin, 1));
                });
            });
        },
    )?;
    Ok(counts)
}

/// Runs `f` on a block's share of the elements. Each warp takes tiles of its own, and so waits for no other.
fn for_share<T: Value>(
    b: &mut Block,
    xs: DynPull<T>,
    per_thread: usize,
    (block, blocks): (Exp<usize>, Exp<usize>),
    f: impl Fn(&mut Thread, T),
) {
    let (warps, size) = (WIDTH / WARP_SIZE, WARP_SIZE * per_thread);
    b.distribute(warps, |w, warp| {
        let is_tile = |number: Exp<usize>| (number * size).lt(xs.len());
        _ = w.iterate_while(block * warps + warp, is_tile, |w, number| {
            for_tile(w, xs, size, number, f);
            number + blocks * warps
        });
    });
}

/// Runs `f` on the elements of one tile.
fn for_tile<T: Value>(
    team: &mut impl Team,
    xs: DynPull<T>,
    size: usize,
    number: Exp<usize>,
    f: impl Fn(&mut Thread, T),
) {
    // Computed first, so that all of a thread's loads are in flight before its first atomic.
    let rest = xs.skip(number * size);
    let tile = team.compute(rest.padded(size, T::zeroed()));
    team.for_each(size, |t, i| t.when(i.lt(rest.len()), |t| f(t, tile.at(i))));
}
