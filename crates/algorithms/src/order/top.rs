//! The first `k` of each row in some order, without sorting the row.
//!
//! A block finds the first `k` of a tile. Those of a long row's tiles make a shorter row, in which
//! ties are still in their order.

use obsidian_array::{Array, Delayed, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{Block, BoundedPull, DynPull, Element, Exp, GlobalMut, Length, Level, Sequential, Value};

use super::block::{Method, Sink};
use super::comparer::Ranks;
use super::least::{self, least};
use super::ordering::Order;
use super::tiles::{Tiles, element, tile_len};
use super::uninit;

/// Any smaller `k` shares this one's kernel.
const MIN_KEPT: usize = 8;

/// Whether [`first_of_rows`] can make rows of this length shorter.
pub(super) fn can_select<T>(len: usize, k: usize) -> bool {
    len <= tile_len::<T>() || k <= tile_len::<T>() / 4
}

/// The first `k` of each row, where `k` is from 1 to `len`, and their indices in the row.
#[track_caller]
pub(super) fn first_of_rows<T: Element>(
    xs: Delayed<'_, T>,
    order: &Order<T::Traced>,
    (count, mut len): (usize, usize),
    k: usize,
) -> Result<(Array<T>, Array<usize>)> {
    let (size, mut stride, mut found) = (tile_len::<T>(), len, None::<(Array<T>, Array<usize>)>);
    loop {
        let (tiles, per_row) = (Tiles::of_rows(count, len, stride, size), len.div_ceil(size));
        let (values, indices) = match &found {
            None => first_of_tiles(xs.clone(), None, order, tiles, count * per_row, k),
            Some((values, indices)) => {
                first_of_tiles(values.delayed(), Some(indices), order, tiles, count * per_row, k)
            }
        }?;
        if per_row == 1 {
            return Ok((values, indices));
        }
        (len, stride) = ((per_row - 1) * k + k.min(len - (per_row - 1) * size), per_row * k);
        found = Some((values, indices));
    }
}

/// Each of `count` tiles has `k` places in the result. `indices` are those that `xs` had at first.
#[track_caller]
fn first_of_tiles<'a, T: Element>(
    xs: Delayed<'a, T>,
    indices: Option<&'a Array<usize>>,
    order: &Order<T::Traced>,
    tiles: Tiles<'a>,
    count: usize,
    k: usize,
) -> Result<(Array<T>, Array<usize>)> {
    let (device, kept) = (xs.device(), k.next_power_of_two().max(MIN_KEPT).min(tiles.size));
    let (mut values, mut places, none) =
        (uninit(device, count * k)?, uninit(device, count * k)?, uninit(device, 0)?);
    let method = Method::new(order, true, tiles);
    let has_bound = tiles.size >= 8 * kept && !matches!(method, Method::Comparing);
    let options = if has_bound { least::options(tiles.size, kept) } else { method.options(tiles) };
    let call = xs.call("top_k", (order, tiles, kept, indices.is_some())).options(options).closures(order);
    call.arguments((&mut values, &mut places, indices.unwrap_or(&none), k, tiles)).run(
        |grid,
         input,
         comparer,
         parameters: (GlobalMut<_>, GlobalMut<_>, DynPull<Exp<usize>>, Exp<usize>, _)| {
            let (values, places, earlier, k, parameters) = parameters;
            // SAFETY: each tile has `k` places of its own, and its block writes each once.
            #[allow(unsafe_code)]
            let (values, places) = unsafe { (values.writer_unchecked(), places.writer_unchecked()) };
            tiles.for_each(grid, parameters, |b, number, tile| {
                let write = |t: &mut obsidian_lang::Thread, i: Exp<usize>, index: Exp<usize>, x| {
                    t.when(i.lt(kept) & i.lt(k), |t| {
                        values.write(t, number * k + i, x);
                        let place = if indices.is_some() {
                            element(earlier, tile.first() + index)
                        } else {
                            tile.offset + index
                        };
                        places.write(t, number * k + i, place);
                    });
                };
                match comparer.ranks.clone().filter(|_| has_bound) {
                    Some(ranks) => first_of_tile(b, tile.of(input.xs), ranks, kept, &write),
                    None => method.sort(b, tile.of(input.xs), &comparer, &write),
                }
            });
        },
    )?;
    Ok((values, places))
}

/// Hands `f` the first `k` elements, where `k` is a power of two.
fn first_of_tile<T: Value>(b: &mut Block, xs: BoundedPull<T>, ranks: Ranks<T>, k: usize, f: Sink<'_, T>) {
    let size = xs.len().capacity().unwrap_or(1);
    // Padding has the last rank and a later index, so it follows every element.
    let all = xs.map(move |x| (ranks.of)(x)).padded(size, u64::MAX >> (u64::BITS - ranks.bits));
    let (indices, xs) = (least(b, all, ranks.bits, k), xs.padded(size, T::zeroed()));
    b.for_each(k, |t, i| f(t, i, indices.at(i), xs.at(indices.at(i))));
}
