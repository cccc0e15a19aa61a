//! Histograms. The reference for a bin is rational arithmetic.

use std::ops::Range;

use num_rational::BigRational;
use num_traits::ToPrimitive;
use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;
use rand::Rng;

use crate::support::*;

fn counts(bins: usize, keys: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut counts = vec![0; bins];
    keys.into_iter().filter(|&bin| bin < bins).for_each(|bin| counts[bin] += 1);
    counts
}

/// The first and last edges of `bins`, and some between.
fn some_edges(bins: usize) -> impl Iterator<Item = usize> {
    (0..=bins).step_by(bins.div_ceil(12)).chain([1, bins / 2, bins - 1, bins])
}

/// Checks the floats on both sides of some edges, and the special ones.
fn check_floats<T: Float + Into<f64>>(
    gpu: &Device,
    narrow: fn(f64) -> T,
    around: fn(T) -> [T; 3],
    range: Range<T>,
) -> Result<()> {
    let (lo, hi) = (exactly(range.start.into()), exactly(range.end.into()));
    for bins in [1, 2, 10, 151, 16_384, 20_000] {
        let width = (&hi - &lo) / exactly(bins as f64);
        let edges = some_edges(bins).map(|k| (&lo + &width * exactly(k as f64)).to_f64().unwrap());
        let specials = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let keys: Vec<_> = edges.chain(specials).map(narrow).flat_map(around).collect();
        let bin = |&key: &T| ((BigRational::from_float(key.into())? - &lo) / &width).floor().to_usize();
        let (x, mut expected) = (gpu.upload(&keys)?, counts(bins, keys.iter().filter_map(bin)));
        assert!(x.histogram(bins, range.clone())?.to_vec()? == expected, "{bins} bins over {range:?}");
        expected[bins - 1] += keys.iter().filter(|&&key| key == range.end).count();
        assert!(x.histogram(bins, range.start..=range.end)?.to_vec()? == expected, "{bins} bins to {range:?}");
    }
    Ok(())
}

#[test]
fn no_rounding_moves_a_float_across_an_edge() -> Result<()> {
    let gpu = gpu();
    let singles =
        [0.0..1.0, -1.0..1.0, 0.1..0.7, -1e-30..3.0, 1e7..1.000_001e7, 0.0..1e-43, f32::MIN..f32::MAX];
    for range in singles.into_iter().chain([-1e30..1e-45]) {
        check_floats(&gpu, |x| x as f32, |x| [x.next_down(), x, x.next_up()], range)?;
    }
    let doubles =
        [0.0..1.0, 0.1..0.7, -1e-300..3.0, 0.0..1e-321, f64::MIN..f64::MAX, 5e-324..1e308, -0.5..1e160];
    for range in doubles {
        check_floats(&gpu, |x| x, |x| [x.next_down(), x, x.next_up()], range)?;
    }
    let around = |x: f16| [u16::MAX, 0, 1].map(|step| f16::from_bits(x.to_bits().wrapping_add(step)));
    check_floats(&gpu, f16::from_f64, around, f16::NEG_ONE..f16::PI)
}

fn check_integers<T: Integer + Into<i128> + TryFrom<i128>>(gpu: &Device, first: T, last: T) -> Result<()> {
    let (lo, size) = (first.into(), last.into() - first.into() + 1);
    for bins in [1, 3, 100, 16_384, 20_000] {
        let near_edges =
            some_edges(bins).flat_map(|k| (-1..=1).map(move |step| k as i128 * size / bins as i128 + step));
        let keys: Vec<T> = near_edges.filter_map(|offset| (lo + offset).try_into().ok()).collect();
        let bin = |&key: &T| ((key.into() - lo) * bins as i128).div_euclid(size).try_into().ok();
        let found = gpu.upload(&keys)?.histogram(bins, first..=last)?.to_vec()?;
        assert!(found == counts(bins, keys.iter().filter_map(bin)), "{bins} bins over {first:?}..={last:?}");
    }
    Ok(())
}

#[test]
fn no_rounding_or_overflow_moves_an_integer_across_an_edge() -> Result<()> {
    let gpu = gpu();
    check_integers(&gpu, -100i8, 100)?;
    check_integers(&gpu, 7u32, 7)?;
    check_integers(&gpu, 5u32, u32::MAX - 9)?;
    check_integers(&gpu, i32::MIN, i32::MAX)?;
    check_integers(&gpu, -3i64, 1 << 60)?;
    check_integers(&gpu, i64::MIN, i64::MAX)?;
    check_integers(&gpu, 1u64, u64::MAX)
}

