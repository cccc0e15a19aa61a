//! Remembers what has been lowered and fetched, for as long as its variables are in scope.

use indexmap::IndexMap;
use obsidian_ir::spmd::{self, Access};
use obsidian_ir::{ExpId, Exps, Node, Var};
use rustc_hash::FxBuildHasher;

/// Expressions of the tree, and what they are in SPMD-C.
pub(super) type Known = Vec<(ExpId, ExpId)>;

/// What has been lowered, in order, so that leaving a scope forgets the newest.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) values: IndexMap<ExpId, ExpId, FxBuildHasher>,
    /// Loads of memory that cannot change, and shuffles.
    pub(super) fetched: IndexMap<Fetch, ExpId, FxBuildHasher>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Fetch {
    Load(Access),
    Shuffle(ExpId, spmd::Lane, usize),
}

#[derive(Clone, Copy)]
pub(super) struct Mark(usize, usize);

impl Scope {
    pub(super) fn mark(&self) -> Mark {
        Mark(self.values.len(), self.fetched.len())
    }

    pub(super) fn reset(&mut self, mark: Mark) {
        self.forget_values(mark);
        self.fetched.truncate(mark.1);
    }

    /// For another pass in the same scope, which can reuse what was fetched.
    pub(super) fn forget_values(&mut self, mark: Mark) {
        self.values.truncate(mark.0);
    }

    pub(super) fn assume(&mut self, known: &Known) {
        self.values.extend(known.iter().copied());
    }

    /// Whether a condition of the tree is known to hold, as a test for the edge does in a full tile.
    pub(super) fn is_true(&self, condition: ExpId) -> bool {
        self.values.get(&condition) == Some(&ExpId::TRUE)
    }

    pub(super) fn bind(&mut self, var: Var, value: ExpId) {
        self.values.insert(var.exp(), value);
    }

    /// What a declared variable of the tree has become.
    pub(super) fn variable(&self, exps: &Exps, var: Var) -> Var {
        let Node::Var(own) = exps.node(self.values[&var.exp()]) else {
            unreachable!("a variable stays a variable")
        };
        own
    }
}
