//! Bins of equal width. A key's bin is exactly `floor((key - lo) * bins / (hi - lo))`.
//!
//! Floats estimate that quotient. Only a key that is too near an edge for the estimate to tell its
//! side takes an exact test.

use std::ops::{Bound, RangeBounds};
use std::panic::Location;

use obsidian_array::{Arguments, Launch};
use obsidian_ir::{Error, ErrorKind, Result, Ty, eval};
use obsidian_lang::{Exp, Float, Number, Params, Sequential, Thread, declare_value};

use super::Bins;

/// With more bins, too many estimates in `f32` would be near an edge.
const MAX_NARROW_BINS: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(in crate::whole) struct Even<N = usize, I = u64, F = f64> {
    len: N,
    /// Whether the estimate is an `f32`, and a key times a bin's number fits an `f64`.
    is_narrow: bool,
    /// Of integer keys: the least, and how far above it the greatest is.
    integers: [I; 2],
    /// Of float keys: `lo`, `hi`, and the greatest key that counts.
    floats: [F; 3],
    /// A power of two by which floats are multiplied, so that nothing overflows.
    shrink: F,
    bins_per_unit: F,
    /// More than the error of an estimate.
    tolerance: F,
}

type Traced = Even<Exp<usize>, Exp<u64>, Exp<f64>>;

impl Even {
    #[track_caller]
    pub(in crate::whole) fn new<K: Number>(len: usize, range: impl RangeBounds<K>) -> Result<Self> {
        let is_narrow = size_of::<K>() <= size_of::<f32>() && len <= MAX_NARROW_BINS;
        let tolerance = 4.0 * len as f64 * epsilon(is_narrow);
        let bins = Self {
            len,
            tolerance,
            is_narrow,
            integers: [0; 2],
            floats: [0.0; 3],
            shrink: 1.0,
            bins_per_unit: 0.0,
        };
        let to_f64 = |key: K| f64::from_bits(eval::cast(K::TY, Ty::F64, key.to_word()));
        let (start, end) = (range.start_bound().cloned(), range.end_bound().cloned());
        let made = match K::IS_FLOAT {
            true => bins.over_floats(start.map(to_f64), end.map(to_f64)),
            false => bins.over_integers(start, end),
        };
        let line = Location::caller();
        made.filter(|_| len > 0).ok_or_else(|| {
            let show = |bound| match bound {
                Bound::Included(key) | Bound::Excluded(key) => format!("{key:?}"),
                Bound::Unbounded => String::new(),
            };
            let dots = if matches!(end, Bound::Included(_)) { "..=" } else { ".." };
            let message = format!("cannot split {}{dots}{} into {len} bins", show(start), show(end));
            let help = "give at least one bin, and a finite range whose start is below its end";
            Error::new(ErrorKind::Argument, message).at(line).help(help)
        })
    }

    fn over_integers<K: Number>(self, start: Bound<K>, end: Bound<K>) -> Option<Self> {
        let least = if K::IS_SIGNED { -1 << (8 * size_of::<K>() - 1) } else { 0i128 };
        let values = 1 << (8 * size_of::<K>());
        let widen = |key: K| (i128::from(key.to_word()) - least) % values + least;
        let included = |bound, inward: i128, limit| match bound {
            Bound::Included(key) => widen(key),
            Bound::Excluded(key) => widen(key) + inward,
            Bound::Unbounded => limit,
        };
        let (first, last) = (included(start, 1, least), included(end, -1, least + values - 1));
        (first <= last).then(|| Self {
            integers: [first as u64, (last - first) as u64],
            bins_per_unit: self.len as f64 / (last - first + 1) as f64,
            ..self
        })
    }

    fn over_floats(self, start: Bound<f64>, end: Bound<f64>) -> Option<Self> {
        let (lo, hi, last) = match (start, end) {
            (Bound::Included(lo), Bound::Included(hi)) => (lo, hi, hi),
            (Bound::Included(lo), Bound::Excluded(hi)) if self.is_narrow => {
                (lo, hi, (hi as f32).next_down().into())
            }
            (Bound::Included(lo), Bound::Excluded(hi)) => (lo, hi, hi.next_down()),
            _ => return None,
        };
        let [extreme, factor] =
            if self.is_narrow { [64, 64] } else { [512, 128] }.map(|power| 2f64.powi(power));
        let shrink = match lo.abs().max(hi.abs()) {
            size if size > extreme => factor.recip(),
            size if size < extreme.recip() => factor,
            _ => 1.0,
        };
        let bins_per_unit = self.len as f64 / (hi * shrink - lo * shrink);
        let floats = [lo, hi, last];
        (lo < hi && lo.is_finite() && hi.is_finite()).then_some(Self { floats, shrink, bins_per_unit, ..self })
    }
}

