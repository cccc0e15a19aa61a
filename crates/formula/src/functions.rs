//! The built-in functions: their names, their derivatives, and what they compute.

use std::ops::{Add, Div, Mul, Neg, Sub};

use obsidian_lang::{Exp, Float};

/// What a formula can be evaluated in: `f64` on the host, or an [`Exp`] in a kernel.
pub(crate) trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    fn number(value: f64) -> Self;
    fn whole_power(self, exponent: i32) -> Self;
    fn unary(self, function: Unary) -> Self;
    fn binary(self, function: Binary, other: Self) -> Self;
}

macro_rules! functions {
    ($($variant:ident $method:ident [$($name:literal),*] $slope:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Unary {
            Negate,
            $($variant,)*
        }

        impl Unary {
            const NAMED: &[Self] = &[$(Self::$variant),*];

            /// The first is the one that is printed.
            pub(crate) fn names(self) -> &'static [&'static str] {
                match self {
                    Self::Negate => &["-"],
                    $(Self::$variant => &[$($name),*],)*
                }
            }

            /// The derivative at `u`.
            pub(crate) fn slope(self) -> &'static str {
                match self {
                    Self::Negate => "-1",
                    $(Self::$variant => $slope,)*
                }
            }
        }

        /// `f64` and `Exp` have the same methods.
        macro_rules! shared_methods {
            () => {
                fn whole_power(self, exponent: i32) -> Self {
                    self.powi(exponent)
                }

                fn unary(self, function: Unary) -> Self {
                    match function {
                        Unary::Negate => -self,
                        $(Unary::$variant => self.$method(),)*
                    }
                }
            };
        }
    };
}

functions! {
    Sin sin ["sin"] "cos(u)",
    Cos cos ["cos"] "-sin(u)",
    Tan tan ["tan"] "1 + tan(u)^2",
    Asin asin ["asin", "arcsin"] "1 / sqrt(1 - u^2)",
    Acos acos ["acos", "arccos"] "-1 / sqrt(1 - u^2)",
    Atan atan ["atan", "arctan"] "1 / (1 + u^2)",
    Sinh sinh ["sinh"] "cosh(u)",
    Cosh cosh ["cosh"] "sinh(u)",
    Tanh tanh ["tanh"] "1 - tanh(u)^2",
    Asinh asinh ["asinh"] "1 / sqrt(u^2 + 1)",
    Acosh acosh ["acosh"] "1 / sqrt(u^2 - 1)",
    Atanh atanh ["atanh"] "1 / (1 - u^2)",
    Exp exp ["exp"] "exp(u)",
    Exp2 exp2 ["exp2"] "exp2(u) * log(2)",
    Log ln ["log", "ln"] "1 / u",
    Log2 log2 ["log2", "log₂"] "1 / (u * log(2))",
    Log10 log10 ["log10", "log₁₀"] "1 / (u * log(10))",
    Sqrt sqrt ["sqrt", "√"] "0.5 / sqrt(u)",
    Abs abs ["abs"] "2 * step_at(0, u) - 1",
    Floor floor ["floor"] "0",
    Ceil ceil ["ceil"] "0",
    Round round ["round"] "0",
    Trunc trunc ["trunc"] "0",
    Fract fract ["fract"] "1",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Atan2,
    StepAt,
}

impl Binary {
    const NAMED: &[Self] = &[Self::Power, Self::Min, Self::Max, Self::Atan2, Self::StepAt];

    /// Its name, then its derivatives at `(u, v)` by `u` and by `v`.
    pub(crate) fn rule(self) -> (&'static str, [&'static str; 2]) {
        match self {
            Self::Add => ("+", ["1", "1"]),
            Self::Subtract => ("-", ["1", "-1"]),
            Self::Multiply => ("*", ["v", "u"]),
            Self::Divide => ("/", ["1 / v", "-(u / v / v)"]),
            Self::Power => ("pow", ["v * u^(v - 1)", "u^v * log(u)"]),
            // These skip a NaN, so `u` is compared with the result instead of `v`.
            Self::Min => ("min", ["step_at(u, min(u, v))", "1 - step_at(u, min(u, v))"]),
            Self::Max => ("max", ["step_at(max(u, v), u)", "1 - step_at(max(u, v), u)"]),
            Self::Atan2 => ("atan2", ["v / (u^2 + v^2)", "-u / (u^2 + v^2)"]),
            Self::StepAt => ("step_at", ["0", "0"]),
        }
    }
}

/// What a name means before any `def`.
#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Unary(Unary),
    Binary(Binary),
    Diff,
}

impl Builtin {
    /// In either case.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name);
        let unary = Unary::NAMED.iter().find(|function| function.names().iter().any(|known| is_it(known)));
        let binary = || Binary::NAMED.iter().find(|function| is_it(function.rule().0));
        (unary.copied().map(Self::Unary))
            .or_else(|| binary().copied().map(Self::Binary))
            .or(is_it("diff").then_some(Self::Diff))
    }
}

/// The value of a name that is a constant.
pub(crate) fn constant(name: &str) -> Option<f64> {
    match name {
        "pi" | "Pi" | "PI" | "π" => Some(std::f64::consts::PI),
        "e" => Some(std::f64::consts::E),
        _ => None,
    }
}

macro_rules! binary_method {
    (|$at:ident, $x:ident| $step:expr) => {
        fn binary(self, function: Binary, other: Self) -> Self {
            match function {
                Binary::Add => self + other,
                Binary::Subtract => self - other,
                Binary::Multiply => self * other,
                Binary::Divide => self / other,
                Binary::Power => self.powf(other),
                Binary::Min => self.min(other),
                Binary::Max => self.max(other),
                Binary::Atan2 => self.atan2(other),
                Binary::StepAt => {
                    let ($at, $x) = (self, other);
                    $step
                }
            }
        }
    };
}

impl Real for f64 {
    fn number(value: f64) -> Self {
        value
    }

    shared_methods!();
    binary_method!(|at, x| f64::from(x >= at));
}

impl<T: Float> Real for Exp<T> {
    fn number(value: f64) -> Self {
        Self::from_f64(value)
    }

    shared_methods!();
    binary_method!(|at, x| x.ge(at).select(T::ONE, T::ZERO));
}
