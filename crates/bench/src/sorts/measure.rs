//! Measures one cell: our call, CUB's routes or PyTorch, and the floor.

use anyhow::{Context, Error, Result, ensure};
use itertools::Itertools;
use obsidian_gpu::cudarc::driver::CudaGraph;
use obsidian_gpu::{Array, Device, DeviceExt};

use super::cases::{Case, Float, Job};
use super::ours::{Input, Output};
use super::reference;
use crate::arrays::Keys;
use crate::draw::Draw;
use crate::memory::{Pinned, poison};
use crate::peers::Peer;
use crate::record::{Duel, Times};
use crate::rows::{ELEMENTS, Shape, Uploaded};
use crate::run::{Bench, Measured, passing};
use crate::timing::{FINAL_BATCHES, capture, rank, stream_of, time};
use crate::torch::Torch;

/// One cell's arrays, and our latest result.
struct Harness {
    job: Job,
    words: Vec<u32>,
    offsets: Vec<u32>,
    input: Input,
    ours: Option<Output>,
    /// Where the peers write.
    theirs: Array<u32>,
}

impl Harness {
    fn new(gpu: &Device, draw: Draw, case: &Case) -> Result<Self> {
        let offsets = case.offsets(draw);
        let words = case.words(draw, offsets[offsets.len() - 1] as usize);
        let parts = case.shape.map(|shape| Uploaded::new(gpu, shape, &offsets)).transpose()?;
        let (input, theirs) = (Input::new(gpu, case.job, &words, parts)?, gpu.zeros(words.len())?);
        Ok(Self { job: case.job, words, offsets, input, ours: None, theirs })
    }

    /// Calls a peer, or else us. Our earlier result is freed first, as in a user's loop.
    fn call(&mut self, peer: Option<&Peer>) -> Result<()> {
        let Input { words, parts, .. } = &self.input;
        if let Some(peer) = peer {
            return peer.launch_on_parts(stream_of(words.device())?, words, parts.as_ref(), &mut self.theirs);
        }
        self.ours = None;
        self.ours = Some(self.input.call()?);
        Ok(())
    }

    /// For a job on floats, it returns those that our indices name.
    fn check_ours(&self) -> Result<Vec<f32>> {
        let (found, values) = self.ours.as_ref().context("there is no result")?.download()?;
        reference::check(self.job, &self.words, &self.offsets, &found).context("ours")?;
        let (Job::Argsort(_) | Job::TopK(..)) = self.job else { return Ok(Vec::new()) };
        let rows = found.chunks(found.len() / (self.offsets.len() - 1)).zip(&self.offsets);
        let named = rows.flat_map(|(row, &start)| row.iter().map(move |i| (start + i) as usize));
        let named = named.map(|i| f32::from_bits(self.words[i])).collect_vec();
        ensure!(values.is_none_or(|values| values == named), "ours: the values are not those at the indices");
        Ok(named)
    }

    fn check_peer(&mut self, staging: &mut Pinned, call: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        poison(&mut self.theirs)?;
        call(self)?;
        reference::check(self.job, &self.words, &self.offsets, staging.download(&self.theirs)?)
    }

    /// Checks and times each side as a graph of one call. The fastest peer is picked anew.
    fn replay(&mut self, bench: &mut Bench, peers: &[&Peer], failures: &mut Vec<Error>) -> Result<Duel> {
        let (gpu, launch) = (bench.gpu, |graph: &CudaGraph| Ok(graph.launch()?));
        let graphs = passing(gpu, peers.iter().copied(), failures, |peer| {
            let graph = capture(gpu, || self.call(Some(peer)))?;
            self.check_peer(&mut bench.staging, |_| launch(&graph)).map(|()| (peer, graph))
        })?;
        let (peer, theirs) = rank(gpu, &graphs, |(_, graph)| launch(graph))?[0].0;
        let ours = capture(gpu, || self.call(None)).context("ours")?;
        self.ours.iter_mut().try_for_each(Output::poison)?;
        let [ours_us, peer_us] = time(gpu, [&ours, theirs], FINAL_BATCHES, launch)?;
        self.check_ours()?;
        Ok(Duel { ours_us, peer: peer.name.clone(), peer_us })
    }

