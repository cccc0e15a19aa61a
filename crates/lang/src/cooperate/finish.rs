//! Each block gives a result for its part, and whichever finishes last goes on with them all.

use std::panic::Location;

use obsidian_ir::tree::{Place, Stmt};
use obsidian_ir::{AtomicOp, Error, Scratch};

use super::declare_scratch;
use super::exchange::Exchange;
use crate::level::{body, indexed_body};
use crate::mutable::atomic;
use crate::{
    Block, BoundedPull, Exp, Grid, IntoPush, IntoValue, Item, Length, Level, Push, Sequential, Value, builder,
};

/// The low bits of a word hold a total, and the others count the blocks that have added to it.
const TOTAL_BITS: u32 = 48;
const MAX_TALLIED: usize = (1 << (u64::BITS - TOTAL_BITS)) - 1;

impl<T: Item> BoundedPull<T> {
    /// Gives each part to a block, which runs `f` on it. The last block to finish runs `then` on all
    /// the results, which are in the order of the parts.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let total = Kernel::new("total", |xs: DynPull<Exp<u32>>| {
    ///     xs.chunks(1024).into_bounded(256).per_block_then(|b, tile| b.sum(tile), |b, sums| b.sum(sums))
    /// })?;
    /// # let gpu = Device::auto()?;
    /// assert_eq!(gpu.run(&total, &gpu.upload(&[2; 5000])?)?.to_vec()?, [10_000]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn per_block_then<S: IntoValue, R: IntoPush<Block>>(
        self,
        f: impl Fn(&mut Block, T) -> S,
        then: impl FnOnce(&mut Block, BoundedPull<S::Value>) -> R,
    ) -> Push<Grid, R::Value, R::Length> {
        // With no parts, one block still runs `then`.
        let (parts, blocks) = (self.len().get(), self.len().get().max(1));
        let exchange = Exchange::<S::Value>::new(blocks, blocks, Location::caller());
        let mut ticket = blocks;
        let (part, mut each) = indexed_body(blocks.id(), false, |b: &mut Block, part| {
            let result = b.choose(part.lt(parts), |b| f(b, self.get(part)).into_value(), |_| Value::zeroed());
            ticket = exchange.draw(b);
            exchange.publish(b, part, result);
        });
        let (mut last, result) = body(false, |b: &mut Block| {
            let results = exchange.receive(b, 0.into(), self.len());
            then(b, results).into_push()
        });
        Push::trusted(result.len().extent(), move |_: &mut Grid, out| {
            last.extend(body(false, |b| result.run(b, out)).0);
            each.push(Stmt::If { condition: ticket.eq(blocks - 1).id(), then: last, otherwise: Vec::new() });
            builder::emit(Stmt::Distribute { part, count: blocks.id(), body: each });
        })
    }

    /// Gives each part to a block, which returns an array of counts. The result is the sum of those
    /// arrays, element by element. There can be 65,535 parts, and no block waits for another.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let digits = Kernel::new("digits", |xs: DynPull<Exp<u8>>| {
    ///     xs.chunks(1024).into_bounded(256).per_block_tallied(|b, tile| b.histogram(tile, 3))
    /// })?;
    /// # let gpu = Device::auto()?;
    /// assert_eq!(gpu.run(&digits, &gpu.upload(&[2; 5000])?)?.to_vec()?, [0, 0, 5000]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn per_block_tallied<R: IntoPush<Block, Value = Exp<u32>, Length = usize>>(
        self,
        f: impl Fn(&mut Block, T) -> R,
    ) -> Push<Grid, Exp<usize>> {
        let (line, parts, blocks) = (Location::caller(), self.len().get(), self.len().get().max(1));
        if self.extent().capacity > MAX_TALLIED {
            let message = format!("cannot tally {} parts, only {MAX_TALLIED}", self.extent().capacity);
            builder::refuse(Error::build(line, message).help("give each block more of the array"));
        }
        let mut counts = None;
        let (part, mut own) = indexed_body(blocks.id(), false, |b: &mut Block, part| {
            counts = Some(f(b, self.get(part)).into_push());
        });
        let len = counts.as_ref().map_or(0, Push::len);
        let array = declare_scratch(Scratch::Zeroed, len.into(), line);
        Push::trusted(len.extent(), move |_: &mut Grid, out| {
            let word = move |i: Exp<usize>| Place { array, index: i.id(), line: None };
            let tally = |b: &mut Block, counts: Push<Block, Exp<u32>>| {
                // A stage of its own, so that all of a thread's additions are in flight together.
                let sums = b.compute(counts).enumerate().per_thread(|_, (i, count)| {
                    let added = count.cast::<usize>() + (1 << TOTAL_BITS);
                    atomic(AtomicOp::Add, word(i), &[added]) + added
                });
                let sums = b.compute(sums);
                b.for_each(len, |t, i| {
                    t.when((sums.get(i) >> TOTAL_BITS).eq(blocks), |t| {
                        _ = atomic(AtomicOp::Swap, word(i), &[Exp::from(0usize)]);
                        out.send(t, i, sums.get(i) & ((1 << TOTAL_BITS) - 1), line);
                    });
                });
            };
            own.extend(body(false, |b| counts.map(|counts| tally(b, counts))).0);
            let (zeros, ()) =
                body(false, |b: &mut Block| b.for_each(len, |t, i| out.send(t, i, 0.into(), line)));
            let each = Stmt::If { condition: parts.ne(0).id(), then: own, otherwise: zeros };
            builder::emit(Stmt::Distribute { part, count: blocks.id(), body: vec![each] });
        })
    }
}
