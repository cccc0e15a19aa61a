//! The simulator is what stands between a compiler bug and a user. Each test breaks the SPMD-C of a
//! good kernel in one way, and expects the report.

use obsidian_gpu::prelude::*;
use obsidian_ir::BinOp;
use obsidian_ir::spmd::{self, Buffer, Stmt};
use obsidian_sim::{Memory, Module, ReportKind};

use crate::reduce::halving_sum;
use crate::support::{BlockProgram, on_tiles};

const TILE: usize = 256;

/// The plain SPMD-C of `program`, which passes on every seed.
fn good(program: BlockProgram, output_len: usize) -> (spmd::Kernel, usize) {
    let kernel = on_tiles("good", Options::new().plain().width(64), TILE, 0, program).unwrap().spmd().clone();
    assert_eq!(reports(&kernel, output_len), [None; 5]);
    (kernel, output_len)
}

/// What the simulator says of one tile, on five schedules.
fn reports(kernel: &spmd::Kernel, output_len: usize) -> [Option<ReportKind>; 5] {
    let (module, input, mut output) = (Module::new(kernel), [1; 4 * TILE], vec![0; 4 * output_len]);
    [0, 1, 2, 3, 4].map(|seed| {
        let mut arrays = [Memory::Read(&input), Memory::Write(&mut output)];
        module.launch(1, &mut arrays, &[TILE as u64], seed).err().map(|report| report.kind)
    })
}

/// Replaces the `nth` statement that passes `test` by whatever `change` makes of it.
fn replace(
    kernel: &mut spmd::Kernel,
    nth: usize,
    test: fn(&Stmt) -> bool,
    mut change: impl FnMut(Stmt) -> Vec<Stmt>,
) {
    let mut seen = 0;
    spmd::visit_lists(&mut kernel.body, &mut |stmts| {
        for stmt in std::mem::take(stmts) {
            seen += usize::from(test(&stmt));
            stmts.extend(if test(&stmt) && seen == nth + 1 { change(stmt) } else { vec![stmt] });
        }
    });
    assert!(seen > nth, "the kernel has only {seen} such statements");
}

fn is_barrier(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Barrier { .. })
}

fn is_store(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Store { .. })
}

#[test]
fn dropping_any_barrier_is_a_race() {
    let (kernel, len) = good(|b, xs| (0..3).fold(xs, |xs, _| b.compute(xs).rev()), TILE);
    assert_eq!(kernel.count(is_barrier), 3);
    for barrier in 0..3 {
        let mut broken = kernel.clone();
        replace(&mut broken, barrier, is_barrier, |_| Vec::new());
        let found = reports(&broken, len);
        assert!(
            found.iter().all(|kind| matches!(kind, Some(ReportKind::Race))),
            "barrier {barrier}: {found:?}"
        );
    }
}

#[test]
fn overlapping_two_live_arrays_is_reported() {
    let keeps_both: BlockProgram = |b, xs| {
        let (first, second) = (b.compute(xs), b.compute(xs.map(|x| x + 1)));
        first.zip_with(second.rev(), |x, y| x + y)
    };
    let (mut kernel, len) = good(keeps_both, TILE);
    for buffer in &mut kernel.buffers {
        if let Buffer::Shared(shared) = buffer {
            shared.offset = 0;
        }
    }
    assert_eq!(reports(&kernel, len), [Some(ReportKind::Overlap); 5]);
}

#[test]
fn dropping_a_store_is_a_read_of_unwritten_memory() {
    let (mut kernel, len) = good(halving_sum, 1);
    replace(&mut kernel, 1, is_store, |_| Vec::new());
    assert_eq!(reports(&kernel, len), [Some(ReportKind::Unwritten); 5]);
}

#[test]
fn an_index_that_is_one_too_great_is_out_of_range() {
    let (mut kernel, len) = good(halving_sum, 1);
    replace(&mut kernel, 0, is_store, |mut store| {
        if let Stmt::Store { to, .. } = &mut store {
            to.offset += 1;
        }
        vec![store]
    });
    assert_eq!(reports(&kernel, len), [Some(ReportKind::OutOfRange); 5]);
}

#[test]
fn a_barrier_that_some_threads_skip_is_divergent() {
    let (mut kernel, len) = good(halving_sum, 1);
    let condition = kernel.exps.with_const(BinOp::Lt, kernel.thread.exp(), 40);
    replace(&mut kernel, 0, is_barrier, |barrier| {
        vec![Stmt::If { condition, then: vec![barrier], otherwise: Vec::new() }]
    });
    assert_eq!(reports(&kernel, len), [Some(ReportKind::Divergence); 5]);
}
