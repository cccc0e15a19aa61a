#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

pub use half::{bf16, f16};
pub use obsidian_algorithms::Collectives;
pub use obsidian_array::{Arguments, Array, Destinations, DeviceExt, Kernel, Launch, Results, Returned};
pub use obsidian_compile::{BankConflicts, Compute, Options, Placement, Reason, Report};
pub use obsidian_derive::Element;
pub use obsidian_ir::{Error, ErrorKind, Result, WARP_SIZE};
pub use obsidian_lang::*;
pub use obsidian_runtime::{Device, DeviceInfo, cudarc};

/// What nearly every program needs: `use obsidian_gpu::prelude::*`.
pub mod prelude {
    pub use crate::{
        Array, Block, Bounded, BoundedPull, Collectives, Device, DeviceExt, DynPull, DynPush, Element, Exp,
        Float, GlobalMut, Grid, Integer, IntoPush, Kernel, Length, Level, Number, Options, Pull, Push, Result,
        Sequential, SharedMut, Team, Thread, Value, Warp, bf16, f16,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/inspecting.md")]
mod inspecting {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/language.md")]
mod language {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/from-obsidian.md")]
mod from_obsidian {}
