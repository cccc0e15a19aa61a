//! Decides each check, or leaves it to the device.
//!
//! ```text
//! out[i] = i > 0 ? a[check(i - 1 < 8)] : b[check(k[i] < 8)]
//! assert(i > 0 || k[i] < 8); out[i] = i > 0 ? a[i - 1] : b[k[i]]
//! ```
//!
//! A check that surely fails for some item refuses the program. One that cannot fail is dropped.
//! Checks over the same counters are evaluated together, so what they share is worked out once.

use std::convert::Infallible;

use indexmap::IndexMap;
use obsidian_ir::tree::{Program, Stmt};
use obsidian_ir::{Condition, Error, ErrorKind, ExpId, Exps, Fault, Node, Result};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Path, step};
use crate::analysis::{Domain, Statics, taken};

pub(super) fn run(program: &mut Program, statics: &mut Statics) -> Result<()> {
    let mut finder =
        Finder { exps: &mut program.exps, statics, erased: FxHashMap::default(), checks: Vec::new() };
    finder.list(&mut program.body, &Path::start());
    let checks = finder.checks;
    let mut groups: IndexMap<&Domain, Vec<usize>, FxBuildHasher> = IndexMap::default();
    for (number, check) in checks.iter().enumerate() {
        groups.entry(&check.domain).or_default().push(number);
    }
    let mut can_fail = vec![false; checks.len()];
    for (domain, numbers) in groups {
        let group: Vec<_> = numbers.iter().map(|&number| &checks[number]).collect();
        for (number, verdict) in
            numbers.into_iter().zip(decide(&program.exps, &program.faults, domain, &group)?)
        {
            can_fail[number] = verdict;
        }
    }
    keep_assertions(&mut program.body, &mut can_fail.into_iter());
    Ok(())
}

/// What is known of one assertion without its data.
struct Check {
    condition: Condition,
    /// Whether it possibly fails, whether it surely does, and the two numbers of the report.
    roots: [ExpId; 4],
    /// The counters that the roots use.
    domain: Domain,
}

/// Turns every check into an assertion before its statement, and lists them in order.
struct Finder<'a> {
    exps: &'a mut Exps,
    statics: &'a mut Statics,
    erased: FxHashMap<ExpId, ExpId>,
    checks: Vec<Check>,
}

impl Finder<'_> {
    fn list(&mut self, stmts: &mut Vec<Stmt>, path: &Path) {
        let (mut asserted, mut always_taken) = (FxHashSet::default(), FxHashSet::default());
        for mut stmt in std::mem::take(stmts) {
            let roots = stmt.exps().into_iter().map(|&root| (root, ExpId::TRUE));
            let parts =
                taken(self.exps, roots, |exps, exp| exps.has_check(exp) && !always_taken.contains(&exp));
            always_taken.extend(parts.iter().filter(|&&(_, taken)| taken == ExpId::TRUE).map(|&(exp, _)| exp));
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
                if asserted.insert(condition.holds) {
                    self.note(condition, path);
                    stmts.push(Stmt::Assert(condition));
                }
            }
            stmt.exps_mut().into_iter().for_each(|exp| *exp = self.erase(*exp));
            if !stmt.bodies().is_empty() {
                let paths = path.clone().into_bodies(self.exps, &stmt);
                stmt.bodies_mut().into_iter().zip(paths).for_each(|(body, path)| self.list(body, &path));
            }
            if !matches!(stmt, Stmt::Assert(_)) {
                stmts.push(stmt);
            }
        }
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

    fn note(&mut self, condition: Condition, path: &Path) {
        let broken = self.exps.not(condition.holds);
        let fails = self.exps.and(path.guard, broken);
        let bounds = self.statics.bounds(self.exps, fails);
        // The numbers of a report may depend on data even where the failure does not.
        let has_numbers = condition.shown.iter().all(|&number| self.statics.is_static(self.exps, number));
        let roots = match has_numbers && bounds.surely != ExpId::FALSE {
            true => [bounds.possibly, bounds.surely, condition.shown[0], condition.shown[1]],
            false => [bounds.possibly, ExpId::FALSE, ExpId::FALSE, ExpId::FALSE],
        };
        let domain = self.statics.used(self.exps, &path.counters, roots);
        self.checks.push(Check { condition, roots, domain });
    }
}

/// Whether each check can fail. The error is that of the first check which surely does.
fn decide(exps: &Exps, faults: &[Fault], domain: &Domain, checks: &[&Check]) -> Result<Vec<bool>> {
    let roots: Vec<_> = checks.iter().flat_map(|check| check.roots).collect();
    let mut can_fail = vec![false; checks.len()];
    let mut errors: Vec<Option<Error>> = vec![None; checks.len()];
    let is_evaluated = domain.scan_columns(exps, &roots, |start, columns| {
        for (number, [possibly, surely, first, second]) in columns.as_chunks().0.iter().enumerate() {
            can_fail[number] |= possibly.contains(&1);
            if let Some(row) = surely.iter().position(|&fails| fails != 0) {
                errors[number].get_or_insert_with(|| {
                    let context = if domain.0.is_empty() {
                        String::new()
                    } else {
                        format!(", in {}", step(domain, start + row))
                    };
                    let fault = &faults[checks[number].condition.fault.0 as usize];
                    fault.error(ErrorKind::Build, [first[row], second[row]], &context)
                });
            }
        }
        Ok::<(), Infallible>(())
    });
    if is_evaluated.is_none() {
        can_fail.fill(true);
    }
    errors.into_iter().flatten().next().map_or(Ok(can_fail), Err)
}

/// Removes the assertions that cannot fail. `can_fail` has an item for each, in order.
fn keep_assertions(stmts: &mut Vec<Stmt>, can_fail: &mut impl Iterator<Item = bool>) {
    stmts.retain_mut(|stmt| {
        stmt.bodies_mut().into_iter().for_each(|body| keep_assertions(body, can_fail));
        !matches!(stmt, Stmt::Assert(_)) || can_fail.next() != Some(false)
    });
}
