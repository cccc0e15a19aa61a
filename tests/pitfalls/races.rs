//! Programs that would race or leave an element unwritten are refused, and their safe twins run.

use obsidian_gpu::prelude::*;
use obsidian_gpu::{ErrorKind, Writer};

use crate::support::*;

type Shared = SharedMut<Exp<u32>>;

/// What `program` leaves in a block's mutable array that starts as `0..8`. It also gets those
/// numbers as data.
fn in_shared(program: impl Fn(&mut Block, Shared, Pull<Exp<usize>>)) -> Result<Vec<u32>> {
    on_block(&indices(8), |b, xs| {
        let m = b.shared(xs);
        program(b, m, xs.map(Exp::cast));
        m.snapshot(b)
    })
}

fn increment(t: &mut Thread, m: obsidian_gpu::Mutable<Exp<u32>, impl Length>, i: Exp<usize>) {
    let x = m.load(t, i);
    m.store(t, i, x + 1);
}

#[test]
fn threads_of_one_stage_do_not_meet_at_an_element() -> Result<()> {
    let races: [fn(&mut Thread, Shared, Exp<usize>); 6] = [
        |t, m, i| m.store(t, i / 2, 0u32),
        |t, m, i| t.when(i.lt(2), |t| m.store(t, 0, 0u32)),
        |t, m, i| t.for_range(2, |t, j| m.store(t, (i + j) % 8, 0u32)),
        |t, m, i| t.while_loop(|t| m.load(t, i ^ 1).ne(0), |t| m.store(t, i, 0u32)),
        |t, m, i| {
            _ = m.fetch_add(t, 0, 1);
            _ = m.load(t, i);
        },
        |t, m, i| {
            _ = m.swap(t, i, 1);
            m.store(t, 7 - i, 0u32);
        },
    ];
    for race in races {
        assert_refused(in_shared(|b, m, _| b.for_each(8, |t, i| race(t, m, i))), "race for element");
    }
    assert_eq!(in_shared(|b, m, _| b.for_each(8, |t, i| increment(t, m, i ^ 5)))?, table(8, |i| i + 1));
    Ok(())
}

#[test]
fn warps_do_not_meet_even_in_different_stages() -> Result<()> {
    let two_stages = |other: usize| {
        in_shared(move |b, m, _| {
            b.distribute(2, |w, part| {
                w.for_each(4, |t, i| increment(t, m, part * 4 + i));
                w.for_each(4, |t, i| increment(t, m, (part * 4 + i) ^ other));
            });
        })
    };
    assert_refused(two_stages(4), "race for element");
    assert_eq!(two_stages(3)?, table(8, |i| i + 2));
    Ok(())
}

#[test]
fn an_index_from_data_needs_an_atomic_or_a_lone_thread() -> Result<()> {
    assert_refused(in_shared(|b, m, ks| b.for_each(8, |t, i| increment(t, m, ks.at(i)))), "cannot prove");
    let by_variable = in_shared(|b, m, _| {
        b.for_each(4, |t, i| {
            let offset = t.iterate(i, 0usize, |_, _, offset| offset - 1);
            increment(t, m, offset + i);
        });
    });
    assert_refused(by_variable, "cannot prove");
    let expected = table(8, |i| i + 1);
    assert_eq!(in_shared(|b, m, ks| b.for_each(8, |t, i| _ = m.fetch_add(t, ks.at(i), 1)))?, expected);
    assert_eq!(in_shared(|b, m, ks| b.single(|t| t.for_range(8, |t, i| increment(t, m, ks.at(i)))))?, expected);
    let chased = in_place(&[2, 7, 7], |grid, m| {
        grid.single(|t| {
            let next = m.load(t, 0);
            increment(t, m, next.cast());
        });
    })?;
    assert_eq!(chased, [2, 7, 8]);
    Ok(())
}

#[test]
fn a_guard_from_data_excuses_nothing() {
    let outcome = in_shared(|b, m, ks| b.for_each(8, |t, i| t.when(ks.at(i).eq(3), |t| m.store(t, 0, 1u32))));
    assert_refused(outcome, "race for element 0");
}

