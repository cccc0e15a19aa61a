//! Arithmetic is Rust's, whether the host folds it or the device does it.

use std::fmt::Debug;

use obsidian_gpu::prelude::*;
use obsidian_gpu::{ErrorKind, Primitive};

use crate::support::*;

/// `f` of the operands as literals, as inputs, and with only the first as an input.
fn three_ways<T: Primitive, const N: usize, V: Value<Host: Debug>>(
    operands: [T; N],
    f: fn([Exp<T>; N]) -> V,
) -> [Result<V::Host>; 3] {
    [0, N, 1].map(|inputs| {
        let found = on_grid_in([Options::new(), Options::new().plain().width(48)], &[operands], |xs| {
            xs.map(move |given| {
                f(std::array::from_fn(|i| if i < inputs { given[i] } else { operands[i].into() }))
            })
        });
        found.map(|found| found[0])
    })
}

/// Floats are compared as they print, which tells the zeros apart and makes NaNs equal.
#[track_caller]
fn check<T: Primitive, const N: usize, V: Value<Host: Debug>>(
    operands: [T; N],
    f: fn([Exp<T>; N]) -> V,
    expected: V::Host,
) {
    assert_eq!(format!("{:?}", three_ways(operands, f).map(Result::unwrap)), format!("{:?}", [expected; 3]));
}

#[test]
fn a_right_shift_folds_to_the_right() -> Result<()> {
    check([8u32, 1], |[a, b]| a >> b, 4);
    assert_eq!(on_block(&[(1u32, 2u32), (3, 4)], |_, xs| xs.flatten().at(2))?, [3]);
    Ok(())
}

#[test]
fn division_rounds_towards_zero() {
    check([-7i32, 2], |[a, b]| (a % b, a / b), (-1, -3));
}

#[test]
fn the_identities_of_integers_are_not_applied_to_floats() {
    check([f32::INFINITY, 0.0], |[a, b]| a * b, f32::NAN);
    check([-0.0f32, 0.0], |[a, b]| a + b, 0.0);
    check([1.0f32, 1e10], |[a, b]| (a - b) + b, 0.0);
}

#[test]
fn hyperbolic_functions_are_not_circular_ones() {
    for found in three_ways([1.0f32], |[x]| [x.sinh(), x.cosh(), x.tanh()]).map(Result::unwrap) {
        assert!(found.iter().zip([1.1752, 1.5431, 0.7616]).all(|(x, y)| (x - y).abs() < 1e-4), "{found:?}");
    }
}

#[test]
fn narrow_integers_wrap_at_every_step() {
    check([200u8, 100, 2], |[a, b, c]| (a + b) / c, 22);
    check([127i8, 1, 0], |[a, b, c]| (a + b).lt(c), true);
}

#[test]
fn signed_integers_wrap() {
    check([i32::MAX, 1], |[v, one]| (v + one).gt(v), false);
}

#[test]
fn shift_counts_are_masked() {
    check([1u32, 33], |[a, b]| a << b, 2);
    check([0x8000_0000u32, 31], |[a, b]| a >> b, 1);
    check([-8i32, 1], |[a, b]| a >> b, -4);
}

#[test]
fn division_by_zero_is_an_error_and_overflow_wraps() {
    let unsigned = [three_ways([1u32, 0], |[a, b]| a / b), three_ways([1u32, 0], |[a, b]| a % b)];
    let signed = three_ways([5i32, 0], |[a, b]| (a % b).cast::<u32>());
    for outcome in unsigned.into_iter().flatten().chain(signed) {
        let error = outcome.unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Build | ErrorKind::Fault), "{error}");
        assert!(error.to_string().contains("division by zero"), "{error}");
    }
    check([i32::MIN, -1], |[a, b]| (a / b, a % b), (i32::MIN, 0));
}

#[test]
fn the_counters_of_loops_are_unsigned() -> Result<()> {
    let last_trip = |t: &mut Thread, [outer, inner]: [Exp<usize>; 2]| {
        t.iterate(outer, (0u32, 0usize), |t, i, state| {
            t.iterate(inner, state, |_, j, _| ((i.cast::<u32>() - j.cast::<u32>()) >> 1, (i - j) >> 1))
        })
    };
    let found = on_block(&[[1usize, 2]], |_, xs| {
        xs.per_thread(|t, given| [given, [1.into(), 2.into()], [given[0], 2.into()]].map(|n| last_trip(t, n)))
    })?;
    assert_eq!(found, [[(0x7fff_ffff, usize::MAX >> 1); 3]]);
    Ok(())
}

