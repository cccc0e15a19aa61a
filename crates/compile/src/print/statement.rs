//! Prints statements.

use itertools::Itertools;
use obsidian_ir::spmd::{self, Access, Buffer, Lane, Stmt};
use obsidian_ir::{AtomicOp, ExpId, Ty, Var, WARP_SIZE};

use super::{Helper, Printer, c_type};

/// How many variables are declared on one line.
const DECLARED_PER_LINE: usize = 8;

/// Text as the inside of a `printf` format. Octal escapes cannot run on into what follows.
fn escaped(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'%' => "%%".into(),
        0 => "\\\\0".into(),
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    text.bytes().map(escape).collect()
}

impl Printer<'_> {
    pub(super) fn list(&mut self, stmts: &[Stmt]) {
        let exps = &self.kernel.exps;
        let declared_type =
            |stmt: &Stmt| if let Stmt::Declare(var) = stmt { Some(exps.ty(var.exp())) } else { None };
        for run in stmts.chunk_by(|a, b| declared_type(a).is_some() && declared_type(a) == declared_type(b)) {
            let Some(ty) = declared_type(&run[0]) else {
                let is_converged = self.is_converged;
                self.is_converged &= self.keeps_warps_together(&run[0]);
                self.stmt(&run[0]);
                self.is_converged = is_converged;
                continue;
            };
            for line in run.chunks(DECLARED_PER_LINE) {
                line.iter().flat_map(Stmt::binds).for_each(|&var| _ = self.declare(var));
                let zeroed =
                    line.iter().flat_map(Stmt::binds).map(|var| format!("{} = 0", self.names[var])).join(", ");
                self.line(format!("{} {zeroed};", c_type(ty)));
            }
        }
    }

    /// Whether the teams in a warp all run a statement's bodies equally often, or have finished.
    fn keeps_warps_together(&self, stmt: &Stmt) -> bool {
        let is_const = |exp: &ExpId| self.kernel.exps.as_const(*exp).is_some();
        let mut breaks = false;
        match stmt {
            Stmt::If { otherwise, .. } => {
                otherwise.is_empty() && self.kernel.body.last().is_some_and(|last| std::ptr::eq(last, stmt))
            }
            Stmt::For { body, .. } => {
                spmd::visit(body, &mut |inner| breaks |= *inner == Stmt::Break);
                !breaks && stmt.exps().into_iter().all(is_const)
            }
            _ => stmt.bodies().is_empty(),
        }
    }

    fn block(&mut self, head: String, body: &[Stmt]) {
        self.line(format!("{head} {{"));
        self.depth += 1;
        self.list(body);
        self.depth -= 1;
    }

    fn bind(&mut self, var: Var, value: String) {
        let declaration = self.declare(var);
        self.line(format!("const {declaration} = {value};"));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Comment(heading) => self.line(format!("// {}", heading.text)),
            Stmt::Let(var, value) => {
                let value = self.exp(*value);
                self.bind(*var, value);
            }
            Stmt::Declare(_) => unreachable!("declarations are printed together"),
            Stmt::Assign(var, value) => {
                let value = self.exp(*value);
                self.line(format!("{} = {value};", self.names[var]));
            }
            Stmt::Allocate(buffer) => {
                if let Buffer::Local { ty, len, .. } = self.kernel.buffer(*buffer) {
                    let name = self.buffer_name(*buffer);
                    self.line(format!("{} {name}[{}];", c_type(*ty), len.max(&1)));
                }
            }
            Stmt::Load { into, from } => self.load(into, *from),
            Stmt::Store { to, values } => {
                let (place, list) =
                    (self.place(*to, values.len()), values.iter().map(|&value| self.exp(value)).join(", "));
                let guard = if to.guard == ExpId::TRUE {
                    String::new()
                } else {
                    format!("if ({}) ", self.exp(to.guard))
                };
                let value = if values.len() == 1 { list } else { format!("{{{{{list}}}}}") };
                self.line(format!("{guard}{place} = {value};"));
            }
            Stmt::Atomic { old, op, at, operands } => {
                let call = self.atomic(*op, *at, operands);
                let value = self.guarded(*at, call, "0");
                self.bind(*old, value);
            }
            Stmt::Shuffle { into, value, lane, width } => {
                let (function, lane) = match *lane {
                    Lane::At(lane) => ("__shfl_sync", self.exp(lane)),
                    Lane::Xor(flip) => ("__shfl_xor_sync", flip.to_string()),
                };
                let group = if *width < WARP_SIZE { format!(", {width}") } else { String::new() };
                let call = format!("{function}({}, {}, {lane}{group})", self.lanes(*width), self.exp(*value));
                self.bind(*into, call);
            }
            Stmt::Barrier { width } if *width == self.kernel.threads => self.line("__syncthreads();"),
            Stmt::Barrier { width } => self.line(format!("__syncwarp({});", self.lanes(*width))),
            Stmt::If { condition, then, otherwise } => {
                let head = format!("if ({})", self.exp(*condition));
                self.block(head, then);
                if !otherwise.is_empty() {
                    self.block("} else".into(), otherwise);
                }
                self.line("}");
            }
            Stmt::For { counter, start, end, step, body } => {
                let (start, end, step) = (self.exp(*start), self.operand(*end), self.exp(*step));
                let declaration = self.declare(*counter);
                let name = &self.names[counter];
                self.block(format!("for ({declaration} = {start}; {name} < {end}; {name} += {step})"), body);
                self.line("}");
            }
            Stmt::Loop { body } => {
                self.block("while (true)".into(), body);
                self.line("}");
            }
            Stmt::Break => self.line("break;"),
            Stmt::Fail { fault, shown: [first, second] } => {
                self.helpers.insert(Helper::Fail);
                let call = format!("fail(failure, {}, {}, {});", fault.0, self.exp(*first), self.exp(*second));
                self.line(call);
            }
            Stmt::Print { texts, values } => self.print(texts, values),
        }
    }

    /// The mask of a shuffle or a barrier. Unless it is constant, ptxas emits a second, slow copy of
    /// each, so it names the whole warp wherever it can.
    fn lanes(&self, width: usize) -> String {
        let width = if self.is_converged && self.kernel.threads >= WARP_SIZE { WARP_SIZE } else { width };
        let group = format!("{:#x}u", u32::MAX >> (WARP_SIZE - width));
        if width == WARP_SIZE { group } else { format!("{group} << (threadIdx.x & {})", WARP_SIZE - width) }
    }

    fn pack_type(&mut self, ty: Ty, count: usize) -> String {
        self.helpers.insert(Helper::Pack);
        format!("Pack<{}, {count}>", c_type(ty))
    }

    /// The memory of `count` scalars, as something to read or assign.
    fn place(&mut self, access: Access, count: usize) -> String {
        let is_input = matches!(self.kernel.buffer(access.buffer), Buffer::Global(param)
            if self.kernel.signature.arrays[*param].role == obsidian_ir::Role::Input);
        let qualifier = if is_input { "const " } else { "" };
        let mut pointer = self.buffer_name(access.buffer);
        if count > 1 || self.pointee(access.buffer).is_none() {
            let ty = if count > 1 { self.pack_type(access.ty, count) } else { c_type(access.ty).into() };
            pointer = format!("(({qualifier}{ty}*){pointer})");
        }
        // A pack is indexed as one. NVRTC splits a store whose address it also uses for a scalar.
        let (scale, offset) =
            (if count == 1 { String::new() } else { format!(" / {count}") }, access.offset / count as i64);
        let index = match (self.kernel.exps.as_const(access.index), offset) {
            (Some(index), offset) => offset.wrapping_add_unsigned(index / count as u64).to_string(),
            (None, 0) if count == 1 => self.exp(access.index),
            (None, 0) => self.operand(access.index) + &scale,
            (None, offset) => {
                let sign = if offset < 0 { '-' } else { '+' };
                format!("{}{scale} {sign} {}", self.operand(access.index), offset.unsigned_abs())
            }
        };
        format!("{pointer}[{index}]")
    }

    fn guarded(&mut self, access: Access, value: String, zero: &str) -> String {
        if access.guard == ExpId::TRUE {
            value
        } else {
            format!("{} ? {value} : {zero}", self.operand(access.guard))
        }
    }

    fn load(&mut self, into: &[Var], from: Access) {
        let place = self.place(from, into.len());
        if let [only] = into {
            let value = self.guarded(from, place, "0");
            return self.bind(*only, value);
        }
        let ty = self.pack_type(from.ty, into.len());
        let (value, name) = (self.guarded(from, place, &format!("{ty}{{}}")), self.fresh_name());
        self.line(format!("const {ty} {name} = {value};"));
        self.names.extend(into.iter().enumerate().map(|(k, &var)| (var, format!("{name}.at[{k}]"))));
    }

    fn atomic(&mut self, op: AtomicOp, at: Access, operands: &[ExpId]) -> String {
        let function = match op {
            AtomicOp::Swap => "Exch".into(),
            AtomicOp::Increment => "Inc".into(),
            AtomicOp::Decrement => "Dec".into(),
            AtomicOp::CompareSwap => "CAS".into(),
            _ => format!("{op:?}"),
        };
        let place = self.place(at, 1);
        let operands: Vec<_> = operands.iter().map(|&operand| self.operand(operand)).collect();
        match (at.ty, op) {
            (ty, AtomicOp::Load) => format!("*(volatile {}*)&{place}", c_type(ty)),
            (Ty::F16 | Ty::Bf16, _) => {
                let helpers = if at.ty == Ty::F16 {
                    [Helper::F16, Helper::AddF16]
                } else {
                    [Helper::Bf16, Helper::AddBf16]
                };
                self.helpers.extend(helpers);
                format!("atomic_add_{}(&{place}, {})", at.ty, operands[0])
            }
            (Ty::I16, _) => format!("(i16)atomicCAS((u16*)&{place}, (u16){})", operands.join(", (u16)")),
            // CUDA has these only for `unsigned long long`.
            (Ty::F64, AtomicOp::Swap) => {
                format!(
                    "__longlong_as_double(atomicExch((u64*)&{place}, (u64)__double_as_longlong({})))",
                    operands[0]
                )
            }
            (Ty::I64, op) if !matches!(op, AtomicOp::Min | AtomicOp::Max) => {
                format!("(i64)atomic{function}((u64*)&{place}, (u64){})", operands.join(", (u64)"))
            }
            _ => format!("atomic{function}(&{place}, {})", operands.join(", ")),
        }
    }

    fn print(&mut self, texts: &[String], values: &[ExpId]) {
        let (mut format, mut arguments) = (escaped(&texts[0]), String::new());
        for (&value, text) in values.iter().zip(&texts[1..]) {
            let (conversion, argument) = match self.kernel.exps.ty(value) {
                Ty::Bool => ("%s", format!("{} ? \"true\" : \"false\"", self.operand(value))),
                Ty::F16 => ("%.5g", self.helper_call(Helper::F16, "from_f16", &[value])),
                Ty::Bf16 => ("%.4g", self.helper_call(Helper::Bf16, "from_bf16", &[value])),
                Ty::F32 => ("%.9g", self.exp(value)),
                Ty::F64 => ("%.17g", self.exp(value)),
                ty if ty.is_signed() => ("%lld", format!("(i64){}", self.operand(value))),
                _ => ("%llu", format!("(u64){}", self.operand(value))),
            };
            format += &(conversion.to_owned() + &escaped(text));
            arguments += &format!(", {argument}");
        }
        self.line(format!("printf(\"{format}\\n\"{arguments});"));
    }
}
