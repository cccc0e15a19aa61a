//! Bins of equal width, from the least key of a set to its greatest. A key's bin takes a dozen
//! instructions and no memory.

use obsidian_lang::{Block, Exp, Pull};

use super::record::{Format, Record, TIE};
use crate::Collectives;

/// The least rank and tie of some keys, and then the greatest of each.
pub(super) type Bounds = [Record; 2];

/// The bounds, the bins for each rank, and the bins for each tie.
pub(super) type Scale = (Bounds, Exp<f32>, Exp<f32>);

/// Keeps the ties' part of a rank under 1, however it is rounded.
const NEARLY_ONE: f32 = 0.9999;
/// Ties count only where a bin has fewer ranks than this. Those ranks are then exact as floats.
const FEW_RANKS: f32 = 16.0;

impl Format {
    /// The bounds of no keys.
    pub(super) fn no_bounds(self) -> Bounds {
        [self.keys().last(), self.record(|_| 0.into())]
    }

    pub(super) fn join_bounds(self, [x_least, x_most]: Bounds, [y_least, y_most]: Bounds) -> Bounds {
        let (mut least, mut most) =
            (self.ranks().order(x_least, y_least).0, self.ranks().order(x_most, y_most).1);
        // Scattered ties can be anything.
        (least[TIE], most[TIE]) = match self.is_stable {
            true => (x_least[TIE].min(y_least[TIE]), x_most[TIE].max(y_most[TIE])),
            false => (0.into(), u32::MAX.into()),
        };
        [least, most]
    }

    /// Divides everything that the threads' bounds cover into `bins`.
    pub(super) fn scale(self, b: &mut Block, bounds: Pull<Bounds>, bins: Exp<f32>) -> Scale {
        let bounds = b.reduce(bounds, move |x, y| self.join_bounds(x, y));
        let [least, most] = self.join_bounds(bounds, bounds);
        let per_rank = bins / (self.distance(least, most) + 1.0);
        (
            [least, most],
            per_rank,
            per_rank.gt(1.0 / FEW_RANKS).select(per_rank * self.per_tie([least, most]), 0.0),
        )
    }

    /// Where a key within the bounds lies, in bins. It never falls as the key rises, but rounding can take
    /// it past the last bin.
    pub(super) fn position(self, ([least, _], per_rank, per_tie): Scale, key: Record) -> Exp<f32> {
        self.distance(least, key).mul_add(per_rank, self.tie_distance(least, key) * per_tie)
    }

    /// What brings the [distance](Self::tie_distance) of any tie within the bounds under 1.
    pub(super) fn per_tie(self, [least, most]: Bounds) -> Exp<f32> {
        NEARLY_ONE / (self.tie_distance(least, most) + 1.0)
    }

    /// How far a key's tie lies above that of `least`, rounded.
    pub(super) fn tie_distance(self, least: Record, key: Record) -> Exp<f32> {
        if self.is_stable { key[TIE] - least[TIE] } else { key[TIE] }.cast()
    }

    /// The bin of any key, in `0..=last`.
    pub(super) fn bin(self, scale: Scale, last: Exp<u32>, mut key: Record) -> Exp<u32> {
        let [least, most] = scale.0;
        if self.is_stable {
            key[TIE] = key[TIE].max(least[TIE]).min(most[TIE]);
        }
        self.ranks().precedes(key, least).select(0, self.position(scale, key).cast::<u32>().min(last))
    }
}
