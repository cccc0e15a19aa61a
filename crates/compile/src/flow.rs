//! Carries a set forward through SPMD-C, into branches and around loops, until it is stable.

use std::collections::BTreeSet;
use std::rc::Rc;

use obsidian_ir::spmd::Stmt;
use rustc_hash::FxHashMap;

/// Copied when it is changed, so a branch that leaves it alone costs nothing.
pub(crate) type Set<T> = Rc<BTreeSet<T>>;

/// Calls `step` on each statement that has no body, with its number in the order of
/// [`obsidian_ir::spmd::visit`], the statements from it to the end of its list, and the set that
/// reaches it. Statements in loops are visited until the sets stop growing.
pub(crate) fn forward<T: Ord + Copy>(body: &[Stmt], step: impl FnMut(usize, &[Stmt], &mut Set<T>)) {
    let mut flow = Flow { step, carried: FxHashMap::default(), number: 0, has_grown: true };
    while flow.has_grown {
        (flow.number, flow.has_grown) = (0, false);
        flow.list(body, &mut Set::default(), 0);
    }
}

struct Flow<T, F> {
    step: F,
    /// For each loop, what its trips and its breaks end with.
    carried: FxHashMap<usize, Set<T>>,
    number: usize,
    has_grown: bool,
}

impl<T: Ord + Copy, F: FnMut(usize, &[Stmt], &mut Set<T>)> Flow<T, F> {
    fn list(&mut self, stmts: &[Stmt], set: &mut Set<T>, enclosing_loop: usize) {
        for (position, stmt) in stmts.iter().enumerate() {
            let number = self.number;
            self.number += 1;
            match stmt {
                Stmt::If { then, otherwise, .. } => {
                    let mut other = set.clone();
                    self.list(then, set, enclosing_loop);
                    self.list(otherwise, &mut other, enclosing_loop);
                    join(set, &other);
                }
                Stmt::For { body, .. } | Stmt::Loop { body } => {
                    let mut inner = set.clone();
                    join(&mut inner, self.carried.entry(number).or_default());
                    self.list(body, &mut inner, number);
                    self.carry(number, &inner);
                    join(set, &self.carried[&number]);
                }
                Stmt::Break => self.carry(enclosing_loop, set),
                _ => (self.step)(number, &stmts[position..], set),
            }
        }
    }

    fn carry(&mut self, number: usize, set: &Set<T>) {
        self.has_grown |= join(self.carried.entry(number).or_default(), set);
    }
}

/// Adds `other` to `set`, and says whether that has grown.
fn join<T: Ord + Copy>(set: &mut Set<T>, other: &Set<T>) -> bool {
    let grows = !Rc::ptr_eq(set, other) && !other.is_subset(set);
    if grows {
        *set = if set.is_subset(other) { other.clone() } else { Rc::new(&**set | &**other) };
    }
    grows
}