#[test]
fn bins_that_other_libraries_misplaced() -> Result<()> {
    let gpu = gpu();
    assert_same(gpu.from_fn(10, |i| i.cast::<i32>()).histogram(4, 0..10), &[3, 2, 3, 2]);
    let shorts = gpu.upload(&[-32768i16, -1, 0, 32766, 32767])?;
    assert_same(shorts.histogram(100, -32768..32767), &counts(100, [0, 49, 50, 99]));
    assert_same(gpu.from_fn(151, |i| i.cast::<f32>()).histogram(151, 0.0..151.0), &[1; 151]);
    assert_same(gpu.upload(&[0.999_999_94f32])?.histogram(10, -1.0..1.0), &counts(10, [9]));
    assert_same(gpu.upload(&[0u8, 255])?.histogram(256, ..), &counts(256, [0, 255]));
    Ok(())
}

#[test]
fn counts_match_rust_in_one_block_in_many_and_in_global_memory() -> Result<()> {
    for (number, gpu) in schedules().into_iter().enumerate() {
        let long = 8192 * gpu.info().processors;
        for len in [0, 1, 8192, 8193, long, 4 * long + 77].into_iter().take(if number == 0 { 6 } else { 4 }) {
            let host: Vec<_> = random::<u16>(len + 1).into_iter().map(|x| x >> (x % 16)).collect();
            let x = gpu.upload(&host)?;
            for (bins, start) in [(7, 0), (257, 1), (16_385, 0)] {
                let expected = counts(bins, host[start..start + len].iter().map(|&x| x.into()));
                assert_same(x.slice(start..start + len)?.histogram(bins, 0..bins as u16), &expected);
            }
        }
    }
    Ok(())
}

#[test]
fn a_length_on_the_device_hides_what_lies_past_it() -> Result<()> {
    let gpu = gpu();
    for (len, capacity, bins) in [(0, 9000, 2), (5, 9, 2), (4097, 9000, 2), (5, 9000, 20_000)] {
        let x = prefix(&gpu, &vec![1u32; capacity], len)?;
        assert_same((1 / &x - 1).histogram(bins, 0..9), &counts(bins, vec![0; len]));
    }
    Ok(())
}

#[test]
fn bins_that_cannot_be_made_are_refused() -> Result<()> {
    let gpu = gpu();
    let (x, n) = (gpu.upload(&[1.0f32])?, gpu.upload(&[1])?);
    assert_error(x.histogram(0, 0.0..1.0), ErrorKind::Argument, "0.0..1.0 into 0 bins");
    for (lo, hi) in [(1.0, 1.0), (2.0, 1.0), (0.0, f32::INFINITY), (f32::NAN, 1.0)] {
        assert_error(x.histogram(4, lo..hi), ErrorKind::Argument, &format!("{lo:?}..{hi:?}"));
    }
    assert_error(x.histogram(4, 0.0..), ErrorKind::Argument, "finite");
    let error = assert_error(n.histogram(4, 3..3), ErrorKind::Argument, "3..3");
    assert!(error.to_string().contains(file!()), "{error}");
    assert_error(n.histogram(usize::MAX, ..), ErrorKind::OutOfMemory, "");
    assert_error(n.weighted_histogram(&x, usize::MAX / 2, ..), ErrorKind::OutOfMemory, "");
    assert_error(n.weighted_histogram(&gpu.zeros::<u8>(2)?, 1, ..), ErrorKind::Argument, "1 and 2");
    assert_error(x.histogram_by_edges(&x), ErrorKind::Argument, "at least 2 edges, not 1");
    Ok(())
}

#[test]
fn edges_may_repeat_or_be_infinite() -> Result<()> {
    let gpu = gpu();
    let x = gpu.upload(&[f32::NEG_INFINITY, -0.0, 0.0, 1.0, 1.5, f32::INFINITY, f32::NAN])?;
    let edges = gpu.upload(&[f32::NEG_INFINITY, 0.0, 1.0, 1.0, f32::INFINITY])?;
    assert_same(x.histogram_by_edges(&edges), &[1, 2, 0, 2]);
    assert_same(x.histogram_by_edges(edges.slice(1..3)?), &[2]);
    Ok(())
}

#[test]
fn edges_match_rust_with_and_without_weights() -> Result<()> {
    let gpu = gpu();
    for (len, bins) in [(0, 3), (500, 1), (9000, 300), (500, 17_000)] {
        let (keys, mut edges) = (random::<i32>(len), random::<i32>(bins + 1));
        edges.sort_unstable();
        let bin = |&key: &i32| edges.partition_point(|&edge| edge <= key).wrapping_sub(1);
        let expected = counts(bins, keys.iter().map(bin));
        let (x, edges) = (gpu.upload(&keys)?, gpu.upload(&edges)?);
        assert_same(x.histogram_by_edges(&edges), &expected);
        let weighted: Vec<_> = expected.iter().map(|&count| -3 * count as i64).collect();
        assert_same(x.weighted_histogram_by_edges(x.map(|_| -3i64), &edges), &weighted);
    }
    Ok(())
}

