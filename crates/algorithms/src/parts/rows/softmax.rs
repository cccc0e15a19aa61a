//! The softmax of rows: in one launch if a block holds a row, and otherwise from its pieces' moments.

use obsidian_array::Array;
use obsidian_ir::Result;
use obsidian_lang::{BoundedPull, DynPull, Exp, Float, Length, Pull, Sequential, Team, Value};

use super::pieces::{Cut, Numbers, Piece, Pieces, Program};
use super::{Rows, reduce};
use crate::Knob;
use crate::parts::softmax::{Moments, Widened, moments, share, top, weight};
use crate::parts::strategy::{REDUCE_BYTES, SOFTMAX_BYTES, fitting, team};
use crate::team::reduce::Reducer;

impl<T: Widened> Rows<'_, T> {
    /// The exponential of each element, over the sum of those in its row. It cannot overflow, half
    /// floats are worked as `f32`, and -inf gives 0. A row with a NaN, with +inf or with nothing but
    /// -inf gives NaNs.
    #[track_caller]
    pub fn softmax(self) -> Result<Array<T>> {
        let rows = self.0?;
        let device = rows.xs.device();
        let options = |cut: Cut| team::<T::Wide>(device, Knob::SoftmaxWords, cut.size);
        let cut = rows.cut(fitting::<T::Wide>(SOFTMAX_BYTES));
        if !cut.is_long {
            let call = rows.call("softmax_rows", (cut, ()), ()).options(options(cut));
            return call
                .run(|_, input, (), numbers: Numbers| Pieces::new(input.xs, cut, numbers).map(WholeRow));
        }
        let cut = rows.cut(fitting::<T::Wide>(REDUCE_BYTES));
        let partial = rows.clone().call("moments_of_rows", (cut, ()), ()).options(options(cut)).run(
            |_, input, (), numbers: Numbers| {
                Pieces::new(input.xs, cut, numbers)
                    .each(|t, piece| weigh(t, piece).1, |b, piece| weigh(b, piece).1)
            },
        )?;
        let (scales, numbers) = (reduce::combine(partial, rows.count, moments::<T>())?, rows.numbers(cut));
        let call = rows.call("scale_rows", (cut, ()), ()).options(options(cut)).arguments((numbers, &scales));
        call.run(|_, input, (), (numbers, scales): (Numbers, _)| {
            Pieces::new(input.xs, cut, numbers).map(Scaled::<T::Wide>(scales))
        })
    }
}

/// The weights of a piece's elements, and their moments.
fn weigh<T: Widened>(team: &mut impl Team, piece: Piece<Exp<T>>) -> (Pull<Exp<T::Wide>>, Moments<T::Wide>) {
    let size = piece.xs.len().capacity().unwrap_or(0);
    let whole = |xs: Pull<_>| -> BoundedPull<Exp<T::Wide>> { xs.into_bounded(size) };
    let xs = team.compute(piece.xs.map(Exp::cast).padded(size, Exp::from_f64(f64::NEG_INFINITY)));
    let top = top(team, whole(xs));
    let weights = team.compute(xs.map(move |x| weight(x, top)));
    (weights, (top, Reducer::sum().over_tile(team, whole(weights))))
}

struct WholeRow;

impl<T: Widened> Program<Exp<T>> for WholeRow {
    type Result = Exp<T>;

    fn run(&self, team: &mut impl Team, row: Piece<Exp<T>>) -> Pull<Exp<T>> {
        let (weights, (_, total)) = weigh(team, row);
        weights.map(move |weight| (weight * total.recip()).cast())
    }
}

/// By the finished moments of each row.
struct Scaled<F: Float>(DynPull<Moments<F>>);

impl<T: Widened> Program<Exp<T>> for Scaled<T::Wide> {
    type Result = Exp<T>;

    fn run(&self, team: &mut impl Team, Piece { xs, row, .. }: Piece<Exp<T>>) -> Pull<Exp<T>> {
        let scale = team.var(self.0.skip(row).padded(1, Moments::zeroed()).first()).get(team);
        xs.padded(xs.len().capacity().unwrap_or(0), Exp::zeroed()).map(move |x| share(x, scale))
    }
}
