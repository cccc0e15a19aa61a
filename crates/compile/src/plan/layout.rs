//! Layouts: which thread holds each element, and in which of its slots.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use obsidian_ir::WARP_SIZE;
use rustc_hash::FxHashMap;

/// In a table of elements or items: there is none here.
pub(crate) const ABSENT: u32 = u32::MAX;

const LANE_BITS: u32 = WARP_SIZE.ilog2();

/// For each bit of a thread's number, the bit of an element's index that it stands for. Threads
/// that differ only in bits that stand for none hold copies. The other index bits number the slots.
pub(crate) type ThreadBits = Vec<Option<u32>>;

pub(crate) struct Layout {
    pub(crate) len: usize,
    pub(crate) bits: ThreadBits,
    /// The bits of a thread's number that only tell copies apart.
    pub(crate) copy_bits: u32,
    /// The element of each thread, for each slot that holds any.
    pub(crate) slots: Vec<Vec<u32>>,
    /// The first thread that holds each element, and its slot there.
    homes: Vec<(u16, u16)>,
}

impl Layout {
    fn new(len: usize, bits: ThreadBits) -> Self {
        let in_threads = bits.iter().flatten().fold(0, |mask, bit| mask | 1 << bit);
        let copy_bits =
            (0..).zip(&bits).filter(|(_, bit)| bit.is_none()).fold(0, |mask, (own, _)| mask | 1 << own);
        let offset =
            |thread: u32| (0..).zip(&bits).filter_map(|(own, bit)| Some((thread >> own & 1) << (*bit)?)).sum();
        let offsets: Vec<u32> = (0..1 << bits.len()).map(offset).collect();
        let present = |element: u32| if (element as usize) < len { element } else { ABSENT };
        let slots: Vec<Vec<u32>> = (0..len as u32)
            .filter(|first| first & in_threads == 0)
            .map(|first| offsets.iter().map(|offset| present(first | offset)).collect())
            .collect();
        let mut homes = vec![(0, 0); len];
        for (slot, elements) in slots.iter().enumerate() {
            for (thread, &element) in elements.iter().enumerate().filter(|(_, element)| **element != ABSENT) {
                homes[element as usize] = ((thread as u32 & !copy_bits) as u16, slot as u16);
            }
        }
        Self { len, bits, copy_bits, slots, homes }
    }

    /// The thread nearest to `reader` that holds the element, and its slot.
    #[inline]
    pub(crate) fn home(&self, element: u32, reader: u32) -> (u32, usize) {
        let (thread, slot) = self.homes[element as usize];
        (u32::from(thread) | reader & self.copy_bits, slot.into())
    }

    /// A slot's elements, in only the first of the threads that hold each.
    pub(crate) fn without_copies(&self, slot: usize) -> Vec<u32> {
        (0..)
            .zip(&self.slots[slot])
            .map(|(thread, &element)| if thread & self.copy_bits == 0 { element } else { ABSENT })
            .collect()
    }

    /// The bits for an array of `len` whose element `e` lives where our `source(e)` does, as far
    /// as flipping one bit of `e` at a time shows.
    pub(crate) fn inherited(&self, len: usize, source: impl Fn(usize) -> Option<u32>) -> ThreadBits {
        let mut bits = vec![None; self.bits.len()];
        for bit in 0..index_bits(len) {
            // A guard can hide the reads at either end.
            let distance = [1 << bit, len - 1, len / 2].into_iter().find_map(|element| {
                let neighbour = Some(element ^ 1 << bit).filter(|&neighbour| neighbour < len)?;
                Some(source(element)?.abs_diff(source(neighbour)?))
            });
            let source_bit = distance.filter(|distance| distance.is_power_of_two()).map(u32::ilog2);
            if let Some(own) = self.bits.iter().position(|&own| own.is_some() && own == source_bit) {
                bits[own].get_or_insert(bit);
            }
        }
        bits
    }
}

fn index_bits(len: usize) -> u32 {
    len.next_power_of_two().ilog2()
}

/// Runs of `2^run` neighbours, dealt out over the whole team.
pub(crate) fn striped(len: usize, width: usize, run: u32) -> ThreadBits {
    let (all, threads) = (index_bits(len), width.ilog2());
    let run = run.min(all.saturating_sub(threads));
    (run..run + threads).map(|bit| (bit < all).then_some(bit)).collect()
}

/// One run of neighbours for each thread.
pub(crate) fn blocked(len: usize, width: usize) -> ThreadBits {
    striped(len, width, u32::MAX)
}

/// One stretch for each warp, in which runs of `2^run` are dealt out over its lanes.
pub(crate) fn warp_striped(len: usize, width: usize, run: u32) -> ThreadBits {
    let mut bits = striped(len, width, run);
    bits.iter_mut().zip(blocked(len, width)).skip(LANE_BITS as usize).for_each(|(bit, top)| *bit = top);
    bits
}

/// A copy of the whole array in each warp.
pub(crate) fn in_every_warp(len: usize, width: usize) -> ThreadBits {
    let mut bits = blocked(len, width.min(WARP_SIZE));
    bits.resize(width.ilog2() as usize, None);
    bits
}

/// A layout that is shared, and compared by identity.
#[derive(Clone)]
pub(crate) struct SharedLayout(Rc<Layout>);

impl std::ops::Deref for SharedLayout {
    type Target = Layout;

    fn deref(&self) -> &Layout {
        &self.0
    }
}

impl PartialEq for SharedLayout {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedLayout {}

impl Hash for SharedLayout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

/// Builds the tables of each layout once.
#[derive(Default)]
pub(crate) struct Layouts(FxHashMap<(usize, ThreadBits), SharedLayout>);

impl Layouts {
    pub(crate) fn get(&mut self, len: usize, bits: ThreadBits) -> SharedLayout {
        self.0
            .entry((len, bits))
            .or_insert_with_key(|(_, bits)| SharedLayout(Rc::new(Layout::new(len, bits.clone()))))
            .clone()
    }
}
