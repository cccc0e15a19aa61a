//! Offsets of any of their four types, so that an algorithm is instantiated once for them all.
#![allow(dead_code)]

use std::hash::{Hash, Hasher};

use obsidian_array::{Arguments, Launch, View};
use obsidian_lang::{DynPull, Exp, Integer, Params};

/// A type that the offsets of segments can have: `u32`, `i32`, `u64`, `i64` or `usize`.
pub trait Offset: Integer {
    #[doc(hidden)]
    fn erased(offsets: View<'_, Self>) -> Offsets<'_>;
}

/// The parameter that [`Offsets`] are passed for. They must be a call's last argument, and part of
/// its key; its builder calls [`Offsets::declare`] before it declares anything else.
pub struct Undeclared(());

impl Params for Undeclared {
    fn declare() -> Self {
        Self(())
    }
}

macro_rules! offsets {
    ($($variant:ident $type:ty),*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Offsets<'a> {
            $($variant(View<'a, $type>),)*
        }

        $(impl Offset for $type {
            fn erased(offsets: View<'_, Self>) -> Offsets<'_> {
                Offsets::$variant(offsets)
            }
        })*

        impl Offsets<'_> {
            pub(crate) fn len(self) -> usize {
                match self {
                    $(Self::$variant(offsets) => offsets.len(),)*
                }
            }

            /// The offsets, unchecked, in the kernel that is being built. A negative one is past every end.
            pub(crate) fn declare(self, _: Undeclared) -> DynPull<Exp<usize>> {
                match self {
                    $(Self::$variant(_) => DynPull::<Exp<$type>>::declare().map(Exp::cast),)*
                }
            }
        }

        impl<'a> Arguments<'a, Undeclared> for Offsets<'a> {
            fn pass(self, launch: &mut Launch<'a>) {
                match self {
                    $(Self::$variant(offsets) => Arguments::<DynPull<Exp<$type>>>::pass(offsets, launch),)*
                }
            }
        }
    };
}
offsets!(U32 u32, I32 i32, U64 u64, I64 i64, Usize usize);

impl Hash for Offsets<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
    }
}
