//! What the softmax of rows and that of segments share.

use std::rc::Rc;

use obsidian_lang::{BoundedPull, Exp, Float, Team};

use super::reduction::{Reduction, Steps};
use crate::team::reduce::Reducer;

/// Of some elements: the greatest, and the sum of their [`weight`]s against it.
pub(super) type Moments<F> = (Exp<F>, Exp<F>);

/// What a [`Float`] is worked in: `f32`, or `f64` for itself.
pub trait Widened: Float {
    #[doc(hidden)]
    type Wide: Float;
}

impl<T: Float<Sum: Float>> Widened for T {
    type Wide = T::Sum;
}

/// The least finite number. No top is below it, so a weight of -inf is 0 and not NaN.
fn floor<F: Float>() -> Exp<F> {
    Exp::from_f64(if size_of::<F>() == size_of::<f64>() { f64::MIN } else { f32::MIN.into() })
}

pub(super) fn weight<F: Float>(x: Exp<F>, top: Exp<F>) -> Exp<F> {
    (x - top).exp()
}

pub(super) fn top<F: Float>(team: &mut impl Team, xs: BoundedPull<Exp<F>>) -> Exp<F> {
    Reducer::with_identity(floor(), |x: Exp<F>, y| x.max(y)).over_tile(team, xs).max(floor())
}

type Weighing<T, F> = Reduction<(), Exp<T>, Moments<F>, Moments<F>>;

/// It finishes with the top, and the factor that makes the weights sum to 1.
pub(super) fn moments<T: Widened>() -> Weighing<T, T::Wide> {
    fn steps<T: Float, F: Float>((): ()) -> Steps<Exp<T>, Moments<F>, Moments<F>> {
        // Against its own top an element weighs 1, unless it is not finite.
        let lift = |_, x: Exp<T>| {
            let x = x.cast::<F>();
            (x.max(floor()), x.lt(floor()).select(F::ZERO, x.mul_add(F::ZERO, F::ONE)))
        };
        let join = |x: Moments<F>, y: Moments<F>| {
            let (high, low) = x.0.ge(y.0).select((x, y), (y, x));
            (high.0, low.1.mul_add(weight(low.0, high.0), high.1))
        };
        Steps::new(lift, Reducer::new(Rc::new(join)), |(top, total), _| (top, total.recip()))
    }
    Reduction { closures: (), needs_elements: false, steps: steps::<T, T::Wide> }
}

pub(super) fn share<T: Widened>(x: Exp<T>, (top, factor): Moments<T::Wide>) -> Exp<T> {
    (weight(x.cast(), top) * factor).cast()
}
