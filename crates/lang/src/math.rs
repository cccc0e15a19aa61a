//! The functions of Rust's integers and floats, on [`Exp`].

use obsidian_ir::{BinOp, Node, UnOp};

use crate::{Exp, Float, Integer, IntoValue, Number, Signed, builder};

impl<T: Signed> Exp<T> {
    /// The absolute value. The least integer stays as it is.
    pub fn abs(self) -> Self {
        self.unary(UnOp::Abs)
    }

    /// 1 or -1, by the sign. As in Rust, an integer 0 gives 0 and NaN gives NaN.
    pub fn signum(self) -> Self {
        let one = Self::from(T::ONE);
        // A float zero has a sign, which its reciprocal shows.
        let signed = if T::TY.is_float() { self.eq(T::ZERO).select(one / self, self) } else { self };
        signed.gt(T::ZERO).select(one, signed.lt(T::ZERO).select(-one, self))
    }
}

impl<T: Integer> Exp<T> {
    /// The number of bits that are set.
    pub fn count_ones(self) -> Exp<u32> {
        self.unary(UnOp::CountOnes)
    }

    /// The number of zeros above the highest bit that is set.
    pub fn leading_zeros(self) -> Exp<u32> {
        self.unary(UnOp::LeadingZeros)
    }

    /// The number of zeros below the lowest bit that is set.
    pub fn trailing_zeros(self) -> Exp<u32> {
        self.reverse_bits().leading_zeros()
    }

    /// The bits in the opposite order.
    pub fn reverse_bits(self) -> Self {
        self.unary(UnOp::ReverseBits)
    }

    /// The bits moved up, with those that fall off coming in below.
    pub fn rotate_left(self, count: impl IntoValue<Value = Exp<u32>>) -> Self {
        let count = count.into_value();
        let (value, up, down) = (self.id(), count.id(), (0 - count).id());
        Self::from_id(builder::exps(|exps| {
            // In the unsigned type, the right shift brings in zeros.
            let bits = exps.cast(T::TY.unsigned(), value);
            let (high, low) = (exps.binary(BinOp::Shl, bits, up), exps.binary(BinOp::Shr, bits, down));
            let rotated = exps.or(high, low);
            exps.cast(T::TY, rotated)
        }))
    }

    /// The bits moved down, with those that fall off coming in above.
    pub fn rotate_right(self, count: impl IntoValue<Value = Exp<u32>>) -> Self {
        self.rotate_left(0 - count.into_value())
    }

    /// The quotient, rounded up.
    #[track_caller]
    pub fn div_ceil(self, divisor: impl IntoValue<Value = Self>) -> Self {
        let divisor = divisor.into_value();
        let remainder = self % divisor;
        let rounds_up = remainder.ne(T::ZERO) & remainder.lt(T::ZERO).eq(divisor.lt(T::ZERO));
        self / divisor + rounds_up.cast::<T>()
    }

    /// `self` multiplied by itself `exponent` times, wrapping.
    pub fn pow(self, exponent: u32) -> Self {
        power(self, exponent)
    }
}

/// By repeated squaring.
fn power<T: Number>(base: Exp<T>, exponent: u32) -> Exp<T> {
    match exponent {
        0 => T::ONE.into(),
        1 => base,
        _ if exponent % 2 == 1 => base * power(base, exponent - 1),
        _ => power(base * base, exponent / 2),
    }
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident: $op:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            self.unary(UnOp::$op)
        }
    )*};
}

