//! The memory through which the blocks of a launch cooperate.
//!
//! Launches on the stream run in order, so they share it. A captured launch has its own, since a
//! graph can run beside anything.

use obsidian_ir::{Result, Scratch};

use crate::backend::{Block, Span};
use crate::pool::Pool;

/// Stamps have 32 bits. Memory is replaced long before an old stamp could pass for a new one. A
/// graph needs no such care: each of its launches stamps the same words.
const MAX_LAUNCHES: u32 = 1 << 31;

/// What one launch needs.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    pub(crate) kind: Scratch,
    pub(crate) bytes: usize,
}

impl Need {
    pub(crate) fn allocate(self, pool: &Pool) -> Result<Block> {
        pool.zeroed(self.bytes.next_power_of_two())
    }

    pub(crate) fn within(self, block: &Block) -> Span {
        Span { len: self.bytes, ..block.span() }
    }
}

/// For each kind, the stream's memory and how many launches have used it.
#[derive(Default)]
pub(crate) struct StreamScratch([Option<(Block, u32)>; 2]);

impl StreamScratch {
    pub(crate) fn take(&mut self, pool: &Pool, need: Need) -> Result<Span> {
        let kept = &mut self.0[need.kind as usize];
        let (block, launches) = match kept {
            Some(usable) if usable.0.span().len >= need.bytes && usable.1 < MAX_LAUNCHES => usable,
            _ => kept.insert((need.allocate(pool)?, 0)),
        };
        *launches += 1;
        Ok(need.within(block))
    }
}
