//! An array that is on both the host and a device.

use std::fmt;

use obsidian_ir::Result;
use obsidian_lang::Element;
use obsidian_runtime::Device;

use crate::{Array, IntoView, IntoViewMut, View, ViewMut};

/// Elements on the host with a twin on a device. Asking for one side copies only if the other side
/// has been borrowed mutably since the two last agreed.
///
/// A `&mut Mirrored` can be passed to a kernel. That counts as a change only for a `GlobalMut`.
pub struct Mirrored<T> {
    host: Vec<T>,
    twin: Array<T>,
    /// `None` while the two agree.
    newer: Option<Side>,
    copies: Copies,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Host,
    Device,
}

/// How often a [`Mirrored`] has been copied each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copies {
    /// From the host to the device.
    pub uploads: u64,
    /// From the device to the host.
    pub downloads: u64,
}

impl<T: Element> Mirrored<T> {
    /// Makes room on the device, and copies nothing yet.
    pub fn new(device: &Device, elements: Vec<T>) -> Result<Self> {
        let twin = Array::unwritten(device, elements.len())?;
        Ok(Self { host: elements, twin, newer: Some(Side::Host), copies: Copies::default() })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.host.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.host.is_empty()
    }

    /// The elements on the host. If a launch that changed them has failed, this returns its error.
    pub fn host(&mut self) -> Result<&[T]> {
        if self.newer == Some(Side::Device) {
            self.twin.view()?.copy_back(&mut self.host)?;
            self.newer = None;
            self.copies.downloads += 1;
        }
        Ok(&self.host)
    }

    /// The elements on the host, to change.
    pub fn host_mut(&mut self) -> Result<&mut [T]> {
        self.host()?;
        self.newer = Some(Side::Host);
        Ok(&mut self.host)
    }

    /// The elements on the device.
    pub fn view(&mut self) -> Result<View<'_, T>> {
        if self.newer == Some(Side::Host) {
            self.twin.copy_from_slice(&self.host)?;
            self.newer = None;
            self.copies.uploads += 1;
        }
        self.twin.view()
    }

    /// The elements on the device, to change. Call it before each replay of a graph that changes them.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_, T>> {
        self.view()?;
        self.newer = Some(Side::Device);
        self.twin.slice_mut(..)
    }

    /// Drops what the device has changed since the last copy, as after a launch that failed.
    pub fn revert(&mut self) {
        self.newer = self.newer.and(Some(Side::Host));
    }

    /// The elements on the host, without their twin.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        self.host()?;
        Ok(self.host)
    }

    /// The copies so far.
    pub fn copies(&self) -> Copies {
        self.copies
    }
}

impl<'a, T: Element> IntoView<'a> for &'a mut Mirrored<T> {
    type Element = T;

    fn into_view(self) -> Result<View<'a, T>> {
        self.view()
    }
}

impl<'a, T: Element> IntoViewMut<'a> for &'a mut Mirrored<T> {
    type Element = T;

    fn into_view_mut(self) -> Result<ViewMut<'a, T>> {
        self.view_mut()
    }
}

impl<T: Element> fmt::Debug for Mirrored<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mirrored").field(&self.twin).finish()
    }
}
