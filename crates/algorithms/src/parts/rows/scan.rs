//! Scans of rows, in one launch. The pieces of long rows form one chain, which restarts at each row.

use obsidian_array::{Array, Closures};
use obsidian_ir::Result;
use obsidian_lang::{Block, DynPush, Element, Exp, Grid, Length, Pull, Sequential, Team, Value};

use super::Matrix;
use super::pieces::{Numbers, Piece, Pieces, Program};
use crate::Knob;
use crate::parts::reduction::{Reduction, Span, Steps, restarting};
use crate::parts::strategy::{SCAN_BYTES, fitting, team};
use crate::team::scan::{Carry, Kind, Scanner};
use crate::whole::Tiling;

#[track_caller]
pub(super) fn scan<T: Element, C: Closures + Copy, V: Value>(
    rows: Matrix<'_, T>,
    reduction: Reduction<C, T::Traced, V, T::Traced>,
) -> Result<Array<T>> {
    let cut = rows.cut(fitting::<V::Host>(SCAN_BYTES));
    let (device, pieces) = (rows.xs.device(), rows.count * rows.len.div_ceil(cut.size));
    let lag = cut.is_long.then(|| Tiling::lag(device, Knob::PartLagKib, pieces, SCAN_BYTES));
    let call = rows.call("scan_rows", (cut, (reduction, lag)), reduction.closures);
    call.options(team::<V::Host>(device, Knob::ScanWords, cut.size)).run(|_, input, f, numbers: Numbers| {
        let (pieces, steps) = (Pieces::new(input.xs, cut, numbers), (reduction.steps)(f));
        match lag {
            None => pieces.map(steps),
            Some(lag) => chained(pieces, lag, steps),
        }
    })
}

impl<T: Value, V: Value> Program<T> for Steps<T, V, T> {
    type Result = T;

    fn run(&self, team: &mut impl Team, piece: Piece<T>) -> Pull<T> {
        on_piece(team, piece, self, &mut |_| (false.into(), V::zeroed()))
    }
}

fn on_piece<L: Team, T: Value, V: Value>(
    team: &mut L,
    piece: Piece<T>,
    steps: &Steps<T, V, T>,
    carry: &mut dyn FnMut(&mut L) -> Carry<V>,
) -> Pull<T> {
    let (len, finish) = (piece.xs.len(), steps.finish.clone());
    let xs = piece.lifted(steps.lift.clone()).padded(len.capacity().unwrap_or(0), V::zeroed());
    let scanned =
        Scanner::new(steps.reducer.in_order.clone(), len.get()).scan(team, xs, Kind::Inclusive, carry);
    scanned.map(move |x| finish(x, Span::occupied()))
}

fn chained<T: Value, V: Value>(pieces: Pieces<T>, lag: usize, steps: Steps<T, V, T>) -> DynPush<Grid, T> {
    let combiner = restarting(&steps.reducer);
    pieces.join(move |grid, write| {
        let summary = |b: &mut Block, number: Exp<usize>| {
            let piece = pieces.get(number);
            // Nothing follows from the last piece of a row, and every other one is full.
            let is_last = pieces.get(number + 1).first.eq(0);
            let total = |b: &mut Block| steps.reducer.over(b, pieces.full(number).lifted(steps.lift.clone()));
            (piece.first.eq(0) | is_last, b.choose(is_last, |_| V::zeroed(), total))
        };
        let combine = move |b: &mut Block, summaries| combiner.over(b, summaries);
        Pull::range(pieces.count()).for_each_chained(grid, lag, summary, combine, |b, number, earlier| {
            let piece = pieces.get(number);
            let goes_on = piece.first.ne(0);
            let results = on_piece(b, piece, &steps, &mut |b| {
                (goes_on, b.choose(goes_on, |b| earlier.combined(b).1, |_| V::zeroed()))
            });
            write(b, number, results);
        });
    })
}
