//! Scans: Sklansky's network over each tile, and a carry from tile to tile.

use obsidian_lang::{Exp, Pull, Sequential, Team, Value};

use crate::{Operator, tile_len};

/// Scans the first `len` elements.
#[track_caller]
pub(crate) fn scan<L: Team, T: Value>(team: &mut L, xs: Pull<T>, len: Exp<usize>, f: Operator<T>) -> Pull<T> {
    let size = if L::MAX_WIDTH == 1 { 1 } else { tile_len::<L>() };
    if xs.len() <= size {
        return sklansky(team, xs, len, &f);
    }
    let tiles = xs.chunks_padded(size, T::zeroed()).enumerate();
    let scanned = team.map_accum(tiles, T::zeroed(), |team, carry, (number, tile)| {
        let (start, f) = (number * size, f.clone());
        let own = sklansky(team, tile, len - len.min(start), &f);
        let carried =
            own.enumerate().map(move |(i, x)| (number.ne(0) & (start + i).lt(len)).select(f(carry, x), x));
        (carried.last(), carried)
    });
    team.compute(scanned.take(xs.len()))
}

/// In groups of 2, 4, 8, .., combines the last of the low half into all of the high half.
#[track_caller]
fn sklansky<L: Team, T: Value>(team: &mut L, mut xs: Pull<T>, len: Exp<usize>, f: &Operator<T>) -> Pull<T> {
    for half in (0..xs.len().next_power_of_two().ilog2()).map(|stage| 1usize << stage) {
        let f = f.clone();
        xs = team.compute(xs.enumerate().map(move |(i, x)| {
            let before = xs.at((i & !(half - 1)) - 1);
            ((i & half).ne(0) & i.lt(len)).select(f(before, x), x)
        }));
    }
    xs
}
