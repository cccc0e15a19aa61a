//! Finds the bank conflicts of finished SPMD-C, by working out every thread's address in the first
//! block.
//!
//! Whatever comes from memory or from a parameter is unknown. A guard that is unknown counts as
//! true, and a loop of unknown length makes one trip.

use std::rc::Rc;

use indexmap::IndexMap;
use obsidian_ir::spmd::{self, Access, Buffer, Kernel, Stmt};
use obsidian_ir::{BinOp, ExpId, Node, Ty, Var};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::BankConflicts;
use crate::plan::{ABSENT, Instruction};

/// The most trips that are followed through one nest of loops.
const MAX_TRIPS: usize = 256;

/// A value in each thread, where it is known.
type Column = Rc<[Option<u64>]>;

/// The verdict on each access to shared memory.
pub(super) fn conflicts(kernel: &Kernel) -> FxHashMap<*const Stmt, BankConflicts> {
    let mut run = Run { kernel, values: IndexMap::default(), found: FxHashMap::default() };
    run.bind(kernel.thread, |thread| Some(thread as u64));
    run.bind(kernel.block, |_| Some(0));
    run.list(&kernel.body, &vec![true; kernel.threads], MAX_TRIPS);
    run.found
}

struct Run<'a> {
    kernel: &'a Kernel,
    /// In order, so that leaving a scope forgets the newest.
    values: IndexMap<ExpId, Column, FxBuildHasher>,
    found: FxHashMap<*const Stmt, BankConflicts>,
}

impl Run<'_> {
    fn bind(&mut self, var: Var, value: impl Fn(usize) -> Option<u64>) {
        self.values.insert(var.exp(), (0..self.kernel.threads).map(value).collect());
    }

    fn column(&mut self, root: ExpId) -> Column {
        let exps = &self.kernel.exps;
        for exp in exps.reachable([root], |exp| self.values.contains_key(&exp)) {
            let node = exps.node(exp);
            let operands: Vec<_> = node.operands().into_iter().map(|exp| (exp, &self.values[&exp])).collect();
            let value = |thread: usize| {
                let of = |exp| operands.iter().find(|(operand, _)| *operand == exp)?.1[thread];
                let either =
                    |bit| exps.ty(exp) == Ty::Bool && operands.iter().any(|(_, of)| of[thread] == Some(bit));
                match node {
                    Node::Select(condition, a, b) => of(if of(condition)? != 0 { a } else { b }),
                    Node::Binary(BinOp::And, ..) if either(0) => Some(0),
                    Node::Binary(BinOp::Or, ..) if either(1) => Some(1),
                    _ if node.is_exact() && operands.iter().all(|(_, of)| of[thread].is_some()) => {
                        Some(exps.apply(node, |exp| of(exp).unwrap_or(0)))
                    }
                    _ => None,
                }
            };
            let column = (0..self.kernel.threads).map(value).collect();
            self.values.insert(exp, column);
        }
        self.values[&root].clone()
    }

    /// Those of the `active` threads in which `condition` may be `wanted`.
    fn narrowed(&mut self, active: &[bool], condition: ExpId, wanted: bool) -> Vec<bool> {
        let may_be = |value: &Option<u64>| value.is_none_or(|value| (value != 0) == wanted);
        self.column(condition).iter().zip(active).map(|(value, &active)| active && may_be(value)).collect()
    }

    fn is_shared(&self, stmt: &Stmt) -> bool {
        stmt.access().is_some_and(|access| matches!(self.kernel.buffer(access.buffer), Buffer::Shared(_)))
    }

    fn list(&mut self, stmts: &[Stmt], active: &[bool], trips: usize) {
        let mut has_access = false;
        spmd::visit(stmts, &mut |stmt| has_access |= self.is_shared(stmt));
        let outer = self.values.len();
        for stmt in stmts.iter().filter(|_| has_access) {
            match stmt {
                Stmt::Let(var, value) => {
                    let column = self.column(*value);
                    self.values.insert(var.exp(), column);
                }
                Stmt::If { condition, then, otherwise } => {
                    for (wanted, body) in [(true, then), (false, otherwise)] {
                        let active = self.narrowed(active, *condition, wanted);
                        self.list(body, &active, trips);
                    }
                }
                Stmt::For { counter, start, end, step, body } => {
                    self.count_up(*counter, [*start, *end, *step], body, active, trips)
                }
                Stmt::Loop { body } => self.list(body, active, trips),
                Stmt::Load { into, from } => self.access(stmt, *from, into.len(), active),
                Stmt::Store { to, values } => self.access(stmt, *to, values.len(), active),
                Stmt::Atomic { at, .. } => self.access(stmt, *at, 1, active),
                _ => {}
            }
        }
        self.values.truncate(outer);
    }

    fn count_up(&mut self, counter: Var, bounds: [ExpId; 3], body: &[Stmt], active: &[bool], most: usize) {
        let [start, end, step] = bounds.map(|exp| self.column(exp));
        let trips_of = |t: usize| Some(end[t]?.saturating_sub(start[t]?).div_ceil(step[t]?.max(1)));
        let own: Vec<_> =
            (0..active.len()).map(|t| if active[t] { trips_of(t).unwrap_or(1) } else { 0 }).collect();
        let trips = own.iter().max().map_or(1, |&trips| trips.clamp(1, most as u64));
        for trip in 0..trips {
            let outer = self.values.len();
            self.bind(counter, |t| Some(start[t]?.wrapping_add(trip.wrapping_mul(step[t].unwrap_or(0)))));
            let active: Vec<_> = own.iter().map(|&own| trip < own).collect();
            self.list(body, &active, most / trips as usize);
            self.values.truncate(outer);
        }
    }

    fn access(&mut self, stmt: &Stmt, access: Access, scalars: usize, active: &[bool]) {
        let Buffer::Shared(shared) = self.kernel.buffer(access.buffer) else { return };
        let (active, indices) = (self.narrowed(active, access.guard, true), self.column(access.index));
        let address = |thread: usize| {
            let index = indices[thread]?.wrapping_add_signed(access.offset);
            let start = shared.offset + thread / shared.width * shared.stride;
            // Only a guard that is unknown here lets an index out of range through.
            Some(if index < shared.len as u64 {
                (start + index as usize * access.ty.size()) as u32
            } else {
                ABSENT
            })
        };
        let addresses: Option<_> =
            (0..active.len()).map(|t| if active[t] { address(t) } else { Some(ABSENT) }).collect();
        let ways = addresses.and_then(|elements| {
            Instruction { elements, element_bytes: 1, bytes: scalars * access.ty.size() }.bank_queues().max()
        });
        let found = self.found.entry(stmt).or_default();
        found.worst = found.worst.max(ways.filter(|&ways| ways > 1).unwrap_or(0));
        found.conflicts = usize::from(found.worst > 0);
        found.unknown = usize::from((found.unknown > 0 || ways.is_none()) && found.conflicts == 0);
        found.accesses = 1;
    }
}
