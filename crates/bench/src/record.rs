//! The JSON file of a run.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, Serializer};

use crate::cells::{CELLS, Cell, Suite};
use crate::run::Bench;

/// One cell.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub suite: Suite,
    pub job: String,
    pub size: String,
    #[serde(flatten)]
    pub times: Times,
    pub elements: usize,
    pub seed: u64,
    pub card: String,
    pub cub_version: String,
}

/// Each is for one call.
#[derive(Serialize, Deserialize)]
pub struct Times {
    #[serde(flatten)]
    pub direct: Duel,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "rounded")]
    #[serde(default)]
    pub floor_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "rounded")]
    #[serde(default)]
    pub plain_us: Option<f64>,
    /// Under graph replay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<Duel>,
}

/// Ours beside the fastest peer.
#[derive(Serialize, Deserialize)]
pub struct Duel {
    #[serde(serialize_with = "rounded")]
    pub ours_us: f64,
    pub peer: String,
    #[serde(serialize_with = "rounded")]
    pub peer_us: f64,
}

fn rounded<S: Serializer>(us: &(impl Into<Option<f64>> + Copy), serializer: S) -> Result<S::Ok, S::Error> {
    (*us).into().map(|us| (us * 100.0).round() / 100.0).serialize(serializer)
}

impl Duel {
    pub fn ratio(&self) -> f64 {
        self.peer_us / self.ours_us
    }
}

impl Record {
    pub fn new(bench: &Bench, cell: &Cell, times: Times, elements: usize) -> Self {
        Self {
            suite: cell.suite,
            job: cell.job.clone(),
            size: cell.size.clone(),
            times,
            elements,
            seed: bench.draw.seed,
            card: bench.gpu.info().name.clone(),
            cub_version: bench.peers.cub_version.clone(),
        }
    }

    pub fn bar(&self) -> Option<f64> {
        CELLS
            .iter()
            .find(|cell| cell.suite == self.suite && cell.job == self.job && cell.size == self.size)?
            .bar
    }
}

pub fn read(json: &Path) -> Result<Vec<Record>> {
    let read = || anyhow::Ok(serde_json::from_str(&fs::read_to_string(json)?)?);
    read().with_context(|| format!("cannot read {}", json.display()))
}

pub fn write(json: &Path, records: &[Record]) -> Result<()> {
    fs::write(json, serde_json::to_string_pretty(records)? + "\n")
        .with_context(|| format!("cannot write {}", json.display()))
}

#[test]
fn a_record_is_written_as_it_was_read_but_rounded() {
    let json = |us: f64| {
        serde_json::json!({
            "suite": "arrays", "job": "sum", "size": "2^12", "ours_us": us, "peer": "a peer", "peer_us": us,
            "floor_us": us, "graph": { "ours_us": us, "peer": "another", "peer_us": us },
            "elements": 4096, "seed": u64::MAX, "card": "a card", "cub_version": "1.2.3",
        })
    };
    let record: Record = serde_json::from_value(json(3.456)).unwrap();
    assert_eq!(serde_json::to_value(record).unwrap(), json(3.46));
}
