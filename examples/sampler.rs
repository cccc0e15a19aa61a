//! Picks a language model's next tokens: temperature, top-k, top-p and a random draw, in a graph.
//!
//! Nothing is sorted. A `bf16` has 65,536 values, so a count of each puts a whole row in order.

use std::error::Error;

use obsidian_gpu::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use obsidian_gpu::prelude::*;
use obsidian_gpu::{DrawExp, ErrorKind};

/// A row's settings. They apply in this order, and of equal logits the earlier token comes first.
#[derive(Clone, Copy, Debug, Element)]
pub struct Settings {
    /// 0 picks the likeliest token.
    pub temperature: f32,
    /// How many tokens to keep. 0 keeps all.
    pub top_k: u32,
    /// Of those, keep the fewest that have this share of the probability.
    pub top_p: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Pick {
    pub token: u32,
    /// How many tokens it was drawn from.
    pub nucleus: u32,
}

const RANKS: usize = 1 << 16;
const BANDS: usize = 4;
/// The ranks that one block counts, in 64 KiB of shared memory.
const BAND: usize = RANKS / BANDS;
const WIDTH: usize = 1024;
const TILE: usize = 16 * WIDTH;
/// A few rows are cut into shares, so that about this many blocks count them.
const BUSY_BLOCKS: usize = 64;
/// The weight of the likeliest token. Integer weights add up exactly, so their running sums can be searched.
const FULL_WEIGHT: f32 = (1u32 << 31) as f32;

/// Ranks rise as logits fall. NaN comes before every number.
fn rank_of(logit: Exp<bf16>) -> Exp<u32> {
    let bits = logit.to_bits().cast::<u32>();
    (bits - 0x8001).lt(0x7f80).select(bits, !bits & 0x7fff)
}

fn logit_of(rank: Exp<usize>) -> Exp<f32> {
    let rank = rank.cast::<u32>();
    Exp::from_bits(rank.ge(0x8000).select(rank, rank ^ 0x7fff) << 16u32)
}

/// The running sums of an array. Only those at the ends of a few groups are kept.
#[derive(Clone, Copy)]
struct Running {
    groups: Pull<Pull<Exp<u64>>>,
    sums: Pull<Exp<u64>>,
    ends: Pull<Exp<u64>>,
}

impl Running {
    /// A group for which `is_empty` holds is not read.
    fn new(b: &mut Block, xs: Pull<Exp<u64>>, is_empty: impl Fn(Exp<usize>) -> Exp<bool>) -> Self {
        let groups = xs.chunks_padded(xs.len().div_ceil(WIDTH / 32), 0);
        let sum = |w: &mut Warp, (n, group)| w.choose(is_empty(n), |_| 0.into(), |w| w.sum(group));
        let sums = b.compute(groups.enumerate().per_warp(sum));
        Self { groups, sums, ends: b.scan(sums, |x, y| x + y) }
    }

    /// The sum of the elements before `index`.
    fn before(self, b: &mut Block, index: Exp<usize>) -> Exp<u64> {
        let size = self.groups.first().len();
        let rest = self.groups.at(index / size).enumerate().map(move |(i, x)| i.ge(index % size).select(x, 0));
        self.ends.at(index / size) - b.sum(rest)
    }

