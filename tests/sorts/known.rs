//! Inputs on which other GPU libraries have gone wrong.

use crate::*;

#[test]
fn there_can_be_more_rows_than_a_grid_is_high() -> Result<()> {
    let rows = |row: [u32; 3]| (0..70_000).flat_map(|r| row.map(|x| r + x)).collect::<Vec<_>>();
    assert_same(&GPU.upload(&rows([2, 0, 1]))?.rows(3).sorted()?.to_vec()?, &rows([0, 1, 2]), ());
    Ok(())
}

#[test]
fn a_row_can_be_longer_than_shared_memory() -> Result<()> {
    for (len, ends) in [(8193, [0, 2123, 4246, 6070]), (32_000, [0, 17_679, 3358, 14_321])] {
        let xs: Vec<_> = (0..len).map(|i| (7919 * i % len) as f32).collect();
        let order = GPU.upload(&xs)?.rows(len).argsort()?.to_vec()?;
        assert_eq!(pick(&order, &[0, 1, 2, len - 1]), ends);
    }
    Ok(())
}

#[test]
fn an_empty_array_sorts() -> Result<()> {
    let empty = GPU.upload::<f32>(&[])?;
    assert!(empty.sorted()?.to_vec()?.is_empty() && empty.argsort()?.to_vec()?.is_empty());
    assert!(empty.top_k(0)?.0.to_vec()?.is_empty());
    assert!(empty.segments(&GPU.upload(&[0u32, 0])?).sorted()?.to_vec()?.is_empty());
    Ok(())
}

#[test]
fn nans_of_either_sign_come_last_at_any_length() -> Result<()> {
    for len in [200, 4097] {
        let mut xs: Vec<_> = (0..len).map(|i| i as f32).collect();
        [xs[3], xs[70], xs[150]] = [0xFFC0_0000, 0x7FC0_0000, 0xFFC0_0000].map(f32::from_bits);
        let x = GPU.upload(&xs)?;
        let order = x.argsort()?.to_vec()?;
        assert_eq!((&order[..5], &order[len - 4..]), (&[0, 1, 2, 4, 5][..], &[len - 1, 3, 70, 150][..]));
        assert_same(&bits(&x.sorted()?.to_vec()?), &bits(&pick(&xs, &order)), len);
    }
    Ok(())
}

#[test]
fn the_two_zeros_tie() -> Result<()> {
    let x = GPU.upload(&[0.0f32, -0.0, 1.0, -0.0, 0.0, -1.0])?;
    assert_eq!(x.argsort()?.to_vec()?, [5, 0, 1, 3, 4, 2]);
    assert_eq!(bits(&x.sorted()?.to_vec()?), bits(&[-1.0, 0.0, -0.0, -0.0, 0.0, 1.0]));
    Ok(())
}

#[test]
fn top_k_puts_nans_first_and_ties_in_order() -> Result<()> {
    let top = |xs: &[f32], k| GPU.upload(xs)?.top_k(k)?.1.to_vec();
    assert_eq!(top(&[2.0, f32::NAN, 7.0, f32::NAN], 3)?, [1, 3, 2]);
    assert_eq!(top(&[4.0, 9.0, 4.0, 9.0, 1.0, 4.0], 4)?, [1, 3, 0, 2]);
    assert_eq!(top(&(0..5000).map(|i| (i % 10) as f32).collect::<Vec<_>>(), 3)?, [9, 19, 29]);
    Ok(())
}

#[test]
fn padding_does_not_tie_with_the_greatest_key() -> Result<()> {
    assert_eq!(GPU.upload(&[i32::MAX, 5, i32::MAX, -3, 0])?.argsort()?.to_vec()?, [3, 4, 1, 0, 2]);
    Ok(())
}

#[test]
fn values_can_be_large() -> Result<()> {
    let (keys, values): (Vec<_>, Vec<_>) = (0..1000u32).map(|i| (7 * i % 10, [i as f32; 96])).unzip();
    let found = GPU.upload(&keys)?.sorted_with(&GPU.upload(&values)?)?.1.to_vec()?;
    assert_eq!(pick(&found, &[0, 1, 100, 101, 999]), [0.0, 10.0, 3.0, 13.0, 997.0].map(|x| [x; 96]));
    Ok(())
}

#[test]
fn a_sort_of_many_segments_can_be_captured() -> Result<()> {
    let gpu = Device::auto()?;
    let (mut x, offsets) = (gpu.upload(&[2u32, 0, 1].repeat(600))?, gpu.from_fn(601, |i| i * 3).eval()?);
    let (graph, y) = gpu.capture(|| x.segments(&offsets).sorted())?;
    graph.launch()?;
    assert_eq!(y.to_vec()?, [0, 1, 2].repeat(600));
    x.copy_from_slice(&[5, 4, 3].repeat(600))?;
    graph.launch()?;
    assert_eq!(y.to_vec()?, [3, 4, 5].repeat(600));
    Ok(())
}

#[test]
fn a_graph_that_sorts_recovers_from_a_failure() -> Result<()> {
    let gpu = Device::auto()?;
    let (x, mut offsets) = (gpu.upload(&[2u32, 0, 1])?, gpu.upload(&[0, -1])?);
    let line = line!() + 1;
    let (graph, (y, top)) = gpu.capture(|| Ok((x.segments(&offsets).sorted()?, x.top_k(1)?.0)))?;
    assert_error(top.to_vec(), ErrorKind::Argument, "has not been written");
    graph.launch()?;
    assert_error(y.to_vec(), ErrorKind::Fault, "be negative");
    let blamed = y.to_vec().unwrap_err().line().unwrap();
    assert_eq!((blamed.file(), blamed.line()), (file!(), line));
    offsets.copy_from_slice(&[0, 3])?;
    graph.launch()?;
    assert_eq!((y.to_vec()?, top.to_vec()?), (vec![0, 1, 2], vec![2]));
    Ok(())
}

#[test]
fn there_may_be_no_rows_of_any_length() -> Result<()> {
    let none = Device::auto()?.zeros::<u32>(0)?;
    assert!(none.rows(usize::MAX).sorted()?.is_empty() && none.rows(usize::MAX).top_k(1)?.0.is_empty());
    Ok(())
}

fn check_lack_of_scratch(gpu: &Device) -> Result<()> {
    let len = gpu.info().memory_bytes / size_of::<u32>() * 3 / 5;
    let mut x = gpu.from_fn(len, |i| !i.cast::<u32>()).eval()?;
    assert_error(x.sort(), ErrorKind::OutOfMemory, "bytes");
    assert!(x.enumerate().all(|(i, x)| x.eq(!i.cast::<u32>()))?.get()?);
    assert_eq!(gpu.upload(&[1, 2])?.sum()?.get()?, 3);
    Ok(())
}

#[test]
fn a_sort_with_no_room_leaves_its_input() -> Result<()> {
    check_lack_of_scratch(&Device::simulator_with_memory(1 << 18))
}

#[test]
#[ignore = "needs a GPU to itself"]
fn gpu_sort_with_no_room_leaves_its_input() -> Result<()> {
    check_lack_of_scratch(&Device::cuda(0)?)
}
