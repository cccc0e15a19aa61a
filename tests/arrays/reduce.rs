//! Reductions.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::*;

#[test]
fn every_reduction_matches_rust_around_the_edges_of_tiles() -> Result<()> {
    let gpu = gpu();
    for len in [1, 2, 4095, 4096, 4097, 8192, 8193, 12_288, 20_001] {
        let host: Vec<i16> = random::<i16>(len).into_iter().map(|x| x / 64).collect();
        let x = gpu.upload(&host)?;
        let (least, greatest) = (*host.iter().min().unwrap(), *host.iter().max().unwrap());
        let first = |wanted| host.iter().position(|&x| x == wanted).unwrap();
        assert_eq!(x.sum()?.get()?, host.iter().fold(0, |sum, &x| x.wrapping_add(sum)), "{len}");
        assert_eq!((x.min()?.get()?, x.max()?.get()?), (least, greatest), "{len}");
        assert_eq!((x.argmin()?.get()?, x.argmax()?.get()?), (first(least), first(greatest)), "{len}");
        assert_eq!(x.count(|x| x.gt(7))?.get()?, host.iter().filter(|&&x| x > 7).count(), "{len}");
        for (at, is_there) in [(len - 1, true), (len, false)] {
            assert_eq!(x.enumerate().any(|(i, _)| i.eq(at))?.get()?, is_there, "{len}");
            assert_eq!(x.enumerate().all(|(i, _)| i.ne(at))?.get()?, !is_there, "{len}");
        }
    }
    Ok(())
}

#[test]
fn narrow_blocks_find_the_first_extreme_of_a_long_array() -> Result<()> {
    let (gpu, len) = (gpu(), (1 << 22) + 8193);
    let peaks = gpu.from_fn(len, |i| (i % 1_500_007).eq(1_500_006).cast::<i16>());
    assert_eq!(peaks.argmax()?.get()?, 1_500_006);
    Ok(())
}

#[test]
fn a_reduction_keeps_the_order_of_its_operands() -> Result<()> {
    for gpu in schedules() {
        for len in [1, 3, 4096, 4097, 8192, 8193, 30_000] {
            let host = affines(len);
            assert_eq!(Some(gpu.upload(&host)?.reduce(compose_exp)?.get()?), host.into_iter().reduce(compose));
        }
    }
    let steps = gpu().from_fn(5000, |i| (3u32, i.cast::<u32>() + 1)).reduce(compose_exp)?;
    assert_eq!(steps.get()?, (565_473_185, 3_645_327_860));
    Ok(())
}

#[test]
fn with_more_tiles_than_blocks_each_block_takes_several() -> Result<()> {
    let (gpu, tile) = (gpu(), 2 * Roomy::TILE);
    for len in [tile, tile + 1, tile * tile, tile * tile + 1, 1100 * tile + 5] {
        let host = affines(len);
        let total = gpu.upload(&host)?.map(|affine| RoomyExp { affine }).reduce(Roomy::compose_exp)?;
        assert_eq!(Some(total.get()?.affine), host.into_iter().reduce(compose), "{len}");
    }
    Ok(())
}

#[test]
fn the_last_block_takes_1024_results_in_order() -> Result<()> {
    let len = 1024 * 4096 + 5;
    let steps = gpu().from_fn(len, |i| (3u32, i.cast::<u32>())).reduce(compose_exp)?;
    assert_eq!(Some(steps.get()?), (0..len as u32).map(|i| (3, i)).reduce(compose));
    Ok(())
}

#[test]
fn structs_and_wide_elements_reduce() -> Result<()> {
    let (gpu, mixed, wide) = (gpu(), Mixed::many(9000), random::<Wide>(300));
    assert_eq!(
        Some(gpu.upload(&mixed)?.reduce(Mixed::join_exp)?.get()?),
        mixed.into_iter().reduce(Mixed::join)
    );
    assert_eq!(Some(gpu.upload(&wide)?.reduce(add_wide_exp)?.get()?), wide.into_iter().reduce(add_wide));
    Ok(())
}

