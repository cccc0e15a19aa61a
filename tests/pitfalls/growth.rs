//! Building stays in proportion to the program, depth costs no stack, and what is too large is refused.

use obsidian_gpu::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::*;

const DEEP: u32 = 100_000;

/// A deep program is slow to build, so it runs once in each mode.
fn both_modes() -> [Options; 2] {
    [Options::new(), Options::new().plain()]
}

/// Runs `f` on a stack that a recursion of [`DEEP`] calls overflows.
fn on_a_small_stack(f: fn() -> Result<()>) -> Result<()> {
    std::thread::Builder::new().stack_size(1 << 20).spawn(f).unwrap().join().unwrap()
}

/// Steps that no rule folds together.
fn step(x: Exp<u32>, k: u32) -> Exp<u32> {
    if k.is_multiple_of(2) { x * 3 } else { x ^ k }
}

fn stepped(x: u32) -> u32 {
    (0..DEEP).fold(x, |x, k| if k.is_multiple_of(2) { x.wrapping_mul(3) } else { x ^ k })
}

#[test]
fn a_deep_expression_overflows_no_stack() -> Result<()> {
    on_a_small_stack(|| {
        let kernel = Kernel::new("deep", |xs: Input| xs.into_static(1).map(|x| (0..DEEP).fold(x, step)))?;
        // NVRTC's parser recurses, so the text must not nest either.
        assert!(kernel.cuda().lines().all(|line| line.len() < 1000));
        let gpu = Device::simulator();
        assert_eq!(gpu.run(&kernel, &gpu.upload(&[7u32])?)?.to_vec()?, [stepped(7)]);
        Ok(())
    })
}

#[test]
fn a_long_chain_of_maps_overflows_no_stack() -> Result<()> {
    on_a_small_stack(|| {
        let kernel = Kernel::with_options("maps", Options::new().plain(), |xs: Input| {
            xs.chunks_exact(1).per_block(|_, xs| {
                let pulled = (0..DEEP).fold(xs, |xs, _| xs.map(|x| x + 1));
                (0..DEEP).fold(pulled.into_push(), |xs, _| xs.map(|x| x + 2))
            })
        })?;
        let gpu = Device::auto()?;
        assert_eq!(gpu.run(&kernel, &gpu.upload(&[7u32])?)?.to_vec()?, [7 + 3 * DEEP]);
        Ok(())
    })
}

#[test]
fn dropping_a_long_push_array_overflows_no_stack() -> Result<()> {
    on_a_small_stack(|| {
        let found = on_block_in([Options::new()], &[7u32], |_, xs| {
            drop((0..DEEP).fold(xs.into_push(), |xs: Push<Block, _>, _| xs.map(|x| x + 1)));
            drop((0..DEEP).fold(xs.into_push(), |all: Push<Block, _>, _| all.chain(xs)));
            xs
        })?;
        assert_eq!(found, [7]);
        Ok(())
    })
}

#[test]
fn nesting_up_to_the_limit_overflows_no_stack() -> Result<()> {
    fn nested(level: &mut impl Level, x: Exp<u32>, depth: u32) -> Exp<u32> {
        let Some(below) = depth.checked_sub(1) else { return x };
        level.iterate(x.min(1).cast::<usize>(), x, |level, _, x| nested(level, x + 1, below))
    }
    on_a_small_stack(|| {
        assert_eq!(on_block_in(both_modes(), &[1u32], |b, xs| nested(b, xs.first(), 190))?, [191]);
        assert_eq!(on_block_in(both_modes(), &[1u32], |_, xs| xs.per_thread(|t, x| nested(t, x, 190)))?, [191]);
        Ok(())
    })
}

