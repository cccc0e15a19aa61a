//! What the tests have in common.

use obsidian_gpu::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub type U32s = Pull<Exp<u32>>;
pub type Input = DynPull<Exp<u32>>;
pub type BlockProgram = fn(&mut Block, U32s) -> U32s;
pub type TileKernel = Kernel<Input, Array<u32>>;

pub fn gpu() -> Device {
    Device::auto().unwrap()
}

pub fn random(len: usize) -> Vec<u32> {
    ChaCha8Rng::seed_from_u64(len as u64).random_iter().take(len).collect()
}

/// Placed and plain, at the compiler's width and at several others.
pub fn every_mode() -> impl Iterator<Item = Options> {
    let widths = [1, 8, 32, 48, 128, 256].map(|width| Options::new().width(width));
    [Options::new()].into_iter().chain(widths).flat_map(|options| [options, options.plain()])
}

/// `program` on every tile of `size`, with `fill` after the end of the input.
pub fn on_tiles(
    name: &str,
    options: Options,
    size: usize,
    fill: u32,
    program: BlockProgram,
) -> Result<TileKernel> {
    Kernel::with_options(name, options, |xs: Input| {
        xs.chunks_padded(size, fill).per_block(program).take(xs.len())
    })
}

pub fn run<T: Value, U: Element>(kernel: &Kernel<DynPull<T>, Array<U>>, input: &[T::Host]) -> Result<Vec<U>> {
    let gpu = gpu();
    gpu.run(kernel, &gpu.upload(input)?)?.to_vec()
}
