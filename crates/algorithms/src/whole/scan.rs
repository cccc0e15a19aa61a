//! Scans in one launch: each tile is scanned with what the tiles before it come to as its carry.

use std::rc::Rc;

use obsidian_array::{Array, Binary, Delayed, Destination, Input, IntoDelayed, IntoViewMut};
use obsidian_ir::Result;
use obsidian_lang::{
    Block, DynPush, Element, Exp, Grid, IntoPush, Number, Pull, Push, Sequential, Value, Writer, can_fail,
};

use super::Tiling;
use crate::Traced;
use crate::team::reduce::Reducer;
use crate::team::scan::{Kind, Scanner};

/// Scans of an array, a view or a delayed expression. Each is one launch.
///
/// The operator must be associative, and need not commute. The order of combining depends on the
/// length alone, so floats repeat exactly. But neighbouring results are grouped differently, so a float
/// sum can step down by a rounding error even if no element is negative.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let x = gpu.upload(&[3u32, 1, 4, 1])?;
/// assert_eq!(x.scan(|a, b| a.max(b))?.to_vec()?, [3, 3, 4, 4]);
/// assert_eq!(x.exclusive_scan(10, |a, b| a + b)?.to_vec()?, [10, 13, 14, 18]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Scans<'a>: IntoDelayed<'a> {
    /// The running reductions: element `i` combines elements `0..=i` by `f`.
    #[track_caller]
    fn scan(
        self,
        f: impl FnOnce(Traced<Self::Element>, Traced<Self::Element>) -> Traced<Self::Element>,
    ) -> Result<Array<Self::Element>> {
        scan(self.delayed(), None, Binary::new(f)?, ())
    }

    /// Like [`scan`](Scans::scan), into an array or a view of the same length.
    #[track_caller]
    fn scan_into(
        self,
        output: impl IntoViewMut<'a, Element = Self::Element>,
        f: impl FnOnce(Traced<Self::Element>, Traced<Self::Element>) -> Traced<Self::Element>,
    ) -> Result<()> {
        scan(self.delayed(), None, Binary::new(f)?, output.into_view_mut()?)
    }

    /// Like [`scan`](Scans::scan), but element `i` combines `initial` and elements `0..i`.
    #[track_caller]
    fn exclusive_scan(
        self,
        initial: Self::Element,
        f: impl FnOnce(Traced<Self::Element>, Traced<Self::Element>) -> Traced<Self::Element>,
    ) -> Result<Array<Self::Element>> {
        scan(self.delayed(), Some(initial), Binary::new(f)?, ())
    }

    /// Like [`exclusive_scan`](Scans::exclusive_scan), into an array or a view of the same length.
    #[track_caller]
    fn exclusive_scan_into(
        self,
        output: impl IntoViewMut<'a, Element = Self::Element>,
        initial: Self::Element,
        f: impl FnOnce(Traced<Self::Element>, Traced<Self::Element>) -> Traced<Self::Element>,
    ) -> Result<()> {
        scan(self.delayed(), Some(initial), Binary::new(f)?, output.into_view_mut()?)
    }

    /// The running sums. Half floats are added as `f32`, and each result is rounded once.
    #[track_caller]
    fn cumsum(self) -> Result<Array<Self::Element>>
    where
        Self::Element: Number,
    {
        cumsum::<Self::Element>(self.delayed())
    }
}

impl<'a, X: IntoDelayed<'a>> Scans<'a> for X {}

#[track_caller]
fn scan<'a, T: Element, D: Destination<'a, T>>(
    xs: Delayed<'a, T>,
    initial: Option<T>,
    f: Binary<T::Traced, T::Traced, T::Traced>,
    destination: D,
) -> Result<D::Result> {
    let tiling = Tiling::new::<T>(&xs);
    let call = xs.call("scan", tiling).options(tiling.options()).closures(&f);
    match initial {
        None => {
            call.run_elementwise(destination, |_, input, f, ()| on_grid(input, tiling, None, Reducer::new(f)))
        }
        Some(initial) => call.value(initial).run_elementwise(destination, |_, input, f, initial| {
            on_grid(input, tiling, Some(initial.get()), Reducer::new(f))
        }),
    }
}

