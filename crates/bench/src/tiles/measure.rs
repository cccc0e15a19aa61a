//! Measures one cell: our kernels, the peers and the floor.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use obsidian_gpu::{Array, Device, DeviceExt, Options};
use rand::Rng;
use rayon::prelude::*;

use super::cases::{Case, TileKernel};
use crate::memory::poison;
use crate::peers::Peer;
use crate::record::{Duel, Times};
use crate::run::{Bench, Measured, passing};
use crate::timing::{FINAL_BATCHES, SURVEY_BATCHES, rank, stream_of, time};

pub const ELEMENTS: usize = 1 << 26;

/// Our kernels for one cell, compiled for the GPU.
pub struct Kernels {
    ours: TileKernel,
    plain: TileKernel,
    widths: Vec<(usize, TileKernel)>,
}

impl Kernels {
    /// With `sweep`, there is also one for each team width near the compiler's choice.
    pub fn build(gpu: &Device, case: &Case, sweep: bool) -> Result<Self> {
        let ours = case.kernel(Options::new())?;
        let chosen = ours.spmd().team_width;
        let widths =
            [chosen / 2, chosen * 2, chosen * 4].into_iter().filter(|&width| sweep && width <= case.tile);
        let widths = widths.collect_vec().into_par_iter();
        let widths =
            widths.filter_map(|width| Some((width, case.kernel(Options::new().width(width)).ok()?))).collect();
        let kernels = Self { ours, plain: case.kernel(Options::new().plain())?, widths };

        // NVRTC compiles a kernel at its first run. With no tiles nothing is launched, so nothing can fault.
        let empty = gpu.zeros::<u32>(0)?;
        let swept = kernels.widths.par_iter().map(|(_, kernel)| kernel);
        swept
            .chain([&kernels.ours, &kernels.plain])
            .try_for_each(|kernel| gpu.run(kernel, &empty).map(drop))?;
        Ok(kernels)
    }
}

/// What one cell leaves for the next, since fresh pages and uploads cost more than the timing.
#[derive(Default)]
pub struct Data {
    words: Vec<u32>,
    /// The start of `words`, by its length.
    uploaded: HashMap<usize, Array<u32>>,
    expected: Vec<u32>,
}

#[derive(Clone, Copy)]
enum Contender<'a> {
    Ours(&'a TileKernel),
    Peer(&'a Peer),
}

pub fn measure(bench: &mut Bench, data: &mut Data, case: &Case, kernels: &Kernels) -> Result<Measured> {
    let (gpu, stream, task) = (bench.gpu, stream_of(bench.gpu)?, case.job.task);
    if data.words.is_empty() {
        data.words = vec![0; ELEMENTS];
        bench.draw.fill(&mut data.words, |rng, _| rng.random());
    }
    let words = &data.words[..case.tile * bench.draw.count(ELEMENTS / case.tile)];
    task.reference(case.tile, words, &mut data.expected);
    let input = &*match data.uploaded.entry(words.len()) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(gpu.upload(words)?),
    };
    let mut output = gpu.zeros(data.expected.len())?;
    let call_into = |contender, output: &mut Array<u32>| match contender {
        Contender::Ours(kernel) => Ok(gpu.run_into(kernel, input, output)?),
        Contender::Peer(peer) => peer.launch(stream, input, output),
    };
    let (ours, plain) = (Contender::Ours(&kernels.ours), Contender::Ours(&kernels.plain));

    let mut check = |contender| {
        poison(&mut output)?;
        call_into(contender, &mut output)?;
        compare(bench.staging.download(&output)?, &data.expected)
    };
    check(ours).context("ours")?;
    check(plain).context("plain mode")?;
    let mut failures = Vec::new();
    let peers = passing(gpu, case.peers(bench.peers)?, &mut failures, |peer| {
        check(Contender::Peer(peer)).map(|()| peer)
    })?;
    for (width, kernel) in &kernels.widths {
        check(Contender::Ours(kernel)).with_context(|| format!("ours at width {width}"))?;
    }

    let mut call = |contender| call_into(contender, &mut output);
    let [plain_us] = time(gpu, [plain], SURVEY_BATCHES, &mut call)?;
    let peers = rank(gpu, peers, |peer| call(Contender::Peer(peer)))?;
    let floors = rank(gpu, bench.peers.find(task.floor(case.tile), 1)?, |peer| call(Contender::Peer(peer)))?;
    let (peer, floor) = (peers[0].0, floors[0].0);
    let [ours_us, peer_us, floor_us] =
        time(gpu, [ours, Contender::Peer(peer), Contender::Peer(floor)], FINAL_BATCHES, &mut call)?;
    let widths = kernels.widths.iter().map(|(width, kernel)| {
        time(gpu, [Contender::Ours(kernel)], SURVEY_BATCHES, &mut call).map(|[us]| (*width, us))
    });

    let direct = Duel { ours_us, peer: peer.name.clone(), peer_us };
    Ok(Measured {
        times: Times { direct, floor_us: Some(floor_us), plain_us: Some(plain_us), graph: None },
        elements: words.len(),
        candidates: peers.iter().chain(&floors).map(|(peer, us)| (peer.name.clone(), *us)).collect(),
        widths: widths.try_collect()?,
        failures,
    })
}

fn compare(found: &[u32], expected: &[u32]) -> Result<()> {
    const CHUNK: usize = 1 << 16;
    let chunk = found.par_chunks(CHUNK).zip(expected.par_chunks(CHUNK)).position_first(|(xs, ys)| xs != ys);
    match chunk.and_then(|chunk| (chunk * CHUNK..found.len()).find(|&i| found[i] != expected[i])) {
        Some(i) => bail!("wrong result: element {i} is {:#010x}, not {:#010x}", found[i], expected[i]),
        None => Ok(()),
    }
}

#[test]
fn a_comparison_names_the_first_wrong_element() {
    let expected: Vec<u32> = (0..200_001).collect();
    let mut found = expected.clone();
    assert!(compare(&found, &expected).is_ok());
    for wrong in [200_000, 65_536, 0] {
        found[wrong] ^= 1;
        assert!(compare(&found, &expected).unwrap_err().to_string().contains(&format!("element {wrong} is")));
    }
}