#[test]
fn an_integer_literal_keeps_its_type() {
    check([2u32, u32::MAX, 2], |[v, most, two]| (v + most) / two, 0);
    check([40u64, 1], |[count, one]| one << count, 1 << 40);
}

#[test]
fn a_float_literal_keeps_its_bits() {
    let values = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, 0.1, 1e-45, f32::MIN];
    for found in three_ways(values, |values| values) {
        assert_eq!(found.unwrap().map(f32::to_bits), values.map(f32::to_bits));
    }
}

#[test]
fn inequality_and_negative_literals_are_valid_c() {
    check([6i32, 3, -1], |[v, three, minus_one]| (v.ne(three), v - minus_one, -(-v)), (true, 7, 6));
    check([6.0f32, -1.0], |[v, minus_one]| (v - minus_one, -(-v)), (7.0, 6.0));
}

#[test]
fn operators_keep_their_grouping() {
    check([6u32, 3, 2], |[a, b, c]| ((a & b).eq(c), a - (b - c), (a << 1) + 1, a / (b * c)), (true, 5, 13, 1));
}

#[test]
fn only_mul_add_is_fused() {
    let step = |exponent: u32| 1.0 / (1u32 << exponent) as f32;
    check([1.0 + step(12), 1.0 + step(11)], |[a, b]| (a * a - b, a.mul_add(a, -b)), (0.0, step(24)));
}

#[test]
fn bools_and_vectors_have_their_own_sizes() -> Result<()> {
    assert_eq!(on_block(&indices(4), |b, xs| b.compute(xs.map(|x| x.gt(1))))?, [false, false, true, true]);
    let twos = table(3, |i| [0.5, 1.5].map(|x| x + 2.0 * i as f32));
    let fours = table(3, |i| [0.5, 1.5, 2.5, 3.5].map(|x| x + 4.0 * i as f32));
    assert_eq!(on_block(&twos, |b, xs| b.compute(xs.rev()).rev())?, twos);
    assert_eq!(on_block(&fours, |b, xs| b.compute(xs.rev()).rev())?, fours);
    Ok(())
}

#[test]
fn atomics_add_subtract_and_swap() -> Result<()> {
    let found = on_block(&[2u32, 1, 9], |b, xs| {
        let m = zeros(b, 1);
        b.for_each(64, |t, _| _ = m.fetch_add(t, 0, xs.at(0)));
        let added = m.snapshot(b);
        b.for_each(64, |t, _| _ = m.fetch_sub(t, 0, xs.at(1)));
        let subtracted = m.snapshot(b);
        b.single(|t| _ = m.swap(t, 0, xs.at(2)));
        added.chain(subtracted).chain(m.snapshot(b))
    })?;
    assert_eq!(found, [128, 64, 9]);
    Ok(())
}

#[test]
fn a_loop_can_break_at_any_level() -> Result<()> {
    fn trips(level: &mut impl Level, limit: Exp<u32>) -> Exp<u32> {
        let trips = level.var(0u32);
        level.for_range(10, |level, _| {
            let done = trips.get(level) + 1;
            trips.set(level, done);
            level.when(done.eq(limit), |level| level.break_loop());
        });
        trips.get(level)
    }
    let found = on_block(&[3u32], |b, xs| {
        let by_block = Pull::once(trips(b, xs.first())).into_push();
        by_block.chain(xs.per_warp(trips)).chain(xs.per_thread(|t, _| trips(t, 3.into())))
    })?;
    assert_eq!(found, [3; 3]);
    Ok(())
}

#[test]
fn a_sort_moves_nan_to_the_end() -> Result<()> {
    let found = on_block(&[2.0, f32::NAN, 1.0, 3.0], |b, xs| b.sort(xs).map(Exp::to_bits))?;
    assert_eq!(found, [1.0, 2.0, 3.0, f32::NAN].map(f32::to_bits));
    Ok(())
}
