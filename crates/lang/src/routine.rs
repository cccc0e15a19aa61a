//! A user's block program, recorded apart from the kernel that runs it.
//!
//! Like a [`Trace`](crate::fusion::Trace), it is recorded on each call, so its closure may borrow. Its
//! hash tells which kernel the call needs, and only if that is new is it copied into one.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use itertools::Itertools;
use obsidian_ir::tree::{self, ArrayId, CoverId, Program, Stmt, Storage};
use obsidian_ir::{Condition, ExpId, FaultKind, MAX_LEN, Node, Range, Result, Role, SourceLine, Ty, Var};
use rustc_hash::FxHashMap;

use crate::element::{Fields, from_fields, ids};
use crate::fusion::{adopt, hash_faults};
use crate::kernel::declare_array;
use crate::level::sealed::Sealed;
use crate::outline::{Outline, Reader};
use crate::{
    Block, DynPull, DynPush, Exp, IntoPush, Length, Params, Pull, Push, Thread, Value, Writer, builder,
};

const PART: ArrayId = ArrayId(0);
const RESULT: ArrayId = ArrayId(1);
/// The arrays before those of the further parameters.
const STAND_INS: u32 = 2;

/// A block program from one part of an array to an array. Its hash covers all of it but the values of
/// the constants that can become parameters.
pub struct Routine {
    program: Program,
    /// The length of the part, if that is not static.
    part_len: ExpId,
    result_len: Option<usize>,
    /// The nodes that are used and are no constants, operands first. Those marked decide who writes
    /// what. The proofs evaluate them, so their constants stay as they are.
    nodes: Vec<(ExpId, bool)>,
    outlines: Vec<Outline>,
}

/// What makes expressions.
enum Step<'r> {
    Node(ExpId, bool),
    Outline(&'r Outline),
}

/// One use of an expression.
enum Operand {
    Node(ExpId),
    Fixed(Ty, u64),
    Free(Ty, u64),
}

impl Routine {
    /// Records `f` for a part of `len` elements, or with none of any length. A result whose length is
    /// not static must be as long as the part.
    pub fn record<A: Value, P: Params, R: IntoPush<Block>>(
        line: SourceLine,
        len: Option<usize>,
        f: impl FnOnce(&mut Block, DynPull<A>, P) -> R,
    ) -> Result<Self> {
        let (mut part_len, mut result_len, mut outlines) = (ExpId::FALSE, None, Vec::new());
        let program = builder::record("", line, || {
            part_len = builder::exps(|exps| exps.var_in(Ty::U64, Range::below(MAX_LEN + 1))).exp();
            let len = len.map_or(Exp::from_id(part_len), Exp::from);
            declare_array::<A>(Role::Input, 0.into());
            declare_array::<R::Value>(Role::Output, 0.into());
            let (params, out) = (P::declare(), Writer::into_array(RESULT, None));
            builder::with(|builder| builder.context.can_outline = true);
            let (body, ()) = crate::level::body(false, |b: &mut Block| {
                let result = f(b, Pull::stored(PART, len), params).into_push();
                let found = result.len().get();
                result_len = found.as_const();
                let fits = found.eq(len).or(result_len.is_some());
                if let Some(condition) = builder::require(fits, FaultKind::WrongLength, [found, len], line) {
                    builder::emit(Stmt::Assert(condition));
                }
                let zeros = Pull::repeat_n(R::Value::zeroed(), len);
                crate::sequential::branch(b, fits, |b| result.run(b, out), |b| zeros.into_push().run(b, out));
            });
            body.into_iter().for_each(builder::emit);
            outlines = builder::with(|builder| std::mem::take(&mut builder.outlines));
        })?;
        Ok(Self { nodes: used_nodes(&program, &outlines), outlines, program, part_len, result_len })
    }

    /// The length of the result, unless it is that of the part.
    pub fn result_len(&self) -> Option<usize> {
        self.result_len
    }

    fn operand(&self, exp: ExpId, is_fixed: bool) -> Operand {
        match self.program.exps.node(exp) {
            Node::Const(ty, bits) if is_fixed => Operand::Fixed(ty, bits),
            Node::Const(ty, bits) => Operand::Free(ty, bits),
            _ => Operand::Node(exp),
        }
    }

    /// A constant that a statement takes itself is fixed if it can be an index, a count or a condition.
    fn direct(&self, exp: ExpId) -> Operand {
        self.operand(exp, matches!(self.program.exps.ty(exp), Ty::U64 | Ty::Bool))
    }

