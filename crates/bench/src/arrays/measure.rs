//! Measures one cell: our call, CUB's routes and the floor.

use anyhow::{Context, Error, Result};
use obsidian_gpu::cudarc::driver::CudaGraph;
use obsidian_gpu::{Array, Device, DeviceExt};

use super::cases::{Case, Job};
use super::ours::{self, Output};
use super::reference::{self, Found};
use crate::draw::Draw;
use crate::memory::{Pinned, overwrite, poison};
use crate::peers::Peer;
use crate::record::{Duel, Times};
use crate::run::{Bench, Measured, passing};
use crate::timing::{FINAL_BATCHES, capture, rank, stream_of, time};

/// Room for the input on the host, which one cell leaves for the next.
pub struct Data {
    capacity: usize,
    room: Option<Pinned>,
}

impl Data {
    /// It takes no memory until a cell needs it.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, room: None }
    }

    fn floats(&mut self, gpu: &Device, len: usize) -> Result<&mut [f32]> {
        let room = self.room.take().map_or_else(|| Pinned::zeros(gpu, self.capacity), Ok)?;
        Ok(bytemuck::cast_slice_mut(&mut self.room.insert(room).words()[..len]))
    }
}

#[derive(Clone, Copy)]
enum Contender<'a> {
    Ours,
    Peer(&'a Peer),
    Graph(&'a CudaGraph),
}

/// One cell's arrays.
struct Harness<'a> {
    gpu: &'a Device,
    job: Job,
    input: &'a [f32],
    x: Array<f32>,
    /// Our latest result.
    ours: Option<Output>,
    /// Where the peers write.
    theirs: Array<u32>,
    staging: &'a mut Pinned,
}

/// Our side of a cell alone, to be called again and again.
pub fn rehearsal(gpu: &Device, draw: Draw, case: &Case) -> Result<Box<dyn FnMut() -> Result<()>>> {
    let mut input = vec![0.0; draw.count(case.round_len())];
    case.keys.fill(draw, &mut input);
    let (job, x) = (case.job, gpu.upload(&input)?);
    Ok(Box::new(move || Ok(ours::call(job, &x, None).map(drop)?)))
}

pub fn measure(bench: &mut Bench, data: &mut Data, case: &Case) -> Result<Measured> {
    let (gpu, len) = (bench.gpu, bench.draw.count(case.round_len()));
    let input = data.floats(gpu, len)?;
    case.keys.fill(bench.draw, input);
    let peers = case.peers(bench.peers)?;
    let written = peers.iter().map(|peer| peer.written(len)).fold(1, usize::max);
    let (x, theirs) = (gpu.zeros(len)?, gpu.zeros(written)?);
    let mut harness = Harness { gpu, job: case.job, input, x, ours: None, theirs, staging: &mut bench.staging };

    let mut failures = Vec::new();
    harness.check_ours(Contender::Ours).context("ours")?;
    let peers =
        passing(gpu, peers, &mut failures, |peer| harness.check_peer(Contender::Peer(peer)).map(|()| peer))?;

    let ranked = rank(gpu, peers.iter().copied(), |peer| harness.call(Contender::Peer(peer)))?;
    let peer = ranked[0].0;
    let [ours_us, peer_us] =
        time(gpu, [Contender::Ours, Contender::Peer(peer)], FINAL_BATCHES, |one| harness.call(one))?;
    // State that calls hand on, such as a counter, can spoil later results only.
    harness.check_our_result().context("ours, after the timed calls")?;
    let mut candidates: Vec<_> = ranked.iter().map(|(peer, us)| (peer.name.clone(), *us)).collect();

    let mut floor_us = 0.0;
    for floor in case.job.floors() {
        let ranked = rank(gpu, bench.peers.find(floor, 1)?, |peer| harness.call(Contender::Peer(peer)))?;
        floor_us += ranked[0].1 / case.job.floors().len() as f64;
        candidates.extend(ranked.iter().map(|(peer, us)| (peer.name.clone(), *us)));
    }

    // Last, so that a failure here costs only these figures.
    let graph = case.is_replayed().then(|| harness.replay(&peers, &mut failures, &mut candidates));
    let graph =
        graph.and_then(|duel| duel.context("under graph replay").map_err(|error| failures.push(error)).ok());
    let times = Times {
        direct: Duel { ours_us, peer: peer.name.clone(), peer_us },
        floor_us: Some(floor_us),
        plain_us: None,
        graph,
    };
    Ok(Measured { times, elements: len, candidates, widths: Vec::new(), failures })
}

impl Harness<'_> {
    fn call(&mut self, contender: Contender) -> Result<()> {
        match contender {
            Contender::Ours => self.ours = Some(ours::call(self.job, &self.x, self.ours.take())?),
            Contender::Peer(peer) => peer.launch(stream_of(self.gpu)?, &self.x, &mut self.theirs)?,
            Contender::Graph(graph) => graph.launch()?,
        }
        Ok(())
    }

    /// Our calls allocate their results, which therefore cannot be poisoned. A call on other input does as well,
    /// since the next one takes the same memory. This leaves the real input in `x`.
    fn check_ours(&mut self, contender: Contender) -> Result<()> {
        poison(&mut self.x)?;
        self.call(contender)?;
        overwrite(&mut self.x, self.input)?;
        self.call(contender)?;
        self.check_our_result()
    }

    fn check_our_result(&self) -> Result<()> {
        self.gpu.check()?;
        reference::check(self.job, self.input, &self.ours.as_ref().context("there is no result")?.download()?)
    }

    fn check_peer(&mut self, contender: Contender) -> Result<()> {
        poison(&mut self.theirs)?;
        self.call(contender)?;
        // As `whole_arrays.cuh` lays them out.
        let (words, len) = (self.staging.download(&self.theirs)?, self.input.len());
        let floats = |count: usize| Found::Floats(bytemuck::cast_slice(&words[..count.min(len)]).into());
        let found = match self.job {
            Job::Map | Job::Scan => floats(len),
            Job::Sum => Found::Sum(f32::from_bits(words[0])),
            Job::Argmax => Found::Index(words[0] as usize),
            Job::Filter => floats(words[len] as usize),
            Job::Histogram(_) => Found::Counts(words.iter().copied().map(u64::from).collect()),
        };
        reference::check(self.job, self.input, &found)
    }

    /// Checks and times each side as a graph of one call. The fastest peer is picked anew.
    fn replay(
        &mut self,
        peers: &[&Peer],
        failures: &mut Vec<Error>,
        candidates: &mut Vec<(String, f64)>,
    ) -> Result<Duel> {
        let gpu = self.gpu;
        let graphs = passing(gpu, peers.iter().copied(), failures, |peer| {
            let graph = capture(gpu, || self.call(Contender::Peer(peer)))?;
            self.check_peer(Contender::Graph(&graph)).context("under graph replay").map(|()| (peer, graph))
        })?;
        let ranked = rank(gpu, &graphs, |(_, graph)| Ok(graph.launch()?))?;
        candidates.extend(ranked.iter().map(|((peer, _), us)| (format!("{}, replayed", peer.name), *us)));
        let (peer, theirs) = ranked[0].0;

        let ours = capture(gpu, || self.call(Contender::Ours)).context("ours")?;
        self.check_ours(Contender::Graph(&ours)).context("ours")?;
        let [ours_us, peer_us] = time(gpu, [&ours, theirs], FINAL_BATCHES, |graph| Ok(graph.launch()?))?;
        self.check_our_result().context("ours, after the timed calls")?;
        Ok(Duel { ours_us, peer: peer.name.clone(), peer_us })
    }
}
