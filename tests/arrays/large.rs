//! Lengths that only a GPU can afford. Results are checked on the device.

use obsidian_gpu::prelude::*;

use crate::support::*;

const LEN: usize = (1 << 32) + 5;

fn cuda() -> Device {
    Device::cuda(0).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_reductions_go_past_32_bits() -> Result<()> {
    let gpu = cuda();
    let mut ones = gpu.full(LEN, 1u8)?;
    assert_eq!(ones.cast::<u64>().sum()?.get()?, 4_294_967_301);
    ones.slice_mut(LEN - 2..)?.fill(9)?;
    assert_eq!((ones.argmax()?.get()?, ones.count(|x| x.eq(1))?.get()?), (LEN - 2, LEN - 2));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_reduction_keeps_its_order_and_its_bits_around_each_number_of_blocks() -> Result<()> {
    let gpu = cuda();
    let room = gpu.from_fn(70_000_000, |i| i.cast::<f32>().sin()).eval()?;
    for len in [4096 * 4096, 4100 * 4096 + 1, 30_000_001, 4 * 4096 * 4096 + 5] {
        let steps = gpu.from_fn(len, |i| (3u32, i.cast::<u32>())).reduce(compose_exp)?;
        assert_eq!(Some(steps.get()?), (0..len as u32).map(|i| (3, i)).reduce(compose));
        let kept = room.compress(gpu.from_fn(room.len(), |i| i.lt(len)))?;
        assert_eq!(kept.sum()?.get()?.to_bits(), room.slice(..len)?.sum()?.get()?.to_bits(), "{len}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_scan_goes_past_32_bits() -> Result<()> {
    let gpu = cuda();
    // The period is odd, so an index that wraps would show.
    let expected = |i: Exp<usize>| (i / 251 + 1).cast::<u8>();
    let sums = gpu.from_fn(LEN, |i| (i % 251).eq(0).cast::<u8>()).cumsum()?;
    assert_eq!(sums.enumerate().count(|(i, sum)| sum.eq(expected(i)))?.get()?, LEN);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_filter_keeps_more_than_32_bits_count() -> Result<()> {
    let (gpu, len) = (cuda(), LEN + (1 << 25));
    let kept = gpu.from_fn(len, |i| (i % 251).cast::<u8>()).filter(|x| x.lt(250))?;
    assert_eq!(kept.len(), len - len / 251);
    assert_eq!(kept.enumerate().count(|(i, x)| x.eq((i % 250).cast::<u8>()))?.get()?, len - len / 251);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_bin_counts_past_24_and_32_bits() -> Result<()> {
    let gpu = cuda();
    assert_same(gpu.full((1 << 24) + 3, 0.5f32)?.histogram(2, 0.0..1.0), &[0, 16_777_219]);
    let ones = gpu.full(LEN, 1u8)?;
    assert_same(ones.histogram(2, 0..2), &[0, LEN]);
    let spread =
        gpu.from_fn(1 << 26, |i| i % 256).weighted_histogram(gpu.from_fn(1 << 26, |_| 0.1f32), 256, 0..256);
    assert_same(spread, &[0.1 * (1 << 18) as f32; 256]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_long_scan_is_right_on_each_of_a_thousand_replays() -> Result<()> {
    let gpu = cuda();
    let mut x = gpu.zeros::<u32>(1 << 23)?;
    let (graph, sums) = gpu.capture(|| x.cumsum())?;
    for step in 1..=1000 {
        x.fill(step)?;
        graph.launch()?;
        assert!(sums.enumerate().all(|(i, sum)| sum.eq((i.cast::<u32>() + 1) * step))?.get()?, "{step}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_floats_have_the_simulators_bits() -> Result<()> {
    let host = random::<f32>(300_000);
    let on = |gpu: Device| {
        let x = gpu.upload(&host)?;
        Result::<_>::Ok((
            x.sum()?.get()?,
            x.cumsum()?.to_vec()?,
            x.weighted_histogram(&x, 10, 0.0..1.0)?.to_vec()?,
        ))
    };
    assert!(on(cuda())? == on(Device::simulator())?);
    Ok(())
}
