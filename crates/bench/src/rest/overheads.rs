//! What the host spends: on a warm call, on building a kernel, and on simulating one.

#![allow(unsafe_code)]

use anyhow::{Context, Result, ensure};
use obsidian_bench::sort::bitonic_pull;
use obsidian_gpu::cudarc::driver::{LaunchConfig, PushKernelArg};
use obsidian_gpu::cudarc::nvrtc::Ptx;
use obsidian_gpu::prelude::{
    Array, Collectives, Device, DeviceExt, DynPull, Exp, Inline, IntoDelayed, Kernel, Parts, Reductions,
};

use super::{Data, against_limit, check, check_sum, clocked, duel, medians};
use crate::record::Duel;
use crate::timing::stream_of;

/// Few enough that CUDA's queue never fills, so the host never waits for the GPU.
const CALLS: usize = 200;
const ROUNDS: usize = 31;

type Doubling = Kernel<DynPull<Exp<f32>>, Array<f32>>;
type Call<'a> = &'a dyn Fn(&Doubling, &Array<f32>, &mut Array<f32>) -> obsidian_gpu::Result<()>;

pub fn kernel(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    over_bare_launch(gpu, &data.floats(len), 1.0, &|kernel, x, y| gpu.run_into(kernel, x, y))
}

pub fn operator(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    over_bare_launch(gpu, &data.floats(len), 1.0, &|_, x, y| (x * 2.0).eval_into(y))
}

pub fn closure(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    over_bare_launch(gpu, &data.floats(len), 2.0, &|_, x, y| x.map(|x| x * 2.0).eval_into(y))
}

pub fn on_gpu(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    over_bare_launch(gpu, &data.floats(len), 2.0, &|_, x, y| gpu.for_each(len, |_, i| y.set(i, x.at(i) * 2.0)))
}

pub fn row_program(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    over_bare_launch(gpu, &data.floats(len), 0.0, &|_, x, y| {
        x.rows(len).per_block_into(y, |b, row| {
            let (least, most) = (b.min(row), b.max(row));
            row.map(move |x| x.clamp(least, most) * 2.0)
        })
    })
}

/// The peer launches the same kernel from cudarc, on raw addresses, and is given `allowed_us` more.
fn over_bare_launch(gpu: &Device, xs: &[f32], allowed_us: f64, ours: Call<'_>) -> Result<Duel> {
    ensure!(xs.len() <= 1024, "the bare launch is of one block");
    let kernel = Kernel::new("double", |xs: DynPull<Exp<f32>>| xs.map(|x| x * 2.0))?;
    let (stream, spmd) = (stream_of(gpu)?, kernel.spmd());
    let cubin = obsidian_runtime::cache::cubin(kernel.cuda(), gpu.info().capability, false)?;
    let function = stream.context().load_module(Ptx::from_binary(cubin.to_vec()))?.load_function(&spmd.name)?;
    let shape =
        LaunchConfig { grid_dim: (1, 1, 1), block_dim: (spmd.threads as u32, 1, 1), shared_mem_bytes: 0 };
    let (x, mut y, theirs) = (gpu.upload(xs)?, gpu.zeros(xs.len())?, gpu.zeros::<f32>(xs.len())?);
    let ((from, to), len) = (x.cuda_ptr().zip(theirs.cuda_ptr()).context("no GPU")?, xs.len() as u64);

    let mut call = |is_ours| {
        match is_ours {
            true => ours(&kernel, &x, &mut y)?,
            false => {
                // SAFETY: these are the kernel's parameters, and both arrays are alive on this stream.
                _ = unsafe { stream.launch_builder(&function).arg(&from).arg(&to).arg(&len).launch(shape) }?
            }
        }
        Ok(())
    };
    let [ours_us, bare_us] = medians(ROUNDS, &mut |is_ours| {
        let ((), us) = clocked(|| (0..CALLS).try_for_each(|_| call(is_ours)))?;
        gpu.check()?;
        Ok(us / CALLS as f64)
    })?;
    for result in [y, theirs] {
        check(&result.to_vec()?, xs.len(), 0.0, |i| xs[i] * 2.0)?;
    }
    Ok(duel(&format!("a cudarc launch, and {allowed_us} µs"), [ours_us, bare_us + allowed_us]))
}

/// From the Rust program to CUDA C.
pub fn build_bitonic(gpu: &Device, _: &mut Data, len: usize) -> Result<Duel> {
    let tile = len.next_power_of_two();
    let build =
        || Kernel::new("bitonic", |xs: DynPull<Exp<u32>>| xs.chunks_exact(tile).per_block(bitonic_pull));
    let (kernel, us) = clocked(|| Ok(build()?))?;
    let sorted = gpu.run(&kernel, &gpu.upload(&(0..tile as u32).rev().collect::<Vec<_>>())?)?.to_vec()?;
    ensure!(sorted.into_iter().eq(0..tile as u32), "the kernel does not sort");
    Ok(against_limit(us, 100e3))
}

pub fn simulated_sum(_: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    let xs = data.floats(len);
    let (sum, us) = clocked(|| Ok(Device::simulator().upload(&xs)?.sum()?.get()?))?;
    check_sum(sum, len, |i| xs[i])?;
    Ok(against_limit(us, 1e6))
}