impl Params for Traced {
    fn declare() -> Self {
        let (len, integers, floats, shrink, bins_per_unit, tolerance) = declare_value();
        Self { len, is_narrow: false, integers, floats, shrink, bins_per_unit, tolerance }
    }
}

impl Arguments<'_, Traced> for Even {
    fn pass(self, launch: &mut Launch<'_>) {
        launch.value((self.len, self.integers, self.floats, self.shrink, self.bins_per_unit, self.tolerance));
    }
}

impl<K: Number> Bins<K> for Even {
    type Traced = Traced;

    fn argument<'a>(self) -> impl Arguments<'a, Traced>
    where
        Self: 'a,
    {
        self
    }

    fn len(self) -> usize {
        self.len
    }

    fn variant(self) -> bool {
        self.is_narrow
    }

    fn traced_len(bins: Traced) -> Exp<usize> {
        bins.len
    }

    fn find(self, t: &mut Thread, bins: Traced, key: Exp<K>, f: impl Fn(&mut Thread, Exp<usize>)) {
        let bins = Traced { is_narrow: self.is_narrow, ..bins };
        if self.is_narrow { bins.find::<K, f32>(t, key, f) } else { bins.find::<K, f64>(t, key, f) }
    }
}

impl Traced {
    fn find<K: Number, E: Float>(self, t: &mut Thread, key: Exp<K>, f: impl Fn(&mut Thread, Exp<usize>)) {
        let [first, span] = self.integers.map(Exp::cast::<E::Bits>);
        let offset = key.cast::<E::Bits>() - first;
        let (is_inside, distance) = if K::IS_FLOAT {
            let ([lo, _, last], key, shrink) =
                (self.floats.map(Exp::cast::<E>), key.cast::<E>(), self.shrink.cast::<E>());
            (key.ge(lo) & key.le(last), key.mul_add(shrink, -(lo * shrink)))
        } else {
            (offset.le(span), offset.cast::<E>())
        };
        // From this number on, floats are whole. So adding it rounds, with no slow conversion.
        let whole = Exp::<E>::from_f64(epsilon(self.is_narrow).recip());
        let rounded = distance.mul_add(self.bins_per_unit.cast::<E>(), whole);
        let (edge, edge_as_float) = (rounded.to_bits() - whole.to_bits(), rounded - whole);
        let beyond = distance.mul_add(self.bins_per_unit.cast::<E>(), -edge_as_float);
        let bin_if = |is_below: Exp<bool>| edge - is_below.cast::<E::Bits>();
        let bin = t.var(bin_if(beyond.lt(E::ZERO)));
        t.when(beyond.abs().le(self.tolerance.cast::<E>()), |t| {
            let is_below = match K::IS_FLOAT {
                true => edge.eq(self.len.cast::<E::Bits>()) | self.is_below(key.cast(), edge_as_float.cast()),
                // Both products may wrap, but near an edge their difference is small.
                false => (offset * self.len.cast::<E::Bits>() - edge * span - edge).leading_zeros().eq(0),
            };
            bin.set(t, bin_if(is_below));
        });
        let bin = bin.get(t);
        t.when(is_inside, |t| f(t, bin.cast()));
    }

    /// Whether `key * len < edge * hi + (len - edge) * lo`, with no rounding.
    fn is_below(self, key: Exp<f64>, edge: Exp<f64>) -> Exp<bool> {
        let ([lo, hi, _], len) = (self.floats, self.len.cast::<f64>());
        if self.is_narrow {
            // The products are exact. If their rounded sum ties with the key's, so is one difference.
            let (key, high, low) = (key * len, edge * hi, (len - edge) * lo);
            return key.lt(high + low) | (key - high).lt(low) | (key - low).lt(high);
        }
        // Beside a huge number only the sign of a small one matters, and shrinking could lose that.
        let shrunk = |x: Exp<f64>| x.abs().lt(1.0).select(x, x * self.shrink);
        let terms = [(key, len), (hi, -edge), (lo, edge - len)].into_iter().flat_map(|(x, factor)| {
            let product = shrunk(x) * factor;
            [product, shrunk(x).mul_add(factor, -product)]
        });
        edge.ne(0.0) & is_sum_negative(terms)
    }
}

fn epsilon(is_narrow: bool) -> f64 {
    if is_narrow { f32::EPSILON.into() } else { f64::EPSILON }
}

/// Shewchuk's method: the sum is kept as parts that do not overlap, so the greatest has its sign.
fn is_sum_negative(terms: impl Iterator<Item = Exp<f64>>) -> Exp<bool> {
    let mut parts: Vec<Exp<f64>> = Vec::new();
    for mut carried in terms {
        for part in &mut parts {
            let sum = carried + *part;
            let taken = sum - carried;
            (*part, carried) = ((carried - (sum - taken)) + (*part - taken), sum);
        }
        parts.push(carried);
    }
    parts.into_iter().fold(false.into(), |lesser, part| part.eq(0.0).select(lesser, part.lt(0.0)))
}