    /// Each comes after all that it uses.
    fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let nodes = self.nodes.iter().map(|&(exp, is_fixed)| (exp.index(), Step::Node(exp, is_fixed)));
        let outlines = self.outlines.iter().map(|outline| (outline.earlier_exps, Step::Outline(outline)));
        outlines.merge_by(nodes, |outline, node| outline.0 <= node.0).map(|(_, step)| step)
    }

    /// Visits every use of an expression, in the order that [`Copier`] does.
    fn for_operands(&self, mut f: impl FnMut(Operand)) {
        for step in self.steps() {
            let (operands, is_fixed) = match step {
                Step::Node(exp, is_fixed) => (&self.program.exps.node(exp).operands()[..], is_fixed),
                Step::Outline(outline) => (&outline.saved.values[..], false),
            };
            operands.iter().for_each(|&exp| f(self.operand(exp, is_fixed)));
        }
        requirements(&self.program).for_each(|exp| f(self.direct(exp)));
        tree::visit(&self.program.body, &mut |stmt| {
            stmt.exps().into_iter().for_each(|&exp| f(self.direct(exp)))
        });
    }

    /// The type and the bits of each use of a constant that can become a parameter.
    pub fn constants(&self) -> Vec<(Ty, u64)> {
        let mut constants = Vec::new();
        self.for_operands(|operand| {
            if let Operand::Free(ty, bits) = operand {
                constants.push((ty, bits));
            }
        });
        constants
    }

    /// The program, as a function in the kernel that is being built. This declares `P`. It takes an
    /// expression for each of its constants from `constants`.
    pub fn bind<A: Value, P: Params, R: Value>(
        self: Rc<Self>,
        constants: &mut dyn Iterator<Item = ExpId>,
    ) -> impl Fn(DynPull<A>) -> DynPush<Block, R> + use<A, P, R> {
        let (first_array, first_scalar) = builder::with(|builder| {
            (builder.program.arrays.len() as u32, builder.program.signature.scalars.len())
        });
        P::declare();
        let scalars = builder::with(|builder| builder.program.signature.scalars[first_scalar..].to_vec());
        let constants: Vec<_> = constants.take(self.constants().len()).collect();
        move |part| {
            let (routine, constants) = (self.clone(), constants.clone().into_iter());
            let own = self.program.signature.scalars.iter().map(|own| own.exp());
            let mut exps: FxHashMap<_, _> = own.zip(scalars.iter().map(|scalar| scalar.exp())).collect();
            exps.insert(self.part_len, part.len().id());
            let len = self.result_len.map_or(part.len(), Exp::from);
            Push::trusted(len.extent(), move |_, out: Writer<R>| {
                let arrays = routine.program.arrays.iter().map(|array| match array.storage {
                    // The result of an outline has no fields, and is not copied.
                    _ if array.fields.is_empty() => PART,
                    Storage::Param(number) => ArrayId(first_array + (number as u32).saturating_sub(STAND_INS)),
                    team => builder::with(|builder| builder.array(team, array.fields.clone(), array.line)),
                });
                let write = |index, values: &[ExpId]| {
                    let value = from_fields(|field, _| values[field]);
                    out.send(&mut Thread::new(), Exp::from_id(index), value, routine.program.line);
                };
                let (arrays, vars, covers) = (arrays.collect(), FxHashMap::default(), FxHashMap::default());
                Copier {
                    routine: &routine,
                    constants,
                    exps,
                    vars,
                    arrays,
                    covers,
                    expanded: FxHashMap::default(),
                    write: &write,
                }
                .run(&|index| ids(part.get(Exp::from_id(index))));
            })
        }
    }
}

fn requirements(program: &Program) -> impl Iterator<Item = ExpId> {
    program.signature.requirements.iter().flat_map(Condition::exps)
}

