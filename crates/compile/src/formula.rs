//! Turns tables over a team's threads back into formulas of the thread's number, `t`.
//!
//! A formula only has to be right for the threads that have an entry, and is checked at each.

use obsidian_ir::{BinOp, ExpId, Exps, Ty, WARP_SIZE};

use crate::plan::ABSENT;

/// A constant, plus a weight for each bit of `t` that is set.
pub(crate) struct Affine {
    constant: i64,
    weights: Vec<i64>,
}

pub(crate) fn entries(elements: &[u32]) -> Vec<Option<u64>> {
    elements.iter().map(|&element| (element != ABSENT).then_some(element.into())).collect()
}

impl Affine {
    pub(crate) fn of_elements(elements: &[u32]) -> Option<Self> {
        Self::fit(&entries(elements), u64::MAX)
    }

    /// A formula that agrees with the table in the bits of `mask`.
    pub(crate) fn fit(table: &[Option<u64>], mask: u64) -> Option<Self> {
        let known = || table.iter().enumerate().filter_map(|(t, value)| Some((t, (*value)?)));
        let Some((first, at_first)) = known().next() else {
            return Some(Self { constant: 0, weights: Vec::new() });
        };
        let step = |from: u64, to: u64| match to.wrapping_sub(from) & mask {
            step if mask > u64::from(u16::MAX) && step > mask / 2 => (step | !mask) as i64,
            step => step as i64,
        };
        let bits = 0..table.len().ilog2();
        let weight = |bit: u32| {
            known()
                .filter(|(t, _)| t >> bit & 1 == 0)
                .find_map(|(t, low)| Some(step(low, table[t | 1 << bit]?)))
        };
        let by_bits = bits.clone().map(|bit| weight(bit).unwrap_or(0)).collect();
        // A few threads in a row may have no pair that differs in one bit.
        let slope = known().nth(1).map_or(0, |(t, value)| step(at_first, value) / (t - first) as i64);
        let by_slope = bits.map(|bit| slope.saturating_mul(1 << bit)).collect();
        [by_bits, by_slope].into_iter().find_map(|weights: Vec<i64>| {
            let span = weights.iter().fold(0u64, |span, weight| span.saturating_add(weight.unsigned_abs()));
            let mut formula = Self { constant: 0, weights };
            (span <= u64::from(u32::MAX)).then_some(())?;
            formula.constant = (at_first as i64).wrapping_sub(formula.at(first));
            known().all(|(t, value)| (formula.at(t) as u64 ^ value) & mask == 0).then_some(formula)
        })
    }

    fn at(&self, t: usize) -> i64 {
        let (mut value, mut bits) = (self.constant, t);
        while bits != 0 {
            value = value.wrapping_add(self.weights[bits.trailing_zeros() as usize]);
            bits &= bits - 1;
        }
        value
    }

    /// The formula as a `ty`: terms in 32 bits that are never negative, and then the constant.
    pub(crate) fn exp(&self, exps: &mut Exps, t: ExpId, ty: Ty) -> ExpId {
        let (mut total, mut constant) = (exps.constant(Ty::U32, 0), self.constant);
        let mut low = 0;
        while let Some(&weight) = self.weights.get(low) {
            let run =
                (low..self.weights.len()).take_while(|&bit| self.weights[bit] == weight << (bit - low)).count();
            let field = ((1 << run) - 1) << low;
            let mut term = exps.with_const(BinOp::And, t, field);
            if weight < 0 {
                term = exps.with_const(BinOp::Xor, term, field);
                constant = constant.wrapping_add(weight * (field >> low) as i64);
            }
            let shift = weight.trailing_zeros().min(low as u32);
            term = exps.with_const(BinOp::Shr, term, u64::from(low as u32 - shift));
            term = exps.with_const(BinOp::Mul, term, weight.unsigned_abs() >> shift);
            total = exps.binary(BinOp::Add, total, term);
            low += run;
        }
        let total = exps.cast(ty, total);
        exps.with_const(BinOp::Add, total, constant as u64)
    }
}

/// A test of `t` that a condition can be made of.
#[derive(Clone, Copy)]
enum Test {
    Bit {
        bit: usize,
        is_set: bool,
    },
    /// Of `t & mask`.
    AtLeast {
        mask: usize,
        least: usize,
    },
    AtMost {
        mask: usize,
        most: usize,
    },
}

impl Test {
    fn passes(self, t: usize) -> bool {
        match self {
            Test::Bit { bit, is_set } => (t & bit != 0) == is_set,
            Test::AtLeast { mask, least } => t & mask >= least,
            Test::AtMost { mask, most } => t & mask <= most,
        }
    }
}

