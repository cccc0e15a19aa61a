//! A closure for each index, with no kernel declared.

mod captures;

use std::hash::Hash;
use std::ops::{Deref, DerefMut};
use std::panic::Location;

use obsidian_compile::Options;
use obsidian_ir::{Error, ErrorKind, MAX_LEN, MAX_THREADS, Result, SourceLine};
use obsidian_lang::script::{Position, Script};
use obsidian_lang::{DynPull, Element, Exp, GlobalMut, Grid, Thread, trace_at};
use obsidian_runtime::{Device, Region};

use crate::delayed::cache::Request;
use crate::{IntoView, IntoViewMut, Kernel, Launch};

/// The threads in a block whose closure asks where it is, if the caller sets no width.
const DEFAULT_THREADS: usize = 256;

/// Runs a closure on the device for each of a range of indices.
pub trait Inline {
    /// Starts `f` for each index below `count`, in no fixed order. It does not wait.
    ///
    /// `f` runs once, now, on a stand-in for the index. It reads the arrays around it with
    /// [`at`](crate::Array::at), and writes them with [`set`](crate::Array::set). It is refused if two
    /// indices could meet at an element that one of them writes.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// # let gpu = Device::auto()?;
    /// let (a, x) = (2.0, gpu.upload(&[1.0f32, 2.0])?);
    /// let mut y = gpu.upload(&[10.0f32, 20.0])?;
    /// gpu.for_each(2, |_, i| y.set(i, a * x.at(i) + y.at(i)))?;
    /// assert_eq!(y.to_vec()?, [12.0, 24.0]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    fn for_each<'a>(&self, count: usize, f: impl FnOnce(&mut Worker<'a>, Exp<usize>)) -> Result<()> {
        self.for_each_with(count, Options::new(), f)
    }

    /// Like [`for_each`](Inline::for_each), with other options than the defaults. With a
    /// [`width`](Options::width), each block has that many threads, and each thread one index.
    #[track_caller]
    fn for_each_with<'a>(
        &self,
        count: usize,
        options: Options,
        f: impl FnOnce(&mut Worker<'a>, Exp<usize>),
    ) -> Result<()>;
}

/// The thread that runs one index of [`Inline::for_each`]. It has all the statements of a [`Thread`].
pub struct Worker<'a> {
    thread: Thread,
    position: Position,
    threads: usize,
    /// Unless it is, the compiler is free to give a thread several indices.
    is_shape_seen: std::cell::Cell<bool>,
    /// The arrays that only this borrow keeps alive.
    lent: Vec<Region<'a>>,
}

impl<'a> Worker<'a> {
    /// The thread's number within its block: the index modulo [`threads`](Worker::threads).
    pub fn thread(&self) -> Exp<usize> {
        self.is_shape_seen.set(true);
        self.position.thread
    }

    /// The block's number: the index divided by [`threads`](Worker::threads).
    pub fn block(&self) -> Exp<usize> {
        self.is_shape_seen.set(true);
        self.position.block
    }

    /// The threads in a block: the [`width`](Options::width), or else 256.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The blocks that the indices take. The last may be partly idle.
    pub fn blocks(&self) -> Exp<usize> {
        self.position.count.div_ceil(self.threads)
    }

    /// An array that the closure does not write, as a pull array.
    #[track_caller]
    pub fn input<T: Element>(&mut self, array: impl IntoView<'a, Element = T>) -> DynPull<T::Traced> {
        captures::lend(array.into_view(), &mut self.lent).pull()
    }

    /// An array to change, with atomics too.
    #[track_caller]
    pub fn mutable<T: Element>(&mut self, array: impl IntoViewMut<'a, Element = T>) -> GlobalMut<T::Traced> {
        captures::lend(array.into_view_mut().map(|view| view.view), &mut self.lent).mutable()
    }
}

impl Deref for Worker<'_> {
    type Target = Thread;

    fn deref(&self) -> &Thread {
        &self.thread
    }
}

impl DerefMut for Worker<'_> {
    fn deref_mut(&mut self) -> &mut Thread {
        &mut self.thread
    }
}

impl Inline for Device {
    #[track_caller]
    fn for_each_with<'a>(
        &self,
        count: usize,
        options: Options,
        f: impl FnOnce(&mut Worker<'a>, Exp<usize>),
    ) -> Result<()> {
        let line = Location::caller();
        if count as u64 > MAX_LEN {
            let message = format!("a launch has at most {MAX_LEN} indices, not {count}");
            return Err(Error::new(ErrorKind::Argument, message).at(line));
        }
        // The compiler refuses a width that this changes.
        let threads = options.width.unwrap_or(DEFAULT_THREADS).clamp(1, MAX_THREADS);
        let (script, (captured, worker)) = Script::record(line, |thread, position| {
            let mut worker =
                Worker { thread, position, threads, is_shape_seen: false.into(), lent: Vec::new() };
            (captures::collect(count, position, || f(&mut worker, position.index)), worker)
        })?;
        let mut launch = Launch::default();
        launch.scalars.push(count as u64);
        for array in &captured {
            launch.arrays.push(array.region(&worker.lent));
            launch.scalars.extend(array.own_len.map(|len| len as u64));
        }
        let options = if worker.is_shape_seen.get() && options.width.is_none() {
            options.width(threads)
        } else {
            options
        };
        run(self, &script, options, line, launch)
    }
}

fn run(
    device: &Device,
    script: &Script,
    options: Options,
    line: SourceLine,
    mut launch: Launch<'_>,
) -> Result<()> {
    const NAME: &str = "for_each";
    let mut request = Request::default();
    (NAME, script, options).hash(&mut request);
    request.add(script.trace(), script.trace().constants());
    // A proof can need a number that varies, such as a stride. Then each value gets its own kernel.
    if let Some(entry) =
        request.find(device, &mut launch).or_else(|| request.pinned().find(device, &mut launch))
    {
        return entry.kernel.run(device, &launch);
    }
    let mut resolve = |request: &Request| {
        request.resolve(device, &mut launch, &mut |declare_constants| {
            let threads = options.width.map(|width| width.clamp(1, MAX_THREADS));
            let program =
                trace_at(NAME, line, |grid: &mut Grid| script.build(grid, &declare_constants(), threads));
            Kernel::from_program(program?, options, Some(device))
        })
    };
    let entry = resolve(&request).or_else(|_| resolve(&request.pinned()));
    entry?.kernel.run(device, &launch)
}
