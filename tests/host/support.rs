//! What the tests of the host side share.

use obsidian_gpu::prelude::*;
use obsidian_gpu::{Error, ErrorKind};

pub fn gpu() -> Device {
    Device::auto().unwrap()
}

#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, text: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{:?}: {error}", error.kind());
    error
}

/// The numbers below `len`.
pub fn iota(gpu: &Device, len: u32) -> Result<Array<u32>> {
    gpu.upload(&(0..len).collect::<Vec<_>>())
}
