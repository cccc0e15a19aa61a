//! Sums each tile of an array by halving it, and prints the CUDA C that this becomes. Then come the
//! seven reductions of Obsidian's tutorial, which differ only in who combines which elements.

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

/// An associative operator. For all but `red1` it must commute too.
pub type Operator<T> = fn(T, T) -> T;

/// Combines neighbours, so it alone keeps the order of the operands.
pub fn red1<T: Value>(b: &mut Block, mut xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    while xs.len() > 1 {
        let (evens, odds) = xs.deinterleave();
        xs = b.compute(evens.zip_with(odds, f));
    }
    xs
}

/// Combines the halves, until at most `cutoff` elements are left.
fn halve_down_to<T: Value>(team: &mut impl Team, cutoff: usize, mut xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    while xs.len() > cutoff {
        let (lo, hi) = xs.halve();
        xs = team.compute(lo.zip_with(hi, f));
    }
    xs
}

/// Neighbouring threads read neighbouring elements. It serves a thread, a warp or a block.
pub fn red2<T: Value>(team: &mut impl Team, xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    halve_down_to(team, 1, xs, f)
}

/// Leaves the last step uncomputed, so that it goes straight to the output.
pub fn red3<T: Value>(b: &mut Block, xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    halve_down_to(b, 2, xs, f).reduce_unrolled(f)
}

/// Each thread first reduces a part on its own.
fn threads_first<T: Value>(b: &mut Block, parts: Pull<Pull<T>>, f: Operator<T>) -> Pull<T> {
    let partial = b.compute(parts.per_thread(|t, part| t.reduce(part, f)));
    red3(b, partial, f)
}

/// A thread takes 8 neighbours.
pub fn red4<T: Value>(b: &mut Block, xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    threads_first(b, xs.chunks_exact(8), f)
}

/// A thread takes 8 elements that lie far apart, so that a warp reads neighbours.
pub fn red5<T: Value>(b: &mut Block, xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    threads_first(b, xs.chunks_strided(8), f)
}

/// As `red5`, with 16 elements to a thread.
pub fn red6<T: Value>(b: &mut Block, xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    threads_first(b, xs.chunks_strided(16), f)
}

/// As `red5`, with 32 elements to a thread.
pub fn red7<T: Value>(b: &mut Block, xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    threads_first(b, xs.chunks_strided(32), f)
}

/// Halves without a `compute`. Nothing is stored, and the result is one expression for one thread.
pub fn one_expression<T: Value>(_: &mut Block, mut xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    while xs.len() > 1 {
        let (lo, hi) = xs.halve();
        xs = lo.zip_with(hi, f);
    }
    xs
}

/// `red2` in each thread on a part of 8, then in the block on their results.
pub fn threads_then_block<T: Value>(b: &mut Block, xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    let partial = b.compute(xs.chunks_exact(8).per_thread(|t, part| red2(t, part, f)));
    red2(b, partial, f)
}

/// `red2` in each warp on a part of 32, then in the block on their results.
pub fn warps_then_block<T: Value>(b: &mut Block, xs: Pull<T>, f: Operator<T>) -> Pull<T> {
    let partial = b.compute(xs.chunks_exact(32).per_warp(|w, part| red2(w, part, f)));
    red2(b, partial, f)
}

pub type Reduction<T> = fn(&mut Block, Pull<T>, Operator<T>) -> Pull<T>;

pub const REDUCTIONS: [(&str, Reduction<Exp<u32>>); 10] = [
    ("red1", red1),
    ("red2", red2),
    ("red3", red3),
    ("red4", red4),
    ("red5", red5),
    ("red6", red6),
    ("red7", red7),
    ("one_expression", one_expression),
    ("threads_then_block", threads_then_block),
    ("warps_then_block", warps_then_block),
];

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

    let expected: Vec<u32> = input.chunks(512).map(|tile| tile.iter().sum()).collect();
    let input = gpu.upload(&input)?;
    for (name, reduce) in REDUCTIONS {
        let sums = Kernel::new(name, |xs: DynPull<Exp<u32>>| {
            xs.chunks_padded(512, 0).per_block(|b, tile| reduce(b, tile, |x, y| x + y))
        })?;
        assert_eq!(gpu.run(&sums, &input)?.to_vec()?, expected);
        println!("{name} agrees with the host");
    }
    Ok(())
}
