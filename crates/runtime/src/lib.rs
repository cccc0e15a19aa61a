//! Devices, untyped buffers and launches, on a CUDA GPU or on the simulator.
//!
//! All the unsafe host code of obsidian-gpu is here. [`Device`] is meant for users. [`Buffer`] and
//! [`Module`] are plumbing for the typed layer, and the `obsidian-gpu` package does not re-export
//! them.

#![allow(unsafe_code)]
#![deny(missing_docs)]

mod backend;
mod buffer;
mod choice;
mod cuda;
mod device;
mod info;
mod ledger;
mod library;
mod module;
pub mod nvrtc;
mod simulator;

pub use buffer::Buffer;
pub use cudarc;
pub use device::Device;
pub use info::DeviceInfo;
pub use module::{Arg, Module, Source};
