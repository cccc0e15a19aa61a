//! What a block does with one tile of segments.
//!
//! Each thread scans a run of neighbours, with a word whose bits say where segments begin. Only the
//! runs' totals go through the block's scan.

use obsidian_lang::{Block, DynPull, Exp, Level, Pull, Push, Sequential, Thread, Value};

use super::cuts::{Cut, Path};
use crate::parts::check_end;
use crate::parts::reduction::restarting;
use crate::parts::strategy::RUNS;
use crate::team::reduce::Reducer;
use crate::team::scan::{Kind, Scanner};
use crate::whole::partition_point;

type Index = Exp<usize>;

/// One step of a [`Path`].
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub(super) path: Path,
    pub(super) offsets: DynPull<Index>,
    /// The index of its first element.
    pub(super) start: Index,
    /// The segments `first.0..next.0` end on this step.
    pub(super) first: Cut,
    pub(super) next: Cut,
}

impl Tile {
    /// Also checks, on the first step, that the offsets end within `len`.
    pub(super) fn new(
        b: &mut Block,
        path: Path,
        (cuts, offsets): (DynPull<Cut>, DynPull<Index>),
        (step, len): (Index, Index),
    ) -> Self {
        b.when(step.eq(0), |b| b.single(|t| check_end(t, offsets, len)));
        let [first, next] = b.var([cuts.at(step), cuts.at(step + 1)]).get(b);
        let tile = (step - path.crowd_of(first.0).min(step)).min(obsidian_ir::MAX_LEN as usize / path.size);
        Self { path, offsets, start: tile * path.size, first, next }
    }

    pub(super) fn run_len(self) -> usize {
        self.path.size / RUNS
    }

    /// The tile's elements, each after its index in `xs`.
    pub(super) fn lifted<T: Value, V: Value>(
        self,
        xs: DynPull<T>,
        lift: std::rc::Rc<dyn Fn(Index, T) -> V>,
    ) -> Pull<V> {
        let own = xs.skip(self.start).padded(self.path.size, T::zeroed());
        own.enumerate().map(move |(i, x)| lift(self.start + i, x))
    }

    /// Where an index falls in the tile, from 0 to its size.
    pub(super) fn local(self, index: Index) -> Index {
        (index - index.min(self.start)).min(self.path.size)
    }

    /// The tile's value for the element before `end`. For one outside the tile, it means nothing.
    pub(super) fn before<V: Value>(self, values: Pull<V>, end: Index) -> V {
        values.at((end - self.start - 1) % self.path.size)
    }

    /// Whether there are more segments than a block goes through. Then most are empty.
    pub(super) fn is_crowded(self) -> Exp<bool> {
        if self.path.has_crowds { false.into() } else { (self.next.0 - self.first.0).gt(self.path.crowd()) }
    }

    /// The offset at an index, or the last one.
    pub(super) fn offset(self, index: Index) -> Index {
        self.offsets.skip(index.min(self.offsets.len() - 1)).padded(1, 0).first()
    }

    /// Runs `f` on the number, the beginning and the end of each segment that ends on this step.
    pub(super) fn for_segments(self, b: &mut Block, f: &dyn Fn(&mut Thread, Index, Index, Index)) {
        // So many loads of each thread are in flight together.
        const ROUND: usize = 4 * RUNS;
        let count = self.next.0 - self.first.0;
        b.for_range(count.div_ceil(ROUND), |b, round| {
            let (first, left) = b.var((self.first.0 + round * ROUND, count - round * ROUND)).get(b);
            let [begins, ends] =
                [first, first + 1].map(|first| self.offsets.skip(first).take(left).padded(ROUND, 0));
            b.for_each(ROUND, |t, i| t.when(i.lt(left), |t| f(t, first + i, begins.at(i), ends.at(i))));
        });
    }

    /// Runs `f` on the beginning and the number of each segment but the first that has elements in the
    /// tile. It may run on one again, and on others.
    pub(super) fn for_beginnings(self, b: &mut Block, f: &dyn Fn(&mut Thread, Index, Index)) {
        let by_elements = |b: &mut Block| {
            b.for_range(self.run_len(), |b, round| {
                b.for_each(RUNS, |t, i| {
                    let segment = self.segment_of(t, self.start + round * RUNS + i);
                    f(t, self.offset(segment), segment);
                })
            })
        };
        let by_segments = |b: &mut Block| self.for_segments(b, &|t, segment, _, end| f(t, end, segment + 1));
        b.when_else(self.is_crowded(), by_elements, by_segments);
    }

