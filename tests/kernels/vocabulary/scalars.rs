//! Every operation on every scalar type, at each pair of its edge values.

use itertools::iproduct;
use obsidian_gpu::prelude::*;

use crate::support::{gpu, random, run};

/// Runs `traced` on each pair of `values`, and checks each of its results against `host`.
#[track_caller]
fn check<T: Element + std::fmt::Debug, U: Element + std::fmt::Debug, const N: usize>(
    values: &[T],
    names: [&str; N],
    traced: fn(T::Traced, T::Traced) -> [U::Traced; N],
    host: fn(T, T) -> [U; N],
    agree: fn(U, U) -> bool,
) {
    let pairs: Vec<_> = iproduct!(values, values).map(|(&x, &y)| (x, y)).collect();
    // One item for each thread keeps the CUDA C short.
    let kernel = Kernel::with_options("scalars", Options::new().width(1024), |pairs: DynPull<_>| {
        pairs.map(move |(x, y)| traced(x, y))
    });
    let results = run(&kernel.unwrap(), &pairs).unwrap();
    assert_eq!(results.len(), pairs.len());
    for (&(x, y), found) in pairs.iter().zip(results) {
        for ((name, found), expected) in names.iter().zip(found).zip(host(x, y)) {
            let ty = std::any::type_name::<T>();
            assert!(agree(found, expected), "{ty}: {name} at {x:?}, {y:?} is {found:?}, not {expected:?}");
        }
    }
}

/// A table of `traced => host`. Where the host's form is left out, it is the same text.
macro_rules! table {
    ($values:expr, $agree:expr, |$x:ident, $y:ident| -> $result:ty { $($traced:expr $(=> $host:expr)?,)* }) => {
        check::<_, $result, _>(
            &$values,
            [$(stringify!($traced)),*],
            |$x, $y| [$($traced),*],
            |$x, $y| [$(table!(@first $($host,)? $traced,)),*],
            $agree,
        )
    };
    (@first $first:expr, $($rest:expr,)?) => { $first };
}

fn equal<T: PartialEq>(found: T, expected: T) -> bool {
    found == expected
}

/// Equal bits, except that any NaN will do for another.
fn same<T: Into<f64>>(found: T, expected: T) -> bool {
    let (found, expected) = (found.into(), expected.into());
    found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan()
}

macro_rules! comparisons {
    ($values:expr) => {
        table!($values, equal, |x, y| -> bool {
            x.eq(y) => x.eq(&y),
            x.ne(y) => x.ne(&y),
            x.lt(y) => x.lt(&y),
            x.le(y) => x.le(&y),
            x.gt(y) => x.gt(&y),
            x.ge(y) => x.ge(&y),
        })
    };
}

macro_rules! casts {
    ($values:expr, |$x:ident| $source:expr) => {
        casts!($values, |$x| $source, u8 u16 u32 u64 usize i8 i16 i32 i64 isize)
    };
    ($values:expr, |$x:ident| $source:expr, $($integer:ident)*) => {
        table!($values, equal, |$x, _y| -> u64 {
            $($x.cast::<$integer>().cast() => $source as $integer as u64,)*
        });
        table!($values, same, |$x, _y| -> f64 {
            $x.cast() => $source as f64,
            $x.cast::<f32>().cast() => ($source as f32).into(),
            $x.cast::<f16>().cast() => f16::from_f32($source as f32).into(),
            $x.cast::<bf16>().cast() => bf16::from_f32($source as f32).into(),
        })
    };
}

macro_rules! integer_edges {
    ($type:ty) => {
        [0, 1, 2, 7, 33, 100, !0, !6, <$type>::MIN, <$type>::MIN + 1, <$type>::MAX, <$type>::MAX / 3]
    };
}

