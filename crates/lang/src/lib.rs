//! The language that a kernel's author writes: [`Exp`], [`Pull`], [`Push`] and the four levels.
//!
//! Running a program in this language computes nothing. It records a program tree, which [`trace`]
//! returns. Use it through the `obsidian-gpu` package.

#![deny(missing_docs)]

mod builder;
mod element;
mod exp;
mod kernel;
mod length;
mod level;
mod math;
mod mutable;
mod operators;
mod parts;
mod primitive;
mod pull;
mod push;
mod sequential;

pub use element::{Element, IntoValue, Item, Value};
pub use exp::Exp;
pub use kernel::{KernelFn, Outputs, Params, Unzipped, trace};
pub use length::{Bounded, IntoLength, Length};
pub use level::{Block, Divisible, Grid, Level, Team, Thread, Warp};
pub use mutable::{AtomicInteger, AtomicNumber, GlobalMut, Mutable, SharedMut};
pub use primitive::{Bits, Float, Integer, Number, Primitive, Signed};
pub use pull::{BoundedPull, DynPull, Pull};
pub use push::{DynPush, IntoPush, Push, Writer};
pub use sequential::{Sequential, Var};

/// Calls a macro once for each size of tuple, with a type name and an index for each field.
#[doc(hidden)]
#[macro_export]
macro_rules! for_tuples {
    ($each:ident) => {
        $each!(A 0, B 1);
        $each!(A 0, B 1, C 2);
        $each!(A 0, B 1, C 2, D 3);
        $each!(A 0, B 1, C 2, D 3, E 4);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
    };
}
