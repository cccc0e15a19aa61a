//! Kernels for a machine that has no NVRTC: a bundle, and a `.cu` file.
//!
//! `ahead_of_time build FILE` needs NVRTC and no GPU. `ahead_of_time run FILE` needs only the driver.
//! With no arguments it prints a kernel's launch contract, and does both.

use std::fs;
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use obsidian_gpu::prelude::*;
use obsidian_gpu::{Architecture, Bundle, ErrorKind};

/// Compiles kernels ahead of time, and runs them.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    step: Option<Step>,
}

#[derive(Subcommand)]
enum Step {
    /// Write a bundle for sm_80 and sm_90.
    Build { file: PathBuf },
    /// Run from a bundle that this program wrote.
    Run { file: PathBuf },
}

const LEN: usize = 4096;

fn row_sums() -> Result<Kernel<DynPull<Exp<u32>>, Array<u32>>> {
    Kernel::new("row_sums", |xs: DynPull<Exp<u32>>| xs.chunks_exact(64).per_block(|b, row| b.sum(row)))
}

/// The program: a kernel of our own, then a call of the library. The bundle gets what it uses.
fn work(gpu: &Device, gain: u32) -> Result<u32> {
    let sums = gpu.run(&row_sums()?, &gpu.full(LEN, 1)?)?;
    sums.map(|sum| sum * gain).sum()?.get()
}

fn build() -> Result<Vec<u8>> {
    let bundle = Bundle::build(&[Architecture::sm(80), Architecture::sm(90)], |gpu| work(gpu, 7).map(drop))?;
    Ok(bundle.to_bytes())
}

#[allow(unsafe_code)]
fn run(bytes: &[u8]) -> Result<()> {
    // SAFETY: the bytes are those that `build` made.
    let bundle = unsafe { Bundle::from_bytes(bytes) }?;
    let gpu = bundle.auto()?;
    // A number in a closure is a parameter, so it can differ from the one in the build.
    assert_eq!(work(&gpu, 3)?, 3 * LEN as u32);
    println!("ran from a {bundle}, on {gpu}");
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match Args::parse().step {
        Some(Step::Build { file }) => fs::write(file, build()?)?,
        Some(Step::Run { file }) => run(&fs::read(file)?)?,
        None => {
            row_sums()?
                .export()
                .lines()
                .take_while(|line| !line.is_empty())
                .for_each(|line| println!("{line}"));
            match build() {
                Err(error) if error.kind() == ErrorKind::Unavailable => println!("no bundle is built: {error}"),
                bytes => run(&bytes?)?,
            }
        }
    }
    Ok(())
}
