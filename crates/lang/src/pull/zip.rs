//! Pull arrays side by side.

use std::panic::Location;

use obsidian_ir::FaultKind;

use super::Pull;
use crate::{Item, Length, Value};

impl<T: Item, N: Length> Pull<T, N> {
    /// Pairs elements with the same index, as far as the shorter array goes. If both came from
    /// [`halve`](Pull::halve) or [`deinterleave`](Pull::deinterleave), their lengths must be equal:
    /// a halving sum never loses an odd element.
    #[track_caller]
    pub fn zip<U: Item>(self, other: Pull<U, N>) -> Pull<(T, U), N> {
        self.zip_with(other, |x, y| (x, y))
    }

    /// [`zip`](Pull::zip), then `f` of each pair.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.zip_with(xs.skip(1), |x, y| y - x))?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 4, 9])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [3, 5]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_with<U: Item, V: Item>(self, other: Pull<U, N>, f: impl Fn(T, U) -> V + 'static) -> Pull<V, N> {
        let (left, right) = (self.extent(), other.extent());
        let mut extent = left.min(right);
        if self.is_half && other.is_half {
            let shown = [left.len, right.len];
            extent =
                extent.requiring(left.len.eq(right.len), FaultKind::UnevenParts, shown, Location::caller());
        }
        Pull::from_extent(extent, move |i| f(self.get(i), other.get(i)))
    }

    /// Pairs elements of three arrays, as far as the shortest goes.
    #[track_caller]
    pub fn zip3<U: Item, V: Item>(self, second: Pull<U, N>, third: Pull<V, N>) -> Pull<(T, U, V), N> {
        self.zip(second).zip_with(third, |(x, y), z| (x, y, z))
    }
}

impl<T: Value, N: Length> Pull<T, N> {
    /// `self[0], other[0], self[1], other[1], ..`. This array must be as long as the other, or one
    /// longer.
    #[track_caller]
    pub fn interleave(self, other: Self) -> Self {
        let (left, right, line) = (self.extent(), other.extent(), Location::caller());
        let alternates = (left.len - right.len).le(1);
        let extent =
            left.add(right, line).requiring(alternates, FaultKind::WrongLength, [right.len, left.len], line);
        Self::from_extent(extent, move |i| (i % 2).eq(0).select(self.get(i / 2), other.get(i / 2)))
    }

    /// A perfect shuffle: the two halves, interleaved. An odd element goes with the first half.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.riffle())?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4, 5])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [1, 4, 2, 5, 3]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn riffle(self) -> Self {
        let mid = self.extent().div_ceil(2).len;
        Self::from_fn(self.len, move |i| self.get(i / 2 + i % 2 * mid))
    }
}

impl<A: Item, B: Item, N: Length> Pull<(A, B), N> {
    /// An array for each field.
    #[track_caller]
    pub fn unzip(self) -> (Pull<A, N>, Pull<B, N>) {
        (self.map(|pair| pair.0), self.map(|pair| pair.1))
    }
}

impl<A: Item, B: Item, C: Item, N: Length> Pull<(A, B, C), N> {
    /// An array for each field.
    #[track_caller]
    pub fn unzip(self) -> (Pull<A, N>, Pull<B, N>, Pull<C, N>) {
        (self.map(|triple| triple.0), self.map(|triple| triple.1), self.map(|triple| triple.2))
    }
}
