//! The sort of rows and segments of any lengths: tiles are sorted in blocks, and then merged.

use std::panic::Location;

use obsidian_array::{Array, Delayed, DeviceExt, IntoDelayed, IntoViewMut, ViewMut};
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_lang::{DynPull, Element, Exp, Pull, Value};

use super::block::{Both, Elements, Indices, Record, sort_tiles};
use super::key::Order;
use super::merge::{merge_pass, passes};
use super::segments::Lists;
use super::tiles::{Tiles, element, tile_len};
use super::{top, uninit};
use crate::Offset;
use crate::parts::Offsets;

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
        self.records::<Elements>(order, order)
    }

    #[track_caller]
    pub(super) fn argsort(self, order: &Order<T::Traced>) -> Result<Array<usize>> {
        match self.rows() {
            Some((count, len)) if len <= tile_len::<T>() => {
                let (mut out, tiles) =
                    (uninit(self.xs.device(), count * len)?, Tiles::of_rows(count, len, len, tile_len::<T>()));
                sort_tiles::<T, Indices>(self.xs, order, tiles, out.into_view_mut()?).map(|()| out)
            }
            _ => self.with_indices(order)?.map(|(_, index)| index.cast::<usize>()).eval(),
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
        self.records::<Both>(order, &order.with())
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
            let pairs = Job { xs: xs.zip(values), shape }.sorted(&order.with())?;
            return unzip(pairs.delayed());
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

    /// Sorts by `order`, and then merges what the tiles write by `merging`, which agrees with it.
    #[track_caller]
    fn records<R: Record<T::Traced>>(
        self,
        order: &Order<T::Traced>,
        merging: &Order<crate::Traced<R::Element>>,
    ) -> Result<Array<R::Element>> {
        let (device, total) = (self.xs.device(), self.xs.capacity());
        let mut out = uninit(device, total)?;
        if let Some((count, len)) = self.rows() {
            let tiles = Tiles::of_rows(count, len, len, tile_len::<R::Element>());
            sort_tiles::<T, R>(self.xs, order, tiles, out.into_view_mut()?)?;
            if len <= tiles.size {
                return Ok(out);
            }
            let mut spare = uninit(device, total)?;
            let has_moved = merge_rows(merging, tiles, len, out.into_view_mut()?, spare.into_view_mut()?)?;
            return Ok(if has_moved { spare } else { out });
        }

        // A length that is on the device is the end of one segment.
        let ends = self.xs.has_len_on_device().then(|| {
            let call = self.xs.clone().call("ends", ()).keep_len_on_device();
            call.run(|_, input, (), ()| Pull::range(2).map(move |end| end * input.xs.len()))
        });
        let ends = ends.transpose()?;
        let offsets = match (self.shape, &ends) {
            (Shape::Segments(offsets), _) => offsets,
            (_, ends) => usize::erased(ends.as_ref().expect("the host knows any other shape").slice(..)?),
        };
        let lists = Lists::new::<T, R>(self.xs.clone(), offsets, out.into_view_mut()?)?;
        lists.sort_tiles::<T, R>(self.xs, order, out.into_view_mut()?)?;
        if lists.may_merge() {
            lists.merge(merging, out.into_view_mut()?, uninit(device, total)?.into_view_mut()?)?;
        }
        match &ends {
            Some(ends) => out.with_len_on_device(ends.slice(1..)?.copy_to(device)?.into_scalar()?),
            None => Ok(out),
        }
    }
}

/// Sorts in place, with one copy as scratch.
#[track_caller]
pub(super) fn sort<T: Element>(mut xs: ViewMut<'_, T>, order: &Order<T::Traced>) -> Result<()> {
    let (device, len) = (xs.as_view().device().clone(), xs.len());
    let (mut other, tiles) =
        (uninit(&device, len)?, Tiles::of_rows(len.min(1), len.max(1), len.max(1), tile_len::<T>()));
    sort_tiles::<T, Elements>(xs.as_view().delayed(), order, tiles, other.into_view_mut()?)?;
    match merge_rows(order, tiles, len, other.into_view_mut()?, xs.slice_mut(..)?)? {
        true => Ok(()),
        false => xs.copy_from(&other),
    }
}

/// Merges the sorted tiles of each row of `xs`, and says whether the rows have ended in `spare`.
#[track_caller]
fn merge_rows<'x, T: Element>(
    order: &Order<T::Traced>,
    tiles: Tiles<'_>,
    len: usize,
    mut xs: ViewMut<'x, T>,
    mut spare: ViewMut<'x, T>,
) -> Result<bool> {
    let passes = passes(len, tiles.size);
    for pass in 0..passes {
        merge_pass(xs.as_view(), order, tiles, pass, spare.slice_mut(..)?)?;
        std::mem::swap(&mut xs, &mut spare);
    }
    Ok(passes % 2 == 1)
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