#[test]
fn edges_that_decrease_fail_the_launch() -> Result<()> {
    let gpu = gpu();
    for (len, edges) in [(5, [0.0, 2.0, 1.0]), (0, [1.0, 0.0, 2.0]), (9000, [0.0, 1.0, f64::NAN])] {
        let (x, edges) = (gpu.zeros::<f64>(len)?, gpu.upload(&edges)?);
        assert_error(x.histogram_by_edges(&edges)?.to_vec(), ErrorKind::Fault, "must not decrease");
        assert_error(
            x.weighted_histogram_by_edges(&x, &edges)?.to_vec(),
            ErrorKind::Fault,
            "must not decrease",
        );
        assert_same(x.histogram(1, 0.0..1.0), &[len]);
    }
    Ok(())
}

#[test]
fn integer_weights_wrap() -> Result<()> {
    let (gpu, pairs) = (gpu(), random::<(u8, i8)>(9000));
    let mut expected = [0i8; 4];
    for &(key, weight) in &pairs {
        expected[usize::from(key / 64)] = weight.wrapping_add(expected[usize::from(key / 64)]);
    }
    let x = gpu.upload(&pairs)?;
    assert_same(x.map(|x| x.0).weighted_histogram(x.map(|x| x.1), 4, ..), &expected);
    Ok(())
}

/// Sums each group in a bin of its own.
fn sums<T: Float>(gpu: &Device, groups: &[Vec<T>]) -> Result<Vec<T>> {
    let keys: Vec<_> = groups.iter().enumerate().flat_map(|(bin, group)| vec![bin; group.len()]).collect();
    let weights = gpu.upload(&groups.concat())?;
    gpu.upload(&keys)?.weighted_histogram(&weights, groups.len(), 0..groups.len())?.to_vec()
}

/// Groups of random bits. Within one the exponents are near, so that roundings tie and digits cancel.
fn check_sums<T: Float + Into<f64>>(
    gpu: &Device,
    fraction: u32,
    from_bits: fn(u64) -> T,
    to_bits: fn(T) -> u64,
) -> Result<()> {
    let (mut rng, sign) = (rng(fraction as usize), 1u64 << (8 * size_of::<T>() - 1));
    let exponents = (sign >> fraction) - 1;
    let group = |number: usize| {
        let top = if number.is_multiple_of(8) { 2 } else { rng.random_range(0..exponents - 5) };
        let spread = [1, 3, 60, exponents][number % 4];
        let weight = |_| {
            let exponent = top.saturating_sub(rng.random_range(0..spread));
            from_bits(rng.random::<u64>() & (sign | ((1 << fraction) - 1)) | exponent << fraction)
        };
        (0..2 + number % 13).map(weight).collect::<Vec<_>>()
    };
    let groups: Vec<_> = (0..300).map(group).collect();
    for groups in [&groups[..40], &groups] {
        for (group, found) in groups.iter().zip(sums(gpu, groups)?) {
            let sum: BigRational = group.iter().map(|&weight| exactly(weight.into())).sum();
            let error = |x: T| BigRational::from_float(x.into()).map(|x| num_traits::abs(x - &sum));
            let (own, bits) = (error(found).unwrap(), to_bits(found));
            for other in [bits.wrapping_sub(1), bits + 1].map(from_bits).into_iter().filter_map(error) {
                assert!(own < other || own == other && bits % 2 == 0, "{group:?} is not {found:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn float_weights_are_added_exactly_and_rounded_to_nearest_even() -> Result<()> {
    let gpu = gpu();
    check_sums(&gpu, 7, |bits| bf16::from_bits(bits as u16), |x| x.to_bits().into())?;
    check_sums(&gpu, 10, |bits| f16::from_bits(bits as u16), |x| x.to_bits().into())?;
    check_sums(&gpu, 23, |bits| f32::from_bits(bits as u32), |x| x.to_bits().into())?;
    check_sums(&gpu, 52, f64::from_bits, f64::to_bits)
}

#[test]
fn float_weights_keep_nan_and_infinities_and_overflow_only_in_the_end() -> Result<()> {
    let (inf, max, big) = (f64::INFINITY, f64::MAX, 2f64.powi(53));
    let cases = [
        (vec![], 0.0),
        (vec![1.0, inf], inf),
        (vec![max, -inf, -inf], -inf),
        (vec![inf, -inf], f64::NAN),
        (vec![1.0, -f64::NAN], f64::NAN),
        (vec![-max, -max], -inf),
        (vec![max, max, -max], max),
        (vec![max, 5e-324, -max], 5e-324),
        (vec![big, 1.0], big),
        (vec![big, 1.0, 5e-324], big + 2.0),
        (vec![0.1; 10_000], 1000.0),
    ];
    let (groups, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    for gpu in schedules() {
        assert_eq!(format!("{:?}", sums(&gpu, &groups)?), format!("{expected:?}"));
    }
    Ok(())
}
