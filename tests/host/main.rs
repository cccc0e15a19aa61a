//! End-to-end tests of arrays and delayed expressions. They run on the device that `OBSIDIAN_DEVICE` picks.

mod arrays;

use obsidian_gpu::prelude::*;

fn gpu() -> Device {
    Device::auto().unwrap()
}
