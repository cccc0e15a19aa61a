//! The applications, on input that their own `main` does not try.

#![expect(dead_code, reason = "each example has a `main`")]

#[path = "../../interop/candle/src/kernels.rs"]
pub mod candle;
#[path = "../../examples/sampler.rs"]
mod sampler;
#[path = "../../examples/sparse.rs"]
mod sparse;

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;
use sampler::{Pick, Sampler, Settings, is_right};

use crate::support::*;

fn settings(temperature: f32, top_k: u32, top_p: f32) -> Settings {
    Settings { temperature, top_k, top_p }
}

#[test]
fn the_sampler_breaks_ties_skips_masked_tokens_and_names_bad_input() -> Result<()> {
    let (gpu, sampler, masked) = (gpu(), Sampler::new(5)?, f32::NEG_INFINITY);
    let sample = |rows: &[[f32; 5]], settings: &[Settings]| {
        let logits = gpu.upload(rows.as_flattened())?.cast::<bf16>().eval()?;
        sampler.sample(logits.slice(..)?, &gpu.upload(settings)?, &mut Philox::new(&gpu, 4)?)?.to_vec()
    };
    let rows = [[-0.0, 0.0, -0.0, 0.0, 0.0], [masked, -3.0, masked, -3.5, masked], [1.0, 2.0, 0.0, 2.0, 2.0]];
    let all = [settings(1.0, 4, 0.7), settings(2.0, 9, 1.0), settings(0.0, 0, 1.0)];
    let (picks, chances) = (sample(&rows, &all)?, Philox::new(&gpu, 4)?.draw()?.uniform(3).eval()?.to_vec()?);
    assert_eq!(picks[0], Pick { token: (3.0 * chances[0]) as u32, nucleus: 3 });
    assert_eq!((picks[1].nucleus, picks[2]), (2, Pick { token: 1, nucleus: 1 }));
    for (n, row) in rows.map(|row| row.map(bf16::from_f32)).iter().enumerate() {
        let agrees = |token| is_right(row, all[n], chances[n], Pick { token, ..picks[n] });
        assert!((0..5).all(|token| agrees(token) == (token == picks[n].token)), "row {n}");
    }

    // The gap between these logits is no `f32`, and neither is the reciprocal of the second temperature.
    let extremes = [[3e38, -3e38, masked, masked, masked], [1e-40, 0.0, 0.0, 0.0, 0.0]];
    let picks = sample(&extremes, &[settings(3e38, 0, 0.95), settings(1e-42, 0, 0.95)])?;
    assert_eq!([picks[0].nucleus, picks[1].nucleus], [2, 1]);

    assert_error(sample(&[[0.0, -f32::NAN, 0.0, 0.0, 0.0]], &all[..1]), ErrorKind::Fault, "has a NaN");
    assert_error(sample(&[[masked; 5]], &all[..1]), ErrorKind::Fault, "nothing but -inf");
    assert_error(sample(&rows[..1], &[settings(1.0, 0, 0.0)]), ErrorKind::Fault, "top_p must be above 0");
    assert_error(sample(&rows, &all[..2]), ErrorKind::Argument, "15 logits are not 2 rows of 5");
    Ok(())
}

#[test]
fn a_search_follows_a_long_path_and_no_edges_at_all() -> Result<()> {
    let gpu = gpu();
    let path = |offsets: &[u32], columns: &[u32]| -> Result<sparse::Csr> {
        Ok(sparse::Csr {
            offsets: gpu.upload(offsets)?,
            columns: gpu.upload(columns)?,
            values: gpu.zeros(columns.len())?,
        })
    };
    let (graph, none) = (path(&[0, 1, 2, 3, 4, 5, 6], &[1, 2, 3, 4, 5, 5])?, sparse::UNREACHED);
    assert_same(graph.distances(1), &[none, 0, 1, 2, 3, 4]);
    assert_error(graph.distances(6), ErrorKind::Argument, "no vertex 6");
    assert_same(path(&[0, 0, 0], &[])?.distances(1), &[none, 0]);
    assert_error(path(&[], &[])?.distances(0), ErrorKind::Argument, "no vertex 0");
    assert_error(sparse::Csr::random(&gpu, 32, 1, 0).map(drop), ErrorKind::Argument, "too many");
    Ok(())
}

#[test]
fn the_kernels_for_candle_agree_with_plain_rust() -> Result<()> {
    let gpu = gpu();
    let xs: Vec<f32> = random::<f32>(400).into_iter().map(|x| x - 0.5).collect();
    let (x, (gains, rows)) = (gpu.upload(&xs)?, xs.split_at(100));
    let (mut scaled, mut values, mut indices) = (gpu.zeros(300)?, gpu.zeros(9)?, gpu.zeros(9)?);
    candle::rms_norm(x.slice(100..)?, x.slice(..100)?, 0.1, scaled.slice_mut(..)?)?;
    candle::top_k(x.slice(100..)?, 100, 3, (values.slice_mut(..)?, indices.slice_mut(..)?))?;
    let (scaled, values, indices) = (scaled.to_vec()?, values.to_vec()?, indices.to_vec()?);
    for (n, row) in rows.chunks(100).enumerate() {
        let rms = (row.iter().map(|x| x * x).sum::<f32>() / 100.0 + 0.1).sqrt();
        assert!((0..100).all(|i| (scaled[100 * n + i] - row[i] / rms * gains[i]).abs() < 1e-5));
        let mut order: Vec<u32> = (0..100).collect();
        order.sort_by(|&i, &j| row[j as usize].total_cmp(&row[i as usize]));
        assert_eq!(indices[3 * n..][..3], order[..3]);
        assert!((0..3).all(|k| values[3 * n + k] == row[order[k] as usize]));
    }
    Ok(())
}
