//! What is measured: the jobs, their inputs and their bars.

use anyhow::Result;
use itertools::{chain, iproduct};
use obsidian_gpu::bf16;

use crate::arrays::{Keys, LOG_LENS};
use crate::cells::{Cell, Suite, Work};
use crate::draw::Draw;
use crate::peers::{Peer, Peers};
use crate::rows::{ELEMENTS, RAGGED, ROWS, Shape};

/// As long as a language model's vocabulary.
const LONG: usize = 131_072;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Of `u32`.
    Sort,
    SortU64,
    /// Of `u32` keys, whose values are their indices.
    Pairs,
    Argsort(Float),
    TopK(usize, Float),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    Bf16,
    F32,
    F64,
}

pub struct Case {
    pub job: Job,
    pub keys: Keys,
    /// `None` for a whole array.
    pub shape: Option<Shape>,
    /// The most elements.
    pub room: usize,
}

impl Case {
    /// Where the parts begin and end.
    pub fn offsets(&self, draw: Draw) -> Vec<u32> {
        match self.shape {
            Some(Shape::Rows(len)) if len == self.room => vec![0, len as u32],
            Some(shape) => shape.offsets(draw, self.room),
            None => vec![0, draw.count(self.room) as u32],
        }
    }

    /// The input as the peers take it. Floats of any type are `f32`.
    pub fn words(&self, draw: Draw, len: usize) -> Vec<u32> {
        let mut words = vec![0u32; len * self.words_in_an_element()];
        match self.job {
            Job::Sort | Job::Pairs => {
                let (keys, values) = words.split_at_mut(len);
                self.keys.fill_integers(draw, keys, |key| (key >> 32) as u32);
                draw.fill(values, |_, i| i as u32);
            }
            Job::SortU64 => {
                self.keys.fill_integers(draw, words.as_chunks_mut().0, |key| [key as u32, (key >> 32) as u32]);
            }
            Job::Argsort(float) | Job::TopK(_, float) => {
                let floats = bytemuck::cast_slice_mut(&mut words);
                self.keys.fill(draw, floats);
                if float == Float::Bf16 {
                    floats.iter_mut().for_each(|x| *x = bf16::from_f32(*x).to_f32());
                }
            }
        }
        words
    }

    pub fn words_in_an_element(&self) -> usize {
        if matches!(self.job, Job::SortU64 | Job::Pairs) { 2 } else { 1 }
    }

    /// Whether it is also timed under graph replay.
    pub fn is_replayed(&self) -> bool {
        self.shape.is_none() && self.room <= 1 << 20
    }

    /// CUB's routes. It has none to the jobs on floats.
    pub fn peers<'a>(&self, peers: &'a Peers) -> Result<Vec<&'a Peer>> {
        let found = match (self.job, self.shape) {
            (Job::Argsort(_) | Job::TopK(..), _) => Vec::new(),
            (_, None) => peers.find(whole_name(self.job), self.words_in_an_element())?,
            (_, Some(shape)) => {
                let by_hand = shape.row_len().and_then(|len| peers.find("sort", len).ok());
                // A block for each segment stands no chance on short ones.
                let is_long = matches!(shape, Shape::Rows(1000..) | Shape::UpTo(1000..));
                let by_radix = if is_long { peers.find("sort_long_parts", 1)? } else { Vec::new() };
                chain!(by_hand.into_iter().flatten(), by_radix, peers.find("sort_parts", 1)?).collect()
            }
        };
        Ok(found.into_iter().filter(|peer| peer.suits(self.room)).collect())
    }

    /// Its name in `torch_peers.py`, if PyTorch has it.
    pub fn torch_job(&self) -> Option<String> {
        match self.job {
            Job::Argsort(float) => Some(format!("argsort {float:?}")),
            Job::TopK(k, float) => Some(format!("top_k {float:?} {k}")),
            Job::Sort | Job::SortU64 | Job::Pairs => None,
        }
    }
}

