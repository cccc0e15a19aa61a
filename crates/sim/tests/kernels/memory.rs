//! Bounds, alignment, and what memory holds.

use obsidian_ir::spmd::{Access, Buffer, Stmt};
use obsidian_ir::{BinOp, Field, Record, Role, Ty};
use obsidian_sim::ReportKind;

use crate::builder::{Builder, at};

/// Reads the element `offset` places on, in the threads below `limit`.
fn shift(offset: i64, limit: u32) -> Builder {
    let mut b = Builder::new(1, 4);
    let (input, out, guard) = (b.array(Role::Input, 10..14), b.output(4), b.with(BinOp::Lt, b.thread, limit));
    let x = b.load(Access { offset, guard, ..at(input, b.thread) });
    b.store(at(out, b.thread), x);
    b
}

#[test]
fn a_guard_keeps_a_read_in_range() {
    shift(1, 3).gives([11, 12, 13, 0]);
    shift(1, 4).reports(ReportKind::OutOfRange, &["thread 3 of block 0 reads element 4 of array parameter 0"]);
    shift(-1, 4).reports(ReportKind::OutOfRange, &["element -1"]);
    shift(1 << 62, 4).reports(ReportKind::OutOfRange, &["4 elements"]);
}

#[test]
fn shared_memory_has_two_bounds() {
    for (len, offset, phrase) in [(3, 0, "3 elements"), (4, 8180, "8192 bytes")] {
        let mut b = Builder::new(1, 4);
        let shared = b.shared(Ty::U32, len, 4, offset);
        b.store(at(shared, b.thread), b.thread);
        b.reports(ReportKind::OutOfRange, &["thread 3", "element 3", phrase, file!()]);
    }
}

#[test]
fn an_input_is_not_written() {
    let mut b = Builder::new(1, 1);
    let input = b.array(Role::Input, [0]);
    b.store(at(input, b.thread), b.thread);
    b.reports(ReportKind::ReadOnly, &["input"]);
}

/// Reverses four elements with one load and one store.
fn vectors(offset: i64, alignment: usize) -> Builder {
    let mut b = Builder::new(1, 1);
    b.kernel.alignment = alignment;
    let (input, out, into) = (b.array(Role::Input, 0..8), b.output(4), [(); 4].map(|()| b.var()));
    b.push(Stmt::Load { into: into.into(), from: Access { offset, ..at(input, b.thread) } });
    b.push(Stmt::Store { to: at(out, b.thread), values: into.iter().rev().map(|var| var.exp()).collect() });
    b
}

#[test]
fn a_vector_is_aligned_to_its_size() {
    vectors(4, 16).gives([7, 6, 5, 4]);
    vectors(2, 16).reports(ReportKind::Misaligned, &["element 2"]);
    vectors(4, 8).reports(ReportKind::Misaligned, &["aligned to 8"]);
    vectors(2, 8).reports(ReportKind::Misaligned, &["aligned to 8"]);

    let mut b = Builder::new(1, 1);
    let shared = b.shared(Ty::U32, 2, 1, 4);
    b.push(Stmt::Store { to: at(shared, b.thread), values: vec![b.thread; 2] });
    b.reports(ReportKind::Misaligned, &["shared buffer 0"]);
}

/// Writes the word of two padded `(u32, u8)` records, and the byte of the first `limit`.
fn records(limit: u32) -> Builder {
    let mut b = Builder::new(1, 2);
    let out = b.output(4);
    let fields = vec![Field { ty: Ty::U32, offset: 0 }, Field { ty: Ty::U8, offset: 4 }];
    b.kernel.signature.arrays[0].element = Record { size: 8, fields };
    let [word, byte] = [2, 8].map(|scale| b.with(BinOp::Mul, b.thread, scale));
    b.store(at(out, word), b.thread);
    let (guard, small) = (b.with(BinOp::Lt, b.thread, limit), b.kernel.exps.cast(Ty::U8, b.thread));
    b.store(Access { ty: Ty::U8, offset: 4, guard, ..at(out, byte) }, small);
    b
}

#[test]
fn every_field_of_an_output_is_written() {
    records(2).gives([0, 0xffff_ff00, 1, 0xffff_ff01]);
    records(1).reports(ReportKind::Unwritten, &["field 1 of element 1"]);
}

#[test]
fn only_a_mutable_array_starts_written() {
    let increment = |role| {
        let mut b = Builder::new(1, 2);
        let array = b.array(role, [5, 7]);
        let x = b.load(at(array, b.thread));
        let x = b.with(BinOp::Add, x, 1);
        b.store(at(array, b.thread), x);
        b
    };
    increment(Role::Mutable).gives([6, 8]);
    increment(Role::Output).reports(ReportKind::Unwritten, &["output"]);
}

/// Two lives of a buffer, each of which reads it. The first `writes` of them write it.
fn lives(is_shared: bool, writes: u32) -> Builder {
    let mut b = Builder::new(1, 4);
    let out = b.output(8);
    let buffer = if is_shared {
        b.shared(Ty::U32, 4, 4, 0)
    } else {
        b.buffer(Buffer::Local { ty: Ty::U32, len: 1, line: std::panic::Location::caller() })
    };
    let index = if is_shared { b.thread } else { b.number(0) };
    b.repeat(2, |b, life| {
        b.push(Stmt::Allocate(buffer));
        let (guard, first) = (b.with(BinOp::Lt, life, writes), b.with(BinOp::Mul, life, 4));
        let place = b.add(first, b.thread);
        b.store(Access { guard, ..at(buffer, index) }, place);
        let x = b.load(at(buffer, index));
        b.store(at(out, place), x);
    });
    b
}

#[test]
fn each_life_starts_unwritten() {
    for (is_shared, name) in [(true, file!()), (false, "local buffer 1")] {
        lives(is_shared, 2).gives(0..8);
        lives(is_shared, 1).reports(ReportKind::Unwritten, &[name]);
        lives(is_shared, 0).reports(ReportKind::Unwritten, &[name]);
    }
}

/// Keeps four words while it writes four bytes at `offset`.
fn neighbours(offset: usize) -> Builder {
    let mut b = Builder::new(1, 4);
    let (words, bytes, out) = (b.shared(Ty::U32, 4, 4, 0), b.shared(Ty::U8, 4, 4, offset), b.output(4));
    b.store(at(words, b.thread), b.thread);
    b.barrier(4);
    let small = b.kernel.exps.cast(Ty::U8, b.thread);
    b.store(Access { ty: Ty::U8, ..at(bytes, b.thread) }, small);
    b.barrier(4);
    let x = b.load(at(words, b.thread));
    b.store(at(out, b.thread), x);
    b
}

#[test]
fn live_buffers_do_not_share_bytes() {
    neighbours(16).gives(0..4);
    neighbours(15).reports(ReportKind::Overlap, &["element 3 of shared buffer 0", "shared buffer 1"]);
}
