//! The array layer: expressions, algorithms, and a program of your own on every row.

use obsidian_gpu::prelude::*;

#[rustfmt::skip]
fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let x = gpu.upload(&[3.0f32, 1.0, 4.0, 1.0, 5.0, 9.0])?;
    let y = (&x * 2.0 + 1.0).eval()?;                // delayed until here: one kernel
    assert_eq!((&x * &y).sum()?.get()?, 289.0);      // one kernel, no temporary array
    assert_eq!(x.scan(|a, b| a.max(b))?.to_vec()?, [3.0, 3.0, 4.0, 4.0, 5.0, 9.0]);
    assert_eq!(x.filter(|v| v.gt(3.5))?.to_vec()?, [4.0, 5.0, 9.0]);
    assert_eq!(x.rows(3).sorted()?.to_vec()?, [1.0, 3.0, 4.0, 1.0, 5.0, 9.0]);
    let (_values, indices) = x.rows(3).top_k(2)?;
    assert_eq!(indices.to_vec()?, [2, 0, 2, 1]);
    let offsets = gpu.upload(&[0u32, 2, 2, 6])?;
    assert_eq!(x.segments(&offsets).sum()?.to_vec()?, [4.0, 0.0, 19.0]);

    // The user's own block program on every row. Nothing is computed, so a row may have any length.
    let softmax = x.rows(3).per_block(|b, row| {
        let top = b.reduce(row, |x, y| x.max(y));
        let weights = row.map(move |x| (x - top).exp());
        let total = b.sum(weights);
        weights.map(move |w| w / total)
    })?;

    // `with` hands a closure further arrays and scalars.
    let gains = gpu.upload(&[1.0f32, 0.5, 2.0])?;
    let rms_norm = x.rows(3).with(&gains).per_block(|b, row, gains| {
        let rms = (b.sum(row.map(|x| x * x)) / row.len() as f32 + 1e-6).sqrt();
        row.zip_with(gains.into_static(row.len()), move |x, gain| x / rms * gain)
    })?;

    let (softmax, rms_norm) = (softmax.to_vec()?, rms_norm.to_vec()?);
    for (number, row) in x.to_vec()?.chunks(3).enumerate() {
        let total: f32 = row.iter().map(|x| x.exp()).sum();
        let rms = (row.iter().map(|x| x * x).sum::<f32>() / 3.0).sqrt();
        for (i, (x, gain)) in (3 * number..).zip(row.iter().zip(gains.to_vec()?)) {
            assert!((softmax[i] - x.exp() / total).abs() < 1e-5 && (rms_norm[i] - x / rms * gain).abs() < 1e-5);
        }
    }
    println!("softmax {softmax:?}\nrms_norm {rms_norm:?}");
    Ok(())
}
