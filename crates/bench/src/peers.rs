//! The shared library of kernels written on CUB, and of the kernels that measure the floors.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use obsidian_gpu::cudarc::driver::{CudaStream, sys::CUstream};
use obsidian_gpu::{Array, Element};

use crate::nvcc;
use crate::rows::Uploaded;

/// `Entry` in `peers.cu`.
#[repr(C)]
struct Entry {
    task: *const c_char,
    name: *const c_char,
    tile: usize,
    outputs: usize,
    call: *const c_void,
    more_outputs: usize,
    longest: usize,
}

/// `Parts` in `team.cuh`.
#[repr(C)]
struct Parts {
    offsets: u64,
    keys: u64,
    count: c_int,
    row_len: c_int,
}

impl Parts {
    /// For an input of `len` elements.
    fn new(Uploaded { row_len, offsets, keys }: &Uploaded, len: usize) -> Result<Self> {
        ensure!(keys.len() == len && offsets.len() <= len + 1, "the parts do not suit {len} elements");
        let (count, row_len) = ((offsets.len() - 1).try_into()?, row_len.unwrap_or(0).try_into()?);
        let (offsets, keys) =
            offsets.cuda_ptr().zip(keys.cuda_ptr()).context("the peers need parts on a GPU")?;
        Ok(Self { offsets, keys, count, row_len })
    }
}

type Call = unsafe extern "C" fn(&Entry, u64, u64, usize, Option<&Parts>, CUstream) -> *const c_char;

pub struct Peers {
    pub cub_version: String,
    all: Vec<Peer>,
}

pub struct Peer {
    pub name: String,
    task: String,
    tile: usize,
    entry: &'static Entry,
    call: Call,
}

impl Peers {
    /// Loads a library that [`nvcc::build`] made. It needs no GPU.
    pub fn load(file: &Path) -> Result<Self> {
        Self::open(file).with_context(|| format!("cannot use {}; make it with --build-peers", file.display()))
    }

    fn open(file: &Path) -> Result<Self> {
        // SAFETY: the user vouches for the file. Its hash then shows that it was built from `peers.cu`, whose
        // functions have these types and whose strings are static. The library is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path::absolute(file)?.as_os_str())?));
            let hash = library.get::<extern "C" fn() -> u64>("peers_source_hash")?();
            ensure!(hash == nvcc::source_hash(), "it was built from other source than this binary holds");
            let version = library.get::<extern "C" fn() -> c_int>("peers_cub_version")?();
            let entry = *library.get::<extern "C" fn(usize) -> Option<&'static Entry>>("peers_entry")?;
            let call = *library.get::<Call>("peers_call")?;
            let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            let all = (0..).map_while(|index| entry(index)).map(|entry| Peer {
                name: text(entry.name),
                task: text(entry.task),
                tile: entry.tile,
                entry,
                call,
            });
            let cub_version = format!("{}.{}.{}", version / 100_000, version / 100 % 1000, version % 100);
            Ok(Self { cub_version, all: all.collect() })
        }
    }

    /// The peers that do `task` on tiles of this length. There is at least one.
    pub fn find(&self, task: &str, tile: usize) -> Result<Vec<&Peer>> {
        let found: Vec<_> = self.all.iter().filter(|peer| peer.task == task && peer.tile == tile).collect();
        ensure!(!found.is_empty(), "peers.cu has no {task} for tiles of {tile}");
        Ok(found)
    }
}

impl Peer {
    /// Whether it is worth trying on this many elements.
    pub fn suits(&self, len: usize) -> bool {
        len <= self.entry.longest
    }

    /// How many words it may write, given this many elements.
    pub fn written(&self, len: usize) -> usize {
        len / self.tile * self.entry.outputs + self.entry.more_outputs
    }

    /// Queues one call on `stream`, which is that of the arrays' device.
    pub fn launch<T: Element>(
        &self,
        stream: &CudaStream,
        input: &Array<T>,
        output: &mut Array<u32>,
    ) -> Result<()> {
        self.launch_on_parts(stream, input, None, output)
    }

    /// Whether its result has nothing for an empty segment.
    pub fn skips_empty_parts(&self) -> bool {
        self.name == "ReduceByKey"
    }

    /// Like [`launch`](Self::launch), for a task that may need the input's rows or segments.
    pub fn launch_on_parts<T: Element>(
        &self,
        stream: &CudaStream,
        input: &Array<T>,
        parts: Option<&Uploaded>,
        output: &mut Array<u32>,
    ) -> Result<()> {
        let parts = parts.map(|parts| Parts::new(parts, input.len())).transpose()?;
        const { assert!(size_of::<T>() == size_of::<u32>()) };
        let written = self.written(input.len());
        ensure!(output.len() >= written, "{} writes {written} elements, not {}", self.name, output.len());
        let (from, to) = input.cuda_ptr().zip(output.cuda_ptr()).context("the peers need arrays on a GPU")?;
        // SAFETY: the peer reads only the input and writes only `written` elements. Both arrays are freed in stream
        // order, so they outlive the call. An error is a static string.
        unsafe {
            let error = (self.call)(self.entry, from, to, input.len(), parts.as_ref(), stream.cu_stream());
            if !error.is_null() {
                bail!("cannot launch {}: {}", self.name, CStr::from_ptr(error).to_string_lossy());
            }
        }
        Ok(())
    }
}
