//! Elements and operators that show a wrong order, a lost element or a leaked padding.

use std::cmp::Ordering;

use obsidian_gpu::prelude::*;
use rand::Rng;
use rand::seq::IndexedRandom;

/// The map `x -> a * x + b`. Composing two is associative, and does not commute.
pub type Affine = (u32, u32);

/// The factor is odd, so that a long product forgets nothing.
pub fn affine(rng: &mut impl Rng) -> Affine {
    (rng.random::<u32>() | 1, rng.random())
}

pub fn compose((a, b): Affine, (c, d): Affine) -> Affine {
    (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d))
}

pub fn compose_on_device((a, b): (Exp<u32>, Exp<u32>), (c, d): (Exp<u32>, Exp<u32>)) -> (Exp<u32>, Exp<u32>) {
    (a * c, b * c + d)
}

/// By row: only zeros; one infinity throughout; a few NaNs of both signs; and many ties.
pub fn edgy_float(rng: &mut impl Rng, row: usize) -> f32 {
    let nans = [0x7fc0_0000, 0xffc0_0000, 0x7fd0_0000].map(f32::from_bits);
    let edges = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 1e-45];
    match row {
        0 => f32::INFINITY,
        1 => f32::NEG_INFINITY,
        2 => *[0.0, -0.0].choose(rng).unwrap(),
        3 | 5 if rng.random_ratio(1, 8) => *nans.choose(rng).unwrap(),
        _ if rng.random_ratio(1, 4) => *edges.choose(rng).unwrap(),
        _ => f32::from(rng.random::<i8>()) / 4.0,
    }
}

/// The zeros tie, and NaNs tie above every number.
pub fn float_order(x: f64, y: f64) -> Ordering {
    x.partial_cmp(&y).unwrap_or_else(|| x.is_nan().cmp(&y.is_nan()))
}
