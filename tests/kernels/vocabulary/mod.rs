//! Each word of the language, against its meaning in plain Rust.

mod elements;
mod kernels;
mod levels;
mod mutable;
mod pull;
mod push;
mod scalars;
mod sequential;
mod teams;
