//! Elements with several fields: tuples, fixed arrays and derived structs.

use std::fmt::Debug;
use std::ops::Mul;

use obsidian_gpu::prelude::*;

use crate::support::{gpu, random, run};

/// Rust reorders these fields, and pads them.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Mixed {
    flag: bool,
    wide: u64,
    r#type: i8,
    half: f16,
    word: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C, align(32))]
struct Gaps(u8, f64, u16);

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Nested {
    tag: u8,
    inner: [Mixed; 2],
    pair: (i16, Gaps),
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Complex<T: Float> {
    re: T,
    im: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Bucket<K, V = u8, const N: usize = 3>(K, [V; N], K::Sum)
where
    K: Number;

fn mixed(x: u32) -> Mixed {
    let half = f16::from_f32((x % 999) as f32);
    Mixed { flag: x % 3 == 1, wide: u64::from(x) << 20, r#type: x as i8, half, word: x as f32 }
}

fn gaps(x: u32) -> Gaps {
    Gaps(x as u8, x.into(), (x >> 8) as u16)
}

/// Moves elements through global memory, a computed array, a mutable one, a variable and a select.
fn survives<T: Element + Debug + PartialEq>(make: fn(u32) -> T) {
    let input: Vec<T> = random(128).into_iter().map(make).collect();
    let expected: Vec<T> =
        input.chunks(64).flat_map(|tile| (0..64).map(|i| tile[if i % 3 == 0 { i } else { 63 - i }])).collect();
    for options in [Options::new(), Options::new().plain()] {
        let kernel = Kernel::with_options("moves", options, |xs: DynPull<T::Traced>| {
            xs.chunks_exact(64).per_block(|b, tile| {
                let reversed = b.compute(tile).rev();
                let reversed = b.shared(reversed).snapshot(b);
                tile.zip(reversed)
                    .enumerate()
                    .per_thread(|t, (i, (x, y))| (i % 3).eq(0).select(t.var(x).get(t), y))
            })
        });
        let output = run(&kernel.unwrap(), &input).unwrap();
        assert_eq!(output, expected, "{options:?}");
    }
}

#[test]
fn tuples_survive_every_kind_of_storage() {
    survives(|x| (x as u8, f64::from(x)));
    survives(|x| ((x as i16, x % 2 == 1), x, (x as f32, u64::from(x), x as i8), x as u16));
}

#[test]
fn fixed_arrays_survive_every_kind_of_storage() {
    survives(|x| [x as i8, (x >> 8) as i8, (x >> 16) as i8]);
    survives(|x| [x as i16, (x >> 16) as i16]);
    survives(|x| [1, 2, 3, 4].map(|k| (x >> k) as f32));
    survives(|x| [[f64::from(x), 1.0], [2.0, -f64::from(x)]]);
}

#[test]
fn structs_survive_whatever_their_layout() {
    survives(mixed);
    survives(gaps);
    survives(|x| Nested { tag: x as u8, inner: [mixed(x), mixed(!x)], pair: (x as i16, gaps(x / 7)) });
    survives(|x| Bucket(f16::from_f32((x % 99) as f32), [(x as u8, x), (7, !x)], x as f32));
}

#[test]
fn a_kernel_sees_each_field_under_its_own_name() {
    let kernel = Kernel::new("fields", |xs: DynPull<MixedExp>| {
        xs.map(|x| GapsExp(x.r#type.cast(), x.flag.select(x.wide.cast(), x.word.cast::<f64>()), x.half.cast()))
    });
    let input: Vec<_> = random(50).into_iter().map(mixed).collect();
    let expected = input.iter().map(|x| {
        Gaps(x.r#type as u8, if x.flag { x.wide as f64 } else { x.word.into() }, x.half.to_f32() as u16)
    });
    let output = run(&kernel.unwrap(), &input).unwrap();
    assert_eq!(output, expected.collect::<Vec<_>>());
}

impl<T: Float> Mul for ComplexExp<T> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

#[test]
fn a_generic_struct_takes_operators_and_a_host_value_as_padding() {
    let kernel = Kernel::new("products", |xs: DynPull<Exp<f32>>| {
        let numbers = xs.map(|x| ComplexExp { re: x, im: x + 1.0 });
        numbers.chunks_padded(2, Complex { re: 0.0, im: 1.0 }).per_block(|b, pair| b.reduce(pair, Mul::mul))
    });
    let output = run(&kernel.unwrap(), &[1.0f32, 3.0, 5.0]).unwrap();
    assert_eq!(output, [Complex { re: -5.0, im: 10.0 }, Complex { re: -6.0, im: 5.0 }]);
}

#[test]
fn a_struct_is_a_parameter() {
    let kernel = Kernel::new("turn", |by: ComplexExp<f64>, tag: MixedExp, xs: DynPull<ComplexExp<f64>>| {
        xs.map(move |x| (x * by, tag))
    });
    let (gpu, i) = (gpu(), Complex { re: 0.0, im: 1.0 });
    let xs = gpu.upload(&[Complex { re: 2.0, im: 3.0 }]).unwrap();
    let output = gpu.run(&kernel.unwrap(), (i, mixed(1000), &xs)).unwrap();
    assert_eq!(output.to_vec().unwrap(), [(Complex { re: -3.0, im: 2.0 }, mixed(1000))]);
}
