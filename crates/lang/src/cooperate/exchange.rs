//! How one block hands a value to another, with no clearing launch and no fence.
//!
//! Each block draws a ticket from the first word of the scratch memory, which also tells it the
//! launch's stamp. A value travels 32 bits to a word, beside that stamp, and a word is written and
//! read whole. So whoever sees the stamp on every word has the value, however wide it is.
//!
//! CUDA does not promise that a block starts before the next. One that has drawn a ticket has started,
//! so it is safe to wait for what that block publishes.

use std::marker::PhantomData;

use obsidian_ir::tree::{ArrayId, Place, Stmt};
use obsidian_ir::{AtomicOp, Scratch, SourceLine, Ty};

use super::declare_scratch;
use crate::builder;
use crate::element::types;
use crate::mutable::atomic;
use crate::words::{from_words, to_words};
use crate::{Block, Bounded, BoundedPull, Exp, Length, Level, Pull, Push, Sequential, Thread, Value};

const HALF: u32 = u32::BITS;

/// Slots that are each published once in a launch.
#[derive(Clone, Copy)]
pub(super) struct Exchange<T> {
    array: ArrayId,
    /// How many blocks draw a ticket.
    blocks: Exp<usize>,
    /// Bound by `draw`.
    stamp: obsidian_ir::Var,
    /// The same, in a handle that no other kernel accepts.
    stamp_value: Exp<u32>,
    marker: PhantomData<T>,
}

impl<T: Value> Exchange<T> {
    pub(super) fn new(blocks: Exp<usize>, slots: Exp<usize>, line: SourceLine) -> Self {
        let fits = blocks.le(u32::MAX as usize);
        let shown = [blocks, (u32::MAX as usize).into()];
        let blocks = blocks.checked(builder::require(fits, obsidian_ir::FaultKind::OverCapacity, shown, line));
        let array = declare_scratch(Scratch::Stamped, slots * words::<T>() + 1, line);
        let stamp = builder::exps(|exps| exps.var(Ty::U32));
        Self { array, blocks, stamp, stamp_value: Exp::from_id(stamp.exp()), marker: PhantomData }
    }

    /// The number of blocks that came before. Each must draw once, before it publishes or receives.
    pub(super) fn draw(self, b: &mut Block) -> Exp<usize> {
        let drawn = by_threads(b, 1, move |t, _| {
            let drawn = self.atomic(AtomicOp::Add, 0.into(), &[1.into()]);
            // The last to draw leaves the next stamp, and no tickets.
            let blocks = self.blocks.cast::<u64>();
            t.when((drawn & u64::from(u32::MAX)).eq(blocks - 1), |_| {
                _ = self.atomic(AtomicOp::Add, 0.into(), &[(1 << HALF) - blocks]);
            });
            drawn
        });
        // Variables, since only those count as the same for the whole team.
        let stamp = builder::exps(|exps| exps.var(Ty::U32));
        builder::emit(Stmt::Declare(stamp, ((drawn.first() >> HALF).cast::<u32>() + 1).id()));
        builder::emit(Stmt::Get { into: self.stamp, from: stamp });
        b.var(drawn.first().cast::<u32>()).get(b).cast()
    }

    pub(super) fn publish(self, b: &mut Block, slot: Exp<usize>, value: T) {
        let stamp = self.stamp_value.cast::<u64>() << HALF;
        b.single(|_| {
            for (word, bits) in to_words(value).into_iter().enumerate() {
                _ = self.atomic(AtomicOp::Swap, Self::index(slot, word), &[stamp | bits.cast::<u64>()]);
            }
        });
    }

    /// Waits for `len` slots. Each must be one that a block with a ticket publishes without waiting
    /// for this block.
    pub(super) fn receive(self, b: &mut Block, first: Exp<usize>, len: Bounded) -> BoundedPull<T> {
        let (capacity, len_now) = (len.extent().capacity, len.get());
        let look = move |t: &mut Thread, i: Exp<usize>| {
            let load_slot = |_: &mut Thread| {
                let load = |word| self.atomic(AtomicOp::Load, Self::index(first + i, word), &[]);
                let loaded: Vec<_> = (0..words::<T>()).map(load).collect();
                let is_stamped = loaded.iter().map(|&word| (word >> HALF).cast::<u32>().eq(self.stamp_value));
                let value = from_words::<T>(loaded.iter().map(|word| word.cast()));
                (is_stamped.fold(Exp::from(true), |all, one| all & one), value)
            };
            t.choose(i.lt(len_now), load_slot, |_| (true.into(), T::zeroed()))
        };
        // A stage of its own, so that all of a thread's first looks are in flight together.
        let first_looks = by_threads(b, capacity, look);
        let values = by_threads(b, capacity, move |t, i| {
            t.iterate_while(first_looks.get(i), |(is_there, _)| !is_there, |t, _| look(t, i)).1
        });
        Pull::from_fn(len, move |i| values.get(i))
    }

    fn index(slot: Exp<usize>, word: usize) -> Exp<usize> {
        slot * words::<T>() + word + 1
    }

    fn atomic(self, op: AtomicOp, index: Exp<usize>, operands: &[Exp<u64>]) -> Exp<u64> {
        atomic(op, Place { array: self.array, index: index.id(), line: None }, operands)
    }
}

/// Computes the array whose element `i` is what the thread program `f` gives.
#[track_caller]
fn by_threads<T: Value>(
    b: &mut Block,
    len: usize,
    f: impl Fn(&mut Thread, Exp<usize>) -> T + 'static,
) -> Pull<T> {
    let elements: Push<Block, T> = Pull::range(len).per_thread(f);
    b.compute(elements)
}

fn words<T: Value>() -> usize {
    types::<T>().into_iter().map(|ty| ty.size().div_ceil(size_of::<u32>())).sum()
}
