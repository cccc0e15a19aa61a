//! Arrays that are read and written in place, and atomics.

use std::marker::PhantomData;
use std::panic::Location;

use half::{bf16, f16};
use obsidian_ir::tree::{ArrayId, Place, Stmt};
use obsidian_ir::{AtomicOp, FaultKind};

use crate::builder::{self, Stored};
use crate::element::{from_fields, ids};
use crate::level::expect;
use crate::{
    Exp, Integer, IntoPush, IntoValue, Length, Level, Number, Pull, Push, Team, Thread, Value, Writer,
};

/// An array that can be changed. It is a `Copy` handle.
///
/// A team's statements see the changes of those before them. Within one `for_each`, or between
/// blocks, a `store` must be provably to an element that nobody else touches, or the kernel is
/// refused. Atomics need no proof. An index out of range fails the launch.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// let kernel = Kernel::new("example", |xs: DynPull<Exp<usize>>| {
///     Push::one_block(|b| {
///         let counts = b.shared(Pull::repeat_n(0u32, 3));
///         b.for_each(xs.len(), |t, i| _ = counts.fetch_add(t, xs.at(i), 1));
///         counts.snapshot(b)
///     })
/// })?;
/// # let gpu = Device::auto()?;
/// let xs = gpu.upload(&[2, 0, 2])?;
/// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [1, 0, 2]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Mutable<T, N> {
    array: Stored,
    len: N,
    is_checked: bool,
    marker: PhantomData<*const T>,
}

/// A team's mutable array, from [`Level::shared`].
pub type SharedMut<T> = Mutable<T, usize>;

/// A kernel's parameter that is read and written in place.
pub type GlobalMut<T> = Mutable<T, Exp<usize>>;

/// A type with atomic addition: any float, or an integer of 32 or 64 bits.
pub trait AtomicAdd: Number {}

/// A type with an atomic compare-and-swap: an integer of 16 bits or more.
pub trait AtomicCompare: Integer {}

/// A type with atomic addition and exchange: an integer or a float of 32 or 64 bits.
pub trait AtomicNumber: AtomicAdd {}

/// A type with every atomic operation: an integer of 32 or 64 bits.
pub trait AtomicInteger: AtomicNumber + AtomicCompare {}

macro_rules! implement {
    ($trait:ident: $($type:ty),*) => { $(impl $trait for $type {})* };
}
implement!(AtomicAdd: u32, u64, usize, i32, i64, isize, f16, bf16, f32, f64);
implement!(AtomicCompare: u16, u32, u64, usize, i16, i32, i64, isize);
implement!(AtomicNumber: u32, u64, usize, i32, i64, isize, f32, f64);
implement!(AtomicInteger: u32, u64, usize, i32, i64, isize);

impl<T: Value, N: Length> Mutable<T, N> {
    pub(crate) fn new(array: ArrayId, len: N) -> Self {
        Self { array: Stored::new(array), len, is_checked: true, marker: PhantomData }
    }

    /// The number of elements.
    pub fn len(self) -> N {
        self.len
    }

    /// Once the kernel is refused no statement is kept, so any array will do.
    fn id(self) -> ArrayId {
        self.array.get().map_or(ArrayId(0), |array| *array)
    }

    #[track_caller]
    fn place(self, index: impl IntoValue<Value = Exp<usize>>) -> Place {
        expect::<Thread>();
        let (index, len, line) = (index.into_value(), self.len.extent().len, Location::caller());
        if !self.is_checked {
            return Place { array: self.id(), index: index.id(), line: None };
        }
        let in_range = builder::condition(index.lt(len), FaultKind::OutOfRange, [index, len], line);
        Place { array: self.id(), index: index.checked(in_range).id(), line: Some(line) }
    }

    /// The element as it is now.
    #[track_caller]
    pub fn load(self, _: &mut Thread, index: impl IntoValue<Value = Exp<usize>>) -> T {
        load(self.place(index))
    }

    /// Changes an element.
    #[track_caller]
    pub fn store(
        self,
        _: &mut Thread,
        index: impl IntoValue<Value = Exp<usize>>,
        value: impl IntoValue<Value = T>,
    ) {
        builder::emit(Stmt::Write { to: self.place(index), values: ids(value.into_value()).into_vec() });
    }

    /// A way to store at indices that depend on data, with no proof and no check.
    ///
    /// # Safety
    /// Every index is in range. Nobody else touches that element within the same `for_each`, or from
    /// another block.
    #[allow(unsafe_code)]
    pub unsafe fn writer_unchecked(self) -> Writer<T> {
        Writer::into_array(self.id(), None)
    }

