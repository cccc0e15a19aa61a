//! Runs the chosen seeds on all cores, and reports those that fail.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

use obsidian_gpu::prelude::*;

use crate::dice::Dice;

/// A program and its input.
pub trait Case: Debug {
    /// Each output, worked out in plain Rust.
    fn expected(&self) -> Vec<Vec<u64>>;
    /// Each output, as the device gives it.
    fn run(&self, gpu: &Device, options: Options) -> Result<Vec<Vec<u64>>>;
}

/// Checks the case that each seed gives, under each of its options.
pub fn check_all<C: Case>(generate: impl Fn(&mut Dice) -> (C, Vec<Options>) + Sync) {
    let first = setting("OBSIDIAN_FIRST_SEED", 0);
    let (next, end) = (AtomicU64::new(first), first + setting("OBSIDIAN_SEEDS", 300));
    let work = || {
        let gpu = Device::auto().unwrap();
        let seeds =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&seed| seed < end);
        let fails = |&seed: &u64| {
            let (case, options) = generate(&mut Dice::new(seed));
            let expected = case.expected();
            let failure =
                options.iter().find_map(|&options| Some((options, fault(&case, &gpu, options, &expected)?)));
            failure
                .inspect(|(options, fault)| eprintln!("seed {seed}: {fault}\n{options:?}\n{case:?}\n"))
                .is_some()
        };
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

/// What is wrong with one run, if anything is.
fn fault(case: &impl Case, gpu: &Device, options: Options, expected: &[Vec<u64>]) -> Option<String> {
    let found = match catch_unwind(AssertUnwindSafe(|| case.run(gpu, options))) {
        Ok(Ok(found)) => found,
        Ok(Err(error)) => return Some(error.to_string()),
        Err(_) => return Some("it panics".into()),
    };
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).enumerate().find_map(|(output, (found, expected))| {
        let at = (0..found.len().max(expected.len())).find(|&i| found.get(i) != expected.get(i))?;
        Some(format!("element {at} of output {output} is {:x?}, not {:x?}", found.get(at), expected.get(at)))
    })
}
