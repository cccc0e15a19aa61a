//! The element types that a `u32` is stored as.

use obsidian_gpu::prelude::*;

use crate::dice::Dice;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Bool,
    U8,
    I16,
    U32,
    U64,
    F16,
    F32,
    Tuple,
    Array,
    Struct,
}

/// Fields of three sizes, with padding between them.
#[derive(Clone, Copy, Element)]
pub struct Mixed {
    low: i8,
    middle: f64,
    high: u16,
}

/// Evaluates `$body` with `$T` as the format's type.
macro_rules! with_type {
    ($format:expr, $T:ident => $body:expr) => {
        with_type!($format, $T => $body; Bool bool, U8 u8, I16 i16, U32 u32, U64 u64, F16 f16, F32 f32,
            Tuple (u8, u32), Array [u16; 3], Struct $crate::format::Mixed)
    };
    ($format:expr, $T:ident => $body:expr; $($name:ident $type:ty),*) => {
        match $format {
            $(Format::$name => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_type;

impl Format {
    /// Most often `U32`.
    pub fn any(dice: &mut Dice) -> Self {
        use Format::*;
        if dice.percent(55) { U32 } else { dice.pick(&[Bool, U8, I16, U64, F16, F32, Tuple, Array, Struct]) }
    }

    /// The bits that survive being stored.
    pub fn mask(self) -> u32 {
        with_type!(self, T => T::MASK)
    }
}

/// Unpacking depends on every field, and on both halves of a `u64`.
pub trait Packed: Element {
    const MASK: u32;
    fn pack(x: u32) -> Self;
    fn unpack(self) -> u32;
    fn pack_traced(x: Exp<u32>) -> Self::Traced;
    fn unpack_traced(packed: Self::Traced) -> Exp<u32>;
}

macro_rules! packed {
    ($type:ty, $mask:expr, |$x:ident| $pack:expr, $pack_traced:expr, |$p:pat_param| $unpack:expr, $unpack_traced:expr) => {
        impl Packed for $type {
            const MASK: u32 = $mask;

            fn pack($x: u32) -> Self {
                $pack
            }

            fn unpack(self) -> u32 {
                let $p = self;
                $unpack
            }

            fn pack_traced($x: Exp<u32>) -> Self::Traced {
                $pack_traced
            }

            fn unpack_traced($p: Self::Traced) -> Exp<u32> {
                $unpack_traced
            }
        }
    };
}

packed!(bool, 1, |x| x & 1 == 1, (x & 1).eq(1), |p| p.into(), p.cast());
packed!(u8, 0xff, |x| x as u8, x.cast(), |p| p.into(), p.cast());
packed!(i16, 0xffff, |x| x as i16, x.cast(), |p| p as u32 & 0xffff, p.cast::<u32>() & 0xffff);
packed!(u32, !0, |x| x, x, |p| p, p);
packed!(u64, !0, |x| u64::from(x) << 16, x.cast::<u64>() << 16, |p| (p >> 16) as u32, (p >> 16).cast());
packed!(f16, 0x7ff, |x| f16::from_f32(x as f32), (x & 0x7ff).cast(), |p| p.to_f32() as u32, p.cast());
packed!(f32, 0xff_ffff, |x| x as f32, (x & 0xff_ffff).cast(), |p| p as u32, p.cast());
packed!(
    (u8, u32),
    !0,
    |x| (x as u8, x >> 8),
    (x.cast(), x >> 8),
    |(low, high)| high << 8 | u32::from(low),
    high << 8 | low.cast::<u32>()
);
packed!(
    [u16; 3],
    !0,
    |x| [0, 11, 22].map(|shift| (x >> shift & 0x7ff) as u16),
    [0, 11, 22].map(|shift| (x >> shift & 0x7ff).cast()),
    |[a, b, c]| u32::from(a) | u32::from(b) << 11 | u32::from(c) << 22,
    a.cast::<u32>() | b.cast::<u32>() << 11 | c.cast::<u32>() << 22
);
packed!(
    Mixed,
    !0,
    |x| Mixed { low: x as i8, middle: (x & 0xff00).into(), high: (x >> 16) as u16 },
    MixedExp { low: x.cast(), middle: (x & 0xff00).cast(), high: (x >> 16).cast() },
    |p| p.low as u32 & 0xff | p.middle as u32 | u32::from(p.high) << 16,
    p.low.cast::<u32>() & 0xff | p.middle.cast::<u32>() | p.high.cast::<u32>() << 16
);
