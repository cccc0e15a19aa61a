//! Proves that workers which run at once never meet at an element of a mutable array, unless all
//! of them only load it or all use atomics.
//!
//! Within one parallel statement, every index must be one common base plus a static offset. With a
//! static number of workers the offsets are evaluated. Otherwise the base must give each worker a
//! window of its own, which the offsets stay inside.

use std::collections::BTreeMap;

use obsidian_ir::tree::{self, ArrayId, Program, Stmt, Storage};
use obsidian_ir::{Error, ExpId, Exps, Node, Result, SourceLine, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Path, counter};
use crate::analysis::{Domain, MadeOf, Statics, sum, terms};

/// The widest window. No launch has workers enough to wrap such windows around 64 bits.
const MAX_WINDOW: u64 = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load,
    Store,
    Atomic,
}

impl Kind {
    fn races_with(self, other: Self) -> bool {
        self != other || self == Kind::Store
    }
}

#[derive(Clone)]
struct Access {
    kind: Kind,
    index: ExpId,
    path: Path,
    line: SourceLine,
}

pub(super) fn run(program: &mut Program, statics: &mut Statics) -> Result<()> {
    let is_param = |array: &ArrayId| matches!(program.arrays[array.0 as usize].storage, Storage::Param(_));
    let mut by_grid: FxHashMap<ArrayId, Vec<Kind>> = FxHashMap::default();
    let mut launched = FxHashSet::default();
    Path::start().walk(&mut program.exps, &program.body, &mut |exps, stmt, path| {
        let (Stmt::ForAll { item: worker, body, .. } | Stmt::Distribute { part: worker, body, .. }) = stmt
        else {
            return Ok(());
        };
        let is_grid = !launched.contains(&std::ptr::from_ref(stmt));
        if is_grid {
            tree::visit(body, &mut |inner| _ = launched.insert(std::ptr::from_ref(inner)));
        }
        for (array, accesses) in accesses(exps, body)? {
            if is_grid && is_param(&array) {
                let is_in_loop = path.repeats || !path.counters.0.is_empty();
                after_other_blocks(by_grid.entry(array).or_default(), &accesses, is_in_loop)?;
            }
            if accesses.iter().any(|access| access.kind.races_with(accesses[0].kind)) {
                let workers =
                    Workers { var: *worker, count: counter(exps, stmt), enclosing: &path.counters, body };
                workers.prove_apart(exps, statics, &accesses)?;
            }
        }
        Ok(())
    })
}

/// The accesses in `body` that need proof, to arrays that are declared outside it.
fn accesses(exps: &mut Exps, body: &[Stmt]) -> Result<BTreeMap<ArrayId, Vec<Access>>> {
    let (mut found, mut own) = (BTreeMap::<_, Vec<_>>::new(), FxHashSet::default());
    Path::start().walk(exps, body, &mut |_, stmt, path| {
        let kind = match stmt {
            Stmt::Allocate(array) => {
                own.insert(*array);
                return Ok(());
            }
            Stmt::Load { .. } => Kind::Load,
            Stmt::Atomic { .. } => Kind::Atomic,
            _ => Kind::Store,
        };
        if let Some(tree::Place { array, index, line: Some(line) }) = stmt.place()
            && !own.contains(&array)
        {
            found.entry(array).or_default().push(Access { kind, index, path: path.clone(), line });
        }
        Ok(())
    })?;
    Ok(found)
}

/// The grid has no barrier, so its statements all run at once.
fn after_other_blocks(earlier: &mut Vec<Kind>, accesses: &[Access], is_in_loop: bool) -> Result<()> {
    let kinds = accesses.iter().map(|access| access.kind);
    if is_in_loop {
        earlier.extend(kinds.clone());
    }
    if let Some(access) = accesses.iter().find(|access| earlier.iter().any(|kind| kind.races_with(access.kind)))
    {
        return Err(Error::build(
            access.line,
            "other blocks may still be using this array: the grid has no barrier",
        )
        .help("do both steps inside one `distribute`, or in two kernels"));
    }
    earlier.extend(kinds);
    Ok(())
}

struct Workers<'a> {
    var: Var,
    count: Option<(Var, usize)>,
    enclosing: &'a Domain,
    body: &'a [Stmt],
}

/// An index, as `base + window * worker + offset`.
struct Split {
    base: ExpId,
    window: u64,
    offset: ExpId,
    possibly: ExpId,
}

