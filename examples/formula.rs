//! Runs a formula that is given as text: `cargo run --example formula -- 'sin(x)/x' --cuda`.

use std::time::Instant;

use clap::Parser;
use obsidian_gpu::prelude::*;

/// Applies a formula to arrays on the device, and compares the result with the host's.
#[derive(Parser)]
struct Args {
    /// Each variable runs over its own part of 0..1.
    #[arg(default_value = "sin(x^4)^2 + cos(3*x-5)", allow_hyphen_values = true)]
    text: String,
    /// Take the derivative by this variable.
    #[arg(long, value_name = "NAME")]
    diff: Option<String>,
    /// Let the GPU approximate functions.
    #[arg(long)]
    fast_math: bool,
    /// Print the CUDA C.
    #[arg(long)]
    cuda: bool,
    /// Print the PTX for this architecture, such as 90. It needs NVRTC, but no GPU.
    #[arg(long, value_name = "SM", num_args = 0..=1, default_missing_value = "90")]
    ptx: Option<u32>,
    /// Time it on this many elements, beside a copy.
    #[arg(long, value_name = "LEN", num_args = 0..=1, default_missing_value = "67108864")]
    time: Option<usize>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let formula = Formula::parse(&args.text)?;
    let formula = args.diff.iter().try_fold(formula, |formula, name| formula.diff(name))?;
    println!("{formula}");
    formula.fields().iter().try_for_each(|field| run(field, &args))
}

/// The value of the variable with this number, where the input is `x`.
fn spread<T: std::ops::Div<f32, Output = T>>(number: usize, x: T) -> T {
    x / (number + 1) as f32
}

fn run(formula: &Formula, args: &Args) -> Result<()> {
    let options = if args.fast_math { Options::new().fast_math() } else { Options::new() };
    let owned = formula.clone();
    let kernel = Kernel::with_options("formula", options, |xs: DynPull<Exp<f32>>| {
        xs.map(move |x| {
            owned.apply((0..).zip(owned.variables()).map(|(number, name)| (name, spread(number, x))))
        })
    })?;
    if args.cuda {
        println!("{}", kernel.cuda());
    }
    if let Some(sm) = args.ptx {
        println!("{}", kernel.ptx(sm)?);
    }

    let gpu = Device::auto()?;
    let xs = [0.25, 0.5, 0.75];
    for (x, found) in xs.into_iter().zip(gpu.run(&kernel, &gpu.upload(&xs)?)?.to_vec()?) {
        let values: Vec<_> =
            (0..).zip(formula.variables()).map(|(number, name)| (name, spread(number, x).into())).collect();
        println!("at {values:?}: {found} on {gpu}, and {} on the host", formula.eval(values.clone())?);
    }

    if let Some(len) = args.time {
        let xs = gpu.from_fn(len, |i| i.cast::<f32>() / len as f32).eval()?;
        let mut ys = gpu.zeros::<f32>(len)?;
        let us = microseconds(&gpu, || gpu.run_into(&kernel, &xs, &mut ys))?;
        println!(
            "{len} elements take {us:.1} µs, and a copy {:.1} µs",
            microseconds(&gpu, || ys.copy_from(&xs))?
        );
    }
    Ok(())
}

/// The mean time of a warm call.
fn microseconds(gpu: &Device, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let calls = if gpu.is_simulator() { 1 } else { 100 };
    call().and_then(|()| gpu.check())?;
    let start = Instant::now();
    (0..calls).try_for_each(|_| call()).and_then(|()| gpu.check())?;
    Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(calls))
}
