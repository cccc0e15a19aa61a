//! A thread stores, not a whole team.

#![allow(unexpected_cfgs)]

use obsidian_gpu::prelude::*;

pub fn main() -> Result<()> {
    let kernel = Kernel::new("kernel", |grid: &mut Grid, m: GlobalMut<Exp<u32>>| {
        grid.distribute(1, |b, _| {
            #[cfg(trybuild)]
            m.store(b, 0, 1u32);
            b.single(|t| m.store(t, 0, 1u32));
        });
    });
    kernel.map(drop)
}
