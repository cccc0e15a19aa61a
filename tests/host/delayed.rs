//! Delayed expressions.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::{assert_error, gpu, iota};

#[test]
fn an_expression_is_one_kernel_with_no_temporary() -> Result<()> {
    let gpu = gpu();
    let (x, y) = (gpu.upload(&[3.0f32, 1.0, 4.0])?, gpu.upload(&[2.0f32, 8.0, 0.5])?);
    let expression = (&x * 2.0 + 1.0 - 1.0 / &y).maximum(&x).sqrt();
    let before = gpu.counts();
    assert_eq!(before.launches, 0);
    assert_eq!(expression.eval()?.to_vec()?, [6.5f32.sqrt(), 2.875f32.sqrt(), 7f32.sqrt()]);
    assert_eq!((gpu.counts().launches, gpu.counts().allocations), (1, before.allocations + 1));
    Ok(())
}

#[test]
fn operators_take_every_operand_on_either_side() -> Result<()> {
    let gpu = gpu();
    let (x, y, k) = (gpu.upload(&[12i32, -7, 5])?, gpu.upload(&[0i32, 5, 2, 3])?, gpu.scalar(3i32)?);
    let (y, xs, ys) = (y.slice(1..)?, [12i32, -7, 5], [5i32, 2, 3]);
    let check = |found: Delayed<i32>, f: fn(i32, i32) -> i32| {
        assert_eq!(found.eval().unwrap().to_vec().unwrap(), [0, 1, 2].map(|i| f(xs[i], ys[i])));
    };
    check(&x + y - (y * &x) / y % 4, |x, y| x + y - (y * x) / y % 4);
    check(100 - &x + 100 / y + (1 << y), |x, y| 100 - x + 100 / y + (1 << y));
    check((&k - &x) * (y - &k), |x, y| (3 - x) * (y - 3));
    check((-&x >> 1) ^ (!y & 6) | (&x << y), |x, y| (-x >> 1) ^ (!y & 6) | (x << y));
    let shared = &x + 1;
    check(&shared * &shared + (2 - &shared).abs() + y.pow(3), |x, y| {
        (x + 1) * (x + 1) + (1 - x).abs() + y.pow(3)
    });
    check((x.gt(y) & y.ne(3)).cast(), |x, y| (x > y && y != 3).into());
    Ok(())
}

#[test]
fn floats_have_their_functions() -> Result<()> {
    let (gpu, xs) = (gpu(), [0.25f64, 1.5, 2.0]);
    let x = gpu.upload(&xs)?;
    let found = (x.powf(&x) + x.sin().powi(2) * x.exp().ln() + x.floor()).eval()?.to_vec()?;
    for (found, x) in found.into_iter().zip(xs) {
        assert!((found - (x.powf(x) + x.sin().powi(2) * x + x.floor())).abs() < 1e-12);
    }
    let halves = gpu.upload(&[f16::ONE, f16::MAX])?;
    assert_eq!((&halves + &halves).eval()?.to_vec()?, [f16::from_f32(2.0), f16::INFINITY]);
    Ok(())
}

