//! Running a program on each tile of a matrix.
//!
//! A thread moves a run of neighbours at a time, as long as the compiler knows to divide a line. So
//! a run lies wholly inside the matrix or wholly outside, and can be one access.

use std::panic::Location;

use obsidian_ir::{Error, FaultKind, SourceLine, WARP_SIZE};

use super::{Edge, Index, Pull2};
use crate::level::deal;
use crate::pull::positive;
use crate::sequential::branch;
use crate::{
    Block, DynPush, Grid, Length, Level, Pull, Push, Sequential, Team, Thread, Value, Writer, builder,
};

const RUN_BYTES: usize = 16;
/// Of a tile and its halo.
const MAX_ELEMENTS: usize = 1 << 16;
const WARPS: usize = 8;

/// What a thread does for one of a tile's runs, given its number.
type Step<'a> = &'a dyn Fn(&mut Thread, Index);

/// A matrix as tiles, from [`Pull2::tiles`].
///
/// A program gets the rows of a tile and its halo, and returns the rows of a tile with no halo. These
/// are joined into a matrix of the same shape, row after row. What falls outside it is dropped.
#[derive(Clone, Copy)]
#[must_use = "it does nothing until it is given a program"]
pub struct Tiles<T> {
    matrix: Pull2<T>,
    size: [usize; 2],
    halo: [usize; 2],
    edge: Edge<T>,
    line: SourceLine,
}

impl<T: Value> Pull2<T> {
    /// Tiles of `size`, each with `halo` further rows and columns on every side. `edge` supplies what
    /// lies outside the matrix, in a halo or in a last tile that is not full.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// // Each element less the one on its left.
    /// let steps = Kernel::new("steps", |xs: DynPull<Exp<i32>>, shape: [Exp<usize>; 2]| {
    ///     let tiles = xs.matrix(shape, shape[1]).tiles([8, 32], [0, 1], Edge::Wrap);
    ///     tiles.per_block(|_, tile| tile.map(|row| row.skip(1).zip_with(row.take(32), |x, left| x - left)))
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 4, 0, 0, 9])?;
    /// assert_eq!(gpu.run(&steps, (&xs, [2, 3]))?.to_vec()?, [-3, 1, 2, -9, 0, 9]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn tiles(self, [rows, columns]: [usize; 2], halo: [usize; 2], edge: Edge<T>) -> Tiles<T> {
        let (mut size, line) =
            ([positive(rows, "tile's height"), positive(columns, "tile's width")], Location::caller());
        let mut halo = halo;
        if size.iter().chain(&halo).any(|&side| side > MAX_ELEMENTS)
            || (size[0] + 2 * halo[0]) * (size[1] + 2 * halo[1]) > MAX_ELEMENTS
        {
            let error = Error::build(
                line,
                format!("a tile of {size:?} with a halo of {halo:?} has over {MAX_ELEMENTS} elements"),
            );
            builder::refuse(error.help("a tile must fit a block's shared memory, or a thread's registers"));
            (size, halo) = ([1; 2], [0; 2]);
        }
        Tiles { matrix: self, size, halo, edge, line }
    }
}

impl<T: Value> Tiles<T> {
    /// Gives each tile to a block, which first loads it into shared memory.
    pub fn per_block<U: Value>(
        self,
        f: impl FnOnce(&mut Block, Pull<Pull<T>>) -> Pull<Pull<U>> + 'static,
    ) -> DynPush<Grid, U> {
        self.joined(move |count, out| {
            deal::<Grid>(count.extent(), |b, number| {
                let origin = self.origin(b, number);
                let tile = self.load(b, origin);
                let result = f(b, tile);
                self.store(origin, result, out, |count, step| by_lanes(b, count, step));
            })
        })
    }

    /// Gives each tile to a thread, which reads only what its program uses. A few rows of 16 bytes
    /// make a good tile.
    pub fn per_thread<U: Value>(
        self,
        f: impl FnOnce(&mut Thread, Pull<Pull<T>>) -> Pull<Pull<U>> + 'static,
    ) -> DynPush<Grid, U> {
        self.joined(move |count, out| {
            // Teams of one thread share a CUDA block, so neighbouring lanes get neighbouring tiles.
            deal::<Grid>(count.extent(), |b, number| {
                b.single(|t| {
                    let (origin, width) = (self.origin(t, number), self.matrix.by_lines(self.size)[1]);
                    let lines = self.lines(origin, known_factor(self.matrix.line_len, width) == width);
                    let result = f(t, self.rows(lines));
                    self.store(origin, result, out, |count, step| (0..count).for_each(|n| step(t, n.into())));
                })
            })
        })
    }

    /// The matrix that `program` writes, given the number of tiles.
    fn joined<U: Value>(self, program: impl FnOnce(Index, Writer<U>) + 'static) -> DynPush<Grid, U> {
        let [rows, columns] = self.matrix.shape();
        let fits = builder::require(
            rows.le(usize::MAX / columns.max(1)),
            FaultKind::TooLong,
            [rows, columns],
            self.line,
        );
        let count = rows.div_ceil(self.size[0]) * columns.div_ceil(self.size[1]);
        Push::trusted((rows * columns).checked(fits).extent(), move |_, out| program(count, out))
    }

