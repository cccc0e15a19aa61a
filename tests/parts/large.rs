//! Lengths that only a GPU can afford. Results are checked on the device.

use obsidian_gpu::prelude::*;

use crate::support::*;

fn cuda() -> Device {
    Device::cuda(0).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_scan_of_rows_goes_past_32_bits() -> Result<()> {
    let (gpu, len) = (cuda(), 150_000_000);
    let sums = gpu.from_fn(29 * len, |_| 1u32).rows(len).cumsum()?;
    assert!(sums.enumerate().all(|(i, sum)| sum.eq((i % len).cast::<u32>() + 1))?.get()?);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_every_shape_from_one_row_to_one_column_is_right() -> Result<()> {
    let gpu = cuda();
    let ones = gpu.full(1 << 28, 1u32)?;
    for len in [0, 3, 12, 17, 28].map(|log| 1usize << log) {
        let (count, position) = (ones.len() / len, |i: Exp<usize>| i.cast::<u32>() + 1);
        assert_eq!(ones.rows(len).sum()?.count(|sum| sum.eq(len as u32))?.get()?, count);
        assert_eq!(ones.columns(len).sum()?.count(|sum| sum.eq(count as u32))?.get()?, len);
        assert!(ones.rows(len).cumsum()?.enumerate().all(|(i, sum)| sum.eq(position(i % len)))?.get()?);
        assert!(ones.columns(len).cumsum()?.enumerate().all(|(i, sum)| sum.eq(position(i / len)))?.get()?);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_one_huge_segment_lies_among_millions_of_tiny_ones() -> Result<()> {
    // Segments of 2 lie on both sides of the huge one.
    let (gpu, side, huge) = (cuda(), 3_000_000usize, (1usize << 32) + 5);
    let offsets = gpu.from_fn(2 * side + 2, |s| s.gt(side).select(s * 2 + huge - 2, s * 2)).eval()?;
    let ones = gpu.from_fn(4 * side + huge, |_| 1u32);
    let sums = (&ones).segments(&offsets).sum()?;
    assert!(sums.enumerate().all(|(s, sum)| sum.eq(s.eq(side).select(huge as u32, 2)))?.get()?);
    let place = |i: Exp<usize>| {
        i.lt(2 * side).select(i % 2, i.lt(2 * side + huge).select(i - 2 * side, (i - huge) % 2))
    };
    let scanned = ones.segments(&offsets).cumsum()?;
    assert!(scanned.enumerate().all(|(i, sum)| sum.eq((place(i) + 1).cast::<u32>()))?.get()?);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_floats_have_the_simulators_bits() -> Result<()> {
    let host = random::<f32>(120_000);
    let on = |gpu: Device| {
        let (x, offsets) = (gpu.upload(&host)?, gpu.upload(&[0u32, 7, 7, 5000, 119_999])?);
        let (rows, segments) = (|| x.rows(40_000), || x.segments(&offsets));
        let results =
            [rows().sum(), rows().cumsum(), segments().sum(), segments().cumsum(), x.columns(3).sum()];
        results.into_iter().map(|result| result?.to_vec()).collect::<Result<Vec<_>>>()
    };
    assert!(on(cuda())? == on(Device::simulator())?);
    Ok(())
}
