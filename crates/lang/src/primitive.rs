//! The scalar types, and the bounds that let one function serve many of them.

use std::borrow::Cow;
use std::fmt::Debug;

use half::{bf16, f16};
use obsidian_ir::{Field, Result, Ty};

use crate::{Element, Exp};

mod sealed {
    pub trait Sealed {}
}

/// A scalar that the device can hold: `bool`, an integer or a float.
pub trait Primitive: Element<Traced = Exp<Self>> + Debug + Default + PartialOrd + sealed::Sealed {
    #[doc(hidden)]
    const TY: Ty;
    #[doc(hidden)]
    fn to_word(self) -> u64;
    #[doc(hidden)]
    fn from_word(bits: u64) -> Self;
}

/// An integer or a float.
pub trait Number: Primitive {
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// Whether the type is a float.
    const IS_FLOAT: bool = Self::TY.is_float();
    /// Whether the type has negative values.
    const IS_SIGNED: bool = !Self::TY.is_unsigned();

    /// The unsigned integer of the same size.
    type Bits: Integer;
    /// What sums are added up in: `f32` for the half floats, and otherwise the type itself.
    type Sum: Number;
}

/// An integer or `bool`: a type with `&`, `|`, `^` and `!`.
pub trait Bits: Primitive {}

/// An integer of any size, signed or not. Its arithmetic wraps.
pub trait Integer: Number + Bits {}

/// A signed integer or a float.
pub trait Signed: Number {}

/// `f16`, `bf16`, `f32` or `f64`.
pub trait Float: Signed {
    /// The nearest value to π.
    const PI: Self;
}

macro_rules! primitive {
    ($type:ty, $ty:ident, |$value:ident| $to:expr, |$bits:ident| $from:expr, { $($plain_data:tt)* }) => {
        impl sealed::Sealed for $type {}

        impl Primitive for $type {
            const TY: Ty = Ty::$ty;

            fn to_word(self) -> u64 {
                let $value = self;
                $to as u64 & Self::TY.mask()
            }

            fn from_word($bits: u64) -> Self {
                $from
            }
        }

        impl Element for $type {
            type Traced = Exp<$type>;

            fn fields(offset: usize, fields: &mut Vec<Field>) {
                fields.push(Field { ty: Self::TY, offset });
            }

            fn to_words(self, put: &mut impl FnMut(u64)) {
                put(self.to_word());
            }

            fn from_words(next: &mut impl FnMut() -> u64) -> Self {
                Self::from_word(next())
            }

            $($plain_data)*
        }
    };
}

macro_rules! number {
    ($type:ty, $ty:ident, $unsigned:ty, $sum:ty, $zero:expr, $one:expr, |$value:ident| $to:expr, |$bits:ident| $from:expr) => {
        primitive!($type, $ty, |$value| $to, |$bits| $from, {
            fn to_bytes(elements: &[Self]) -> Cow<'_, [u8]> {
                Cow::Borrowed(bytemuck::cast_slice(elements))
            }

            fn from_bytes(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Vec<Self>> {
                let mut elements = vec![Self::ZERO; len];
                fill(bytemuck::cast_slice_mut(&mut elements))?;
                Ok(elements)
            }

            fn fill_from_bytes(
                elements: &mut [Self],
                fill: impl FnOnce(&mut [u8]) -> Result<()>,
            ) -> Result<()> {
                fill(bytemuck::cast_slice_mut(elements))
            }
        });

        impl Number for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            type Bits = $unsigned;
            type Sum = $sum;
        }
    };
}

macro_rules! integers {
    ($($type:ty: $ty:ident $unsigned:ident $(+ $extra:ident)?),*) => {$(
        number!($type, $ty, $unsigned, $type, 0, 1, |value| value, |bits| bits as $type);
        impl Bits for $type {}
        impl Integer for $type {}
        $(impl $extra for $type {})?
    )*};
}

macro_rules! floats {
    ($($type:ty: $ty:ident, $bits:ty, $sum:ty, $zero:expr, $one:expr, $pi:expr;)*) => {$(
        number!($type, $ty, $bits, $sum, $zero, $one, |value| value.to_bits(), |bits| <$type>::from_bits(bits as $bits));
        impl Signed for $type {}
        impl Float for $type {
            const PI: Self = $pi;
        }
    )*};
}

const _: () = assert!(usize::BITS == 64, "CUDA needs a 64-bit host");

primitive!(bool, Bool, |value| value, |bits| bits != 0, {});
impl Bits for bool {}
integers!(u8: U8 u8, u16: U16 u16, u32: U32 u32, u64: U64 u64, usize: U64 u64);
integers!(i8: I8 u8 + Signed, i16: I16 u16 + Signed, i32: I32 u32 + Signed, i64: I64 u64 + Signed, isize: I64 u64 + Signed);
floats! {
    f16: F16, u16, f32, f16::ZERO, f16::ONE, f16::PI;
    bf16: Bf16, u16, f32, bf16::ZERO, bf16::ONE, bf16::PI;
    f32: F32, u32, f32, 0.0, 1.0, std::f32::consts::PI;
    f64: F64, u64, f64, 0.0, 1.0, std::f64::consts::PI;
}
