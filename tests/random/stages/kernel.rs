//! The kernel around a stage program's body: its tiles and its outputs.

use obsidian_gpu::prelude::*;
use obsidian_ir::spmd;

use super::traced::{Parent, Scope, Word};
use super::*;
use crate::format::{Packed, with_type};
use crate::seeds::Case;

type Params<T> = (DynPull<<T as Element>::Traced>, GlobalMut<Word>);
type ThreeOutputs<T> = ((Array<T>, Array<u32>), Array<u32>);

impl Case for Program {
    fn generate(dice: &mut Dice) -> Self {
        generate::generate(dice)
    }

    fn expected(&self) -> Vec<Vec<u64>> {
        direct::outputs(self).into_iter().map(widened).collect()
    }

    fn run(&self, gpu: &Device, options: Options) -> Result<Vec<Vec<u64>>> {
        with_type!(self.format, T => self.run_as::<T>(gpu, options))
    }

    fn spmd(&self, options: Options) -> Result<spmd::Kernel> {
        with_type!(self.format, T => Ok(match self.more_outputs {
            true => self.with_three_outputs::<T>(options)?.spmd().clone(),
            false => self.with_one_output::<T>(options)?.spmd().clone(),
        }))
    }
}

/// A program on whole tiles, as the closure of `rows.per_block`.
#[derive(Debug)]
pub struct RowProgram(Program);

impl Case for RowProgram {
    fn generate(dice: &mut Dice) -> Self {
        let mut programs = std::iter::repeat_with(|| Program::generate(dice));
        let is_of_rows = |program: &Program| matches!(program.tiling, Tiling::Exact) && !program.per_thread;
        Self(Program { take: None, ..programs.find(is_of_rows).unwrap() })
    }

    fn expected(&self) -> Vec<Vec<u64>> {
        vec![self.0.expected().swap_remove(1)]
    }

    fn run(&self, gpu: &Device, _: Options) -> Result<Vec<Vec<u64>>> {
        let Program { tile, body, format, .. } = &self.0;
        with_type!(format, T => {
            let input = gpu.upload(&self.0.input().into_iter().map(T::pack).collect::<Vec<_>>())?;
            let rows = input.enumerate().map(|(i, x)| (i / *tile, T::unpack_traced(x))).rows(*tile);
            let results = rows.per_block(|b, row| {
                Scope::new(None).part(b, (row.first().0, row.map(|(_, x)| x)), body).map(T::pack_traced)
            });
            Ok(vec![widened(results?.to_vec()?)])
        })
    }

    fn spmd(&self, options: Options) -> Result<spmd::Kernel> {
        self.0.spmd(options)
    }
}

fn widened<T: Packed>(elements: Vec<T>) -> Vec<u64> {
    elements.into_iter().map(|element| element.unpack().into()).collect()
}

impl Program {
    fn run_as<T: Packed>(&self, gpu: &Device, options: Options) -> Result<Vec<Vec<u64>>> {
        let input = gpu.upload(&self.input().into_iter().map(T::pack).collect::<Vec<_>>())?;
        let mut tallies = gpu.zeros::<u32>(TALLIES)?;
        let mut outputs = if self.more_outputs {
            let ((packed, whole), reversed) =
                gpu.run(&self.with_three_outputs::<T>(options)?, (&input, &mut tallies))?;
            vec![widened(packed.to_vec()?), widened(whole.to_vec()?), widened(reversed.to_vec()?)]
        } else {
            vec![widened(gpu.run(&self.with_one_output::<T>(options)?, (&input, &mut tallies))?.to_vec()?)]
        };
        outputs.insert(0, widened(tallies.to_vec()?));
        Ok(outputs)
    }

    fn with_one_output<T: Packed>(&self, options: Options) -> Result<Kernel<Params<T>, Array<T>>> {
        Kernel::with_options("stages", options, |xs: DynPull<T::Traced>, tallies: GlobalMut<Word>| {
            self.results(xs.map(T::unpack_traced), tallies).map(T::pack_traced)
        })
    }

    fn with_three_outputs<T: Packed>(&self, options: Options) -> Result<Kernel<Params<T>, ThreeOutputs<T>>> {
        Kernel::with_options("stages", options, |xs: DynPull<T::Traced>, tallies: GlobalMut<Word>| {
            let xs = xs.map(T::unpack_traced);
            (self.results(xs, tallies).map(|x| (T::pack_traced(x), x)).unzip(), xs.rev())
        })
    }

    fn results(&self, xs: DynPull<Word>, tallies: GlobalMut<Word>) -> DynPush<Grid, Word> {
        let scope = Scope::new(Some(tallies));
        let results = match self.tiling {
            Tiling::Exact => self.on_tiles(&scope, xs.chunks_exact(self.tile)),
            Tiling::Strided => self.on_tiles(&scope, xs.chunks_strided(self.tile)),
            Tiling::Padded => self.on_tiles(&scope, xs.chunks_padded(self.tile, 0)),
            Tiling::Bounded if self.per_thread => {
                xs.chunks(self.tile).enumerate().per_thread(|t, tile| self.on_bounded_tile(t, &scope, tile))
            }
            Tiling::Bounded => {
                xs.chunks(self.tile).enumerate().per_block(|b, tile| self.on_bounded_tile(b, &scope, tile))
            }
        };
        match self.take {
            Some(count) => results.take(count),
            None => results,
        }
    }

    fn on_tiles(&self, scope: &Scope, tiles: DynPull<Pull<Word>>) -> DynPush<Grid, Word> {
        match self.per_thread {
            true => tiles.enumerate().per_thread(|t, tile| scope.part(t, tile, &self.body)),
            false => tiles.enumerate().per_block(|b, tile| scope.part(b, tile, &self.body)),
        }
    }

    fn on_bounded_tile<L: Parent>(
        &self,
        team: &mut L,
        scope: &Scope,
        (number, tile): (Exp<usize>, BoundedPull<Word>),
    ) -> Push<L, Word> {
        let padded = team.compute(tile).padded(self.tile, 0);
        scope.part(team, (number, padded), &self.body)
    }
}
