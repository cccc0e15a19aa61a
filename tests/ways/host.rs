//! Host slices, mirrored arrays and structs of parameters.

use obsidian_gpu::ErrorKind::{Fault, OutOfMemory};
use obsidian_gpu::prelude::*;

use crate::support::{assert_error, gpu, iota};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Padded {
    flag: bool,
    weight: f64,
    tag: u16,
}

#[test]
fn every_element_is_mapped_once_whatever_the_pieces() -> Result<()> {
    let gpu = gpu();
    for bytes in [0, 30, 400, 1 << 20] {
        let mut pipeline = Pipeline::new(&gpu).piece_bytes(bytes);
        for len in [0, 1, 7, 100, 128, 201] {
            let mut xs: Vec<u32> = (0..203).map(|i| i * 1000).collect();
            pipeline.map_indexed(&mut xs[1..=len], |i, x| x + i.cast::<u32>() + 1)?;
            let expected: Vec<_> = (0..203).map(|i| i * 1000 + if i as usize <= len { i } else { 0 }).collect();
            assert_eq!(xs, expected, "{len} elements in pieces of {bytes} bytes");
        }
    }
    Ok(())
}

#[test]
fn one_pipeline_serves_structs_and_numbers() -> Result<()> {
    let mut pipeline = Pipeline::new(&gpu()).piece_bytes(100);
    let item = |i: u16| Padded { flag: i.is_multiple_of(3), weight: i.into(), tag: i };
    let (mut items, mut bytes) = ((0..50).map(item).collect::<Vec<_>>(), [7u8; 333]);
    pipeline.map(&mut items, |p| PaddedExp { flag: !p.flag, weight: p.weight * 0.5, ..p })?;
    pipeline.map(&mut bytes, |x| x * 2)?;
    let expected = (0..50).map(item).map(|p| Padded { flag: !p.flag, weight: p.weight * 0.5, ..p });
    assert_eq!((items, bytes), (expected.collect(), [14; 333]));
    Ok(())
}

#[test]
fn a_slice_may_be_larger_than_the_devices_memory() -> Result<()> {
    let small = Device::simulator_with_memory(64 << 10);
    let mut xs: Vec<u64> = (0..20_000).collect();
    assert_error(small.upload(&xs), OutOfMemory, "160000 bytes");
    small.map_slice(&mut xs, |x| x * 3)?;
    assert!(xs.iter().copied().eq((0..20_000).map(|x| x * 3)));
    Ok(())
}

#[test]
fn a_warm_pipeline_builds_and_allocates_nothing() -> Result<()> {
    let gpu = gpu();
    let (mut pipeline, mut xs) = (Pipeline::new(&gpu), [0u32; 300]);
    let mut counts = Vec::new();
    for k in 2..8 {
        pipeline.map(&mut xs, |x| x + k)?;
        counts.push((gpu.counts().kernels, gpu.counts().allocations));
    }
    assert_eq!((xs, counts[1]), ([27; 300], counts[5]));
    // The lanes use the device's kernels.
    pipeline.piece_bytes(100).map(&mut xs, |x| x + 100)?;
    assert_eq!((xs, gpu.cached_cuda().len()), ([127; 300], 1));
    Ok(())
}

#[test]
fn a_failure_leaves_whole_pieces_and_a_usable_pipeline() -> Result<()> {
    let mut pipeline = Pipeline::new(&gpu()).piece_bytes(40);
    let mut xs = [2u32; 100];
    xs[55] = 0;
    assert_error(pipeline.map(&mut xs, |x| 12 / x), Fault, "division by zero");
    assert_eq!(xs[50..57], [2, 2, 2, 2, 2, 0, 2]);
    assert!(xs.chunks(10).all(|piece| piece == [6; 10] || !piece.contains(&6)));
    pipeline.map(&mut xs, |x| x.min(1))?;
    assert_eq!(xs.iter().sum::<u32>(), 99);
    Ok(())
}

