//! Rows of one length.

mod pieces;
mod reduce;
mod scan;
mod softmax;

use std::panic::Location;

use obsidian_array::{Array, BlockProgram, Closures, Delayed, Destination, DeviceExt, IntoDelayed};
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::{Element, Level, Value};

use super::methods::Split;
use super::one_for_each;
use super::reduction::Reduction;
use super::strategy::{HELD_BYTES, fitting};

/// An array as rows of one length, from [`rows`](crate::Parts::rows).
#[derive(Clone, Debug)]
#[must_use = "it does nothing until an algorithm is run on it"]
pub struct Rows<'a, T: Element>(pub(crate) Result<Matrix<'a, T>>);

/// Rows that fit their array. Row `r` is `xs[r * stride..][..len]`.
#[derive(Clone, Debug)]
pub(crate) struct Matrix<'a, T: Element> {
    pub(crate) xs: Delayed<'a, T>,
    pub(crate) count: usize,
    /// At least 1.
    pub(crate) len: usize,
    pub(crate) stride: usize,
}

impl<'a, T: Element> Rows<'a, T> {
    #[track_caller]
    pub(super) fn new(xs: Delayed<'a, T>, len: usize, stride: usize) -> Self {
        let line = Location::caller();
        let refuse = |message: String, help| Err(Error::new(ErrorKind::Argument, message).at(line).help(help));
        Self(xs.try_len().and_then(|total| {
            if len == 0 {
                return refuse("a row must have at least 1 element".into(), "`segments` can be empty");
            }
            if stride < len {
                let message = format!("rows of {len} elements cannot begin {stride} apart");
                return refuse(message, "the length comes first, then the stride");
            }
            let rest = total % stride;
            if (1..len).contains(&rest) {
                let apart = if stride == len { String::new() } else { format!(" that begin {stride} apart") };
                let message =
                    format!("cannot split {total} elements into rows of {len}{apart}: {rest} are left over");
                return refuse(message, "`slice` the array, or use `segments`");
            }
            Ok(Matrix { xs, count: total.div_ceil(stride), len, stride })
        }))
    }

    /// The rows with nothing between them, so that `stride` is `len`.
    #[track_caller]
    pub(crate) fn packed(self) -> Result<Matrix<'a, T>> {
        let Matrix { xs, count, len, stride } = self.0?;
        if stride == len {
            return Ok(Matrix { xs, count, len, stride });
        }
        let indices = row_numbers(xs.device(), count * len, len).with(stride - len);
        Ok(Matrix { xs: xs.gather(indices.map(|(i, row), gap| i + row * gap)), count, len, stride: len })
    }

    /// The elements of the rows, one row after another.
    #[track_caller]
    pub fn flatten(self) -> Result<Delayed<'a, T>> {
        Ok(self.packed()?.xs)
    }

    /// Repeats each of `values`, of which there is one for each row, as often as a row is long. The
    /// result lines up with the [flattened](Self::flatten) rows, and fuses as any expression does.
    #[track_caller]
    pub fn broadcast<X: IntoDelayed<'a>>(self, values: X) -> Result<Delayed<'a, X::Element>> {
        let (Matrix { xs, count, len, .. }, values) = (self.0?, values.delayed());
        one_for_each(values.try_len()?, count, "rows")?;
        Ok(values.gather(row_numbers(xs.device(), count * len, len).map(|(_, row)| row)))
    }
}

/// The indices below `total`, each with the number of its row.
#[track_caller]
fn row_numbers(device: &obsidian_runtime::Device, total: usize, len: usize) -> Delayed<'_, (usize, usize)> {
    let indices = device.from_fn(total, |i| i);
    if total > 1 << 31 || len > total {
        return indices.with(len).map(|i, len| (i, i / len));
    }
    // A GPU has no divider. Below 2^31, a product with the rounded-up reciprocal is exact.
    let shift = 31 + len.next_power_of_two().ilog2();
    indices.with(((1usize << shift).div_ceil(len), shift)).map(|i, (factor, shift)| (i, (i * factor) >> shift))
}

impl<'a, T: Element> Matrix<'a, T> {
    /// Runs a user's program on each row.
    #[track_caller]
    pub(super) fn run<R: Value, D: Destination<'a, R::Host>>(
        self,
        program: &BlockProgram<'a, T::Traced, R>,
        destination: D,
    ) -> Result<D::Result> {
        let (len, stride, size) = (self.len, self.stride, program.result_len().unwrap_or(0));
        let call = self.xs.call("rows", (len, stride)).closures(program).arguments(program);
        call.run_to(destination, |_, input, program, ()| {
            let rows = match len == stride {
                true => input.xs.chunks_exact(len),
                false => input.xs.chunks(stride).map(move |row| row.padded(len, T::Traced::zeroed())),
            };
            // A row that fits the registers is read once, however often the program goes over it.
            let is_held = len <= fitting::<T>(HELD_BYTES);
            rows.per_block(|b, row| {
                program(if is_held { b.compute(row) } else { row }.into_dyn()).into_static(size)
            })
        })
    }
}

impl<T: Element> Split<T> for Rows<'_, T> {
    fn is_short(&self) -> bool {
        self.0.as_ref().is_ok_and(|rows| u32::try_from(rows.len).is_ok())
    }

    #[track_caller]
    fn reduce_by<C: Closures + Copy, V: Value, R: Value>(
        self,
        reduction: Reduction<C, T::Traced, V, R>,
    ) -> Result<Array<R::Host>> {
        reduce::reduce(self.0?, reduction)
    }

    #[track_caller]
    fn scan_by<C: Closures + Copy, V: Value>(
        self,
        reduction: Reduction<C, T::Traced, V, T::Traced>,
    ) -> Result<Array<T>> {
        scan::scan(self.0?, reduction)
    }
}
