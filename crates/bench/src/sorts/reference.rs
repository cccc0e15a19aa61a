//! Checks a result in one pass over it, on all cores, with no sort on the host.

use std::cmp::Ordering;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::cases::Job;
use crate::arrays::reference::has_len;

/// `input` and `found` are as the peers lay them out. A job on floats gives indices.
pub fn check(job: Job, input: &[u32], offsets: &[u32], found: &[u32]) -> Result<()> {
    has_len(found, if let Job::TopK(k, _) = job { k * (offsets.len() - 1) } else { input.len() })?;
    offsets.par_windows(2).enumerate().try_for_each(|(number, bounds)| {
        let range = bounds[0] as usize..bounds[1] as usize;
        let float = |i: usize| f32::from_bits(input[range.start + i]);
        let compare = |i, j| float(i).partial_cmp(&float(j)).unwrap_or(Ordering::Equal);
        match job {
            Job::Sort => sorted(&input[range.clone()], &found[range], |&key| key.into()),
            Job::SortU64 => sorted(input.as_chunks().0, found.as_chunks().0, |&[low, high]| {
                (u64::from(high) << 32) | u64::from(low)
            }),
            Job::Pairs => {
                let (keys, indices) = found.split_at(range.len());
                let is_paired = keys
                    .par_iter()
                    .zip(indices)
                    .all(|(key, &i)| input[..keys.len()].get(i as usize) == Some(key));
                ensure!(is_paired, "wrong result: a value has left its key");
                let is_stable = (1..keys.len())
                    .into_par_iter()
                    .all(|i| (keys[i - 1], indices[i - 1]) < (keys[i], indices[i]));
                ensure!(is_stable, "wrong result: the pairs are out of order");
                Ok(())
            }
            Job::Argsort(_) => first(range.len(), &found[range.clone()], compare),
            Job::TopK(k, _) => first(range.len(), &found[number * k..][..k], |i, j| compare(j, i)),
        }
        .with_context(|| format!("in part {number}"))
    })
}

/// The keys rise, and a sum of their hashes is the input's.
fn sorted<T: Sync>(input: &[T], found: &[T], key: impl Fn(&T) -> u64 + Sync) -> Result<()> {
    const CHUNK: usize = 1 << 16;
    let hash = |x: &T| {
        let product = u128::from(key(x) ^ 0x243F_6A88_85A3_08D3) * u128::from(!key(x) | 1);
        (product >> 64) as u64 ^ product as u64
    };
    let digest = |xs: &[T]| xs.par_iter().with_min_len(CHUNK).map(hash).reduce(|| 0, u64::wrapping_add);
    let is_sorted = found.par_windows(2).with_min_len(CHUNK).all(|pair| key(&pair[0]) <= key(&pair[1]));
    ensure!(is_sorted, "wrong result: the keys are out of order");
    ensure!(digest(input) == digest(found), "wrong result: it has other keys than the input");
    Ok(())
}

/// The indices begin the stable sort of `0..len`.
fn first(len: usize, found: &[u32], compare: impl Fn(usize, usize) -> Ordering) -> Result<()> {
    ensure!(found.iter().all(|&i| (i as usize) < len), "wrong result: an index is out of range");
    let precedes = |i: usize, j: usize| compare(i, j).then(i.cmp(&j)).is_lt();
    ensure!(found.is_sorted_by(|&i, &j| precedes(i as usize, j as usize)), "wrong result: it is out of order");
    let before_last = found.last().map(|&last| (0..len).filter(|&i| precedes(i, last as usize)).count());
    ensure!(before_last == found.len().checked_sub(1), "wrong result: it skips an element");
    Ok(())
}

#[test]
fn a_check_passes_the_right_result_and_fails_wrong_ones() {
    use super::cases::Float::F32;

    let floats = [2.0f32, 1.0, 2.0].map(f32::to_bits);
    type Words<'a> = &'a [u32];
    let results: [(Job, Words, [Words; 3]); 5] = [
        (Job::Sort, &[5, 2, 5], [&[2, 5, 5], &[5, 2, 5], &[3, 4, 5]]),
        (Job::SortU64, &[0, 1, 7, 0, 3, 0], [&[3, 0, 7, 0, 0, 1], &[0, 1, 3, 0, 7, 0], &[3, 0, 7, 0, 0, 2]]),
        (Job::Pairs, &[5, 2, 5, 0, 1, 2], [&[2, 5, 5, 1, 0, 2], &[2, 5, 5, 1, 2, 0], &[2, 5, 5, 0, 1, 2]]),
        (Job::Argsort(F32), &floats, [&[1, 0, 2], &[1, 2, 0], &[1, 0, 0]]),
        (Job::TopK(2, F32), &floats, [&[0, 2], &[2, 0], &[0, 1]]),
    ];
    for (job, input, found) in results {
        assert_eq!(
            found.map(|found| check(job, input, &[0, 3], found).is_ok()),
            [true, false, false],
            "{job:?}"
        );
    }
}
