//! Push arrays: a length, and a program that is handed a writer.

use std::marker::PhantomData;
use std::panic::Location;

use obsidian_ir::tree::{ArrayId, Place, Stmt};
use obsidian_ir::{FaultKind, SourceLine};

use crate::builder::{self, Stored};
use crate::element::ids;
use crate::length::Extent;
use crate::level::expect;
use crate::pull::positive;
use crate::{Exp, IntoLength, IntoValue, Length, Level, Pull, Sequential, Thread, Value};

/// An array that is a program at level `L`, which writes each element once, in any order. One step
/// can write several elements, and joining two arrays costs nothing. It cannot be indexed until it
/// is [computed](Level::compute).
///
/// Using a push array consumes it, so its program never runs twice.
#[must_use = "a push array does nothing until it is computed or returned"]
pub struct Push<L, T, N = usize> {
    len: N,
    program: Program<L, T>,
    /// The pull array that the program only copies, if it does.
    pub(crate) pulled: Option<Pull<T, N>>,
}

struct Program<L, T> {
    /// Taken when it runs.
    closure: Option<Closure<L, T>>,
    /// Of the kernel whose expressions the closure holds.
    generation: u64,
}

type Closure<L, T> = Box<dyn FnOnce(&mut L, Writer<T>)>;

impl<L, T> Drop for Program<L, T> {
    /// Each combinator's closure owns the array before it, as deeply as the user chains them.
    fn drop(&mut self) {
        builder::grow_stack(|| drop(self.closure.take()));
    }
}

/// A push array whose length is known only at run time.
pub type DynPush<L, T> = Push<L, T, Exp<usize>>;

/// Where a push array's program sends its elements. It is a `Copy` handle.
#[derive(Clone, Copy)]
pub struct Writer<T> {
    sink: Stored,
    marker: PhantomData<*const T>,
}

type Sink<T> = Box<dyn Fn(&mut Thread, Exp<usize>, T, SourceLine)>;

impl<T: Value> Writer<T> {
    pub(crate) fn new(sink: impl Fn(&mut Thread, Exp<usize>, T, SourceLine) + 'static) -> Self {
        Self { sink: Stored::new::<Sink<T>>(Box::new(sink)), marker: PhantomData }
    }

    /// Stores into an array. `racy` is the line to blame if that array is mutable.
    pub(crate) fn into_array(array: ArrayId, racy: Option<SourceLine>) -> Self {
        Self::new(move |_, index, value, _| {
            builder::emit(Stmt::Write {
                to: Place { array, index: index.id(), line: racy },
                values: ids(value).into_vec(),
            });
        })
    }

    /// Has thread `t` write the element at `index`.
    #[track_caller]
    pub fn write(
        self,
        t: &mut Thread,
        index: impl IntoValue<Value = Exp<usize>>,
        value: impl IntoValue<Value = T>,
    ) {
        expect::<Thread>();
        self.send(t, index.into_value(), value.into_value(), Location::caller());
    }

    pub(crate) fn send(self, t: &mut Thread, index: Exp<usize>, value: T, line: SourceLine) {
        if let Some(sink) = self.sink.get::<Sink<T>>() {
            builder::grow_stack(|| sink(t, index, value, line));
        }
    }

    pub(crate) fn reindexed(self, f: impl Fn(Exp<usize>) -> Exp<usize> + 'static) -> Self {
        Self::new(move |t, index, value, line| self.send(t, f(index), value, line))
    }
}

impl<L: Level, T: Value> Push<L, T> {
    /// The array that `program` writes. It must write each of `0..len` exactly once, at indices
    /// that do not depend on data. That is proved when the kernel is built.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     Push::new(4, move |grid: &mut Grid, out| {
    ///         grid.for_each(2, |t, i| {
    ///             out.write(t, i, xs.at(i));
    ///             out.write(t, 3 - i, xs.at(i));
    ///         })
    ///     })
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[7, 8])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [7, 8, 8, 7]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn new(len: usize, program: impl FnOnce(&mut L, Writer<T>) + 'static) -> Self {
        let line = Location::caller();
        Self::trusted(len.extent(), move |level, out| {
            let id = builder::with(|builder| builder.cover());
            let claiming = Writer::new(move |t, index, value, line| {
                builder::emit(Stmt::Claim { cover: id, index: index.id(), line });
                out.send(t, index, value, line);
            });
            let (body, ()) = builder::capture(|| program(level, claiming));
            builder::emit(Stmt::Cover { id, len, line, body });
        })
    }

    /// The array of the one element that `program` gives. One thread writes it.
    #[track_caller]
    pub fn once<V: IntoValue<Value = T>>(program: impl FnOnce(&mut L) -> V + 'static) -> Self {
        let line = Location::caller();
        Self::trusted(1.extent(), move |level, out| {
            let value = program(level).into_value();
            level.single(|t| out.send(t, 0.into(), value, line));
        })
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Writes element `i` at `f(i)`, which must be a permutation that does not depend on data.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     xs.chunks_exact(3).per_block(|_, row| row.into_push().scatter(|i| (i + 1) % 3))
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [3, 1, 2]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn scatter(self, f: impl Fn(Exp<usize>) -> Exp<usize> + 'static) -> Self {
        let line = Location::caller();
        Self::new(self.len, move |level, out| {
            self.run(level, Writer::new(move |t, index, value, _| out.send(t, f(index), value, line)));
        })
    }
}

