//! A user's own block program on each row or segment.

use obsidian_array::{Array, BlockProgram, Destination, Extras, IntoViewMut};
use obsidian_ir::Result;
use obsidian_lang::{Block, DynPull, Element, IntoPush, Pull, Value};

use super::{Rows, Segments};

/// An element of what a block program returns.
type Host<R> = <<R as IntoPush<Block>>::Value as Value>::Host;

/// [`Rows`] or [`Segments`], and what their `with` hands the block program.
#[must_use = "it does nothing until it is given a block program"]
pub struct PartsWith<P, E>(P, E);

impl<'a, T: Element> Rows<'a, T> {
    /// Runs a block program on each row, and joins the results: one value for each row, or an array of
    /// any static length.
    ///
    /// `f` runs once, now, on a stand-in for a row, so it may borrow. It is compiled once for each
    /// row length. Its numbers become parameters once they vary, unless they decide who writes where.
    #[track_caller]
    pub fn per_block<R: IntoPush<Block, Length = usize>>(
        self,
        f: impl Fn(&mut Block, Pull<T::Traced>) -> R,
    ) -> Result<Array<Host<R>>> {
        self.with(()).per_block(|b, row, ()| f(b, row))
    }

    /// Like [`per_block`](Self::per_block), into an array or a view as long as the results.
    #[track_caller]
    pub fn per_block_into<R: IntoPush<Block, Length = usize>>(
        self,
        output: impl IntoViewMut<'a, Element = Host<R>>,
        f: impl Fn(&mut Block, Pull<T::Traced>) -> R,
    ) -> Result<()> {
        self.with(()).per_block_into(output, |b, row, ()| f(b, row))
    }

    /// Hands the block program further arrays and scalars: one, or a tuple of them.
    pub fn with<E: Extras<'a>>(self, extras: E) -> PartsWith<Self, E> {
        PartsWith(self, extras)
    }
}

impl<'a, T: Element, E: Extras<'a>> PartsWith<Rows<'a, T>, E> {
    /// Like [`Rows::per_block`], with the extras after the row.
    #[track_caller]
    pub fn per_block<R: IntoPush<Block, Length = usize>>(
        self,
        f: impl Fn(&mut Block, Pull<T::Traced>, E::Traced) -> R,
    ) -> Result<Array<Host<R>>> {
        self.run((), f)
    }

    /// Like [`Rows::per_block_into`], with the extras after the row.
    #[track_caller]
    pub fn per_block_into<R: IntoPush<Block, Length = usize>>(
        self,
        output: impl IntoViewMut<'a, Element = Host<R>>,
        f: impl Fn(&mut Block, Pull<T::Traced>, E::Traced) -> R,
    ) -> Result<()> {
        self.run(output.into_view_mut()?, f)
    }

    #[track_caller]
    fn run<R: IntoPush<Block, Length = usize>, D: Destination<'a, Host<R>>>(
        self,
        destination: D,
        f: impl Fn(&mut Block, Pull<T::Traced>, E::Traced) -> R,
    ) -> Result<D::Result> {
        let rows = self.0.0?;
        let len = rows.len;
        let program =
            BlockProgram::new(Some(len), self.1, |b, row, extras| f(b, row.into_static(len), extras))?;
        rows.run(&program, destination)
    }
}

impl<'a, T: Element> Segments<'a, T> {
    /// Runs a block program on each segment, and joins the results: one value for each segment, an
    /// array of any static length, or a dynamic array as long as the segment. The last kind takes the
    /// segment's place in an array whose other elements are zeros.
    ///
    /// One block takes a whole segment, however long. `f` is traced as by [`Rows::per_block`].
    #[track_caller]
    pub fn per_block<R: IntoPush<Block>>(
        self,
        f: impl Fn(&mut Block, DynPull<T::Traced>) -> R,
    ) -> Result<Array<Host<R>>> {
        self.with(()).per_block(|b, segment, ()| f(b, segment))
    }

    /// Hands the block program further arrays and scalars: one, or a tuple of them.
    pub fn with<E: Extras<'a>>(self, extras: E) -> PartsWith<Self, E> {
        PartsWith(self, extras)
    }
}

impl<'a, T: Element, E: Extras<'a>> PartsWith<Segments<'a, T>, E> {
    /// Like [`Segments::per_block`], with the extras after the segment.
    #[track_caller]
    pub fn per_block<R: IntoPush<Block>>(
        self,
        f: impl Fn(&mut Block, DynPull<T::Traced>, E::Traced) -> R,
    ) -> Result<Array<Host<R>>> {
        self.0.run(&BlockProgram::new(None, self.1, f)?)
    }
}
