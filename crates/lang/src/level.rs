//! The four levels, and the statements that spread work over them.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::Location;

use obsidian_ir::tree::{self, ArrayId, Stmt, Storage};
use obsidian_ir::{Error, FaultKind, SourceLine};

use crate::element::{ids, types};
use crate::length::Extent;
use crate::sequential::branch;
use crate::{Exp, IntoPush, IntoValue, Length, Pull, Push, Sequential, SharedMut, Value, Writer, builder};

/// How many items a team takes at a time from work of unknown length.
const TILE: usize = 1024;
/// The most copies of a statement that a thread's static loops are unrolled into.
const MAX_COPIES: usize = 64;
/// The most arguments that CUDA's `printf` takes.
const MAX_PRINTED: usize = 32;

pub(crate) mod sealed {
    pub trait Sealed {
        const LEVEL: obsidian_ir::tree::Level;
        fn new() -> Self;
    }
}
use sealed::Sealed;

macro_rules! levels {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub struct $name(PhantomData<*const ()>);

        impl Sealed for $name {
            const LEVEL: tree::Level = tree::Level::$name;

            fn new() -> Self {
                Self(PhantomData)
            }
        }

        impl Level for $name {}
    )*};
}

levels! {
    /// One thread.
    Thread,
    /// A team of at most 32 threads inside a block.
    Warp,
    /// The team that runs one part of the grid's work. The compiler picks how many threads it has.
    Block,
    /// The whole launch. Its blocks have no memory or barrier in common.
    Grid,
}

/// A level whose threads can compute an array together: [`Thread`], [`Warp`] or [`Block`].
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot `compute` an array",
    label = "its threads have no memory or barrier in common",
    note = "split the array and compute each chunk inside `per_block`"
)]
pub trait Team: Level {
    /// The most threads that such a team can have.
    const MAX_WIDTH: usize;
}

impl Team for Thread {
    const MAX_WIDTH: usize = 1;
}

impl Team for Warp {
    const MAX_WIDTH: usize = obsidian_ir::WARP_SIZE;
}

impl Team for Block {
    const MAX_WIDTH: usize = obsidian_ir::MAX_THREADS;
}

/// A level that is made of smaller teams: the grid of blocks, and a block of warps.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` has no smaller teams to `distribute` work over",
    note = "`for_each` spreads work over its threads"
)]
pub trait Divisible: Level {
    /// The level below.
    type Part: Team;
}

impl Divisible for Grid {
    type Part = Block;
}

impl Divisible for Block {
    type Part = Warp;
}

