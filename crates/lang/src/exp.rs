//! Scalar expressions: the handle, comparisons, choice and casts.

use std::fmt;
use std::marker::PhantomData;

use obsidian_ir::{BinOp, Condition, ExpId, Node, Ty, UnOp};

use crate::builder::Builder;
use crate::element::{from_fields, ids};
use crate::{IntoValue, Number, Primitive, Value, builder};

/// A scalar that the device will compute.
///
/// It is a `Copy` handle into the kernel being built. Operators take another `Exp` or a host
/// number, on either side. Integers wrap, and dividing one by zero fails the launch. Rust's `==`
/// and `<` must return a `bool`, so comparisons are methods: [`eq`](Exp::eq), [`lt`](Exp::lt).
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.map(|x| (2 * x + 1).cast::<u8>()))?;
/// # let gpu = Device::auto()?;
/// let xs = gpu.upload(&[0, 3, 200])?;
/// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [1, 7, 145]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Exp<T> {
    handle: Handle,
    /// The pointer keeps a handle on the thread whose builder it points into.
    marker: PhantomData<*const T>,
}

/// An [`Exp`] with no type. Each method reaches the builder once, since every traced operation uses them.
#[derive(Clone, Copy)]
struct Handle {
    id: ExpId,
    generation: u64,
}

impl Handle {
    fn new(id: ExpId) -> Self {
        Self { id, generation: builder::with(|builder| builder.generation) }
    }

    fn id(self, ty: Ty) -> ExpId {
        builder::with(|builder| self.id_in(builder, ty))
    }

    fn id_in(self, builder: &mut Builder, ty: Ty) -> ExpId {
        if builder.owns(self.generation) { self.id } else { builder.program.exps.constant(ty, 0) }
    }

    fn of(node: Node) -> Self {
        builder::with(|builder| Self { id: builder.program.exps.add(node), generation: builder.generation })
    }

    fn binary(op: BinOp, left: (Self, Ty), right: (Self, Ty)) -> Self {
        builder::with(|builder| {
            let (left, right) = (left.0.id_in(builder, left.1), right.0.id_in(builder, right.1));
            Self { id: builder.program.exps.binary(op, left, right), generation: builder.generation }
        })
    }
}

impl<T: Primitive> Exp<T> {
    pub(crate) fn from_id(id: ExpId) -> Self {
        Self::from_handle(Handle::new(id))
    }

    fn from_handle(handle: Handle) -> Self {
        Self { handle, marker: PhantomData }
    }

    pub(crate) fn id(self) -> ExpId {
        self.handle.id(T::TY)
    }

    pub(crate) fn from_node(node: Node) -> Self {
        Self::from_handle(Handle::of(node))
    }

    pub(crate) fn unary<U: Primitive>(self, op: UnOp) -> Exp<U> {
        Exp::from_node(Node::Unary(op, self.id()))
    }

    pub(crate) fn binary<U: Primitive, V: Primitive>(self, op: BinOp, other: Exp<V>) -> Exp<U> {
        Exp::from_handle(Handle::binary(op, (self.handle, T::TY), (other.handle, V::TY)))
    }

    /// The same value; using it checks the condition, if there is one.
    pub(crate) fn checked(self, condition: impl Into<Option<Condition>>) -> Self {
        condition.into().map_or(self, |condition| Self::from_node(Node::Check { condition, value: self.id() }))
    }

    /// The value, if it is known while the kernel is built.
    pub fn as_const(self) -> Option<T> {
        let id = self.id();
        builder::exps(|exps| exps.as_const(id)).map(T::from_word)
    }

    /// `self == other`. NaN equals nothing.
    pub fn eq(self, other: impl IntoValue<Value = Self>) -> Exp<bool> {
        self.binary(BinOp::Eq, other.into_value())
    }

