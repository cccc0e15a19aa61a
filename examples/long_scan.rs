//! Running sums that go past one tile: by one block with a carry, and by three launches.
//!
//! Each is built from a scan of one tile, which can be any of those in the `scan` example.

use obsidian_gpu::prelude::*;

type Number = Exp<u32>;
pub type Scan = fn(&mut Block, Pull<Number>) -> Push<Block, Number>;

/// Scans as if `carry` came before the first element.
pub fn with_carry(b: &mut Block, scan: Scan, carry: Number, xs: Pull<Number>) -> Push<Block, Number> {
    scan(b, Pull::once(carry + xs.first()).chain(xs.skip(1)))
}

/// Puts `first` before the sums, so the result is one longer.
pub fn with_prefix(b: &mut Block, scan: Scan, first: u32, xs: Pull<Number>) -> Push<Block, Number> {
    Pull::once(first).into_push().chain(scan(b, xs))
}

/// One block scans piece after piece, and carries the last sum of each into the next.
pub fn chained<N: Length>(
    b: &mut Block,
    scan: Scan,
    piece: usize,
    xs: Pull<Number, N>,
) -> Push<Block, Number, N> {
    let scanned = b.map_accum(xs.chunks_padded(piece, 0), 0u32, |b, carry, piece| {
        let sums = with_carry(b, scan, carry, piece);
        let sums = b.compute(sums);
        (sums.last(), sums)
    });
    scanned.take(xs.len())
}

/// Scans up to `tile * tile` numbers. Blocks cannot wait for one another, so each step is a launch.
pub struct LargeScan {
    pub totals: Kernel<DynPull<Number>, Array<u32>>,
    pub carries: Kernel<DynPull<Number>, Array<u32>>,
    pub scans: Kernel<(DynPull<Number>, DynPull<Number>), Array<u32>>,
}

impl LargeScan {
    pub fn new(options: Options, scan: Scan, tile: usize) -> Result<Self> {
        let totals = |xs: DynPull<Number>| xs.chunks_padded(tile, 0).per_block(|b, xs| b.sum(xs));
        let carries = |totals: DynPull<Number>| {
            let totals = totals.into_bounded(tile).padded(tile, 0);
            Push::one_block(|b| with_prefix(b, scan, 0, totals))
        };
        let scans = |xs: DynPull<Number>, carries: DynPull<Number>| {
            let tiles = xs.chunks_padded(tile, 0).enumerate();
            tiles.per_block(|b, (i, xs)| with_carry(b, scan, carries.at(i), xs)).take(xs.len())
        };
        Ok(Self {
            totals: Kernel::with_options("totals", options, totals)?,
            carries: Kernel::with_options("carries", options, carries)?,
            scans: Kernel::with_options("scans", options, scans)?,
        })
    }

    pub fn run(&self, gpu: &Device, xs: &Array<u32>) -> Result<Array<u32>> {
        let totals = gpu.run(&self.totals, xs)?;
        let carries = gpu.run(&self.carries, &totals)?;
        gpu.run(&self.scans, (xs, &carries))
    }
}

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let input: Vec<u32> = (0..256 * 256).map(|i| i * 7919 % 1000).collect();
    let mut expected = input.clone();
    (1..expected.len()).for_each(|i| expected[i] += expected[i - 1]);
    let xs = gpu.upload(&input)?;
    let scan: Scan = |b, xs| b.scan(xs, |x, y| x + y).into_push();

    let one_block =
        Kernel::new("chained", |xs: DynPull<Number>| Push::one_block(|b| chained(b, scan, 512, xs)))?;
    assert_eq!(gpu.run(&one_block, &xs)?.to_vec()?, expected);
    println!("one block with a carry agrees with the host, on {gpu}");

    assert_eq!(LargeScan::new(Options::new(), scan, 256)?.run(&gpu, &xs)?.to_vec()?, expected);
    println!("three launches agree with the host, on {gpu}");
    Ok(())
}
