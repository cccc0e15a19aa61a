//! NaN, infinities, zeros, ties and rounding in the collectives of a block.

use obsidian_gpu::Primitive;
use obsidian_gpu::prelude::*;

use crate::support::*;

/// Long arrays are slow to simulate, so they run in fewer modes.
fn few_modes() -> impl Iterator<Item = Options> {
    [Options::new(), Options::new().plain(), Options::new().width(48), Options::new().width(64)].into_iter()
}

fn argsort<T: Number + Primitive>(modes: impl Iterator<Item = Options>, keys: &[T]) -> Result<Vec<u32>> {
    on_block_in(modes, keys, |b, xs| b.sort_by_key(xs.enumerate(), |x| x.1).map(|x| x.0.cast::<u32>()))
}

#[test]
fn nans_of_either_sign_sort_last_and_keep_their_bits() -> Result<()> {
    let mut keys = table(200, |i| i as f32);
    for (i, bits) in [(3, 0xffc0_0000), (70, 0x7fc0_0000), (150, 0xffc0_0000)] {
        keys[i] = f32::from_bits(bits);
    }
    let order: Vec<_> = (0..200).filter(|i| ![3, 70, 150].contains(i)).chain([3, 70, 150]).collect();
    assert_eq!(argsort(few_modes(), &keys)?, order);
    let sorted = on_block_in(few_modes(), &keys, |b, xs| b.sort(xs).map(Exp::to_bits))?;
    assert_eq!(sorted, table(200, |i| keys[order[i as usize] as usize].to_bits()));
    Ok(())
}

#[test]
fn the_two_zeros_tie_and_keep_their_signs() -> Result<()> {
    let keys = [0.0f32, -0.0, 1.0, -0.0, 0.0, -1.0];
    assert_eq!(argsort(modes(), &keys)?, [5, 0, 1, 3, 4, 2]);
    let sorted = on_block(&keys, |b, xs| b.sort(xs).map(Exp::to_bits))?;
    assert_eq!(sorted, [-1.0, 0.0, -0.0, -0.0, 0.0, 1.0].map(f32::to_bits));
    Ok(())
}

#[test]
fn extremes_give_the_first_nan_but_the_scalar_max_skips_it() -> Result<()> {
    let input = [2.0, f32::NAN, 7.0, f32::NAN];
    assert_eq!(on_block(&input, |b, xs| (b.max(xs).is_nan(), b.argmax(xs), b.argmin(xs)))?, [(true, 1, 1)]);
    assert_eq!(on_block(&input, |b, xs| b.scan(xs, |x, y| x.max(y)))?, [2.0, 2.0, 7.0, 7.0]);
    Ok(())
}

#[test]
fn no_finite_float_serves_as_an_identity() -> Result<()> {
    assert_eq!(on_block(&[f32::INFINITY; 10], |b, xs| (b.min(xs), b.argmin(xs)))?, [(f32::INFINITY, 0)]);
    assert_eq!(on_block(&[f32::NEG_INFINITY], |b, xs| (b.max(xs), b.argmax(xs)))?, [(f32::NEG_INFINITY, 0)]);
    Ok(())
}

#[test]
fn padding_does_not_come_out_of_a_sort_when_it_ties() -> Result<()> {
    assert_eq!(argsort(modes(), &[i32::MAX, 5, i32::MAX, -3, 0])?, [3, 4, 1, 0, 2]);
    Ok(())
}

#[test]
fn a_softmax_survives_threads_that_see_only_minus_infinity() -> Result<()> {
    let row = [vec![f32::NEG_INFINITY; 2998], vec![0.0, 3f32.ln()]].concat();
    let found = on_block_in(few_modes(), &row, |b, xs| {
        let top = b.max(xs);
        let weights = xs.map(move |x| (x - top).exp());
        let total = b.sum(weights);
        weights.map(move |weight| weight / total)
    })?;
    assert_eq!(found[..2998], [0.0; 2998]);
    assert!((found[2998] - 0.25).abs() < 1e-6 && (found[2999] - 0.75).abs() < 1e-6, "{:?}", &found[2998..]);
    Ok(())
}

#[test]
fn a_long_scan_and_reduction_do_not_swap_their_operands() -> Result<()> {
    type Pair = (Exp<u32>, Exp<u32>);
    let combine = |(a, b): Pair, (c, d): Pair| (a * c, b * c + d);
    let found = on_block_in(few_modes(), &table(5000, |i| (3u32, i + 1)), |b, xs| {
        b.scan(xs, combine).chain(Pull::once(b.reduce(xs, combine)))
    })?;
    assert_eq!(found[..4], [(3, 1), (9, 5), (27, 18), (81, 58)]);
    assert_eq!(found[127], (2324068865, 669309760));
    assert_eq!(found[4999..], [(565473185, 3645327860); 2]);
    Ok(())
}

#[test]
fn lanes_past_the_end_divide_by_nothing() -> Result<()> {
    let found = on_grid_in(few_modes(), &table(1000, |i| i % 7 + 1), |ds| {
        ds.map(|d| 840 / d).chunks(1024).per_block(|b, xs| (b.sum(xs), b.scan(xs, |x, y| x + y).last()))
    })?;
    assert_eq!(found, [(311_334, 311_334)]);
    Ok(())
}

#[test]
fn a_float_scan_steps_down_by_no_more_than_a_rounding() -> Result<()> {
    let large = (1 << 24) as f32;
    let input = [large, 1.0, 1.0, 0.0];
    for (found, exact) in
        on_block(&input, |b, xs| b.scan(xs, |x, y| x + y))?.into_iter().zip([0.0, 1.0, 2.0, 2.0])
    {
        assert!((found - large - exact).abs() <= 2.0, "{found}");
    }
    let by_thread = on_block(&input, |_, xs| xs.chunks_exact(4).per_thread(|t, xs| t.scan(xs, |x, y| x + y)))?;
    assert_eq!(by_thread, [large; 4]);
    Ok(())
}

#[test]
fn halves_are_summed_as_singles_and_rounded_once() -> Result<()> {
    let found = on_block_in(few_modes(), &[f16::ONE; 5000], |b, xs| {
        b.scan(xs.map(Exp::cast::<f32>), |x, y| x + y).map(Exp::cast::<f16>).chain(Pull::once(b.sum(xs)))
    })?;
    assert_eq!(
        [2047, 2048, 2050, 4999, 5000].map(|i| found[i].to_f32()),
        [2048.0, 2048.0, 2052.0, 5000.0, 5000.0]
    );
    Ok(())
}
