//! Sorts a tile of records by counting. Atomics send each record to a bin, of which there are about as
//! many as records. A few rounds of a small network then put each bin in order.
//!
//! Keys that crowd into a few bins, as floats do, are counted again in bins that follow the first counts.
//! What is still crowded takes more rounds, and at worst a bitonic sort.

use std::array::from_fn;

use obsidian_compile::Options;
use obsidian_lang::{Block, Bounded, Exp, Length, Level, Pull, Sequential, SharedMut, Thread, Value};

use super::hand::{Hand, NUMBER_BITS};
use super::record::{Format, Record};
use super::scale::Scale;
use crate::Collectives;
use crate::team::workspace::Workspace;

/// Reads the record at a place plus a constant. It gives anything if it is told that there is none.
pub(super) type Load<'l> = &'l dyn Fn(&mut Thread, Exp<usize>, usize, Exp<bool>) -> Record;

/// Whether a thread has 16 records. It has 8 of several words, for the sake of registers and code.
fn has_long_runs(format: Format) -> bool {
    format.fields().count() == 1
}

/// Those of a kernel that sorts tiles of this capacity.
pub(super) fn options(format: Format, capacity: usize) -> Options {
    Options::new().width(capacity / if has_long_runs(format) { 16 } else { 8 }).registers(64)
}

/// Sorts at least one record. The capacity is a power of two, from 256 to 4096.
pub(super) fn sort(b: &mut Block, format: Format, len: Bounded, load: Load<'_>) -> Workspace<Record> {
    if has_long_runs(format) {
        sort_in::<16, 8>(b, format, len, load)
    } else {
        sort_in::<8, 4>(b, format, len, load)
    }
}

/// Each thread has `N` records and `BINS` bins.
fn sort_in<const N: usize, const BINS: usize>(
    b: &mut Block,
    format: Format,
    len: Bounded,
    load: Load<'_>,
) -> Workspace<Record> {
    let threads = Hand::<N>::threads(len);
    // A slot past the end repeats the thread's first record, so that few steps need a guard.
    let held = Hand::<N>::each(b, len, |t, hand| {
        let load_all = |t: &mut Thread| {
            let loaded: [_; N] = from_fn(|slot| load(t, hand.place(0), hand.offset(slot), hand.has(slot)));
            let records: [_; N] = from_fn(|slot| format.trim(hand.has(slot).select(loaded[slot], loaded[0])));
            (
                records,
                records.into_iter().fold(format.no_bounds(), |all, one| format.join_bounds(all, [one; 2])),
            )
        };
        t.choose(hand.has(0), load_all, |_| (Value::zeroed(), format.no_bounds()))
    });
    let ((records, bounds), bins) = (held.unzip(), threads * BINS);
    let (counts, fullest) = (b.shared(Pull::repeat_n(0u32, bins)), b.shared(Pull::once(usual(N))));
    // SAFETY: a ticket's bin is one of them. Each has the places from its start on, and an atomic gives
    // each of its records one.
    #[allow(unsafe_code)]
    let (counts, sorted) = unsafe {
        (
            counts.unchecked(),
            Workspace::new(b, [threads, N], len.get().cast(), (format.last(), format.exchange())),
        )
    };
    let scale = format.scale(b, bounds, (bins as f32).into());
    let tile = Tile::<N, BINS> { format, len, scale: b.var(scale).get(b), counts, fullest, sorted };

    tile.group(b, Hand::new, &|thread| {
        let bin = |record| tile.bin(format.position(tile.scale, format.key(record, thread.cast())));
        records.at(thread).map(|record| (record, bin(record)))
    });
    // A second count costs about as much as the eight rounds that mend a bin of this many.
    let is_crowded = tile.stretch(b).gt(4 * N as u32);
    b.when(is_crowded, |b| {
        // Where a rank has several bins, its ties are spread over them already.
        b.when(tile.scale.1.le(1.0), |b| tile.count_ties(b));
        // A division is a branch, across which every load of a run would have to be kept.
        let rates = b.var((format.per_tie(tile.scale.0), bins as f32 / len.get().cast::<f32>())).get(b);
        let binned =
            tile.map_runs(b, |t, _, run| run.map(|(record, key)| (record, tile.finer_bin(t, key, rates))));
        b.for_each(bins, |t, bin| counts.store(t, bin, 0));
        b.single(|t| fullest.store(t, 0, usual(N)));
        tile.group(b, Hand::run, &|thread| binned.at(thread));
    });
    let stretch = tile.stretch(b);
    tile.sorted.mend(b, stretch);
    tile.sorted
}

