//! Combines the values that fall in each bin, by integer atomics. Those commute exactly, so a result
//! does not depend on the order in which threads run.

mod exact;
mod groups;

use std::any::TypeId;
use std::marker::PhantomData;

use obsidian_array::{Array, Delayed, DeviceExt, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{
    AtomicInteger, Element, Exp, GlobalMut, Length, Level, Mutable, Number, Pull, Sequential, Thread,
};

pub use groups::Groups;

use super::bins::Bins;
use super::shares::Shares;

/// Up to this many cells, each block first combines its share in shared memory.
const SHARED_CELLS: usize = 4096;

/// How values of type `V` go into the cells of a bin, which start as 0.
pub(super) trait Accumulator<V: Element>: 'static {
    type Cell: AtomicInteger;
    const CELLS: usize = 1;

    /// Each cell of its bin that a value changes, and the operand for that.
    fn parts(value: V::Traced) -> Vec<(Exp<usize>, Exp<Self::Cell>)>;

    fn merge(
        t: &mut Thread,
        cells: Mutable<Exp<Self::Cell>, impl Length>,
        at: Exp<usize>,
        part: Exp<Self::Cell>,
    ) {
        _ = cells.fetch_add(t, at, part);
    }
}

/// The wrapping sum, in a cell of type `C`.
pub(super) struct Sum<C>(PhantomData<C>);

impl<V: Number, C: AtomicInteger> Accumulator<V> for Sum<C> {
    type Cell = C;

    fn parts(value: Exp<V>) -> Vec<(Exp<usize>, Exp<C>)> {
        vec![(0.into(), value.cast())]
    }
}

/// The greatest of unsigned integers, in a cell of type `C`.
pub(super) struct Greatest<C>(PhantomData<C>);

impl<V: Number, C: AtomicInteger> Accumulator<V> for Greatest<C> {
    type Cell = C;

    fn parts(value: Exp<V>) -> Vec<(Exp<usize>, Exp<C>)> {
        vec![(0.into(), value.cast())]
    }

    fn merge(t: &mut Thread, cells: Mutable<Exp<C>, impl Length>, at: Exp<usize>, part: Exp<C>) {
        _ = cells.fetch_max(t, at, part);
    }
}

/// The sum of each bin's values. Integers wrap, and floats are rounded once.
#[track_caller]
pub(super) fn sums<K: Number, V: Number>(pairs: Delayed<'_, (K, V)>, bins: impl Bins<K>) -> Result<Array<V>> {
    if V::IS_FLOAT {
        exact::sums(pairs, bins)
    } else if size_of::<V>() <= size_of::<u32>() {
        cells::<Sum<u32>, _, _, _>(pairs, bins)?.cast().eval()
    } else {
        cells::<Sum<u64>, _, _, _>(pairs, bins)?.cast().eval()
    }
}

/// The cells of every bin, one bin after another.
#[track_caller]
pub(super) fn cells<A: Accumulator<V>, K: Number, V: Element, B: Bins<K>>(
    pairs: Delayed<'_, (K, V)>,
    bins: B,
) -> Result<Array<A::Cell>> {
    let mut cells = pairs.device().zeros(bins.len().saturating_mul(A::CELLS))?;
    let is_shared = cells.capacity() <= SHARED_CELLS;
    let (shares, blocks) = Shares::new(&pairs, 0);
    let call = pairs.call("accumulate", (TypeId::of::<A>(), bins.variant(), shares, is_shared));
    call.options(shares.options()).keep_len_on_device().arguments((bins.argument(), blocks, &mut cells)).run(
        |grid, input, (), (traced, blocks, cells): (B::Traced, Exp<usize>, GlobalMut<Exp<A::Cell>>)| {
            grid.distribute(blocks, |b, block| {
                let own = is_shared.then(|| b.shared(Pull::repeat_n(Exp::from(A::Cell::ZERO), SHARED_CELLS)));
                let merge = |t: &mut Thread, at: Exp<usize>, part| match own {
                    Some(own) => A::merge(t, own, at % SHARED_CELLS, part),
                    None => A::merge(t, cells, at, part),
                };
                shares.for_each(b, input.xs, (block, blocks), |t, (key, value)| {
                    bins.find(t, traced, key, |t, bin| {
                        for (cell, part) in A::parts(value) {
                            t.when(part.ne(A::Cell::ZERO), |t| merge(t, bin * A::CELLS + cell, part));
                        }
                    });
                });
                if let Some(own) = own {
                    b.for_each(SHARED_CELLS, |t, at| {
                        let part = own.load(t, at);
                        t.when(at.lt(cells.len()) & part.ne(A::Cell::ZERO), |t| A::merge(t, cells, at, part));
                    });
                }
            });
        },
    )?;
    Ok(cells)
}
