//! Devices, untyped buffers and launches, on a CUDA GPU or on the simulator.
//!
//! All the unsafe host code of obsidian-gpu is here. [`Device`] is meant for users. [`Buffer`],
//! [`Region`] and [`Module`] are plumbing for the typed layer, and the `obsidian-gpu` package does
//! not re-export them.

#![allow(unsafe_code)]
#![deny(missing_docs)]

mod backend;
mod buffer;
mod bundle;
pub mod cache;
mod capture;
mod choice;
mod cuda;
mod device;
mod graph;
mod held;
mod info;
mod interop;
mod ledger;
mod library;
mod module;
pub mod nvrtc;
mod pending;
mod pinned;
mod pool;
mod queue;
mod recorder;
mod records;
mod region;
mod scratch;
mod simulator;

pub use buffer::Buffer;
pub use bundle::{Architecture, Bundle};
pub use cuda::unfreed_gpu_bytes;
pub use cudarc;
pub use device::{Counts, Device};
pub use graph::Graph;
pub use held::Held;
pub use info::DeviceInfo;
pub use module::{Module, Source};
pub use pending::Pending;
pub use pinned::Pinned;
pub use region::Region;
