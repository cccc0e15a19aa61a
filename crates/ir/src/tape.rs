//! Expressions of a kernel's scalars, laid out so that the host evaluates them quickly at launch.

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::{ExpId, Exps, Node, Var};

type Words = SmallVec<[u64; 16]>;

#[derive(Debug)]
pub struct Tape {
    /// Only what the outputs need. The inputs come first.
    exps: Exps,
    inputs: Vec<ExpId>,
    steps: Vec<ExpId>,
    outputs: Vec<ExpId>,
    /// The latest inputs and their outputs, since a loop mostly repeats its lengths.
    latest: Mutex<Option<(Words, Words)>>,
}

impl Tape {
    /// Whether `exp` is made only of `inputs` and of operations that the host does exactly.
    pub fn can_evaluate(exps: &Exps, inputs: &[Var], exp: ExpId) -> bool {
        let is_input = |exp| inputs.iter().any(|input| input.exp() == exp);
        exps.reachable([exp], is_input).into_iter().all(|exp| exps.node(exp).is_exact())
    }

    /// Every output must pass [`Tape::can_evaluate`].
    pub fn new(source: &Exps, inputs: &[Var], outputs: &[ExpId]) -> Self {
        let mut exps = Exps::default();
        let mut copies: rustc_hash::FxHashMap<_, _> =
            inputs.iter().map(|input| (input.exp(), exps.var(source.ty(input.exp())).exp())).collect();
        let mut steps = Vec::new();
        for exp in source.reachable(outputs.iter().copied(), |exp| copies.contains_key(&exp)) {
            let node: Node = source.node(exp).map(|operand| copies[&operand]);
            steps.push(exps.intern(node));
            copies.insert(exp, steps[steps.len() - 1]);
        }
        let inputs = inputs.iter().map(|input| copies[&input.exp()]).collect();
        let outputs = outputs.iter().map(|output| copies[output]).collect();
        Self { exps, inputs, steps, outputs, latest: Mutex::default() }
    }

    pub fn run(&self, inputs: &[u64]) -> Words {
        match &mut *self.latest.lock() {
            Some((given, outputs)) if given[..] == *inputs => Words::from_slice(outputs),
            latest => Words::from_slice(&latest.insert((Words::from_slice(inputs), self.evaluate(inputs))).1),
        }
    }

    fn evaluate(&self, inputs: &[u64]) -> Words {
        let mut values = SmallVec::<[u64; 32]>::from_elem(0, self.exps.count());
        for (input, &value) in self.inputs.iter().zip(inputs) {
            values[input.index()] = value;
        }
        for &step in &self.steps {
            values[step.index()] = self.exps.apply(self.exps.node(step), |operand| values[operand.index()]);
        }
        self.outputs.iter().map(|output| values[output.index()]).collect()
    }
}
