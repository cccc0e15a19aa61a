//! The collectives that give one value.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::sweep::{Kind, Shape, Who, check, modes, run};
use crate::values::{Affine, affine, compose, compose_on_device, edgy_float};

#[test]
fn reduce_keeps_the_order_of_its_operands() {
    let program = program!(Affine => Affine, |team, xs| Pull::once(team.reduce(xs, compose_on_device)));
    let expected = |xs: &[Affine]| xs.iter().copied().reduce(compose).into_iter().collect();
    check(program, Shape::all(), 1, |rng, _| affine(rng), expected);
}

#[test]
fn reduce_never_runs_its_closure_on_padding() {
    // Padding is zero, and so it would be a division by zero.
    let program = program!(u32 => u32, |team, xs| {
        Pull::once(team.reduce(xs.map(|d| 840 / d), |x, y| x * (y / y) + y * (x / x)))
    });
    let expected = |ds: &[u32]| vec![ds.iter().map(|d| 840 / d).sum()];
    check(program, Shape::all(), 1, |rng, _| rng.random_range(1..8), expected);
}

#[test]
fn sums_of_integers_wrap() {
    let program = program!(i16 => i16, |team, xs| Pull::once(team.sum(xs)));
    let expected = |xs: &[i16]| vec![xs.iter().copied().fold(0, i16::wrapping_add)];
    check(program, Shape::all(), 0, |rng, _| rng.random(), expected);
}

#[test]
fn sums_of_halves_are_rounded_once() {
    let program = program!((f16, bf16) => (f16, bf16), |team, xs| {
        let (halves, brains) = xs.unzip();
        Pull::once((team.sum(halves), team.sum(brains)))
    });
    let draw = |rng: &mut ChaCha8Rng, _| {
        let x = rng.random_range(0..16u8);
        (x.into(), x.into())
    };
    check(program, Shape::all(), 0, draw, |xs| {
        let sum = xs.iter().map(|x| x.0.to_f32()).sum();
        vec![(f16::from_f32(sum), bf16::from_f32(sum))]
    });
}

#[test]
fn a_sum_of_negative_zeros_is_negative() {
    let program = program!(f32 => u32, |team, xs| Pull::once(team.sum(xs).to_bits()));
    let shapes = Shape::all().filter(|shape| shape.capacity % 2 == 1);
    check(program, shapes, 1, |_, _| -0.0, |_| vec![(-0.0f32).to_bits()]);
}

#[test]
fn float_sums_and_scans_have_the_same_bits_in_every_mode() {
    let program = program!(f32 => u32, |team, xs| {
        let sum = team.sum(xs);
        team.scan(xs, |x, y| x + y).map(move |x| x.to_bits() ^ sum.to_bits())
    });
    for (who, capacity) in [(Who::Warp, 100), (Who::Block, 1000)] {
        let xs: Vec<f32> = ChaCha8Rng::seed_from_u64(0).random_iter().take(3 * capacity).collect();
        let shape = Shape { who, kind: Kind::Bounded, capacity };
        let in_mode = |options| run(&program, shape, options, &xs, &[capacity, 77, 1]).unwrap();
        let first = in_mode(Options::new());
        for options in modes() {
            assert!(in_mode(options) == first, "{shape:?}, {options:?}");
        }
    }
}

/// The index of the first NaN, or else of the first element that no other beats.
fn first_extreme<T: PartialOrd + Copy>(xs: &[T], beats: fn(&T, &T) -> bool) -> usize {
    let first_nan = xs.iter().position(|x| x.partial_cmp(x).is_none());
    first_nan
        .unwrap_or_else(|| (0..xs.len()).fold(0, |best, i| if beats(&xs[i], &xs[best]) { i } else { best }))
}

/// Checks `min`, `max`, `argmin` and `argmax` on one type. They are compared as bits.
macro_rules! extremes {
    ($type:ty, $bits:ty, $draw:expr, $to_bits:expr) => {{
        let program = program!($type => (usize, $bits), |team, xs| {
            let least = Pull::once((team.argmin(xs), team.min(xs).to_bits()));
            least.chain(Pull::once((team.argmax(xs), team.max(xs).to_bits())))
        });
        check(program, Shape::all(), 1, $draw, |xs| {
            let indices = [first_extreme(xs, PartialOrd::lt), first_extreme(xs, PartialOrd::gt)];
            indices.map(|i| (i, $to_bits(xs[i]))).into()
        });
    }};
}

#[test]
fn extremes_of_integers_are_the_first_of_their_ties() {
    // Rows of one sign show a padding of zeros.
    let draw = |rng: &mut ChaCha8Rng, row: usize| rng.random_range([-128..=-1, 1..=127][row % 2].clone());
    extremes!(i8, u8, draw, i8::cast_unsigned);
}

#[test]
fn extremes_of_floats_are_the_first_nan_or_the_first_of_their_ties() {
    extremes!(f32, u32, edgy_float, f32::to_bits);
}

#[test]
fn extremes_of_halves_are_the_first_nan_or_the_first_of_their_ties() {
    extremes!(f16, u16, |rng, row| f16::from_f32(edgy_float(rng, row)), f16::to_bits);
}

/// By row: none, all, nearly none, nearly all, and half.
fn vote(rng: &mut ChaCha8Rng, row: usize) -> bool {
    rng.random_bool([0.5, 0.5, 0.01, 0.99, 0.0, 1.0][row])
}

#[test]
fn votes_are_counted() {
    let program = program!(bool => (bool, bool, usize), |team, xs| {
        Pull::once((team.any(xs), team.all(xs), team.count(xs)))
    });
    check(program, Shape::all(), 0, vote, |xs| {
        vec![(xs.contains(&true), !xs.contains(&false), xs.iter().filter(|&&x| x).count())]
    });
}

#[test]
fn a_ballot_has_a_bit_for_each_vote() {
    let program =
        program!(bool => u32, |team, xs| team.ballot(xs.into_static(xs.len().capacity().unwrap_or(0))));
    let word = |votes: &[bool]| votes.iter().rev().fold(0, |word, &vote| word << 1 | u32::from(vote));
    let shapes = Shape::all().filter(|shape| shape.kind == Kind::Static);
    check(program, shapes, 0, vote, |xs| xs.chunks(32).map(word).collect());
}

#[test]
fn an_empty_array_has_no_reduction_and_no_extreme() {
    for shape in Shape::all().filter(|shape| shape.capacity <= usize::from(shape.kind != Kind::Static)) {
        let (options, xs, lens) = (Options::new(), [1u32; 3], [0; 3]);
        let reduce = program!(u32 => u32, |team, xs| Pull::once(team.reduce(xs, |x, y| x ^ y)));
        let max = program!(u32 => u32, |team, xs| Pull::once(team.max(xs)));
        let argmin = program!(u32 => usize, |team, xs| Pull::once(team.argmin(xs)));
        let errors = [
            run(&reduce, shape, options, &xs, &lens).err(),
            run(&max, shape, options, &xs, &lens).err(),
            run(&argmin, shape, options, &xs, &lens).err(),
        ];
        for error in errors {
            let error = error.unwrap_or_else(|| panic!("{shape:?} gave a value"));
            assert!(matches!(error.kind(), ErrorKind::Build | ErrorKind::Fault), "{shape:?}: {error}");
            assert!(error.to_string().contains("empty"), "{shape:?}: {error}");
            assert_eq!(error.line().unwrap().file(), file!(), "{shape:?}: {error}");
        }
    }
}
