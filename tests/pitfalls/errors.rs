//! A snapshot of each kind of build error. It shows the line that is blamed in place of its number.

use std::cell::{Cell, RefCell};

use std::fmt::Debug;

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::{Input, U32s, zeros};

#[track_caller]
fn shown<T: Debug>(outcome: Result<T>) -> String {
    let error = outcome.unwrap_err();
    let line = error.line().unwrap_or_else(|| panic!("no line: {error}"));
    assert_eq!((error.kind(), line.file()), (ErrorKind::Build, file!()), "{error}");
    assert!(error.to_string().contains("\nhelp: "), "no way out: {error}");
    let source = include_str!("errors.rs").lines().nth(line.line() as usize - 1).unwrap().trim();
    format!("> {source}\n{}\n", error.to_string().replace(&format!("{line}: "), ""))
}

/// Why a block program on 10 elements is refused.
#[track_caller]
fn of_block<R: IntoPush<Block, Length = usize>>(program: impl Fn(&mut Block, U32s) -> R) -> String {
    shown(Kernel::new("block", |xs: Input| xs.chunks_exact(10).per_block(program)))
}

#[test]
fn lengths() {
    let errors = [
        of_block(|_, xs| xs.chunks_exact(4).flatten()),
        of_block(|_, xs| xs.chunks_exact(0).flatten()),
        of_block(|_, xs| xs.step_by(0)),
        of_block(|_, xs| xs.into_static(8)),
        of_block(|_, xs| xs.into_bounded(8).first()),
        of_block(|_, xs| xs.split_at(11).0),
        of_block(|_, xs| xs.skip(1).evens().zip(xs.skip(1).odds())),
        of_block(|b, xs| b.max(xs.skip(10))),
        of_block(|_, xs| xs.padded(usize::MAX - 1, 0).chain(xs)),
        of_block(|b, xs| b.compute(Pull::range(xs.first().cast::<usize>())).first()),
        of_block(|b, xs| b.sort(Pull::range(xs.first().cast::<usize>())).first()),
        shown(Kernel::new("output", |xs: Input| xs.take(xs.first().cast::<usize>()))),
        shown(Kernel::new("blocks", |g: &mut Grid, xs: DynPull<Exp<usize>>| {
            g.distribute(xs.first(), |_, _| {})
        })),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn checks() {
    let errors = [
        of_block(|_, xs| xs.at(10)),
        of_block(|_, xs| xs.gather(|i| i - 1)),
        of_block(|_, xs| Pull::range(3).per_warp(|_, part| xs.take(4).gather(move |i| part + i))),
        of_block(|_, xs| xs.enumerate().map(|(i, x)| x / (7 - i).cast::<u32>())),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn push_arrays() {
    let errors = [
        of_block(|_, xs| xs.into_push().scatter(|i| i % 7)),
        of_block(|_, xs| xs.into_push().scatter(|i| i + 1)),
        of_block(|_, xs| {
            Push::new(10, move |b: &mut Block, out| b.for_each(9, |t, i| out.write(t, i, xs.at(i))))
        }),
        of_block(|_, xs| xs.into_push().scatter(move |i| xs.at(i).cast())),
        of_block(|_, xs| {
            Push::<_, Exp<u32>>::new(1, move |b: &mut Block, out| {
                b.when(xs.first().eq(0), |b| b.single(|t| out.write(t, 0, 0u32)));
            })
        }),
        of_block(|_, xs| xs.padded(1 << 23, 0).into_push().scatter(|i| i ^ 1)),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn races() {
    type Step = fn(&mut Thread, SharedMut<Exp<u32>>, Exp<usize>, Exp<u32>);
    let in_stage = |f: Step| {
        of_block(|b, xs| {
            let m = zeros(b, 10);
            b.for_each(10, |t, i| f(t, m, i, xs.at(i)));
            m.snapshot(b)
        })
    };
    let errors = [
        in_stage(|t, m, i, x| m.store(t, i % 7, x)),
        in_stage(|t, m, _, x| m.store(t, x.cast::<usize>(), x)),
        shown(Kernel::new("twice", |grid: &mut Grid, m: GlobalMut<Exp<u32>>| {
            grid.for_each(m.len(), |t, i| m.store(t, i, 0u32));
            grid.for_each(m.len(), |t, i| _ = m.fetch_add(t, i / 2, 1));
        })),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn scopes() {
    let outside = Exp::from(1u32);
    let errors = [
        of_block(|b, xs| {
            let kept = Cell::new(xs);
            b.for_range(2, |b, _| kept.set(b.compute(xs)));
            kept.get()
        }),
        shown(Kernel::new("leak", |grid: &mut Grid, xs: Input| {
            let last = Cell::new(xs.first());
            grid.for_range(xs.len(), |_, i| last.set(xs.at(i)));
            Pull::once(last.get())
        })),
        shown(Kernel::new("stale", |xs: Input| xs.map(move |x| x + outside))),
        of_block(|b, xs| {
            let b = RefCell::new(b);
            xs.per_thread(|_, _| b.borrow_mut().compute(xs))
        }),
        shown(Kernel::new("break", |grid: &mut Grid| grid.break_loop())),
        shown(Kernel::new("print", |grid: &mut Grid| grid.print("{} and {}", 1u32))),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn limits() {
    fn nested(b: &mut Block, depth: usize) {
        b.for_range(2, |b, _| (0..depth).take(1).for_each(|_| nested(b, depth - 1)));
    }
    let doubled = |xs: U32s| Pull::from_fn(10, move |i| xs.at(i * 3 % 10) + xs.at((i * 7 + 1) % 10));
    let errors = [
        of_block(|b, xs| b.compute(xs.padded(1 << 20, 0)).rev()),
        of_block(|_, xs| xs.per_thread(|t, x| t.compute(xs.padded(1 << 20, 0)).at(x.cast::<usize>()))),
        of_block(|_, xs| (0..40).fold(xs, |xs, _| doubled(xs))),
        shown(Kernel::new("nested", |grid: &mut Grid| grid.distribute(1, |b, _| nested(b, 200)))),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}
