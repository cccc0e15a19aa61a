//! Kernels whose bank conflicts are known. Plain mode adds no padding, so addresses are indices.

use obsidian_gpu::prelude::*;
use obsidian_gpu::{BankConflicts, Report};

use crate::programs::{U32s, on_tiles};

fn plain(width: usize) -> Options {
    Options::new().plain().width(width)
}

/// The accesses with a conflict, the worst, and the accesses that depend on data.
fn verdict(report: Report) -> (usize, usize, usize) {
    let BankConflicts { conflicts, worst, unknown, .. } = report.bank_conflicts;
    (conflicts, worst, unknown)
}

/// `count` items read a stored array at `index`.
fn reading(
    options: Options,
    count: usize,
    index: impl Fn(Exp<usize>) -> Exp<usize> + Copy + 'static,
) -> Report {
    let program = move |b: &mut Block, xs: U32s| {
        let stored = b.compute(xs);
        Pull::from_fn(count, move |i| stored.at(index(i)))
    };
    on_tiles(options, 4096, program).report()
}

#[test]
fn a_stride_conflicts_by_its_common_factor_with_the_banks() {
    for (stride, ways) in [(1, 0), (2, 2), (3, 0), (4, 4), (12, 4), (16, 16), (32, 32), (33, 0), (64, 32)] {
        let report = reading(plain(64), 64, move |i| i * stride);
        assert_eq!(report.computes[0].bank_conflicts, report.bank_conflicts);
        assert_eq!(verdict(report), (usize::from(ways > 0), ways, 0), "stride {stride}");
    }
}

#[test]
fn lanes_that_read_one_word_do_not_conflict() {
    assert_eq!(verdict(reading(plain(64), 64, |i| i / 32 * 32)), (0, 0, 0));
    assert_eq!(verdict(reading(plain(64), 64, |i| i % 2 * 32)), (1, 2, 0));
}

#[test]
fn only_the_lanes_that_have_an_item_count() {
    assert_eq!(verdict(reading(plain(64), 5, |i| i * 32)), (1, 5, 0));
    assert_eq!(verdict(reading(plain(64), 16, |i| i * 2)), (0, 0, 0));
}

#[test]
fn a_conflict_in_a_late_trip_or_a_late_warp_is_found() {
    let late = |i: Exp<usize>| i.lt(224).select(i, i * 8);
    assert_eq!(verdict(reading(plain(64), 256, late)), (1, 8, 0));
}

#[test]
fn teams_that_share_a_warp_are_counted_together() {
    // Two teams of 16 start 16 banks apart, so a stride of 2 has them meet.
    assert_eq!(verdict(reading(plain(16), 16, |i| i)), (0, 0, 0));
    assert_eq!(verdict(reading(plain(16), 16, |i| i * 2)), (1, 2, 0));
}

#[test]
fn wide_and_narrow_scalars_count_by_words() {
    fn strided<T: Number>(stride: usize) -> Report {
        let program = move |b: &mut Block, xs: U32s| {
            let stored = b.compute(xs.map(Exp::cast::<T>));
            Pull::from_fn(64usize, move |i| stored.at(i * stride).cast::<u32>())
        };
        on_tiles(plain(64), 512, program).report()
    }
    assert_eq!(verdict(strided::<u64>(1)), (0, 0, 0));
    assert_eq!(verdict(strided::<u64>(2)), (1, 2, 0));
    assert_eq!(verdict(strided::<u8>(4)), (0, 0, 0));
    assert_eq!(verdict(strided::<u8>(8)), (1, 2, 0));
}

#[test]
fn a_load_of_sixteen_bytes_is_served_eight_lanes_at_a_time() {
    let quads = |stride: usize| {
        let program = move |b: &mut Block, xs: U32s| {
            let stored = b.compute(xs);
            Pull::from_fn(64usize, move |i| {
                (1..4).fold(stored.at(i * stride), |sum, k| sum + stored.at(i * stride + k))
            })
        };
        on_tiles(plain(64), 1024, program).report()
    };
    assert_eq!(quads(4).bank_conflicts.accesses, 2);
    assert_eq!((verdict(quads(4)), verdict(quads(8))), ((0, 0, 0), (1, 2, 0)));
}

#[test]
fn an_address_from_data_is_unknown() {
    let kernel = on_tiles(plain(64), 64, |b, xs| {
        let stored = b.compute(xs);
        xs.map(move |x| stored.at((x % 64).cast::<usize>()))
    });
    assert_eq!(kernel.report().bank_conflicts.to_string(), "none known; data decides in 1 of 2 accesses");
}

#[test]
fn padding_takes_the_conflict_out_of_a_transpose() {
    let transpose = |i: Exp<usize>| i % 64 * 64 + i / 64;
    assert_eq!(verdict(reading(plain(256), 4096, transpose)), (1, 32, 0));
    let placed = reading(Options::new().width(256), 4096, transpose);
    assert!(placed.bank_conflicts.worst < 32, "{placed}");
}
