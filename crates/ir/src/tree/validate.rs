//! Checks that a program tree keeps the rules in its module's header.
//!
//! Rust's types enforce the levels, but a closure can smuggle a handle out of the scope that made
//! it. That is the one error here that a user can cause.

use rustc_hash::FxHashSet;

use super::{ArrayId, CoverId, Level, Program, Stmt, Storage};
use crate::scope::Scope;
use crate::{Error, ErrorKind, Node, Result, Tape};

impl Program {
    pub fn validate(&self) -> Result<()> {
        let mut validator = Validator {
            program: self,
            scope: Scope::default(),
            readable: FxHashSet::default(),
            covers: Vec::new(),
        };
        validator.scope.bind(&self.signature.scalars);
        validator.scoped(&self.body, Level::Grid)
    }
}

struct Validator<'a> {
    program: &'a Program,
    scope: Scope,
    readable: FxHashSet<ArrayId>,
    covers: Vec<CoverId>,
}

impl Validator<'_> {
    fn scoped(&mut self, stmts: &[Stmt], level: Level) -> Result<()> {
        let depth = self.scope.depth();
        stmts.iter().try_for_each(|stmt| self.stmt(stmt, level))?;
        self.scope.leave(depth);
        self.forget_arrays(stmts);
        Ok(())
    }

    fn forget_arrays(&mut self, stmts: &[Stmt]) {
        for stmt in stmts {
            match stmt {
                Stmt::Allocate(array) => _ = self.readable.remove(array),
                Stmt::Cover { body, .. } => self.forget_arrays(body),
                _ => {}
            }
        }
    }

    fn stmt(&mut self, stmt: &Stmt, level: Level) -> Result<()> {
        let program = self.program;
        let readable = &self.readable;
        let can_use =
            |array| matches!(program.array(array).storage, Storage::Param(_)) || readable.contains(&array);
        let variable = match stmt {
            Stmt::Assign(var, _) | Stmt::Get { from: var, .. } => Some(var.exp()),
            _ => None,
        };
        for exp in stmt.exps().into_iter().copied().chain(variable) {
            let allowed = |node| !matches!(node, Node::Read { array, .. } if !can_use(array));
            match self.scope.find_invalid(&program.exps, exp, allowed) {
                None => {}
                Some(Node::Var(_)) => return Err(escaped("a value").at(program.line)),
                Some(Node::Read { array, .. }) => {
                    return Err(escaped("this array").at(program.array(array).line));
                }
                Some(node) => return Err(Error::new(ErrorKind::Internal, format!("{node:?} is ill-typed"))),
            }
        }
        if let Some(place) = stmt.place().filter(|place| place.line.is_some() && !can_use(place.array)) {
            return Err(escaped("this array").at(program.array(place.array).line));
        }
        let inner = match (stmt, level) {
            (Stmt::ForAll { .. }, Level::Warp | Level::Block) => Level::Thread,
            (Stmt::Distribute { .. }, Level::Block) => Level::Warp,
            (Stmt::Distribute { count, .. }, Level::Grid) => {
                if !Tape::can_evaluate(&program.exps, &program.signature.scalars, *count) {
                    return Err(unknown_at_launch(program));
                }
                Level::Block
            }
            (Stmt::For { body, .. } | Stmt::Loop { body }, Level::Grid) => {
                refuse_cooperation(program, body)?;
                level
            }
            (Stmt::ForAll { .. } | Stmt::Distribute { .. }, _) => return Err(misplaced(level)),
            _ if stmt.place().is_some() && level != Level::Thread => return Err(misplaced(level)),
            _ => level,
        };
        match stmt {
            Stmt::Sync(array) => _ = self.readable.insert(*array),
            Stmt::Claim { cover, line, .. } if !self.covers.contains(cover) => {
                return Err(escaped("this writer").at(line));
            }
            Stmt::Cover { id, body, .. } => {
                self.covers.push(*id);
                body.iter().try_for_each(|stmt| self.stmt(stmt, level))?;
                self.covers.pop();
                return Ok(());
            }
            _ => {}
        }
        let depth = self.scope.depth();
        self.scope.bind(stmt.binds());
        for body in stmt.bodies() {
            self.scoped(body, inner)?;
            self.scope.leave(depth);
        }
        Ok(())
    }
}

/// Each block draws one ticket in a launch, so blocks cannot cooperate in a loop of the grid.
fn refuse_cooperation(program: &Program, body: &[Stmt]) -> Result<()> {
    let Some((scratch, _)) = program.signature.scratch() else { return Ok(()) };
    let mut used = None;
    super::visit(body, &mut |stmt| {
        let array = stmt.place().map(|place| program.array(place.array));
        used = used.or(array.filter(|array| array.storage == Storage::Param(scratch)));
    });
    used.map_or(Ok(()), |array| {
        Err(Error::build(array.line, "blocks cannot cooperate inside a loop of the grid")
            .help("loop on the host, and run the kernel once for each trip"))
    })
}

fn escaped(what: &str) -> Error {
    Error::new(ErrorKind::Build, format!("{what} is used outside the closure, loop or branch that made it"))
        .help("return it from the closure, or keep it in a `var` or an array that is declared outside")
}

fn unknown_at_launch(program: &Program) -> Error {
    Error::build(program.line, "the number of blocks depends on the contents of an array").help(
        "a length at the level of the grid may depend only on the lengths and scalars that the kernel is given; \
         `for_each` also takes an array that a last `take` has cut to any length",
    )
}

fn misplaced(level: Level) -> Error {
    Error::new(ErrorKind::Internal, format!("a statement cannot stand at the level of a {level:?}"))
}
