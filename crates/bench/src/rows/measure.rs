//! Measures one cell: our call, CUB's routes, PyTorch and the floor.

use anyhow::{Context, Result};
use itertools::Itertools;
use obsidian_gpu::{Array, Device, DeviceExt};

use super::cases::{Case, ELEMENTS, Job};
use super::shape::Uploaded;
use super::{ours, reference};
use crate::arrays::Keys;
use crate::draw::Draw;
use crate::memory::{overwrite, poison};
use crate::peers::Peer;
use crate::record::{Duel, Times};
use crate::run::{Bench, Measured, passing};
use crate::timing::{FINAL_BATCHES, rank, stream_of, time};
use crate::torch::Torch;

/// What one cell leaves for the next.
pub struct Data {
    /// A cell takes the first so many.
    floats: Vec<f32>,
    pub torch: Torch,
}

impl Data {
    /// It takes no memory until a cell needs it.
    pub fn new(torch: Torch) -> Self {
        Self { floats: Vec::new(), torch }
    }
}

/// One cell's arrays, and our latest result.
struct Harness<'a> {
    job: Job,
    floats: &'a [f32],
    /// The start of `floats`.
    input: &'a [f32],
    offsets: Vec<u32>,
    x: Array<f32>,
    parts: Uploaded,
    ours: Option<Array<f32>>,
}

impl<'a> Harness<'a> {
    fn new(gpu: &Device, draw: Draw, floats: &'a mut Vec<f32>, case: &Case) -> Result<Self> {
        if floats.is_empty() {
            floats.resize(ELEMENTS, 0.0);
            Keys::Uniform.fill(draw, floats);
        }
        let offsets = case.shape.offsets(draw, ELEMENTS);
        let parts = Uploaded::new(gpu, case.shape, &offsets)?;
        let input = &floats[..parts.keys.len()];
        Ok(Self { job: case.job, floats, input, offsets, x: gpu.upload(input)?, parts, ours: None })
    }

    /// The earlier result is freed first, as in a user's loop.
    fn call_ours(&mut self) -> Result<()> {
        self.ours = None;
        self.ours = Some(ours::call(self.job, &self.x, &self.parts)?);
        Ok(())
    }

    fn call_peer(&self, peer: &Peer, output: &mut Array<u32>) -> Result<()> {
        peer.launch_on_parts(stream_of(self.x.device())?, &self.x, Some(&self.parts), output)
    }

    fn written(&self) -> usize {
        self.job.written(self.input.len(), self.offsets.len() - 1)
    }

    fn check(&self, found: &[f32]) -> Result<()> {
        reference::check(self.job, self.input, &self.offsets, found)
    }

    fn check_our_result(&self) -> Result<()> {
        self.check(&self.ours.as_ref().context("there is no result")?.to_vec()?)
    }

    fn check_peer(&self, peer: &Peer, words: &[u32]) -> Result<()> {
        let found: &[f32] = bytemuck::cast_slice(&words[..self.written()]);
        if !peer.skips_empty_parts() {
            return self.check(found);
        }
        let offsets = self.offsets.iter().copied().dedup().collect_vec();
        reference::check(self.job, self.input, &offsets, &found[..offsets.len() - 1])
    }

    /// The least traffic, at the measured rates: each word that is written is copied, and the others are read.
    fn floor_us(&self, read_us: f64, copy_us: f64) -> f64 {
        let offsets = if self.parts.row_len.is_some() { 0 } else { self.offsets.len() };
        let (len, written) = (self.input.len() as f64, self.written() as f64);
        (copy_us * written + read_us * (len + offsets as f64 - written).max(0.0)) / len
    }
}

/// Has the device compile the cell's kernels, which depend on neither the elements nor the offsets.
pub fn compile(gpu: &Device, case: &Case) -> Result<()> {
    let len = ELEMENTS - ELEMENTS % case.shape.row_len().unwrap_or(1);
    let parts = Uploaded::new(gpu, case.shape, &[0])?;
    Ok(ours::call(case.job, &gpu.zeros(len)?, &parts).map(drop)?)
}

/// Our side of a cell alone, to be called again and again. It fills `floats`, if that is empty.
pub fn rehearsal<'a>(
    gpu: &Device,
    draw: Draw,
    floats: &'a mut Vec<f32>,
    case: &Case,
) -> Result<Box<dyn FnMut() -> Result<()> + 'a>> {
    let mut harness = Harness::new(gpu, draw, floats, case)?;
    Ok(Box::new(move || harness.call_ours()))
}

pub fn measure(bench: &mut Bench, data: &mut Data, case: &Case) -> Result<Measured> {
    let gpu = bench.gpu;
    let mut harness = Harness::new(gpu, bench.draw, &mut data.floats, case)?;
    let (len, peers) = (harness.input.len(), case.peers(bench.peers)?);
    let mut theirs = gpu.zeros(peers.iter().map(|peer| peer.written(len)).fold(len, usize::max))?;

    // A call on other input spoils the memory that our next result takes.
    poison(&mut harness.x)?;
    harness.call_ours().context("ours")?;
    overwrite(&mut harness.x, harness.input)?;
    harness.call_ours().and_then(|()| harness.check_our_result()).context("ours")?;

    let mut failures = Vec::new();
    let check = |peer| {
        poison(&mut theirs)?;
        harness.call_peer(peer, &mut theirs)?;
        harness.check_peer(peer, bench.staging.download(&theirs)?).map(|()| peer)
    };
    let peers = if peers.is_empty() { peers } else { passing(gpu, peers, &mut failures, check)? };
    let ranked = rank(gpu, peers, |peer| harness.call_peer(peer, &mut theirs))?;
    let mut candidates = ranked.iter().map(|(peer, us)| (peer.name.clone(), *us)).collect_vec();

    let mut call = |peer: Option<&Peer>| match peer {
        Some(peer) => harness.call_peer(peer, &mut theirs),
        None => harness.call_ours(),
    };
    let (ours_us, mut best) = match ranked.first() {
        Some(&(peer, _)) => {
            let [ours_us, peer_us] = time(gpu, [None, Some(peer)], FINAL_BATCHES, call)?;
            (ours_us, Some((peer.name.clone(), peer_us)))
        }
        None => (time(gpu, [None], FINAL_BATCHES, &mut call)?[0], None),
    };
    harness.check_our_result().context("ours, after the timed calls")?;

    if let Some(row_len) = harness.parts.row_len {
        let to_beat = best.as_ref().map(|(_, us)| *us);
        let timed = data.torch.time(case.job.name(), harness.floats, (len, row_len), to_beat).and_then(
            |(timed, result)| {
                result.map(|result| harness.check(&result).map(|()| best = Some(timed.clone()))).transpose()?;
                Ok(timed)
            },
        );
        candidates.extend(timed.context("PyTorch").map_err(|error| failures.push(error)));
    }
    let (peer, peer_us) = best.with_context(|| format!("{:#}", failures.iter().format("; ")))?;

    let mut floor = |task| {
        let ranked = rank(gpu, bench.peers.find(task, 1)?, |peer| harness.call_peer(peer, &mut theirs))?;
        candidates.extend(ranked.iter().map(|(peer, us)| (peer.name.clone(), *us)));
        anyhow::Ok(ranked[0].1)
    };
    let floor_us = harness.floor_us(floor("read")?, floor("copy")?);
    let times = Times {
        direct: Duel { ours_us, peer, peer_us },
        floor_us: Some(floor_us),
        plain_us: None,
        graph: None,
    };
    Ok(Measured { times, elements: len, candidates, widths: Vec::new(), failures })
}
