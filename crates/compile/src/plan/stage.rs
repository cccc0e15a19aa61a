//! A stage, and what its index tables say. None of this depends on the team's width or on layouts.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use obsidian_ir::tree::{self, ArrayId, Level, Program, Stmt, Storage};
use obsidian_ir::{BinOp, ExpId, Exps, Node, Ty, Var};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::survey::MAX_SLOTS;
use super::{ABSENT, BANK_BYTES};
use crate::analysis::{Domain, MadeOf, Statics, Tables, taken};

/// What a loop in a thread's program counts as, in operations.
const LOOP_OPS: usize = 200;
/// The most statements, expressions and bytes of its own arrays that unrolling gives one thread.
const MAX_UNROLLED: usize = 1 << 14;

/// A `ForAll`; or the expressions of a team's statement, which every thread evaluates as item 0.
pub(crate) struct Stage<'a> {
    pub(crate) level: Level,
    pub(crate) item: Option<Var>,
    pub(crate) count: usize,
    pub(crate) body: &'a [Stmt],
    /// `None` if the stage is a loop over its items, and reads only memory.
    pub(crate) tabled: Option<Tabled<'a>>,
    /// The team's arrays that it reads at indices with no table.
    pub(crate) reads_anywhere: Vec<ArrayId>,
}

/// An access at `base + start + elements[item]`, where `base` is the same for all items. For a
/// team's array, `base` and `start` are zero.
#[derive(Clone)]
pub(crate) struct Site {
    pub(crate) array: ArrayId,
    pub(crate) index: ExpId,
    pub(crate) base: ExpId,
    pub(crate) start: i64,
    /// `ABSENT` for the items that do not take the access.
    pub(crate) elements: Rc<[u32]>,
    /// The `Read` of each field that is used.
    pub(crate) reads: Vec<ExpId>,
}

/// A write to an array that is not mutable, whose index and guard have tables.
pub(crate) struct Write<'a> {
    pub(crate) stmt: &'a Stmt,
    pub(crate) site: Site,
    pub(crate) needs: Needs,
}

/// The work behind some expressions.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Needs {
    /// Indices into [`Tabled::sites`], in order.
    pub(crate) sites: Vec<usize>,
    pub(crate) ops: usize,
}

/// For full tiles: `base + low ..= base + high` all lie below `limit`.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) base: ExpId,
    pub(crate) limit: ExpId,
    pub(crate) low: i64,
    pub(crate) high: i64,
}

pub(crate) struct Tabled<'a> {
    pub(crate) item: Option<Var>,
    pub(crate) statics: RefCell<Statics>,
    pub(crate) tables: RefCell<Tables>,
    /// Reads of inputs, and of the arrays of this stage's own level.
    pub(crate) sites: Vec<Site>,
    pub(crate) writes: Vec<Write<'a>>,
    /// Accesses to mutable arrays in global memory. They are only priced, since they cannot move.
    pub(crate) in_place: Vec<Site>,
    /// What all the statements need together, and what those other than `writes` do.
    pub(crate) all: Needs,
    pub(crate) common: Needs,
    /// While these hold, so do the `full_tile` comparisons, and every site is in range.
    pub(crate) spans: Vec<Span>,
    pub(crate) full_tile: Vec<ExpId>,
    /// The static conditions of selects: 0 or 1 for each item that takes one.
    pub(crate) choices: Vec<Rc<[u32]>>,
    pub(crate) has_loops: bool,
}

impl Tabled<'_> {
    /// The sites that it reads, then those that it writes.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter().chain(self.writes.iter().map(|write| &write.site))
    }
}

/// A statement of a thread, and the condition under which it runs.
struct Guarded<'a> {
    stmt: &'a Stmt,
    guard: ExpId,
    in_loop: bool,
}

