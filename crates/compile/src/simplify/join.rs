//! Joins accesses to neighbouring scalars into one of up to 16 bytes.
//!
//! ```text
//! a = p[i]; q[j] = a; b = p[i + 1]; q[j + 1] = b
//! (a, b) = p[i..i + 2]; q[j..j + 2] = (a, b)
//! ```
//!
//! Loads move up to the first, and stores down to the last, within straight code. Neither passes an access
//! to its buffer of the other kind, nor a store one that might be to the same scalar. Fields of one size are
//! joined whatever their types, in an array that is only read or only written.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use obsidian_ir::spmd::{self, Access, Buffer, Kernel, Stmt};
use obsidian_ir::{Exps, Node, Ty};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::plan::VECTOR_BYTES;

pub(crate) fn join_accesses(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    spmd::visit_lists(&mut body, &mut |stmts| join_list(kernel, stmts));
    kernel.body = body;
}

/// The most bytes that one instruction can move at this index, if the buffer can be joined at all.
fn max_bytes(kernel: &Kernel, access: Access) -> Option<usize> {
    let base = match kernel.buffer(access.buffer) {
        Buffer::Global(_) => Some(kernel.alignment),
        Buffer::Shared(shared) => (!shared.mutable).then_some(VECTOR_BYTES),
        Buffer::Local { .. } => None,
    }?;
    Some(base.min(VECTOR_BYTES).min(access.ty.size() << kernel.exps.range(access.index).zeros.min(4)))
}

fn join_list(kernel: &mut Kernel, stmts: &mut Vec<Stmt>) {
    // Accesses can be joined if they have the same key but for the offset. A stretch ends wherever
    // they cannot move past.
    let mut groups: IndexMap<_, BTreeMap<i64, usize>, FxBuildHasher> = IndexMap::default();
    let (mut stretch, mut phases) = (0, FxHashMap::default());
    for (position, stmt) in stmts.iter().enumerate() {
        match stmt {
            Stmt::Load { from: access, .. } | Stmt::Store { to: access, .. } => {
                let is_load = matches!(stmt, Stmt::Load { .. });
                let (phase, was_load, last) = phases.entry(access.buffer).or_insert((0, is_load, *access));
                let last = std::mem::replace(last, *access);
                let is_rewritten = matches!(kernel.buffer(access.buffer), Buffer::Global(param)
                    if kernel.signature.arrays[*param].role.is_mutable());
                // C++ lets a load pass a store of another type.
                let ty = if is_rewritten || access.ty == Ty::Bool { access.ty } else { access.ty.unsigned() };
                let may_overwrite =
                    !is_load && is_rewritten && (last.index != access.index || last.offset >= access.offset);
                *phase += usize::from(std::mem::replace(was_load, is_load) != is_load || may_overwrite);
                groups
                    .entry((stretch, *phase, Access { offset: 0, ty, ..*access }))
                    .or_default()
                    .entry(access.offset)
                    .or_insert(position);
            }
            Stmt::Atomic { at, .. } => _ = phases.entry(at.buffer).and_modify(|(phase, ..)| *phase += 1),
            Stmt::Barrier { .. } | Stmt::Break => stretch += 1,
            _ => stretch += usize::from(!stmt.bodies().is_empty()),
        }
    }
    let mut is_merged = vec![false; stmts.len()];
    for ((.., access), group) in groups {
        let Some(most) = max_bytes(kernel, access).map(|bytes| bytes / access.ty.size()) else { continue };
        for (&offset, &position) in &group {
            let run = |count: usize| {
                (0..count as i64)
                    .map(|k| group.get(&offset.wrapping_add(k)).copied())
                    .collect::<Option<Vec<_>>>()
            };
            let mut counts =
                [16, 8, 4, 2].into_iter().filter(|&count| count <= most && offset % count as i64 == 0);
            if let Some(positions) = counts.find_map(run).filter(|_| !is_merged[position]) {
                positions.iter().for_each(|&position| is_merged[position] = true);
                merge(&mut kernel.exps, stmts, &positions, Access { offset, ..access });
            }
        }
    }
    stmts.retain(|stmt| match stmt {
        Stmt::Load { into, .. } => !into.is_empty(),
        Stmt::Store { values, .. } => !values.is_empty(),
        _ => true,
    });
}

/// Gathers the accesses at `positions` into one of them, whose type it keeps. The others are left empty, or
/// convert what it loads.
fn merge(exps: &mut Exps, stmts: &mut [Stmt], positions: &[usize], access: Access) {
    let (first, last) =
        positions.iter().fold((usize::MAX, 0), |(first, last), &at| (first.min(at), last.max(at)));
    let (Stmt::Load { from: Access { ty, .. }, .. } | Stmt::Store { to: Access { ty, .. }, .. }) = stmts[first]
    else {
        return;
    };
    let (mut into, mut values, access) = (Vec::new(), Vec::new(), Access { ty, ..access });
    for &position in positions {
        match &mut stmts[position] {
            Stmt::Load { into: own, from } if from.ty != ty => {
                let loaded = exps.var(ty);
                into.push(loaded);
                stmts[position] = Stmt::Let(own[0], exps.add(Node::Bitcast(from.ty, loaded.exp())));
            }
            Stmt::Load { into: own, .. } => into.append(own),
            Stmt::Store { values: own, .. } => {
                values.extend(own.drain(..).map(|value| exps.add(Node::Bitcast(ty, value))));
            }
            _ => {}
        }
    }
    if values.is_empty() {
        stmts[first] = Stmt::Load { into, from: access };
    } else {
        stmts[last] = Stmt::Store { to: access, values };
    }
}
