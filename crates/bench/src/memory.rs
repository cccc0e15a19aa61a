//! Host memory that crosses the link at its full rate, and raw writes to arrays.

#![allow(unsafe_code)]

use std::slice;

use anyhow::{Context, Result, ensure};
use obsidian_gpu::cudarc::driver::result;
use obsidian_gpu::{Array, Device, Element};

use crate::timing::stream_of;

/// cudarc's own pinned slices are write-combined, which makes them slow to read.
pub struct Pinned {
    start: *mut u32,
    len: usize,
}

impl Pinned {
    pub fn zeros(gpu: &Device, len: usize) -> Result<Self> {
        stream_of(gpu)?.context().bind_to_thread()?;
        // SAFETY: the allocation holds `len` words.
        unsafe {
            let start = result::malloc_host(len * size_of::<u32>(), 0)?.cast::<u32>();
            start.write_bytes(0, len);
            Ok(Self { start, len })
        }
    }

    pub fn words(&mut self) -> &mut [u32] {
        // SAFETY: the words are initialised, and only `self` owns them.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }

    /// Waits for the GPU, and copies the array here.
    pub fn download(&mut self, array: &Array<u32>) -> Result<&[u32]> {
        let (from, words) = (address_when_idle(array)?, &mut self.words()[..array.len()]);
        // SAFETY: the array is alive and as long as `words`, and all work on it has finished.
        unsafe { result::memcpy_dtoh_sync(words, from)? };
        Ok(words)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: it came from `malloc_host`, and every copy to or from it has finished.
        _ = unsafe { result::free_host(self.start.cast()) };
    }
}

fn address_when_idle<T: Element>(array: &Array<T>) -> Result<u64> {
    array.device().check()?;
    stream_of(array.device())?.context().bind_to_thread()?;
    array.cuda_ptr().context("the array is not on a GPU")
}

/// Replaces the elements in place, so that a graph which reads the array sees them.
pub fn overwrite(array: &mut Array<f32>, elements: &[f32]) -> Result<()> {
    ensure!(array.len() == elements.len(), "{} elements cannot replace {}", elements.len(), array.len());
    let (to, stream) = (address_when_idle(array)?, stream_of(array.device())?);
    // SAFETY: the array is alive and as long as `elements`, which outlive the wait, and this is its stream.
    unsafe { result::memcpy_htod_async(to, elements, stream.cu_stream())? };
    Ok(stream.synchronize()?)
}

/// Sets every byte, so that what a call leaves unwritten shows. As a float it is about 0.75.
pub fn poison<T: Element + bytemuck::Pod>(array: &mut Array<T>) -> Result<()> {
    let (to, stream) = (address_when_idle(array)?, stream_of(array.device())?);
    // SAFETY: the array is alive and this long, any bytes make a `T`, and this is its stream.
    unsafe { result::memset_d8_async(to, 0x3f, array.len() * size_of::<T>(), stream.cu_stream())? };
    Ok(())
}
