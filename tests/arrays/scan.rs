//! Scans.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::*;

#[test]
fn running_sums_match_rust_around_every_change_of_strategy() -> Result<()> {
    let gpu = gpu();
    for len in [lengths(&gpu, 8192), vec![1024, 1025, 4097]].concat() {
        let host = random::<u32>(len);
        assert_same(gpu.upload(&host)?.cumsum(), &running(&host, u32::wrapping_add));
    }
    Ok(())
}

#[test]
fn a_scan_keeps_the_order_of_its_operands_on_every_schedule() -> Result<()> {
    for gpu in schedules() {
        for len in lengths(&gpu, Roomy::TILE) {
            let (host, initial) = (Roomy::many(len), Roomy { affine: (5, 9) });
            let x = gpu.upload(&host)?;
            assert_same(x.scan(Roomy::compose_exp), &running(&host, Roomy::compose));
            let shifted = running(&[&[initial], &host[..]].concat(), Roomy::compose);
            assert_same(x.exclusive_scan(initial, Roomy::compose_exp), &shifted[..len]);
        }
    }
    let steps = gpu().from_fn(5000, |i| (3u32, i.cast::<u32>() + 1)).scan(compose_exp)?.to_vec()?;
    assert_eq!(steps[..4], [(3, 1), (9, 5), (27, 18), (81, 58)]);
    assert_eq!([steps[127], steps[4999]], [(2_324_068_865, 669_309_760), (565_473_185, 3_645_327_860)]);
    Ok(())
}

#[test]
fn a_carry_crosses_groups_of_tiles() -> Result<()> {
    let gpu = gpu();
    for len in [255 * Roomy::TILE, 255 * Roomy::TILE + 1, 512 * Roomy::TILE + 1] {
        let host = Roomy::many(len);
        assert_same(gpu.upload(&host)?.scan(Roomy::compose_exp), &running(&host, Roomy::compose));
    }
    Ok(())
}

#[test]
fn bytes_structs_and_wide_elements_scan() -> Result<()> {
    let (gpu, bytes, mixed, wide) = (gpu(), random::<u8>(20_000), Mixed::many(7000), random::<Wide>(150));
    assert_same(gpu.upload(&bytes)?.cumsum(), &running(&bytes, u8::wrapping_add));
    assert_same(gpu.upload(&mixed)?.scan(Mixed::join_exp), &running(&mixed, Mixed::join));
    assert_same(gpu.upload(&wide)?.scan(add_wide_exp), &running(&wide, add_wide));
    Ok(())
}

#[test]
fn elements_of_512_bytes_scan_across_tiles() -> Result<()> {
    let sums = gpu().upload(&[[1u64; 64]; 150])?.scan(|a, b| std::array::from_fn(|i| a[i] + b[i]));
    assert_same(sums, &Vec::from_iter((1..=150).map(|count| [count; 64])));
    Ok(())
}

#[test]
fn a_scan_reads_and_writes_slices_at_any_alignment() -> Result<()> {
    let (gpu, host) = (gpu(), random::<u32>(9000));
    let x = gpu.upload(&host)?;
    for (from, to, len) in [(1, 2, 100), (3, 0, 8500), (0, 1, 8500)] {
        let sums = running(&[&[0], &host[from..from + len]].concat(), u32::wrapping_add);
        let (mut inclusive, mut exclusive) = (gpu.full(9000, 7)?, gpu.full(9000, 7)?);
        x.slice(from..from + len)?.scan_into(inclusive.slice_mut(to..to + len)?, |a, b| a + b)?;
        x.slice(from..from + len)?.exclusive_scan_into(exclusive.slice_mut(to..to + len)?, 0, |a, b| a + b)?;
        for (found, sums) in [(inclusive, &sums[1..]), (exclusive, &sums[..len])] {
            assert_same(Ok(found), &[&vec![7; to], sums, &vec![7; 9000 - to - len]].concat());
        }
    }
    assert_error(x.scan_into(&mut gpu.zeros(5)?, |a, b| a + b), ErrorKind::Argument, "9000");
    Ok(())
}

#[test]
fn a_length_on_the_device_gives_the_bits_that_one_on_the_host_does() -> Result<()> {
    let (gpu, host) = (gpu(), random::<f32>(17_000));
    for len in [0, 1, 1000, 8192, 8193, 17_000] {
        assert_same(prefix(&gpu, &host, len)?.cumsum(), &gpu.upload(&host[..len])?.cumsum()?.to_vec()?);
    }
    Ok(())
}

#[test]
fn closures_fail_on_real_elements_only() -> Result<()> {
    let gpu = gpu();
    let sums = (840 / gpu.from_fn(1000, |i| i.cast::<u32>() % 7 + 1)).cumsum()?;
    assert_eq!(sums.to_vec()?[999], 311_334);
    // It keeps the right operand, and divides by both.
    let last = |a: RoomyExp, b: RoomyExp| {
        let (x, y) = (a.affine.0, b.affine.0);
        RoomyExp { affine: (x / x * (y / y) * y, b.affine.1) }
    };
    for (len, capacity) in [(9, 40), (64, 200), (70, 1500), (1300, 1500)] {
        let mut host = Roomy::many(capacity);
        host[len].affine.0 = 0;
        let shifted = [&host[..1], &host[..len - 1]].concat();
        for x in [gpu.upload(&host[..len])?, prefix(&gpu, &host, len)?] {
            assert_same(x.scan(last), &host[..len]);
            assert_same(x.exclusive_scan(host[0], last), &shifted);
        }
        assert_error(gpu.upload(&host)?.scan(last)?.to_vec(), ErrorKind::Fault, "zero");
    }
    Ok(())
}

#[test]
fn float_scans_and_sums_repeat_their_bits() -> Result<()> {
    let on = |gpu: &Device, len| {
        let x = gpu.full(len, 0.1f32)?;
        Result::<_>::Ok((x.cumsum()?.to_vec()?, x.sum()?.get()?))
    };
    let gpu = gpu();
    let len = if gpu.is_simulator() { 20_000 } else { 1_000_000 };
    let first = on(&gpu, len)?;
    assert!([first.0[len - 1], first.1].iter().all(|total| (total * 10.0 / len as f32 - 1.0).abs() < 1e-3));
    for seed in 1..20 {
        let gpu = if gpu.is_simulator() { Device::simulator_with_seed(seed) } else { gpu.clone() };
        assert!(on(&gpu, len)? == first, "run {seed}");
    }
    Ok(())
}

#[test]
fn floats_scan_by_their_scalar_arithmetic() -> Result<()> {
    let gpu = gpu();
    assert_same(gpu.upload(&[2.0, f32::NAN, 7.0, f32::NAN])?.scan(|a, b| a.max(b)), &[2.0, 2.0, 7.0, 7.0]);
    let big = (1 << 24) as f32;
    let sums = gpu.upload(&[big, 1.0, 1.0, 0.0])?.cumsum()?.to_vec()?;
    assert!(sums.iter().all(|sum| (big..=big + 2.0).contains(sum)), "{sums:?}");
    let counts: Vec<_> = (1..=10_000).map(|count| f16::from_f32(count as f32)).collect();
    assert_same(gpu.full(5000, f16::ONE)?.cumsum(), &counts[..5000]);
    assert_same(gpu.full(10_000, f16::ONE)?.cumsum(), &counts);
    Ok(())
}
