//! An expression is *static* if it depends on nothing but counters with static counts.

use std::collections::BTreeMap;

use itertools::Itertools;
use obsidian_ir::{BinOp, ExpId, Exps, Node, Ty, UnOp, Var};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Domain;

/// Remembers which expressions are made only of nodes that pass one test.
#[derive(Default)]
pub(crate) struct MadeOf(FxHashMap<ExpId, bool>);

impl MadeOf {
    pub(crate) fn only(&mut self, exps: &Exps, root: ExpId, test: impl Fn(Node) -> bool) -> bool {
        if let Some(&known) = self.0.get(&root) {
            return known;
        }
        for exp in exps.reachable([root], |exp| self.0.contains_key(&exp)) {
            let node = exps.node(exp);
            self.0.insert(exp, test(node) && node.operands().iter().all(|operand| self.0[operand]));
        }
        self.0[&root]
    }
}

#[derive(Default)]
pub(crate) struct Statics {
    counters: FxHashSet<Var>,
    made_of: MadeOf,
    bounds: FxHashMap<ExpId, Bounds>,
    /// The counters among each expression's parts.
    uses: FxHashMap<ExpId, SmallVec<[Var; 4]>>,
}

/// Two static conditions: one that implies a condition, and one that it implies.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) surely: ExpId,
    pub(crate) possibly: ExpId,
}

impl Statics {
    /// Call this before asking about any expression that holds the counter.
    pub(crate) fn add_counter(&mut self, counter: Var) {
        self.counters.insert(counter);
    }

    pub(crate) fn is_static(&mut self, exps: &Exps, exp: ExpId) -> bool {
        let test =
            |node| if let Node::Var(var) = node { self.counters.contains(&var) } else { Node::is_exact(node) };
        self.made_of.only(exps, exp, test)
    }

    /// Only those counters of `domain` that `roots` use.
    pub(crate) fn used(
        &mut self,
        exps: &Exps,
        domain: &Domain,
        roots: impl IntoIterator<Item = ExpId>,
    ) -> Domain {
        let roots: Vec<_> = roots.into_iter().collect();
        for exp in exps.reachable(roots.iter().copied(), |exp| self.uses.contains_key(&exp)) {
            let uses = match exps.node(exp) {
                Node::Var(var) => self.counters.get(&var).copied().into_iter().collect(),
                node => node
                    .operands()
                    .iter()
                    .map(|operand| &self.uses[operand])
                    .kmerge()
                    .dedup()
                    .copied()
                    .collect(),
            };
            self.uses.insert(exp, uses);
        }
        let is_used = |(counter, _): &(Var, usize)| roots.iter().any(|root| self.uses[root].contains(counter));
        Domain(domain.0.iter().copied().filter(is_used).collect())
    }

    /// What can be said of a condition without its data.
    pub(crate) fn bounds(&mut self, exps: &mut Exps, condition: ExpId) -> Bounds {
        let is_logic =
            |node| matches!(node, Node::Unary(UnOp::Not, _) | Node::Binary(BinOp::And | BinOp::Or, ..));
        let logic = exps.reachable([condition], |exp| {
            if !self.bounds.contains_key(&exp) {
                if self.is_static(exps, exp) {
                    self.bounds.insert(exp, Bounds { surely: exp, possibly: exp });
                } else if !is_logic(exps.node(exp)) {
                    self.bounds.insert(exp, Bounds { surely: ExpId::FALSE, possibly: ExpId::TRUE });
                }
            }
            self.bounds.contains_key(&exp)
        });
        for exp in logic {
            let node = exps.node(exp);
            let low = exps.add(node.map(|operand| self.bounds[&operand].surely));
            let high = exps.add(node.map(|operand| self.bounds[&operand].possibly));
            let (surely, possibly) = if matches!(node, Node::Unary(..)) { (high, low) } else { (low, high) };
            self.bounds.insert(exp, Bounds { surely, possibly });
        }
        self.bounds[&condition]
    }

    /// Splits an index into a base that is not static and an offset that is. Indices that differ
    /// only by something static get the same base.
    pub(crate) fn split(&mut self, exps: &mut Exps, index: ExpId) -> (ExpId, ExpId) {
        let (offset, base): (Vec<_>, Vec<_>) = terms(exps, index, |exp| self.is_static(exps, exp))
            .into_iter()
            .partition(|&(term, _)| self.is_static(exps, term));
        (sum(exps, base), sum(exps, offset))
    }
}

/// An index as a sum of terms with constant factors, in a fixed order. What `is_whole` is one term.
pub(crate) fn terms(exps: &Exps, index: ExpId, mut is_whole: impl FnMut(ExpId) -> bool) -> Vec<(ExpId, u64)> {
    // Users come before their operands, so each node is visited once, with its whole factor.
    let mut pending = BTreeMap::from([(index, 1u64)]);
    let mut found = Vec::new();
    while let Some((exp, factor)) = pending.pop_last() {
        let parts = match exps.node(exp) {
            _ if factor == 0 => continue,
            _ if is_whole(exp) => None,
            Node::Binary(BinOp::Add, a, b) => Some([(a, 1), (b, 1)]),
            Node::Binary(BinOp::Sub, a, b) => Some([(a, 1), (b, u64::MAX)]),
            Node::Binary(BinOp::Mul, a, b) => exps.as_const(b).map(|scale| [(a, scale), (b, 0)]),
            _ => None,
        };
        let Some(parts) = parts else {
            found.push((exp, factor));
            continue;
        };
        for (part, scale) in parts {
            let total = pending.entry(part).or_default();
            *total = total.wrapping_add(factor.wrapping_mul(scale));
        }
    }
    found.reverse();
    found
}

/// Undoes [`terms`].
pub(crate) fn sum(exps: &mut Exps, terms: impl IntoIterator<Item = (ExpId, u64)>) -> ExpId {
    let zero = exps.constant(Ty::U64, 0);
    terms.into_iter().fold(zero, |total, (term, factor)| {
        let is_negative = (factor as i64) < 0;
        let scaled = exps.with_const(BinOp::Mul, term, (factor as i64).unsigned_abs());
        exps.binary(if is_negative { BinOp::Sub } else { BinOp::Add }, total, scaled)
    })
}
