//! Prints SPMD-C as CUDA C. Variables are numbered as they appear, so the same kernel always gives
//! the same text.

mod contract;
mod expression;
mod helpers;
mod statement;

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;
use obsidian_ir::spmd::{self, Buffer, BufferId, Kernel, Stmt};
use obsidian_ir::{Role, Ty, Var};
use rustc_hash::FxHashMap;

use helpers::Helper;

/// The most characters of a kernel's name that reach the CUDA C.
const MAX_NAME: usize = 64;

/// A C identifier from any text. The suffix keeps it clear of keywords and of CUDA's functions.
pub(crate) fn identifier(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    let stem: String = words.chars().take(MAX_NAME).collect();
    if stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
        format!("{stem}_kernel")
    } else {
        format!("kernel{stem}")
    }
}

fn c_type(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "bool",
        Ty::U8 => "u8",
        Ty::U16 | Ty::F16 | Ty::Bf16 => "u16",
        Ty::U32 => "u32",
        Ty::U64 => "u64",
        Ty::I8 => "i8",
        Ty::I16 => "i16",
        Ty::I32 => "i32",
        Ty::I64 => "i64",
        Ty::F32 => "float",
        Ty::F64 => "double",
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    names: FxHashMap<Var, String>,
    variables: usize,
    arrays: IndexSet<BufferId>,
    helpers: BTreeSet<Helper>,
    text: String,
    depth: usize,
    /// Whether every thread of the warp that has not finished runs the present list.
    is_converged: bool,
}

/// The kernel as one self-contained CUDA C file. Several such files can be compiled as one.
pub fn cuda(kernel: &Kernel) -> String {
    let mut printer = Printer::new(kernel);
    let params = printer.params();
    printer.shared_arrays();
    printer.line("follow_earlier_kernel();");
    printer.list(&kernel.body);
    let Kernel { name, threads, team_width, shared_bytes, .. } = kernel;
    let teams = match threads / team_width {
        1 => "one team".into(),
        teams => format!("{teams} teams of {team_width}"),
    };
    let resident = kernel.resident.map_or(String::new(), |blocks| format!(", {blocks}"));
    format!(
        "{}\n// Launch with {threads} threads in a block ({teams}) and {shared_bytes} bytes of shared memory.\n\
         extern \"C\" __global__ void __launch_bounds__({threads}{resident}) {name}({params}) {{\n{}}}\n",
        printer.helpers.iter().map(|helper| helper.definition()).join(""),
        printer.text
    )
}

impl<'a> Printer<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        let builtins =
            [(kernel.thread, "threadIdx.x"), (kernel.block, "blockIdx.x"), (kernel.blocks, "gridDim.x")];
        Self {
            kernel,
            names: builtins.into_iter().map(|(var, name)| (var, name.into())).collect(),
            variables: 0,
            arrays: IndexSet::new(),
            helpers: BTreeSet::from([Helper::Types, Helper::Follow]),
            text: String::new(),
            depth: 1,
            is_converged: true,
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("    ", self.depth).chain([line.as_ref(), "\n"]));
    }

    fn fresh_name(&mut self) -> String {
        self.variables += 1;
        format!("v{}", self.variables - 1)
    }

    /// Names a variable, and returns its type and that name.
    fn declare(&mut self, var: Var) -> String {
        let name = self.fresh_name();
        self.names.insert(var, name.clone());
        format!("{} {name}", c_type(self.kernel.exps.ty(var.exp())))
    }

    fn buffer_name(&mut self, buffer: BufferId) -> String {
        match self.kernel.buffer(buffer) {
            Buffer::Global(param) => self.kernel.signature.arrays[*param].role.name(*param),
            Buffer::Shared(_) | Buffer::Local { .. } => format!("a{}", self.arrays.insert_full(buffer).0),
        }
    }

    /// The type that a buffer's pointer has, unless its fields differ.
    fn pointee(&self, buffer: BufferId) -> Option<Ty> {
        match self.kernel.buffer(buffer) {
            Buffer::Global(param) => {
                self.kernel.signature.arrays[*param].element.types().into_iter().all_equal_value().ok()
            }
            Buffer::Shared(spmd::Shared { ty, .. }) | Buffer::Local { ty, .. } => Some(*ty),
        }
    }

    fn params(&mut self) -> String {
        let (signature, mut params) = (&self.kernel.signature, Vec::new());
        for (buffer, array) in (0..).map(BufferId).zip(&signature.arrays) {
            let qualifier = if array.role == Role::Input { "const " } else { "" };
            let ty = self.pointee(buffer).map_or("void", c_type);
            // With `__restrict__`, a load could move above the wait for the kernel before.
            params.push(format!("{qualifier}{ty}* {}", self.buffer_name(buffer)));
        }
        for (number, &scalar) in signature.scalars.iter().enumerate() {
            let name = signature.scalar_name(number);
            params.push(format!("{} {name}", c_type(self.kernel.exps.ty(scalar.exp()))));
            self.names.insert(scalar, name);
        }
        params.extend(self.kernel.can_fail().then(|| "u64* failure".into()));
        params.join(", ")
    }

    fn shared_arrays(&mut self) {
        let kernel = self.kernel;
        let mut lines = Vec::new();
        spmd::visit(&kernel.body, &mut |stmt| {
            if let Stmt::Allocate(buffer) = stmt
                && let Buffer::Shared(spmd::Shared { ty, len, width, offset, stride, .. }) =
                    kernel.buffer(*buffer)
            {
                let (name, ty) = (self.buffer_name(*buffer), c_type(*ty));
                let own =
                    if *stride == 0 { String::new() } else { format!(" + threadIdx.x / {width} * {stride}") };
                lines.push(format!("{ty}* const {name} = ({ty}*)(sbase + {offset}{own}); // {len} long"));
            }
        });
        if !lines.is_empty() {
            self.line("extern __shared__ __align__(16) u8 sbase[];");
        }
        lines.into_iter().for_each(|line| self.line(line));
    }
}
