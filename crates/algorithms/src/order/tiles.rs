//! How rows and segments are cut into tiles, and the tiles are given to blocks.

use std::hash::{Hash, Hasher};

use obsidian_array::{Arguments, Launch, View};
use obsidian_lang::{Block, Bounded, BoundedPull, DynPull, Exp, Grid, Level, Params, Sequential, Value};

use crate::parts::{Offsets, Undeclared};

const TILE_BYTES: usize = 32 << 10;
pub(super) const MIN_TILE: usize = 32;
const MAX_TILE: usize = 4096;

/// The most elements that a block sorts or merges at once.
pub(super) fn tile_len<T>() -> usize {
    1 << (TILE_BYTES / size_of::<T>()).clamp(MIN_TILE, MAX_TILE).ilog2()
}

/// The start of a segment, its length, and the number of a tile within it.
pub(super) type Entry = (usize, usize, usize);

type ListParams = (DynPull<crate::Traced<Entry>>, DynPull<Exp<usize>>, Exp<usize>);

/// A block's work. A row is a segment too.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// Of the segment.
    pub(super) start: Exp<usize>,
    pub(super) len: Exp<usize>,
    /// How many of the segment's elements come before the tile.
    pub(super) offset: Exp<usize>,
    pub(super) size: usize,
}

impl Tile {
    /// Where the tile begins in the array.
    pub(super) fn first(self) -> Exp<usize> {
        self.start + self.offset
    }

    /// How many elements it has.
    pub(super) fn count(self) -> Bounded {
        Bounded::new(self.len - self.offset, self.size)
    }

    pub(super) fn of<T: Value>(self, xs: DynPull<T>) -> BoundedPull<T> {
        let xs = xs.skip(self.first());
        xs.padded(self.count(), T::zeroed())
    }
}

/// The tiles of a launch. They are in its key, and are its last argument.
#[derive(Clone, Copy)]
pub(super) struct Tiles<'a> {
    /// A power of two.
    pub(super) size: usize,
    pub(super) source: Source<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// Each row has tiles of its own.
    Rows { count: usize, len: usize, stride: usize },
    /// The segments that fit one tile. There are none unless `is_sound` holds 1.
    Short { offsets: Offsets<'a>, is_sound: View<'a, usize> },
    /// The first `count` entries, for `blocks` that each loop over their share.
    Listed { entries: View<'a, Entry>, count: View<'a, usize>, blocks: usize },
}

/// What a kernel knows of the rows' length.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
enum Fit {
    Within,
    Exactly,
    /// Rows begin at multiples of 4 elements, so that loads can be joined.
    LongAndAligned,
    Long,
}

impl<'a> Tiles<'a> {
    /// Tiles of at most `size`, and no larger than a row needs.
    pub(super) fn of_rows(count: usize, len: usize, stride: usize, size: usize) -> Self {
        Self { size: size.min(len).next_power_of_two(), source: Source::Rows { count, len, stride } }
    }

    fn fit(self) -> Option<Fit> {
        let Source::Rows { count, len, stride } = self.source else { return None };
        Some(match len > self.size {
            false if len == self.size && stride == len => Fit::Exactly,
            false => Fit::Within,
            true if count <= 1 || stride.is_multiple_of(4) => Fit::LongAndAligned,
            true => Fit::Long,
        })
    }

    /// Has a block run `f` on each tile, with its number. It declares the tiles' parameters.
    pub(super) fn for_each(
        self,
        grid: &mut Grid,
        parameters: Undeclared,
        f: impl Fn(&mut Block, Exp<usize>, Tile),
    ) {
        let size = self.size;
        match self.source {
            Source::Rows { .. } => {
                let [count, len, stride] = <[Exp<usize>; 3]>::declare();
                let (len, stride, per_row) = match self.fit() {
                    Some(Fit::Exactly) => (size.into(), size.into(), 1.into()),
                    Some(Fit::Within) => (len, stride, 1.into()),
                    Some(Fit::LongAndAligned) => (len, stride / 4 * 4, len.div_ceil(size).max(1)),
                    _ => (len, stride, len.div_ceil(size).max(1)),
                };
                // No array has this many elements, and the limit tells the compiler that no index wraps.
                let tiles = (count * per_row).min(obsidian_ir::MAX_LEN as usize / size);
                grid.distribute(tiles, |b, number| {
                    let (start, offset) = (number / per_row * stride, number % per_row * size);
                    f(b, number, Tile { start, len, offset, size });
                });
            }
            Source::Short { offsets, .. } => {
                let (is_sound, offsets) = (DynPull::<Exp<usize>>::declare(), offsets.declare(parameters));
                let bounds = offsets.zip(offsets.skip(1));
                grid.distribute(bounds.len(), |b, number| {
                    let (start, end) = b.var(bounds.at(number)).get(b);
                    let is_short = (end - start - 1).lt(size) & only(is_sound).eq(1);
                    b.when(is_short, |b| {
                        f(b, number, Tile { start, len: end - start, offset: 0.into(), size })
                    });
                });
            }
            Source::Listed { .. } => {
                let (entries, count, blocks) = ListParams::declare();
                let entries = entries.take(only(count));
                grid.distribute(blocks, |b, first| {
                    _ = b.iterate_while(
                        first,
                        |number| number.lt(entries.len()),
                        |b, number| {
                            let (start, len, tile) = b.var(element(entries, number)).get(b);
                            f(b, number, Tile { start, len, offset: tile * size, size });
                            number + blocks
                        },
                    );
                });
            }
        }
    }
}

/// The element at `index`, or zero if there is none. Unlike `at`, it makes no check that could fail.
pub(crate) fn element<T: Value>(xs: DynPull<T>, index: Exp<usize>) -> T {
    only(xs.skip(index))
}

/// The element at `index` if it is wanted, and otherwise zero, for which no memory is read.
pub(super) fn element_if<T: Value>(is_wanted: Exp<bool>, xs: DynPull<T>, index: Exp<usize>) -> T {
    element(xs, is_wanted.select(index, obsidian_ir::MAX_LEN as usize))
}

/// The first element, or zero if there is none.
pub(super) fn only<T: Value>(xs: DynPull<T>) -> T {
    xs.padded(1, T::zeroed()).first()
}

impl Hash for Tiles<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.size, std::mem::discriminant(&self.source), self.fit()).hash(state);
        if let Source::Short { offsets, .. } = self.source {
            offsets.hash(state);
        }
    }
}

impl<'a> Arguments<'a, Undeclared> for Tiles<'a> {
    fn pass(self, launch: &mut Launch<'a>) {
        match self.source {
            Source::Rows { count, len, stride } => launch.value([count, len, stride]),
            Source::Short { offsets, is_sound } => {
                Arguments::<(DynPull<Exp<usize>>, Undeclared)>::pass((is_sound, offsets), launch);
            }
            Source::Listed { entries, count, blocks } => {
                Arguments::<ListParams>::pass((entries, count, blocks), launch);
            }
        }
    }
}
