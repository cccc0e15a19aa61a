//! Each tile gets the combined summaries of all the tiles before it.
//!
//! Tiles come in groups. The slots hold each group's summaries, and then the total of everything up
//! to the group's end. So a tile combines one stretch of slots: the last total, and the summaries
//! since. The order of combining is fixed, whatever the timing.

use std::panic::Location;
use std::rc::Rc;

use obsidian_ir::SourceLine;
use obsidian_ir::tree::Stmt;

use super::exchange::Exchange;
use crate::level::{expect, indexed_body};
use crate::sequential::branch;
use crate::{
    Block, Bounded, BoundedPull, Exp, Grid, IntoPush, Item, Length, Pull, Push, Sequential, Value, builder,
};

/// With a total before them, a group's summaries are one for each of 256 threads.
const GROUP: usize = 255;

type Combine<S> = Rc<dyn Fn(&mut Block, BoundedPull<S>) -> S>;

/// A tile's way to the summaries of the tiles before it. See [`Pull::per_block_chained`].
pub struct Earlier<S> {
    chain: Chain<S>,
    tile: Exp<usize>,
}

impl<S: Value> Earlier<S> {
    /// The tile's number, which is how many come before it.
    pub fn count(&self) -> Exp<usize> {
        self.tile
    }

    /// Waits for the summaries of all earlier tiles, and combines them. The first tile gets a value
    /// in which every bit is zero. The later this is called, the shorter the wait.
    #[track_caller]
    pub fn combined(&self, b: &mut Block) -> S {
        expect::<Block>();
        b.choose(self.tile.eq(0), |_| S::zeroed(), |b| self.chain.combine_before(b, self.tile, slot(self.tile)))
    }
}

/// Where a tile's summary is published.
fn slot(tile: Exp<usize>) -> Exp<usize> {
    tile + group(tile)
}

fn group(tile: Exp<usize>) -> Exp<usize> {
    (tile.cast::<u32>() / GROUP as u32).cast()
}

#[derive(Clone)]
struct Chain<S> {
    exchange: Exchange<S>,
    combine: Combine<S>,
}

impl<S: Value> Chain<S> {
    /// Combines the slots from the total before the tile's group up to `end`.
    fn combine_before(&self, b: &mut Block, tile: Exp<usize>, end: Exp<usize>) -> S {
        let first = (group(tile) * (GROUP + 1)).max(1) - 1;
        let len = Bounded::new(b.var(end - first).get(b), GROUP + 1);
        let first = b.var(first).get(b);
        let summaries = self.exchange.receive(b, first, len);
        (self.combine)(b, summaries)
    }
}

/// What every block does before it turns to its own tile.
struct Opening {
    part: obsidian_ir::Var,
    blocks: Exp<usize>,
    stmts: Vec<Stmt>,
    tile: Exp<usize>,
    has_tile: Exp<bool>,
}

impl Opening {
    fn new<T: Item, S: Value>(
        tiles: Pull<T, impl Length>,
        lag: usize,
        summary: impl Fn(&mut Block, T) -> S,
        combine: Combine<S>,
        line: SourceLine,
    ) -> (Self, Chain<S>) {
        let count = tiles.len().get();
        let blocks = count.eq(0).select(0, tiles.extent().add(lag.extent(), line).len);
        let chain = Chain { exchange: Exchange::new(blocks, count + count / GROUP, line), combine };
        let mut ticket = count;
        let (part, stmts) = indexed_body(blocks.id(), false, |b: &mut Block, _| {
            ticket = chain.exchange.draw(b);
            b.when(ticket.lt(count), |b| {
                let own = summary(b, tiles.get(ticket));
                chain.exchange.publish(b, slot(ticket), own);
            });
            // Where there is a lag, a group is totalled once its summaries have had time to arrive.
            let last = ticket - lag / 4;
            let ends_group = (last + 1 - group(last) * GROUP).eq(GROUP);
            b.when(last.lt(count - 1) & ends_group, |b| {
                let total = chain.combine_before(b, last, slot(last) + 1);
                chain.exchange.publish(b, slot(last) + 1, total);
            });
        });
        let (tile, has_tile) = ((ticket.cast::<u32>() - lag as u32).cast(), ticket.ge(lag));
        (Self { part, blocks, stmts, tile, has_tile }, chain)
    }

    fn launch(mut self, f: impl FnOnce(&mut Block, Exp<usize>)) {
        let (rest, ()) =
            crate::level::body(false, |b: &mut Block| branch(b, self.has_tile, |b| f(b, self.tile), |_| {}));
        self.stmts.extend(rest);
        builder::emit(Stmt::Distribute { part: self.part, count: self.blocks.id(), body: self.stmts });
    }
}

impl<T: Item, N: Length> Pull<T, N> {
    /// Like [`per_block`](Pull::per_block), but `f` can also ask what the tiles before its own came
    /// to. That is how one launch scans a whole array.
    ///
    /// `summary` says what one tile comes to. `combine` joins neighbouring summaries, of which there is
    /// at least one; it must be associative. A block summarises the tile that lies `lag` ahead of its
    /// own. With a lag of a few megabytes nobody waits, but a tile may have left the cache when `f`
    /// reads it again: start with 0. The lag changes no result.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let running = Kernel::new("running", |xs: DynPull<Exp<u32>>| {
    ///     xs.chunks_exact(2).per_block_chained(0, |b, tile| b.sum(tile), |b, sums| b.sum(sums), |b, tile, earlier| {
    ///         let (own, before) = (b.scan(tile, |x, y| x + y), earlier.combined(b));
    ///         own.map(move |x| before + x)
    ///     })
    /// })?;
    /// # let gpu = Device::auto()?;
    /// assert_eq!(gpu.run(&running, &gpu.upload(&[1, 2, 3, 4, 5, 6])?)?.to_vec()?, [1, 3, 6, 10, 15, 21]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn per_block_chained<S: Value, R: IntoPush<Block, Length = usize>>(
        self,
        lag: usize,
        summary: impl Fn(&mut Block, T) -> S,
        combine: impl Fn(&mut Block, BoundedPull<S>) -> S + 'static,
        f: impl Fn(&mut Block, T, Earlier<S>) -> R,
    ) -> Push<Grid, R::Value, N> {
        let (opening, chain) = Opening::new(self, lag, summary, Rc::new(combine), Location::caller());
        self.enumerate().per_part(
            |b, (tile, part)| f(b, part, Earlier { chain: chain.clone(), tile }),
            move |_: &mut Grid, _, body| opening.launch(body),
        )
    }

    /// [`per_block_chained`](Pull::per_block_chained) as a statement, for an `f` that does its own
    /// writing.
    #[track_caller]
    pub fn for_each_chained<S: Value>(
        self,
        _: &mut Grid,
        lag: usize,
        summary: impl Fn(&mut Block, T) -> S,
        combine: impl Fn(&mut Block, BoundedPull<S>) -> S + 'static,
        f: impl Fn(&mut Block, T, Earlier<S>),
    ) {
        expect::<Grid>();
        let (opening, chain) = Opening::new(self, lag, summary, Rc::new(combine), Location::caller());
        opening.launch(|b, tile| f(b, self.get(tile), Earlier { chain: chain.clone(), tile }));
    }
}
