//! Part of a buffer, kept alive without a borrow.

use std::sync::Arc;

use crate::Region;
use crate::backend::Span;
use crate::buffer::Memory;
use crate::region::Owner;

/// A [`Region`] that shares in owning its buffer.
pub struct Held {
    span: Span,
    memory: Arc<Memory>,
}

impl Held {
    /// `None` for a cudarc slice, which only its borrow keeps alive.
    pub fn new(region: Region<'_>) -> Option<Self> {
        Some(Self { span: region.span, memory: region.memory()?.clone() })
    }

    /// The bytes.
    pub fn region(&self) -> Region<'_> {
        Region { span: self.span, owner: Owner::Buffer(&self.memory) }
    }
}
