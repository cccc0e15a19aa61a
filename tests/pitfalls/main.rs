//! Programs that Obsidian, a faithful port of it, or another GPU library gets wrong. Each runs
//! placed and plain, at several widths.

mod arithmetic;
mod barriers;
mod errors;
mod escapes;
mod growth;
mod lengths;
mod liveness;
mod numerics;
mod races;
mod sharing;
mod support;
mod virtualisation;

#[allow(dead_code)]
#[path = "../../examples/reduce.rs"]
mod reduce;
