//! What arrays hold: a host type such as `(u32, f32)`, and its traced twin `(Exp<u32>, Exp<f32>)`.

use std::borrow::Cow;
use std::mem::offset_of;

use obsidian_ir::{BinOp, ExpId, Field, Node, Record, Result, Ty};
use smallvec::SmallVec;

use crate::{Exp, Primitive, builder};

/// A host type that a device array can hold: a scalar, or a tuple, fixed array or
/// `#[derive(Element)]` struct of elements.
#[diagnostic::on_unimplemented(
    message = "a device array cannot hold a `{Self}`",
    note = "an element is a `bool`, a number of up to 64 bits, or a tuple, fixed array or `#[derive(Element)]` struct of elements"
)]
pub trait Element: Copy + Send + Sync + 'static {
    /// The same shape with an [`Exp`] for each scalar.
    type Traced: Value<Host = Self>;

    /// Lists the scalars of an element that starts at `offset`.
    #[doc(hidden)]
    fn fields(offset: usize, fields: &mut Vec<Field>);
    #[doc(hidden)]
    fn to_words(self, put: &mut impl FnMut(u64));
    #[doc(hidden)]
    fn from_words(next: &mut impl FnMut() -> u64) -> Self;

    #[doc(hidden)]
    fn record() -> Record {
        const { assert!(size_of::<Self>() > 0, "an element needs at least one scalar") };
        let mut fields = Vec::new();
        Self::fields(0, &mut fields);
        Record { size: size_of::<Self>(), fields }
    }

    /// Goes field by field, since padding must not be read.
    #[doc(hidden)]
    fn to_bytes(elements: &[Self]) -> Cow<'_, [u8]> {
        let record = Self::record();
        let mut bytes = vec![0; size_of_val(elements)];
        let mut places = places(&record, elements.len());
        for element in elements {
            element.to_words(&mut |word| {
                let place = places.next().unwrap_or_default();
                bytes[place.clone()].copy_from_slice(&word.to_le_bytes()[..place.len()]);
            });
        }
        Cow::Owned(bytes)
    }

    #[doc(hidden)]
    fn from_bytes(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Vec<Self>> {
        let record = Self::record();
        let mut bytes = vec![0; len * record.size];
        fill(&mut bytes)?;
        let mut places = places(&record, len);
        let mut next = || {
            let field = &bytes[places.next().unwrap_or_default()];
            field.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        Ok((0..len).map(|_| Self::from_words(&mut next)).collect())
    }

    #[doc(hidden)]
    fn fill_from_bytes(elements: &mut [Self], fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        elements.copy_from_slice(&Self::from_bytes(elements.len(), fill)?);
        Ok(())
    }
}

/// The bytes of each field of each of `len` elements.
fn places(record: &Record, len: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..len).flat_map(move |element| {
        record.fields.iter().map(move |field| {
            let start = element * record.size + field.offset;
            start..start + field.ty.size()
        })
    })
}

/// What a pull array can yield: a [`Value`], another pull array, or a tuple or fixed array of items.
pub trait Item: Copy + 'static {
    /// Stands in for a result once the kernel has been refused.
    #[doc(hidden)]
    fn placeholder() -> Self;
}

/// A traced [`Element`]: what can be stored, selected and kept in a variable.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored on the device",
    note = "an element is an `Exp`, or a tuple or fixed array of elements; `flatten` an array of arrays first"
)]
pub trait Value: Item + IntoValue<Value = Self> {
    /// The same shape on the host.
    type Host: Element<Traced = Self>;

    /// The value in which every bit is zero.
    fn zeroed() -> Self {
        from_fields(|_, ty| builder::exps(|exps| exps.constant(ty, 0)))
    }

    /// Whether every scalar equals the other's, as by [`Exp::eq`].
    fn equals(self, other: Self) -> Exp<bool> {
        let pairs = ids(self).into_iter().zip(ids(other));
        pairs.fold(Exp::from(true), |all, (a, b)| all & Exp::from_node(Node::Binary(BinOp::Eq, a, b)))
    }

    #[doc(hidden)]
    fn to_ids(self, ids: &mut Fields);
    #[doc(hidden)]
    fn from_ids(next: &mut impl FnMut(Ty) -> ExpId) -> Self;
}

/// A [`Value`], or a host value to use as a constant.
pub trait IntoValue {
    /// The traced form.
    type Value: Value;

