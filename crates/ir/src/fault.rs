//! Checks. One can fail when the kernel is built, at launch or on the device, and reads the same.

use crate::{Error, ErrorKind, ExpId, SourceLine};

/// An index into a program's list of faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FaultId(pub u32);

/// What a check guards against. The comments name the two numbers that it reports.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FaultKind {
    /// The index, and the length.
    OutOfRange,
    DivisionByZero,
    /// The length, and the chunk's length.
    Remainder,
    /// The length that was found, and the one expected.
    WrongLength,
    /// The length, and the capacity.
    OverCapacity,
    /// Where the split is, and the length.
    SplitPastEnd,
    /// The lengths of the two parts.
    UnevenParts,
    Empty,
    /// The length, and what it was multiplied by or added to.
    TooLong,
    Assertion(String),
    /// An assertion that has a `{}` for each number that it shows.
    Showing(String),
}

/// A way for one line of the user's program to fail.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub kind: FaultKind,
    pub line: SourceLine,
}

impl Fault {
    /// The error to report. `context` follows the message, to say who failed.
    pub fn error(&self, kind: ErrorKind, [a, b]: [u64; 2], context: &str) -> Error {
        let failed = |text: &str| Error::new(kind, format!("assertion failed: {text}{context}")).at(self.line);
        let (message, help) = match &self.kind {
            FaultKind::OutOfRange => (
                // An index that wrapped below zero reads better with its sign.
                format!("index {} is out of range for an array of {b} elements", a as i64),
                "guard the access with `when` or `select`, or clamp the index with `min`".into(),
            ),
            FaultKind::DivisionByZero => {
                ("integer division by zero".into(), "guard it: `d.eq(0).select(0, n / d)`".into())
            }
            FaultKind::Remainder => (
                format!("cannot split {a} elements into chunks of {b}: {} are left over", a % b.max(1)),
                format!("`chunks_padded({b}, fill)` completes the last chunk"),
            ),
            FaultKind::WrongLength => (
                format!("the array has {a} elements, where {b} are expected"),
                "`take` shortens an array, and `chain` lengthens one".into(),
            ),
            FaultKind::OverCapacity => (
                format!("the array has {a} elements, more than its capacity of {b}"),
                "raise the capacity, or work through the array in tiles".into(),
            ),
            FaultKind::SplitPastEnd => (
                format!("cannot split an array of {b} elements at {a}"),
                "`take` and `skip` stop at the end of the array".into(),
            ),
            FaultKind::UnevenParts => (
                format!("zipping parts of {a} and {b} elements would lose the odd one"),
                "pad the array to an even length, or drop the odd element on purpose with `take`".into(),
            ),
            FaultKind::Empty => (
                "the array is empty".into(),
                "test its length first or, in a kernel, `chain` an identity element to it".into(),
            ),
            FaultKind::TooLong => (
                format!("a length made from {a} and {b} does not fit in a `usize`"),
                "use shorter arrays".into(),
            ),
            FaultKind::Assertion(text) => return failed(text),
            FaultKind::Showing(format) => {
                let [a, b] = [a, b].map(|number| (number as i64).to_string());
                return failed(&format.replacen("{}", &a, 1).replacen("{}", &b, 1));
            }
        };
        Error::new(kind, message + context).at(self.line).help(help)
    }
}

/// Something that must hold, and what to report if it does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub holds: ExpId,
    pub fault: FaultId,
    /// The two `U64` numbers of the report.
    pub shown: [ExpId; 2],
}

impl Condition {
    pub fn exps(&self) -> [ExpId; 3] {
        [self.holds, self.shown[0], self.shown[1]]
    }

    pub fn exps_mut(&mut self) -> [&mut ExpId; 3] {
        let [first, second] = &mut self.shown;
        [&mut self.holds, first, second]
    }
}

/// A check that failed in a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    pub fault: FaultId,
    pub shown: [u64; 2],
}
