//! Only a team can compute an array.

#![allow(unexpected_cfgs)]

use obsidian_gpu::prelude::*;

pub fn main() -> Result<()> {
    let kernel = Kernel::new("kernel", |grid: &mut Grid, xs: DynPull<Exp<u32>>| {
        #[cfg(trybuild)]
        let _ = grid.compute(xs.into_static(4));
        grid.distribute(1, |b, _| _ = b.compute(xs.into_static(4)));
    });
    kernel.map(drop)
}
