//! Sorts ragged segments. One launch checks the offsets and lists the segments by size. Each size of
//! tile then has a launch, and the segments of several tiles are merged.

use obsidian_array::{Array, Delayed, DeviceExt, IntoDelayed, ViewMut};
use obsidian_ir::Result;
use obsidian_lang::{Block, DynPull, Element, Exp, GlobalMut, Level, Pull, Sequential, Thread, Value};

use super::block::sort_tiles;
use super::merge::{merge_pass, passes};
use super::ordering::Order;
use super::output::Output;
use super::tiles::{Entry, MIN_TILE, Source, Tiles, element, only, tile_len};
use super::{short, uninit};
use crate::Traced;
use crate::parts::{Offsets, check_end, check_order};

/// The sizes of tile that listed segments get, before the largest.
const SIZES: [usize; 2] = [256, 1024];
const LISTS: usize = SIZES.len() + 1;
/// After each list's length, the tallies hold these.
const FAULTS: usize = LISTS;
const LONGEST: usize = LISTS + 1;

/// The segments' tiles, listed by size.
pub(super) struct Lists<'a> {
    offsets: Offsets<'a>,
    /// No segment is longer.
    len: usize,
    /// Of the shortest segments' tiles, which need no list, and then of each list's.
    sizes: [usize; LISTS + 1],
    /// Where each list begins, and the last ends.
    starts: [usize; LISTS + 1],
    entries: Array<Entry>,
    /// The length of each list, 1 if the offsets are sound, and the last list's length in each merge pass.
    counts: Array<usize>,
}

impl<'a> Lists<'a> {
    /// It also writes the elements that are in no segment to `out`.
    #[track_caller]
    pub(super) fn new<T: Element, E: Element, O: Output<T::Traced, Arrays = Array<E>>>(
        xs: Delayed<'_, T>,
        offsets: Offsets<'a>,
        out: &mut Array<E>,
    ) -> Result<Self> {
        let (device, len, largest) = (xs.device(), xs.capacity(), tile_len::<E>());
        let sizes = [MIN_TILE, SIZES[0].min(largest), SIZES[1].min(largest), largest];
        let mut starts = [0; LISTS + 1];
        for list in 0..LISTS {
            let further_tiles = if list + 1 == LISTS { len / largest } else { 0 };
            starts[list + 1] = starts[list] + (len / (sizes[list] + 1)).min(offsets.len() - 1) + further_tiles;
        }
        let (mut entries, mut tallies) = (uninit(device, starts[LISTS])?, device.zeros::<usize>(LONGEST + 1)?);
        let blocks = (offsets.len().max(len / 64).div_ceil(SURVEYED)).min(8 * device.info().processors);

        let call = xs.call("list_segments", (offsets, sizes, O::HAS_INDEX)).blame_caller().keep_len_on_device();
        call.arguments((O::arguments(out), &mut entries, &mut tallies, starts, blocks, offsets)).run(
            |grid,
             input,
             (),
             (out, entries, tallies, starts, blocks, parameter): (O::Params, _, _, _, _, _)| {
                let (xs, offsets) = (input.xs, offsets.declare(parameter));
                let survey = Survey { len: xs.len(), sizes, starts, entries, tallies };
                // SAFETY: the two ends do not overlap, and each of their places belongs to one thread.
                #[allow(unsafe_code)]
                let write = |t: &mut Thread, place, index, x| unsafe { O::write(out, t, place, index, x) };
                grid.distribute(blocks, |b, block| {
                    let bounds = offsets.zip(offsets.skip(1));
                    for_share(b, bounds, (block, blocks), |t, number, bounds| survey.add(t, number, bounds));
                    let (first, last) = (only(offsets), only(offsets.rev()));
                    b.single(|t| check_end(t, offsets, xs.len()));
                    for (start, outside) in
                        [(0.into(), xs.take(first)), (last.max(first), xs.skip(last.max(first)))]
                    {
                        for_share(b, outside, (block, blocks), |t, i, x| write(t, start + i, i, x));
                    }
                });
            },
        )?;

        let tallies = tallies.delayed().call("count_tiles", largest);
        let counts = tallies.run(|_, input, (), ()| {
            let tally = move |i: Exp<usize>| element(input.xs, i);
            let counts = Pull::range(LISTS).map(tally).chain(Pull::once(1usize));
            let merged = Pull::range(usize::BITS as usize).map(move |pass| {
                let is_needed =
                    (((tally(LONGEST.into()).max(1) - 1) / largest) >> (pass & !1).cast::<u32>()).ne(0);
                is_needed.select(tally((LISTS - 1).into()), 0)
            });
            counts.chain(merged).map(move |count| tally(FAULTS.into()).eq(0).select(count, 0))
        })?;
        Ok(Self { offsets, len, sizes, starts, entries, counts })
    }

