//! A branch is recorded whether or not it is taken, so it cannot assign to a Rust variable.

#![allow(unexpected_cfgs, unused_mut)]

use obsidian_gpu::prelude::*;

pub fn main() -> Result<()> {
    let kernel = Kernel::new("kernel", |xs: DynPull<Exp<u32>>| {
        xs.per_thread(|t, mut x| {
            let is_odd = (x % 2).eq(1);
            #[cfg(trybuild)]
            t.when(is_odd, |_| x = x + 1);
            t.choose(is_odd, |_| x + 1, |_| x)
        })
    });
    kernel.map(drop)
}