macro_rules! integers {
    ($($test:ident: $type:ident,)*) => {$(
        #[test]
        fn $test() {
            let values = integer_edges!($type);
            table!(values, equal, |x, y| -> $type {
                x + y => x.wrapping_add(y),
                x - y => x.wrapping_sub(y),
                x * y => x.wrapping_mul(y),
                100 - x => (100 as $type).wrapping_sub(x),
                y.eq(0).select(5, x / y) => if y == 0 { 5 } else { x.wrapping_div(y) },
                y.eq(0).select(5, x % y) => if y == 0 { 5 } else { x.wrapping_rem(y) },
                x / 8,
                x % 8,
                x / 7,
                x.div_ceil(7) => -((-(x as i128)).div_euclid(7)) as $type,
                x.pow(5) => x.wrapping_pow(5),
                x & y,
                x | y,
                x ^ y,
                !x,
                x << 3,
                x >> 3,
                x << y => x.wrapping_shl(y as u32),
                x >> y => x.wrapping_shr(y as u32),
                x.rotate_left(y.cast()) => x.rotate_left(y as u32),
                x.rotate_right(y.cast()) => x.rotate_right(y as u32),
                x.reverse_bits(),
                x.count_ones().cast() => x.count_ones() as $type,
                x.leading_zeros().cast() => x.leading_zeros() as $type,
                x.trailing_zeros().cast() => x.trailing_zeros() as $type,
                x.min(y),
                x.max(y),
                x.clamp(2, 33),
            });
            comparisons!(values);
            casts!(values, |x| x);
        }
    )*};
}

integers! {
    u8_is_rusts: u8,
    u16_is_rusts: u16,
    u32_is_rusts: u32,
    u64_is_rusts: u64,
    usize_is_rusts: usize,
    i8_is_rusts: i8,
    i16_is_rusts: i16,
    i32_is_rusts: i32,
    i64_is_rusts: i64,
    isize_is_rusts: isize,
}

#[test]
fn signs_of_integers_wrap() {
    macro_rules! signs {
        ($($type:ty),*) => {$(
            table!(integer_edges!($type), equal, |x, _y| -> $type {
                -x => x.wrapping_neg(),
                x.abs() => x.wrapping_abs(),
                x.signum(),
            });
        )*};
    }
    signs!(i8, i16, i32, i64);
}

#[test]
fn bool_is_rusts() {
    table!([false, true], equal, |x, y| -> bool {
        x & y,
        x | y,
        x ^ y,
        !x,
        x.and(y) => x && y,
        x.or(y) => x || y,
        x.min(y),
        x.max(y),
    });
    comparisons!([false, true]);
    casts!([false, true], |x| u8::from(x));
}

#[test]
fn only_the_side_that_is_taken_can_fail() {
    table!([0i32, 3, 100], equal, |x, y| -> bool {
        y.ne(0).and((x / y).gt(1)) => y != 0 && x / y > 1,
        y.eq(0).or((x % y).eq(0)) => y == 0 || x % y == 0,
    });
    let eager = Kernel::new("eager", |xs: DynPull<Exp<i32>>| xs.map(|x| x.ne(0) & (9 / x).gt(1))).unwrap();
    assert!(run(&eager, &[3, 0]).unwrap_err().to_string().contains("division by zero"));
}

const FLOAT_EDGES: [f64; 18] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    0.1,
    3.75,
    300.7,
    -129.5,
    65504.0,
    3e9,
    -1e19,
    1e-7,
    1e-40,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

