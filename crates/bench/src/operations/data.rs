//! The arrays that the operations take.

use std::iter;

use anyhow::Result;
use itertools::Itertools;
use obsidian_gpu::prelude::*;
use rand::Rng;

use crate::draw::Draw;

/// An array on the device, and its elements as `f64`, so that one reference serves every type.
pub struct Column<T: Element> {
    pub gpu: Array<T>,
    pub host: Vec<f64>,
}

impl<T: Element + Into<f64>> Column<T> {
    fn new(gpu: &Device, elements: &[T]) -> Result<Self> {
        Ok(Self { gpu: gpu.upload(elements)?, host: elements.iter().map(|&x| x.into()).collect() })
    }
}

pub struct Data {
    pub len: usize,
    pub bytes: Column<u8>,
    pub words: Column<u32>,
    /// In -1..1, like the other floats.
    pub halves: Column<bf16>,
    pub floats: Column<f32>,
    /// Multiples of 2^-24, so that their sums are exact in any order.
    pub doubles: Column<f64>,
    /// The words, each with a float.
    pub pairs: Array<(u32, f32)>,
    /// Each index once, and far from its neighbours.
    pub places: Column<u32>,
    /// Every number below `key_count`, ascending, in runs of about ten.
    pub keys: Column<u32>,
    pub key_count: usize,
    /// Those of segments of 1 to 200 elements.
    pub offsets: Column<u32>,
    /// Those of 100 bins that widen from -1 to 1.
    pub edges: Column<f64>,
    pub random: obsidian_gpu::Draw,
}

impl Data {
    pub fn new(gpu: &Device, draw: Draw, len: usize) -> Result<Self> {
        const PRIME: usize = 2_654_435_761;
        let mut bits = vec![0u64; len];
        draw.fill(&mut bits, |rng, _| rng.random());
        let unit = |bits: u64| (bits % (1 << 25)) as f64 / f64::from(1 << 24) - 1.0;
        let floats = bits.iter().map(|&bits| unit(bits >> 39) as f32).collect_vec();
        let words = Column::new(gpu, &bits.iter().map(|&bits| bits as u32).collect_vec())?;
        let halves = Column::new(gpu, &floats.iter().map(|&x| bf16::from_f32(x)).collect_vec())?;
        let floats = Column::new(gpu, &floats)?;

        let mut rng = draw.first_rng();
        let keys = iter::successors(Some(0), |key| Some(key + u32::from(rng.random_ratio(1, 10))));
        let keys = keys.take(len).collect_vec();
        let end = len as u32;
        let next = |&at: &u32| (at < end).then(|| end.min(at + rng.random_range(1..=200)));
        let offsets = iter::successors(Some(0), next).collect_vec();
        Ok(Self {
            len,
            bytes: Column::new(gpu, &bits.iter().map(|&bits| (bits >> 32) as u8).collect_vec())?,
            doubles: Column::new(gpu, &bits.iter().map(|&bits| unit(bits)).collect_vec())?,
            pairs: words.gpu.zip(&floats.gpu).eval()?,
            places: Column::new(gpu, &(0..len).map(|i| (i * PRIME % len) as u32).collect_vec())?,
            key_count: keys[len - 1] as usize + 1,
            keys: Column::new(gpu, &keys)?,
            offsets: Column::new(gpu, &offsets)?,
            edges: Column::new(gpu, &(0..=100).map(|i| f64::from(i * i) / 5000.0 - 1.0).collect_vec())?,
            random: Philox::new(gpu, draw.seed)?.draw()?,
            words,
            halves,
            floats,
        })
    }
}
