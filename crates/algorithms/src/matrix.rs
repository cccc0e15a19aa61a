//! Algorithms that take rows as a matrix: the transpose, and stencils.

use std::array;
use std::panic::Location;

use obsidian_array::{Array, Delayed, Destination, IntoViewMut, Mapped, Unary};
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::{DynPull, Edge, Element, Exp, IntoValue, Pull, Pull2, Value};

use crate::Rows;
use crate::parts::VECTOR_BYTES;

/// The most that a block transposes at once.
const TILE_BYTES: usize = 16 << 10;
/// The most rows that a thread of a stencil takes. The more it has, the fewer are read twice.
const PATCH_ROWS: usize = 8;
/// The most scalars, over all its windows, that a thread of a stencil reads.
const PATCH_READS: usize = 512;

impl<'a, T: Element> Rows<'a, T> {
    /// The columns, one after another. It is one launch.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// # let gpu = Device::auto()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(x.rows(3).transposed()?.to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn transposed(self) -> Result<Array<T>> {
        transpose(self, ())
    }

    /// Like [`transposed`](Self::transposed), into an array or a view of as many elements.
    #[track_caller]
    pub fn transposed_into(self, output: impl IntoViewMut<'a, Element = T>) -> Result<()> {
        transpose(self, output.into_view_mut()?)
    }

    /// Applies `f` to the window of `H` rows and `W` columns around each element. Both must be odd.
    /// `edge` supplies what lies outside the matrix. It is one launch, which reads only what `f` uses.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// # let gpu = Device::auto()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6])?;
    /// let sums = x.rows(3).stencil(Edge::Constant(0), |[[left, x, right]]| left + x + right)?;
    /// assert_eq!(sums.to_vec()?, [3, 6, 5, 9, 15, 11]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn stencil<const H: usize, const W: usize, R: IntoValue>(
        self,
        edge: Edge<T>,
        f: impl FnOnce([[T::Traced; W]; H]) -> R,
    ) -> Result<Array<Mapped<R>>> {
        stencil(self, edge, Unary::new(f)?, ())
    }

    /// Like [`stencil`](Self::stencil), into an array or a view of as many elements.
    #[track_caller]
    pub fn stencil_into<const H: usize, const W: usize, R: IntoValue>(
        self,
        output: impl IntoViewMut<'a, Element = Mapped<R>>,
        edge: Edge<T>,
        f: impl FnOnce([[T::Traced; W]; H]) -> R,
    ) -> Result<()> {
        stencil(self, edge, Unary::new(f)?, output.into_view_mut()?)
    }
}

/// What a kernel knows of the shape: a factor of the number of rows, and one of their length and stride.
#[derive(Clone, Copy, Hash)]
struct Units([usize; 2]);

/// The number of rows, their length and their stride, each over its unit.
type Sizes = [usize; 3];

impl Units {
    /// A unit is a whole vector or one element, so that all shapes share a few kernels.
    #[track_caller]
    fn of<T: Element>(rows: Rows<'_, T>, vector: [usize; 2]) -> Result<(Delayed<'_, T>, Self, Sizes)> {
        let rows = rows.0?;
        let unit = |size: usize, vector| if size.is_multiple_of(vector) { vector } else { 1 };
        let (down, across) =
            (unit(rows.count, vector[0]), unit(rows.len | rows.stride | rows.xs.capacity(), vector[1]));
        Ok((rows.xs, Self([down, across]), [rows.count / down, rows.len / across, rows.stride / across]))
    }

    fn matrix<V: Value>(self, xs: DynPull<V>, [rows, len, stride]: [Exp<usize>; 3]) -> Pull2<V> {
        let Self([down, across]) = self;
        xs.matrix([rows * down, len * across], stride * across)
    }
}

/// The elements that one access moves.
fn vector<T>() -> usize {
    1 << (VECTOR_BYTES / size_of::<T>()).max(1).ilog2()
}

#[track_caller]
fn transpose<'a, T: Element, D: Destination<'a, T>>(rows: Rows<'a, T>, destination: D) -> Result<D::Result> {
    let (xs, units, sizes) = Units::of(rows, [vector::<T>(); 2])?;
    // A narrow matrix gets a narrow tile, which is the longer for it.
    let elements: usize = 1 << (TILE_BYTES / size_of::<T>().max(4)).max(1).ilog2();
    let side = 1 << (elements.ilog2() / 2);
    let [count, len] = [0, 1].map(|k| (sizes[k] * units.0[k]).min(side).next_power_of_two());
    let size = if len < count { [len, elements / len] } else { [elements / count, count] };
    let call = xs.call("transpose", (units, size));
    call.vectors_of(units.0[1]).value(sizes).run_to(destination, |_, input, (), sizes| {
        units
            .matrix(input.xs, sizes.get())
            .transpose()
            .tiles(size, [0, 0], Edge::Clamp)
            .per_block(|_, tile| tile)
    })
}

#[track_caller]
fn stencil<'a, T: Element, R: Value, D: Destination<'a, R::Host>, const H: usize, const W: usize>(
    rows: Rows<'a, T>,
    edge: Edge<T>,
    f: Unary<[[T::Traced; W]; H], R>,
    destination: D,
) -> Result<D::Result> {
    if H.is_multiple_of(2) || W.is_multiple_of(2) {
        let error = Error::new(ErrorKind::Argument, format!("a window of {H} by {W} elements has no middle"));
        return Err(error
            .at(Location::caller())
            .help("use odd sizes, and ignore the elements that you do not need"));
    }
    let (xs, units, sizes) = Units::of(rows, [1, vector::<T>().min(vector::<R::Host>())])?;
    let width = units.0[1];
    let height = (PATCH_READS / (H * W * width * T::record().fields.len())).clamp(1, PATCH_ROWS);
    let height = height.min(sizes[0].next_power_of_two());
    let fill = if let Edge::Constant(fill) = edge { fill } else { T::from_words(&mut || 0) };
    let call = xs.call("stencil", (units, height, edge.map(drop))).vectors_of(width).closures(&f);
    call.value((sizes, fill)).run_to(destination, |_, input, f, value| {
        let (sizes, fill) = value.get();
        let tiles = units.matrix(input.xs, sizes).tiles([height, width], [H / 2, W / 2], edge.map(|_| fill));
        tiles.per_thread(move |_, tile| {
            let window =
                move |i: Exp<usize>, j| array::from_fn(|y| array::from_fn(|x| tile.at(i + y).at(j + x)));
            Pull::from_fn(height * width, move |n| f(window(n / width, n % width))).chunks_exact(width)
        })
    })
}
