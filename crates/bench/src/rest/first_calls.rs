//! First calls. A process has only one of each, so they are made in new processes.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use obsidian_gpu::prelude::{Device, DeviceExt, Reductions, Scans, Sorts};

use super::kernels::{bundled, scaled_sum};
use super::{Data, against_limit, check_sum, clocked};
use crate::record::Duel;

pub const LOG_LEN: u32 = 20;
const WARM_LIMIT_US: f64 = 20e3;

/// Of a sum, a scan and a sort.
type Times = [f64; 3];
const COLD_LIMITS_US: Times = [1e6, 1e6, 3e6];

#[derive(Clone, Copy)]
pub struct FirstCalls {
    cold: Times,
    from_disk: Times,
}

/// What the new process does.
pub fn print_first_calls(len: usize) -> Result<()> {
    let gpu = Device::cuda(0)?;
    let keys = gpu.upload(&(0..len as u32).rev().collect::<Vec<_>>())?;
    let (sum, sum_us) = clocked(|| Ok(keys.sum()?.get()?))?;
    let (sums, scan_us) = clocked(|| Ok(keys.cumsum().and_then(|sums| gpu.check().map(|()| sums))?))?;
    let (sorted, sort_us) = clocked(|| Ok(keys.sorted().and_then(|sorted| gpu.check().map(|()| sorted))?))?;
    let total = (len * (len - 1) / 2) as u32;
    let is_right =
        sum == total && sums.to_vec()?.last() == Some(&total) && sorted.to_vec()?.into_iter().eq(0..len as u32);
    ensure!(is_right, "a first call gave a wrong result");
    println!("{}", serde_json::to_string(&[sum_us, scan_us, sort_us])?);
    Ok(())
}

fn in_new_process(cache: &Path, len: usize) -> Result<Times> {
    let mut command = Command::new(env::current_exe()?);
    // NVRTC has a cache of its own.
    command.arg(format!("--first-calls={len}")).env("OBSIDIAN_CACHE_DIR", cache).env("CUDA_CACHE_DISABLE", "1");
    serde_json::from_slice(&command.stderr(Stdio::inherit()).output()?.stdout)
        .context("the new process gave no times")
}

fn measured(data: &mut Data, len: usize) -> Result<FirstCalls> {
    if let Some(times) = data.first_calls {
        return Ok(times);
    }
    let cache = tempfile::tempdir()?;
    let (cold, from_disk) = (in_new_process(cache.path(), len)?, in_new_process(cache.path(), len)?);
    Ok(*data.first_calls.insert(FirstCalls { cold, from_disk }))
}

pub fn cold<const CALL: usize>(_: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    Ok(against_limit(measured(data, len)?.cold[CALL], COLD_LIMITS_US[CALL]))
}

pub fn from_disk<const CALL: usize>(_: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    Ok(against_limit(measured(data, len)?.from_disk[CALL], WARM_LIMIT_US))
}

/// A new device has built and loaded nothing, and a bundle uses no cache, so this needs no new process.
pub fn from_bundle(gpu: &Device, data: &mut Data, len: usize) -> Result<Duel> {
    let xs = data.floats(len);
    let x = bundled(gpu, len)?.upload(&xs)?;
    let (sum, us) = clocked(|| Ok(scaled_sum(&x)?.get()?))?;
    check_sum(sum, len, |i| xs[i] * 0.5)?;
    Ok(against_limit(us, WARM_LIMIT_US))
}