    /// The row and the column at which a tile begins.
    fn origin(self, team: &mut impl Team, number: Index) -> [Index; 2] {
        let across = self.matrix.shape()[1].div_ceil(self.size[1]).max(1);
        let down = team.var(number / across).get(team);
        [down * self.size[0], (number - down * across) * self.size[1]]
    }

    /// A tile and its halo, in the order of memory. If `is_inside`, no line of the tile passes the edge.
    fn lines(self, origin: [Index; 2], is_inside: bool) -> Pull<Pull<T>> {
        let Self { matrix: matrix @ Pull2 { lines, line_len, .. }, edge, .. } = self;
        let ([first_line, first_place], [height, width]) =
            (matrix.by_lines(origin), matrix.by_lines(self.size));
        let [above, before] = matrix.by_lines(self.halo);
        Pull::from_fn(height + 2 * above, move |i| {
            let line = first_line + i - above;
            Pull::from_fn(width + 2 * before, move |j| {
                let place = first_place + j - before;
                let is_own = (j - before).lt(width).as_const() == Some(true);
                let source = if is_inside && is_own { place } else { edge.source(place, line_len) };
                let element = lines.get(edge.source(line, lines.len())).get(source);
                match edge {
                    Edge::Constant(fill) => (line.lt(lines.len()) & place.lt(line_len)).select(element, fill),
                    Edge::Clamp | Edge::Wrap | Edge::Mirror => element,
                }
            })
        })
    }

    fn rows(self, lines: Pull<Pull<T>>) -> Pull<Pull<T>> {
        if self.matrix.is_transposed { lines.transpose() } else { lines }
    }

    fn load(self, b: &mut Block, origin: [Index; 2]) -> Pull<Pull<T>> {
        let (matrix, line) = (self.matrix, self.line);
        let ([height, width], [above, before]) = (matrix.by_lines(self.size), matrix.by_lines(self.halo));
        let (count, len, run) = (height + 2 * above, width + 2 * before, run_len::<T>(matrix.line_len, width));
        // An odd pitch spreads a column over the banks.
        let pitch = len | 1;
        let fill = move |b: &mut Block, out: Writer<T>, is_inside| {
            let lines = self.lines(origin, is_inside);
            let copy =
                |t: &mut Thread, i: Index, j: Index| out.send(t, i * pitch + j, lines.get(i).get(j), line);
            by_lanes(b, count * width / run, &|t, n| {
                (0..run).for_each(|k| copy(t, n / (width / run), before + n % (width / run) * run + k));
            });
            by_lanes(b, count * before, &|t, n| {
                [0, before + width].into_iter().for_each(|side| copy(t, n / before, side + n % before));
            });
        };
        let is_inside = (matrix.by_lines(origin)[1] + width).le(matrix.line_len);
        let tile = Push::<Block, T>::trusted((count * pitch).extent(), move |b, out| {
            branch(b, is_inside, |b| fill(b, out, true), |b| fill(b, out, false));
            // Nothing uses the gap, but a load can be moved ahead of the test that would have skipped it.
            by_lanes(b, count * (pitch - len), &|t, i| out.send(t, i * pitch + len, T::zeroed(), line));
        });
        self.rows(b.compute(tile).chunks_exact(pitch).map(move |line| line.take(len)))
    }

    fn store<U: Value>(
        self,
        origin: [Index; 2],
        tile: Pull<Pull<U>>,
        out: Writer<U>,
        for_each: impl FnOnce(usize, Step),
    ) {
        let ([rows, columns], [height, width]) = (self.matrix.shape(), self.size);
        let found = [tile.len(), tile.row_len()];
        if found != self.size {
            let message = format!("the program returns a tile of {found:?}, where {:?} is expected", self.size);
            return builder::refuse(Error::build(self.line, message).help("the result has no halo"));
        }
        let run = run_len::<U>(columns, width);
        for_each(height * width / run, &|t, n| {
            let (i, j) = (n / (width / run), n % (width / run) * run);
            let (row, column) = (origin[0] + i, origin[1] + j);
            t.when(row.lt(rows) & column.lt(columns), |t| {
                (0..run)
                    .for_each(|k| out.send(t, row * columns + column + k, tile.get(i).get(j + k), self.line));
            });
        });
    }
}

/// Like `for_each`, but neighbouring lanes take neighbouring steps. The plan cannot see that they should,
/// since the distance between lines is not static.
fn by_lanes(b: &mut Block, count: usize, step: Step) {
    b.distribute(count.div_ceil(WARP_SIZE).min(WARPS), |w, warp| {
        w.for_each(WARP_SIZE, |t, lane| {
            for first in (0..count).step_by(WARPS * WARP_SIZE) {
                let n = warp * WARP_SIZE + lane + first;
                t.when(n.lt(count), |t| step(t, n));
            }
        })
    });
}

/// The greatest power of two that divides `width`, and is known to divide `len`.
fn known_factor(len: Index, width: usize) -> usize {
    let len = len.id();
    1 << builder::exps(|exps| exps.range(len).zeros).min(width.trailing_zeros())
}

fn run_len<T: Value>(line_len: Index, width: usize) -> usize {
    known_factor(line_len, width).min(1 << (RUN_BYTES / size_of::<T::Host>()).max(1).ilog2())
}
