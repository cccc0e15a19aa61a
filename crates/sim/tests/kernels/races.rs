//! Races, which every schedule must report alike.

use std::collections::BTreeSet;

use obsidian_ir::spmd::{Access, Lane, Stmt};
use obsidian_ir::{AtomicOp, BinOp, Role, Ty};
use obsidian_sim::ReportKind;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::builder::{Builder, at};

/// Each thread gets the number of the one whose `bits` differ, through shared memory.
fn exchange(bits: u32, between: impl FnOnce(&mut Builder)) -> Builder {
    let mut b = Builder::new(2, 64);
    let (shared, out) = (b.shared(Ty::U32, 64, 64, 0), b.output(128));
    b.store(at(shared, b.thread), b.thread);
    between(&mut b);
    let (partner, place) = (b.with(BinOp::Xor, b.thread, bits), b.place());
    let x = b.load(at(shared, partner));
    b.store(at(out, place), x);
    b
}

#[test]
fn a_barrier_orders_only_its_group() {
    for bits in [1, 2, 4, 8, 16, 32] {
        exchange(bits, |b| b.barrier(2 * bits as usize)).gives((0..128).map(|place| (place % 64) ^ bits));
        exchange(bits, |b| b.barrier(bits as usize)).reports(ReportKind::Race, &["reads", "writes", file!()]);
    }
}

#[test]
fn a_shuffle_orders_nothing() {
    exchange(1, |b| _ = b.shuffle(b.thread, Lane::Xor(1), 32)).reports(ReportKind::Race, &["shared buffer 0"]);
}

#[test]
fn bytes_are_reused_only_after_a_barrier() {
    let reuse = |width| {
        let mut b = exchange(1, |b| b.barrier(64));
        b.barrier(width);
        let (bytes, small) = (b.shared(Ty::U8, 64, 64, 0), b.kernel.exps.cast(Ty::U8, b.thread));
        b.store(Access { ty: Ty::U8, ..at(bytes, b.thread) }, small);
        b
    };
    reuse(64).gives((0..128).map(|place| (place % 64) ^ 1));
    reuse(32).reports(ReportKind::Race, &["shared buffer"]);
}

#[test]
fn each_group_has_its_own_copy() {
    let mut b = Builder::new(1, 12);
    let (shared, out, lane) = (b.shared(Ty::U32, 4, 4, 0), b.output(12), b.with(BinOp::And, b.thread, 3));
    b.store(at(shared, lane), b.thread);
    b.barrier(4);
    let mirror = b.with(BinOp::Xor, lane, 3);
    let x = b.load(at(shared, mirror));
    b.store(at(out, b.thread), x);
    b.gives((0..12).map(|thread| thread ^ 3));
}

#[test]
fn nothing_orders_blocks() {
    let mut b = Builder::new(2, 1);
    let out = b.output(1);
    b.barrier(1);
    b.store(at(out, b.thread), b.thread);
    b.barrier(1);
    b.reports(ReportKind::Race, &["block 0", "block 1", "element 0 of array parameter 0"]);
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let mut b = Builder::new(3, 40);
    let (counter, zero, one) = (b.array(Role::Mutable, [5]), b.number(0), b.number(1));
    b.atomic(AtomicOp::Add, at(counter, zero), &[one]);
    b.gives([125]);
    b.barrier(40);
    b.load(at(counter, zero));
    b.reports(ReportKind::Race, &["atomically updates", "reads"]);
}

#[test]
fn threads_interleave_at_atomics() {
    let mut b = Builder::new(1, 2);
    let (counter, out, zero, one) = (b.array(Role::Mutable, [0]), b.output(2), b.number(0), b.number(1));
    b.atomic(AtomicOp::Add, at(counter, zero), &[one]);
    let second = b.atomic(AtomicOp::Add, at(counter, zero), &[one]);
    b.store(at(out, b.thread), second);
    let results: BTreeSet<_> = (0..64).map(|seed| b.launch(seed).unwrap().1).collect();
    assert_eq!(Vec::from_iter(results), [[1, 3], [2, 3], [3, 1], [3, 2]]);
}

#[test]
fn threads_can_wait_for_their_turn() {
    let mut b = Builder::new(1, 8);
    let (turn, zero, next) = (b.array(Role::Mutable, [0]), b.number(0), b.with(BinOp::Add, b.thread, 1));
    let body = b.list(|b| {
        let old = b.atomic(AtomicOp::CompareSwap, at(turn, zero), &[b.thread, next]);
        let is_mine = b.kernel.exps.binary(BinOp::Eq, old, b.thread);
        b.when(is_mine, |b| b.push(Stmt::Break));
    });
    b.push(Stmt::Loop { body });
    b.gives([8]);
}

/// Random accesses to one cell, among barriers of single groups, are judged as full sets of
/// predecessors judge them.
#[test]
fn races_are_exactly_the_unordered_conflicts() {
    const THREADS: usize = 37;
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut verdicts = [0; 2];
    for seed in 0..3000 {
        let mut b = Builder::new(1, THREADS);
        let (cell, zero) = (b.array(Role::Mutable, [0]), b.number(0));
        let (mut accesses, mut seen, mut races) = (Vec::new(), [0u32; THREADS], false);
        for _ in 0..14 {
            let thread = *[0, 1, 2, 3, 5, 17, 32, 36].choose(&mut rng).unwrap();
            let is_barrier = rng.random_bool(0.6);
            let width = if is_barrier { *[2, 4, 8, 32, THREADS].choose(&mut rng).unwrap() } else { 1 };
            let group = b.with(BinOp::Div, b.thread, width as u32);
            let is_member = b.with(BinOp::Eq, group, (thread / width) as u32);
            if is_barrier {
                b.when(is_member, |b| b.barrier(width));
                let members = seen.chunks_mut(width).nth(thread / width).unwrap();
                members.fill(members.iter().fold(0, |all, one| all | one));
                continue;
            }
            let kind = *b"rrrrrrwa".choose(&mut rng).unwrap();
            b.when(is_member, |b| match kind {
                b'r' => _ = b.load(at(cell, zero)),
                b'w' => b.store(at(cell, zero), zero),
                _ => _ = b.atomic(AtomicOp::Or, at(cell, zero), &[zero]),
            });
            let mut unordered =
                accesses.iter().enumerate().filter(|(number, _)| seen[thread] >> number & 1 == 0);
            races |= unordered.any(|(_, &earlier)| earlier != kind || kind == b'w');
            seen[thread] |= 1 << accesses.len();
            accesses.push(kind);
        }
        assert_eq!(
            b.launch(seed).err().map(|report| report.kind),
            races.then_some(ReportKind::Race),
            "seed {seed}"
        );
        verdicts[usize::from(races)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 500), "{verdicts:?}");
}
