//! Makes any number of elements from each. A scan finds where each one's results end, and the blocks
//! share the results out evenly, however many come from one element.

use obsidian_array::{Array, Binary, Delayed, IntoDelayed, Mapped};
use obsidian_compile::Options;
use obsidian_ir::Result;
use obsidian_lang::{Block, Element, Exp, IntoValue, Level, Prefix, Pull, Sequential, Thread, Value};

use crate::order::element;
use crate::team::workspace::for_places;
use crate::whole::partition_point;
use crate::{Collectives, Scans, Traced};

/// The results that a block makes.
const TILE: usize = 2048;
const WIDTH: usize = 256;
/// A tile whose sources are more than this, and so mostly empty, searches among them instead.
const MAX_MARKS: usize = 16 * TILE;

/// The opposite of a filter, for an array, a view or a delayed expression.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let x = gpu.upload(&[2usize, 0, 3])?;
/// assert_eq!(x.flat_map(10, |x| x, |x, k| 10 * x + k)?.to_vec()?, [20, 21, 30, 31, 32]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Expansions<'a>: IntoDelayed<'a> {
    /// For each element `x` in order, `f(x, k)` for each `k` below `count(x)`. It is two launches.
    ///
    /// The result's length stays on the device, so it does not wait. More than `capacity` results fail
    /// the launch.
    #[track_caller]
    fn flat_map<R: IntoValue>(
        self,
        capacity: usize,
        count: impl FnOnce(Traced<Self::Element>) -> Exp<usize>,
        f: impl FnOnce(Traced<Self::Element>, Exp<usize>) -> R,
    ) -> Result<Array<Mapped<R>>> {
        // A sum that wrapped could pass for one that fits.
        let ends = self.map(|x| (x, count(x))).scan(|(_, a), (x, b)| (x, a + b.min(!a)))?;
        expand(ends.delayed(), capacity, Binary::new(f)?)
    }
}

impl<'a, X: IntoDelayed<'a>> Expansions<'a> for X {}

#[track_caller]
#[allow(unsafe_code)]
fn expand<T: Element, R: Value>(
    ends: Delayed<'_, (T, usize)>,
    capacity: usize,
    f: Binary<T::Traced, Exp<usize>, R>,
) -> Result<Array<R::Host>> {
    let options = Options::new().width(WIDTH);
    let call = ends.call("flat_map", ()).options(options).blame_caller().keep_len_on_device().closures(&f);
    let counted = call.arguments(capacity).run(|grid, input, f, capacity: Exp<usize>| {
        // SAFETY: the tiles write each index below `len`, which the first one writes.
        let (prefix, out, out_len) = unsafe { Prefix::new_unchecked(grid, capacity) };
        let sources = input.xs.len();
        let source = move |i| element(input.xs, i);
        // Before the first, the index wraps and finds a zero.
        let begin = move |i: Exp<usize>| source(i - 1).1;
        let source_of = |t: &mut Thread, [first, last]: [Exp<usize>; 2], index: Exp<usize>| {
            partition_point(t, first, last, &|_, i| source(i).1.le(index))
        };
        grid.distribute(capacity.max(1).div_ceil(TILE), |b, tile| {
            let (total, start) = (b.var(begin(sources)).get(b), tile * TILE);
            let len = total.min(capacity);
            b.when(tile.eq(0), |b| {
                let overflows = total.gt(i64::MAX as usize);
                b.assert(!overflows, "the counts of `flat_map` overflow: one may be negative");
                let message = "`flat_map` makes {} elements, more than its capacity of {}";
                b.assert_showing(total.le(capacity) | overflows, message, [total, capacity]);
                b.single(|t| out_len.write(t, 0, len));
            });
            b.when(start.lt(len), |b| {
                let bounds =
                    Pull::range(2).per_thread(|t, end| source_of(t, [0.into(), sources], start + end * TILE));
                let bounds = b.compute(bounds);
                let [first, last] = b.var([bounds.first(), bounds.last()]).get(b);
                let write = |b: &mut Block, source_at: &dyn Fn(&mut Thread, Exp<usize>) -> Exp<usize>| {
                    b.for_each(TILE, |t, place| {
                        let index = start + place;
                        t.when(index.lt(len), |t| {
                            let i = source_at(t, place);
                            out.write(t, index, f(source(i).0, index - begin(i)));
                        });
                    });
                };
                // Each source marks the place where it begins, and a running maximum fills the rest.
                let by_marks = |b: &mut Block| {
                    let marks = b.shared(Pull::repeat_n(0u32, TILE));
                    for_places(b, WIDTH, 1.into(), (last - first).cast::<u32>() + 1, |t, later| {
                        let place = begin(first + later.cast::<usize>()) - start;
                        t.when(place.lt(TILE), |t| _ = marks.fetch_max(t, place % TILE, later));
                    });
                    let marks = marks.snapshot(b);
                    let laters = b.scan(marks, Exp::max);
                    write(b, &|_, place| first + laters.at(place).cast::<usize>());
                };
                let by_searches =
                    |b: &mut Block| write(b, &|t, place| source_of(t, [first, last], start + place));
                b.when_else((last - first).le(MAX_MARKS), by_marks, by_searches);
            });
        });
        prefix
    })?;
    counted.into_array()
}
