//! The applications among the examples, each beside what its user would otherwise call.

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use obsidian_bench::query::{Sales, Total, best_sellers};
use obsidian_bench::sampler::{Pick, Sampler, Settings, is_right};
use obsidian_bench::sparse::Csr;
use obsidian_bench::{candle, stencil};
use obsidian_gpu::prelude::{Array, Device, DeviceExt, IntoDelayed, Parts, Philox, bf16};
use rayon::prelude::*;

use super::kernels::race;
use super::{Data, check, duel};
use crate::record::Duel;
use crate::run::Bench;
use crate::timing::{FINAL_BATCHES, stream_of, time};

const VOCABULARY: usize = 1 << 17;

pub fn heat_step(bench: &Bench, data: &mut Data, len: usize) -> Result<Duel> {
    beside_copy(bench.gpu, data, len, stencil::heat_step, stencil::heat_step_at)
}

pub fn transpose(bench: &Bench, data: &mut Data, len: usize) -> Result<Duel> {
    beside_copy(bench.gpu, data, len, |x, width, y| x.rows(width).transposed_into(y), stencil::transposed_at)
}

fn beside_copy(
    gpu: &Device,
    data: &Data,
    len: usize,
    ours: fn(&Array<f32>, usize, &mut Array<f32>) -> obsidian_gpu::Result<()>,
    expected: fn(&[f32], usize, usize) -> f32,
) -> Result<Duel> {
    let width = len.isqrt();
    let xs = data.floats(width * width);
    let (x, mut y) = (gpu.upload(&xs)?, gpu.zeros(xs.len())?);
    ours(&x, width, &mut y)?;
    check(&y.to_vec()?, xs.len(), 0.0, |i| expected(&xs, width, i))?;
    race(gpu, "cudaMemcpyAsync", &mut |is_ours| if is_ours { ours(&x, width, &mut y) } else { y.copy_from(&x) })
}

/// Times `ours`, and then a job of PyTorch's on these arrays. PyTorch's result comes too.
fn beside_torch<T: Pod, R>(
    (gpu, data): (&Device, &mut Data),
    mut ours: impl FnMut() -> obsidian_gpu::Result<R>,
    job: &str,
    arrays: &[&[u32]],
) -> Result<(Duel, Vec<T>)> {
    let [ours_us] = time(gpu, [()], FINAL_BATCHES, |()| Ok(ours().map(drop)?))?;
    let mut words = vec![arrays.len() as u32];
    words.extend(arrays.iter().map(|array| array.len() as u32));
    arrays.iter().for_each(|array| words.extend_from_slice(array));
    let ((peer, peer_us), result) = data.torch.time(job, cast_slice(&words), (words.len(), 1), None)?;
    Ok((duel(&peer, [ours_us, peer_us]), pod_collect_to_vec(&result.context("PyTorch gave no result")?)))
}

fn normal(gpu: &Device, seed: u64, len: usize, deviation: f32) -> Result<Array<bf16>> {
    Ok((Philox::new(gpu, seed)?.draw()?.normal(len) * deviation).cast().eval()?)
}

pub fn sampler(bench: &Bench, data: &mut Data, len: usize) -> Result<Duel> {
    let settings = |row: usize| Settings {
        temperature: [0.8, 1.0, 0.6][row % 3],
        top_k: [50, 0, 1000, 20][row % 4],
        top_p: [0.9, 0.95, 0.8, 0.5, 0.99][row % 5],
    };
    sample((bench.gpu, data), len, settings, "sampler", |theirs, row, _| Pick {
        token: theirs[2 * row] as u32,
        nucleus: theirs[2 * row + 1] as u32,
    })
}

pub fn nucleus(bench: &Bench, data: &mut Data, len: usize) -> Result<Duel> {
    let settings = |_| Settings { temperature: 1.0, top_k: 0, top_p: 0.9 };
    sample((bench.gpu, data), len, settings, "nucleus", |theirs, row, ours| Pick {
        nucleus: theirs[row] as u32,
        ..ours
    })
}

/// `their_pick` makes a row's pick from PyTorch's result, and from ours where that says nothing.
fn sample(
    (gpu, data): (&Device, &mut Data),
    len: usize,
    settings: fn(usize) -> Settings,
    job: &str,
    their_pick: fn(&[i64], usize, Pick) -> Pick,
) -> Result<Duel> {
    let (settings, seed): (Vec<_>, _) =
        ((0..(len / VOCABULARY).max(1)).map(settings).collect(), data.draw.seed);
    let (logits, on_device) = (normal(gpu, !seed, settings.len() * VOCABULARY, 3.0)?, gpu.upload(&settings)?);
    let (sampler, mut rng) = (Sampler::new(VOCABULARY)?, Philox::new(gpu, seed)?);
    let (graph, picks) = gpu.capture(|| sampler.sample(logits.slice(..)?, &on_device, &mut rng))?;
    graph.launch()?;
    let (ours, logits) = (picks.to_vec()?, logits.to_vec()?);
    let chances = Philox::new(gpu, seed)?.draw()?.uniform(settings.len()).eval()?.to_vec()?;

    let column =
        |field: fn(&Settings) -> f32| settings.iter().map(|row| field(row).to_bits()).collect::<Vec<_>>();
    let [top_p, temperature, top_k] =
        [column(|s| s.top_p), column(|s| s.temperature), column(|s| s.top_k as f32)];
    let arrays = [&pod_collect_to_vec(&logits), &top_p, &temperature, &top_k, cast_slice(&chances)];
    let (duel, theirs) = beside_torch((gpu, data), || graph.launch(), job, &arrays)?;
    logits.par_chunks(VOCABULARY).enumerate().try_for_each(|(row, logits)| {
        for (who, pick) in [("our", ours[row]), ("PyTorch's", their_pick(&theirs, row, ours[row]))] {
            ensure!(
                is_right(logits, settings[row], chances[row], pick),
                "{who} {pick:?} is wrong for row {row}"
            );
        }
        Ok(())
    })?;
    Ok(duel)
}

