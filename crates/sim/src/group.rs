//! Groups of threads, and the order that their barriers make.
//!
//! Groups nest, so the widest barrier in a chain from one thread to another holds them both. An
//! access therefore precedes another thread's just when a barrier that holds both threads has come
//! between. That needs one time for each group, and no vector clock.

use std::fmt;
use std::ops::Range;

use obsidian_ir::WARP_SIZE;

/// A group of `2^rank` threads has that rank up to the warp. Then comes the whole block.
const BLOCK_RANK: usize = WARP_SIZE.ilog2() as usize + 1;

/// The rank of a pair of threads that no barrier can order.
const GRID_RANK: usize = BLOCK_RANK + 1;

/// A thread of the grid.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ThreadId {
    pub block: u32,
    pub thread: u32,
}

impl ThreadId {
    /// The rank of the smallest group that holds both threads.
    #[inline]
    pub fn distance(self, other: Self) -> usize {
        if self.block != other.block {
            return GRID_RANK;
        }
        ((u32::BITS - (self.thread ^ other.thread).leading_zeros()) as usize).min(BLOCK_RANK)
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "thread {} of block {}", self.thread, self.block)
    }
}

pub struct Group {
    pub rank: usize,
    /// Fewer than the width, where the block ends inside the group.
    pub members: Range<usize>,
}

impl Group {
    /// The group of `width` that holds `thread`, in a block of `threads`.
    pub fn around(thread: usize, width: usize, threads: usize) -> Self {
        if width == threads {
            return Self { rank: BLOCK_RANK, members: 0..threads };
        }
        let first = thread & !(width - 1);
        Self { rank: width.ilog2() as usize, members: first..threads.min(first + width) }
    }
}

/// A number for each group of a block, kept with its first thread.
pub type PerGroup = Vec<[u32; BLOCK_RANK + 1]>;

/// When each thread of a block last passed a barrier of each rank.
pub struct Clock {
    /// Starts at one, and goes up at each barrier.
    pub now: u32,
    /// For each thread and rank, the time just after its last barrier of at least that rank.
    passed: Vec<[u32; GRID_RANK + 1]>,
}

impl Clock {
    pub fn new(threads: usize) -> Self {
        let mut passed = [0; GRID_RANK + 1];
        // A thread's own accesses are always in order.
        passed[0] = u32::MAX;
        Self { now: 1, passed: vec![passed; threads] }
    }

    pub fn pass_barrier(&mut self, group: &Group) {
        self.now += 1;
        for passed in &mut self.passed[group.members.clone()] {
            passed[1..=group.rank].fill(self.now);
        }
    }

    /// Whether `thread` comes after all that its group of `rank` had done by `time`.
    #[inline]
    pub fn has_seen(&self, thread: u32, rank: usize, time: u32) -> bool {
        self.passed[thread as usize][rank] > time
    }
}
