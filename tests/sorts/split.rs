//! Rows that are long enough to be split into buckets.

use obsidian_gpu::Knob;

use crate::*;

/// The shortest such row.
const LEN: usize = 16_385;

#[track_caller]
fn check_rows(gpu: &Device, keys: Keys, count: usize, len: usize) -> Result<()> {
    let xs = keys.draw(count * len);
    let wanted: Vec<_> = xs.chunks(len).flat_map(sorted).collect();
    assert_same(&gpu.upload(&xs)?.rows(len).sorted()?.to_vec()?, &wanted, (keys, count, len));
    Ok(())
}

#[track_caller]
fn check_pairs(gpu: &Device, keys: Keys, len: usize) -> Result<()> {
    let (xs, values) = (keys.draw(len), Keys::Descending.draw(len));
    let (found_keys, found_values) = gpu.upload(&xs)?.sorted_with(&gpu.upload(&values)?)?;
    assert_same(&found_keys.to_vec()?, &sorted(&xs), (keys, len));
    assert_same(&found_values.to_vec()?, &pick(&values, &ascending(&xs)), (keys, len));
    Ok(())
}

#[test]
fn every_kind_of_keys_sorts_with_and_without_values() -> Result<()> {
    for keys in Keys::ALL {
        check_rows(&GPU, keys, 1, LEN)?;
        check_pairs(&GPU, keys, LEN)?;
    }
    Ok(())
}

#[test]
fn wide_floats_keep_their_bits_and_count_from_their_own_row() -> Result<()> {
    let xs: Vec<_> = Keys::Uniform.floats(2 * LEN).into_iter().map(f64::from).collect();
    let (values, indices) = GPU.upload(&xs)?.rows(LEN).top_k(LEN)?;
    assert_same(&indices.to_vec()?, &xs.chunks(LEN).flat_map(descending).collect::<Vec<_>>(), "indices");
    let wanted: Vec<_> = xs.chunks(LEN).flat_map(|row| pick(row, &descending(row))).map(f64::to_bits).collect();
    assert_same(&values.to_vec()?.into_iter().map(f64::to_bits).collect::<Vec<_>>(), &wanted, "values");
    Ok(())
}

#[test]
fn several_levels_and_buckets_that_overflow_change_no_result() -> Result<()> {
    let gpu = Device::auto()?;
    Knob::SplitWays.set(&gpu, 4)?;
    check_rows(&gpu, Keys::Skewed, 2, LEN)?;
    check_pairs(&gpu, Keys::FewValued, LEN)?;
    Knob::BucketFill.set(&gpu, 250)?;
    check_rows(&gpu, Keys::FewValued, 1, 20_000)?;
    check_pairs(&gpu, Keys::Uniform, 20_000)
}

#[test]
fn a_length_on_the_device_can_be_any_part_of_the_room() -> Result<()> {
    let (gpu, xs) = (Device::auto()?, Keys::Uniform.draw(LEN));
    Knob::SplitWays.set(&gpu, 4)?;
    let x = gpu.upload(&xs)?;
    for limit in [0, 1 << 20, 3 << 30] {
        let (graph, (keys, values)) = gpu.capture(|| {
            let kept = x.with(limit).map(|x, limit| x.lt(limit));
            let kept = x.compress(kept)?;
            kept.sorted_with(kept.map(|x| !x))
        })?;
        graph.launch()?;
        let wanted = sorted(&xs.iter().copied().filter(|&x| x < limit).collect::<Vec<_>>());
        assert_same(&keys.to_vec()?, &wanted, limit);
        assert_same(&values.to_vec()?, &wanted.iter().map(|x| !x).collect::<Vec<_>>(), limit);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_sorts_agree_with_std_around_each_number_of_levels() -> Result<()> {
    let gpu = Device::cuda(0)?;
    for keys in Keys::ALL {
        for len in [1_253_000, 1_253_100, 3_000_001] {
            check_rows(&gpu, keys, 1, len)?;
            check_pairs(&gpu, keys, len)?;
        }
    }
    // Three levels. The multiplier is odd, so the keys are distinct, and its inverse finds each one's index.
    let len = 400_000_000;
    let y = gpu.from_fn(len, |i| i.cast::<u32>() * 0x9E37_79B9).sorted()?;
    assert!(y.slice(..len - 1)?.lt(y.slice(1..)?).all(|rises| rises)?.get()?);
    assert!(y.all(|key| (key * 0x144C_BC89).lt(len as u32))?.get()?);
    Ok(())
}
