//! Times obsidian-gpu beside CUB, and checks every result.

mod arrays;
mod cells;
mod chart;
mod draw;
mod memory;
mod nvcc;
mod operations;
mod peers;
mod record;
mod report;
mod rest;
mod rows;
mod run;
mod sorts;
mod tiles;
mod timing;
mod torch;
mod tune;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use itertools::Itertools;
use obsidian_gpu::Device;

use crate::cells::{CELLS, Cell, Suite, Work};
use crate::peers::Peers;

/// Times obsidian-gpu beside CUB, and checks every result.
#[derive(Parser)]
#[command(args_override_self = true)]
struct Args {
    /// The suites to run, repeated or separated by commas.
    #[arg(long, value_delimiter = ',', default_value = "blocks")]
    suite: Vec<Suite>,
    /// Run only these jobs.
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    job: Vec<String>,
    /// Run only these sizes.
    #[arg(long, value_delimiter = ',')]
    size: Vec<String>,
    /// Write the results here. A cell that fails is left out.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Redraw the data.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Move each number of tiles or rows, and each whole array's length, off its round value.
    #[arg(long)]
    jitter: bool,
    /// Print the time of every peer.
    #[arg(long)]
    verbose: bool,
    /// Also time each block program at half, twice and four times its team's width.
    #[arg(long)]
    sweep: bool,
    /// The folder that holds cub/, cuda/ and thrust/. By default pip fetches the newest.
    #[arg(long, value_name = "DIR")]
    cub: Option<PathBuf>,
    /// The interpreter that has PyTorch, a peer in `rows` and `rest`.
    #[arg(long, value_name = "FILE", default_value = "python3")]
    python: PathBuf,
    /// Find the best value of each knob, write it into this table, and stop.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "build_peers", "markdown"])]
    tune: Option<PathBuf>,
    /// Use peers that --build-peers made.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cub", "build_peers"])]
    peers: Option<PathBuf>,
    /// Build the peers into this shared library, and stop. Needs no GPU.
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    build_peers: Option<PathBuf>,
    /// The architecture for --build-peers.
    #[arg(long, default_value = "sm_90", requires = "build_peers")]
    arch: String,
    /// Generate this page from an earlier run, with a chart of the same name in SVG, and stop. Needs no GPU.
    #[arg(long, value_name = "FILE", requires = "from", conflicts_with_all = ["json", "build_peers"])]
    markdown: Option<PathBuf>,
    /// The run for --markdown.
    #[arg(long, value_name = "JSON", requires = "markdown")]
    from: Option<PathBuf>,
    /// Skip this many cells, and add to the file of --json.
    #[arg(long, hide = true, default_value_t = 0)]
    resume: usize,
    /// Print the times of the first calls on this many elements, and stop.
    #[arg(long, hide = true)]
    first_calls: Option<usize>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some((page, json)) = args.markdown.as_ref().zip(args.from.as_ref()) {
        let records = record::read(json)?;
        let write = |file: &Path, text| {
            fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
        };
        write(&page.with_extension("svg"), chart::svg(&records))?;
        write(page, report::markdown(&records))
    } else if let Some(len) = args.first_calls {
        rest::print_first_calls(len)
    } else if let Some(library) = &args.build_peers {
        nvcc::build(library, &args.arch, args.cub.as_deref())?;
        let peers = Peers::load(library)?;
        for cell in CELLS.iter() {
            match &cell.work {
                Work::Tiles(case) => case.peers(&peers)?,
                Work::Array(case) => case.peers(&peers)?,
                Work::Parts(case) => case.peers(&peers)?,
                Work::Rest(_) | Work::Operation(_) => continue,
                Work::Sorts(case) => case.peers(&peers)?,
            };
        }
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
    if let Some(table) = &args.tune {
        return tune::tune(&gpu, draw::Draw { seed: args.seed, jitter: args.jitter }, table);
    }
    let peers = built_earlier.map_or_else(|| build_peers(&gpu, args.cub.as_deref()), Ok)?;
    run::run(&gpu, &peers, &cells, args)
}

fn chosen_cells(args: &Args) -> Result<Vec<&'static Cell>> {
    let cells = CELLS.iter().filter(|cell| args.suite.contains(&cell.suite));
    let jobs = cells.clone().map(|cell| cell.job.as_str()).unique().collect_vec();
    for job in &args.job {
        ensure!(
            jobs.contains(&job.as_str()),
            "the chosen suites have no job {job}; they have {}",
            jobs.join(", ")
        );
    }
    let admits = |chosen: &[String], name| chosen.is_empty() || chosen.contains(name);
    Ok(cells.filter(|cell| admits(&args.job, &cell.job) && admits(&args.size, &cell.size)).collect())
}

fn build_peers(gpu: &Device, cub: Option<&Path>) -> Result<Peers> {
    let folder = tempfile::tempdir().context("cannot make a folder for the peers")?;
    let library = folder.path().join("peers.so");
    let (major, minor) = gpu.info().capability;
    nvcc::build(&library, &format!("sm_{major}{minor}"), cub)?;
    Peers::load(&library)
}