/// One round across the seams of runs of this length mends a bin of this many.
fn usual(run: usize) -> u32 {
    run as u32 / 2 + 1
}

struct Tile<const N: usize, const BINS: usize> {
    format: Format,
    len: Bounded,
    scale: Scale,
    /// For each bin: zero, then its count, then its start, and at last a count of ties above that.
    counts: SharedMut<Exp<u32>>,
    fullest: SharedMut<Exp<u32>>,
    sorted: Workspace<Record>,
}

/// The two numbers in a ticket, or in a word of the counts.
fn halves(word: Exp<u32>) -> (Exp<u32>, Exp<u32>) {
    (word >> NUMBER_BITS, word % (1 << NUMBER_BITS))
}

impl<const N: usize, const BINS: usize> Tile<N, BINS> {
    fn bins(&self) -> u32 {
        (Hand::<N>::threads(self.len) * BINS) as u32
    }

    fn bin(&self, position: Exp<f32>) -> Exp<u32> {
        position.cast::<u32>().min(self.bins() - 1)
    }

    /// No bin has more records.
    fn stretch(&self, b: &mut Block) -> Exp<u32> {
        let stretch = self.fullest.snapshot(b).first();
        b.var(stretch).get(b)
    }

    /// Stores each thread's records, which come with their bins, in the order of those.
    fn group(
        &self,
        b: &mut Block,
        hand_of: fn(Exp<usize>, Bounded) -> Hand<N>,
        binned: &dyn Fn(Exp<usize>) -> [(Record, Exp<u32>); N],
    ) {
        let (counts, threads) = (self.counts, Hand::<N>::threads(self.len));
        let tickets = Hand::<N>::each(b, self.len, |t, hand| {
            let (hand, bins) = (hand_of(hand.thread, self.len), binned(hand.thread).map(|(_, bin)| bin));
            let draw = |t: &mut Thread| {
                from_fn::<_, N, _>(|slot| {
                    let number = counts.fetch_add(t, bins[slot].cast::<usize>(), hand.has(slot).cast::<u32>());
                    (bins[slot] << NUMBER_BITS) + number
                })
            };
            t.choose(hand.has(0), draw, |_| Value::zeroed())
        });

        // Turn each bin's count into its start.
        let own = Hand::<N>::each(b, self.len, |t, hand| {
            let own: [_; BINS] = from_fn(|bin| counts.load(t, hand.thread * BINS + bin));
            let most = own.into_iter().fold(Exp::from(0), Exp::max);
            t.when(most.gt(usual(N)), |t| _ = self.fullest.fetch_max(t, 0, most));
            own
        });
        let ends = b.scan(own.map(|own| own.into_iter().fold(Exp::from(0), |x, y| x + y)), |x, y| x + y);
        b.for_each(threads, |t, thread| {
            let mut starts = own.at(thread);
            _ = starts.iter_mut().rfold(ends.at(thread), |end, count| {
                *count = end - *count;
                *count
            });
            starts.into_iter().enumerate().for_each(|(bin, start)| counts.store(t, thread * BINS + bin, start));
        });

        b.for_each(threads, |t, thread| {
            let hand = hand_of(thread, self.len);
            t.when(hand.has(0), |t| {
                let place = |(bin, number): (Exp<u32>, _)| counts.load(t, bin.cast::<usize>()) + number;
                let places = tickets.at(thread).map(halves).map(place);
                for (slot, (place, (record, _))) in places.into_iter().zip(binned(thread)).enumerate() {
                    t.when(hand.has(slot), |t| self.sorted.store(t, place, self.format.trim(record)));
                }
            });
        });
    }

