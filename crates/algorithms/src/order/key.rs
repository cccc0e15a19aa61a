//! What elements are sorted by.

use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use obsidian_array::{Binary, Closures, Unary};
use obsidian_ir::ExpId;
use obsidian_lang::fusion::Trace;
use obsidian_lang::{DynPull, Element, Exp, Number, Value, from_words, to_words};

use super::record::{self, Format, Packing, Record, TIE, WORD};
use super::tiles::element_if;
use super::twins::{self, Twins};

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
    /// The size of the windows of [`twins`](Self::twins), if it gives any.
    #[doc(hidden)]
    const WINDOW_BITS: Option<u32> = None;

    /// Whether this key sorts before the other.
    fn is_less(self, other: Self) -> Exp<bool>;

    /// An unsigned integer that orders as the key does.
    #[doc(hidden)]
    fn rank(self) -> Exp<u64>;
    /// A key whose rank is in the low bits.
    #[doc(hidden)]
    fn from_rank(rank: Exp<u64>) -> Self;
    /// Whether a key with other bits ties with this one.
    #[doc(hidden)]
    fn has_twin(self) -> Exp<bool>;
    #[doc(hidden)]
    fn twins() -> Option<Twins<Self>> {
        None
    }
}

fn sign_bit<K: Number>() -> Exp<K::Bits> {
    Exp::from(K::Bits::ONE) << (Exp::<K>::BITS - 1)
}

impl<K: Number> sealed::Sealed for Exp<K> {}

