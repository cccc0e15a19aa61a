//! What each algorithm should give for parts that are lists of indices.

use itertools::Itertools;
use obsidian_gpu::prelude::*;

use crate::support::*;

/// For each part, where its elements lie in the input.
pub struct Indices(pub Vec<Vec<usize>>);

impl Indices {
    pub fn rows(count: usize, len: usize, stride: usize) -> Self {
        Self((0..count).map(|row| (row * stride..).take(len).collect()).collect())
    }

    pub fn columns(rows: usize, count: usize) -> Self {
        Self((0..count).map(|column| (column..).step_by(count).take(rows).collect()).collect())
    }

    pub fn segments(offsets: &[u32]) -> Self {
        Self(
            offsets
                .iter()
                .tuple_windows()
                .map(|(&begin, &end)| (begin as usize..end as usize).collect())
                .collect(),
        )
    }

    pub fn each<T: Copy, R>(&self, xs: &[T], f: impl Fn(&[T]) -> R) -> Vec<R> {
        self.0.iter().map(|part| f(&part.iter().map(|&i| xs[i]).collect_vec())).collect()
    }

    /// The results of each part, one part after another.
    pub fn joined<T: Copy, R: Clone>(&self, xs: &[T], f: impl Fn(&[T]) -> Vec<R>) -> Vec<R> {
        self.each(xs, f).concat()
    }

    /// The results of each part in its elements' places, over `rest`.
    pub fn placed<T: Copy, R>(&self, xs: &[T], mut rest: Vec<R>, f: impl Fn(&[T]) -> Vec<R>) -> Vec<R> {
        self.0.iter().flatten().zip(self.each(xs, f).into_iter().flatten()).for_each(|(&i, y)| rest[i] = y);
        rest
    }
}

pub fn offsets_of(lens: impl IntoIterator<Item = u32>) -> Vec<u32> {
    running(&[0].into_iter().chain(lens).collect_vec(), |x, y| x + y)
}

pub fn sum(xs: &[u32]) -> u32 {
    xs.iter().copied().fold(0, u32::wrapping_add)
}

pub fn composed(xs: &[Roomy]) -> Roomy {
    xs.iter().copied().fold(Roomy { affine: (1, 0) }, Roomy::compose)
}

/// Few values, so that the greatest has ties.
pub fn few(len: usize) -> Vec<f32> {
    random::<u8>(len).into_iter().map(f32::from).collect()
}

pub fn argmax(xs: &[f32]) -> usize {
    (0..xs.len()).fold(0, |best, i| if xs[i] > xs[best] { i } else { best })
}

pub fn softmax(xs: &[f32]) -> Vec<f64> {
    let weights = xs.iter().map(|&x| f64::from(x - xs[0]).exp()).collect_vec();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

#[track_caller]
pub fn assert_near(found: Result<Array<f32>>, expected: &[f64]) {
    let found = found.and_then(|found| found.to_vec()).unwrap();
    assert_eq!(found.len(), expected.len(), "the lengths differ");
    for (i, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (f64::from(found) - expected).abs() <= 2e-6 * expected.abs(),
            "element {i} is {found}, not {expected}"
        );
    }
}
