//! Sorts each tile in a block.

use obsidian_array::{Delayed, ViewMut};
use obsidian_ir::Result;
use obsidian_lang::{Block, BoundedPull, Element, Exp, GlobalMut, Length, Level, Pull, Value};

use super::key::{Comparer, Order};
use super::tiles::Tiles;
use crate::Traced;
use crate::team::sort::{self, Word, with_word};

/// Larger elements are fetched again from global memory once their order is known.
const MAX_HELD_BYTES: usize = 16;

/// What a sort writes for each element.
pub(super) trait Record<T: Value>: Copy + 'static {
    type Element: Element;
    const HAS_INDEX: bool;

    /// `index` is where the element was in its segment.
    fn of(index: Exp<usize>, x: T) -> Traced<Self::Element>;
}

#[derive(Clone, Copy)]
pub(super) struct Elements;
#[derive(Clone, Copy)]
pub(super) struct Indices;
/// Each element with its index.
#[derive(Clone, Copy)]
pub(super) struct Both;

impl<T: Value> Record<T> for Elements {
    type Element = T::Host;
    const HAS_INDEX: bool = false;

    fn of(_: Exp<usize>, x: T) -> T {
        x
    }
}

impl<T: Value> Record<T> for Indices {
    type Element = usize;
    const HAS_INDEX: bool = true;

    fn of(index: Exp<usize>, _: T) -> Exp<usize> {
        index
    }
}

impl<T: Value> Record<T> for Both {
    type Element = (T::Host, u32);
    const HAS_INDEX: bool = true;

    fn of(index: Exp<usize>, x: T) -> (T, Exp<u32>) {
        (x, index.cast())
    }
}

/// Sorts each tile of `xs` into the same places of `out`.
#[track_caller]
pub(super) fn sort_tiles<'a, T: Element, R: Record<T::Traced>>(
    xs: Delayed<'a, T>,
    order: &Order<T::Traced>,
    tiles: Tiles<'a>,
    out: ViewMut<'a, R::Element>,
) -> Result<()> {
    let call = xs.call("sort_tiles", (order, tiles, R::HAS_INDEX)).keep_len_on_device().closures(order);
    call.arguments((out, tiles)).run(|grid, input, comparer, (out, parameters): (GlobalMut<_>, _)| {
        // SAFETY: tiles lie within the array and apart, and a block writes each place of its own once.
        #[allow(unsafe_code)]
        let out = unsafe { out.writer_unchecked() };
        tiles.for_each(grid, parameters, |b, _, tile| {
            let sorted = sorted(b, tile.of(input.xs), &comparer, R::HAS_INDEX);
            b.for_each(tile.count(), |t, i| {
                let (index, x) = sorted.at(i);
                out.write(t, tile.first() + i, R::of(tile.offset + index, x));
            });
        });
    })
}

/// The elements in order, then padding. Each has the index that it had, if `needs_indices`.
pub(super) fn sorted<T: Value>(
    b: &mut Block,
    xs: BoundedPull<T>,
    comparer: &Comparer<T>,
    needs_indices: bool,
) -> Pull<(Exp<usize>, T)> {
    let index_bits = xs.len().capacity().unwrap_or(1).ilog2();
    let Some(ranks) = comparer.ranks.clone() else {
        let (is_less, fetch) = (comparer.is_less.clone(), fetcher(b, xs));
        let order = sort::with_indices(b, xs, move |x, y| is_less(x, y));
        return order.map(move |(index, _)| (index.index(index_bits), fetch(index.index(index_bits))));
    };
    let kept_bits = if ranks.element.is_none() || needs_indices { index_bits } else { 0 };
    let fetch = ranks.element.is_none().then(|| fetcher(b, xs));
    let sorted = with_word!(ranks.bits + kept_bits, W => {
        let word = move |(i, x): (Exp<usize>, T)| W::new((ranks.of)(x), i & ((1 << kept_bits) - 1), kept_bits);
        sort::words(b, xs.enumerate().map(word)).map(move |word| (word.index(kept_bits), word.rank(kept_bits)))
    });
    sorted.map(move |(index, rank)| match (&ranks.element, &fetch) {
        (Some(element), _) => (index, element(rank)),
        (_, fetch) => (index, fetch.as_ref().map_or_else(T::zeroed, |fetch| fetch(index))),
    })
}

/// A way to read a tile at indices from data, which are below its capacity.
pub(super) fn fetcher<T: Value>(b: &mut Block, xs: BoundedPull<T>) -> impl Fn(Exp<usize>) -> T + use<T> {
    let xs = xs.padded(xs.len().capacity().unwrap_or(0), T::zeroed());
    let xs = if size_of::<T::Host>() <= MAX_HELD_BYTES { b.compute(xs) } else { xs };
    move |index| xs.at(index)
}
