//! Sorts long rows by rank: a sample sort. Each level splits every part into some hundreds of buckets,
//! which are the parts of the next. Blocks then sort the last buckets on chip.
//!
//! A level takes three launches, and reads the records twice and writes them once. One level serves a
//! million elements, and two serve 360 million. No pass keeps ties in order, so a stable sort's records
//! carry their first places.

mod buckets;
mod pass;
mod plan;

use std::hash::{BuildHasher, Hash, RandomState};
use std::rc::Rc;
use std::sync::LazyLock;

use obsidian_array::{Array, Closures, Delayed, IntoDelayed};
use obsidian_compile::Options;
use obsidian_ir::{ExpId, Result};
use obsidian_lang::fusion::Trace;
use obsidian_lang::{DynPull, Element, Exp, GlobalMut, Grid, Level, Pull, Sequential, Thread, Value};

use super::comparer::Comparer;
use super::ordering::Order;
use super::output::Output;
use super::record::{Format, Record, TIE};
use super::tiles::element;
use super::uninit;
use crate::Knob;
use crate::team::workspace::for_places;
use pass::Share;
use plan::{Classifier, Part, Plan};

/// A part is split into fewer. The last takes the padding of a short tile.
const MAX_BUCKETS: usize = 512;
/// Places have 32 bits, and a tile may reach past the end.
pub(super) const MAX_LEN: usize = u32::MAX as usize - pass::TILE;
/// The blocks of the counting pass for each processor: a few times what it can hold.
const COUNTING_BLOCKS: usize = 8;

/// The records of a level, for the part that has this start. If it is told that ties do not matter, they
/// can be anything.
type Records = Rc<dyn Fn(Exp<u32>, Exp<bool>) -> DynPull<Record>>;

/// Sorts `count` rows of `len` elements, or one row whose length is on the device.
#[track_caller]
pub(super) fn sort_rows<T: Element, O: Output<T::Traced>>(
    xs: Delayed<'_, T>,
    (order, format): (&Order<T::Traced>, Format),
    (count, len): (usize, usize),
) -> Result<O::Arrays> {
    let last_size = buckets::CAPACITY * Knob::BucketFill.of(xs.device()) / 100;
    let mut sizes = bucket_sizes(len, last_size, Knob::SplitWays.of(xs.device()));
    let level = |size| Split { format, total: count * len, size };
    let first = level(sizes.next().unwrap_or(last_size));
    let (mut planes, mut ends) = first.run(xs.clone(), order, Parts::Rows { count, len })?;
    for size in sizes {
        (planes, ends) = level(size).run(planes.delayed(), InPlanes, Parts::Ending(&ends))?;
    }
    buckets::sort::<T, O>(xs, (order, format), len, &mut planes, &ends)
}

/// How many records a bucket should get in each level. All levels split about equally.
fn bucket_sizes(len: usize, last: usize, most_ways: usize) -> impl Iterator<Item = usize> {
    let buckets = len.div_ceil(last).max(1);
    // Parts that come from a sample differ in length, so later levels need ways to spare.
    let levels = if buckets < most_ways { 1 } else { (buckets - 1).ilog(most_ways * 3 / 4) + 1 };
    let ways = (buckets as f64).powf(1.0 / f64::from(levels)).ceil() as usize;
    (0..levels).rev().map(move |below| last * ways.pow(below))
}

/// What a level splits.
#[derive(Clone, Copy)]
enum Parts<'a> {
    Rows {
        count: usize,
        len: usize,
    },
    /// The buckets of the level before, by their ends.
    Ending(&'a Array<u32>),
}

/// One level.
#[derive(Clone, Copy)]
struct Split {
    format: Format,
    total: usize,
    /// A part gets one bucket, and another for each multiple of this that it spans.
    size: usize,
}

