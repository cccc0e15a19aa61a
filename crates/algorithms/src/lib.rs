//! Algorithms for a team and for whole arrays, written in the public language. Use them through the
//! `obsidian-gpu` package.

#![deny(missing_docs)]

mod expand;
mod matrix;
mod order;
mod parts;
mod random;
mod team;
mod tuning;
mod whole;

pub use expand::Expansions;
pub use order::{Merges, SortKey, Sorts, SortsInPlace};
pub use parts::{ByKey, Columns, Offset, Parts, PartsWith, Rows, Segments, Widened};
pub use random::{Draw, DrawExp, Philox, philox4x32};
pub use team::Collectives;
pub use tuning::Knob;
pub use whole::{Filters, Groups, Histograms, Reductions, Scans, Scatters, Searches, Side};

type Traced<T> = <T as obsidian_lang::Element>::Traced;
