//! The language that a kernel's author writes: [`Exp`], [`Pull`], [`Push`] and the four levels.
//!
//! Running a program in this language computes nothing. It records a program tree, which [`trace`]
//! returns. Use it through the `obsidian-gpu` package.

#![deny(missing_docs)]

mod builder;
mod cooperate;
mod element;
mod exp;
#[doc(hidden)]
pub mod fusion;
mod kernel;
mod length;
mod level;
mod math;
mod matrix;
mod mutable;
mod operators;
mod outline;
mod parts;
mod primitive;
mod pull;
mod push;
mod routine;
#[doc(hidden)]
pub mod script;
mod sequential;
mod words;

pub use cooperate::Earlier;
pub use element::{Element, IntoValue, Item, Value};
pub use exp::{Exp, can_fail, commutes};
pub use kernel::{KernelFn, Outputs, Params, Prefix, Unchecked, Unzipped, declare_value, trace, trace_at};
pub use length::{Bounded, IntoLength, Length};
pub use level::{Block, Divisible, Grid, Level, Printed, Team, Thread, Warp};
pub use matrix::{Edge, Pull2, Tiles};
pub use mutable::{AtomicAdd, AtomicCompare, AtomicInteger, AtomicNumber, GlobalMut, Mutable, SharedMut};
pub use primitive::{Bits, Float, Integer, Number, Primitive, Signed};
pub use pull::{BoundedPull, DynPull, Pull};
pub use push::{DynPush, IntoPush, Push, Writer};
pub use sequential::{Sequential, Var};
pub use words::{from_words, to_words};

/// What `#[derive(Element)]` expands to.
#[doc(hidden)]
pub mod derived {
    pub use obsidian_ir::{ExpId, Field, Ty};

    pub use crate::element::{Fields, constant};
}

/// Calls a macro once for each size of tuple, with two type names and an index for each field.
#[doc(hidden)]
#[macro_export]
macro_rules! for_tuples {
    ($each:ident) => {
        $each!(A AA 0, B BB 1);
        $each!(A AA 0, B BB 1, C CC 2);
        $each!(A AA 0, B BB 1, C CC 2, D DD 3);
        $each!(A AA 0, B BB 1, C CC 2, D DD 3, E EE 4);
        $each!(A AA 0, B BB 1, C CC 2, D DD 3, E EE 4, F FF 5);
        $each!(A AA 0, B BB 1, C CC 2, D DD 3, E EE 4, F FF 5, G GG 6);
        $each!(A AA 0, B BB 1, C CC 2, D DD 3, E EE 4, F FF 5, G GG 6, H HH 7);
    };
}
