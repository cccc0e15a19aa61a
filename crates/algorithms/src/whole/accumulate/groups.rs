//! Sums of several columns for each group, in one reading of the rows.

use std::marker::PhantomData;

use obsidian_array::{Array, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{AtomicInteger, Exp, Integer};

use super::{Accumulator, cells};
use crate::whole::bins::Numbered;

/// SQL's `GROUP BY`, for rows that each have the number of their group and `N` integers.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let (shop, price) = (gpu.upload(&[1u32, 0, 1, 7])?, gpu.upload(&[10u32, 20, 30, 40])?);
/// let totals = shop.zip_with(&price, |shop, price| (shop, [Exp::from(1), price])).group_sums(3)?;
/// assert_eq!(totals.to_vec()?, [[1, 20], [2, 40], [0, 0]]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait Groups<'a, K: Integer, V: AtomicInteger, const N: usize>:
    IntoDelayed<'a, Element = (K, [V; N])>
{
    /// The wrapping sum of each column, for each of the groups `0..count`. The rows need no order. One
    /// with any other number is left out, which is how a filter fuses in.
    #[track_caller]
    fn group_sums(self, count: usize) -> Result<Array<[V; N]>> {
        let rows = self.map(|(group, values)| (group.cast::<usize>(), values));
        let sums = cells::<Columns<V>, usize, [V; N], _>(rows, Numbered(count))?;
        sums.delayed().call("group_sums", ()).run(|_, sums, (), ()| sums.xs.array_chunks::<N>())
    }
}

impl<'a, K: Integer, V: AtomicInteger, const N: usize, X: IntoDelayed<'a, Element = (K, [V; N])>>
    Groups<'a, K, V, N> for X
{
}

/// A cell for each column.
struct Columns<V>(PhantomData<V>);

impl<V: AtomicInteger, const N: usize> Accumulator<[V; N]> for Columns<V> {
    type Cell = V;
    const CELLS: usize = N;

    fn parts(values: [Exp<V>; N]) -> Vec<(Exp<usize>, Exp<V>)> {
        values.into_iter().enumerate().map(|(column, value)| (column.into(), value)).collect()
    }
}
