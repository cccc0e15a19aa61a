//! A thread's share of a tile, which it keeps in registers.

use obsidian_ir::WARP_SIZE;
use obsidian_lang::{Block, Bounded, Exp, Length, Level, Pull, Push, Thread, Value};

/// A ticket holds a record's bin above these bits, and its number within the bin in them.
pub(super) const NUMBER_BITS: u32 = 16;

/// `N` places in a tile. A warp has neighbours, so the warps past the end of a short tile can rest.
#[derive(Clone, Copy)]
pub(super) struct Hand<const N: usize> {
    pub(super) thread: Exp<usize>,
    lanes: usize,
    len: Bounded,
}

impl<const N: usize> Hand<N> {
    pub(super) fn new(thread: Exp<usize>, len: Bounded) -> Self {
        Self { thread, lanes: Self::threads(len).min(WARP_SIZE), len }
    }

    /// A thread has neighbours instead.
    pub(super) fn run(thread: Exp<usize>, len: Bounded) -> Self {
        Self { thread, lanes: 1, len }
    }

    /// The width of the team that has a tile.
    pub(super) fn threads(len: Bounded) -> usize {
        len.capacity().unwrap_or(N) / N
    }

    /// What each thread makes of its hand.
    #[track_caller]
    pub(super) fn each<V: Value>(b: &mut Block, len: Bounded, f: impl Fn(&mut Thread, Self) -> V) -> Pull<V> {
        let made: Push<Block, V> =
            Pull::range(Self::threads(len)).per_thread(|t, thread| f(t, Self::new(thread, len)));
        b.compute(made)
    }

    /// How far a slot's place is from the first slot's.
    pub(super) fn offset(self, slot: usize) -> usize {
        slot * self.lanes
    }

    pub(super) fn place(self, slot: usize) -> Exp<usize> {
        self.thread / self.lanes * (self.lanes * N) + self.thread % self.lanes + self.offset(slot)
    }

    /// Whether a slot is within the tile. All slots compare one number with a constant.
    pub(super) fn has(self, slot: usize) -> Exp<bool> {
        let room = self.len.get().cast::<i32>() - self.place(0).cast::<i32>();
        room.gt(self.offset(slot) as i32).or(self.len.get().as_const() == self.len.capacity())
    }
}