/// Arithmetic, `sqrt`, `mul_add` and rounding give the host's bits. The other functions are CUDA's,
/// and can differ from the host's in the last places.
impl<T: Float> Exp<T> {
    functions! {
        /// The square root.
        sqrt: Sqrt,
        /// The greatest integer that is not greater.
        floor: Floor,
        /// The least integer that is not less.
        ceil: Ceil,
        /// The integer part.
        trunc: Trunc,
        /// The nearest integer, with halves going away from zero.
        round: Round,
        /// e to this power.
        exp: Exp,
        /// 2 to this power.
        exp2: Exp2,
        /// The natural logarithm.
        ln: Ln,
        /// The logarithm to base 2.
        log2: Log2,
        /// The logarithm to base 10.
        log10: Log10,
        /// The sine of an angle in radians.
        sin: Sin,
        /// The cosine of an angle in radians.
        cos: Cos,
        /// The tangent of an angle in radians.
        tan: Tan,
        /// The inverse sine.
        asin: Asin,
        /// The inverse cosine.
        acos: Acos,
        /// The inverse tangent.
        atan: Atan,
        /// The hyperbolic sine.
        sinh: Sinh,
        /// The hyperbolic cosine.
        cosh: Cosh,
        /// The hyperbolic tangent.
        tanh: Tanh,
        /// The inverse hyperbolic sine.
        asinh: Asinh,
        /// The inverse hyperbolic cosine.
        acosh: Acosh,
        /// The inverse hyperbolic tangent.
        atanh: Atanh,
    }

    /// The nearest value to `value`, for functions that serve every float.
    pub fn from_f64(value: f64) -> Self {
        Exp::from(value).cast()
    }

    /// `1 / self`.
    pub fn recip(self) -> Self {
        Self::from(T::ONE) / self
    }

    /// `self - self.trunc()`.
    pub fn fract(self) -> Self {
        self - self.trunc()
    }

    /// The logarithm to any base.
    pub fn log(self, base: impl IntoValue<Value = Self>) -> Self {
        let base = base.into_value();
        match base.cast::<f64>().as_const() {
            Some(2.0) => self.log2(),
            Some(10.0) => self.log10(),
            _ => self.ln() / base.ln(),
        }
    }

    /// `self` to any power.
    pub fn powf(self, exponent: impl IntoValue<Value = Self>) -> Self {
        self.binary(BinOp::Pow, exponent.into_value())
    }

    /// `self` to an integer power, by repeated squaring.
    pub fn powi(self, exponent: i32) -> Self {
        let magnitude = power(self, exponent.unsigned_abs());
        if exponent < 0 { magnitude.recip() } else { magnitude }
    }

    /// The angle of the point `(x, self)`.
    pub fn atan2(self, x: impl IntoValue<Value = Self>) -> Self {
        self.binary(BinOp::Atan2, x.into_value())
    }

    /// `self * factor + addend` with one rounding. Nothing else is fused, unless fast math is on.
    pub fn mul_add(self, factor: impl IntoValue<Value = Self>, addend: impl IntoValue<Value = Self>) -> Self {
        Self::from_node(Node::MulAdd(self.id(), factor.into_value().id(), addend.into_value().id()))
    }

    /// Whether this is NaN.
    pub fn is_nan(self) -> Exp<bool> {
        self.ne(self)
    }

    /// Whether this is neither infinite nor NaN.
    pub fn is_finite(self) -> Exp<bool> {
        self.abs().lt(Self::from_f64(f64::INFINITY))
    }

    /// Like [`max`](Exp::max), but NaN if either is.
    pub fn maximum(self, other: impl IntoValue<Value = Self>) -> Self {
        let other = other.into_value();
        self.keep_nan(other, self.max(other))
    }

    /// Like [`min`](Exp::min), but NaN if either is.
    pub fn minimum(self, other: impl IntoValue<Value = Self>) -> Self {
        let other = other.into_value();
        self.keep_nan(other, self.min(other))
    }

    fn keep_nan(self, other: Self, result: Self) -> Self {
        self.is_nan().select(self, other.is_nan().select(other, result))
    }
}

impl<T: Number> Exp<T> {
    /// The bits, as an unsigned integer.
    pub fn to_bits(self) -> Exp<T::Bits> {
        Exp::from_node(Node::Bitcast(T::TY.unsigned(), self.id()))
    }

    /// The number with these bits.
    pub fn from_bits(bits: impl IntoValue<Value = Exp<T::Bits>>) -> Self {
        Self::from_node(Node::Bitcast(T::TY, bits.into_value().id()))
    }
}
