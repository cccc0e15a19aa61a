//! Three textbook scans. Each gives the running sums within every tile of an array.

use obsidian_gpu::prelude::*;

/// In groups of 2, 4, 8, .., adds the last of the low half to all of the high half.
pub fn sklansky(b: &mut Block, mut xs: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    for stage in 1..=xs.len().ilog2() {
        let fanned = xs.chunks_exact(1 << stage).map(|group| {
            let (lo, hi) = group.halve();
            lo.chain(hi.map(move |x| lo.last() + x))
        });
        xs = b.compute(fanned.flatten());
    }
    xs
}

/// Adds to each element the one 1, 2, 4, .. places before it.
pub fn kogge_stone(b: &mut Block, mut xs: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    let mut distance = 1;
    while distance < xs.len() {
        let sums = xs.zip_with(xs.skip(distance), |x, y| x + y);
        xs = b.compute(xs.take(distance).chain(sums));
        distance *= 2;
    }
    xs
}

/// Scans the sums of neighbouring pairs, which gives the odd elements, then fills in the even ones.
pub fn brent_kung(b: &mut Block, xs: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    if xs.len() == 1 {
        return xs;
    }
    let (evens, odds) = xs.deinterleave();
    let pair_sums = b.compute(evens.zip_with(odds, |x, y| x + y));
    let odd_sums = brent_kung(b, pair_sums);
    let even_sums = evens.take(1).chain(odd_sums.zip_with(evens.skip(1), |x, y| x + y));
    b.compute(even_sums.interleave(odd_sums))
}

type Scan = fn(&mut Block, Pull<Exp<u32>>) -> Pull<Exp<u32>>;

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let input: Vec<u32> = (0..100_000).map(|i| i * 7919 % 1000).collect();
    let mut expected = input.clone();
    for tile in expected.chunks_mut(1024) {
        (1..tile.len()).for_each(|i| tile[i] += tile[i - 1]);
    }

    let input = gpu.upload(&input)?;
    for (name, scan) in
        [("sklansky", sklansky as Scan), ("kogge_stone", kogge_stone), ("brent_kung", brent_kung)]
    {
        let scans = Kernel::new(name, |xs: DynPull<Exp<u32>>| {
            xs.chunks_padded(1024, 0).per_block(scan).take(xs.len())
        })?;
        assert_eq!(gpu.run(&scans, &input)?.to_vec()?, expected);
        println!("{name} agrees with the host, on {gpu}");
    }
    Ok(())
}
