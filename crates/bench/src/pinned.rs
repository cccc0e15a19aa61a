//! Host memory that results are downloaded to at the link's full rate.

#![allow(unsafe_code)]

use anyhow::{Context, Result};
use obsidian_gpu::Device;
use obsidian_gpu::cudarc::driver::result;

/// cudarc's own pinned slices are write-combined, which makes them slow to read.
pub struct Pinned {
    start: *mut u32,
    len: usize,
}

impl Pinned {
    pub fn zeros(gpu: &Device, len: usize) -> Result<Self> {
        gpu.cuda_stream().context("the benchmark needs a GPU")?.context().bind_to_thread()?;
        // SAFETY: the allocation holds `len` words.
        unsafe {
            let start = result::malloc_host(len * size_of::<u32>(), 0)?.cast::<u32>();
            start.write_bytes(0, len);
            Ok(Self { start, len })
        }
    }

    pub fn words(&mut self) -> &mut [u32] {
        // SAFETY: the words are initialised, and only `self` owns them.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: it came from `malloc_host`, and every copy into it was synchronous.
        _ = unsafe { result::free_host(self.start.cast()) };
    }
}
