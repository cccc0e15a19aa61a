//! What a program makes of each tile, in plain Rust.

use rayon::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    /// By [`dihedral`].
    Reduce,
    Sum,
    Min,
    Max,
    Argmax,
    Scan,
    ExclusiveScan,
    Sort,
    /// The odd elements, and zeros after them.
    Compact,
    /// Of the remainders on division by [`bins`].
    Histogram,
}

/// The product of a dihedral group: it does not commute, and every operand shows in the result.
fn dihedral(x: u32, y: u32) -> u32 {
    if x & 1 == 1 { x.wrapping_sub(y) } else { x.wrapping_add(y) }
}

pub fn bins(tile: usize) -> usize {
    tile.min(256)
}

impl Task {
    /// The task's name in `peers.cu`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Reduce => "reduce",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Argmax => "argmax",
            Self::Scan => "scan",
            Self::ExclusiveScan => "exclusive_scan",
            Self::Sort => "sort",
            Self::Compact => "compact",
            Self::Histogram => "histogram",
        }
    }

    fn outputs(self, tile: usize) -> usize {
        match self {
            Self::Reduce | Self::Sum | Self::Min | Self::Max | Self::Argmax => 1,
            Self::Scan | Self::ExclusiveScan | Self::Sort | Self::Compact => tile,
            Self::Histogram => bins(tile),
        }
    }

    /// The name in `peers.cu` of the least work that the task needs.
    pub fn floor(self, tile: usize) -> &'static str {
        if self.outputs(tile) == tile { "copy" } else { "read" }
    }

    /// Puts the right answer for every tile in `output`, whose pages are used again.
    pub fn reference(self, tile: usize, input: &[u32], output: &mut Vec<u32>) {
        output.clear();
        output.par_extend(rayon::iter::repeat_n(0, input.len() / tile * self.outputs(tile)));
        let outputs = output.par_chunks_mut(self.outputs(tile));
        input.par_chunks(tile).zip(outputs).for_each(|(xs, out)| self.on_tile(xs, out));
    }

    /// `out` starts as zeros.
    fn on_tile(self, tile: &[u32], out: &mut [u32]) {
        let xs = tile.iter().copied();
        match self {
            Self::Reduce => out[0] = xs.fold(0, dihedral),
            Self::Sum => out[0] = xs.fold(0, u32::wrapping_add),
            Self::Min => out[0] = xs.fold(u32::MAX, u32::min),
            Self::Max => out[0] = xs.fold(0, u32::max),
            Self::Argmax => {
                let greatest = xs.clone().fold(0, u32::max);
                out[0] = xs.take_while(|&x| x != greatest).count() as u32;
            }
            Self::Scan | Self::ExclusiveScan => {
                let mut sum = 0u32;
                for (x, out) in xs.zip(&mut out[usize::from(self == Self::ExclusiveScan)..]) {
                    sum = sum.wrapping_add(x);
                    *out = sum;
                }
            }
            Self::Sort => {
                out.copy_from_slice(tile);
                out.sort_unstable();
            }
            Self::Compact => xs.filter(|x| x & 1 == 1).zip(out).for_each(|(x, out)| *out = x),
            Self::Histogram => xs.for_each(|x| out[(x % out.len() as u32) as usize] += 1),
        }
    }
}

#[test]
fn the_dihedral_product_is_associative_and_does_not_commute() {
    let some = [0, 1, 2, 7, 1 << 31, u32::MAX];
    for (x, y, z) in itertools::iproduct!(some, some, some) {
        assert_eq!(dihedral(dihedral(x, y), z), dihedral(x, dihedral(y, z)));
    }
    assert_ne!(dihedral(1, 2), dihedral(2, 1));
}
