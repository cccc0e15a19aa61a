//! Turns a kernel's statements into register code.
//!
//! Every value has a register to itself until [`crate::registers`] packs them. A
//! statement evaluates all that it needs afresh, as its C does, and each node once.

use obsidian_ir::spmd::{Access, Kernel, Lane, Stmt};
use obsidian_ir::{BinOp, ExpId, Exps, MAX_THREADS, Node, Var};

use crate::code::{Action, Line, Meeting, Op, Parameter, Pc, Program, Reg, Shuffle, Source, Transfer};
use crate::{Report, ReportKind, registers};

pub fn lower(kernel: &Kernel) -> Result<Program, Report> {
    let invalid = |problem: String| Report::new(ReportKind::Invalid, problem).in_kernel(&kernel.name);
    if !(1..=MAX_THREADS).contains(&kernel.threads) {
        return Err(invalid(format!("a block has 1 to {MAX_THREADS} threads, not {}", kernel.threads)));
    }
    kernel.validate().map_err(|error| invalid(error.to_string()))?;

    let exps = &kernel.exps;
    let mut lowering = Lowering {
        exps,
        ops: Vec::new(),
        homes: vec![0; exps.count()],
        next: exps.count() as Reg,
        breaks: Vec::new(),
    };
    let places = [
        (kernel.thread, Parameter::Thread),
        (kernel.block, Parameter::Block),
        (kernel.blocks, Parameter::Blocks),
    ];
    let scalars = kernel
        .signature
        .scalars
        .iter()
        .zip(0..)
        .map(|(&var, at)| (var, Parameter::Scalar(at, exps.ty(var.exp()))));
    lowering.ops.extend(places.into_iter().chain(scalars).map(|(var, value)| Op::Parameter(home(var), value)));
    lowering.list(&kernel.body);
    if !lowering.breaks.is_empty() {
        return Err(invalid("a `Break` is outside every loop".into()));
    }

    let mut ops = lowering.ops;
    ops.push(Op::Finish);
    Ok(Program {
        name: kernel.name.clone(),
        signature: kernel.signature.clone(),
        threads: kernel.threads,
        alignment: kernel.alignment,
        buffers: kernel.buffers.clone(),
        shared_bytes: kernel.shared_bytes,
        registers: registers::pack(&mut ops, lowering.next as usize),
        ops,
    })
}

fn home(var: Var) -> Reg {
    var.exp().index() as Reg
}

struct Lowering<'a> {
    exps: &'a Exps,
    ops: Vec<Op>,
    /// For each expression of the present statement, the register that holds it.
    homes: Vec<Reg>,
    /// The first register that is not in use.
    next: Reg,
    /// The jumps that wait for the end of their loop.
    breaks: Vec<Pc>,
}

