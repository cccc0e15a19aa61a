//! A thread reads its team's variable, and cannot set it.

#![allow(unexpected_cfgs)]

use obsidian_gpu::prelude::*;

pub fn main() -> Result<()> {
    let kernel = Kernel::new("kernel", |grid: &mut Grid| {
        grid.distribute(1, |b, _| {
            let total = b.var(0usize);
            #[cfg(trybuild)]
            b.for_each(4, |t, i| total.set(t, i));
            b.for_each(4, |t, _| _ = total.get(t));
        });
    });
    kernel.map(drop)
}