fn flatten<'a>(exps: &mut Exps, stmts: &'a [Stmt], guard: ExpId, in_loop: bool, found: &mut Vec<Guarded<'a>>) {
    for stmt in stmts {
        found.push(Guarded { stmt, guard, in_loop });
        if let Stmt::If { condition, then, otherwise } = stmt {
            for (condition, body) in [(*condition, then), (exps.not(*condition), otherwise)] {
                let guard = exps.and(guard, condition);
                flatten(exps, body, guard, in_loop, found);
            }
        } else {
            stmt.bodies().into_iter().for_each(|body| flatten(exps, body, guard, true, found));
        }
    }
}

/// What a copy of a thread's statement counts towards [`MAX_UNROLLED`].
fn size(program: &Program, stmt: &Stmt) -> usize {
    let Stmt::Allocate(array) = stmt else { return 1 };
    let tree::Array { storage: Storage::Team { len, .. }, fields, .. } = program.array(*array) else {
        return 1;
    };
    len.saturating_mul(fields.iter().map(|ty| ty.size()).sum())
}

impl<'a> Stage<'a> {
    /// Surveys a statement of a team. A `ForAll` that is too much for `threads` to unroll gets no tables.
    pub(crate) fn new(
        program: &Program,
        exps: &mut Exps,
        stmt: &'a Stmt,
        level: Level,
        threads: usize,
    ) -> Self {
        let mut stmts = Vec::new();
        let (item, count, body) = match stmt {
            Stmt::ForAll { item, count, body } => (Some(*item), *count, body.as_slice()),
            _ => (None, 1, [].as_slice()),
        };
        match item {
            Some(_) => flatten(exps, body, ExpId::TRUE, false, &mut stmts),
            None => stmts.push(Guarded { stmt, guard: ExpId::TRUE, in_loop: false }),
        }
        let parts = exps.reachable(stmts.iter().flat_map(|guarded| guarded.stmt.exps()).copied(), |_| false);
        let size =
            stmts.iter().map(|guarded| size(program, guarded.stmt)).fold(parts.len(), usize::saturating_add);
        let slots = (MAX_UNROLLED / size.max(1)).clamp(1, MAX_SLOTS);
        let tabled = (count <= threads * slots)
            .then(|| Surveyor::new(program, level, item, count, body).survey(exps, &stmts));
        let in_sites: FxHashSet<_> =
            tabled.iter().flat_map(|tabled| &tabled.sites).flat_map(|site| &site.reads).collect();
        let reads_anywhere = parts
            .into_iter()
            .filter(|part| !in_sites.contains(part))
            .filter_map(|part| if let Node::Read { array, .. } = exps.node(part) { Some(array) } else { None })
            .collect();
        Self { level, item, count, body, tabled, reads_anywhere }
    }

    /// The inputs and computed arrays that it reads, some of them more than once.
    pub(crate) fn arrays_read(&self) -> impl Iterator<Item = ArrayId> {
        let sites = self.tabled.iter().flat_map(|tabled| &tabled.sites);
        sites.map(|site| site.array).chain(self.reads_anywhere.iter().copied())
    }
}

struct Surveyor<'p> {
    program: &'p Program,
    level: Level,
    item: Option<Var>,
    statics: Statics,
    tables: Tables,
    /// The variables that differ between items.
    own: FxHashSet<Var>,
    uniform: MadeOf,
    unread: MadeOf,
    spans: IndexMap<(ExpId, ExpId), Span, FxBuildHasher>,
    site_of_read: FxHashMap<ExpId, usize>,
}

impl<'p> Surveyor<'p> {
    fn new(program: &'p Program, level: Level, item: Option<Var>, count: usize, body: &[Stmt]) -> Self {
        let mut statics = Statics::default();
        item.into_iter().for_each(|item| statics.add_counter(item));
        let tables = Tables::new(&Domain(item.map(|item| (item, count)).into_iter().collect()), 0..count);
        let mut own = FxHashSet::from_iter(item);
        tree::visit(body, &mut |stmt| own.extend(stmt.binds()));
        Self {
            program,
            level,
            item,
            statics,
            tables,
            own,
            uniform: MadeOf::default(),
            unread: MadeOf::default(),
            spans: IndexMap::default(),
            site_of_read: FxHashMap::default(),
        }
    }