/// Who runs a statement. A function that takes `&mut impl Level` or `&mut impl Team` serves several.
pub trait Level: Sealed + Sized + 'static {
    /// Runs `f` for each index below `count`, spread over the level's threads in no fixed order.
    /// A thread runs them in order.
    #[track_caller]
    fn for_each(&mut self, count: impl Length, f: impl Fn(&mut Thread, Exp<usize>)) {
        expect::<Self>();
        match unrolled_count::<Self>(count.extent()) {
            Some(count) => unrolled(count, || (0..count).for_each(|index| f(&mut Thread::new(), index.into()))),
            None => spread::<Self>(count.extent(), f),
        }
    }

    /// Marks a point that the whole team reaches before any thread goes on. It costs nothing: every
    /// statement of a team already sees all those before it, since the compiler adds the barriers.
    fn sync(&mut self)
    where
        Self: Team,
    {
    }

    /// Has one thread run `f`.
    #[track_caller]
    fn single(&mut self, f: impl FnOnce(&mut Thread)) {
        let f = Cell::new(Some(f));
        self.for_each(1, |t, _| f.take().into_iter().for_each(|f| f(t)));
    }

    /// Runs `f` for each index below `count`, spread over the grid's blocks or a block's warps.
    #[track_caller]
    fn distribute(&mut self, count: impl Length, f: impl Fn(&mut Self::Part, Exp<usize>))
    where
        Self: Divisible,
    {
        deal::<Self>(count.extent(), f);
    }

    /// [`distribute`](Level::distribute) over `groups`, with [`for_each`](Level::for_each) over
    /// `count` inside. `f` gets the group, then the index.
    #[track_caller]
    fn for_each_2d(
        &mut self,
        groups: impl Length,
        count: impl Length,
        f: impl Fn(&mut Thread, Exp<usize>, Exp<usize>),
    ) where
        Self: Divisible,
    {
        self.distribute(groups, |part, group| part.for_each(count, |t, index| f(t, group, index)));
    }

    /// Works out every element once, and returns the array that reads them.
    ///
    /// The compiler chooses where they live: in registers, reached by shuffles, if it can tell who
    /// reads what, and otherwise in shared memory. It adds the barriers too. The length must be
    /// static or bounded.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     xs.chunks_exact(3).per_block(|b, row| {
    ///         // Each square is read twice, and worked out once.
    ///         let squares = b.compute(row.map(|x| x * x));
    ///         squares.zip_with(squares.rev(), |x, y| x + y)
    ///     })
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [10, 8, 10]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    fn compute<A: IntoPush<Self>>(&mut self, array: A) -> Pull<A::Value, A::Length>
    where
        Self: Team,
    {
        expect::<Self>();
        let (array, line) = (array.into_push(), Location::caller());
        let (len, is_half) = (array.len(), array.pulled.is_some_and(Pull::is_half));
        Pull::stored(fill_new_array(self, array, false, line), len).marked(is_half)
    }

    /// A mutable array of the team's own, which starts as `contents`.
    #[track_caller]
    fn shared<A: IntoPush<Self, Length = usize>>(&mut self, contents: A) -> SharedMut<A::Value>
    where
        Self: Team,
    {
        expect::<Self>();
        let contents = contents.into_push();
        let len = contents.len();
        SharedMut::new(fill_new_array(self, contents, true, Location::caller()), len)
    }

    /// A mutable array of the team's own that nothing has filled.
    ///
    /// # Safety
    /// No element is read before it is written.
    #[allow(unsafe_code)]
    #[track_caller]
    unsafe fn shared_uninit<T: Value>(&mut self, len: usize) -> SharedMut<T>
    where
        Self: Team,
    {
        self.shared(Push::<Self, T>::trusted(len.extent(), |_, _| {}))
    }

    /// Fails the launch with `message` wherever `holds` is false. The thread goes on.
    #[track_caller]
    fn assert(&mut self, holds: impl IntoValue<Value = Exp<bool>>, message: &str) {
        emit_assert(holds.into_value(), FaultKind::Assertion(message.into()), [0.into(); 2]);
    }

    /// Like [`assert`](Self::assert), with each `{}` of the message replaced by the next of one or two
    /// numbers. One that has wrapped below zero shows as negative.
    #[track_caller]
    fn assert_showing<const N: usize>(
        &mut self,
        holds: impl IntoValue<Value = Exp<bool>>,
        format: &str,
        numbers: [Exp<usize>; N],
    ) {
        const { assert!(N == 1 || N == 2, "an assertion can show one or two numbers") };
        check_format(format, N);
        emit_assert(holds.into_value(), FaultKind::Showing(format.into()), [numbers[0], numbers[N - 1]]);
    }

    /// Prints a line to standard output, with each `{}` replaced by the next scalar of `values`, which
    /// may be `()`. A team prints it once. The line appears when the host next waits for the device.
    #[track_caller]
    fn print(&mut self, format: &str, values: impl Printed) {
        let (texts, values): (Vec<String>, _) =
            (format.split("{}").map(Into::into).collect(), values.scalars());
        check_format(format, values.len());
        if values.len() > MAX_PRINTED {
            let message = format!("a line can show {MAX_PRINTED} values, not {}", values.len());
            builder::refuse(Error::build(Location::caller(), message).help("print several lines"));
        }
        self.single(|_| builder::emit(Stmt::Print { texts, values }));
    }
}

#[track_caller]
fn emit_assert(holds: Exp<bool>, kind: FaultKind, shown: [Exp<usize>; 2]) {
    builder::emit(Stmt::Assert(builder::condition(holds, kind, shown, Location::caller())));
}

#[track_caller]
fn check_format(format: &str, values: usize) {
    let places = format.matches("{}").count();
    if places != values {
        let message =
            format!("the format has {places} `{{}}` for {values} value{}", if values == 1 { "" } else { "s" });
        builder::refuse(Error::build(Location::caller(), message).help("write one `{}` for each scalar"));
    }
}

/// What [`Level::print`] shows: any element, or `()` for a line of text alone.
pub trait Printed {
    #[doc(hidden)]
    fn scalars(self) -> Vec<obsidian_ir::ExpId>;
}

impl<V: IntoValue> Printed for V {
    fn scalars(self) -> Vec<obsidian_ir::ExpId> {
        ids(self.into_value()).into_vec()
    }
}

impl Printed for () {
    fn scalars(self) -> Vec<obsidian_ir::ExpId> {
        Vec::new()
    }
}

/// The count of a loop that is short enough to unroll. Only a thread's are: that makes its indices
/// static, so its arrays can stay in registers.
pub(crate) fn unrolled_count<L: Level>(extent: Extent) -> Option<usize> {
    let copies = builder::with(|builder| builder.context.copies);
    extent
        .as_const()
        .filter(|&count| L::LEVEL == tree::Level::Thread && copies.saturating_mul(count) <= MAX_COPIES)
}

