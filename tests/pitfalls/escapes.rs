//! A closure can smuggle a handle out of the scope that made it. Using it there is refused.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use obsidian_gpu::prelude::*;

use crate::support::*;

const ESCAPED: &str = "is used outside the closure, loop or branch that made it";
const STALE: &str = "from another kernel";
const WRONG_LEVEL: &str = "is used inside the program of";

/// What `scope` hands to the function that it is given.
fn smuggled<T>(scope: impl FnOnce(&dyn Fn(T))) -> T {
    let kept = Cell::new(None);
    scope(&|handle| kept.set(Some(handle)));
    kept.take().unwrap()
}

type Scope = fn(&mut Block, Exp<u32>, &dyn Fn(&mut Block));

/// Ways to run a block's statements in a scope of their own.
const SCOPES: [Scope; 4] = [
    |b, x, f| b.when(x.eq(0), f),
    |b, x, f| b.when_else(x.eq(0), |_| {}, f),
    |b, x, f| b.for_range(x.cast::<usize>(), |b, _| f(b)),
    |b, x, f| b.while_loop(|_| x.eq(0), f),
];

#[test]
fn nothing_made_in_a_branch_or_a_loop_is_used_after_it() {
    for scope in SCOPES {
        let computed =
            on_block(&indices(4), |b, xs| smuggled(|keep| scope(b, xs.last(), &|b| keep(b.compute(xs)))));
        assert_refused(computed, ESCAPED);
        let mutable = on_block(&indices(4), |b, xs| {
            smuggled(|keep| scope(b, xs.last(), &|b| keep(b.shared(xs)))).snapshot(b)
        });
        assert_refused(mutable, ESCAPED);
        let variable =
            on_block(&indices(4), |b, xs| smuggled(|keep| scope(b, xs.last(), &|b| keep(b.var(1u32)))).get(b));
        assert_refused(variable, ESCAPED);
        let value = on_block(&indices(4), |b, xs| {
            let v = b.var(1u32);
            smuggled(|keep| scope(b, xs.last(), &|b| keep(v.get(b))))
        });
        assert_refused(value, ESCAPED);
    }
}

#[test]
fn one_branch_does_not_read_what_the_other_computes() {
    let outcome = on_block(&indices(4), |b, xs| {
        let (kept, v) = (Cell::new(xs), b.var(0u32));
        b.when_else(xs.last().eq(0), |b| kept.set(b.compute(xs)), |b| v.set(b, kept.get().first()));
        v.get(b)
    });
    assert_refused(outcome, ESCAPED);
}

#[test]
fn a_value_that_differs_between_threads_cannot_guard_a_barrier() {
    let leaks: [fn(&mut Block, U32s) -> Exp<usize>; 4] = [
        |b, _| smuggled(|keep| b.for_each(64, |_, i| keep(i))),
        |b, _| smuggled(|keep| b.distribute(2, |_, warp| keep(warp))),
        |_, xs| smuggled(|keep| drop(xs.per_thread::<Block, _>(|_, x| (keep(x.cast()), x).1))),
        |b, _| {
            let tickets = zeros(b, 1);
            smuggled(|keep| b.for_each(64, |t, _| keep(tickets.fetch_add(t, 0, 1).cast())))
        },
    ];
    for leak in leaks {
        let outcome = on_block(&indices(64), |b, xs| {
            let own = leak(b, xs);
            b.when(own.eq(0), |b| _ = b.compute(xs));
            xs
        });
        assert_refused(outcome, ESCAPED);
    }
}

#[test]
fn a_team_does_not_read_the_arrays_of_a_team_within_it_or_beside_it() {
    let of_a_warp = on_block(&indices(4), |b, xs| smuggled(|keep| b.distribute(1, |w, _| keep(w.compute(xs)))));
    assert_refused(of_a_warp, ESCAPED);
    let of_a_thread = on_block(&indices(4), |b, xs| smuggled(|keep| b.single(|t| keep(t.compute(xs)))));
    assert_refused(of_a_thread, ESCAPED);
    let of_a_block = in_place(&[0], |grid, _| {
        let m = smuggled(|keep| grid.distribute(1, |b, _| keep(zeros(b, 4))));
        grid.for_each(4, |t, i| _ = m.fetch_add(t, i, 1));
    });
    assert_refused(of_a_block, ESCAPED);
}

