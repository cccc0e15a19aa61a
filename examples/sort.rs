//! Batcher's bitonic sort of every tile of an array, with pull arrays and with push arrays.

use obsidian_gpu::prelude::*;

/// The columns of the network for `len` keys, as `(bit, mask)`. Key `i` meets key `i ^ mask`, and
/// keeps the greater if it has `bit`. Each merge first mirrors its groups, then halves them.
fn columns(len: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len.ilog2()).flat_map(|merge| {
        let mirror = (1 << merge, (2 << merge) - 1);
        std::iter::once(mirror).chain((0..merge).rev().map(|step| (1 << step, 1 << step)))
    })
}

/// Each element looks at its partner, and chooses.
pub fn bitonic_pull(b: &mut Block, keys: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    columns(keys.len()).fold(keys, |xs, (bit, mask)| {
        b.compute(xs.enumerate().map(move |(i, x)| {
            let y = xs.at(i ^ mask);
            (i & bit).eq(0).select(x.min(y), x.max(y))
        }))
    })
}

/// Each step takes a pair, and writes both.
pub fn bitonic_push(b: &mut Block, keys: Pull<Exp<u32>>) -> Pull<Exp<u32>> {
    columns(keys.len()).fold(keys, |xs, (bit, mask)| {
        b.compute(Push::new(xs.len(), move |b: &mut Block, out| {
            b.for_each(xs.len() / 2, |t, i| {
                let lo = i + (i & !(bit - 1));
                let (x, y) = (xs.at(lo), xs.at(lo ^ mask));
                out.write(t, lo, x.min(y));
                out.write(t, lo ^ mask, x.max(y));
            })
        }))
    })
}

type Sort = fn(&mut Block, Pull<Exp<u32>>) -> Pull<Exp<u32>>;

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let input: Vec<u32> = (0..20_000u32).map(|i| i.wrapping_mul(2_654_435_761)).collect();
    let mut expected = input.clone();
    expected.chunks_mut(256).for_each(<[u32]>::sort);

    let input = gpu.upload(&input)?;
    for (name, sort) in [("bitonic_pull", bitonic_pull as Sort), ("bitonic_push", bitonic_push)] {
        // The padding sorts to the end of the last tile, where `take` drops it.
        let sorts = Kernel::new(name, |xs: DynPull<Exp<u32>>| {
            xs.chunks_padded(256, u32::MAX).per_block(sort).take(xs.len())
        })?;
        assert_eq!(gpu.run(&sorts, &input)?.to_vec()?, expected);
        println!("{name} agrees with the host, on {gpu}");
    }
    Ok(())
}
