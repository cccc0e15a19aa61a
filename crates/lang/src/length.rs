//! The three kinds of length, and their arithmetic, which is written once for all three.

use std::collections::BTreeSet;

use obsidian_ir::{BinOp, FaultKind, Node, SourceLine, Tape};

use crate::{Exp, builder};

/// The length of an array: `usize` if it is known when the kernel is built, [`Bounded`] if only a
/// limit is, and `Exp<usize>` otherwise.
pub trait Length: Copy + 'static + IntoLength<Self> {
    /// The length, as a value on the device.
    fn get(self) -> Exp<usize> {
        self.extent().len
    }

    /// The most that the length can be, if that is known when the kernel is built.
    fn capacity(self) -> Option<usize> {
        Some(self.extent().capacity).filter(|&capacity| capacity < usize::MAX)
    }

    #[doc(hidden)]
    fn extent(self) -> Extent;
    #[doc(hidden)]
    fn from_extent(extent: Extent) -> Self;
}

/// A length that can serve where an `N` is wanted. A `usize` serves for every kind.
pub trait IntoLength<N> {
    /// The length, as that kind.
    fn into_length(self) -> N;
}

/// A length that is known only at run time, and is at most a static capacity.
#[derive(Clone, Copy, Debug)]
pub struct Bounded(Extent);

impl Bounded {
    /// The lesser of `len` and `capacity`.
    pub fn new(len: Exp<usize>, capacity: usize) -> Self {
        Self(len.extent().min(capacity.extent()))
    }
}

/// Any kind of length.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub(crate) len: Exp<usize>,
    /// `usize::MAX` when no limit is known.
    pub(crate) capacity: usize,
}

impl Extent {
    fn new(len: Exp<usize>, capacity: usize) -> Self {
        Self { len, capacity: len.as_const().unwrap_or(capacity) }
    }

    /// A length made from this one. Where no limit was known, none is.
    fn scaled(self, len: Exp<usize>, limit: impl FnOnce(usize) -> usize) -> Self {
        Self::new(len, if self.capacity == usize::MAX { usize::MAX } else { limit(self.capacity) })
    }

    pub(crate) fn as_const(self) -> Option<usize> {
        self.len.as_const()
    }

    /// A limit that the host can work out: the length, or else what `take` has cut it from.
    pub(crate) fn room(self) -> Self {
        let len = self.len.id();
        let room = builder::with(|builder| {
            let (exps, scalars) = (&builder.program.exps, &builder.program.signature.scalars);
            let mut limits = BTreeSet::from([len]);
            while let Some(limit) = limits.pop_last() {
                match exps.node(limit) {
                    _ if Tape::can_evaluate(exps, scalars, limit) => return limit,
                    Node::Binary(BinOp::Min, a, b) => limits.extend([a, b]),
                    _ => {}
                }
            }
            len
        });
        Self::new(Exp::from_id(room), self.capacity)
    }

    pub(crate) fn min(self, other: Self) -> Self {
        Self::new(self.len.min(other.len), self.capacity.min(other.capacity))
    }

    pub(crate) fn saturating_sub(self, other: Self) -> Self {
        self.scaled(self.len - self.len.min(other.len), |capacity| {
            capacity.saturating_sub(other.as_const().unwrap_or(0))
        })
    }

    pub(crate) fn div(self, divisor: usize) -> Self {
        self.scaled(self.len / divisor, |capacity| capacity / divisor)
    }

    pub(crate) fn div_ceil(self, divisor: usize) -> Self {
        self.scaled(self.len.div_ceil(divisor), |capacity| capacity.div_ceil(divisor))
    }

    pub(crate) fn add(self, other: Self, line: SourceLine) -> Self {
        let fits = self.len.le(usize::MAX - other.len);
        let check = builder::require(fits, FaultKind::TooLong, [self.len, other.len], line);
        Self::new((self.len + other.len).checked(check), self.capacity.saturating_add(other.capacity))
    }

    pub(crate) fn mul(self, factor: usize, line: SourceLine) -> Self {
        let fits = self.len.le(usize::MAX / factor.max(1));
        let check = builder::require(fits, FaultKind::TooLong, [self.len, factor.into()], line);
        Self::new((self.len * factor).checked(check), self.capacity.saturating_mul(factor))
    }

    /// The same length; using it makes the check.
    pub(crate) fn requiring(
        self,
        holds: Exp<bool>,
        kind: FaultKind,
        shown: [Exp<usize>; 2],
        line: SourceLine,
    ) -> Self {
        Self { len: self.len.checked(builder::require(holds, kind, shown, line)), ..self }
    }
}

impl Length for usize {
    fn extent(self) -> Extent {
        Extent { len: self.into(), capacity: self }
    }

    fn from_extent(extent: Extent) -> Self {
        extent.capacity
    }
}

impl Length for Bounded {
    fn extent(self) -> Extent {
        self.0
    }

    fn from_extent(extent: Extent) -> Self {
        Self(extent)
    }
}

impl Length for Exp<usize> {
    fn extent(self) -> Extent {
        Extent::new(self, usize::MAX)
    }

    fn from_extent(extent: Extent) -> Self {
        extent.len
    }
}

impl<N: Length> IntoLength<N> for usize {
    fn into_length(self) -> N {
        N::from_extent(self.extent())
    }
}

impl IntoLength<Bounded> for Bounded {
    fn into_length(self) -> Self {
        self
    }
}

impl IntoLength<Exp<usize>> for Bounded {
    fn into_length(self) -> Exp<usize> {
        self.get()
    }
}

impl IntoLength<Exp<usize>> for Exp<usize> {
    fn into_length(self) -> Self {
        self
    }
}
