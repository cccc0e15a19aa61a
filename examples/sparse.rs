//! A graph whose degrees follow a power law, as a sparse matrix: a product with a vector, and a
//! breadth-first search. Both give their work out by edges, so a hub does not land on one block.

use std::collections::VecDeque;

use obsidian_gpu::prelude::*;
use obsidian_gpu::{Error, ErrorKind};

/// Compressed sparse rows: row `i` has the entries `offsets[i]..offsets[i + 1]`, which are vertex `i`'s edges.
pub struct Csr<Indices = Array<u32>, Values = Array<f32>> {
    pub offsets: Indices,
    pub columns: Indices,
    pub values: Values,
}

pub const UNREACHED: u32 = u32::MAX;
/// A level with an empty frontier changes nothing, so the host need not look after each.
const LEVELS_BETWEEN_WAITS: u32 = 3;

impl Csr {
    /// Draws so many edges, and drops those that repeat. Vertex 0 is the greatest hub.
    pub fn random(gpu: &Device, log_vertices: u32, edges: usize, seed: u64) -> Result<Self> {
        let too_many = || Error::new(ErrorKind::Argument, format!("2^{log_vertices} vertices are too many"));
        let (vertices, mut rng) =
            (1u32.checked_shl(log_vertices).ok_or_else(too_many)?, Philox::new(gpu, seed)?);
        let (from, to) = (rng.draw()?, rng.draw()?);
        // Cubing crowds the ends onto a few vertices, and the odd factor scatters those.
        let vertex = |u: Exp<f32>| ((u * u * u * vertices as f32).cast::<u32>() * 0x9e37_79b1) & (vertices - 1);
        let pairs = from.uniform(edges).map(vertex).zip(to.uniform(edges).map(vertex));
        let pairs = pairs.sorted()?.dedup()?.copy_to(gpu)?;
        Ok(Self {
            offsets: pairs.map(|(from, _)| from).offsets(vertices as usize)?,
            columns: pairs.map(|(_, to)| to).eval()?,
            values: (rng.draw()?.uniform(pairs.len()) - 0.5).eval()?,
        })
    }

    pub fn vertices(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// The gather and the products fuse into the sums.
    pub fn times(&self, x: &Array<f32>) -> Result<Array<f32>> {
        (&self.values * x.gather(&self.columns)).segments(&self.offsets).sum()
    }

    /// The fewest edges from `source` to each vertex.
    pub fn distances(&self, source: u32) -> Result<Array<u32>> {
        let (gpu, count) = (self.offsets.device(), self.vertices());
        if source as usize >= count {
            return Err(Error::new(
                ErrorKind::Argument,
                format!("a graph of {count} vertices has no vertex {source}"),
            ));
        }
        let vertices = gpu.from_fn(count, |v| v.cast::<u32>());
        let mut distances =
            (&vertices).with(source).map(|v, source| v.eq(source).select(0, UNREACHED)).eval()?;
        let mut frontier = (&vertices).compress(distances.eq(0))?;
        for level in 1u32.. {
            // The lengths of `edges`, `fresh` and `frontier` stay on the device.
            let spans = self.offsets.gather(&frontier).zip(self.offsets.gather(&frontier + 1));
            let edges = spans.flat_map(
                self.columns.len(),
                |(begin, end)| (end - begin).cast(),
                |(begin, _), k| begin + k.cast::<u32>(),
            )?;
            let targets = self.columns.gather(&edges);
            let fresh = (&targets).compress(distances.gather(&targets).eq(UNREACHED))?;
            let reached = fresh.with(level).map(|_, level| level).scatter_min(&fresh, count, UNREACHED)?;
            distances.update(|old| old.zip_with(&reached, Exp::min))?;
            frontier = (&vertices).compress(reached.ne(UNREACHED))?;
            if level.is_multiple_of(LEVELS_BETWEEN_WAITS) && frontier.try_len()? == 0 {
                break;
            }
        }
        Ok(distances)
    }

    pub fn to_host(&self) -> Result<HostCsr> {
        Ok(Csr {
            offsets: self.offsets.to_vec()?,
            columns: self.columns.to_vec()?,
            values: self.values.to_vec()?,
        })
    }
}

/// The same in plain Rust.
pub type HostCsr = Csr<Vec<u32>, Vec<f32>>;

impl HostCsr {
    fn row(&self, i: usize) -> std::ops::Range<usize> {
        self.offsets[i] as usize..self.offsets[i + 1] as usize
    }

    /// Whether `y` is element `i` of the product with `x`, but for rounding.
    pub fn is_product(&self, x: &[f32], i: usize, y: f32) -> bool {
        let terms = self.row(i).map(|k| f64::from(self.values[k]) * f64::from(x[self.columns[k] as usize]));
        (terms.sum::<f64>() - f64::from(y)).abs() <= 1e-5 * (self.row(i).len() as f64).sqrt()
    }

    pub fn distances(&self, source: u32) -> Vec<u32> {
        let (mut distances, mut queue) =
            (vec![UNREACHED; self.offsets.len() - 1], VecDeque::from([source as usize]));
        distances[source as usize] = 0;
        while let Some(from) = queue.pop_front() {
            for to in self.row(from).map(|k| self.columns[k] as usize) {
                if distances[to] == UNREACHED {
                    distances[to] = distances[from] + 1;
                    queue.push_back(to);
                }
            }
        }
        distances
    }
}

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let graph = Csr::random(&gpu, 10, 4000, 1)?;
    let (host, x) = (graph.to_host()?, Philox::new(&gpu, 2)?.draw()?.uniform(graph.vertices()).eval()?);

    let (y, x) = (graph.times(&x)?.to_vec()?, x.to_vec()?);
    assert!((0..x.len()).all(|i| host.is_product(&x, i, y[i])));

    let distances = graph.distances(0)?.to_vec()?;
    assert_eq!(distances, host.distances(0));
    let reached: Vec<u32> = distances.into_iter().filter(|&distance| distance != UNREACHED).collect();
    println!("{} edges; vertex 0 has {}", host.columns.len(), host.row(0).len());
    println!("it reaches {} vertices in up to {} steps", reached.len(), reached.iter().max().unwrap_or(&0));
    Ok(())
}
