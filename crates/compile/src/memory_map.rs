//! Gives each shared array an offset in `sbase`.
//!
//! ```text
//! store a (512 B); sync; load a; store b (256 B); sync; load b; store c (128 B)
//! a = sbase + 0;                 b = sbase + 512;               c = sbase + 0
//! ```
//!
//! Needs every barrier in place: bytes are free only once a barrier follows their last use. Each
//! team has a region of its own, and so has each working warp of a wider team. Packing is greedy, so the
//! total is not always the least.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use obsidian_ir::WARP_SIZE;
use obsidian_ir::spmd::{Buffer, BufferId, Kernel, Shared, Stmt};
use rustc_hash::FxHashMap;

use crate::flow;
use crate::plan::{BANK_BYTES, BANKS, VECTOR_BYTES};

/// Sizes are capped here, far past any GPU's, so that their sums cannot overflow.
pub(crate) const HUGE: usize = 1 << 40;

fn shared(kernel: &Kernel, buffer: BufferId) -> Option<&Shared> {
    if let Buffer::Shared(shared) = kernel.buffer(buffer) { Some(shared) } else { None }
}

pub(crate) fn bytes(shared: &Shared) -> usize {
    (shared.len.min(HUGE) * shared.ty.size()).next_multiple_of(VECTOR_BYTES)
}

pub(crate) fn run(kernel: &mut Kernel) {
    let presences = presences(kernel);
    let mut regions: BTreeMap<Reverse<usize>, Vec<(BufferId, usize)>> = BTreeMap::new();
    for (buffer, shared) in presences.keys().filter_map(|&buffer| Some((buffer, shared(kernel, buffer)?))) {
        regions.entry(Reverse(shared.width)).or_default().push((buffer, bytes(shared)));
    }
    for (Reverse(width), buffers) in regions {
        let users = buffers.iter().filter_map(|&(buffer, _)| Some(shared(kernel, buffer)?.groups)).max();
        let placed = pack(&presences, buffers);
        let size = placed.values().map(|bytes| bytes.end).max().unwrap_or(0);
        let (copies, stride) = (kernel.threads / width, stride(size, width));
        for (buffer, bytes) in placed {
            if let Buffer::Shared(shared) = &mut kernel.buffers[buffer.0 as usize] {
                (shared.offset, shared.stride) =
                    (kernel.shared_bytes + bytes.start, if copies > 1 { stride } else { 0 });
            }
        }
        kernel.shared_bytes += (users.unwrap_or(1) - 1) * stride + size;
    }
}

/// Teams that share a warp start in different banks, as far apart as their own lanes reach.
fn stride(size: usize, width: usize) -> usize {
    let row = BANKS * BANK_BYTES;
    let reach = if width * VECTOR_BYTES < row { width * VECTOR_BYTES } else { width * BANK_BYTES };
    if width >= WARP_SIZE { size } else { size.saturating_sub(reach).next_multiple_of(row) + reach }
}

/// A buffer's part in a *stretch*: a run of accesses during which no buffer goes out of use. Two buffers
/// need bytes of their own if they are in one stretch, and it accesses either.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Presence {
    stretch: usize,
    /// If not, some thread may still be using the buffer when the stretch begins.
    is_accessed: bool,
}

type Presences = BTreeMap<BufferId, Vec<Presence>>;

/// First fit, largest first.
fn pack(presences: &Presences, buffers: Vec<(BufferId, usize)>) -> FxHashMap<BufferId, Range<usize>> {
    let mut taken: FxHashMap<Presence, Vec<Range<usize>>> = FxHashMap::default();
    let mut placed = FxHashMap::default();
    for (buffer, size) in buffers.into_iter().sorted_by_key(|&(buffer, size)| (Reverse(size), buffer)) {
        let own = &presences[&buffer];
        let rivals = own.iter().map(|&own| Presence { is_accessed: !own.is_accessed, ..own });
        let rivals = rivals.chain(own.iter().copied().filter(|own| own.is_accessed));
        let start = rivals
            .filter_map(|rival| taken.get(&rival))
            .flatten()
            .sorted_by_key(|bytes| bytes.start)
            .fold(0, |start, bytes| if start + size <= bytes.start { start } else { start.max(bytes.end) });
        for &presence in own {
            let taken = taken.entry(presence).or_default();
            match taken.last_mut() {
                Some(last) if last.end == start => last.end += size,
                _ => taken.push(start..start + size),
            }
        }
        placed.insert(buffer, start..start + size);
    }
    placed
}

