//! Philox, and the draws that are made of it.

use obsidian_gpu::prelude::*;
use obsidian_gpu::{ErrorKind, philox4x32};

use crate::support::*;

fn philox(gpu: &Device, inputs: &[([u32; 4], [u32; 2])]) -> Result<Vec<[u32; 4]>> {
    gpu.upload(inputs)?.map(|(counter, key)| philox4x32(counter, key)).eval()?.to_vec()
}

/// The vectors are those for `philox4x32 10` in `kat_vectors` of Random123, by D. E. Shaw Research.
#[test]
fn philox_gives_its_published_answers() -> Result<()> {
    let pi = ([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]);
    let answers = [
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ];
    assert_eq!(philox(&gpu(), &[([0; 4], [0; 2]), ([u32::MAX; 4], [u32::MAX; 2]), pi])?, answers);
    Ok(())
}

#[test]
fn a_draw_is_philox_of_its_index_its_number_and_its_seed() -> Result<()> {
    let gpu = gpu();
    let mut rng = Philox::new(&gpu, 0)?;
    rng.reset(5 << 32 | 6, 7 << 32 | 8)?;
    let (first, second) = (rng.draw()?, rng.draw()?);
    for (draw, number) in [(&second, 9), (&first, 8)] {
        let counters: Vec<_> = (0..300).map(|i| ([i, 0, number, 7], [6, 5])).collect();
        let words = philox(&gpu, &counters)?.concat();
        assert_same(draw.bits(1199).eval(), &words[..1199]);
        let fractions: Vec<f32> = words.iter().map(|word| (word >> 8) as f32 / 16_777_216.0).collect();
        assert_same(draw.uniform(1200).eval(), &fractions);
    }
    let far = gpu.from_fn(1, |_| (3usize << 34) + 6).with(&first).map(|i, draw| draw.bits(i));
    assert_same(far.eval(), &[philox(&gpu, &[([1, 3, 8, 7], [6, 5])])?[0][2]]);
    Ok(())
}

#[test]
fn each_replay_of_a_graph_makes_the_next_draw() -> Result<()> {
    let gpu = gpu();
    let (mut rng, mut twin) = (Philox::new(&gpu, 3)?, Philox::new(&gpu, 3)?);
    let (graph, bits) = gpu.capture(|| rng.draw()?.bits(4).eval())?;
    let mut seen = Vec::new();
    for _ in 0..3 {
        graph.launch()?;
        assert!(!seen.contains(&bits.to_vec()?));
        seen.push(bits.to_vec()?);
        assert_same(twin.draw()?.bits(4).eval(), &seen[seen.len() - 1]);
    }
    assert_eq!(rng.draws()?, 3);
    rng.reset(3, 1)?;
    graph.launch()?;
    assert_eq!(bits.to_vec()?, seen[1]);
    Ok(())
}

#[test]
fn a_failed_replay_spoils_the_source_until_it_is_reset() -> Result<()> {
    let gpu = gpu();
    let (mut rng, mut divisors) = (Philox::new(&gpu, 3)?, gpu.zeros::<u32>(4)?);
    let (graph, bits) = gpu.capture(|| (rng.draw()?.bits(4) / &divisors).eval())?;
    graph.launch()?;
    assert_error(bits.to_vec(), ErrorKind::Fault, "division by zero");
    divisors.fill(1)?;
    assert_error(rng.draws(), ErrorKind::Fault, "division by zero");
    rng.reset(3, 0)?;
    graph.launch()?;
    assert_same(Philox::new(&gpu, 3)?.draw()?.bits(4).eval(), &bits.to_vec()?);
    Ok(())
}

#[test]
fn normal_numbers_have_the_moments_of_their_distribution() -> Result<()> {
    let xs = Philox::new(&gpu(), 1)?.draw()?.normal(40_000).eval()?.to_vec()?;
    let mean = |f: &dyn Fn(&[f32]) -> f32| xs.windows(2).map(|pair| f64::from(f(pair))).sum::<f64>() / 40_000.0;
    // Each limit is four standard errors.
    for (power, expected, limit) in [(1, 0.0, 0.02), (2, 1.0, 0.03), (3, 0.0, 0.08), (4, 3.0, 0.2)] {
        assert!((mean(&|pair| pair[0].powi(power)) - expected).abs() < limit, "moment {power}");
    }
    assert!(mean(&|pair| pair[0] * pair[1]).abs() < 0.02);
    Ok(())
}
