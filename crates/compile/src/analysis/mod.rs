//! What the proofs and the plan both ask of expressions: which are static, what they come to for
//! every item, and when they are taken.

mod statics;
mod tables;
mod taken;

pub(crate) use statics::{MadeOf, Statics, sum, terms};
pub(crate) use tables::{Domain, Tables};
pub(crate) use taken::taken;
