//! What a stage costs one multiprocessor for each tile, in cycles of whichever unit does the work.
//!
//! The rates are Hopper's. Only their ratios matter, and those are much the same since Turing.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use itertools::Itertools;
use obsidian_ir::tree::Storage;
use obsidian_ir::{Exps, Node, Record, WARP_SIZE};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::ABSENT;
use super::layout::SharedLayout;
use super::passes::Pass;
use super::route::route;
use super::stage::{Site, Tabled};
use super::survey::Survey;
use super::traffic::{BANK_BYTES, LINE_BYTES, VECTOR_BYTES, instructions};

/// For a whole warp.
const OP: f32 = 0.5;
const SHUFFLE: f32 = 1.0;
const SHARED_WORD: f32 = 1.0;
/// For each warp that waits.
const BARRIER: f32 = 4.0;
const WARP_BARRIER: f32 = 3.0;
const LINE: f32 = 1.0;
const WASTED_SECTOR: f32 = 0.5;

/// The 32-bit words that a site moves.
fn words(survey: &Survey, exps: &Exps, site: &Site) -> usize {
    let is_used = |field| {
        site.reads.is_empty()
            || site
                .reads
                .iter()
                .any(|&read| matches!(exps.node(read), Node::Read { field: used, .. } if used == field))
    };
    (0..)
        .zip(&survey.program.array(site.array).fields)
        .filter(|&(field, _)| is_used(field))
        .map(|(_, ty)| ty.size().div_ceil(BANK_BYTES))
        .sum()
}

/// Everything about a site that its cost depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    elements: Rc<[u32]>,
    words: usize,
    global: Option<Global>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Global {
    /// Sites with the same window have the same array and base, and can be joined.
    window: usize,
    element_bytes: usize,
    /// How many bytes the base is aligned to.
    alignment: usize,
    /// How many instructions an element takes alone. Only those that take one are joined.
    pieces: usize,
}

fn pieces(element: &Record, alignment: usize) -> usize {
    let mut sizes = element.fields.iter().map(|field| field.ty.size());
    match sizes.all_equal_value() {
        Ok(size) if size * element.fields.len() == element.size => {
            element.size / alignment.min(1 << element.size.trailing_zeros()).max(size)
        }
        _ => element.fields.len(),
    }
}

/// The shapes of the stage's sites, then of its writes and its accesses in place. Every array starts at a
/// multiple of `alignment`.
pub(super) fn shapes(survey: &Survey, exps: &Exps, tabled: &Tabled, alignment: usize) -> Vec<Shape> {
    let sites = || tabled.accesses().chain(&tabled.in_place);
    // For each window, its first site and its least start.
    let mut windows = FxHashMap::default();
    for (number, site) in sites().enumerate() {
        let (_, least) = windows.entry((site.array, site.base)).or_insert((number, site.start));
        *least = site.start.min(*least);
    }
    let shape = |site: &Site| {
        let words = words(survey, exps, site);
        let Storage::Param(param) = survey.program.array(site.array).storage else {
            return Shape { elements: site.elements.clone(), words, global: None };
        };
        let (window, least) = windows[&(site.array, site.base)];
        let element = &survey.program.signature.arrays[param].element;
        let alignment = (element.size << exps.range(site.base).zeros.min(4)).min(VECTOR_BYTES).min(alignment);
        let global =
            Global { window, element_bytes: element.size, alignment, pieces: pieces(element, alignment) };
        // Offsets count from a line's start, below the least of the window.
        let shift = site.start.wrapping_sub(least & !127) as u32 & !(1 << 31);
        let elements = site
            .elements
            .iter()
            .map(|&offset| if offset == ABSENT { ABSENT } else { offset + shift })
            .collect();
        Shape { elements, words, global: Some(global) }
    };
    sites().map(shape).collect()
}

