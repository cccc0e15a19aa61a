//! Lowers the program of one item: its expressions, its statements and its accesses to memory.
//!
//! In a pass, a static expression is replaced by a formula that is fitted to its table. One with no
//! such formula keeps its own form.

use obsidian_ir::spmd::{self, Access, BufferId};
use obsidian_ir::tree::{ArrayId, Place, Stmt, Storage};
use obsidian_ir::{AtomicOp, BinOp, ExpId, Node, Ty, Var};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::scope::Fetch;
use crate::formula::{self, Affine};
use crate::plan::{Pass, Tabled};

/// One run of a thread's program.
pub(super) struct Frame<'a> {
    pass: Option<(&'a Tabled<'a>, &'a Pass)>,
    /// The array in registers that the stage writes.
    fills: Option<ArrayId>,
    /// Whether the thread has an item in this pass.
    has_item: ExpId,
    is_nested: bool,
    /// The fields of each write to registers.
    pub(super) kept: FxHashMap<usize, Vec<ExpId>>,
    /// Variables that carry kept fields out of a branch.
    pub(super) declared: Vec<Var>,
}

impl<'a> Frame<'a> {
    pub(super) fn untabled() -> Self {
        Self {
            pass: None,
            fills: None,
            has_item: ExpId::TRUE,
            is_nested: false,
            kept: FxHashMap::default(),
            declared: Vec::new(),
        }
    }

    pub(super) fn tabled(
        tabled: &'a Tabled<'a>,
        pass: &'a Pass,
        fills: Option<ArrayId>,
        has_item: ExpId,
    ) -> Self {
        Self { pass: Some((tabled, pass)), fills, has_item, ..Self::untabled() }
    }
}

/// Whether a guard on each access can stand in for a branch around the statements.
fn only_writes(stmts: &[Stmt]) -> bool {
    stmts.iter().all(|stmt| match stmt {
        Stmt::If { then, otherwise, .. } => only_writes(then) && only_writes(otherwise),
        _ => matches!(stmt, Stmt::Write { .. } | Stmt::Assert(_)),
    })
}

