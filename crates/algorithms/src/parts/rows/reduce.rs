//! Reductions of rows. A long row's pieces give a shorter row, which is reduced in turn.

use obsidian_array::{Array, Closures, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{DynPush, Element, Grid, Team, Value};

use super::Matrix;
use super::pieces::{Numbers, Piece, Pieces};
use crate::Knob;
use crate::parts::reduction::{Adapt, Reduction, Span, Steps};
use crate::parts::strategy::{REDUCE_BYTES, fitting, team};

#[track_caller]
pub(super) fn reduce<T: Element, C: Closures + Copy, V: Value, R: Value>(
    rows: Matrix<'_, T>,
    reduction: Reduction<C, T::Traced, V, R>,
) -> Result<Array<R::Host>> {
    let most = fitting::<V::Host>(REDUCE_BYTES);
    if !rows.cut(most).is_long {
        return pass(rows, most, reduction, |steps| steps);
    }
    let count = rows.count;
    combine(pass(rows, most, reduction, Steps::unfinished)?, count, reduction)
}

/// Reduces `count` rows of what pieces came to.
#[track_caller]
pub(super) fn combine<T: Value, C: Closures + Copy, V: Value, R: Value>(
    mut partial: Array<V::Host>,
    count: usize,
    reduction: Reduction<C, T, V, R>,
) -> Result<Array<R::Host>> {
    let most = fitting::<V::Host>(REDUCE_BYTES);
    loop {
        let len = (partial.len() / count.max(1)).max(1);
        let rows = Matrix { xs: partial.delayed(), count, len, stride: len };
        if !rows.cut(most).is_long {
            return pass(rows, most, reduction, Steps::unlifted);
        }
        partial = pass(rows, most, reduction, |steps| steps.unlifted().unfinished())?;
    }
}

/// One launch, with a result for each piece.
#[track_caller]
fn pass<X: Element, C: Closures + Copy, T, V: Value, R, Y: Value>(
    rows: Matrix<'_, X>,
    most: usize,
    reduction: Reduction<C, T, V, R>,
    adapt: Adapt<T, V, R, X::Traced, Y>,
) -> Result<Array<Y::Host>> {
    let cut = rows.cut(most);
    let key = (reduction.steps as usize, adapt as usize);
    let options = team::<X>(rows.xs.device(), Knob::ReduceWords, cut.size);
    rows.call("reduce_rows", (cut, key), reduction.closures).options(options).run(
        |_, input, functions, numbers: Numbers| {
            on_grid(Pieces::new(input.xs, cut, numbers), &adapt((reduction.steps)(functions)))
        },
    )
}

fn on_grid<T: Value, V: Value, R: Value>(pieces: Pieces<T>, steps: &Steps<T, V, R>) -> DynPush<Grid, R> {
    fn on_piece<T: Value, V: Value, R>(team: &mut impl Team, piece: Piece<T>, steps: &Steps<T, V, R>) -> R {
        (steps.finish)(steps.reducer.over(team, piece.lifted(steps.lift.clone())), Span::occupied())
    }
    pieces.each(|t, piece| on_piece(t, piece, steps), |b, piece| on_piece(b, piece, steps))
}