    /// Sorts every tile of `xs` into `out`.
    #[track_caller]
    pub(super) fn sort_tiles<T: Element, O: Output<T::Traced>>(
        &self,
        xs: Delayed<'_, T>,
        order: &Order<T::Traced>,
        out: &mut O::Arrays,
    ) -> Result<()> {
        let (offsets, is_sound) = (self.offsets, self.counts.slice(LISTS..=LISTS)?);
        if let Some(format) = short::format::<T>(order, O::HAS_INDEX) {
            short::sort::<T, O>(xs.clone(), (order, format), (offsets, is_sound), out)?;
        } else {
            let tiles = Tiles { size: self.sizes[0], source: Source::Short { offsets, is_sound } };
            sort_tiles::<T, O>(xs.clone(), order, tiles, out)?;
        }
        for list in 0..LISTS {
            let is_used = self.sizes[list] < self.sizes[list + 1] || list + 1 == LISTS;
            if is_used && self.len > self.sizes[list] {
                sort_tiles::<T, O>(xs.clone(), order, self.tiles(list, list)?, out)?;
            }
        }
        Ok(())
    }

    /// Whether a segment can have several tiles.
    pub(super) fn may_merge(&self) -> bool {
        self.len > self.sizes[LISTS]
    }

    /// Merges each segment's sorted tiles in `xs`, by way of `spare`.
    #[track_caller]
    pub(super) fn merge<'x, T: Element>(
        &self,
        order: &Order<T::Traced>,
        mut xs: ViewMut<'x, T>,
        mut spare: ViewMut<'x, T>,
    ) -> Result<()> {
        for pass in 0..passes(self.len, self.sizes[LISTS]).next_multiple_of(2) {
            merge_pass(
                xs.as_view(),
                order,
                self.tiles(LISTS - 1, LISTS + 1 + pass)?,
                pass,
                spare.slice_mut(..)?,
            )?;
            std::mem::swap(&mut xs, &mut spare);
        }
        Ok(())
    }

    /// As many of a list's tiles as `counts[count]` says.
    fn tiles(&self, list: usize, count: usize) -> Result<Tiles<'_>> {
        let (size, entries) =
            (self.sizes[list + 1], self.entries.slice(self.starts[list]..self.starts[list + 1])?);
        let blocks = entries.len().min(self.entries.device().info().processors * (RESIDENT / size));
        Ok(Tiles { size, source: Source::Listed { entries, count: self.counts.slice(count..=count)?, blocks } })
    }
}

/// The elements in the tiles that each processor is given at once: a few times what it can hold.
const RESIDENT: usize = 1 << 16;
/// The segments that a block looks at in one step.
const SURVEYED: usize = 1024;

/// Runs `f` on a block's share of the elements, with their indices.
fn for_share<T: Value>(
    b: &mut Block,
    xs: DynPull<T>,
    (block, blocks): (Exp<usize>, Exp<usize>),
    f: impl Fn(&mut Thread, Exp<usize>, T),
) {
    let step = |b: &mut Block, first: Exp<usize>| {
        let rest = xs.skip(first);
        let tile = b.compute(rest.padded(SURVEYED, T::zeroed()));
        b.for_each(SURVEYED, |t, i| t.when(i.lt(rest.len()), |t| f(t, first + i, tile.at(i))));
        first + blocks * SURVEYED
    };
    _ = b.iterate_while(block * SURVEYED, |first| first.lt(xs.len()), step);
}

#[derive(Clone, Copy)]
struct Survey {
    len: Exp<usize>,
    sizes: [usize; LISTS + 1],
    starts: [Exp<usize>; LISTS + 1],
    entries: GlobalMut<Traced<Entry>>,
    tallies: GlobalMut<Exp<usize>>,
}

impl Survey {
    /// Checks a segment, and lists its tiles.
    fn add(self, t: &mut Thread, number: Exp<usize>, (start, end): (Exp<usize>, Exp<usize>)) {
        let (is_sound, len) = (start.le(end) & end.le(self.len), end - start);
        check_order(t, number, start.le(end));
        t.when(!is_sound, |t| _ = self.tallies.fetch_max(t, FAULTS, 1));
        // SAFETY: each place comes from an atomic counter, and is checked against its list's end.
        #[allow(unsafe_code)]
        let entries = unsafe { self.entries.writer_unchecked() };
        for list in 0..LISTS {
            let (is_last, size) = (list + 1 == LISTS, self.sizes[list + 1]);
            t.when(is_sound & len.gt(self.sizes[list]) & len.le(size).or(is_last), |t| {
                let tiles = if is_last { len.div_ceil(size) } else { 1.into() };
                let first = self.starts[list] + self.tallies.fetch_add(t, list, tiles);
                t.when(tiles.gt(1), |t| _ = self.tallies.fetch_max(t, LONGEST, len));
                // Only segments that overlap can fill a list.
                t.when((first + tiles).le(self.starts[list + 1]), |t| {
                    t.for_range(tiles, |t, tile| entries.write(t, first + tile, (start, len, tile)));
                });
            });
        }
    }
}
