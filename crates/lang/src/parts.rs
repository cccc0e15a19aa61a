//! Running a program on each part of an array, and joining the results.

use std::panic::Location;

use obsidian_ir::tree;
use rustc_hash::FxHashMap;

use crate::length::Extent;
use crate::level::{deal, in_order, spread};
use crate::{Block, Exp, Grid, IntoPush, Item, Length, Level, Pull, Push, Thread, Value, Warp, builder};

type Body<Inner> = Box<dyn FnOnce(&mut Inner, Exp<usize>)>;

/// Records `f` with no outlines, in whose arguments the stand-in for a part would not be replaced.
fn in_full<R>(f: impl FnOnce() -> R) -> R {
    builder::within(|context| context.can_outline = false, f)
}

/// Each of these runs `f` on every element of the array, usually a chunk. `f` returns an array of
/// static length `m`, or one value. Part `p` of the result is its elements `p * m..(p + 1) * m`.
impl<T: Item, N: Length> Pull<T, N> {
    /// Gives each part to a block.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     xs.chunks_exact(2).per_block(|b, row| b.sum(row))
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [3, 7]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn per_block<R: IntoPush<Block, Length = usize>>(
        self,
        f: impl Fn(&mut Block, T) -> R,
    ) -> Push<Grid, R::Value, N> {
        self.per_part(f, |_: &mut Grid, parts, body| deal::<Grid>(parts, body))
    }

    /// Gives each part to a warp of the block.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     xs.chunks_exact(4).per_block(|b, tile| {
    ///         let sums = b.compute(tile.chunks_exact(2).per_warp(|w, part| w.sum(part)));
    ///         b.max(sums)
    ///     })
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 6, 2, 3])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [7]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn per_warp<R: IntoPush<Warp, Length = usize>>(
        self,
        f: impl Fn(&mut Warp, T) -> R,
    ) -> Push<Block, R::Value, N> {
        self.per_part(f, |_: &mut Block, parts, body| deal::<Block>(parts, body))
    }

    /// Gives each part to a thread.
    #[track_caller]
    pub fn per_thread<L: Level, R: IntoPush<Thread, Length = usize>>(
        self,
        f: impl Fn(&mut Thread, T) -> R,
    ) -> Push<L, R::Value, N> {
        self.per_part(f, |_, parts, body| spread::<L>(parts, body))
    }

    /// Has the whole level run the parts one after another, in a loop.
    #[track_caller]
    pub fn sequentially<L: Level, R: IntoPush<L, Length = usize>>(
        self,
        f: impl Fn(&mut L, T) -> R,
    ) -> Push<L, R::Value, N> {
        self.per_part(f, |_, parts, body| in_order(parts, false, body))
    }

    /// The length of the result is needed now, so `f` is recorded now, for a stand-in part. The
    /// real one replaces it when the result is written.
    #[track_caller]
    pub(crate) fn per_part<Outer: Level, Inner: Level, R: IntoPush<Inner, Length = usize>>(
        self,
        f: impl FnOnce(&mut Inner, T) -> R,
        for_parts: impl FnOnce(&mut Outer, Extent, Body<Inner>) + 'static,
    ) -> Push<Outer, R::Value, N> {
        let parts = self.extent();
        let mut result = None;
        let (stand_in, prefix) = crate::level::indexed_body(parts.len.id(), false, |inner, part| {
            result = Some(in_full(|| f(inner, self.get(part)).into_push()));
        });
        let size = result.as_ref().map_or(0, Push::len);
        Push::trusted(parts.mul(size, Location::caller()), move |outer, out| {
            let body = move |inner: &mut Inner, part: Exp<usize>| {
                let start = Exp::<usize>::from_id(stand_in.exp()) * size;
                let out = out.reindexed(move |index| start + index);
                let (suffix, _) = builder::capture(|| in_full(|| result.map(|result| result.run(inner, out))));
                let mut stmts = prefix;
                stmts.extend(suffix);
                let mut replaced = FxHashMap::from_iter([(stand_in.exp(), part.id())]);
                builder::exps(|exps| tree::substitute(exps, &mut stmts, &mut replaced));
                stmts.into_iter().for_each(builder::emit);
            };
            for_parts(outer, parts, Box::new(body));
        })
    }
}

impl<T: Value, N: Length> Push<Grid, T, N> {
    /// The array that a single block makes. Unlike a part's, its length need not be static.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     Push::one_block(|b| {
    ///         let least = b.min(xs);
    ///         xs.map(move |x| x - least)
    ///     })
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[5, 3, 9])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [2, 0, 6]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn one_block<R: IntoPush<Block, Value = T, Length = N>>(f: impl FnOnce(&mut Block) -> R) -> Self {
        let (prefix, result) = crate::level::body(false, |block| f(block).into_push());
        Push::trusted(result.len().extent(), move |_: &mut Grid, out| {
            deal::<Grid>(1.extent(), |block, _| {
                prefix.into_iter().for_each(builder::emit);
                result.run(block, out);
            });
        })
    }
}
