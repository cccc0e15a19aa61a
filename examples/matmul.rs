//! The product of two row-major matrices. A matrix is an array of rows, and transposing it is free.

use obsidian_gpu::prelude::*;

/// Multiplies `a`, with rows of `inner` elements, by `b`, with `inner` rows of `columns`. A block
/// takes a row of `a`, and a thread a column of `b`.
pub fn product<T: Number>(
    a: DynPull<Exp<T>>,
    b: DynPull<Exp<T>>,
    inner: usize,
    columns: usize,
) -> DynPush<Grid, Exp<T>> {
    let columns = b.into_static(inner * columns).chunks_exact(columns).transpose();
    a.chunks_exact(inner).per_block(|_, row| {
        columns.per_thread(|t, column| t.reduce(row.zip_with(column, |x, y| x * y), |x, y| x + y))
    })
}

/// The same product in plain Rust. A thread adds from the left too, so the floats are equal.
pub fn on_host(a: &[f32], b: &[f32], inner: usize, columns: usize) -> Vec<f32> {
    let dot = |row: &[f32], j: usize| row.iter().zip(b[j..].iter().step_by(columns)).map(|(x, y)| x * y).sum();
    a.chunks(inner).flat_map(|row| (0..columns).map(move |j| dot(row, j))).collect()
}

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let square = Kernel::new("square", |a, b| product(a, b, 32, 32))?;
    let twos = gpu.upload(&[2f32; 32 * 32])?;
    assert_eq!(gpu.run(&square, (&twos, &twos))?.to_vec()?, [128.0; 32 * 32]);

    let (rows, inner, columns) = (70, 100, 90);
    let a: Vec<f32> = (0..rows * inner).map(|i| (i as f32).sin()).collect();
    let b: Vec<f32> = (0..inner * columns).map(|i| (i as f32).cos()).collect();
    let oblong = Kernel::new("oblong", |a, b| product(a, b, inner, columns))?;
    assert_eq!(
        gpu.run(&oblong, (&gpu.upload(&a)?, &gpu.upload(&b)?))?.to_vec()?,
        on_host(&a, &b, inner, columns)
    );
    println!("{rows}x{inner} times {inner}x{columns} agrees with the host, on {gpu}");
    Ok(())
}
