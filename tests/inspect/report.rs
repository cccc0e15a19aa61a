//! The report's counts are those of the emitted kernel, and its reasons are the true ones.

use obsidian_gpu::prelude::*;
use obsidian_gpu::{Placement, Reason, Report};
use obsidian_ir::spmd::{self, Buffer, Stmt};

use crate::programs::{U32s, gallery, halving_sum, on_tiles};

#[test]
fn the_counts_are_those_of_the_cuda_and_the_spmd() {
    for (name, kernel) in gallery() {
        let (report, cuda, spmd) = (kernel.report(), kernel.cuda(), kernel.spmd());
        let calls = |function: &str| cuda.matches(function).count();
        assert_eq!(report.barriers, calls("__syncthreads(") + calls("__syncwarp("), "{name}");
        assert_eq!(report.shuffles, calls("__shfl_"), "{name}");
        assert!(cuda.contains(&format!("Launch with {} threads", report.block_threads)), "{name}");
        assert!(cuda.contains(&format!(" and {} bytes of shared", report.shared_bytes)), "{name}");
        assert_eq!(report.team_width, spmd.team_width, "{name}");

        let is_shared = |access: spmd::Access| matches!(spmd.buffer(access.buffer), Buffer::Shared(_));
        let accesses = spmd.count(|stmt| stmt.access().is_some_and(is_shared));
        assert_eq!(report.bank_conflicts.accesses, accesses, "{name}");

        let mut allocated = Vec::new();
        spmd::visit(&spmd.body, &mut |stmt| {
            if let Stmt::Allocate(buffer) = stmt
                && let Buffer::Shared(shared) = spmd.buffer(*buffer)
            {
                allocated.push((shared.line, shared.len * shared.ty.size()));
            }
        });
        let is_in_shared = |placement| matches!(placement, Placement::Shared | Placement::Copied);
        let in_shared = report.computes.iter().filter(|compute| is_in_shared(compute.placement));
        let mut reported: Vec<_> = in_shared.map(|compute| (compute.line, compute.shared_bytes)).collect();
        allocated.sort();
        reported.sort();
        assert_eq!(reported, allocated, "{name}");

        let has = |placement| report.computes.iter().any(|compute| compute.placement == placement);
        assert!(!has(Placement::Shuffled) || report.shuffles > 0, "{name}");
        assert!(has(Placement::Shuffled) || has(Placement::Copied) || report.shuffles == 0, "{name}");
    }
}

#[test]
fn a_plain_sum_has_a_barrier_and_an_array_for_each_halving() {
    let report = on_tiles(Options::new().plain().width(64), 8, halving_sum).report();
    assert_eq!((report.team_width, report.barriers, report.shuffles), (64, 3, 0));
    let sizes: Vec<_> = report.computes.iter().map(|compute| (compute.len, compute.shared_bytes)).collect();
    assert_eq!(sizes, [(4, 16), (2, 8), (1, 4)]);
}

#[test]
fn each_compute_has_its_own_line() {
    let line = line!();
    let report = on_tiles(Options::new(), 64, |b, xs| {
        let pairs = b.compute(xs.map(|x| (x, x.cast::<f32>())));
        b.compute(pairs.map(|(x, y)| x + y.cast::<u32>()))
    })
    .report();
    let found: Vec<_> = report.computes.iter().map(|c| (c.line.file(), c.line.line(), &*c.element)).collect();
    assert_eq!(found, [(file!(), line + 2, "(u32, f32)"), (file!(), line + 3, "u32")]);
}

/// Where the first of the program's own arrays is, and why.
fn first(report: Report) -> (Placement, Reason) {
    let compute = report.computes.iter().find(|compute| !compute.is_input_tile).unwrap();
    (compute.placement, compute.reason)
}

fn when_read_by(options: Options, size: usize, read: fn(U32s) -> U32s) -> (Placement, Reason) {
    first(on_tiles(options, size, move |b, xs| read(b.compute(xs))).report())
}

