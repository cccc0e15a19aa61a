//! Measures one cell: our kernels, the peers and the floor.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use obsidian_gpu::{Array, Device, DeviceExt, Options};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::cells::{Cell, TileKernel};
use crate::harness::{Contender, Harness};
use crate::peers::{Peer, Peers};
use crate::pinned::Pinned;
use crate::report::Record;

const ELEMENTS: usize = 1 << 26;
/// The batches that pick the fastest peer, or time plain mode or a width.
pub const SURVEY_BATCHES: usize = 3;
/// The batches behind a reported time.
pub const FINAL_BATCHES: usize = 11;
/// A sweep leaves out widths that give a thread more of a tile than this.
const MOST_PER_THREAD: usize = 128;

/// Our kernels for one cell, compiled for the GPU.
pub struct Kernels {
    ours: TileKernel,
    plain: TileKernel,
    widths: Vec<(usize, TileKernel)>,
}

impl Kernels {
    /// With `sweep`, there is also one for each team width that the compiler accepts.
    pub fn build(gpu: &Device, cell: &Cell, sweep: bool) -> Result<Self> {
        let widths = (0..=10).map(|log| 1 << log).filter(|width| sweep && cell.tile <= width * MOST_PER_THREAD);
        let widths = widths.collect_vec().into_par_iter();
        let widths =
            widths.filter_map(|width| Some((width, cell.kernel(Options::new().width(width)).ok()?))).collect();
        let kernels =
            Self { ours: cell.kernel(Options::new())?, plain: cell.kernel(Options::new().plain())?, widths };

        // NVRTC compiles a kernel at its first run. With no tiles nothing is launched, so nothing can fault.
        let empty = gpu.zeros::<u32>(0)?;
        let swept = kernels.widths.par_iter().map(|(_, kernel)| kernel);
        swept
            .chain([&kernels.ours, &kernels.plain])
            .try_for_each(|kernel| gpu.run(kernel, &empty).map(drop))?;
        Ok(kernels)
    }
}

pub struct Measured {
    pub record: Record,
    /// The µs of every peer, then of every candidate for the floor.
    pub candidates: Vec<(String, f64)>,
    /// Our µs at each team width of the sweep.
    pub widths: Vec<(usize, f64)>,
    /// Why each peer that was left out failed its check.
    pub failures: Vec<anyhow::Error>,
}

/// What all the cells of a run share.
pub struct Run<'a> {
    gpu: &'a Device,
    peers: &'a Peers,
    seed: u64,
    data: Vec<u32>,
    /// The start of `data`, by its length.
    uploaded: HashMap<usize, Array<u32>>,
    expected: Vec<u32>,
    staging: Pinned,
    /// The part of the tiles that jitter leaves out.
    jitter: Option<f64>,
}

impl<'a> Run<'a> {
    pub fn new(gpu: &'a Device, peers: &'a Peers, seed: u64, jitter: bool) -> Result<Self> {
        let mut data = vec![0; ELEMENTS];
        data.par_chunks_mut(1 << 20).enumerate().for_each(|(number, chunk)| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(number as u64 + 1);
            rng.fill(chunk);
        });
        let jitter = jitter.then(|| ChaCha8Rng::seed_from_u64(seed).random_range(0.001..0.02));
        let staging = Pinned::zeros(gpu, ELEMENTS)?;
        Ok(Self { gpu, peers, seed, data, uploaded: HashMap::new(), expected: Vec::new(), staging, jitter })
    }

    /// Whole tiles. Jitter makes their number odd, so that no kernel's blocks divide them.
    fn input_len(&self, tile: usize) -> usize {
        let tiles = ELEMENTS / tile;
        tile * self.jitter.map_or(tiles, |part| (tiles as f64 * (1.0 - part)) as usize | 1)
    }

    pub fn measure(&mut self, cell: &Cell, kernels: &Kernels) -> Result<Measured> {
        let (task, input) = (cell.job.task, &self.data[..self.input_len(cell.tile)]);
        let peers = self.peers.find(task.name(), cell.tile)?;
        let floors = self.peers.find(task.floor(cell.tile), 1)?;
        let (ours, plain) = (Contender::Ours(&kernels.ours), Contender::Ours(&kernels.plain));

        task.reference(cell.tile, input, &mut self.expected);
        let input = match self.uploaded.entry(input.len()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.gpu.upload(input)?),
        };
        let mut harness = Harness::new(input, &self.expected, &mut self.staging)?;
        harness.check(ours).context("ours")?;
        harness.check(plain).context("plain mode")?;
        let (peers, failures): (Vec<_>, Vec<_>) = peers
            .into_iter()
            .map(|peer| harness.check(Contender::Peer(peer)).with_context(|| peer.name.clone()).map(|()| peer))
            .partition_result();
        if peers.is_empty() || self.gpu.check().is_err() {
            bail!("{:#}", failures.iter().format("; "));
        }
        for (width, kernel) in &kernels.widths {
            harness.check(Contender::Ours(kernel)).with_context(|| format!("ours at width {width}"))?;
        }

        let [plain_us] = harness.time([plain], SURVEY_BATCHES)?;
        let (peers, floors) = (rank(&mut harness, peers)?, rank(&mut harness, floors)?);
        let (peer, floor) = (peers[0].0, floors[0].0);
        let [ours_us, peer_us, floor_us] =
            harness.time([ours, Contender::Peer(peer), Contender::Peer(floor)], FINAL_BATCHES)?;
        let widths = kernels.widths.iter().map(|(width, kernel)| {
            harness.time([Contender::Ours(kernel)], SURVEY_BATCHES).map(|[us]| (*width, us))
        });

        let rounded = |us: f64| (us * 100.0).round() / 100.0;
        let record = Record {
            suite: cell.suite,
            job: cell.job.name.into(),
            size: cell.tile.to_string(),
            ours_us: rounded(ours_us),
            plain_us: rounded(plain_us),
            peer: peer.name.clone(),
            peer_us: rounded(peer_us),
            floor_us: rounded(floor_us),
            elements: input.len(),
            seed: self.seed,
            card: self.gpu.info().name.clone(),
            cub_version: self.peers.cub_version.clone(),
        };
        let candidates = peers.iter().chain(&floors).map(|(peer, us)| (peer.name.clone(), *us)).collect();
        Ok(Measured { record, candidates, widths: widths.try_collect()?, failures })
    }
}

/// Each peer with its µs, fastest first.
fn rank<'a>(harness: &mut Harness, peers: Vec<&'a Peer>) -> Result<Vec<(&'a Peer, f64)>> {
    let timed = peers
        .into_iter()
        .map(|peer| harness.time([Contender::Peer(peer)], SURVEY_BATCHES).map(|[us]| (peer, us)));
    let mut timed: Vec<_> = timed.try_collect()?;
    timed.sort_by(|(_, x), (_, y)| x.total_cmp(y));
    Ok(timed)
}