macro_rules! floats {
    ($($test:ident: $type:ident in $wide:ident by $narrow:expr,)*) => {$(
        #[test]
        fn $test() {
            const NARROW: fn($wide) -> $type = $narrow;
            /// Applies `f` in the type that the device computes in, and rounds.
            fn via(x: $type, y: $type, f: fn($wide, $wide) -> $wide) -> $type {
                NARROW(f(x.into(), y.into()))
            }
            let values = FLOAT_EDGES.map(|x| NARROW(x as $wide));
            table!(values, same, |x, y| -> $type {
                x + y,
                x - y,
                x * y,
                x / y,
                x % y,
                -x,
                x * y + x,
                $type::PI * x,
                x.abs() => via(x, y, |x, _| x.abs()),
                x.signum() => via(x, y, |x, _| x.signum()),
                x.recip() => via(x, y, |x, _| x.recip()),
                x.sqrt() => via(x, y, |x, _| x.sqrt()),
                x.floor() => via(x, y, |x, _| x.floor()),
                x.ceil() => via(x, y, |x, _| x.ceil()),
                x.trunc() => via(x, y, |x, _| x.trunc()),
                x.round() => via(x, y, |x, _| x.round()),
                x.fract() => via(x, y, |x, _| x.fract()),
                x.powi(-3) => $type::ONE / (x * (x * x)),
                x.mul_add(y, x) => via(x, y, |x, y| x.mul_add(y, x)),
                // Rust leaves open which zero is the lesser, and adding one hides it.
                x.min(y) + $type::ZERO => via(x, y, |x, y| x.min(y) + 0.0),
                x.max(y) + $type::ZERO => via(x, y, |x, y| x.max(y) + 0.0),
                x.minimum(y) => via(x, y, |x, y| if x.is_nan() || !y.is_nan() && x.total_cmp(&y).is_lt() { x } else { y }),
                x.maximum(y) => via(x, y, |x, y| if x.is_nan() || !y.is_nan() && x.total_cmp(&y).is_gt() { x } else { y }),
                Exp::from_bits(x.to_bits() >> 1) => $type::from_bits(x.to_bits() >> 1),
                x.is_nan().select(y, x) => if x.is_nan() { y } else { x },
                x.is_finite().select(x, y) => if x.is_finite() { x } else { y },
            });
            comparisons!(values);
            casts!(values, |x| $wide::from(x));

            let close = |found: $type, expected: $type| {
                let (found, expected, step) = (f64::from(found), f64::from(expected), f64::from($type::EPSILON));
                same(found, expected) || (found - expected).abs() <= 8.0 * step * expected.abs().max(1e-3)
            };
            functions!(
                [0.3, -0.7, 1.25, 2.0, 3.0, 9.5].map(NARROW), close, $type, via,
                exp exp2 ln log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh; powf atan2 log
            );
        }
    )*};
}

macro_rules! functions {
    ($values:expr, $close:expr, $type:ty, $via:ident, $($unary:ident)*; $($binary:ident)*) => {
        table!($values, $close, |x, y| -> $type {
            $(x.$unary() => $via(x, y, |x, _| x.$unary()),)*
            $(x.$binary(y) => $via(x, y, |x, y| x.$binary(y)),)*
        })
    };
}

floats! {
    f16_is_rusts_f32_rounded: f16 in f32 by f16::from_f32,
    bf16_is_rusts_f32_rounded: bf16 in f32 by bf16::from_f32,
    f32_is_rusts: f32 in f32 by |x| x,
    f64_is_rusts: f64 in f64 by |x| x,
}

#[test]
fn logarithms_to_bases_2_and_10_use_their_own_functions() {
    let kernel = Kernel::new("logs", |xs: DynPull<Exp<f32>>| xs.map(|x| [x.log(2.0), x.log(10.0)])).unwrap();
    assert!(kernel.cuda().contains("log2f(") && kernel.cuda().contains("log10f("), "{}", kernel.cuda());
    assert!(!kernel.cuda().contains("logf("), "{}", kernel.cuda());
}

#[test]
fn one_function_serves_every_float() {
    fn area<T: Float>(radius: T) -> T {
        let kernel = Kernel::new("area", |r: Exp<T>| Pull::once(r * r * T::PI)).unwrap();
        gpu().run(&kernel, radius).unwrap().to_vec().unwrap()[0]
    }
    assert_eq!((area(2f32), area(2f64)), (4.0 * std::f32::consts::PI, 4.0 * std::f64::consts::PI));
    assert_eq!((area(f16::ONE), area(bf16::ONE)), (f16::PI, bf16::PI));
}

#[test]
fn assignment_operators_rebind_the_value() {
    macro_rules! steps {
        ($x:ident) => {{
            $x >>= 20;
            $x += 70;
            $x *= 9;
            $x -= 3;
            $x /= 2;
            $x <<= 2;
            $x ^= 0x55;
            $x |= 0x100;
            $x &= !2;
            $x %= 1001;
            $x
        }};
    }
    let kernel = Kernel::new("steps", |xs: DynPull<Exp<u32>>| xs.map(|mut x| steps!(x))).unwrap();
    let expected: Vec<u32> = random(40).into_iter().map(|mut x| steps!(x)).collect();
    assert_eq!(run(&kernel, &random(40)).unwrap(), expected);
}