    /// The bytes that the job must read and write, each as a part of those of the peers' input.
    fn traffic(&self) -> (f64, f64) {
        let words = |float| match float {
            Float::Bf16 => 0.5,
            Float::F32 => 1.0,
            Float::F64 => 2.0,
        };
        match self.job {
            Job::Sort | Job::SortU64 | Job::Pairs => (1.0, 1.0),
            Job::Argsort(float) => (words(float), 2.0),
            Job::TopK(k, float) => (words(float), (words(float) + 2.0) * k as f64 / f64::from(self.offsets[1])),
        }
    }
}

/// Has the device compile the cell's kernels, unless they are those of another cell.
pub fn compile(gpu: &Device, case: &Case) -> Result<()> {
    if case.keys != Keys::Uniform || case.room > ELEMENTS {
        return Ok(());
    }
    let len = case.room - case.room % case.shape.and_then(Shape::row_len).unwrap_or(1);
    let parts = case.shape.map(|shape| Uploaded::new(gpu, shape, &[0, 1, 2])).transpose()?;
    Ok(Input::new(gpu, case.job, &vec![0; len * case.words_in_an_element()], parts)?.call().map(drop)?)
}

/// Our side of a cell alone, to be called again and again.
pub fn rehearsal(gpu: &Device, draw: Draw, case: &Case) -> Result<Box<dyn FnMut() -> Result<()>>> {
    let mut harness = Harness::new(gpu, draw, case)?;
    Ok(Box::new(move || harness.call(None)))
}

pub fn measure(bench: &mut Bench, torch: &mut Torch, case: &Case) -> Result<Measured> {
    let (gpu, mut failures) = (bench.gpu, Vec::new());
    let mut harness = Harness::new(gpu, bench.draw, case)?;
    harness.call(None).context("ours")?;
    let named = harness.check_ours()?;

    let (direct, mut candidates, peers) = if let Some(job) = case.torch_job() {
        let [ours_us] = time(gpu, [None], FINAL_BATCHES, |peer| harness.call(peer))?;
        let (floats, row_len) = (bytemuck::cast_slice::<_, f32>(&harness.words), harness.offsets[1] as usize);
        let ((peer, peer_us), found) =
            torch.time(&job, floats, (floats.len(), row_len), None).context("PyTorch")?;
        // It need not break ties as we do, so it gives the elements that its indices name.
        ensure!(found == Some(named), "PyTorch: wrong result");
        (Duel { ours_us, peer, peer_us }, Vec::new(), Vec::new())
    } else {
        let peers = passing(gpu, case.peers(bench.peers)?, &mut failures, |peer| {
            harness.check_peer(&mut bench.staging, |harness| harness.call(Some(peer))).map(|()| peer)
        })?;
        let ranked = rank(gpu, peers.iter().copied(), |peer| harness.call(Some(peer)))?;
        let [ours_us, peer_us] =
            time(gpu, [None, Some(ranked[0].0)], FINAL_BATCHES, |peer| harness.call(peer))?;
        let candidates = ranked.iter().map(|(peer, us)| (peer.name.clone(), *us)).collect_vec();
        (Duel { ours_us, peer: ranked[0].0.name.clone(), peer_us }, candidates, peers)
    };

    let mut floor = |task| {
        let ranked = rank(gpu, bench.peers.find(task, 1)?, |peer| harness.call(Some(peer)))?;
        candidates.extend(ranked.iter().map(|(peer, us)| (peer.name.clone(), *us)));
        anyhow::Ok(ranked[0].1)
    };
    let (read_us, copy_us) = (floor("read")?, floor("copy")?);
    let (read, written) = harness.traffic();
    let floor_us = read_us * read + (copy_us - read_us) * written;

    // Last, so that a failure here costs only these figures.
    let graph = case.is_replayed().then(|| harness.replay(bench, &peers, &mut failures));
    let graph =
        graph.and_then(|duel| duel.context("under graph replay").map_err(|error| failures.push(error)).ok());
    let (times, elements) = (
        Times { direct, floor_us: Some(floor_us), plain_us: None, graph },
        harness.words.len() / case.words_in_an_element(),
    );
    Ok(Measured { times, elements, candidates, widths: Vec::new(), failures })
}