    fn survey<'a>(mut self, exps: &mut Exps, stmts: &[Guarded<'a>]) -> Tabled<'a> {
        let roots =
            stmts.iter().flat_map(|guarded| guarded.stmt.exps().into_iter().map(|&exp| (exp, guarded.guard)));
        let mut reads: IndexMap<_, (ExpId, Vec<ExpId>), FxBuildHasher> = IndexMap::default();
        let (mut full_tile, mut choices) = (Vec::new(), Vec::new());
        for (exp, taken) in taken(exps, roots, |exps, exp| !self.statics.is_static(exps, exp)) {
            match exps.node(exp) {
                Node::Read { array, index, .. } => {
                    let (any_taken, fields) = reads.entry((array, index)).or_insert((ExpId::FALSE, Vec::new()));
                    *any_taken = exps.or(*any_taken, taken);
                    fields.push(exp);
                }
                Node::Binary(BinOp::Lt, index, limit)
                    if exps.ty(index) == Ty::U64 && self.is_uniform(exps, limit) =>
                {
                    // A comparison that is the same for all items is no edge of a tile. Nor is one that no
                    // tile could pass whole.
                    let most = exps.range(limit).max;
                    if !self.is_uniform(exps, index)
                        && let Some((base, start, offsets)) = self.offsets(exps, index, taken)
                        && offsets.iter().all(|&offset| offset == ABSENT || u64::from(offset) < most)
                    {
                        self.add_span(base, limit, start, &offsets);
                        full_tile.push(exp);
                    }
                }
                Node::Select(condition, ..) if self.statics.is_static(exps, condition) => {
                    let choice = exps.cast(Ty::U64, condition);
                    choices.extend(self.offsets(exps, choice, taken).map(|(.., sides)| sides));
                }
                _ => {}
            }
        }
        let mut sites = Vec::new();
        for ((array, index), (taken, reads)) in reads {
            let Some(site) = self.site(exps, array, index, taken) else { continue };
            if let Storage::Param(param) = self.program.array(array).storage {
                self.add_span(site.base, self.program.signature.arrays[param].len, site.start, &site.elements);
            }
            self.site_of_read.extend(reads.iter().map(|&read| (read, sites.len())));
            sites.push(Site { reads, ..site });
        }
        let (mut writes, mut others) = (Vec::new(), Vec::new());
        for guarded in stmts {
            match self.write_site(exps, guarded) {
                Some(site) => {
                    writes.push(Write { stmt: guarded.stmt, site, needs: self.needs(exps, &[guarded]) })
                }
                None => others.push(guarded),
            }
        }
        let in_place = others.iter().filter_map(|guarded| self.mutable_site(exps, guarded)).collect();
        Tabled {
            item: self.item,
            in_place,
            all: self.needs(exps, &stmts.iter().collect::<Vec<_>>()),
            common: self.needs(exps, &others),
            has_loops: stmts.iter().any(|guarded| guarded.in_loop),
            statics: self.statics.into(),
            tables: self.tables.into(),
            spans: self.spans.into_values().collect(),
            sites,
            writes,
            full_tile,
            choices,
        }
    }

    /// Whether the expression is the same for all items, and reads nothing but inputs.
    fn is_uniform(&mut self, exps: &Exps, exp: ExpId) -> bool {
        self.uniform.only(exps, exp, |node| match node {
            Node::Var(var) => !self.own.contains(&var),
            Node::Read { array, .. } => matches!(self.program.array(array).storage, Storage::Param(_)),
            _ => true,
        })
    }

    /// An index as a uniform base, a least offset, and each item's distance from that.
    fn offsets(&mut self, exps: &mut Exps, index: ExpId, taken: ExpId) -> Option<(ExpId, i64, Rc<[u32]>)> {
        let (base, offset) = self.statics.split(exps, index);
        if !self.is_uniform(exps, base) {
            return None;
        }
        let possibly = self.statics.bounds(exps, taken).possibly;
        let (offsets, taken) = (self.tables.of(exps, offset)?, self.tables.of(exps, possibly)?);
        let offsets =
            || offsets.iter().zip(&*taken).map(|(&offset, &taken)| (taken != 0).then_some(offset as i64));
        let (low, high) = (offsets().flatten().min().unwrap_or(0), offsets().flatten().max().unwrap_or(0));
        let distances = offsets().map(|offset| offset.map_or(ABSENT, |offset| offset.wrapping_sub(low) as u32));
        (high.abs_diff(low) < 1 << 30).then(|| (base, low, distances.collect()))
    }

    fn add_span(&mut self, base: ExpId, limit: ExpId, low: i64, offsets: &[u32]) {
        if let Some(&most) = offsets.iter().filter(|&&offset| offset != ABSENT).max() {
            let high = low + i64::from(most);
            let span = self.spans.entry((base, limit)).or_insert(Span { base, limit, low, high });
            (span.low, span.high) = (span.low.min(low), span.high.max(high));
        }
    }

    fn site(&mut self, exps: &mut Exps, array: ArrayId, index: ExpId, taken: ExpId) -> Option<Site> {
        let len = match self.program.array(array).storage {
            Storage::Param(_) => None,
            Storage::Team { level, len, .. } if level == self.level && len < 1 << 30 => Some(len as i64),
            Storage::Team { .. } => return None,
        };
        let (base, start, elements) = self.offsets(exps, index, taken)?;
        let site = Site { array, index, base, start, elements, reads: Vec::new() };
        let Some(len) = len else { return Some(site) };
        // A read out of range is either not taken, or fails the launch. Any value will do.
        let element = |&offset: &u32| {
            Some(start + i64::from(offset)).filter(|element| offset != ABSENT && (0..len).contains(element))
        };
        let elements =
            site.elements.iter().map(|offset| element(offset).map_or(ABSENT, |element| element as u32));
        (exps.as_const(base) == Some(0)).then(|| Site {
            start: 0,
            elements: elements.collect(),
            ..site.clone()
        })
    }

    fn write_site(&mut self, exps: &mut Exps, guarded: &Guarded) -> Option<Site> {
        let Stmt::Write { to, .. } = guarded.stmt else { return None };
        let is_output = matches!(self.program.array(to.array).storage, Storage::Param(_));
        let is_certain = !guarded.in_loop && self.statics.is_static(exps, guarded.guard);
        (!self.program.is_mutable(to.array) && (is_output || is_certain))
            .then(|| self.site(exps, to.array, to.index, guarded.guard))?
    }

    fn mutable_site(&mut self, exps: &mut Exps, guarded: &Guarded) -> Option<Site> {
        let place = guarded.stmt.place().filter(|place| self.program.is_mutable(place.array))?;
        matches!(self.program.array(place.array).storage, Storage::Param(_))
            .then(|| self.site(exps, place.array, place.index, guarded.guard))?
    }

    fn needs(&mut self, exps: &Exps, stmts: &[&Guarded]) -> Needs {
        let roots = stmts.iter().flat_map(|guarded| guarded.stmt.exps()).copied();
        let parts = exps.reachable(roots, |exp| self.statics.is_static(exps, exp));
        let mut is_data = |exp| !self.unread.only(exps, exp, |node| !matches!(node, Node::Read { .. }));
        // Static selects are priced for each pass. Arithmetic on indices mostly folds into addresses.
        let work = |&part: &ExpId| match exps.node(part) {
            Node::Const(..) | Node::Var(_) | Node::Read { .. } => 0,
            Node::Select(condition, ..) => {
                usize::from(is_data(condition)) * exps.ty(part).size().div_ceil(BANK_BYTES)
            }
            Node::Binary(_, operand, _) if exps.ty(operand) == Ty::U64 => 2 * usize::from(is_data(part)),
            _ => 1,
        };
        let ops: usize = parts.iter().map(work).sum();
        let loops =
            stmts.iter().filter(|guarded| matches!(guarded.stmt, Stmt::For { .. } | Stmt::Loop { .. })).count();
        Needs {
            sites: parts
                .iter()
                .filter_map(|part| self.site_of_read.get(part))
                .copied()
                .sorted()
                .dedup()
                .collect(),
            ops: ops + loops * LOOP_OPS,
        }
    }
}
