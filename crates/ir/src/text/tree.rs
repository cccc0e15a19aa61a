//! The program tree as text.

use super::{Printer, tuple, word};
use crate::Exps;
use crate::tree::{self, ArrayId, Place, Program, Stmt, Storage};

impl Program {
    /// The program as text. `exps` is its arena, or one that has grown from it. `note` has the last
    /// word on the line of each `allocate`.
    pub fn text(&self, exps: &Exps, note: &dyn Fn(ArrayId) -> String) -> String {
        let mut roots = Vec::new();
        tree::visit(&self.body, &mut |stmt| roots.extend(stmt.exps().into_iter().copied()));
        let mut printer = Printer::new(exps, &self.signature, &self.faults, roots);
        printer.arrays = (self.arrays.iter().enumerate())
            .map(|(number, array)| match array.storage {
                Storage::Param(param) => printer.param(param),
                Storage::Team { .. } => format!("a{number}"),
            })
            .collect();
        let allocate = |id: ArrayId| {
            let tree::Array { storage, fields, line } = self.array(id);
            let Storage::Team { level, len, mutable } = *storage else { return String::new() };
            let (mutable, element) = (if mutable { "mutable " } else { "" }, tuple(fields));
            format!("{mutable}[{element}; {len}] per {}  // {line}{}", word(level), note(id))
        };
        printer.block(format!("program {:?}", self.name), |this| {
            this.params();
            this.tree_list(&self.body, &allocate);
        });
        printer.text
    }
}

impl Printer<'_> {
    fn tree_list(&mut self, stmts: &[Stmt], allocate: &dyn Fn(ArrayId) -> String) {
        stmts.iter().for_each(|stmt| self.tree_stmt(stmt, allocate));
    }

    fn tree_stmt(&mut self, stmt: &Stmt, allocate: &dyn Fn(ArrayId) -> String) {
        let line = match stmt {
            Stmt::Allocate(array) => format!("allocate {}: {}", self.array(*array), allocate(*array)),
            Stmt::Sync(array) => format!("sync {}", self.array(*array)),
            Stmt::ForAll { item, count, .. } => format!("forall {} in 0..{count}", self.name(*item)),
            Stmt::Distribute { part, count, .. } => {
                format!("distribute {} in 0..{}", self.name(*part), self.operand(*count))
            }
            Stmt::For { counter, count, .. } => {
                format!("for {} in 0..{}", self.name(*counter), self.operand(*count))
            }
            Stmt::Loop { .. } => "loop".into(),
            Stmt::Break => "break".into(),
            Stmt::If { condition, then, otherwise } => {
                return self.branch(*condition, then, otherwise, |this, body| this.tree_list(body, allocate));
            }
            Stmt::Declare(var, value) => format!("var {} = {}", self.typed(&[*var]), self.exp(*value)),
            Stmt::Assign(var, value) => format!("{} = {}", self.name(*var), self.exp(*value)),
            Stmt::Get { into, from } => format!("let {} = {}", self.typed(&[*into]), self.name(*from)),
            Stmt::Write { to, values } => format!("{} = {}", self.place(*to), self.values(values)),
            Stmt::Load { into, from } => format!("let {} = load {}", self.typed(into), self.place(*from)),
            Stmt::Atomic { old, op, at, operands } => {
                let (old, at) = (self.typed(&[*old]), self.place(*at));
                format!("let {old} = atomic_{}({at}, {})", word(op), self.values(operands))
            }
            Stmt::Assert(condition) => {
                format!("assert {} else {}", self.exp(condition.holds), self.fault(condition.fault))
            }
            Stmt::Print { texts, values } => self.print(texts, values),
            Stmt::Cover { id, len, .. } => format!("cover c{} of 0..{len}", id.0),
            Stmt::Claim { cover, index, .. } => format!("claim c{}[{}]", cover.0, self.exp(*index)),
        };
        match stmt.bodies().first() {
            Some(body) => self.block(line, |this| this.tree_list(body, allocate)),
            None => self.line(line),
        }
    }

    fn array(&self, id: ArrayId) -> &str {
        &self.arrays[id.0 as usize]
    }

    fn place(&mut self, place: Place) -> String {
        let index = self.exp(place.index);
        format!("{}[{index}]", self.array(place.array))
    }
}
