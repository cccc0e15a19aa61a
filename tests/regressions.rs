//! The least programs that show faults which the random programs have found.

use obsidian_gpu::prelude::*;

#[test]
fn constant_half_floats_fold_as_floats() -> Result<()> {
    let kernel = Kernel::new("halves", |xs: DynPull<Exp<f16>>| {
        let [a, b] = [1.5, -4.0].map(Exp::<f16>::from_f64);
        xs.map(move |x| [a + b, a.mul_add(b, a), a.floor(), b.lt(a).select(x, b)])
    })?;
    let gpu = Device::auto()?;
    let results = gpu.run(&kernel, &gpu.upload(&[f16::ONE])?)?.to_vec()?;
    assert_eq!(results, [[-2.5, -4.5, 1.0, 1.0].map(f16::from_f32)]);
    Ok(())
}
