//! Checks and times calls on one cell's arrays.

#![allow(unsafe_code)]

use anyhow::{Context, Result, bail};
use obsidian_gpu::cudarc::driver::sys::CUevent_flags;
use obsidian_gpu::cudarc::driver::{CudaStream, result};
use obsidian_gpu::{Array, Device, DeviceExt};
use rayon::prelude::*;

use crate::cells::TileKernel;
use crate::peers::Peer;
use crate::pinned::Pinned;

/// About how long a batch of calls lasts.
pub const BATCH_US: f64 = 2000.0;
const POISON: u8 = 0xa5;

#[derive(Clone, Copy)]
pub enum Contender<'a> {
    Ours(&'a TileKernel),
    Peer(&'a Peer),
}

pub struct Harness<'a> {
    gpu: &'a Device,
    stream: &'a CudaStream,
    input: &'a Array<u32>,
    output: Array<u32>,
    expected: &'a [u32],
    found: &'a mut [u32],
}

impl<'a> Harness<'a> {
    pub fn new(input: &'a Array<u32>, expected: &'a [u32], staging: &'a mut Pinned) -> Result<Self> {
        let gpu = input.device();
        let stream = gpu.cuda_stream().context("the benchmark needs a GPU")?;
        let (output, found) = (gpu.zeros(expected.len())?, &mut staging.words()[..expected.len()]);
        Ok(Self { gpu, stream, input, output, expected, found })
    }

    fn call(&mut self, contender: Contender) -> Result<()> {
        match contender {
            Contender::Ours(kernel) => Ok(self.gpu.run_into(kernel, self.input, &mut self.output)?),
            Contender::Peer(peer) => peer.launch(self.stream, self.input, &mut self.output),
        }
    }

    /// Poisons the output, makes one call, and compares every element.
    pub fn check(&mut self, contender: Contender) -> Result<()> {
        let output = self.output.cuda_ptr().context("the output is not on a GPU")?;
        self.stream.context().bind_to_thread()?;
        // SAFETY: the output is alive and as long as `found`, and this is its stream.
        unsafe { result::memset_d8_async(output, POISON, size_of_val(self.found), self.stream.cu_stream())? };
        self.call(contender)?;
        self.gpu.check()?;
        // SAFETY: the output is alive and as long as `found`, and all work on it has finished.
        unsafe { result::memcpy_dtoh_sync(self.found, output)? };
        compare(self.found, self.expected)
    }

    /// The median µs a call of each contender, over `batches` batches. The contenders take turns, so that a drifting
    /// clock slows them alike.
    pub fn time<const N: usize>(&mut self, contenders: [Contender; N], batches: usize) -> Result<[f64; N]> {
        let mut calls = [0; N];
        for (calls, &contender) in calls.iter_mut().zip(&contenders) {
            self.call(contender)?;
            *calls = (BATCH_US / self.batch(contender, 2)?).ceil() as usize;
        }
        let mut times = [const { Vec::new() }; N];
        for _ in 0..batches {
            for (turn, times) in times.iter_mut().enumerate() {
                times.push(self.batch(contenders[turn], calls[turn])?);
            }
        }
        self.gpu.check()?;
        Ok(times.map(|mut times| *times.select_nth_unstable_by(batches / 2, f64::total_cmp).1))
    }

    /// The mean µs of `calls` calls, back to back.
    fn batch(&mut self, contender: Contender, calls: usize) -> Result<f64> {
        // Unless told otherwise, cudarc makes events that keep no time.
        let timed = Some(CUevent_flags::CU_EVENT_DEFAULT);
        let start = self.stream.record_event(timed)?;
        (0..calls).try_for_each(|_| self.call(contender))?;
        let end = self.stream.record_event(timed)?;
        end.synchronize()?;
        Ok(f64::from(start.elapsed_ms(&end)?) * 1e3 / calls as f64)
    }
}

fn compare(found: &[u32], expected: &[u32]) -> Result<()> {
    const CHUNK: usize = 1 << 16;
    let chunk = found.par_chunks(CHUNK).zip(expected.par_chunks(CHUNK)).position_first(|(xs, ys)| xs != ys);
    match chunk.and_then(|chunk| (chunk * CHUNK..found.len()).find(|&i| found[i] != expected[i])) {
        Some(i) => bail!("wrong result: element {i} is {:#010x}, not {:#010x}", found[i], expected[i]),
        None => Ok(()),
    }
}

#[test]
fn a_comparison_names_the_first_wrong_element() {
    let expected: Vec<u32> = (0..200_001).collect();
    let mut found = expected.clone();
    assert!(compare(&found, &expected).is_ok());
    for wrong in [200_000, 65_536, 0] {
        found[wrong] ^= 1;
        assert!(compare(&found, &expected).unwrap_err().to_string().contains(&format!("element {wrong} is")));
    }
}
