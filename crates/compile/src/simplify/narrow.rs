//! Does 64-bit arithmetic in 32 bits wherever the ranges show that nothing is lost.
//!
//! ```text
//! a[(u64)t * 4 + (u64)k]    becomes    a[t * 4 + k]
//! ```

use obsidian_ir::spmd::{self, Kernel, Stmt};
use obsidian_ir::{BinOp, ExpId, Exps, Node, Ty};
use rustc_hash::FxHashMap;

pub(crate) fn narrow_indices(kernel: &mut Kernel) {
    let (exps, mut done) = (&mut kernel.exps, FxHashMap::default());
    spmd::visit_lists(&mut kernel.body, &mut |stmts| {
        for stmt in stmts {
            for exp in stmt.exps_mut() {
                *exp = exps.rewrite(*exp, &mut done, |exps, old, node| {
                    narrowed(exps, old, node).unwrap_or_else(|| exps.add(node))
                });
            }
            if let Stmt::Load { from: access, .. }
            | Stmt::Store { to: access, .. }
            | Stmt::Atomic { at: access, .. } = stmt
            {
                // C adds the offset in the index's type, where it must not wrap either.
                let last = exps.range(access.index).max.checked_add_signed(access.offset);
                if access.offset >= 0 && last.is_some_and(|last| last <= u32::MAX.into()) {
                    access.index = exps.cast(Ty::U32, access.index);
                }
            }
        }
    });
}

/// `node` is `old` with its operands narrowed.
fn narrowed(exps: &mut Exps, old: ExpId, node: Node) -> Option<ExpId> {
    let fits = |exp| exps.range(exp).max <= u32::MAX.into();
    let original = exps.node(old);
    if let (Node::Binary(BinOp::Lt, index, limit), Node::Binary(_, wide, _)) = (node, original)
        && exps.ty(wide) == Ty::U64
        && let Some((base, offset)) = exps.operation_with_const(BinOp::Add, index)
        && !fits(wide)
        && offset < u32::MAX.into()
        && exps.range(base).max.checked_add(offset).is_some()
    {
        return Some(is_within(exps, base, offset, limit));
    }
    let is_exact = match original {
        // The low half of these depends only on the low halves of their operands.
        Node::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::And | BinOp::Or | BinOp::Xor, a, _)
        | Node::Select(_, a, _) => exps.ty(a) == Ty::U64,
        Node::Binary(op, a, b) => {
            exps.ty(a) == Ty::U64 && fits(a) && fits(b) && (!op.is_shift() || exps.range(b).max < 32)
        }
        _ => false,
    };
    (is_exact && fits(old)).then(|| {
        let low =
            node.map(|operand| if exps.ty(operand) == Ty::U64 { exps.cast(Ty::U32, operand) } else { operand });
        let low = exps.add(low);
        exps.cast(exps.ty(old), low)
    })
}

/// `base + offset < limit`, as a test of the room that is left. The edge of a tile has many such
/// tests, which then share their 64-bit part.
fn is_within(exps: &mut Exps, base: ExpId, offset: u64, limit: ExpId) -> ExpId {
    let used = exps.binary(BinOp::Min, base, limit);
    let room = exps.binary(BinOp::Sub, limit, used);
    let room = exps.with_const(BinOp::Min, room, u32::MAX.into());
    let (offset, room) = (exps.constant(Ty::U32, offset), exps.cast(Ty::U32, room));
    exps.binary(BinOp::Lt, offset, room)
}
