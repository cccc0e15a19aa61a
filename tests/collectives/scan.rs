//! Inclusive and exclusive scans.

use obsidian_gpu::prelude::*;
use rand::Rng;

use crate::sweep::{Shape, check};
use crate::values::{Affine, affine, compose, compose_on_device};

fn running<T: Copy>(xs: impl IntoIterator<Item = T>, f: impl Fn(T, T) -> T) -> Vec<T> {
    let step = |so_far: &mut Option<T>, x| Some(*so_far.insert(so_far.map_or(x, |so_far| f(so_far, x))));
    xs.into_iter().scan(None, step).collect()
}

#[test]
fn a_scan_keeps_the_order_of_its_operands() {
    let program = program!(Affine => Affine, |team, xs| team.scan(xs, compose_on_device));
    check(program, Shape::computable(), 0, |rng, _| affine(rng), |xs| running(xs.iter().copied(), compose));
}

#[test]
fn an_exclusive_scan_starts_from_its_initial_value_once() {
    const INITIAL: Affine = (3, 5);
    let program = program!(Affine => Affine, |team, xs| team.exclusive_scan(xs, INITIAL, compose_on_device));
    let expected = |xs: &[Affine]| running([INITIAL].iter().chain(xs).take(xs.len()).copied(), compose);
    check(program, Shape::computable(), 0, |rng, _| affine(rng), expected);
}

#[test]
fn a_scan_never_runs_its_closure_on_padding() {
    // Padding is zero, and so it would be a division by zero.
    let program =
        program!(u32 => u32, |team, xs| team.scan(xs.map(|d| 840 / d), |x, y| x * (y / y) + y * (x / x)));
    let expected = |ds: &[u32]| running(ds.iter().map(|d| 840 / d), |x, y| x + y);
    check(program, Shape::computable(), 0, |rng, _| rng.random_range(1..8), expected);
}
