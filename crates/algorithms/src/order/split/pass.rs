//! The two passes over a part: one finds where its buckets begin, and one moves the records there.
//!
//! Both add to one cursor for each bucket. It begins at the part's start. The first pass leaves it at the
//! bucket's start, and the second at its end.

use std::array::from_fn;

use obsidian_compile::Options;
use obsidian_ir::WARP_SIZE;
use obsidian_lang::{
    Block, Bounded, Exp, GlobalMut, Length, Level, Pull, Sequential, SharedMut, Thread, Value,
};

use super::plan::{Classifier, Part, Plan};
use super::{MAX_BUCKETS, Planes, Records};
use crate::Collectives;
use crate::order::hand::{self, NUMBER_BITS};
use crate::order::record::{Format, Record, TIE};

/// A thread for each bucket.
const WIDTH: usize = MAX_BUCKETS;
const RUN: usize = 16;
pub(super) const TILE: usize = WIDTH * RUN;

type Words = SharedMut<Exp<u32>>;
type Hand = hand::Hand<RUN>;

/// A processor has two blocks, so that one computes while the other waits for memory.
pub(super) fn options() -> Options {
    Options::new().width(WIDTH).registers(64)
}

/// Records of three fields would spill from that many registers, so their scatter gets one block.
pub(super) fn scatter_options(format: Format) -> Options {
    if format.fields().count() < 3 { options() } else { options().registers(128) }
}

/// One block's share of a pass.
#[derive(Clone)]
pub(super) struct Share {
    pub(super) format: Format,
    pub(super) records: Records,
    pub(super) plan: Plan,
    pub(super) classifier: Classifier,
    /// The block's number among those that share the part, and how many they are.
    pub(super) turn: (Exp<u32>, Exp<u32>),
    pub(super) cursors: GlobalMut<Exp<u32>>,
}

#[derive(Clone, Copy)]
struct Tile {
    start: Exp<u32>,
    len: Bounded,
}

impl Share {
    pub(super) fn count(&self, b: &mut Block) {
        let (part, counts) = (Part::of(self.plan), new_counts(b));
        self.for_each_tile(b, &|b, tile| {
            let records = self.load(b, tile, self.plan.3);
            b.for_each(WIDTH, |t, thread| {
                for bucket in self.buckets(t, tile, Hand::new(thread, tile.len), records) {
                    _ = counts.fetch_add(t, index(bucket), 1);
                }
            });
        });
        let counts = counts.snapshot(b);
        let ends = b.scan(counts, |x, y| x + y);
        b.for_each(MAX_BUCKETS, |t, bucket| {
            let (number, earlier) = (bucket.cast::<u32>(), ends.at(bucket) - counts.at(bucket));
            t.when(number.lt(part.buckets) & earlier.ne(0), |t| {
                _ = self.cursors.fetch_add(t, part.bucket(number), earlier);
            });
        });
    }

    pub(super) fn scatter(&self, b: &mut Block, out: Planes) {
        self.for_each_tile(b, &|b, tile| self.scatter_tile(b, tile, out));
    }

