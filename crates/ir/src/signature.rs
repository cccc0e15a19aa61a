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
    /// An output of which only the first elements are written. The next array is an output of one
    /// `U64`, which says how many.
    Prefix,
    /// An output that shares a length which is on the device already. It is written that far.
    Front,
    /// `U64` words through which blocks cooperate, touched only by atomics. The runtime supplies them,
    /// and keeps them from launch to launch. A kernel has at most one such array.
    Scratch(Scratch),
}

/// What a launch finds in its scratch memory, which is zero at first, and must leave there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scratch {
    /// The high half of the first word counts launches. That of every other word is the count after
    /// the launch that last wrote it.
    Stamped,
    /// Zeros.
    Zeroed,
}

impl Role {
    /// Whether the kernel's result goes here, and the scalars determine the length.
    pub fn is_output(self) -> bool {
        matches!(self, Role::Output | Role::Prefix | Role::Front)
    }

    /// Whether an element can be both read and written.
    pub fn is_mutable(self) -> bool {
        matches!(self, Role::Mutable | Role::Scratch(_))
    }

    /// What printed code calls the array with this number.
    pub fn name(self, number: usize) -> String {
        match self {
            Role::Input => format!("in{number}"),
            Role::Output | Role::Prefix | Role::Front => format!("out{number}"),
            Role::Mutable => format!("inout{number}"),
            Role::Scratch(_) => "scratch".into(),
        }
    }
}

#[derive(Clone, Debug, Hash)]
pub struct ArrayParam {
    pub role: Role,
    pub element: Record,
    /// In elements: one of the scalars or, for an output, an expression of them.
    pub len: ExpId,
}

/// A kernel's parameters. In CUDA C they are a pointer for each array, then the scalars, then,
/// if the kernel [can fail](crate::spmd::Kernel::can_fail), a pointer to its failure record.
#[derive(Clone, Debug, Default, Hash)]
pub struct Signature {
    pub arrays: Vec<ArrayParam>,
    /// The user's scalars, and the lengths of the input and mutable arrays.
    pub scalars: Vec<Var>,
    /// Conditions on the scalars, which the host checks before it launches.
    pub requirements: Vec<Condition>,
}

impl Signature {
    /// What printed code calls the scalar with this number.
    pub fn scalar_name(&self, number: usize) -> String {
        let is_its_len = |array: &ArrayParam| {
            matches!(array.role, Role::Input | Role::Mutable) && array.len == self.scalars[number].exp()
        };
        self.arrays.iter().position(is_its_len).map_or(format!("arg{number}"), |array| format!("len{array}"))
    }

    /// The number and kind of the scratch array, if there is one.
    pub fn scratch(&self) -> Option<(usize, Scratch)> {
        self.arrays.iter().enumerate().find_map(|(number, array)| match array.role {
            Role::Scratch(kind) => Some((number, kind)),
            _ => None,
        })
    }
}
