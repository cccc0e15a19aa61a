//! One access of one thread, and the checks that every kind of memory makes of it.

use std::ops::Range;

use obsidian_ir::Ty;

use crate::group::ThreadId;
use crate::history::Race;
use crate::{Report, ReportKind};

/// The most bytes that one instruction moves. `sbase` and local arrays are aligned to it.
pub const WIDEST_ACCESS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    Atomic,
}

impl Kind {
    pub const ALL: [Kind; 3] = [Kind::Read, Kind::Write, Kind::Atomic];

    pub fn conflicts_with(self, other: Kind) -> bool {
        self != other || self == Kind::Write
    }

    fn verb(self) -> &'static str {
        match self {
            Kind::Read => "reads",
            Kind::Write => "writes",
            Kind::Atomic => "atomically updates",
        }
    }
}

/// An access to `count` scalars, from scalar number `first` of a buffer.
pub struct Request {
    pub thread: ThreadId,
    pub kind: Kind,
    pub ty: Ty,
    pub first: u64,
    pub count: usize,
}

/// Bytes that several threads can reach.
pub struct Site {
    /// An array parameter, or `None` for `sbase`.
    pub array: Option<usize>,
    pub bytes: Range<usize>,
}

impl Site {
    pub fn overlaps(&self, other: &Site) -> bool {
        self.array == other.array && self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }
}

/// An access that breaks a rule.
pub struct Refusal {
    pub report: Report,
    /// Where a race or a read of unwritten memory is, so that the one can explain the other.
    pub site: Option<Site>,
}

pub type Checked<T> = Result<T, Box<Refusal>>;

/// A buffer, as a report speaks of it.
pub trait Named {
    fn name(&self) -> String;

    /// The bytes from one element to the next.
    fn element_size(&self) -> usize;
}

impl Request {
    /// The bytes that are asked for, counted from the start of the buffer. That has `len` bytes,
    /// and starts `origin` bytes after an address that is known to be a multiple of `alignment`.
    #[inline]
    pub fn bytes(
        &self,
        buffer: &impl Named,
        origin: usize,
        len: usize,
        alignment: usize,
    ) -> Checked<Range<usize>> {
        let size = self.count * self.ty.size();
        let start = usize::try_from(self.first).unwrap_or(usize::MAX).saturating_mul(self.ty.size());
        if start.saturating_add(size) > len {
            let why = format!(", which has {} elements", len / buffer.element_size());
            return Err(self.refuse(ReportKind::OutOfRange, buffer, &why));
        }
        if !size.is_power_of_two() || size > alignment.min(WIDEST_ACCESS) || (origin + start) & (size - 1) != 0
        {
            let why = format!(
                " as {size} bytes at once, but they start {} bytes after an address that is aligned to {alignment}",
                origin + start
            );
            return Err(self.refuse(ReportKind::Misaligned, buffer, &why));
        }
        Ok(start..start + size)
    }

    /// Says who does what to the first element that is asked for, and then `why` that is wrong.
    #[cold]
    pub fn refuse(&self, kind: ReportKind, buffer: &impl Named, why: &str) -> Box<Refusal> {
        // An index that wrapped below zero reads better with its sign.
        let byte = i128::from(self.first as i64) * self.ty.size() as i128;
        Box::new(Refusal { report: self.report(kind, buffer, byte, why), site: None })
    }

    /// Like [`Self::refuse`], for what is wrong with the contents of `byte` of the buffer.
    #[cold]
    pub fn refuse_at(&self, kind: ReportKind, buffer: &impl Named, byte: usize, why: &str) -> Box<Refusal> {
        Box::new(Refusal { report: self.report(kind, buffer, byte as i128, why), site: None })
    }

    fn report(&self, kind: ReportKind, buffer: &impl Named, byte: i128, why: &str) -> Report {
        let element = byte.div_euclid(buffer.element_size() as i128);
        Report::new(
            kind,
            format!("{} {} element {element} of {}{why}", self.thread, self.kind.verb(), buffer.name()),
        )
    }

    /// The buffer starts at byte `origin` of the memory whose history found the race.
    #[cold]
    pub fn refuse_race(&self, buffer: &impl Named, origin: usize, race: Race) -> Box<Refusal> {
        let why = format!(", and {} {} the same bytes with no barrier between", race.thread, race.kind.verb());
        self.refuse_at(ReportKind::Race, buffer, race.byte - origin, &why)
    }

    #[cold]
    pub fn refuse_unwritten(&self, buffer: &impl Named, byte: usize) -> Box<Refusal> {
        self.refuse_at(ReportKind::Unwritten, buffer, byte, ", which is unwritten")
    }
}

impl Refusal {
    pub fn at(mut self: Box<Self>, array: Option<usize>, bytes: &Range<usize>) -> Box<Self> {
        self.site = Some(Site { array, bytes: bytes.clone() });
        self
    }
}
