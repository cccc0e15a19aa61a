//! A warp has no teams within it.

#![allow(unexpected_cfgs)]

use obsidian_gpu::prelude::*;

pub fn main() -> Result<()> {
    let kernel = Kernel::new("kernel", |grid: &mut Grid| {
        grid.distribute(1, |b, _| {
            #[cfg(trybuild)]
            b.distribute(2, |w, _| w.distribute(2, |_, _| {}));
            b.distribute(2, |w, _| w.for_each(2, |_, _| {}));
        });
    });
    kernel.map(drop)
}