#[test]
fn an_empty_array_has_a_sum_and_votes_but_no_extreme() -> Result<()> {
    let gpu = gpu();
    let stale = [7.0f32; 9000];
    let empties = [gpu.zeros(0)?, prefix(&gpu, &stale[..9], 0)?, prefix(&gpu, &stale, 0)?];
    for (x, kind) in empties.iter().zip([ErrorKind::Argument, ErrorKind::Fault, ErrorKind::Fault]) {
        assert_eq!(x.sum()?.get()?.to_bits(), 0);
        assert_eq!(x.count(|x| x.ge(0.0))?.get()?, 0);
        assert_eq!((x.any(|x| x.ge(0.0))?.get()?, x.all(|x| x.lt(0.0))?.get()?), (false, true));
        assert_error(x.max().and_then(|x| x.get()), kind, "empty");
        assert_error(x.cast::<u8>().min().and_then(|x| x.get()), kind, "empty");
        assert_error(x.argmax().and_then(|x| x.get()), kind, "empty");
        assert_error(x.reduce(|a, b| a * b).and_then(|x| x.get()), kind, "empty");
        assert_eq!(gpu.upload(&[1, 2])?.sum()?.get()?, 3);
    }
    Ok(())
}

#[test]
fn extremes_give_the_first_nan_and_have_no_finite_identity() -> Result<()> {
    let gpu = gpu();
    for (len, nans) in [(4, [1, 3]), (20_000, [4097, 12_288])] {
        let mut host = vec![2.0f32; len];
        nans.into_iter().for_each(|at| host[at] = f32::NAN);
        let x = gpu.upload(&host)?;
        assert!(x.max()?.get()?.is_nan() && x.min()?.get()?.is_nan());
        assert_eq!([x.argmax()?.get()?, x.argmin()?.get()?], [nans[0]; 2]);
    }
    for len in [1, 10, 9000] {
        let (high, low) = (gpu.full(len, f32::INFINITY)?, gpu.full(len, f32::NEG_INFINITY)?);
        assert_eq!((high.min()?.get()?, high.argmin()?.get()?), (f32::INFINITY, 0));
        assert_eq!((low.max()?.get()?, low.argmax()?.get()?), (f32::NEG_INFINITY, 0));
    }
    Ok(())
}

#[test]
fn closures_fail_on_real_elements_only() -> Result<()> {
    let gpu = gpu();
    assert_eq!((840 / gpu.from_fn(1000, |i| i.cast::<u32>() % 7 + 1)).sum()?.get()?, 311_334);
    // It keeps the right operand, and divides by both.
    let last = |a: Exp<u32>, b: Exp<u32>| a / a * (b / b) * b;
    for len in [1000, 9000] {
        let mut host: Vec<u32> = (1..=len as u32).collect();
        assert_eq!(gpu.upload(&host)?.reduce(last)?.get()?, len as u32);
        host[700] = 0;
        assert_eq!(prefix(&gpu, &host, 700)?.reduce(last)?.get()?, 700);
        assert_error(gpu.upload(&host)?.reduce(last)?.get(), ErrorKind::Fault, "zero");
        assert_error((1 / &gpu.upload(&host)?).sum()?.get(), ErrorKind::Fault, "zero");
    }
    Ok(())
}

#[test]
fn a_length_on_the_device_gives_the_bits_that_one_on_the_host_does() -> Result<()> {
    let (gpu, host) = (gpu(), random::<f32>(20_000));
    for len in [1, 100, 4097, 8192, 8193, 20_000] {
        let (x, same) = (prefix(&gpu, &host, len)?, gpu.upload(&host[..len])?);
        assert_eq!(x.sum()?.get()?, same.sum()?.get()?, "{len}");
        assert_eq!(x.argmin()?.get()?, same.argmin()?.get()?, "{len}");
    }
    Ok(())
}

#[test]
fn slices_reduce_at_any_alignment() -> Result<()> {
    let x = gpu().upload(&(0..10_000).collect::<Vec<i32>>())?;
    assert_eq!(x.slice(1..4098)?.sum()?.get()?, 8_394_753);
    for start in 1..4 {
        assert_eq!(x.slice(start..)?.sum()?.get()?, (start as i32..10_000).sum());
    }
    Ok(())
}

#[test]
fn half_floats_are_added_as_singles() -> Result<()> {
    assert_eq!(gpu().full(10_000, f16::ONE)?.sum()?.get()?, f16::from_f32(10_000.0));
    Ok(())
}
