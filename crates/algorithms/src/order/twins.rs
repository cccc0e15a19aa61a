//! Ranks of floats that need no tie beside them.
//!
//! Only zeros and NaNs can tie with a float that has other bits. The NaNs leave two windows of ranks
//! unused, so one goes to the zeros and one to the NaNs, and each of these *twins* keeps its place there.

use std::rc::Rc;

use obsidian_lang::{Exp, Number};

use super::key::SortKey;

/// A rank, opened: whether it is a twin's, its offset in the window if so, and otherwise the element.
type Opened<T> = (Exp<bool>, Exp<u64>, T);

/// The way between floats and such ranks.
#[derive(Clone)]
pub struct Twins<T> {
    /// A twin gets this offset, which is less than `2^window_bits - 1`.
    pub(super) rank: Rc<dyn Fn(T, Exp<u64>) -> Exp<u64>>,
    pub(super) open: Rc<dyn Fn(Exp<u64>) -> Opened<T>>,
    pub(super) window_bits: u32,
}

/// The bits of a float's fraction, if they make a window worth having.
pub(super) const fn window_bits<K: Number>() -> Option<u32> {
    match (K::IS_FLOAT, size_of::<K>()) {
        (true, 4) => Some(f32::MANTISSA_DIGITS - 1),
        (true, 8) => Some(f64::MANTISSA_DIGITS - 1),
        _ => None,
    }
}

impl<K: Number> Twins<Exp<K>> {
    /// The negative numbers move down to rank 0. Each half of the ranks then ends in a window.
    pub(super) fn new() -> Option<Self> {
        let window_bits = window_bits::<K>()?;
        let word = |word: u64| Exp::from(word).cast::<K::Bits>();
        let (sign, window) = (1u64 << (<Exp<K> as SortKey>::BITS - 1), (1u64 << window_bits) - 1);
        let rank = move |x: Exp<K>, offset: Exp<u64>| {
            let twin = x.ne(x).select(word(!window + 1), word(sign - window)) + offset.cast::<K::Bits>();
            let number = x.lt(K::ZERO).select(!x.to_bits() - word(window), x.to_bits() | word(sign));
            x.has_twin().select(twin, number).cast()
        };
        let open = move |rank: Exp<u64>| {
            let rank = rank.cast::<K::Bits>();
            let bits = rank.lt(word(sign)).select(!(rank + word(window)), rank ^ word(sign));
            let offset = (rank | word(sign)) - word(!window + 1);
            (offset.lt(word(window)), offset.cast(), Exp::from_bits(bits))
        };
        Some(Self { rank: Rc::new(rank), open: Rc::new(open), window_bits })
    }
}

impl<T: 'static> Twins<T> {
    /// Those of the opposite order, in which twins still keep theirs. `mask` has every bit of a rank.
    pub(super) fn reversed(self, mask: u64) -> Self {
        let Self { rank, open, window_bits } = self;
        let last = (1u64 << window_bits) - 2;
        let open = move |rank: Exp<u64>| {
            let (is_twin, offset, x) = open(rank ^ mask);
            (is_twin, last - offset, x)
        };
        Self { rank: Rc::new(move |x, offset| rank(x, last - offset) ^ mask), open: Rc::new(open), window_bits }
    }
}
