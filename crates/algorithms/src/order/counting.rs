//! Sorts a tile of records by counting. Atomics send each record to a bin, of which there are about as
//! many as records. A few rounds of a small network then put each bin in order.
//!
//! Keys that crowd into a few bins take more rounds, and at worst a bitonic sort.

use std::array::from_fn;

use obsidian_compile::Options;
use obsidian_lang::{Block, Bounded, Exp, Length, Level, Pull, Sequential, Thread, Value};

use super::hand::{Hand, NUMBER_BITS};
use super::record::{Format, Record};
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
    // One round across the seams mends a bin of this many.
    let usual = N as u32 / 2 + 1;
    let (counts, fullest) = (b.shared(Pull::repeat_n(0u32, bins)), b.shared(Pull::once(usual)));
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
    let scale = b.var(scale).get(b);
    let tickets = Hand::<N>::each(b, len, |t, hand| {
        let draw = |t: &mut Thread| {
            from_fn::<_, N, _>(|slot| {
                let key = format.key(records.at(hand.thread)[slot], hand.thread.cast());
                let bin = format.bin_within(scale, key).min(bins as u32 - 1);
                (bin << NUMBER_BITS) + counts.fetch_add(t, bin.cast::<usize>(), hand.has(slot).cast::<u32>())
            })
        };
        t.choose(hand.has(0), draw, |_| Value::zeroed())
    });

    // Turn each bin's count into its start.
    let own = Hand::<N>::each(b, len, |t, hand| {
        let own: [_; BINS] = from_fn(|bin| counts.load(t, hand.thread * BINS + bin));
        let most = own.into_iter().fold(Exp::from(0), Exp::max);
        t.when(most.gt(usual), |t| _ = fullest.fetch_max(t, 0, most));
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
        let hand = Hand::<N>::new(thread, len);
        t.when(hand.has(0), |t| {
            let place = |ticket: Exp<u32>| {
                counts.load(t, (ticket >> NUMBER_BITS).cast::<usize>()) + ticket % (1 << NUMBER_BITS)
            };
            for (slot, place) in tickets.at(thread).map(place).into_iter().enumerate() {
                t.when(hand.has(slot), |t| sorted.store(t, place, format.trim(records.at(thread)[slot])));
            }
        });
    });
    let stretch = fullest.snapshot(b).first();
    let stretch = b.var(stretch).get(b);
    sorted.mend(b, stretch);
    sorted
}
