//! Making arrays, and passing them and other values to kernels.

use obsidian_gpu::prelude::*;

use crate::gpu;

#[test]
fn full_and_fill_take_any_element() -> Result<()> {
    for len in [0, 1, 1025] {
        let mut array = gpu().full(len, (7u8, [0.5f32, -2.0]))?;
        assert_eq!(array.to_vec()?, vec![(7, [0.5, -2.0]); len]);
        array.fill((9, [1.0, 3.0]))?;
        assert_eq!(array.to_vec()?, vec![(9, [1.0, 3.0]); len]);
    }
    Ok(())
}

#[test]
fn parameters_may_be_tuples_and_fixed_arrays() -> Result<()> {
    let line = Kernel::new("line", |xs: DynPull<Exp<i32>>, (k, [a, b]): (Exp<i8>, [Exp<i32>; 2])| {
        xs.map(move |x| (a * x + b) * k.cast::<i32>())
    })?;
    let gpu = gpu();
    assert_eq!(gpu.run(&line, (&gpu.upload(&[1, 2])?, (-1, [10, 3])))?.to_vec()?, [-13, -23]);
    Ok(())
}
