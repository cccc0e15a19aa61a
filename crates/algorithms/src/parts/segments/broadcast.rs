//! Takes a value for each segment to each of its elements.

use obsidian_array::{Array, Binary, IntoView, Mapped};
use obsidian_compile::Options;
use obsidian_ir::Result;
use obsidian_lang::{Block, DynPull, Element, Exp, IntoValue, Level, Pull, Sequential, Thread, Value};

use super::Segments;
use super::cuts::{Cut, Path};
use super::tile::Tile;
use crate::parts::methods::Split;
use crate::parts::softmax::{Widened, moments, share};
use crate::parts::strategy::{RUNS, SPREAD_RUN};
use crate::parts::{Undeclared, one_for_each};
use crate::team::Collectives;

impl<'a, T: Element> Segments<'a, T> {
    /// Applies `f` to each element and its segment's value, of which `values` has one for each segment.
    /// An element outside every segment gives zeros.
    #[track_caller]
    pub fn broadcast_with<U: Element, R: IntoValue>(
        self,
        values: impl IntoView<'a, Element = U>,
        f: impl FnOnce(T::Traced, U::Traced) -> R,
    ) -> Result<Array<Mapped<R>>> {
        let ((xs, offsets), values, f) = (self.parts()?, values.into_view()?, Binary::new(f)?);
        one_for_each(values.len(), offsets.len() - 1, "segments")?;
        let path = Path { size: RUNS * SPREAD_RUN, has_crowds: false };
        let cuts = path.cuts(xs.device(), xs.capacity(), offsets)?;
        let call = xs
            .call("broadcast_to_segments", (path, offsets))
            .blame_caller()
            .options(Options::new().width(RUNS))
            .closures(&f);
        type Parameters<V> = (DynPull<V>, DynPull<Cut>, Undeclared);
        let call = call.arguments((values, &cuts, offsets));
        call.run_elementwise((), |_, input, f, (values, cuts, parameter): Parameters<U::Traced>| {
            let offsets = offsets.declare(parameter);
            let results = Pull::range(cuts.len() - 1).per_block(|b, step| {
                let tile = Tile::new(b, path, (cuts, offsets), (step, input.xs.len()));
                let xs = b.compute(tile.lifted(input.xs, std::rc::Rc::new(|_, x| x)));
                let ([low, high], f) = (b.var(tile.covered()).get(b), f.clone());
                let (own, values) = (segments(b, tile), values.padded(offsets.len(), U::Traced::zeroed()));
                xs.zip(own).enumerate().map(move |(i, (x, segment))| {
                    (i.ge(low) & i.lt(high)).select(f(x, values.at(segment)), R::Value::zeroed())
                })
            });
            results.take(input.capacity)
        })
    }
}

/// The segment of each element of the tile that has one.
fn segments(b: &mut Block, tile: Tile) -> Pull<Exp<usize>> {
    let size = tile.path.size;
    let beginning = b.shared(Pull::repeat_n(0u32, size));
    let mark = |t: &mut Thread, index: Exp<usize>, segment: Exp<usize>| {
        let (i, later) = (index - tile.start, segment - tile.first.0);
        t.assert(later.le(u32::MAX as usize), "2^32 segments or more end within one tile");
        t.when(i.lt(size), |t| _ = beginning.fetch_max(t, i % size, later.cast::<u32>()));
    };
    tile.for_beginnings(b, &mark);
    let beginning = beginning.snapshot(b);
    b.scan(beginning, |x, y| x.max(y)).map(move |later| tile.first.0 + later.cast::<usize>())
}

impl<T: Widened> Segments<'_, T> {
    /// Like [`Rows::softmax`](crate::Rows::softmax). An element outside every segment gives 0.
    #[track_caller]
    pub fn softmax(self) -> Result<Array<T>> {
        let scales = self.clone().reduce_by(moments::<T>())?;
        self.broadcast_with(&scales, share::<T>)
    }
}
