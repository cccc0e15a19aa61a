//! A stage program's body, in the language.

use obsidian_gpu::prelude::*;

use super::{View, *};
use crate::format::{Packed, with_type};

pub(super) type Word = Exp<u32>;
type Chunks = Pull<(Exp<usize>, Pull<Word>)>;

#[derive(Clone)]
pub(super) struct Scope {
    arrays: Vec<Pull<Word>>,
    scalars: Vec<Word>,
    mutables: Vec<SharedMut<Word>>,
    /// A row program has none.
    tallies: Option<GlobalMut<Word>>,
}

/// A team that can hand chunks to the level below.
pub(super) trait Parent: Team {
    fn per_child(scope: &Scope, chunks: Chunks, body: &Body) -> Push<Self, Word> {
        chunks.per_thread(|t, chunk| scope.part(t, chunk, body))
    }
}

impl Parent for Thread {}
impl Parent for Warp {}
impl Parent for Block {
    fn per_child(scope: &Scope, chunks: Chunks, body: &Body) -> Push<Self, Word> {
        chunks.per_warp(|w, chunk| scope.part(w, chunk, body))
    }
}

fn mix(op: Op, x: Word, y: Word) -> Word {
    match op {
        Op::Add => x + y,
        Op::Xor => x ^ y,
        Op::Min => x.min(y),
        Op::Max => x.max(y),
        Op::And => x & y,
        Op::Or => x | y,
        Op::Scramble => x * 31 + (x >> 7) - y,
    }
}

impl Scope {
    pub fn new(tallies: Option<GlobalMut<Word>>) -> Self {
        Self { arrays: vec![], scalars: vec![], mutables: vec![], tallies }
    }

    pub fn part<L: Parent>(
        &self,
        team: &mut L,
        (number, chunk): (Exp<usize>, Pull<Word>),
        body: &Body,
    ) -> Push<L, Word> {
        let mut inner = Scope { mutables: vec![], ..self.clone() };
        inner.arrays.push(chunk);
        inner.scalars.push(number.cast());
        body.stages.iter().for_each(|stage| inner.stage(team, stage));
        inner.source(&body.result)
    }

    fn branch<L: Parent>(&self, team: &mut L, branch: &Branch, scalars: &[Word]) -> Word {
        let mut inner = self.clone();
        inner.scalars.extend(scalars);
        branch.stages.iter().for_each(|stage| inner.stage(team, stage));
        inner.term(&branch.result, 0.into())
    }

