//! Sorts each tile in a block.

use obsidian_array::Delayed;
use obsidian_compile::Options;
use obsidian_ir::{Result, WARP_SIZE};
use obsidian_lang::{Block, BoundedPull, Element, Exp, Length, Level, Sequential, Thread, Value};

use super::comparer::Comparer;
use super::counting;
use super::ordering::Order;
use super::output::Output;
use super::record::{self, Format, Record, TIE};
use super::tiles::{MIN_TILE, Source, Tile, Tiles, element};
use crate::team::sort::{self, Word, with_word};

/// Larger elements are fetched again from global memory once their order is known.
const MAX_HELD_BYTES: usize = 16;

/// Takes an element's place in the order, the index that it had, and the element.
pub(super) type Sink<'s, T> = &'s dyn Fn(&mut Thread, Exp<usize>, Exp<usize>, T);

/// How a tile is sorted.
#[derive(Clone, Copy)]
pub(super) enum Method {
    /// A network on the elements themselves.
    Comparing,
    /// A network in registers, on ranks.
    Network(Format),
    Counting(Format),
}

impl Method {
    pub(super) fn new<T: Value>(order: &Order<T>, needs_indices: bool, tiles: Tiles<'_>) -> Self {
        let Some(format) = order.tile_format(needs_indices, tiles.size) else { return Self::Comparing };
        // An exchange of lone words is two instructions, and any other at least six. A network pays for
        // the padding of a segment too.
        let least_counted = match (format.fields().count(), tiles.source) {
            (1, Source::Rows { .. }) => 2048,
            (1 | 2, _) => 512,
            _ => 256,
        };
        if tiles.size >= least_counted {
            Self::Counting(format)
        } else {
            Self::Network(Format { has_word: false, ..format })
        }
    }

    pub(super) fn options(self, Tiles { size, source }: Tiles<'_>) -> Options {
        match (self, source) {
            (Self::Comparing, _) if size > sort::MAX_UNROLLED => Options::new().width(size / sort::RUN),
            (Self::Counting(format), _) => counting::options(format, size),
            // Teams that share a warp would leave the loop over their tiles apart, which slows each shuffle.
            (_, Source::Listed { .. }) => Options::new().width(WARP_SIZE),
            _ => Options::new(),
        }
    }

    pub(super) fn sort<T: Value>(
        self,
        b: &mut Block,
        xs: BoundedPull<T>,
        comparer: &Comparer<T>,
        f: Sink<'_, T>,
    ) {
        let size = xs.len().capacity().unwrap_or(1);
        let (Self::Network(format) | Self::Counting(format), Some(ranks)) = (self, comparer.ranks.clone())
        else {
            let is_less = comparer.is_less.clone();
            let sorted = sort::with_indices(b, xs, move |x, y| is_less(x, y));
            return b.for_each(xs.len(), |t, place| {
                let (index, x) = (sorted.at(place).0.cast(), sorted.at(place).1);
                f(
                    t,
                    place,
                    index,
                    if size_of::<T::Host>() <= MAX_HELD_BYTES { x } else { element(xs.into_dyn(), index) },
                );
            });
        };
        let finish = |t: &mut Thread, place, record: Record| {
            let (index, x) = ranks.open(format, record, xs.into_dyn());
            f(t, place, index, x);
        };
        let maker = ranks.clone();
        let records = xs.enumerate().map(move |(i, x)| maker.record(format, i.cast(), x));
        if let Self::Counting(_) = self {
            let records = records.padded(size, Record::zeroed());
            return counting::sort(b, format, xs.len(), &|_, first, offset, _| records.at(first + offset))
                .for_each(b, finish);
        }
        let index_bits = if format.is_stable { size.ilog2() } else { 0 };
        let sorted = with_word!(ranks.bits + index_bits, W => {
            let words = records.map(move |record| W::new(record::rank(record), record[TIE].cast(), index_bits));
            sort::words(b, words).map(move |word| (word.rank(index_bits), word.index(index_bits)))
        });
        b.for_each(xs.len(), |t, place| {
            let (rank, index) = sorted.at(place);
            finish(t, place, record::with_rank(Record::zeroed().map(|_| index.cast()), rank));
        });
    }
}

/// Sorts each tile of `xs` into the same places of `out`.
#[track_caller]
pub(super) fn sort_tiles<T: Element, O: Output<T::Traced>>(
    xs: Delayed<'_, T>,
    order: &Order<T::Traced>,
    tiles: Tiles<'_>,
    out: &mut O::Arrays,
) -> Result<()> {
    let method = Method::new(order, O::HAS_INDEX, tiles);
    let call = xs.call("sort_tiles", (order, tiles, O::HAS_INDEX)).options(method.options(tiles));
    call.keep_len_on_device().closures(order).arguments((O::arguments(out), tiles)).run(
        |grid, input, comparer, (out, parameters): (O::Params, _)| {
            tiles.for_each(grid, parameters, |b, _, tile| {
                let write = |t: &mut Thread, place: Exp<usize>, index: Exp<usize>, x| {
                    // SAFETY: tiles lie within the array and apart, and a block writes each of its places once.
                    #[allow(unsafe_code)]
                    unsafe {
                        O::write(out, t, tile.first() + place, tile.offset + index, x);
                    }
                };
                // A network pays for its padding, so a listed segment gets the least that holds it.
                let is_fitted = matches!((method, tiles.source), (Method::Network(_), Source::Listed { .. }));
                let least = if is_fitted { (2 * MIN_TILE).min(tile.size) } else { tile.size };
                for size in (least.ilog2()..=tile.size.ilog2()).map(|bits| 1 << bits) {
                    let fits =
                        tile.len.gt(size / 2).or(size == least) & tile.len.le(size).or(size == tile.size);
                    b.when(fits, |b| method.sort(b, Tile { size, ..tile }.of(input.xs), &comparer, &write));
                }
            });
        },
    )
}
