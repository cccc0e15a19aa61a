//! The functions that are not exact stay within a few units in the last place, on edge values.

use obsidian_gpu::Primitive;
use obsidian_gpu::prelude::*;
use obsidian_ir::Ty;

use crate::dice::Dice;
use crate::scalars::{cast, edge_value, is_nan};

/// CUDA documents at most 4 for any of these, and the reference has its own rounding.
const MAX_ULPS: u64 = 6;

/// A name, and the function in the language and in libm.
type Function<T> = (&'static str, fn(Exp<T>, Exp<T>) -> Exp<T>, fn(f64, f64) -> f64);

fn functions<T: Float>() -> [Function<T>; 19] {
    macro_rules! list {
        ($($name:ident: $reference:ident),*) => {[
            $((stringify!($name), |x, _| x.$name(), |x, _| libm::$reference(x)),)*
            // libm's gives a number for some negative ones.
            ("acosh", |x, _| x.acosh(), |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
            ("powf", |x, y| x.powf(y), libm::pow),
            ("atan2", |x, y| x.atan2(y), libm::atan2),
        ]};
    }
    list!(exp: exp, exp2: exp2, ln: log, log2: log2, log10: log10, sin: sin, cos: cos, tan: tan, asin: asin,
        acos: acos, atan: atan, sinh: sinh, cosh: cosh, tanh: tanh, asinh: asinh, atanh: atanh)
}

fn check<T: Float>() -> Result<()> {
    let mut dice = Dice::new(0);
    // Libraries differ on a signalling NaN, which `pow` may treat as any other or not.
    let quiet = |bits| if is_nan(T::TY, bits) { cast(Ty::F64, T::TY, f64::NAN.to_bits()) } else { bits };
    let pairs: Vec<_> =
        (0..2000).map(|_| [(); 2].map(|()| T::from_word(quiet(edge_value(&mut dice, T::TY))))).collect();
    let kernel = Kernel::new("functions", |pairs: DynPull<[Exp<T>; 2]>| {
        pairs.map(|[x, y]| functions().map(|(_, f, _)| f(x, y)))
    })?;
    let gpu = Device::auto()?;
    let results = gpu.run(&kernel, &gpu.upload(&pairs)?)?.to_vec()?;
    for (pair, results) in pairs.into_iter().zip(results) {
        let [x, y] = pair.map(|x| f64::from_bits(cast(T::TY, Ty::F64, x.to_word())));
        for ((name, _, reference), found) in functions::<T>().into_iter().zip(results) {
            let expected = T::from_word(cast(Ty::F64, T::TY, reference(x, y).to_bits()));
            let [a, b] = [found, expected].map(Primitive::to_word);
            let is_near = match [a, b].map(|bits| is_nan(T::TY, bits)) {
                [false, false] => a.abs_diff(b) <= MAX_ULPS,
                [first, second] => first && second,
            };
            assert!(is_near, "{name} of {pair:?} in {} is {found:?}, not {expected:?}", T::TY);
        }
    }
    Ok(())
}

#[test]
fn inexact_functions_agree_within_a_tolerance() -> Result<()> {
    check::<f16>()?;
    check::<bf16>()?;
    check::<f32>()?;
    check::<f64>()
}