    fn stage<L: Parent>(&mut self, team: &mut L, stage: &Stage) {
        match stage {
            Stage::View(view) => self.arrays.push(self.view(view)),
            Stage::Compute(source, format) => self.arrays.push(with_type!(format, T => match source {
                Source::Array(array) => team.compute(self.arrays[*array].map(T::pack_traced)),
                _ => team.compute(self.source(source).map(T::pack_traced)),
            }.map(T::unpack_traced))),
            Stage::Bounded { array, len, pushed } => {
                let xs = self.arrays[*array];
                let len = Bounded::new(self.term(len, 0.into()).cast::<usize>() % (xs.len() + 1), xs.len());
                let start = xs.into_bounded(xs.len()).take(len);
                let computed =
                    if *pushed { team.compute(start.into_push().rev()) } else { team.compute(start.rev()) };
                self.arrays.push(computed.padded(xs.len(), 7));
            }
            Stage::Collective { kind, array, prefix } => {
                let xs = self.arrays[*array];
                let len = prefix.as_ref().map(|term| self.term(term, 0.into()).cast::<usize>() % xs.len() + 1);
                let start =
                    xs.into_bounded(xs.len()).take(Bounded::new(len.unwrap_or(xs.len().into()), xs.len()));
                self.arrays.push(kind.traced(team, start).padded(kind.result_len(xs.len()), 7));
            }
            Stage::Scalar(term) => self.scalars.push(self.term(term, 0.into())),
            Stage::Shared(source) => self.mutables.push(team.shared(self.source(source))),
            Stage::Snapshot(mutable) => self.arrays.push(self.mutables[*mutable].snapshot(team)),
            Stage::Load { mutable, index } => {
                let xs = self.mutables[*mutable];
                let loaded = Pull::range(xs.len()).per_thread(|t, i| xs.load(t, self.index(index, i)));
                self.arrays.push(team.compute(loaded));
            }
            Stage::Update { mutable, permutation, guard, value } => {
                let xs = self.mutables[*mutable];
                team.for_each(xs.len(), |t, i| {
                    t.when(self.holds(guard, i), |t| {
                        let at = self.index(permutation, i);
                        let old = xs.load(t, at);
                        xs.store(t, at, mix(Op::Scramble, old, self.term(value, i)));
                    });
                });
            }
            Stage::Assign { mutable, value } => {
                let xs = self.mutables[*mutable];
                xs.assign(team, self.tabulate(xs.len(), value));
            }
            Stage::Atomic { mutable, op, count, index, value } => team.for_each(*count, |t, i| {
                let (xs, at, value) = (self.mutables[*mutable], self.index(index, i), self.term(value, i));
                _ = match op {
                    Op::Add => xs.fetch_add(t, at, value),
                    Op::Xor => xs.fetch_xor(t, at, value),
                    Op::Min => xs.fetch_min(t, at, value),
                    Op::Max => xs.fetch_max(t, at, value),
                    Op::And => xs.fetch_and(t, at, value),
                    Op::Or => xs.fetch_or(t, at, value),
                    Op::Scramble => xs.fetch_sub(t, at, value),
                };
            }),
            Stage::Tally { count, index, value } => {
                team.for_each(*count, |t, i| {
                    _ = self.tallies.map(|all| all.fetch_add(t, self.index(index, i), self.term(value, i)))
                });
            }
            Stage::Loop { form, trips, body } => self.scalars.push(self.repeat(team, *form, trips, body)),
            Stage::When { guard, then, otherwise } => {
                let result = team.var(0u32);
                let run = |team: &mut L, branch| {
                    let value = self.branch(team, branch, &[]);
                    result.set(team, value);
                };
                team.when_else(
                    self.holds(guard, 0.into()),
                    |team| run(team, then),
                    |team| run(team, otherwise),
                );
                self.scalars.push(result.get(team));
            }
        }
    }

    fn repeat<L: Parent>(&self, team: &mut L, form: LoopForm, trips: &Term, body: &Branch) -> Word {
        let trips = self.term(trips, 0.into()).cast::<usize>() % 4;
        let trip = |team: &mut L, i: Exp<usize>, carry| self.branch(team, body, &[i.cast(), carry]);
        match form {
            LoopForm::Iterate => team.iterate(trips, 1u32, trip),
            LoopForm::Fold => team.fold(Pull::range(trips), 1u32, |team, carry, i| trip(team, i, carry)),
            LoopForm::While => {
                team.iterate_while(
                    (0usize, 1u32),
                    |(i, _)| i.lt(trips),
                    |team, (i, x)| (i + 1, trip(team, i, x)),
                )
                .1
            }
            LoopForm::Break => team.iterate(3, 1u32, |team, i, carry| {
                team.when(i.eq(trips), |team| team.break_loop());
                trip(team, i, carry)
            }),
        }
    }

    fn tabulate(&self, len: usize, term: &Term) -> Pull<Word> {
        let (scope, term) = (self.clone(), term.clone());
        Pull::from_fn(len, move |i| scope.term(&term, i))
    }

    fn view(&self, view: &View) -> Pull<Word> {
        let xs = |array: usize| self.arrays[array];
        let zipped = |op, (xs, ys): (Pull<Word>, Pull<Word>)| xs.zip_with(ys, move |x, y| mix(op, x, y));
        match *view {
            View::FromFn(len, ref term) => self.tabulate(len, term),
            View::Rev(a) => xs(a).rev(),
            View::Riffle(a) => xs(a).riffle(),
            View::Take(a, count) => xs(a).take(count),
            View::Skip(a, count) => xs(a).skip(count),
            View::StepBy(a, step) => xs(a).step_by(step),
            View::Padded(a, len) => xs(a).padded(len, 7),
            View::Chain(a, b) => xs(a).chain(xs(b)),
            View::Interleave(a, b) => xs(a).interleave(xs(b)),
            View::Zip(a, b, op) => zipped(op, (xs(a), xs(b))),
            View::Halves(a, op) => zipped(op, xs(a).halve()),
            View::EvensAndOdds(a, op) => zipped(op, xs(a).deinterleave()),
            View::Transpose(a, row) => xs(a).chunks_exact(row).transpose().flatten(),
            View::Fan(a, size, op) => {
                let groups = xs(a).chunks_exact(size).map(Pull::halve);
                groups.map(move |(low, high)| low.chain(high.map(move |x| mix(op, low.last(), x)))).flatten()
            }
            View::Doubled(a) => xs(a).map(|x| (x, !x)).flatten(),
        }
    }

