//! Reductions and scans down the columns of a matrix.
//!
//! A thread takes a run of rows in one column, so neighbouring threads read neighbouring elements. The
//! runs' totals are a shorter matrix, which is treated in turn.

use obsidian_array::{Array, Closures, IntoDelayed};
use obsidian_compile::Options;
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::{
    Bounded, DynPull, Element, Exp, Grid, Level, Pull, Push, Sequential, Thread, Value, Writer,
};

use super::Rows;
use super::methods::Split;
use super::reduction::{Adapt, Reduction, Span, Steps};
use super::rows::Matrix;
use super::strategy::{COLUMN_RUN, COLUMN_WIDTH};

/// An array as the columns of a matrix, from [`columns`](crate::Parts::columns).
#[derive(Clone, Debug)]
#[must_use = "it does nothing until an algorithm is run on it"]
pub struct Columns<'a, T: Element>(Result<Matrix<'a, T>>);

impl<'a, T: Element> Rows<'a, T> {
    /// The columns of these rows.
    pub fn columns(self) -> Columns<'a, T> {
        Columns(self.0)
    }
}

impl<T: Element> Split<T> for Columns<'_, T> {
    fn is_short(&self) -> bool {
        self.0.as_ref().is_ok_and(|rows| u32::try_from(rows.count).is_ok())
    }

    #[track_caller]
    fn reduce_by<C: Closures + Copy, V: Value, R: Value>(
        self,
        reduction: Reduction<C, T::Traced, V, R>,
    ) -> Result<Array<R::Host>> {
        let rows = self.0?;
        if rows.count == 0 && reduction.needs_elements {
            let error = Error::new(ErrorKind::Argument, "an empty column has no result, but for `sum`");
            return Err(error.at(std::panic::Location::caller()));
        }
        if let Some(row) = rows.only_column() {
            return row.reduce_by(reduction);
        }
        if rows.count <= COLUMN_RUN {
            return totals(rows, reduction, |steps| steps);
        }
        let len = rows.len;
        let mut partial = totals(rows, reduction, Steps::unfinished)?;
        while partial.len() > COLUMN_RUN * len {
            partial = totals(packed(&partial, len), reduction, |steps| steps.unlifted().unfinished())?;
        }
        totals(packed(&partial, len), reduction, Steps::unlifted)
    }

    #[track_caller]
    fn scan_by<C: Closures + Copy, V: Value>(
        self,
        reduction: Reduction<C, T::Traced, V, T::Traced>,
    ) -> Result<Array<T>> {
        let rows = self.0?;
        if let Some(row) = rows.only_column() {
            return row.scan_by(reduction);
        }
        let carries = carries(&rows, reduction, Steps::unfinished)?;
        scan_runs(rows, carries, reduction, |steps| steps)
    }
}

impl<'a, T: Element> Matrix<'a, T> {
    fn only_column(&self) -> Option<Rows<'a, T>> {
        (self.stride == 1 && self.count > 0).then(|| Rows::new(self.xs.clone(), self.count, self.count))
    }
}

fn packed<T: Element>(xs: &Array<T>, len: usize) -> Matrix<'_, T> {
    Matrix { xs: xs.delayed(), count: xs.len() / len, len, stride: len }
}

/// What each run of a column comes to. A matrix with no rows has one empty run.
#[track_caller]
fn totals<X: Element, C: Closures + Copy, T, V: Value, R, Y: Value>(
    rows: Matrix<'_, X>,
    reduction: Reduction<C, T, V, R>,
    adapt: Adapt<T, V, R, X::Traced, Y>,
) -> Result<Array<Y::Host>> {
    let call = rows.xs.call("reduce_columns", (reduction.steps as usize, adapt as usize)).options(options());
    let call = call.closures(reduction.closures).arguments([rows.count, rows.len, rows.stride]);
    call.run(|_, input, f, shape: [Exp<usize>; 3]| {
        let (runs, steps) = (Runs { xs: input.xs, shape }, adapt((reduction.steps)(f)));
        let tiles = Pull::range(runs.count().div_ceil(COLUMN_WIDTH));
        let results = tiles.per_block(|_, tile| {
            Pull::range(COLUMN_WIDTH).per_thread(|t, i| {
                let number = tile * COLUMN_WIDTH + i;
                let total = |t: &mut Thread| {
                    let total = runs.fold(t, number, &steps, (false.into(), V::zeroed()), |_, _, _| {});
                    (steps.finish)(total, Span { begin: 0.into(), len: shape[0] })
                };
                t.choose(number.lt(runs.count()), total, |_| Y::zeroed())
            })
        });
        results.take(runs.count())
    })
}

