//! What a sort writes for each element.

use obsidian_array::{Arguments, Array, Delayed};
use obsidian_ir::Result;
use obsidian_lang::{Element, Exp, GlobalMut, Params, Thread, Value};
use obsidian_runtime::Device;

use super::uninit;

/// The results of a sort of `T`.
pub(super) trait Output<T: Value> {
    type Arrays;
    type Params: Params + Copy + 'static;
    const HAS_INDEX: bool;

    fn uninit(device: &Device, len: usize) -> Result<Self::Arrays>;

    fn arguments(arrays: &mut Self::Arrays) -> impl Arguments<'_, Self::Params>;

    /// Gives the arrays the length of `xs`, which can be on the device.
    fn lend_len(xs: &Delayed<'_, impl Element>, arrays: Self::Arrays) -> Result<Self::Arrays>;

    /// Puts `x` at `place`. `index` is where it was in its segment.
    ///
    /// # Safety
    /// `place` is in range, and nobody else writes it.
    #[allow(unsafe_code)]
    unsafe fn write(out: Self::Params, t: &mut Thread, place: Exp<usize>, index: Exp<usize>, x: T);
}

macro_rules! in_one_array {
    ($($(#[$doc:meta])* $name:ident: $traced:ty, $has_index:literal, |$index:pat_param, $x:pat_param| $value:expr;)*) => {$(
        $(#[$doc])*
        pub(super) struct $name;

        #[allow(unsafe_code)]
        impl<T: Value> Output<T> for $name {
            type Arrays = Array<<$traced as Value>::Host>;
            type Params = GlobalMut<$traced>;
            const HAS_INDEX: bool = $has_index;

            fn uninit(device: &Device, len: usize) -> Result<Self::Arrays> {
                uninit(device, len)
            }

            fn arguments(arrays: &mut Self::Arrays) -> impl Arguments<'_, Self::Params> {
                arrays
            }

            fn lend_len(xs: &Delayed<'_, impl Element>, array: Self::Arrays) -> Result<Self::Arrays> {
                xs.lend_len(array)
            }

            unsafe fn write(out: Self::Params, t: &mut Thread, place: Exp<usize>, $index: Exp<usize>, $x: T) {
                // SAFETY: the caller's.
                unsafe { out.unchecked() }.store(t, place, $value);
            }
        }
    )*};
}

in_one_array! {
    Elements: T, false, |_, x| x;
    Indices: Exp<usize>, true, |index, _| index;
    /// Each element with its index.
    Both: (T, Exp<u32>), true, |index, x| (x, index.cast::<u32>());
}

/// Each field of a pair in an array of its own.
pub(super) struct Fields;

#[allow(unsafe_code)]
impl<K: Value, V: Value> Output<(K, V)> for Fields {
    type Arrays = (Array<K::Host>, Array<V::Host>);
    type Params = (GlobalMut<K>, GlobalMut<V>);
    const HAS_INDEX: bool = false;

    fn uninit(device: &Device, len: usize) -> Result<Self::Arrays> {
        Ok((uninit(device, len)?, uninit(device, len)?))
    }

    fn arguments((keys, values): &mut Self::Arrays) -> impl Arguments<'_, Self::Params> {
        (keys, values)
    }

    fn lend_len(xs: &Delayed<'_, impl Element>, (keys, values): Self::Arrays) -> Result<Self::Arrays> {
        Ok((xs.lend_len(keys)?, xs.lend_len(values)?))
    }

    unsafe fn write(
        out: Self::Params,
        t: &mut Thread,
        place: Exp<usize>,
        index: Exp<usize>,
        (key, value): (K, V),
    ) {
        // SAFETY: the caller's.
        unsafe {
            Elements::write(out.0, t, place, index, key);
            Elements::write(out.1, t, place, index, value);
        }
    }
}
