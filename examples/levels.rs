//! One small job, given to the levels in several ways. The result is the same; the CUDA C differs.

use obsidian_gpu::prelude::*;

type Numbers = Pull<Exp<u32>>;

/// A pull array has no level, and stores nothing.
fn increment(xs: Numbers) -> Numbers {
    xs.map(|x| x + 1)
}

/// The block's threads write the elements straight to the output.
pub fn fused(_: &mut Block, xs: Numbers) -> Push<Block, Exp<u32>> {
    increment(xs).into_push()
}

/// Reversing changes only an index.
pub fn reversed(_: &mut Block, xs: Numbers) -> Push<Block, Exp<u32>> {
    increment(xs).rev().into_push()
}

/// The block holds the elements before it writes them.
pub fn computed(b: &mut Block, xs: Numbers) -> Push<Block, Exp<u32>> {
    b.compute(increment(xs)).into_push()
}

/// Each warp computes a quarter of the tile.
pub fn by_warps(_: &mut Block, xs: Numbers) -> Push<Block, Exp<u32>> {
    xs.chunks_exact(xs.len() / 4).per_warp(|w, part| w.compute(increment(part)))
}

/// The block loops over parts of 8.
pub fn in_sequence(_: &mut Block, xs: Numbers) -> Push<Block, Exp<u32>> {
    xs.chunks_exact(8).sequentially(|b: &mut Block, part| b.compute(increment(part)))
}

fn three_stages(b: &mut Block, xs: Numbers) -> Numbers {
    let first = b.compute(xs);
    let second = b.compute(first);
    b.compute(increment(second))
}

/// Stages inside loops inside stages: on each quarter, on each half, then on the whole. It adds 3.
pub fn nested(b: &mut Block, xs: Numbers) -> Push<Block, Exp<u32>> {
    let quarters = b.compute(xs.chunks_exact(xs.len() / 4).sequentially(three_stages));
    let halves = b.compute(quarters.chunks_exact(xs.len() / 2).sequentially(three_stages));
    three_stages(b, halves).into_push()
}

type Program = fn(&mut Block, Numbers) -> Push<Block, Exp<u32>>;
type OnHost = fn(&[u32]) -> Vec<u32>;

fn add<const N: u32>(tile: &[u32]) -> Vec<u32> {
    tile.iter().map(|x| x.wrapping_add(N)).collect()
}

/// Each program, with the length of its tiles and its meaning on the host.
pub const PROGRAMS: [(&str, usize, Program, OnHost); 6] = [
    ("increment_fused", 512, fused, add::<1>),
    ("increment_reversed", 512, reversed, |tile| add::<1>(tile).into_iter().rev().collect()),
    ("increment_computed", 512, computed, add::<1>),
    ("increment_by_warps", 2048, by_warps, add::<1>),
    ("increment_in_sequence", 256, in_sequence, add::<1>),
    ("nested_stages", 128, nested, add::<3>),
];

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let input: Vec<u32> = (0..8192).collect();
    let xs = gpu.upload(&input)?;
    for (name, tile, program, on_host) in PROGRAMS {
        let kernel = Kernel::new(name, |xs: DynPull<Exp<u32>>| xs.chunks_exact(tile).per_block(program))?;
        let expected: Vec<u32> = input.chunks(tile).flat_map(on_host).collect();
        assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, expected);
        println!("{name} agrees with the host, on {gpu}");
    }
    Ok(())
}
