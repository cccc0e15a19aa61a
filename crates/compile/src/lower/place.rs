//! Arrays in registers: filling their slots, reading them, and storing what other warps need.
//!
//! A read from the same thread is a register, and one from the same warp a shuffle. Where lanes
//! want different slots, the sender selects. Anything else goes through shared memory.

use obsidian_ir::spmd::{self, Lane};
use obsidian_ir::tree::ArrayId;
use obsidian_ir::{BinOp, ExpId, Node, Ty, WARP_SIZE};

use super::Lowering;
use super::scope::{Fetch, Known};
use super::thread::Frame;
use crate::formula::{self, Affine, entries, move_bits};
use crate::plan::{ABSENT, Layout, Pass, Site, Tabled, Transfer, route};

/// One slot of an array, in every thread.
#[derive(Clone, Default)]
pub(super) struct Slot {
    fields: Vec<ExpId>,
    /// The threads whose element has been written so far.
    filled: Vec<bool>,
}

impl Lowering<'_> {
    fn condition(&mut self, table: impl Iterator<Item = Option<bool>>) -> ExpId {
        formula::condition(&mut self.kernel.exps, self.team.t, &table.collect::<Vec<_>>())
    }

    /// The condition that the thread has an entry in the table.
    pub(super) fn present(&mut self, table: &[u32]) -> ExpId {
        self.condition(table.iter().map(|&entry| Some(entry != ABSENT)))
    }

    /// Puts `fields` in a slot, in the threads that have one of the `items`.
    pub(super) fn fill_slot(&mut self, array: ArrayId, slot: usize, items: &[u32], mut fields: Vec<ExpId>) {
        let slots = self.plan.layouts[&array].slots.len();
        let mut own = std::mem::take(
            &mut self.registers.entry(array).or_insert_with(|| vec![Slot::default(); slots])[slot],
        );
        own.filled.resize(items.len(), false);
        let is_new = self.condition(
            items
                .iter()
                .zip(&own.filled)
                .map(|(&item, &filled)| (item != ABSENT || filled).then_some(item != ABSENT)),
        );
        fields
            .iter_mut()
            .zip(&own.fields)
            .for_each(|(new, &old)| *new = self.kernel.exps.select(is_new, *new, old));
        own.filled.iter_mut().zip(items).for_each(|(filled, &item)| *filled |= item != ABSENT);
        self.registers.entry(array).or_default()[slot] = Slot { fields, ..own };
    }

    /// Names the slots of a finished array, and stores the part that is read from shared memory.
    pub(super) fn complete(&mut self, array: ArrayId) {
        let plan = self.plan;
        let Some(layout) = plan.layouts.get(&array) else { return };
        let mut slots = self.registers.remove(&array).unwrap_or_default();
        for field in slots.iter_mut().flat_map(|slot| &mut slot.fields) {
            let exps = &mut self.kernel.exps;
            if !exps.node(*field).is_leaf() {
                let name = exps.var_in(exps.ty(*field), exps.range(*field));
                self.emit(spmd::Stmt::Let(name, std::mem::replace(field, name.exp())));
            }
        }
        if let Some(copy) = plan.copies.get(&array) {
            self.allocate(array);
            for (number, slot) in slots.iter().enumerate() {
                let addresses = copy.addresses(&layout.without_copies(number));
                let guard = self.present(&addresses);
                let address = self.fit(&addresses).unwrap_or_else(|| {
                    let element = self.fit(&layout.slots[number]).expect("a layout has a formula");
                    self.address(array, element)
                });
                for (field, &value) in slot.fields.iter().enumerate().filter(|_| guard != ExpId::FALSE) {
                    let to = self.shared_field(array, field, address, guard);
                    self.emit(spmd::Stmt::Store { to, values: vec![value] });
                }
            }
        }
        self.registers.insert(array, slots);
    }

    fn fit(&mut self, table: &[u32]) -> Option<ExpId> {
        Some(Affine::of_elements(table)?.exp(&mut self.kernel.exps, self.team.t, Ty::U64))
    }

    fn shared_field(&mut self, array: ArrayId, field: usize, address: ExpId, guard: ExpId) -> spmd::Access {
        self.access_at(self.buffers[&array][field], self.program.array(array).fields[field], address, guard)
    }

    /// Where an element of a team's array is in its buffers.
    pub(super) fn address(&mut self, array: ArrayId, element: ExpId) -> ExpId {
        let (Some(copy), exps) = (self.plan.copies.get(&array), &mut self.kernel.exps) else { return element };
        let kept = (0..u32::BITS).filter(|bit| copy.bits >> bit & 1 != 0);
        let packed = if copy.bits == u64::MAX { element } else { move_bits(exps, element, kept.zip(0..)) };
        let periods = exps.with_const(BinOp::Shr, packed, copy.padding.period.into());
        let gaps = exps.with_const(BinOp::Mul, periods, copy.padding.gap.into());
        exps.binary(BinOp::Add, packed, gaps)
    }

    /// Fetches everything that a pass reads from the team's arrays at static indices.
    pub(super) fn read_team_arrays(&mut self, tabled: &Tabled, pass: &Pass) -> Known {
        let plan = self.plan;
        let mut known = Known::new();
        for site in pass
            .sites
            .iter()
            .map(|&site| &tabled.sites[site])
            .filter(|site| plan.survey.len(site.array).is_some())
        {
            let elements = pass.look_up(&site.elements);
            let routed =
                plan.layouts.get(&site.array).and_then(|layout| Some((layout, route(layout, &elements)?)));
            for &read in &site.reads {
                let Node::Read { field, ty, .. } = self.exps().node(read) else { continue };
                let value = match &routed {
                    Some((layout, transfers)) => {
                        let reader = Reader { tabled, pass, site, layout, field: field as usize, ty };
                        self.receive(&reader, transfers)
                    }
                    None => self.read_shared(tabled, pass, site, &elements, field as usize),
                };
                known.push((read, value));
            }
        }
        known
    }

    /// The site's index in its own form, for the tables that no formula fits.
    fn written_index(&mut self, tabled: &Tabled, pass: &Pass, site: &Site) -> ExpId {
        let mark = self.scope.mark();
        if let (Some(item), Some(formula)) = (tabled.item, self.fit(&pass.items)) {
            self.scope.bind(item, formula);
        }
        let index = self.index(&mut Frame::tabled(tabled, pass, None, ExpId::TRUE), site.index);
        self.scope.forget_values(mark);
        index
    }

    fn read_shared(
        &mut self,
        tabled: &Tabled,
        pass: &Pass,
        site: &Site,
        elements: &[u32],
        field: usize,
    ) -> ExpId {
        let addresses = self.plan.copies[&site.array].addresses(elements);
        let address = self.fit(&addresses).unwrap_or_else(|| {
            let element = self.written_index(tabled, pass, site);
            self.address(site.array, element)
        });
        let guard = self.present(&addresses);
        let from = self.shared_field(site.array, field, address, guard);
        self.load(from)
    }

    fn receive(&mut self, reader: &Reader, transfers: &[Transfer]) -> ExpId {
        let mut value = self.exps().constant(reader.ty, 0);
        for (number, transfer) in transfers.iter().enumerate() {
            let received = self.transfer(reader, transfer);
            let is_served = |t: usize| transfers[..=number].iter().any(|earlier| earlier.from[t] != ABSENT);
            let is_here = self.condition(
                transfer.from.iter().enumerate().map(|(t, &from)| is_served(t).then_some(from != ABSENT)),
            );
            value = self.exps().select(is_here, received, value);
        }
        value
    }

    fn transfer(&mut self, reader: &Reader, transfer: &Transfer) -> ExpId {
        let slots = transfer.slots();
        let mut value = self.exps().constant(reader.ty, 0);
        for (number, &slot) in slots.iter().enumerate() {
            let is_offered = self.condition(
                transfer.offers.iter().map(|offer| slots[..=number].contains(offer).then_some(*offer == slot)),
            );
            let register = self.registers[&reader.site.array][slot as usize].fields[reader.field];
            value = self.exps().select(is_offered, register, value);
        }
        let width = self.team.width.min(WARP_SIZE);
        let lane = match transfer.flip() {
            Some(0) => return value,
            Some(flip) => Lane::Xor(flip),
            None => Lane::At(self.sender(reader, transfer, width)),
        };
        self.fetch(Fetch::Shuffle(value, lane, width), reader.ty, |into| spmd::Stmt::Shuffle {
            into,
            value,
            lane,
            width,
        })
    }

    /// The lane that each thread receives from.
    fn sender(&mut self, reader: &Reader, transfer: &Transfer, width: usize) -> ExpId {
        let t = self.team.t;
        if let Some(formula) = Affine::fit(&entries(&transfer.from), width as u64 - 1) {
            return formula.exp(self.exps(), t, Ty::U32);
        }
        let element = self.written_index(reader.tabled, reader.pass, reader.site);
        let exps = self.exps();
        let element = exps.cast(Ty::U32, element);
        let holder = move_bits(
            exps,
            element,
            reader.layout.bits.iter().zip(0..).filter_map(|(bit, own)| Some(((*bit)?, own))),
        );
        let copy = exps.with_const(BinOp::And, t, reader.layout.copy_bits.into());
        exps.or(holder, copy)
    }
}

/// One field of one site, in one pass.
struct Reader<'a> {
    tabled: &'a Tabled<'a>,
    pass: &'a Pass,
    site: &'a Site,
    layout: &'a Layout,
    field: usize,
    ty: Ty,
}
