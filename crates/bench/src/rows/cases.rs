//! What is measured: the jobs, their shapes and their bars.

use anyhow::Result;
use itertools::iproduct;

use super::shape::Shape;
use crate::cells::{Cell, Suite, Work};
use crate::peers::{Peer, Peers};

/// The most elements in a cell.
pub const ELEMENTS: usize = 1 << 26;
/// The bar of the geometric mean over the suite `rows`.
pub const MEAN_BAR: f64 = 2.0;

pub const ROWS: [Shape; 6] = [
    Shape::Rows(8),
    Shape::Rows(32),
    Shape::Rows(256),
    Shape::Rows(1000),
    Shape::Rows(4096),
    Shape::Rows(131_072),
];
pub const RAGGED: [Shape; 3] = [Shape::UpTo(20), Shape::UpTo(2000), Shape::Pareto];
/// Those that nothing was tuned to.
const WIDE: [Shape; 5] =
    [Shape::Rows(3), Shape::Rows(33), Shape::Rows(1001), Shape::Rows(50_257), Shape::Lopsided];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Sum,
    /// The running sums.
    Scan,
    Softmax,
}

impl Job {
    pub const ALL: [Self; 3] = [Self::Sum, Self::Scan, Self::Softmax];

    /// Its name in a report and in `torch_peers.py`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Scan => "scan",
            Self::Softmax => "softmax",
        }
    }

    /// Whether any peer does it on such parts.
    pub fn takes(self, shape: Shape) -> bool {
        self != Self::Softmax || shape.row_len().is_some()
    }

    /// The words of its result, for so many elements and parts.
    pub fn written(self, len: usize, parts: usize) -> usize {
        match self {
            Self::Sum => parts,
            Self::Scan | Self::Softmax => len,
        }
    }

    fn bar(self, shape: Shape) -> f64 {
        match (self, shape.row_len()) {
            (Self::Sum, None) => 1.5,
            _ => 0.95,
        }
    }
}

pub struct Case {
    pub job: Job,
    pub shape: Shape,
}

impl Case {
    /// CUB's routes. In `peers.cu`, a task that ends in `_parts` takes rows and segments alike.
    pub fn peers<'a>(&self, peers: &'a Peers) -> Result<Vec<&'a Peer>> {
        if self.job == Job::Softmax {
            return Ok(Vec::new());
        }
        let kind = if self.shape.row_len().is_some() { "rows" } else { "segments" };
        let [own, common] = [kind, "parts"].map(|kind| peers.find(&format!("{}_{kind}", self.job.name()), 1));
        Ok(own.into_iter().flatten().chain(common?).collect())
    }
}

pub fn cells() -> impl Iterator<Item = Cell> {
    let cases = |shapes: Vec<Shape>| iproduct!(Job::ALL, shapes).filter(|(job, shape)| job.takes(*shape));
    let cell = |suite, name, bar, (job, shape): (Job, Shape)| Cell {
        suite,
        job: name,
        size: shape.to_string(),
        bar: Some(bar),
        work: Work::Parts(Case { job, shape }),
    };
    let tuned = cases([&ROWS[..], &RAGGED].concat());
    let tuned =
        tuned.map(move |(job, shape)| cell(Suite::Rows, job.name().into(), job.bar(shape), (job, shape)));
    tuned.chain(
        cases(WIDE.into()).map(move |case| cell(Suite::Wide, format!("{}_rows", case.0.name()), 1.0, case)),
    )
}
