//! The suite `rest`: the other ways in, and what a call costs beside its kernel.

mod applications;
mod first_calls;
mod host;
mod kernels;
mod overheads;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use obsidian_gpu::Device;
use rand::Rng;
use rayon::prelude::*;

pub use first_calls::print_first_calls;

use crate::cells::{Cell, Suite, Work};
use crate::draw::Draw;
use crate::record::{Duel, Times};
use crate::run::{Bench, Measured};
use crate::torch::Torch;

/// Measures a job on this many elements.
type Job = fn(&Device, &mut Data, usize) -> Result<Duel>;

type Application = fn(&Bench, &mut Data, usize) -> Result<Duel>;

#[derive(Clone, Copy)]
enum Task {
    Job(Job),
    Application(Application),
}

pub struct Case {
    task: Task,
    log_len: u32,
}

/// The least ratio within 10% of the peer.
const NEARLY: Option<f64> = Some(1.0 / 1.1);
const EVEN: Option<f64> = Some(1.0);

/// Each job's name, and the logarithm of each of its lengths with the bar there.
type Row<J = Job> = (&'static str, J, &'static [(u32, Option<f64>)]);

const JOBS: &[Row] = &[
    ("on_gpu", kernels::on_gpu, &[(12, None), (26, NEARLY)]),
    ("formula", kernels::formula, &[(12, None), (26, NEARLY)]),
    ("bundled_sum", kernels::bundled_sum, &[(12, None), (26, NEARLY)]),
    ("host_map", host::map_slice, &[(12, None), (24, None), (28, Some(1.5))]),
    ("host_map_reused", host::pipeline, &[(22, None), (28, Some(1.5))]),
    ("upload", host::upload, &[(26, EVEN)]),
    ("download", host::download, &[(26, EVEN)]),
    ("upload_pinned", host::upload_pinned, &[(26, NEARLY)]),
    ("download_pinned", host::download_pinned, &[(26, NEARLY)]),
    ("warm_kernel", overheads::kernel, &[(10, EVEN)]),
    ("warm_operator", overheads::operator, &[(10, EVEN)]),
    ("warm_closure", overheads::closure, &[(10, EVEN)]),
    ("warm_on_gpu", overheads::on_gpu, &[(10, EVEN)]),
    ("warm_row_program", overheads::row_program, &[(10, None)]),
    ("build_bitonic", overheads::build_bitonic, &[(10, EVEN)]),
    ("simulated_sum", overheads::simulated_sum, &[(20, EVEN)]),
    ("first_sum", first_calls::cold::<0>, &[(first_calls::LOG_LEN, EVEN)]),
    ("first_scan", first_calls::cold::<1>, &[(first_calls::LOG_LEN, EVEN)]),
    ("first_sort", first_calls::cold::<2>, &[(first_calls::LOG_LEN, EVEN)]),
    ("first_sum_from_disk", first_calls::from_disk::<0>, &[(first_calls::LOG_LEN, EVEN)]),
    ("first_scan_from_disk", first_calls::from_disk::<1>, &[(first_calls::LOG_LEN, EVEN)]),
    ("first_sort_from_disk", first_calls::from_disk::<2>, &[(first_calls::LOG_LEN, EVEN)]),
    ("first_sum_from_bundle", first_calls::from_bundle, &[(first_calls::LOG_LEN, EVEN)]),
    ("axpy_sum", |gpu, data, len| kernels::axpy_sum(gpu, data, len, "axpy_sum"), &[(26, Some(2.0))]),
    (
        "axpy_sum_compiled",
        |gpu, data, len| kernels::axpy_sum(gpu, data, len, "axpy_sum_compiled"),
        &[(26, Some(0.97))],
    ),
];

/// These may also need the peers on CUB.
const APPLICATIONS: &[Row<Application>] = &[
    ("heat_step", applications::heat_step, &[(20, None), (26, Some(1.0 / 1.15))]),
    ("transpose", applications::transpose, &[(20, None), (26, Some(1.0 / 1.15))]),
    ("sampler", applications::sampler, &[(17, Some(4.0)), (23, Some(4.0))]),
    ("nucleus", applications::nucleus, &[(23, Some(4.0))]),
    ("spmv", applications::spmv, &[(26, EVEN)]),
    ("bfs", applications::bfs, &[(26, None)]),
    ("query", applications::query, &[(26, Some(1.5))]),
    ("rms_norm", applications::rms_norm, &[(26, Some(0.97))]),
];

