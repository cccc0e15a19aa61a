//! Bins between the neighbours of an array of edges.

use std::panic::Location;

use obsidian_array::{Arguments, Array, Delayed};
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::{DynPull, Exp, Level, Number, Sequential, Thread};

use super::Bins;
use crate::whole::search::{Side, position};

/// At least two edges. If any decrease, whatever is computed from them is unreadable.
pub(in crate::whole) struct Edges<K>(Array<K>);

impl<K: Number> Edges<K> {
    #[track_caller]
    pub(in crate::whole) fn new(edges: Delayed<'_, K>) -> Result<Self> {
        let len = edges.try_len()?;
        if len < 2 {
            let error =
                Error::new(ErrorKind::Argument, format!("a histogram needs at least 2 edges, not {len}"));
            return Err(error
                .at(Location::caller())
                .help("give each bin's start, and then the last one's end"));
        }
        let checked = edges.call("check_edges", ()).blame_caller().run(|grid, input, (), ()| {
            let in_order = input.xs.zip_with(input.xs.skip(1), |edge, next| edge.le(next));
            grid.for_each(in_order.len(), |t, i| {
                let message = "the edges of a histogram must not decrease or be NaN: see edges {} and {}";
                t.assert_showing(in_order.at(i), message, [i, i + 1]);
            });
            input.xs
        });
        checked.map(Self)
    }
}

impl<K: Number> Bins<K> for &Edges<K> {
    type Traced = DynPull<Exp<K>>;

    fn argument<'a>(self) -> impl Arguments<'a, Self::Traced>
    where
        Self: 'a,
    {
        &self.0
    }

    fn len(self) -> usize {
        self.0.capacity() - 1
    }

    /// Whether a `u32` can count the edges.
    fn variant(self) -> bool {
        u32::try_from(self.0.capacity()).is_ok()
    }

    fn traced_len(edges: Self::Traced) -> Exp<usize> {
        edges.skip(1).len()
    }

    fn find(self, t: &mut Thread, edges: Self::Traced, key: Exp<K>, f: impl Fn(&mut Thread, Exp<usize>)) {
        // Below the first edge, this wraps.
        let bin = position(t, edges, self.variant(), key, Side::Right) - 1;
        t.when(bin.lt(Self::traced_len(edges)), |t| f(t, bin));
    }
}
