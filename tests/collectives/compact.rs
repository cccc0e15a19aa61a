//! The collectives that write where the data says.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::sweep::{Kind, Shape, Who, check, modes, run};

#[test]
fn compaction_keeps_the_order_and_never_tests_padding() {
    // Padding is zero, and so it would be a division by zero.
    let program = program!((u8, u32) => (u8, u32), |team, xs| team.compact(xs, |x| (100 / x.0).lt(10)));
    let draw = |rng: &mut ChaCha8Rng, row: usize| {
        (rng.random_range([1..20, 11..20, 1..11][row % 3].clone()), rng.random())
    };
    check(program, Shape::computable(), 0, draw, |xs| xs.iter().copied().filter(|x| 100 / x.0 < 10).collect());
}

#[test]
fn a_histogram_counts_only_real_keys() {
    let program = program!(i8 => u32, |team, xs| team.histogram(xs, 37));
    check(
        program,
        Shape::all(),
        0,
        |rng, row| rng.random_range(0..[37, 2][row % 2]),
        |xs| (0..37).map(|bin| xs.iter().filter(|&&x| x == bin).count() as u32).collect(),
    );
}

#[test]
fn a_key_outside_the_bins_fails_the_launch() {
    let program = program!(i64 => u32, |team, xs| team.histogram(xs, 4));
    let shape = Shape { who: Who::Block, kind: Kind::Static, capacity: 3 };
    for (options, key) in modes().into_iter().zip([4, -1, 1 << 32].into_iter().cycle()) {
        let error = run(&program, shape, options, &[0, key, 3], &[3]).unwrap_err();
        assert_eq!((error.kind(), error.line().unwrap().file()), (ErrorKind::Fault, file!()), "{error}");
    }
}
