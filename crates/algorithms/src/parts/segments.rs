//! Ragged segments.

use std::panic::Location;

use obsidian_array::Delayed;
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::Element;

use super::Offsets;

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
}
