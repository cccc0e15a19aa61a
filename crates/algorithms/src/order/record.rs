//! What the sorts by rank move in place of elements, so that they are written once for every type.

use std::array::from_fn;
use std::rc::Rc;

use obsidian_lang::{Exp, Integer};

use crate::team::workspace::Exchange;

/// The two halves of a rank, what breaks ties between ranks, and a word of the element. A field that
/// the [`Format`] lacks is zero.
pub(super) type Record = [Exp<u32>; FIELDS];

const FIELDS: usize = 4;
const HIGH: usize = 0;
const LOW: usize = 1;
pub(super) const TIE: usize = 2;
pub(super) const WORD: usize = 3;

/// Which fields of a record are kept. There are at most three.
#[derive(Clone, Copy, Hash)]
pub(super) struct Format {
    /// Whether ranks have more than 32 bits.
    pub(super) is_wide: bool,
    /// Whether each record keeps its first place, to break ties. Otherwise ties cannot be told apart.
    pub(super) is_stable: bool,
    pub(super) has_word: bool,
    pub(super) packing: Packing,
}

/// How a rank holds its record's place, which spares the tie. The place is shifted left by the number,
/// so that a tile's places spread over their bits.
#[derive(Clone, Copy, Hash)]
pub(super) enum Packing {
    None,
    /// A short rank takes the high bits of a word, and the place the rest.
    Below(u32),
    /// Only floats that are [twins](super::twins) keep their places.
    Twins(u32),
}

pub(super) fn rank(record: Record) -> Exp<u64> {
    join(record[HIGH], record[LOW])
}

pub(super) fn with_rank(mut record: Record, rank: Exp<u64>) -> Record {
    (record[HIGH], record[LOW]) = ((rank >> u32::BITS).cast(), rank.cast());
    record
}

fn join(high: Exp<u32>, low: Exp<u32>) -> Exp<u64> {
    (high.cast::<u64>() << u32::BITS) | low.cast::<u64>()
}

impl Format {
    fn has(self, field: usize) -> bool {
        [self.is_wide, true, self.is_stable, self.has_word][field]
    }

    pub(super) fn fields(self) -> impl Iterator<Item = usize> {
        (0..FIELDS).filter(move |&field| self.has(field))
    }

    /// The format of ranks alone.
    pub(super) fn ranks(self) -> Self {
        Self { is_stable: false, has_word: false, ..self }
    }

    /// The format of ranks with their ties, in which no two records are equal.
    pub(super) fn keys(self) -> Self {
        Self { is_stable: true, has_word: false, ..self }
    }

    /// The record whose fields are `f(field)`.
    pub(super) fn record(self, mut f: impl FnMut(usize) -> Exp<u32>) -> Record {
        from_fn(|field| if self.has(field) { f(field) } else { 0.into() })
    }

    /// The record without the fields that this format lacks, so that the compiler drops them.
    pub(super) fn trim(self, record: Record) -> Record {
        self.record(|field| record[field])
    }

    /// No record is greater.
    pub(super) fn last(self) -> Record {
        self.record(|_| u32::MAX.into())
    }

    /// The record as [`keys`](Self::keys) has it. Where ties may go anywhere, a hash of `seed` scatters them.
    pub(super) fn key(self, record: Record, seed: Exp<u32>) -> Record {
        const GOLDEN_RATIO: u32 = 0x9E37_79B9;
        let mut key = self.keys().trim(self.trim(record));
        if !self.is_stable {
            key[TIE] = seed * GOLDEN_RATIO;
        }
        key
    }

    pub(super) fn precedes(self, x: Record, y: Record) -> Exp<bool> {
        match (self.is_wide, self.is_stable) {
            (false, false) => x[LOW].lt(y[LOW]),
            (false, true) => join(x[LOW], x[TIE]).lt(join(y[LOW], y[TIE])),
            (true, false) => rank(x).lt(rank(y)),
            (true, true) => x[HIGH].lt(y[HIGH]) | x[HIGH].eq(y[HIGH]) & Self::NARROW_KEYS.precedes(x, y),
        }
    }

    const NARROW_KEYS: Self = Self { is_wide: false, is_stable: true, has_word: false, packing: Packing::None };

    /// The two records in order.
    pub(super) fn order(self, x: Record, y: Record) -> (Record, Record) {
        if self.fields().count() == 1 {
            return (self.record(|_| x[LOW].min(y[LOW])), self.record(|_| x[LOW].max(y[LOW])));
        }
        let (x, y) = (self.trim(x), self.trim(y));
        self.precedes(y, x).select((y, x), (x, y))
    }

    pub(super) fn exchange(self) -> Exchange<Record> {
        Rc::new(move |x, y| self.order(x, y))
    }

    /// How far the rank of `x` lies above that of `least`, rounded.
    pub(super) fn distance(self, least: Record, x: Record) -> Exp<f32> {
        fn between<T: Integer>(least: Exp<T>, x: Exp<T>) -> Exp<f32> {
            (x - least).cast()
        }
        if self.is_wide { between(rank(least), rank(x)) } else { between(least[LOW], x[LOW]) }
    }
}
