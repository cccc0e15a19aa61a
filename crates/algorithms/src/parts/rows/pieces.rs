//! Cuts rows into pieces for teams. A few kinds of kernel serve all row lengths.

use obsidian_array::{Call, Closures};
use obsidian_lang::{
    Block, Bounded, BoundedPull, DynPull, DynPush, Element, Exp, Grid, IntoPush, Length, Level, Pull, Push,
    Team, Thread, Value, Writer,
};

use super::Matrix;
use crate::parts::strategy::{THREAD_ROW, VECTOR_BYTES};

/// The number of rows, then their length and their stride in [`Cut::unit`]s.
pub(super) type Numbers = [Exp<usize>; 3];

/// All that a kernel knows of the rows.
#[derive(Clone, Copy, Hash)]
pub(super) struct Cut {
    /// The most elements in a piece.
    pub(super) size: usize,
    /// Whether a row has several pieces.
    pub(super) is_long: bool,
    /// Whether every piece has `size` elements.
    is_exact: bool,
    is_packed: bool,
    /// It divides the length and the stride, so threads can move so many elements at once.
    unit: usize,
}

impl<'a, T: Element> Matrix<'a, T> {
    /// Pieces of at most `most` elements, which is a power of two.
    pub(super) fn cut(&self, most: usize) -> Cut {
        let size = if self.len <= THREAD_ROW { self.len } else { self.len.min(most).next_power_of_two() };
        let units = [VECTOR_BYTES / size_of::<T>().next_power_of_two(), 4];
        let divides = |&unit: &usize| unit > 0 && [self.len, self.stride].iter().all(|n| n % unit == 0);
        Cut {
            size,
            is_long: self.len > size,
            is_exact: self.len.is_multiple_of(size),
            is_packed: self.len == self.stride,
            unit: units.into_iter().find(divides).unwrap_or(1),
        }
    }

    /// Starts a launch whose builder can make the [`Pieces`].
    #[track_caller]
    pub(super) fn call<K: std::hash::Hash, C: Closures>(
        self,
        name: &'static str,
        (cut, key): (Cut, K),
        closures: C,
    ) -> Call<'a, T, (Cut, K), C, [usize; 3]> {
        let numbers = self.numbers(cut);
        self.xs.call(name, (cut, key)).vectors_of(cut.unit).closures(closures).arguments(numbers)
    }

    pub(super) fn numbers(&self, cut: Cut) -> [usize; 3] {
        [self.count, self.len / cut.unit, self.stride / cut.unit]
    }
}

/// Rows inside a kernel.
#[derive(Clone, Copy)]
pub(super) struct Pieces<T> {
    xs: DynPull<T>,
    cut: Cut,
    rows: Exp<usize>,
    len: Exp<usize>,
    stride: Exp<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Piece<T> {
    pub(super) xs: BoundedPull<T>,
    pub(super) row: Exp<usize>,
    /// The index in its row of its first element.
    pub(super) first: Exp<usize>,
}

impl<T: Value> Piece<T> {
    /// Applies `f` to each element, after its index in the row.
    pub(super) fn lifted<V: Value>(self, f: std::rc::Rc<dyn Fn(Exp<usize>, T) -> V>) -> BoundedPull<V> {
        self.xs.enumerate().map(move |(i, x)| f(self.first + i, x))
    }
}

/// A program that a thread or a block can run on a piece.
pub(super) trait Program<T>: 'static {
    type Result: Value;

    /// It gives as many elements as the piece can have.
    fn run(&self, team: &mut impl Team, piece: Piece<T>) -> Pull<Self::Result>;
}

impl<T: Value> Pieces<T> {
    pub(super) fn new(xs: DynPull<T>, cut: Cut, numbers: Numbers) -> Self {
        let [rows, len, stride] = numbers.map(|number| number.min(obsidian_ir::MAX_LEN as usize));
        let len = if cut.is_exact && !cut.is_long { cut.size.into() } else { len * cut.unit };
        Self { xs, cut, rows, len, stride: if cut.is_packed { len } else { stride * cut.unit } }
    }

    fn per_row(self) -> Exp<usize> {
        if self.cut.is_long { self.len.div_ceil(self.cut.size).max(1) } else { 1.into() }
    }

    pub(super) fn count(self) -> Exp<usize> {
        self.rows * self.per_row()
    }

    pub(super) fn get(self, number: Exp<usize>) -> Piece<T> {
        self.piece(number, self.cut.is_exact)
    }

    /// A piece that is known to be full.
    pub(super) fn full(self, number: Exp<usize>) -> Piece<T> {
        self.piece(number, true)
    }

    fn piece(self, number: Exp<usize>, is_exact: bool) -> Piece<T> {
        let size = self.cut.size;
        let row = number / self.per_row();
        let first = (number - row * self.per_row()) * size;
        let len = Bounded::new(if is_exact { size.into() } else { self.len - first }, size);
        let start = self.start(number, self.stride, self.cut.is_packed);
        Piece { xs: self.xs.skip(start).padded(len, T::zeroed()), row, first }
    }

    /// Where a piece begins, among rows that lie `stride` apart.
    fn start(self, number: Exp<usize>, stride: Exp<usize>, is_packed: bool) -> Exp<usize> {
        if self.cut.is_exact && is_packed {
            return number * self.cut.size;
        }
        let row = number / self.per_row();
        row * stride + (number - row * self.per_row()) * self.cut.size
    }

    /// Runs a program that gives one value on each piece.
    pub(super) fn each<R: Value>(
        self,
        by_thread: impl Fn(&mut Thread, Piece<T>) -> R,
        by_block: impl Fn(&mut Block, Piece<T>) -> R,
    ) -> DynPush<Grid, R> {
        let numbers = Pull::range(self.count());
        match self.cut.size <= THREAD_ROW {
            true => numbers.per_thread(|t, number| by_thread(t, self.get(number))),
            false => numbers.per_block(|b, number| by_block(b, self.get(number))),
        }
    }

    /// The packed rows that `program` makes.
    pub(super) fn map<P: Program<T>>(self, program: P) -> DynPush<Grid, P::Result> {
        if self.cut.size <= THREAD_ROW && !self.cut.is_long {
            return Pull::range(self.count()).per_thread(|t, number| program.run(t, self.get(number)));
        }
        self.join(move |grid, write| {
            grid.distribute(self.count(), |b, number| {
                let results = program.run(b, self.get(number));
                write(b, number, results);
            })
        })
    }

    /// The packed rows that `program` makes. It hands the results for each piece to its second
    /// argument, once.
    #[allow(unsafe_code)]
    pub(super) fn join<R: Value>(
        self,
        program: impl FnOnce(&mut Grid, &dyn Fn(&mut Block, Exp<usize>, Pull<R>)) + 'static,
    ) -> DynPush<Grid, R> {
        let run = move |grid: &mut Grid, out: Writer<R>| {
            program(grid, &|b, number, results| {
                let (start, len) = (self.start(number, self.len, true), self.get(number).xs.len().get());
                let results = results.into_bounded(self.cut.size).take(Bounded::new(len, self.cut.size));
                results.into_push().for_each(b, move |t, i, x| out.write(t, start + i, x));
            });
        };
        // SAFETY: the pieces follow one another, and fill the packed rows.
        unsafe { Push::new_unchecked(self.rows * self.len, run) }
    }
}
