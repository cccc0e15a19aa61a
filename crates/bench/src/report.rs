//! A run's results: as JSON, as a table in the terminal, and as a page of the manual.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::cells::{CELLS, Suite};
use crate::harness::BATCH_US;
use crate::measure::{FINAL_BATCHES, SURVEY_BATCHES};

/// One cell of the JSON file. Times are for one call.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub suite: Suite,
    pub job: String,
    pub size: String,
    pub ours_us: f64,
    pub plain_us: f64,
    pub peer: String,
    pub peer_us: f64,
    pub floor_us: f64,
    pub elements: usize,
    pub seed: u64,
    pub card: String,
    pub cub_version: String,
}

const HEADINGS: [&str; 11] = [
    "job",
    "size",
    "ours µs",
    "plain µs",
    "peer",
    "peer µs",
    "floor µs",
    "peer/ours",
    "plain/ours",
    "bar",
    "met",
];

impl Record {
    /// The fields under [`HEADINGS`].
    fn fields(&self) -> [String; 11] {
        let cell = CELLS.iter().find(|cell| {
            cell.suite == self.suite && cell.job.name == self.job && cell.tile.to_string() == self.size
        });
        let bar = cell.and_then(|cell| cell.bar);
        let ratio = self.peer_us / self.ours_us;
        [
            self.job.clone(),
            self.size.clone(),
            format!("{:.1}", self.ours_us),
            format!("{:.1}", self.plain_us),
            self.peer.clone(),
            format!("{:.1}", self.peer_us),
            format!("{:.1}", self.floor_us),
            format!("{ratio:.3}"),
            format!("{:.2}", self.plain_us / self.ours_us),
            bar.map_or_else(String::new, |bar| format!("{bar:.2}")),
            bar.map_or("", |bar| if ratio >= bar { "yes" } else { "no" }).into(),
        ]
    }

    /// The cell's row in the terminal.
    pub fn row(&self) -> String {
        aligned(self.fields())
    }
}

/// The row above the others in the terminal.
pub fn headings() -> String {
    aligned(HEADINGS.map(String::from))
}

fn aligned([job, size, ours, plain, peer, peer_us, floor, ratio, gain, bar, met]: [String; 11]) -> String {
    format!(
        "{job:<14} {size:>5} {ours:>8} {plain:>8}  {peer:<32} {peer_us:>7} {floor:>8} {ratio:>9} {gain:>10} {bar:>4} {met}"
    )
}

/// The text of `docs/benchmarks.md`.
pub fn markdown(records: &[Record]) -> Result<String> {
    ensure!(!records.is_empty(), "the run has no cells");
    let setups = records.iter().map(|r| format!("{}, with CUB {} and seed {}", r.card, r.cub_version, r.seed));
    let suites = [
        (
            Suite::Blocks,
            "## Suite `blocks`\n\nThe textbook programs of `examples/`, with default options and no hints.",
        ),
        (Suite::Wide, "## Suite `wide`\n\nThe same programs at other sizes. Only odd sizes have a bar."),
        (Suite::Collectives, include_str!("collectives.md").trim_end()),
    ];
    let tables = suites.into_iter().filter_map(|(suite, title)| {
        let rows = records.iter().filter(|record| record.suite == suite);
        let rows = rows.map(|record| format!("| {} |\n", record.fields().join(" | "))).join("");
        let rule =
            HEADINGS.map(|heading| if ["job", "peer", "met"].contains(&heading) { "---" } else { "---:" });
        (!rows.is_empty())
            .then(|| format!("{title}\n\n| {} |\n| {} |\n{rows}", HEADINGS.join(" | "), rule.join(" | ")))
    });
    Ok(format!(
        include_str!("page.md"),
        setup = setups.unique().join("; "),
        tables = tables.format("\n"),
        batch_ms = BATCH_US / 1e3,
        survey_batches = SURVEY_BATCHES,
        final_batches = FINAL_BATCHES,
    ))
}
