//! A push array's program runs once.

#![allow(unexpected_cfgs)]

use obsidian_gpu::prelude::*;

pub fn main() -> Result<()> {
    let kernel = Kernel::new("kernel", |xs: DynPull<Exp<u32>>| {
        xs.chunks_exact(64).per_block(|b, xs| {
            let parts = xs.per_warp(|_, x| x);
            #[cfg(trybuild)]
            let _ = b.compute(parts);
            b.compute(parts)
        })
    });
    kernel.map(drop)
}
