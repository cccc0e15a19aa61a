//! What elements are sorted by.

use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use obsidian_array::{Binary, Closures, Unary};
use obsidian_ir::ExpId;
use obsidian_lang::fusion::Trace;
use obsidian_lang::{Exp, Number, Value};

mod sealed {
    pub trait Sealed {}
}

/// A traced value that has an order: a number, or a tuple of keys, which compare from the first.
///
/// The two zeros tie, and every NaN ties with every other, above all numbers.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` has no order to sort by",
    note = "a key is a number or a tuple of keys; `sorted_by_key` and `sorted_by` sort anything"
)]
pub trait SortKey: Value + sealed::Sealed {
    /// The size of a rank. A key of more than 64 bits has none.
    #[doc(hidden)]
    const BITS: u32;
    /// Whether keys that tie have the same bits.
    #[doc(hidden)]
    const IS_EXACT: bool;

    /// Whether this key sorts before the other.
    fn is_less(self, other: Self) -> Exp<bool>;

    /// An unsigned integer that orders as the key does.
    #[doc(hidden)]
    fn rank(self) -> Exp<u64>;
    /// The exact key whose rank is in the low bits.
    #[doc(hidden)]
    fn from_rank(rank: Exp<u64>) -> Self;
}

fn sign_bit<K: Number>() -> Exp<K::Bits> {
    Exp::from(K::Bits::ONE) << (Exp::<K>::BITS - 1)
}

impl<K: Number> sealed::Sealed for Exp<K> {}

impl<K: Number> SortKey for Exp<K> {
    const BITS: u32 = 8 * size_of::<K>() as u32;
    const IS_EXACT: bool = !K::IS_FLOAT;

    fn is_less(self, other: Self) -> Exp<bool> {
        if K::IS_FLOAT { self.eq(self) & !other.le(self) } else { self.lt(other) }
    }

    fn rank(self) -> Exp<u64> {
        let (bits, sign) = (self.to_bits(), sign_bit::<K>());
        let rank = match (K::IS_FLOAT, K::IS_SIGNED) {
            (true, _) => {
                self.ne(self).select(!Exp::from(K::Bits::ZERO), self.lt(K::ZERO).select(!bits, bits | sign))
            }
            (false, true) => bits ^ sign,
            (false, false) => bits,
        };
        rank.cast()
    }

    fn from_rank(rank: Exp<u64>) -> Self {
        let bits = rank.cast::<K::Bits>();
        Self::from_bits(if K::IS_SIGNED { bits ^ sign_bit::<K>() } else { bits })
    }
}

macro_rules! tuple {
    ($($name:ident $_other:ident $index:tt),*) => {
        impl<$($name: SortKey),*> sealed::Sealed for ($($name,)*) {}

        impl<$($name: SortKey),*> SortKey for ($($name,)*) {
            const BITS: u32 = 0 $(+ $name::BITS)*;
            const IS_EXACT: bool = true $(&& $name::IS_EXACT)*;

            fn is_less(self, other: Self) -> Exp<bool> {
                let fields = [$((self.$index.is_less(other.$index), other.$index.is_less(self.$index))),*];
                fields.into_iter().rfold(false.into(), |later, (less, greater)| less | (!greater & later))
            }

            fn rank(self) -> Exp<u64> {
                let fields = [$(($name::BITS, self.$index.rank())),*];
                fields.into_iter().fold(0.into(), |earlier, (bits, rank)| earlier << bits | rank)
            }

            fn from_rank(rank: Exp<u64>) -> Self {
                let bits = [$($name::BITS),*];
                ($($name::from_rank(rank >> bits[$index + 1..].iter().sum::<u32>()),)*)
            }
        }
    };
}
obsidian_lang::for_tuples!(tuple);

/// An order, in the kernel that is being built.
#[derive(Clone)]
pub struct Comparer<T> {
    pub(super) is_less: Rc<dyn Fn(T, T) -> Exp<bool>>,
    pub(super) ranks: Option<Ranks<T>>,
}

/// Unsigned integers that order as the elements do.
#[derive(Clone)]
pub(super) struct Ranks<T> {
    pub(super) bits: u32,
    pub(super) of: Rc<dyn Fn(T) -> Exp<u64>>,
    /// The element that has a rank, if only one has.
    pub(super) element: Option<Rc<dyn Fn(Exp<u64>) -> T>>,
}

