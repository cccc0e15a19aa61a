//! Picks the way to sort rows and segments. A short row is one tile, and a long one is split into buckets
//! if its keys have ranks. Otherwise tiles are sorted, and then merged.

use std::panic::Location;

use obsidian_array::{Array, Delayed, DeviceExt, IntoDelayed, IntoViewMut, ViewMut};
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::{DynPull, Element, Exp, Pull, Value};

use super::block::sort_tiles;
use super::merge::{merge_pass, passes};
use super::ordering::Order;
use super::output::{Both, Elements, Fields, Indices, Output};
use super::segments::Lists;
use super::tiles::{Tiles, element, tile_len};
use super::{split, top, uninit};
use crate::Offset;
use crate::parts::Offsets;

/// A row of up to this many tiles takes fewer passes and launches to merge than to split.
const MAX_MERGED_TILES: usize = 4;

/// The parts of an array that are each sorted alone.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Whole,
    Rows { count: usize, len: usize },
    Segments(Offsets<'a>),
}

/// Elements, and their parts.
pub struct Job<'a, T> {
    pub(super) xs: Delayed<'a, T>,
    pub(super) shape: Shape<'a>,
}

impl<'a, T: Element> Job<'a, T> {
    /// The number of rows and their length, if the host knows them.
    fn rows(&self) -> Option<(usize, usize)> {
        match self.shape {
            Shape::Whole if !self.xs.has_len_on_device() => {
                Some((self.xs.capacity().min(1), self.xs.capacity().max(1)))
            }
            Shape::Rows { count, len } => Some((count, len)),
            _ => None,
        }
    }

    #[track_caller]
    pub(super) fn sorted(self, order: &Order<T::Traced>) -> Result<Array<T>> {
        match self.directly::<Elements>(order)? {
            Some(sorted) => Ok(sorted),
            None => self.merged::<_, Elements>(order, order),
        }
    }

    #[track_caller]
    pub(super) fn argsort(self, order: &Order<T::Traced>) -> Result<Array<usize>> {
        match self.directly::<Indices>(order)? {
            Some(indices) => Ok(indices),
            None => self.with_indices(order)?.map(|(_, index)| index.cast::<usize>()).eval(),
        }
    }

    /// The sorted elements, each with the index that it had in its part.
    #[track_caller]
    fn with_indices(self, order: &Order<T::Traced>) -> Result<Array<(T, u32)>> {
        let len = self.rows().map_or(self.xs.capacity(), |(_, len)| len);
        if len > 1 << u32::BITS {
            let message = format!("cannot find the order of {len} elements, only of 2^32");
            let error = Error::new(ErrorKind::Argument, message).at(Location::caller());
            return Err(error.help("give `sorted_with` the indices as its values"));
        }
        match self.directly::<Both>(order)? {
            Some(sorted) => Ok(sorted),
            None => self.merged::<_, Both>(order, &order.with()),
        }
    }

    /// The sorted keys, and the values in the same order.
    #[track_caller]
    pub(super) fn sorted_with<V: Element>(
        self,
        order: &Order<T::Traced>,
        values: Delayed<'a, V>,
    ) -> Result<(Array<T>, Array<V>)> {
        let Self { xs, shape } = self;
        if size_of::<V>() <= 2 * size_of::<usize>() {
            let (job, order) = (Job { xs: xs.zip(values), shape }, order.with());
            return match job.directly::<Fields>(&order)? {
                Some(fields) => Ok(fields),
                None => unzip(job.merged::<_, Elements>(&order, &order)?.delayed()),
            };
        }
        // Large values move once.
        let numbered = xs.zip(&values).enumerate().map(|(index, (key, _))| (key, index));
        let pairs = Job { xs: numbered, shape }.sorted(&order.with())?;
        Ok((pairs.map(|(key, _)| key).eval()?, values.gather(pairs.map(|(_, index)| index)).eval()?))
    }

    /// The first `k` of each part, and their indices in it.
    #[track_caller]
    pub(super) fn first(self, order: &Order<T::Traced>, k: usize) -> Result<(Array<T>, Array<usize>)> {
        let (device, line) = (self.xs.device(), Location::caller());
        let refuse = |message| Err(Error::new(ErrorKind::Argument, message).at(line).help("lower `k`"));
        let (count, len) = match self.shape {
            Shape::Whole => (1, self.xs.try_len()?),
            Shape::Rows { count, len } => (count, len),
            Shape::Segments(offsets) => {
                if (offsets.len() - 1).checked_mul(k).is_none_or(|all| all as u64 > obsidian_ir::MAX_LEN) {
                    return refuse(format!("no array can hold the top {k} of each segment"));
                }
                return first_of_segments(self.with_indices(order)?.delayed(), offsets, k);
            }
        };
        if k > len {
            return refuse(format!("cannot take the top {k} of {len} elements"));
        }
        if k == 0 {
            return Ok((device.zeros(0)?, device.zeros(0)?));
        }
        if top::can_select::<T>(len, k) {
            return top::first_of_rows(self.xs, order, (count, len), k);
        }
        let sorted = self.with_indices(order)?;
        let places = device.from_fn(count * k, |i| i).with((k, len - k)).map(|i, (k, rest)| i + i / k * rest);
        unzip(sorted.gather(places).map(|(x, index)| (x, index.cast::<usize>())))
    }

