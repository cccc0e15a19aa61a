//! Finds races: the shadow of one stretch of memory, which remembers who touched each cell.

use std::ops::Range;

use crate::group::{Clock, ThreadId};
use crate::request::{Kind, Request};

/// Stands for all the accesses of one kind to one cell.
///
/// An access that precedes a later one is forgotten. To follow all of those that remain takes a
/// barrier after the last that holds all their threads, so the two furthest apart tell it all.
#[derive(Clone, Copy, Default)]
struct Visits {
    /// Of the last access, or zero if there is none.
    time: u32,
    last: ThreadId,
    furthest: ThreadId,
}

impl Visits {
    /// A thread whose access does not precede what `thread` does now.
    #[inline]
    fn rival(&self, thread: ThreadId, clock: &Clock) -> Option<ThreadId> {
        if self.time == 0 {
            return None;
        }
        let (to_last, to_furthest) = (thread.distance(self.last), thread.distance(self.furthest));
        let (rank, rival) =
            if to_last >= to_furthest { (to_last, self.last) } else { (to_furthest, self.furthest) };
        (!clock.has_seen(thread.thread, rank, self.time)).then_some(rival)
    }
}

/// The earlier access of a race.
pub struct Race {
    pub thread: ThreadId,
    pub kind: Kind,
    pub byte: usize,
}

pub struct History {
    /// A cell has `2^shift` bytes.
    shift: u32,
    cells: usize,
    /// For each kind of access. Empty until the first of its kind.
    visits: [Vec<Visits>; Kind::ALL.len()],
}

impl History {
    /// The history of `bytes` bytes that are accessed as scalars of the given `sizes`.
    pub fn new(bytes: usize, sizes: impl Iterator<Item = usize>) -> Self {
        let shift = sizes.min().map_or(0, usize::ilog2);
        Self { shift, cells: bytes >> shift, visits: Default::default() }
    }

    #[inline]
    pub fn cells(&self, bytes: &Range<usize>) -> Range<usize> {
        bytes.start >> self.shift..bytes.end >> self.shift
    }

    /// Notes an access to `bytes`, unless it races.
    #[inline]
    pub fn record(&mut self, request: &Request, bytes: &Range<usize>, clock: &Clock) -> Result<(), Race> {
        let (cells, thread) = (self.cells(bytes), request.thread);
        for (kind, visits) in Kind::ALL.into_iter().zip(&self.visits) {
            if kind.conflicts_with(request.kind) && !visits.is_empty() {
                for cell in cells.clone() {
                    if let Some(thread) = visits[cell].rival(thread, clock) {
                        return Err(Race { thread, kind, byte: cell << self.shift });
                    }
                }
            }
        }
        let visits = &mut self.visits[request.kind as usize];
        if visits.is_empty() {
            *visits = vec![Visits::default(); self.cells];
        }
        for visits in &mut visits[cells] {
            let furthest = visits.rival(thread, clock).unwrap_or(thread);
            *visits = Visits { time: clock.now, last: thread, furthest };
        }
        Ok(())
    }

    /// The first of `bytes` that no plain write has touched.
    pub fn first_unwritten(&self, bytes: &Range<usize>) -> Option<usize> {
        let writes = &self.visits[Kind::Write as usize];
        let cell = self.cells(bytes).find(|&cell| writes.get(cell).is_none_or(|visits| visits.time == 0))?;
        Some(cell << self.shift)
    }
}
