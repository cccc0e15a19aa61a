//! Binary search.

use obsidian_gpu::prelude::*;

use crate::support::*;

#[test]
fn both_sides_match_rust() -> Result<()> {
    let (gpu, needles) = (gpu(), (-128..=127).collect::<Vec<i8>>());
    for len in [0, 1, 2, 3, 255, 256, 3000] {
        let mut host = random::<i8>(len + 1);
        host.sort_unstable();
        let (all, host, x) = (gpu.upload(&host)?, &host[1..], gpu.upload(&needles)?);
        let (left, right): (Vec<_>, Vec<_>) =
            needles.iter().map(|n| (host.partition_point(|x| x < n), host.partition_point(|x| x <= n))).unzip();
        assert_same(all.slice(1..)?.search_sorted(&x, Side::Left), &left);
        assert_same(all.slice(1..)?.search_sorted(&x, Side::Right), &right);
    }
    Ok(())
}

#[test]
fn the_two_zeros_tie_and_nans_come_last() -> Result<()> {
    let x = gpu().upload(&[f32::NEG_INFINITY, 0.0, -0.0, f32::INFINITY, -f32::NAN, f32::NAN])?;
    assert_same(x.search_sorted(&x, Side::Left), &[0, 1, 1, 3, 4, 4]);
    assert_same(x.search_sorted(&x, Side::Right), &[1, 3, 3, 4, 6, 6]);
    Ok(())
}

#[test]
fn needles_fuse_and_keep_their_length_on_the_device() -> Result<()> {
    let gpu = gpu();
    let (sorted, x) = (gpu.upload(&[2, 4, 6])?, prefix(&gpu, &[1, 4, 0], 2)?);
    assert_same(sorted.search_sorted(12 / &x, Side::Left), &[3, 1]);
    assert_same(sorted.search_sorted(&gpu.zeros(0)?, Side::Left), &[]);
    Ok(())
}

#[test]
fn an_unsorted_array_gives_indices_in_range() -> Result<()> {
    let x = gpu().upload(&random::<u32>(1000))?;
    assert!(x.search_sorted(&x, Side::Right)?.max()?.get()? <= 1000);
    Ok(())
}
