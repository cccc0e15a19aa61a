//! Counts the work that accesses make for the memory system, from the address of every thread.

use itertools::Itertools;
use obsidian_ir::WARP_SIZE;

use super::ABSENT;

/// The most bytes that a thread moves in one instruction.
pub(crate) const VECTOR_BYTES: usize = 16;
const SECTOR_BYTES: usize = 32;
pub(super) const LINE_BYTES: usize = 128;
pub(crate) const BANKS: usize = 32;
pub(crate) const BANK_BYTES: usize = 4;

/// One instruction: the first element of each thread, and how many bytes each moves.
pub(crate) struct Instruction {
    pub(crate) elements: Vec<u32>,
    pub(crate) element_bytes: usize,
    pub(crate) bytes: usize,
}

/// Joins accesses to neighbouring elements, up to `max_bytes`, as the simplifier will.
pub(super) fn instructions(
    mut accesses: Vec<Vec<u32>>,
    element_bytes: usize,
    max_bytes: usize,
) -> Vec<Instruction> {
    accesses.retain(|elements| present(elements).next().is_some());
    accesses.sort_unstable();
    accesses.dedup();
    let mut joined = Vec::new();
    let mut rest = accesses.as_slice();
    while let Some(first) = rest.first() {
        let is_run = |&run: &usize| {
            let follows =
                |(k, next): (u32, &Vec<u32>)| first.iter().zip(next).all(|(&a, &b)| b == a.saturating_add(k));
            run <= rest.len()
                && present(first).all(|element| element % run == 0)
                && (0..).zip(&rest[..run]).skip(1).all(follows)
        };
        let runs = [16, 8, 4, 2]
            .into_iter()
            .filter(|run| element_bytes.is_power_of_two() && run * element_bytes <= max_bytes);
        let run = runs.into_iter().find(is_run).unwrap_or(1);
        joined.push(Instruction { elements: first.clone(), element_bytes, bytes: run * element_bytes });
        rest = &rest[run..];
    }
    joined
}

fn present(elements: &[u32]) -> impl Iterator<Item = usize> {
    elements.iter().filter(|&&element| element != ABSENT).map(|&element| element as usize)
}

impl Instruction {
    /// The distinct units of `size` bytes that some threads touch.
    fn units(&self, elements: &[u32], size: usize) -> Vec<usize> {
        let starts = present(elements).map(|element| element * self.element_bytes);
        starts
            .flat_map(|start| start / size..=(start + self.bytes.max(1) - 1) / size)
            .sorted_unstable()
            .dedup()
            .collect()
    }

    /// The cache lines that the warps touch, and the sectors' worth of bytes that they do not use.
    pub(super) fn lines_and_waste(&self) -> (usize, f32) {
        self.elements.chunks(WARP_SIZE).fold((0, 0.0), |(lines, waste), warp| {
            let touched = self.units(warp, SECTOR_BYTES).len() * SECTOR_BYTES;
            let unused = touched.saturating_sub(present(warp).count() * self.bytes);
            (lines + self.units(warp, LINE_BYTES).len(), waste + unused as f32 / SECTOR_BYTES as f32)
        })
    }

    /// The turns that shared memory takes to serve the instruction, and the fewest that it could.
    pub(super) fn bank_turns(&self) -> (usize, usize) {
        self.bank_queues().fold((0, 0), |(turns, fewest), longest| (turns + longest, fewest + longest.min(1)))
    }

    /// For each group of lanes that is served together, the most words that it wants of one bank.
    pub(crate) fn bank_queues(&self) -> impl Iterator<Item = usize> {
        let lanes = (BANKS * BANK_BYTES / self.bytes.max(BANK_BYTES)).max(1);
        self.elements.chunks(lanes).map(|group| {
            let mut queues = [0; BANKS];
            self.units(group, BANK_BYTES).into_iter().for_each(|word| queues[word % BANKS] += 1);
            queues.into_iter().max().unwrap_or(0)
        })
    }
}
