//! What a launch hands a kernel.

use crate::{Condition, ExpId, Record, Var};

/// How a kernel uses an array in global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Only read. No other parameter writes its bytes.
    Input,
    /// Unwritten at the start. Each element is written exactly once, and never read.
    Output,
    /// Read and written in place. No other parameter shares its bytes.
    Mutable,
}

#[derive(Clone, Debug)]
pub struct ArrayParam {
    pub role: Role,
    pub element: Record,
    /// In elements: one of the scalars or, for an output, an expression of them.
    pub len: ExpId,
}

/// A kernel's parameters. In CUDA C they are a pointer for each array, then the scalars, then,
/// if the kernel [can fail](crate::spmd::Kernel::can_fail), a pointer to its failure record.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub arrays: Vec<ArrayParam>,
    /// The user's scalars, and the lengths of the input and mutable arrays.
    pub scalars: Vec<Var>,
    /// Conditions on the scalars, which the host checks before it launches.
    pub requirements: Vec<Condition>,
}
