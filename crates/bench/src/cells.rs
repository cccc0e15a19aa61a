//! Every cell of every suite, by the names that a run reports.

use std::fmt;
use std::sync::LazyLock;

use clap::ValueEnum;
use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};

use crate::{arrays, operations, rest, rows, sorts, tiles};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suite {
    /// The textbook block programs.
    Blocks,
    /// The same programs, at sizes that nothing was tuned to.
    Wide,
    /// The collectives of a team.
    Collectives,
    /// The algorithms on whole arrays.
    Arrays,
    /// Histograms, sorts and top k, on keys that are not uniform.
    Keys,
    /// The algorithms on rows and segments.
    Rows,
    /// The other ways in, and what a call costs beside its kernel.
    Rest,
    /// Every other public operation, beside a copy.
    Operations,
}

pub struct Cell {
    pub suite: Suite,
    pub job: String,
    pub size: String,
    /// The least ratio of the peer's time to ours that the project aims to hold.
    pub bar: Option<f64>,
    pub work: Work,
}

pub enum Work {
    Tiles(tiles::Case),
    Array(arrays::Case),
    Parts(rows::Case),
    Rest(rest::Case),
    Sorts(sorts::Case),
    Operation(operations::Case),
}

pub static CELLS: LazyLock<Vec<Cell>> = LazyLock::new(|| {
    chain!(tiles::cells(), arrays::cells(), rows::cells(), sorts::cells(), rest::cells(), operations::cells())
        .sorted_by_key(|cell| cell.suite as u8)
        .collect()
});

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.job, self.size)
    }
}
