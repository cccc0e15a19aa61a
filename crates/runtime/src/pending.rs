//! The bytes that a launch will use, while this thread is still describing it.
//!
//! Other work that the thread starts meanwhile would run before that launch, though it is written after it.

use std::cell::RefCell;

use obsidian_ir::{Error, ErrorKind, Result};

use crate::Region;
use crate::backend::Span;

struct Use {
    device: u64,
    span: Span,
    is_write: bool,
}

thread_local! {
    static USES: RefCell<Vec<Use>> = const { RefCell::new(Vec::new()) };
}

/// While it lasts, this thread's other work cannot conflict with the uses that it has been given.
pub struct Pending {
    /// The uses before these belong to an enclosing launch.
    first: usize,
}

impl Pending {
    /// One with no uses yet.
    pub fn begin() -> Self {
        Self { first: USES.with_borrow(Vec::len) }
    }

    /// Notes that the launch reads or writes `region`.
    pub fn add(&self, region: Region<'_>, is_write: bool) {
        USES.with_borrow_mut(|uses| {
            uses.push(Use { device: region.device().id(), span: region.span, is_write })
        });
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        USES.with_borrow_mut(|uses| uses.truncate(self.first));
    }
}

/// Refuses work that would change, or be changed by, a launch that is pending.
pub(crate) fn check(region: Region<'_>, is_write: bool) -> Result<()> {
    let conflicts = |other: &Use| {
        (is_write || other.is_write) && other.device == region.device().id() && other.span.overlaps(region.span)
    };
    if USES.try_with(|uses| uses.borrow().iter().any(conflicts)) == Ok(true) {
        let message = "this would run before the `at` or `set` above it, in the same `for_each` closure";
        return Err(Error::new(ErrorKind::Argument, message).help("move it out of the closure"));
    }
    Ok(())
}