fn graph(gpu: &Device, data: &Data, edges: usize) -> Result<Csr> {
    Ok(Csr::random(gpu, (edges / 16).next_power_of_two().ilog2(), edges, data.draw.seed)?)
}

pub fn spmv(&Bench { gpu, .. }: &Bench, data: &mut Data, len: usize) -> Result<Duel> {
    let matrix = graph(gpu, data, len)?;
    let (host, xs) = (matrix.to_host()?, data.floats(matrix.vertices()));
    let (x, arrays) =
        (gpu.upload(&xs)?, [&host.offsets, &host.columns, cast_slice(&host.values), cast_slice(&xs)]);
    let (duel, theirs) = beside_torch((gpu, data), || matrix.times(&x), "spmv", &arrays)?;
    for (who, y) in [("our", matrix.times(&x)?.to_vec()?), ("PyTorch's", theirs)] {
        let is_right =
            y.len() == xs.len() && (0..y.len()).into_par_iter().all(|i| host.is_product(&xs, i, y[i]));
        ensure!(is_right, "{who} product is wrong");
    }
    Ok(duel)
}

pub fn bfs(&Bench { gpu, .. }: &Bench, data: &mut Data, len: usize) -> Result<Duel> {
    let graph = graph(gpu, data, len)?;
    let host = graph.to_host()?;
    let (duel, theirs) =
        beside_torch((gpu, data), || graph.distances(0), "bfs", &[&host.offsets, &host.columns])?;
    let expected = host.distances(0);
    for (who, distances) in [("our", graph.distances(0)?.to_vec()?), ("PyTorch's", theirs)] {
        ensure!(distances == expected, "{who} distances are wrong");
    }
    Ok(duel)
}

pub fn query(&Bench { gpu, peers, .. }: &Bench, data: &mut Data, len: usize) -> Result<Duel> {
    let (sales, peer) = (Sales::random(gpu, len, len / 1024, data.draw.seed)?, peers.find("query", 4)?[0]);
    let columns = sales.to_host()?;
    let (table, mut output) = (gpu.upload(&columns.concat())?, gpu.zeros(peer.written(4 * len))?);
    let times = time(gpu, [true, false], FINAL_BATCHES, |is_ours| match is_ours {
        true => Ok(sales.best_sellers().map(drop)?),
        false => peer.launch(stream_of(gpu)?, &table, &mut output),
    })?;
    let count = output.slice(..1)?.to_vec()?[0] as usize;
    let theirs = pod_collect_to_vec::<u32, [u64; 3]>(&output.slice(2..2 + 6 * count)?.to_vec()?);
    let theirs =
        theirs.into_iter().map(|[product, sold, revenue]| Total { product: product as u32, sold, revenue });
    let expected = best_sellers(&columns);
    for (who, totals) in [("our", sales.best_sellers()?.to_vec()?), ("CUB's", theirs.collect())] {
        ensure!(totals == expected, "{who} totals are wrong");
    }
    Ok(duel(&peer.name, times))
}

pub fn rms_norm(&Bench { gpu, .. }: &Bench, data: &mut Data, len: usize) -> Result<Duel> {
    const ROW: usize = 4096;
    let (x, gains) =
        (normal(gpu, data.draw.seed, len / ROW * ROW, 2.0)?, normal(gpu, !data.draw.seed, ROW, 1.0)?);
    let mut y = gpu.zeros(x.len())?;
    let ours = || candle::rms_norm(x.slice(..)?, gains.slice(..)?, 1e-6, y.slice_mut(..)?);
    let (xs, gains) = (x.to_vec()?, gains.to_vec()?);
    let arrays = [&xs, &gains].map(|halves| pod_collect_to_vec::<_, u32>(halves));
    let (duel, theirs) = beside_torch::<bf16, _>((gpu, data), ours, "rms_norm", &[&arrays[0], &arrays[1]])?;
    let is_row = |(xs, ys): (&[bf16], &[bf16])| {
        let rms = (xs.iter().map(|x| x.to_f64().powi(2)).sum::<f64>() / ROW as f64 + 1e-6).sqrt();
        let expected = xs.iter().zip(&gains).map(|(x, gain)| x.to_f64() / rms * gain.to_f64());
        // PyTorch may round twice.
        expected.zip(ys).all(|(expected, y)| (y.to_f64() - expected).abs() <= expected.abs() / 100.0)
    };
    for (who, ys) in [("our", y.to_vec()?), ("PyTorch's", theirs)] {
        ensure!(
            ys.len() == xs.len() && xs.par_chunks(ROW).zip(ys.par_chunks(ROW)).all(is_row),
            "{who} rows are wrong"
        );
    }
    Ok(duel)
}
