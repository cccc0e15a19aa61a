//! Making arrays, and passing them and other values to kernels.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::{assert_error, gpu, iota};

#[test]
fn full_and_fill_take_any_element() -> Result<()> {
    for len in [0, 1, 1025] {
        let mut array = gpu().full(len, (7u8, [0.5f32, -2.0]))?;
        assert_eq!(array.to_vec()?, vec![(7, [0.5, -2.0]); len]);
        array.fill((9, [1.0, 3.0]))?;
        assert_eq!(array.to_vec()?, vec![(9, [1.0, 3.0]); len]);
    }
    Ok(())
}

#[test]
fn parameters_may_be_tuples_and_fixed_arrays() -> Result<()> {
    let line = Kernel::new("line", |xs: DynPull<Exp<i32>>, (k, [a, b]): (Exp<i8>, [Exp<i32>; 2])| {
        xs.map(move |x| (a * x + b) * k.cast::<i32>())
    })?;
    let gpu = gpu();
    assert_eq!(gpu.run(&line, (&gpu.upload(&[1, 2])?, (-1, [10, 3])))?.to_vec()?, [-13, -23]);
    Ok(())
}

#[test]
fn kernels_take_slices_at_any_alignment() -> Result<()> {
    let gpu = gpu();
    let scan = Kernel::new("scan", |xs: DynPull<Exp<u8>>| {
        xs.chunks_padded(512, 0).per_block(|b, tile| b.scan(tile, |x, y| x + y)).take(xs.len())
    })?;
    let values: Vec<u8> = (0..1200u32).map(|i| (i * 7) as u8).collect();
    let x = gpu.upload(&values)?;
    for (from, to) in [(0, 16), (1, 0), (16, 2), (4, 12), (8, 24), (3, 5)] {
        let mut y = gpu.full(1200, 99u8)?;
        gpu.run_into(&scan, x.slice(from..from + 1100)?, y.slice_mut(to..to + 1100)?)?;
        let mut expected = vec![99u8; 1200];
        for i in 0..1100 {
            expected[to + i] =
                values[from + i].wrapping_add(if i % 512 == 0 { 0 } else { expected[to + i - 1] });
        }
        assert_eq!(y.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn the_halves_of_an_array_can_be_read_and_changed_at_once() -> Result<()> {
    let gpu = gpu();
    let add = Kernel::new("add", |grid: &mut Grid, from: DynPull<Exp<u32>>, to: GlobalMut<Exp<u32>>| {
        grid.for_each(from.len(), |t, i| _ = to.fetch_add(t, i, from.at(i)));
    })?;
    let mut x = iota(&gpu, 6)?;
    let (mut low, mut high) = x.slice_mut(..)?.split_at(3)?;
    gpu.run(&add, (&low, &mut high))?;
    low.slice_mut(1..)?.fill(8)?;
    assert_eq!(x.to_vec()?, [0, 8, 8, 3, 5, 7]);
    Ok(())
}

#[test]
fn a_slice_out_of_range_is_an_error() -> Result<()> {
    let x = iota(&gpu(), 5)?;
    assert_eq!(x.slice(1..)?.slice(1..=2)?.to_vec()?, [2, 3]);
    assert!(x.slice(5..)?.to_vec()?.is_empty());
    assert_error(x.slice(2..6), ErrorKind::Argument, "slice 2..6 of 5 elements");
    assert_error(x.slice(6..), ErrorKind::Argument, "slice 6..5");
    assert_error(x.slice(..=usize::MAX), ErrorKind::Argument, "of 5 elements");
    Ok(())
}

#[test]
fn arrays_resize_and_copy_both_ways() -> Result<()> {
    let gpu = gpu();
    let mut x = gpu.zeros::<(u8, f32)>(0)?;
    x.resize(2, (1, 1.0))?;
    x.resize(4, (2, 2.0))?;
    x.slice_mut(1..2)?.copy_from_slice(&[(7, 0.5)])?;
    x.resize(3, (0, 0.0))?;
    let mut host = [(0, 0.0); 3];
    x.copy_to_slice(&mut host)?;
    assert_eq!(host, [(1, 1.0), (7, 0.5), (2, 2.0)]);

    let mut y = gpu.zeros(2)?;
    y.copy_from(x.slice(1..)?)?;
    assert_error(y.copy_from(&x), ErrorKind::Argument, "3 elements over 2");
    assert_error(y.copy_from_slice(&host), ErrorKind::Argument, "3 elements over 2");
    assert_error(y.copy_to_slice(&mut host), ErrorKind::Argument, "2 elements over 3");
    x.clear()?;
    assert_eq!((x.len(), &y.to_vec()?[..]), (0, &host[1..]));
    Ok(())
}

#[test]
fn pinned_buffers_are_slices() -> Result<()> {
    let gpu = gpu();
    let mut host = gpu.pinned::<u32>(1000)?;
    host[999] = 5;
    (&gpu.upload(&host)? + 1).eval()?.copy_to_slice(&mut host)?;
    assert_eq!((host[0], host[999], gpu.pinned::<f32>(0)?.len()), (1, 6, 0));
    assert_error(gpu.pinned::<u64>(usize::MAX), ErrorKind::OutOfMemory, "the host cannot hold");
    Ok(())
}

#[test]
fn a_warm_loop_allocates_nothing() -> Result<()> {
    let gpu = gpu();
    let mut x = iota(&gpu, 100)?;
    let mut allocations = Vec::new();
    for _ in 0..20 {
        let temporary = gpu.full(3000, 2u32)?;
        x = (&x + temporary.slice(..100)?).eval()?;
        allocations.push(gpu.counts().allocations);
    }
    assert_eq!((allocations[19], x.to_vec()?[99]), (allocations[0], 139));
    Ok(())
}

/// Needs a device whose memory is nearly all free.
fn run_out_of_memory(gpu: &Device) -> Result<()> {
    let part = |percent: usize| gpu.info().memory_bytes / 100 * percent / size_of::<u64>();
    let mut x = gpu.full(part(60), 7u64)?;
    assert_error((&x + 1).eval(), ErrorKind::OutOfMemory, "drop arrays");
    assert_error(x.resize(part(61), 0), ErrorKind::OutOfMemory, "drop arrays");
    assert_error(x.update(|x| x.rev()), ErrorKind::OutOfMemory, "drop arrays");
    x.update(|x| x + 1)?;
    assert_eq!(x.slice(part(60) - 2..)?.to_vec()?, [8, 8]);
    // No idle block has this size, so the pool must give one back.
    drop(x);
    assert_eq!(gpu.zeros::<u64>(part(70))?.slice(..1)?.to_vec()?, [0]);
    gpu.check()
}

#[test]
fn running_out_of_memory_leaves_the_inputs_and_the_device_usable() -> Result<()> {
    run_out_of_memory(&Device::simulator_with_memory(200_000))
}

/// These share one test because each needs much of the memory.
#[test]
#[ignore = "needs a GPU"]
fn gpu_arrays_reach_past_32_bits_and_the_end_of_memory() -> Result<()> {
    let (gpu, len) = (Device::cuda(0)?, (1 << 32) + 5);
    let mut x = gpu.from_fn(len, |i| (i % 251).cast::<u8>()).eval()?;
    x.slice_mut(1..)?.update(|x| x + 1)?;
    let ends = x.rev().eval()?;
    assert_eq!(ends.slice(..2)?.to_vec()?, [len - 1, len - 2].map(|i| (i % 251 + 1) as u8));
    assert_eq!(ends.slice(len - 2..)?.to_vec()?, [2, 0]);
    drop((x, ends));
    run_out_of_memory(&gpu)
}

#[test]
fn threads_share_a_new_device_and_its_kernels() -> Result<()> {
    let gpu = &gpu();
    let (dropper, dropped) = std::sync::mpsc::channel::<Array<u32>>();
    std::thread::scope(|scope| {
        scope.spawn(|| dropped.into_iter().for_each(drop));
        let work = |t: u32| {
            let dropper = dropper.clone();
            scope.spawn(move || {
                for _ in 0..50 {
                    let x = gpu.upload(&[t; 300])?;
                    let y = (&x * t + 1).eval()?;
                    dropper.send(x).unwrap();
                    assert_eq!(y.to_vec()?, [t * t + 1; 300]);
                }
                Ok(())
            })
        };
        let threads: Vec<_> = (0..8).map(work).collect();
        drop(dropper);
        threads.into_iter().try_for_each(|thread| -> Result<()> { thread.join().unwrap() })
    })?;
    assert_eq!(gpu.counts().kernels, 1);
    Ok(())
}
