//! Pull arrays: a length, and a function from index to element.

mod chunks;
mod zip;

use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::Location;

use obsidian_ir::tree::ArrayId;
use obsidian_ir::{ExpId, FaultKind, Node, SourceLine};
use rustc_hash::FxHashMap;

pub(crate) use self::chunks::positive;
use crate::builder::{self, Stored};
use crate::element::from_fields;
use crate::length::Extent;
use crate::{Bounded, Exp, IntoLength, IntoValue, Item, Length, Value};

/// An array that is a function from index to element. Nothing is stored, so operations fuse, and
/// an element is worked out again wherever it is read, until the array is
/// [computed](crate::Level::compute).
///
/// It is a `Copy` handle. `N` is its kind of [`Length`]. Closures run after the call that takes
/// them has returned, so those that capture anything need `move`.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.map(|x| x * 10).rev().skip(1))?;
/// # let gpu = Device::auto()?;
/// let xs = gpu.upload(&[1, 2, 3])?;
/// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [20, 10]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "a pull array does nothing until it is computed or returned"]
pub struct Pull<T, N = usize> {
    len: N,
    source: Stored,
    /// Whether this is one part of an array that was split in two. Zipping it must lose nothing.
    is_half: bool,
    marker: PhantomData<*const T>,
}

/// A pull array whose length is known only at run time.
pub type DynPull<T> = Pull<T, Exp<usize>>;

/// A pull array with a run-time length under a static capacity.
pub type BoundedPull<T> = Pull<T, Bounded>;

struct Source<T> {
    element: Box<dyn Fn(Exp<usize>) -> T>,
    /// Without this, an array that reads its source twice would double the work at each stage.
    read: RefCell<FxHashMap<ExpId, T>>,
    line: SourceLine,
}

