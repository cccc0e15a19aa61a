//! Sums each tile of an array by halving it, and prints the CUDA C that this becomes.

use obsidian_gpu::prelude::*;

/// Adds the two halves, until one element is left. Halving reorders the operands, so it suits
/// operators that commute.
pub fn halving_sum(b: &mut Block, xs: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    if xs.len() == 1 {
        return xs;
    }
    let (lo, hi) = xs.halve();
    let sums = b.compute(lo.zip_with(hi, |x, y| x + y));
    halving_sum(b, sums)
}

fn main() -> Result<()> {
    let sums = Kernel::new("sums", |xs: DynPull<Exp<u32>>| xs.chunks_padded(1024, 0).per_block(halving_sum))?;
    println!("{}", sums.cuda());

    let gpu = Device::auto()?;
    println!("device: {gpu}");
    let input: Vec<u32> = (0..100_000).map(|i| i * 7919 % 1000).collect();
    let tiles = gpu.run(&sums, &gpu.upload(&input)?)?;
    assert_eq!(tiles.to_vec()?, input.chunks(1024).map(|tile| tile.iter().sum()).collect::<Vec<u32>>());

    // The tiles' sums fit one tile, so a second run finishes the job.
    let total = gpu.run(&sums, &tiles)?.to_vec()?[0];
    assert_eq!(total, input.iter().sum());
    println!("the sum of {} numbers is {total}, as on the host", input.len());
    Ok(())
}