#[track_caller]
fn cumsum<T: Number>(xs: Delayed<'_, T>) -> Result<Array<T>> {
    let tiling = Tiling::new::<T::Sum>(&xs);
    xs.call("cumsum", tiling).options(tiling.options()).run_elementwise((), |_, input, (), ()| {
        on_grid(input.map(|xs| xs.map(Exp::cast::<T::Sum>)), tiling, None, Reducer::sum()).map(Exp::cast::<T>)
    })
}

/// It is exclusive if there is an `initial`. Past a length that is on the device, it may write nothing.
pub(crate) fn on_grid<T: Value>(
    input: Input<T>,
    tiling: Tiling,
    initial: Option<T>,
    reducer: Reducer<T>,
) -> DynPush<Grid, T> {
    let f = reducer.in_order.clone();
    if !(input.has_len_on_device() && can_fail(|(x, y)| f(x, y))) {
        return by_tiles(input, tiling, initial, reducer);
    }
    // The tiles past the end are summarised too, so each value says whether it is real.
    let real = |x| (Exp::from(true), x);
    let guarded = move |x: (Exp<bool>, T), y: (Exp<bool>, T)| y.0.select(real(f(x.1, y.1)), x);
    by_tiles(input.map(|xs| xs.map(real)), tiling, initial.map(real), Reducer::new(Rc::new(guarded)))
        .map(|(_, x)| x)
}

#[allow(unsafe_code)]
fn by_tiles<T: Value>(
    input: Input<T>,
    tiling: Tiling,
    initial: Option<T>,
    reducer: Reducer<T>,
) -> DynPush<Grid, T> {
    let (Input { xs, capacity, .. }, Tiling { size, lag, .. }) = (input, tiling);
    let ((kind, start), f) = (Kind::of(initial), reducer.in_order.clone());
    let scanner = move |start: Exp<usize>| Scanner::new(f.clone(), xs.len() - xs.len().min(start));
    let Some(lag) = lag else {
        let tile = xs.padded(size, T::zeroed());
        let scan =
            |b: &mut Block| scanner(0.into()).scan(b, tile, kind, &mut |_| (initial.is_some().into(), start));
        return Push::one_block(scan).into_dyn().take(capacity);
    };
    let tiles = xs.padded(capacity, T::zeroed()).chunks_padded(size, T::zeroed()).enumerate();
    let program = move |grid: &mut Grid, out: Writer<T>| {
        // Only a whole tile has real elements after it.
        let summary = |b: &mut Block, (number, tile): (Exp<usize>, Pull<T>)| {
            b.choose(((number + 1) * size).lt(xs.len()), |b| reducer.over_tiles(b, tile, size), |_| T::zeroed())
        };
        let combiner = reducer.clone();
        let combine = move |b: &mut Block, summaries| combiner.over(b, summaries);
        tiles.for_each_chained(grid, lag, summary, combine, |b, (number, tile), earlier| {
            b.when(tiling.is_used(input, number), |b| {
                let scanned = scanner(number * size).scan(b, tile, kind, &mut |b| {
                    let (before, is_first) = (earlier.combined(b), number.eq(0));
                    match initial {
                        None => (!is_first, before),
                        Some(initial) => {
                            (true.into(), is_first.select(initial, (reducer.in_order)(initial, before)))
                        }
                    }
                });
                scanned.into_push().for_each(b, move |t, i, x| out.write(t, number * size + i, x));
            });
        });
    };
    // SAFETY: each tile writes its own places. Those that do not run lie past the length, where callers look no further.
    unsafe { Push::new_unchecked(tiles.len() * size, program) }.take(capacity)
}
