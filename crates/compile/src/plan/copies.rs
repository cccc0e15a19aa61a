//! Which elements of each array go to shared memory, and at which addresses.
//!
//! An array in registers stores only what other warps read. Index bits that are the same for all of
//! those elements are left out of the address. Padding then spreads the accesses over the banks.

use std::collections::BTreeMap;
use std::rc::Rc;

use obsidian_ir::tree::ArrayId;
use rustc_hash::FxHashMap;

use super::ABSENT;
use super::layout::SharedLayout;
use super::passes::Pass;
use super::route::route;
use super::survey::Survey;
use super::traffic::{BANK_BYTES, BANKS, VECTOR_BYTES, instructions};

/// After every `2^period` elements, `gap` are left out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Padding {
    pub(crate) period: u32,
    pub(crate) gap: u32,
}

#[derive(Clone)]
pub(crate) struct SharedCopy {
    /// The index bits that make the address. All stored elements have `fixed` in the others.
    pub(crate) bits: u64,
    fixed: u64,
    last: u64,
    pub(crate) padding: Padding,
}

impl SharedCopy {
    fn whole(len: usize) -> Self {
        Self { bits: u64::MAX, fixed: 0, last: (len as u64).saturating_sub(1), padding: Padding::default() }
    }

    fn of(elements: impl Iterator<Item = u32> + Clone) -> Self {
        let last = elements.clone().max().map_or(0, u64::from);
        let bits = elements.fold(0, |bits, element| bits | u64::from(element) ^ last);
        Self { bits, fixed: last & !bits, last, ..Self::whole(0) }
    }

    pub(crate) fn holds(&self, element: u32) -> bool {
        u64::from(element) <= self.last && u64::from(element) & !self.bits == self.fixed
    }

    /// The number of scalars that each field takes.
    pub(crate) fn len(&self) -> usize {
        self.address(self.last) as usize + 1
    }

    fn address(&self, element: u64) -> u64 {
        let mut packed = element;
        if self.bits != u64::MAX {
            let kept =
                (0..u32::BITS - (self.bits as u32).leading_zeros()).filter(|bit| self.bits >> bit & 1 != 0);
            packed = kept.enumerate().map(|(to, from)| (element >> from & 1) << to).sum();
        }
        packed + (packed >> self.padding.period) * u64::from(self.padding.gap)
    }

    /// Turns a table of elements into one of addresses. Those that are not stored become `ABSENT`.
    pub(crate) fn addresses(&self, elements: &[u32]) -> Vec<u32> {
        let address = |element| {
            if element != ABSENT && self.holds(element) { self.address(element.into()) as u32 } else { ABSENT }
        };
        elements.iter().map(|&element| address(element)).collect()
    }

    /// The copy with the padding that serves the loads and the stores in the fewest turns.
    fn padded(self, element_bytes: usize, accesses: [&[Vec<u32>]; 2]) -> Self {
        let period = (BANKS * BANK_BYTES / element_bytes).ilog2();
        let gaps = [VECTOR_BYTES, BANK_BYTES].map(|bytes| bytes.div_ceil(element_bytes) as u32);
        let paddings = (period..period + 3).flat_map(|period| gaps.map(|gap| Padding { period, gap }));
        let mut best: Option<(usize, Self)> = None;
        for padding in std::iter::once(Padding::default()).chain(paddings) {
            let copy = Self { padding, ..self.clone() };
            let addresses =
                accesses.map(|tables| tables.iter().map(|elements| copy.addresses(elements)).collect());
            let all: Vec<_> = addresses
                .into_iter()
                .flat_map(|tables| instructions(tables, element_bytes, VECTOR_BYTES))
                .collect();
            let (turns, fewest) =
                all.iter().map(|one| one.bank_turns()).fold((0, 0), |(a, b), (c, d)| (a + c, b + d));
            let cost = 2 * turns + all.len();
            if best.as_ref().is_none_or(|(least, _)| cost < *least) {
                best = Some((cost, copy));
            }
            if turns == fewest {
                break;
            }
        }
        best.map_or(self, |(_, copy)| copy)
    }
}

pub(super) fn plan(
    survey: &Survey,
    passes: &[Option<Rc<[Pass]>>],
    layouts: &FxHashMap<ArrayId, SharedLayout>,
) -> FxHashMap<ArrayId, SharedCopy> {
    let (mut loads, mut stores) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    let mut whole = rustc_hash::FxHashSet::default();
    for (stage, passes) in survey.stages.iter().zip(passes) {
        whole.extend(stage.reads_anywhere.iter().copied());
        let (Some(tabled), Some(passes)) = (&stage.tabled, passes) else { continue };
        for pass in passes.iter() {
            for site in pass
                .sites
                .iter()
                .map(|&site| &tabled.sites[site])
                .filter(|site| survey.len(site.array).is_some())
            {
                let elements = pass.look_up(&site.elements);
                if layouts.get(&site.array).is_none_or(|layout| route(layout, &elements).is_none()) {
                    loads.entry(site.array).or_default().push(elements);
                }
            }
            for write in tabled.writes.iter().filter(|write| !layouts.contains_key(&write.site.array)) {
                stores.entry(write.site.array).or_default().push(pass.look_up(&write.site.elements));
            }
        }
    }
    let mut copies = FxHashMap::default();
    for array in (0..survey.program.arrays.len() as u32).map(ArrayId) {
        let Some(len) = survey.len(array) else { continue };
        let loads = loads.remove(&array).unwrap_or_default();
        let (copy, stores) = match layouts.get(&array) {
            None => (SharedCopy::whole(len), stores.remove(&array).unwrap_or_default()),
            Some(_) if loads.is_empty() && !whole.contains(&array) => continue,
            Some(layout) => {
                let read = loads.iter().flatten().copied().filter(|&element| element != ABSENT);
                let copy = if whole.contains(&array) { SharedCopy::whole(len) } else { SharedCopy::of(read) };
                (copy, (0..layout.slots.len()).map(|slot| layout.without_copies(slot)).collect())
            }
        };
        let element_bytes = survey.program.array(array).fields.iter().map(|ty| ty.size()).max().unwrap_or(1);
        copies.insert(array, copy.padded(element_bytes, [&loads, &stores]));
    }
    copies
}
