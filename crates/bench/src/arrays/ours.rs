//! Our side of each job: the public call that a user writes.

use obsidian_gpu::prelude::*;

use super::cases::Job;
use super::reference::Found;

/// What a job leaves on the device.
pub enum Output {
    Mapped(Array<f32>),
    Sum(Scalar<f32>),
    Index(Scalar<usize>),
    Scanned(Array<f32>),
    Kept(Array<f32>),
    Counts(Array<usize>),
}

/// Queues the job. The `earlier` result is written again or freed first, as in a user's loop.
pub fn call(job: Job, x: &Array<f32>, earlier: Option<Output>) -> Result<Output> {
    let earlier = earlier.filter(|output| matches!(output, Output::Mapped(_)));
    Ok(match job {
        Job::Map => {
            let mut y = if let Some(Output::Mapped(y)) = earlier { y } else { x.device().zeros(x.len())? };
            (x * 2.0 + 1.0).eval_into(&mut y)?;
            Output::Mapped(y)
        }
        Job::Sum => Output::Sum(x.sum()?),
        Job::Argmax => Output::Index(x.argmax()?),
        Job::Scan => Output::Scanned(x.scan(|a, b| a + b)?),
        Job::Filter => Output::Kept(x.filter(|v| v.gt(0.0))?),
        Job::Histogram(bins) => Output::Counts(x.histogram(bins, -1.0..1.0)?),
    })
}

impl Output {
    pub fn download(&self) -> Result<Found<'static>> {
        Ok(match self {
            Self::Mapped(ys) | Self::Scanned(ys) => Found::Floats(ys.to_vec()?.into()),
            Self::Sum(sum) => Found::Sum(sum.get()?),
            Self::Index(index) => Found::Index(index.get()?),
            Self::Kept(ys) => Found::Floats(ys.to_vec()?.into()),
            Self::Counts(counts) => {
                Found::Counts(counts.to_vec()?.into_iter().map(|count| count as u64).collect())
            }
        })
    }
}

#[test]
fn every_job_agrees_with_its_reference_on_the_simulator() -> anyhow::Result<()> {
    use super::keys::Keys;

    let device = Device::simulator();
    let skewed = Keys::SKEWED.map(|(_, keys)| (Job::Histogram(256), keys));
    for (job, keys) in Job::ALL.map(|job| (job, Keys::Uniform)).into_iter().chain(skewed) {
        let input = keys.to_vec(0, 20_001);
        let x = device.upload(&input)?;
        let output = call(job, &x, Some(call(job, &x, None)?))?;
        super::reference::check(job, &input, &output.download()?)?;
    }
    Ok(())
}
