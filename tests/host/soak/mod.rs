//! Threads that mix operations and failures, each on its own stream. No result may be wrong, no step may hang, and
//! memory may not grow.
//!
//! A new size can need a new kernel or more scratch memory, which a device rightly keeps. So each round is played
//! twice, with the same sizes and other data, and only the second pass must keep nothing.

mod operations;

use std::process::{self, Command};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

use itertools::Itertools;
use obsidian_gpu::prelude::*;
use obsidian_runtime::unfreed_gpu_bytes;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use operations::{Input, OPERATIONS};

#[test]
#[ignore = "needs a GPU"]
fn gpu_survives_a_soak() {
    alone("gpu_survives_a_soak", || {
        let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect(name));
        let end = Instant::now() + Duration::from_secs(number("OBSIDIAN_SOAK_SECONDS", 180));
        let soak = Soak {
            devices: (0..8).map(|_| Device::cuda(0).unwrap()).collect(),
            steps: 2 * OPERATIONS.len(),
            longest: 5_000_000,
            patience: Duration::from_secs(60),
            // The driver's own tables grow in steps.
            host_slack: 8 << 20,
        };
        let first = number("OBSIDIAN_SOAK_SEED", 0);
        soak.run((first..).take_while(|&round| round == first || Instant::now() < end));
    });
}

#[test]
fn the_simulator_survives_a_short_soak() {
    alone("the_simulator_survives_a_short_soak", || {
        let soak = Soak {
            devices: (0..2).map(Device::simulator_with_seed).collect(),
            steps: OPERATIONS.len() / 2,
            longest: 2000,
            patience: Duration::MAX,
            host_slack: 16 << 10,
        };
        soak.run(0..2);
    });
}

/// Runs the test `name` again in a process of its own, whose memory no other test uses.
fn alone(name: &str, test: impl FnOnce()) {
    const INSIDE: &str = "OBSIDIAN_SOAK_IS_ALONE";
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args([&format!("soak::{name}"), "--exact", "--include-ignored", "--nocapture"])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    print!("{errors}");
    assert!(output.status.success() && out.contains(" 1 passed"), "{}{out}", output.status);
}

struct Soak {
    /// One for each thread.
    devices: Vec<Device>,
    /// Those of one thread in one pass.
    steps: usize,
    longest: usize,
    /// How long it may be until some thread starts a step.
    patience: Duration,
    /// The bytes by which the heap may grow over all the second passes.
    host_slack: isize,
}

impl Soak {
    fn run(&self, rounds: impl Iterator<Item = u64>) {
        let (mut steps, mut growth) = (0, 0);
        for round in rounds {
            self.pass(round, 0);
            let (heap, held) = (heap_bytes(), unfreed_gpu_bytes());
            self.pass(round, 1);
            growth += heap_bytes() - heap;
            assert_eq!(unfreed_gpu_bytes(), held, "round {round} changed the bytes held on the GPU");
            assert!(growth <= self.host_slack, "by round {round} the heap has grown by {growth} bytes");
            steps += 2 * self.steps * self.devices.len();
        }
        let kernels: u64 = self.devices.iter().map(|gpu| gpu.counts().kernels).sum();
        let held = unfreed_gpu_bytes();
        eprintln!("{steps} steps, {kernels} kernels, {held} bytes on the GPU, and {growth} more bytes of heap");
    }

    /// A thread that hangs cannot be joined, so a failure ends the process.
    fn pass(&self, round: u64, pass: u64) {
        let (sender, started) = mpsc::channel();
        thread::scope(|scope| {
            let senders = itertools::repeat_n(sender, self.devices.len()).enumerate();
            let threads = senders.map(|(i, sender)| scope.spawn(move || self.work(i, round, pass, &sender)));
            let (threads, mut doing) = (threads.collect_vec(), vec![String::new(); self.devices.len()]);
            let has_hung = loop {
                match started.recv_timeout(self.patience) {
                    Ok((thread, step)) => doing[thread] = step,
                    Err(error) => break error == RecvTimeoutError::Timeout,
                }
            };
            if has_hung || threads.into_iter().any(|thread| thread.join().is_err()) {
                let verb = if has_hung { "hung" } else { "failed" };
                eprintln!("pass {pass} of round {round} {verb}. The threads were at {doing:#?}");
                process::exit(1);
            }
        });
    }

    fn work(&self, thread: usize, round: u64, pass: u64, started: &Sender<(usize, String)>) {
        let (gpu, mut rng) = (&self.devices[thread], ChaCha8Rng::seed_from_u64(round));
        rng.set_stream(thread as u64);
        let mut steps = OPERATIONS.iter().cycle().skip(thread * self.steps).take(self.steps).collect_vec();
        steps.shuffle(&mut rng);
        for (name, operation) in steps {
            // Short and long arrays take different paths, so every magnitude comes up, and the greater more often.
            let len = (self.longest as f64).powf(rng.random::<f64>().sqrt()) as usize;
            let part = [1, 5, 32, 100, 1001, 20_000][rng.random_range(0..6)];
            started.send((thread, format!("{name}, on {len} elements in parts of {part}"))).unwrap();
            let input = Input::new(gpu, len, part, rng.random::<u64>() ^ pass).unwrap();
            operation(&input).and_then(|()| gpu.check()).unwrap();
        }
        started.send((thread, "the trim".into())).unwrap();
        gpu.trim();
        started.send((thread, "the end".into())).unwrap();
    }
}

/// What `malloc` has handed out, to the driver and the simulator too. Unlike resident memory, this leaves out what is free.
#[allow(unsafe_code)]
fn heap_bytes() -> isize {
    // SAFETY: it only reads the allocator's counters, under its locks.
    let heap = unsafe { libc::mallinfo2() };
    (heap.uordblks + heap.hblkhd) as isize
}