    /// Turns every host scalar into a constant.
    fn into_value(self) -> Self::Value;
}

/// A host value as constants.
pub fn constant<T: Element>(value: T) -> T::Traced {
    let mut words = Vec::new();
    value.to_words(&mut |word| words.push(word));
    from_fields(|field, ty| builder::exps(|exps| exps.constant(ty, words[field])))
}

/// The expression of each scalar of a value.
pub type Fields = SmallVec<[ExpId; 4]>;

pub(crate) fn ids<V: Value>(value: V) -> Fields {
    let mut ids = Fields::new();
    value.to_ids(&mut ids);
    ids
}

pub(crate) fn types<V: Value>() -> Vec<Ty> {
    V::Host::record().types()
}

/// A value whose fields are `field(number, type)`.
pub(crate) fn from_fields<V: Value>(mut field: impl FnMut(usize, Ty) -> ExpId) -> V {
    let mut count = 0;
    V::from_ids(&mut |ty| {
        count += 1;
        field(count - 1, ty)
    })
}

impl<T: Primitive> Item for Exp<T> {
    fn placeholder() -> Self {
        T::default().into()
    }
}

impl<T: Primitive> Value for Exp<T> {
    type Host = T;

    fn to_ids(self, ids: &mut Fields) {
        ids.push(self.id());
    }

    fn from_ids(next: &mut impl FnMut(Ty) -> ExpId) -> Self {
        Self::from_id(next(T::TY))
    }
}

impl<T: Primitive> IntoValue for Exp<T> {
    type Value = Self;

    fn into_value(self) -> Self {
        self
    }
}

impl<T: Primitive> IntoValue for T {
    type Value = Exp<T>;

    fn into_value(self) -> Exp<T> {
        self.into()
    }
}

macro_rules! tuple {
    ($($name:ident $_other:ident $index:tt),*) => {
        impl<$($name: Element),*> Element for ($($name,)*) {
            type Traced = ($($name::Traced,)*);

            fn fields(offset: usize, fields: &mut Vec<Field>) {
                $($name::fields(offset + offset_of!(Self, $index), fields);)*
            }

            fn to_words(self, put: &mut impl FnMut(u64)) {
                $(self.$index.to_words(put);)*
            }

            fn from_words(next: &mut impl FnMut() -> u64) -> Self {
                ($($name::from_words(next),)*)
            }
        }

        impl<$($name: Item),*> Item for ($($name,)*) {
            fn placeholder() -> Self {
                ($($name::placeholder(),)*)
            }
        }

        impl<$($name: Value),*> Value for ($($name,)*) {
            type Host = ($($name::Host,)*);

            fn to_ids(self, ids: &mut Fields) {
                $(self.$index.to_ids(ids);)*
            }

            fn from_ids(next: &mut impl FnMut(Ty) -> ExpId) -> Self {
                ($($name::from_ids(next),)*)
            }
        }

        impl<$($name: IntoValue),*> IntoValue for ($($name,)*) {
            type Value = ($($name::Value,)*);

            fn into_value(self) -> Self::Value {
                ($(self.$index.into_value(),)*)
            }
        }
    };
}
crate::for_tuples!(tuple);

impl<T: Element, const N: usize> Element for [T; N] {
    type Traced = [T::Traced; N];

    fn fields(offset: usize, fields: &mut Vec<Field>) {
        (0..N).for_each(|index| T::fields(offset + index * size_of::<T>(), fields));
    }

    fn to_words(self, put: &mut impl FnMut(u64)) {
        self.into_iter().for_each(|element| element.to_words(put));
    }

    fn from_words(next: &mut impl FnMut() -> u64) -> Self {
        std::array::from_fn(|_| T::from_words(next))
    }
}

impl<T: Item, const N: usize> Item for [T; N] {
    fn placeholder() -> Self {
        [T::placeholder(); N]
    }
}

impl<T: Value, const N: usize> Value for [T; N] {
    type Host = [T::Host; N];

    fn to_ids(self, ids: &mut Fields) {
        self.into_iter().for_each(|value| value.to_ids(ids));
    }

    fn from_ids(next: &mut impl FnMut(Ty) -> ExpId) -> Self {
        std::array::from_fn(|_| T::from_ids(next))
    }
}

impl<T: IntoValue, const N: usize> IntoValue for [T; N] {
    type Value = [T::Value; N];

    fn into_value(self) -> Self::Value {
        self.map(T::into_value)
    }
}
