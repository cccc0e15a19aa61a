//! Histograms: each block counts its share of the keys in shared memory, and the blocks tally their counts.

use std::ops::RangeBounds;

use obsidian_array::{Array, Delayed, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{Block, Bounded, Exp, Level, Number, Pull, Push};

use super::accumulate::{Sum, cells, sums};
use super::bins::{Bins, Edges, Even};
use super::shares::Shares;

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
    /// type. Up to 16,384 bins, it is one launch.
    #[track_caller]
    fn histogram(self, bins: usize, range: impl RangeBounds<Self::Element>) -> Result<Array<usize>> {
        count(self.delayed(), Even::new(bins, range)?)
    }

    /// How many keys fall in each `edges[i]..edges[i + 1]`. Edges that decrease or are NaN fail the
    /// launch.
    #[track_caller]
    fn histogram_by_edges(self, edges: impl IntoDelayed<'a, Element = Self::Element>) -> Result<Array<usize>> {
        count(self.delayed(), &Edges::new(edges.delayed())?)
    }

    /// Like [`histogram`](Histograms::histogram), but each key adds its weight to its bin.
    ///
    /// Integers wrap. Floats are added exactly and rounded once, so the result does not depend on their
    /// order. Until then a bin takes 120 bytes of memory for `f32`, and 680 for `f64`.
    #[track_caller]
    fn weighted_histogram<W: Number>(
        self,
        weights: impl IntoDelayed<'a, Element = W>,
        bins: usize,
        range: impl RangeBounds<Self::Element>,
    ) -> Result<Array<W>> {
        sums(self.zip(weights), Even::new(bins, range)?)
    }

    /// [`weighted_histogram`](Histograms::weighted_histogram), with the bins of
    /// [`histogram_by_edges`](Histograms::histogram_by_edges).
    #[track_caller]
    fn weighted_histogram_by_edges<W: Number>(
        self,
        weights: impl IntoDelayed<'a, Element = W>,
        edges: impl IntoDelayed<'a, Element = Self::Element>,
    ) -> Result<Array<W>> {
        sums(self.zip(weights), &Edges::new(edges.delayed())?)
    }
}

impl<'a, X: IntoDelayed<'a, Element: Number>> Histograms<'a> for X {}

#[track_caller]
fn count<K: Number, B: Bins<K>>(keys: Delayed<'_, K>, bins: B) -> Result<Array<usize>> {
    if bins.len() > MAX_SHARED_BINS {
        return cells::<Sum<usize>, _, _, _>(keys.map(|key| (key, 1usize)), bins);
    }
    let slots = bins.len().next_power_of_two().max(MIN_SHARED_BINS);
    let ((shares, blocks), is_one_block) = (Shares::new(&keys, slots), keys.capacity() <= MAX_LEN_OF_ONE_BLOCK);
    let call = keys.call("histogram", (bins.variant(), slots, shares, is_one_block));
    let call = call.options(shares.options()).keep_len_on_device().arguments((bins.argument(), blocks));
    call.run(|_, input, (), (traced, blocks): (B::Traced, Exp<usize>)| {
        let count_share = |b: &mut Block, block, blocks| {
            let counts = b.shared(Pull::repeat_n(0u32, slots));
            shares.for_each(b, input.xs, (block, blocks), |t, key| {
                bins.find(t, traced, key, |t, bin| _ = counts.fetch_add(t, bin % slots, 1));
            });
            counts.snapshot(b)
        };
        let counts = match is_one_block {
            true => Push::one_block(|b| count_share(b, 0.into(), 1.into()).map(Exp::cast)),
            false => Pull::range(Bounded::new(blocks, MAX_BLOCKS))
                .per_block_tallied(|b, block| count_share(b, block, blocks)),
        };
        counts.into_dyn().take(B::traced_len(traced))
    })
}
