//! Sums of floats with no rounding until the end.
//!
//! A finite float is a whole multiple of the least one. A bin keeps the sum of those multiples as
//! digits, each in a cell with so much room to spare that no carry is needed until the bin is read.

use std::marker::PhantomData;
use std::panic::Location;

use obsidian_array::{Array, Delayed, IntoDelayed};
use obsidian_ir::{Error, ErrorKind, Result, Ty};
use obsidian_lang::{Exp, Grid, Number, Pull, Push, Sequential, Thread, Value};

use super::{Accumulator, cells};
use crate::whole::bins::Bins;

/// The bits of a digit. With fewer, an `f64` would span four.
const DIGIT: u32 = 26;
/// As many digits as a cell can add up.
const MAX_LEN: usize = 1 << (i64::BITS - 1 - DIGIT);
/// Before the digits, two cells count the infinities of each sign. A NaN counts in both.
const INFINITIES: usize = 2;

struct Exact<V>(PhantomData<V>);

impl<V: Number> Exact<V> {
    /// The stored bits of the significand.
    const FRACTION: u32 = match V::TY {
        Ty::Bf16 => 7,
        Ty::F16 => 10,
        Ty::F32 => f32::MANTISSA_DIGITS - 1,
        // Integers come here only in branches that are not taken.
        _ if V::TY.bits() < 64 => 0,
        _ => f64::MANTISSA_DIGITS - 1,
    };
    const SIGN: u64 = 1 << (V::TY.bits() - 1);
    const INFINITY: u64 = Self::SIGN - (1 << Self::FRACTION);
    /// The bits of the greatest sum.
    const SUM_BITS: usize =
        ((Self::INFINITY >> Self::FRACTION) + (Self::FRACTION + MAX_LEN.ilog2()) as u64) as usize;

    fn round(t: &mut Thread, cells: Pull<Exp<i64>>) -> Exp<V> {
        let (rising, falling, digits) = (cells.at(0).ne(0), cells.at(1).ne(0), cells.skip(INFINITIES));
        let is_negative = t.fold(digits, 0i64, |_, carry, digit| (carry + digit) >> DIGIT).lt(0);
        let magnitude = digits.map(move |digit| is_negative.select(-digit, digit));
        let bit_len = fold_carried(t, magnitude, Exp::from(0u32), |len, place, digit| {
            digit.eq(0).select(len, place + u64::BITS - digit.leading_zeros())
        });
        // Keeps the significand and one bit more, and notes whether any bit below those is set.
        let dropped = bit_len.max(Self::FRACTION + 1) - (Self::FRACTION + 1);
        let start = (Exp::from(0u64), Exp::from(false));
        let (kept, is_inexact) = fold_carried(t, magnitude, start, |(kept, is_inexact), place, digit| {
            let common = (place + 1).min(dropped);
            let (up, down) = (place + 1 - common, (dropped - common).min(DIGIT));
            (kept | digit >> down << up, is_inexact | (digit >> down << down).ne(digit))
        });
        let rounds_up = kept & (is_inexact.cast::<u64>() | kept >> 1) & 1;
        let finite = ((dropped.cast::<u64>() << Self::FRACTION) + (kept >> 1) + rounds_up).min(Self::INFINITY);
        let (bits, is_negative) =
            (rising | falling).select((Exp::from(Self::INFINITY), falling), (finite, is_negative));
        let bits = (rising & falling).select(Self::SIGN - 1, bits | is_negative.select(Self::SIGN, 0));
        Exp::from_bits(bits.cast::<V::Bits>())
    }
}

/// Folds the digits of a number that is not negative, once carried, each with the place of its lowest bit.
fn fold_carried<S: Value>(
    t: &mut Thread,
    digits: Pull<Exp<i64>>,
    initial: S,
    f: impl Fn(S, Exp<u32>, Exp<u64>) -> S,
) -> S {
    let step = |_: &mut Thread, (carry, state): (Exp<i64>, S), (i, digit): (Exp<usize>, Exp<i64>)| {
        let sum = carry + digit;
        (sum >> DIGIT, f(state, i.cast::<u32>() * DIGIT, sum.cast::<u64>() % (1 << DIGIT)))
    };
    t.fold(digits.enumerate(), (Exp::from(0i64), initial), step).1
}

impl<V: Number> Accumulator<V> for Exact<V> {
    type Cell = i64;
    const CELLS: usize = INFINITIES + Self::SUM_BITS.div_ceil(DIGIT as usize);

    fn parts(value: Exp<V>) -> Vec<(Exp<usize>, Exp<i64>)> {
        let bits = value.to_bits().cast::<u64>();
        let (magnitude, is_negative) = (bits % Self::SIGN, bits.ge(Self::SIGN));
        let place = (magnitude >> Self::FRACTION).max(1) - 1;
        let significand = magnitude - (place << Self::FRACTION);
        let (first, up) = (place.cast::<u32>() / DIGIT, place.cast::<u32>() % DIGIT);
        let digit = |i: u32| {
            let shifted = if i == 0 { significand << up } else { significand >> (i * DIGIT - up) };
            let digit = (shifted % (1 << DIGIT)).cast::<i64>();
            let finite = ((first + i).cast::<usize>() + INFINITIES, is_negative.select(-digit, digit));
            let counts = magnitude.gt(Self::INFINITY) | is_negative.eq(i == 1);
            let cell = (i as usize).min(INFINITIES - 1);
            let infinite = (Exp::from(cell), (counts & (cell == i as usize)).cast::<i64>());
            magnitude.lt(Self::INFINITY).select(finite, infinite)
        };
        (0..(Self::FRACTION + DIGIT).div_ceil(DIGIT)).map(digit).collect()
    }
}

#[track_caller]
pub(super) fn sums<K: Number, V: Number>(pairs: Delayed<'_, (K, V)>, bins: impl Bins<K>) -> Result<Array<V>> {
    if pairs.capacity() > MAX_LEN {
        let message = format!("cannot add {} floats exactly, only {MAX_LEN}", pairs.capacity());
        return Err(Error::new(ErrorKind::Argument, message)
            .at(Location::caller())
            .help("work through slices"));
    }
    let cells = cells::<Exact<V>, _, _, _>(pairs, bins)?;
    cells.delayed().call("round_sums", ()).run(|_, input, (), ()| -> Push<Grid, _, _> {
        input.xs.chunks_exact(Exact::<V>::CELLS).per_thread(Exact::<V>::round)
    })
}
