//! How the threads of one pass get the elements that they read from an array in registers.

use obsidian_ir::WARP_SIZE;

use super::ABSENT;
use super::layout::Layout;

/// Past these, a trip through shared memory is cheaper.
const MAX_SHUFFLES: usize = 2;
const MAX_SLOTS_READ: usize = 4;

/// One value that some threads receive: from their own registers, or by one shuffle.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Transfer {
    /// The thread that each thread receives from, or `ABSENT`.
    pub(crate) from: Vec<u32>,
    /// The slot that each thread offers, or `ABSENT`.
    pub(crate) offers: Vec<u32>,
}

impl Transfer {
    /// The bits in which every receiver's number differs from its sender's, if they are the same.
    /// Zero needs no shuffle.
    pub(crate) fn flip(&self) -> Option<u32> {
        let mut flips = (0..).zip(&self.from).filter(|(_, from)| **from != ABSENT).map(|(to, from)| to ^ from);
        let first = flips.next()?;
        flips.all(|flip| flip == first).then_some(first)
    }

    /// The distinct slots that are offered.
    pub(crate) fn slots(&self) -> Vec<u32> {
        let (mut slots, mut latest) = (Vec::new(), ABSENT);
        for &slot in &self.offers {
            if slot != latest && slot != ABSENT {
                latest = slot;
                slots.extend((!slots.contains(&slot)).then_some(slot));
            }
        }
        slots
    }
}

/// The transfers that give each thread its element, or `None` if that takes shared memory.
pub(crate) fn route(layout: &Layout, elements: &[u32]) -> Option<Vec<Transfer>> {
    // Each slot that is read, with its receivers and senders.
    let mut by_slot: Vec<(usize, Vec<(u32, u32)>)> = Vec::new();
    let (mut flip, mut is_swap) = (0, true);
    for (to, &element) in (0..).zip(elements).filter(|(_, element)| **element != ABSENT) {
        let (from, slot) = layout.home(element, to);
        let place = by_slot.iter().position(|(other, _)| *other == slot).unwrap_or(by_slot.len());
        if (to ^ from) >= WARP_SIZE as u32 || place == MAX_SLOTS_READ {
            return None;
        }
        if place == by_slot.len() {
            by_slot.push((slot, Vec::with_capacity(elements.len())));
        }
        if to != from {
            is_swap &= flip == 0 || flip == to ^ from;
            flip = to ^ from;
        }
        by_slot[place].1.push((to, from));
    }
    // Where partners swap, those who keep their own stay out of the shuffle. Then a read of the
    // lower partner and one of the higher share it.
    let mut transfers: Vec<(bool, Transfer)> = Vec::new();
    for is_own in is_swap.then_some(true).into_iter().chain((flip != 0).then_some(false)) {
        for (slot, reads) in &by_slot {
            let group = || reads.iter().filter(|(to, from)| (is_swap && to == from) == is_own);
            if group().next().is_none() {
                continue;
            }
            // A sender selects its slot, so a shuffle serves as many slots as have distinct senders.
            let fits = |(own, transfer): &(bool, Transfer)| {
                *own == is_own && group().all(|&(_, from)| transfer.offers[from as usize] == ABSENT)
            };
            let position = transfers.iter().position(fits).unwrap_or_else(|| {
                let nothing = vec![ABSENT; elements.len()];
                transfers.push((is_own, Transfer { from: nothing.clone(), offers: nothing }));
                transfers.len() - 1
            });
            let transfer = &mut transfers[position].1;
            for &(to, from) in group() {
                (transfer.from[to as usize], transfer.offers[from as usize]) = (from, *slot as u32);
            }
        }
    }
    let shuffles = transfers.iter().filter(|(is_own, _)| !is_own).count();
    (shuffles <= MAX_SHUFFLES).then(|| transfers.into_iter().map(|(_, transfer)| transfer).collect())
}
