use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::reference::*;
use crate::support::*;

/// Rows, then columns: on both sides of a batch, of a thread's run, of a run of runs and of a block.
const SHAPES: [(usize, usize); 9] =
    [(1, 1), (300, 1), (1, 257), (7, 3), (9, 256), (64, 5), (65, 130), (4096, 2), (4097, 3)];

#[test]
fn an_operator_that_does_not_commute_keeps_its_order() -> Result<()> {
    let gpu = gpu();
    for (rows, count) in SHAPES {
        let (host, columns) = (affines(rows * count), Indices::columns(rows, count));
        let x = gpu.upload(&host)?;
        let expected = columns.each(&host, |column| running(column, compose)[rows - 1]);
        assert_same(x.columns(count).reduce(compose_exp), &expected);
        let expected = columns.placed(&host, host.clone(), |column| running(column, compose));
        assert_same(x.columns(count).scan(compose_exp), &expected);
    }
    Ok(())
}

#[test]
fn sums_and_positions_agree_with_std() -> Result<()> {
    let gpu = gpu();
    for (rows, count) in SHAPES {
        let (host, columns) = (few(rows * count), Indices::columns(rows, count));
        let x = gpu.upload(&host)?;
        assert_same(x.columns(count).sum(), &columns.each(&host, |column| column.iter().sum()));
        assert_same(x.columns(count).argmax(), &columns.each(&host, argmax));
    }
    Ok(())
}

#[test]
fn the_columns_of_strided_rows_leave_out_the_padding() -> Result<()> {
    let x = gpu().upload(&[1u32, 2, 0, 3, 4, 0, 6, 12])?;
    assert_same((12 / &x).rows_strided(2, 3).columns().cumsum(), &[12, 6, 16, 9, 18, 10]);
    Ok(())
}

#[test]
fn columns_with_no_rows_have_sums_and_no_extremes() -> Result<()> {
    let x = gpu().zeros::<f32>(0)?;
    assert_same(x.columns(3).sum(), &[0.0; 3]);
    assert_same(x.columns(3).cumsum(), &[]);
    assert_error(x.columns(3).argmax(), ErrorKind::Argument, "empty");
    Ok(())
}