    /// What each thread makes of a run of the stored records, each with its key. Loading them again spares
    /// registers.
    fn map_runs<V: Value>(
        &self,
        b: &mut Block,
        f: impl Fn(&mut Thread, Hand<N>, [(Record, Record); N]) -> V,
    ) -> Pull<V> {
        Hand::<N>::each(b, self.len, |t, hand| {
            let hand = Hand::run(hand.thread, self.len);
            let visit = |t: &mut Thread| {
                let run = from_fn(|slot| {
                    let place = hand.place(slot).cast();
                    let record = self.format.trim(self.sorted.load(t, place));
                    (record, self.format.key(record, place))
                });
                f(t, hand, run)
            };
            t.choose(hand.has(0), visit, |_| V::zeroed())
        })
    }

    /// Whether a key's rank is less than that of the record at `start`, and whether it is greater.
    fn compare(&self, t: &mut Thread, key: Record, start: Exp<u32>) -> [Exp<bool>; 2] {
        let (ranks, first) =
            (self.format.ranks(), self.sorted.load(t, start.min(self.len.get().cast::<u32>() - 1)));
        [ranks.precedes(key, first), ranks.precedes(first, key)]
    }

    /// Counts the records that tie with the first of their bin, which is likely any one key that crowds it.
    fn count_ties(&self, b: &mut Block) {
        // Atomics on one bin take turns, so a thread adds up its neighbours first.
        let sums = self.map_runs(b, |t, hand, run| {
            let bins = run.map(|(_, key)| self.bin(self.format.position(self.scale, key)));
            let mut sum = Exp::from(0u32);
            from_fn::<_, N, _>(|slot| {
                let start = self.counts.load(t, bins[slot].cast::<usize>());
                let [is_less, is_greater] = self.compare(t, run[slot].1, start);
                let ties = sum + (hand.has(slot) & !is_less & !is_greater).cast::<u32>();
                sum = bins.get(slot + 1).map_or(0.into(), |next| next.eq(bins[slot]).select(ties, 0));
                (bins[slot] << NUMBER_BITS) + ties - sum
            })
        });
        b.for_each(sums.len(), |t, thread| {
            for (bin, sum) in sums.at(thread).map(halves) {
                t.when(sum.ne(0), |t| _ = self.counts.fetch_add(t, bin.cast::<usize>(), sum << NUMBER_BITS));
            }
        });
    }

    /// A bin from an estimate of a key's place, which never falls as the key rises. Within a first bin, the
    /// ties that were counted are spread evenly, and so are the other keys.
    fn finer_bin(&self, t: &mut Thread, key: Record, (per_tie, per_place): (Exp<f32>, Exp<f32>)) -> Exp<u32> {
        let (position, len) = (self.format.position(self.scale, key), self.len.get().cast::<u32>());
        let bin = self.bin(position);
        let [(ties, start), (_, next)] =
            [bin, (bin + 1) % self.bins()].map(|bin| halves(self.counts.load(t, bin.cast::<usize>())));
        let count = (bin + 1).eq(self.bins()).select(len, next) - start;
        let [is_less, is_greater] = self.compare(t, key, start);
        let share = self.format.tie_distance(self.scale.0[0], key) * per_tie;
        let earlier = is_less.select(0.0, is_greater.select(1.0, share));
        // Scattered ties can have had another bin in the first count.
        let [start, ties, others] = [start, ties.min(count), count - ties.min(count)].map(Exp::cast::<f32>);
        let place = (position - bin.cast::<f32>()).mul_add(others, earlier.mul_add(ties, start));
        self.bin(place * per_place)
    }
}