impl Split {
    /// The records in their buckets, as [`Planes`], and the end of each bucket.
    #[track_caller]
    fn run<T: Element, C: Closures<Functions: Reader<T::Traced>> + Hash + Copy>(
        self,
        xs: Delayed<'_, T>,
        reader: C,
        parts: Parts<'_>,
    ) -> Result<(Array<u32>, Array<u32>)> {
        // No input can be made to look unlike its sample. The result does not depend on this.
        static SEED: LazyLock<u32> = LazyLock::new(|| RandomState::new().hash_one(()) as u32);

        let (Self { format, total, size }, device) = (self, xs.device());
        let (count, row_len, ends) = match parts {
            Parts::Rows { count, len } => (count, len, &uninit(device, 0)?),
            Parts::Ending(ends) => (ends.len(), 0, ends),
        };
        let (mut plans, mut splitters) = (uninit(device, count)?, uninit(device, total / size + count)?);
        let (mut cursors, seed) =
            (uninit(device, splitters.len())?, device.info().ordinal.map_or(0, |_| *SEED));
        let call = |name, options| {
            let call = xs.clone().call(name, (reader, format)).options(options);
            call.keep_len_on_device().closures(reader)
        };

        let numbers = [row_len as u32, size as u32, seed];
        call("plan_buckets", Options::new().width(plan::WIDTH))
            .arguments((ends, numbers, &mut plans, &mut splitters, &mut cursors))
            .run(|grid, input, reader, parameters| {
                plan_parts(grid, format, reader.records(format, input.xs), parameters)
            })?;

        let tiles = total.div_ceil(count * pass::TILE);
        let blocks = (COUNTING_BLOCKS * device.info().processors).div_ceil(count).min(tiles);
        call("count_buckets", pass::options()).arguments((&plans, &splitters, &mut cursors, blocks)).run(
            |grid, input, reader, parameters| {
                share_parts(grid, format, reader.records(format, input.xs), parameters, &Share::count);
            },
        )?;

        let mut planes = uninit(device, total.next_multiple_of(ALIGNMENT) * format.fields().count())?;
        call("fill_buckets", pass::scatter_options(format))
            .arguments(((&plans, &splitters, &mut cursors, tiles), &mut planes))
            .run(|grid, input, reader, (parameters, out)| {
                let (records, out) = (reader.records(format, input.xs), Planes::new(format, out));
                share_parts(grid, format, records, parameters, &|share, b| share.scatter(b, out));
            })?;
        Ok((planes, cursors))
    }
}

type PlanParams = (DynPull<Exp<u32>>, [Exp<u32>; 3], GlobalMut<Plan>, GlobalMut<Record>, GlobalMut<Exp<u32>>);

/// Has a block plan each part, and set the cursors of its buckets.
fn plan_parts(grid: &mut Grid, format: Format, records: Records, parameters: PlanParams) {
    let (ends, [row_len, size, seed], plans, splitters, cursors) = parameters;
    // SAFETY: the parts follow one another, and so do the stretches of buckets that their ends give.
    #[allow(unsafe_code)]
    let (splitters, cursors) = unsafe { (splitters.unchecked(), cursors.unchecked()) };
    let end_before = |part: Exp<usize>| {
        (element(ends, part - 1) + part.cast::<u32>() * row_len)
            .min(records(0.into(), true.into()).len().cast::<u32>())
    };
    grid.distribute(plans.len(), |b, number| {
        let (start, end) = b.var((end_before(number), end_before(number + 1))).get(b);
        let [first_bucket, next] =
            [(start, number), (end, number + 1)].map(|(place, part)| place / size.max(1) + part.cast::<u32>());
        let buckets = (next - first_bucket).min(MAX_BUCKETS as u32 - 1);
        let part = Part { start, len: end - start, first_bucket, buckets };
        // Any buckets to spare stay empty, at the part's end.
        let owned = (number + 1).eq(plans.len()).select(cursors.len().cast::<u32>(), next) - first_bucket;
        for_places(b, plan::WIDTH, 0.into(), owned, |t, bucket| {
            cursors.store(t, part.bucket(bucket), bucket.lt(buckets).select(start, end));
        });
        let plan = plan::plan(b, (format, records.clone()), part, seed, splitters);
        b.single(|t| plans.store(t, number, plan));
    });
}

