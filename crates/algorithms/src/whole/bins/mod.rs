//! The ways in which a key names a bin.

mod edges;
mod even;

use obsidian_array::Arguments;
use obsidian_lang::{Exp, Number, Params, Sequential, Thread};

pub(super) use edges::Edges;
pub(super) use even::Even;

/// Bins for keys of type `K`, as the host describes them.
pub(super) trait Bins<K: Number>: Copy {
    /// The same bins, as a kernel's parameters.
    type Traced: Params + Copy + 'static;

    fn argument<'a>(self) -> impl Arguments<'a, Self::Traced>
    where
        Self: 'a;

    fn len(self) -> usize;

    /// All that the kernel depends on, beside the parameters and their types.
    fn variant(self) -> bool {
        false
    }

    fn traced_len(bins: Self::Traced) -> Exp<usize>;

    /// Runs `f` on the key's bin, if it has one.
    fn find(self, t: &mut Thread, bins: Self::Traced, key: Exp<K>, f: impl Fn(&mut Thread, Exp<usize>));
}

/// This many bins, for keys that are their numbers.
#[derive(Clone, Copy)]
pub(super) struct Numbered(pub(super) usize);

impl Bins<usize> for Numbered {
    type Traced = Exp<usize>;

    fn argument<'a>(self) -> impl Arguments<'a, Self::Traced>
    where
        Self: 'a,
    {
        self.0
    }

    fn len(self) -> usize {
        self.0
    }

    fn traced_len(len: Exp<usize>) -> Exp<usize> {
        len
    }

    fn find(self, t: &mut Thread, len: Exp<usize>, key: Exp<usize>, f: impl Fn(&mut Thread, Exp<usize>)) {
        t.when(key.lt(len), |t| f(t, key));
    }
}
