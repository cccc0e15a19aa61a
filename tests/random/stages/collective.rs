//! A team's collectives and running folds, in plain Rust and in the language.

use std::ops::{Add, BitAnd, BitOr, Mul, Shl, Shr};

use obsidian_gpu::prelude::*;

use super::traced::Word;

const BINS: usize = 11;
/// The chunks of [`Collective::MapAccum`].
const CHUNK: usize = 5;

#[derive(Clone, Copy, Debug)]
pub enum Collective {
    Reduce,
    Sum,
    /// A sum of an array whose capacity is forgotten.
    DynamicSum,
    Min,
    ArgMax,
    Count,
    Ballot,
    Histogram,
    Scan,
    ExclusiveScan,
    ScanFrom,
    /// Adds to each chunk the last result of the one before.
    MapAccum,
    Compact,
    Sort,
    SortByKey,
    SortBy,
}

/// Composes two maps `v * high + low` on 16 bits. It is associative, and does not commute.
fn compose<T>(x: T, y: T) -> T
where
    T: Copy + Add<Output = T> + Mul<Output = T> + BitOr<Output = T>,
    T: Shl<u32, Output = T> + Shr<u32, Output = T> + BitAnd<u32, Output = T> + BitOr<u32, Output = T>,
{
    // An odd factor forgets nothing.
    let [first, second] = [x, y].map(|map| map >> 16 | 1);
    (first * second) << 16 | ((x & 0xffff) * second + (y & 0xffff)) & 0xffff
}

impl Collective {
    pub const ALL: &[Self] = {
        use Collective::*;
        &[
            Reduce,
            Sum,
            DynamicSum,
            Min,
            ArgMax,
            Count,
            Ballot,
            Histogram,
            Scan,
            ExclusiveScan,
            ScanFrom,
            MapAccum,
            Compact,
            Sort,
            SortByKey,
            SortBy,
        ]
    };

    /// The longest array that it is given, so that a program stays quick.
    pub fn max_len(self) -> usize {
        if matches!(self, Self::Sort | Self::SortByKey | Self::SortBy | Self::ScanFrom) {
            140
        } else {
            usize::MAX
        }
    }

    /// The most results from `len` elements.
    pub fn result_len(self, len: usize) -> usize {
        match self {
            Self::Reduce | Self::Sum | Self::DynamicSum | Self::Min | Self::ArgMax | Self::Count => 1,
            Self::Ballot => len.div_ceil(32),
            Self::Histogram => BINS,
            _ => len,
        }
    }

    pub fn direct(self, xs: &[u32]) -> Vec<u32> {
        let all = || xs.iter().copied();
        let running = |initial, f: fn(u32, u32) -> u32, xs: &[u32]| {
            let step = |state: &mut u32, &x| Some(std::mem::replace(state, f(*state, x)));
            xs.iter().chain([&0]).scan(initial, step).collect::<Vec<_>>()
        };
        let sorted = |key: fn(&u32) -> u32| {
            let mut sorted = xs.to_vec();
            sorted.sort_by_key(key);
            sorted
        };
        match self {
            Self::Reduce => all().reduce(compose).into_iter().collect(),
            Self::Sum | Self::DynamicSum => vec![all().fold(0, u32::wrapping_add)],
            Self::Min => all().min().into_iter().collect(),
            Self::ArgMax => {
                (0..xs.len() as u32).rev().max_by_key(|&i| xs[i as usize] % 16).into_iter().collect()
            }
            Self::Count => vec![all().filter(|x| x % 3 == 0).count() as u32],
            Self::Ballot => {
                xs.chunks(32).map(|votes| votes.iter().rfold(0, |word, x| word << 1 | x & 1)).collect()
            }
            Self::Histogram => {
                (0..BINS).map(|bin| all().filter(|&x| x as usize % BINS == bin).count() as u32).collect()
            }
            Self::Scan => running(xs[0], compose, &xs[1..]),
            Self::ExclusiveScan => running(5, compose, &xs[..xs.len() - 1]),
            Self::ScanFrom => running(5, |state, x| (state >> 1) ^ x, xs).split_off(1),
            Self::MapAccum => {
                let mut results = xs.to_vec();
                (CHUNK..xs.len()).for_each(|i| results[i] = xs[i].wrapping_add(results[i - i % CHUNK - 1]));
                results
            }
            Self::Compact => all().filter(|x| x % 3 == 0).collect(),
            Self::Sort => sorted(|&x| x),
            Self::SortByKey | Self::SortBy => sorted(|x| x % 16),
        }
    }

    pub fn traced(self, team: &mut impl Team, xs: BoundedPull<Word>) -> BoundedPull<Word> {
        let whole = |xs: Pull<Word>| xs.into_bounded(xs.len());
        let (one, capacity) = (|x: Word| whole(Pull::once(x)), xs.len().capacity().unwrap());
        match self {
            Self::Reduce => one(team.reduce(xs, compose)),
            Self::Sum => one(team.sum(xs)),
            Self::DynamicSum => one(team.sum(xs.into_dyn())),
            Self::Min => one(team.min(xs)),
            Self::ArgMax => one(team.argmax(xs.map(|x| x % 16)).cast()),
            Self::Count => one(team.count(xs.map(|x| (x % 3).eq(0))).cast()),
            Self::Ballot => {
                let words = team.ballot(xs.padded(capacity, 0).map(|x| (x & 1).eq(1)));
                whole(words).take(xs.chunks(32).len())
            }
            Self::Histogram => whole(team.histogram(xs.map(|x| x % BINS as u32), BINS)),
            Self::Scan => team.scan(xs, compose),
            Self::ExclusiveScan => team.exclusive_scan(xs, 5, compose),
            Self::ScanFrom => {
                let folds = team.scan_from(xs, 5u32, |state, x| (state >> 1) ^ x);
                team.compute(folds)
            }
            Self::MapAccum => {
                let carried = team.map_accum(xs.chunks_padded(CHUNK, 0), 0u32, |team, carry, chunk| {
                    let sums = team.compute(chunk.map(move |x| x + carry));
                    (sums.last(), sums)
                });
                team.compute(carried.take(xs.len()))
            }
            Self::Compact => team.compact(xs, |x| (x % 3).eq(0)),
            Self::Sort => team.sort(xs),
            Self::SortByKey => team.sort_by_key(xs, |x| x % 16),
            Self::SortBy => team.sort_by(xs, |x, y| (x % 16).lt(y % 16)),
        }
    }
}
