//! `gpu.for_each`.

use obsidian_gpu::ErrorKind::{Argument, Build, Fault};
use obsidian_gpu::prelude::*;

use crate::support::{assert_error, gpu, iota};

#[test]
fn every_index_runs_and_none_beyond() -> Result<()> {
    let gpu = gpu();
    for options in [Options::new(), Options::new().width(64), Options::new().width(7).blocks(2)] {
        for count in [0, 1, 100, 128, 1025, 2100] {
            let mut xs = iota(&gpu, 2100)?;
            gpu.for_each_with(count, options, |_, i| xs.set(i, xs.at(i) + 1))?;
            let expected: Vec<_> = (0..2100).map(|i| i + u32::from((i as usize) < count)).collect();
            assert_eq!(xs.to_vec()?, expected, "{count} with {options:?}");
        }
    }
    Ok(())
}

#[test]
fn a_read_sees_the_writes_before_it() -> Result<()> {
    let gpu = gpu();
    let (mut xs, mut ys) = (iota(&gpu, 3)?, iota(&gpu, 3)?);
    gpu.for_each(3, |_, i| {
        let old = xs.at(i);
        xs.set(i, old + 10);
        ys.set(i, old * 100 + xs.at(i));
    })?;
    assert_eq!(ys.to_vec()?, [10, 111, 212]);
    Ok(())
}

#[test]
fn a_thread_knows_its_place() -> Result<()> {
    let gpu = gpu();
    for (options, threads) in
        [(Options::new(), 256), (Options::new().width(8), 8), (Options::new().width(96).blocks(1), 96)]
    {
        let mut places = gpu.zeros::<[usize; 4]>(300)?;
        gpu.for_each_with(300, options, |t, i| {
            places.set(i, [t.block(), t.thread(), t.blocks(), t.threads().into()])
        })?;
        let expected: Vec<_> =
            (0..300).map(|i| [i / threads, i % threads, 300usize.div_ceil(threads), threads]).collect();
        assert_eq!(places.to_vec()?, expected);
    }
    assert!(gpu.cached_cuda().iter().any(|cuda| cuda.contains("Launch with 96 threads")));
    assert_error(gpu.for_each_with(1, Options::new().width(0), |_, _| {}), Build, "1 to 1024 threads");
    assert_error(gpu.for_each(usize::MAX, |_, _| {}), Argument, "at most");
    Ok(())
}

#[test]
fn the_first_thread_of_a_block_can_write_for_it() -> Result<()> {
    let gpu = gpu();
    let mut starts = gpu.zeros::<usize>(3)?;
    gpu.for_each_with(130, Options::new().width(64), |t, i| {
        let (block, is_first, starts) = (t.block(), t.thread().eq(0), t.mutable(&mut starts));
        t.when(is_first, |t| starts.store(t, block, i));
    })?;
    assert_eq!(starts.to_vec()?, [0, 64, 128]);
    Ok(())
}

#[test]
fn races_are_refused_at_their_line() -> Result<()> {
    let gpu = gpu();
    let (mut xs, to) = (iota(&gpu, 2000)?, gpu.zeros::<usize>(2000)?);
    let (result, line) = (gpu.for_each(1999, |_, i| xs.set(i, xs.at(i + 1))), line!());
    assert_eq!(assert_error(result, Build, "").line().unwrap().line(), line);
    assert_error(gpu.for_each(2000, |_, i| xs.set(i / 2, 1)), Build, "");
    assert_error(gpu.for_each(2000, |_, _| xs.set(0, 1)), Build, "");
    assert_error(gpu.for_each(2000, |_, i| xs.set(to.at(i), 1)), Build, "cannot prove");
    // A second view of the same memory hides the race from the proof, but not from the launch.
    let aliased = gpu.for_each(1999, |_, i| {
        let next = xs.slice(1..).unwrap().at(i);
        xs.set(i, next);
    });
    assert_error(aliased, Argument, "overlaps");
    assert_eq!(xs.to_vec()?, iota(&gpu, 2000)?.to_vec()?);
    Ok(())
}

#[test]
fn a_number_that_varies_cannot_bring_in_a_race() -> Result<()> {
    let gpu = gpu();
    let mut xs = gpu.zeros::<usize>(50)?;
    let mut pairs = |stride: usize, gap: usize| {
        gpu.for_each(5, |_, i| {
            xs.set(i * stride, i);
            xs.set(i * stride + gap, i + 100);
        })?;
        Ok((xs.to_vec()?[4 * stride + gap], gpu.counts().kernels))
    };
    for stride in [5, 6, 7] {
        assert_eq!(pairs(stride, 3)?.0, 104);
    }
    assert_eq!(pairs(6, 3)?, pairs(7, 3)?);
    assert_error(pairs(5, 10), Build, "");
    Ok(())
}

#[test]
fn a_bad_index_fails_only_where_it_is_taken() -> Result<()> {
    let gpu = gpu();
    let (xs, mut ys) = (iota(&gpu, 4)?, iota(&gpu, 4)?);
    gpu.for_each(4, |_, i| ys.set(i, i.lt(3).select(xs.at(i + 1), 9)))?;
    assert_eq!(ys.to_vec()?, [1, 2, 3, 9]);
    gpu.for_each(4, |_, i| ys.set(i, xs.at(i + 1)))?;
    assert_error(ys.to_vec(), Fault, "index 4 is out of range for an array of 4");

    let mut whole = iota(&gpu, 6)?;
    let mut part = whole.slice_mut(1..4)?;
    gpu.for_each(4, |_, i| part.set(i, 0))?;
    assert_error(gpu.check(), Fault, "index 3 is out of range for an array of 3");
    Ok(())
}

