//! Runs the chosen seeds on all cores, and reports those that fail.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, iter, thread};

use obsidian_gpu::prelude::*;
use obsidian_ir::spmd;
use obsidian_runtime::nvrtc;

use crate::dice::Dice;

/// A program and its input.
pub trait Case: Debug {
    fn generate(dice: &mut Dice) -> Self;
    /// Each output, worked out in plain Rust.
    fn expected(&self) -> Vec<Vec<u64>>;
    /// Each output, as the device gives it.
    fn run(&self, gpu: &Device, options: Options) -> Result<Vec<Vec<u64>>>;
    /// The kernel that `run` launches.
    fn spmd(&self, options: Options) -> Result<spmd::Kernel>;
}

/// Runs each seed's program under each of its options, against plain Rust.
pub fn check_results<C: Case>() {
    check_results_under::<C>(setting("OBSIDIAN_OPTION_SETS", 4) as usize);
}

/// The same, under so many sets of options.
pub fn check_results_under<C: Case>(count: usize) {
    // One for each thread, since a device reports a failure to whoever waits next.
    thread_local!(static GPU: Device = Device::auto().unwrap());
    for_each_seed(300, count, |case: &C, options, expected| {
        let found = GPU.with(|gpu| case.run(gpu, options)).map_err(|error| error.to_string())?;
        assert_eq!(found.len(), expected.len());
        for (output, (found, expected)) in found.iter().zip(expected).enumerate() {
            if let Some(at) = (0..found.len().max(expected.len())).find(|&i| found.get(i) != expected.get(i)) {
                let (found, expected) = (found.get(at), expected.get(at));
                return Err(format!("element {at} of output {output} is {found:x?}, not {expected:x?}"));
            }
        }
        Ok(())
    });
}

/// Compiles each seed's CUDA C, under one of its options.
pub fn check_cuda<C: Case>() {
    for_each_seed(20, 1, |case: &C, options, _| {
        let cubin =
            case.spmd(options).and_then(|spmd| nvrtc::compile(&obsidian_compile::cuda(&spmd), (9, 0), false));
        cubin.map(drop).map_err(|error| error.to_string())
    });
}

/// The default, plain mode and two others, starting at any of them.
fn option_sets(dice: &mut Dice) -> [Options; 4] {
    let mut sets = [Options::new(), any_options(dice), Options::new().plain(), any_options(dice)];
    sets.rotate_left(dice.pick(&[0, 0, 1, 2, 3]));
    sets
}

/// Any width and launch, placed or plain.
fn any_options(dice: &mut Dice) -> Options {
    let width =
        if dice.percent(80) { 1 << dice.range(0..=10) } else { dice.pick(&[3, 17, 33, 48, 96, 100, 1000]) };
    let options = if dice.percent(90) { Options::new().width(width) } else { Options::new() };
    let options = if dice.percent(20) { options.plain() } else { options };
    if dice.percent(25) { options.blocks(dice.range(1..=3) as u32) } else { options }
}

fn for_each_seed<C: Case>(
    default_seeds: u64,
    option_count: usize,
    check: impl Fn(&C, Options, &[Vec<u64>]) -> Result<(), String> + Sync,
) {
    let first = setting("OBSIDIAN_FIRST_SEED", 0);
    let (next, end) = (AtomicU64::new(first), first + setting("OBSIDIAN_SEEDS", default_seeds));
    let fails = |&seed: &u64| {
        let mut dice = Dice::new(seed);
        let case = C::generate(&mut dice);
        let expected = case.expected();
        option_sets(&mut dice).into_iter().take(option_count).any(|options| {
            let outcome = catch_unwind(AssertUnwindSafe(|| check(&case, options, &expected)));
            let fault = outcome.unwrap_or(Err("it panics".into())).err();
            fault.inspect(|fault| eprintln!("seed {seed}: {fault}\n{options:?}\n{case:?}\n")).is_some()
        })
    };
    let work = || {
        let seeds = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&seed| seed < end);
        seeds.filter(fails).collect::<Vec<_>>()
    };
    let failed: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number: {text}")))
}
