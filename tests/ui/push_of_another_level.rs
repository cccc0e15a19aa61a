//! A push array runs at its own level.

#![allow(unexpected_cfgs)]

use obsidian_gpu::prelude::*;

pub fn main() -> Result<()> {
    let kernel = Kernel::new("kernel", |xs: DynPull<Exp<u32>>| {
        xs.chunks_exact(64).per_block(|b, xs| {
            #[cfg(trybuild)]
            let _ = b.compute(xs.per_block(|_, x| x));
            b.compute(xs.per_warp(|_, x| x))
        })
    });
    kernel.map(drop)
}
