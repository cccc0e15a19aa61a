//! Random terms, guards and indices, which stay in range.

use super::generate::Generator;
use super::*;

impl Generator<'_> {
    pub fn op(&mut self) -> Op {
        if self.dice.percent(80) {
            return self.dice.pick(&[Op::Add, Op::Xor, Op::Scramble, Op::Scramble]);
        }
        self.dice.pick(&[Op::Min, Op::Max, Op::And, Op::Or])
    }

    /// A term for the positions below `count`.
    pub fn term(&mut self, count: usize, depth: usize) -> Term {
        match self.dice.below(if depth == 0 { 50 } else { 120 }) {
            0..2 => Term::Literal(self.dice.bits() as u32),
            2..5 => Term::Position,
            5..10 => Term::Scalar(self.dice.below(self.scope.scalars)),
            10..60 => {
                let (array, len) = self.array();
                Term::Read(array, self.index(count, len))
            }
            60..95 => {
                Term::Mix(self.op(), Box::new([self.term(count, depth - 1), self.term(count, depth - 1)]))
            }
            95..108 => Term::Select(
                self.guard(count),
                Box::new([self.term(count, depth - 1), self.term(count, depth - 1)]),
            ),
            _ => {
                // Only the guard keeps this read in range.
                let (array, len) = self.array();
                let distance = self.distance(count);
                let index = vec![if self.dice.percent(60) { Step::Sub(distance) } else { Step::Add(distance) }];
                let terms = [Term::Read(array, index.clone()), self.term(count, depth - 1)];
                Term::Select(Guard::Below(index, len), Box::new(terms))
            }
        }
    }

    pub fn guard(&mut self, count: usize) -> Guard {
        if self.dice.percent(if count == 1 { 85 } else { 25 }) && self.is_dynamic {
            return Guard::Odd(Box::new(self.term(count, 0)));
        }
        self.static_guard(count)
    }

    pub fn static_guard(&mut self, count: usize) -> Guard {
        match self.dice.below(4) {
            0 => Guard::Below(vec![], self.dice.range(0..=count)),
            1 => Guard::Below(vec![Step::And(self.distance(count))], 1),
            2 => Guard::Below(vec![Step::Rem(self.dice.range(2..=7))], self.dice.range(1..=2)),
            _ => Guard::Below(self.permutation(count), count / 2),
        }
    }

    /// A number below `len`, most often a power of two.
    fn distance(&mut self, len: usize) -> usize {
        if self.dice.percent(60) {
            (1 << self.dice.range(0..=len.ilog2() as usize)) % len
        } else {
            self.dice.below(len)
        }
    }

    /// Maps the positions below `count` to indices below `len`.
    pub fn index(&mut self, count: usize, len: usize) -> Index {
        let mut index = match self.dice.below(100) {
            0..6 => return vec![Step::Mul(0), Step::Add(self.dice.below(len))],
            6..10 => {
                vec![Step::Mul(self.dice.bits() as usize), Step::Div(1 << self.dice.below(40)), Step::Rem(len)]
            }
            10..18 if self.is_dynamic => vec![Step::AddTerm(self.term(count, 0)), Step::Rem(len)],
            18..24 => vec![Step::And(!self.distance(count)), Step::Rem(len)],
            _ if count > len && self.dice.percent(50) => vec![Step::Div(count.div_ceil(len))],
            _ if count > len => vec![Step::Rem(len)],
            _ if self.dice.percent(50) => vec![],
            _ if self.dice.percent(50) => vec![Step::Add(len - count)],
            _ => vec![Step::Mul(len / count), Step::Add(self.dice.below(len / count))],
        };
        index.extend(self.permutation(len));
        index
    }

    pub fn permutation(&mut self, len: usize) -> Index {
        // Changing the bits below the lowest one of the length keeps an index in range.
        let bits = len.trailing_zeros() as usize;
        let mut steps = vec![];
        for _ in 0..self.dice.pick(&[0, 0, 1, 1, 1, 2]) {
            match self.dice.below(9) {
                0 | 1 if bits > 0 => steps.push(Step::Xor(self.distance(1 << bits))),
                2 | 3 if bits > 1 => steps.push(Step::SwapBits(self.dice.below(bits), self.dice.below(bits))),
                4 if bits > 1 => steps.push(Step::Gray((1 << bits) - 1)),
                5 => {
                    let is_coprime =
                        |k: &usize| (2..=*k).all(|d| !(k.is_multiple_of(d) && len.is_multiple_of(d)));
                    let stride = (self.dice.range(2..=40)..).find(is_coprime).unwrap();
                    steps.extend([Step::Mul(stride), Step::Rem(len)]);
                }
                6 => {
                    let rows = self.dice.divisor(len, len);
                    steps.push(Step::Transpose { rows, columns: len / rows });
                }
                _ if self.dice.percent(40) => steps.push(Step::SubFrom(len - 1)),
                _ => steps.extend([Step::Add(self.distance(len)), Step::Rem(len)]),
            }
        }
        steps
    }
}