impl Lowering<'_> {
    fn list(&mut self, stmts: &[Stmt]) {
        stmts.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &Stmt) {
        self.evaluate(stmt);
        match *stmt {
            Stmt::Comment(_) => {}
            Stmt::Let(var, value) | Stmt::Assign(var, value) => {
                let op = self.operation(home(var), value);
                self.ops.push(op);
            }
            Stmt::Declare(var) => self.ops.push(Op::Const(home(var), 0)),
            Stmt::Allocate(buffer) => self.ops.push(Op::Allocate(buffer)),
            Stmt::Load { ref into, from } => self.transfer(Action::Load, from, &[], into),
            Stmt::Store { to, ref values } => self.transfer(Action::Store, to, values, &[]),
            Stmt::Atomic { old, op, at, ref operands } => {
                self.transfer(Action::Atomic(op), at, operands, &[old])
            }
            Stmt::Shuffle { into, value, lane, width } => {
                let source = match lane {
                    Lane::At(lane) => Source::At(self.operand(lane)),
                    Lane::Xor(bits) => Source::Xor(bits),
                };
                let shuffle = Some(Shuffle { into: home(into), value: self.operand(value), source });
                self.ops.push(Op::Meet(Meeting { width: width as u16, shuffle }));
            }
            Stmt::Barrier { width } => self.ops.push(Op::Meet(Meeting { width: width as u16, shuffle: None })),
            Stmt::If { condition, ref then, ref otherwise } => {
                let condition = self.operand(condition);
                let mut skip = self.jump(Some(condition));
                self.list(then);
                if !otherwise.is_empty() {
                    let end = self.jump(None);
                    self.land(std::mem::replace(&mut skip, end));
                    self.list(otherwise);
                }
                self.land(skip);
            }
            Stmt::For { counter, start, end, step, ref body } => {
                let (ty, counter) = (self.exps.ty(start), home(counter));
                let [start, end, step] = [start, end, step].map(|bound| self.operand(bound));
                self.ops.push(Op::Copy(counter, start));
                self.repeat(|this| {
                    let goes_on = this.fresh();
                    this.ops.push(Op::Binary(goes_on, BinOp::Lt, ty, counter, end));
                    this.leave_loop(Some(goes_on));
                    this.list(body);
                    this.ops.push(Op::Binary(counter, BinOp::Add, ty, counter, step));
                });
            }
            Stmt::Loop { ref body } => self.repeat(|this| this.list(body)),
            Stmt::Break => self.leave_loop(None),
            Stmt::Fail { fault, shown } => {
                let shown = shown.map(|number| self.operand(number));
                self.ops.push(Op::Fail(fault, shown));
            }
            Stmt::Print { ref texts, ref values } => {
                let values = values.iter().map(|&value| (self.exps.ty(value), self.operand(value))).collect();
                self.ops.push(Op::Print(Box::new(Line { texts: texts.clone(), values })));
            }
        }
    }

    /// Works out the operations that `stmt` needs. The last of an assignment is left to the caller,
    /// who sends it straight to the variable.
    fn evaluate(&mut self, stmt: &Stmt) {
        let exps = self.exps;
        let mut needed = exps.reachable(stmt.exps().into_iter().copied(), |exp| exps.node(exp).is_leaf());
        if matches!(stmt, Stmt::Let(..) | Stmt::Assign(..)) {
            needed.pop();
        }
        for exp in needed {
            self.homes[exp.index()] = self.compute(exp);
        }
    }

    fn compute(&mut self, exp: ExpId) -> Reg {
        let to = self.fresh();
        let op = self.operation(to, exp);
        self.ops.push(op);
        to
    }

    fn operation(&mut self, to: Reg, exp: ExpId) -> Op {
        let exps = self.exps;
        match exps.node(exp) {
            Node::Const(_, bits) => Op::Const(to, bits),
            Node::Var(var) => Op::Copy(to, home(var)),
            Node::Unary(op, a) => Op::Unary(to, op, exps.ty(a), self.operand(a)),
            Node::Binary(op, a, b) => match exps.as_const(b) {
                Some(bits) => Op::BinaryConst(to, op, exps.ty(a), self.operand(a), bits),
                None => Op::Binary(to, op, exps.ty(a), self.operand(a), self.operand(b)),
            },
            Node::Cast(ty, a) => Op::Cast(to, exps.ty(a), ty, self.operand(a)),
            Node::Bitcast(_, a) => Op::Copy(to, self.operand(a)),
            Node::Select(a, b, c) => Op::Select(to, [a, b, c].map(|exp| self.operand(exp))),
            Node::MulAdd(a, b, c) => Op::MulAdd(to, exps.ty(a), [a, b, c].map(|exp| self.operand(exp))),
            Node::Read { .. } | Node::Check { .. } => unreachable!("a valid kernel has no reads or checks"),
        }
    }

    /// The register of a leaf, or of an operation that the present statement has evaluated.
    fn operand(&mut self, exp: ExpId) -> Reg {
        match self.exps.node(exp) {
            Node::Var(var) => home(var),
            Node::Const(..) => self.compute(exp),
            _ => self.homes[exp.index()],
        }
    }

    fn fresh(&mut self) -> Reg {
        self.next += 1;
        self.next - 1
    }

    fn transfer(&mut self, action: Action, access: Access, operands: &[ExpId], results: &[Var]) {
        let Access { buffer, ty, index, offset, guard } = access;
        let transfer = Transfer {
            action,
            buffer,
            ty,
            index: self.operand(index),
            offset,
            guard: (guard != ExpId::TRUE).then(|| self.operand(guard)),
            operands: operands.iter().map(|&operand| self.operand(operand)).collect(),
            results: results.iter().copied().map(home).collect(),
        };
        self.ops.push(Op::Transfer(Box::new(transfer)));
    }

    fn here(&self) -> Pc {
        self.ops.len() as Pc
    }

    /// A jump to wherever [`Self::land`] is called with it.
    fn jump(&mut self, unless: Option<Reg>) -> Pc {
        self.ops.push(unless.map_or(Op::Jump(0), |condition| Op::JumpUnless(condition, 0)));
        self.here() - 1
    }

    fn land(&mut self, jump: Pc) {
        let here = self.here();
        if let Op::Jump(target) | Op::JumpUnless(_, target) = &mut self.ops[jump as usize] {
            *target = here;
        }
    }

    fn leave_loop(&mut self, unless: Option<Reg>) {
        let jump = self.jump(unless);
        self.breaks.push(jump);
    }

    fn repeat(&mut self, body: impl FnOnce(&mut Self)) {
        let (start, outer_breaks) = (self.here(), self.breaks.len());
        body(self);
        self.ops.push(Op::Repeat(start));
        for jump in self.breaks.split_off(outer_breaks) {
            self.land(jump);
        }
    }
}
