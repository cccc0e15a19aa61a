//! Formulas on a device, and the faults of Terra's cudalib, demat and bullet.

use obsidian_gpu::ErrorKind::Argument;
use obsidian_gpu::prelude::*;

use crate::support::{assert_error, gpu};

fn on_device(text: &str, xs: &[f32]) -> Result<Vec<f32>> {
    Formula::parse(text)?.map([("x", &gpu().upload(xs)?)])?.eval()?.to_vec()
}

#[test]
fn every_function_agrees_with_the_host() -> Result<()> {
    let gpu = gpu();
    let xs = [0.1, 0.45, 0.9];
    let (x, y) = (gpu.upload(&xs)?, gpu.upload(&[0.5f64; 3])?);
    for text in [
        "sin(x^4)^2 + cos(3*x-5) + tan x - asin x + 2acos x + 3atan x + atan2(x, y)",
        "sinh x + 2cosh x + 3tanh x + asinh x - acosh(1 + x) + atanh x",
        "exp x - exp2 x + log x + 2log2 x - log10 x + sqrt x + x^y + abs(x - y)",
        "floor 7x + 2ceil 7x + 4round 7x + trunc -7x + fract 7x + min(x, y) - 2max(x, y) + step_at(y, x)",
        "diff(x^x / (1 + y x), x)",
        "pi",
    ] {
        let formula = Formula::parse(text)?;
        for (found, x) in formula.map([("y", &y), ("x", &x)])?.eval()?.to_vec()?.into_iter().zip(xs) {
            let expected = formula.eval([("x", x), ("y", 0.5)])?;
            assert!((found - expected).abs() < 1e-12, "{text} at {x}: {found} is not {expected}");
        }
    }
    Ok(())
}

#[test]
fn a_formula_fuses_with_what_is_around_it() -> Result<()> {
    let gpu = gpu();
    let (formula, x) = (Formula::parse("a x^2 + y")?, gpu.upload(&[1.0f32, 2.0, 3.0])?);
    for a in 2..12 {
        let sum = formula.with("a", a.into())?.map([("x", &x * 2.0), ("y", x.rev())])?.sum()?;
        assert_eq!(sum.get()?, 56.0 * a as f32 + 6.0);
    }
    assert_eq!((gpu.counts().launches, gpu.counts().kernels), (10, 2));

    let pair = Formula::parse("(x + 1, 1/x)")?;
    assert_eq!(pair.map_tuple([("x", x.slice(..2)?)])?.eval()?.to_vec()?, [[2.0, 1.0], [3.0, 0.5]]);
    let kernel = Kernel::new("half", |xs: DynPull<Exp<f16>>| {
        xs.map(move |x| formula.apply([("a", x), ("x", x), ("y", x)]))
    })?;
    assert_eq!(gpu.run(&kernel, &gpu.upload(&[f16::from_f32(3.0)])?)?.to_vec()?, [f16::from_f32(30.0)]);
    Ok(())
}

#[test]
fn no_name_reaches_the_cuda_c() -> Result<()> {
    let cuda = |name: &'static str| {
        let formula = Formula::parse(&format!("def hostile({name}) := {name}^2; hostile({name}) + 1"))?;
        Kernel::new("k", |xs: DynPull<Exp<f32>>| xs.map(move |x| formula.apply([(name, x)])))
            .map(|k| k.cuda().to_owned())
    };
    for name in ["__syncthreads", "threadIdx", "asm", "θ"] {
        assert_eq!(cuda(name)?, cuda("x")?);
    }
    Ok(())
}

#[test]
fn bad_bindings_name_their_cause() -> Result<()> {
    let gpu = gpu();
    let (formula, x) = (Formula::parse("x y")?, gpu.zeros::<f32>(3)?);
    assert_error(formula.map([("x", &x)]), Argument, "`y` has no value");
    assert_error(formula.map(vec![("x", &x); 9]), Argument, "1 to 8 arrays");
    assert_error(
        formula.map([("x", x.slice(..)?), ("y", x.slice(1..)?)])?.eval(),
        Argument,
        "3 and 2 elements",
    );
    let (result, line) = (x.map(|x| formula.apply([("x", x)])).eval(), line!());
    assert_eq!(assert_error(result, Argument, "`y` has no value").line().unwrap().line(), line);
    Ok(())
}

#[test]
fn a_map_drops_no_tail_and_overruns_nothing() -> Result<()> {
    for len in [100, 128] {
        let mut xs = [0u32; 200];
        gpu().map_slice(&mut xs[..len], |x| x + 1)?;
        assert!((0..).zip(xs).all(|(i, x)| x == u32::from(i < len)));
    }
    Ok(())
}

#[test]
fn an_index_is_scaled_by_the_size_of_its_element() -> Result<()> {
    let gpu = gpu();
    let (a, b) = (gpu.upload(&[1.0f64, 2.0, 3.0])?, gpu.upload(&[10.0, 20.0, 30.0])?);
    assert_eq!((&a + &b).eval()?.to_vec()?, [11.0, 22.0, 33.0]);
    assert_eq!(Formula::parse("a + b")?.map([("a", &a), ("b", &b)])?.eval()?.to_vec()?, [11.0, 22.0, 33.0]);
    Ok(())
}

#[test]
fn each_block_finds_its_own_elements() -> Result<()> {
    let xs: Vec<_> = (0..=4096u16).map(f32::from).collect();
    assert_eq!(on_device("x + 1", &xs[..4096])?, xs[1..]);
    Ok(())
}

#[test]
fn a_whole_power_multiplies_just_often_enough() -> Result<()> {
    for (text, expected) in [("x^3", 8.0), ("x^6", 64.0), ("x^(-3)", 0.125), ("(-x)^(0.5 + 2.5)", -8.0)] {
        assert_eq!(on_device(text, &[2.0])?, [expected]);
    }
    Ok(())
}

#[test]
fn a_power_follows_the_function_and_a_step_rises() -> Result<()> {
    assert!((on_device("sin(x)^2", &[2.0])?[0] - 0.8268).abs() < 1e-4);
    assert_eq!(on_device("step_at(1, x)", &[0.0, 1.0, 2.0])?, [0.0, 1.0, 1.0]);
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_shows_that_fast_math_approximates() -> Result<()> {
    for options in [Options::new(), Options::new().fast_math()] {
        let formula = Formula::parse("sin(x^4)^2 + cos(3*x-5)")?;
        let kernel = Kernel::with_options("k", options, |xs: DynPull<Exp<f32>>| {
            xs.map(move |x| formula.apply([("x", x)]))
        })?;
        let ptx = kernel.ptx(80)?;
        assert!(ptx.contains(".target sm_80") && ptx.contains("sin.approx") == options.fast_math, "{ptx}");
    }
    Ok(())
}
