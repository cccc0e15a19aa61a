//! Pipelines: the grid's combinators on lengths and offsets that are known only at run time.
//!
//! They test the edges of tiles, and that a launch fails just when a bad index or divisor is taken.

mod direct;
mod generate;
mod traced;

use std::iter;

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;
use obsidian_ir::spmd;

use crate::dice::Dice;
use crate::format::{Format, Packed, with_type};
use crate::seeds::Case;

/// A kernel of two inputs, which are arrays 0 and 1, and two scalars. Each step adds an array.
#[derive(Debug)]
pub struct Program {
    lens: [usize; 2],
    /// Where the first input starts in its allocation, which decides its alignment.
    offset: usize,
    scalars: [usize; 2],
    input_seed: u64,
    /// Of the first input and the output.
    format: Format,
    steps: Vec<Step>,
    /// How the last array is pushed.
    sink: Sink,
}

#[derive(Clone, Copy, Debug)]
enum Amount {
    Literal(usize),
    Scalar(usize),
    Len(usize),
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Range(Amount),
    Rev(usize),
    Riffle(usize),
    Take(usize, Amount),
    Skip(usize, Amount),
    EveryNth(usize, usize),
    Padded(usize, Amount),
    Chain(usize, usize),
    Zip(usize, usize),
    /// Each element, then its complement.
    Doubled(usize),
    /// Padded rows of this length, column by column.
    Transposed(usize, usize),
    /// Mixes in the neighbour at this distance, where there is one.
    Stencil {
        array: usize,
        distance: Amount,
        is_behind: bool,
    },
    /// Reads `array` at each of `indices` modulo its length plus `slack`.
    Gather {
        array: usize,
        indices: usize,
        slack: usize,
    },
    /// Divides each element by itself modulo `modulus`. A guard keeps those that would divide by zero.
    Divide {
        array: usize,
        modulus: u32,
        is_guarded: bool,
    },
}

#[derive(Clone, Copy, Debug)]
enum Sink {
    Whole,
    Rev,
    Take(Amount),
    Chain(usize),
    /// Each padded chunk of this length is computed and reversed. The results are cut to the length.
    Tiled(usize),
}

impl Program {
    fn inputs(&self) -> [Vec<u32>; 2] {
        let mut dice = Dice::new(self.input_seed);
        [(self.lens[0], self.format.mask()), (self.lens[1], !0)]
            .map(|(len, mask)| (0..len).map(|_| dice.bits() as u32 & mask).collect())
    }

    fn run_as<T: Packed>(&self, gpu: &Device, options: Options) -> Result<Vec<u32>> {
        let [first, second] = self.inputs();
        let first =
            gpu.upload(&iter::repeat_n(0, self.offset).chain(first).map(T::pack).collect::<Vec<_>>())?;
        let arguments = (first.slice(self.offset..)?, &gpu.upload(&second)?, self.scalars);
        let output = gpu.run(&traced::kernel::<T>(self, options)?, arguments)?;
        Ok(output.to_vec()?.into_iter().map(T::unpack).collect())
    }
}

/// Whether the launch succeeds, and then its output.
fn outcome(output: Option<Vec<u32>>) -> Vec<Vec<u64>> {
    vec![vec![output.is_some().into()], output.into_iter().flatten().map(u64::from).collect()]
}

impl Case for Program {
    fn generate(dice: &mut Dice) -> Self {
        generate::generate(dice)
    }

    fn expected(&self) -> Vec<Vec<u64>> {
        outcome(direct::output(self).into_iter().map(|x| Some(x? & self.format.mask())).collect())
    }

    fn run(&self, gpu: &Device, options: Options) -> Result<Vec<Vec<u64>>> {
        match with_type!(self.format, T => self.run_as::<T>(gpu, options)) {
            // A fault that needs no data is found when the kernel is built.
            Err(error) if matches!(error.kind(), ErrorKind::Fault | ErrorKind::Build) => Ok(outcome(None)),
            output => Ok(outcome(Some(output?))),
        }
    }

    fn spmd(&self, options: Options) -> Result<spmd::Kernel> {
        with_type!(self.format, T => Ok(traced::kernel::<T>(self, options)?.spmd().clone()))
    }
}