#[test]
fn blocks_keep_to_windows_that_do_not_overlap() -> Result<()> {
    let windows = |stride: usize, len: usize| {
        in_place(&[0; 8], move |grid, m| {
            grid.for_each_2d(m.len() / 4, len, |t, block, i| increment(t, m, block * stride + i));
        })
    };
    assert_eq!(windows(4, 3)?, [1, 1, 1, 0, 1, 1, 1, 0]);
    // The last stride wraps around to where it started.
    for (stride, len) in [(3, 4), (0, 1), (1 << 63, 1)] {
        assert_refused(windows(stride, len), "cannot prove");
    }
    let mirrored =
        in_place(&[0; 8], |grid, m| grid.for_each(m.len(), |t, i| increment(t, m, m.len() - 1 - i)))?;
    assert_eq!(mirrored, [1; 8]);
    Ok(())
}

#[test]
fn a_static_grid_is_proved_at_any_size() -> Result<()> {
    let kernel = Kernel::new("increment", |grid: &mut Grid, m: GlobalMut<Exp<u32>>| {
        grid.for_each(1 << 40, |t, i| t.when(i.lt(m.len()), |t| increment(t, m, i)));
    });
    kernel.map(drop)
}

#[test]
fn the_grid_has_no_barrier_between_its_statements_or_its_trips() -> Result<()> {
    let all = |grid: &mut Grid, m: GlobalMut<Exp<u32>>| grid.for_each(m.len(), |t, i| increment(t, m, i));
    let no_barrier = "the grid has no barrier";
    assert_refused(in_place(&[0; 8], |grid, m| (0..2).for_each(|_| all(grid, m))), no_barrier);
    assert_refused(in_place(&[0; 8], |grid, m| grid.for_range(2, |grid, _| all(grid, m))), no_barrier);
    assert_refused(
        in_place(&[0; 8], |grid, m| grid.while_loop(|_| m.len().eq(0), |grid| all(grid, m))),
        no_barrier,
    );
    let atomic = in_place(&[0; 8], |grid, m| {
        grid.for_range(2, |grid, _| grid.for_each(m.len(), |t, i| _ = m.fetch_add(t, i, 1)));
    })?;
    assert_eq!(atomic, [2; 8]);
    Ok(())
}

#[test]
fn an_output_does_not_read_what_another_changes() {
    let kernel = Kernel::new("both", |m: GlobalMut<Exp<u32>>| {
        let copy: DynPush<Grid, _> = Pull::range(m.len()).per_thread(|t, i| m.load(t, i));
        let taken: DynPush<Grid, _> = Pull::range(m.len()).per_thread(|t, i| m.swap(t, i, 0));
        (copy, taken)
    });
    assert_refused(kernel, "the grid has no barrier");
}

#[test]
fn a_mutable_array_ignores_an_index_out_of_range_and_fails_the_launch() {
    let outcome = in_shared(|b, m, ks| b.for_each(2, |t, i| _ = m.swap(t, ks.at(i) << 32, 1)));
    assert_fails(outcome, ErrorKind::Fault, "index 4294967296 is out of range");
    let outcome = in_place(&[0; 8], |grid, m| grid.for_each(m.len(), |t, i| m.store(t, i - 1, 1u32)));
    assert_fails(outcome, ErrorKind::Fault, "index -1 is out of range for an array of 8");
}

