//! Rust's operators on arrays, views and delayed expressions, with a number or a [`Scalar`] allowed on
//! either side.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};
use std::panic::Location;

use half::{bf16, f16};
use obsidian_lang::{Bits, Exp, Integer, Number, Signed};

use super::node::Kind;
use super::{Delayed, IntoDelayed, Operand};
use crate::{Array, Scalar, View};

/// Calls a macro for each type that is an array of `$element`.
macro_rules! for_arrays {
    ($each:ident, $element:ty, $($rest:tt)*) => {
        $each!(&'a Array<$element>, $($rest)*);
        $each!(View<'a, $element>, $($rest)*);
        $each!(Delayed<'a, $element>, $($rest)*);
        $each!(&Delayed<'a, $element>, $($rest)*);
    };
}

macro_rules! array_on_left {
    ($array:ty, $bound:ident, $trait:ident $method:ident) => {
        impl<'a, T: $bound, R: Operand<'a, T>> $trait<R> for $array {
            type Output = Delayed<'a, T>;

            #[track_caller]
            fn $method(self, right: R) -> Delayed<'a, T> {
                let left = self.delayed();
                let right = right.beside(&left);
                $method(left, right)
            }
        }
    };
}

macro_rules! array_on_right {
    ($array:ty, [$($generics:tt)*] $left:ty, $element:ty, $trait:ident $method:ident) => {
        impl<'a, $($generics)*> $trait<$array> for $left {
            type Output = Delayed<'a, $element>;

            #[track_caller]
            fn $method(self, right: $array) -> Self::Output {
                let right = right.delayed();
                $method(self.beside(&right), right)
            }
        }
    };
}

macro_rules! operator {
    ($bound:ident, $trait:ident $method:ident, $divides:literal, [$($host:ty),*]) => {
        #[track_caller]
        fn $method<'a, T: $bound>(left: Delayed<'a, T>, right: Delayed<'a, T>) -> Delayed<'a, T> {
            // Only what can fail has its line in the key, so other lines share its kernel.
            let kind = if $divides && !T::TY.is_float() { Kind::Checked(Location::caller()) } else { Kind::Operation };
            left.binary(right, kind, |site| site.checked(<Exp<T> as $trait<Exp<T>>>::$method))
        }

        for_arrays!(array_on_left, T, $bound, $trait $method);
        for_arrays!(array_on_right, T, [T: $bound] &'a Scalar<T>, T, $trait $method);
        $(for_arrays!(array_on_right, $host, [] $host, $host, $trait $method);)*
    };
}

macro_rules! operators {
    ($bound:ident $hosts:tt: $($trait:ident $method:ident $divides:literal),*) => {
        $(operator!($bound, $trait $method, $divides, $hosts);)*
    };
}

operators!(Number [u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64]:
    Add add false, Sub sub false, Mul mul false, Div div true, Rem rem true);
operators!(Bits [bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize]:
    BitAnd bitand false, BitOr bitor false, BitXor bitxor false);
operators!(Integer [u8, u16, u32, u64, usize, i8, i16, i32, i64, isize]: Shl shl false, Shr shr false);

macro_rules! prefix {
    ($array:ty, $bound:ident, $trait:ident $method:ident) => {
        impl<'a, T: $bound> $trait for $array {
            type Output = Delayed<'a, T>;

            fn $method(self) -> Delayed<'a, T> {
                self.delayed().unary(|site| site.map(<Exp<T> as $trait>::$method))
            }
        }
    };
}

for_arrays!(prefix, T, Signed, Neg neg);
for_arrays!(prefix, T, Bits, Not not);