    /// `self != other`.
    pub fn ne(self, other: impl IntoValue<Value = Self>) -> Exp<bool> {
        self.binary(BinOp::Ne, other.into_value())
    }

    /// `self < other`.
    pub fn lt(self, other: impl IntoValue<Value = Self>) -> Exp<bool> {
        self.binary(BinOp::Lt, other.into_value())
    }

    /// `self <= other`.
    pub fn le(self, other: impl IntoValue<Value = Self>) -> Exp<bool> {
        self.binary(BinOp::Le, other.into_value())
    }

    /// `self > other`.
    pub fn gt(self, other: impl IntoValue<Value = Self>) -> Exp<bool> {
        other.into_value().lt(self)
    }

    /// `self >= other`.
    pub fn ge(self, other: impl IntoValue<Value = Self>) -> Exp<bool> {
        other.into_value().le(self)
    }

    /// The lesser of two. It skips NaN, as Rust's does, and takes -0 to be less than +0.
    pub fn min(self, other: impl IntoValue<Value = Self>) -> Self {
        self.binary(BinOp::Min, other.into_value())
    }

    /// The greater of two. It skips NaN, as Rust's does, and takes -0 to be less than +0.
    pub fn max(self, other: impl IntoValue<Value = Self>) -> Self {
        self.binary(BinOp::Max, other.into_value())
    }

    /// `self.max(low).min(high)`.
    pub fn clamp(self, low: impl IntoValue<Value = Self>, high: impl IntoValue<Value = Self>) -> Self {
        self.max(low).min(high)
    }

    /// Rust's `as`: integers truncate or extend, and a float saturates to an integer, with NaN
    /// giving 0. `f16` and `bf16` convert through `f32`.
    pub fn cast<U: Number>(self) -> Exp<U> {
        Exp::from_node(Node::Cast(U::TY, self.id()))
    }
}

impl Exp<bool> {
    /// `if self { then } else { otherwise }`, on any element. A read out of range or a division by
    /// zero on the side that is not chosen is no error.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| xs.map(|x| x.eq(0).select(0, 12 / x)))?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[4, 0])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [3, 0]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    pub fn select<A: IntoValue>(self, then: A, otherwise: impl IntoValue<Value = A::Value>) -> A::Value {
        let (condition, then, otherwise) = (self.id(), ids(then.into_value()), ids(otherwise.into_value()));
        from_fields(|field, _| builder::exps(|exps| exps.select(condition, then[field], otherwise[field])))
    }

    /// `self && other`: a failure in `other` counts only where `self` holds.
    pub fn and(self, other: impl IntoValue<Value = Self>) -> Self {
        self.select(other, false)
    }

    /// `self || other`: a failure in `other` counts only where `self` does not hold.
    pub fn or(self, other: impl IntoValue<Value = Self>) -> Self {
        self.select(true, other)
    }
}

/// Whether `f` makes a check, as an integer division does. If not, nobody can tell whether it has
/// been applied to padding.
pub fn can_fail<A: Value, R: Value>(f: impl FnOnce(A) -> R) -> bool {
    let result = ids(f(any_value()));
    builder::exps(|exps| result.into_iter().any(|field| exps.has_check(field)))
}

/// Whether `f(x, y)` and `f(y, x)` are the same expression, as they are for `+` and `max`.
pub fn commutes<A: Value, R: Value>(f: impl Fn(A, A) -> R) -> bool {
    let (x, y) = any_value();
    ids(f(x, y)) == ids(f(y, x))
}

pub(crate) fn any_value<V: Value>() -> V {
    from_fields(|_, ty| builder::exps(|exps| exps.var(ty).exp()))
}

impl<T: Primitive> From<T> for Exp<T> {
    fn from(value: T) -> Self {
        Self::from_node(Node::Const(T::TY, value.to_word()))
    }
}

impl<T: Primitive> fmt::Debug for Exp<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Exp<{}>#{}", T::TY, self.handle.id.index())
    }
}
