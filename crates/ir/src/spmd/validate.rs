//! Checks the scopes and types of SPMD-C. Races and divergence are the simulator's to find.

use super::{Buffer, Kernel, Stmt};
use crate::scope::Scope;
use crate::{Error, ErrorKind, ExpId, Node, Result, Ty, WARP_SIZE};

impl Kernel {
    pub fn validate(&self) -> Result<()> {
        let mut scope = Scope::default();
        scope.bind(&self.signature.scalars);
        scope.bind(&[self.thread, self.block, self.blocks]);
        self.validate_list(&self.body, &mut scope).map_err(|problem| Error::new(ErrorKind::Internal, problem))
    }

    fn validate_list(&self, stmts: &[Stmt], scope: &mut Scope) -> Result<(), String> {
        for stmt in stmts {
            let assigned = if let Stmt::Assign(var, _) = stmt { Some(var.exp()) } else { None };
            for exp in stmt.exps().into_iter().copied().chain(assigned) {
                let allowed = |node| !matches!(node, Node::Read { .. } | Node::Check { .. });
                if let Some(node) = scope.find_invalid(&self.exps, exp, allowed) {
                    return Err(format!("{node:?} is unbound or ill-typed in {stmt:?}"));
                }
            }
            if !self.is_well_typed(stmt) {
                return Err(format!("{stmt:?} is ill-typed"));
            }
            if stmt.bodies().is_empty() {
                scope.bind(stmt.binds());
            }
            for body in stmt.bodies() {
                let depth = scope.depth();
                scope.bind(stmt.binds());
                self.validate_list(body, scope)?;
                scope.leave(depth);
            }
        }
        Ok(())
    }

    fn is_well_typed(&self, stmt: &Stmt) -> bool {
        let ty = |exp: ExpId| self.exps.ty(exp);
        let is_part_of_warp = |width: usize| width.is_power_of_two() && width <= WARP_SIZE;
        let access_is_typed = stmt.access().is_none_or(|access| {
            let holds_type = match self.buffer(access.buffer) {
                Buffer::Global(param) => self.signature.arrays[*param].element.types().contains(&access.ty),
                Buffer::Shared(shared) => shared.ty == access.ty,
                Buffer::Local { ty, .. } => *ty == access.ty,
            };
            let values =
                stmt.exps().into_iter().skip(2).copied().chain(stmt.binds().iter().map(|var| var.exp()));
            holds_type
                && matches!(ty(access.index), Ty::U32 | Ty::U64)
                && ty(access.guard) == Ty::Bool
                && values.into_iter().all(|value| ty(value) == access.ty)
        });
        access_is_typed
            && match *stmt {
                Stmt::Let(var, value) | Stmt::Assign(var, value) => ty(var.exp()) == ty(value),
                Stmt::Shuffle { into, value, width, .. } => {
                    ty(into.exp()) == ty(value) && is_part_of_warp(width)
                }
                Stmt::Barrier { width } => width == self.threads || is_part_of_warp(width),
                Stmt::If { condition, .. } => ty(condition) == Ty::Bool,
                Stmt::For { counter, start, end, step, .. } => {
                    [start, end, step].iter().all(|&bound| ty(bound) == ty(counter.exp()))
                }
                _ => true,
            }
    }
}
