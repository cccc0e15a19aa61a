//! Sorts and selections, against std. They run on the device that `OBSIDIAN_DEVICE` picks.

mod floats;
mod known;
mod parts;
mod split;
mod whole;

use std::cmp::Ordering;
use std::fmt::Debug;
use std::sync::LazyLock;

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The tests share a device, and so build each kernel once.
static GPU: LazyLock<Device> = LazyLock::new(|| Device::auto().unwrap());

#[derive(Clone, Copy, Debug)]
enum Keys {
    Uniform,
    Ascending,
    Descending,
    Constant,
    FewValued,
    Skewed,
}

impl Keys {
    const ALL: [Self; 6] =
        [Self::Uniform, Self::Ascending, Self::Descending, Self::Constant, Self::FewValued, Self::Skewed];

    fn draw(self, len: usize) -> Vec<u32> {
        let mut rng = ChaCha8Rng::seed_from_u64(len as u64);
        let key = |i: u32| match self {
            Self::Uniform => rng.random(),
            Self::Ascending => i,
            Self::Descending => !i,
            Self::Constant => u32::MAX,
            Self::FewValued => rng.random_range(0..4) * 0x5555_5555,
            Self::Skewed => rng.random::<u32>() >> rng.random_range(0..32),
        };
        (0..len as u32).map(key).collect()
    }

    /// Floats with ties, both zeros, infinities and NaNs of either sign.
    fn floats(self, len: usize) -> Vec<f32> {
        let special = [0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
        let float = |key: u32| special.get(key as usize % 251).copied().unwrap_or(key as i32 as f32);
        self.draw(len).into_iter().map(float).collect()
    }
}

/// The library's order: the zeros tie, and NaNs tie above everything.
fn compare<T: PartialOrd>(x: &T, y: &T) -> Ordering {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    x.partial_cmp(y).unwrap_or_else(|| is_nan(x).cmp(&is_nan(y)))
}

fn order_by<T>(xs: &[T], compare: impl Fn(&T, &T) -> Ordering) -> Vec<usize> {
    let mut order: Vec<_> = (0..xs.len()).collect();
    order.sort_by(|&i, &j| compare(&xs[i], &xs[j]));
    order
}

fn ascending<T: PartialOrd>(xs: &[T]) -> Vec<usize> {
    order_by(xs, compare)
}

fn descending<T: PartialOrd>(xs: &[T]) -> Vec<usize> {
    order_by(xs, |x, y| compare(y, x))
}

fn pick<T: Copy>(xs: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&i| xs[i]).collect()
}

fn sorted<T: PartialOrd + Copy>(xs: &[T]) -> Vec<T> {
    pick(xs, &ascending(xs))
}

fn bits(xs: &[f32]) -> Vec<u32> {
    xs.iter().map(|x| x.to_bits()).collect()
}

/// Like `assert_eq`, but it shows only the first difference.
#[track_caller]
fn assert_same<T: PartialEq + Debug>(found: &[T], wanted: &[T], case: impl Debug) {
    assert_eq!(found.len(), wanted.len(), "{case:?}");
    if let Some(i) = found.iter().zip(wanted).position(|(found, wanted)| found != wanted) {
        panic!("{case:?}: element {i} is {:?}, not {:?}", found[i], wanted[i]);
    }
}

#[track_caller]
fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{:?}: {error}", error.kind());
}
