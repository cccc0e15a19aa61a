//! What is measured: the jobs, their sizes and their bars.

use anyhow::Result;
use itertools::iproduct;

use super::keys::Keys;
use crate::cells::{Cell, Suite, Work};
use crate::peers::{Peer, Peers};

/// The bar of the geometric mean over the suite `arrays`.
pub const MEAN_BAR: f64 = 1.4;
pub const LOG_LENS: [u32; 5] = [12, 16, 20, 24, 28];
const HISTOGRAMS: [Job; 2] = [Job::Histogram(256), Job::Histogram(4096)];

#[derive(Clone, Copy, Debug)]
pub enum Job {
    /// `x * 2 + 1`.
    Map,
    Sum,
    Argmax,
    /// The running sums.
    Scan,
    /// The positive elements.
    Filter,
    /// In this many even bins over -1..1.
    Histogram(usize),
}

impl Job {
    pub const ALL: [Self; 7] =
        [Self::Map, Self::Sum, Self::Argmax, Self::Scan, Self::Filter, HISTOGRAMS[0], HISTOGRAMS[1]];

    /// Its name in a report and in `peers.cu`.
    fn name(self) -> String {
        match self {
            Self::Map => "map".into(),
            Self::Sum => "sum".into(),
            Self::Argmax => "argmax".into(),
            Self::Scan => "scan".into(),
            Self::Filter => "filter".into(),
            Self::Histogram(bins) => format!("histogram_{bins}"),
        }
    }

    /// The names in `peers.cu` of the least work that it needs on equal parts of the array.
    pub fn floors(self) -> &'static [&'static str] {
        match self {
            Self::Map | Self::Scan => &["copy"],
            Self::Sum | Self::Argmax | Self::Histogram(_) => &["read"],
            Self::Filter => &["copy", "read"],
        }
    }

    fn bar(self, log_len: u32) -> f64 {
        match (self, log_len) {
            (Self::Sum, 16 | 20) => 1.7,
            (Self::Argmax, ..=20) => 2.0,
            (Self::Scan, 28) => 1.15,
            (Self::Filter, 28) => 1.1,
            (Self::Histogram(4096), 28) => 7.0,
            _ => 0.95,
        }
    }
}

pub struct Case {
    pub job: Job,
    pub keys: Keys,
    log_len: u32,
}

impl Case {
    /// The length before jitter, which only shortens it.
    pub fn round_len(&self) -> usize {
        1 << self.log_len
    }

    /// Whether it is also timed under graph replay.
    pub fn is_replayed(&self) -> bool {
        self.log_len <= 20
    }

    pub fn peers<'a>(&self, peers: &'a Peers) -> Result<Vec<&'a Peer>> {
        Ok(peers.find(&self.job.name(), 1)?.into_iter().filter(|peer| peer.suits(self.round_len())).collect())
    }
}

pub fn cells() -> impl Iterator<Item = Cell> {
    let cell = |suite, job, bar, case: Case| Cell {
        suite,
        job,
        size: format!("2^{}", case.log_len),
        bar: Some(bar),
        work: Work::Array(case),
    };
    let uniform = iproduct!(Job::ALL, LOG_LENS).map(move |(job, log_len)| {
        cell(Suite::Arrays, job.name(), job.bar(log_len), Case { job, keys: Keys::Uniform, log_len })
    });
    let skewed = iproduct!(HISTOGRAMS, Keys::SKEWED, LOG_LENS).map(move |(job, (name, keys), log_len)| {
        cell(Suite::Keys, format!("{}_{name}", job.name()), 0.9, Case { job, keys, log_len })
    });
    uniform.chain(skewed)
}
