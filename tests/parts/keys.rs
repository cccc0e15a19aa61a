use itertools::Itertools;
use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::reference::*;
use crate::support::*;

/// Keys that rise by 0 to 2, about once in `run` elements.
fn sorted_keys(len: usize, run: u32) -> Vec<u32> {
    running(
        &random::<u32>(len).into_iter().map(|n| if n % run == 0 { n / run % 3 } else { 0 }).collect_vec(),
        |x, y| x + y,
    )
}

#[test]
fn runs_are_reduced_and_scanned_in_order() -> Result<()> {
    let gpu = gpu();
    for (len, run) in [(0, 1), (1, 1), (1024, 1), (2048, 5), (2049, 5), (9000, 3), (9000, 4000)] {
        let (keys, values) = (sorted_keys(len, run), affines(len));
        let runs = Indices::segments(&offsets_of(keys.chunk_by(u32::eq).map(|run| run.len() as u32)));
        let (on_device, x) = (gpu.upload(&keys)?, gpu.upload(&values)?);
        let (distinct, reduced) = on_device.reduce_by_key(&x, compose_exp)?;
        assert_same(Ok(distinct), &runs.each(&keys, |run| run[0]));
        assert_same(Ok(reduced), &runs.each(&values, |run| running(run, compose)[run.len() - 1]));
        assert_same(on_device.scan_by_key(&x, compose_exp), &runs.joined(&values, |run| running(run, compose)));
    }
    Ok(())
}

#[test]
fn the_keys_and_their_results_zip_in_a_capture_but_strangers_name_their_line() -> Result<()> {
    let gpu = gpu();
    let x = gpu.upload(&[1u32, 1, 2, 9, 2, 3])?;
    let (graph, totals) = gpu.capture(|| {
        let (keys, sums) = x.reduce_by_key(&x, |a, b| a + b)?;
        (&keys + &sums).eval()
    })?;
    graph.launch()?;
    assert_eq!(totals.to_vec()?, [3, 4, 18, 4, 6]);
    let (line, strangers) = (line!(), gpu.capture(|| (&x.dedup()? + &x.dedup()?).eval()).map(drop));
    let error = assert_error(strangers, ErrorKind::Argument, "a length that is on the device");
    assert_eq!(error.line().map(|found| found.line()), Some(line));
    Ok(())
}

#[test]
fn a_length_on_the_device_ends_the_last_run() -> Result<()> {
    let gpu = gpu();
    let x = prefix(&gpu, &[2u32, 2, 5, 5, 5, 9], 4)?;
    let (graph, ((keys, sums), offsets)) =
        gpu.capture(|| Ok((x.reduce_by_key(&x, |a, b| a + b)?, x.offsets::<u32>(6)?)))?;
    graph.launch()?;
    assert_eq!((keys.to_vec()?, sums.to_vec()?), (vec![2, 5], vec![4, 10]));
    assert_eq!(offsets.to_vec()?, [0, 0, 0, 2, 2, 2, 4]);
    Ok(())
}

#[test]
fn sorted_keys_give_their_offsets() -> Result<()> {
    let gpu = gpu();
    for (len, run, spare) in [(0, 1, 0), (0, 1, 3), (1, 1, 2000), (3000, 1, 1), (3000, 100, 1)] {
        let keys = sorted_keys(len, run);
        let count = keys.last().map_or(0, |&last| last as usize) + spare;
        let expected =
            (0..=count).map(|key| keys.partition_point(|&k| (k as usize) < key) as i64).collect_vec();
        assert_same(gpu.upload(&keys)?.offsets::<i64>(count), &expected);
    }
    Ok(())
}

#[test]
fn keys_that_decrease_or_have_no_segment_are_an_error() -> Result<()> {
    let gpu = gpu();
    for (keys, text) in
        [([0, 2, 1], "see keys 1 and 2"), ([0, 1, 3], "key 2 is 3"), ([-1, 0, 1], "key 0 is -1")]
    {
        assert_error(gpu.upload(&keys)?.offsets::<u32>(3)?.to_vec(), ErrorKind::Fault, text);
    }
    let (keys, values) = (gpu.zeros::<u32>(3)?, gpu.zeros::<u32>(4)?);
    assert_error(keys.scan_by_key(&values, |a, b| a + b), ErrorKind::Argument, "4");
    Ok(())
}