    /// Sorts with no merge, if that is the quicker way.
    #[track_caller]
    fn directly<O: Output<T::Traced>>(&self, order: &Order<T::Traced>) -> Result<Option<O::Arrays>> {
        let (xs, size, total) = (self.xs.clone(), tile_len::<T>(), self.xs.capacity());
        if let Some((count, len)) = self.rows().filter(|&(_, len)| len <= size) {
            let mut out = O::uninit(xs.device(), total)?;
            return sort_tiles::<T, O>(xs, order, Tiles::of_rows(count, len, len, size), &mut out)
                .map(|()| Some(out));
        }
        // A split is planned on the device, so it needs only a limit on the length.
        let rows = self.rows().or(matches!(self.shape, Shape::Whole).then_some((1, total)));
        match rows.and_then(|rows| Some((rows, order.row_format(O::HAS_INDEX, rows.1)?))) {
            Some((rows, format))
                if rows.1 > MAX_MERGED_TILES * size && (1..=split::MAX_LEN).contains(&total) =>
            {
                O::lend_len(&self.xs, split::sort_rows::<T, O>(xs, (order, format), rows)?).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Sorts tiles by `order`, and then merges what they write by `merging`, which agrees with it.
    #[track_caller]
    fn merged<E: Element, O: Output<T::Traced, Arrays = Array<E>>>(
        self,
        order: &Order<T::Traced>,
        merging: &Order<E::Traced>,
    ) -> Result<Array<E>> {
        let (device, total) = (self.xs.device(), self.xs.capacity());
        let mut out = uninit(device, total)?;
        if let Some((count, len)) = self.rows() {
            let (tiles, mut spare) = (Tiles::of_rows(count, len, len, tile_len::<E>()), uninit(device, total)?);
            sort_tiles::<T, O>(self.xs, order, tiles, &mut out)?;
            for pass in 0..passes(len, tiles.size) {
                merge_pass(out.slice(..)?, merging, tiles, pass, spare.into_view_mut()?)?;
                std::mem::swap(&mut out, &mut spare);
            }
            return Ok(out);
        }

        let ends;
        let offsets = match self.shape {
            Shape::Segments(offsets) => offsets,
            // A length that is on the device is the end of one segment.
            _ => {
                let call = self.xs.clone().call("ends", ()).keep_len_on_device();
                ends = call.run(|_, input, (), ()| Pull::range(2).map(move |end| end * input.xs.len()))?;
                usize::erased(ends.slice(..)?)
            }
        };
        let lists = Lists::new::<T, E, O>(self.xs.clone(), offsets, &mut out)?;
        lists.sort_tiles::<T, O>(self.xs.clone(), order, &mut out)?;
        if lists.may_merge() {
            lists.merge(merging, out.into_view_mut()?, uninit(device, total)?.into_view_mut()?)?;
        }
        self.xs.lend_len(out)
    }
}

/// Sorts in place.
#[track_caller]
pub(super) fn sort<T: Element>(mut xs: ViewMut<'_, T>, order: &Order<T::Traced>) -> Result<()> {
    let sorted = Job { xs: xs.as_view().delayed(), shape: Shape::Whole }.sorted(order)?;
    xs.copy_from(&sorted)
}

/// Each field in an array of its own.
#[track_caller]
fn unzip<A: Element, B: Element>(pairs: Delayed<'_, (A, B)>) -> Result<(Array<A>, Array<B>)> {
    if pairs.has_len_on_device() {
        return Ok((pairs.clone().map(|(a, _)| a).eval()?, pairs.map(|(_, b)| b).eval()?));
    }
    pairs.call("unzip", ()).run(|_, input, (), ()| obsidian_lang::IntoPush::into_push(input.xs).unzip())
}

/// `k` places for each sorted segment. Those past its end hold zero, and the index `usize::MAX`.
#[track_caller]
fn first_of_segments<'a, T: Element>(
    sorted: Delayed<'a, (T, u32)>,
    offsets: Offsets<'a>,
    k: usize,
) -> Result<(Array<T>, Array<usize>)> {
    let call = sorted.call("first_of_segments", offsets).keep_len_on_device().arguments((k, offsets));
    call.run(|_, input, (), (k, parameter): (Exp<usize>, _)| {
        let offsets: DynPull<Exp<usize>> = offsets.declare(parameter);
        let first = Pull::from_fn(offsets.skip(1).len() * k, move |i| {
            let (segment, place) = (i / k.max(1), i % k.max(1));
            let place = element(offsets, segment) + place;
            let (x, index) = element(input.xs, place);
            place
                .lt(element(offsets, segment + 1))
                .select((x, index.cast::<usize>()), (T::Traced::zeroed(), usize::MAX))
        });
        obsidian_lang::IntoPush::into_push(first).unzip()
    })
}
