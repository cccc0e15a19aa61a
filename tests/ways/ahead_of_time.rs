//! Bundles, and exported kernels.

#![allow(unsafe_code)]

use obsidian_gpu::ErrorKind::{Argument, Unavailable};
use obsidian_gpu::cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use obsidian_gpu::cudarc::nvrtc::Ptx;
use obsidian_gpu::prelude::*;
use obsidian_gpu::{Architecture, Bundle};
use obsidian_runtime::nvrtc;

use crate::support::{assert_error, iota};

/// Every way in, with a number that varies.
fn work(gpu: &Device, len: u32, k: u32) -> Result<[u32; 4]> {
    let reverse = Kernel::new("reverse", |xs: DynPull<Exp<u32>>| xs.rev())?;
    let xs = gpu.run(&reverse, &iota(gpu, len)?)?;
    let (graph, sum) = gpu.capture(|| xs.filter(|x| x.lt(k))?.sum())?;
    graph.launch()?;

    let mut pairs = gpu.zeros::<u32>(4)?;
    gpu.for_each(2, |_, i| (0..2).for_each(|half| pairs.set(2 * i + half, xs.at(i))))?;
    let mut host = [1; 50];
    Pipeline::new(gpu).piece_bytes(40).map(&mut host, |x| x + k)?;
    Ok([sum.get()?, xs.cumsum()?.to_vec()?[1], pairs.to_vec()?[3], host[49]])
}

