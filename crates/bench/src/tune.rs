//! Finds the best value of each knob on this GPU, and writes it into the algorithms' table.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use obsidian_gpu::{Device, Knob};

use crate::cells::{CELLS, Work};
use crate::draw::Draw;
use crate::timing::{FINAL_BATCHES, time};
use crate::{arrays, rows, sorts};

/// A choice must beat the value in use by this factor, so that noise does not change the table.
const MARGIN: f64 = 1.005;

/// The cells that a knob is judged by.
fn cells(knob: Knob) -> &'static [&'static str] {
    match knob {
        Knob::LagKib => &["scan 2^28", "filter 2^28", "scan 2^24", "filter 2^24"],
        Knob::PartLagKib => &["scan 131072", "scan 0..20", "scan 0..2000"],
        Knob::ReduceWords => &["sum 1000", "sum 4096", "sum 131072"],
        Knob::ScanWords => &["scan 1000", "scan 4096", "scan 131072"],
        Knob::SplitWays => &["sort_u32 2^20", "sort_u32 2^28"],
        Knob::BucketFill => &["sort_u32 2^24", "sort_pairs 2^24", "sort_u32_normal 2^20"],
        Knob::SoftmaxWords => &["softmax 131072"],
    }
}

/// Takes the knobs in turn, and leaves each at its best value.
pub fn tune(gpu: &Device, draw: Draw, file: &Path) -> Result<()> {
    let mut table = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    for &knob in Knob::ALL {
        let best = best_choice(gpu, draw, knob).with_context(|| format!("cannot tune {knob:?}"))?;
        knob.set(gpu, best)?;
        table = with_line(&table, &knob.heading(&gpu.info().name), best);
        fs::write(file, &table).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

/// That with the least geometric mean of times.
fn best_choice(gpu: &Device, draw: Draw, knob: Knob) -> Result<usize> {
    let (in_use, mut floats) = (knob.of(gpu), Vec::new());
    let mut means =
        knob.choices().iter().map(|&value| if value == in_use { 1.0 } else { MARGIN }).collect_vec();
    for name in cells(knob) {
        let mut call = match work(name)? {
            Work::Parts(case) => rows::rehearsal(gpu, draw, &mut floats, case)?,
            Work::Sorts(case) => sorts::rehearsal(gpu, draw, case)?,
            Work::Array(case) => arrays::rehearsal(gpu, draw, case)?,
            Work::Tiles(_) | Work::Rest(_) | Work::Operation(_) => {
                anyhow::bail!("the cell {name} cannot be timed alone")
            }
        };
        print!("{knob:?}, {name}:");
        for (&value, mean) in knob.choices().iter().zip(&mut means) {
            knob.set(gpu, value)?;
            let [us] = time(gpu, [()], FINAL_BATCHES, |()| call())?;
            print!("  {value}: {us:.1}");
            *mean *= us.powf(1.0 / cells(knob).len() as f64);
        }
        println!();
    }
    Ok(means.into_iter().position_min_by(f64::total_cmp).map_or(in_use, |best| knob.choices()[best]))
}

/// A collective can have the same name.
fn work(name: &str) -> Result<&'static Work> {
    Ok(&CELLS
        .iter()
        .find(|cell| cell.to_string() == name && !matches!(cell.work, Work::Tiles(_)))
        .with_context(|| format!("there is no cell {name}"))?
        .work)
}

/// The table in which the line that begins with `heading` has this value.
fn with_line(table: &str, heading: &str, value: usize) -> String {
    let line = format!("{heading}{value}");
    table.lines().filter(|line| !line.starts_with(heading)).chain([line.as_str()]).sorted().join("\n") + "\n"
}

#[test]
fn a_new_value_replaces_only_its_own_line() {
    let table = "# A comment.\nA: LagKib 24\nB: LagKib 48\nB: ScanWords 8\n";
    assert_eq!(with_line(table, &Knob::LagKib.heading("B"), 72), table.replace("48", "72"));
}

#[test]
fn every_knob_is_judged_by_cells_that_can_be_timed_alone() {
    for name in Knob::ALL.iter().flat_map(|&knob| cells(knob)) {
        assert!(matches!(work(name).unwrap(), Work::Parts(_) | Work::Sorts(_) | Work::Array(_)), "{name}");
    }
}
