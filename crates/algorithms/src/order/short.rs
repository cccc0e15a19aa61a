//! Sorts short segments, each in the registers of one thread. A block takes neighbouring segments, and
//! moves them through shared memory, so that global memory sees whole lines.

use std::array::from_fn;

use obsidian_array::{Delayed, View};
use obsidian_compile::Options;
use obsidian_ir::Result;
use obsidian_lang::{Block, DynPull, Element, Exp, Level, Pull, Sequential, SharedMut, Thread, Value};

use super::block::Sink;
use super::comparer::Ranks;
use super::ordering::Order;
use super::output::Output;
use super::record::Format;
use super::tiles::{MIN_TILE, element, only};
use crate::Collectives;
use crate::parts::Offsets;
use crate::team::workspace::{for_places, odd_even_merges};

/// A block's threads, and its segments.
const WIDTH: usize = 128;
/// The elements that a thread loads in one step, so that they are in flight together.
const BATCH: usize = 4;

/// The format of the records, if threads can sort such elements.
pub(super) fn format<T: Element>(order: &Order<T::Traced>, needs_indices: bool) -> Option<Format> {
    let format = order.tile_format(needs_indices, MIN_TILE).filter(|_| size_of::<T>() <= size_of::<u64>())?;
    Some(Format { has_word: false, ..format })
}

/// Sorts the segments of up to [`MIN_TILE`] elements, if `is_sound` holds 1. It may write anything in the
/// places of longer ones.
#[track_caller]
pub(super) fn sort<'a, T: Element, O: Output<T::Traced>>(
    xs: Delayed<'a, T>,
    (order, format): (&Order<T::Traced>, Format),
    (offsets, is_sound): (Offsets<'a>, View<'a, usize>),
    out: &mut O::Arrays,
) -> Result<()> {
    let call = xs.call("sort_short", (order, offsets, O::HAS_INDEX)).options(Options::new().width(WIDTH));
    call.keep_len_on_device().closures(order).arguments((O::arguments(out), is_sound, offsets)).run(
        |grid, input, comparer, (out, is_sound, parameter): (O::Params, DynPull<Exp<usize>>, _)| {
            let (offsets, xs) = (offsets.declare(parameter), input.xs);
            let ranks = comparer.ranks.expect("an order with a format has ranks");
            grid.distribute(offsets.skip(1).len().div_ceil(WIDTH), |b, number| {
                let offset = move |i: Exp<usize>| element(offsets, (number * WIDTH + i).min(offsets.len() - 1));
                let (start, end, is_sound) =
                    b.var((offset(0.into()), offset(WIDTH.into()), only(is_sound))).get(b);
                let segments = b.compute(Pull::range(WIDTH).map(move |i| {
                    let len = offset(i + 1) - offset(i);
                    (offset(i) - start, len.le(MIN_TILE).select(len.cast::<u32>(), 0))
                }));
                let longest = b.max(segments.map(|(_, len)| len));
                let longest = b.var(longest).get(b);
                b.when(longest.gt(0) & is_sound.eq(1), |b| {
                    let span = Span::new(b, xs.take(end).skip(start), segments);
                    span.load(b);
                    // A network for each few lengths, and fewer where an exchange is more code.
                    let step = if format.fields().count() == 1 { MIN_TILE / 4 } else { MIN_TILE / 2 };
                    for size in (step..=MIN_TILE).step_by(step) {
                        let fits = longest.div_ceil(step as u32).eq((size / step) as u32);
                        b.when(fits, |b| span.sort(b, &ranks, format, size));
                    }
                    // SAFETY: the offsets are sound, so spans lie within the array and apart.
                    #[allow(unsafe_code)]
                    span.store(b, &|t, place, index, x| unsafe { O::write(out, t, start + place, index, x) });
                });
            });
        },
    )
}

/// A block's segments, and their copy in shared memory.
struct Span<T> {
    xs: DynPull<T>,
    /// The start of each, and its length if it is short.
    segments: Pull<(Exp<usize>, Exp<u32>)>,
    /// Whether the slots hold all of `xs` as it lies. If long segments leave no room for that, each
    /// thread moves its own.
    is_dense: Exp<bool>,
    /// Each element, after the index that it had in its segment.
    slots: SharedMut<(Exp<u8>, T)>,
}

