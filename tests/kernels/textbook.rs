//! The examples' algorithms: their answers at many sizes, and the shape that placement gives them.

use obsidian_gpu::prelude::*;
use obsidian_ir::spmd::Stmt;

use crate::reduce::halving_sum;
use crate::scan::{brent_kung, kogge_stone, sklansky};
use crate::sort::{bitonic_pull, bitonic_push};
use crate::support::{
    BlockProgram, TileKernel, every_mode, on_tiles, random, run, running_sums, sorted, total,
};

/// Checks two and a half tiles of each size, in every mode.
fn check(program: BlockProgram, fill: u32, sizes: &[usize], reference: fn(&[u32]) -> Vec<u32>) {
    for &size in sizes {
        let input = random(size * 5 / 2);
        let expected: Vec<_> = input.chunks(size).flat_map(reference).collect();
        // Hundreds of values in a thread are right too, but take NVRTC long.
        for options in every_mode().filter(|options| options.width.is_none_or(|width| size <= 32 * width)) {
            let kernel = on_tiles("tiles", options, size, fill, program).unwrap();
            assert_eq!(run(&kernel, &input).unwrap(), expected, "{size} elements, {options:?}");
        }
    }
}

#[test]
fn short_tiles_share_blocks_that_outlast_their_start() {
    let threads = |tile| on_tiles("scans", Options::new(), tile, 0, sklansky).unwrap().spmd().threads;
    assert_eq!([8, 32, 256].map(threads), [256, 256, 128]);
}

#[test]
fn halving_sums_are_right() {
    check(halving_sum, 0, &[1, 2, 32, 256, 1024, 4096], |tile| vec![total(tile)]);
}

#[test]
fn sklansky_scans_are_right() {
    check(sklansky, 0, &[1, 2, 32, 256, 1024, 4096], running_sums);
}

#[test]
fn kogge_stone_scans_are_right_at_any_length() {
    check(kogge_stone, 0, &[1, 3, 33, 100, 1000, 1001, 1024], running_sums);
}

#[test]
fn brent_kung_scans_are_right() {
    check(brent_kung, 0, &[1, 2, 32, 256, 1024], running_sums);
}

#[test]
fn bitonic_sorts_are_right_in_pull_form() {
    check(bitonic_pull, u32::MAX, &[1, 2, 32, 256, 1024], sorted);
}

#[test]
fn bitonic_sorts_are_right_in_push_form() {
    check(bitonic_push, u32::MAX, &[1, 2, 32, 256, 1024], sorted);
}

fn barriers(kernel: &TileKernel) -> usize {
    kernel.spmd().count(|stmt| matches!(stmt, Stmt::Barrier { .. }))
}

#[test]
fn a_plain_halving_sum_of_1024_reuses_bytes_and_fits_3_kib() {
    let kernel = on_tiles("sums", Options::new().plain(), 1024, 0, halving_sum).unwrap();
    assert_eq!(kernel.spmd().shared_bytes, 3 << 10);
    assert_eq!(barriers(&kernel), 10, "one for each stage");
    assert!(kernel.cuda().matches("(sbase + 0)").count() > 1, "{}", kernel.cuda());
}

#[test]
fn one_warp_scans_1024_with_no_shared_memory() {
    let kernel = on_tiles("scans", Options::new().width(32), 1024, 0, sklansky).unwrap();
    assert_eq!((kernel.spmd().shared_bytes, barriers(&kernel)), (0, 0));
}

#[test]
fn a_scan_across_four_warps_shares_only_their_totals() {
    let kernel = on_tiles("scans", Options::new().width(128), 4096, 0, sklansky).unwrap();
    assert!(kernel.spmd().shared_bytes <= 32, "{}", kernel.cuda());
    assert_eq!(barriers(&kernel), 2);
}

#[test]
fn full_tiles_move_16_bytes_at_a_time() {
    let kernel = on_tiles("scans", Options::new().width(32), 1024, 0, sklansky).unwrap();
    assert_eq!(kernel.spmd().count(|stmt| matches!(stmt, Stmt::Load { into, .. } if into.len() == 4)), 8);
    assert_eq!(kernel.spmd().count(|stmt| matches!(stmt, Stmt::Store { values, .. } if values.len() == 4)), 8);
}

#[test]
fn a_push_column_is_inverted_into_registers() {
    let kernel = on_tiles("sorts", Options::new().width(8), 32, u32::MAX, bitonic_push).unwrap();
    assert_eq!(kernel.spmd().shared_bytes, 0, "{}", kernel.cuda());
}
