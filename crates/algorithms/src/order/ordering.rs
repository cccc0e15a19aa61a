//! An order as the host describes it: a part of a kernel's key, and the records that it needs.

use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use obsidian_array::{Binary, Closures, Unary};
use obsidian_ir::ExpId;
use obsidian_lang::fusion::Trace;
use obsidian_lang::{Exp, Value};

use super::SortKey;
use super::comparer::{Comparer, is_one_word};
use super::record::{Format, Packing};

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
    /// See [`Twins`](super::twins::Twins).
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
