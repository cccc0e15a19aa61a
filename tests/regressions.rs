//! The least programs that show faults which the random programs have found.

use obsidian_gpu::prelude::*;

#[test]
fn constant_half_floats_fold_as_floats() -> Result<()> {
    let kernel = Kernel::new("halves", |xs: DynPull<Exp<f16>>| {
        let [a, b] = [1.5, -4.0].map(Exp::<f16>::from_f64);
        xs.map(move |x| [a + b, a.mul_add(b, a), a.floor(), b.lt(a).select(x, b)])
    })?;
    let gpu = Device::auto()?;
    let results = gpu.run(&kernel, &gpu.upload(&[f16::ONE])?)?.to_vec()?;
    assert_eq!(results, [[-2.5, -4.5, 1.0, 1.0].map(f16::from_f32)]);
    Ok(())
}

/// Too little shared memory for a full block of teams makes the compiler lower the plan again.
#[test]
fn lowering_again_for_fewer_teams_keeps_the_indices() -> Result<()> {
    let gpu = Device::auto()?;
    for (width, bytes) in [1, 2, 8].into_iter().flat_map(|width| [1024, 2048].map(|bytes| (width, bytes))) {
        let options = Options::new().width(width).shared_bytes(bytes);
        let kernel = Kernel::with_options("again", options, |xs: DynPull<Exp<u32>>| {
            xs.chunks_exact(100).per_block(|b, tile| {
                let start = tile.into_bounded(100).take(Bounded::new(tile.first().cast::<usize>() % 101, 100));
                let reversed = b.compute(start.into_push().rev()).padded(100, 0);
                b.compute(reversed.rev()).rev()
            })
        })?;
        let expected: Vec<u32> = (60..120).rev().chain([0; 40]).collect();
        assert_eq!(gpu.run(&kernel, &gpu.upload(&Vec::from_iter(60..160u32))?)?.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn inverse_hyperbolic_functions_are_accurate_at_the_ends_of_their_domains() -> Result<()> {
    let kernel = Kernel::new("inverses", |xs: DynPull<[Exp<f32>; 2]>| {
        xs.map(|[large, near_one]| [large.asinh(), large.acosh(), near_one.atanh()])
    })?;
    let gpu = Device::auto()?;
    let results = gpu.run(&kernel, &gpu.upload(&[[f32::MAX, (-1f32).next_up()]])?)?.to_vec()?;
    for (found, expected) in results[0].into_iter().zip([89.41599, 89.41599, -8.66434]) {
        assert!((found - expected).abs() < 1e-4, "{found}, not {expected}");
    }
    Ok(())
}

#[test]
fn a_global_atomic_addition_flushes_subnormals_on_every_device() -> Result<()> {
    let kernel = Kernel::new("add", |grid: &mut Grid, xs: GlobalMut<Exp<f32>>| {
        grid.for_each(xs.len(), |t, i| _ = xs.fetch_add(t, i, 1e-40));
    })?;
    let gpu = Device::auto()?;
    let mut xs = gpu.upload(&[1e-40, f32::MIN_POSITIVE])?;
    gpu.run(&kernel, &mut xs)?;
    assert_eq!(xs.to_vec()?, [0.0, f32::MIN_POSITIVE]);
    Ok(())
}

#[test]
fn too_much_memory_in_a_thread_names_the_line() {
    let kernel = Kernel::new("large", |xs: DynPull<Exp<usize>>| {
        xs.per_thread(|t, x| t.compute(Pull::range(1usize << 20)).at(x))
    });
    let message = kernel.unwrap_err().to_string();
    assert!(message.starts_with(&format!("{}:{}:", file!(), line!() - 3)), "{message}");
}

#[test]
fn a_team_of_one_reuses_shared_memory() -> Result<()> {
    let options = Options::new().plain().width(1).shared_bytes(2 * 4 * 256);
    let kernel = Kernel::with_options("reuse", options, |xs: DynPull<Exp<u32>>| {
        xs.chunks_exact(256).per_block(|b, tile| (0..5).fold(tile, |xs, _| b.compute(xs.rev().map(|x| x + 1))))
    })?;
    let gpu = Device::auto()?;
    let results = gpu.run(&kernel, &gpu.upload(&Vec::from_iter(0..256u32))?)?.to_vec()?;
    assert_eq!(results, Vec::from_iter((5..261).rev()));
    Ok(())
}

#[test]
fn warps_without_work_get_no_shared_memory() -> Result<()> {
    let options = Options::new().plain().width(1024).shared_bytes(2 * 4 * 100);
    let kernel = Kernel::with_options("idle", options, |xs: DynPull<Exp<u32>>| {
        xs.chunks_exact(200).per_block(|_, tile| tile.chunks_exact(100).per_warp(|w, row| w.compute(row).rev()))
    })?;
    let gpu = Device::auto()?;
    let results = gpu.run(&kernel, &gpu.upload(&Vec::from_iter(0..200u32))?)?.to_vec()?;
    assert_eq!(results, Vec::from_iter((0..100).rev().chain((100..200).rev())));
    Ok(())
}

#[test]
fn a_shift_by_bits_that_are_all_cut_off_shifts_nothing() -> Result<()> {
    let kernel = Kernel::new("shifts", |xs: DynPull<Exp<u64>>| {
        xs.map(|x| {
            let count = (x << 40u32).cast::<u32>();
            (x << count, x >> count)
        })
    })?;
    let gpu = Device::auto()?;
    assert_eq!(gpu.run(&kernel, &gpu.upload(&[7, u64::MAX])?)?.to_vec()?, [(7, 7), (u64::MAX, u64::MAX)]);
    Ok(())
}

#[test]
fn a_signed_or_float_sum_is_not_compared_as_an_index() -> Result<()> {
    let kernel = Kernel::new("sums", |xs: DynPull<Exp<i64>>| {
        xs.map(|x| ((x.gt(0).select(-100i64, 5i64) + 3).lt(x), (x.cast::<f64>() + 0.0).lt(2.0)))
    })?;
    let gpu = Device::auto()?;
    assert_eq!(gpu.run(&kernel, &gpu.upload(&[1, -1])?)?.to_vec()?, [(true, true), (false, true)]);
    Ok(())
}

type Least = (Exp<i16>, Exp<i64>, Exp<bool>);

/// Several ways to negate, each followed by a use that shows whether the least integer wrapped.
fn negations() -> Result<Kernel<DynPull<Least>, Array<[i64; 11]>>> {
    Kernel::new("negations", |xs: DynPull<Least>| {
        xs.map(|(short, long, flag)| {
            let (widened, minus_one) = (short.cast::<i32>(), long.signum().cast::<i16>());
            let [a, b, c, d, e, f] =
                [-short, short * -1, !short + 1, short.abs(), (!widened + 1).cast::<i16>(), short / minus_one]
                    .map(|negated| negated.cast::<i64>());
            let bits = long.cast::<u64>();
            let [g, h, i, j] = [
                long.abs(),
                long.lt(0).select(!long + 1, long),
                long.lt(0).select(0 - bits, bits).cast::<i64>(),
                long.lt(0).select(bits * u64::MAX, bits).cast::<i64>(),
            ]
            .map(|magnitude| magnitude.min(0));
            let tiny = Exp::<f16>::from_bits(flag.cast::<u16>());
            [a, b, c, d, e, f, g, h, i, j, tiny.cast::<i32>().cast::<i64>()]
        })
    })
}

#[test]
fn the_least_integer_is_its_own_negation_and_the_bits_1_are_not_the_half_1() -> Result<()> {
    let gpu = Device::auto()?;
    let results = gpu.run(&negations()?, &gpu.upload(&[(i16::MIN, i64::MIN, true)])?)?.to_vec()?;
    assert_eq!(results[0][..], [&[-32768; 6][..], &[i64::MIN; 4], &[0]].concat());
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_makes_no_negation_that_ptxas_gets_wrong() -> Result<()> {
    let ptx = negations()?.ptx(90)?;
    assert!(!["neg.s16", "abs.s16", "abs.s64"].iter().any(|instruction| ptx.contains(instruction)), "{ptx}");
    Ok(())
}
