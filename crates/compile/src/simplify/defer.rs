//! Moves checks, and stores to global memory, to the end of their straight code.
//!
//! ```text
//! check(i); a = p[i]; out[0] = a; check(j); b = p[j]; out[1] = b
//! a = p[i]; b = p[j]; check(i); check(j); out[0] = a; out[1] = b
//! ```
//!
//! ptxas moves no load above a branch, nor above a store that it might alias. After this pass the
//! loads are in flight together, and the stores can be joined. A thread goes on after a failed check,
//! and no store passes a load that might read it, so nothing can tell.

use obsidian_ir::ExpId;
use obsidian_ir::spmd::{self, Buffer, BufferId, Kernel, Stmt};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// It only gives names to values.
    Stays,
    Check,
    Store,
    /// Nothing moves past it.
    Ends,
}

pub(crate) fn defer_stores(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    spmd::visit_lists(&mut body, &mut |stmts| {
        let turn = |stmt: &Stmt| turn(kernel, stmt);
        let holds_up = |stmt: &Stmt| matches!(stmt, Stmt::Load { .. }) || turn(stmt) == Turn::Check;
        let mut stored = Stored::default();
        for straight in stmts.split_mut(|stmt| stored.ends_at(stmt, turn(stmt))) {
            // Elsewhere a store stays beside its value, which frees the register.
            if straight.iter().skip_while(|stmt| turn(stmt) == Turn::Stays).skip(1).any(holds_up) {
                straight.sort_by_cached_key(turn);
            }
        }
    });
    kernel.body = body;
}

fn turn(kernel: &Kernel, stmt: &Stmt) -> Turn {
    match stmt {
        Stmt::Let(..) | Stmt::Load { .. } => Turn::Stays,
        Stmt::Store { to, .. } if matches!(kernel.buffer(to.buffer), Buffer::Global(_)) => Turn::Store,
        _ if is_check(stmt) => Turn::Check,
        _ => Turn::Ends,
    }
}

/// The offsets that straight code has stored to, by buffer and index.
#[derive(Default)]
struct Stored(FxHashMap<BufferId, FxHashMap<ExpId, FxHashSet<i64>>>);

impl Stored {
    /// Notes a statement, and says whether the stores so far must come before it.
    fn ends_at(&mut self, stmt: &Stmt, turn: Turn) -> bool {
        let ends = match stmt {
            Stmt::Store { to, .. } if turn == Turn::Store => {
                self.0.entry(to.buffer).or_default().entry(to.index).or_default().insert(to.offset);
                false
            }
            Stmt::Load { from, .. } => self.0.get(&from.buffer).is_some_and(|stores| {
                stores.iter().any(|(&index, offsets)| index != from.index || offsets.contains(&from.offset))
            }),
            _ => turn == Turn::Ends,
        };
        if ends {
            self.0.clear();
        }
        ends
    }
}

fn is_check(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::If { then, otherwise, .. } => then.iter().chain(otherwise).all(is_check),
        _ => matches!(stmt, Stmt::Fail { .. }),
    }
}
