//! Scalar types, and how elements made of them lie in memory.

use std::fmt;

/// The type of an expression. A value is held as its bits, zero-extended to a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Ty {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Ty {
    /// The size and the alignment, in bytes.
    pub const fn size(self) -> usize {
        match self {
            Ty::Bool | Ty::U8 | Ty::I8 => 1,
            Ty::U16 | Ty::I16 | Ty::F16 | Ty::Bf16 => 2,
            Ty::U32 | Ty::I32 | Ty::F32 => 4,
            Ty::U64 | Ty::I64 | Ty::F64 => 8,
        }
    }

    pub const fn bits(self) -> u32 {
        if matches!(self, Ty::Bool) { 1 } else { self.size() as u32 * 8 }
    }

    /// Every bit of the type set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Ty::I8 | Ty::I16 | Ty::I32 | Ty::I64)
    }

    /// Whether values order as their bits do. `Bool` counts.
    pub const fn is_unsigned(self) -> bool {
        !self.is_signed() && !self.is_float()
    }

    pub const fn is_float(self) -> bool {
        self.is_half() || matches!(self, Ty::F32 | Ty::F64)
    }

    /// Whether the type is only stored: its arithmetic goes through `F32`.
    pub const fn is_half(self) -> bool {
        matches!(self, Ty::F16 | Ty::Bf16)
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Ty {
        match self.size() {
            1 => Ty::U8,
            2 => Ty::U16,
            4 => Ty::U32,
            _ => Ty::U64,
        }
    }

    /// Reads `bits` as two's complement.
    pub const fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        ((bits << unused) as i64) >> unused
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One scalar of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub ty: Ty,
    /// Bytes from the start of the element; a multiple of the field's size.
    pub offset: usize,
}

/// How one element lies in global memory: as Rust lays it out on the host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    /// Bytes from one element to the next; a multiple of every field's size.
    pub size: usize,
    pub fields: Vec<Field>,
}

impl Record {
    pub fn scalar(ty: Ty) -> Self {
        Self { size: ty.size(), fields: vec![Field { ty, offset: 0 }] }
    }

    pub fn types(&self) -> Vec<Ty> {
        self.fields.iter().map(|field| field.ty).collect()
    }
}
