//! The kernels that are inspected.

use obsidian_gpu::prelude::*;

pub type U32s = Pull<Exp<u32>>;
pub type TileKernel = Kernel<DynPull<Exp<u32>>, Array<u32>>;
pub type BlockProgram = fn(&mut Block, U32s) -> U32s;

pub fn sklansky(b: &mut Block, mut xs: U32s) -> U32s {
    for stage in 1..=xs.len().ilog2() {
        let fanned = xs.chunks_exact(1 << stage).map(|group| {
            let (lo, hi) = group.halve();
            lo.chain(hi.map(move |x| lo.last() + x))
        });
        xs = b.compute(fanned.flatten());
    }
    xs
}

pub fn halving_sum(b: &mut Block, mut xs: U32s) -> U32s {
    while xs.len() > 1 {
        let (lo, hi) = xs.halve();
        xs = b.compute(lo.zip_with(hi, |x, y| x + y));
    }
    xs
}

pub fn brent_kung(b: &mut Block, xs: U32s) -> U32s {
    if xs.len() == 1 {
        return xs;
    }
    let (evens, odds) = xs.deinterleave();
    let pair_sums = b.compute(evens.zip_with(odds, |x, y| x + y));
    let odd_sums = brent_kung(b, pair_sums);
    let even_sums = evens.take(1).chain(odd_sums.zip_with(evens.skip(1), |x, y| x + y));
    b.compute(even_sums.interleave(odd_sums))
}

pub fn bitonic(b: &mut Block, keys: U32s) -> U32s {
    let columns = (0..keys.len().ilog2()).flat_map(|merge| {
        let mirror = (1usize << merge, (2usize << merge) - 1);
        std::iter::once(mirror).chain((0..merge).rev().map(|step| (1 << step, 1 << step)))
    });
    columns.fold(keys, |xs, (bit, mask)| {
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

/// Has a mutable array, an index from data, a loop, and arrays of a warp and of a thread.
pub fn medley(b: &mut Block, xs: U32s) -> U32s {
    let counts = b.shared(xs.take(16).map(|_| Exp::from(0u32)));
    b.for_each(xs.len(), |t, i| _ = counts.fetch_add(t, (xs.at(i) % 16).cast::<usize>(), 1));
    let counted = b.compute(Push::new(16, move |b: &mut Block, out| {
        b.for_each(16, |t, i| {
            let count = counts.load(t, i);
            out.write(t, i, count);
        })
    }));
    let looked_up = b.compute(xs.map(move |x| counted.at((x % 16).cast::<usize>())));
    let scanned = b.compute(looked_up.chunks_exact(32).per_warp(|w, part| w.scan(part, |x, y| x + y)));
    let total = b.fold(scanned.chunks_exact(32), Exp::from(0u32), |b, total, part| total + b.sum(part));
    b.assert(total.ne(1), "odd total");
    b.compute(scanned.chunks_exact(4).per_thread(|t, four| t.compute(four).rev())).map(move |x| x + total)
}

pub fn on_tiles(
    options: Options,
    size: usize,
    program: impl Fn(&mut Block, U32s) -> U32s + 'static,
) -> TileKernel {
    named("tiles", options, size, program)
}

pub fn named(
    name: &str,
    options: Options,
    size: usize,
    program: impl Fn(&mut Block, U32s) -> U32s + 'static,
) -> TileKernel {
    Kernel::with_options(name, options, |xs: DynPull<Exp<u32>>| xs.chunks_exact(size).per_block(program))
        .unwrap()
}

/// Each program, placed and plain, at widths that share a block, fill one, and are odd.
pub fn gallery() -> impl Iterator<Item = (String, TileKernel)> {
    let programs: [(_, _, BlockProgram); 5] = [
        ("sklansky", 256, sklansky),
        ("halving_sum", 1024, halving_sum),
        ("brent_kung", 128, brent_kung),
        ("bitonic", 128, bitonic),
        ("medley", 128, medley),
    ];
    let widths = [1, 8, 48, 128].map(|width| Options::new().width(width));
    let modes = [Options::new(), Options::new().blocks(2)].into_iter().chain(widths);
    modes.flat_map(|options| [options, options.plain()]).flat_map(move |options| {
        programs.map(|(name, size, program)| {
            (format!("{name} with {options:?}"), named(name, options, size, program))
        })
    })
}
