//! Sorts every tile of an array. First comes Batcher's bitonic sort, with pull arrays and with push
//! arrays. Then its column becomes a building block for other networks, and last a sort gives its
//! merges to threads, warps or the block.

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

type Key = Exp<u32>;

/// A column of comparators, in which key `p` meets key `p ^ mask`.
#[derive(Clone, Copy)]
pub struct Column {
    /// The one of the two that has this bit gets the greater key.
    bit: usize,
    mask: usize,
}

/// Interleaves `2^i` columns, each of which mirrors its groups of `2^(j + 1)` keys.
pub fn ilv_vee(i: u32, j: u32) -> Column {
    Column { bit: 1 << (i + j), mask: ((2 << j) - 1) << i }
}

/// Compares keys that lie `2^i` apart.
pub fn ilv(i: u32) -> Column {
    ilv_vee(i, 0)
}

/// Compares mirror images in groups of `2^(j + 1)`.
pub fn vee(j: u32) -> Column {
    ilv_vee(0, j)
}

/// What a comparator leaves in its lower and its higher place, given the keys in that order.
pub type Comparator = fn(Key, Key) -> (Key, Key);

pub fn ascending(x: Key, y: Key) -> (Key, Key) {
    (x.min(y), x.max(y))
}

impl Column {
    pub fn pull(self, xs: Pull<Key>, compare: Comparator) -> Pull<Key> {
        xs.enumerate().map(move |(p, x)| {
            let y = xs.at(p ^ self.mask);
            (p & self.bit).eq(0).select(compare(x, y).0, compare(y, x).1)
        })
    }

    pub fn push(self, xs: Pull<Key>, compare: Comparator) -> Push<Block, Key> {
        Push::new(xs.len(), move |b: &mut Block, out| {
            b.for_each(xs.len() / 2, |t, i| {
                let lo = i + (i & !(self.bit - 1));
                let (x, y) = compare(xs.at(lo), xs.at(lo ^ self.mask));
                out.write(t, lo, x);
                out.write(t, lo ^ self.mask, y);
            })
        })
    }
}

/// Sorts groups of `2^k` keys that rise and then fall.
pub fn bmerge(k: u32) -> Vec<Column> {
    (0..k).rev().map(ilv).collect()
}

/// Merges the sorted halves of groups of `2^k` keys.
pub fn tmerge(k: u32) -> Vec<Column> {
    [vec![vee(k - 1)], bmerge(k - 1)].concat()
}

/// The bitonic sort of `2^k` keys again.
pub fn tsort(k: u32) -> Vec<Column> {
    (1..=k).flat_map(tmerge).collect()
}

/// A sort with as many columns, which starts with the keys that lie farthest apart.
pub fn vsort(k: u32) -> Vec<Column> {
    (1..=k).flat_map(|a| (1..=a).map(move |b| ilv_vee(k - a, a - b))).collect()
}

/// Passes the keys through each column in turn.
pub fn network(b: &mut Block, keys: Pull<Key>, columns: Vec<Column>) -> Pull<Key> {
    columns.into_iter().fold(keys, |xs, column| b.compute(column.push(xs, ascending)))
}

/// Merges two sorted halves by repeating one stage: compare the halves, and interleave the results.
fn shuffle_merge(team: &mut impl Team, group: Pull<Key>) -> Pull<Key> {
    let (lo, hi) = group.halve();
    (0..group.len().ilog2()).fold(lo.chain(hi.rev()), |xs, _| {
        let (lo, hi) = xs.halve();
        team.compute(lo.zip_with(hi, ascending).into_push().flatten())
    })
}

/// Merges groups of 2, 4, 8, ..: each by a thread up to `by_thread` keys, by a warp up to `by_warp`,
/// and by the whole block beyond.
pub fn shuffle_exchange(b: &mut Block, keys: Pull<Key>, by_thread: usize, by_warp: usize) -> Pull<Key> {
    (1..=keys.len().ilog2()).map(|merge| 1 << merge).fold(keys, |xs, size| {
        let groups = xs.chunks_exact(size);
        b.compute(match size {
            _ if size <= by_thread => groups.per_thread(shuffle_merge),
            _ if size <= by_warp => groups.per_warp(shuffle_merge),
            _ => groups.sequentially(shuffle_merge),
        })
    })
}

type Sort = fn(&mut Block, Pull<Key>) -> Pull<Key>;

const SORTS: [(&str, usize, Sort); 5] = [
    ("bitonic_pull", 256, bitonic_pull),
    ("bitonic_push", 256, bitonic_push),
    ("tsort", 256, |b, keys| network(b, keys, tsort(8))),
    ("vsort", 256, |b, keys| network(b, keys, vsort(8))),
    ("shuffle_exchange", 1024, |b, keys| shuffle_exchange(b, keys, 32, 256)),
];

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let input: Vec<u32> = (0..10_000u32).map(|i| i.wrapping_mul(2_654_435_761)).collect();
    let keys = gpu.upload(&input)?;
    for (name, tile, sort) in SORTS {
        // The padding sorts to the end of the last tile, where `take` drops it.
        let sorts = Kernel::new(name, |xs: DynPull<Key>| {
            xs.chunks_padded(tile, u32::MAX).per_block(sort).take(xs.len())
        })?;
        let mut expected = input.clone();
        expected.chunks_mut(tile).for_each(<[u32]>::sort);
        assert_eq!(gpu.run(&sorts, &keys)?.to_vec()?, expected);
        println!("{name} agrees with the host, on {gpu}");
    }
    Ok(())
}
