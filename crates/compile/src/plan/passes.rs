//! Passes: a stage runs as straight code, in which each pass gives each thread at most one item.
//!
//! A stage that fills registers is inverted. For each slot of the array and each write, the pass
//! gives a thread the item that writes the thread's own element. A pull array has one write at the
//! item's own index, so it gets one pass for each slot.

use indexmap::IndexMap;
use obsidian_ir::tree::ArrayId;
use rustc_hash::FxBuildHasher;

use super::ABSENT;
use super::layout::Layout;
use super::stage::{Tabled, Write};
use super::survey::Runs;
use crate::formula::Affine;

#[derive(Default)]
pub(crate) struct Pass {
    /// The item of each thread.
    pub(crate) items: Vec<u32>,
    /// The writes whose values stay in registers, by their number among the stage's, and the slots.
    pub(crate) keeps: Vec<(usize, usize)>,
    /// The sites that the pass reads, in order.
    pub(crate) sites: Vec<usize>,
    pub(crate) ops: usize,
}

impl Pass {
    /// Turns a table by item into one by thread.
    pub(crate) fn look_up(&self, table: &[u32]) -> Vec<u32> {
        self.items.iter().map(|&item| table.get(item as usize).copied().unwrap_or(ABSENT)).collect()
    }

    fn whole(tabled: &Tabled, items: Vec<u32>) -> Self {
        Self { items, keeps: Vec::new(), sites: tabled.all.sites.clone(), ops: tabled.all.ops }
    }
}

/// Runs each item once, where `layout` has it.
pub(super) fn forward(tabled: &Tabled, layout: &Layout) -> Vec<Pass> {
    (0..layout.slots.len()).map(|slot| Pass::whole(tabled, layout.without_copies(slot))).collect()
}

/// Runs the only item in every thread.
pub(super) fn uniform(tabled: &Tabled, width: usize) -> Vec<Pass> {
    vec![Pass::whole(tabled, vec![0; width])]
}

/// For each element of `array`, the number of the write that gives it and the item that does.
pub(super) fn writers(tabled: &Tabled, array: ArrayId, len: usize) -> Vec<Option<(usize, u32)>> {
    let mut writers = vec![None; len];
    for (number, write) in tabled.writes.iter().enumerate().filter(|(_, write)| write.site.array == array) {
        for (item, &element) in (0..).zip(&*write.site.elements).filter(|(_, element)| **element != ABSENT) {
            writers[element as usize] = Some((number, item));
        }
    }
    writers
}

/// Runs each item wherever `layout` has an element that it writes. `None` if the items have no
/// formula, or would run too often or too seldom.
pub(super) fn inverted(
    tabled: &Tabled,
    count: usize,
    runs: Runs,
    array: ArrayId,
    layout: &Layout,
) -> Option<Vec<Pass>> {
    let writers = writers(tabled, array, layout.len);
    let mut passes: IndexMap<Vec<u32>, Vec<(usize, usize)>, FxBuildHasher> = IndexMap::default();
    for (slot, elements) in layout.slots.iter().enumerate() {
        let mut by_write: IndexMap<usize, Vec<u32>, FxBuildHasher> = IndexMap::default();
        for (thread, &element) in elements.iter().enumerate() {
            if let Some(&Some((write, item))) = writers.get(element as usize) {
                by_write.entry(write).or_insert_with(|| vec![ABSENT; elements.len()])[thread] = item;
            }
        }
        by_write.into_iter().for_each(|(write, items)| passes.entry(items).or_default().push((write, slot)));
    }
    let mut times = vec![0u32; count];
    passes.keys().flatten().filter(|&&item| item != ABSENT).for_each(|&item| times[item as usize] += 1);
    let is_allowed = |&times: &u32| match runs {
        Runs::AnyNumber => true,
        Runs::AtLeastOnce => times >= 1,
        Runs::ExactlyOnce => times == 1,
    };
    if !times.iter().all(is_allowed) || passes.keys().any(|items| Affine::of_elements(items).is_none()) {
        return None;
    }
    let passes = passes.into_iter().map(|(items, keeps)| {
        let is_run =
            |number, write: &Write| write.site.array != array || keeps.iter().any(|keep| keep.0 == number);
        let writes = tabled.writes.iter().enumerate().filter(|&(number, write)| is_run(number, write));
        let needs = writes.map(|(_, write)| &write.needs).chain([&tabled.common]);
        let mut sites: Vec<_> = needs.clone().flat_map(|needs| &needs.sites).copied().collect();
        sites.sort_unstable();
        sites.dedup();
        let ops = needs.map(|needs| needs.ops).sum::<usize>().min(tabled.all.ops);
        Pass { items, sites, ops, keeps }
    });
    Some(passes.collect())
}
