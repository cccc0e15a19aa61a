//! Prints expressions so that C gives what the evaluator does.
//!
//! C widens small integers to `int` and leaves signed overflow undefined. So arithmetic on those
//! types is done unsigned, and every result is cast back to its own type.
//!
//! ptxas 13.0 does not wrap `neg.s16`, and takes `abs.s64` to be never negative. NVRTC finds these
//! instructions in many forms of arithmetic, so results that could become one are made opaque.

use obsidian_ir::{BinOp, ExpId, Node, Ty, UnOp, eval};

use super::{Helper, Printer, c_type};

/// The unsigned type, of at least 32 bits, that arithmetic on `ty` is done in.
fn arithmetic_type(ty: Ty) -> Ty {
    if ty.size() == 8 { Ty::U64 } else { Ty::U32 }
}

fn float_function(name: &str, ty: Ty) -> String {
    if ty == Ty::F32 { format!("{name}f") } else { name.into() }
}

fn literal(ty: Ty, bits: u64) -> String {
    let shown = eval::show(ty, bits);
    let is_finite = shown.ends_with(|c: char| c.is_ascii_digit());
    let text = match ty {
        Ty::Bool => shown,
        Ty::U32 => format!("{shown}u"),
        Ty::U64 if bits > u32::MAX.into() => format!("{bits:#x}ull"),
        Ty::U64 => format!("{shown}ull"),
        // C has no literal for the least integer.
        Ty::I32 | Ty::I64 if bits == 1 << (ty.bits() - 1) => format!("({}){bits:#x}ull", c_type(ty)),
        Ty::I32 => shown,
        Ty::I64 => format!("{shown}ll"),
        Ty::U8 | Ty::U16 | Ty::I8 | Ty::I16 => format!("({}){shown}", c_type(ty)),
        Ty::F16 | Ty::Bf16 => format!("(u16){bits:#x}"),
        // Rust prints the shortest decimal that reads back to the same bits.
        Ty::F32 if is_finite => format!("{shown}f"),
        Ty::F64 if is_finite => shown,
        Ty::F32 => format!("__uint_as_float({bits:#x}u)"),
        Ty::F64 => format!("__longlong_as_double({bits:#x}ull)"),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

/// Text, and whether it needs brackets to be an operand.
struct Printed {
    text: String,
    is_infix: bool,
}

fn tight(text: String) -> Printed {
    Printed { text, is_infix: false }
}

fn infix(text: String) -> Printed {
    Printed { text, is_infix: true }
}

impl Printed {
    fn operand(self) -> String {
        if self.is_infix { format!("({})", self.text) } else { self.text }
    }

    fn cast(self, ty: Ty) -> Self {
        tight(format!("({}){}", c_type(ty), self.operand()))
    }

    /// Casts a result that C gives as `natural`.
    fn narrow(self, natural: Ty, ty: Ty) -> Self {
        if natural == ty { self } else { self.cast(ty) }
    }
}

impl Printer<'_> {
    pub(super) fn exp(&mut self, exp: ExpId) -> String {
        self.printed(exp).text
    }

    pub(super) fn operand(&mut self, exp: ExpId) -> String {
        self.printed(exp).operand()
    }

    fn operand_as(&mut self, exp: ExpId, ty: Ty) -> String {
        self.printed(exp).narrow(self.kernel.exps.ty(exp), ty).operand()
    }

    fn call(&mut self, function: &str, arguments: &[ExpId]) -> Printed {
        let arguments: Vec<_> = arguments.iter().map(|&argument| self.exp(argument)).collect();
        tight(format!("{function}({})", arguments.join(", ")))
    }

    pub(super) fn helper_call(&mut self, helper: Helper, function: &str, arguments: &[ExpId]) -> String {
        self.helpers.insert(helper);
        self.call(function, arguments).text
    }

    fn opaque(&mut self, value: Printed) -> Printed {
        self.helpers.insert(Helper::Opaque);
        tight(format!("opaque({})", value.text))
    }

    /// Casts a result from the arithmetic type of `ty`.
    fn wrap(&mut self, result: Printed, ty: Ty, negates: bool) -> Printed {
        let is_at_risk = negates || ty.size() < 4 || ty == Ty::I64;
        if is_at_risk { self.opaque(result) } else { result }.narrow(arithmetic_type(ty), ty)
    }

    /// Recurses, but no deeper than `share_expressions` leaves an expression.
    fn printed(&mut self, exp: ExpId) -> Printed {
        let exps = &self.kernel.exps;
        match exps.node(exp) {
            Node::Const(ty, bits) => tight(literal(ty, bits)),
            Node::Var(var) => tight(self.names[&var].clone()),
            Node::Unary(op, a) => self.unary(op, exps.ty(a), a),
            Node::Binary(op, a, b) => self.binary(op, exps.ty(a), a, b),
            Node::Cast(to, a) => self.cast(exps.ty(a), to, a),
            Node::Bitcast(to, a) => match (exps.ty(a), to) {
                (Ty::F32, _) => self.call("__float_as_uint", &[a]).narrow(Ty::U32, to),
                (Ty::F64, _) => self.call("__double_as_longlong", &[a]).narrow(Ty::I64, to),
                (_, Ty::F32) => self.call("__uint_as_float", &[a]),
                (_, Ty::F64) => self.call("__longlong_as_double", &[a]),
                _ => self.printed(a).cast(to),
            },
            Node::Select(c, a, b) => {
                infix(format!("{} ? {} : {}", self.operand(c), self.operand(a), self.operand(b)))
            }
            Node::MulAdd(a, b, c) => self.call(&float_function("fma", exps.ty(a)), &[a, b, c]),
            Node::Read { .. } | Node::Check { .. } => unreachable!("SPMD-C has no reads or checks"),
        }
    }

    fn unary(&mut self, op: UnOp, ty: Ty, a: ExpId) -> Printed {
        let wide = arithmetic_type(ty);
        let (suffix, unused) = (if wide == Ty::U64 { "ll" } else { "" }, wide.bits() - ty.bits());
        match op {
            UnOp::Not if ty == Ty::Bool => tight(format!("!{}", self.operand(a))),
            UnOp::Not => tight(format!("~{}", self.operand_as(a, wide))).narrow(wide, ty),
            UnOp::Neg if ty.is_float() => infix(format!("-{}", self.operand(a))),
            UnOp::Neg => {
                let negated = infix(format!("0 - {}", self.operand_as(a, wide)));
                self.wrap(negated, ty, true)
            }
            UnOp::Abs if ty.is_float() => self.call(&float_function("fabs", ty), &[a]),
            UnOp::Abs => {
                let (signed, negated) = (self.operand(a), self.unary(UnOp::Neg, ty, a).text);
                infix(format!("{signed} < 0 ? {negated} : {signed}"))
            }
            UnOp::CountOnes => tight(format!("(u32)__popc{suffix}({})", self.operand_as(a, ty.unsigned()))),
            UnOp::LeadingZeros => {
                infix(format!("__clz{suffix}({}) - {unused}u", self.operand_as(a, ty.unsigned())))
            }
            UnOp::ReverseBits => {
                infix(format!("__brev{suffix}({}) >> {unused}", self.operand(a))).narrow(wide, ty)
            }
            UnOp::Ln => self.call(&float_function("log", ty), &[a]),
            _ => self.call(&float_function(&format!("{op:?}").to_lowercase(), ty), &[a]),
        }
    }

    fn binary(&mut self, op: BinOp, ty: Ty, a: ExpId, b: ExpId) -> Printed {
        let constant = self.kernel.exps.as_const(b).map(|bits| ty.sign_extend(bits));
        let is_logic = ty == Ty::Bool;
        let Some(symbol) = op.symbol() else { return self.binary_function(op, ty, a, b) };
        let symbol = match op {
            BinOp::Rem if ty.is_float() => return self.call(&float_function("fmod", ty), &[a, b]),
            BinOp::Div | BinOp::Rem if !ty.is_float() && matches!(constant, None | Some(0 | -1)) => {
                let function =
                    format!("{}<{}>", if op == BinOp::Div { "quotient" } else { "modulus" }, c_type(ty));
                self.helpers.insert(Helper::Opaque);
                return tight(self.helper_call(Helper::Divide, &function, &[a, b]));
            }
            BinOp::Add if !ty.is_float() && constant.is_some_and(|constant| constant < 0) => {
                let wide = arithmetic_type(ty);
                let magnitude = literal(wide, constant.map_or(0, i64::unsigned_abs));
                let difference = infix(format!("{} - {magnitude}", self.operand_as(a, wide)));
                return self.wrap(difference, ty, false);
            }
            BinOp::And if is_logic => "&&",
            BinOp::Or if is_logic => "||",
            BinOp::Xor if is_logic => "!=",
            _ => symbol,
        };
        if matches!(op, BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Shl) && !ty.is_float() {
            let wide = arithmetic_type(ty);
            let (left, right) =
                (self.operand_as(a, wide), self.operand_as(b, if op.is_shift() { Ty::U32 } else { wide }));
            let exps = &self.kernel.exps;
            let negates = match op {
                BinOp::Sub => exps.as_const(a) == Some(0),
                _ => op == BinOp::Mul && exps.as_const(b) == Some(ty.mask()),
            };
            return self.wrap(infix(format!("{left} {symbol} {right}")), ty, negates);
        }
        let printed = infix(format!("{} {symbol} {}", self.operand(a), self.operand(b)));
        if ty.size() < 4 && !is_logic && !op.is_comparison() { printed.cast(ty) } else { printed }
    }

    fn binary_function(&mut self, op: BinOp, ty: Ty, a: ExpId, b: ExpId) -> Printed {
        let name = format!("{op:?}").to_lowercase();
        match op {
            BinOp::Min | BinOp::Max if ty.is_float() => {
                self.call(&float_function(&format!("f{name}"), ty), &[a, b])
            }
            BinOp::Min | BinOp::Max if ty.size() < 4 => self.call(&name, &[a, b]).cast(ty),
            BinOp::Min | BinOp::Max => self.call(&name, &[a, b]),
            _ => self.call(&float_function(&name, ty), &[a, b]),
        }
    }

    fn cast(&mut self, from: Ty, to: Ty, a: ExpId) -> Printed {
        if let Some(half) = [from, to].into_iter().find(|ty| ty.is_half()) {
            let function = format!("{}_{half}", if half == from { "from" } else { "to" });
            return tight(self.helper_call(
                if half == Ty::F16 { Helper::F16 } else { Helper::Bf16 },
                &function,
                &[a],
            ));
        }
        if !from.is_float() && from.size() > 2 && to.size() == 2 {
            let word = self.printed(a).narrow(from, Ty::U32);
            return self.wrap(word, to, false);
        }
        if !from.is_float() || to.is_float() {
            return self.printed(a).cast(to);
        }
        // CUDA's conversions saturate at 32 and 64 bits. Only those from `float` to 32 give 0 for NaN.
        let target = match (to.size(), to.is_signed()) {
            (8, true) => "ll",
            (8, false) => "ull",
            (4, false) => "uint",
            _ => "int",
        };
        let mut converted = self.call(&format!("__{}2{target}_rz", c_type(from)), &[a]);
        if to.size() < 4 {
            let most = if to.is_signed() { to.mask() / 2 } else { to.mask() } as i64;
            let least = if to.is_signed() { -most - 1 } else { 0 };
            converted = tight(format!("min(max({}, {least}), {most})", converted.text)).cast(to);
        }
        if from == Ty::F32 && to.size() <= 4 {
            return converted;
        }
        let value = self.operand(a);
        infix(format!("{value} != {value} ? {} : {}", literal(to, 0), converted.text))
    }
}
