//! The kernels that a device has built for delayed expressions, by their structure.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use obsidian_ir::{ExpId, Result, Ty};
use obsidian_lang::fusion;
use obsidian_runtime::{Device, Module};
use parking_lot::{ReentrantMutex, RwLock};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Kernel;
use crate::arguments::Launch;

/// A program that makes new structures without end starts afresh at this many.
const MAX_KERNELS: usize = 4096;

/// The parameters that are kept free for a kernel's outputs.
pub(crate) const OUTPUTS: usize = 8;

/// Which kernel a call needs. It keeps every word that is hashed into it, so no two keys collide.
#[derive(Clone, Default)]
pub struct Request {
    key: SmallVec<[u64; 128]>,
    /// Those of the closures, in the order that they are bound.
    constants: SmallVec<[(Ty, u64); 8]>,
    is_pinned: bool,
}

impl Request {
    /// All that has been hashed into it.
    pub(crate) fn words(&self) -> &[u64] {
        &self.key
    }

    pub(crate) fn add(&mut self, closure: impl Hash, constants: impl IntoIterator<Item = (Ty, u64)>) {
        closure.hash(self);
        self.constants.extend(constants);
    }
}

macro_rules! words {
    ($($method:ident $type:ty),*) => {$(
        #[inline]
        fn $method(&mut self, word: $type) {
            self.key.push(word as u64);
        }
    )*};
}

impl Hasher for Request {
    words!(write_u8 u8, write_u32 u32, write_u64 u64, write_usize usize, write_isize isize);

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        self.key.push(bytes.len() as u64);
        words.iter().for_each(|&word| self.key.push(u64::from_le_bytes(word)));
        self.key.push(rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    }

    fn finish(&self) -> u64 {
        std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, &self.key)
    }
}

pub(crate) struct Entry {
    /// The value that each constant was compiled with, unless it is a parameter.
    compiled_with: Vec<Option<u64>>,
    pub(crate) kernel: Kernel<(), ()>,
}

impl Entry {
    fn suits(&self, request: &Request) -> bool {
        self.compiled_with
            .iter()
            .zip(&request.constants)
            .all(|(fixed, &(_, bits))| fixed.is_none_or(|fixed| fixed == bits))
    }
}

/// Builds a kernel. Before it declares any other parameter, it calls the function that it is given,
/// for the expression of each constant.
pub(crate) type Builder<'b> = &'b mut dyn FnMut(&dyn Fn() -> Vec<ExpId>) -> Result<Kernel<(), ()>>;

#[derive(Default)]
struct Cache {
    entries: RwLock<FxHashMap<Box<[u64]>, Arc<Entry>>>,
    /// Threads that miss together build the kernel once.
    building: ReentrantMutex<()>,
}

pub(crate) fn cached_cuda(device: &Device) -> Vec<String> {
    let entries = device.attachment::<Cache>().entries.read();
    let mut sources: Vec<_> = entries.values().map(|entry| entry.kernel.cuda().to_owned()).collect();
    sources.sort_unstable();
    sources
}

impl Request {
    /// The request for a kernel in which none of these constants ever becomes a parameter.
    pub(crate) fn pinned(&self) -> Self {
        let mut pinned = Self { is_pinned: true, ..self.clone() };
        pinned.key.extend(self.constants.iter().map(|&(_, bits)| bits));
        pinned
    }

    /// [`resolve`](Request::resolve), if that would build nothing.
    pub(crate) fn find(&self, device: &Device, launch: &mut Launch<'_>) -> Option<Arc<Entry>> {
        let entry = device.attachment::<Cache>().find(self).filter(|entry| entry.suits(self))?;
        Some(self.pass_constants(entry, launch))
    }

    /// Finds or builds the kernel, and puts the constants that it takes at the front of `launch`.
    pub(crate) fn resolve(
        &self,
        device: &Device,
        launch: &mut Launch<'_>,
        build: Builder<'_>,
    ) -> Result<Arc<Entry>> {
        if let Some(entry) = self.find(device, launch) {
            return Ok(entry);
        }
        let parameters = launch.arrays.len() + launch.scalars.len();
        let entry = device.attachment::<Cache>().build(device, self, parameters, build)?;
        Ok(self.pass_constants(entry, launch))
    }

    fn pass_constants(&self, entry: Arc<Entry>, launch: &mut Launch<'_>) -> Arc<Entry> {
        let varying = entry.compiled_with.iter().zip(&self.constants).filter(|(fixed, _)| fixed.is_none());
        varying.rev().for_each(|(_, &(_, bits))| launch.scalars.insert(0, bits));
        entry
    }
}

impl Cache {
    fn find(&self, request: &Request) -> Option<Arc<Entry>> {
        self.entries.read().get(&*request.key).cloned()
    }

    /// A constant that differs from the last kernel's becomes a parameter, while there is room.
    #[cold]
    fn build(
        &self,
        device: &Device,
        request: &Request,
        parameters: usize,
        build: Builder<'_>,
    ) -> Result<Arc<Entry>> {
        let _building = self.building.lock();
        let last = self.find(request);
        if let Some(entry) = last.as_ref().filter(|entry| entry.suits(request)) {
            return Ok(entry.clone());
        }
        // A bundle cannot be added to, so its kernels must serve whatever numbers come.
        let is_general = device.is_ahead_of_time() && !request.is_pinned;
        let varies =
            |number: usize, bits| last.as_ref().map_or(is_general, |last| last.compiled_with[number] != bits);
        let room = Module::MAX_PARAMETERS.saturating_sub(parameters + OUTPUTS);
        let mut compiled_with: Vec<_> = request.constants.iter().map(|&(_, bits)| Some(bits)).collect();
        let varying = compiled_with.iter_mut().enumerate().filter(|(number, bits)| varies(*number, **bits));
        varying.take(room).for_each(|(_, bits)| *bits = None);
        let declare = || {
            request
                .constants
                .iter()
                .zip(&compiled_with)
                .map(|(&(ty, _), &bits)| fusion::constant(ty, bits))
                .collect()
        };
        let entry = Arc::new(Entry { kernel: build(&declare)?, compiled_with });
        let mut entries = self.entries.write();
        if entries.len() >= MAX_KERNELS {
            entries.clear();
        }
        entries.insert(request.key[..].into(), entry.clone());
        Ok(entry)
    }
}
