//! The textbook scans, with pull arrays and with push arrays. Each gives the running sums within
//! every tile of an array. `long_scan` goes past one tile.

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

/// One of Sklansky's stages. Each step writes an element of a low half and one of a high half, so
/// there is no select.
fn fan(xs: Pull<Exp<u32>>, half: usize) -> Push<Block, Exp<u32>> {
    Push::new(xs.len(), move |b: &mut Block, out| {
        b.for_each(xs.len() / 2, |t, i| {
            let lo = i + (i & !(half - 1));
            out.write(t, lo, xs.at(lo));
            out.write(t, lo + half, xs.at(lo | (half - 1)) + xs.at(lo + half));
        })
    })
}

/// The last stage is not computed, so it goes straight to the output.
pub fn sklansky_push(b: &mut Block, xs: Pull<Exp<u32>>) -> Push<Block, Exp<u32>> {
    if xs.len() == 1 {
        return xs.into_push();
    }
    let halves = (1..xs.len().ilog2()).fold(xs, |xs, stage| b.compute(fan(xs, 1 << (stage - 1))));
    fan(halves, xs.len() / 2)
}

/// Copies the tile first, so that a warp reads neighbours from global memory.
pub fn sklansky_loaded(b: &mut Block, xs: Pull<Exp<u32>>) -> Push<Block, Exp<u32>> {
    let loaded = b.compute(xs.into_push_strided(2));
    sklansky_push(b, loaded)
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

/// The same, with the two parts joined as push arrays, which needs no select.
pub fn kogge_stone_push(b: &mut Block, mut xs: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    let mut distance = 1;
    while distance < xs.len() {
        let sums = xs.zip_with(xs.skip(distance), |x, y| x + y);
        xs = b.compute(xs.take(distance).into_push().chain(sums));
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

pub type Scan = fn(&mut Block, Pull<Exp<u32>>) -> Push<Block, Exp<u32>>;

pub const SCANS: [(&str, Scan); 6] = [
    ("sklansky", |b, xs| sklansky(b, xs).into_push()),
    ("sklansky_push", sklansky_push),
    ("sklansky_loaded", sklansky_loaded),
    ("kogge_stone", |b, xs| kogge_stone(b, xs).into_push()),
    ("kogge_stone_push", |b, xs| kogge_stone_push(b, xs).into_push()),
    ("brent_kung", |b, xs| brent_kung(b, xs).into_push()),
];

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let input: Vec<u32> = (0..30_000).map(|i| i * 7919 % 1000).collect();
    let mut expected = input.clone();
    for tile in expected.chunks_mut(1024) {
        (1..tile.len()).for_each(|i| tile[i] += tile[i - 1]);
    }

    let input = gpu.upload(&input)?;
    for (name, scan) in SCANS {
        let scans = Kernel::new(name, |xs: DynPull<Exp<u32>>| {
            xs.chunks_padded(1024, 0).per_block(scan).take(xs.len())
        })?;
        assert_eq!(gpu.run(&scans, &input)?.to_vec()?, expected);
        println!("{name} agrees with the host, on {gpu}");
    }
    Ok(())
}
