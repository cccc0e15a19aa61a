//! The shape of the CUDA C.

use obsidian_gpu::prelude::*;
use obsidian_runtime::nvrtc;

use crate::examples::candle;

fn cuda_of<R>(call: impl Fn(&Array<f32>) -> Result<R>) -> Result<Vec<String>> {
    let gpu = Device::simulator();
    call(&gpu.zeros(64 * 64)?)?;
    Ok(gpu.cached_cuda())
}

fn sums(x: &Array<f32>) -> Result<Array<f32>> {
    x.rows(64).stencil(Edge::Mirror, |[[_, up, _], [left, _, right], [_, down, _]]| up + left + right + down)
}

#[test]
fn a_stencil_and_a_transpose_move_16_bytes_at_a_time() -> Result<()> {
    let count =
        |cuda: &[String]| ["4>*)in0", "4>*)out1", "fail("].map(|text| cuda.concat().matches(text).count());
    assert_eq!(count(&cuda_of(sums)?), [10, 8, 0]);
    assert_eq!(count(&cuda_of(|x| x.rows(64).transposed())?), [4, 4, 0]);
    Ok(())
}

#[test]
fn four_neighbours_share_one_run_of_philox() -> Result<()> {
    let cuda = cuda_of(|x| Philox::new(x.device(), 0)?.draw()?.bits(9).eval())?;
    let cuda = cuda.iter().find(|cuda| cuda.contains("eval_kernel")).unwrap();
    let full_tile = cuda.split("} else {").next().unwrap();
    let (products, stores) =
        (full_tile.matches("* 3528531795ull").count(), full_tile.matches("4>*)out").count());
    assert!((1..=10 * stores).contains(&products), "{cuda}");
    Ok(())
}

/// A check would make `into_cuda_slice` wait.
#[test]
fn the_norm_for_candle_has_no_check() -> Result<()> {
    let cuda = cuda_of(|x| {
        candle::rms_norm(x.slice(..)?, x.slice(..1024)?, 1e-6, x.copy_to(x.device())?.slice_mut(..)?)
    })?;
    assert!(cuda.len() == 1 && !cuda[0].contains("fail("), "{cuda:?}");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_matrices_draws_and_lists() -> Result<()> {
    let sources = cuda_of(|x| {
        _ = (sums(x)?, x.rows(64).transposed()?, Philox::new(x.device(), 0)?.draw()?.normal(9).eval()?);
        _ = x.flat_map(9, |x| x.cast(), |x, k| (x, k))?;
        x.map(|x| (x.cast::<u8>(), [x.cast::<i64>(); 2])).group_sums(9)
    })?;
    for cuda in sources {
        nvrtc::compile(&cuda, (7, 5), false).unwrap_or_else(|error| panic!("{error}\n{cuda}"));
    }
    Ok(())
}