impl Lowering<'_> {
    pub(super) fn value(&mut self, frame: &mut Frame, root: ExpId) -> ExpId {
        let mut pending = vec![(root, false)];
        while let Some((exp, has_operands)) = pending.pop() {
            if self.scope.values.contains_key(&exp) {
                continue;
            }
            let node = self.exps().node(exp);
            let value = match node {
                _ if node.is_leaf() => Some(exp),
                _ if !has_operands => self.fitted(frame, exp),
                Node::Read { array, field, index, .. } => {
                    let access =
                        self.access(array, field as usize, self.scope.values[&index], frame.has_item, true);
                    Some(self.load(access))
                }
                _ => Some(self.kernel.exps.add(node.map(|operand| self.scope.values[&operand]))),
            };
            match value {
                Some(value) => _ = self.scope.values.insert(exp, value),
                None => {
                    pending.push((exp, true));
                    pending.extend(node.operands().into_iter().rev().map(|operand| (operand, false)));
                }
            }
        }
        self.scope.values[&root]
    }

    /// A formula for a static expression, if its table has one.
    fn fitted(&mut self, frame: &Frame, exp: ExpId) -> Option<ExpId> {
        let ((tabled, pass), t, exps) = (frame.pass?, self.team.t, &mut self.kernel.exps);
        let by_item = tabled
            .statics
            .borrow_mut()
            .is_static(exps, exp)
            .then(|| tabled.tables.borrow_mut().of(exps, exp))??;
        let table = pass.items.iter().map(|&item| by_item.get(item as usize).copied());
        match exps.ty(exp) {
            Ty::Bool => {
                formula::simple_condition(exps, t, &table.map(|value| Some(value? != 0)).collect::<Vec<_>>())
            }
            ty if ty.is_float() => None,
            ty => Some(Affine::fit(&table.collect::<Vec<_>>(), ty.mask())?.exp(exps, t, ty)),
        }
    }

    /// Like `value`, with the static part of an index gathered into one formula.
    pub(super) fn index(&mut self, frame: &mut Frame, index: ExpId) -> ExpId {
        let Some((tabled, _)) = frame.pass else { return self.value(frame, index) };
        let (base, offset) = tabled.statics.borrow_mut().split(self.exps(), index);
        let (base, offset) = (self.value(frame, base), self.value(frame, offset));
        self.exps().binary(BinOp::Add, base, offset)
    }

    /// The memory of one field of an element. With `is_checked`, an index out of range touches none.
    pub(super) fn access(
        &mut self,
        array: ArrayId,
        field: usize,
        index: ExpId,
        guard: ExpId,
        is_checked: bool,
    ) -> Access {
        let program = self.program;
        let (len, buffer, scalar) = match program.array(array).storage {
            Storage::Param(param) => {
                let (param, buffer) = (&program.signature.arrays[param], BufferId(param as u32));
                let place = param.element.fields[field];
                let first =
                    self.exps().with_const(BinOp::Mul, index, (param.element.size / place.ty.size()) as u64);
                (
                    param.len,
                    buffer,
                    self.exps().with_const(BinOp::Add, first, (place.offset / place.ty.size()) as u64),
                )
            }
            Storage::Team { len, .. } => {
                // The plan stores nothing for a read that no pass takes.
                let Some(buffers) = self.buffers.get(&array) else { return self.nowhere(array, field) };
                (self.kernel.exps.usize(len), buffers[field], self.address(array, index))
            }
        };
        let in_range = if is_checked { self.exps().binary(BinOp::Lt, index, len) } else { ExpId::TRUE };
        let guard = self.exps().and(guard, in_range);
        self.access_at(buffer, program.array(array).fields[field], scalar, guard)
    }

    fn nowhere(&mut self, array: ArrayId, field: usize) -> Access {
        let index = self.exps().usize(0);
        self.access_at(BufferId(0), self.program.array(array).fields[field], index, ExpId::FALSE)
    }

    pub(super) fn access_at(&mut self, buffer: BufferId, ty: Ty, scalar: ExpId, guard: ExpId) -> Access {
        let (index, offset) = self.exps().peel_const(scalar);
        Access { buffer, ty, index, offset: offset as i64, guard }
    }

    /// Reads memory that does not change while the scope lasts.
    pub(super) fn load(&mut self, from: Access) -> ExpId {
        if from.guard == ExpId::FALSE {
            return self.exps().constant(from.ty, 0);
        }
        self.fetch(Fetch::Load(from), from.ty, |into| spmd::Stmt::Load { into: vec![into], from })
    }

    pub(super) fn fetch(&mut self, what: Fetch, ty: Ty, stmt: impl FnOnce(Var) -> spmd::Stmt) -> ExpId {
        *self.scope.fetched.entry(what).or_insert_with(|| {
            let into = self.kernel.exps.var(ty);
            self.out.push(stmt(into));
            into.exp()
        })
    }

    /// Lowers a thread's statements, whose effects happen only where `guard` holds.
    pub(super) fn thread_stmts(&mut self, frame: &mut Frame, stmts: &[Stmt], guard: ExpId) {
        for stmt in stmts {
            match stmt {
                Stmt::Allocate(array) => self.allocate(*array),
                Stmt::Sync(_) => {}
                Stmt::Write { to, values } if frame.fills == Some(to.array) => self.keep(frame, stmt, values),
                Stmt::Write { to, values } => {
                    let values: Vec<_> = values.iter().map(|&value| self.value(frame, value)).collect();
                    for (to, value) in self.fields(frame, *to, guard, to.line.is_none()).into_iter().zip(values)
                    {
                        self.emit(spmd::Stmt::Store { to, values: vec![value] });
                    }
                }
                Stmt::Load { into, from } => {
                    for (from, &into) in
                        self.fields(frame, *from, guard, from.line.is_none()).into_iter().zip(into)
                    {
                        let into = vec![self.fresh(into)];
                        self.emit(spmd::Stmt::Load { into, from });
                    }
                }
                Stmt::Atomic { old, op, at, operands } => {
                    let operands = operands.iter().map(|&operand| self.value(frame, operand)).collect();
                    let (at, old) = (self.fields(frame, *at, guard, false)[0], self.fresh(*old));
                    self.atomic(old, *op, at, operands);
                }
                Stmt::If { condition, then, otherwise } if only_writes(std::slice::from_ref(stmt)) => {
                    let condition = self.value(frame, *condition);
                    for (condition, body) in [(condition, then), (self.exps().not(condition), otherwise)] {
                        let guard = self.exps().and(guard, condition);
                        self.thread_stmts(frame, body, guard);
                    }
                }
                Stmt::If { condition, then, .. } if self.scope.is_true(*condition) => {
                    self.thread_stmts(frame, then, guard)
                }
                _ => self.thread_control(frame, stmt, guard),
            }
        }
    }

    fn atomic(&mut self, old: Var, op: AtomicOp, at: Access, operands: Vec<ExpId>) {
        if !matches!(self.kernel.buffer(at.buffer), spmd::Buffer::Local { .. }) {
            return self.emit(spmd::Stmt::Atomic { old, op, at, operands });
        }
        // CUDA has no atomics on a thread's own memory, and none is needed.
        let values = vec![self.exps().atomic_result(op, old.exp(), &operands)];
        self.out.extend([spmd::Stmt::Load { into: vec![old], from: at }, spmd::Stmt::Store { to: at, values }]);
    }

    fn thread_control(&mut self, frame: &mut Frame, stmt: &Stmt, guard: ExpId) {
        let values: Vec<_> = stmt.exps().into_iter().map(|&exp| self.value(frame, exp)).collect();
        // Variables must stay in scope, and harm nothing in a thread that has no item.
        let guard = if matches!(stmt, Stmt::Declare(..) | Stmt::Get { .. }) { ExpId::TRUE } else { guard };
        let was_nested = std::mem::replace(&mut frame.is_nested, true);
        let shared = std::cell::RefCell::new(frame);
        self.guarded(guard, |this| {
            this.control(stmt, &values, |this, body| {
                this.thread_stmts(&mut shared.borrow_mut(), body, ExpId::TRUE)
            });
        });
        shared.into_inner().is_nested = was_nested;
    }

    /// The memory of each field of an element. A trusted index is in range.
    fn fields(&mut self, frame: &mut Frame, place: Place, guard: ExpId, is_trusted: bool) -> Vec<Access> {
        let is_in_range = match self.program.array(place.array).storage {
            Storage::Param(param) => {
                let len = self.program.signature.arrays[param].len;
                let in_range = self.exps().binary(BinOp::Lt, place.index, len);
                self.scope.is_true(in_range)
            }
            Storage::Team { .. } => false,
        };
        let is_checked = self.program.is_mutable(place.array) && !is_trusted && !is_in_range;
        let index = self.index(frame, place.index);
        let fields = 0..self.program.array(place.array).fields.len();
        fields.map(|field| self.access(place.array, field, index, guard, is_checked)).collect()
    }

    /// Notes the value of a write to registers, if this pass is run for its sake.
    fn keep(&mut self, frame: &mut Frame, stmt: &Stmt, values: &[ExpId]) {
        let Some((tabled, pass)) = frame.pass else { return };
        let wanted = pass.keeps.iter().find(|(write, _)| std::ptr::eq(tabled.writes[*write].stmt, stmt));
        let Some(&(write, _)) = wanted else { return };
        let mut values: Vec<_> = values.iter().map(|&value| self.value(frame, value)).collect();
        for value in values.iter_mut().filter(|_| frame.is_nested) {
            let ty = self.exps().ty(*value);
            let carrier = self.exps().var(ty);
            self.emit(spmd::Stmt::Assign(carrier, std::mem::replace(value, carrier.exp())));
            frame.declared.push(carrier);
        }
        frame.kept.insert(write, values);
    }
}
