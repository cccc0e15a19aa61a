//! How a few resident blocks share an array whose elements they hand to atomics.

use obsidian_array::Delayed;
use obsidian_compile::Options;
use obsidian_ir::WARP_SIZE;
use obsidian_lang::{Block, DynPull, Element, Exp, Level, Sequential, Thread, Value};

/// Such a block takes more than half of a processor's registers, so each processor gets one.
const WIDTH: usize = 1024;
const WARPS: usize = WIDTH / WARP_SIZE;

/// The part of the plan that a kernel is compiled for.
#[derive(Clone, Copy, Hash)]
pub(super) struct Shares {
    /// The elements that a warp loads at once.
    tile: usize,
}

impl Shares {
    /// The plan and its number of blocks, for blocks that each merge `slots` results in the end.
    pub(super) fn new<T: Element>(xs: &Delayed<'_, T>, slots: usize) -> (Self, usize) {
        let (len, processors) = (xs.capacity(), xs.device().info().processors);
        let is_long = len > 8 * WIDTH * processors && size_of::<T>() <= size_of::<u32>();
        let tile = WARP_SIZE * if is_long { 16 } else { 4 };
        // A block has more elements than results, and too few for a count of them to wrap.
        let most = len.div_ceil((WARPS * tile).max(2 * slots)).min(processors);
        // More blocks each count less, but there is more to merge. This many balance the two.
        let blocks = most.min((16 * len).div_ceil(slots.max(1)).isqrt().max(1)).max(len.div_ceil(1 << 31));
        (Self { tile }, blocks)
    }

    pub(super) fn options(self) -> Options {
        // Left to itself, ptxas spills registers to fit a second block, which never comes.
        Options::new().width(WIDTH).registers(64)
    }

    /// Runs `f` on a block's share. Each warp takes tiles of its own, and so waits for no other.
    pub(super) fn for_each<T: Value>(
        self,
        b: &mut Block,
        xs: DynPull<T>,
        (block, blocks): (Exp<usize>, Exp<usize>),
        f: impl Fn(&mut Thread, T),
    ) {
        b.distribute(WARPS, |w, warp| {
            let is_tile = |number: Exp<usize>| (number * self.tile).lt(xs.len());
            _ = w.iterate_while(block * WARPS + warp, is_tile, |w, number| {
                let rest = xs.skip(number * self.tile);
                // Computed first, so that all of a thread's loads are in flight before its first atomic.
                let tile = w.compute(rest.padded(self.tile, T::zeroed()));
                w.for_each(self.tile, |t, i| t.when(i.lt(rest.len()), |t| f(t, tile.at(i))));
                number + blocks * WARPS
            });
        });
    }
}