type PassParams = (DynPull<Plan>, DynPull<Record>, GlobalMut<Exp<u32>>, Exp<usize>);

/// Has some blocks run `f` on their shares of each part.
fn share_parts(
    grid: &mut Grid,
    format: Format,
    records: Records,
    (plans, splitters, cursors, blocks): PassParams,
    f: &dyn Fn(&Share, &mut obsidian_lang::Block),
) {
    // SAFETY: a plan's buckets have cursors, and a pass uses them by atomics alone.
    #[allow(unsafe_code)]
    let cursors = unsafe { cursors.unchecked() };
    grid.distribute(plans.len() * blocks, |b, block| {
        let (block, blocks) = (block.cast::<u32>(), blocks.cast::<u32>().max(1));
        let plan = b.var(element(plans, (block / blocks).cast())).get(b);
        let classifier = Classifier::new(b, format, plan, splitters);
        f(
            &Share {
                format,
                records: records.clone(),
                plan,
                classifier,
                turn: (block % blocks, blocks),
                cursors,
            },
            b,
        );
    });
}

/// Each plane begins a line of the cache.
const ALIGNMENT: usize = 32;

/// Records in global memory: one field of them all, and then the next.
#[derive(Clone, Copy)]
struct Planes {
    format: Format,
    words: GlobalMut<Exp<u32>>,
}

impl Planes {
    fn new(format: Format, words: GlobalMut<Exp<u32>>) -> Self {
        // SAFETY: both passes find the same bucket for a record, so the cursors give each a place of its
        // own. Afterwards only the block that has a bucket touches it.
        #[allow(unsafe_code)]
        Self { format, words: unsafe { words.unchecked() } }
    }

    fn store(self, t: &mut Thread, field: usize, place: Exp<u32>, word: Exp<u32>) {
        self.words.store(t, plane_start(self.format, self.words.len(), field) + place.cast::<usize>(), word);
    }

    fn load(self, t: &mut Thread, place: Exp<usize>) -> Record {
        self.format
            .record(|field| self.words.load(t, plane_start(self.format, self.words.len(), field) + place))
    }
}

fn plane_start(format: Format, words: Exp<usize>, field: usize) -> Exp<usize> {
    words / format.fields().count() * format.fields().filter(|&other| other < field).count()
}

/// How a level gets records from its input.
trait Reader<T> {
    fn records(self, format: Format, xs: DynPull<T>) -> Records;
}

impl<T: Value> Reader<T> for Comparer<T> {
    fn records(self, format: Format, xs: DynPull<T>) -> Records {
        let ranks = self.ranks.expect("an order with a format has ranks");
        // The parts of the first level are the rows, and a place counts from the start of its row.
        Rc::new(move |start, _| {
            let ranks = ranks.clone();
            xs.enumerate().map(move |(place, x)| ranks.record(format, place.cast::<u32>() - start, x))
        })
    }
}

/// The reader of what an earlier level has written.
#[derive(Clone, Copy, Hash)]
struct InPlanes;

impl Reader<Exp<u32>> for InPlanes {
    fn records(self, format: Format, words: DynPull<Exp<u32>>) -> Records {
        let len = words.len() / format.fields().count();
        Rc::new(move |_, needs_ties| {
            // The first plane is in the cache already, so reading it again saves the traffic of another.
            let start = |field| needs_ties.or(field != TIE).select(plane_start(format, words.len(), field), 0);
            let planes = format.fields().map(|field| (field, words.skip(start(field)).padded(len, 0)));
            planes.fold(Pull::repeat_n(Record::zeroed(), len), |records, (field, plane)| {
                records.zip_with(plane, move |mut record, word| {
                    record[field] = word;
                    record
                })
            })
        })
    }
}

impl Closures for InPlanes {
    type Functions = Self;

    fn traces(&self, _: &mut impl FnMut(&Trace)) {}

    fn bind(&self, _: &mut dyn Iterator<Item = ExpId>) -> Self {
        Self
    }
}
