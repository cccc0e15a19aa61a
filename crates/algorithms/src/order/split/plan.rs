//! How each part is split into buckets, which a block works out from a sample of its keys.
//!
//! If bins of equal width hold equal shares of the sample, they are the buckets. Otherwise the sample is
//! sorted, and splitters are taken from it at equal steps. A key's bucket then takes a binary search.

use std::array::from_fn;

use obsidian_lang::{
    Block, Bounded, DynPull, Exp, GlobalMut, Level, Pull, Push, Sequential, SharedMut, Thread,
};

use super::{MAX_BUCKETS, Records};
use crate::Collectives;
use crate::order::hand::Hand;
use crate::order::record::{Format, Record};
use crate::order::scale::Scale;
use crate::order::tiles::element_if;
use crate::team::workspace::{Workspace, for_places};

pub(super) const WIDTH: usize = MAX_BUCKETS;
/// The keys that a thread samples.
const RUN: usize = 8;
const SAMPLES_IN_A_BUCKET: u32 = 16;

/// A [`Part`], whether its buckets are the scale's bins, and whether ties can change a key's bucket.
pub(super) type Plan = ([Exp<u32>; 4], Scale, Exp<bool>, Exp<bool>);

/// Neighbouring records, and the buckets that they go to.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) start: Exp<u32>,
    pub(super) len: Exp<u32>,
    /// Among those of all parts.
    pub(super) first_bucket: Exp<u32>,
    /// At least 1, and fewer than [`MAX_BUCKETS`].
    pub(super) buckets: Exp<u32>,
}

impl Part {
    pub(super) fn of(([start, len, first_bucket, buckets], ..): Plan) -> Self {
        Self { start, len, first_bucket, buckets }
    }

    /// Where one of its buckets is in an array of them all.
    pub(super) fn bucket(self, number: Exp<u32>) -> Exp<usize> {
        (self.first_bucket + number).cast()
    }
}

/// Plans a part, and stores the key with which each bucket but the first begins, if it has splitters.
pub(super) fn plan(
    b: &mut Block,
    (format, records): (Format, Records),
    part: Part,
    seed: Exp<u32>,
    splitters: GlobalMut<Record>,
) -> Plan {
    let (records, keys) = (records(part.start, true.into()), format.keys());
    let samples = (part.buckets * SAMPLES_IN_A_BUCKET).min(part.len).min((WIDTH * RUN) as u32);
    // SAFETY: each key of the sample has its own place.
    #[allow(unsafe_code)]
    let sample = unsafe { Workspace::new(b, [WIDTH, RUN], samples, (keys.last(), keys.exchange())) };

    // One key from anywhere in each of equal stretches.
    let step = part.len / samples.max(1);
    let bounds = Hand::<RUN>::each(b, Bounded::new(samples.cast(), WIDTH * RUN), |t, hand| {
        let drawn: [_; RUN] = from_fn(|slot| {
            let stretch = part.start + hand.place(slot).cast::<u32>() * step;
            let place =
                stretch + ((mix(stretch ^ seed).cast::<u64>() * step.cast::<u64>()) >> 32).cast::<u32>();
            format.key(element_if(hand.has(slot), records, place.cast()), mix(place))
        });
        drawn.into_iter().enumerate().fold(format.no_bounds(), |bounds, (slot, key)| {
            t.when(hand.has(slot), |t| sample.store(t, hand.place(slot).cast(), key));
            hand.has(slot).select(format.join_bounds(bounds, [key; 2]), bounds)
        })
    });

    // Pearson's test, which evenly spread keys all but never fail.
    let buckets = part.buckets.cast::<f32>();
    let scale = format.scale(b, bounds, buckets);
    let (scale, counts) = (b.var(scale).get(b), b.shared(Pull::repeat_n(0u32, MAX_BUCKETS)));
    for_places(b, WIDTH, 0.into(), samples, |t, place| {
        let bin = format.bin(scale, part.buckets - 1, sample.load(t, place));
        _ = counts.fetch_add(t, bin.cast::<usize>() % MAX_BUCKETS, 1);
    });
    let squares = counts.snapshot(b).map(|count| count * count);
    let chi_squared =
        b.sum(squares).cast::<f32>() * buckets / samples.max(1).cast::<f32>() - samples.cast::<f32>();
    let is_even = b.var(chi_squared.le(buckets * 1.5 + 32.0)).get(b);

    let find_splitters = |b: &mut Block| {
        sample.sort(b);
        let is_common: Push<Block, _> = Pull::range(MAX_BUCKETS).per_thread(|t, bucket| {
            let bucket = bucket.cast::<u32>();
            let take_splitter = |t: &mut Thread| {
                let [splitter, middle] = [0, 1]
                    .map(|half| sample.load(t, (bucket * 2 + half) * samples / (part.buckets * 2).max(1)));
                splitters.store(t, part.bucket(bucket), keys.trim(splitter));
                !format.ranks().precedes(splitter, middle)
            };
            t.choose(bucket.lt(part.buckets), take_splitter, |_| false.into())
        });
        let is_common = b.compute(is_common);
        b.any(is_common)
    };
    let uses_ties = b.choose(is_even, |_| scale.2.gt(0.0), find_splitters);
    ([part.start, part.len, part.first_bucket, part.buckets], scale, is_even, uses_ties)
}

