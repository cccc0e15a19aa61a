//! Mutable arrays, and every atomic in shared and in global memory.

use std::fmt::Debug;

use obsidian_gpu::Mutable;
use obsidian_gpu::prelude::*;

use crate::support::{Input, U32s, check_tiles, gpu, random, some_modes, sorted};

#[test]
fn a_snapshot_does_not_see_later_changes() {
    let program = |b: &mut Block, xs: U32s| {
        let cells = b.shared(xs.into_push().rev());
        let reversed = cells.snapshot(b);
        cells.assign(b, reversed.map(|x| !x).rev());
        reversed.chain(cells.snapshot(b))
    };
    check_tiles(70, program, |tile| tile.iter().rev().copied().chain(tile.iter().map(|x| !x)).collect());
}

#[test]
fn each_statement_sees_the_stores_before_it() {
    // Odd-even transposition sort, in place.
    fn sort(team: &mut impl Team, xs: U32s) -> U32s {
        let cells = team.shared(xs);
        team.for_range(xs.len().div_ceil(2), |team, _| {
            for start in [0, 1] {
                team.for_each((xs.len() - start) / 2, |t, pair| {
                    let i = 2 * pair + start;
                    let (x, y) = (cells.load(t, i), cells.load(t, i + 1));
                    cells.store(t, i, x.min(y));
                    cells.store(t, i + 1, x.max(y));
                });
            }
        });
        cells.snapshot(team)
    }
    let by_parts = |tile: &[u32]| tile.chunks(9).flat_map(sorted).collect();
    check_tiles(75, sort, sorted);
    check_tiles(45, |_, xs| xs.chunks_exact(9).per_warp(sort), by_parts);
    check_tiles(45, |_, xs| xs.chunks_exact(9).per_thread(sort), by_parts);
}

#[test]
fn a_global_array_is_changed_in_place() {
    let (gpu, input) = (gpu(), random(2500));
    for options in some_modes() {
        let kernel = Kernel::with_options(
            "in_place",
            options,
            |grid: &mut Grid, xs: Input, halved: GlobalMut<Exp<u32>>, replaced: GlobalMut<Exp<u32>>| {
                grid.for_each(halved.len(), |t, i| {
                    let x = halved.load(t, i);
                    halved.store(t, i, x / 2);
                });
                replaced.assign(grid, xs.map(|x| !x));
            },
        );
        let [xs, mut halved, mut replaced] = [(); 3].map(|()| gpu.upload(&input).unwrap());
        gpu.run(&kernel.unwrap(), (&xs, &mut halved, &mut replaced)).unwrap();
        assert_eq!(halved.to_vec().unwrap(), input.iter().map(|x| x / 2).collect::<Vec<_>>());
        assert_eq!(replaced.to_vec().unwrap(), input.iter().map(|x| !x).collect::<Vec<_>>());
    }
}

/// Runs of neighbouring accesses invite the compiler to reorder and join them.
#[test]
fn a_thread_sees_its_own_accesses_in_their_order() -> Result<()> {
    let (gpu, mut joined) = (gpu(), 0);
    for draws in random(2400).chunks(24) {
        // For each access: its kind, whether its index starts at the argument, and the rest of that.
        let run = |&draw: &u32| {
            (0..=draw / 64 % 4).map(move |k| (draw % 5, draw & 8 == 0, (draw / 16 % 4 + k) as usize))
        };
        let accesses: Vec<_> = draws.iter().flat_map(run).collect();
        let kernel = Kernel::new("accesses", |grid: &mut Grid, m: GlobalMut<Exp<u32>>, quad: Exp<usize>| {
            grid.for_each(1, |t, i| {
                let mut sum = Exp::from(1u32);
                for &(kind, is_based, offset) in &accesses {
                    let at = if is_based { i * 12 + quad % 2 * 4 + offset } else { i * 12 + offset };
                    sum = 3 * sum
                        + match kind {
                            0 | 1 => m.load(t, at),
                            2 => m.fetch_add(t, at, sum),
                            _ => (m.store(t, at, sum), sum).1,
                        };
                }
                m.store(t, 11, sum);
            });
        })?;
        joined += usize::from(kernel.cuda().contains("Pack<u32"));
        for quad in [0, 1] {
            let (mut expected, mut sum) = ([7u32; 12], 1u32);
            for &(kind, is_based, offset) in &accesses {
                let cell = &mut expected[offset + 4 * quad * usize::from(is_based)];
                let (found, left) = match kind {
                    0 | 1 => (*cell, *cell),
                    2 => (*cell, cell.wrapping_add(sum)),
                    _ => (sum, sum),
                };
                (*cell, sum) = (left, sum.wrapping_mul(3).wrapping_add(found));
            }
            expected[11] = sum;
            let mut m = gpu.upload(&[7u32; 12])?;
            gpu.run(&kernel, (&mut m, quad))?;
            assert_eq!(m.to_vec()?, expected, "{}", kernel.cuda());
        }
    }
    assert!(joined > 50, "only {joined} kernels join any accesses");
    Ok(())
}