#[test]
fn the_reason_names_who_reads_an_array() {
    let width = |threads| Options::new().width(threads);
    let mirrored: fn(U32s) -> U32s = |xs| xs.zip_with(xs.rev(), |x, y| x + y);
    // Every element meets another in each of its index's bits, so no layout keeps them in a warp.
    let all_bits: fn(U32s) -> U32s = |xs| {
        xs.enumerate()
            .map(move |(i, x)| (0..xs.len().ilog2()).fold(x, |sum, bit| sum + xs.at(i ^ (1usize << bit))))
    };
    let by_data: fn(U32s) -> U32s = |xs| xs.map(move |x| xs.at((x % 64).cast::<usize>()));
    let repeated: fn(U32s) -> U32s = |xs| Pull::from_fn(1usize << 14, move |i| xs.at(i % 64));
    assert_eq!(when_read_by(width(64), 64, |xs| xs), (Placement::Registers, Reason::ReadByHolder));
    assert_eq!(when_read_by(width(32), 32, mirrored), (Placement::Shuffled, Reason::ReadWithinWarp));
    assert_eq!(when_read_by(width(256), 1024, all_bits), (Placement::Copied, Reason::ReadByOtherWarps));
    assert_eq!(when_read_by(width(64), 64, by_data), (Placement::Copied, Reason::ReadAtUnknownIndex));
    assert_eq!(when_read_by(width(64), 64, repeated), (Placement::Copied, Reason::ReadByLongStage));
    let by_warps = on_tiles(width(64), 64, |b, xs| {
        let xs = b.compute(xs);
        b.compute(xs.chunks_exact(32).per_warp(|_, part| part.rev()))
    });
    assert_eq!(first(by_warps.report()), (Placement::Copied, Reason::ReadAtAnotherLevel));
}

#[test]
fn the_reason_names_what_keeps_an_array_out_of_registers() {
    let shared = |reason| (Placement::Shared, reason);
    assert_eq!(when_read_by(Options::new().plain(), 64, |xs| xs), shared(Reason::PlainMode));
    assert_eq!(when_read_by(Options::new().width(48), 64, |xs| xs), shared(Reason::OddWidth));
    assert_eq!(when_read_by(Options::new().width(32), 8192, |xs| xs), shared(Reason::TooLong));
    let by_warps =
        on_tiles(Options::new(), 64, |b, xs| b.compute(xs.chunks_exact(32).per_warp(|_, part| part)));
    assert_eq!(first(by_warps.report()), shared(Reason::WrittenAtUnknownIndex));
    assert_eq!(first(on_tiles(Options::new(), 128, crate::programs::medley).report()), shared(Reason::Mutable));
}

#[test]
fn an_array_that_only_a_dead_stage_reads_is_nowhere() {
    for options in [Options::new(), Options::new().plain()] {
        let kernel = on_tiles(options, 256, |b, xs| {
            let _ = halving_sum(b, xs);
            xs
        });
        let report = kernel.report();
        assert_eq!(report.computes.iter().filter(|compute| !compute.is_input_tile).count(), 8);
        assert!(report.computes.iter().all(|compute| compute.placement == Placement::Nowhere), "{report}");
    }
}

#[test]
fn the_text_has_the_totals_and_joins_rows_that_are_alike() {
    let line = line!();
    let copies = |b: &mut Block, xs: U32s| (0..3).fold(xs, |xs, _| b.compute(xs.rev()));
    let report = on_tiles(Options::new().plain().width(64), 64, copies).report();
    let place = report.computes[0].line;
    assert_eq!(place.line(), line + 1);
    let expected = format!(
        "kernel \"tiles\"
  team            64 threads
  shared memory   512 bytes
  barriers        3
  shuffles        0
  bank conflicts  none

  array  line                            size      placed in      sbase  why
  #1-3   {place}  64 x u32  shared memory  256 B  plain mode"
    );
    let words = |text: &str| text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    assert_eq!(words(&report.to_string()), words(&expected));
}
