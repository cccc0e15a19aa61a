//! The arrays that an inline closure uses, noted as it uses them.

use std::any::TypeId;
use std::cell::RefCell;
use std::panic::Location;

use obsidian_ir::{Error, Result, SourceLine};
use obsidian_lang::script::{self, Position, Slot};
use obsidian_lang::{Element, Exp, IntoValue, fusion};
use obsidian_runtime::{Device, Held, Pending, Region};

use crate::{Array, View, ViewMut};

/// One array parameter of the kernel.
pub(super) struct Captured {
    /// The device, the address, the length and the type: uses that agree in these share a parameter.
    identity: (u64, u64, usize, TypeId),
    source: Source,
    slot: Slot,
    /// `None` if there is an element for each index. The compiler then sees that the index is in range.
    pub(super) own_len: Option<usize>,
}

enum Source {
    /// The closure may drop the array before the launch.
    Held(Held),
    /// An index into the worker's list.
    Lent(usize),
}

impl Captured {
    pub(super) fn region<'a>(&'a self, lent: &[Region<'a>]) -> Region<'a> {
        match &self.source {
            Source::Held(held) => held.region(),
            Source::Lent(number) => lent[*number],
        }
    }
}

struct Captures {
    /// That of the script. A closure that is traced within it has another.
    generation: u64,
    count: usize,
    position: Position,
    arrays: Vec<Captured>,
    pending: Pending,
}

thread_local! {
    static CAPTURES: RefCell<Option<Captures>> = const { RefCell::new(None) };
}

/// Runs the closure of the script that is being recorded, and returns the arrays that it uses.
pub(super) fn collect(count: usize, position: Position, f: impl FnOnce()) -> Vec<Captured> {
    /// Puts back those of an enclosing call, even if the user's closure panics.
    struct Enclosing(Option<Captures>);
    impl Drop for Enclosing {
        fn drop(&mut self) {
            CAPTURES.set(self.0.take());
        }
    }
    let captures = Captures {
        generation: script::generation(),
        count,
        position,
        arrays: Vec::new(),
        pending: Pending::begin(),
    };
    let _enclosing = Enclosing(CAPTURES.replace(Some(captures)));
    f();
    CAPTURES.take().map(|captures| captures.arrays).unwrap_or_default()
}

/// The slot of an array that is borrowed for as long as `lent` is kept.
#[track_caller]
pub(super) fn lend<'a, T: Element>(view: Result<View<'a, T>>, lent: &mut Vec<Region<'a>>) -> Slot {
    capture(view, false, |region| {
        lent.push(region);
        Ok(Source::Lent(lent.len() - 1))
    })
}

#[track_caller]
fn hold<T: Element>(view: Result<View<'_, T>>, is_write: bool) -> Slot {
    let line = Location::caller();
    capture(view, is_write, |region| {
        Held::new(region).map(Source::Held).ok_or_else(|| {
            Error::build(line, "`at` and `set` cannot keep a cudarc slice alive until the launch")
                .help("take it with the worker's `input` or `mutable`")
        })
    })
}

#[track_caller]
fn capture<'a, T: Element>(
    view: Result<View<'a, T>>,
    is_write: bool,
    source: impl FnOnce(Region<'a>) -> Result<Source>,
) -> Slot {
    let line = Location::caller();
    let slot = CAPTURES.with_borrow_mut(|captures| {
        let Some(captures) = captures.as_mut().filter(|captures| captures.generation == script::generation())
        else {
            return Err(misplaced(view?.device(), line));
        };
        let view = view?;
        captures.pending.add(view.region, is_write);
        let identity = (view.device().id(), view.region.address(), view.len(), TypeId::of::<T>());
        if let Some(known) = captures.arrays.iter().find(|known| known.identity == identity) {
            return Ok(known.slot);
        }
        let source = source(view.region)?;
        let own_len = Some(view.len()).filter(|&len| len != captures.count);
        let slot = Slot::new::<T::Traced>(own_len.is_none().then_some(captures.position), line);
        captures.arrays.push(Captured { identity, source, slot, own_len });
        Ok(slot)
    });
    slot.unwrap_or_else(|error| {
        _ = fusion::refuse::<Exp<usize>>(error);
        Slot::new::<T::Traced>(None, line)
    })
}

fn misplaced(device: &Device, line: SourceLine) -> Error {
    if !script::is_idle() {
        return Error::build(line, "only the closure of `gpu.for_each` can use an array from around it")
            .help("make it a parameter of the kernel, or hand it to an array's closure by `with`");
    }
    let error = Error::build(line, "`at` and `set` work only inside the closure of `gpu.for_each`")
        .help("on the host, take a slice, and use `to_vec` or `copy_from_slice`");
    // No kernel is being built, so there is none to refuse.
    device.report_later(&error);
    error
}

macro_rules! reads {
    ($($type:ty => |$array:ident| $view:expr,)*) => {$(
        impl<T: Element> $type {
            /// An element, inside the closure of [`for_each`](crate::Inline::for_each). An index out of
            /// range fails the launch.
            #[track_caller]
            pub fn at(&self, index: impl IntoValue<Value = Exp<usize>>) -> T::Traced {
                let $array = self;
                hold($view, false).at(index.into_value(), Location::caller())
            }
        }
    )*};
}

reads! {
    Array<T> => |array| array.view(),
    View<'_, T> => |view| Ok(*view),
    ViewMut<'_, T> => |view| Ok(view.view),
}

macro_rules! writes {
    ($($type:ty => |$array:ident| $view:expr,)*) => {$(
        impl<T: Element> $type {
            /// Changes an element, inside the closure of [`for_each`](crate::Inline::for_each). An index
            /// out of range fails the launch.
            #[track_caller]
            pub fn set(&mut self, index: impl IntoValue<Value = Exp<usize>>, value: impl IntoValue<Value = T::Traced>) {
                let $array = self;
                hold($view, true).set(index.into_value(), value.into_value());
            }
        }
    )*};
}

writes! {
    Array<T> => |array| array.view(),
    ViewMut<'_, T> => |view| Ok(view.view),
}
