//! Expressions, loops, failures and the launch itself.

use std::collections::BTreeSet;

use obsidian_ir::spmd::Stmt;
use obsidian_ir::{BinOp, ErrorKind, ExpId, Failure, FaultId, Node, Role, Ty, UnOp};
use obsidian_sim::{Memory, Module, ReportKind};

use crate::builder::{Builder, at};

#[test]
fn every_thread_of_any_block_size_runs() {
    for threads in [1, 3, 32, 33, 1000, 1024] {
        let mut b = Builder::new(3, threads);
        let (out, place, scalar) = (b.output(3 * threads), b.place(), b.var());
        b.kernel.signature.scalars.push(scalar);
        b.scalars.push(100);
        let base = b.add(scalar.exp(), b.kernel.blocks.exp());
        let value = b.add(place, base);
        b.store(at(out, place), value);
        b.gives(103..103 + 3 * threads as u32);
    }
}

#[test]
fn no_blocks_do_nothing() {
    let mut b = Builder::new(0, 4);
    let out = b.output(4);
    b.store(at(out, b.thread), b.thread);
    b.gives([u32::MAX; 4]);
}

#[test]
fn loops_keep_what_they_need_from_outside() {
    let mut b = Builder::new(1, 6);
    let (out, total) = (b.output(6), b.var());
    b.push(Stmt::Declare(total));
    let step = b.with(BinOp::Add, b.thread, 1);
    let step = b.bind(step);
    b.repeat(300, |b, _| {
        b.repeat(10, |b, inner| {
            let (before, done) = (b.bind(total.exp()), b.with(BinOp::Eq, inner, 3));
            let after = b.add(before, step);
            b.push(Stmt::If {
                condition: done,
                then: vec![Stmt::Break],
                otherwise: vec![Stmt::Assign(total, after)],
            });
        });
    });
    let total = b.bind(total.exp());
    b.store(at(out, b.thread), total);
    b.gives((1..=6).map(|step| 900 * step));
}

#[test]
fn operations_follow_their_types() {
    let mut b = Builder::new(1, 4);
    let out = b.output(4);
    let odd = b.with(BinOp::And, b.thread, 1);
    let odd = b.with(BinOp::Eq, odd, 1);
    let exps = &mut b.kernel.exps;
    let x = exps.cast(Ty::F32, b.thread);
    let minus = exps.unary(UnOp::Neg, x);
    let fused = exps.add(Node::MulAdd(x, x, minus));
    let chosen = exps.select(odd, fused, minus);
    let bits = exps.add(Node::Bitcast(Ty::U32, chosen));
    b.store(at(out, b.thread), bits);
    b.gives([-0.0f32, 0.0, -2.0, 6.0].map(f32::to_bits));
}

#[test]
fn a_deep_expression_evaluates_each_node_once() {
    let mut b = Builder::new(1, 2);
    let (out, mut value, mut expected) = (b.output(2), b.thread, [0u32, 1]);
    for _ in 0..50_000 {
        let mixed = b.with(BinOp::Xor, value, 0x9e37_79b9);
        value = b.add(value, mixed);
        expected = expected.map(|x| x.wrapping_add(x ^ 0x9e37_79b9));
    }
    b.store(at(out, b.thread), value);
    assert_eq!(b.launch(0).unwrap().1, expected);
}

#[test]
fn the_first_failure_is_kept_and_excuses_the_outputs() {
    let mut b = Builder::new(1, 1);
    b.output(1);
    let shown = [7, 8].map(|number| b.kernel.exps.usize(number));
    b.push(Stmt::Fail { fault: FaultId(2), shown });
    b.push(Stmt::Fail { fault: FaultId(1), shown });
    let minus = b.kernel.exps.constant(Ty::I8, 0xff);
    b.push(Stmt::Print {
        texts: ["a ", ", b ", "."].map(String::from).into(),
        values: vec![minus, ExpId::TRUE],
    });
    let (outcome, _) = b.launch(0).unwrap();
    assert_eq!(outcome.failure, Some(Failure { fault: FaultId(2), shown: [7, 8] }));
    assert_eq!(outcome.printed, ["a -1, b true."]);
}

#[test]
fn the_seed_picks_the_order_of_threads_and_of_blocks() {
    for (blocks, threads) in [(1, 3), (3, 1)] {
        let mut b = Builder::new(blocks, threads);
        let place = b.place();
        b.push(Stmt::Print { texts: vec![String::new(); 2], values: vec![place] });
        let order = |seed| b.launch(seed).unwrap().0.printed;
        assert_eq!((0..64).map(order).collect::<BTreeSet<_>>().len(), 6);
        assert!((0..8).all(|seed| order(seed) == order(seed)));
    }
}

#[test]
fn invalid_kernels_are_refused() {
    Builder::new(1, 1025).reports(ReportKind::Invalid, &["1025"]);

    let mut b = Builder::new(1, 1);
    let unbound = b.var();
    b.bind(unbound.exp());
    b.reports(ReportKind::Invalid, &["unbound"]);

    let mut b = Builder::new(1, 1);
    b.push(Stmt::Break);
    b.reports(ReportKind::Invalid, &["Break"]);
}

#[test]
fn unsuitable_arguments_are_refused() {
    let mut b = Builder::new(1, 1);
    b.array(Role::Mutable, [0]);
    let module = Module::new(&b.kernel);
    for launch in [
        module.launch(1, &mut [], &[], 0),
        module.launch(1, &mut [Memory::Read(&[0; 4])], &[], 0),
        module.launch(1, &mut [Memory::Write(&mut [0; 5])], &[], 0),
        module.launch(1, &mut [Memory::Write(&mut [0; 4])], &[1], 0),
    ] {
        let report = launch.unwrap_err();
        assert_eq!(report.kind, ReportKind::Invalid);
        assert_eq!(obsidian_ir::Error::from(report).kind(), ErrorKind::Simulator);
    }
}
