//! Measures cells one after another, and keeps each result whatever becomes of the rest.

use std::env;
use std::panic::{self, AssertUnwindSafe};
use std::process::Command;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use itertools::Itertools;
use obsidian_gpu::Device;
use rayon::prelude::*;

use crate::cells::{Cell, Work};
use crate::draw::Draw;
use crate::memory::Pinned;
use crate::peers::{Peer, Peers};
use crate::record::{self, Record, Times};
use crate::torch::Torch;
use crate::{Args, arrays, operations, report, rest, rows, sorts, tiles};

/// What all the cells of a run share.
pub struct Bench<'a> {
    pub gpu: &'a Device,
    pub peers: &'a Peers,
    pub draw: Draw,
    /// Holds the longest output.
    pub staging: Pinned,
}

/// What measuring a cell finds.
pub struct Measured {
    pub times: Times,
    pub elements: usize,
    /// The µs of every peer and of every candidate for the floor.
    pub candidates: Vec<(String, f64)>,
    /// Our µs at each team width of the sweep.
    pub widths: Vec<(usize, f64)>,
    /// Why each thing that was left out failed.
    pub failures: Vec<Error>,
}

/// A cell's work, with the kernels that can be built ahead of it.
enum Prepared<'a> {
    Tiles(&'a tiles::Case, Box<tiles::Kernels>),
    Array(&'a arrays::Case),
    Parts(&'a rows::Case),
    Rest(&'a rest::Case),
    Sorts(&'a sorts::Case),
    Operation(operations::Checked<'a>),
}

/// Fails if any cell does, but only after trying them all.
pub fn run(gpu: &Device, peers: &Peers, cells: &[&Cell], args: &Args) -> Result<()> {
    let failed = measure_all(gpu, peers, cells, args)?;
    if let Some(&last) = failed.last().filter(|&&last| last + 1 < cells.len() && is_lost(gpu)) {
        let resume = format!("--resume={}", args.resume + last + 1);
        Command::new(env::current_exe()?).args(env::args_os().skip(1)).arg(resume).status()?;
        bail!("{} lost the GPU, so the later cells ran in a new process", cells[last]);
    }
    ensure!(failed.is_empty(), "these cells had a failure: {}", failed.iter().map(|&i| cells[i]).format(", "));
    Ok(())
}

/// After a bad address CUDA refuses every call of this process. Any other error is reported only once.
fn is_lost(gpu: &Device) -> bool {
    gpu.check().is_err() && gpu.check().is_err()
}

/// The indices of the cells that failed. It stops at one that loses the GPU.
fn measure_all(gpu: &Device, peers: &Peers, cells: &[&Cell], args: &Args) -> Result<Vec<usize>> {
    let has_rows = cells.iter().any(|cell| matches!(cell.work, Work::Parts(_)));
    let mut row_data = rows::Data::new(Torch::new(args.python.clone(), has_rows));
    let draw = Draw { seed: args.seed, jitter: args.jitter };
    let inputs = operations::Inputs::new(gpu, draw, cells)?;
    // All at once, and before any timing, which a busy host would disturb.
    let prepared: Vec<_> =
        cells.par_iter().map(|cell| caught(|| prepare(gpu, &inputs, cell, args.sweep))).collect();
    let longest = cells.iter().map(|cell| match &cell.work {
        Work::Tiles(_) => tiles::ELEMENTS,
        Work::Array(case) => case.round_len() + 1,
        Work::Parts(_) => rows::ELEMENTS + 1,
        Work::Rest(_) | Work::Operation(_) => 1,
        Work::Sorts(case) => case.room * case.words_in_an_element(),
    });
    let longest = longest.max().context("no cell is left to run")?;
    let mut bench = Bench { gpu, peers, draw, staging: Pinned::zeros(gpu, longest)? };
    let (mut tile_data, mut array_data) = (tiles::Data::default(), arrays::Data::new(longest));
    let mut rest_data = rest::Data::new(draw, args.python.clone());

    println!("{gpu}, CUB {}", peers.cub_version);
    let mut records = args.json.as_deref().filter(|_| args.resume > 0).map_or(Ok(Vec::new()), record::read)?;
    let mut failed = Vec::new();
    for (index, (cell, prepared)) in cells.iter().zip(prepared).enumerate() {
        if index == 0 || cells[index - 1].suite != cell.suite {
            println!("{}", report::headings(cell.suite));
        }
        let measured = caught(|| match prepared? {
            Prepared::Tiles(case, kernels) => tiles::measure(&mut bench, &mut tile_data, case, &kernels),
            Prepared::Array(case) => arrays::measure(&mut bench, &mut array_data, case),
            Prepared::Rest(case) => rest::measure(&bench, &mut rest_data, case),
            Prepared::Parts(case) => rows::measure(&mut bench, &mut row_data, case),
            Prepared::Sorts(case) => sorts::measure(&mut bench, &mut row_data.torch, case),
            Prepared::Operation(checked) => operations::measure(gpu, &checked),
        });
        let failures = match measured {
            Ok(Measured { times, elements, candidates, widths, failures }) => {
                let record = Record::new(&bench, cell, times, elements);
                println!("{}", report::row(&record));
                if !widths.is_empty() {
                    println!(
                        "    widths  {}",
                        widths.iter().map(|(width, us)| format!("{width}: {us:.1}")).join("  ")
                    );
                }
                if args.verbose {
                    candidates.iter().for_each(|(name, us)| println!("    {us:>7.1} {name}"));
                }
                records.push(record);
                failures
            }
            Err(error) => vec![error],
        };
        if let Some(json) = &args.json {
            record::write(json, &records)?;
        }
        if !failures.is_empty() {
            failures.iter().for_each(|error| eprintln!("{cell} failed: {error:#}"));
            failed.push(index);
            if is_lost(gpu) {
                break;
            }
        }
    }
    args.suite.iter().filter_map(|&suite| report::mean(suite, &records)).for_each(|mean| println!("{mean}"));
    Ok(failed)
}

fn prepare<'a>(
    gpu: &Device,
    inputs: &'a operations::Inputs,
    cell: &'a Cell,
    sweep: bool,
) -> Result<Prepared<'a>> {
    Ok(match &cell.work {
        Work::Tiles(case) => Prepared::Tiles(case, Box::new(tiles::Kernels::build(gpu, case, sweep)?)),
        Work::Array(case) => Prepared::Array(case),
        Work::Rest(case) => Prepared::Rest(case),
        Work::Parts(case) => rows::compile(gpu, case).map(|()| Prepared::Parts(case))?,
        Work::Sorts(case) => sorts::compile(gpu, case).map(|()| Prepared::Sorts(case))?,
        Work::Operation(case) => Prepared::Operation(operations::check(inputs, case)?),
    })
}

/// Makes a panic fail only its own cell.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

/// What `check` makes of the peers that pass it, of which there is at least one. The others join `failures`.
pub fn passing<'a, T>(
    gpu: &Device,
    peers: impl IntoIterator<Item = &'a Peer>,
    failures: &mut Vec<Error>,
    mut check: impl FnMut(&'a Peer) -> Result<T>,
) -> Result<Vec<T>> {
    let checked = peers.into_iter().map(|peer| check(peer).with_context(|| peer.name.clone()));
    let (passed, failed): (Vec<_>, Vec<_>) = checked.partition_result();
    ensure!(!passed.is_empty() && !is_lost(gpu), "{:#}", failed.iter().format("; "));
    failures.extend(failed);
    Ok(passed)
}
