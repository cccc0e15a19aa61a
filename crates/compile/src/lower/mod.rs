//! Distributes the program over threads, as the plan says: from the tree to SPMD-C.
//!
//! This file lowers the statements of teams. `stage` lowers a `ForAll`, `thread` the program of one
//! item, and `place` the reads and stores of arrays in registers.
//!
//! A barrier is emitted before every stage and every allocation. A later pass keeps those that the
//! accesses need.

mod place;
mod scope;
mod stage;
mod thread;

use obsidian_ir::spmd::{self, Buffer, BufferId, Kernel, Shared};
use obsidian_ir::tree::{self, ArrayId, Level, Program, Stmt, Storage};
use obsidian_ir::{BinOp, ExpId, Exps, Range, Ty, Var, WARP_SIZE};
use rustc_hash::FxHashMap;

use crate::Target;
use crate::plan::Plan;

#[derive(Clone, Copy)]
struct Team {
    level: Level,
    width: usize,
    /// How many such teams of a CUDA block can have work.
    groups: usize,
    /// The thread's number within the team.
    t: ExpId,
}

struct Lowering<'a> {
    plan: &'a Plan<'a>,
    program: &'a Program,
    target: &'a Target,
    kernel: Kernel,
    team: Team,
    /// The list being emitted.
    out: Vec<spmd::Stmt>,
    /// A buffer for each field of each array that is in shared or local memory.
    buffers: FxHashMap<ArrayId, Vec<BufferId>>,
    registers: FxHashMap<ArrayId, Vec<place::Slot>>,
    scope: scope::Scope,
}

pub(crate) struct Lowered {
    pub(crate) kernel: Kernel,
    /// The number of tiles that a launch has.
    pub(crate) tiles: ExpId,
    /// The buffers of each array that has any.
    pub(crate) buffers: FxHashMap<ArrayId, Vec<BufferId>>,
}

/// The most parts that a statement of the grid distributes. An assertion takes one.
fn most_tiles(exps: &mut Exps, stmts: &[Stmt]) -> ExpId {
    stmts.iter().fold(exps.usize(0), |most, stmt| match stmt {
        Stmt::Distribute { count, .. } => exps.binary(BinOp::Max, most, *count),
        Stmt::Assert(_) => exps.with_const(BinOp::Max, most, 1),
        _ => stmt.bodies().iter().fold(most, |most, body| {
            let within = most_tiles(exps, body);
            exps.binary(BinOp::Max, most, within)
        }),
    })
}

/// The kernel with no body yet, and its number of tiles.
pub(crate) fn blank(
    program: &Program,
    mut exps: Exps,
    [threads, team_width]: [usize; 2],
    target: &Target,
) -> (Kernel, ExpId) {
    let thread = exps.var_in(Ty::U32, Range::below(threads as u64));
    let [block, blocks] = [(); 2].map(|()| exps.var_in(Ty::U32, Range::below(1 << 31)));
    let tiles = most_tiles(&mut exps, &program.body);
    let kernel = Kernel {
        name: crate::print::identifier(&program.name),
        exps,
        signature: program.signature.clone(),
        faults: program.faults.clone(),
        threads,
        team_width,
        resident: None,
        thread,
        block,
        blocks,
        alignment: target.alignment,
        buffers: (0..program.signature.arrays.len()).map(Buffer::Global).collect(),
        shared_bytes: 0,
        body: Vec::new(),
    };
    (kernel, tiles)
}

/// The kernel, for CUDA blocks of `threads`.
pub(crate) fn run(plan: &Plan, exps: Exps, threads: usize, target: &Target) -> Lowered {
    let program = plan.survey.program;
    let (mut kernel, tiles) = blank(program, exps, [threads, plan.width], target);
    let t = kernel.exps.with_const(BinOp::Rem, kernel.thread.exp(), plan.width as u64);
    let mut lowering = Lowering {
        plan,
        program,
        target,
        kernel,
        team: Team { level: Level::Grid, width: plan.width, groups: threads / plan.width, t },
        out: Vec::new(),
        buffers: FxHashMap::default(),
        registers: FxHashMap::default(),
        scope: scope::Scope::default(),
    };
    lowering.kernel.body = lowering.team_list(&program.body);
    Lowered { kernel: lowering.kernel, tiles, buffers: lowering.buffers }
}