#[test]
fn a_writer_is_not_used_after_its_program() {
    let outcome = on_block(&indices(4), |b, xs| {
        let kept = Rc::new(Cell::new(None));
        let keep = kept.clone();
        let copy = b.compute(Push::new(4, move |b: &mut Block, out| {
            b.for_each(4, |t, i| out.write(t, i, xs.at(i)));
            keep.set(Some(out));
        }));
        b.for_each(4, |t, _| kept.get().unwrap().write(t, 0, 9u32));
        copy
    });
    assert_refused(outcome, ESCAPED);
}

#[test]
fn a_teams_variable_is_not_set_by_the_levels_within_it() {
    let outcome = on_block(&indices(64), |b, xs| {
        let (v, b) = (b.var(0u32), RefCell::new(b));
        let copy: Push<Block, _> = xs.per_thread(|_, x| (v.set(*b.borrow_mut(), x), x).1);
        let b = b.into_inner();
        let copy = b.compute(copy);
        let own = v.get(b);
        b.when(own.eq(0), |b| _ = b.sum(copy));
        copy
    });
    assert_refused(outcome, WRONG_LEVEL);
}

#[test]
fn a_level_does_no_work_inside_the_program_of_another() {
    let by_a_thread = in_place(&[0], |grid, m| {
        let swaps =
            |t: RefCell<&mut Thread>| Pull::range(1).per_block(|_, i| m.swap(&mut t.borrow_mut(), i, 1));
        let stores = smuggled(|keep| grid.single(|t| keep(swaps(RefCell::new(t)))));
        stores.for_each(grid, |_, _, _| {});
    });
    assert_refused(by_a_thread, WRONG_LEVEL);
}

/// What `f` makes inside a kernel that is then finished.
fn from_another_kernel<T>(f: impl Fn(&mut Block, U32s) -> T) -> T {
    smuggled(|keep| {
        let other = Kernel::new("other", |grid: &mut Grid, xs: Input| {
            // So that its handles are past the end of a smaller kernel's.
            let xs = (1..100).fold(xs.into_static(4), |xs, k| xs.map(move |x| x * x + k));
            grid.distribute(1, |b, _| keep(f(b, xs)));
        });
        other.unwrap();
    })
}

#[test]
fn a_handle_from_another_kernel_is_refused() {
    assert_refused(on_block(&[0u32], |_, xs| xs.first() + from_another_kernel(|_, xs| xs.first())), STALE);
    assert_refused(on_block(&[0u32], |_, _| from_another_kernel(|b, xs| b.compute(xs))), STALE);
    assert_refused(on_block(&[0u32], |b, _| from_another_kernel(|b, xs| b.shared(xs)).snapshot(b)), STALE);
    assert_refused(on_block(&[0u32], |b, _| from_another_kernel(|b, xs| b.var(xs.first())).get(b)), STALE);
    let outside = Exp::from(1u32);
    assert_refused(on_block(&[0u32], |_, _| outside), STALE);
}

#[test]
fn a_push_array_from_another_kernel_is_refused() {
    let outcome = on_block(&[0u32], |_, _| from_another_kernel(|_, xs| xs.per_warp(|w, x| w.var(x).get(w))));
    assert_refused(outcome, STALE);
}

#[test]
fn a_kernel_that_swallows_a_panic_loses_no_write() {
    let outcome = on_block(&indices(4), |_, xs| {
        xs.into_push().chain(Push::once(move |b: &mut Block| {
            let unwind = |_: &mut Block| std::panic::resume_unwind(Box::new(()));
            catch_unwind(AssertUnwindSafe(|| b.when(xs.first().eq(0), unwind))).unwrap_err();
            4u32
        }))
    });
    match outcome {
        Ok(found) => assert_eq!(found, indices(5)),
        refused => assert_refused(refused, "panic"),
    }
}

#[test]
fn a_panic_in_one_kernel_does_not_spoil_the_next() -> Result<()> {
    let unwind = |_: &mut Grid, _| std::panic::resume_unwind(Box::new(()));
    catch_unwind(|| Kernel::new("panics", |grid: &mut Grid| grid.for_range(2, unwind)).map(drop)).unwrap_err();
    assert_eq!(on_block(&indices(4), |b, xs| b.compute(xs))?, indices(4));
    Ok(())
}

#[test]
fn a_kernel_built_inside_another_cannot_use_its_level() -> Result<()> {
    let found = on_block(&indices(4), |b, xs| {
        assert_refused(Kernel::new("inner", |ys: Input| b.compute(ys.into_static(4))), WRONG_LEVEL);
        b.compute(xs)
    })?;
    assert_eq!(found, indices(4));
    Ok(())
}