impl<K: Number> SortKey for Exp<K> {
    const BITS: u32 = 8 * size_of::<K>() as u32;
    const IS_EXACT: bool = !K::IS_FLOAT;
    const WINDOW_BITS: Option<u32> = twins::window_bits::<K>();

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
        let (bits, sign) = (rank.cast::<K::Bits>(), sign_bit::<K>());
        Self::from_bits(match (K::IS_FLOAT, K::IS_SIGNED) {
            (true, _) => bits.ge(sign).select(bits ^ sign, !bits),
            (false, true) => bits ^ sign,
            (false, false) => bits,
        })
    }

    fn has_twin(self) -> Exp<bool> {
        if K::IS_FLOAT { !(self.lt(K::ZERO) | self.gt(K::ZERO)) } else { false.into() }
    }

    fn twins() -> Option<Twins<Self>> {
        Twins::new()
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

            fn has_twin(self) -> Exp<bool> {
                Exp::from(false) $(| self.$index.has_twin())*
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

/// Reads an element again from where it was, if it is wanted.
type Fetch<'f, T> = &'f dyn Fn(Exp<bool>) -> T;
type Restore<T> = Rc<dyn Fn(Exp<u64>, Option<Exp<u32>>, Fetch<'_, T>) -> T>;

/// Unsigned integers that order as the elements do.
#[derive(Clone)]
pub(super) struct Ranks<T> {
    pub(super) bits: u32,
    pub(super) of: Rc<dyn Fn(T) -> Exp<u64>>,
    /// What the rank does not tell of an element, where [`Order`] says that one word holds it.
    word: Rc<dyn Fn(T) -> Exp<u32>>,
    /// The element that has a rank and perhaps that word. It fetches what they do not tell.
    restore: Restore<T>,
    twins: Option<Twins<T>>,
}

impl<T: Value> Ranks<T> {
    pub(super) fn record(&self, format: Format, place: Exp<u32>, x: T) -> Record {
        let rank = match (format.packing, &self.twins) {
            (Packing::Below(shift), _) => {
                ((self.of)(x).cast::<u32>() << self.spare_bits() | place << shift).cast()
            }
            (Packing::Twins(shift), Some(twins)) => (twins.rank)(x, place.cast::<u64>() << shift),
            _ => (self.of)(x),
        };
        let mut record = record::with_rank(Record::zeroed(), rank);
        (record[TIE], record[WORD]) = (place, (self.word)(x));
        format.trim(record)
    }

    /// The element of `xs` that a record was made from, after its place, if the format was asked to keep that.
    pub(super) fn open(&self, format: Format, record: Record, xs: DynPull<T>) -> (Exp<usize>, T) {
        let rank = record::rank(format.trim(record));
        let (rank, place) = match (format.packing, &self.twins) {
            (Packing::Below(shift), _) => {
                let word = rank.cast::<u32>();
                ((word >> self.spare_bits()).cast(), word << self.bits >> (self.bits + shift))
            }
            (Packing::Twins(shift), Some(twins)) => {
                let (is_twin, offset, x) = (twins.open)(rank);
                let place = (offset >> shift).cast::<u32>().cast();
                return (place, is_twin.select(element_if(is_twin, xs, place), x));
            }
            _ => (rank, record[TIE]),
        };
        let fetch = |is_wanted| element_if(is_wanted, xs, place.cast());
        (place.cast(), (self.restore)(rank, format.has_word.then_some(record[WORD]), &fetch))
    }

    fn spare_bits(&self) -> u32 {
        u32::BITS - self.bits
    }
}

fn first_word(value: impl Value) -> Exp<u32> {
    to_words(value)[0]
}

fn is_one_word<T: Value>() -> bool {
    size_of::<T::Host>() <= size_of::<u32>() && T::Host::record().fields.len() == 1
}

impl<K: SortKey> Comparer<K> {
    fn natural() -> Self {
        let restore: Restore<K> = Rc::new(|rank, _, fetch| {
            let key = K::from_rank(rank);
            key.has_twin().select(fetch(key.has_twin()), key)
        });
        let ranks = Ranks {
            bits: K::BITS,
            of: Rc::new(K::rank),
            word: Rc::new(first_word),
            restore,
            twins: K::twins(),
        };
        Self { is_less: Rc::new(K::is_less), ranks: (K::BITS <= u64::BITS).then_some(ranks) }
    }
}

impl<T: Value> Comparer<T> {
    fn reversed(self) -> Self {
        let ranks = self.ranks.map(|Ranks { bits, of, word, restore, twins }| {
            let mask = u64::MAX >> (u64::BITS - bits);
            let restore: Restore<T> = Rc::new(move |rank, word, fetch| restore(rank ^ mask, word, fetch));
            Ranks {
                bits,
                of: Rc::new(move |x| of(x) ^ mask),
                word,
                restore,
                twins: twins.map(|twins| twins.reversed(mask)),
            }
        });
        Self { is_less: Rc::new(move |x, y| (self.is_less)(y, x)), ranks }
    }

    /// The order of whatever has these keys.
    fn on<U: Value>(self, key: Rc<dyn Fn(U) -> T>) -> Comparer<U> {
        let ranks = self.ranks.map(|Ranks { bits, of, .. }| {
            let restore: Restore<U> = Rc::new(|_, word, fetch| {
                word.map_or_else(|| fetch(true.into()), |word| from_words([word].into_iter()))
            });
            let key = key.clone();
            Ranks { bits, of: Rc::new(move |x| of(key(x))), word: Rc::new(first_word), restore, twins: None }
        });
        Comparer { is_less: Rc::new(move |x, y| (self.is_less)(key(x), key(y))), ranks }
    }

    /// The order of pairs by their first field.
    fn with<V: Value>(self) -> Comparer<(T, V)> {
        let ranks = self.ranks.map(|Ranks { bits, of, restore, .. }| {
            let restore: Restore<(T, V)> = Rc::new(move |rank, word, fetch| {
                let value = word.map_or_else(|| fetch(true.into()).1, |word| from_words([word].into_iter()));
                (restore(rank, None, &|is_wanted| fetch(is_wanted).0), value)
            });
            Ranks {
                bits,
                of: Rc::new(move |(x, _)| of(x)),
                word: Rc::new(|(_, value)| first_word(value)),
                restore,
                twins: None,
            }
        });
        Comparer { is_less: Rc::new(move |(x, _), (y, _)| (self.is_less)(x, y)), ranks }
    }
}

type Constants<'c> = &'c mut dyn Iterator<Item = ExpId>;

/// An order, on the host. A call takes it in its key and as its closures, and gets a [`Comparer`].
#[derive(Clone)]
pub struct Order<T> {
    /// The size of the ranks, if there are any.
    bits: Option<u32>,
    /// Whether a rank tells the whole element, so that ties need not keep their order.
    is_exact: bool,
    /// Whether one word holds what a rank does not tell.
    has_word: bool,
    /// See [`Twins`].
    window_bits: Option<u32>,
    /// The types of the closures that `bind` is made of.
    recipe: Vec<TypeId>,
    trace: Option<Rc<Trace>>,
    bind: Rc<dyn Fn(Constants<'_>) -> Comparer<T>>,
}

impl<K: SortKey> Order<K> {
    pub(super) fn ascending() -> Self {
        let bits = (K::BITS <= u64::BITS).then_some(K::BITS);
        let (is_exact, bind) = (K::IS_EXACT && bits.is_some(), |_: Constants<'_>| Comparer::natural());
        Self {
            bits,
            is_exact,
            has_word: false,
            window_bits: K::WINDOW_BITS,
            recipe: vec![bind.type_id()],
            trace: None,
            bind: Rc::new(bind),
        }
    }

    pub(super) fn descending() -> Self {
        Self::ascending().then(true, |comparer, _| comparer.reversed())
    }
}

impl<T: Value> Order<T> {
    pub(super) fn by_key<K: SortKey>(key: Unary<T, K>) -> Self {
        let trace = trace_of(&key);
        Self {
            trace,
            has_word: is_one_word::<T>(),
            ..Order::ascending().then(false, move |keys, constants| keys.on((&key).bind(constants)))
        }
    }

    pub(super) fn by(is_less: Binary<T, T, Exp<bool>>) -> Self {
        let trace = trace_of(&is_less);
        let bind =
            move |constants: Constants<'_>| Comparer { is_less: (&is_less).bind(constants), ranks: None };
        Self {
            bits: None,
            is_exact: false,
            has_word: false,
            window_bits: None,
            recipe: vec![bind.type_id()],
            trace,
            bind: Rc::new(bind),
        }
    }

    /// The order of pairs by their first field.
    pub(super) fn with<V: Value>(&self) -> Order<(T, V)> {
        Order { has_word: is_one_word::<V>(), ..self.clone().then(false, |comparer, _| comparer.with()) }
    }

    /// The records that a sort by rank needs for a tile, if there are ranks. `size` is a power of two.
    pub(super) fn tile_format(&self, needs_indices: bool, size: usize) -> Option<Format> {
        let shift = |bits: u32| bits.checked_sub(size.ilog2().max(1));
        let packing = match self.window_bits.filter(|_| !needs_indices) {
            Some(window_bits) => shift(window_bits).map(Packing::Twins),
            None => u32::BITS.checked_sub(self.bits?).and_then(shift).map(Packing::Below),
        };
        self.format(needs_indices, packing)
    }

    /// The same for rows of up to `len` elements.
    pub(super) fn row_format(&self, needs_indices: bool, len: usize) -> Option<Format> {
        let fits = self.window_bits.is_some_and(|bits| len >> bits == 0) && !needs_indices;
        self.format(needs_indices, fits.then_some(Packing::Twins(0)))
    }

    fn format(&self, needs_indices: bool, packing: Option<Packing>) -> Option<Format> {
        let (is_wide, needs_places) = (self.bits? > u32::BITS, needs_indices || !self.is_exact);
        let packing = packing.filter(|_| needs_places);
        let is_stable = needs_places && packing.is_none();
        let has_word = self.has_word && is_stable && !is_wide;
        Some(Format { is_wide, is_stable, has_word, packing: packing.unwrap_or(Packing::None) })
    }

    fn then<U>(
        mut self,
        keeps_elements: bool,
        f: impl Fn(Comparer<T>, Constants<'_>) -> Comparer<U> + 'static,
    ) -> Order<U> {
        self.recipe.push(f.type_id());
        let Self { bits, is_exact, has_word, window_bits, recipe, trace, bind } = self;
        let bind = Rc::new(move |constants: Constants<'_>| f(bind(constants), constants));
        let (is_exact, window_bits) = (is_exact && keeps_elements, window_bits.filter(|_| keeps_elements));
        Order { bits, is_exact, has_word, window_bits, recipe, trace, bind }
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
