//! Gives ragged work out by elements plus segments.
//!
//! The elements are cut into tiles, and a segment belongs to the tile of its last element. The
//! segments can be cut into crowds too. Then the work is a path on which each step goes to the next
//! tile or to the next crowd, and segment `s` falls on step `tile + s / crowd`. So no block gets more
//! than a tile and a crowd, whatever the lengths.

use obsidian_array::{Array, DeviceExt};
use obsidian_compile::Options;
use obsidian_ir::Result;
use obsidian_lang::{Block, DynPull, Exp, Level, Pull, Sequential};
use obsidian_runtime::Device;

use crate::parts::strategy::{CROWD, PROBES};
use crate::parts::{Offsets, Undeclared, check_order};
use crate::team::Collectives;

/// The most offsets that one team checks, roughly.
const SHARE: usize = 1024;

/// How the work is cut.
#[derive(Clone, Copy, Hash)]
pub(super) struct Path {
    /// The elements in a tile.
    pub(super) size: usize,
    /// If not, a step is a tile, with all of its segments.
    pub(super) has_crowds: bool,
}

/// The first segment on a step or after it, and where that begins.
pub(super) type Cut = (Exp<usize>, Exp<usize>);

impl Path {
    /// The most segments that a block goes through.
    pub(super) fn crowd(self) -> usize {
        CROWD * self.size
    }

    pub(super) fn crowd_of(self, segment: Exp<usize>) -> Exp<usize> {
        if self.has_crowds { segment / self.crowd() } else { 0.into() }
    }

    /// A cut before each step, and one after the last. Even for offsets that decrease, the segments
    /// of the cuts rise from 0 to their number.
    ///
    /// A path with no crowds may skip segments, so their offsets are checked here.
    #[track_caller]
    pub(super) fn cuts(
        self,
        device: &Device,
        len: usize,
        offsets: Offsets<'_>,
    ) -> Result<Array<(usize, usize)>> {
        let crowds = offsets.len() / self.crowd();
        let steps = len.div_ceil(self.size).max(1) + if self.has_crowds { crowds } else { 0 };
        let teams = device
            .from_fn((steps + 1).max(if self.has_crowds { 0 } else { offsets.len() / SHARE }), |step| step);
        let call =
            teams.call("cut_segments", (self, offsets)).blame_caller().options(Options::new().width(PROBES));
        call.arguments((steps, offsets)).run(|_, input, (), (last, parameter): (Exp<usize>, Undeclared)| {
            let (offsets, last) = (offsets.declare(parameter), last.min(input.xs.len() - 1));
            let cuts = input.xs.per_block(|b, step| {
                if !self.has_crowds {
                    Self::check_share(b, offsets, step, input.xs.len());
                }
                let segment = b.choose(step.lt(last), |b| self.search(b, offsets, step), |_| offsets.len() - 1);
                (segment, offsets.at(segment))
            });
            cuts.take(last + 1)
        })
    }

    /// How many segments fall before a step. The probes do not depend on the step, so a later step
    /// never finds fewer.
    fn search(self, b: &mut Block, offsets: DynPull<Exp<usize>>, step: Exp<usize>) -> Exp<usize> {
        let ends = offsets.skip(1).padded(offsets.len(), usize::MAX);
        let whole = (Exp::from(0usize), offsets.len() - 1);
        let narrow = |b: &mut Block, (low, high): Cut| {
            let gap = (high - low) / PROBES + 1;
            let is_before = Pull::range(PROBES).map(move |probe| {
                let segment = low + (probe + 1) * gap - 1;
                segment.lt(high).and((tile_of(ends.at(segment), self.size) + self.crowd_of(segment)).lt(step))
            });
            let low = low + b.count(is_before) * gap;
            (low, high.min(low + gap - 1))
        };
        b.iterate_while(whole, |(low, high)| low.lt(high), narrow).0
    }

    /// Checks one of `shares` even shares of the offsets.
    fn check_share(b: &mut Block, offsets: DynPull<Exp<usize>>, share: Exp<usize>, shares: Exp<usize>) {
        let size = offsets.len().div_ceil(shares.max(1));
        let rises = offsets.zip_with(offsets.skip(1), |begin, end| begin.le(end)).skip(share * size).take(size);
        b.for_range(rises.len().div_ceil(8 * PROBES), |b, round| {
            let rises = rises.skip(round * (8 * PROBES)).padded(8 * PROBES, true);
            b.for_each(PROBES, |t, lane| {
                let fall = (0..8 * PROBES as u32)
                    .step_by(PROBES)
                    .fold(Exp::from(u32::MAX), |fall, step| rises.at(lane + step as usize).select(fall, step));
                let first = share * size + round * (8 * PROBES) + lane;
                check_order(t, first + fall.cast::<usize>(), fall.eq(u32::MAX));
            });
        });
    }
}

/// The tile of a segment that ends at `end`.
fn tile_of(end: Exp<usize>, size: usize) -> Exp<usize> {
    (end.max(1) - 1) / size
}
