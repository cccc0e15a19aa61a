//! Lowers one stage: as a loop over its items, or as the straight code of its passes.
//!
//! The passes' reads of registers come first, outside any guard, since shuffles need every lane.
//! If the stage tests for the edge of a tile, the rest is emitted twice: with no tests for a full
//! tile, and with them for the last.

use obsidian_ir::spmd;
use obsidian_ir::tree::Stmt;
use obsidian_ir::{BinOp, ExpId, Node, Ty};

use super::Lowering;
use super::scope::Known;
use super::thread::Frame;
use crate::plan::{ABSENT, Pass, Span, Stage, Tabled};

/// The fields that each pass keeps of each write, in order.
type Kept = Vec<Vec<ExpId>>;

impl Lowering<'_> {
    /// The values of the expressions of a team's statement.
    pub(super) fn uniform(&mut self, stmt: &Stmt) -> Vec<ExpId> {
        let exps: Vec<_> = stmt.exps().into_iter().copied().collect();
        if exps.is_empty() {
            return exps;
        }
        let (plan, number) = (self.plan, self.plan.survey.number(stmt));
        let tabled = plan.survey.stages[number].tabled.as_ref();
        self.barrier();
        if plan.survey.stages[number].arrays_read().next().is_some() {
            self.emit(spmd::Stmt::Comment(spmd::Heading {
                stage: number,
                text: "the whole team reads".into(),
            }));
        }
        let mark = self.scope.mark();
        if let (Some(tabled), Some(passes)) = (tabled, &plan.passes[number]) {
            let known = self.read_team_arrays(tabled, &passes[0]);
            self.scope.assume(&known);
        }
        let values = exps.into_iter().map(|exp| self.value(&mut Frame::untabled(), exp)).collect();
        self.scope.reset(mark);
        values
    }

    pub(super) fn for_all(&mut self, number: usize) {
        let plan = self.plan;
        let stage = &plan.survey.stages[number];
        self.barrier();
        self.describe(number);
        let mark = self.scope.mark();
        match (&stage.tabled, &plan.passes[number], stage.item) {
            (Some(tabled), Some(passes), _) => self.unrolled(number, stage, tabled, passes),
            (.., item) => {
                let (count, width) = (self.exps().usize(stage.count), self.team.width);
                let width = self.exps().usize(width);
                self.share_out([self.team.t, width], count, false, |this, index| {
                    item.into_iter().for_each(|item| this.scope.bind(item, index));
                    this.thread_stmts(&mut Frame::untabled(), stage.body, ExpId::TRUE);
                });
            }
        }
        self.scope.reset(mark);
    }

    fn describe(&mut self, number: usize) {
        let survey = self.plan.survey;
        let in_registers = survey.defines[number].is_some_and(|array| self.plan.layouts.contains_key(&array));
        let count = survey.stages[number].count;
        let items = if count == 1 { "1 item".into() } else { format!("{count} items") };
        let text = if in_registers { format!("{items}, into registers") } else { items };
        self.emit(spmd::Stmt::Comment(spmd::Heading { stage: number, text }));
    }

    fn unrolled(&mut self, number: usize, stage: &Stage, tabled: &Tabled, passes: &[Pass]) {
        let mut known: Vec<_> = passes.iter().map(|pass| self.read_team_arrays(tabled, pass)).collect();
        for (known, pass) in known.iter_mut().zip(passes) {
            known.extend(stage.item.map(|item| (item.exp(), self.item(&pass.items))));
        }
        let array = self.plan.survey.defines[number].filter(|array| self.plan.layouts.contains_key(array));
        let run = |this: &mut Self, is_full| this.run_passes(stage, tabled, passes, &known, array, is_full);
        let is_full = if tabled.has_loops { ExpId::FALSE } else { self.is_full(&tabled.spans) };
        let kept = match self.exps().as_const(is_full) {
            Some(always) => run(self, always != 0),
            None => {
                let fields = array.map_or(&[][..], |array| &self.program.array(array).fields);
                let keeps = passes.iter().flat_map(|pass| &pass.keeps);
                let vars: Vec<Vec<_>> =
                    keeps.map(|_| fields.iter().map(|&ty| self.kernel.exps.var(ty)).collect()).collect();
                self.out.extend(vars.iter().flatten().copied().map(spmd::Stmt::Declare));
                let [then, otherwise] = [true, false].map(|is_full| {
                    self.nested(|this| {
                        let values = run(this, is_full);
                        let assignments = vars.iter().flatten().zip(values.into_iter().flatten());
                        this.out.extend(assignments.map(|(&var, value)| spmd::Stmt::Assign(var, value)));
                    })
                });
                self.emit(spmd::Stmt::If { condition: is_full, then, otherwise });
                vars.iter().map(|fields| fields.iter().map(|var| var.exp()).collect()).collect()
            }
        };
        let keeps = passes.iter().flat_map(|pass| pass.keeps.iter().map(move |&(_, slot)| (pass, slot)));
        for ((pass, slot), fields) in keeps.zip(kept) {
            array.into_iter().for_each(|array| self.fill_slot(array, slot, &pass.items, fields.clone()));
        }
    }

    /// Whether every span lies inside its limit. It is written so that nothing can wrap.
    fn is_full(&mut self, spans: &[Span]) -> ExpId {
        spans.iter().fold(ExpId::TRUE, |all, span| {
            let [base, limit] = [span.base, span.limit].map(|exp| self.value(&mut Frame::untabled(), exp));
            let exps = self.exps();
            let (first, reach) =
                (exps.with_const(BinOp::Add, base, span.low as u64), span.high.abs_diff(span.low));
            let fits = if exps.range(first).max.checked_add(reach).is_some() {
                let last = exps.with_const(BinOp::Add, first, reach);
                exps.binary(BinOp::Lt, last, limit)
            } else {
                let limit = exps.with_const(BinOp::Max, limit, reach);
                let room = exps.with_const(BinOp::Sub, limit, reach);
                exps.binary(BinOp::Lt, first, room)
            };
            exps.and(all, fits)
        })
    }

    fn run_passes(
        &mut self,
        stage: &Stage,
        tabled: &Tabled,
        passes: &[Pass],
        known: &[Known],
        array: Option<obsidian_ir::tree::ArrayId>,
        is_full: bool,
    ) -> Kept {
        // Every load is in flight before the first is used.
        let loaded: Vec<_> = passes
            .iter()
            .zip(known)
            .map(|(pass, known)| self.load_inputs(tabled, pass, known, is_full))
            .collect();
        let mut kept = Vec::new();
        for ((pass, known), loaded) in passes.iter().zip(known).zip(loaded) {
            let mark = self.scope.mark();
            self.scope.assume(known);
            self.scope.assume(&loaded);
            if is_full {
                self.scope.assume(&tabled.full_tile.iter().map(|&test| (test, ExpId::TRUE)).collect());
            }
            let has_item = self.present(&pass.items);
            let mut frame = Frame::tabled(tabled, pass, array, has_item);
            let start = self.out.len();
            self.thread_stmts(&mut frame, stage.body, has_item);
            self.out.splice(start..start, frame.declared.iter().copied().map(spmd::Stmt::Declare));
            kept.extend(pass.keeps.iter().map(|(write, _)| frame.kept[write].clone()));
            self.scope.forget_values(mark);
        }
        kept
    }

    fn load_inputs(&mut self, tabled: &Tabled, pass: &Pass, known: &Known, is_full: bool) -> Known {
        let mark = self.scope.mark();
        self.scope.assume(known);
        let mut loaded = Known::new();
        for site in pass
            .sites
            .iter()
            .map(|&site| &tabled.sites[site])
            .filter(|site| self.plan.survey.len(site.array).is_none())
        {
            let offsets = pass.look_up(&site.elements);
            // Only the threads that take the read matter to its formula.
            let takers = pass
                .items
                .iter()
                .zip(&offsets)
                .map(|(&item, &offset)| if offset == ABSENT { ABSENT } else { item });
            let takers = Pass { items: takers.collect(), ..Pass::default() };
            let inner = self.scope.mark();
            let index = self.index(&mut Frame::tabled(tabled, &takers, None, ExpId::TRUE), site.index);
            self.scope.forget_values(inner);
            let is_taken = self.present(&offsets);
            for &read in &site.reads {
                let Node::Read { field, .. } = self.exps().node(read) else { continue };
                let access = self.access(site.array, field as usize, index, is_taken, !is_full);
                loaded.push((read, self.load(access)));
            }
        }
        self.scope.forget_values(mark);
        loaded
    }

    /// The formula for the items of a pass. The plan takes only passes that have one.
    fn item(&mut self, items: &[u32]) -> ExpId {
        let formula = crate::formula::Affine::of_elements(items).expect("a pass has a formula");
        formula.exp(&mut self.kernel.exps, self.team.t, Ty::U64)
    }
}
