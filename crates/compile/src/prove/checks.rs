//! Decides each check, or leaves it to the device.
//!
//! ```text
//! out[i] = i > 0 ? a[check(i - 1 < 8)] : b[check(k[i] < 8)]
//! assert(i > 0 || k[i] < 8); out[i] = i > 0 ? a[i - 1] : b[k[i]]
//! ```
//!
//! A check that surely fails for some item refuses the program. One that cannot fail is dropped.

use obsidian_ir::tree::{Program, Stmt};
use obsidian_ir::{Condition, ErrorKind, ExpId, Exps, Fault, Node, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Path, step};
use crate::analysis::{Statics, taken};

pub(super) fn run(program: &mut Program, statics: &mut Statics) -> Result<()> {
    let mut checker =
        Checker { exps: &mut program.exps, faults: &program.faults, statics, erased: FxHashMap::default() };
    checker.list(&mut program.body, &Path::start())
}

struct Checker<'a> {
    exps: &'a mut Exps,
    faults: &'a [Fault],
    statics: &'a mut Statics,
    erased: FxHashMap<ExpId, ExpId>,
}

impl Checker<'_> {
    fn list(&mut self, stmts: &mut Vec<Stmt>, path: &Path) -> Result<()> {
        let mut decided = FxHashSet::default();
        for mut stmt in std::mem::take(stmts) {
            let roots = stmt.exps().into_iter().map(|&root| (root, ExpId::TRUE));
            let parts = taken(self.exps, roots, Exps::has_check);
            let mut checks: Vec<_> = parts
                .into_iter()
                .filter_map(|(exp, taken)| match self.exps.node(exp) {
                    Node::Check { condition, .. } => Some((condition, taken)),
                    _ => None,
                })
                .collect();
            if let Stmt::Assert(condition) = stmt {
                checks.push((condition, ExpId::TRUE));
            }
            for (mut condition, taken) in checks {
                condition.exps_mut().into_iter().for_each(|exp| *exp = self.erase(*exp));
                let taken = self.erase(taken);
                let skipped = self.exps.not(taken);
                condition.holds = self.exps.or(skipped, condition.holds);
                if decided.insert(condition.holds) && self.can_fail(condition, path)? {
                    stmts.push(Stmt::Assert(condition));
                }
            }
            stmt.exps_mut().into_iter().for_each(|exp| *exp = self.erase(*exp));
            if !stmt.bodies().is_empty() {
                let paths = path.clone().into_bodies(self.exps, &stmt);
                stmt.bodies_mut().into_iter().zip(paths).try_for_each(|(body, path)| self.list(body, &path))?;
            }
            if !matches!(stmt, Stmt::Assert(_)) {
                stmts.push(stmt);
            }
        }
        Ok(())
    }

    fn erase(&mut self, root: ExpId) -> ExpId {
        if !self.exps.has_check(root) {
            return root;
        }
        self.exps.rewrite(root, &mut self.erased, |exps, _, node| match node {
            Node::Check { value, .. } => value,
            _ => exps.add(node),
        })
    }

    fn can_fail(&mut self, condition: Condition, path: &Path) -> Result<bool> {
        let broken = self.exps.not(condition.holds);
        let fails = self.exps.and(path.guard, broken);
        let bounds = self.statics.bounds(self.exps, fails);
        if bounds.surely == ExpId::FALSE && self.exps.as_const(bounds.possibly).is_some() {
            return Ok(bounds.possibly == ExpId::TRUE);
        }
        // The numbers of a report may depend on data even where the failure does not.
        let has_numbers = condition.shown.iter().all(|&number| self.statics.is_static(self.exps, number));
        let [surely, first, second] = if has_numbers {
            [bounds.surely, condition.shown[0], condition.shown[1]]
        } else {
            [ExpId::FALSE; 3]
        };
        let roots = [bounds.possibly, surely, first, second];
        let domain = path.counters.used_by(self.exps, roots);
        let mut can_fail = false;
        let verdict = domain.scan(self.exps, roots, |point, [possibly, surely, first, second]| {
            can_fail |= possibly != 0;
            if surely == 0 {
                return Ok(());
            }
            let context =
                if domain.0.is_empty() { String::new() } else { format!(", in {}", step(&domain, point)) };
            Err(self.faults[condition.fault.0 as usize].error(ErrorKind::Build, [first, second], &context))
        });
        verdict.map_or(Ok(true), |verdict| verdict.map(|()| can_fail))
    }
}
