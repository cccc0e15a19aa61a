//! Rows and segments.

use itertools::Itertools;

use crate::*;

#[test]
fn rows_of_any_length_sort() -> Result<()> {
    let shapes = [
        (0, 5),
        (70, 1),
        (70, 7),
        (70, 8),
        (9, 33),
        (2, 1024),
        (2, 1025),
        (3, 4095),
        (2, 4096),
        (3, 4097),
        (2, 8196),
    ];
    for ((count, len), keys) in shapes.into_iter().zip(Keys::ALL.into_iter().cycle()) {
        let xs = keys.draw(count * len);
        let wanted: Vec<_> = xs.chunks(len).flat_map(sorted).collect();
        assert_same(&GPU.upload(&xs)?.rows(len).sorted()?.to_vec()?, &wanted, (keys, count, len));
    }
    Ok(())
}

#[test]
fn rows_give_their_own_indices() -> Result<()> {
    for len in [1, 6, 64, 4100] {
        let xs = Keys::Uniform.floats(3 * len);
        let wanted: Vec<_> = xs.chunks(len).flat_map(ascending).collect();
        assert_same(&GPU.upload(&xs)?.rows(len).argsort()?.to_vec()?, &wanted, len);
    }
    Ok(())
}

#[test]
fn padded_rows_of_a_delayed_array_sort() -> Result<()> {
    let x = GPU.upload(&[3u32, 1, 2, 0, 9, 8, 7])?;
    assert_eq!((&x * 2).rows_strided(3, 4).sorted()?.to_vec()?, [2, 4, 6, 14, 16, 18]);
    Ok(())
}

#[test]
fn row_lengths_share_kernels() -> Result<()> {
    let gpu = Device::auto()?;
    for len in 33..64 {
        let x = gpu.upload(&Keys::Uniform.draw(len))?;
        _ = (x.rows(len).sorted()?, x.rows(len).top_k(len / 8)?);
    }
    assert_eq!(gpu.counts().kernels, 2);
    Ok(())
}

#[track_caller]
fn check_top(xs: &[f32], len: usize, k: usize) -> Result<()> {
    let (values, indices) = GPU.upload(xs)?.rows(len).top_k(k)?;
    let wanted: Vec<_> = xs.chunks(len).map(|row| descending(row)[..k].to_vec()).collect();
    assert_same(&indices.to_vec()?, &wanted.concat(), (len, k));
    let wanted: Vec<_> = xs.chunks(len).zip(&wanted).flat_map(|(row, indices)| pick(row, indices)).collect();
    assert_same(&bits(&values.to_vec()?), &bits(&wanted), (len, k));
    Ok(())
}

#[test]
fn top_k_starts_the_descending_sort() -> Result<()> {
    for keys in Keys::ALL {
        for (len, k) in [(8, 0), (8, 2), (8, 8), (50, 1), (200, 32), (200, 33), (1000, 32), (8195, 20)] {
            check_top(&keys.floats(2 * len), len, k)?;
        }
    }
    check_top(&Keys::Uniform.floats(2 * 4100), 4100, 1025)
}

#[test]
fn top_k_copes_when_the_greatest_share_few_threads() -> Result<()> {
    let xs: Vec<_> = (0..1000).map(|i| (i % 256 * 1000 + i) as f32).collect();
    check_top(&xs, 1000, 32)?;
    let crowded: Vec<_> = (0..1000).map(|i| if i / 4 % 64 < 31 { i } else { 0 } as f32).collect();
    check_top(&crowded, 1000, 32)?;
    check_top(&[f32::NEG_INFINITY; 1000], 1000, 32)
}

#[test]
fn top_k_takes_wide_keys_and_refuses_too_many() -> Result<()> {
    let xs: Vec<_> = Keys::Skewed.draw(100).into_iter().map(|key| i64::from(key) << 32).collect();
    let x = GPU.upload(&xs)?;
    assert_eq!(x.top_k(5)?.1.to_vec()?, descending(&xs)[..5]);
    assert_eq!(GPU.upload(&[i64::MIN; 100])?.top_k(5)?.1.to_vec()?, [0, 1, 2, 3, 4]);
    assert_error(x.rows(10).top_k(11), ErrorKind::Argument, "top 11 of 10");
    Ok(())
}

/// The offsets of segments of these lengths, after 3 elements that are in none.
fn offsets(lens: &[u32]) -> Vec<u32> {
    (0..=lens.len()).map(|count| 3 + lens[..count].iter().sum::<u32>()).collect()
}