impl<L: Level, T: Value, N: Length> Push<L, T, N> {
    /// For programs that write each index once by construction.
    pub(crate) fn trusted(extent: Extent, program: impl FnOnce(&mut L, Writer<T>) + 'static) -> Self {
        let generation = builder::with(|builder| builder.generation);
        let program = Program { closure: Some(Box::new(program) as Closure<L, T>), generation };
        Self { len: N::from_extent(extent), program, pulled: None }
    }

    /// Like [`Push::new`], for any kind of length and for indices that depend on data.
    ///
    /// # Safety
    /// `program` must write each of `0..len` exactly once, and no other index.
    #[allow(unsafe_code)]
    pub unsafe fn new_unchecked(len: N, program: impl FnOnce(&mut L, Writer<T>) + 'static) -> Self {
        Self::trusted(len.extent(), program)
    }

    /// The number of elements.
    pub fn len(&self) -> N {
        self.len
    }

    #[track_caller]
    pub(crate) fn run(mut self, level: &mut L, out: Writer<T>) {
        expect::<L>();
        let is_sound = builder::with(|builder| builder.owns(self.program.generation) && !builder.has_failed());
        if let Some(closure) = self.program.closure.take().filter(|_| is_sound) {
            // Breaking out of an enclosing loop would leave elements unwritten.
            builder::within(|context| context.can_break = false, || closure(level, out));
        }
    }

    /// Runs the program, and hands `f` each element and its index in the thread that made it.
    #[track_caller]
    pub fn for_each(self, level: &mut L, f: impl Fn(&mut Thread, Exp<usize>, T) + 'static) {
        self.run(level, Writer::new(move |t, index, value, _| f(t, index, value)));
    }

    /// The array that this program writes through `adapt`'s writer.
    fn adapted<U: Value, M: Length>(
        self,
        extent: Extent,
        adapt: impl FnOnce(Writer<U>) -> Writer<T> + 'static,
    ) -> Push<L, U, M> {
        Push::trusted(extent, move |level, out| self.run(level, adapt(out)))
    }

    /// Applies `f` to every element.
    pub fn map<U: Value>(self, f: impl Fn(T) -> U + 'static) -> Push<L, U, N> {
        let extent = self.len.extent();
        self.adapted(extent, |out| Writer::new(move |t, index, value, line| out.send(t, index, f(value), line)))
    }

    /// The elements from last to first.
    pub fn rev(self) -> Self {
        let extent = self.len.extent();
        self.adapted(extent, move |out| out.reindexed(move |index| extent.len - 1 - index))
    }

    /// Undoes [`Pull::chunks_strided`] on the joined results of its chunks, each `part_len` long:
    /// of `c` parts, part `p` writes its element `j` at `p + j * c`.
    #[track_caller]
    pub fn flatten_strided(self, part_len: usize) -> Self {
        let extent = self.len.extent();
        let part_len = positive(part_len, "part's length");
        let (parts, divides) = (extent.len / part_len, (extent.len % part_len).eq(0));
        let on_device =
            builder::require(divides, FaultKind::Remainder, [extent.len, part_len.into()], Location::caller());
        let transposed = move |index: Exp<usize>| index / part_len + index % part_len * parts;
        self.adapted(extent, move |out| match on_device {
            None => out.reindexed(transposed),
            Some(condition) => {
                builder::emit(Stmt::Assert(condition));
                // The threads go on after a failure, and must still write each index once.
                out.reindexed(move |index| divides.select(transposed(index), index))
            }
        })
    }

