//! How a cell's elements are split into parts.

use std::{fmt, iter};

use anyhow::Result;
use itertools::Itertools;
use obsidian_gpu::{Array, Device, DeviceExt};
use rand::Rng;

use crate::draw::Draw;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Of this length.
    Rows(usize),
    /// Segments whose lengths are uniform from 0 to this.
    UpTo(usize),
    /// Segments of at least 4, with a tail of index 1.1, cut at a sixteenth of the elements.
    Pareto,
    /// One segment with half of the elements, between others of 0 to 3.
    Lopsided,
}

impl Shape {
    pub fn row_len(self) -> Option<usize> {
        if let Self::Rows(len) = self { Some(len) } else { None }
    }

    /// The offsets of as many parts as fit `room` elements, less those that jitter leaves out.
    pub fn offsets(self, draw: Draw, room: usize) -> Vec<u32> {
        let room = self.row_len().map_or_else(|| draw.count(room), |len| draw.count(room / len) * len);
        let mut rng = draw.first_rng();
        let mut next_len = |begin: usize| match self {
            Self::Rows(len) => len,
            Self::UpTo(most) => rng.random_range(0..=most),
            Self::Pareto => ((4.0 * (1.0 - rng.random::<f64>()).powf(-1.0 / 1.1)) as usize).min(room / 16),
            Self::Lopsided if (room / 4..room / 2).contains(&begin) => room / 2,
            Self::Lopsided => rng.random_range(0..=3),
        };
        let offsets = iter::successors(Some(0), |&begin| Some(begin + next_len(begin)));
        offsets.take_while(|&offset| offset <= room).map(|offset| offset as u32).collect()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(len) => write!(f, "{len}"),
            Self::UpTo(most) => write!(f, "0..{most}"),
            Self::Pareto => f.write_str("Pareto"),
            Self::Lopsided => f.write_str("lopsided"),
        }
    }
}

/// The parts on the device, in each form that some route takes.
pub struct Uploaded {
    pub row_len: Option<usize>,
    /// They rise from 0 to the length of `keys`.
    pub offsets: Array<u32>,
    /// The number of each element's part.
    pub keys: Array<u32>,
}

impl Uploaded {
    pub fn new(gpu: &Device, shape: Shape, offsets: &[u32]) -> Result<Self> {
        let lens = offsets.iter().tuple_windows().map(|(begin, end)| (end - begin) as usize);
        let mut keys = Vec::with_capacity(offsets[offsets.len() - 1] as usize);
        (0..).zip(lens).for_each(|(number, len)| keys.resize(keys.len() + len, number));
        Ok(Self { row_len: shape.row_len(), offsets: gpu.upload(offsets)?, keys: gpu.upload(&keys)? })
    }
}

#[test]
fn each_shape_has_its_lengths() {
    const ROOM: usize = 1 << 18;
    let lens = |shape: Shape, jitter| {
        let offsets = shape.offsets(Draw { seed: 1, jitter }, ROOM);
        offsets.iter().tuple_windows().map(|(begin, end)| (end - begin) as usize).collect_vec()
    };
    assert_eq!(lens(Shape::Rows(1000), false), [1000; ROOM / 1000]);
    assert_eq!(lens(Shape::Rows(8), true).len() % 2, 1);
    let extremes = |shape| lens(shape, false).into_iter().minmax().into_option();
    assert_eq!(extremes(Shape::UpTo(20)), Some((0, 20)));
    assert_eq!(extremes(Shape::Lopsided), Some((0, ROOM / 2)));
    assert!(matches!(extremes(Shape::Pareto), Some((4, 1000..))));
}