fn ranges(offsets: &[u32]) -> impl Iterator<Item = std::ops::Range<usize>> {
    offsets.iter().tuple_windows().map(|(&start, &end)| start as usize..end as usize)
}

#[test]
fn segments_of_every_size_sort_together() -> Result<()> {
    let offsets = offsets(&[0, 1, 32, 33, 0, 0, 256, 257, 4097, 5, 1024, 1025, 4096, 16_385, 2, 8193, 0]);
    let mut xs = Keys::Uniform.draw(offsets[offsets.len() - 1] as usize + 2);
    let found = GPU.upload(&xs)?.segments(&GPU.upload(&offsets)?).sorted()?;
    ranges(&offsets).for_each(|range| xs[range].sort_unstable());
    assert_same(&found.to_vec()?, &xs, ());
    Ok(())
}

#[test]
fn short_segments_sort_whatever_lies_between_them() -> Result<()> {
    // Each block has 128 segments. These reach each size of network, and the long ones crowd the last out.
    let blocks =
        [8, 9, 17, 32, 70, 300].into_iter().flat_map(|most| (0..128).map(move |i| i * 37 % (most + 1)));
    let offsets = offsets(&blocks.chain([5, 64, 65, 128, 129]).collect_vec());
    let xs = Keys::Uniform.floats(offsets[offsets.len() - 1] as usize + 2);
    let (x, ends, mut wanted) = (GPU.upload(&xs)?, GPU.upload(&offsets)?, xs.clone());
    ranges(&offsets).for_each(|range| wanted[range].sort_by(compare));
    assert_same(&bits(&x.segments(&ends).sorted()?.to_vec()?), &bits(&wanted), "sorted");
    let wanted: Vec<_> = ranges(&offsets).flat_map(|range| ascending(&xs[range])).collect();
    assert_same(&x.segments(&ends).argsort()?.to_vec()?[3..xs.len() - 2], &wanted, "argsort");
    Ok(())
}

#[test]
fn short_segments_sort_by_a_key_and_by_a_comparison() -> Result<()> {
    let (offsets, xs) = (offsets(&[9, 0, 1, 32, 20]), Keys::Uniform.draw(65));
    let (x, ends, mut wanted) = (GPU.upload(&xs)?, GPU.upload(&offsets)?, xs.clone());
    ranges(&offsets).for_each(|range| wanted[range].sort_by_key(|x| x % 3));
    assert_eq!(x.segments(&ends).sorted_by_key(|x| (x % 3).cast::<u8>())?.to_vec()?, wanted);
    assert_eq!(x.segments(&ends).sorted_by(|x, y| (x % 3).lt(y % 3))?.to_vec()?, wanted);
    Ok(())
}

#[test]
fn segments_give_their_own_indices() -> Result<()> {
    let offsets = offsets(&[40, 0, 2, 100, 7]);
    let xs = Keys::Uniform.floats(152);
    let (x, ends) = (GPU.upload(&xs)?, GPU.upload(&offsets.iter().map(|&end| i64::from(end)).collect_vec())?);
    let wanted: Vec<_> = ranges(&offsets).flat_map(|range| ascending(&xs[range])).collect();
    assert_eq!(x.segments(&ends).argsort()?.to_vec()?[3..], wanted);
    let top = |range| descending(&xs[range]).into_iter().chain([usize::MAX; 3]).take(3);
    assert_eq!(x.segments(&ends).top_k(3)?.1.to_vec()?, ranges(&offsets).flat_map(top).collect_vec());
    Ok(())
}

#[test]
fn bad_offsets_fail_the_launch() -> Result<()> {
    let gpu = Device::auto()?;
    let x = gpu.upload(&Keys::Uniform.draw(100))?;
    for (offsets, text) in [
        (&[0, 90, 0, 90, 0, 90, 0, 90][..], "must not decrease"),
        (&[0, 5, 2, 7], "see offsets 1 and 2"),
        (&[0, 101], "the last is 101, for 100 elements"),
        (&[-1, 4], "see offsets 0 and 1"),
        (&[-7], "the last is -7"),
    ] {
        let found = x.segments(&gpu.upload::<i32>(offsets)?).sorted()?;
        assert_error(found.to_vec(), ErrorKind::Fault, text);
    }
    assert_eq!(x.segments(&gpu.upload(&[100])?).sorted()?.to_vec()?, x.to_vec()?);
    Ok(())
}