fn used_nodes(program: &Program, outlines: &[Outline]) -> Vec<(ExpId, bool)> {
    let exps = &program.exps;
    let (mut roots, mut deciding) = (Vec::from_iter(requirements(program)), Vec::new());
    outlines.iter().for_each(|outline| roots.extend(&outline.saved.values));
    let mut is_static = vec![false; exps.count()];
    tree::visit(&program.body, &mut |stmt| {
        roots.extend(stmt.exps().into_iter().copied().chain(stmt.binds().iter().map(|var| var.exp())));
        match stmt {
            Stmt::ForAll { item: counter, .. }
            | Stmt::For { counter, .. }
            | Stmt::Distribute { part: counter, .. } => is_static[counter.exp().index()] = true,
            Stmt::If { condition: exp, .. } | Stmt::Claim { index: exp, .. } => deciding.push(*exp),
            _ => deciding.extend(stmt.place().map(|place| place.index)),
        }
    });
    let (is_used, is_deciding) = (exps.needed(roots), exps.needed(deciding));
    let mut used: Vec<_> = exps.handles().filter(|exp| is_used[exp.index()]).collect();
    for &exp in &used {
        is_static[exp.index()] |= match exps.node(exp) {
            Node::Var(_) | Node::Read { .. } => false,
            node => node.operands().iter().all(|operand| is_static[operand.index()]),
        };
    }
    used.retain(|&exp| exps.as_const(exp).is_none());
    used.into_iter().map(|exp| (exp, is_static[exp.index()] && is_deciding[exp.index()])).collect()
}

impl Hash for Routine {
    /// A handle depends on which constants happen to be equal, so nodes are numbered afresh.
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Program { exps, arrays, faults, signature, body, .. } = &self.program;
        let mut numbers = vec![0; exps.count()];
        (self.result_len, self.nodes.len(), arrays.len(), self.outlines.len()).hash(state);
        hash_faults(faults, state);
        for outline in &self.outlines {
            let place = self.nodes.partition_point(|node| node.0.index() < outline.earlier_exps);
            (outline.array, outline.function, place, &outline.saved.numbers).hash(state);
        }
        for (number, &(exp, _)) in self.nodes.iter().enumerate() {
            numbers[exp.index()] = number;
            match exps.node(exp) {
                Node::Var(_) => (true, exps.ty(exp), exps.range(exp).max).hash(state),
                node => (false, node.map(|_| ExpId::FALSE)).hash(state),
            }
        }
        let inputs = signature.scalars.iter().map(|scalar| scalar.exp()).chain([self.part_len]);
        inputs.for_each(|input| self.nodes.binary_search_by_key(&input, |node| node.0).ok().hash(state));
        arrays.iter().for_each(|array| (array.storage, &array.fields).hash(state));
        Vec::from_iter(signature.requirements.iter().map(|condition| condition.fault)).hash(state);
        self.for_operands(|operand| match operand {
            Operand::Node(exp) => (numbers[exp.index()] * 4).hash(state),
            Operand::Fixed(ty, bits) => (1 + 4 * ty as usize, bits).hash(state),
            Operand::Free(ty, _) => (2 + 4 * ty as usize).hash(state),
        });
        tree::visit(body, &mut |stmt| {
            (std::mem::discriminant(stmt), stmt.place().map(|place| (place.array, place.line))).hash(state);
            stmt.bodies().iter().for_each(|body| body.len().hash(state));
            stmt.binds().iter().for_each(|var| numbers[var.exp().index()].hash(state));
            match stmt {
                Stmt::Allocate(array) | Stmt::Sync(array) => array.hash(state),
                Stmt::ForAll { count, .. } => count.hash(state),
                Stmt::Assign(var, _) | Stmt::Get { from: var, .. } => numbers[var.exp().index()].hash(state),
                Stmt::Atomic { op, .. } => op.hash(state),
                Stmt::Assert(condition) => condition.fault.hash(state),
                Stmt::Print { texts, .. } => texts.hash(state),
                Stmt::Cover { id, len, .. } => (id, len).hash(state),
                Stmt::Claim { cover, .. } => cover.hash(state),
                Stmt::Distribute { .. } | Stmt::For { .. } | Stmt::Loop { .. } | Stmt::Break => {}
                Stmt::If { .. } | Stmt::Declare(..) | Stmt::Write { .. } | Stmt::Load { .. } => {}
            }
        });
    }
}

/// Copies a routine into the kernel that is being built. Each table takes its handles to the kernel's.
struct Copier<'r> {
    routine: &'r Routine,
    constants: std::vec::IntoIter<ExpId>,
    exps: FxHashMap<ExpId, ExpId>,
    vars: FxHashMap<Var, Var>,
    arrays: Vec<ArrayId>,
    covers: FxHashMap<CoverId, CoverId>,
    /// The statements and the result of each outline.
    expanded: FxHashMap<ArrayId, (Vec<Stmt>, Reader)>,
    write: &'r dyn Fn(ExpId, &[ExpId]),
}

