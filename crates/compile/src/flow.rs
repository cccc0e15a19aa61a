//! Carries a set forward through SPMD-C, into branches and around loops, until it is stable.

use std::collections::BTreeSet;

use obsidian_ir::spmd::Stmt;
use rustc_hash::FxHashMap;

/// Calls `step` on each statement that has no body, with its number in the order of
/// [`obsidian_ir::spmd::visit`], the statements from it to the end of its list, and the set that
/// reaches it. Statements in loops are visited until the sets stop growing.
pub(crate) fn forward<T: Ord + Copy>(body: &[Stmt], step: impl FnMut(usize, &[Stmt], &mut BTreeSet<T>)) {
    let mut flow = Flow { step, carried: FxHashMap::default(), number: 0, has_grown: true };
    while flow.has_grown {
        (flow.number, flow.has_grown) = (0, false);
        flow.list(body, &mut BTreeSet::new(), 0);
    }
}

struct Flow<T, F> {
    step: F,
    /// For each loop, what its trips and its breaks end with.
    carried: FxHashMap<usize, BTreeSet<T>>,
    number: usize,
    has_grown: bool,
}

impl<T: Ord + Copy, F: FnMut(usize, &[Stmt], &mut BTreeSet<T>)> Flow<T, F> {
    fn list(&mut self, stmts: &[Stmt], set: &mut BTreeSet<T>, enclosing_loop: usize) {
        for (position, stmt) in stmts.iter().enumerate() {
            let number = self.number;
            self.number += 1;
            match stmt {
                Stmt::If { then, otherwise, .. } => {
                    let mut other = set.clone();
                    self.list(then, set, enclosing_loop);
                    self.list(otherwise, &mut other, enclosing_loop);
                    set.extend(other);
                }
                Stmt::For { body, .. } | Stmt::Loop { body } => {
                    let mut inner =
                        set.iter().chain(self.carried.get(&number).into_iter().flatten()).copied().collect();
                    self.list(body, &mut inner, number);
                    self.carry(number, &inner);
                    set.extend(&self.carried[&number]);
                }
                Stmt::Break => self.carry(enclosing_loop, set),
                _ => (self.step)(number, &stmts[position..], set),
            }
        }
    }

    fn carry(&mut self, number: usize, set: &BTreeSet<T>) {
        let carried = self.carried.entry(number).or_default();
        self.has_grown |= !set.is_subset(carried);
        carried.extend(set);
    }
}
