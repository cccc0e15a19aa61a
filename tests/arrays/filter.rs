//! Filters.

use std::fmt::Debug;

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::*;

fn kept<T: Copy>(elements: &[T], keep: impl Fn(T) -> bool) -> Vec<T> {
    elements.iter().copied().filter(|&x| keep(x)).collect()
}

#[track_caller]
fn check_runs<T: Element + PartialEq + Debug>(x: &Array<T>, host: &[T]) -> Result<()> {
    let (heads, lengths): (Vec<_>, Vec<_>) = host.chunk_by(T::eq).map(|run| (run[0], run.len())).unzip();
    assert_same(x.dedup(), &heads);
    let found = x.run_lengths()?;
    assert_same(Ok(found.0), &heads);
    assert_same(Ok(found.1), &lengths);
    Ok(())
}

#[test]
fn a_filter_matches_rust_around_every_change_of_strategy() -> Result<()> {
    let gpu = gpu();
    for len in [lengths(&gpu, 8192), vec![1024, 1025]].concat() {
        let host = random::<u32>(len);
        assert_same(gpu.upload(&host)?.filter(|x| (x % 3).eq(0)), &kept(&host, |x| x % 3 == 0));
    }
    Ok(())
}

#[test]
fn a_partition_keeps_none_few_or_all_on_every_schedule() -> Result<()> {
    for gpu in schedules() {
        for (len, below) in lengths(&gpu, Roomy::TILE).into_iter().zip([50, 0, 100, 1, 50].into_iter().cycle())
        {
            let host = Roomy::many(len);
            let (passed, failed) = gpu.upload(&host)?.partition(|x| (x.affine.1 % 100).lt(below))?;
            assert_same(Ok(passed), &kept(&host, |x| x.affine.1 % 100 < below));
            assert_same(Ok(failed), &kept(&host, |x| x.affine.1 % 100 >= below));
        }
    }
    Ok(())
}

#[test]
fn a_count_crosses_groups_of_tiles() -> Result<()> {
    let host = Roomy::many(512 * Roomy::TILE + 1);
    assert_same(gpu().upload(&host)?.filter(|x| (x.affine.1 % 8).eq(0)), &kept(&host, |x| x.affine.1 % 8 == 0));
    Ok(())
}

#[test]
fn a_mask_compresses_bytes_structs_and_wide_elements() -> Result<()> {
    fn check<T: Element + PartialEq + Debug>(gpu: &Device, host: &[T]) -> Result<()> {
        let mask = random::<bool>(host.len());
        let expected: Vec<_> = host.iter().zip(&mask).filter_map(|(&x, keep)| keep.then_some(x)).collect();
        assert_same(gpu.upload(host)?.slice(..)?.compress(&gpu.upload(&mask)?), &expected);
        Ok(())
    }
    let gpu = gpu();
    check(&gpu, &random::<u8>(17_000))?;
    check(&gpu, &Mixed::many(5000))?;
    check(&gpu, &random::<Wide>(150))?;
    assert_error(gpu.zeros::<u8>(3)?.compress(&gpu.zeros(4)?), ErrorKind::Argument, "4 and 3");
    Ok(())
}

#[test]
fn runs_cross_the_edges_of_tiles() -> Result<()> {
    let gpu = gpu();
    for (len, mean_run) in [(0, 1), (1, 1), (2048, 3), (2049, u32::MAX), (9000, 1), (9000, 3000)] {
        let steps: Vec<_> = random::<u32>(len).into_iter().map(|x| u32::from(x % mean_run == 0)).collect();
        let host = running(&steps, u32::wrapping_add);
        check_runs(&gpu.upload(&host)?, &host)?;
    }
    Ok(())
}

#[test]
fn the_two_zeros_make_one_run_and_each_nan_its_own() -> Result<()> {
    let x = gpu().upload(&[-0.0, 0.0, f32::NAN, f32::NAN, 1.0])?;
    let (values, lengths) = x.run_lengths()?;
    assert_eq!(values.to_vec()?[0].to_bits(), (-0.0f32).to_bits());
    assert_same(Ok(lengths), &[2, 1, 1, 1]);
    Ok(())
}

#[test]
fn a_length_on_the_device_hides_what_lies_past_it() -> Result<()> {
    let gpu = gpu();
    let host: Vec<_> = random::<u64>(9000).into_iter().map(|x| x % 3).collect();
    for len in [0, 5, 4096, 4097] {
        let (x, host) = (prefix(&gpu, &host, len)?, &host[..len]);
        let (zeros, others) = x.partition(|x| x.eq(0))?;
        assert_same(Ok(zeros), &kept(host, |x| x == 0));
        assert_same(others.filter(|x| x.ne(1)), &kept(host, |x| x == 2));
        check_runs(&x, host)?;
    }
    Ok(())
}

#[test]
fn what_follows_a_filter_is_right_however_many_tiles_are_spare() -> Result<()> {
    let (gpu, host) = (gpu(), random::<u32>(20_000));
    for len in [0, 1, 1024, 8192, 8193, 20_000] {
        let (x, host) = (prefix(&gpu, &host, len)?, &host[..len]);
        let flipped = (!&x).eval()?;
        assert_same(flipped.rev().eval(), &host.iter().rev().map(|x| !x).collect::<Vec<_>>());
        assert_same(x.cumsum(), &running(host, u32::wrapping_add));
    }
    Ok(())
}

#[test]
fn slices_filter_at_any_alignment() -> Result<()> {
    let host = random::<i16>(9000);
    let x = gpu().upload(&host)?;
    for start in [1, 2, 4] {
        assert_same(x.slice(start..)?.filter(|x| x.lt(0)), &kept(&host[start..], |x| x < 0));
    }
    Ok(())
}

#[test]
fn closures_fail_on_real_elements_only() -> Result<()> {
    let gpu = gpu();
    for len in [100, 9000] {
        let mut host: Vec<u32> = (1..=len).collect();
        host.push(0);
        for x in [gpu.upload(&host[..len as usize])?, prefix(&gpu, &host, len as usize)?] {
            assert_same(x.filter(|x| (3 / x).ne(0)), &[1, 2, 3]);
            assert_same(Ok(x.partition(|x| (3 / x).eq(0))?.1), &[1, 2, 3]);
            assert_same(x.dedup_by(|previous, x| (3 / previous).eq(3 / x)), &[1, 2, 4]);
        }
        let failed = gpu.upload(&host)?.filter(|x| (3 / x).ne(0))?;
        assert_error(failed.to_vec(), ErrorKind::Fault, "zero");
        assert_error(failed.sum().and_then(|sum| sum.get()), ErrorKind::Fault, "zero");
    }
    Ok(())
}