    /// Groups the tile by bucket in shared memory, so that it leaves in runs.
    fn scatter_tile(&self, b: &mut Block, tile: Tile, out: Planes) {
        let (part, mut records, counts) = (Part::of(self.plan), self.load(b, tile, self.plan.3), new_counts(b));
        let tickets = Hand::each(b, tile.len, |t, hand| {
            let buckets = self.buckets(t, tile, hand, records);
            draw(t, buckets, counts)
        });

        // Claim room in each bucket.
        let own = counts.snapshot(b);
        let claimed = Hand::each(b, tile.len, |t, hand| {
            let (bucket, count) = (hand.thread.cast::<u32>(), own.at(hand.thread));
            let claim = |t: &mut Thread| self.cursors.fetch_add(t, part.bucket(bucket), count);
            t.choose(bucket.lt(part.buckets) & count.ne(0), claim, |_| 0.into())
        });
        let starts = b.scan(own, |x, y| x + y).zip_with(own, |end, count| end - count);
        b.for_each(WIDTH, |t, bucket| counts.store(t, bucket, starts.at(bucket)));
        let places = Hand::each(b, tile.len, |t, hand| {
            tickets.at(hand.thread).map(|ticket| ticket + counts.load(t, index(ticket >> NUMBER_BITS)))
        });

        // SAFETY: the scan and the tickets give each slot of each thread its own place in the tile, and
        // only a bucket has a shift.
        #[allow(unsafe_code)]
        let (owners, grouped, shifts): (SharedMut<Exp<u16>>, Words, Words) = unsafe {
            (
                b.shared_uninit(TILE).unchecked(),
                b.shared_uninit(TILE).unchecked(),
                b.shared_uninit(WIDTH).unchecked(),
            )
        };
        // One field at a time, for the sake of registers and shared memory.
        let fields: Vec<_> = self.format.fields().collect();
        for (number, &field) in fields.iter().enumerate() {
            b.for_each(WIDTH, |t, thread| {
                for (place, record) in places.at(thread).into_iter().zip(records.at(thread)) {
                    let (bucket, place) = (place >> NUMBER_BITS, place.cast::<u16>().cast::<usize>());
                    grouped.store(t, place, record[field]);
                    t.when(number == 0, |t| owners.store(t, place, bucket.cast::<u16>()));
                }
                t.when(number == 0, |t| shifts.store(t, thread, claimed.at(thread) - starts.at(thread)));
            });
            if fields.get(number + 1) >= Some(&TIE) {
                records = self.load(b, tile, true.into());
            }
            b.for_each(WIDTH, |t, thread| {
                let room = tile.len.get().cast::<i32>() - thread.cast::<i32>();
                for offset in (0..TILE).step_by(WIDTH) {
                    let (bucket, word) = (owners.load(t, thread + offset), grouped.load(t, thread + offset));
                    let place = shifts.load(t, bucket.cast::<usize>()) + (thread + offset).cast::<u32>();
                    t.when(room.gt(offset as i32), |t| out.store(t, field, place, word));
                }
            });
        }
    }

    fn for_each_tile(&self, b: &mut Block, f: &dyn Fn(&mut Block, Tile)) {
        let (part, (first, step)) = (Part::of(self.plan), self.turn);
        let visit = |b: &mut Block, number: Exp<u32>| {
            let offset = number * TILE as u32;
            f(b, Tile { start: part.start + offset, len: Bounded::new((part.len - offset).cast(), TILE) });
            number + step
        };
        _ = b.iterate_while(first, |number| number.lt(part.len.div_ceil(TILE as u32)), visit);
    }

    /// Past the tile's end it reads on into the next part. The compiler drops the fields that are not used.
    fn load(&self, b: &mut Block, tile: Tile, needs_ties: Exp<bool>) -> Pull<[Record; RUN]> {
        let records = (self.records)(Part::of(self.plan).start, needs_ties);
        let records = records.skip(tile.start.cast::<usize>()).padded(TILE, Record::zeroed());
        Hand::each(b, tile.len, |_, hand| from_fn(|slot| records.at(hand.place(slot))))
    }

    fn buckets(&self, t: &mut Thread, tile: Tile, hand: Hand, records: Pull<[Record; RUN]>) -> [Exp<u32>; RUN] {
        let seed = tile.start / RUN as u32 + hand.thread.cast::<u32>();
        let buckets =
            self.classifier.buckets(t, records.at(hand.thread).map(|record| self.format.key(record, seed)));
        let pad = |_: &mut Thread| from_fn(|slot| hand.has(slot).select(buckets[slot], MAX_BUCKETS as u32 - 1));
        t.choose(hand.has(RUN - 1), |_| buckets, pad)
    }
}

fn new_counts(b: &mut Block) -> Words {
    b.shared(Pull::repeat_n(0u32, MAX_BUCKETS))
}

fn index(bucket: Exp<u32>) -> Exp<usize> {
    bucket.cast::<usize>() % MAX_BUCKETS
}

/// A ticket for each record. Atomics on one count take turns, so a thread whose records all have one
/// bucket, as sorted keys do, draws once.
fn draw(t: &mut Thread, buckets: [Exp<u32>; RUN], counts: Words) -> [Exp<u32>; RUN] {
    let ticket = |t: &mut Thread, bucket: Exp<u32>, count: usize| {
        (bucket << NUMBER_BITS) + counts.fetch_add(t, index(bucket), count as u32)
    };
    let differences = buckets.into_iter().fold(Exp::from(0u32), |all, bucket| all | (bucket ^ buckets[0]));
    let together = |t: &mut Thread| {
        // Those who draw in turn take their places in different orders, and so use different banks.
        let first = ticket(t, buckets[0], RUN);
        let order = first / WARP_SIZE as u32;
        from_fn(|slot| first + (order + slot as u32) % RUN as u32)
    };
    t.choose(differences.eq(0), together, |t| buckets.map(|bucket| ticket(t, bucket, 1)))
}