impl Lowering<'_> {
    fn exps(&mut self) -> &mut Exps {
        &mut self.kernel.exps
    }

    fn emit(&mut self, stmt: spmd::Stmt) {
        self.out.push(stmt);
    }

    /// The statements that `f` emits, as a scope of their own.
    fn nested(&mut self, f: impl FnOnce(&mut Self)) -> Vec<spmd::Stmt> {
        let (outer, mark) = (std::mem::take(&mut self.out), self.scope.mark());
        f(self);
        self.scope.reset(mark);
        std::mem::replace(&mut self.out, outer)
    }

    /// Emits what `f` does, to run only where `guard` holds.
    fn guarded(&mut self, guard: ExpId, f: impl FnOnce(&mut Self)) {
        if guard == ExpId::TRUE {
            f(self);
        } else if guard != ExpId::FALSE {
            let then = self.nested(f);
            self.emit(spmd::Stmt::If { condition: guard, then, otherwise: Vec::new() });
        }
    }

    /// Has each of `workers` take every `workers`th index below `count`, from its own number on.
    /// `is_once` promises that there are workers enough.
    fn share_out(
        &mut self,
        [worker, workers]: [ExpId; 2],
        count: ExpId,
        is_once: bool,
        f: impl FnOnce(&mut Self, ExpId),
    ) {
        let exps = self.exps();
        let most = exps.range(count).max;
        let ty = if most.max(exps.range(worker).max).max(exps.range(workers).max) < 1 << 31 {
            Ty::U32
        } else {
            Ty::U64
        };
        let [start, end, step] = [worker, count, workers].map(|exp| exps.cast(ty, exp));
        // Inside the guard or the loop, the index is known to be below the count.
        let counter = exps.var_in(ty, Range::below(most));
        let index = exps.cast(Ty::U64, counter.exp());
        if is_once || most <= exps.range(step).min {
            let has_work = exps.binary(BinOp::Lt, start, end);
            self.guarded(has_work, |this| {
                this.emit(spmd::Stmt::Let(counter, start));
                f(this, index);
            });
        } else {
            let body = self.nested(|this| f(this, index));
            self.emit(spmd::Stmt::For { counter, start, end, step, body });
        }
    }

    /// A loop that `Break` can leave, over `0..count`.
    fn count_up(&mut self, counter: Var, count: ExpId, f: impl FnOnce(&mut Self)) {
        let exps = self.exps();
        let ty = if exps.range(count).max < 1 << 31 { Ty::U32 } else { Ty::U64 };
        let (start, end, step) = (exps.constant(ty, 0), exps.cast(ty, count), exps.constant(ty, 1));
        let own = exps.counter(end);
        let index = exps.cast(Ty::U64, own.exp());
        let body = self.nested(|this| {
            this.scope.bind(counter, index);
            f(this);
        });
        self.emit(spmd::Stmt::For { counter: own, start, end, step, body });
    }

    fn barrier(&mut self) {
        self.emit(spmd::Stmt::Barrier { width: self.team.width });
    }

    fn team_list(&mut self, stmts: &[Stmt]) -> Vec<spmd::Stmt> {
        self.nested(|this| this.team_stmts(stmts))
    }

    fn team_stmts(&mut self, stmts: &[Stmt]) {
        for stmt in stmts {
            match stmt {
                Stmt::Allocate(array) if self.plan.layouts.contains_key(array) => {}
                Stmt::Allocate(array) => self.allocate(*array),
                Stmt::Sync(array) => self.complete(*array),
                Stmt::ForAll { .. } => self.for_all(self.plan.survey.number(stmt)),
                Stmt::Distribute { part, body, count } => {
                    let count = if self.team.level == Level::Grid { *count } else { self.uniform(stmt)[0] };
                    self.distribute(*part, count, body);
                }
                _ => {
                    let values = self.uniform(stmt);
                    self.control(stmt, &values, Self::team_stmts);
                }
            }
        }
    }

    /// Lowers a statement that means the same at every level, given its lowered expressions.
    fn control(&mut self, stmt: &Stmt, values: &[ExpId], lower_body: impl Fn(&mut Self, &[Stmt])) {
        match stmt {
            Stmt::For { counter, body, .. } => {
                self.count_up(*counter, values[0], |this| lower_body(this, body))
            }
            Stmt::Loop { body } => {
                let body = self.nested(|this| lower_body(this, body));
                self.emit(spmd::Stmt::Loop { body });
            }
            Stmt::Break => self.emit(spmd::Stmt::Break),
            Stmt::If { then, otherwise, .. } => {
                let [then, otherwise] =
                    [then, otherwise].map(|body| self.nested(|this| lower_body(this, body)));
                self.emit(spmd::Stmt::If { condition: values[0], then, otherwise });
            }
            Stmt::Declare(var, _) => {
                let own = self.fresh(*var);
                self.out.extend([spmd::Stmt::Declare(own), spmd::Stmt::Assign(own, values[0])]);
            }
            Stmt::Assign(var, _) => {
                self.emit(spmd::Stmt::Assign(self.scope.variable(&self.kernel.exps, *var), values[0]))
            }
            Stmt::Get { into, from } => {
                let (from, into) = (self.scope.variable(&self.kernel.exps, *from), self.fresh(*into));
                self.emit(spmd::Stmt::Let(into, from.exp()));
            }
            Stmt::Assert(condition) => {
                let fails = self.exps().not(values[0]);
                self.guarded(fails, |this| {
                    this.emit(spmd::Stmt::Fail { fault: condition.fault, shown: [values[1], values[2]] })
                });
            }
            Stmt::Print { texts, .. } => {
                self.emit(spmd::Stmt::Print { texts: texts.clone(), values: values.to_vec() })
            }
            Stmt::Allocate(_)
            | Stmt::Sync(_)
            | Stmt::ForAll { .. }
            | Stmt::Distribute { .. }
            | Stmt::Write { .. }
            | Stmt::Load { .. }
            | Stmt::Atomic { .. }
            | Stmt::Cover { .. }
            | Stmt::Claim { .. } => unreachable!("a proved tree has no {stmt:?} here"),
        }
    }

    /// A new variable for one of the tree's, which may be lowered many times.
    fn fresh(&mut self, var: Var) -> Var {
        let ty = self.exps().ty(var.exp());
        let own = self.exps().var(ty);
        self.scope.bind(var, own.exp());
        own
    }

    fn distribute(&mut self, part: Var, count: ExpId, body: &[tree::Stmt]) {
        let outer = self.team;
        let Kernel { exps, thread, block, blocks, threads, .. } = &mut self.kernel;
        let (inner, workers, is_whole, is_once);
        if outer.level == Level::Grid {
            let teams = (*threads / outer.width) as u64;
            let [first, all] = [*block, *blocks].map(|count| {
                let count = exps.cast(Ty::U64, count.exp());
                exps.with_const(BinOp::Mul, count, teams)
            });
            let within = exps.with_const(BinOp::Div, thread.exp(), outer.width as u64);
            let within = exps.cast(Ty::U64, within);
            (inner, workers) =
                (Team { level: Level::Block, ..outer }, [exps.binary(BinOp::Add, first, within), all]);
            (is_whole, is_once) = (ExpId::TRUE, !self.target.loops);
        } else {
            let width = outer.width.min(WARP_SIZE);
            let (warp, warps) =
                (exps.with_const(BinOp::Div, outer.t, width as u64), (outer.width / width) as u64);
            let groups = outer.groups * exps.range(count).max.clamp(1, warps) as usize;
            inner = Team {
                level: Level::Warp,
                width,
                groups,
                t: exps.with_const(BinOp::Rem, outer.t, width as u64),
            };
            workers = [warp, exps.constant(Ty::U32, warps)];
            // A partial last warp sits out.
            (is_whole, is_once) = (exps.with_const(BinOp::Lt, warp, warps), false);
        }
        self.barrier();
        self.team = inner;
        self.guarded(is_whole, |this| {
            this.share_out(workers, count, is_once, |this, index| {
                this.scope.bind(part, index);
                this.team_stmts(body);
            });
        });
        self.team = outer;
    }

    /// Starts a life of an array in shared or local memory.
    fn allocate(&mut self, array: ArrayId) {
        let tree::Array { storage, fields, line } = self.program.array(array);
        let Storage::Team { level, len, mutable } = *storage else {
            unreachable!("a parameter is not allocated")
        };
        let buffer = |ty| match self.plan.copies.get(&array) {
            None => Buffer::Local { ty, len, line },
            Some(copy) => Buffer::Shared(Shared {
                ty,
                len: copy.len(),
                width: self.team.width,
                groups: self.team.groups,
                offset: 0,
                stride: 0,
                mutable,
                line,
            }),
        };
        let first = self.kernel.buffers.len() as u32;
        self.kernel.buffers.extend(fields.iter().map(|&ty| buffer(ty)));
        let ids: Vec<_> = (first..self.kernel.buffers.len() as u32).map(BufferId).collect();
        if level != Level::Thread {
            self.barrier();
        }
        self.out.extend(ids.iter().copied().map(spmd::Stmt::Allocate));
        self.buffers.insert(array, ids);
    }
}