#[test]
fn a_push_array_writes_each_element_whatever_the_data() {
    type Write = fn(&mut Block, Writer<Exp<u32>>, Exp<u32>);
    fn all(b: &mut Block, out: Writer<Exp<u32>>) {
        b.for_each(4, |t, i| out.write(t, i, 0u32));
    }
    let unknown = "how often this write happens is not known";
    let cases: [(Write, &str); 8] = [
        (|_, _, _| {}, "element 0 of 4 is never written"),
        (|b, out, x| b.when(x.eq(0), |b| all(b, out)), unknown),
        (|b, out, x| b.for_range(x.cast::<usize>(), |b, _| all(b, out)), unknown),
        (|b, out, x| b.while_loop(|_| x.eq(0), |b| all(b, out)), unknown),
        (|b, out, _| b.for_range(2, |b, _| all(b, out)), "written twice"),
        (|b, out, _| b.distribute(2, |w, _| w.for_each(4, |t, i| out.write(t, i, 0u32))), "written twice"),
        (
            |b, out, x| b.for_each(4, |t, i| out.write(t, i + x.cast::<usize>(), x)),
            "index of this write is not known",
        ),
        (
            |b, out, x| {
                b.for_range(4, |b, i| {
                    b.single(|t| out.write(t, i, x));
                    b.when(x.eq(0), |b| b.break_loop());
                });
            },
            unknown,
        ),
    ];
    for (write, text) in cases {
        let outcome =
            on_block(&[1u32], |b, xs| b.compute(Push::new(4, move |b, out| write(b, out, xs.first()))));
        assert_refused(outcome, text);
    }
}

#[test]
fn a_break_cannot_skip_a_barrier_or_a_write() {
    type Program = fn(&mut Block, U32s) -> Push<Block, Exp<u32>>;
    let programs: [Program; 3] = [
        |b, xs| {
            b.for_range(2, |b, _| b.for_each(4, |t, _| t.break_loop()));
            xs.into_push()
        },
        |b, xs| {
            b.for_range(2, |b, _| _ = b.compute(Push::once(|b: &mut Block| (b.break_loop(), 0u32).1)));
            xs.into_push()
        },
        |_, xs| xs.sequentially(|b: &mut Block, x| (b.break_loop(), x).1),
    ];
    for program in programs {
        assert_refused(on_block(&[1u32], program), "not directly inside a loop");
    }
}

#[test]
fn a_length_from_data_that_does_not_fit_fails_the_launch_without_a_race() {
    type Program = fn(&mut Block, BoundedPull<Exp<u32>>) -> U32s;
    let cases: [(Program, &str); 6] = [
        (|b, xs| b.compute(xs.into_push().into_static(8)).rev(), "has 7 elements, where 8"),
        (|b, xs| b.compute(xs.into_push().into_static(4)).rev(), "has 7 elements, where 4"),
        (|b, xs| b.compute(xs.into_static(8)).rev(), "has 7 elements, where 8"),
        (|b, xs| b.compute(xs.into_bounded(4)).padded(4, 0).rev(), "more than its capacity of 4"),
        (|b, xs| b.compute(xs.into_push().flatten_strided(4)).padded(8, 0).rev(), "3 are left over"),
        (|b, xs| b.compute(xs.pairs().into_push().flatten()).padded(8, 0).rev(), "1 are left over"),
    ];
    for (program, text) in cases {
        let outcome = on_block(&indices(8), |b, xs| {
            program(b, xs.into_bounded(8).take(Bounded::new(xs.last().cast(), 8)))
        });
        assert_fails(outcome, ErrorKind::Fault, text);
    }
}

#[test]
fn a_count_that_hides_a_check_hides_no_race() {
    let outcome = in_shared(|b, m, ks| {
        b.distribute(Pull::range(ks.last()).at(4), |w, part| {
            w.single(|t| {
                _ = m.fetch_add(t, part, 1);
                _ = m.load(t, part + 1);
            });
        });
    });
    assert_refused(outcome, "cannot prove");
}

#[test]
fn a_lone_block_assigns_an_array_of_any_length() -> Result<()> {
    let found = in_place(&[0; 100], |grid, m| {
        grid.distribute(1, |b, _| {
            let chunks = Pull::repeat_n(1u32, m.len()).chunks_padded(64, 0);
            let counts = b.map_accum(chunks, 0u32, |_, n, chunk| (n + 1, chunk.map(move |x| x + n)));
            m.assign(b, counts.take(m.len()));
        });
    })?;
    assert_eq!(found, table(100, |i| 1 + i / 64));
    Ok(())
}
