//! Checks a result against plain Rust in f64, on all cores and without storing the right answer.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::cases::Job;

const CHUNK: usize = 1 << 16;

/// What a job gave, on the host.
#[derive(Debug)]
pub enum Found<'a> {
    Floats(Cow<'a, [f32]>),
    Sum(f32),
    Index(usize),
    Counts(Vec<u64>),
}

pub fn check(job: Job, input: &[f32], found: &Found) -> Result<()> {
    match (job, found) {
        (Job::Map, Found::Floats(ys)) => map(input, ys),
        (Job::Sum, Found::Sum(sum)) => near(*sum, input.par_chunks(CHUNK).map(exact_sum).sum(), input.len()),
        (Job::Argmax, Found::Index(index)) => argmax(input, *index),
        (Job::Scan, Found::Floats(ys)) => scan(input, ys),
        (Job::Filter, Found::Floats(ys)) => filter(input, ys),
        (Job::Histogram(bins), Found::Counts(counts)) => histogram(input, bins, counts),
        _ => bail!("{job:?} gave the wrong kind of result"),
    }
}

pub fn has_len<T>(found: &[T], len: usize) -> Result<()> {
    ensure!(found.len() == len, "wrong result: it has {} elements, not {len}", found.len());
    Ok(())
}

/// `found` starts at element `start` of the result.
fn equal(found: &[f32], start: usize, expected: impl Iterator<Item = f32>) -> Result<()> {
    for ((i, found), expected) in (start..).zip(found).zip(expected) {
        ensure!(*found == expected, "wrong result: element {i} is {found}, not {expected}");
    }
    Ok(())
}

pub fn exact_sum(xs: &[f32]) -> f64 {
    xs.iter().copied().map(f64::from).sum()
}

/// Sums of centred keys grow as the root of their number, and so does the error that is allowed.
pub fn near(found: f32, exact: f64, terms: usize) -> Result<()> {
    let is_near = (f64::from(found) - exact).powi(2) <= 1e-8 * terms as f64;
    ensure!(is_near, "wrong result: the first {terms} elements sum to {exact}, not {found}");
    Ok(())
}

/// Doubling is exact, so there is one rounding whether or not the two operations are fused.
fn map(input: &[f32], found: &[f32]) -> Result<()> {
    has_len(found, input.len())?;
    input.par_chunks(CHUNK).zip(found.par_chunks(CHUNK)).enumerate().try_for_each(|(number, (xs, ys))| {
        equal(ys, number * CHUNK, xs.iter().map(|&x| (f64::from(x) * 2.0 + 1.0) as f32))
    })
}

fn argmax(input: &[f32], found: usize) -> Result<()> {
    let greatest = input.par_iter().copied().reduce(|| f32::NEG_INFINITY, f32::max);
    let first = input.par_iter().position_first(|&x| x == greatest).unwrap_or_default();
    ensure!(found == first, "wrong result: the first greatest element is at {first}, not {found}");
    Ok(())
}

/// For each chunk, the total of `weight` over those before it; and last, over all.
fn totals_before(input: &[f32], weight: impl Fn(&[f32]) -> f64 + Send + Sync) -> Vec<f64> {
    let weights: Vec<f64> = input.par_chunks(CHUNK).map(weight).collect();
    let mut totals = vec![0.0];
    weights.iter().enumerate().for_each(|(number, weight)| totals.push(totals[number] + weight));
    totals
}

fn scan(input: &[f32], found: &[f32]) -> Result<()> {
    has_len(found, input.len())?;
    let before = totals_before(input, exact_sum);
    input.par_chunks(CHUNK).zip(found.par_chunks(CHUNK)).enumerate().try_for_each(|(number, (xs, ys))| {
        let mut sum = before[number];
        xs.iter().zip(ys).zip(number * CHUNK + 1..).try_for_each(|((&x, &y), terms)| {
            sum += f64::from(x);
            near(y, sum, terms)
        })
    })
}

fn filter(input: &[f32], found: &[f32]) -> Result<()> {
    let before = totals_before(input, |xs| xs.iter().filter(|&&x| x > 0.0).count() as f64);
    has_len(found, before[before.len() - 1] as usize)?;
    input.par_chunks(CHUNK).zip(before).try_for_each(|(xs, start)| {
        equal(&found[start as usize..], start as usize, xs.iter().copied().filter(|&x| x > 0.0))
    })
}

fn histogram(input: &[f32], bins: usize, found: &[u64]) -> Result<()> {
    has_len(found, bins)?;
    let count = |mut counts: Vec<u64>, xs: &[f32]| {
        xs.iter().for_each(|&x| counts[((f64::from(x) + 1.0) * (bins as f64 / 2.0)) as usize] += 1);
        counts
    };
    let add = |xs: Vec<u64>, ys: Vec<u64>| xs.iter().zip(ys).map(|(x, y)| x + y).collect();
    let counts = input.par_chunks(CHUNK).fold(|| vec![0; bins], count).reduce(|| vec![0; bins], add);
    for (bin, (found, count)) in found.iter().zip(counts).enumerate() {
        ensure!(*found == count, "wrong result: bin {bin} holds {found}, not {count}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::keys::Keys;
    use super::*;

    /// The job in `f32`, one element after another.
    fn serially(job: Job, xs: &[f32]) -> Found<'static> {
        let running = |sum: &mut f32, x: &f32| {
            *sum += x;
            Some(*sum)
        };
        match job {
            Job::Map => Found::Floats(xs.iter().map(|x| x * 2.0 + 1.0).collect()),
            Job::Sum => Found::Sum(xs.iter().sum()),
            Job::Argmax => {
                Found::Index((0..xs.len()).fold(0, |best, i| if xs[i] > xs[best] { i } else { best }))
            }
            Job::Scan => Found::Floats(xs.iter().scan(0.0, running).collect()),
            Job::Filter => Found::Floats(xs.iter().copied().filter(|&x| x > 0.0).collect()),
            Job::Histogram(bins) => {
                let mut counts = vec![0; bins];
                xs.iter().for_each(|x| counts[((x + 1.0) / 2.0 * bins as f32) as usize] += 1);
                Found::Counts(counts)
            }
        }
    }

    #[test]
    fn a_check_passes_the_right_result_and_fails_one_that_missed_an_element() {
        let len = 2 * CHUNK + 77;
        for (job, at) in itertools::iproduct!(Job::ALL, [0, CHUNK - 1, CHUNK, len - 1]) {
            let mut input = Keys::Uniform.to_vec(0, len);
            input[at] = 1.0 - f32::EPSILON;
            check(job, &input, &serially(job, &input)).unwrap();
            let mut without = input.clone();
            without[at] = 0.0;
            let error = check(job, &input, &serially(job, &without)).unwrap_err();
            assert!(error.to_string().starts_with("wrong result"), "{job:?} at {at}: {error}");
        }
    }

    #[test]
    fn a_check_fails_nans_and_a_later_tie() {
        assert!(check(Job::Sum, &[0.5], &Found::Sum(f32::NAN)).is_err());
        for job in [Job::Map, Job::Scan, Job::Filter] {
            assert!(check(job, &[0.5], &Found::Floats(vec![f32::NAN].into())).is_err());
        }
        assert!(check(Job::Argmax, &[0.5, 0.5], &Found::Index(1)).is_err());
    }
}
