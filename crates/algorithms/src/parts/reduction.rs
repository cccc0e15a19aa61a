//! What each reduction and scan does to elements, whatever parts they come in.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use obsidian_array::{Binary, Closures, Unary};
use obsidian_lang::{Exp, Integer, Number, Value};

use crate::team::reduce::{End, Reducer};

/// Where a part lies, by the indices that its elements are lifted with.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) begin: Exp<usize>,
    pub(super) len: Exp<usize>,
}

impl Span {
    /// For a part that has elements, and whose indices begin at 0.
    pub(super) fn occupied() -> Self {
        Self { begin: 0.into(), len: 1.into() }
    }
}

/// Elements `T` are lifted to `V`, combined, and finished as `R`.
#[derive(Clone)]
pub(super) struct Steps<T, V, R> {
    pub(super) lift: Rc<dyn Fn(Exp<usize>, T) -> V>,
    pub(super) reducer: Reducer<V>,
    /// What it is given for an empty part means nothing.
    pub(super) finish: Rc<dyn Fn(V, Span) -> R>,
}

impl<T: Value, V: Value, R: Value> Steps<T, V, R> {
    pub(super) fn new(
        lift: impl Fn(Exp<usize>, T) -> V + 'static,
        reducer: Reducer<V>,
        finish: impl Fn(V, Span) -> R + 'static,
    ) -> Self {
        Self { lift: Rc::new(lift), reducer, finish: Rc::new(finish) }
    }

    /// The same steps, for values that are lifted already.
    pub(super) fn unlifted(self) -> Steps<V, V, R> {
        Steps { lift: Rc::new(|_, x| x), reducer: self.reducer, finish: self.finish }
    }

    /// The same steps, for a result that is combined further.
    pub(super) fn unfinished(self) -> Steps<T, V, V> {
        Steps { lift: self.lift, reducer: self.reducer, finish: Rc::new(|x, _| x) }
    }
}

/// Makes the steps for one of several launches.
pub(super) type Adapt<T, V, R, X, Y> = fn(Steps<T, V, R>) -> Steps<X, V, Y>;

/// [`Steps`] on the host: the user's closures, and how a kernel makes the steps from them.
pub(super) struct Reduction<C: Closures, T, V, R> {
    pub(super) closures: C,
    /// Whether an empty part is an error.
    pub(super) needs_elements: bool,
    /// Its address stands for the reduction in a kernel's key.
    pub(super) steps: fn(C::Functions) -> Steps<T, V, R>,
}

impl<C: Closures + Copy, T, V, R> Copy for Reduction<C, T, V, R> {}

impl<C: Closures + Copy, T, V, R> Clone for Reduction<C, T, V, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Closures, T, V, R> Hash for Reduction<C, T, V, R> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.steps as usize, self.needs_elements).hash(state);
    }
}

pub(super) fn by<T: Value>(f: &Binary<T, T, T>) -> Reduction<&Binary<T, T, T>, T, T, T> {
    Reduction { closures: f, needs_elements: true, steps: |f| Steps::new(|_, x| x, Reducer::new(f), |x, _| x) }
}

type WithDefault<'c, T> = (&'c Binary<T, T, T>, &'c Unary<Exp<bool>, T>);

/// The second closure gives the result for an empty part.
pub(super) fn by_or<T: Value>(closures: WithDefault<'_, T>) -> Reduction<WithDefault<'_, T>, T, T, T> {
    Reduction {
        closures,
        needs_elements: false,
        steps: |(f, default)| {
            Steps::new(|_, x| x, Reducer::new(f), move |x, span| span.len.eq(0).select(default(true.into()), x))
        },
    }
}

pub(super) fn sum<T: Number>() -> Reduction<(), Exp<T>, Exp<T::Sum>, Exp<T>> {
    let steps = |()| {
        let finish = |sum: Exp<T::Sum>, span: Span| span.len.eq(0).select(T::ZERO, sum.cast::<T>());
        Steps::new(|_, x: Exp<T>| x.cast(), Reducer::sum(), finish)
    };
    Reduction { closures: (), needs_elements: false, steps }
}

const fn end(is_greatest: bool) -> End {
    if is_greatest { End::Greatest } else { End::Least }
}

pub(super) fn extreme<T: Number, const IS_GREATEST: bool>() -> Reduction<(), Exp<T>, Exp<T>, Exp<T>> {
    let steps = |()| Steps::new(|_, x| x, end(IS_GREATEST).firsts(), |x, _| x);
    Reduction { closures: (), needs_elements: true, steps }
}

type Indexed<I, T> = (Exp<I>, Exp<T>);

/// Every index fits an `I`.
pub(super) fn position<I: Integer, T: Number, const IS_GREATEST: bool>()
-> Reduction<(), Exp<T>, Indexed<I, T>, Exp<usize>> {
    let steps = |()| {
        let finish = |(i, _): Indexed<I, T>, span: Span| i.cast::<usize>() - span.begin;
        Steps::new(|i: Exp<usize>, x| (i.cast(), x), end(IS_GREATEST).positions(), finish)
    };
    Reduction { closures: (), needs_elements: true, steps }
}

/// The operator on values that say whether a part begins among the elements that they stand for. It
/// gives what the last part comes to.
pub(super) fn restarting<V: Value>(reducer: &Reducer<V>) -> Reducer<(Exp<bool>, V)> {
    let f = reducer.in_order.clone();
    Reducer::new(Rc::new(move |x: (Exp<bool>, V), y: (Exp<bool>, V)| (x.0 | y.0, y.0.select(y.1, f(x.1, y.1)))))
}
