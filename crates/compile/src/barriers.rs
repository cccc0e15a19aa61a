//! Keeps the barriers that the accesses need, and removes the others.
//!
//! ```text
//! sync; store a; sync; store b; sync; load a; sync; load b
//!       store a;       store b; sync; load a;       load b
//! ```
//!
//! Lowering leaves a barrier before every stage. One is kept if something since the last kept
//! barrier conflicts with something before the next candidate, so each stands as late as it can.
//! Buffers are compared whole, not element by element. One is also kept where it lets two large
//! arrays use the same bytes.

use std::collections::BTreeSet;
use std::rc::Rc;

use obsidian_ir::spmd::{self, Buffer, BufferId, Kernel, Stmt};
use obsidian_ir::{Role, WARP_SIZE};
use rustc_hash::FxHashSet;

use crate::flow;

/// For each thread. Two such arrays leave room for half of a multiprocessor's threads.
const LARGE_BYTES: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Allocate,
    Read,
    /// A write to a buffer in which no element is written twice.
    Fill,
    Change,
}

impl Use {
    const ALL: [Use; 4] = [Use::Allocate, Use::Read, Use::Fill, Use::Change];

    fn must_wait_for(self, earlier: Use) -> bool {
        earlier != Use::Allocate && (self != earlier || self == Use::Change)
    }
}

pub(crate) fn run(kernel: &mut Kernel) {
    // The team's barriers first: they also order its warps, but not the other way around.
    let widths = [kernel.team_width].into_iter().chain((kernel.team_width > WARP_SIZE).then_some(WARP_SIZE));
    for width in widths {
        let needed = needed(kernel, width);
        remove_others(&mut kernel.body, width, &needed, &mut 0);
    }
}

/// How a statement uses memory that the threads of a group of `width` have in common.
fn used(kernel: &Kernel, stmt: &Stmt, width: usize) -> Option<(BufferId, Use)> {
    let buffer = if let Stmt::Allocate(buffer) = stmt { *buffer } else { stmt.access()?.buffer };
    let is_mutable = match kernel.buffer(buffer) {
        Buffer::Global(param) => (kernel.signature.arrays[*param].role == Role::Mutable).then_some(true)?,
        Buffer::Shared(shared) => (shared.width >= width).then_some(shared.mutable)?,
        Buffer::Local { .. } => return None,
    };
    let kind = match stmt {
        Stmt::Allocate(_) => Use::Allocate,
        Stmt::Load { .. } => Use::Read,
        _ if is_mutable => Use::Change,
        _ => Use::Fill,
    };
    Some((buffer, kind))
}

fn needed(kernel: &Kernel, width: usize) -> FxHashSet<usize> {
    let mut needed = FxHashSet::default();
    flow::forward(&kernel.body, |number, stmts, pending: &mut flow::Set<(BufferId, Use)>| match stmts[0] {
        Stmt::Barrier { width: own } if own >= width => {
            let mut conflicts = own > width || needed.contains(&number);
            // A lone thread waits for nobody. Its barriers only free room, since C may reorder accesses of two types.
            if !conflicts && width > 1 && !pending.is_empty() {
                let until_next = stmts[1..].iter().take_while(|stmt| **stmt != Stmt::Barrier { width }).count();
                spmd::visit(&stmts[1..=until_next], &mut |stmt| {
                    if let Some((buffer, kind)) = used(kernel, stmt, width) {
                        conflicts |= Use::ALL.iter().any(|&earlier| {
                            kind.must_wait_for(earlier) && pending.contains(&(buffer, earlier))
                        });
                    }
                });
            }
            if conflicts || frees_room(kernel, stmts.get(1), pending, width) {
                needed.insert(number);
                *pending = Rc::default();
            }
        }
        ref stmt => {
            if let Some(used) = used(kernel, stmt, width) {
                Rc::make_mut(pending).insert(used);
            }
        }
    });
    needed
}

/// Whether a barrier would let a large array, which `next` allocates, take over the bytes of one that
/// has just been read. Twice the memory costs more, in blocks that fit, than the barrier does.
fn frees_room(kernel: &Kernel, next: Option<&Stmt>, pending: &BTreeSet<(BufferId, Use)>, width: usize) -> bool {
    let is_large = |buffer: BufferId| {
        matches!(kernel.buffer(buffer), Buffer::Shared(shared)
            if shared.width == width && shared.len.saturating_mul(shared.ty.size()) >= LARGE_BYTES * width)
    };
    matches!(next, Some(Stmt::Allocate(buffer)) if is_large(*buffer))
        && pending.iter().any(|&(buffer, kind)| kind == Use::Read && is_large(buffer))
}

fn remove_others(stmts: &mut Vec<Stmt>, width: usize, needed: &FxHashSet<usize>, number: &mut usize) {
    stmts.retain_mut(|stmt| {
        let is_kept = *stmt != Stmt::Barrier { width } || needed.contains(number);
        *number += 1;
        stmt.bodies_mut().into_iter().for_each(|body| remove_others(body, width, needed, number));
        is_kept
    });
}
