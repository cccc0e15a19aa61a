//! Scatters.

use std::fmt::Debug;

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::*;

/// Random places below `len`, and what folding each element into its place gives.
fn scattered<T: Copy>(elements: &[T], len: usize, initial: T, f: impl Fn(T, T) -> T) -> (Vec<u32>, Vec<T>) {
    let places: Vec<_> = random::<u32>(elements.len()).into_iter().map(|place| place % len as u32).collect();
    let mut results = vec![initial; len];
    places
        .iter()
        .zip(elements)
        .for_each(|(&place, &x)| results[place as usize] = f(results[place as usize], x));
    (places, results)
}

/// How many elements go to how many places.
const SIZES: [(usize, usize); 5] = [(0, 0), (0, 3), (9000, 1), (5000, 4096), (5000, 4097)];

#[test]
fn the_last_element_wins_whole_on_every_schedule() -> Result<()> {
    fn check<T: Element + PartialEq + Debug>(gpu: &Device, host: &[T], len: usize, fill: T) -> Result<()> {
        let (places, expected) = scattered(host, len, fill, |_, x| x);
        assert_same(gpu.upload(host)?.scatter(&gpu.upload(&places)?, len, fill), &expected);
        Ok(())
    }
    for gpu in schedules() {
        for (count, len) in SIZES {
            check(&gpu, &Mixed::many(count), len, Mixed::many(1)[0])?;
        }
    }
    check(&gpu(), &random::<Wide>(100), 50, [7; 48])
}

#[test]
fn integers_add_and_compare() -> Result<()> {
    fn check<T: Integer + Ord>(gpu: &Device, host: &[T], len: usize, add: fn(T, T) -> T) -> Result<()> {
        let (places, sums) = scattered(host, len, T::ZERO, add);
        let (x, places) = (gpu.upload(host)?, gpu.upload(&places)?);
        assert_same(x.scatter_add(&places, len), &sums);
        assert_same(x.scatter_min(&places, len, T::ONE), &scattered(host, len, T::ONE, Ord::min).1);
        assert_same(x.scatter_max(&places, len, T::ONE), &scattered(host, len, T::ONE, Ord::max).1);
        Ok(())
    }
    let gpu = gpu();
    for (count, len) in SIZES {
        check(&gpu, &random(count), len, i16::wrapping_add)?;
    }
    check(&gpu, &random(100), 50, u8::wrapping_add)?;
    check(&gpu, &random(100), 50, i64::wrapping_add)
}

#[test]
fn floats_compare_with_nan_first_and_add_exactly() -> Result<()> {
    let gpu = gpu();
    let x = gpu.upload(&[0.0, -0.0, -2.0, -1e30, 1e30, 5.0, -f32::NAN])?;
    let places = gpu.upload(&[0u8, 0, 1, 1, 1, 2, 2])?;
    let shown = |found: Array<f32>| found.to_vec().map(|found| format!("{found:?}"));
    assert_eq!(shown(x.scatter_min(&places, 4, f32::INFINITY)?)?, "[-0.0, -1e30, NaN, inf]");
    assert_eq!(shown(x.scatter_max(&places, 4, -7.0)?)?, "[0.0, 1e30, NaN, -7.0]");
    assert_eq!(shown(x.scatter_add(&places, 4)?)?, "[0.0, -2.0, NaN, 0.0]");
    Ok(())
}

#[test]
fn an_index_out_of_range_fails_the_launch_at_the_callers_line() -> Result<()> {
    let gpu = gpu();
    let x = gpu.upload(&[0, 0])?;
    for (places, len, text) in [([0, 3], 3, "3"), ([-1, 0], 5000, "5000"), ([0, 0], 0, "0")] {
        let places = gpu.upload(&places)?;
        for result in [x.scatter(&places, len, 0), x.scatter_add(&places, len), x.scatter_max(&places, len, 0)]
        {
            let error = assert_error(result?.to_vec(), ErrorKind::Fault, text);
            assert!(error.to_string().contains(file!()), "{error}");
        }
    }
    assert_error(x.scatter(&gpu.zeros::<u32>(3)?, 9, 0), ErrorKind::Argument, "3 and 2");
    assert_same(x.scatter(&x, 2, 9), &[0, 9]);
    Ok(())
}

#[test]
fn a_length_on_the_device_hides_what_lies_past_it() -> Result<()> {
    let pairs = prefix(&gpu(), &[(2u32, 5), (0, 6), (2, 7), (99, 8)], 3)?;
    let (places, x) = (pairs.map(|pair| pair.0), pairs.map(|pair| pair.1));
    assert_same((&x).scatter(&places, 3, -1), &[6, -1, 7]);
    assert_same(x.scatter_add(places, 3), &[6, 0, 12]);
    Ok(())
}
