//! Proves that workers which run at once never meet at an element of a mutable array, unless all
//! of them only load it or all use atomics.
//!
//! Within one parallel statement, every index must be one common base plus a static offset. Either
//! the base gives each worker a window of its own, which the offsets stay inside; or the number of
//! workers is static, and the offsets are evaluated for each. A lone worker needs no proof.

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
    const ALL: [Self; 3] = [Self::Load, Self::Store, Self::Atomic];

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

impl Split {
    fn roots(&self) -> [ExpId; 2] {
        [self.possibly, self.offset]
    }
}

impl Workers<'_> {
    fn prove_apart(&self, exps: &mut Exps, statics: &mut Statics, accesses: &[Access]) -> Result<()> {
        // Windows come first, since their cost does not grow with the number of workers.
        let by_windows = self.by_windows(exps, accesses);
        match self.count {
            Some(count) if by_windows.is_err() => match self.is_alone(exps, statics, accesses, count) {
                true => Ok(()),
                false => self.by_elements(exps, statics, accesses, count),
            },
            _ => by_windows,
        }
    }

    fn by_windows(&self, exps: &mut Exps, accesses: &[Access]) -> Result<()> {
        // Only the counters within a worker are static here. The others stay in the base.
        let mut statics = Statics::default();
        let counters = accesses.iter().flat_map(|access| &access.path.counters.0);
        counters.for_each(|&(counter, _)| statics.add_counter(counter));
        let splits = self.splits(exps, &mut statics, accesses)?;
        let window = Some((splits[0].window as i64).unsigned_abs()).filter(|&window| window <= MAX_WINDOW);
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for (access, split) in accesses.iter().zip(&splits) {
            let steps = statics.used(exps, &access.path.counters, split.roots());
            let verdict = steps.scan(exps, split.roots(), |_, [runs, offset]| {
                if runs == 0 {
                    return Ok(());
                }
                (low, high) = (low.min(offset as i64), high.max(offset as i64));
                if Some(high.abs_diff(low)) < window { Ok(()) } else { Err(unproved(access)) }
            });
            verdict.ok_or_else(|| unproved(access))??;
        }
        Ok(())
    }

    /// Whether the guards let only one worker make any of the accesses.
    fn is_alone(
        &self,
        exps: &mut Exps,
        statics: &mut Statics,
        accesses: &[Access],
        count: (Var, usize),
    ) -> bool {
        let mut only = None;
        accesses.iter().all(|access| {
            let possibly = statics.bounds(exps, access.path.guard).possibly;
            let others = statics.used(exps, &self.enclosing.then(&access.path.counters), [possibly]);
            let verdict = others.then(&Domain(vec![count])).scan(exps, [possibly], |point, [runs]| {
                let worker = point % count.1;
                if runs == 0 || *only.get_or_insert(worker) == worker { Ok(()) } else { Err(()) }
            });
            verdict == Some(Ok(()))
        })
    }

    fn by_elements(
        &self,
        exps: &mut Exps,
        statics: &mut Statics,
        accesses: &[Access],
        count: (Var, usize),
    ) -> Result<()> {
        let splits = self.splits(exps, statics, accesses)?;
        let trips = statics.used(exps, self.enclosing, splits.iter().flat_map(Split::roots));
        // The worker stays in the base if its count became static only when a check was erased.
        if splits[0].window != 0 {
            return Err(unproved(&accesses[0]));
        }
        // For each element and kind of access, two workers: enough to differ from any third.
        let mut users: FxHashMap<(usize, u64), [[Option<u32>; 2]; Kind::ALL.len()]> = FxHashMap::default();
        for (access, split) in accesses.iter().zip(&splits) {
            let steps = statics.used(exps, &access.path.counters, split.roots());
            let domain = trips.then(&Domain(vec![count])).then(&steps);
            let verdict = domain.scan(exps, split.roots(), |point, [runs, offset]| {
                if runs == 0 {
                    return Ok(());
                }
                let (trip, worker) =
                    (point / steps.points() / count.1, (point / steps.points() % count.1) as u32);
                let earlier = users.entry((trip, offset)).or_default();
                let rivals = Kind::ALL.into_iter().filter(|kind| kind.races_with(access.kind));
                if let Some(other) =
                    rivals.flat_map(|kind| earlier[kind as usize]).flatten().find(|&other| other != worker)
                {
                    let element = (exps.as_const(split.base) == Some(0)).then_some(offset);
                    return Err(collision(access.line, [other, worker], element));
                }
                let [first, second] = &mut earlier[access.kind as usize];
                if *first.get_or_insert(worker) != worker {
                    *second = Some(worker);
                }
                Ok(())
            });
            verdict.ok_or_else(|| unproved(access))??;
        }
        Ok(())
    }

    /// The indices, if they have one base and window.
    fn splits(&self, exps: &mut Exps, statics: &mut Statics, accesses: &[Access]) -> Result<Vec<Split>> {
        let splits: Vec<_> = accesses.iter().map(|access| self.split(exps, statics, access)).collect();
        let mut varies = self.varies();
        for (access, split) in accesses.iter().zip(&splits) {
            if (split.base, split.window) != (splits[0].base, splits[0].window) || varies(exps, split.base) {
                return Err(unproved(access));
            }
        }
        Ok(splits)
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

fn unproved(access: &Access) -> Error {
    Error::build(access.line, "cannot prove that no other thread uses this element at the same time").help(
        "index by the worker's own position, as in `tile * 256 + i`; load in one step and store in the next; \
         or use atomics throughout, where `swap` stores at any index",
    )
}

fn collision(line: SourceLine, [first, second]: [u32; 2], element: Option<u64>) -> Error {
    let element = element.map_or("the same element".into(), |element| format!("element {element}"));
    Error::build(line, format!("steps {first} and {second} run at the same time, and race for {element}"))
        .help("use atomics throughout, or read a `snapshot` of the array and store to the array itself")
}
