//! Our side of each job: the public call that a user writes.

use obsidian_gpu::prelude::*;

use super::cases::Job;
use super::shape::Uploaded;

/// The longest row whose softmax is the user's own program.
const OWN_SOFTMAX: usize = 4096;

/// Queues the job.
pub fn call(job: Job, x: &Array<f32>, parts: &Uploaded) -> Result<Array<f32>> {
    match (job, parts.row_len) {
        (Job::Sum, Some(len)) => x.rows(len).sum(),
        (Job::Sum, None) => x.segments(&parts.offsets).sum(),
        (Job::Scan, Some(len)) => x.rows(len).scan(|a, b| a + b),
        (Job::Scan, None) => x.segments(&parts.offsets).scan(|a, b| a + b),
        (Job::Softmax, Some(len @ ..=OWN_SOFTMAX)) => x.rows(len).per_block(|b, row| {
            let top = b.reduce(row, |x, y| x.max(y));
            let weights = row.map(move |x| (x - top).exp());
            let total = b.sum(weights);
            weights.map(move |w| w / total)
        }),
        (Job::Softmax, Some(len)) => x.rows(len).softmax(),
        (Job::Softmax, None) => x.segments(&parts.offsets).softmax(),
    }
}

#[test]
fn every_job_agrees_with_its_reference_on_the_simulator() -> anyhow::Result<()> {
    use super::shape::Shape;

    let (device, draw) = (Device::simulator(), crate::draw::Draw { seed: 0, jitter: true });
    for (job, shape) in itertools::iproduct!(Job::ALL, [Shape::Rows(33), Shape::Pareto]) {
        let offsets = shape.offsets(draw, 10_000);
        let parts = Uploaded::new(&device, shape, &offsets)?;
        let input = crate::arrays::Keys::Uniform.to_vec(0, parts.keys.len());
        let found = call(job, &device.upload(&input)?, &parts)?.to_vec()?;
        super::reference::check(job, &input, &offsets, &found)?;
    }
    Ok(())
}
