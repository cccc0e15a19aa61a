//! Two dimensions: heat spreads over a plate, and the plate is transposed.

use obsidian_gpu::prelude::*;

/// The share of a difference that flows to each neighbour in a step. Above 1/4 the steps diverge.
const RATE: f32 = 0.2;

/// No heat crosses the edge, since what lies beyond is as warm as the edge itself.
pub fn heat_step(old: &Array<f32>, width: usize, new: &mut Array<f32>) -> Result<()> {
    old.rows(width).stencil_into(new, Edge::Clamp, |[[_, up, _], [left, x, right], [_, down, _]]| {
        x + RATE * (up + down + left + right - 4.0 * x)
    })
}

/// Element `i` after a step, in plain Rust.
pub fn heat_step_at(old: &[f32], width: usize, i: usize) -> f32 {
    let beside = |exists: bool, step: isize| old[if exists { i.wrapping_add_signed(step) } else { i }];
    let (up, down) = (beside(i >= width, -(width as isize)), beside(i + width < old.len(), width as isize));
    let (left, right) = (beside(!i.is_multiple_of(width), -1), beside(i % width + 1 < width, 1));
    old[i] + RATE * (up + down + left + right - 4.0 * old[i])
}

/// Element `i` of the transpose, in plain Rust.
pub fn transposed_at(plate: &[f32], width: usize, i: usize) -> f32 {
    let height = plate.len() / width;
    plate[i % height * width + i / height]
}

fn main() -> Result<()> {
    let (gpu, height, width, steps) = (Device::auto()?, 45, 100, 6);
    let mut expected: Vec<f32> = (0..height * width).map(|i| (i * i % 101) as f32).collect();
    let (mut plate, mut next) = (gpu.upload(&expected)?, gpu.zeros(expected.len())?);
    for _ in 0..steps {
        heat_step(&plate, width, &mut next)?;
        std::mem::swap(&mut plate, &mut next);
        expected = (0..expected.len()).map(|i| heat_step_at(&expected, width, i)).collect();
    }
    assert_eq!(plate.to_vec()?, expected);

    let transposed = plate.rows(width).transposed()?.to_vec()?;
    assert!(transposed.into_iter().eq((0..expected.len()).map(|i| transposed_at(&expected, width, i))));

    // A view of the middle of the plate: 5 rows of 10, which lie a whole row apart.
    let middle = plate.slice(20 * width + 45..24 * width + 55)?.rows_strided(10, width);
    println!("after {steps} steps on {gpu}, the middle rows peak at {:?}", middle.max()?.to_vec()?);
    Ok(())
}
