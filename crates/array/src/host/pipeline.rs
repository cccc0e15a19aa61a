//! Maps a host slice piece by piece.
//!
//! Each lane is a host thread with a stream and a page-locked buffer, and does one piece at a time
//! from start to end. So one lane's copies overlap another's kernel, and the copies into and out of
//! locked memory, which are slower than the link, run on several cores.

use std::num::NonZero;
use std::{fmt, thread};

use obsidian_ir::Result;
use obsidian_lang::{Element, Exp, IntoValue};
use obsidian_runtime::{Buffer, Device, Pinned};
use parking_lot::Mutex;

use crate::{Array, Binary, DeviceExt, IntoDelayed};

/// Small enough to stay in a core's cache between its copy and the GPU's.
const PIECE_BYTES: usize = 2 << 20;
const MAX_LANES: usize = 8;

/// From an element's index in the slice, and the element.
type Function<T> = Binary<Exp<usize>, <T as Element>::Traced, <T as Element>::Traced>;

/// Maps host slices on a device, and keeps its streams and buffers from call to call.
///
/// After an error, each piece of the slice is either wholly mapped or as it was.
pub struct Pipeline {
    device: Device,
    piece_bytes: usize,
    lanes: Vec<Lane>,
}

struct Lane {
    device: Device,
    staging: Pinned<u8>,
}

impl Pipeline {
    /// It allocates nothing until it is used.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), piece_bytes: PIECE_BYTES, lanes: Vec::new() }
    }

    /// Makes the pieces at most this large, instead of 2 MiB. A piece has at least one element.
    #[must_use]
    pub fn piece_bytes(self, piece_bytes: usize) -> Self {
        Self { piece_bytes, ..self }
    }

    /// Replaces each element by `f` of it.
    #[track_caller]
    pub fn map<T: Element, R: IntoValue<Value = T::Traced>>(
        &mut self,
        elements: &mut [T],
        f: impl FnOnce(T::Traced) -> R,
    ) -> Result<()> {
        self.map_indexed(elements, |_, x| f(x))
    }

    /// Replaces each element by `f` of its index and it.
    #[track_caller]
    pub fn map_indexed<T: Element, R: IntoValue<Value = T::Traced>>(
        &mut self,
        elements: &mut [T],
        f: impl FnOnce(Exp<usize>, T::Traced) -> R,
    ) -> Result<()> {
        let f: Function<T> = Binary::new(f)?;
        // Each lane holds a piece and its result, and together they leave half of the memory free.
        let bytes = self.piece_bytes.min(self.device.info().memory_bytes / (4 * MAX_LANES));
        let len = (bytes / size_of::<T>()).max(1);
        if elements.len() <= len {
            return mapped(&self.device.upload(elements)?, 0, &f)?.view()?.copy_back(elements);
        }
        let lanes = self.lanes(elements.len().div_ceil(len), len * size_of::<T>())?;
        let (pieces, failure) =
            (Mutex::new((0..).step_by(len).zip(elements.chunks_mut(len))), Mutex::new(None));
        let next = || if failure.lock().is_some() { None } else { pieces.lock().next() };
        let work = |lane: &mut Lane| {
            if let Err(error) =
                std::iter::from_fn(next).try_for_each(|(start, piece)| lane.map(piece, start, &f))
            {
                failure.lock().get_or_insert(error);
            }
        };
        thread::scope(|scope| {
            let (own, others) = lanes.split_first_mut().expect("there are at least two lanes");
            for lane in others {
                // If the host refuses a thread, the other lanes take its pieces.
                let _ = thread::Builder::new().spawn_scoped(scope, || work(lane));
            }
            work(own);
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Enough lanes for this many pieces of this size.
    fn lanes(&mut self, pieces: usize, bytes: usize) -> Result<&mut [Lane]> {
        let count = thread::available_parallelism().map_or(1, NonZero::get).min(pieces).clamp(2, MAX_LANES);
        self.lanes.retain(|lane| lane.staging.len() >= bytes);
        while self.lanes.len() < count {
            let device = self.device.sibling()?;
            self.lanes.push(Lane { staging: device.pinned(bytes)?, device });
        }
        Ok(&mut self.lanes[..count])
    }
}

impl Lane {
    fn map<T: Element>(&mut self, piece: &mut [T], start: usize, f: &Function<T>) -> Result<()> {
        let staging = &mut self.staging[..size_of_val(piece)];
        staging.copy_from_slice(&T::to_bytes(piece));
        let input = Array::<T>::new(piece.len(), |_| Buffer::from_bytes(&self.device, staging))?;
        mapped(&input, start, f)?.buffer.region().read(staging)?;
        T::fill_from_bytes(piece, |bytes| {
            bytes.copy_from_slice(staging);
            Ok(())
        })
    }
}

/// `f` of a piece whose first element has the index `start`.
fn mapped<T: Element>(piece: &Array<T>, start: usize, f: &Function<T>) -> Result<Array<T>> {
    let call = piece.delayed().call("map_slice", ()).closures(f).arguments(start);
    call.run(|_, input, f, start: Exp<usize>| input.xs.enumerate().map(move |(i, x)| f(start + i, x)))
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pipeline of {} lanes on {}", self.lanes.len(), self.device)
    }
}
