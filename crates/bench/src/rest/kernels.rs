//! Cells that are timed on the GPU's stream.

use anyhow::{Context, Result};
use obsidian_gpu::prelude::{
    Array, Device, DeviceExt, Formula, Inline, IntoDelayed, Options, Reductions, Scalar,
};
use obsidian_gpu::{Architecture, Bundle};

use super::{Data, check, check_sum, duel};
use crate::record::Duel;
use crate::timing::{FINAL_BATCHES, stream_of, time};

/// Times ours, for which `call` gets true, and the peer.
pub(super) fn race(
    gpu: &Device,
    peer: &str,
    call: &mut dyn FnMut(bool) -> obsidian_gpu::Result<()>,
) -> Result<Duel> {
    time(gpu, [true, false], FINAL_BATCHES, |is_ours| Ok(call(is_ours)?)).map(|times| duel(peer, times))
}

pub fn on_gpu(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    let xs = data.floats(len);
    let (x, mut y) = (gpu.upload(&xs)?, gpu.full(len, 1.0f32)?);
    let call = |y: &mut Array<f32>, is_ours| match is_ours {
        true => gpu.for_each(len, |_, i| y.set(i, 2.0 * x.at(i) + y.at(i))),
        false => y.update(|y| &x * 2.0 + y),
    };
    [true, false].into_iter().try_for_each(|is_ours| call(&mut y, is_ours))?;
    check(&y.to_vec()?, len, 0.0, |i| 2.0 * xs[i] + (2.0 * xs[i] + 1.0))?;
    race(gpu, "our `update`", &mut |is_ours| call(&mut y, is_ours))
}

pub fn formula(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    let (formula, xs) = (Formula::parse("sin(x^4)^2 + cos(3*x-5)")?, data.floats(len));
    let (x, mut y) = (gpu.upload(&xs)?, gpu.zeros(len)?);
    let ours = || formula.map([("x", &x)])?.eval_with(Options::new().fast_math());
    check(&ours()?.to_vec()?, len, 1e-4, |i| xs[i].powi(4).sin().powi(2) + (3.0 * xs[i] - 5.0).cos())?;
    race(gpu, "cudaMemcpyAsync", &mut |is_ours| if is_ours { ours().map(drop) } else { y.copy_from(&x) })
}

pub(super) fn scaled_sum(x: &Array<f32>) -> obsidian_gpu::Result<Scalar<f32>> {
    x.map(|x| x * 0.5).sum()
}

/// A device on the same stream that has only the kernel of [`scaled_sum`], for this length.
pub(super) fn bundled(gpu: &Device, len: usize) -> Result<Device> {
    let (major, minor) = gpu.info().capability;
    let rehearse = |gpu: &Device| scaled_sum(&gpu.zeros(len)?).map(drop);
    Ok(Bundle::build(&[Architecture::sm(10 * major + minor)], rehearse)?.on_stream(stream_of(gpu)?)?)
}

pub fn bundled_sum(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    let xs = data.floats(len);
    let inputs = [gpu.upload(&xs)?, bundled(gpu, len)?.upload(&xs)?];
    for x in &inputs {
        check_sum(scaled_sum(x)?.get()?, len, |i| xs[i] * 0.5)?;
    }
    race(gpu, "ours, by NVRTC", &mut |is_ours| scaled_sum(&inputs[usize::from(is_ours)]).map(drop))
}

pub fn axpy_sum(gpu: &Device, data: &mut Data, len: usize, torch_job: &str) -> Result<Duel> {
    let both = data.floats(2 * len);
    let (x, y) = (gpu.upload(&both[..len])?, gpu.upload(&both[len..])?);
    let ours = || (2.0 * &x + &y).sum();
    let [ours_us] = time(gpu, [()], FINAL_BATCHES, |()| Ok(ours().map(drop)?))?;
    let ((peer, peer_us), theirs) = data.torch.time(torch_job, &both, (both.len(), len), None)?;
    for sum in [ours()?.get()?, theirs.and_then(|sum| sum.first().copied()).context("PyTorch gave no sum")?] {
        check_sum(sum, len, |i| 2.0 * both[i] + both[len + i])?;
    }
    Ok(duel(&peer, [ours_us, peer_us]))
}
