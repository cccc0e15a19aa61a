//! Algorithms on each part of an array: its rows, its ragged segments or its columns.

mod offsets;
mod rows;
mod segments;

use obsidian_array::{IntoDelayed, IntoView};

pub use offsets::Offset;
#[allow(unused_imports)]
pub(crate) use offsets::{Offsets, Undeclared};
pub use rows::Rows;
pub use segments::Segments;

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

    /// Runs of any lengths: segment `s` is the elements `offsets[s]..offsets[s + 1]`. Offsets that
    /// decrease or pass the end fail the launch.
    #[track_caller]
    fn segments(self, offsets: impl IntoView<'a, Element: Offset>) -> Segments<'a, Self::Element> {
        Segments::new(self.delayed(), offsets.into_view().map(Offset::erased))
    }
}

impl<'a, X: IntoDelayed<'a>> Parts<'a> for X {}