impl<K: SortKey> Comparer<K> {
    fn natural() -> Self {
        let ranks = Ranks {
            bits: K::BITS,
            of: Rc::new(K::rank),
            element: K::IS_EXACT.then(|| Rc::new(K::from_rank) as _),
        };
        Self { is_less: Rc::new(K::is_less), ranks: (K::BITS <= u64::BITS).then_some(ranks) }
    }
}

impl<T: Value> Comparer<T> {
    fn reversed(self) -> Self {
        let ranks = self.ranks.map(|Ranks { bits, of, element }| {
            let mask = u64::MAX >> (u64::BITS - bits);
            let element = element.map(|element| Rc::new(move |rank: Exp<u64>| element(rank ^ mask)) as _);
            Ranks { bits, of: Rc::new(move |x| of(x) ^ mask), element }
        });
        Self { is_less: Rc::new(move |x, y| (self.is_less)(y, x)), ranks }
    }

    /// The order of whatever has these keys.
    fn on<U: Value>(self, key: Rc<dyn Fn(U) -> T>) -> Comparer<U> {
        let ranks = self.ranks.map(|Ranks { bits, of, .. }| {
            let key = key.clone();
            Ranks { bits, of: Rc::new(move |x| of(key(x))), element: None }
        });
        Comparer { is_less: Rc::new(move |x, y| (self.is_less)(key(x), key(y))), ranks }
    }
}

type Constants<'c> = &'c mut dyn Iterator<Item = ExpId>;

/// An order, on the host. A call takes it in its key and as its closures, and gets a [`Comparer`].
#[derive(Clone)]
pub struct Order<T> {
    /// The size of the ranks, if there are any.
    pub(super) bits: Option<u32>,
    /// Whether a rank tells the whole element, so that ties need not keep their order.
    pub(super) is_exact: bool,
    /// The types of the closures that `bind` is made of.
    recipe: Vec<TypeId>,
    trace: Option<Rc<Trace>>,
    bind: Rc<dyn Fn(Constants<'_>) -> Comparer<T>>,
}

impl<K: SortKey> Order<K> {
    pub(super) fn ascending() -> Self {
        let bits = (K::BITS <= u64::BITS).then_some(K::BITS);
        let (is_exact, bind) = (K::IS_EXACT && bits.is_some(), |_: Constants<'_>| Comparer::natural());
        Self { bits, is_exact, recipe: vec![bind.type_id()], trace: None, bind: Rc::new(bind) }
    }

    pub(super) fn descending() -> Self {
        Self::ascending().then(true, |comparer, _| comparer.reversed())
    }
}

impl<T: Value> Order<T> {
    pub(super) fn by_key<K: SortKey>(key: Unary<T, K>) -> Self {
        let trace = trace_of(&key);
        Self { trace, ..Order::ascending().then(false, move |keys, constants| keys.on((&key).bind(constants))) }
    }

    pub(super) fn by(is_less: Binary<T, T, Exp<bool>>) -> Self {
        let trace = trace_of(&is_less);
        let bind =
            move |constants: Constants<'_>| Comparer { is_less: (&is_less).bind(constants), ranks: None };
        Self { bits: None, is_exact: false, recipe: vec![bind.type_id()], trace, bind: Rc::new(bind) }
    }

    /// The order of pairs by their first field.
    pub(super) fn with<V: Value>(&self) -> Order<(T, V)> {
        self.clone().then(false, |comparer, _| comparer.on(Rc::new(|(key, _)| key)))
    }

    fn then<U>(
        mut self,
        stays_exact: bool,
        f: impl Fn(Comparer<T>, Constants<'_>) -> Comparer<U> + 'static,
    ) -> Order<U> {
        self.recipe.push(f.type_id());
        let Self { bits, is_exact, recipe, trace, bind } = self;
        let bind = Rc::new(move |constants: Constants<'_>| f(bind(constants), constants));
        Order { bits, is_exact: is_exact && stays_exact, recipe, trace, bind }
    }
}

fn trace_of(closure: impl Closures) -> Option<Rc<Trace>> {
    let mut found = None;
    closure.traces(&mut |trace| found = Some(Rc::new(trace.clone())));
    found
}

impl<T> Hash for Order<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.recipe.hash(state);
    }
}

impl<T: Value> Closures for &Order<T> {
    type Functions = Comparer<T>;

    fn traces(&self, each: &mut impl FnMut(&Trace)) {
        self.trace.iter().for_each(|trace| each(trace));
    }

    fn bind(&self, constants: Constants<'_>) -> Comparer<T> {
        (self.bind)(constants)
    }
}
