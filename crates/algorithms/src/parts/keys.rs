//! Parts that are runs of equal keys.

use std::rc::Rc;

use obsidian_array::{Array, Binary, Counted, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{DynPull, Element, Exp, Integer, Level, Prefix, Sequential, Thread, Value};

use super::Offset;
use super::reduction::restarting;
use crate::Traced;
use crate::team::reduce::Reducer;
use crate::whole::{Tiling, heads, partition_point, scan_on_grid};

/// Algorithms on the runs of equal neighbours in an array of keys. None waits, unless the keys and the
/// values have different lengths on the device.
///
/// ```
/// # use obsidian_gpu::prelude::*;
/// # let gpu = Device::auto()?;
/// let (keys, values) = (gpu.upload(&[0u32, 0, 2, 2, 2])?, gpu.upload(&[1, 2, 3, 4, 5])?);
/// let (distinct, sums) = keys.reduce_by_key(&values, |a, b| a + b)?;
/// assert_eq!((distinct.to_vec()?, sums.to_vec()?), (vec![0, 2], vec![3, 12]));
/// assert_eq!(keys.scan_by_key(&values, |a, b| a + b)?.to_vec()?, [1, 3, 3, 7, 12]);
/// assert_eq!(keys.offsets::<u32>(4)?.to_vec()?, [0, 2, 2, 5, 5]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
pub trait ByKey<'a>: IntoDelayed<'a> {
    /// The key of each run, and its values combined by `f`, which must be associative and need not
    /// commute. It is one launch, and the number of runs stays on the device.
    #[track_caller]
    fn reduce_by_key<V: Element>(
        self,
        values: impl IntoDelayed<'a, Element = V>,
        f: impl FnOnce(Traced<V>, Traced<V>) -> Traced<V>,
    ) -> Result<(Array<Self::Element>, Array<V>)> {
        let (pairs, f) = (self.zip(values), Binary::new(f)?);
        match u32::try_from(pairs.capacity()) {
            Ok(_) => reduce::<u32, _, _>(pairs, &f),
            Err(_) => reduce::<usize, _, _>(pairs, &f),
        }
    }

    /// The running reductions of the values by `f`, which start afresh with each run. It is one launch.
    #[track_caller]
    fn scan_by_key<V: Element>(
        self,
        values: impl IntoDelayed<'a, Element = V>,
        f: impl FnOnce(Traced<V>, Traced<V>) -> Traced<V>,
    ) -> Result<Array<V>> {
        let (pairs, f) = (self.zip(values), Binary::new(f)?);
        let tiling = Tiling::new::<(bool, V)>(&pairs);
        let call = pairs.call("scan_by_key", tiling).options(tiling.options()).closures(&f);
        call.run_elementwise((), |_, input, f, ()| {
            scan_on_grid(input.map(flagged), tiling, None, restarting(&Reducer::new(f))).map(|(_, x)| x)
        })
    }

    /// The `count + 1` offsets of the [`segments`](crate::Parts::segments) whose keys are `0..count`.
    /// Keys that decrease or lie outside those fail the launch.
    #[track_caller]
    fn offsets<O: Offset>(self, count: usize) -> Result<Array<O>>
    where
        Self::Element: Integer,
    {
        offsets(self.cast::<usize>(), count)
    }
}

impl<'a, X: IntoDelayed<'a>> ByKey<'a> for X {}

/// Each value, after whether it begins a run.
fn flagged<K: Value, V: Value>(pairs: DynPull<(K, V)>) -> DynPull<(Exp<bool>, V)> {
    heads(pairs, |(x, _), (y, _)| x.equals(y)).map(|(is_head, (_, value))| (is_head, value))
}

/// A scan that also counts the runs, in an `I`. The last element of each run writes its result.
#[track_caller]
#[allow(unsafe_code)]
fn reduce<I: Integer, K: Element, V: Element>(
    pairs: obsidian_array::Delayed<'_, (K, V)>,
    f: &Binary<V::Traced, V::Traced, V::Traced>,
) -> Result<(Array<K>, Array<V>)> {
    let tiling = Tiling::new::<(I, V)>(&pairs);
    let call = pairs.call("reduce_by_key", (tiling, size_of::<I>())).options(tiling.options());
    let (keys, values): (Counted<K>, Counted<V>) =
        call.keep_len_on_device().closures(f).run(|grid, input, f, ()| {
            // SAFETY: the runs are numbered from 0, and each has one last element. So has the array, if any.
            let (keys, values) = unsafe {
                (Prefix::new_unchecked(grid, input.capacity), Prefix::new_unchecked(grid, input.capacity))
            };
            let finish = move |t: &mut Thread, count: Exp<usize>| {
                keys.2.write(t, 0, count);
                values.2.write(t, 0, count);
            };
            let (len, key) = (input.xs.len(), input.xs.map(|(key, _)| key));
            let ends = key.zip(key.skip(1).padded(len, K::Traced::zeroed())).enumerate();
            let ends = ends.map(move |(i, (key, next))| ((i + 1).eq(len) | !key.equals(next), key));
            // One element more, so that even an empty array has a thread to write its length.
            let ends = ends.padded(input.capacity + 1, (false, K::Traced::zeroed()));
            let mut counted = input.map(|pairs| flagged(pairs).map(|(is_head, x)| (is_head.cast::<I>(), x)));
            counted.capacity = input.capacity.max(1);
            let join = move |x: (Exp<I>, V::Traced), y: (Exp<I>, V::Traced)| {
                (x.0 + y.0, y.0.eq(I::ZERO).select(f(x.1, y.1), y.1))
            };
            scan_on_grid(counted, tiling, None, Reducer::new(Rc::new(join))).for_each(
                grid,
                move |t, i, (runs, x)| {
                    let ((is_last, key), runs) = (ends.at(i), runs.cast::<usize>());
                    t.when(is_last, |t| {
                        keys.1.write(t, runs - 1, key);
                        values.1.write(t, runs - 1, x);
                    });
                    t.when((i + 1).eq(len.max(1)), |t| finish(t, runs));
                },
            );
            (keys.0, values.0)
        })?;
    keys.into_arrays(values)
}

/// Each thread searches for one offset, and checks a share of the keys.
#[track_caller]
#[allow(unsafe_code)]
fn offsets<O: Offset>(keys: obsidian_array::Delayed<'_, usize>, count: usize) -> Result<Array<O>> {
    let call =
        keys.call("offsets_of_keys", ()).blame_caller().keep_len_on_device().arguments(count.saturating_add(1));
    call.run(|grid, input, (), offsets: Exp<usize>| {
        let (keys, count) = (input.xs, offsets - 1);
        // SAFETY: one item writes each offset.
        let (result, out) = unsafe { obsidian_lang::Unchecked::new(grid, offsets) };
        let pairs = keys.zip(keys.skip(1).padded(keys.len(), usize::MAX));
        grid.for_each(input.capacity.max(offsets), |t, i| {
            t.when(i.lt(keys.len()), |t| {
                let (key, next) = pairs.at(i);
                t.assert_showing(key.lt(count), "a key must lie in `0..count`, but key {} is {}", [i, key]);
                let message = "keys must not decrease: see keys {} and {}";
                t.assert_showing(key.le(next) | key.ge(count), message, [i, i + 1]);
            });
            t.when(i.lt(offsets), |t| {
                let offset = partition_point(t, 0.into(), keys.len(), &|_, middle| keys.at(middle).lt(i));
                let fits = offset.cast::<O>().cast::<usize>().eq(offset);
                t.assert_showing(fits, "an offset does not fit its type: it is {}", [offset]);
                out.write(t, i, offset.cast::<O>());
            });
        });
        result
    })
}
