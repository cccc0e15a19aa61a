//! Small kernels written directly in SPMD-C: sound ones, and twins with one thing broken.

mod builder;
mod control;
mod groups;
mod memory;
mod races;