    fn source<L: Parent>(&self, source: &Source) -> Push<L, Word> {
        let scope = self.clone();
        match source.clone() {
            Source::Array(array) => self.arrays[array].into_push(),
            Source::Strided(array, count) => self.arrays[array].into_push_strided(count),
            Source::Once(term) => Push::once(move |_| scope.term(&term, 0.into())),
            Source::Steps { len, writes, permutation, guard, then, otherwise } => {
                Push::new(len, move |team: &mut L, out| {
                    team.for_each(len.div_ceil(writes), |t, step| {
                        for i in (0..writes).map(|j| step * writes + j) {
                            let write = |t: &mut Thread, term| {
                                out.write(t, scope.index(&permutation, i), scope.term(term, i))
                            };
                            t.when(i.lt(len), |t| {
                                t.when_else(
                                    scope.holds(&guard, i),
                                    |t| write(t, &then),
                                    |t| write(t, &otherwise),
                                );
                            });
                        }
                    });
                })
            }
            Source::Scatter(source, permutation) => {
                self.source(&source).scatter(move |i| scope.index(&permutation, i))
            }
            Source::Rev(source) => self.source(&source).rev(),
            Source::Take(source, count) => self.source(&source).take(count),
            Source::Chain(first, second) => self.source(&first).chain(self.source(&second)),
            Source::Doubled(source) => self.source(&source).map(|x| [x, !x]).flatten(),
            Source::Parts { array, size, runner, body } => {
                let chunks = self.arrays[array].chunks_exact(size).enumerate();
                match runner {
                    Runner::Threads => chunks.per_thread(|t, chunk| self.part(t, chunk, &body)),
                    Runner::Warps => L::per_child(self, chunks, &body),
                    Runner::Sequentially => chunks.sequentially(|team, chunk| self.part(team, chunk, &body)),
                }
            }
        }
    }

    fn term(&self, term: &Term, i: Exp<usize>) -> Word {
        match term {
            Term::Literal(value) => (*value).into(),
            Term::Position => i.cast(),
            Term::Scalar(scalar) => self.scalars[*scalar],
            Term::Read(array, index) => self.arrays[*array].at(self.index(index, i)),
            Term::Mix(op, terms) => mix(*op, self.term(&terms[0], i), self.term(&terms[1], i)),
            Term::Select(guard, terms) => {
                self.holds(guard, i).select(self.term(&terms[0], i), self.term(&terms[1], i))
            }
        }
    }

    fn holds(&self, guard: &Guard, i: Exp<usize>) -> Exp<bool> {
        match guard {
            Guard::Below(index, end) => self.index(index, i).lt(*end),
            Guard::Odd(term) => (self.term(term, i) % 2).eq(1),
        }
    }

    fn index(&self, index: &Index, position: Exp<usize>) -> Exp<usize> {
        index.iter().fold(position, |i, step| match *step {
            Step::Add(k) => i + k,
            Step::Sub(k) => i - k,
            Step::SubFrom(k) => k - i,
            Step::Mul(k) => i * k,
            Step::Div(k) => i / k,
            Step::Rem(k) => i % k,
            Step::Xor(mask) => i ^ mask,
            Step::And(mask) => i & mask,
            Step::Gray(mask) => i ^ ((i & mask) >> 1),
            Step::SwapBits(a, b) => {
                let differ = ((i >> a) ^ (i >> b)) & 1;
                i ^ (differ << a | differ << b)
            }
            Step::Transpose { rows, columns } => i % columns * rows + i / columns,
            Step::AddTerm(ref term) => i + self.term(term, position).cast::<usize>(),
        })
    }
}
