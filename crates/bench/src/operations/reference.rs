//! What the operations should give, in plain Rust on `f64`.

use itertools::Itertools;
use rayon::prelude::*;

use super::data::Data;

pub fn map(xs: &[f64], f: impl FnMut(f64) -> f64) -> Vec<f64> {
    xs.iter().copied().map(f).collect()
}

pub fn filter(xs: &[f64], keep: fn(f64) -> bool) -> Vec<f64> {
    xs.iter().copied().filter(|&x| keep(x)).collect()
}

pub fn gather(xs: &[f64], indices: &[f64]) -> Vec<f64> {
    map(indices, |i| xs[i as usize])
}

pub fn interleave(xs: &[f64], ys: &[f64]) -> Vec<f64> {
    xs.iter().interleave(ys).copied().collect()
}

pub fn add(x: f64, y: f64) -> f64 {
    x + y
}

pub fn reduce(xs: &[f64], f: fn(f64, f64) -> f64) -> Vec<f64> {
    xs.iter().copied().reduce(f).into_iter().collect()
}

pub fn scan(xs: &[f64], f: fn(f64, f64) -> f64) -> Vec<f64> {
    let mut last = None;
    map(xs, |x| *last.insert(last.map_or(x, |last| f(last, x))))
}

/// The first index of what `pick` leaves.
pub fn position(xs: &[f64], pick: fn(f64, f64) -> f64) -> Vec<f64> {
    let best = reduce(xs, pick)[0];
    xs.iter().position(|&x| x == best).map(|i| i as f64).into_iter().collect()
}

pub fn softmax(xs: &[f64]) -> Vec<f64> {
    let total: f64 = xs.iter().map(|x| x.exp()).sum();
    map(xs, |x| x.exp() / total)
}

/// Combines each value into its place among `len`. A place past those is left out.
pub fn scatter(values: &[f64], places: &[f64], len: usize, initial: f64, f: fn(f64, f64) -> f64) -> Vec<f64> {
    let mut cells = vec![initial; len];
    for (&value, &place) in values.iter().zip(places) {
        if let Some(cell) = cells.get_mut(place as usize) {
            *cell = f(*cell, value);
        }
    }
    cells
}

pub fn counts(places: &[f64], len: usize) -> Vec<f64> {
    scatter(places, places, len, 0.0, |count, _| count + 1.0)
}

/// Where each key's run starts, and where the last ends.
pub fn starts(data: &Data) -> Vec<f64> {
    [vec![0.0], scan(&counts(&data.keys.host, data.key_count), add)].concat()
}

/// The bin of each double among the edges.
pub fn bins(data: &Data) -> Vec<f64> {
    map(&data.doubles.host, |x| (data.edges.host.partition_point(|&edge| edge <= x) - 1) as f64)
}

/// The indices of a stable sort.
pub fn argsort(xs: &[f64]) -> Vec<f64> {
    let mut pairs = xs.iter().copied().zip(0u32..).collect_vec();
    pairs.par_sort_by(|(x, _), (y, _)| x.total_cmp(y));
    pairs.into_iter().map(|(_, i)| f64::from(i)).collect()
}

pub fn argsort_descending(xs: &[f64]) -> Vec<f64> {
    argsort(&map(xs, |x| -x))
}

pub fn sorted(xs: &[f64]) -> Vec<f64> {
    gather(xs, &argsort(xs))
}

/// The `k` greatest of each part, then their indices. A short part is completed as the library does it.
pub fn top_k(xs: &[f64], offsets: &[f64], k: usize) -> Vec<f64> {
    let mut indices = Vec::new();
    let values = parts(xs, offsets, &mut |part| {
        let best = argsort_descending(part).into_iter().take(k).collect_vec();
        indices.extend(best.iter().copied().pad_using(k, |_| usize::MAX as f64));
        gather(part, &best).into_iter().pad_using(k, |_| 0.0).collect()
    });
    [values, indices].concat()
}

/// Joins `f` of each part.
pub fn parts(xs: &[f64], offsets: &[f64], f: &mut dyn FnMut(&[f64]) -> Vec<f64>) -> Vec<f64> {
    offsets.windows(2).flat_map(|ends| f(&xs[ends[0] as usize..ends[1] as usize])).collect()
}

pub fn rows(xs: &[f64], len: usize, f: fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    xs.chunks(len).flat_map(f).collect()
}

pub fn transposed(xs: &[f64], row_len: usize) -> Vec<f64> {
    (0..row_len).flat_map(|column| xs[column..].iter().step_by(row_len)).copied().collect()
}

/// The mean of one more than each number, and of its square. Neither is near zero.
pub fn moments(xs: Vec<f64>) -> Vec<f64> {
    [1, 2].map(|power| xs.iter().map(|x| (x + 1.0).powi(power)).sum::<f64>() / xs.len() as f64).into()
}
