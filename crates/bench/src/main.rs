//! Times obsidian-gpu beside its plain mode and kernels written on CUB, and checks every result.

mod cells;
mod harness;
mod measure;
mod nvcc;
mod peers;
mod pinned;
mod report;
mod task;

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;
use itertools::Itertools;
use obsidian_gpu::Device;
use rayon::prelude::*;

use crate::cells::{CELLS, Cell, Suite};
use crate::measure::{Kernels, Measured, Run};
use crate::peers::Peers;
use crate::report::Record;

/// Times obsidian-gpu beside its plain mode and kernels written on CUB, and checks every result.
#[derive(Parser)]
#[command(args_override_self = true)]
struct Args {
    /// The suites to run, repeated or separated by commas.
    #[arg(long, value_delimiter = ',', default_value = "blocks")]
    suite: Vec<Suite>,
    /// Run only these jobs.
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    job: Vec<String>,
    /// Write the results here. A cell that fails is left out.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Redraw the data.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Move the number of tiles off its round value.
    #[arg(long)]
    jitter: bool,
    /// Print the time of every peer.
    #[arg(long)]
    verbose: bool,
    /// Also time ours at each power-of-two team width.
    #[arg(long)]
    sweep: bool,
    /// The folder that holds cub/, cuda/ and thrust/. By default pip fetches the newest.
    #[arg(long, value_name = "DIR")]
    cub: Option<PathBuf>,
    /// Use peers that --build-peers made.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cub", "build_peers"])]
    peers: Option<PathBuf>,
    /// Build the peers into this shared library, and stop. Needs no GPU.
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    build_peers: Option<PathBuf>,
    /// The architecture for --build-peers.
    #[arg(long, default_value = "sm_90", requires = "build_peers")]
    arch: String,
    /// Generate this page from an earlier run, and stop. Needs no GPU.
    #[arg(long, value_name = "FILE", requires = "from", conflicts_with_all = ["json", "build_peers"])]
    markdown: Option<PathBuf>,
    /// The run for --markdown.
    #[arg(long, value_name = "JSON", requires = "markdown")]
    from: Option<PathBuf>,
    /// Skip this many cells, and add to the file of --json.
    #[arg(long, hide = true, default_value_t = 0)]
    resume: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some((page, json)) = args.markdown.as_ref().zip(args.from.as_ref()) {
        write(
            page,
            &report::markdown(&read_run(json).with_context(|| format!("cannot read {}", json.display()))?)?,
        )
    } else if let Some(library) = &args.build_peers {
        nvcc::build(library, &args.arch, args.cub.as_deref())?;
        let peers = Peers::load(library)?;
        CELLS.iter().try_for_each(|cell| peers.find(cell.job.task.name(), cell.tile).map(drop))?;
        println!("built {} on CUB {}", library.display(), peers.cub_version);
        Ok(())
    } else {
        benchmark(&args)
    }
}

fn benchmark(args: &Args) -> Result<()> {
    let cells = chosen_cells(args)?.into_iter().skip(args.resume).collect_vec();
    let built_earlier = args.peers.as_deref().map(Peers::load).transpose()?;
    let gpu = Device::cuda(0)
        .context("the benchmark needs an NVIDIA GPU; only --build-peers and --markdown do not")?;
    let peers = built_earlier.map_or_else(|| build_peers(&gpu, args.cub.as_deref()), Ok)?;
    let kernels = build_kernels(&gpu, &cells, args.sweep);
    let mut run = Run::new(&gpu, &peers, args.seed, args.jitter)?;

    println!("{gpu}, CUB {}\n{}", peers.cub_version, report::headings());
    let earlier = args.json.as_deref().filter(|_| args.resume > 0);
    let mut records = earlier.map_or(Ok(Vec::new()), read_run)?;
    let mut failed = 0;
    for (done, (cell, kernels)) in (1..).zip(cells.iter().zip(kernels)) {
        let failures = match kernels.and_then(|kernels| caught(|| run.measure(cell, &kernels))) {
            Ok(measured) => {
                print(&measured, args);
                records.push(measured.record);
                measured.failures
            }
            Err(error) => vec![error],
        };
        failures.iter().for_each(|error| eprintln!("{} {} failed: {error:#}", cell.job.name, cell.tile));
        failed += usize::from(!failures.is_empty());
        if let Some(json) = &args.json {
            write(json, &(serde_json::to_string_pretty(&records)? + "\n"))?;
        }
        // After a bad address CUDA refuses every call of this process.
        if done < cells.len() && !failures.is_empty() && gpu.check().is_err() {
            let resume = format!("--resume={}", args.resume + done);
            Command::new(env::current_exe()?).args(env::args_os().skip(1)).arg(resume).status()?;
            bail!("{} {} lost the GPU, so the later cells ran in a new process", cell.job.name, cell.tile);
        }
    }
    ensure!(failed == 0, "{failed} of {} cells had a failure", cells.len());
    Ok(())
}

/// Makes a panic fail only its own cell.
fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

fn chosen_cells(args: &Args) -> Result<Vec<&'static Cell>> {
    let cells = CELLS.iter().filter(|cell| args.suite.contains(&cell.suite));
    let jobs = cells.clone().map(|cell| cell.job.name).unique().collect_vec();
    for job in &args.job {
        ensure!(
            jobs.contains(&job.as_str()),
            "the chosen suites have no job {job}; they have {}",
            jobs.join(", ")
        );
    }
    Ok(cells.filter(|cell| args.job.is_empty() || args.job.iter().any(|job| job == cell.job.name)).collect())
}

fn build_peers(gpu: &Device, cub: Option<&Path>) -> Result<Peers> {
    let folder = tempfile::tempdir().context("cannot make a folder for the peers")?;
    let library = folder.path().join("peers.so");
    let (major, minor) = gpu.info().capability;
    nvcc::build(&library, &format!("sm_{major}{minor}"), cub)?;
    Peers::load(&library)
}

/// All at once, and before any timing, which a busy host would disturb.
fn build_kernels(gpu: &Device, cells: &[&Cell], sweep: bool) -> Vec<Result<Kernels>> {
    cells.par_iter().map(|cell| caught(|| Kernels::build(gpu, cell, sweep))).collect()
}

fn print(measured: &Measured, args: &Args) {
    println!("{}", measured.record.row());
    if args.sweep {
        println!(
            "    widths  {}",
            measured.widths.iter().map(|(width, us)| format!("{width}: {us:.1}")).join("  ")
        );
    }
    if args.verbose {
        measured.candidates.iter().for_each(|(name, us)| println!("    {us:>7.1} {name}"));
    }
}

fn read_run(json: &Path) -> Result<Vec<Record>> {
    Ok(serde_json::from_str(&fs::read_to_string(json)?)?)
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}
