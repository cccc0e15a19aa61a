//! The ways in which a key names a bin.

mod even;

use obsidian_array::Arguments;
use obsidian_lang::{Exp, Number, Params, Thread};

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
    fn find(self, t: &mut Thread, bins: Self::Traced, key: Exp<K>, f: impl FnOnce(&mut Thread, Exp<usize>));
}
