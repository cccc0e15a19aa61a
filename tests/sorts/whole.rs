//! Whole arrays.

use crate::*;

#[test]
fn integers_sort_at_every_number_of_passes() -> Result<()> {
    let lens = [0, 1, 2, 31, 4095, 4096, 4097, 8192, 8193, 12_289, 16_384, 16_385];
    for (len, keys) in lens.into_iter().zip(Keys::ALL.into_iter().cycle()) {
        let xs = keys.draw(len);
        let mut x = GPU.upload(&xs)?;
        assert_same(&x.sorted()?.to_vec()?, &sorted(&xs), (keys, len));
        x.sort()?;
        assert_same(&x.to_vec()?, &sorted(&xs), (keys, len));
    }
    Ok(())
}

#[test]
fn floats_keep_their_bits_and_ties_keep_their_order() -> Result<()> {
    for keys in [Keys::Uniform, Keys::FewValued] {
        let xs = keys.floats(9001);
        let x = GPU.upload(&xs)?;
        assert_same(&bits(&x.sorted()?.to_vec()?), &bits(&sorted(&xs)), keys);
        assert_same(&x.argsort()?.to_vec()?, &ascending(&xs), keys);
    }
    Ok(())
}

fn sorts_both_ways<T: Number>(convert: fn(u32) -> T) -> Result<()> {
    let xs: Vec<_> = Keys::Uniform.draw(29).into_iter().cycle().take(32).map(convert).collect();
    let (x, show) = (GPU.upload(&xs)?, |xs: Vec<T>| format!("{xs:?}"));
    assert_eq!(show(x.sorted()?.to_vec()?), show(sorted(&xs)));
    assert_eq!(show(x.sorted_descending()?.to_vec()?), show(pick(&xs, &descending(&xs))));
    Ok(())
}

#[test]
fn every_size_and_kind_of_key_sorts_both_ways() -> Result<()> {
    sorts_both_ways(|key| key as i8)?;
    sorts_both_ways(|key| i64::from(key as i32) << 31)?;
    sorts_both_ways(|key| f16::from_bits(key as u16 | 0x7000))?;
    sorts_both_ways(|key| bf16::from_bits(key as u16))?;
    sorts_both_ways(|key| f64::from(f32::from_bits(key)))
}

#[test]
fn tuples_sort_from_their_first_field() -> Result<()> {
    let xs: Vec<_> = Keys::Uniform.draw(60).into_iter().map(|key| (key as i8 >> 6, key >> 8)).collect();
    let mut x = GPU.upload(&xs)?;
    assert_eq!(x.sorted()?.to_vec()?, sorted(&xs));
    // Too wide for one integer.
    let wide = x.sorted_by_key(|(a, b)| ((b % 3).cast::<f64>(), -a.cast::<i64>()))?;
    assert_eq!(wide.to_vec()?, pick(&xs, &order_by(&xs, |x, y| (x.1 % 3, -x.0).cmp(&(y.1 % 3, -y.0)))));
    x.sort_descending()?;
    assert_eq!(x.to_vec()?, pick(&xs, &descending(&xs)));
    Ok(())
}

#[test]
fn a_key_function_may_borrow_and_vary() -> Result<()> {
    let xs = Keys::Uniform.draw(50);
    for modulus in [3, 7, 10] {
        let mut x = GPU.upload(&xs)?;
        x.slice_mut(1..)?.sort_by_key(|x| x % modulus)?;
        let mut wanted = xs.clone();
        wanted[1..].sort_by_key(|x| x % modulus);
        assert_eq!(x.to_vec()?, wanted);
    }
    Ok(())
}

/// Wide elements have short tiles, so few of them make many passes.
#[test]
fn a_comparison_is_stable_and_sees_no_padding() -> Result<()> {
    let wide =
        |(i, key): (u64, u32)| std::array::from_fn(|field| if field == 0 { key as u64 % 9 + 1 } else { i });
    let xs: Vec<[u64; 16]> = (0..).zip(Keys::Uniform.draw(1300)).map(wide).collect();
    let found = GPU.upload(&xs)?.sorted_by(|x, y| (12 / x[0]).lt(12 / y[0]))?;
    assert_same(&found.to_vec()?, &pick(&xs, &order_by(&xs, |x, y| (12 / x[0]).cmp(&(12 / y[0])))), ());
    Ok(())
}

#[test]
fn a_comparison_that_is_no_order_does_no_harm() -> Result<()> {
    let xs: Vec<_> = (1..=1300u64).map(|i| [i; 16]).collect();
    let found = GPU.upload(&xs)?.sorted_by(|x, y| ((x[0] * 31 + y[0] * 17) % 3).eq(0))?.to_vec()?;
    assert!(found.len() == xs.len() && found.iter().all(|x| xs.contains(x)));
    Ok(())
}

#[test]
fn values_follow_their_keys() -> Result<()> {
    let (keys, values) = (Keys::Skewed.draw(5000), Keys::Descending.draw(5000));
    let (x, y) = (GPU.upload(&keys)?, GPU.upload(&values)?);
    let (found_keys, found_values) = x.sorted_with(&y)?;
    assert_same(&found_keys.to_vec()?, &sorted(&keys), "keys");
    assert_same(&found_values.to_vec()?, &pick(&values, &ascending(&keys)), "values");
    assert_error(x.sorted_with(y.slice(1..)?), ErrorKind::Argument, "5000 and 4999");
    Ok(())
}

#[test]
fn a_length_stays_on_the_device() -> Result<()> {
    let (gpu, xs) = (Device::auto()?, Keys::Uniform.draw(200));
    let x = gpu.upload(&xs)?;
    let (graph, (y, order)) = gpu.capture(|| {
        let odd = x.filter(|x| (x % 2).eq(1))?;
        // A zip waits, unless it can tell that both have one length.
        Ok((odd.sorted()?.zip_with(&odd, |y, _| y).eval()?, odd.argsort_descending()?))
    })?;
    graph.launch()?;
    let odd: Vec<_> = xs.into_iter().filter(|x| x % 2 == 1).collect();
    assert_eq!((y.to_vec()?, order.to_vec()?), (sorted(&odd), descending(&odd)));
    Ok(())
}

#[test]
fn merges_take_ties_from_the_left() -> Result<()> {
    let run =
        |len, side: u32| sorted(&Keys::Skewed.draw(len).iter().map(|x| x & !1 | side).collect::<Vec<_>>());
    for (left, right) in [(0, 0), (0, 5), (5, 0), (1, 9000), (4096, 4096), (7001, 3000)] {
        let (left, right) = (run(left, 1), run(right, 0));
        let (x, y, both) = (GPU.upload(&left)?, GPU.upload(&right)?, [left, right].concat());
        assert_same(&x.merge(&y)?.to_vec()?, &sorted(&both), both.len());
        let wanted = pick(&both, &order_by(&both, |x, y| (x / 2).cmp(&(y / 2))));
        assert_same(&x.merge_by(&y, |x, y| (x / 2).lt(y / 2))?.to_vec()?, &wanted, both.len());
    }
    Ok(())
}
