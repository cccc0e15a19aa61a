//! The proofs, made once for each program, whatever it is later compiled for.

mod checks;
mod covers;
mod races;

use obsidian_ir::tree::{self, Program, Stmt};
use obsidian_ir::{ExpId, Exps, Result, Ty};

use crate::analysis::{Domain, Statics};

/// A program that cannot race or reach out of range. What could not be proved of it is asserted.
#[derive(Clone, Debug)]
pub struct Proved(Program);

impl Proved {
    /// Proves what is static, or says which line breaks which rule.
    pub fn new(mut program: Program) -> Result<Self> {
        let mut statics = Statics::default();
        tree::visit(&program.body, &mut |stmt| {
            counter(&program.exps, stmt).into_iter().for_each(|(counter, _)| statics.add_counter(counter));
        });
        // First, since the others need indices with no checks in them.
        checks::run(&mut program, &mut statics)?;
        covers::run(&mut program, &mut statics)?;
        races::run(&mut program, &mut statics)?;
        Ok(Self(program))
    }

    /// The tree, with no `Check`, `Cover` or `Claim` left in it.
    pub fn program(&self) -> &Program {
        &self.0
    }
}

/// The statement's counter and its count, if that is static.
fn counter(exps: &Exps, stmt: &Stmt) -> Option<(obsidian_ir::Var, usize)> {
    match *stmt {
        Stmt::ForAll { item, count, .. } => Some((item, count)),
        Stmt::Distribute { part: counter, count, .. } | Stmt::For { counter, count, .. } => {
            Some((counter, exps.as_const(count)? as usize))
        }
        _ => None,
    }
}

/// The loops and branches between a statement and some enclosing one.
#[derive(Clone)]
struct Path {
    counters: Domain,
    /// Holds when the statement runs. It is not static inside a loop that can break.
    guard: ExpId,
    /// Whether the count of one of the loops is not static.
    repeats: bool,
}

impl Path {
    fn start() -> Self {
        Self { counters: Domain::default(), guard: ExpId::TRUE, repeats: false }
    }

    /// The path to each of the statement's bodies.
    fn into_bodies(self, exps: &mut Exps, stmt: &Stmt) -> Vec<Self> {
        let guarded =
            |exps: &mut Exps, condition| Self { guard: exps.and(self.guard, condition), ..self.clone() };
        match stmt {
            Stmt::If { condition, .. } => {
                let inverse = exps.not(*condition);
                vec![guarded(exps, *condition), guarded(exps, inverse)]
            }
            Stmt::ForAll { body, .. }
            | Stmt::Distribute { body, .. }
            | Stmt::For { body, .. }
            | Stmt::Loop { body } => {
                let reached = if breaks(body) { exps.var(Ty::Bool).exp() } else { ExpId::TRUE };
                let mut inner = guarded(exps, reached);
                match counter(exps, stmt) {
                    Some(counter) => inner.counters.0.push(counter),
                    None => inner.repeats = true,
                }
                vec![inner]
            }
            _ => stmt.bodies().iter().map(|_| self.clone()).collect(),
        }
    }

    /// Calls `f` on every statement in `stmts`, with its path, until one fails.
    fn walk<'a>(
        &self,
        exps: &mut Exps,
        stmts: &'a [Stmt],
        f: &mut impl FnMut(&mut Exps, &'a Stmt, &Path) -> Result<()>,
    ) -> Result<()> {
        for stmt in stmts {
            f(exps, stmt, self)?;
            if !stmt.bodies().is_empty() {
                for (body, path) in stmt.bodies().into_iter().zip(self.clone().into_bodies(exps, stmt)) {
                    path.walk(exps, body, f)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether a `Break` leaves the loop that has this body.
fn breaks(body: &[Stmt]) -> bool {
    body.iter().any(|stmt| match stmt {
        Stmt::Break => true,
        Stmt::If { then, otherwise, .. } => breaks(then) || breaks(otherwise),
        _ => false,
    })
}

/// Names a point by its counters: `step 5`, or `step (2, 5)` in nested loops.
fn step(domain: &Domain, point: usize) -> String {
    match domain.coordinates(point).as_slice() {
        [] => "the only step".into(),
        [only] => format!("step {only}"),
        several => format!("step ({})", itertools::join(several, ", ")),
    }
}
