//! Ragged segments.

mod broadcast;
mod cuts;
mod program;
mod reduce;
mod scan;
mod tile;

use std::panic::Location;

use obsidian_array::{Array, Binary, Closures, Delayed, Unary};
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::{Element, Value, derived::constant};

use super::Offsets;
use super::methods::Split;
use super::reduction::{self, Reduction};

/// An array as segments of any lengths, from [`segments`](crate::Parts::segments).
#[derive(Clone, Debug)]
#[must_use = "it does nothing until an algorithm is run on it"]
pub struct Segments<'a, T: Element>(Result<(Delayed<'a, T>, Offsets<'a>)>);

impl<'a, T: Element> Segments<'a, T> {
    #[track_caller]
    pub(super) fn new(xs: Delayed<'a, T>, offsets: Result<Offsets<'a>>) -> Self {
        let line = Location::caller();
        Self(offsets.and_then(|offsets| {
            match offsets.len() {
                0 => Err(Error::new(ErrorKind::Argument, "there are no offsets")
                    .at(line)
                    .help("`n` segments have `n + 1` offsets")),
                _ => Ok((xs, offsets)),
            }
        }))
    }

    /// The elements, and at least one offset. Nothing has checked the offsets' values yet.
    pub(crate) fn parts(self) -> Result<(Delayed<'a, T>, Offsets<'a>)> {
        self.0
    }

    /// The number of segments, which is one less than that of the offsets.
    pub fn count(&self) -> Result<usize> {
        Ok(self.clone().parts()?.1.len() - 1)
    }

    /// Like [`reduce`](Self::reduce), but an empty segment gives `default`.
    #[track_caller]
    pub fn reduce_or(self, default: T, f: impl FnOnce(T::Traced, T::Traced) -> T::Traced) -> Result<Array<T>> {
        self.reduce_by(reduction::by_or((&Binary::new(f)?, &Unary::new(|_| constant(default))?)))
    }
}

impl<T: Element> Split<T> for Segments<'_, T> {
    fn is_short(&self) -> bool {
        self.0.as_ref().is_ok_and(|(xs, _)| u32::try_from(xs.capacity()).is_ok())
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