    /// The segment of an element that has one, by a search.
    fn segment_of(self, t: &mut Thread, index: Index) -> Index {
        partition_point(t, self.first.0, self.next.0, &|_, segment| self.offset(segment + 1).le(index))
    }

    /// The elements, counted within the tile, that the segments of this step and the next one cover.
    pub(super) fn covered(self) -> [Index; 2] {
        [self.first.1, self.offset(self.next.0 + 1)].map(|index| self.local(index))
    }

    /// A word for each run, with a bit for each element that is not combined with the one before it.
    pub(super) fn heads(self, b: &mut Block) -> Pull<Exp<u32>> {
        let (run, size) = (self.run_len(), self.path.size);
        let [low, high] = b.var(self.covered()).get(b).map(|bound| bound.min(size));
        let low = low + self.first.1.ge(self.start).cast::<usize>();
        let below = move |bound: Index, word: Index| {
            ((Exp::from(1u64) << (bound - bound.min(word * run)).min(run)) - 1).cast::<u32>()
        };
        let words = b.shared(
            Pull::range(RUNS)
                .map(move |word| below(low, word) | (below(size.into(), word) & !below(high, word))),
        );
        self.for_beginnings(b, &|t, index, _| {
            let i = index - self.start;
            t.when(i.lt(size), |t| _ = words.fetch_or(t, i % size / run, Exp::from(1u32) << (i % run)));
        });
        words.snapshot(b)
    }

    /// Scans the tile's elements, but for what comes before each run.
    pub(super) fn scan<V: Value>(self, b: &mut Block, xs: Pull<V>, reducer: &Reducer<V>) -> Scanned<V> {
        // Computed first, so that its loads are in flight while the offsets are read.
        let (xs, run) = (b.compute(xs), self.run_len());
        let heads = self.heads(b);
        let f = reducer.in_order.clone();
        let within: Push<Block, V> = xs.chunks_exact(run).zip(heads).per_thread(|t, (xs, word)| {
            t.scan_from(xs.enumerate(), V::zeroed(), |before, (i, x)| {
                (i.eq(0) | (word & Exp::from(1u32) << i).ne(0)).select(x, f(before, x))
            })
        });
        let within = b.compute(within);
        let totals = heads.map(|word| word.ne(0)).zip(within.skip(run - 1).step_by(run));
        Scanned { heads, within, totals, reducer: reducer.clone() }
    }
}

/// A tile whose runs are each scanned.
pub(super) struct Scanned<V> {
    heads: Pull<Exp<u32>>,
    within: Pull<V>,
    totals: Pull<(Exp<bool>, V)>,
    reducer: Reducer<V>,
}

impl<V: Value> Scanned<V> {
    /// The scan of the whole tile. `carry` is what earlier tiles give its first element, if anything.
    pub(super) fn finish(self, b: &mut Block, carry: impl FnOnce(&mut Block) -> (Exp<bool>, V)) -> Pull<V> {
        let Self { heads, within, totals, reducer } = self;
        let (mut carry, mut has_carry) = (Some(carry), Exp::from(false));
        let scanner = Scanner::new(restarting(&reducer).in_order, RUNS.into());
        let befores = scanner.scan(b, totals, Kind::Exclusive, &mut |b| {
            let (exists, value) = carry.take().map_or((false.into(), V::zeroed()), |carry| carry(b));
            has_carry = exists;
            (exists, (true.into(), value))
        });
        let run = within.len() / RUNS;
        // For each run: what comes before it, and how many of its elements that reaches.
        let befores = b.compute(befores.zip(heads).enumerate().map(move |(number, ((_, before), word))| {
            (before, (number.ne(0) | has_carry).select(word.trailing_zeros(), 0))
        }));
        within.enumerate().map(move |(i, x)| {
            let (before, reach) = befores.at(i / run);
            (i % run).cast::<u32>().lt(reach).select((reducer.in_order)(before, x), x)
        })
    }
}