    /// The first index at which the sum reaches `target`, and how much of that element it takes.
    fn reach(self, b: &mut Block, target: Exp<u64>) -> (Exp<usize>, Exp<u64>) {
        let short_of = |b: &mut Block, ends: Pull<Exp<u64>>, target: Exp<u64>| {
            let short = ends.map(move |end| end.lt(target).select((1u32, end), (0, 0)));
            let (count, sum) = b.reduce(short, |(m, x), (n, y)| (m + n, x.max(y)));
            let (count, rest) = b.var((count, target - sum)).get(b);
            (count.cast::<usize>().min(ends.len() - 1), rest)
        };
        let (group, target) = short_of(b, self.ends, target);
        let ends = b.scan(self.groups.at(group), |x, y| x + y);
        let (index, taken) = short_of(b, ends, target);
        (group * ends.len() + index, taken)
    }
}

/// How many logits have each rank of a band, in one of a row's `shares`.
fn count_band(b: &mut Block, row: Pull<Exp<bf16>>, [band, share, shares]: [Exp<usize>; 3]) -> Pull<Exp<u32>> {
    let counts = b.shared(Pull::repeat_n(0u32, BAND));
    let tiles = row.chunks_padded(TILE, bf16::NEG_INFINITY);
    _ = b.iterate_while(
        share,
        |number| number.lt(tiles.len()),
        |b, number| {
            let tile = b.compute(tiles.at(number));
            b.for_each(tile.len(), |t, i| {
                let rank = rank_of(tile.at(i)).cast::<usize>();
                t.when((rank / BAND).eq(band), |t| _ = counts.fetch_add(t, rank % BAND, 1));
            });
            number + shares
        },
    );
    counts.snapshot(b)
}

fn pick(
    b: &mut Block,
    row: Pull<Exp<bf16>>,
    counts: Pull<Exp<u32>>,
    settings: SettingsExp,
    chance: Exp<f32>,
) -> PickExp {
    let SettingsExp { temperature, top_k, top_p } = settings;
    b.assert(temperature.ge(0.0) & temperature.is_finite(), "a temperature must be finite and not negative");
    b.assert(top_p.gt(0.0) & top_p.le(1.0), "top_p must be above 0 and at most 1");

    let tokens = Running::new(b, counts.map(Exp::cast), |_| false.into());
    let top = logit_of(tokens.reach(b, 1.into()).0);
    b.assert(top.is_finite(), "a row of logits has a NaN, +inf, or nothing but -inf");
    // Neither the gap between two logits nor the reciprocal of a temperature need fit an `f32`.
    let root = b.var(1.0 / temperature.abs().sqrt().max(1e-30)).get(b);
    let exponent =
        move |rank| (logit_of(rank) * 0.5 - top * 0.5) * root * (root * 2.0 * std::f32::consts::LOG2_E);
    let weight = move |rank| (exponent(rank).exp2() * FULL_WEIGHT).cast::<u32>().cast::<u64>();
    let masses = counts.enumerate().map(move |(rank, count)| count.cast::<u64>() * weight(rank));
    let mass = Running::new(b, masses, |group| tokens.sums.at(group).eq(0));
    // The fewest tokens that have this mass: the rank of the last, how many of that rank, and their mass.
    let fewest = |b: &mut Block, wanted: Exp<u64>| {
        let (rank, taken) = mass.reach(b, wanted);
        let count = taken.div_ceil(weight(rank).max(1));
        (rank, b.var((count, wanted - taken + count * weight(rank))).get(b))
    };
    let share = |mass: Exp<u64>, share: Exp<f32>| mass.cast::<f64>() * share.cast::<f64>();

    let k = temperature.eq(0.0).select(1, top_k.eq(0).select(u32::MAX, top_k)).min(row.len() as u32);
    let (rank, count) = tokens.reach(b, k.cast());
    let kept = mass.before(b, rank) + count * weight(rank);
    let (rank, (count, kept)) = fewest(b, share(kept, top_p).ceil().cast());
    let nucleus = tokens.before(b, rank) + count;
    let (rank, (nth, _)) = fewest(b, share(kept, chance).cast::<u64>() + 1);

    let wanted = b.var(logit_of(rank)).get(b);
    let equals = row.map(move |logit| logit.cast::<f32>().eq(wanted).cast());
    let equals = Running::new(b, equals, |_| false.into());
    PickExp { token: equals.reach(b, nth).0.cast(), nucleus: nucleus.cast() }
}

type Logits = DynPull<Exp<bf16>>;

/// The kernels for one size of vocabulary.
#[expect(clippy::type_complexity, reason = "a kernel's type lists its parameters")]
pub struct Sampler {
    vocabulary: usize,
    count: Kernel<(Logits, GlobalMut<Exp<u32>>, Exp<usize>), ()>,
    pick: Kernel<(Logits, DynPull<Exp<u32>>, DynPull<SettingsExp>, DrawExp), Array<Pick>>,
}

impl Sampler {
    pub fn new(vocabulary: usize) -> Result<Self> {
        let options = Options::new().width(WIDTH);
        let count = Kernel::with_options(
            "count",
            options,
            |grid: &mut Grid, logits: Logits, totals: GlobalMut<Exp<u32>>, shares: Exp<usize>| {
                let (rows, shares) = (logits.chunks_exact(vocabulary), shares.clamp(1, BUSY_BLOCKS));
                grid.distribute(rows.len() * BANDS * shares, |b, job| {
                    let (band, share) = (job / shares, job % shares);
                    let counts = count_band(b, rows.at(band / BANDS), [band % BANDS, share, shares]);
                    b.for_each(BAND, |t, i| {
                        t.when(counts.at(i).ne(0), |t| _ = totals.fetch_add(t, band * BAND + i, counts.at(i)))
                    });
                });
            },
        )?;
        let pick = Kernel::with_options(
            "pick",
            options,
            |logits: Logits, counts: DynPull<Exp<u32>>, settings: DynPull<SettingsExp>, draw: DrawExp| {
                let rows =
                    logits.chunks_exact(vocabulary).zip3(counts.chunks_exact(RANKS), settings).enumerate();
                rows.per_block(|b, (n, (row, counts, settings))| {
                    pick(b, row, counts, settings, draw.uniform(n))
                })
            },
        )?;
        Ok(Self { vocabulary, count, pick })
    }

