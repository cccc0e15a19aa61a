//! Pull arrays of two dimensions.

mod edge;
mod tiles;

use std::panic::Location;

use obsidian_ir::FaultKind;

pub use edge::Edge;
pub use tiles::Tiles;

use crate::{DynPull, Exp, IntoValue, Length, Pull, Value, builder};

type Index = Exp<usize>;

/// A pull array of two dimensions, whose shape is known at run time. It is a `Copy` handle, and its
/// [`tiles`](Pull2::tiles) are the way to write one out. Every pair gives the rows, then the columns.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// let transpose = Kernel::new("transpose", |xs: DynPull<Exp<u32>>, shape: [Exp<usize>; 2]| {
///     xs.matrix(shape, shape[1]).transpose().tiles([32, 32], [0, 0], Edge::Clamp).per_block(|_, tile| tile)
/// })?;
/// # let gpu = Device::auto()?;
/// let xs = gpu.upload(&[1, 2, 3, 4, 5, 6])?;
/// assert_eq!(gpu.run(&transpose, (&xs, [2, 3]))?.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "a pull array does nothing until it is computed or returned"]
pub struct Pull2<T> {
    /// The rows, or the columns if those are what lies together in memory.
    lines: DynPull<DynPull<T>>,
    line_len: Index,
    is_transposed: bool,
}

impl<T: Value, N: Length> Pull<T, N> {
    /// The matrix of this shape whose rows begin `stride` apart. They may overlap, and a stride of 0
    /// repeats one row. It is an error if the array ends before the last row does.
    #[track_caller]
    pub fn matrix(self, [rows, columns]: [Index; 2], stride: Index) -> Pull2<T> {
        let (len, line) = (self.len().get(), Location::caller());
        let ends_by = |end: Index| {
            let steps_fit = stride.eq(0) | (rows - 1).le((end - columns) / stride.max(1));
            rows.eq(0) | columns.eq(0) | (columns.le(end) & steps_fit)
        };
        // The last index makes sense in a message only if it has not wrapped.
        let has_last = builder::require(ends_by(usize::MAX.into()), FaultKind::TooLong, [rows, stride], line);
        let last = (rows - 1) * stride + columns - 1;
        let fits = builder::require(ends_by(len), FaultKind::OutOfRange, [last, len], line);
        let rows = rows.checked(has_last).checked(fits);
        Pull2::from_fn([rows, columns], move |row, column| self.get(row * stride + column))
    }
}

impl<T: Value> Pull2<T> {
    /// The matrix whose element in row `i` and column `j` is `f(i, j)`.
    #[track_caller]
    pub fn from_fn([rows, columns]: [Index; 2], f: impl Fn(Index, Index) -> T + Copy + 'static) -> Self {
        let lines = Pull::from_fn(rows, move |row| Pull::from_fn(columns, move |column| f(row, column)));
        Self { lines, line_len: columns, is_transposed: false }
    }

    /// Turns rows and columns into lines and places on a line, or back.
    fn by_lines<P>(self, [first, second]: [P; 2]) -> [P; 2] {
        if self.is_transposed { [second, first] } else { [first, second] }
    }

    /// The numbers of rows and columns.
    pub fn shape(self) -> [Index; 2] {
        self.by_lines([self.lines.len(), self.line_len])
    }

    /// One element. Each index is checked as by [`Pull::at`].
    #[track_caller]
    pub fn at(self, row: impl IntoValue<Value = Index>, column: impl IntoValue<Value = Index>) -> T {
        let [line, place] = self.by_lines([row.into_value(), column.into_value()]);
        self.lines.at(line).at(place)
    }

    /// Applies `f` to every element.
    #[track_caller]
    pub fn map<U: Value>(self, f: impl Fn(T) -> U + Copy + 'static) -> Pull2<U> {
        let Self { lines, line_len, is_transposed } = self;
        Pull2 { lines: lines.map(move |line| line.map(f)), line_len, is_transposed }
    }

    /// Swaps rows and columns. A block still loads its tile in the order of memory.
    pub fn transpose(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    /// The part of this shape that begins at `origin`, as far as the matrix goes.
    #[track_caller]
    pub fn window(self, origin: [Index; 2], shape: [Index; 2]) -> Self {
        let ([line, place], [count, len]) = (self.by_lines(origin), self.by_lines(shape));
        let lines = self.lines.skip(line).take(count).map(move |line| line.skip(place).take(len));
        Self { lines, line_len: len.min(self.line_len - place.min(self.line_len)), ..self }
    }
}
