use obsidian_gpu::prelude::*;

/// Halving reorders the operands, so it suits operators that commute.
#[rustfmt::skip]
fn sum(b: &mut Block, xs: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    if xs.len() == 1 {
        return xs;
    }
    let (lo, hi) = xs.halve();
    let sums = b.compute(lo.zip_with(hi, |x, y| x + y));
    sum(b, sums)
}

fn sklansky(b: &mut Block, mut xs: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    for stage in 1..=xs.len().ilog2() {
        let fanned = xs.chunks_exact(1 << stage).map(|group| {
            let (lo, hi) = group.halve();
            lo.chain(hi.map(move |x| lo.last() + x))
        });
        xs = b.compute(fanned.flatten());
    }
    xs
}

/// One column of a sorting network, as a push array: each step writes two elements.
fn column(xs: Pull<Exp<u32>>, bit: usize, mask: usize) -> Push<Block, Exp<u32>> {
    Push::new(xs.len(), move |b: &mut Block, out| {
        b.for_each(xs.len() / 2, |t, i| {
            let lo = i + (i & !(bit - 1));
            let (x, y) = (xs.at(lo), xs.at(lo ^ mask));
            out.write(t, lo, x.min(y));
            out.write(t, lo ^ mask, x.max(y));
        })
    })
}

fn main() -> Result<()> {
    let sums = Kernel::new("sums", |xs: DynPull<Exp<u32>>| xs.chunks_padded(1024, 0).per_block(sum))?;
    let scans = Kernel::new("scans", |xs: DynPull<Exp<u32>>| {
        xs.chunks_padded(1024, 0).per_block(sklansky).take(xs.len())
    })?;
    let pairs = Kernel::new("pairs", |xs: DynPull<Exp<u32>>| {
        xs.chunks_exact(4).per_block(|b, xs| b.compute(column(xs, 1, 1)))
    })?;
    println!("{}", sums.cuda());

    let gpu = Device::auto()?;
    let ones = gpu.upload(&[1u32; 2500])?;
    assert_eq!(gpu.run(&sums, &ones)?.to_vec()?, [1024, 1024, 452]);
    assert_eq!(gpu.run(&scans, &ones)?.to_vec()?[2499], 452);
    assert_eq!(gpu.run(&pairs, &gpu.upload(&[9u32, 7, 1, 2])?)?.to_vec()?, [7, 9, 1, 2]);
    Ok(())
}
