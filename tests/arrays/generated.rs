//! The CUDA C of the algorithms.

use obsidian_gpu::prelude::*;
use obsidian_runtime::nvrtc;

use crate::support::*;

/// The kernels of algorithms that cannot fail, for one block and for many.
fn infallible() -> Result<Vec<String>> {
    let gpu = Device::simulator();
    for x in [gpu.zeros::<f32>(9)?, prefix(&gpu, &[0.0; 8200], 1)?] {
        _ = (x.sum()?, x.count(|x| x.gt(1.0))?, x.cumsum()?, x.exclusive_scan(0.0, |a, b| a.max(b))?);
        _ = (x.filter(|x| x.gt(1.0))?, x.partition(|x| x.gt(1.0))?, x.dedup()?, x.run_lengths()?);
        _ = (
            x.histogram(256, 0.0..1.0)?,
            x.cast::<i64>().histogram(4096, ..)?,
            x.search_sorted(&x, Side::Left)?,
        );
    }
    Ok(gpu.cached_cuda())
}

fn others() -> Result<Vec<String>> {
    let gpu = Device::simulator();
    let (x, places, mixed) = (gpu.zeros::<f64>(9000)?, gpu.zeros::<u32>(9000)?, gpu.zeros::<Mixed>(9000)?);
    _ = (x.argmin()?, mixed.reduce(Mixed::join_exp)?, mixed.scan(Mixed::join_exp)?);
    _ = (x.histogram(20_000, 0.0..1.0)?, x.histogram_by_edges(x.slice(..9)?)?);
    _ = (x.weighted_histogram(&x, 9, 0.0..1.0)?, x.cast::<f16>().scatter_add(&places, 9000)?);
    _ = (mixed.scatter(&places, 9, Mixed::many(1)[0])?, x.scatter_min(&places, 9, 0.0)?);
    Ok(gpu.cached_cuda())
}

#[test]
fn an_algorithm_that_cannot_fail_has_no_check() -> Result<()> {
    let has_check = |cuda: &String| cuda.contains("fail(");
    assert_eq!(infallible()?.into_iter().find(has_check), None);

    let gpu = Device::simulator();
    (1 / &gpu.zeros::<u32>(0)?).sum()?;
    assert!(gpu.cached_cuda().iter().any(has_check));
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_algorithms_and_the_cooperating_kernels() -> Result<()> {
    let sources = [infallible()?, others()?, crate::cooperation::sources()?].concat();
    for (cuda, capability) in sources.iter().zip([(7, 5), (9, 0)].into_iter().cycle()) {
        let cubin = nvrtc::compile(cuda, capability, false).unwrap_or_else(|error| panic!("{error}\n{cuda}"));
        assert!(cubin.starts_with(b"\x7fELF"));
    }
    Ok(())
}

#[test]
fn a_gather_has_its_loads_in_flight_together_and_stores_16_bytes_at_a_time() -> Result<()> {
    let gpu = Device::simulator();
    let x = gpu.zeros::<u32>(9)?;
    x.gather(&x).eval()?;
    let cuda = gpu.cached_cuda().concat();
    let full_tile = cuda.split("} else {").next().unwrap();
    assert!(
        full_tile.rfind("? in") < full_tile.find("fail(failure") && full_tile.contains("4>*)out"),
        "{cuda}"
    );
    Ok(())
}

#[test]
fn an_update_loads_a_full_tile_before_it_stores_any() -> Result<()> {
    let gpu = Device::simulator();
    gpu.zeros::<f32>(9)?.update(|x| x * 2.0)?;
    let cuda = gpu.cached_cuda().concat();
    let full_tile = cuda.split("} else {").next().unwrap();
    let accesses = full_tile.lines().filter(|line| line.contains("inout0)[") || line.contains("inout0["));
    assert_eq!(accesses.map(|line| line.contains("const")).collect::<Vec<_>>(), [true, true, false, false]);
    Ok(())
}
