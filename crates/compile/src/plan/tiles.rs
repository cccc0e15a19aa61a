//! Makes a variant of the program in which each stage's stretch of an input is computed first.
//!
//! ```text
//! forall i: a[i] = min(in[base + i], in[base + (i ^ 1)])
//! forall j: tile[j] = in[base + j]; forall i: a[i] = min(tile[i], tile[i ^ 1])
//! ```
//!
//! Then the tile can be loaded in the layout that suits global memory and read in any other. The
//! plan takes whichever variant is cheaper.

use itertools::Itertools;
use obsidian_ir::tree::{self, Array, ArrayId, Level, Place, Program, Stmt, Storage};
use obsidian_ir::{BinOp, ExpId, Exps, Node};
use rustc_hash::FxHashMap;

use super::ABSENT;
use super::stage::{Site, Stage};
use super::survey::Survey;

/// Shorter stretches are served by the cache, and longer ones would crowd the registers.
const TILE_LENS: std::ops::RangeInclusive<usize> = 8..=16384;

/// `None` if no stage reads a dense stretch in another order than its own.
pub(super) fn staged(survey: &Survey, exps: &mut Exps) -> Option<Program> {
    let original = survey.program;
    let mut arrays = original.arrays.clone();
    let body = list(survey, exps, &mut arrays, &original.body);
    (arrays.len() > original.arrays.len()).then(|| Program {
        name: original.name.clone(),
        line: original.line,
        exps: Exps::default(),
        signature: original.signature.clone(),
        faults: original.faults.clone(),
        arrays,
        body,
    })
}

fn list(survey: &Survey, exps: &mut Exps, arrays: &mut Vec<Array>, stmts: &[Stmt]) -> Vec<Stmt> {
    let mut staged = Vec::new();
    for stmt in stmts {
        let mut copy = stmt.clone();
        if matches!(stmt, Stmt::ForAll { .. }) {
            let mut replaced =
                load_tiles(survey, &survey.stages[survey.number(stmt)], exps, arrays, &mut staged);
            if !replaced.is_empty() {
                tree::substitute(exps, std::slice::from_mut(&mut copy), &mut replaced);
            }
        } else {
            for (body, original) in copy.bodies_mut().into_iter().zip(stmt.bodies()) {
                *body = list(survey, exps, arrays, original);
            }
        }
        staged.push(copy);
    }
    staged
}

/// Emits the tiles of one stage, and returns what replaces each of its reads.
fn load_tiles(
    survey: &Survey,
    stage: &Stage,
    exps: &mut Exps,
    arrays: &mut Vec<Array>,
    stmts: &mut Vec<Stmt>,
) -> FxHashMap<ExpId, ExpId> {
    let mut replaced = FxHashMap::default();
    let Some(tabled) = &stage.tabled else { return replaced };
    let inputs = tabled.sites.iter().filter(|site| survey.len(site.array).is_none());
    for (_, window) in
        &inputs.sorted_by_key(|site| (site.array, site.base)).chunk_by(|site| (site.array, site.base))
    {
        let window: Vec<&Site> = window.collect();
        let Some((start, len)) = dense_stretch(&window) else { continue };
        let Site { array: input, base, .. } = *window[0];
        let tile = new_tile(survey.program, exps, arrays, stage.level, (input, base, start, len), stmts);
        for site in window {
            let (_, offset) = tabled.statics.borrow_mut().split(exps, site.index);
            let index = exps.with_const(BinOp::Sub, offset, start as u64);
            for &read in &site.reads {
                if let Node::Read { field, ty, .. } = exps.node(read) {
                    replaced.insert(read, exps.add(Node::Read { array: tile, field, ty, index }));
                }
            }
        }
    }
    replaced
}

/// The start and length of the stretch that the sites read, if they read most of it.
fn dense_stretch(window: &[&Site]) -> Option<(i64, usize)> {
    let read = window.iter().flat_map(|site| {
        site.elements.iter().filter(|&&offset| offset != ABSENT).map(|&offset| site.start + i64::from(offset))
    });
    let read: Vec<_> = read.sorted_unstable().dedup().collect();
    let (start, len) = (*read.first()?, read.last()?.abs_diff(read[0]).saturating_add(1) as usize);
    let is_copy = matches!(window, [only] if only.elements.iter().copied().eq(0..len as u32));
    (TILE_LENS.contains(&len) && 2 * read.len() > len && !is_copy).then_some((start, len))
}

fn new_tile(
    program: &Program,
    exps: &mut Exps,
    arrays: &mut Vec<Array>,
    level: Level,
    (input, base, start, len): (ArrayId, ExpId, i64, usize),
    stmts: &mut Vec<Stmt>,
) -> ArrayId {
    let tile = ArrayId(arrays.len() as u32);
    arrays
        .push(Array { storage: Storage::Team { level, len, mutable: false }, ..program.array(input).clone() });
    let count = exps.usize(len);
    let item = exps.counter(count);
    let offset = exps.with_const(BinOp::Add, item.exp(), start as u64);
    let index = exps.binary(BinOp::Add, base, offset);
    let fields = (0..).zip(&program.array(input).fields);
    let values = fields.map(|(field, &ty)| exps.add(Node::Read { array: input, field, ty, index })).collect();
    let body = vec![Stmt::Write { to: Place { array: tile, index: item.exp(), line: None }, values }];
    stmts.extend([Stmt::Allocate(tile), Stmt::ForAll { item, count: len, body }, Stmt::Sync(tile)]);
    tile
}
