//! The operations, on views. Nothing here knows candle.

use obsidian_gpu::prelude::*;

/// Scales each row to a root mean square of 1, and each column by its gain. It is one launch, which
/// works in `f32`.
pub fn rms_norm<T: Float>(x: View<T>, gains: View<T>, epsilon: f32, output: ViewMut<T>) -> Result<()> {
    x.rows(gains.len()).with((gains, epsilon)).per_block_into(output, |b, row, (gains, epsilon)| {
        let row = row.map(Exp::cast::<f32>);
        let scale = (b.sum(row.map(|x| x * x)) / row.len() as f32 + epsilon).sqrt().recip();
        let scale = b.var(scale).get(b);
        row.zip_with(gains.into_static(row.len()), move |x, gain| (x * scale * gain.cast::<f32>()).cast::<T>())
    })
}

/// The greatest `k` of each row, from the greatest down, and their indices as candle wants them.
pub fn top_k<T: Float>(
    x: View<T>,
    row_len: usize,
    k: usize,
    outputs: (ViewMut<T>, ViewMut<u32>),
) -> Result<()> {
    let (values, indices) = x.rows(row_len).top_k(k)?;
    values.delayed().eval_into(outputs.0)?;
    indices.cast().eval_into(outputs.1)
}
