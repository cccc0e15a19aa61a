//! Offsets of any of their four types, so that an algorithm is instantiated once for them all.

use std::hash::{Hash, Hasher};

use obsidian_array::{Arguments, IntoDelayed, Launch, Scalar, View};
use obsidian_ir::Result;
use obsidian_lang::{DynPull, Exp, Integer, Level, Params, Thread};

use crate::Reductions;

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

            /// The first offset that is greater than the next, or else the last. It does not wait.
            pub(crate) fn first_fall(self) -> Result<Scalar<usize>> {
                match self {
                    $(Self::$variant(offsets) => {
                        let last = offsets.len() - 1;
                        // `min` needs an element, and the position of a lone offset is 0 too.
                        if last == 0 {
                            return offsets.argmin();
                        }
                        let rises = offsets.slice(..last)?.cast::<usize>().le(offsets.slice(1..)?.cast::<usize>());
                        rises.enumerate().with(last).map(|(i, rises), last| rises.select(last, i)).min()
                    })*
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

/// A negative offset counts as a huge one, so it fails this check or [`check_end`].
pub(crate) fn check_order(t: &mut Thread, segment: Exp<usize>, rises: Exp<bool>) {
    let message = "the offsets of segments must not decrease or be negative: see offsets {} and {}";
    t.assert_showing(rises, message, [segment, segment + 1]);
}

/// With offsets that do not decrease, this puts every segment inside the array.
pub(crate) fn check_end(t: &mut Thread, offsets: DynPull<Exp<usize>>, len: Exp<usize>) {
    let message =
        "the offsets of segments must not be negative or pass the end: the last is {}, for {} elements";
    t.assert_showing(offsets.last().le(len), message, [offsets.last(), len]);
}
