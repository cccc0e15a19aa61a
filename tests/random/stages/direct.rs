//! What a stage program means, in plain Rust.

use std::cell::RefCell;

use super::*;

#[derive(Clone)]
struct Scope<'a> {
    arrays: Vec<Vec<u32>>,
    scalars: Vec<u32>,
    mutables: Vec<Vec<u32>>,
    tallies: &'a RefCell<Vec<u32>>,
}

/// The tallies, then each output.
pub fn outputs(program: &Program) -> Vec<Vec<u32>> {
    let (input, tallies) = (program.input(), RefCell::new(vec![0; TALLIES]));
    let tiles = input.len().div_ceil(program.tile);
    let tile = |number: usize| {
        let place = |j| {
            if matches!(program.tiling, Tiling::Strided) {
                number + j * tiles
            } else {
                number * program.tile + j
            }
        };
        let tile = (0..program.tile).map(|j| input.get(place(j)).copied().unwrap_or(0)).collect();
        Scope { arrays: vec![], scalars: vec![], mutables: vec![], tallies: &tallies }.part(
            number,
            tile,
            &program.body,
        )
    };
    let mut results: Vec<_> = (0..tiles).flat_map(tile).collect();
    results.truncate(program.take.unwrap_or(usize::MAX));
    let mut outputs = vec![tallies.take(), results.iter().map(|x| x & program.format.mask()).collect()];
    if program.more_outputs {
        outputs.extend([results, reversed(&input)]);
    }
    outputs
}

fn mix(op: Op, x: u32, y: u32) -> u32 {
    match op {
        Op::Add => x.wrapping_add(y),
        Op::Xor => x ^ y,
        Op::Min => x.min(y),
        Op::Max => x.max(y),
        Op::And => x & y,
        Op::Or => x | y,
        Op::Scramble => x.wrapping_mul(31).wrapping_add(x >> 7).wrapping_sub(y),
    }
}

fn reversed(xs: &[u32]) -> Vec<u32> {
    xs.iter().rev().copied().collect()
}

fn doubled(xs: &[u32]) -> Vec<u32> {
    xs.iter().flat_map(|&x| [x, !x]).collect()
}

fn padded(mut xs: Vec<u32>, len: usize) -> Vec<u32> {
    xs.resize(len, 7);
    xs
}

fn zipped(op: Op, xs: &[u32], ys: &[u32]) -> Vec<u32> {
    xs.iter().zip(ys).map(|(&x, &y)| mix(op, x, y)).collect()
}

fn interleaved(xs: &[u32], ys: &[u32]) -> Vec<u32> {
    (0..xs.len()).flat_map(|i| [xs.get(i), ys.get(i)]).flatten().copied().collect()
}

