//! What the simulator says about a kernel that breaks a rule.

use std::fmt;

use obsidian_ir::{Error, ErrorKind};

/// The rule that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportKind {
    /// No barrier orders two accesses that are neither both reads nor both atomic.
    Race,
    /// A read of what nothing wrote, or an output that is left incomplete.
    Unwritten,
    /// An access outside its buffer, or a shuffle from outside its group.
    OutOfRange,
    /// An access that is not aligned to its size.
    Misaligned,
    /// A barrier or shuffle that only a part of its group reaches.
    Divergence,
    /// Every running block waits for something that no running block publishes.
    Deadlock,
    /// Two live shared buffers use the same bytes.
    Overlap,
    /// A write to an input.
    ReadOnly,
    /// The kernel is not SPMD-C, or the arguments do not suit its signature. Nothing ran.
    Invalid,
}

/// The first broken rule of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub kind: ReportKind,
    /// Names the block, the threads and the element.
    pub message: String,
}

impl Report {
    pub(crate) fn new(kind: ReportKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn in_kernel(self, name: &str) -> Self {
        Self::new(self.kind, format!("kernel `{name}`: {}", self.message))
    }

    /// Refuses a launch with the wrong number of arguments.
    pub(crate) fn unless_equal(what: &str, expected: usize, found: usize) -> Result<(), Self> {
        if expected == found {
            return Ok(());
        }
        Err(Self::new(ReportKind::Invalid, format!("it takes {expected} {what}, but the launch has {found}")))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Report {}

impl From<Report> for Error {
    fn from(report: Report) -> Self {
        Error::new(ErrorKind::Simulator, report.message)
    }
}
