#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

pub use half::{bf16, f16};
pub use obsidian_algorithms::*;
pub use obsidian_array::*;
pub use obsidian_compile::{BankConflicts, Compute, Options, Placement, Reason, Report};
pub use obsidian_derive::{Element, Parameters};
pub use obsidian_formula::{Formula, ParseError};
pub use obsidian_ir::{Error, ErrorKind, Result, WARP_SIZE};
pub use obsidian_lang::*;
pub use obsidian_runtime::{Architecture, Bundle, Counts, Device, DeviceInfo, Graph, Pinned, cudarc};

/// What nearly every program needs: `use obsidian_gpu::prelude::*`.
pub mod prelude {
    pub use crate::{
        Array, Block, Bounded, BoundedPull, ByKey, Collectives, Delayed, Device, DeviceExt, DynPull, DynPush,
        Edge, Element, Exp, Expansions, Filters, Float, Formula, GlobalMut, Grid, Groups, Histograms, HostData,
        Inline, Integer, IntoDelayed, IntoPush, Kernel, Length, Level, Merges, Mirrored, Number, Options,
        Parameters, Parts, Philox, Pipeline, Pull, Pull2, Push, Reductions, Result, Scalar, Scans, Scatters,
        Searches, Sequential, SharedMut, Side, SortKey, Sorts, SortsInPlace, Team, Thread, Value, View,
        ViewMut, Warp, bf16, f16,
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

#[cfg(doctest)]
#[doc = include_str!("../../../docs/interop.md")]
mod interop {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/arrays.md")]
mod arrays {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/inline.md")]
mod inline {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/host.md")]
mod host {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rows.md")]
mod rows {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/formulas.md")]
mod formulas {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/ahead-of-time.md")]
mod ahead_of_time {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/sorting.md")]
mod sorting {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/tutorial.md")]
mod tutorial {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/matrices.md")]
mod matrices {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/random.md")]
mod random {}