    /// The first `count` elements, or all if there are fewer. The whole program still runs.
    pub fn take(self, count: impl IntoLength<N>) -> Self {
        let count = count.into_length().extent();
        let extent = self.len.extent().min(count);
        self.adapted(extent, move |out| {
            Writer::new(move |t, index, value, line| {
                t.when(index.lt(count.len), |t| out.send(t, index, value, line))
            })
        })
    }

    /// This array, then the other.
    #[track_caller]
    pub fn chain(self, other: impl IntoPush<L, Value = T, Length = N>) -> Self {
        let (first, other) = (self.len.extent(), other.into_push());
        Self::trusted(first.add(other.len.extent(), Location::caller()), move |level, out| {
            self.run(level, out);
            other.run(level, out.reindexed(move |index| index + first.len));
        })
    }

    /// Forgets what is known of the length.
    pub fn into_dyn(self) -> DynPush<L, T> {
        Push { len: self.len.extent().len, program: self.program, pulled: self.pulled.map(Pull::into_dyn) }
    }

    /// Asserts the length. Any other is an error.
    #[track_caller]
    pub fn into_static(self, len: usize) -> Push<L, T> {
        let (found, line) = (self.len.extent().len, Location::caller());
        let on_device = builder::require(found.eq(len), FaultKind::WrongLength, [found, len.into()], line);
        Push::trusted(len.extent(), move |level: &mut L, out| match on_device {
            None => self.run(level, out),
            Some(condition) => {
                builder::emit(Stmt::Assert(condition));
                let zeros = Pull::repeat_n(T::zeroed(), len);
                crate::sequential::branch(
                    level,
                    found.eq(len),
                    |level| self.run(level, out),
                    |level| zeros.into_push().run(level, out),
                );
            }
        })
    }
}

impl<L: Level, T: Value, N: Length, const K: usize> Push<L, [T; K], N> {
    /// The fields of each element, one after another.
    #[track_caller]
    pub fn flatten(self) -> Push<L, T, N> {
        let extent = self.len.extent().mul(K, Location::caller());
        self.adapted(extent, |out| {
            Writer::new(move |t, index, fields: [T; K], line| {
                fields.into_iter().enumerate().for_each(|(k, field)| out.send(t, index * K + k, field, line));
            })
        })
    }
}

impl<L: Level, T: Value, N: Length> Push<L, (T, T), N> {
    /// The fields of each pair, one after another.
    #[track_caller]
    pub fn flatten(self) -> Push<L, T, N> {
        self.map(|(x, y)| [x, y]).flatten()
    }
}

/// What level `L` can write out: a push array of that level, any pull array of values, or one
/// value, which makes an array of one.
#[diagnostic::on_unimplemented(
    message = "a `{L}` cannot write out a `{Self}`",
    note = "a push array runs at one level: `per_thread`, `per_warp` and `per_block` lift parts to the level above"
)]
pub trait IntoPush<L> {
    /// The type of the elements.
    type Value: Value;
    /// The kind of length.
    type Length: Length;

    /// The push array.
    fn into_push(self) -> Push<L, Self::Value, Self::Length>;
}

impl<L: Level, T: Value, N: Length> IntoPush<L> for Push<L, T, N> {
    type Value = T;
    type Length = N;

    fn into_push(self) -> Self {
        self
    }
}

impl<L: Level, T: Value, N: Length> IntoPush<L> for Pull<T, N> {
    type Value = T;
    type Length = N;

    #[track_caller]
    fn into_push(self) -> Push<L, T, N> {
        let line = Location::caller();
        let program = move |level: &mut L, out: Writer<T>| {
            level.for_each(self.len(), |t, i| out.send(t, i, self.get(i), line));
        };
        Push { pulled: Some(self), ..Push::trusted(self.extent(), program) }
    }
}

impl<L: Level, T: Value> IntoPush<L> for T {
    type Value = T;
    type Length = usize;

    #[track_caller]
    fn into_push(self) -> Push<L, T> {
        Push::once(move |_| self)
    }
}

impl<T: Value> Pull<T> {
    /// A copy in which each step moves `count` elements that lie `len / count` apart. It is an
    /// error if `count` does not divide the length.
    #[track_caller]
    pub fn into_push_strided<L: Level>(self, count: usize) -> Push<L, T> {
        let (steps, line) = (self.enumerate().chunks_strided(count), Location::caller());
        Push::trusted(self.extent(), move |level: &mut L, out| {
            level.for_each(steps.len(), |t, step| {
                t.for_each(count, |t, j| {
                    let (index, value) = steps.get(step).get(j);
                    out.send(t, index, value, line);
                });
            });
        })
    }
}