/// In a report and in `peers.cu`.
fn whole_name(job: Job) -> &'static str {
    match job {
        Job::SortU64 => "sort_u64",
        Job::Pairs => "sort_pairs",
        _ => "sort_u32",
    }
}

fn whole(suite: Suite, job: Job, (suffix, keys): (String, Keys), log_len: u32) -> Cell {
    let bar = match (suite, job, log_len) {
        (Suite::Keys, ..) => 0.9,
        (_, Job::Sort, 28) => 1.25,
        (_, Job::SortU64, 28) => 1.5,
        _ => 0.95,
    };
    let work =
        Work::Sorts(Case { job, keys, shape: None, room: 1 << (log_len - u32::from(job == Job::SortU64)) });
    Cell {
        suite,
        job: format!("{}{suffix}", whole_name(job)),
        size: format!("2^{log_len}"),
        bar: Some(bar),
        work,
    }
}

fn parts(suite: Suite, name: &str, job: Job, keys: Keys, shape: Shape) -> Cell {
    let bar = match (suite, job, shape) {
        (Suite::Rows, Job::TopK(..), Shape::Rows(1000 | 4096)) => 10.0,
        (Suite::Rows, ..) => 0.95,
        (Suite::Keys, ..) => 0.9,
        _ => 1.0,
    };
    let work = Work::Sorts(Case { job, keys, shape: Some(shape), room: ELEMENTS });
    Cell { suite, job: name.into(), size: shape.to_string(), bar: Some(bar), work }
}

pub fn cells() -> impl Iterator<Item = Cell> {
    const WHOLE: [Job; 3] = [Job::Sort, Job::Pairs, Job::SortU64];
    let top = |shape: Shape| Job::TopK((shape.row_len().unwrap_or(0) / 4).min(32), Float::F32);
    let rows = |name, job, shape| parts(Suite::Rows, name, job, Keys::Uniform, shape);
    let wide = |name: &str, job, len| parts(Suite::Wide, name, job, Keys::Uniform, Shape::Rows(len));
    let mut cells = Vec::new();
    for (job, log_len) in iproduct!(WHOLE, LOG_LENS) {
        cells.push(whole(Suite::Arrays, job, (String::new(), Keys::Uniform), log_len));
    }
    for (job, (name, keys), log_len) in iproduct!(WHOLE, Keys::SKEWED, LOG_LENS) {
        cells.push(whole(Suite::Keys, job, (format!("_{name}"), keys), log_len));
    }
    for ((name, keys), shape) in iproduct!(Keys::SKEWED, [1000, 4096, LONG].map(Shape::Rows)) {
        cells.push(parts(Suite::Keys, &format!("sort_{name}"), Job::Sort, keys, shape));
        cells.push(parts(Suite::Keys, &format!("top_k_{name}"), top(shape), keys, shape));
    }
    cells.extend(chain(ROWS, RAGGED).map(|shape| rows("sort", Job::Sort, shape)));
    cells.extend(ROWS.map(|shape| rows("top_k", top(shape), shape)));

    cells.extend([33, 1001].map(|len| wide("sort_rows", Job::Sort, len)));
    cells.extend([32, 1000, LONG].map(|len| wide("argsort_rows", Job::Argsort(Float::F32), len)));
    for (name, float) in [("bf16", Float::Bf16), ("f64", Float::F64)] {
        cells.push(wide(&format!("argsort_rows_{name}"), Job::Argsort(float), 1000));
        cells.push(wide(&format!("top_50_{name}"), Job::TopK(50, float), LONG));
    }
    cells.extend([1, 50, 1024].map(|k| wide(&format!("top_{k}"), Job::TopK(k, Float::F32), LONG)));
    for (count, (name, job)) in
        iproduct!([1, 64], [("top_50", Job::TopK(50, Float::F32)), ("argsort_rows", Job::Argsort(Float::F32))])
    {
        let work =
            Work::Sorts(Case { job, keys: Keys::Uniform, shape: Some(Shape::Rows(LONG)), room: count * LONG });
        cells.push(Cell { size: format!("{count}x{LONG}"), work, ..wide(name, job, LONG) });
    }
    cells.into_iter()
}
