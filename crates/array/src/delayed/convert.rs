//! What counts as a delayed expression, and the methods that make one from another.

use std::panic::Location;

use obsidian_lang::{Element, Exp, Float, Integer, IntoValue, Number, Primitive, Signed, fusion};

use super::node::{Kind, Len};
use super::{Delayed, Extras, Mapped, With};
use crate::{Array, Scalar, View, ViewMut};

type Traced<T> = <T as Element>::Traced;

macro_rules! functions {
    ($bound:ident: $($name:ident)*) => {$(
        #[doc = concat!("[`Exp::", stringify!($name), "`] of each element.")]
        fn $name(self) -> Delayed<'a, Self::Element>
        where
            Self::Element: $bound,
        {
            self.delayed().unary(|site| site.map(Exp::<Self::Element>::$name))
        }
    )*};
}

macro_rules! pairwise {
    ($bound:ident -> $result:ty: $($name:ident)*) => {$(
        #[doc = concat!("[`Exp::", stringify!($name), "`] of each element and `other`.")]
        #[track_caller]
        fn $name(self, other: impl Operand<'a, Self::Element>) -> Delayed<'a, $result>
        where
            Self::Element: $bound,
        {
            let left = self.delayed();
            let right = other.beside(&left);
            left.binary(right, Kind::Operation, |site| site.zip_with(|a: Exp<Self::Element>, b: Exp<_>| a.$name(b)))
        }
    )*};
}

/// An `&Array`, a [`View`] or a [`Delayed`]. No method here runs anything.
///
/// A closure runs once, now, on stand-ins for the elements, so it may borrow. The numbers in it are
/// compiled into the kernel, until a later call brings others; from then on they are parameters.
pub trait IntoDelayed<'a>: Sized {
    /// The type of the elements.
    type Element: Element;

    /// The same elements, as a delayed expression.
    fn delayed(self) -> Delayed<'a, Self::Element>;

    /// Applies `f` to every element.
    #[track_caller]
    fn map<R: IntoValue>(self, f: impl FnOnce(Traced<Self::Element>) -> R) -> Delayed<'a, Mapped<R>> {
        self.delayed().traced(Location::caller(), |_| {}, |x, ()| f(x))
    }

    /// Hands the next closure further arrays and scalars: one, or a tuple of them.
    fn with<E: Extras<'a>>(self, extras: E) -> With<'a, Self::Element, E> {
        With { input: self.delayed(), extras }
    }

    /// Pairs elements with the same index. Lengths that disagree are an error.
    #[track_caller]
    fn zip<B: IntoDelayed<'a>>(self, other: B) -> Delayed<'a, (Self::Element, B::Element)> {
        self.delayed().binary(other.delayed(), Kind::Operation, |site| {
            site.zip_with(|a: Traced<Self::Element>, b: Traced<B::Element>| (a, b))
        })
    }

    /// [`zip`](IntoDelayed::zip), then `f` of each pair.
    #[track_caller]
    fn zip_with<B: IntoDelayed<'a>, R: IntoValue>(
        self,
        other: B,
        f: impl FnOnce(Traced<Self::Element>, Traced<B::Element>) -> R,
    ) -> Delayed<'a, Mapped<R>> {
        self.zip(other).map(|(a, b)| f(a, b))
    }

    /// Pairs each element with its index.
    fn enumerate(self) -> Delayed<'a, (usize, Self::Element)> {
        self.delayed().unary(|site| Box::new(site.operand::<Traced<Self::Element>>(0).enumerate()))
    }

    /// The elements from last to first.
    fn rev(self) -> Delayed<'a, Self::Element> {
        self.delayed()
            .then(None, Ok(Kind::Reverse), |site| Box::new(site.operand::<Traced<Self::Element>>(0).rev()))
    }

    /// The elements at `indices`. An index out of range fails the launch.
    #[track_caller]
    fn gather<I: Integer>(self, indices: impl IntoDelayed<'a, Element = I>) -> Delayed<'a, Self::Element> {
        let source = self.delayed();
        let kind = Kind::Gather(source.len, Location::caller());
        indices.cast::<usize>().then(Some(source.node), Ok(kind), |site| {
            let Kind::Gather(_, line) = *site.kind else { unreachable!("the node was made as a gather") };
            Box::new(fusion::gather(site.operand::<Traced<Self::Element>>(1), site.operand(0), line))
        })
    }

    /// [`Exp::cast`] of each element.
    fn cast<U: Number>(self) -> Delayed<'a, U>
    where
        Self::Element: Primitive,
    {
        self.delayed().unary(|site| site.map(Exp::<Self::Element>::cast::<U>))
    }

    /// [`Exp::pow`] of each element.
    #[track_caller]
    fn pow(self, exponent: u32) -> Delayed<'a, Self::Element>
    where
        Self::Element: Integer,
    {
        self.map(|x| x.pow(exponent))
    }

    /// [`Exp::powi`] of each element.
    #[track_caller]
    fn powi(self, exponent: i32) -> Delayed<'a, Self::Element>
    where
        Self::Element: Float,
    {
        self.map(|x| x.powi(exponent))
    }

    functions!(Signed: abs signum);
    functions!(Float: sqrt recip floor ceil trunc round fract exp exp2 ln log2 log10);
    functions!(Float: sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh);
    pairwise!(Float -> Self::Element: powf atan2 minimum maximum);
    pairwise!(Primitive -> bool: eq ne lt le gt ge);
}

/// What can stand beside an array in an operator: another array, a view or a delayed expression of
/// the same length, a host number, or a `&Scalar`.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be combined with an array of `{T}`",
    note = "the other side is an `&Array`, a `View`, a `Delayed`, a `&Scalar` or a number, of the same type; `cast` converts"
)]
pub trait Operand<'a, T> {
    #[doc(hidden)]
    fn beside(self, other: &Delayed<'a, T>) -> Delayed<'a, T>;
}

impl<'a, T: Primitive> Operand<'a, T> for T {
    fn beside(self, other: &Delayed<'a, T>) -> Delayed<'a, T> {
        Delayed::value(other.device, other.len, self)
    }
}

impl<'a, T: Element> Operand<'a, T> for &'a Scalar<T> {
    fn beside(self, other: &Delayed<'a, T>) -> Delayed<'a, T> {
        Delayed::scalar(other.device, other.len, self)
    }
}

macro_rules! conversions {
    ($($type:ty => |$value:ident| $body:expr,)*) => {$(
        impl<'a, T: Element> IntoDelayed<'a> for $type {
            type Element = T;

            fn delayed(self) -> Delayed<'a, T> {
                let $value = self;
                $body
            }
        }

        impl<'a, T: Element> Operand<'a, T> for $type {
            fn beside(self, _: &Delayed<'a, T>) -> Delayed<'a, T> {
                self.delayed()
            }
        }
    )*};
}

conversions! {
    &'a Array<T> => |array| Delayed::array(array.whole(), Len { capacity: array.capacity(), count: array.count.as_ref() }),
    View<'a, T> => |view| Delayed::array(view, Len::known(view.len())),
    &'a ViewMut<'_, T> => |view| view.as_view().delayed(),
    Delayed<'a, T> => |delayed| delayed,
    &Delayed<'a, T> => |delayed| delayed.clone(),
}
