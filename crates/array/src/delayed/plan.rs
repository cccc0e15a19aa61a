//! A delayed expression as a list of steps. One order serves the kernel's key, the arguments of its
//! launch, and the declaration of its parameters: first each length, then each step's own.

use std::any::Any;
use std::hash::Hash;
use std::rc::Rc;

use obsidian_ir::{ExpId, Result};
use obsidian_lang::{DynPull, Exp, GlobalMut, Value, fusion};
use obsidian_runtime::{Module, Region};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cache::Request;
use super::node::{Extent, Function, Kind, Len, Node, Site};
use super::{Input, declare_scalar, too_large};
use crate::arguments::Launch;

/// No kernel that compiles in reasonable time comes near this.
const MAX_STEPS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Plan<'n, 'a> {
    /// Operands come before their users, and the last is the result.
    steps: SmallVec<[Step<'n, 'a>; 8]>,
    /// That of the result, then that of each gather's source. Arrays of one length share one
    /// parameter, so that the compiler sees that they are equal.
    lens: SmallVec<[Len<'a>; 2]>,
    /// The step of each node that has several users, at each length.
    shared: FxHashMap<(*const Node<'a>, u32), u32>,
    gathers: FxHashMap<*const Node<'a>, u32>,
    /// The array that is updated in place.
    target: Option<Region<'a>>,
}

struct Step<'n, 'a> {
    node: &'n Node<'a>,
    len: u32,
    operands: [u32; 2],
    is_target: bool,
}

impl<'n, 'a> Plan<'n, 'a> {
    pub(super) fn start(&mut self, result: &'n Rc<Node<'a>>, len: Len<'a>) -> Result<()> {
        self.lens.push(len);
        self.visit(result, 0);
        if self.steps.len() >= MAX_STEPS {
            return Err(too_large(format!("{MAX_STEPS} operations or more")));
        }
        Ok(())
    }

    fn visit(&mut self, node: &'n Rc<Node<'a>>, len: u32) -> u32 {
        let (id, is_shared) = ((Rc::as_ptr(node), len), Rc::strong_count(node) > 1);
        if is_shared && let Some(&step) = self.shared.get(&id) {
            return step;
        }
        if self.steps.len() >= MAX_STEPS {
            return 0;
        }
        let mut lens = [len; 2];
        if let Kind::Gather(source, _) = node.kind {
            lens[1] = *self.gathers.entry(id.0).or_insert_with(|| {
                self.lens.push(source);
                self.lens.len() as u32 - 1
            });
        }
        let mut operands = [0; 2];
        for (number, operand) in node.operands.iter().flatten().enumerate() {
            operands[number] = self.visit(operand, lens[number]);
        }
        self.steps.push(Step { node, len, operands, is_target: false });
        let step = self.steps.len() as u32 - 1;
        if is_shared {
            self.shared.insert(id, step);
        }
        step
    }

    /// Makes the result replace `target`, and says whether one kernel can do that: whether each of
    /// its elements is read only for the result at the same index.
    pub(super) fn update(&mut self, target: Region<'a>) -> bool {
        self.target = Some(target);
        let mut is_moved = SmallVec::<[bool; 16]>::from_elem(false, self.steps.len());
        for (number, step) in self.steps.iter_mut().enumerate().rev() {
            let is_safe = match &step.node.kind {
                Kind::Array { region, .. } if region.overlaps(target) => {
                    step.is_target = true;
                    region.is(target) && step.len == 0 && !is_moved[number]
                }
                Kind::Closure { arrays, .. } => !arrays.iter().any(|region| region.overlaps(target)),
                _ => true,
            };
            if !is_safe {
                return false;
            }
            let moves = is_moved[number] || matches!(step.node.kind, Kind::Reverse);
            for (_, operand) in step.node.operands.iter().flatten().zip(step.operands) {
                is_moved[operand as usize] |= moves;
            }
        }
        true
    }

    /// Adds the expression to the kernel's key and to the launch's arguments.
    pub(super) fn describe(&self, request: &mut Request, launch: &mut Launch<'a>) -> Result<()> {
        (self.lens.len(), self.steps.len(), self.target.is_some()).hash(request);
        for len in &self.lens {
            len.count.is_some().hash(request);
            launch.scalars.push(len.capacity as u64);
            launch.arrays.extend(len.count.map(|count| count.buffer.region()));
        }
        launch.arrays.extend(self.target);
        for &Step { node, len, operands: [first, second], is_target } in &self.steps {
            let links = [first, second, len, is_target.into()]
                .into_iter()
                .fold(0, |all, link| all << 16 | u64::from(link));
            (node.build as usize, links).hash(request);
            match &node.kind {
                Kind::Array { .. } if is_target => {}
                Kind::Array { region, element_bytes } => {
                    launch.arrays.push(region.part(0..self.lens[len as usize].capacity * element_bytes));
                }
                Kind::Scalar(region) => launch.arrays.push(*region),
                Kind::Value(words) => words.iter().for_each(|&word| launch.scalars.push(word)),
                Kind::Operation | Kind::Reverse => {}
                Kind::Checked(line) | Kind::Gather(_, line) => std::ptr::hash(*line, request),
                Kind::Closure { function, arrays, scalars } => {
                    match function {
                        Function::Traced(trace) => request.add(trace, trace.constants()),
                        Function::Fixed(address, _) => address.hash(request),
                    }
                    launch.arrays.extend(arrays.iter().copied());
                    launch.scalars.extend(scalars.iter().copied());
                }
            }
        }
        let (found, most) =
            (launch.arrays.len() + launch.scalars.len(), Module::MAX_PARAMETERS - super::cache::OUTPUTS);
        if found > most {
            return Err(too_large(format!("{found} arrays and numbers, where {most} fit")));
        }
        Ok(())
    }

    /// Makes the expression in the kernel that is being built. Its length ends in so many `zeros`.
    pub(super) fn build<V: Value>(&self, zeros: u32, constants: &mut dyn Iterator<Item = ExpId>) -> Input<V> {
        let declare = |(number, len): (usize, &Len<'_>)| {
            let capacity = fusion::declare_len_in(if number == 0 { zeros } else { 0 });
            Extent {
                capacity,
                len: len.count.map_or(capacity, |_| declare_scalar::<Exp<usize>>().min(capacity)),
            }
        };
        let extents: Vec<_> = self.lens.iter().enumerate().map(declare).collect();
        let capacity = extents[0].capacity;
        let (target, old): (Option<GlobalMut<V>>, _) =
            self.target.map(|_| fusion::declare_updated(capacity)).unzip();
        let mut built = Vec::<Box<dyn Any>>::new();
        for &Step { node, len, operands, is_target } in &self.steps {
            let pull = match old {
                Some(old) if is_target => Box::new(old),
                _ => (node.build)(&mut Site {
                    kind: &node.kind,
                    operands: operands.map(|operand| built.get(operand as usize).map(|pull| &**pull)),
                    extent: extents[len as usize],
                    constants,
                }),
            };
            built.push(pull);
        }
        let result = built.last().and_then(|pull| pull.downcast_ref::<DynPull<V>>());
        Input { xs: *result.expect("the last step has the expression's type"), capacity, target }
    }
}
