//! Floats, whose zeros and NaNs tie with other bits, and whose ranks crowd together.

use crate::*;

/// Shapes that real floats have, and that fill a few of a tile's bins.
fn crowds(len: usize) -> [Vec<f64>; 6] {
    let mut rng = ChaCha8Rng::seed_from_u64(len as u64);
    let special = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-45, -1e-45, 5e-324];
    let shapes: [&dyn Fn(usize, f64) -> f64; 6] = [
        &|_, x| x,
        &|_, x| x * f64::from(x > 0.0),
        &|i, x| if i % 1000 > 600 { f64::NEG_INFINITY } else { x },
        &|_, x| (x * 4.0).round() / 4.0,
        &|i, x| if i % 3 == 0 { special[(x.abs() * 9.0) as usize] } else { (x * 30.0).exp() },
        // Few ranks, most of them alike.
        &|_, x| 1.0 + (x.powi(20) * 3000.0).floor() * f64::from(f32::EPSILON),
    ];
    shapes.map(|shape| (0..len).map(|i| shape(i, rng.random_range(-1.0..1.0))).collect())
}

#[track_caller]
fn check_sorted<T: Number>(xs: &[T], len: usize, is_descending: bool) -> Result<()> {
    let (x, words) = (GPU.upload(xs)?, |xs: Vec<T>| xs.into_iter().map(T::to_word).collect::<Vec<_>>());
    let (found, order): (_, fn(&[T]) -> _) = match is_descending {
        false => (x.rows(len).sorted()?, ascending),
        true => (x.rows(len).sorted_descending()?, descending),
    };
    let wanted = xs.chunks(len).flat_map(|row| pick(row, &order(row))).collect();
    assert_same(&words(found.to_vec()?), &words(wanted), len);
    Ok(())
}

#[track_caller]
fn check_argsort<T: Number>(xs: &[T], len: usize) -> Result<()> {
    let wanted: Vec<_> = xs.chunks(len).flat_map(ascending).collect();
    assert_same(&GPU.upload(xs)?.rows(len).argsort()?.to_vec()?, &wanted, len);
    Ok(())
}

fn convert<T>(xs: &[f64], f: fn(f64) -> T) -> Vec<T> {
    xs.iter().copied().map(f).collect()
}

#[test]
fn crowded_tiles_keep_their_bits_and_the_order_of_ties() -> Result<()> {
    for len in [2049, 4096] {
        for xs in crowds(len) {
            check_sorted(&convert(&xs, |x| x as f32), len, len == 4096)?;
            check_argsort(&convert(&xs, bf16::from_f64), len)?;
        }
    }
    for xs in crowds(2 * 500) {
        check_sorted(&xs, 500, false)?;
        check_argsort(&convert(&xs, |x| x as f32), 500)?;
    }
    Ok(())
}

#[test]
fn crowded_integers_sort() -> Result<()> {
    let few_ranks = crowds(3001).map(|xs| convert(&xs, |x| (x.abs().powi(9) * 9000.0) as u16 as u32));
    few_ranks.iter().try_for_each(|xs| check_sorted(xs, 3001, false))
}

#[test]
fn the_floats_beside_the_zeros_and_the_nans_keep_their_bits() -> Result<()> {
    let edges = [0, 1, 0x007F_FFFF, 0x7F7F_FFFF, 0x7F80_0000, 0x7F80_0001, 0x7FC0_0000, 0x7FFF_FFFF];
    let xs: Vec<_> = edges.into_iter().flat_map(|bits| [bits, bits | 1 << 31]).map(f32::from_bits).collect();
    let xs = [xs.clone(), xs.into_iter().rev().collect()].concat();
    for is_descending in [false, true] {
        check_sorted(&xs, 32, is_descending)?;
        check_sorted(&xs.iter().map(|&x| f64::from(x)).collect::<Vec<_>>(), 32, is_descending)?;
    }
    Ok(())
}

#[test]
fn zeros_and_nans_of_long_rows_come_from_their_own_row() -> Result<()> {
    const LEN: usize = 16_385;
    let [.., special, _] = crowds(2 * LEN);
    check_sorted(&convert(&special, |x| x as f32), LEN, false)?;
    check_sorted(&special, LEN, true)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_sorts_floats_around_the_longest_row_whose_ranks_hold_places() -> Result<()> {
    for len in [(1 << 23) - 1, 1 << 23] {
        let [.., mut special, _] = crowds(len).map(|xs| convert(&xs, |x| x as f32));
        (special[0], special[len - 1]) = (-f32::NAN, -0.0);
        [false, true].into_iter().try_for_each(|is_descending| check_sorted(&special, len, is_descending))?;
    }
    Ok(())
}
