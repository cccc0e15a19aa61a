//! What lies beyond the edge of a matrix.

use super::Index;
use crate::Exp;

/// What a tile or a stencil finds beyond the edge of a matrix. Each is shown around the row `a b c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge<T> {
    /// The nearest element: `a a [a b c] c c`.
    Clamp,
    /// The other side: `b c [a b c] a b`.
    Wrap,
    /// The reflection in the last element: `c b [a b c] b a`.
    Mirror,
    /// This value: `x x [a b c] x x`.
    Constant(T),
}

impl<T> Edge<T> {
    /// The same rule, with `f` of its constant.
    pub fn map<U>(self, f: impl FnOnce(T) -> U) -> Edge<U> {
        match self {
            Self::Clamp => Edge::Clamp,
            Self::Wrap => Edge::Wrap,
            Self::Mirror => Edge::Mirror,
            Self::Constant(value) => Edge::Constant(f(value)),
        }
    }

    /// The index below `len`, which is not 0, to read for one that is at most a tile outside. An index
    /// before the first has wrapped.
    pub(super) fn source(&self, index: Index, len: Index) -> Index {
        let is_before = index.cast::<isize>().lt(0);
        // No tile reaches 2^30, and a GPU divides 32 bits several times as fast as 64.
        let (beyond, short) =
            (is_before.select(!index, index - len).cast::<u32>(), len.min(1 << 30).cast::<u32>());
        let (depth, is_from_start): (Exp<u32>, _) = match self {
            Self::Clamp | Self::Constant(_) => (0.into(), is_before),
            Self::Wrap => (beyond % short.max(1), !is_before),
            Self::Mirror => {
                let period = (2 * short - 2).max(1);
                let phase = (beyond + 1) % period;
                (phase.min(period - phase), is_before)
            }
        };
        let depth = depth.cast::<usize>();
        index.lt(len).select(index, is_from_start.select(depth, len - 1 - depth))
    }
}