impl Copier<'_> {
    fn run(mut self, read: &dyn Fn(ExpId) -> Fields) {
        let program = &self.routine.program;
        for step in self.routine.steps() {
            let (exp, is_fixed) = match step {
                Step::Node(exp, is_fixed) => (exp, is_fixed),
                Step::Outline(outline) => {
                    let values =
                        outline.saved.values.iter().map(|&exp| self.copy(self.routine.operand(exp, false)));
                    let expanded = outline.expand(values.collect(), program.array(outline.array).line);
                    self.expanded.insert(outline.array, expanded);
                    continue;
                }
            };
            let mut node = program.exps.node(exp).map(|exp| self.copy(self.routine.operand(exp, is_fixed)));
            match &mut node {
                Node::Var(_) if self.exps.contains_key(&exp) => continue,
                Node::Var(var) => {
                    let new = builder::exps(|exps| exps.var_in(program.exps.ty(exp), program.exps.range(exp)));
                    self.vars.insert(std::mem::replace(var, new), new);
                    self.exps.insert(exp, new.exp());
                    continue;
                }
                Node::Read { array, field, index, .. }
                    if *array == PART || self.expanded.contains_key(array) =>
                {
                    let read = self.expanded.get(array).map_or(read, |(_, result)| result);
                    self.exps.insert(exp, read(*index)[*field as usize]);
                    continue;
                }
                Node::Read { array, .. } => *array = self.arrays[array.0 as usize],
                Node::Check { condition, .. } => adopt(condition, &program.faults),
                _ => {}
            }
            self.exps.insert(exp, builder::exps(|exps| exps.add(node)));
        }
        for mut requirement in program.signature.requirements.iter().copied() {
            requirement.exps_mut().into_iter().for_each(|exp| *exp = self.copy(self.routine.direct(*exp)));
            adopt(&mut requirement, &program.faults);
            builder::with(|builder| builder.program.signature.requirements.push(requirement));
        }
        self.statements(program.body.clone());
    }

    fn copy(&mut self, operand: Operand) -> ExpId {
        match operand {
            Operand::Node(exp) => self.exps[&exp],
            Operand::Fixed(ty, bits) => builder::exps(|exps| exps.constant(ty, bits)),
            Operand::Free(..) => self.constants.next().expect("each constant is bound"),
        }
    }

    fn statements(&mut self, stmts: Vec<Stmt>) {
        for mut stmt in stmts {
            stmt.exps_mut().into_iter().for_each(|exp| *exp = self.copy(self.routine.direct(*exp)));
            let var = |var: &mut Var| *var = self.vars[var];
            let array = |array: &mut ArrayId| *array = self.arrays[array.0 as usize];
            match &mut stmt {
                Stmt::Write { to, values } if to.array == RESULT => {
                    let write = || (self.write)(to.index, values);
                    builder::within(|context| context.level = tree::Level::Thread, write);
                    continue;
                }
                Stmt::Sync(id) if self.expanded.contains_key(id) => {
                    self.expanded[id].0.iter().cloned().for_each(builder::emit);
                    continue;
                }
                Stmt::Write { to, .. } => array(&mut to.array),
                Stmt::Allocate(id) | Stmt::Sync(id) => array(id),
                Stmt::ForAll { item: bound, .. }
                | Stmt::Distribute { part: bound, .. }
                | Stmt::For { counter: bound, .. }
                | Stmt::Declare(bound, _)
                | Stmt::Assign(bound, _) => var(bound),
                Stmt::Get { into, from } => [into, from].into_iter().for_each(var),
                Stmt::Load { into, from } => {
                    into.iter_mut().for_each(var);
                    array(&mut from.array);
                }
                Stmt::Atomic { old, at, .. } => {
                    var(old);
                    array(&mut at.array);
                }
                Stmt::Assert(condition) => adopt(condition, &self.routine.program.faults),
                Stmt::Cover { id, .. } | Stmt::Claim { cover: id, .. } => {
                    *id = *self.covers.entry(*id).or_insert_with(|| builder::with(|builder| builder.cover()));
                }
                Stmt::Loop { .. } | Stmt::Break | Stmt::If { .. } | Stmt::Print { .. } => {}
            }
            for body in stmt.bodies_mut() {
                *body = builder::capture(|| self.statements(std::mem::take(body))).0;
            }
            builder::emit(stmt);
        }
    }
}
