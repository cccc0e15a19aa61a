//! The CUDA C of the algorithms.

use obsidian_gpu::prelude::*;
use obsidian_runtime::nvrtc;

use crate::programs::own_softmax;

#[test]
fn rows_that_are_whole_vectors_move_sixteen_bytes_at_a_time() -> Result<()> {
    for len in [8, 32, 1000, 4096] {
        let gpu = Device::simulator();
        let x = gpu.zeros::<f32>(0)?;
        _ = (
            x.rows(len).sum()?,
            x.rows(len).cumsum()?,
            x.rows(len).softmax()?,
            x.rows(len).per_block(own_softmax)?,
        );
        for cuda in gpu.cached_cuda() {
            assert!(cuda.contains("Pack<float, 4>") && !cuda.contains("fail("), "{cuda}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_algorithms() -> Result<()> {
    let gpu = Device::simulator();
    let (x, keys) = (gpu.zeros::<f32>(20_000)?, gpu.zeros::<u32>(20_000)?);
    for len in [5, 100, 20_000] {
        _ = (x.rows(len).argmax()?, x.rows(len).cumsum()?, x.rows(len).softmax()?);
    }
    let segments = || x.segments(keys.slice(..3).unwrap());
    _ = (
        segments().sum()?,
        segments().cumsum()?,
        segments().softmax()?,
        keys.segments(&keys).per_block(|_, xs| xs.rev())?,
    );
    _ = (x.columns(4).cumsum()?, keys.reduce_by_key(&keys, |a, b| a + b)?, keys.offsets::<u32>(1)?);
    for (cuda, capability) in gpu.cached_cuda().iter().zip([(7, 5), (9, 0)].into_iter().cycle()) {
        nvrtc::compile(cuda, capability, false).unwrap_or_else(|error| panic!("{error}\n{cuda}"));
    }
    Ok(())
}
