//! What the tests have in common.

use std::fmt::Debug;

use num_rational::BigRational;
use obsidian_gpu::prelude::*;
use obsidian_gpu::{Error, ErrorKind, Knob};
use rand::distr::{Distribution, StandardUniform};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub fn gpu() -> Device {
    Device::auto().unwrap()
}

/// The device under test, and others whose blocks summarise ahead. Simulators also get other seeds.
pub fn schedules() -> Vec<Device> {
    let gpu = gpu();
    let others = match gpu.is_simulator() {
        true => Vec::from_iter((101..103).map(Device::simulator_with_seed)),
        false => vec![self::gpu()],
    };
    others.iter().for_each(|other| Knob::LagKib.set(other, 48).unwrap());
    [vec![gpu], others].concat()
}

pub fn rng(seed: usize) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed as u64)
}

pub fn random<T>(len: usize) -> Vec<T>
where
    StandardUniform: Distribution<T>,
{
    rng(len).random_iter().take(len).collect()
}

/// Lengths on both sides of one tile, of a tile for each processor, and of the point where blocks
/// begin to summarise ahead.
pub fn lengths(gpu: &Device, tile: usize) -> Vec<usize> {
    let busy = tile * gpu.info().processors;
    vec![0, 1, 2, tile - 1, tile, tile + 1, 2 * tile, 2 * tile + 1, busy, busy + 1, 4 * busy, 4 * busy + 1]
}

/// The first `len` of `elements`, with that length on the device and the rest still in memory.
pub fn prefix<T: Element>(gpu: &Device, elements: &[T], len: usize) -> Result<Array<T>> {
    gpu.upload(elements)?.with_len_on_device(gpu.scalar(len)?)
}

/// Names the first difference, where `assert_eq` would print both arrays.
#[track_caller]
pub fn assert_same<T: Element + PartialEq + Debug>(found: Result<Array<T>>, expected: &[T]) {
    let found = found.and_then(|found| found.to_vec()).unwrap();
    assert_eq!(found.len(), expected.len(), "the lengths differ");
    if let Some(i) = (0..found.len()).find(|&i| found[i] != expected[i]) {
        panic!("element {i} of {} is {:?}, not {:?}", found.len(), found[i], expected[i]);
    }
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, text: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{:?}: {error}", error.kind());
    error
}

pub fn running<T: Copy>(elements: &[T], f: impl Fn(T, T) -> T) -> Vec<T> {
    let mut results = elements.to_vec();
    (1..results.len()).for_each(|i| results[i] = f(results[i - 1], results[i]));
    results
}

pub fn exactly(x: f64) -> BigRational {
    BigRational::from_float(x).unwrap()
}

/// The function `x -> x * factor + offset`. Composing these does not commute.
pub type Affine = (u32, u32);
pub type AffineExp = (Exp<u32>, Exp<u32>);

/// The factors are odd, so every element shows in a composition.
pub fn affines(len: usize) -> Vec<Affine> {
    random::<Affine>(len).into_iter().map(|(factor, offset)| (factor | 1, offset)).collect()
}

pub fn compose((a, b): Affine, (c, d): Affine) -> Affine {
    (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d))
}

pub fn compose_exp((a, b): AffineExp, (c, d): AffineExp) -> AffineExp {
    (a * c, b * c + d)
}

/// Its size makes tiles short, and its few scalars make them cheap. So a test can afford thousands.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(align(512))]
pub struct Roomy {
    pub affine: Affine,
}

impl Roomy {
    /// The elements in a tile of a scan or a filter. A reduction's is twice as long.
    pub const TILE: usize = 64;

    pub fn many(len: usize) -> Vec<Self> {
        affines(len).into_iter().map(|affine| Self { affine }).collect()
    }

    pub fn compose(self, next: Self) -> Self {
        Self { affine: compose(self.affine, next.affine) }
    }

    pub fn compose_exp(first: RoomyExp, next: RoomyExp) -> RoomyExp {
        RoomyExp { affine: compose_exp(first.affine, next.affine) }
    }
}

/// A field of every size.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Mixed {
    pub is_any: bool,
    pub first: i8,
    pub last: f16,
    pub greatest: f32,
    pub total: u64,
}

impl Mixed {
    pub fn many(len: usize) -> Vec<Self> {
        let new = |n: u64| Self {
            is_any: n.is_multiple_of(1000),
            first: n as i8,
            last: f16::from_f32((n % 999) as f32),
            greatest: n as i32 as f32,
            total: n,
        };
        random(len).into_iter().map(new).collect()
    }

    pub fn join(self, next: Self) -> Self {
        let (greatest, total) = (self.greatest.max(next.greatest), self.total.wrapping_add(next.total));
        Self { is_any: self.is_any | next.is_any, first: self.first, last: next.last, greatest, total }
    }

    pub fn join_exp(x: MixedExp, next: MixedExp) -> MixedExp {
        let (greatest, total) = (x.greatest.max(next.greatest), x.total + next.total);
        MixedExp { is_any: x.is_any | next.is_any, first: x.first, last: next.last, greatest, total }
    }
}

/// An element of 384 bytes.
pub type Wide = [u64; 48];

pub fn add_wide(x: Wide, y: Wide) -> Wide {
    std::array::from_fn(|i| x[i].wrapping_add(y[i]))
}

pub fn add_wide_exp(x: [Exp<u64>; 48], y: [Exp<u64>; 48]) -> [Exp<u64>; 48] {
    std::array::from_fn(|i| x[i] + y[i])
}
