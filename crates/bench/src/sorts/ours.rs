//! Our side of each job: the public call that a user writes.

use obsidian_gpu::prelude::*;

use super::cases::{Float, Job};
use crate::memory::poison;
use crate::rows::Uploaded;

/// The input on the device, as the peers take it and as we do.
pub struct Input {
    pub words: Array<u32>,
    pub parts: Option<Uploaded>,
    job: Job,
    typed: Typed,
}

enum Typed {
    Words,
    U64(Array<u64>),
    Bf16(Array<bf16>),
    F32(Array<f32>),
    F64(Array<f64>),
}

/// What a job leaves on the device.
pub enum Output {
    Words(Vec<Array<u32>>),
    U64(Array<u64>),
    /// The indices, and a way to get the elements that they name, if the job gives those.
    Indices(Array<usize>, Option<Box<dyn Fn() -> Result<Vec<f32>>>>),
}

impl Input {
    pub fn new(gpu: &Device, job: Job, words: &[u32], parts: Option<Uploaded>) -> Result<Self> {
        let uploaded = gpu.upload(words)?;
        let floats = uploaded.map(Exp::<f32>::from_bits);
        let typed = match job {
            Job::Sort | Job::Pairs => Typed::Words,
            Job::SortU64 => Typed::U64(gpu.upload(&bytemuck::pod_collect_to_vec::<_, u64>(words))?),
            Job::Argsort(float) | Job::TopK(_, float) => match float {
                Float::Bf16 => Typed::Bf16(floats.clone().cast::<bf16>().eval()?),
                Float::F32 => Typed::F32(floats.clone().eval()?),
                Float::F64 => Typed::F64(floats.clone().cast::<f64>().eval()?),
            },
        };
        drop(floats);
        Ok(Self { words: uploaded, parts, job, typed })
    }

    /// Queues the job.
    pub fn call(&self) -> Result<Output> {
        let x = &self.words;
        Ok(match (&self.typed, &self.parts) {
            (Typed::Words, None) if self.job == Job::Pairs => {
                let (keys, values) = x.slice(..x.len() / 2)?.sorted_with(x.slice(x.len() / 2..)?)?;
                Output::Words(vec![keys, values])
            }
            (Typed::Words, None) => Output::Words(vec![x.sorted()?]),
            (Typed::Words, Some(Uploaded { row_len: Some(len), .. })) => {
                Output::Words(vec![x.rows(*len).sorted()?])
            }
            (Typed::Words, Some(parts)) => Output::Words(vec![x.segments(&parts.offsets).sorted()?]),
            (Typed::U64(x), _) => Output::U64(x.sorted()?),
            (Typed::Bf16(x), _) => self.order(x)?,
            (Typed::F32(x), _) => self.order(x)?,
            (Typed::F64(x), _) => self.order(x)?,
        })
    }

    fn order<T: Number>(&self, x: &Array<T>) -> Result<Output> {
        let rows = x.rows(self.parts.as_ref().and_then(|parts| parts.row_len).unwrap_or(x.len()));
        let Job::TopK(k, _) = self.job else { return Ok(Output::Indices(rows.argsort()?, None)) };
        let (values, indices) = rows.top_k(k)?;
        Ok(Output::Indices(indices, Some(Box::new(move || values.cast::<f32>().eval()?.to_vec()))))
    }
}

impl Output {
    /// The result as the peers lay it out, and the elements that any indices name.
    pub fn download(&self) -> Result<(Vec<u32>, Option<Vec<f32>>)> {
        Ok(match self {
            Self::Words(arrays) => {
                let mut words = vec![0; arrays.len() * arrays[0].len()];
                words
                    .chunks_mut(arrays[0].len())
                    .zip(arrays)
                    .try_for_each(|(words, array)| array.copy_to_slice(words))?;
                (words, None)
            }
            Self::U64(keys) => (bytemuck::cast_slice(&keys.to_vec()?).to_vec(), None),
            Self::Indices(indices, values) => {
                let indices = indices.map(|index| index.min(u32::MAX as usize).cast::<u32>()).eval()?;
                (indices.to_vec()?, values.as_ref().map(|values| values()).transpose()?)
            }
        })
    }

    /// Spoils it, so that what a replay leaves unwritten shows.
    pub fn poison(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Words(arrays) => arrays.iter_mut().try_for_each(poison),
            Self::U64(keys) => poison(keys),
            Self::Indices(indices, _) => poison(indices),
        }
    }
}

#[test]
fn every_job_agrees_with_its_reference_on_the_simulator() -> anyhow::Result<()> {
    use super::Case;
    use crate::arrays::Keys;
    use crate::rows::Shape;

    let (device, draw) = (Device::simulator(), crate::draw::Draw { seed: 0, jitter: true });
    for (job, keys, shape) in [
        (Job::Sort, Keys::Normal, Some(Shape::UpTo(20))),
        (Job::SortU64, Keys::Uniform, None),
        (Job::Pairs, Keys::Few, None),
        (Job::Argsort(Float::Bf16), Keys::Uniform, Some(Shape::Rows(33))),
        (Job::TopK(3, Float::F64), Keys::Few, Some(Shape::Rows(12))),
    ] {
        let case = Case { job, keys, shape, room: 600 };
        let offsets = case.offsets(draw);
        let words = case.words(draw, offsets[offsets.len() - 1] as usize);
        let parts = shape.map(|shape| Uploaded::new(&device, shape, &offsets)).transpose()?;
        let (found, _) = Input::new(&device, job, &words, parts)?.call()?.download()?;
        super::reference::check(job, &words, &offsets, &found)?;
    }
    Ok(())
}