#[test]
fn combinators_fuse_at_any_length() -> Result<()> {
    let gpu = gpu();
    for len in [0, 1, 1023, 1025] {
        let x = iota(&gpu, len)?;
        let squares = gpu.from_fn(len as usize, |i| (i * i).cast::<u32>());
        let mixed = x.rev().enumerate().zip(squares).map(|((i, x), square)| (i.cast::<u16>(), [x, square]));
        let expected: Vec<_> = (0..len).map(|i| (i as u16, [len - 1 - i, i * i])).collect();
        assert_eq!(mixed.eval()?.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn gather_reads_any_expression_at_checked_indices() -> Result<()> {
    let gpu = gpu();
    let (x, indices) = (iota(&gpu, 10)?, gpu.upload(&[9i8, 0, 0, 4])?);
    assert_eq!((&x * 10).rev().gather(&indices).eval()?.to_vec()?, [0, 90, 90, 50]);
    let twice = (&x * 3) % 10;
    assert_eq!(((&twice).gather(&twice) + &twice).eval()?.to_vec()?, [0, 12, 14, 16, 8, 10, 12, 4, 6, 8]);
    for (shift, text) in [(1, "index 10 is out of range for an array of 10"), (-1, "index -1")] {
        let (bad, line) = (x.gather(&indices + shift).eval()?, line!());
        assert_eq!(assert_error(bad.to_vec(), ErrorKind::Fault, text).line().map(|at| at.line()), Some(line));
    }
    Ok(())
}

#[test]
fn closures_borrow_and_take_extras() -> Result<()> {
    let gpu = gpu();
    let (x, table, gain) = (iota(&gpu, 3)?, gpu.upload(&[0.5f32, 4.0, 2.0, 9.0])?, gpu.scalar(10.0f32)?);
    let weights = Vec::from([1.0f32, 3.0]);
    let y = x.with((table.slice(1..)?, &gain, 0.25f32)).map(|i, (table, gain, bias)| {
        table.at(i.cast::<usize>()) * gain * weights[1] + bias + table.into_static(3).last()
    });
    assert_eq!(y.with(&table).map(|y, table| y + table.first()).eval()?.to_vec()?, [129.75, 69.75, 279.75]);
    let wrong = x.with(&table).map(|i, table| table.into_static(3).at(i.cast::<usize>())).eval()?;
    assert_error(wrong.to_vec(), ErrorKind::Fault, "has 4 elements, where 3 are expected");
    assert_eq!(x.map(|_| (7u8, true)).eval()?.to_vec()?, [(7, true); 3]);
    Ok(())
}

#[test]
fn a_value_from_another_closure_is_refused() -> Result<()> {
    let x = iota(&gpu(), 3)?;
    let mut kept = None;
    let first = x.map(|v| *kept.insert(v));
    assert_error(x.map(|v| v + kept.unwrap()).eval(), ErrorKind::Build, "from another kernel");
    assert_eq!(first.eval()?.to_vec()?, [0, 1, 2]);
    Ok(())
}

#[test]
fn lengths_that_disagree_are_an_error_with_both() -> Result<()> {
    let gpu = gpu();
    let (x, mut y) = (iota(&gpu, 3)?, iota(&gpu, 4)?);
    let error = assert_error(((&x + &y) * 2).rev().eval(), ErrorKind::Argument, "3 and 4 elements");
    assert_eq!(error.line().map(|at| at.file()), Some(file!()));
    assert_error(y.zip_with(&x, |a, b| a + b).eval(), ErrorKind::Argument, "4 and 3 elements");
    assert_error(
        (&x + 1).eval_into(&mut y),
        ErrorKind::Argument,
        "writes 3 elements, but the output array has 4",
    );
    assert_error(y.update(|_| &x + 1), ErrorKind::Argument, "3 and 4 elements");
    assert_error((&x + &iota(&Device::simulator(), 3)?).eval(), ErrorKind::Argument, "another `Device`");
    assert_error(gpu.from_fn(usize::MAX, |i| i).eval(), ErrorKind::OutOfMemory, "fit no device");
    assert_eq!(gpu.counts().launches, 0);
    Ok(())
}

#[test]
fn a_division_by_zero_names_its_own_line() -> Result<()> {
    let x = iota(&gpu(), 3)?;
    let failures = [
        ((6 / &x).eval()?, line!()),
        ((6 / &x).eval()?, line!()),
        (x.map(|x| 6 % x).eval()?, line!()),
        ((&x / 0).eval()?, line!()),
    ];
    for (array, line) in failures {
        let at = assert_error(array.to_vec(), ErrorKind::Fault, "division by zero").line().unwrap();
        assert_eq!((at.file(), at.line()), (file!(), line));
    }
    assert_eq!(x.map(|x| x.eq(0).select(0, 6 / x)).eval()?.to_vec()?, [0, 6, 3]);
    Ok(())
}

#[test]
fn new_scalars_and_lengths_compile_a_handful_of_kernels() -> Result<()> {
    let gpu = gpu();
    let x = iota(&gpu, 1000)?;
    for k in 0..1000 {
        let y = (x.slice(..k as usize)? * k + 7).eval()?;
        assert_eq!(y.to_vec()?.pop(), k.checked_sub(1).map(|last| last * k + 7));
    }
    assert_eq!(gpu.counts().kernels, 1);
    for k in 0..1000 {
        let y = x.slice(..k as usize % 9)?.map(|x| (x * k + 5) / (k + 1) + x.min(5)).eval()?;
        assert_eq!(y.to_vec()?, (0..k % 9).map(|x| (x * k + 5) / (k + 1) + x.min(5)).collect::<Vec<_>>());
    }
    // Multiplying by 0 or 1 and dividing by a power of two are simplified, so they have their own.
    assert!(gpu.counts().kernels <= 7, "{:?}", gpu.counts());
    Ok(())
}

#[test]
fn only_a_constant_that_varies_costs_a_second_kernel() -> Result<()> {
    let gpu = gpu();
    let x = gpu.upload(&[1.0f32])?;
    let line =
        |a: f32, b: f32| -> Result<_> { Ok((x.map(|x| x * a + b).eval()?.to_vec()?[0], gpu.counts().kernels)) };
    let found =
        [line(2.0, 2.0)?, line(2.0, 2.0)?, line(3.0, 2.0)?, line(4.0, 2.0)?, line(4.0, 1.0)?, line(2.0, 7.0)?];
    assert_eq!(found, [(4.0, 1), (4.0, 1), (5.0, 2), (6.0, 2), (5.0, 3), (9.0, 3)]);
    Ok(())
}

#[test]
fn more_varying_constants_than_parameters_stay_right() -> Result<()> {
    let x = gpu().upload(&[0.0f32])?;
    for step in [1.0, 2.0, 3.0] {
        assert_eq!(x.map(|x| (0..600).fold(x, |sum, _| sum + step)).eval()?.to_vec()?, [600.0 * step]);
    }
    Ok(())
}

#[test]
fn slices_at_different_alignments_add_up() -> Result<()> {
    let x = gpu().from_fn(4100, |i| i.cast::<i32>()).eval()?;
    let sums = (x.slice(1..4098)? + x.slice(3..4100)?).eval()?;
    assert_eq!(sums.to_vec()?, (0..4097).map(|i| 2 * i + 4).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn an_update_is_in_place_where_that_is_right() -> Result<()> {
    let gpu = gpu();
    let (mut x, y) = (iota(&gpu, 3000)?, iota(&gpu, 3000)?);
    let before = gpu.counts();
    x.update(|x| x * 2 + x + y.rev())?;
    x.slice_mut(1..3)?.update(|x| x.map(|x| x + 1000))?;
    assert_eq!((gpu.counts().launches, gpu.counts().allocations), (2, before.allocations));
    assert_eq!(x.slice(..4)?.to_vec()?, [2999, 4001, 4003, 3005]);
    Ok(())
}

#[test]
fn an_update_that_rearranges_reads_only_old_elements() -> Result<()> {
    let gpu = gpu();
    let updated = |f: for<'a> fn(View<'a, u32>) -> Delayed<'a, u32>| {
        let mut x = iota(&gpu, 3000)?;
        x.update(f)?;
        x.to_vec()
    };
    assert_eq!(updated(|x| x + x.rev())?, [2999; 3000]);
    assert_eq!(
        updated(|x| {
            let shared = x + 1;
            &shared + (&shared).rev()
        })?,
        [3001; 3000]
    );
    assert_eq!(updated(|x| x + x.gather(2999 - x))?, [2999; 3000]);
    assert_eq!(updated(|x| x + x.slice(2999..).unwrap().gather(x * 0))?, (2999..5999).collect::<Vec<_>>());
    assert_eq!(updated(|x| x.with(x).map(|v, all| all.last() - v))?, (0..3000).rev().collect::<Vec<_>>());
    Ok(())
}

#[test]
fn shared_parts_are_worked_out_once() -> Result<()> {
    let x = gpu().upload(&[1u32, 2, 3])?;
    let rounds = (0..64).fold(x.delayed(), |v, _| (&v * 3) ^ (&v >> 5));
    assert_eq!(rounds.eval()?.to_vec()?, [4085038086, 1060994290, 3723350514]);
    let traced = x.map(|v| (0..64).fold(v, |v, _| (v * 3) ^ (v >> 5)));
    assert_eq!(traced.eval()?.to_vec()?, [4085038086, 1060994290, 3723350514]);
    Ok(())
}

#[test]
fn an_expression_too_large_for_a_kernel_names_eval() -> Result<()> {
    let gpu = gpu();
    let arrays = (0..5000u32).map(|j| gpu.upload(&[j; 2])).collect::<Result<Vec<_>>>()?;
    let sum = |count: usize| arrays[1..count].iter().fold(arrays[0].delayed(), |sum, array| sum + array).eval();
    assert_eq!(sum(400)?.to_vec()?, [79800; 2]);
    for count in [900, 5000] {
        assert_error(sum(count), ErrorKind::Build, "call `eval` on a part");
    }
    let longest = (0..1000).fold(arrays[7].delayed(), |v, _| !v);
    assert_eq!(longest.eval()?.to_vec()?, [7; 2]);
    Ok(())
}

#[test]
fn a_length_on_the_device_needs_no_wait() -> Result<()> {
    let gpu = gpu();
    let x = gpu.upload(&[1u32, 2, 3, 0, 0])?.with_len_on_device(gpu.scalar(3)?)?;
    let indices = gpu.upload(&[2u8, 0])?;
    // A capture refuses every call that waits.
    let (graph, (y, picked)) = gpu.capture(|| {
        let y = (60 / &x + x.rev()).eval()?;
        Ok(((&y - &x).eval()?, y.rev().gather(&indices).eval()?))
    })?;
    graph.launch()?;
    assert_eq!((y.len(), y.capacity(), y.to_vec()?, picked.to_vec()?), (3, 5, vec![62, 30, 18], vec![63, 21]));
    assert_error(
        x.gather(&indices + 1).eval()?.to_vec(),
        ErrorKind::Fault,
        "index 3 is out of range for an array of 3",
    );
    Ok(())
}

#[test]
fn every_consumer_sees_a_length_on_the_device() -> Result<()> {
    let gpu = gpu();
    let mut x = iota(&gpu, 9)?.with_len_on_device(gpu.scalar(3)?)?;
    let mut three = iota(&gpu, 3)?;
    assert_eq!((x.rev() + &three).eval()?.to_vec()?, [2; 3]);
    assert_error((&x + &iota(&gpu, 9)?).eval(), ErrorKind::Argument, "3 and 9 elements");
    let reverse = Kernel::new("reverse", |xs: DynPull<Exp<u32>>| xs.rev())?;
    assert_eq!(gpu.run(&reverse, &x)?.to_vec()?, [2, 1, 0]);
    x.update(|x| x + 5)?;
    (&x * 2).eval_into(&mut three)?;
    assert_eq!(three.to_vec()?, [10, 12, 14]);
    assert_error(x.slice(..4), ErrorKind::Argument, "of 3 elements");
    assert_eq!(iota(&gpu, 2)?.with_len_on_device(gpu.scalar(7)?)?.rev().eval()?.to_vec()?, [1, 0]);

    let failed = (1 / &gpu.zeros::<usize>(1)?).eval()?.into_scalar()?;
    let spoiled = three.with_len_on_device(failed)?;
    assert_eq!(spoiled.len(), 0);
    assert_error(gpu.check(), ErrorKind::Fault, "division by zero");
    assert_error(spoiled.try_len(), ErrorKind::Fault, "division by zero");
    assert_error(gpu.run(&reverse, &spoiled), ErrorKind::Fault, "division by zero");
    Ok(())
}
