//! Rows of one length.
#![allow(dead_code)]

use std::panic::Location;

use obsidian_array::{Delayed, DeviceExt, IntoDelayed};
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::Element;

/// An array as rows of one length, from [`rows`](crate::Parts::rows).
#[derive(Clone, Debug)]
#[must_use = "it does nothing until an algorithm is run on it"]
pub struct Rows<'a, T: Element>(pub(super) Result<Matrix<'a, T>>);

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
                let message = format!("cannot split {total} elements into rows of {len}: {rest} are left over");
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
        let indices = xs.device().from_fn(count * len, |i| i).with((len, stride - len));
        Ok(Matrix { xs: xs.gather(indices.map(|i, (len, gap)| i + i / len * gap)), count, len, stride: len })
    }

    /// The elements of the rows, one row after another.
    #[track_caller]
    pub fn flatten(self) -> Result<Delayed<'a, T>> {
        Ok(self.packed()?.xs)
    }
}
