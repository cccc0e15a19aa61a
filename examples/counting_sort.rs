//! Indices that depend on data: a histogram, two sorts that compare nothing, a gather and a scatter.
//!
//! Nobody can prove that such indices differ, so a `store` at one is refused. `swap` is the store
//! that may collide: one of the values stays.

use obsidian_gpu::prelude::*;

type Numbers = DynPull<Exp<u32>>;
type Slots = GlobalMut<Exp<u32>>;

/// Adds each key to its bin. A key with no bin fails the launch.
pub fn histogram(grid: &mut Grid, keys: Numbers, counts: Slots) {
    grid.for_each(keys.len(), |t, i| _ = counts.fetch_add(t, keys.at(i).cast(), 1));
}

/// Where each bin starts in the result, and last where the result ends.
pub fn positions(counts: Numbers, bins: usize) -> Push<Grid, Exp<u32>> {
    Push::one_block(|b| Pull::once(0).chain(b.scan(counts.into_static(bins), |x, y| x + y)))
}

/// A thread for each key writes it as often as it was counted.
pub fn reconstruct(grid: &mut Grid, positions: Numbers, sorted: Slots) {
    let runs = positions.zip(positions.skip(1));
    grid.for_each(runs.len(), |t, key| {
        let (start, end) = runs.at(key);
        t.for_range((end - start).cast(), |t, i| _ = sorted.swap(t, i + start.cast(), key.cast()));
    });
}

/// Sets the bin of each key to 1. Writes that collide carry the same value.
pub fn mark(grid: &mut Grid, keys: Numbers, seen: Slots) {
    grid.for_each(keys.len(), |t, i| _ = seen.swap(t, keys.at(i).cast(), 1));
}

/// Writes each key at the start of its bin.
pub fn place(grid: &mut Grid, keys: Numbers, positions: Numbers, distinct: Slots) {
    grid.for_each(keys.len(), |t, i| _ = distinct.swap(t, positions.at(keys.at(i).cast()).cast(), keys.at(i)));
}

/// `result[i] = xs[indices[i]]`.
pub fn gather(xs: Numbers, indices: Numbers) -> Numbers {
    indices.map(move |index| xs.at(index.cast()))
}

/// `result[indices[i]] = xs[i]`. The other elements stay as they are.
pub fn scatter(grid: &mut Grid, xs: Numbers, indices: Numbers, result: Slots) {
    grid.for_each(xs.len(), |t, i| _ = result.swap(t, indices.at(i).cast(), xs.at(i)));
}

/// Sorts keys that are less than `bins`.
pub fn counting_sort(gpu: &Device, keys: &Array<u32>, bins: usize) -> Result<Array<u32>> {
    let (mut counts, mut sorted) = (gpu.zeros(bins)?, gpu.zeros(keys.len())?);
    gpu.run(&Kernel::new("histogram", histogram)?, (keys, &mut counts))?;
    let starts = gpu.run(&Kernel::new("positions", |counts| positions(counts, bins))?, &counts)?;
    gpu.run(&Kernel::new("reconstruct", reconstruct)?, (&starts, &mut sorted))?;
    Ok(sorted)
}

/// Sorts keys that are less than `bins`, and drops the duplicates.
pub fn occurrence_sort(gpu: &Device, keys: &Array<u32>, bins: usize) -> Result<Array<u32>> {
    let mut seen = gpu.zeros(bins)?;
    gpu.run(&Kernel::new("mark", mark)?, (keys, &mut seen))?;
    let starts = gpu.run(&Kernel::new("positions", |seen| positions(seen, bins))?, &seen)?;
    let mut distinct = gpu.zeros(starts.to_vec()?[bins] as usize)?;
    gpu.run(&Kernel::new("place", place)?, (keys, &starts, &mut distinct))?;
    Ok(distinct)
}

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let input: Vec<u32> = (0..50_000).map(|i| i * i % 1021).collect();
    let keys = gpu.upload(&input)?;

    let mut expected = input.clone();
    expected.sort();
    assert_eq!(counting_sort(&gpu, &keys, 1024)?.to_vec()?, expected);
    expected.dedup();
    assert_eq!(occurrence_sort(&gpu, &keys, 1024)?.to_vec()?, expected);
    println!("sorted {} keys, of which {} are distinct, on {gpu}", input.len(), expected.len());

    let permutation: Vec<u32> = (0..50_000).map(|i| i * 7919 % 50_000).collect();
    let (indices, mut restored) = (gpu.upload(&permutation)?, gpu.zeros(input.len())?);
    let shuffled = gpu.run(&Kernel::new("gather", gather)?, (&keys, &indices))?;
    gpu.run(&Kernel::new("scatter", scatter)?, (&shuffled, &indices, &mut restored))?;
    assert_eq!(restored.to_vec()?, input);
    println!("a scatter undoes the gather by the same indices");
    Ok(())
}
