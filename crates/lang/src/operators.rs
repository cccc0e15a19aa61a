//! Rust's operators on [`Exp`], with a host number allowed on either side.

use std::ops::{
    Add, AddAssign, BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Div, DivAssign, Mul,
    MulAssign, Neg, Not, Rem, RemAssign, Shl, ShlAssign, Shr, ShrAssign, Sub, SubAssign,
};
use std::panic::Location;

use half::{bf16, f16};
use obsidian_ir::{BinOp, FaultKind, UnOp};

use crate::{Bits, Exp, Integer, IntoValue, Number, Primitive, Signed, builder};

#[track_caller]
fn apply<T: Primitive>(op: BinOp, left: Exp<T>, right: Exp<T>) -> Exp<T> {
    let result = left.binary(op, right);
    if !matches!(op, BinOp::Div | BinOp::Rem) || T::TY.is_float() {
        return result;
    }
    let nothing = [0.into(); 2];
    result.checked(builder::condition(
        right.ne(T::default()),
        FaultKind::DivisionByZero,
        nothing,
        Location::caller(),
    ))
}

macro_rules! assignment {
    ($assign:ident $assign_method:ident, $trait:ident $method:ident) => {
        impl<T: Primitive, R> $assign<R> for Exp<T>
        where
            Self: $trait<R, Output = Self>,
        {
            #[track_caller]
            fn $assign_method(&mut self, right: R) {
                *self = $trait::$method(*self, right);
            }
        }
    };
}

macro_rules! operator {
    ($bound:ident: $op:ident, $trait:ident $method:ident, $assign:ident $assign_method:ident, $($host:ty),*) => {
        impl<T: $bound, R: IntoValue<Value = Exp<T>>> $trait<R> for Exp<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: R) -> Self {
                apply(BinOp::$op, self, right.into_value())
            }
        }

        $(impl $trait<Exp<$host>> for $host {
            type Output = Exp<$host>;

            #[track_caller]
            fn $method(self, right: Exp<$host>) -> Exp<$host> {
                apply(BinOp::$op, self.into(), right)
            }
        })*

        assignment!($assign $assign_method, $trait $method);
    };
}

macro_rules! arithmetic {
    ($($names:tt)*) => {
        operator!(Number: $($names)*, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64);
    };
}

macro_rules! bitwise {
    ($($names:tt)*) => {
        operator!(Bits: $($names)*, bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
    };
}

macro_rules! shift {
    ($trait:ident $method:ident, $assign:ident $assign_method:ident) => {
        shift!($trait $method: u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

        /// The count is taken modulo the number of bits.
        impl<T: Integer, U: Integer, R: IntoValue<Value = Exp<U>>> $trait<R> for Exp<T> {
            type Output = Self;

            fn $method(self, count: R) -> Self {
                self.binary(BinOp::$trait, count.into_value().cast::<u32>())
            }
        }

        assignment!($assign $assign_method, $trait $method);
    };
    ($trait:ident $method:ident: $($host:ty),*) => {$(
        impl<U: Integer> $trait<Exp<U>> for $host {
            type Output = Exp<$host>;

            fn $method(self, count: Exp<U>) -> Exp<$host> {
                Exp::from(self).$method(count)
            }
        }
    )*};
}

arithmetic!(Add, Add add, AddAssign add_assign);
arithmetic!(Sub, Sub sub, SubAssign sub_assign);
arithmetic!(Mul, Mul mul, MulAssign mul_assign);
arithmetic!(Div, Div div, DivAssign div_assign);
arithmetic!(Rem, Rem rem, RemAssign rem_assign);
bitwise!(And, BitAnd bitand, BitAndAssign bitand_assign);
bitwise!(Or, BitOr bitor, BitOrAssign bitor_assign);
bitwise!(Xor, BitXor bitxor, BitXorAssign bitxor_assign);
shift!(Shl shl, ShlAssign shl_assign);
shift!(Shr shr, ShrAssign shr_assign);

impl<T: Signed> Neg for Exp<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnOp::Neg)
    }
}

impl<T: Bits> Not for Exp<T> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnOp::Not)
    }
}
