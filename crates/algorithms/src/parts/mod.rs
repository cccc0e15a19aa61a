//! Algorithms on each part of an array: its rows, its ragged segments or its columns.

mod columns;
mod keys;
mod methods;
mod offsets;
mod program;
mod reduction;
mod rows;
mod segments;
mod softmax;
mod strategy;

use obsidian_array::{IntoDelayed, IntoView};
use obsidian_ir::{Error, ErrorKind, Result};

pub use columns::Columns;
pub use keys::ByKey;
pub use offsets::Offset;
pub(crate) use offsets::{Offsets, Undeclared, check_end, check_order};
pub use program::PartsWith;
pub use rows::Rows;
pub use segments::Segments;
pub use softmax::Widened;
pub(crate) use strategy::VECTOR_BYTES;

/// Ways to split an array, a view or a delayed expression into parts. None runs anything, and the
/// algorithm that is run on the parts returns any error.
pub trait Parts<'a>: IntoDelayed<'a> {
    /// Runs of `len` neighbours. It is an error if `len` is 0, or if elements are left over.
    #[track_caller]
    fn rows(self, len: usize) -> Rows<'a, Self::Element> {
        self.rows_strided(len, len)
    }

    /// Runs of `len` neighbours that begin `stride` apart, as in a matrix whose rows are padded. The
    /// last row needs no padding. The padding is never read, and results have none.
    #[track_caller]
    fn rows_strided(self, len: usize, stride: usize) -> Rows<'a, Self::Element> {
        Rows::new(self.delayed(), len, stride)
    }

    /// The columns of the matrix whose rows have `count` elements. It is an error if `count` is 0, or
    /// if elements are left over.
    #[track_caller]
    fn columns(self, count: usize) -> Columns<'a, Self::Element> {
        self.rows(count).columns()
    }

    /// Runs of any lengths: segment `s` is the elements `offsets[s]..offsets[s + 1]`. Offsets that
    /// decrease or pass the end fail the launch.
    #[track_caller]
    fn segments(self, offsets: impl IntoView<'a, Element: Offset>) -> Segments<'a, Self::Element> {
        Segments::new(self.delayed(), offsets.into_view().map(Offset::erased))
    }
}

impl<'a, X: IntoDelayed<'a>> Parts<'a> for X {}

#[track_caller]
fn one_for_each(values: usize, count: usize, parts: &str) -> Result<()> {
    if values != count {
        let error =
            Error::new(ErrorKind::Argument, format!("cannot broadcast {values} values to {count} {parts}"));
        return Err(error.at(std::panic::Location::caller()).help("give one value for each"));
    }
    Ok(())
}