pub fn cells() -> impl Iterator<Item = Cell> {
    let jobs = JOBS.iter().map(|&(name, job, sizes)| (name, Task::Job(job), sizes));
    let applications = APPLICATIONS.iter().map(|&(name, job, sizes)| (name, Task::Application(job), sizes));
    jobs.chain(applications).flat_map(|(name, task, sizes)| {
        sizes.iter().map(move |&(log_len, bar)| Cell {
            suite: Suite::Rest,
            job: name.into(),
            size: format!("2^{log_len}"),
            bar,
            work: Work::Rest(Case { task, log_len }),
        })
    })
}

/// What the cells share.
pub struct Data {
    draw: Draw,
    torch: Torch,
    first_calls: Option<first_calls::FirstCalls>,
}

impl Data {
    pub fn new(draw: Draw, python: PathBuf) -> Self {
        Self { draw, torch: Torch::new(python, false), first_calls: None }
    }

    /// Uniform in -1..1.
    fn floats(&self, len: usize) -> Vec<f32> {
        let mut floats = vec![0.0; len];
        self.draw.fill(&mut floats, |rng, _| rng.random_range(-1.0..1.0));
        floats
    }
}

pub fn measure(bench: &Bench, data: &mut Data, case: &Case) -> Result<Measured> {
    let elements = bench.draw.count(1 << case.log_len);
    let direct = match case.task {
        Task::Job(job) => job(bench.gpu, data, elements),
        Task::Application(job) => job(bench, data, elements),
    }?;
    let times = Times { direct, floor_us: None, plain_us: None, graph: None };
    Ok(Measured { times, elements, candidates: Vec::new(), widths: Vec::new(), failures: Vec::new() })
}

fn duel(peer: &str, [ours_us, peer_us]: [f64; 2]) -> Duel {
    Duel { ours_us, peer: peer.into(), peer_us }
}

/// For a cell that has a time to keep under, and no rival.
fn against_limit(ours_us: f64, limit_us: f64) -> Duel {
    duel("the limit", [ours_us, limit_us])
}

/// What `call` gives, and its µs by the host's clock.
fn clocked<T>(call: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    call().map(|result| (result, start.elapsed().as_secs_f64() * 1e6))
}

/// The median of what `round` reports for ours, and for the peer. They take turns, after one round
/// each to warm up.
fn medians(rounds: usize, round: &mut dyn FnMut(bool) -> Result<f64>) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for turn in 0..2 * (rounds + 1) {
        times[turn % 2].push(round(turn % 2 == 0)?);
    }
    Ok(times.map(|mut times| *times[1..].select_nth_unstable_by(rounds / 2, f64::total_cmp).1))
}

/// Checks each element against plain Rust.
fn check(found: &[f32], len: usize, tolerance: f32, expected: impl Fn(usize) -> f32 + Sync) -> Result<()> {
    ensure!(found.len() == len, "there are {} elements, not {len}", found.len());
    let is_close = |i: usize| (found[i] - expected(i)).abs() <= tolerance;
    match (0..len).into_par_iter().find_first(|&i| !is_close(i)) {
        Some(i) => anyhow::bail!("element {i} is {}, not {}", found[i], expected(i)),
        None => Ok(()),
    }
}

fn check_sum(found: f32, len: usize, term: impl Fn(usize) -> f32 + Sync) -> Result<()> {
    let expected: f64 = (0..len).into_par_iter().map(|i| f64::from(term(i))).sum();
    check(&[found], 1, 1e-4 * (len as f32).sqrt(), |_| expected as f32)
}

#[test]
fn a_wrong_element_fails_the_check() {
    assert!(check(&[0.0, 1.0], 2, 0.0, |i| i as f32).is_ok());
    for wrong in [&[0.0, 1.5][..], &[0.0, f32::NAN], &[0.0]] {
        assert!(check(wrong, 2, 0.1, |i| i as f32).is_err());
    }
}

#[test]
fn the_host_maps_pass_their_checks_on_any_device() {
    let mut data = Data::new(Draw { seed: 1, jitter: false }, PathBuf::new());
    for job in [host::map_slice, host::pipeline] {
        assert!(job(&Device::auto().unwrap(), &mut data, 1001).unwrap().ratio() > 0.0);
    }
}