impl Workers<'_> {
    fn prove_apart(&self, exps: &mut Exps, statics: &mut Statics, accesses: &[Access]) -> Result<()> {
        let unproved = |access: &Access| {
            Error::build(access.line, "cannot prove that no other thread uses this element at the same time").help(
                "index by the worker's own position, use atomics throughout, or load in one step and store in the next",
            )
        };
        let splits: Vec<_> = accesses.iter().map(|access| self.split(exps, statics, access)).collect();
        let first = &splits[0];
        let mut varies = self.varies();
        for (access, split) in accesses.iter().zip(&splits) {
            if (split.base, split.window) != (first.base, first.window) || varies(exps, split.base) {
                return Err(unproved(access));
            }
        }
        let trips =
            self.enclosing.used_by(exps, splits.iter().flat_map(|split| [split.offset, split.possibly]));
        let workers = Domain(self.count.into_iter().collect());
        let window = (first.window as i64).unsigned_abs();
        let mut users: FxHashMap<(usize, u64), Vec<(usize, &Access)>> = FxHashMap::default();
        let mut spans: FxHashMap<usize, (i64, i64)> = FxHashMap::default();
        for (access, split) in accesses.iter().zip(&splits) {
            let steps = access.path.counters.used_by(exps, [split.offset, split.possibly]);
            let (per_worker, per_trip) = (steps.points(), workers.then(&steps).points());
            let verdict = trips.then(&workers).then(&steps).scan(
                exps,
                [split.possibly, split.offset],
                |point, [runs, offset]| {
                    let (trip, worker) = (point / per_trip, point % per_trip / per_worker);
                    if runs == 0 {
                        return Ok(());
                    }
                    if self.count.is_none() {
                        let (low, high) = spans.entry(trip).or_insert((offset as i64, offset as i64));
                        (*low, *high) = ((*low).min(offset as i64), (*high).max(offset as i64));
                        return if high.abs_diff(*low) < window && window <= MAX_WINDOW {
                            Ok(())
                        } else {
                            Err(unproved(access))
                        };
                    }
                    let earlier = users.entry((trip, offset)).or_default();
                    if let Some(&(other, _)) =
                        earlier.iter().find(|(other, by)| *other != worker && by.kind.races_with(access.kind))
                    {
                        return Err(collision(
                            access.line,
                            [other, worker],
                            exps.as_const(first.base).map(|_| offset),
                        ));
                    }
                    // Two workers of each kind are enough to differ from any third.
                    let alike = earlier.iter().filter(|(_, by)| by.kind == access.kind);
                    if alike.clone().count() < 2 && alike.into_iter().all(|&(other, _)| other != worker) {
                        earlier.push((worker, access));
                    }
                    Ok(())
                },
            );
            verdict.ok_or_else(|| unproved(access))??;
        }
        Ok(())
    }

    fn split(&self, exps: &mut Exps, statics: &mut Statics, access: &Access) -> Split {
        let (base, offset) = statics.split(exps, access.index);
        let (own, others): (Vec<_>, Vec<_>) =
            terms(exps, base, |_| false).into_iter().partition(|&(term, _)| term == self.var.exp());
        let (base, window) = (sum(exps, others), own.first().map_or(0, |&(_, factor)| factor));
        Split { base, window, offset, possibly: statics.bounds(exps, access.path.guard).possibly }
    }

    /// A test for expressions that can differ between workers, or between a worker's steps.
    fn varies(&self) -> impl FnMut(&Exps, ExpId) -> bool {
        let (mut vars, mut arrays) = (FxHashSet::from_iter([self.var]), FxHashSet::default());
        tree::visit(self.body, &mut |stmt| {
            vars.extend(stmt.binds());
            if let Stmt::Allocate(array) = stmt {
                arrays.insert(*array);
            }
        });
        let mut made_of = MadeOf::default();
        move |exps, exp| {
            !made_of.only(exps, exp, |node| match node {
                Node::Var(var) => !vars.contains(&var),
                Node::Read { array, .. } => !arrays.contains(&array),
                _ => true,
            })
        }
    }
}

fn collision(line: SourceLine, [first, second]: [usize; 2], element: Option<u64>) -> Error {
    let element = element.map_or("the same element".into(), |element| format!("element {element}"));
    Error::build(line, format!("steps {first} and {second} run at the same time, and race for {element}"))
        .help("use atomics throughout, or read a `snapshot` of the array and store to the array itself")
}