    /// The same array, whose loads, stores and atomics get no proof and no check.
    ///
    /// # Safety
    /// Every index is in range. Within one `for_each`, or between blocks, an element that is stored is
    /// touched by nobody else, and one that atomics change is not loaded.
    #[allow(unsafe_code)]
    pub unsafe fn unchecked(self) -> Self {
        Self { is_checked: false, ..self }
    }

    /// Overwrites the whole array with one of the same length.
    #[track_caller]
    pub fn assign<L: Level>(self, level: &mut L, contents: impl IntoPush<L, Value = T>) {
        let (contents, line) = (contents.into_push(), Location::caller());
        let (found, len) = (contents.len().extent().len, self.len.extent().len);
        if let Some(condition) = builder::require(found.eq(len), FaultKind::WrongLength, [found, len], line) {
            builder::emit(Stmt::Assert(condition));
        }
        contents.run(level, Writer::into_array(self.id(), Some(line)));
    }
}

pub(crate) fn load<T: Value>(from: Place) -> T {
    let mut into = Vec::new();
    let value = from_fields(|field, ty| {
        into.push(builder::exps(|exps| exps.var(ty)));
        into[field].exp()
    });
    builder::emit(Stmt::Load { into, from });
    value
}

impl<T: Value> SharedMut<T> {
    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// A copy of the array as it is now. Later changes do not show in it.
    #[track_caller]
    pub fn snapshot<L: Team>(self, team: &mut L) -> Pull<T> {
        let line = Location::caller();
        team.compute(Push::<L, T>::trusted(self.len.extent(), move |team, out| {
            team.for_each(self.len, |t, i| {
                out.send(t, i, load(Place { array: self.id(), index: i.id(), line: Some(line) }), line)
            });
        }))
    }
}

macro_rules! atomics {
    ($($(#[$doc:meta])* $name:ident: $op:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(
            self,
            _: &mut Thread,
            index: impl IntoValue<Value = Exp<usize>>,
            value: impl IntoValue<Value = Exp<T>>,
        ) -> Exp<T> {
            atomic(AtomicOp::$op, self.place(index), &[value.into_value()])
        }
    )*};
}

pub(crate) fn atomic<T: Number>(op: AtomicOp, at: Place, operands: &[Exp<T>]) -> Exp<T> {
    let old = builder::exps(|exps| exps.var(T::TY));
    builder::emit(Stmt::Atomic {
        old,
        op,
        at,
        operands: operands.iter().map(|operand| operand.id()).collect(),
    });
    Exp::from_id(old.exp())
}

/// Every atomic returns the old value, and orders no other access.
impl<T: AtomicAdd, N: Length> Mutable<Exp<T>, N> {
    atomics! {
        /// Adds to an element. Floats add in no fixed order, so their sums do not repeat exactly.
        fetch_add: Add,
    }

    /// Subtracts from an element.
    #[track_caller]
    pub fn fetch_sub(
        self,
        t: &mut Thread,
        index: impl IntoValue<Value = Exp<usize>>,
        value: impl IntoValue<Value = Exp<T>>,
    ) -> Exp<T> {
        self.fetch_add(t, index, value.into_value().unary::<T>(obsidian_ir::UnOp::Neg))
    }
}

impl<T: AtomicNumber, N: Length> Mutable<Exp<T>, N> {
    atomics! {
        /// Replaces an element.
        swap: Swap,
    }
}

impl<T: AtomicInteger, N: Length> Mutable<Exp<T>, N> {
    atomics! {
        /// Keeps the lesser of an element and `value`.
        fetch_min: Min,
        /// Keeps the greater of an element and `value`.
        fetch_max: Max,
        /// Keeps the bits that an element and `value` both have.
        fetch_and: And,
        /// Sets the bits of `value` in an element.
        fetch_or: Or,
        /// Flips the bits of `value` in an element.
        fetch_xor: Xor,
    }
}

impl<T: AtomicCompare, N: Length> Mutable<Exp<T>, N> {
    /// Replaces an element by `new` if it equals `current`.
    #[track_caller]
    pub fn compare_and_swap(
        self,
        _: &mut Thread,
        index: impl IntoValue<Value = Exp<usize>>,
        current: impl IntoValue<Value = Exp<T>>,
        new: impl IntoValue<Value = Exp<T>>,
    ) -> Exp<T> {
        atomic(AtomicOp::CompareSwap, self.place(index), &[current.into_value(), new.into_value()])
    }
}

impl<T: AtomicInteger, N: Length> Mutable<Exp<T>, N>
where
    Exp<T>: Value<Host = u32>,
{
    atomics! {
        /// Adds 1 to an element, or sets it to 0 if it has reached `value`.
        fetch_increment: Increment,
        /// Subtracts 1 from an element, or sets it to `value` if it is 0 or greater than that.
        fetch_decrement: Decrement,
    }
}
