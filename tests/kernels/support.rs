//! What the tests have in common.

use obsidian_gpu::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub type U32s = Pull<Exp<u32>>;
pub type Input = DynPull<Exp<u32>>;
pub type Written = Push<Block, Exp<u32>>;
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

/// Placed and plain, and at a width of several warps and at one that divides nothing.
pub fn some_modes() -> [Options; 4] {
    [Options::new(), Options::new().plain(), Options::new().width(64), Options::new().width(7).blocks(2)]
}

/// Checks `program` on three random tiles of `size` against `reference`, in [`some_modes`].
#[track_caller]
pub fn check_tiles<R: IntoPush<Block, Value = Exp<u32>, Length = usize>>(
    size: usize,
    program: impl Fn(&mut Block, U32s) -> R,
    reference: impl Fn(&[u32]) -> Vec<u32>,
) {
    let input = random(3 * size);
    let expected: Vec<_> = input.chunks(size).flat_map(reference).collect();
    for options in some_modes() {
        let kernel = on_whole_tiles("tiles", options, size, &|b, xs| program(b, xs).into_push());
        assert_eq!(run(&kernel, &input).unwrap(), expected, "{size} elements, {options:?}");
    }
}

/// Not generic, so that it is compiled once for all the tests.
#[track_caller]
pub fn on_whole_tiles(
    name: &str,
    options: Options,
    size: usize,
    program: &dyn Fn(&mut Block, U32s) -> Written,
) -> TileKernel {
    Kernel::with_options(name, options, |xs: Input| xs.chunks_exact(size).per_block(program)).unwrap()
}

pub fn total(xs: &[u32]) -> u32 {
    xs.iter().fold(0, |sum, &x| x.wrapping_add(sum))
}

pub fn running_sums(tile: &[u32]) -> Vec<u32> {
    let mut sums = tile.to_vec();
    (1..sums.len()).for_each(|i| sums[i] = sums[i].wrapping_add(sums[i - 1]));
    sums
}

pub fn sorted(tile: &[u32]) -> Vec<u32> {
    let mut tile = tile.to_vec();
    tile.sort_unstable();
    tile
}