type Atomic<T, N> = fn(Mutable<Exp<T>, N>, &mut Thread, Exp<usize>, Exp<T>) -> Exp<T>;
/// An atomic in shared memory and in global memory, and what it leaves in the cell.
type Row<T> = (&'static str, Atomic<T, usize>, Atomic<T, Exp<usize>>, fn(T, T) -> T);

/// Whether the steps, each an old value and an operand, lead from `cell` to `end` in some order.
fn can_be_ordered<T: Copy + PartialEq>(cell: T, steps: &[(T, T)], end: T, apply: fn(T, T) -> T) -> bool {
    let can_be_first = |first: usize| {
        let ((old, operand), rest) = (steps[first], [&steps[..first], &steps[first + 1..]].concat());
        old == cell && can_be_ordered(apply(cell, operand), &rest, end, apply)
    };
    if steps.is_empty() { cell == end } else { (0..steps.len()).any(can_be_first) }
}

/// Four threads meet at each cell. The values they get back must be those of one after another.
fn check_atomics<T: Number + Debug>(value: fn(u32) -> T, rows: &[Row<T>]) {
    const CELLS: usize = 16;
    let values: Vec<T> = random(5 * CELLS).into_iter().map(value).collect();
    let (start, operands) = values.split_at(CELLS);
    let gpu = gpu();
    for &(name, in_shared, in_global, apply) in rows {
        let kernel =
            Kernel::new(name, |start: DynPull<Exp<T>>, xs: DynPull<Exp<T>>, global: GlobalMut<Exp<T>>| {
                let xs = xs.into_static(4 * CELLS).enumerate();
                let shared = Push::one_block(|b| {
                    let cells = b.shared(start.into_static(CELLS));
                    let olds = b.compute(xs.per_thread(|t, (i, x)| in_shared(cells, t, i % CELLS, x)));
                    olds.chain(cells.snapshot(b))
                });
                (
                    shared,
                    xs.per_block(|_, (i, x)| {
                        Pull::once(x).per_thread(|t, x| in_global(global, t, i % CELLS, x))
                    }),
                )
            });
        let [initial, xs, mut cells] = [start, operands, start].map(|values| gpu.upload(values).unwrap());
        let (shared, olds) = gpu.run(&kernel.unwrap(), (&initial, &xs, &mut cells)).unwrap();
        let global = [olds.to_vec().unwrap(), cells.to_vec().unwrap()].concat();
        for (memory, found) in [("shared", shared.to_vec().unwrap()), ("global", global)] {
            for cell in 0..CELLS {
                let steps: Vec<_> = (cell..4 * CELLS).step_by(CELLS).map(|i| (found[i], operands[i])).collect();
                let (from, to) = (start[cell], found[4 * CELLS + cell]);
                assert!(
                    can_be_ordered(from, &steps, to, apply),
                    "{memory} {name}: {from:?}, {steps:?}, {to:?}"
                );
            }
        }
    }
}

macro_rules! row {
    ($method:ident, $apply:expr) => {
        (stringify!($method), |m, t, i, x| m.$method(t, i, x), |m, t, i, x| m.$method(t, i, x), $apply)
    };
}

#[test]
fn integer_atomics_return_the_old_value() {
    macro_rules! integers {
        ($($type:ty),*) => {$(
            check_atomics::<$type>(|x| u64::from(x).wrapping_mul(0x9e37_79b9_7f4a_7c15) as $type, &[
                row!(fetch_add, <$type>::wrapping_add),
                row!(fetch_sub, <$type>::wrapping_sub),
                row!(swap, |_, x| x),
                row!(fetch_min, <$type>::min),
                row!(fetch_max, <$type>::max),
                row!(fetch_and, |old, x| old & x),
                row!(fetch_or, |old, x| old | x),
                row!(fetch_xor, |old, x| old ^ x),
            ]);
        )*};
    }
    integers!(u32, i32, u64, i64);
}

#[test]
fn compare_and_swap_returns_the_old_value() {
    macro_rules! integers {
        ($($type:ty),*) => {$(
            check_atomics::<$type>(|x| (x % 3) as $type, &[(
                "compare_and_swap",
                |m, t, i, x| m.compare_and_swap(t, i, x, x + 1),
                |m, t, i, x| m.compare_and_swap(t, i, x, x + 1),
                |old, x| if old == x { x + 1 } else { old },
            )]);
        )*};
    }
    integers!(u16, i16, u32, i64);
}

#[test]
fn counters_wrap_at_their_limit() {
    check_atomics::<u32>(
        |x| x % 5,
        &[
            row!(fetch_increment, |old, limit| if old >= limit { 0 } else { old + 1 }),
            row!(fetch_decrement, |old, limit| if old == 0 || old > limit { limit } else { old - 1 }),
        ],
    );
}

#[test]
fn float_atomics_return_the_old_value() {
    macro_rules! floats {
        ($($type:ty),*) => {$(
            check_atomics::<$type>(
                |x| x as i32 as $type / 7.0,
                &[row!(fetch_add, |old, x| old + x), row!(fetch_sub, |old, x| old - x), row!(swap, |_, x| x)],
            );
        )*};
    }
    floats!(f32, f64);
    check_atomics(|x| f16::from_f32(x as i32 as f32 / 1e6), &[row!(fetch_add, |old, x| old + x)]);
    check_atomics(|x| bf16::from_f32(x as i32 as f32), &[row!(fetch_sub, |old, x| old - x)]);
}
