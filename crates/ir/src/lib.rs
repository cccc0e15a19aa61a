//! The two intermediate representations of obsidian-gpu, and what they share.
//!
//! A [`tree::Program`] says what teams of threads compute. A [`spmd::Kernel`] says what one
//! thread does. Both are trees of statements over one arena of pure expressions, [`Exps`], whose
//! operations mean what [`eval`] says.

mod arena;
mod error;
pub mod eval;
mod fault;
mod fold;
mod ops;
mod range;
mod scope;
mod signature;
pub mod spmd;
mod tape;
mod text;
pub mod tree;
mod types;

pub use arena::{ExpId, Exps, Node, Var};
pub use error::{Error, ErrorKind, Result, SourceLine};
pub use fault::{Condition, Failure, Fault, FaultId, FaultKind};
pub use ops::{AtomicOp, BinOp, UnOp};
pub use range::Range;
pub use signature::{ArrayParam, Role, Scratch, Signature};
pub use tape::Tape;
pub use text::tuple;
pub use types::{Field, Record, Ty};

/// The number of threads in a warp.
pub const WARP_SIZE: usize = 32;

/// The most threads in a CUDA block.
pub const MAX_THREADS: usize = 1024;

/// The most elements in an array in global memory. Arithmetic on such lengths is seen not to wrap.
pub const MAX_LEN: u64 = 1 << 48;

/// For the compiler's build script, which hashes it.
#[doc(hidden)]
pub const SOURCE_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
