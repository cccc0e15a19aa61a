//! Times calls on a GPU's stream, directly or as replays of a graph.

use std::array;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use obsidian_gpu::Device;
use obsidian_gpu::cudarc::driver::sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use obsidian_gpu::cudarc::driver::{CudaGraph, CudaStream};

use crate::run::caught;

/// About how long a batch of calls lasts.
pub const BATCH_US: f64 = 2000.0;
/// The batches that pick the fastest peer, or time plain mode or a width.
pub const SURVEY_BATCHES: usize = 3;
/// The batches behind a reported time.
pub const FINAL_BATCHES: usize = 11;

pub fn stream_of(gpu: &Device) -> Result<&Arc<CudaStream>> {
    gpu.cuda_stream().context("the benchmark needs a GPU")
}

/// The median µs a call of each contender, over `batches` batches. The contenders take turns, so that a drifting
/// clock slows them alike.
pub fn time<C: Copy, const N: usize>(
    gpu: &Device,
    contenders: [C; N],
    batches: usize,
    mut call: impl FnMut(C) -> Result<()>,
) -> Result<[f64; N]> {
    let stream = stream_of(gpu)?;
    let mut batch = |turn: usize, calls: usize| -> Result<f64> {
        // Unless told otherwise, cudarc makes events that keep no time.
        let timed = Some(CUevent_flags::CU_EVENT_DEFAULT);
        let start = stream.record_event(timed)?;
        (0..calls).try_for_each(|_| call(contenders[turn]))?;
        let end = stream.record_event(timed)?;
        end.synchronize()?;
        Ok(f64::from(start.elapsed_ms(&end)?) * 1e3 / calls as f64)
    };
    let mut calls = [1; N];
    // A lone short call seems slower than it is, so the size of a batch settles in steps. They also warm up.
    for (turn, _) in (0..N).cartesian_product(0..3) {
        calls[turn] = (BATCH_US / batch(turn, calls[turn])?.max(1.0)).ceil() as usize;
    }
    let mut times: [Vec<f64>; N] = array::from_fn(|_| Vec::new());
    for (_, turn) in (0..batches).cartesian_product(0..N) {
        times[turn].push(batch(turn, calls[turn])?);
    }
    gpu.check()?;
    Ok(times.map(|mut times| *times.select_nth_unstable_by(batches / 2, f64::total_cmp).1))
}

/// Each contender with its µs, fastest first.
pub fn rank<C: Copy>(
    gpu: &Device,
    contenders: impl IntoIterator<Item = C>,
    mut call: impl FnMut(C) -> Result<()>,
) -> Result<Vec<(C, f64)>> {
    let timed =
        contenders.into_iter().map(|one| time(gpu, [one], SURVEY_BATCHES, &mut call).map(|[us]| (one, us)));
    let mut timed: Vec<_> = timed.try_collect()?;
    timed.sort_by(|(_, x), (_, y)| x.total_cmp(y));
    Ok(timed)
}

/// A graph of what `call` queues. It keeps no array alive.
pub fn capture(gpu: &Device, call: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    let stream = stream_of(gpu)?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let called = caught(call);
    // Even after a failure, or the stream would stay captured.
    let graph = stream.end_capture(CUgraphInstantiate_flags(0));
    called?;
    graph?.context("nothing was captured")
}