impl<T: Item, N: Length> Pull<T, N> {
    /// The array whose element `i` is `f(i)`.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     Pull::from_fn(3, move |i| xs.at(i * i))
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[10, 11, 12, 13, 14])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [10, 11, 14]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn from_fn(len: N, f: impl Fn(Exp<usize>) -> T + 'static) -> Self {
        let source = Source { element: Box::new(f), read: RefCell::default(), line: Location::caller() };
        Self { len, source: Stored::new(source), is_half: false, marker: PhantomData }
    }

    #[track_caller]
    pub(crate) fn from_extent(extent: Extent, f: impl Fn(Exp<usize>) -> T + 'static) -> Self {
        Self::from_fn(N::from_extent(extent), f)
    }

    /// The number of elements.
    pub fn len(self) -> N {
        self.len
    }

    pub(crate) fn extent(self) -> Extent {
        self.len.extent()
    }

    fn resized<M: Length>(self, extent: Extent) -> Pull<T, M> {
        Pull { len: M::from_extent(extent), source: self.source, is_half: false, marker: PhantomData }
    }

    /// The element at an index that the caller knows to be in range.
    pub(crate) fn get(self, index: Exp<usize>) -> T {
        let Some(source) = self.source.get::<Source<T>>() else { return T::placeholder() };
        let key = index.id();
        if let Some(&element) = source.read.borrow().get(&key) {
            return element;
        }
        if !builder::with(|builder| builder.step(source.line)) {
            return T::placeholder();
        }
        let element = builder::grow_stack(|| (source.element)(index));
        source.read.borrow_mut().insert(key, element);
        element
    }

    /// The element at `index`. An index out of range is refused when the kernel is built or, if it
    /// depends on data, fails the launch.
    #[track_caller]
    pub fn at(self, index: impl IntoValue<Value = Exp<usize>>) -> T {
        self.get_checked(index.into_value(), Location::caller())
    }

    fn get_checked(self, index: Exp<usize>, line: SourceLine) -> T {
        let len = self.extent().len;
        let in_range = builder::condition(index.lt(len), FaultKind::OutOfRange, [index, len], line);
        self.get(index.checked(in_range))
    }

    /// The first element. An empty array is an error.
    #[track_caller]
    pub fn first(self) -> T {
        self.get_unless_empty(0.into())
    }

    /// The last element. An empty array is an error.
    #[track_caller]
    pub fn last(self) -> T {
        self.get_unless_empty(self.extent().len - 1)
    }

    #[track_caller]
    fn get_unless_empty(self, index: Exp<usize>) -> T {
        let has_elements = self.extent().len.ne(0);
        self.get(index.checked(builder::condition(
            has_elements,
            FaultKind::Empty,
            [0.into(); 2],
            Location::caller(),
        )))
    }

    /// Applies `f` to every element.
    #[track_caller]
    pub fn map<U: Item>(self, f: impl Fn(T) -> U + 'static) -> Pull<U, N> {
        Pull { is_half: self.is_half, ..Pull::from_fn(self.len, move |i| f(self.get(i))) }
    }

    /// Pairs each element with its index.
    #[track_caller]
    pub fn enumerate(self) -> Pull<(Exp<usize>, T), N> {
        Pull { is_half: self.is_half, ..Pull::from_fn(self.len, move |i| (i, self.get(i))) }
    }

    /// The array of the same length whose element `i` is `self.at(f(i))`.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.gather(|i| i ^ 1))?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [2, 1, 4, 3]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn gather(self, f: impl Fn(Exp<usize>) -> Exp<usize> + 'static) -> Self {
        Self { is_half: self.is_half, ..self.select(Pull::range(self.len).map(f)) }
    }

    /// The elements at `indices`, each checked as by [`at`](Pull::at).
    #[track_caller]
    pub fn select<M: Length>(self, indices: Pull<Exp<usize>, M>) -> Pull<T, M> {
        let line = Location::caller();
        indices.map(move |index| self.get_checked(index, line))
    }

    /// The elements from last to first.
    #[track_caller]
    pub fn rev(self) -> Self {
        Self { is_half: self.is_half, ..Self::from_fn(self.len, move |i| self.get(self.extent().len - 1 - i)) }
    }

    /// The first `count` elements, or all if there are fewer.
    pub fn take(self, count: impl IntoLength<N>) -> Self {
        self.resized(self.extent().min(count.into_length().extent()))
    }

    /// All but the first `count` elements, or none if there are fewer.
    #[track_caller]
    pub fn skip(self, count: impl IntoLength<N>) -> Self {
        let count = count.into_length().extent();
        Self::from_extent(self.extent().saturating_sub(count), move |i| self.get(i + count.len))
    }

    /// The first element and every `step`th after it.
    #[track_caller]
    pub fn step_by(self, step: usize) -> Self {
        let step = positive(step, "step");
        Self::from_extent(self.extent().div_ceil(step), move |i| self.get(i * step))
    }

    /// `(self.take(mid), self.skip(mid))`. It is an error if `mid` is past the end.
    #[track_caller]
    pub fn split_at(self, mid: impl IntoLength<N>) -> (Self, Self) {
        let (mid, len) = (mid.into_length().extent(), self.extent().len);
        let mid = mid.requiring(mid.len.le(len), FaultKind::SplitPastEnd, [mid.len, len], Location::caller());
        (self.take(N::from_extent(mid)), self.skip(N::from_extent(mid)))
    }

    /// The two halves. An odd element goes to the second, and then zipping them is an error.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     let (lo, hi) = xs.halve();
    ///     hi.chain(lo)
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4, 5])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [3, 4, 5, 1, 2]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    pub fn halve(self) -> (Self, Self) {
        let mid = self.extent().div(2);
        let high = Self::from_extent(self.extent().div_ceil(2), move |i| self.get(i + mid.len));
        halves(self.resized(mid), high)
    }

    /// The elements at even indices.
    #[track_caller]
    pub fn evens(self) -> Self {
        Self { is_half: true, ..self.step_by(2) }
    }

    /// The elements at odd indices.
    #[track_caller]
    pub fn odds(self) -> Self {
        Self { is_half: true, ..self.skip(1).step_by(2) }
    }

    /// `(self.evens(), self.odds())`. If the length is odd, zipping them is an error.
    #[track_caller]
    pub fn deinterleave(self) -> (Self, Self) {
        (self.evens(), self.odds())
    }

    /// Forgets what is known of the length.
    pub fn into_dyn(self) -> DynPull<T> {
        Pull { is_half: self.is_half, ..self.resized(self.extent()) }
    }

    /// Asserts the length. Any other is an error.
    #[track_caller]
    pub fn into_static(self, len: usize) -> Pull<T> {
        let found = self.extent().len;
        let check =
            builder::require(found.eq(len), FaultKind::WrongLength, [found, len.into()], Location::caller());
        Pull::from_fn(len, move |i| self.get(i.checked(check)))
    }

    /// Asserts a limit on the length. A greater length is an error.
    #[track_caller]
    pub fn into_bounded(self, capacity: usize) -> BoundedPull<T> {
        let (extent, line) = (self.extent(), Location::caller());
        let shown = [extent.len, capacity.into()];
        let checked = extent.requiring(extent.len.le(capacity), FaultKind::OverCapacity, shown, line);
        self.resized(Bounded::new(checked.len, capacity).extent())
    }
}

