//! From a seed to a well-typed scalar program.

use std::array;

use Ty::*;

use super::*;

const TYPES: [Ty; 13] = [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, Bf16, F32, F64];

pub fn generate(dice: &mut Dice) -> Program {
    // With few types, operations feed one another and the compiler's rewrites get to meet.
    let types: Vec<_> = (0..dice.range(1..=4)).map(|_| dice.pick(&TYPES)).collect();
    let columns = array::from_fn(|column| types[column % types.len()]);
    let mut nodes = vec![(Node::Position, U64)];
    nodes.extend(columns.iter().enumerate().map(|(column, &ty)| (Node::Column(column), ty)));
    let mut generator = Generator { dice, nodes };
    let roots: Vec<_> = (0..2 * OUTPUTS)
        .map(|_| {
            let choices = if generator.dice.percent(80) { &types[..] } else { &TYPES };
            let ty = generator.dice.pick(choices);
            generator.operation(ty)
        })
        .collect();
    let outputs = array::from_fn(|k| roots[OUTPUTS + k]);
    let nodes = generator.nodes;
    let moves = array::from_fn(|_| {
        dice.percent(30).then(|| Move { flip: dice.below(8), shift: dice.pick(&[0, 0, 1, 17]) })
    });
    Program { columns, moves, nodes, input_seed: dice.bits(), outputs }
}

/// The bits of a value, most often one at which some operation or cast changes its behaviour.
pub fn edge_value(dice: &mut Dice, ty: Ty) -> u64 {
    let nudge = dice.pick(&[0, 0, 0, 1, u64::MAX]);
    let bits = match dice.below(10) {
        0 => dice.bits(),
        1 | 2 => (1u64 << (ty.bits() - 1)).wrapping_mul(dice.below(2) as u64).wrapping_add(nudge),
        _ if ty.is_float() => {
            let magnitude = match dice.below(4) {
                0 => dice.pick(&[f64::INFINITY, f64::INFINITY, f64::NAN, 0.1, 1.0, 1.0, 65520.0]),
                1 => 2f64.powi(
                    dice.pick(&[-1022, -126, -25, -14, 7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 127]),
                ),
                _ => dice.below(9) as f64 / 2.0,
            };
            direct::cast(F64, ty, (magnitude * dice.pick(&[1.0, -1.0])).to_bits()).wrapping_add(nudge)
        }
        3..6 => (1u64 << dice.below(ty.bits() as usize)).wrapping_add(nudge),
        6 => (dice.below(5) as u64).wrapping_neg(),
        7 => dice.below(70) as u64,
        _ => dice.below(4) as u64,
    };
    bits & ty.mask()
}

struct Generator<'a> {
    dice: &'a mut Dice,
    nodes: Vec<(Node, Ty)>,
}

impl Generator<'_> {
    fn add(&mut self, node: Node, ty: Ty) -> usize {
        self.nodes.push((node, ty));
        self.nodes.len() - 1
    }

    /// An earlier node that passes `test`, most often a recent one.
    fn earlier(&mut self, test: impl Fn(Ty) -> bool) -> Option<usize> {
        let count = if self.dice.percent(60) { 3 } else { usize::MAX };
        let is_useful =
            |&node: &usize| !matches!(self.nodes[node].0, Node::Literal(_)) && test(self.nodes[node].1);
        let choices: Vec<_> = (0..self.nodes.len()).rev().filter(is_useful).take(count).collect();
        (!choices.is_empty()).then(|| self.dice.pick(&choices))
    }

    fn operand(&mut self, ty: Ty, literal_percent: usize) -> usize {
        if self.dice.percent(literal_percent) {
            let bits = edge_value(self.dice, ty);
            return self.add(Node::Literal(bits), ty);
        }
        self.earlier(|found| found == ty).unwrap_or_else(|| self.converted(ty))
    }

    fn pair(&mut self, ty: Ty) -> [usize; 2] {
        [self.operand(ty, 15), self.operand(ty, 45)]
    }

    /// A new node of type `ty`, from a node of any type.
    fn converted(&mut self, ty: Ty) -> usize {
        let from = if self.dice.percent(15) { 0 } else { self.earlier(|_| true).unwrap() };
        let node = match ty {
            Bool => Node::Compare(self.dice.pick(Comparison::ALL), self.pair(self.nodes[from].1)),
            _ => Node::Cast(from),
        };
        self.add(node, ty)
    }

    fn operation(&mut self, ty: Ty) -> usize {
        let same_bits = |other: Ty| other != ty && (other.unsigned() == ty || ty.unsigned() == other);
        let twin = self.earlier(|other| same_bits(other) && (other.is_float() || ty.is_float()));
        let node = match (self.dice.below(100), twin) {
            (0..20, _) => return self.converted(ty),
            (20..30, _) => {
                let condition =
                    if self.dice.percent(60) { self.converted(Bool) } else { self.operand(Bool, 5) };
                let [a, b] = self.pair(ty);
                Node::Select([condition, a, b])
            }
            (30..40, Some(twin)) => Node::Bitcast(twin),
            (40..55, _) if ty == U32 => Node::Count(
                self.dice.pick(Count::ALL),
                self.earlier(|ty| ty != Bool && !ty.is_float()).unwrap(),
            ),
            _ if ty == Bool => Node::Logic(self.dice.pick(Logic::ALL), self.pair(ty)),
            _ => {
                let [a, b] = self.pair(ty);
                match ty.is_float() {
                    true => Node::Float(self.dice.pick(FloatOp::ALL), [a, b, self.operand(ty, 20)]),
                    false => Node::Integer(self.dice.pick(IntegerOp::ALL), [a, b, self.operand(U32, 50)]),
                }
            }
        };
        self.add(node, ty)
    }
}
