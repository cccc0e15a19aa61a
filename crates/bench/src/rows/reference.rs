//! Checks a result against plain Rust in f64, part by part.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::cases::Job;
use crate::arrays::reference::{exact_sum, has_len, near};

pub fn check(job: Job, input: &[f32], offsets: &[u32], found: &[f32]) -> Result<()> {
    has_len(found, job.written(input.len(), offsets.len() - 1))?;
    offsets.par_windows(2).enumerate().try_for_each(|(number, bounds)| {
        let range = bounds[0] as usize..bounds[1] as usize;
        let xs = &input[range.clone()];
        match job {
            Job::Sum => near(found[number], exact_sum(xs), xs.len()),
            Job::Scan => scan(xs, &found[range]),
            Job::Softmax => softmax(xs, &found[range]),
        }
        .with_context(|| format!("in part {number}"))
    })
}

fn scan(xs: &[f32], found: &[f32]) -> Result<()> {
    let mut sum = 0.0;
    xs.iter().zip(found).zip(1..).try_for_each(|((&x, &y), terms)| {
        sum += f64::from(x);
        near(y, sum, terms)
    })
}

fn softmax(xs: &[f32], found: &[f32]) -> Result<()> {
    let weights = xs.iter().map(|&x| f64::from(x).exp());
    let total: f64 = weights.clone().sum();
    for (i, (share, &y)) in weights.map(|weight| weight / total).zip(found).enumerate() {
        ensure!((f64::from(y) - share).abs() <= 1e-5 * share, "wrong result: element {i} is {y}, not {share}");
    }
    Ok(())
}

#[test]
fn a_check_passes_the_right_result_and_fails_one_that_crosses_a_boundary() {
    let (input, offsets) = ([0.5, 0.5, 0.25], [0, 2, 2, 3]);
    let results: [(Job, &[f32], &[f32]); 3] = [
        (Job::Sum, &[1.0, 0.0, 0.25], &[1.0, 0.25, 0.0]),
        (Job::Scan, &[0.5, 1.0, 0.25], &[0.5, 1.0, 1.25]),
        (Job::Softmax, &[0.5, 0.5, 1.0], &[0.36, 0.36, 0.28]),
    ];
    for (job, right, wrong) in results {
        check(job, &input, &offsets, right).unwrap();
        assert!(
            check(job, &input, &offsets, wrong).is_err() && check(job, &input, &offsets, &right[1..]).is_err()
        );
    }
}
