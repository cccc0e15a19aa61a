//! A run's results as tables: in the terminal, and on a page of the manual.

use clap::ValueEnum;
use itertools::Itertools;

use crate::cells::Suite;
use crate::record::{Duel, Record};
use crate::timing::{BATCH_US, FINAL_BATCHES, SURVEY_BATCHES};
use crate::{arrays, rows};

struct Column {
    heading: &'static str,
    /// The width in the terminal of a column of text. Numbers go to the right, under their heading.
    text_width: Option<usize>,
    field: fn(&Record) -> Option<String>,
}

const fn text(heading: &'static str, width: usize, field: fn(&Record) -> Option<String>) -> Column {
    Column { heading, text_width: Some(width), field }
}

const fn number(heading: &'static str, field: fn(&Record) -> Option<String>) -> Column {
    Column { heading, text_width: None, field }
}

fn us(us: f64) -> Option<String> {
    Some(format!("{us:.1}"))
}

fn ratio(duel: &Duel) -> Option<String> {
    Some(format!("{:.3}", duel.ratio()))
}

fn verdict(ratio: f64, bar: f64) -> String {
    if ratio >= bar { "yes" } else { "no" }.into()
}

const JOB: Column = text("job", 23, |r| Some(r.job.clone()));
const SIZE: Column = number("size", |r| Some(r.size.clone()));
const OURS: Column = number("ours µs", |r| us(r.times.direct.ours_us));
const PLAIN: Column = number("plain µs", |r| us(r.times.plain_us?));
const PEER: Column = text("peer", 32, |r| Some(r.times.direct.peer.clone()));
const PEER_US: Column = number("peer µs", |r| us(r.times.direct.peer_us));
const FLOOR: Column = number("floor µs", |r| us(r.times.floor_us?));
const RATIO: Column = number("peer/ours", |r| ratio(&r.times.direct));
const OVER_FLOOR: Column =
    number("ours/floor", |r| Some(format!("{:.2}", r.times.direct.ours_us / r.times.floor_us?)));
const GAIN: Column =
    number("plain/ours", |r| Some(format!("{:.2}", r.times.plain_us? / r.times.direct.ours_us)));
const BAR: Column = number("bar", |r| Some(format!("{:.2}", r.bar()?)));
const MET: Column = text("met", 3, |r| Some(verdict(r.times.direct.ratio(), r.bar()?)));
const GRAPH_OURS: Column = number("graph ours µs", |r| us(r.times.graph.as_ref()?.ours_us));
const GRAPH_PEER: Column = number("graph peer µs", |r| us(r.times.graph.as_ref()?.peer_us));
const GRAPH_RATIO: Column = number("graph peer/ours", |r| ratio(r.times.graph.as_ref()?));

fn columns(suite: Suite) -> &'static [Column] {
    match suite {
        Suite::Blocks | Suite::Wide | Suite::Collectives => {
            &[JOB, SIZE, OURS, PLAIN, PEER, PEER_US, FLOOR, RATIO, GAIN, BAR, MET]
        }
        Suite::Arrays | Suite::Keys => {
            &[JOB, SIZE, OURS, PEER, PEER_US, FLOOR, RATIO, BAR, MET, GRAPH_OURS, GRAPH_PEER, GRAPH_RATIO]
        }
        Suite::Rows => &[JOB, SIZE, OURS, PEER, PEER_US, FLOOR, RATIO, BAR, MET],
        Suite::Rest => &[JOB, SIZE, OURS, PEER, PEER_US, RATIO, BAR, MET],
        Suite::Operations => &[JOB, SIZE, OURS, FLOOR, OVER_FLOOR],
    }
}

fn introduction(suite: Suite) -> &'static str {
    match suite {
        Suite::Blocks => include_str!("../page/blocks.md"),
        Suite::Wide => include_str!("../page/wide.md"),
        Suite::Collectives => include_str!("../page/collectives.md"),
        Suite::Arrays => include_str!("../page/arrays.md"),
        Suite::Keys => include_str!("../page/keys.md"),
        Suite::Rows => include_str!("../page/rows.md"),
        Suite::Rest => include_str!("../page/rest.md"),
        Suite::Operations => include_str!("../page/operations.md"),
    }
}

/// The row above a suite's cells in the terminal.
pub fn headings(suite: Suite) -> String {
    aligned(suite, |column| column.heading.into())
}

/// The cell's row in the terminal.
pub fn row(record: &Record) -> String {
    aligned(record.suite, |column| (column.field)(record).unwrap_or_default())
}

fn aligned(suite: Suite, field: impl Fn(&Column) -> String) -> String {
    let mut fields = columns(suite).iter().map(|column| match column.text_width {
        Some(width) => format!("{:<width$}", field(column)),
        None => format!("{:>width$}", field(column), width = column.heading.chars().count().max(5)),
    });
    fields.join(" ")
}

/// A sentence on a suite as a whole, if its mean has a bar and the run has any of it.
pub fn mean(suite: Suite, records: &[Record]) -> Option<String> {
    let (name, bar) = match suite {
        Suite::Arrays => ("arrays", arrays::MEAN_BAR),
        Suite::Rows => ("rows", rows::MEAN_BAR),
        Suite::Blocks | Suite::Wide | Suite::Collectives | Suite::Keys | Suite::Rest | Suite::Operations => {
            return None;
        }
    };
    let cells = records.iter().filter(|record| record.suite == suite);
    let logs = cells.map(|record| record.times.direct.ratio().ln()).collect_vec();
    let (count, mean) = (logs.len(), (logs.iter().sum::<f64>() / logs.len() as f64).exp());
    (count > 0).then(|| {
        format!("Over {count} cells of `{name}`, the geometric mean of `peer/ours` is {mean:.2}. Its bar is {bar:.2}.")
    })
}

/// The suite's part of the page, if the run has any of it.
fn section(suite: Suite, records: &[Record]) -> Option<String> {
    let line =
        |field: &dyn Fn(&Column) -> String| format!("| {} |\n", columns(suite).iter().map(field).join(" | "));
    let cells = records.iter().filter(|record| record.suite == suite);
    let rows = cells.map(|record| line(&|column| (column.field)(record).unwrap_or_default())).join("");
    let headings = line(&|column| column.heading.into());
    let rule = line(&|column| if column.text_width.is_some() { "---" } else { "---:" }.into());
    let mean = mean(suite, records).map_or_else(String::new, |mean| format!("\n{mean}\n"));
    (!rows.is_empty()).then(|| format!("{}\n{headings}{rule}{rows}{mean}", introduction(suite)))
}

/// The text of `docs/benchmarks.md`.
pub fn markdown(records: &[Record]) -> String {
    let setups = records.iter().map(|r| format!("{}, with CUB {} and seed {}", r.card, r.cub_version, r.seed));
    let origin = match setups.unique().join("; ") {
        none if none.is_empty() => "No run is recorded, so nothing is claimed about speed.".into(),
        setup => format!("Measured on {setup}. The figures are those of [benchmarks.json](benchmarks.json)."),
    };
    format!(
        include_str!("../page/frame.md"),
        origin = origin,
        tables = Suite::value_variants().iter().filter_map(|&suite| section(suite, records)).format("\n"),
        batch_ms = BATCH_US / 1e3,
        survey_batches = SURVEY_BATCHES,
        final_batches = FINAL_BATCHES,
    )
}
