//! What teams do with lengths that are known only at run time: tails, tiles, votes and compaction.

use obsidian_gpu::prelude::*;

use crate::support::{Input, U32s, check_tiles, random, run, running_sums, some_modes, total};

#[test]
fn a_short_last_chunk_is_computed_and_reversed_within_its_length() {
    for options in some_modes() {
        let kernel = Kernel::with_options("tails", options, |xs: Input| {
            let reversed = xs.chunks(48).per_block(|b, chunk| {
                let pulled = b.compute(chunk.map(|x| x / 3));
                b.compute(pulled.into_push().rev()).padded(48, 0)
            });
            reversed.take(xs.len())
        });
        let kernel = kernel.unwrap();
        for input in [0, 1, 47, 48, 49, 150].map(random) {
            let expected: Vec<_> = input.chunks(48).flat_map(|c| c.iter().rev().map(|x| x / 3)).collect();
            assert_eq!(run(&kernel, &input).unwrap(), expected, "{options:?}");
        }
    }
}

#[test]
fn a_bounded_length_can_come_from_data() {
    let program = |b: &mut Block, xs: U32s| {
        let some = b.compute(xs.into_bounded(40).take(Bounded::new((xs.first() % 60).cast(), 40)));
        some.rev().chain(some.take(2)).padded(42, 7)
    };
    check_tiles(40, program, |tile| {
        let some = &tile[..(tile[0] as usize % 60).min(40)];
        some.iter().rev().chain(some.iter().take(2)).chain(&[7; 42]).take(42).copied().collect()
    });
}

#[test]
fn a_block_folds_over_tiles_of_any_number() {
    for options in some_modes() {
        let kernel = Kernel::with_options("tiles", options, |xs: Input| {
            Push::one_block(|b| b.fold(xs.chunks(64), 1, |b, carry, tile| (carry / 3) ^ b.sum(tile)))
        });
        let kernel = kernel.unwrap();
        for input in [0, 1, 64, 300].map(random) {
            let expected = input.chunks(64).fold(1, |carry, tile| (carry / 3) ^ total(tile));
            assert_eq!(run(&kernel, &input).unwrap(), [expected], "{options:?}");
        }
    }
}

#[test]
fn a_block_scans_tiles_of_any_number_with_a_carry() {
    for options in some_modes() {
        let kernel = Kernel::with_options("carry", options, |xs: Input| {
            let scanned = Push::one_block(|b| {
                b.map_accum(xs.chunks_padded(64, 0), 0, |b, carry, tile| {
                    let sums = b.scan(tile, |x, y| x + y).map(move |sum| carry + sum);
                    (sums.last(), sums)
                })
            });
            scanned.take(xs.len())
        });
        let kernel = kernel.unwrap();
        for input in [0, 1, 64, 300].map(random) {
            assert_eq!(run(&kernel, &input).unwrap(), running_sums(&input), "{options:?}");
        }
    }
}

#[test]
fn an_output_cannot_be_as_long_as_the_data_says() {
    let odd_ones = |xs: Input| Push::one_block(|b| b.compact(xs.into_static(8), |x| (x % 2).eq(1)));
    let error = Kernel::new("odd_ones", odd_ones).unwrap_err();
    assert!(error.to_string().contains("the length of an output depends on the contents"), "{error}");
}

#[test]
fn a_warp_votes() {
    for len in [2, 32, 45] {
        let vote = |w: &mut Warp, xs: U32s| {
            let votes = xs.map(|x| (x % 2).eq(1));
            let tally = [w.any(votes).cast(), w.all(votes).cast(), w.count(votes).cast()];
            Pull::once(tally).flatten().chain(w.ballot(votes))
        };
        let reference = |xs: &[u32]| {
            let count: u32 = xs.iter().map(|x| x % 2).sum();
            let words = xs.chunks(32).map(|xs| xs.iter().rev().fold(0, |word, x| word << 1 | x & 1));
            [(count > 0).into(), (count == len as u32).into(), count]
                .into_iter()
                .chain(words)
                .collect::<Vec<_>>()
        };
        check_tiles(
            6 * len,
            |_, xs| xs.chunks_exact(len).per_warp(vote),
            |tile| tile.chunks(len).flat_map(reference).collect(),
        );
    }
}

#[test]
fn every_team_compacts_in_order() {
    fn odd_ones(team: &mut impl Team, xs: U32s) -> U32s {
        let kept = team.compact(xs, |x| (x % 2).eq(1));
        Pull::once(kept.len().get().cast()).chain(kept.padded(xs.len(), 0))
    }
    for len in [2, 37] {
        let reference = |tile: &[u32]| {
            let part = |xs: &[u32]| {
                let kept: Vec<_> = xs.iter().copied().filter(|x| x % 2 == 1).collect();
                [vec![kept.len() as u32], kept, vec![0; len]].concat()[..=len].to_vec()
            };
            tile.chunks(len).flat_map(part).collect()
        };
        check_tiles(len, odd_ones, reference);
        check_tiles(5 * len, |_, xs| xs.chunks_exact(len).per_warp(odd_ones), reference);
        check_tiles(5 * len, |_, xs| xs.chunks_exact(len).per_thread(odd_ones), reference);
    }
}

#[test]
fn half_floats_are_summed_as_f32() {
    // Adding these as `f16` or `bf16` would lose the small ones.
    fn sum<T: Float>(narrow: fn(f32) -> T) -> Vec<T> {
        let kernel = Kernel::new("sum", |xs: DynPull<Exp<T>>| xs.chunks_exact(4).per_block(|b, xs| b.sum(xs)));
        run(&kernel.unwrap(), &[4096.0, 1.0, 0.5, -4096.0].map(narrow)).unwrap()
    }
    assert_eq!(sum(f16::from_f32), [f16::from_f32(1.5)]);
    assert_eq!(sum(bf16::from_f32), [bf16::from_f32(1.5)]);
}
