//! Every collective against plain Rust, for threads, warps and blocks, and every kind of length.

#[macro_use]
mod sweep;

mod compact;
mod reduce;
mod scan;
mod sort;
mod values;
