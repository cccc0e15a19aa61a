//! Passes that make SPMD-C smaller or faster, and leave its meaning alone.

mod dead_code;
mod defer;
mod join;
mod narrow;
mod share;

pub(crate) use dead_code::remove_dead_code;
pub(crate) use defer::defer_stores;
pub(crate) use join::join_accesses;
pub(crate) use narrow::narrow_indices;
pub(crate) use share::share_expressions;
