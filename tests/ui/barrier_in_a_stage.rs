//! A team does nothing while its threads go their own ways.

#![allow(unexpected_cfgs)]

use obsidian_gpu::prelude::*;

pub fn main() -> Result<()> {
    let kernel = Kernel::new("kernel", |grid: &mut Grid, xs: DynPull<Exp<u32>>| {
        grid.distribute(1, |b, _| {
            let xs = xs.into_static(4);
            #[cfg(trybuild)]
            b.for_each(4, |t, i| t.when(i.eq(0), |_| _ = b.compute(xs)));
            b.for_each(4, |t, i| t.when(i.eq(0), |t| _ = t.compute(xs)));
        });
    });
    kernel.map(drop)
}