/// The finaliser of MurmurHash3, in which each bit changes every other.
fn mix(x: Exp<u32>) -> Exp<u32> {
    let x = (x ^ (x >> 16)) * 0x85EB_CA6B;
    let x = (x ^ (x >> 13)) * 0xC2B2_AE35;
    x ^ (x >> 16)
}

/// A block's way from keys to their buckets.
#[derive(Clone, Copy)]
pub(super) struct Classifier {
    format: Format,
    plan: Plan,
    /// The splitters as a search tree: the root is node 1, and the children of `n` are `2n` and `2n + 1`.
    /// So the nodes of a level are neighbours, and lie in different banks.
    tree: SharedMut<Record>,
    depth: Exp<u32>,
}

impl Classifier {
    pub(super) fn new(b: &mut Block, format: Format, plan: Plan, splitters: DynPull<Record>) -> Self {
        let (part, (_, _, is_even, _)) = (Part::of(plan), plan);
        let depth = u32::BITS - (part.buckets - 1).leading_zeros();
        // SAFETY: only a part with splitters searches, and only through nodes below `2^depth`.
        #[allow(unsafe_code)]
        let tree = unsafe { b.shared_uninit(MAX_BUCKETS).unchecked() };
        b.when(!is_even, |b| {
            b.for_each(MAX_BUCKETS, |t, node| {
                let level = u32::BITS - 1 - node.cast::<u32>().leading_zeros();
                let bucket = ((node.cast::<u32>() * 2 + 1) << (depth - 1 - level)) - (Exp::from(1u32) << depth);
                let is_real = level.lt(depth) & bucket.lt(part.buckets);
                let splitter = element_if(is_real, splitters, part.bucket(bucket));
                tree.store(t, node, is_real.select(format.keys().trim(splitter), format.keys().last()));
            });
        });
        Self { format, plan, tree, depth }
    }

    /// Each key's bucket within the part.
    pub(super) fn buckets<const N: usize>(self, t: &mut Thread, keys: [Record; N]) -> [Exp<u32>; N] {
        let (last, (_, scale, is_even, uses_ties)) = (Part::of(self.plan).buckets - 1, self.plan);
        let first_leaf = Exp::from(1u32) << self.depth;
        let search = |t: &mut Thread, order: Format| {
            let descend = |t: &mut Thread, nodes: [Exp<u32>; N]| {
                from_fn(|slot| {
                    let splitter = self.tree.load(t, nodes[slot].cast::<usize>());
                    nodes[slot] * 2 + order.precedes(splitter, keys[slot]).cast::<u32>()
                })
            };
            t.iterate_while([1; N], |nodes| nodes[0].lt(first_leaf), descend).map(|leaf| leaf - first_leaf)
        };
        t.choose(
            is_even,
            |_| keys.map(|key| self.format.bin(scale, last, key)),
            |t| t.choose(uses_ties, |t| search(t, self.format.keys()), |t| search(t, self.format.ranks())),
        )
    }
}
