//! Checks each operation at each size, and times it beside its floor.

use anyhow::{Context, Result, ensure};
use itertools::iproduct;
use obsidian_gpu::{Device, DeviceExt};

use super::data::Data;
use super::table::{LONGEST_ROW, OPERATIONS, Operation};
use crate::cells::{Cell, Suite, Work};
use crate::draw::Draw;
use crate::record::{Duel, Times};
use crate::run::Measured;
use crate::timing::{FINAL_BATCHES, time};

const SIZES: [(&str, usize); 2] = [("small", 9 * LONGEST_ROW), ("large", 33_521 * LONGEST_ROW)];

pub struct Case {
    operation: &'static Operation,
    len: usize,
}

pub fn cells() -> impl Iterator<Item = Cell> {
    iproduct!(OPERATIONS, SIZES).map(|(operation, (size, len))| Cell {
        suite: Suite::Operations,
        job: operation.name.into(),
        size: size.into(),
        bar: None,
        work: Work::Operation(Case { operation, len }),
    })
}

/// The data of each size that a run needs.
pub struct Inputs(Vec<Data>);

impl Inputs {
    pub fn new(gpu: &Device, draw: Draw, cells: &[&Cell]) -> Result<Self> {
        let is_needed = |len| cells.iter().any(|cell| matches!(&cell.work, Work::Operation(c) if c.len == len));
        let lens = SIZES.into_iter().map(|(_, len)| len).filter(|&len| is_needed(len));
        lens.map(|len| Data::new(gpu, draw, len)).collect::<Result<_>>().map(Self)
    }
}

/// A case whose kernels are compiled, and gave the right result.
pub struct Checked<'a> {
    operation: &'a Operation,
    data: &'a Data,
    /// The bytes that it must read and write.
    traffic: usize,
}

/// This takes far longer than the timing, so it is done for all the cells at once.
pub fn check<'a>(inputs: &'a Inputs, &Case { operation, len }: &Case) -> Result<Checked<'a>> {
    let data = inputs.0.iter().find(|data| data.len == len).context("there is no data of its size")?;
    let mut found = Vec::new();
    let written = (operation.ours)(data)?.download(&mut found)?;
    let (found, expected) = ((operation.summary)(found), (operation.expected)(data));
    ensure!(found.len() == expected.len(), "it gave {} numbers, not {}", found.len(), expected.len());
    for (i, (x, y)) in found.iter().zip(&expected).enumerate() {
        ensure!((x - y).abs() <= operation.tolerance * y.abs(), "number {i} is {x}, not {y}");
    }
    Ok(Checked { operation, data, traffic: operation.reads * len + written })
}

pub fn measure(gpu: &Device, &Checked { operation, data, traffic }: &Checked) -> Result<Measured> {
    // A copy moves each of its bytes twice.
    let vectors = traffic.div_ceil(2 * size_of::<[u32; 4]>());
    let (from, mut to) = (gpu.zeros::<u32>(4 * vectors)?, gpu.zeros(4 * vectors)?);
    let [ours_us, peer_us] = time(gpu, [true, false], FINAL_BATCHES, |is_ours| {
        Ok(if is_ours { (operation.ours)(data).map(drop) } else { to.copy_from(&from) }?)
    })?;
    let direct = Duel { ours_us, peer: "a copy".into(), peer_us };
    let times = Times { direct, floor_us: Some(peer_us), plain_us: None, graph: None };
    Ok(Measured { times, elements: data.len, candidates: Vec::new(), widths: Vec::new(), failures: Vec::new() })
}

#[test]
fn every_operation_agrees_with_its_reference_on_the_simulator() -> Result<()> {
    let len = 3 * LONGEST_ROW;
    let inputs = Inputs(vec![Data::new(&Device::simulator(), Draw { seed: 0, jitter: false }, len)?]);
    for operation in OPERATIONS {
        check(&inputs, &Case { operation, len }).context(operation.name)?;
    }
    let wrong = Box::leak(Box::new(Operation { expected: |d| d.bytes.host.clone(), ..OPERATIONS[0] }));
    assert!(check(&inputs, &Case { operation: wrong, len }).is_err());
    Ok(())
}
