//! Random numbers that are a function of a seed and a position, so any thread can work out any of them.
//!
//! The function is Philox4x32-10, of Salmon, Moraes, Dror and Shaw: "Parallel random numbers: as easy
//! as 1, 2, 3" (SC 2011).

use std::f32::consts::TAU;

use obsidian_array::{Arguments, Array, Delayed, DeviceExt, Extras, IntoDelayed, Launch};
use obsidian_compile::Options;
use obsidian_ir::Result;
use obsidian_lang::{DynPull, Exp, GlobalMut, IntoValue, Params, Pull, Push};
use obsidian_runtime::Device;

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// Philox4x32-10: four random words for each counter and key. It is not for cryptography.
pub fn philox4x32(counter: [Exp<u32>; 4], key: [Exp<u32>; 2]) -> [Exp<u32>; 4] {
    (0..ROUNDS).fold(counter, |[a, b, c, d], round| {
        let [first, second] = [0, 1].map(|k| key[k] + KEY_STEPS[k].wrapping_mul(round));
        let [a_low, a_high] = halves(a.cast::<u64>() * MULTIPLIERS[0]);
        let [c_low, c_high] = halves(c.cast::<u64>() * MULTIPLIERS[1]);
        [c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low]
    })
}

fn halves(x: Exp<u64>) -> [Exp<u32>; 2] {
    [x.cast(), (x >> 32u32).cast()]
}

/// A seed, and the number of a draw.
type State = [u64; 2];

/// A source of random numbers. It counts its draws in the device's memory, so each replay of a graph
/// makes new ones.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let mut rng = Philox::new(&gpu, 7)?;
/// let (x, y) = (rng.draw()?, rng.draw()?);
/// let inside = x.uniform(1000).zip_with(y.uniform(1000), |x, y| (x * x + y * y).lt(1.0));
/// assert!((750..820).contains(&inside.cast::<u32>().sum()?.get()?));
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
#[derive(Debug)]
pub struct Philox(Array<State>);

impl Philox {
    /// A source whose next draw is number 0.
    pub fn new(device: &Device, seed: u64) -> Result<Self> {
        device.upload(&[[seed, 0]]).map(Self)
    }

    /// Sets the seed and the number of the next draw, also for a graph that is already captured.
    #[track_caller]
    pub fn reset(&mut self, seed: u64, draws: u64) -> Result<()> {
        self.0.fill([seed, draws])
    }

    /// Waits for the device, and returns the number of the next draw.
    pub fn draws(&self) -> Result<u64> {
        Ok(self.0.to_vec()?[0][1])
    }

    /// The next draw. It is one launch of one thread, and does not wait.
    #[track_caller]
    pub fn draw(&mut self) -> Result<Draw> {
        let device = self.0.device().clone();
        let call = device.from_fn(1, |i| i).call("draw", ()).options(Options::new().width(1));
        let drawn = call.arguments(&mut self.0).run(|_, _, (), state: GlobalMut<[Exp<u64>; 2]>| {
            Push::one_block(move |_| {
                Pull::range(1).per_thread(move |t, _| {
                    let [seed, number] = state.load(t, 0);
                    state.store(t, 0, [seed, number + 1]);
                    [seed, number]
                })
            })
        });
        drawn.map(Draw)
    }
}

/// An endless array of random numbers, from [`Philox::draw`]. Its elements are worked out where they
/// are read, and are the same each time. So its methods share their bits: use one of them on each draw.
///
/// A `&Draw` can also be an extra of `with`, or the argument for a kernel's [`DrawExp`].
#[derive(Debug)]
pub struct Draw(Array<State>);

impl Draw {
    /// The first `len` of [`DrawExp::bits`].
    #[track_caller]
    pub fn bits(&self, len: usize) -> Delayed<'_, u32> {
        self.indices(len).with(self).map_fixed(|i, draw| draw.bits(i))
    }

    /// The first `len` of [`DrawExp::uniform`].
    #[track_caller]
    pub fn uniform(&self, len: usize) -> Delayed<'_, f32> {
        self.indices(len).with(self).map_fixed(|i, draw| draw.uniform(i))
    }

    /// The first `len` of [`DrawExp::normal`].
    #[track_caller]
    pub fn normal(&self, len: usize) -> Delayed<'_, f32> {
        self.indices(len).with(self).map_fixed(|i, draw| draw.normal(i))
    }

    #[track_caller]
    fn indices(&self, len: usize) -> Delayed<'_, usize> {
        self.0.device().from_fn(len, |i| i)
    }
}

/// A [`Draw`] in a kernel or a closure.
#[derive(Clone, Copy)]
pub struct DrawExp([Exp<u64>; 2]);

impl DrawExp {
    /// Word `index % 4` of [`philox4x32`], whose counter is `index / 4` and then the draw's number, and
    /// whose key is the seed. Of each, the low word comes first.
    pub fn bits(self, index: impl IntoValue<Value = Exp<usize>>) -> Exp<u32> {
        let index = index.into_value();
        let [first, second] = self.pair(index);
        (index % 2).eq(0).select(first, second)
    }

    /// A multiple of 2^-24 in `0..1`, from the high bits of [`bits`](Self::bits).
    pub fn uniform(self, index: impl IntoValue<Value = Exp<usize>>) -> Exp<f32> {
        fraction(self.bits(index))
    }

    /// A number from the standard normal distribution, by the method of Box and Muller.
    pub fn normal(self, index: impl IntoValue<Value = Exp<usize>>) -> Exp<f32> {
        let index = index.into_value();
        let [first, second] = self.pair(index).map(fraction);
        let (radius, angle) = ((-2.0 * (1.0 - first).ln()).sqrt(), TAU * second);
        radius * (index % 2).eq(0).select(angle.cos(), angle.sin())
    }

    /// The words at the even index and the odd one, of which `index` is one.
    fn pair(self, index: Exp<usize>) -> [Exp<u32>; 2] {
        let [seed, number] = self.0;
        let ([a, b], [c, d]) = (halves((index / 4).cast()), halves(number));
        let [a, b, c, d] = philox4x32([a, b, c, d], halves(seed));
        (index & 2).eq(0).select([a, b], [c, d])
    }
}

fn fraction(bits: Exp<u32>) -> Exp<f32> {
    (bits >> 8u32).cast::<f32>() * 0.5f32.powi(24)
}

impl Params for DrawExp {
    fn declare() -> Self {
        Self(DynPull::<[Exp<u64>; 2]>::declare().padded(1, [0u64; 2]).first())
    }
}

impl<'a> Arguments<'a, DrawExp> for &'a Draw {
    fn pass(self, launch: &mut Launch<'a>) {
        Arguments::<DynPull<[Exp<u64>; 2]>>::pass(&self.0, launch);
    }
}

impl<'a> Extras<'a> for &'a Draw {
    type Traced = DrawExp;
    type Params = DrawExp;

    fn pass(self, launch: &mut Launch<'a>) {
        Arguments::<DrawExp>::pass(self, launch);
    }

    fn traced(draw: DrawExp) -> DrawExp {
        draw
    }
}
