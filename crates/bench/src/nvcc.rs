//! Builds the peers, whose source is part of this binary, into a shared library.

use std::fs;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxBuildHasher;

macro_rules! sources {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../peers/", $name)))),*] };
}

const SOURCES: &[(&str, &str)] = sources![
    "peers.cu",
    "compactions.cuh",
    "device_sorts.cuh",
    "floors.cuh",
    "histograms.cuh",
    "query.cuh",
    "reductions.cuh",
    "scans.cuh",
    "segments.cuh",
    "short_tiles.cuh",
    "sorts.cuh",
    "team.cuh",
    "whole_arrays.cuh"
];
const FLAGS: &[&str] = &["-std=c++17", "-O3", "-shared", "-Xcompiler=-fPIC"];

/// Tells a library built from this binary's source from any other.
pub fn source_hash() -> u64 {
    FxBuildHasher.hash_one((SOURCES, FLAGS))
}

/// Builds `library` for `arch`, on the headers in `cub` or else on the newest release.
pub fn build(library: &Path, arch: &str, cub: Option<&Path>) -> Result<()> {
    let cub = cub.map_or_else(fetch_cub, |folder| Ok(folder.to_owned()))?;
    // Otherwise nvcc would fall back to the older CUB of its own toolkit.
    ensure!(
        cub.join("cub/version.cuh").is_file(),
        "{} has no cub/version.cuh; give --cub the folder that holds cub/, cuda/ and thrust/",
        cub.display()
    );
    let folder = tempfile::tempdir().context("cannot make a folder for the peers' source")?;
    for (name, text) in SOURCES {
        fs::write(folder.path().join(name), text).context("cannot write the peers' source")?;
    }
    eprintln!("building the peers for {arch}");
    let mut nvcc = Command::new("nvcc");
    nvcc.args(FLAGS).arg(format!("-arch={arch}")).arg(format!("-DSOURCE_HASH={}ull", source_hash()));
    nvcc.arg("-I").arg(cub).arg(folder.path().join("peers.cu")).arg("-o").arg(library);
    run(&mut nvcc).context("cannot build the peers; put nvcc on PATH, or give --peers a library built earlier")
}

fn fetch_cub() -> Result<PathBuf> {
    let cache =
        dirs::cache_dir().context("there is no cache folder to fetch CUB into; name its headers with --cub")?;
    let target = cache.join("obsidian-bench");
    run(Command::new("pip")
        .args(["install", "--quiet", "--upgrade", "--target"])
        .arg(&target)
        .arg("nvidia-cuda-cccl"))
    .context("cannot fetch the newest CUB; name its headers with --cub")?;
    Ok(target.join("nvidia/cu13/include/cccl"))
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}