/// Runs `f` as part of a loop that is unrolled `count` times.
pub(crate) fn unrolled<R>(count: usize, f: impl FnOnce() -> R) -> R {
    builder::within(
        |context| *context = builder::Context { can_break: false, copies: context.copies * count, ..*context },
        f,
    )
}

/// Records `f` as the body of a statement that binds an index below `count`.
pub(crate) fn indexed_body<L: Level>(
    count: obsidian_ir::ExpId,
    can_break: bool,
    f: impl FnOnce(&mut L, Exp<usize>),
) -> (obsidian_ir::Var, Vec<Stmt>) {
    let index = builder::exps(|exps| exps.counter(count));
    (index, body(can_break, |level| f(level, Exp::from_id(index.exp()))).0)
}

/// Records `f` as a program of level `L`, and returns its statements instead of keeping them.
pub(crate) fn body<L: Level, R>(can_break: bool, f: impl FnOnce(&mut L) -> R) -> (Vec<Stmt>, R) {
    builder::within(
        |context| (context.level, context.can_break) = (L::LEVEL, can_break),
        || builder::capture(|| f(&mut L::new())),
    )
}

/// Refuses a statement of level `L` in the program of another. The types cannot, since the closure
/// of `per_thread` and its kin is free to borrow the level around it.
#[track_caller]
pub(crate) fn expect<L: Level>() {
    let current = builder::with(|builder| builder.context.level);
    if current != L::LEVEL {
        let message = format!("a `{:?}` is used inside the program of a `{current:?}`", L::LEVEL);
        builder::refuse(
            Error::build(Location::caller(), message).help("use the level that the closure is given"),
        );
    }
}

/// [`Level::distribute`], for a closure that consumes what it holds.
#[track_caller]
pub(crate) fn deal<L: Divisible>(extent: Extent, f: impl FnOnce(&mut L::Part, Exp<usize>)) {
    expect::<L>();
    let count = extent.len.id();
    let (part, body) = indexed_body(count, false, f);
    builder::emit(Stmt::Distribute { part, count, body });
}

/// [`Level::for_each`] without unrolling, so that `f` is recorded once.
pub(crate) fn spread<L: Level>(extent: Extent, f: impl FnOnce(&mut Thread, Exp<usize>)) {
    if L::LEVEL == tree::Level::Thread {
        return in_order(extent, false, f);
    }
    let guarded = |start: Exp<usize>, count: usize| {
        let (item, body) = indexed_body(Exp::from(count).id(), false, |t: &mut Thread, item| {
            let index = start + item;
            branch(t, index.lt(extent.len), |t| f(t, index), |_| {});
        });
        builder::emit(Stmt::ForAll { item, count, body });
    };
    match L::LEVEL {
        _ if extent.capacity == 0 => {}
        tree::Level::Grid => {
            let room = extent.room();
            deal::<Grid>(room.div_ceil(TILE), |b, tile| {
                let is_used = (tile * TILE).lt(extent.len).or(room.len.id() == extent.len.id());
                branch(b, is_used, |_| guarded(tile * TILE, TILE), |_| {});
            });
        }
        _ if extent.capacity < usize::MAX => guarded(0.into(), extent.capacity),
        _ => in_order(extent.div_ceil(TILE), false, |_: &mut L, tile| guarded(tile * TILE, TILE)),
    }
}

/// A loop of the whole level over the indices below `extent`.
pub(crate) fn in_order<L: Level>(extent: Extent, can_break: bool, f: impl FnOnce(&mut L, Exp<usize>)) {
    let count = extent.len.id();
    let (counter, body) = indexed_body(count, can_break, f);
    builder::emit(Stmt::For { counter, count, body });
}

fn fill_new_array<L: Team, T: Value, N: Length>(
    team: &mut L,
    contents: Push<L, T, N>,
    mutable: bool,
    line: SourceLine,
) -> ArrayId {
    let extent = contents.len().extent();
    if extent.capacity == usize::MAX {
        let error = Error::build(line, "cannot compute an array whose length has no static limit");
        builder::refuse(
            error.help("state one with `into_static` or `into_bounded`, or work through its `chunks`"),
        );
    }
    let storage = Storage::Team { level: L::LEVEL, len: extent.capacity, mutable };
    let array = builder::with(|builder| builder.array(storage, types::<T>(), line));
    let out = Writer::into_array(array, None);
    builder::emit(Stmt::Allocate(array));
    match contents.pulled {
        // Filling the spare capacity makes every write static, so the array can live in registers.
        Some(pull) => pull.padded(extent.capacity, T::zeroed()).into_push().run(team, out),
        None => {
            contents.run(team, out);
            if extent.as_const().is_none() {
                team.for_each(extent.capacity, |t, i| {
                    t.when(i.ge(extent.len), |t| out.send(t, i, T::zeroed(), line))
                });
            }
        }
    }
    builder::emit(Stmt::Sync(array));
    array
}
