//! Splitting a pull array into an array of arrays, and joining one again.

use std::panic::Location;

use obsidian_ir::{Error, FaultKind};

use super::{BoundedPull, Pull};
use crate::length::Extent;
use crate::{Bounded, Exp, IntoValue, Item, Length, Value, builder};

/// `size`, which must not be zero.
#[track_caller]
pub(crate) fn positive(size: usize, what: &str) -> usize {
    if size == 0 {
        let error = Error::build(Location::caller(), format!("a {what} must be at least 1"));
        builder::refuse(error.help("if it comes from a division, round up with `div_ceil`"));
    }
    size.max(1)
}

/// Stands for any index, to learn the static length of an array's elements.
fn any_index() -> Exp<usize> {
    Exp::from_id(builder::exps(|exps| exps.var(obsidian_ir::Ty::U64).exp()))
}

impl<T: Item, N: Length> Pull<T, N> {
    /// How many whole chunks there are. A remainder is an error.
    #[track_caller]
    fn exact_count(self, size: usize) -> Extent {
        let extent = self.extent();
        let divides = (extent.len % size).eq(0);
        extent.div(size).requiring(divides, FaultKind::Remainder, [extent.len, size.into()], Location::caller())
    }

    /// Runs of `size` neighbours. It is an error if `size` does not divide the length.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     xs.chunks_exact(2).map(|pair| pair.rev()).flatten()
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [2, 1, 4, 3]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn chunks_exact(self, size: usize) -> Pull<Pull<T>, N> {
        let size = positive(size, "chunk's length");
        Pull::from_extent(self.exact_count(size), move |c| Pull::from_fn(size, move |j| self.get(c * size + j)))
    }

    /// Runs of `size` neighbours, of which the last may be shorter.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.chunks(2).map(|chunk| chunk.last()))?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4, 5])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [2, 4, 5]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn chunks(self, size: usize) -> Pull<BoundedPull<T>, N> {
        let (size, extent) = (positive(size, "chunk's length"), self.extent());
        Pull::from_extent(extent.div_ceil(size), move |c| {
            Pull::from_fn(Bounded::new(extent.len - c * size, size), move |j| self.get(c * size + j))
        })
    }

    /// `len / size` chunks, dealt out like cards: chunk `c` is `self[c], self[c + len / size], ..`.
    /// It is an error if `size` does not divide the length.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.chunks_strided(3).flatten())?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [1, 3, 5, 2, 4, 6]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn chunks_strided(self, size: usize) -> Pull<Pull<T>, N> {
        let size = positive(size, "chunk's length");
        let count = self.exact_count(size);
        Pull::from_extent(count, move |c| Pull::from_fn(size, move |j| self.get(c + count.len * j)))
    }

    /// Runs of `K` neighbours, as fixed arrays. It is an error if `K` does not divide the length.
    #[track_caller]
    pub fn array_chunks<const K: usize>(self) -> Pull<[T; K], N> {
        self.chunks_exact(K).map(|chunk| std::array::from_fn(|j| chunk.get(j.into())))
    }

    /// Neighbours in pairs. An odd length is an error.
    #[track_caller]
    pub fn pairs(self) -> Pull<(T, T), N> {
        self.array_chunks().map(|[x, y]| (x, y))
    }
}

impl<T: Value, N: Length> Pull<T, N> {
    /// Runs of `size` neighbours. `fill` completes the last.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.chunks_padded(2, 9).flatten())?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [1, 2, 3, 9]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn chunks_padded(self, size: usize, fill: impl IntoValue<Value = T>) -> Pull<Pull<T>, N> {
        let size = positive(size, "chunk's length");
        let extent = self.extent();
        let padded = self.padded(extent.len, fill);
        Pull::from_extent(extent.div_ceil(size), move |c| {
            Pull::from_fn(size, move |j| padded.get(c * size + j))
        })
    }
}

impl<T: Item, N: Length> Pull<Pull<T>, N> {
    pub(crate) fn row_len(self) -> usize {
        self.get(any_index()).len()
    }

    /// The rows, one after another.
    #[track_caller]
    pub fn flatten(self) -> Pull<T, N> {
        let size = self.row_len();
        let extent = self.extent().mul(size, Location::caller());
        Pull::from_extent(extent, move |i| self.get(i / size.max(1)).get(i % size.max(1)))
    }

    /// The columns: element `j` of column `i` is element `i` of row `j`.
    #[track_caller]
    pub fn transpose(self) -> Pull<Pull<T, N>> {
        Pull::from_fn(self.row_len(), move |i| Pull::from_fn(self.len, move |j| self.get(j).get(i)))
    }

    /// Undoes [`chunks_strided`](Pull::chunks_strided): the columns, one after another.
    #[track_caller]
    pub fn flatten_strided(self) -> Pull<T, N> {
        let rows = self.extent();
        let count = rows.len.max(1);
        Pull::from_extent(rows.mul(self.row_len(), Location::caller()), move |i| {
            self.get(i % count).get(i / count)
        })
    }
}

impl<T: Value, N: Length, const K: usize> Pull<[T; K], N> {
    /// The fields of each element, one after another.
    #[track_caller]
    pub fn flatten(self) -> Pull<T, N> {
        let pick = |fields: [T; K], j: Exp<usize>| {
            let choices = fields.into_iter().enumerate().rev();
            let chosen = choices.reduce(|(_, later), (k, field)| (k, j.eq(k).select(field, later)));
            chosen.map_or_else(T::placeholder, |(_, field)| field)
        };
        self.map(move |fields| Pull::from_fn(K, move |j| pick(fields, j))).flatten()
    }
}

impl<T: Value, N: Length> Pull<(T, T), N> {
    /// The fields of each pair, one after another.
    #[track_caller]
    pub fn flatten(self) -> Pull<T, N> {
        self.map(|(x, y)| [x, y]).flatten()
    }
}
