//! Shuffles, and groups that split up.

use obsidian_ir::spmd::{Access, Lane, Stmt};
use obsidian_ir::{BinOp, Role};
use obsidian_sim::ReportKind;

use crate::builder::{Builder, at};

#[test]
fn warps_sum_a_million_elements() {
    let mut b = Builder::new(1024, 32);
    let (input, out, total) = (b.array(Role::Input, 0..1 << 20), b.output(1024), b.var());
    b.push(Stmt::Declare(total));
    let tile = b.with(BinOp::Mul, b.block, 1024);
    let first = b.add(tile, b.thread);
    b.repeat(32, |b, row| {
        let row = b.with(BinOp::Mul, row, 32);
        let index = b.add(first, row);
        let (before, x) = (b.bind(total.exp()), b.load(at(input, index)));
        let after = b.add(before, x);
        b.push(Stmt::Assign(total, after));
    });
    let mut sum = b.bind(total.exp());
    for bit in 0..5 {
        let other = b.shuffle(sum, Lane::Xor(1 << bit), 32);
        sum = b.add(sum, other);
    }
    let guard = b.with(BinOp::Eq, b.thread, 0);
    b.store(Access { guard, ..at(out, b.block) }, sum);
    let expected: Vec<u32> = (0..1024).map(|tile| (tile * 1024..(tile + 1) * 1024).sum()).collect();
    assert_eq!(b.launch(0).unwrap().1, expected);
}

fn rotate(threads: usize, width: usize) -> Builder {
    let mut b = Builder::new(1, threads);
    let (out, next) = (b.output(threads), b.with(BinOp::Add, b.thread, 1));
    let value = b.shuffle(b.thread, Lane::At(next), width);
    b.store(at(out, b.thread), value);
    b
}

#[test]
fn a_shuffle_wraps_within_its_group() {
    rotate(12, 4).gives([1, 2, 3, 0, 5, 6, 7, 4, 9, 10, 11, 8]);
    rotate(4, 4).gives([1, 2, 3, 0]);
}

#[test]
fn a_shuffle_needs_a_source_in_its_group() {
    rotate(11, 4).reports(ReportKind::OutOfRange, &["thread 10", "thread 11"]);

    let mut b = Builder::new(1, 8);
    b.shuffle(b.thread, Lane::Xor(4), 4);
    b.reports(ReportKind::OutOfRange, &["shuffle 1"]);
}

/// The threads below `limit` meet, and the others do as `otherwise` says.
fn split(limit: u32, meet: impl FnOnce(&mut Builder), otherwise: impl FnOnce(&mut Builder)) -> Builder {
    let mut b = Builder::new(1, 48);
    let out = b.output(48);
    let (condition, then, otherwise) = (b.with(BinOp::Lt, b.thread, limit), b.list(meet), b.list(otherwise));
    b.push(Stmt::If { condition, then, otherwise });
    b.store(at(out, b.thread), b.thread);
    b
}

#[test]
fn whole_groups_may_part_ways() {
    split(32, |b| b.barrier(32), |b| b.barrier(32)).gives(0..48);
    split(8, |b| _ = b.shuffle(b.thread, Lane::Xor(1), 8), |_| {}).gives(0..48);
}

#[test]
fn a_group_must_not_finish_in_part() {
    split(32, |b| b.barrier(48), |_| {})
        .reports(ReportKind::Divergence, &["barrier 1", "thread 32", "finished"]);
    split(7, |b| _ = b.shuffle(b.thread, Lane::Xor(1), 8), |_| {})
        .reports(ReportKind::Divergence, &["shuffle 1", "thread 7", "finished"]);
}

#[test]
fn a_group_must_wait_at_one_statement() {
    split(32, |b| b.barrier(48), |b| b.barrier(48))
        .reports(ReportKind::Divergence, &["barrier 1", "barrier 2"]);
    split(16, |b| b.barrier(48), |b| b.barrier(32)).reports(ReportKind::Divergence, &["width 48", "width 32"]);
}
