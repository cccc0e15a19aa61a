//! Atomic programs: rounds of every atomic, on every type and kind of memory, with the old values kept.
//!
//! The items that meet at an element all have the same operands. So their order changes only which of
//! them gets which old value.

mod direct;
mod traced;

use obsidian_gpu::Primitive;
use obsidian_gpu::prelude::*;
use obsidian_ir::{Ty, spmd};

use crate::dice::Dice;
use crate::scalars::{edge_value, is_nan, with_type};
use crate::seeds::Case;

/// A kernel whose tile is the initial array, then two arrays of operands for each round. Its results are
/// each round's old values, then the final array.
#[derive(Debug)]
pub struct Program {
    ty: Ty,
    memory: Memory,
    len: usize,
    tiles: usize,
    input_seed: u64,
    rounds: Vec<Round>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Memory {
    Thread,
    Warp,
    Block,
    Global,
}

/// Item `i` of `count` works on element `(i * stride + shift) % len`.
#[derive(Clone, Copy, Debug)]
struct Round {
    op: Op,
    count: usize,
    stride: usize,
    shift: usize,
    /// Whether an item with an odd second operand does nothing, and gives zero.
    is_guarded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Op {
    /// Not atomic, so no two items meet.
    LoadAndStore,
    Add,
    Sub,
    Swap,
    Min,
    Max,
    And,
    Or,
    Xor,
    CompareAndSwap,
    Increment,
    Decrement,
}

impl Op {
    fn of(ty: Ty) -> &'static [Self] {
        use Op::*;
        const ALL: &[Op] =
            &[LoadAndStore, Add, Sub, Swap, Min, Max, And, Or, Xor, CompareAndSwap, Increment, Decrement];
        match ty {
            Ty::U32 => ALL,
            Ty::F32 | Ty::F64 => &ALL[..4],
            _ => &ALL[..10],
        }
    }
}

macro_rules! with_atomic {
    ($ty:expr, $T:ident => $body:expr) => {
        with_type!($ty, $T => $body; U32 u32, U64 u64, I32 i32, I64 i64, F32 f32, F64 f64)
    };
}

impl Program {
    fn tile_len(&self) -> usize {
        self.len * (1 + 2 * self.rounds.len())
    }

    /// Few enough values that a comparison often finds its like.
    fn input(&self) -> Vec<u64> {
        let mut dice = Dice::new(self.input_seed);
        let values: Vec<_> = (0..dice.range(2..=12)).map(|_| edge_value(&mut dice, self.ty)).collect();
        (0..self.tiles * self.tile_len()).map(|_| dice.pick(&values)).collect()
    }

    /// Makes all NaNs the same, and sorts each round's old values by element and value.
    fn canonical(&self, results: Vec<u64>) -> Vec<Vec<u64>> {
        let mut results = results.into_iter().map(|bits| if is_nan(self.ty, bits) { u64::MAX } else { bits });
        let mut tile = |_| {
            let mut sorted = vec![];
            for round in &self.rounds {
                let elements = (0..round.count).map(|i| (i * round.stride + round.shift) % self.len);
                let mut olds: Vec<_> = elements.zip(&mut results).collect();
                olds.sort_unstable();
                sorted.extend(olds.into_iter().map(|(_, old)| old));
            }
            sorted.extend(results.by_ref().take(self.len));
            sorted
        };
        (0..self.tiles).map(&mut tile).collect()
    }
}

impl Case for Program {
    fn generate(dice: &mut Dice) -> Self {
        let ty = dice.pick(&[Ty::U32, Ty::U32, Ty::U64, Ty::I32, Ty::I64, Ty::F32, Ty::F64]);
        let memory = dice.pick(&[Memory::Thread, Memory::Warp, Memory::Block, Memory::Global]);
        let most = if memory == Memory::Thread { 6 } else { dice.pick(&[8, 70, 200]) };
        let len = dice.range(1..=most);
        let round = |dice: &mut Dice| {
            let op = dice.pick(Op::of(ty));
            let (count, stride) = match op {
                Op::LoadAndStore => (dice.range(1..=len), dice.pick(&[1, len + len - 1])),
                _ => (dice.range(1..=most), dice.below(4)),
            };
            Round { op, count, stride, shift: dice.below(len), is_guarded: dice.percent(25) }
        };
        let rounds = (0..dice.range(1..=4)).map(|_| round(dice)).collect();
        Self { ty, memory, len, tiles: dice.range(1..=5), input_seed: dice.bits(), rounds }
    }

    fn expected(&self) -> Vec<Vec<u64>> {
        self.canonical(self.input().chunks(self.tile_len()).flat_map(|tile| direct::tile(self, tile)).collect())
    }

    fn run(&self, gpu: &Device, options: Options) -> Result<Vec<Vec<u64>>> {
        with_atomic!(self.ty, T => {
            let input = gpu.upload(&self.input().into_iter().map(T::from_word).collect::<Vec<_>>())?;
            let mut global = gpu.zeros::<T>(self.tiles * self.len)?;
            let results = gpu.run(&traced::kernel::<T>(self, options)?, (&input, &mut global))?;
            Ok(self.canonical(results.to_vec()?.into_iter().map(T::to_word).collect()))
        })
    }

    fn spmd(&self, options: Options) -> Result<spmd::Kernel> {
        with_atomic!(self.ty, T => Ok(traced::kernel::<T>(self, options)?.spmd().clone()))
    }
}
