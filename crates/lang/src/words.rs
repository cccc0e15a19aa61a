//! Values as 32-bit words, for code that moves any type.

use obsidian_ir::{ExpId, Node, Ty};

use crate::element::{from_fields, ids, types};
use crate::{Exp, Value, builder};

/// The same bits, in a type of the same size.
fn reinterpret(field: ExpId, ty: Ty) -> ExpId {
    builder::exps(|exps| match (exps.ty(field), ty) {
        (Ty::Bool, _) => exps.cast(ty, field),
        (_, Ty::Bool) => exps.with_const(obsidian_ir::BinOp::Ne, field, 0),
        _ => exps.add(Node::Bitcast(ty, field)),
    })
}

/// The bits of each scalar in turn, in one word or two.
pub fn to_words<T: Value>(value: T) -> Vec<Exp<u32>> {
    let words = ids(value).into_iter().zip(types::<T>()).flat_map(|(field, ty)| {
        let bits = Exp::<u64>::from_node(Node::Cast(Ty::U64, reinterpret(field, ty.unsigned())));
        (0..ty.bits().div_ceil(u32::BITS)).map(move |word| (bits >> (word * u32::BITS)).cast())
    });
    words.collect()
}

/// The value that [`to_words`] makes these words of.
pub fn from_words<T: Value>(mut words: impl Iterator<Item = Exp<u32>>) -> T {
    from_fields(|_, ty| {
        let own = (0..ty.bits().div_ceil(u32::BITS)).zip(&mut words);
        let bits = own
            .fold(Exp::from(0u64), |bits, (word, part)| bits | part.cast::<u64>() << (word * u32::BITS))
            .id();
        reinterpret(builder::exps(|exps| exps.cast(ty.unsigned(), bits)), ty)
    })
}