impl<T: Value> Span<T> {
    /// The slots of a thread that moves its own segment. They are odd, so that threads use different banks.
    const PITCH: usize = MIN_TILE + 1;

    fn new(b: &mut Block, xs: DynPull<T>, segments: Pull<(Exp<usize>, Exp<u32>)>) -> Self {
        // SAFETY: segments have slots of their own, and only those that were loaded are read.
        #[allow(unsafe_code)]
        let slots = unsafe { b.shared_uninit(WIDTH * Self::PITCH).unchecked() };
        Self { xs, segments, is_dense: xs.len().le(WIDTH * MIN_TILE), slots }
    }

    /// Runs `f` on every element of the short segments, with its place and its slot.
    fn for_each_own(&self, b: &mut Block, f: impl Fn(&mut Thread, Exp<usize>, Exp<usize>)) {
        b.for_each(WIDTH, |t, thread| {
            let (start, len) = self.segments.at(thread);
            t.for_range(len.cast::<usize>(), |t, i| f(t, start + i, thread * Self::PITCH + i));
        });
    }

    fn load(&self, b: &mut Block) {
        let load_all = |b: &mut Block| {
            let len = self.xs.len().cast::<u32>();
            b.for_each(WIDTH, |t, thread| {
                let step = |t: &mut Thread, first: Exp<u32>| {
                    let slots: [_; BATCH] = from_fn(|k| first.cast::<usize>() + k * WIDTH);
                    let batch = t.var(slots.map(|slot| element(self.xs, slot))).get(t);
                    slots.into_iter().zip(batch).for_each(|(slot, x)| self.slots.store(t, slot, (0u8, x)));
                    first + (BATCH * WIDTH) as u32
                };
                _ = t.iterate_while(thread.cast::<u32>(), |first| first.lt(len), step);
            });
        };
        b.when_else(self.is_dense, load_all, |b| {
            self.for_each_own(b, |t, place, slot| self.slots.store(t, slot, (0u8, element(self.xs, place))));
        });
    }

    /// Sorts segments of at most `size` elements.
    fn sort(&self, b: &mut Block, ranks: &Ranks<T>, format: Format, size: usize) {
        b.for_each(WIDTH, |t, thread| {
            let (start, len) = self.segments.at(thread);
            // What is in a variable is not worked out again under each guard.
            let first = t.var(self.is_dense.select(start, thread * Self::PITCH).cast::<u32>()).get(t);
            let slot = |i: u32| first.cast::<usize>() + i as usize;
            let load = |i: u32| {
                let load = |t: &mut Thread| ranks.record(format, i.into(), self.slots.load(t, slot(i)).1);
                t.choose(len.gt(i), load, |_| format.last())
            };
            let mut records: Vec<_> = (0..size as u32).map(load).collect();
            for (low, high) in odd_even_merges(MIN_TILE, 1).filter(|&(_, high)| high < size) {
                (records[low], records[high]) = format.order(records[low], records[high]);
            }
            let records: Vec<_> = records.into_iter().map(|record| t.var(record).get(t)).collect();
            for (i, record) in (0..).zip(records) {
                let (index, x) = ranks.open(format, record, self.xs.skip(start));
                t.when(len.gt(i), |t| self.slots.store(t, slot(i), (index.cast::<u8>(), x)));
            }
        });
    }

    fn store(&self, b: &mut Block, f: Sink<'_, T>) {
        let store = |t: &mut Thread, place, slot: Exp<usize>| {
            let (index, x) = self.slots.load(t, slot);
            f(t, place, index.cast(), x);
        };
        let store_all = |b: &mut Block| {
            for_places(b, WIDTH, 0.into(), self.xs.len().cast(), |t, slot| store(t, slot.cast(), slot.cast()));
        };
        b.when_else(self.is_dense, store_all, |b| self.for_each_own(b, store));
    }
}
