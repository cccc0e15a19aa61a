//! Cells that cross the link, timed by the host's clock.

#![allow(unsafe_code)]

use anyhow::{Context, Result};
use obsidian_gpu::cudarc::driver::result;
use obsidian_gpu::prelude::{Device, DeviceExt, Exp, HostData, IntoDelayed, Pipeline};

use super::{Data, check, clocked, duel, medians};
use crate::record::Duel;
use crate::timing::stream_of;

/// Fewer for a long slice, which takes a good part of a second.
fn rounds(len: usize) -> usize {
    if len > 1 << 26 { 3 } else { 7 }
}

fn step(x: Exp<f32>) -> Exp<f32> {
    x * 0.5 + 1.0
}

pub fn map_slice(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    beside_three_steps(gpu, data, len, &mut |xs| gpu.map_slice(xs, step))
}

pub fn pipeline(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    let mut pipeline = Pipeline::new(gpu);
    beside_three_steps(gpu, data, len, &mut |xs| pipeline.map(xs, step))
}

type Map<'a> = &'a mut dyn FnMut(&mut [f32]) -> obsidian_gpu::Result<()>;

/// Both sides map one slice in turn, so the check at the end covers every call.
fn beside_three_steps(gpu: &Device, data: &Data, len: usize, ours: Map<'_>) -> Result<Duel> {
    let start = data.floats(len);
    let (mut xs, mut calls) = (start.clone(), 0);
    let times = medians(rounds(len), &mut |is_ours| {
        calls += 1;
        let call =
            || if is_ours { ours(&mut xs) } else { gpu.upload(&xs)?.map(step).eval()?.copy_to_slice(&mut xs) };
        clocked(|| Ok({ call }()?)).map(|((), us)| us)
    })?;
    check(&xs, len, 0.0, |i| (0..calls).fold(start[i], |x, _| x * 0.5 + 1.0))?;
    Ok(duel("upload, run, download", times))
}

pub fn upload(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    copies(gpu, data, &mut vec![0.0; len], true)
}

pub fn download(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    copies(gpu, data, &mut vec![0.0; len], false)
}

pub fn upload_pinned(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    copies(gpu, data, &mut gpu.pinned(len)?, true)
}

pub fn download_pinned(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    copies(gpu, data, &mut gpu.pinned(len)?, false)
}

/// `host` holds zeros. Ours copies first, so only it can pass the check.
fn copies(gpu: &Device, data: &Data, host: &mut [f32], is_upload: bool) -> Result<Duel> {
    let (len, xs) = (host.len(), data.floats(host.len()));
    let mut array = if is_upload { gpu.zeros(len)? } else { gpu.upload(&xs)? };
    if is_upload {
        host.copy_from_slice(&xs);
        array.copy_from_slice(host)?;
        host.fill(0.0);
    }
    array.copy_to_slice(host)?;
    check(host, len, 0.0, |i| xs[i])?;

    let (address, context) =
        (array.cuda_ptr().context("the array is not on a GPU")?, stream_of(gpu)?.context());
    let times = medians(rounds(len), &mut |is_ours| {
        let copy = || {
            match (is_ours, is_upload) {
                (true, true) => array.copy_from_slice(host)?,
                (true, false) => array.copy_to_slice(host)?,
                (false, true) => {
                    // SAFETY: the array is alive, idle and as long as the slice.
                    unsafe { result::memcpy_htod_sync(address, host) }.and(context.synchronize())?
                }
                // SAFETY: as above.
                (false, false) => unsafe { result::memcpy_dtoh_sync(host, address) }?,
            }
            Ok(())
        };
        clocked(copy).map(|((), us)| us)
    })?;
    Ok(duel("cudaMemcpy", times))
}
