//! The public operations that no other suite times, each beside a copy of the bytes that it must move.

mod data;
mod measure;
mod output;
mod reference;
mod table;

pub use measure::{Case, Checked, Inputs, cells, check, measure};