/// A few tests that all of `on` pass, and that each of `off` fails one of.
fn separate(on: &[usize], off: &[usize], width: usize) -> Option<Vec<Test>> {
    let bits = || (0..width.ilog2()).map(|bit| 1 << bit);
    let fixed = bits().map(|bit| Test::Bit { bit, is_set: on[0] & bit != 0 });
    let fixed: Vec<_> = fixed.filter(|test| on.iter().all(|&t| test.passes(t))).collect();
    let bounds = bits().rev().map(|bit| 2 * bit - 1).flat_map(|mask| {
        let masked = || on.iter().map(|t| t & mask);
        [
            Test::AtLeast { mask, least: masked().min().unwrap_or(0) },
            Test::AtMost { mask, most: masked().max().unwrap_or(0) },
        ]
    });
    let all: Vec<_> = fixed.iter().copied().chain(bounds).collect();
    let (mut chosen, mut left) = (Vec::new(), off.to_vec());
    while !left.is_empty() {
        let passing = |test: &Test| left.iter().filter(|&&t| test.passes(t)).count();
        let best = all.iter().copied().min_by_key(passing).filter(|test| passing(test) < left.len())?;
        left.retain(|&t| best.passes(t));
        chosen.push(best);
    }
    Some(chosen)
}

/// The condition that the table holds, if a few comparisons make it.
pub(crate) fn simple_condition(exps: &mut Exps, t: ExpId, table: &[Option<bool>]) -> Option<ExpId> {
    let threads = |value| (0..table.len()).filter(|&t| table[t] == Some(value)).collect::<Vec<_>>();
    let (on, off) = (threads(true), threads(false));
    if on.is_empty() || off.is_empty() {
        return Some(if on.is_empty() { ExpId::FALSE } else { ExpId::TRUE });
    }
    let ways = [(false, separate(&on, &off, table.len())), (true, separate(&off, &on, table.len()))];
    let (is_inverse, tests) = ways
        .into_iter()
        .filter_map(|(inverse, tests)| Some((inverse, tests?)))
        .min_by_key(|(_, tests)| tests.len())?;
    let mut all = ExpId::TRUE;
    for test in tests {
        // A test and its opposite are one expression, so that selects on them can be merged.
        let (op, mask, bound, holds) = match test {
            Test::Bit { bit, is_set } => (BinOp::Ne, bit, 0, is_set),
            Test::AtLeast { mask, least } => (BinOp::Lt, mask, least, false),
            Test::AtMost { mask, most } => (BinOp::Lt, mask, most + 1, true),
        };
        let masked = exps.with_const(BinOp::And, t, mask as u64);
        let comparison = exps.with_const(op, masked, bound as u64);
        let test = if holds { comparison } else { exps.not(comparison) };
        all = exps.and(all, test);
    }
    Some(if is_inverse { exps.not(all) } else { all })
}

/// The condition that the table holds. As a last resort it picks a bit from a word for each warp.
pub(crate) fn condition(exps: &mut Exps, t: ExpId, table: &[Option<bool>]) -> ExpId {
    simple_condition(exps, t, table).unwrap_or_else(|| {
        let words = table
            .chunks(WARP_SIZE)
            .map(|warp| warp.iter().rev().fold(0, |word, &on| word << 1 | u64::from(on == Some(true))));
        let mut chosen = None;
        for (warp, word) in words.enumerate().rev() {
            let word = exps.constant(Ty::U32, word);
            let is_here = exps.with_const(BinOp::Lt, t, ((warp + 1) * WARP_SIZE) as u64);
            chosen = Some(chosen.map_or(word, |later| exps.select(is_here, word, later)));
        }
        let shifted = exps.binary(BinOp::Shr, chosen.unwrap_or(t), t);
        let bit = exps.with_const(BinOp::And, shifted, 1);
        exps.with_const(BinOp::Ne, bit, 0)
    })
}

/// Moves each of the `(from, to)` bits of `value`, and drops the others.
pub(crate) fn move_bits(exps: &mut Exps, value: ExpId, moves: impl IntoIterator<Item = (u32, u32)>) -> ExpId {
    let mut by_distance = std::collections::BTreeMap::<i64, u64>::new();
    for (from, to) in moves {
        *by_distance.entry(i64::from(to) - i64::from(from)).or_default() |= 1 << from;
    }
    let zero = exps.constant(exps.ty(value), 0);
    by_distance.into_iter().fold(zero, |total, (distance, mask)| {
        let field = exps.with_const(BinOp::And, value, mask);
        let moved =
            exps.with_const(if distance < 0 { BinOp::Shr } else { BinOp::Shl }, field, distance.unsigned_abs());
        exps.or(total, moved)
    })
}
