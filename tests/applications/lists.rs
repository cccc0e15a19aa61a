//! `flat_map` and `group_sums`.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::*;

fn pairs(x: &Array<(u32, usize)>, capacity: usize) -> Result<Array<(u32, usize)>> {
    x.flat_map(capacity, |(_, count)| count, |(name, _), k| (name, k))
}

#[test]
fn flat_map_keeps_the_order_whatever_the_counts() -> Result<()> {
    let gpu = gpu();
    let few = random::<u8>(2500).into_iter().map(|count| usize::from(count % 4)).collect();
    let lopsided = [vec![0; 2100], vec![5000], vec![0; 9], vec![1]].concat();
    // The first tile has too many sources to mark.
    let sparse = [vec![3], vec![0; 33_000], vec![2046, 0, 7]].concat();
    let short = [(vec![], 0), (vec![0], 3), (vec![2048], 0), (vec![2047, 2], 5000)];
    for (counts, spare) in short.into_iter().chain([(few, 1), (lopsided, 0), (sparse, 0)]) {
        let xs: Vec<(u32, usize)> = random(counts.len()).into_iter().zip(counts).collect();
        let expected: Vec<_> =
            xs.iter().flat_map(|&(name, count)| (0..count).map(move |k| (name, k))).collect();
        assert_same(pairs(&gpu.upload(&xs)?, expected.len() + spare), &expected);
    }
    Ok(())
}

#[test]
fn flat_map_takes_and_gives_a_length_on_the_device() -> Result<()> {
    let gpu = gpu();
    let mut x = gpu.zeros::<usize>(3)?;
    // The division would fail on anything but a real element.
    let (graph, y) = gpu.capture(|| x.filter(|x| x.ne(0))?.flat_map(9, |x| 6 / x, |x, k| 6 / x + k))?;
    for (xs, expected) in [([3, 0, 2], &[2, 3, 3, 4, 5][..]), ([0, 6, 0], &[1]), ([0; 3], &[])] {
        x.copy_from_slice(&xs)?;
        graph.launch()?;
        assert_eq!(y.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn flat_map_past_its_capacity_fails() -> Result<()> {
    let gpu = gpu();
    for (counts, text) in [([3, 3], "6 elements, more than its capacity of 5"), ([usize::MAX, 2], "overflow")] {
        let results = pairs(&gpu.upload(&counts.map(|count| (0, count)))?, 5)?;
        assert_error(results.to_vec(), ErrorKind::Fault, text);
    }
    Ok(())
}

#[test]
fn group_sums_wrap_and_leave_out_rows_with_no_group() -> Result<()> {
    let gpu = gpu();
    // The sums of the last are too many for shared memory.
    for (len, groups) in [(0, 2), (9, 0), (5000, 7), (5000, 1500)] {
        let group = |n: u16| i32::from(n) % (groups as i32 + 2) - 1;
        let rows: Vec<_> =
            random::<(u16, [i64; 3])>(len).into_iter().map(|(n, values)| (group(n), values)).collect();
        let mut expected = vec![[0i64; 3]; groups];
        for &(group, values) in &rows {
            if let Some(sums) = expected.get_mut(group as usize) {
                *sums = std::array::from_fn(|k| sums[k].wrapping_add(values[k]));
            }
        }
        let longer = [&rows[..], &[(0, [1; 3])]].concat();
        assert_same(prefix(&gpu, &longer, len)?.group_sums(groups), &expected);
    }
    Ok(())
}
