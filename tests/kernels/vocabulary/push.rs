//! The operations of push arrays, in a thread, a warp, a block and the grid.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::{Input, U32s, check_tiles, random, run};

/// `traced` sees 24 elements as the pull array `xs`, and as the push array `pushed` of each level.
macro_rules! check {
    (|$xs:ident, $pushed:ident| $traced:expr => $host:expr) => {{
        fn program<L: Level>(_: &mut L, $xs: U32s) -> Push<L, Exp<u32>> {
            let $pushed: Push<L, _> = $xs.into_push();
            $traced
        }
        fn reference($xs: &[u32]) -> Vec<u32> {
            $host.into_iter().map(|x| x.to_owned()).collect()
        }
        check_levels(program, program, program, program, reference);
    }};
}

type Program<L> = fn(&mut L, U32s) -> Push<L, Exp<u32>>;

#[track_caller]
fn check_levels(
    thread: Program<Thread>,
    warp: Program<Warp>,
    block: Program<Block>,
    grid: Program<Grid>,
    reference: fn(&[u32]) -> Vec<u32>,
) {
    let all = |b: &mut Block, xs: U32s| {
        let parts = xs.chunks_exact(24);
        block(b, parts.first()).chain(parts.per_warp(warp)).chain(parts.per_thread(thread))
    };
    check_tiles(72, all, |tile| [&tile[..24], tile, tile].concat().chunks(24).flat_map(reference).collect());
    let kernel = Kernel::new("grid", |level: &mut Grid, xs: Input| grid(level, xs.into_static(24))).unwrap();
    assert_eq!(run(&kernel, &random(24)).unwrap(), reference(&random(24)));
}

#[test]
fn any_program_that_writes_each_index_once_is_an_array() {
    check!(|xs, _pushed| Push::new(48, move |level: &mut L, out| {
        level.for_each(24, |t, i| {
            out.write(t, 47 - i, !xs.at(i));
            out.write(t, i, xs.at(i));
        })
    }) => xs.iter().copied().chain(xs.iter().rev().map(|x| !x)));
    check!(|xs, _pushed| Push::once(move |_| xs.last()) => [xs[23]]);
}

#[test]
fn maps_change_elements_or_indices() {
    check!(|xs, pushed| pushed.map(|x| x / 3) => xs.iter().map(|x| x / 3));
    check!(|xs, pushed| pushed.scatter(|i| (i + 5) % 24) => [&xs[19..], &xs[..19]].concat());
    check!(|xs, pushed| pushed.rev().take(7) => xs.iter().rev().take(7));
}

#[test]
fn chain_joins_without_a_select() {
    check!(|xs, pushed| pushed.rev().chain(xs.take(5)) => xs.iter().rev().chain(&xs[..5]));
}

#[test]
fn fields_flatten_into_neighbours() {
    check!(|xs, pushed| pushed.map(|x| (x, !x)).flatten() => xs.iter().flat_map(|&x| [x, !x]));
    check!(|xs, pushed| pushed.map(|x| [x, x / 2, !x]).flatten() => xs.iter().flat_map(|&x| [x, x / 2, !x]));
}

#[test]
fn a_strided_copy_keeps_the_order_and_a_strided_join_transposes() {
    check!(|xs, _pushed| xs.into_push_strided(3) => xs);
    check!(|xs, pushed| pushed.flatten_strided(4) => (0..4).flat_map(|j| xs[j..].iter().step_by(4)));
}

#[test]
fn a_length_can_be_forgotten_and_stated_again() {
    check!(|xs, pushed| pushed.into_dyn().rev().into_static(24) => xs.iter().rev());
}

#[test]
fn a_dynamic_push_array_has_the_same_operations() {
    let kernel = Kernel::new("dynamic", |xs: Input| {
        let pushed: DynPush<Grid, _> = xs.into_push();
        pushed.map(|x| (x, !x)).flatten().rev().chain(xs).take(xs.len() * 5 / 2)
    });
    let kernel = kernel.unwrap();
    for xs in [0, 1, 1500].map(random) {
        let expected = xs.iter().flat_map(|&x| [x, !x]).rev().chain(xs.clone()).take(xs.len() * 5 / 2);
        assert_eq!(run(&kernel, &xs).unwrap(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn for_each_is_handed_every_element_with_its_index() {
    let program = |b: &mut Block, xs: U32s| {
        let seen = b.shared(Pull::repeat_n(0, 50));
        xs.into_push().rev().for_each(b, move |t, i, x| seen.store(t, i, x ^ i.cast()));
        seen.snapshot(b)
    };
    check_tiles(50, program, |tile| (0..).zip(tile.iter().rev()).map(|(i, x)| x ^ i).collect());
}

#[test]
fn an_array_of_another_kernel_is_refused() {
    let mut kept = None;
    Kernel::new("first", |xs: Input| {
        kept = Some(xs.into_static(8).chunks_exact(4).per_block(|b, xs| b.sum(xs)))
    })
    .unwrap();
    let error = Kernel::new("second", || kept.unwrap()).unwrap_err();
    assert!(error.to_string().contains("from another kernel"), "{error}");
}

#[test]
fn catching_a_panic_does_not_leave_an_element_unwritten() {
    let kernel = Kernel::new("caught", || {
        let ones = Push::new(1, |grid: &mut Grid, out| {
            grid.single(|t| _ = catch_unwind(AssertUnwindSafe(|| out.write(t, 0, 1u32))));
        });
        ones.map(|_| -> Exp<u32> { resume_unwind(Box::new(())) })
    });
    assert!(kernel.unwrap_err().to_string().contains("panicked"));
}

#[test]
fn a_long_chain_that_is_never_run_overflows_no_stack() {
    let kernel = Kernel::new("unused", |xs: Input| {
        let pushed: DynPush<Grid, _> = xs.into_push();
        drop((0..100_000).fold(pushed, |pushed, _| pushed.rev()));
        xs
    });
    assert_eq!(run(&kernel.unwrap(), &[4, 2]).unwrap(), [4, 2]);
}

#[test]
fn a_length_from_data_that_does_not_fit_fails_the_launch_and_nothing_else() {
    let kernel = Kernel::new("fits", |xs: Input| {
        xs.chunks_exact(12).per_block(|b, xs| {
            let some: Push<Block, _, _> =
                xs.into_bounded(12).take(Bounded::new(xs.first().cast(), 12)).into_push();
            let (transposed, cells) = (b.compute(some.flatten_strided(4)), b.shared(xs.take(8)));
            cells.assign(b, transposed);
            cells.snapshot(b)
        })
    });
    let kernel = kernel.unwrap();
    let with_len = |len| run(&kernel, &[len, 1, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0]);
    assert_eq!(with_len(8).unwrap(), [8, 4, 1, 5, 2, 6, 3, 7]);
    for (len, text) in [(7, "3 are left over"), (12, "12 elements, where 8 are expected")] {
        let error = with_len(len).unwrap_err();
        assert!(error.kind() == ErrorKind::Fault && error.to_string().contains(text), "{error}");
    }
}
