//! The memory of one block: `sbase`, and the local arrays of its threads.

use std::ops::Range;

use obsidian_ir::Ty;
use obsidian_ir::spmd::{Buffer, BufferId, Shared};

use crate::ReportKind;
use crate::code::Program;
use crate::group::Clock;
use crate::history::History;
use crate::request::{Checked, Kind, Named, Request, WIDEST_ACCESS};

pub struct Scratch<'a> {
    program: &'a Program,
    sbase: Vec<u8>,
    history: History,
    /// For each cell of `sbase`, the array through which it was last written.
    owners: Vec<Instance>,
    /// By buffer.
    lives: Vec<Lives>,
    /// By buffer, the local array of each thread in turn. Empty until it is touched.
    locals: Vec<Vec<u8>>,
}

/// The copy of a shared buffer that one group has.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Instance {
    buffer: BufferId,
    group: u32,
}

/// Which elements of a buffer have been written since its `Allocate`. Each thread reaches that
/// statement in its own time, so each counts for itself.
#[derive(Clone, Default)]
struct Lives {
    /// For each thread, the number of the life that it is in, from one.
    present: Vec<u32>,
    /// For each element of each group's copy, the life in which it was last written.
    written: Vec<u32>,
}

impl Lives {
    fn present(&mut self, thread: u32, threads: usize) -> &mut u32 {
        self.present.resize(threads, 1);
        &mut self.present[thread as usize]
    }

    /// Notes a write, or checks a read, of the copy whose elements are `copy`.
    #[inline]
    fn touch(
        &mut self,
        request: &Request,
        buffer: &impl Named,
        copy: Range<usize>,
        threads: usize,
    ) -> Checked<()> {
        let life = *self.present(request.thread.thread, threads);
        if self.written.len() < copy.end {
            self.written.resize(copy.end, 0);
        }
        let first = request.first as usize;
        let written = &mut self.written[copy][first..first + request.count];
        if request.kind == Kind::Write {
            written.fill(life);
        } else if let Some(stale) = written.iter().position(|&written| written != life) {
            return Err(request.refuse_unwritten(buffer, (first + stale) * request.ty.size()));
        }
        Ok(())
    }
}

struct Label<'a> {
    buffers: &'a [Buffer],
    id: BufferId,
    ty: Ty,
}

impl Named for Label<'_> {
    fn name(&self) -> String {
        match &self.buffers[self.id.0 as usize] {
            Buffer::Shared(shared) => format!("shared buffer {} (from {})", self.id.0, shared.line),
            Buffer::Local { .. } | Buffer::Global(_) => format!("local buffer {}", self.id.0),
        }
    }

    fn element_size(&self) -> usize {
        self.ty.size()
    }
}

impl<'a> Scratch<'a> {
    pub fn new(program: &'a Program) -> Self {
        let sizes = program.buffers.iter().filter_map(|buffer| match buffer {
            Buffer::Shared(shared) => Some(shared.ty.size()),
            Buffer::Global(_) | Buffer::Local { .. } => None,
        });
        let history = History::new(program.shared_bytes, sizes);
        let cells = history.cells(&(0..program.shared_bytes)).len();
        Self {
            program,
            sbase: vec![0; program.shared_bytes],
            history,
            owners: vec![Instance { buffer: BufferId(0), group: 0 }; cells],
            lives: vec![Lives::default(); program.buffers.len()],
            locals: vec![Vec::new(); program.buffers.len()],
        }
    }

    pub fn allocate(&mut self, id: BufferId, thread: u32) {
        *self.lives[id.0 as usize].present(thread, self.program.threads) += 1;
    }

    /// Checks an access to a local array of `len` elements, and gives its bytes.
    #[inline]
    pub fn local(&mut self, id: BufferId, len: usize, request: &Request) -> Checked<&mut [u8]> {
        let label = Label { buffers: &self.program.buffers, id, ty: request.ty };
        let (thread, threads, size) =
            (request.thread.thread as usize, self.program.threads, len * request.ty.size());
        let bytes = request.bytes(&label, 0, size, WIDEST_ACCESS)?;
        self.lives[id.0 as usize].touch(request, &label, thread * len..(thread + 1) * len, threads)?;
        let memory = &mut self.locals[id.0 as usize];
        memory.resize(threads * size, 0);
        Ok(&mut memory[thread * size..][bytes])
    }

    /// Checks an access to a shared array, and gives its bytes.
    #[inline]
    pub fn shared(
        &mut self,
        id: BufferId,
        shared: &Shared,
        request: &Request,
        clock: &Clock,
    ) -> Checked<&mut [u8]> {
        let label = Label { buffers: &self.program.buffers, id, ty: shared.ty };
        let group = request.thread.thread / shared.width as u32;
        let origin = shared.offset + group as usize * shared.stride;
        let within = request.bytes(&label, origin, shared.len * shared.ty.size(), WIDEST_ACCESS)?;
        let bytes = origin + within.start..origin + within.end;
        if bytes.end > self.sbase.len() {
            let why = format!(", at byte {} of a shared memory of {} bytes", bytes.start, self.sbase.len());
            return Err(request.refuse(ReportKind::OutOfRange, &label, &why));
        }

        self.history
            .record(request, &bytes, clock)
            .map_err(|race| request.refuse_race(&label, origin, race).at(None, &bytes))?;
        let copy = group as usize * shared.len..(group as usize + 1) * shared.len;
        self.lives[id.0 as usize]
            .touch(request, &label, copy, self.program.threads)
            .map_err(|refusal| refusal.at(None, &bytes))?;

        let instance = Instance { buffer: id, group };
        let owners = &mut self.owners[self.history.cells(&bytes)];
        if request.kind == Kind::Write {
            owners.fill(instance);
        } else if let Some(owner) = owners.iter().find(|&&owner| owner != instance) {
            let other = Label { id: owner.buffer, ..label }.name();
            let why = format!(", whose bytes group {} has since overwritten through {other}", owner.group);
            return Err(request.refuse(ReportKind::Overlap, &label, &why));
        }
        Ok(&mut self.sbase[bytes])
    }
}