#[test]
fn a_loop_over_numbers_and_lengths_compiles_few_kernels() -> Result<()> {
    let gpu = gpu();
    for round in 2..40u32 {
        let (xs, mut ys) = (iota(&gpu, 100)?, iota(&gpu, round)?);
        gpu.for_each(ys.len(), |t, i| {
            // The counter's range must follow the count when that becomes a parameter.
            let sum = t.iterate(round as usize + 50, 0, |_, k, sum| sum + xs.at(k));
            ys.set(i, sum + 1000 * round);
        })?;
        assert_eq!(ys.to_vec()?, vec![(0..round + 50).sum::<u32>() + 1000 * round; round as usize]);
    }
    assert_eq!(gpu.counts().kernels, 2);
    Ok(())
}

#[test]
fn a_worker_has_collectives_atomics_and_assertions() -> Result<()> {
    let gpu = gpu();
    let xs = gpu.upload(&[3u32, 1, 2, 6, 5, 4])?;
    let total = xs.sum()?;
    for limit in [9, 8, 3] {
        let (mut medians, mut sum) = (gpu.zeros::<u32>(2)?, gpu.zeros::<u32>(1)?);
        gpu.for_each(2, |t, i| {
            let xs = t.input(&xs);
            let median = t.sort(Pull::from_fn(3, move |k| xs.at(i * 3 + k))).at(1);
            medians.set(i, median + t.input(&total).first());
            _ = t.mutable(&mut sum).fetch_add(t, 0, median);
            t.assert(median.lt(limit), "the median is small");
        })?;
        match limit {
            3 => _ = assert_error(sum.to_vec(), Fault, "the median is small"),
            _ => assert_eq!((medians.to_vec()?, sum.to_vec()?), (vec![23, 26], vec![7])),
        }
    }
    Ok(())
}

#[test]
fn an_array_may_be_dropped_before_the_launch() -> Result<()> {
    let gpu = gpu();
    let mut ys = gpu.zeros::<u32>(3)?;
    gpu.for_each(3, |_, i| {
        let x = iota(&gpu, 3).unwrap().at(i);
        ys.set(i, x + gpu.full(3, 10u32).unwrap().at(i));
    })?;
    assert_eq!(ys.to_vec()?, [10, 11, 12]);
    Ok(())
}

#[test]
fn misuse_names_its_cause() -> Result<()> {
    let gpu = gpu();
    let (xs, mut ys) = (iota(&gpu, 3)?, iota(&gpu, 3)?);
    assert_error(ys.map(|y| y + xs.at(0)).eval(), Build, "only the closure of `gpu.for_each`");
    assert_error(Kernel::new("k", || Pull::once(xs.at(0))), Build, "only the closure of `gpu.for_each`");
    let foreign = iota(&Device::simulator(), 3)?;
    assert_error(gpu.for_each(3, |_, i| ys.set(i, foreign.at(i))), Argument, "another `Device`");
    let escaped = gpu.for_each(3, |t, i| {
        let value = std::cell::Cell::new(None);
        t.when(i.gt(0), |_| value.set(Some(ys.at(i))));
        ys.set(i, value.get().unwrap());
    });
    assert_error(escaped, Build, "outside the closure, loop or branch");
    Ok(())
}

#[test]
fn own_indices_need_no_check_and_move_16_bytes_at_a_time() -> Result<()> {
    let gpu = gpu();
    let (x, mut y) = (gpu.zeros::<f32>(10)?, gpu.zeros::<f32>(10)?);
    gpu.for_each(10, |_, i| y.set(i, 2.0 * x.at(i) + y.at(i)))?;
    let cuda = gpu.cached_cuda().concat();
    assert!(!cuda.contains("failure") && cuda.matches("Pack<float, 4>*").count() >= 3, "{cuda}");
    Ok(())
}

#[test]
fn a_write_outside_any_closure_is_an_error() -> Result<()> {
    let mut ys = iota(&gpu(), 3)?;
    ys.set(0, 5);
    assert_error(ys.to_vec(), Build, "only inside the closure");
    assert_eq!(ys.to_vec()?, [0, 1, 2]);
    Ok(())
}

#[test]
fn other_work_in_a_closure_cannot_overtake_its_reads_and_writes() -> Result<()> {
    let gpu = gpu();
    let (mut xs, mut ys) = (iota(&gpu, 3)?, iota(&gpu, 3)?);
    gpu.for_each(3, |_, i| {
        ys.set(i, xs.at(i) + 10);
        assert_error(ys.resize(5, 0), Argument, "move it out of the closure");
        assert_error(ys.to_vec(), Argument, "move it out of the closure");
        assert_error(xs.copy_from_slice(&[7, 7, 7]), Argument, "move it out of the closure");
        assert_eq!(xs.to_vec().unwrap(), [0, 1, 2]);
    })?;
    assert_eq!(ys.to_vec()?, [10, 11, 12]);
    Ok(())
}
