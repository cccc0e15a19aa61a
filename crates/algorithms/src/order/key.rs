//! The values that have an order of their own.

use obsidian_lang::{Exp, Number, Value};

use super::twins::{self, Twins};

mod sealed {
    pub trait Sealed {}
}

/// A traced value that has an order: a number, or a tuple of keys, which compare from the first.
///
/// The two zeros tie, and every NaN ties with every other, above all numbers.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` has no order to sort by",
    note = "a key is a number or a tuple of keys; `sorted_by_key` and `sorted_by` sort anything"
)]
pub trait SortKey: Value + sealed::Sealed {
    /// The size of a rank. A key of more than 64 bits has none.
    #[doc(hidden)]
    const BITS: u32;
    /// Whether keys that tie have the same bits.
    #[doc(hidden)]
    const IS_EXACT: bool;
    /// The size of the windows of [`twins`](Self::twins), if it gives any.
    #[doc(hidden)]
    const WINDOW_BITS: Option<u32> = None;

    /// Whether this key sorts before the other.
    fn is_less(self, other: Self) -> Exp<bool>;

    /// An unsigned integer that orders as the key does.
    #[doc(hidden)]
    fn rank(self) -> Exp<u64>;
    /// A key whose rank is in the low bits.
    #[doc(hidden)]
    fn from_rank(rank: Exp<u64>) -> Self;
    /// Whether a key with other bits ties with this one.
    #[doc(hidden)]
    fn has_twin(self) -> Exp<bool>;
    #[doc(hidden)]
    fn twins() -> Option<Twins<Self>> {
        None
    }
}

fn sign_bit<K: Number>() -> Exp<K::Bits> {
    Exp::from(K::Bits::ONE) << (Exp::<K>::BITS - 1)
}

impl<K: Number> sealed::Sealed for Exp<K> {}

impl<K: Number> SortKey for Exp<K> {
    const BITS: u32 = 8 * size_of::<K>() as u32;
    const IS_EXACT: bool = !K::IS_FLOAT;
    const WINDOW_BITS: Option<u32> = twins::window_bits::<K>();

    fn is_less(self, other: Self) -> Exp<bool> {
        if K::IS_FLOAT { self.eq(self) & !other.le(self) } else { self.lt(other) }
    }

    fn rank(self) -> Exp<u64> {
        let (bits, sign) = (self.to_bits(), sign_bit::<K>());
        let rank = match (K::IS_FLOAT, K::IS_SIGNED) {
            (true, _) => {
                self.ne(self).select(!Exp::from(K::Bits::ZERO), self.lt(K::ZERO).select(!bits, bits | sign))
            }
            (false, true) => bits ^ sign,
            (false, false) => bits,
        };
        rank.cast()
    }

    fn from_rank(rank: Exp<u64>) -> Self {
        let (bits, sign) = (rank.cast::<K::Bits>(), sign_bit::<K>());
        Self::from_bits(match (K::IS_FLOAT, K::IS_SIGNED) {
            (true, _) => bits.ge(sign).select(bits ^ sign, !bits),
            (false, true) => bits ^ sign,
            (false, false) => bits,
        })
    }

    fn has_twin(self) -> Exp<bool> {
        if K::IS_FLOAT { !(self.lt(K::ZERO) | self.gt(K::ZERO)) } else { false.into() }
    }

    fn twins() -> Option<Twins<Self>> {
        Twins::new()
    }
}

macro_rules! tuple {
    ($($name:ident $_other:ident $index:tt),*) => {
        impl<$($name: SortKey),*> sealed::Sealed for ($($name,)*) {}

        impl<$($name: SortKey),*> SortKey for ($($name,)*) {
            const BITS: u32 = 0 $(+ $name::BITS)*;
            const IS_EXACT: bool = true $(&& $name::IS_EXACT)*;

            fn is_less(self, other: Self) -> Exp<bool> {
                let fields = [$((self.$index.is_less(other.$index), other.$index.is_less(self.$index))),*];
                fields.into_iter().rfold(false.into(), |later, (less, greater)| less | (!greater & later))
            }

            fn rank(self) -> Exp<u64> {
                let fields = [$(($name::BITS, self.$index.rank())),*];
                fields.into_iter().fold(0.into(), |earlier, (bits, rank)| earlier << bits | rank)
            }

            fn from_rank(rank: Exp<u64>) -> Self {
                let bits = [$($name::BITS),*];
                ($($name::from_rank(rank >> bits[$index + 1..].iter().sum::<u32>()),)*)
            }

            fn has_twin(self) -> Exp<bool> {
                Exp::from(false) $(| self.$index.has_twin())*
            }
        }
    };
}
obsidian_lang::for_tuples!(tuple);
