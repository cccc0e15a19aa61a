//! An order as a kernel uses it: a comparison and, for most keys, ranks.

use std::rc::Rc;

use obsidian_lang::{DynPull, Element, Exp, Value, from_words, to_words};

use super::SortKey;
use super::record::{self, Format, Packing, Record, TIE, WORD};
use super::tiles::element_if;
use super::twins::Twins;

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

pub(super) fn is_one_word<T: Value>() -> bool {
    size_of::<T::Host>() <= size_of::<u32>() && T::Host::record().fields.len() == 1
}

impl<K: SortKey> Comparer<K> {
    pub(super) fn natural() -> Self {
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
    pub(super) fn reversed(self) -> Self {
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
    pub(super) fn on<U: Value>(self, key: Rc<dyn Fn(U) -> T>) -> Comparer<U> {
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
    pub(super) fn with<V: Value>(self) -> Comparer<(T, V)> {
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