/// The stretches that each shared buffer is in. Unlike a list of the pairs that meet, this stays short
/// when thousands are in use together, as the fields of a wide element are.
fn presences(kernel: &Kernel) -> Presences {
    let (lives, mut presences) = (lives(kernel), Presences::new());
    let (mut stretch, mut members) = (0, BTreeSet::new());
    // The number of the statement that gets the set just as the last access left it.
    let mut straight_to = None;
    flow::forward(&kernel.body, |number, stmts, in_use| {
        let mut is_straight = straight_to == Some(number);
        if let Stmt::Barrier { width } = stmts[0] {
            is_straight = false;
            Rc::make_mut(in_use).retain(|&buffer| {
                shared(kernel, buffer).is_some_and(|shared| shared.width > width)
                    || lives[&buffer].contains(&number)
            });
        } else if let Some(buffer) =
            stmts[0].access().map(|access| access.buffer).filter(|&buffer| shared(kernel, buffer).is_some())
        {
            if !is_straight && **in_use != members {
                (stretch, members) = (stretch + 1, BTreeSet::clone(in_use));
                for &member in &members {
                    presences.entry(member).or_default().push(Presence { stretch, is_accessed: false });
                }
            }
            let (own, presence) =
                (presences.entry(buffer).or_default(), Presence { stretch, is_accessed: true });
            own.extend((own.last() != Some(&presence)).then_some(presence));
            members.insert(buffer);
            Rc::make_mut(in_use).insert(buffer);
            is_straight = true;
        }
        straight_to = (is_straight && stmts.len() > 1).then_some(number + 1);
    });
    presences
}

/// The statements, by number, over which each buffer holds something that is still to be accessed.
pub(crate) fn lives(kernel: &Kernel) -> FxHashMap<BufferId, Range<usize>> {
    let mut lives = Lives::default();
    lives.list(&kernel.body);
    lives.spans
}

#[derive(Default)]
struct Lives {
    spans: FxHashMap<BufferId, Range<usize>>,
    /// How many loops are around each buffer's `Allocate`.
    depths: FxHashMap<BufferId, usize>,
    /// For each open loop, the buffers from just outside it that it accesses.
    loops: Vec<Vec<BufferId>>,
    number: usize,
}

impl Lives {
    fn list(&mut self, stmts: &[Stmt]) {
        for stmt in stmts {
            let start = self.number;
            self.number += 1;
            let is_loop = matches!(stmt, Stmt::For { .. } | Stmt::Loop { .. });
            if let Stmt::Allocate(buffer) = stmt {
                self.depths.insert(*buffer, self.loops.len());
            } else if let Some((buffer, &depth)) =
                stmt.access().and_then(|access| Some((access.buffer, self.depths.get(&access.buffer)?)))
            {
                self.extend(buffer, start);
                self.loops.get_mut(depth).into_iter().for_each(|accessed| accessed.push(buffer));
            }
            self.loops.extend(is_loop.then(Vec::new));
            stmt.bodies().into_iter().for_each(|body| self.list(body));
            // The next trip needs them too.
            for buffer in if is_loop { self.loops.pop().unwrap_or_default() } else { Vec::new() } {
                self.extend(buffer, start);
            }
        }
    }

    fn extend(&mut self, buffer: BufferId, start: usize) {
        let span = self.spans.entry(buffer).or_insert(start..start);
        *span = span.start.min(start)..self.number;
    }
}