fn shipped(architectures: &[Architecture]) -> Result<Bundle> {
    let bytes = Bundle::build(architectures, |gpu| work(gpu, 100, 5).map(drop))?.to_bytes();
    // SAFETY: the bytes have just been written.
    unsafe { Bundle::from_bytes(&bytes) }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_bundles_what_a_program_calls_and_no_more() -> Result<()> {
    let gpu = shipped(&[Architecture::sm(75)])?.simulator();
    assert_eq!(work(&gpu, 100, 5)?, [10, 197, 98, 6]);
    assert_eq!(work(&gpu, 333, 7)?, [21, 663, 331, 8]);
    assert_error(
        iota(&gpu, 3)?.argmax(),
        Unavailable,
        "the bundle lacks this form of `position_kernel` for sm_75",
    );
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_rehearses_on_arrays_that_no_host_could_hold() -> Result<()> {
    let sum = |gpu: &Device| gpu.zeros::<f32>(1 << 38)?.sum()?.get().map(drop);
    assert_eq!(
        Bundle::build(&[80, 90].map(Architecture::sm), sum)?.to_string(),
        "bundle of 2 kernels for sm_80, sm_90"
    );
    assert_error(Bundle::build(&[Architecture::sm(12)], sum), Unavailable, "compute capability 1.2");
    assert_error(Bundle::build(&[], sum), Argument, "at least one architecture");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_bundles_serve_numbers_that_would_fold() -> Result<()> {
    let work = |gpu: &Device, k: u32| {
        let (xs, mut ys) = (iota(gpu, 20)?, gpu.zeros::<u32>(2)?);
        gpu.for_each(2, |_, i| ys.set(i, xs.at(i + k as usize)))?;
        ys.map(|y| (y * k + k) / (k + 1)).eval()?.to_vec()
    };
    let gpu = Bundle::build(&[Architecture::sm(80)], |gpu| work(gpu, 1).map(drop))?.simulator();
    for k in 0..9 {
        assert_eq!(work(&gpu, k)?, [k, k + 1].map(|y| (y * k + k) / (k + 1)));
    }
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_bundles_serve_every_length_between_those_rehearsed() -> Result<()> {
    let sorted = |gpu: &Device, len: usize| iota(gpu, len as u32)?.rev().sorted()?.to_vec();
    let rehearse = |gpu: &Device| Bundle::lengths(20).try_for_each(|len| sorted(gpu, len).map(drop));
    let gpu = Bundle::build(&[Architecture::sm(80)], rehearse)?.simulator();
    for len in 0..=20 {
        assert_eq!(sorted(&gpu, len)?, Vec::from_iter(0..len as u32));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_runs_from_a_bundle() -> Result<()> {
    let (major, minor) = Device::cuda(0)?.info().capability;
    let gpu = shipped(&[Architecture::sm(10 * major + minor)])?.cuda(0)?;
    assert_eq!(work(&gpu, 333, 7)?, [21, 663, 331, 8]);
    Ok(())
}

/// It has a requirement, a check with awkward text, shared memory and a scalar.
fn exported() -> Result<String> {
    let kernel = Kernel::with_options(
        "shares",
        Options::new().plain().width(64),
        |xs: DynPull<Exp<u32>>, of: Exp<u32>| {
            xs.chunks_exact(100).per_block(move |b, row| {
                let sum = b.sum(row);
                b.assert(sum.ne(0), "a sum */\n#error \\");
                of / sum
            })
        },
    );
    kernel.map(|kernel| kernel.export())
}

fn clause<'a>(file: &'a str, name: &str) -> &'a str {
    file.lines()
        .find_map(|line| line.strip_prefix("//")?.trim_start().strip_prefix(name)?.strip_prefix(": "))
        .expect(name)
}

#[test]
fn an_export_states_its_contract() -> Result<()> {
    let file = exported()?;
    let (contract, cuda) = file.split_once("\n\n").unwrap();
    assert!(contract.lines().all(|line| line.starts_with("// ") && !line.ends_with('\\')), "{contract}");
    assert!(cuda.contains(&format!(
        "{} threads in a block (one team) and {} bytes",
        clause(&file, "Threads"),
        clause(&file, "Shared bytes")
    )));
    for (name, text) in [
        ("Entry", "shares_kernel"),
        ("Compile with", "--fmad=false"),
        ("Blocks", "len0 / 100ull"),
        ("in0", "read; elements of u32; length len0"),
        ("out1", "written; elements of u32; length len0 / 100ull"),
        ("arg1", "u32"),
        ("Requires", "(len0 % 100ull) == 0ull, against Remainder"),
    ] {
        assert!(clause(&file, name).starts_with(text), "{name}: {contract}");
    }
    assert!(contract.contains("means DivisionByZero at \"tests/ways/ahead_of_time.rs:"), "{contract}");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_an_export() -> Result<()> {
    assert!(nvrtc::ptx(&exported()?, (9, 0), false)?.contains(".entry shares_kernel"));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_runs_an_export_from_plain_cudarc() -> Result<(), Box<dyn std::error::Error>> {
    let file = exported()?;
    let context = CudaContext::new(0)?;
    let (stream, (major, minor)) = (context.default_stream(), context.compute_capability()?);
    // A cubin, unlike PTX, suits a driver that is a little older than NVRTC.
    let cubin = nvrtc::compile(&file, (major as u32, minor as u32), false)?;
    let function = context.load_module(Ptx::from_binary(cubin))?.load_function(clause(&file, "Entry"))?;
    let shape = LaunchConfig {
        grid_dim: (3, 1, 1),
        block_dim: (clause(&file, "Threads").parse()?, 1, 1),
        shared_mem_bytes: clause(&file, "Shared bytes").parse()?,
    };
    let xs = stream.clone_htod(&(0..300u32).map(|i| i / 100 + 1).collect::<Vec<_>>())?;
    let (mut shares, mut failure) = (stream.alloc_zeros::<u32>(3)?, stream.alloc_zeros::<u64>(3)?);
    let mut launch = stream.launch_builder(&function);
    launch.arg(&xs).arg(&mut shares).arg(&300u64).arg(&600u32).arg(&mut failure);
    // SAFETY: this is the launch that the contract describes.
    unsafe { launch.launch(shape) }?;
    assert_eq!((stream.clone_dtoh(&shares)?, stream.clone_dtoh(&failure)?), (vec![6, 3, 2], vec![0; 3]));
    Ok(())
}
