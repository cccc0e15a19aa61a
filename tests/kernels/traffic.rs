//! How kernels meet global memory: a warp's access covers whole lines.

use obsidian_gpu::prelude::*;

use crate::scan::sklansky;
use crate::support::{on_tiles, random, run, running_sums};

#[test]
fn fields_of_one_size_move_together_whatever_their_types() -> Result<()> {
    let swap = Kernel::new("swap", |xs: DynPull<(Exp<u32>, Exp<f32>)>| xs.map(|(n, x)| (x + 1.0, n)))?;
    assert!(swap.cuda().contains("Pack<u32, 4>") && swap.cuda().contains("Pack<float, 4>"), "{}", swap.cuda());
    let (gpu, pairs) = (Device::auto()?, (0..5000).map(|n| (n, n as f32 / 2.0)));
    let found = gpu.run(&swap, &gpu.upload(&pairs.clone().collect::<Vec<_>>())?)?.to_vec()?;
    assert!(found.into_iter().eq(pairs.map(|(n, x)| (x + 1.0, n))));
    Ok(())
}

#[test]
fn a_test_for_the_first_index_leaves_full_tiles_their_wide_loads() -> Result<()> {
    let steps = Kernel::new("steps", |xs: DynPull<Exp<u32>>| {
        xs.zip_with(Pull::once(0u32).into_dyn().chain(xs), |x, previous| x - previous)
    })?;
    assert!(steps.cuda().contains("(const Pack<u32, 4>*)in0"), "{}", steps.cuda());
    let rising = running_sums(&random(5000));
    assert_eq!(run(&steps, &rising)?, random(5000));
    Ok(())
}

#[test]
fn a_length_that_is_read_leaves_full_tiles_their_wide_stores() -> Result<()> {
    type Parameters = (DynPull<Exp<usize>>, DynPull<Exp<u32>>, GlobalMut<Exp<u32>>);
    let copy = Kernel::new("copy", |grid: &mut Grid, (len, xs, ys): Parameters| {
        let front = xs.take(len.first()).take(ys.len());
        front.into_push().for_each(grid, move |t, i, x| ys.store(t, i, x));
    })?;
    assert!(copy.cuda().contains("((Pack<u32, 4>*)inout2)"), "{}", copy.cuda());
    let (gpu, xs) = (Device::auto()?, random(5000));
    for len in [0, 1023, 1024, 3000, 5000, usize::MAX] {
        let mut ys = gpu.zeros::<u32>(xs.len())?;
        gpu.run(&copy, (&gpu.upload(&[len])?, &gpu.upload(&xs)?, &mut ys))?;
        let wanted = xs.iter().enumerate().map(|(i, &x)| if i < len { x } else { 0 });
        assert!(ys.to_vec()?.into_iter().eq(wanted), "{len}");
    }
    Ok(())
}

#[test]
fn a_sort_of_odd_rows_gives_neighbouring_stores_to_neighbouring_threads() -> Result<()> {
    let gpu = Device::simulator();
    _ = gpu.upload(&random(1001))?.rows(1001).sorted()?;
    let [cuda] = &gpu.cached_cuda()[..] else { panic!("a row of one tile is one kernel") };
    let stores = |offset| cuda.lines().any(|line| line.contains("inout1[") && line.contains(offset));
    assert!(stores(" + 32] =") && !stores(" + 1] ="));
    Ok(())
}

#[test]
fn an_unaligned_slice_needs_no_more_shared_memory_than_there_is() -> Result<()> {
    let scans = on_tiles("scans", Options::new().width(32).shared_bytes(0), 1024, 0, sklansky)?;
    let (gpu, xs) = (Device::auto()?, random(1025));
    assert_eq!(gpu.run(&scans, gpu.upload(&xs)?.slice(1..)?)?.to_vec()?, running_sums(&xs[1..]));
    Ok(())
}