fn halves<T, N>(low: Pull<T, N>, high: Pull<T, N>) -> (Pull<T, N>, Pull<T, N>) {
    (Pull { is_half: true, ..low }, Pull { is_half: true, ..high })
}

impl<T: Item> Pull<T> {
    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Folds the elements from the left as one expression, and returns the result as an array of
    /// one. An empty array is an error.
    #[track_caller]
    pub fn reduce_unrolled(self, f: impl Fn(T, T) -> T + 'static) -> Self {
        let first = self.first();
        Self::from_fn(1, move |_| {
            let indices = (1..self.len).take_while(|_| builder::with(|builder| !builder.has_failed()));
            indices.fold(first, |folded, i| f(folded, self.get(i.into())))
        })
    }
}

impl<T: Value> Pull<T> {
    /// The array of one element.
    #[track_caller]
    pub fn once(value: impl IntoValue<Value = T>) -> Self {
        Self::repeat_n(value, 1)
    }
}

impl<N: Length> Pull<Exp<usize>, N> {
    /// The array `0, 1, .., len - 1`.
    #[track_caller]
    pub fn range(len: N) -> Self {
        Self::from_fn(len, |i| i)
    }
}

impl<T: Value, N: Length> Pull<T, N> {
    /// The array of `len` copies of `value`.
    #[track_caller]
    pub fn repeat_n(value: impl IntoValue<Value = T>, len: N) -> Self {
        let value = value.into_value();
        Self::from_fn(len, move |_| value)
    }

    /// This array, then the other. Each read costs a select; [`Push::chain`](crate::Push::chain)
    /// costs none.
    #[track_caller]
    pub fn chain(self, other: Self) -> Self {
        let first = self.extent();
        Self::from_extent(first.add(other.extent(), Location::caller()), move |i| {
            let in_first = i.lt(first.len);
            match in_first.as_const() {
                Some(true) => self.get(i),
                Some(false) => other.get(i - first.len),
                None => in_first.select(self.get(i), other.get(i - first.len)),
            }
        })
    }

    /// The array of `len` elements that starts as this one does, and goes on with `fill`.
    #[track_caller]
    pub fn padded<M: Length>(self, len: M, fill: impl IntoValue<Value = T>) -> Pull<T, M> {
        let fill = fill.into_value();
        Pull::from_fn(len, move |i| i.lt(self.extent().len).select(self.get(i), fill))
    }

    /// Reads an input or a computed array.
    #[track_caller]
    pub(crate) fn stored(array: ArrayId, len: N) -> Self {
        Self::from_fn(len, move |index| {
            let index = index.id();
            from_fields(|field, ty| {
                builder::exps(|exps| exps.add(Node::Read { array, field: field as u32, ty, index }))
            })
        })
    }

    /// The same array, as one half of a split if `is_half`.
    pub(crate) fn marked(self, is_half: bool) -> Self {
        Self { is_half, ..self }
    }

    pub(crate) fn is_half(self) -> bool {
        self.is_half
    }
}

impl<T: Item, N: Length> Item for Pull<T, N> {
    fn placeholder() -> Self {
        // Not empty, so that a recursion down to one element ends.
        Self::from_fn(1.into_length(), |_| T::placeholder())
    }
}