#[test]
fn a_mirror_copies_only_what_is_behind() -> Result<()> {
    let gpu = gpu();
    let reverse = Kernel::new("reverse", |xs: DynPull<Exp<u32>>| xs.rev())?;
    let mark =
        Kernel::new("mark", |grid: &mut Grid, xs: GlobalMut<Exp<u32>>| grid.single(|t| xs.store(t, 0, 9)))?;
    let copies = |xs: &Mirrored<u32>| (xs.copies().uploads, xs.copies().downloads);

    let mut xs = Mirrored::new(&gpu, vec![1, 2, 3])?;
    xs.host_mut()?[2] = 4;
    assert_eq!(copies(&xs), (0, 0));
    for _ in 0..2 {
        assert_eq!(gpu.run(&reverse, &mut xs)?.to_vec()?, [4, 2, 1]);
        assert_eq!(xs.host()?, [1, 2, 4]);
    }
    assert_eq!(copies(&xs), (1, 0));
    gpu.run(&mark, &mut xs)?;
    xs.host_mut()?[1] = 5;
    assert_eq!(xs.view()?.to_vec()?, [9, 5, 4]);
    assert_eq!(copies(&xs), (2, 1));

    xs.view_mut()?.update(|x| 1 / (x - 4))?;
    for _ in 0..2 {
        assert_error(xs.host(), Fault, "division by zero");
    }
    xs.revert();
    xs.view_mut()?.update(|x| x + 1)?;
    assert_eq!(xs.into_vec()?, [10, 6, 5]);
    Ok(())
}

#[derive(Parameters)]
struct Counters<'a>(&'a mut u32, Vec<u32>);

#[derive(Parameters)]
struct Job<'a, 'b> {
    offsets: (u8, [Padded; 2]),
    host: &'a [u32],
    resident: &'b Array<u32>,
    out: &'a mut [u32],
    counters: Counters<'b>,
}

#[test]
fn a_struct_of_parameters_goes_there_and_back() -> Result<()> {
    let gpu = gpu();
    let kernel = Kernel::new("job", |grid: &mut Grid, job: JobExp| {
        let (CountersExp(total, parities), (small, [_, padded])) = (job.counters, job.offsets);
        grid.for_each(job.out.len(), |t, i| {
            let x = job.host.at(i) + job.resident.at(i);
            job.out.store(t, i, x + small.cast::<u32>() + padded.tag.cast::<u32>());
            _ = total.fetch_add(t, 0, x);
            _ = parities.fetch_add(t, (x % 2).cast::<usize>(), 1);
        });
        job.host.rev()
    })?;
    let (mut out, mut total, resident) = ([0; 3], 5, iota(&gpu, 3)?);
    let offsets = (100, [0, 1000].map(|tag| Padded { flag: true, weight: 0.0, tag }));
    let counters = Counters(&mut total, vec![0, 0]);
    let mut job = Job { offsets, host: &[10, 20, 30], resident: &resident, out: &mut out, counters };
    assert_eq!(gpu.run_with(&kernel, &mut job)?.to_vec()?, [30, 20, 10]);

    // A launch that fails changes nothing on the host.
    job.host = &[1, 1];
    assert_error(gpu.run_with(&kernel, &mut job), Fault, "index 2 is out of range");
    assert_eq!(job.counters.1, [2, 1]);
    assert_eq!((out, total), ([1110, 1121, 1132], 68));
    Ok(())
}

#[test]
fn a_failure_elsewhere_is_left_for_the_next_wait() -> Result<()> {
    let gpu = gpu();
    let mark = Kernel::new("mark", |grid: &mut Grid, both: [GlobalMut<Exp<i32>>; 2]| {
        grid.for_each(1, |t, i| both.iter().for_each(|array| array.store(t, i, 1)))
    })?;
    let (mut first, mut second, mut mirror) = ([0], [0], Mirrored::new(&gpu, vec![3])?);
    gpu.zeros::<i32>(3)?.map(|x| 1 / x).eval()?;
    gpu.run_with(&mark, &mut [&mut first[..], &mut second[..]])?;
    gpu.map_slice(&mut second, |x| x + 1)?;
    mirror.view_mut()?.update(|x| x + 1)?;
    assert_eq!((first, second, mirror.into_vec()?), ([1], [2], vec![4]));
    assert_error(gpu.check(), Fault, "division by zero");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_maps_a_long_slice() -> Result<()> {
    let mut xs: Vec<u32> = (0..(1 << 26) + 3).collect();
    Device::cuda(0)?.map_slice(&mut xs, |x| x * 3 + 1)?;
    assert!((0..).zip(xs).all(|(i, x)| x == i * 3 + 1));
    Ok(())
}