/// The scanned totals of the runs, unless a column is one run.
#[track_caller]
fn carries<X: Element, C: Closures + Copy, T: Value, V: Value, R: Value>(
    rows: &Matrix<'_, X>,
    reduction: Reduction<C, T, V, R>,
    adapt: Adapt<T, V, R, X::Traced, V>,
) -> Result<Option<Array<V::Host>>> {
    if rows.count <= COLUMN_RUN {
        return Ok(None);
    }
    let partial = totals(rows.clone(), reduction, adapt)?;
    let (above, inner) = (packed(&partial, rows.len), |steps: Steps<T, V, R>| steps.unlifted().unfinished());
    let carries = carries(&above, reduction, inner)?;
    scan_runs(above, carries, reduction, inner).map(Some)
}

#[track_caller]
#[allow(unsafe_code)]
fn scan_runs<X: Element, C: Closures + Copy, T, V: Value, R, Y: Value>(
    rows: Matrix<'_, X>,
    carries: Option<Array<V::Host>>,
    reduction: Reduction<C, T, V, R>,
    adapt: Adapt<T, V, R, X::Traced, Y>,
) -> Result<Array<Y::Host>> {
    let carries = carries.map_or_else(|| obsidian_array::DeviceExt::zeros(rows.xs.device(), 0), Ok)?;
    let call = rows.xs.call("scan_columns", (reduction.steps as usize, adapt as usize)).options(options());
    let call = call.closures(reduction.closures).arguments(([rows.count, rows.len, rows.stride], &carries));
    call.run(|_, input, f, (shape, carries): ([Exp<usize>; 3], DynPull<V>)| {
        let (runs, steps, [count, len, _]) = (Runs { xs: input.xs, shape }, adapt((reduction.steps)(f)), shape);
        let program = move |grid: &mut Grid, out: Writer<Y>| {
            grid.for_each_2d(runs.count().div_ceil(COLUMN_WIDTH), COLUMN_WIDTH, |t, tile, i| {
                let number = tile * COLUMN_WIDTH + i;
                let carry = number.ge(len).select((true, carries.at(number - len)), (false, V::zeroed()));
                t.when(number.lt(runs.count()), |t| {
                    _ = runs.fold(t, number, &steps, carry, |t, index, x| {
                        out.write(t, index, (steps.finish)(x, Span::occupied()));
                    });
                });
            });
        };
        // SAFETY: each element is in one run of one column.
        unsafe { Push::new_unchecked(count * len, program) }
    })
}

fn options() -> Options {
    Options::new().width(COLUMN_WIDTH)
}

/// The runs of all columns, numbered as their totals are laid out.
#[derive(Clone, Copy)]
struct Runs<T> {
    xs: DynPull<T>,
    /// The number of rows, their length and their stride.
    shape: [Exp<usize>; 3],
}

impl<T: Value> Runs<T> {
    fn count(self) -> Exp<usize> {
        self.shape[0].div_ceil(COLUMN_RUN).max(1) * self.shape[1]
    }

    /// Folds a run onto `carry`, if there is one. `each` gets every running result, after its index in
    /// the packed matrix.
    fn fold<V: Value, R>(
        self,
        t: &mut Thread,
        number: Exp<usize>,
        steps: &Steps<T, V, R>,
        (has_carry, carry): (Exp<bool>, V),
        each: impl Fn(&mut Thread, Exp<usize>, V),
    ) -> V {
        // So many loads are in flight together.
        const BATCH: usize = 8;
        let [count, len, stride] = self.shape;
        let (first, column) = (number / len.max(1) * COLUMN_RUN, number % len.max(1));
        let rows = Pull::range(Bounded::new(count - first, COLUMN_RUN));
        let step = |t: &mut Thread, before: V, (i, x): (Exp<usize>, T)| {
            let x = (steps.lift)(first + i, x);
            let after = (i.ne(0) | has_carry).select((steps.reducer.in_order)(before, x), x);
            each(t, (first + i) * len + column, after);
            after
        };
        let run =
            rows.map(move |i| (i, self.xs.skip((first + i) * stride + column).padded(1, T::zeroed()).first()));
        let whole = Bounded::new(obsidian_lang::Length::get(rows.len()) / BATCH * BATCH, COLUMN_RUN);
        let before = t.fold(run.take(whole).chunks(BATCH), carry, |t, before, batch| {
            let batch = t.compute(batch.padded(BATCH, (0usize, T::zeroed())));
            t.fold(batch, before, step)
        });
        t.fold(run.skip(whole), before, step)
    }
}
