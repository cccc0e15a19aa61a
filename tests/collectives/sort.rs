//! Sorts, which are stable.

use obsidian_gpu::prelude::*;
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::sweep::{Shape, check};
use crate::values::{edgy_float, float_order};

/// A sort has no tiles, and a long one is slow to simulate.
fn shapes(most: usize) -> impl Iterator<Item = Shape> {
    Shape::computable().filter(move |shape| shape.capacity <= most)
}

fn sorted_by<T: Copy>(xs: &[T], order: impl Fn(&T, &T) -> std::cmp::Ordering) -> Vec<T> {
    let mut sorted = xs.to_vec();
    sorted.sort_by(order);
    sorted
}

#[test]
fn integers_are_sorted_though_they_tie_with_padding() {
    let draw =
        |rng: &mut ChaCha8Rng, _| *[i32::MAX, i32::MIN, 0, rng.random(), rng.random()].choose(rng).unwrap();
    check(program!(i32 => i32, |team, xs| team.sort(xs)), shapes(1000), 0, draw, |xs| sorted_by(xs, i32::cmp));
    let program = program!(u8 => u8, |team, xs| team.sort(xs));
    check(program, shapes(33), 0, |rng, _| rng.random::<u8>() | 0xf0, |xs| sorted_by(xs, u8::cmp));
}

/// Checks `sort` on one type of float, as bits.
macro_rules! floats {
    ($type:ty, $bits:ty, $most:expr, $from_f32:expr) => {{
        let program = program!($type => $bits, |team, xs| team.sort(xs).map(Exp::to_bits));
        check(program, shapes($most), 0, |rng, row| $from_f32(edgy_float(rng, row)), |xs| {
            sorted_by(xs, |&x, &y| float_order(x.into(), y.into())).into_iter().map(<$type>::to_bits).collect()
        });
    }};
}

#[test]
fn floats_keep_their_bits_and_zeros_tie_and_nans_come_last() {
    floats!(f32, u32, 256, f32::from);
    floats!(f64, u64, 33, f64::from);
    floats!(f16, u16, 33, f16::from_f32);
    floats!(bf16, u16, 5, bf16::from_f32);
}

#[test]
fn a_sort_by_key_is_stable() {
    let program = program!((i8, u32) => (i8, u32), |team, xs| team.sort_by_key(xs, |x| x.0));
    let draw = |rng: &mut ChaCha8Rng, _| (*[i8::MIN, -1, 0, 1, i8::MAX].choose(rng).unwrap(), rng.random());
    check(program, shapes(256), 0, draw, |xs| sorted_by(xs, |x, y| x.0.cmp(&y.0)));

    let program = program!((u64, u8) => (u64, u8), |team, xs| team.sort_by_key(xs, |x| x.0));
    let draw = |rng: &mut ChaCha8Rng, _| (*[0, 1, 1 << 63, u64::MAX].choose(rng).unwrap(), rng.random());
    check(program, shapes(33), 0, draw, |xs| sorted_by(xs, |x, y| x.0.cmp(&y.0)));
}

#[test]
fn a_sort_by_a_comparison_is_stable_and_never_compares_padding() {
    // Padding is zero, and so it would be a division by zero.
    let program = program!(u32 => u32, |team, xs| team.sort_by(xs, |x, y| (1000 / x).lt(1000 / y)));
    let expected = |xs: &[u32]| sorted_by(xs, |x, y| (1000 / x).cmp(&(1000 / y)));
    check(program, shapes(100), 0, |rng, _| rng.random_range(1..2000), expected);
}

#[test]
fn a_comparison_that_is_no_order_loses_no_element() {
    let program = program!(u32 => u32, |team, xs| {
        let shuffled = team.sort_by(xs, |x, y| (x ^ (y >> 1)).count_ones().lt(16));
        team.sort(shuffled)
    });
    check(program, shapes(33), 0, |rng, _| rng.random(), |xs| sorted_by(xs, u32::cmp));
}
