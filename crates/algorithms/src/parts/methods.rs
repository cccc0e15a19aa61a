//! The reductions and scans that rows, segments and columns all have.

use obsidian_array::{Array, Binary, Closures};
use obsidian_ir::Result;
use obsidian_lang::{Element, Number, Value};

use super::reduction::{self, Reduction};
use super::{Columns, Rows, Segments};

/// A way to split elements `T` into parts.
pub(super) trait Split<T: Element> {
    /// Whether the indices that elements are lifted with fit 32 bits.
    fn is_short(&self) -> bool;

    /// A result for each part.
    fn reduce_by<C: Closures + Copy, V: Value, R: Value>(
        self,
        reduction: Reduction<C, T::Traced, V, R>,
    ) -> Result<Array<R::Host>>;

    /// A result for each element.
    fn scan_by<C: Closures + Copy, V: Value>(
        self,
        reduction: Reduction<C, T::Traced, V, T::Traced>,
    ) -> Result<Array<T>>;
}

#[track_caller]
fn position<T: Number, const IS_GREATEST: bool>(parts: impl Split<T>) -> Result<Array<usize>> {
    match parts.is_short() {
        true => parts.reduce_by(reduction::position::<u32, T, IS_GREATEST>()),
        false => parts.reduce_by(reduction::position::<usize, T, IS_GREATEST>()),
    }
}

macro_rules! methods {
    ($($type:ident $part:literal),*) => {$(
        impl<T: Element> $type<'_, T> {
            #[doc = concat!("Combines the elements of each ", $part, " by `f`, which must be associative and need not")]
            /// commute. To have no elements is an error.
            #[track_caller]
            pub fn reduce(self, f: impl FnOnce(T::Traced, T::Traced) -> T::Traced) -> Result<Array<T>> {
                self.reduce_by(reduction::by(&Binary::new(f)?))
            }

            #[doc = concat!("The running reductions along each ", $part, ", each in the place of its last element.")]
            /// `f` must be associative, and need not commute.
            #[track_caller]
            pub fn scan(self, f: impl FnOnce(T::Traced, T::Traced) -> T::Traced) -> Result<Array<T>> {
                self.scan_by(reduction::by(&Binary::new(f)?))
            }
        }

        impl<T: Number> $type<'_, T> {
            #[doc = concat!("The sum of each ", $part, ", which is 0 for no elements. Integers wrap, and half floats")]
            /// are added as `f32`.
            #[track_caller]
            pub fn sum(self) -> Result<Array<T>> {
                self.reduce_by(reduction::sum::<T>())
            }

            #[doc = concat!("The running sums along each ", $part, ". Half floats are added as `f32`, and each result")]
            /// is rounded once.
            #[track_caller]
            pub fn cumsum(self) -> Result<Array<T>> {
                self.scan_by(reduction::sum::<T>())
            }

            #[doc = concat!("The least element of each ", $part, ", or its first NaN. To have no elements is an error.")]
            #[track_caller]
            pub fn min(self) -> Result<Array<T>> {
                self.reduce_by(reduction::extreme::<T, false>())
            }

            #[doc = concat!("The greatest element of each ", $part, ", or its first NaN. To have no elements is an error.")]
            #[track_caller]
            pub fn max(self) -> Result<Array<T>> {
                self.reduce_by(reduction::extreme::<T, true>())
            }

            #[doc = concat!("Where in each ", $part, " the first element is that [`min`](Self::min) would give.")]
            #[track_caller]
            pub fn argmin(self) -> Result<Array<usize>> {
                position::<T, false>(self)
            }

            #[doc = concat!("Where in each ", $part, " the first element is that [`max`](Self::max) would give.")]
            #[track_caller]
            pub fn argmax(self) -> Result<Array<usize>> {
                position::<T, true>(self)
            }
        }
    )*};
}
methods!(Rows "row", Segments "segment", Columns "column");