    /// A token for each row. It is four launches, and does not wait.
    pub fn sample(
        &self,
        logits: View<bf16>,
        settings: &Array<Settings>,
        rng: &mut Philox,
    ) -> Result<Array<Pick>> {
        if logits.len() != settings.len() * self.vocabulary {
            let message =
                format!("{} logits are not {} rows of {}", logits.len(), settings.len(), self.vocabulary);
            return Err(obsidian_gpu::Error::new(ErrorKind::Argument, message));
        }
        let (gpu, draw) = (logits.device(), rng.draw()?);
        let mut counts = gpu.full(settings.len() * RANKS, 0u32)?;
        let shares = (BUSY_BLOCKS / BANDS / settings.len().max(1)).min(self.vocabulary.div_ceil(TILE));
        gpu.run(&self.count, (logits, &mut counts, shares))?;
        gpu.run(&self.pick, (logits, &counts, settings, &draw))
    }
}

/// Whether plain Rust agrees with a pick that was drawn by `chance`. Rounding can move either cut by a little.
pub fn is_right(row: &[bf16], settings: Settings, chance: f32, pick: Pick) -> bool {
    const SLACK: f64 = 1e-4;
    let mut order: Vec<usize> = (0..row.len()).collect();
    order.sort_by(|&i, &j| row[j].partial_cmp(&row[i]).expect("no logit is NaN"));
    if settings.temperature == 0.0 {
        return pick == Pick { token: order[0] as u32, nucleus: 1 };
    }
    order.truncate(if settings.top_k == 0 { row.len() } else { settings.top_k as usize });
    let mut sums = vec![0.0];
    for &token in &order {
        let gap = row[token].to_f64() - row[order[0]].to_f64();
        sums.push(sums[sums.len() - 1] + (gap / f64::from(settings.temperature)).exp());
    }
    let total = sums[order.len()];
    let spans = |place: usize, mass: f64| {
        place < order.len() && (sums[place] - SLACK * total..=sums[place + 1] + SLACK * total).contains(&mass)
    };
    let nucleus = pick.nucleus as usize;
    let place = order.iter().take(nucleus).position(|&token| token == pick.token as usize);
    place.is_some_and(|place| {
        spans(nucleus - 1, f64::from(settings.top_p) * total) && spans(place, f64::from(chance) * sums[nucleus])
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let (gpu, seed) = (Device::auto()?, 2024);
    let vocabulary = if gpu.is_simulator() { 5000 } else { 131_072 };
    let settings = [(0.0, 0, 1.0), (0.7, 40, 0.9), (1.3, 0, 0.95)]
        .map(|(temperature, top_k, top_p)| Settings { temperature, top_k, top_p });
    let noise = Philox::new(&gpu, 1)?.draw()?;
    let logits = (noise.normal(settings.len() * vocabulary) * 3.0).cast::<bf16>().eval()?;
    let (rows, on_device) = (logits.to_vec()?, gpu.upload(&settings)?);
    let (sampler, mut rng) = (Sampler::new(vocabulary)?, Philox::new(&gpu, seed)?);

    let replay_and_check = |replay: &dyn Fn() -> Result<(), Box<dyn Error>>, picks: Array<Pick>| {
        // The same seed gives the same draws outside the graph.
        let mut twin = Philox::new(&gpu, seed)?;
        for _ in 0..2 {
            replay()?;
            let (picks, chances) = (picks.to_vec()?, twin.draw()?.uniform(settings.len()).eval()?.to_vec()?);
            for (n, row) in rows.chunks(vocabulary).enumerate() {
                assert!(is_right(row, settings[n], chances[n], picks[n]), "row {n} gave {:?}", picks[n]);
            }
            println!("{picks:?}");
        }
        Ok(())
    };
    let Some(stream) = gpu.cuda_stream() else {
        let (graph, picks) = gpu.capture(|| sampler.sample(logits.slice(..)?, &on_device, &mut rng))?;
        return replay_and_check(&|| Ok(graph.launch()?), picks);
    };
    // On a GPU the logits are a cudarc buffer, as a model leaves them, and the graph is the model's own.
    let buffer = logits.into_cuda_slice()?;
    let logits = gpu.view(&buffer)?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let picks = sampler.sample(logits, &on_device, &mut rng);
    let graph = stream.end_capture(CUgraphInstantiate_flags(0));
    let (picks, graph) = (picks?, graph?.ok_or("nothing was captured")?);
    replay_and_check(&|| Ok(graph.launch()?), picks)
}
