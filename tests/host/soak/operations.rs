//! The steps of the soak. Each checks its results against plain Rust.

use std::cmp::Reverse;

use itertools::Itertools;
use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::assert_error;

pub type Operation = fn(&Input) -> Result<()>;

pub const OPERATIONS: [(&str, Operation); 12] = [
    ("expression", expression),
    ("reductions", reductions),
    ("scan", scan),
    ("filter", filter),
    ("histogram", histogram),
    ("sorts", sorts),
    ("top k", top_k),
    ("rows", rows),
    ("segments", segments),
    ("graph", graph),
    ("bad indices", bad_indices),
    ("failed allocations", failed_allocations),
];

/// The same keys, on the device and on the host. There is at least one.
pub struct Input {
    x: Array<u32>,
    keys: Vec<u32>,
    /// The length of a row, or the mean of a segment's. It is no more than the number of keys.
    part: usize,
}

impl Input {
    pub fn new(gpu: &Device, len: usize, part: usize, seed: u64) -> Result<Self> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        // From two values to all of them.
        let shift = rng.random_range(0..32);
        let keys = (0..len).map(|_| rng.random::<u32>() >> shift).collect_vec();
        Ok(Self { x: gpu.upload(&keys)?, keys, part: part.min(len) })
    }
}

/// Names the first difference, since the arrays are too long to print.
#[track_caller]
fn assert_holds<T: Element + PartialEq + std::fmt::Debug>(
    array: &Array<T>,
    expected: impl IntoIterator<Item = T>,
) -> Result<()> {
    let pairs = array.to_vec()?.into_iter().zip_longest(expected);
    assert_eq!(pairs.enumerate().find(|(_, pair)| pair.as_ref().left() != pair.as_ref().right()), None);
    Ok(())
}

fn sum(keys: &[u32]) -> u32 {
    keys.iter().fold(0, |sum, &key| sum.wrapping_add(key))
}

fn running_sums(keys: &[u32]) -> impl Iterator<Item = u32> {
    keys.iter().scan(0u32, |sum, &key| {
        *sum = sum.wrapping_add(key);
        Some(*sum)
    })
}

fn expression(Input { x, keys, part }: &Input) -> Result<()> {
    let (tail, kept) = (x.slice(part - 1..)?, &keys[part - 1..]);
    let expected = kept.iter().zip(kept.iter().rev()).map(|(a, b)| a.wrapping_mul(3) ^ b);
    assert_holds(&((tail * 3) ^ tail.rev()).eval()?, expected)
}

fn reductions(Input { x, keys, .. }: &Input) -> Result<()> {
    let (total, least) = (x.sum()?, x.argmin()?);
    assert_eq!((total.get()?, Some(least.get()?)), (sum(keys), keys.iter().position_min()));
    Ok(())
}

fn scan(Input { x, keys, .. }: &Input) -> Result<()> {
    assert_holds(&x.cumsum()?, running_sums(keys))
}

fn filter(Input { x, keys, .. }: &Input) -> Result<()> {
    let odd = keys.iter().copied().filter(|key| key % 2 == 1).collect_vec();
    assert_holds(&x.filter(|key| (key % 2).eq(1))?.cumsum()?, running_sums(&odd))
}

fn histogram(Input { x, keys, part }: &Input) -> Result<()> {
    let mut counts = vec![0; *part];
    keys.iter().for_each(|&key| counts[key as usize % part] += 1);
    assert_holds(&(x % *part as u32).histogram(*part, 0..*part as u32)?, counts)
}

fn sorts(Input { x, keys, .. }: &Input) -> Result<()> {
    let (sorted, order) = (x.sorted()?, x.argsort()?);
    assert_holds(&sorted, keys.iter().copied().sorted_unstable())?;
    assert_holds(&order, (0..keys.len()).sorted_by_key(|&i| keys[i]))
}

fn top_k(Input { x, keys, part }: &Input) -> Result<()> {
    let (best, indices) = x.top_k(*part)?;
    let expected = (0..keys.len()).k_smallest_by_key(*part, |&i| (Reverse(keys[i]), i));
    assert_holds(&best, expected.clone().map(|i| keys[i]))?;
    assert_holds(&indices, expected)
}

fn rows(Input { x, keys, part }: &Input) -> Result<()> {
    let x = x.slice(..keys.len() - keys.len() % part)?;
    let (sums, scans) = (x.rows(*part).sum()?, x.rows(*part).cumsum()?);
    assert_holds(&sums, keys.chunks_exact(*part).map(sum))?;
    assert_holds(&scans, keys.chunks_exact(*part).flat_map(running_sums))
}

fn segments(Input { x, keys, part }: &Input) -> Result<()> {
    let cuts = keys.iter().step_by(*part).map(|&key| key as usize % keys.len());
    let offsets = cuts.chain([0, keys.len()]).sorted_unstable().collect_vec();
    let parts = offsets.windows(2).map(|ends| &keys[ends[0]..ends[1]]);
    let uploaded = x.device().upload(&offsets)?;
    let (sums, scans) = (x.segments(&uploaded).sum()?, x.segments(&uploaded).cumsum()?);
    assert_holds(&sums, parts.clone().map(sum))?;
    assert_holds(&scans, parts.flat_map(running_sums))
}

fn graph(Input { x, keys, .. }: &Input) -> Result<()> {
    let (mut state, mut expected) = (x.copy_to(x.device())?, keys.clone());
    let (graph, total) = x.device().capture(|| {
        state.copy_from(&state.cumsum()?)?;
        state.sum()
    })?;
    for _ in 0..3 {
        graph.launch()?;
        expected = running_sums(&expected).collect();
    }
    assert_eq!(total.get()?, sum(&expected));
    assert_holds(&state, expected)
}

/// A failure spoils what follows from it, and not the work that is queued beside it.
fn bad_indices(Input { x, keys, part }: &Input) -> Result<()> {
    let (gpu, len) = (x.device(), keys.len() as u32);
    let good = (x % len).eval()?;
    let mut bad = good.copy_to(gpu)?;
    bad.slice_mut(part - 1..*part)?.copy_from_slice(&[keys[0].max(len)])?;
    let (spoiled, gathered) = (x.gather(&bad).eval()?.sum()?, x.gather(&good).eval()?);
    assert_error(spoiled.get(), ErrorKind::Fault, "index");
    assert_holds(&gathered, keys.iter().map(|key| keys[(key % len) as usize]))?;
    assert_error(x.scatter_add(&bad, keys.len())?.to_vec(), ErrorKind::Fault, "index");
    Ok(())
}

/// Neither request can ever fit, so no other user of the GPU goes short. The first reaches the driver, and so
/// makes every thread's pool give back its idle memory.
fn failed_allocations(Input { x, keys, .. }: &Input) -> Result<()> {
    let (gpu, queued) = (x.device(), x.cumsum()?);
    let all = gpu.info().memory_bytes;
    assert_error(gpu.zeros::<u8>(all), ErrorKind::OutOfMemory, "bytes");
    assert_error(gpu.full(all, 1u32), ErrorKind::OutOfMemory, "bytes");
    assert_holds(&queued, running_sums(keys))
}