/// The cost of a stage's passes, but for reading the team's arrays.
pub(super) fn own(tabled: &Tabled, shapes: &[Shape], passes: &[Pass], width: usize) -> f32 {
    let warps = warps(width);
    let mut cycles = 0.0;
    let mut windows: BTreeMap<Global, Vec<Vec<u32>>> = BTreeMap::new();
    let mut filled = FxHashSet::default();
    for pass in passes {
        let selects = pass.keeps.iter().filter(|&&(_, slot)| !filled.insert(slot)).count();
        // A select folds away unless the threads of the pass choose differently.
        let differs =
            |sides: &&Rc<[u32]>| !pass.look_up(sides).into_iter().filter(|&side| side != ABSENT).all_equal();
        cycles += (pass.ops + selects + tabled.choices.iter().filter(differs).count()) as f32 * OP * warps;
        let writes = tabled.sites.len()..shapes.len();
        for number in pass.sites.iter().copied().chain(writes.clone()) {
            let shape = &shapes[number];
            match shape.global {
                Some(global) => windows.entry(global).or_default().push(pass.look_up(&shape.elements)),
                None if writes.contains(&number) && pass.keeps.is_empty() => {
                    cycles += shape.words as f32 * SHARED_WORD * warps
                }
                None => {}
            }
        }
    }
    for (global, accesses) in windows {
        // The teams of a warp have neighbouring tiles, so short ones share their lines.
        let present = accesses.iter().flatten().filter(|&&element| element != ABSENT);
        let span = present.minmax().into_option().map_or(0, |(least, most)| (most - least) as usize + 1);
        let line = LINE * ((span * global.element_bytes) as f32 / LINE_BYTES as f32).clamp(warps.min(1.0), 1.0);
        let joined_bytes = if global.pieces == 1 { global.alignment } else { 0 };
        for instruction in instructions(accesses, global.element_bytes, joined_bytes) {
            let (lines, waste) = instruction.lines_and_waste();
            cycles += (OP * warps + lines as f32 * line + waste * WASTED_SECTOR) * global.pieces as f32;
        }
    }
    cycles
}

/// The cost of reading the team's arrays. `sources` has each site's layout, if it is in registers.
pub(super) fn reads(
    shapes: &[Shape],
    passes: &[Pass],
    sources: &[Option<SharedLayout>],
    arrays: &[usize],
    width: usize,
) -> f32 {
    // Only hashes are kept. A collision could misprice a plan, and no more.
    let (mut shuffles, mut loads) = (FxHashSet::default(), FxHashSet::default());
    let (mut per_warp, mut waits) = (0.0, false);
    for pass in passes {
        for &site in pass.sites.iter().filter(|&&site| shapes[site].global.is_none()) {
            let (elements, words) = (pass.look_up(&shapes[site].elements), shapes[site].words as f32);
            match sources[site].as_ref().and_then(|layout| route(layout, &elements)) {
                Some(transfers) => {
                    per_warp += transfers.len().saturating_sub(1) as f32 * OP * words;
                    for transfer in transfers {
                        let (flip, slots) = (transfer.flip(), transfer.slots());
                        let shuffle = if flip == Some(0) { 0.0 } else { SHUFFLE };
                        let selects = (slots.len() - 1) as f32 * OP;
                        // Partners that swap need one shuffle between them, whichever of them reads.
                        let lanes = flip.ok_or(&transfer.from);
                        if shuffles.insert(FxBuildHasher.hash_one((arrays[site], lanes, slots))) {
                            per_warp += (shuffle + selects) * words;
                        }
                    }
                }
                None if loads.insert(FxBuildHasher.hash_one((arrays[site], elements))) => {
                    // An array in registers must be stored first.
                    per_warp += SHARED_WORD * words * if sources[site].is_some() { 2.0 } else { 1.0 };
                    waits = true;
                }
                None => {}
            }
        }
    }
    let barrier = if width > WARP_SIZE { BARRIER } else { WARP_BARRIER };
    (per_warp + if waits { barrier } else { 0.0 }) * warps(width)
}

/// Narrow teams share a warp, and so its cost.
pub(super) fn warps(width: usize) -> f32 {
    width as f32 / WARP_SIZE as f32
}