impl Scope<'_> {
    fn part(&self, number: usize, chunk: Vec<u32>, body: &Body) -> Vec<u32> {
        let mut inner = Scope { mutables: vec![], ..self.clone() };
        inner.arrays.push(chunk);
        inner.scalars.push(number as u32);
        body.stages.iter().for_each(|stage| inner.stage(stage));
        inner.source(&body.result)
    }

    fn branch(&mut self, branch: &Branch, scalars: &[u32]) -> u32 {
        let outer = (self.arrays.len(), self.scalars.len(), self.mutables.len());
        self.scalars.extend(scalars);
        branch.stages.iter().for_each(|stage| self.stage(stage));
        let result = self.term(&branch.result, 0);
        self.arrays.truncate(outer.0);
        self.scalars.truncate(outer.1);
        self.mutables.truncate(outer.2);
        result
    }

    fn stage(&mut self, stage: &Stage) {
        match stage {
            Stage::View(view) => self.arrays.push(self.view(view)),
            Stage::Compute(source, format) => {
                self.arrays.push(self.source(source).iter().map(|x| x & format.mask()).collect());
            }
            Stage::Bounded { array, len, .. } => {
                let xs = &self.arrays[*array];
                let len = self.term(len, 0) as usize % (xs.len() + 1);
                self.arrays.push(padded(reversed(&xs[..len]), xs.len()));
            }
            Stage::Collective { kind, array, prefix } => {
                let xs = &self.arrays[*array];
                let len = prefix.as_ref().map_or(xs.len(), |term| self.term(term, 0) as usize % xs.len() + 1);
                self.arrays.push(padded(kind.direct(&xs[..len]), kind.result_len(xs.len())));
            }
            Stage::Scalar(term) => self.scalars.push(self.term(term, 0)),
            Stage::Shared(source) => self.mutables.push(self.source(source)),
            Stage::Snapshot(mutable) => self.arrays.push(self.mutables[*mutable].clone()),
            Stage::Load { mutable, index } => {
                let xs = &self.mutables[*mutable];
                self.arrays.push((0..xs.len()).map(|i| xs[self.index(index, i)]).collect());
            }
            Stage::Update { mutable, permutation, guard, value } => {
                for i in 0..self.mutables[*mutable].len() {
                    if self.holds(guard, i) {
                        let at = self.index(permutation, i);
                        self.mutables[*mutable][at] =
                            mix(Op::Scramble, self.mutables[*mutable][at], self.term(value, i));
                    }
                }
            }
            Stage::Assign { mutable, value } => {
                self.mutables[*mutable] =
                    (0..self.mutables[*mutable].len()).map(|i| self.term(value, i)).collect();
            }
            Stage::Atomic { mutable, op, count, index, value } => {
                for i in 0..*count {
                    let (at, value) = (self.index(index, i), self.term(value, i));
                    let x = &mut self.mutables[*mutable][at];
                    *x = if matches!(op, Op::Scramble) { x.wrapping_sub(value) } else { mix(*op, *x, value) };
                }
            }
            Stage::Tally { count, index, value } => {
                for i in 0..*count {
                    let tally = &mut self.tallies.borrow_mut()[self.index(index, i)];
                    *tally = tally.wrapping_add(self.term(value, i));
                }
            }
            Stage::Loop { trips, body, .. } => {
                let carry =
                    (0..self.term(trips, 0) % 4).fold(1, |carry, trip| self.branch(body, &[trip, carry]));
                self.scalars.push(carry);
            }
            Stage::When { guard, then, otherwise } => {
                let result = self.branch(if self.holds(guard, 0) { then } else { otherwise }, &[]);
                self.scalars.push(result);
            }
        }
    }

    fn view(&self, view: &View) -> Vec<u32> {
        let xs = |array: usize| self.arrays[array].as_slice();
        match *view {
            View::FromFn(len, ref term) => (0..len).map(|i| self.term(term, i)).collect(),
            View::Rev(a) => reversed(xs(a)),
            View::Riffle(a) => {
                let (low, high) = xs(a).split_at(xs(a).len().div_ceil(2));
                interleaved(low, high)
            }
            View::Take(a, count) => xs(a)[..count].to_vec(),
            View::Skip(a, count) => xs(a)[count..].to_vec(),
            View::StepBy(a, step) => xs(a).iter().copied().step_by(step).collect(),
            View::Padded(a, len) => padded(xs(a).to_vec(), len),
            View::Chain(a, b) => [xs(a), xs(b)].concat(),
            View::Interleave(a, b) => interleaved(xs(a), xs(b)),
            View::Zip(a, b, op) => zipped(op, xs(a), xs(b)),
            View::Halves(a, op) => zipped(op, xs(a), &xs(a)[xs(a).len() / 2..]),
            View::EvensAndOdds(a, op) => xs(a).chunks(2).map(|pair| mix(op, pair[0], pair[1])).collect(),
            View::Transpose(a, row) => {
                (0..row).flat_map(|j| xs(a).chunks(row).map(move |row| row[j])).collect()
            }
            View::Fan(a, size, op) => {
                let mut fanned = xs(a).to_vec();
                for (low, high) in fanned.chunks_mut(size).map(|group| group.split_at_mut(size / 2)) {
                    high.iter_mut().for_each(|x| *x = mix(op, low[low.len() - 1], *x));
                }
                fanned
            }
            View::Doubled(a) => doubled(xs(a)),
        }
    }

    fn source(&self, source: &Source) -> Vec<u32> {
        match source {
            Source::Array(array) | Source::Strided(array, _) => self.arrays[*array].clone(),
            Source::Once(term) => vec![self.term(term, 0)],
            Source::Steps { len, permutation, guard, then, otherwise, .. } => {
                let values =
                    (0..*len).map(|i| self.term(if self.holds(guard, i) { then } else { otherwise }, i));
                self.scattered(values.collect(), permutation)
            }
            Source::Scatter(source, permutation) => self.scattered(self.source(source), permutation),
            Source::Rev(source) => reversed(&self.source(source)),
            Source::Take(source, count) => self.source(source)[..*count].to_vec(),
            Source::Chain(first, second) => [self.source(first), self.source(second)].concat(),
            Source::Doubled(source) => doubled(&self.source(source)),
            Source::Parts { array, size, body, .. } => {
                let chunks = self.arrays[*array].chunks(*size).enumerate();
                chunks.flat_map(|(number, chunk)| self.part(number, chunk.to_vec(), body)).collect()
            }
        }
    }

    fn scattered(&self, xs: Vec<u32>, permutation: &Index) -> Vec<u32> {
        let mut scattered = vec![0; xs.len()];
        xs.into_iter().enumerate().for_each(|(i, x)| scattered[self.index(permutation, i)] = x);
        scattered
    }

    fn term(&self, term: &Term, i: usize) -> u32 {
        match term {
            Term::Literal(value) => *value,
            Term::Position => i as u32,
            Term::Scalar(scalar) => self.scalars[*scalar],
            Term::Read(array, index) => self.arrays[*array][self.index(index, i)],
            Term::Mix(op, terms) => mix(*op, self.term(&terms[0], i), self.term(&terms[1], i)),
            Term::Select(guard, terms) => self.term(&terms[usize::from(!self.holds(guard, i))], i),
        }
    }

    fn holds(&self, guard: &Guard, i: usize) -> bool {
        match guard {
            Guard::Below(index, end) => self.index(index, i) < *end,
            Guard::Odd(term) => self.term(term, i) % 2 == 1,
        }
    }

    fn index(&self, index: &Index, position: usize) -> usize {
        index.iter().fold(position, |i, step| match *step {
            Step::Add(k) => i.wrapping_add(k),
            Step::Sub(k) => i.wrapping_sub(k),
            Step::SubFrom(k) => k.wrapping_sub(i),
            Step::Mul(k) => i.wrapping_mul(k),
            Step::Div(k) => i / k,
            Step::Rem(k) => i % k,
            Step::Xor(mask) => i ^ mask,
            Step::And(mask) => i & mask,
            Step::Gray(mask) => i ^ ((i & mask) >> 1),
            Step::SwapBits(a, b) if (i >> a) & 1 == (i >> b) & 1 => i,
            Step::SwapBits(a, b) => i ^ (1 << a | 1 << b),
            Step::Transpose { rows, columns } => i % columns * rows + i / columns,
            Step::AddTerm(ref term) => i.wrapping_add(self.term(term, position) as usize),
        })
    }
}