#[test]
fn ten_times_the_stages_make_ten_times_the_text_in_the_same_memory() -> Result<()> {
    let stages: [fn(&mut Block, U32s, usize) -> U32s; 3] = [
        |b, xs, k| b.compute(xs.zip_with(xs.gather(move |i| i ^ (1 << (k % 8))), |x, y| x * 3 + y)),
        |b, xs, k| b.compute(xs.map(|x| x * x + 1).into_push().scatter(move |i| i ^ (1 << (k % 8)))),
        |b, xs, _| b.compute(xs.map(move |x| x + xs.at(x.cast::<usize>() % 256))),
    ];
    for (stage, options) in stages.into_iter().flat_map(|stage| both_modes().map(|options| (stage, options))) {
        let build = |count: usize| {
            Kernel::with_options("stages", options.width(64), |xs: Input| {
                xs.chunks_exact(256).per_block(|b, xs| (0..count).fold(xs, |xs, k| stage(b, xs, k)))
            })
        };
        let (few, many) = (build(24)?, build(240)?);
        assert!(many.cuda().len() < 12 * few.cuda().len(), "{options:?}");
        assert!(many.spmd().exps.count() < 12 * few.spmd().exps.count(), "{options:?}");
        assert!(many.spmd().shared_bytes <= 2 * few.spmd().shared_bytes.max(1024), "{options:?}");
    }
    Ok(())
}

#[test]
fn a_long_chain_of_static_checks_is_proved() -> Result<()> {
    let rotated = |len: usize| {
        Kernel::new("rotated", |xs: Input| {
            let rotate = |xs: U32s, _| xs.gather(move |i| i.eq(0).select(len - 1, i - 1));
            xs.chunks_exact(8).per_block(|_, xs| (0..10_001).fold(xs, rotate))
        })
    };
    assert!(!rotated(8)?.spmd().can_fail());
    assert_refused(rotated(9), "index 8 is out of range");
    Ok(())
}

#[test]
fn long_static_work_is_a_loop() -> Result<()> {
    let text = |len: usize| -> Result<usize> {
        let sums = Kernel::new("sums", |xs: Input| xs.chunks_exact(len).per_block(|b, xs| b.sum(xs)))?;
        let folds =
            Kernel::new("folds", |xs: Input| xs.chunks_exact(len).per_thread::<Grid, _>(|t, xs| t.sum(xs)))?;
        Ok(sums.cuda().len() + folds.cuda().len())
    };
    let (long, longer) = (text(1 << 20)?, text(1 << 40)?);
    assert!(longer < 2 * long, "{long}, then {longer}");
    Ok(())
}

#[test]
fn a_narrow_team_does_not_unroll_a_large_thread_program() -> Result<()> {
    let text = |options| {
        let sorts = |xs: Input| xs.chunks_exact(16).per_thread::<Grid, _>(|t, xs| t.sort(xs));
        Kernel::with_options("sorts", options, sorts).map(|kernel| kernel.cuda().len())
    };
    assert!(text(Options::new().width(8))? < 4 * text(Options::new().plain())?);
    Ok(())
}

#[test]
fn arrays_that_double_at_each_stage_are_refused() {
    for (stages, text) in [(40, "bytes of shared memory"), (70, "does not fit in a `usize`")] {
        for options in both_modes() {
            let outcome = on_block_in([options], &indices(3), |b, xs| {
                (0..stages).fold(xs, |xs, _| b.compute(xs.chain(xs.rev()))).last()
            });
            assert_refused(outcome, text);
        }
    }
}

/// Computes an array for each key, and only then reads them all, at indices that depend on data.
fn all_live(b: &mut Block, xs: U32s, keys: &[u32]) -> U32s {
    let arrays: Vec<_> = keys.iter().map(|&key| b.compute(xs.map(move |x| x ^ key))).collect();
    xs.map(move |x| arrays.iter().fold(x, |sum, array| sum * 3 + array.at(x.cast::<usize>() % xs.len())))
}

#[test]
fn many_live_arrays_keep_their_own_bytes() -> Result<()> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let (keys, xs): ([u32; 1100], [u32; 4]) = (rng.random(), rng.random());
    let expected =
        xs.map(|x| keys.iter().fold(x, |sum, key| sum.wrapping_mul(3).wrapping_add(xs[x as usize % 4] ^ key)));
    assert_eq!(on_block_in([Options::new().width(64)], &xs, |b, xs| all_live(b, xs, &keys))?, expected);
    Ok(())
}

#[test]
fn too_many_live_arrays_are_refused_with_their_size() {
    let keys: Vec<_> = (0..2500).collect();
    let kernel =
        Kernel::new("live", |xs: Input| xs.chunks_exact(256).per_block(|b, xs| all_live(b, xs, &keys)));
    assert_refused(kernel, &format!("needs {} bytes of shared memory", keys.len() * 1024));
}
