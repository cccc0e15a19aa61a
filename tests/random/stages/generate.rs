//! From a seed to a valid stage program.

use std::mem;

use super::*;

const THREAD_LEN: usize = 12;
const WARP_LEN: usize = 96;
const BLOCK_LEN: usize = 4200;

/// What the stage being chosen can refer to.
#[derive(Clone, Default)]
pub(super) struct Scope {
    lens: Vec<usize>,
    pub scalars: usize,
    mutable_lens: Vec<usize>,
    /// About how long this level's arrays may grow.
    max_len: usize,
    nesting: usize,
}

pub(super) struct Generator<'a> {
    pub dice: &'a mut Dice,
    pub scope: Scope,
    /// Whether indices and guards may depend on data. Programs without them test placement harder.
    pub is_dynamic: bool,
    /// Whether there may be loops, branches and mutable arrays.
    has_statements: bool,
    /// For each array in scope, whether anything reads it yet.
    is_read: Vec<bool>,
    /// How many more stages the whole program may have.
    budget: usize,
}

pub fn generate(dice: &mut Dice) -> Program {
    let per_thread = dice.percent(6);
    let tile = match dice.below(100) {
        _ if per_thread => dice.range(1..=THREAD_LEN),
        0..40 => 1 << dice.range(0..=8),
        40..48 => 1 << dice.range(9..=12),
        48..65 => dice.pick(&[3, 5, 7]) << dice.range(1..=6),
        65..97 => dice.range(1..=140),
        _ => dice.range(1..=4096),
    };
    let tiling = dice.pick(&[
        Tiling::Exact,
        Tiling::Exact,
        Tiling::Strided,
        Tiling::Padded,
        Tiling::Padded,
        Tiling::Bounded,
    ]);
    let tiles = if tile <= 16 && dice.percent(30) {
        dice.range(1..=150)
    } else {
        dice.range(1..=if tile > 512 { 2 } else { 5 })
    };
    let missing = if matches!(tiling, Tiling::Padded | Tiling::Bounded) { dice.below(tile) } else { 0 };
    let mut generator = Generator {
        scope: Scope::default(),
        is_dynamic: dice.percent(50),
        has_statements: dice.percent(50),
        is_read: vec![],
        budget: 14,
        dice,
    };
    let (body, len) = generator.part(tile, if per_thread { THREAD_LEN } else { BLOCK_LEN.min(tile * 4) });
    Program {
        input_len: if dice.percent(2) { 0 } else { tiles * tile - missing },
        input_seed: dice.bits(),
        format: Format::any(dice),
        tile,
        tiling,
        per_thread,
        take: dice.percent(25).then(|| dice.range(len * (tiles - 1)..=len * tiles)),
        more_outputs: dice.percent(15),
        body,
    }
}

impl Generator<'_> {
    /// An array in scope, most often the newest, and its length.
    pub fn array(&mut self) -> (usize, usize) {
        let count = self.scope.lens.len();
        let array = if self.dice.percent(70) { count - 1 } else { self.dice.below(count) };
        self.is_read[array] = true;
        (array, self.scope.lens[array])
    }

    fn add_array(&mut self, len: usize) -> usize {
        self.scope.lens.push(len);
        self.is_read.push(false);
        self.scope.lens.len() - 1
    }

    fn nested<R>(&mut self, f: impl FnOnce(&mut Self, &Scope) -> R) -> R {
        let outer = self.scope.clone();
        self.scope.nesting += 1;
        let result = f(self, &outer);
        self.is_read.truncate(outer.lens.len());
        self.scope = outer;
        result
    }

    /// A body for chunks of `size`, and the length of its result.
    fn part(&mut self, size: usize, max_len: usize) -> (Body, usize) {
        self.nested(|this, outer| {
            this.scope.max_len = max_len;
            this.scope.mutable_lens.clear();
            this.scope.scalars += 1;
            this.add_array(size);
            let mut stages = this.stages(0);
            let len = *this.scope.lens.last().unwrap();
            let summary = this.summary(len, outer.lens.len(), outer.scalars + 1);
            stages.push(Stage::View(View::FromFn(len, summary)));
            let last = this.add_array(len);
            let (result, len) = this.source((last, len), 1);
            (Body { stages, result }, len)
        })
    }

    fn branch(&mut self, scalars: usize) -> Branch {
        self.nested(|this, outer| {
            this.scope.scalars += scalars;
            let stages = this.stages(outer.mutable_lens.len());
            Branch { stages, result: this.summary(1, outer.lens.len(), outer.scalars) }
        })
    }

    /// A term that uses the scalars and the unread arrays from these numbers on, so that none is dead.
    fn summary(&mut self, count: usize, first_array: usize, first_scalar: usize) -> Term {
        let mut terms: Vec<_> = (first_scalar..self.scope.scalars).map(Term::Scalar).collect();
        for array in first_array..self.scope.lens.len() {
            if !mem::replace(&mut self.is_read[array], true) {
                terms.push(Term::Read(array, self.index(count, self.scope.lens[array])));
            }
        }
        let mixed = terms.into_iter().reduce(|x, y| Term::Mix(Op::Scramble, Box::new([x, y])));
        mixed.unwrap_or_else(|| self.term(count, 1))
    }

    /// Ends with a snapshot of each mutable array from `first_mutable` on.
    fn stages(&mut self, first_mutable: usize) -> Vec<Stage> {
        let count = if self.scope.nesting == 1 { self.dice.range(1..=7) } else { self.dice.range(0..=3) };
        let count = count.min(self.budget);
        self.budget -= count;
        let mut stages = vec![];
        for _ in 0..count {
            if self.has_statements && self.dice.percent(55) {
                stages.push(self.statement());
                continue;
            }
            if self.dice.percent(8) {
                stages.extend(self.collective());
                continue;
            }
            let (view, len) = self.view();
            stages.push(Stage::View(view));
            let array = self.add_array(len);
            if self.dice.percent(80) && len <= 2 * self.scope.max_len {
                self.is_read[array] = true;
                let (source, len) = self.source((array, len), 2);
                stages.push(Stage::Compute(source, Format::any(self.dice)));
                self.add_array(len);
            }
        }
        for mutable in first_mutable..self.scope.mutable_lens.len() {
            stages.push(Stage::Snapshot(mutable));
            self.add_array(self.scope.mutable_lens[mutable]);
        }
        stages
    }

    fn statement(&mut self) -> Stage {
        if !self.scope.mutable_lens.is_empty() && self.dice.percent(60) {
            return self.mutation();
        }
        let (array, len) = self.array();
        let (fits, can_nest) = (len <= self.scope.max_len, self.scope.nesting < 4);
        let stage = match self.dice.below(100) {
            0..30 if fits => {
                let (source, len) = self.source((array, len), 1);
                self.scope.mutable_lens.push(len);
                return Stage::Shared(source);
            }
            30..42 if fits => {
                let stage = Stage::Bounded { array, len: self.term(1, 1), pushed: self.dice.percent(50) };
                self.add_array(len);
                return stage;
            }
            42..50 if fits => {
                return Stage::Tally { count: len, index: self.index(len, TALLIES), value: self.term(len, 1) };
            }
            50..78 if can_nest => Stage::Loop {
                form: self.dice.pick(&[LoopForm::Iterate, LoopForm::While, LoopForm::Fold, LoopForm::Break]),
                trips: if self.dice.percent(50) {
                    Term::Literal(self.dice.below(4) as u32)
                } else {
                    self.term(1, 0)
                },
                body: self.branch(2),
            },
            78..93 if can_nest => {
                Stage::When { guard: self.guard(1), then: self.branch(0), otherwise: self.branch(0) }
            }
            _ => Stage::Scalar(self.term(1, 1)),
        };
        self.scope.scalars += 1;
        stage
    }

    fn collective(&mut self) -> Option<Stage> {
        let ((array, len), kind) = (self.array(), self.dice.pick(Collective::ALL));
        if len > self.scope.max_len.min(kind.max_len()) {
            return None;
        }
        let prefix = (self.is_dynamic && self.dice.percent(60)).then(|| self.term(1, 0));
        self.add_array(kind.result_len(len));
        Some(Stage::Collective { kind, array, prefix })
    }

    fn mutation(&mut self) -> Stage {
        let mutable = self.dice.below(self.scope.mutable_lens.len());
        let len = self.scope.mutable_lens[mutable];
        let stage = match self.dice.below(10) {
            0..3 => {
                let (permutation, guard) = (self.permutation(len), self.guard(len));
                return Stage::Update { mutable, permutation, guard, value: self.term(len, 1) };
            }
            3..5 => {
                let count = self.dice.range(1..=len + 3);
                let (op, index) = (self.op(), self.index(count, len));
                return Stage::Atomic { mutable, op, count, index, value: self.term(count, 1) };
            }
            5 => return Stage::Assign { mutable, value: self.term(len, 2) },
            6..8 => Stage::Snapshot(mutable),
            _ => Stage::Load { mutable, index: self.index(len, len) },
        };
        self.add_array(len);
        stage
    }

    fn view(&mut self) -> (View, usize) {
        let ((a, len), max_len) = (self.array(), self.scope.max_len);
        let b = self.dice.below(self.scope.lens.len());
        let (other, some) = (self.scope.lens[b], self.dice.range(1..=len.min(max_len)));
        let (is_even, can_grow) = (len.is_multiple_of(2), len + len.max(other) <= max_len);
        match self.dice.below(32) {
            _ if len > max_len => (View::FromFn(some, self.term(some, 2)), some),
            0 => (View::Rev(a), len),
            1 => (View::Riffle(a), len),
            2 => (View::Take(a, some), some),
            3 => (View::Skip(a, len - some), some),
            4 => {
                let step = self.dice.range(2..=5);
                (View::StepBy(a, step), len.div_ceil(step))
            }
            5 if can_grow => (View::Padded(a, len.next_power_of_two()), len.next_power_of_two()),
            6 | 7 if can_grow => (View::Chain(a, b), len + other),
            8 | 9 if can_grow && (other..=other + 1).contains(&len) => (View::Interleave(a, b), len + other),
            10 if can_grow => (View::Doubled(a), 2 * len),
            11 => (View::Zip(a, b, self.op()), len.min(other)),
            12 | 13 if is_even => (View::Halves(a, self.op()), len / 2),
            14 | 15 if is_even => (View::EvensAndOdds(a, self.op()), len / 2),
            16 => (View::Transpose(a, self.dice.divisor(len, len)), len),
            17 | 18 if is_even => (View::Fan(a, 2 * self.dice.divisor(len / 2, len), self.op()), len),
            19 => (View::FromFn(some, self.term(some, 2)), some),
            _ => (View::FromFn(len, self.term(len, 2)), len),
        }
    }

    /// A push array that is made from `array`, and its length.
    fn source(&mut self, (array, len): (usize, usize), depth: usize) -> (Source, usize) {
        let max_len = self.scope.max_len;
        match self.dice.below(if depth == 0 { 75 } else { 100 }) {
            0..5 => (Source::Strided(array, self.dice.divisor(len, 8)), len),
            5..15 => {
                let (writes, permutation) = (self.dice.range(1..=4), self.permutation(len));
                let (guard, then) = (self.static_guard(len), Term::Read(array, self.index(len, len)));
                (Source::Steps { len, writes, permutation, guard, then, otherwise: self.term(len, 1) }, len)
            }
            15..27 if self.scope.nesting < 4 && len <= max_len => self.parts(array, len),
            75..100 => {
                let (inner, len) = self.source((array, len), depth - 1);
                let (inner, some) = (Box::new(inner), self.dice.range(1..=len));
                match self.dice.below(10) {
                    0 => (Source::Rev(inner), len),
                    1 => (Source::Take(inner, some), some),
                    2 if 2 * len <= max_len => (Source::Doubled(inner), 2 * len),
                    3 => (Source::Chain(Box::new(Source::Once(self.term(1, 1))), inner), len + 1),
                    4 | 5 if len + self.scope.lens[array] <= max_len => {
                        let (second, more) = self.source((array, self.scope.lens[array]), 0);
                        (Source::Chain(inner, Box::new(second)), len + more)
                    }
                    _ => (Source::Scatter(inner, self.permutation(len)), len),
                }
            }
            _ => (Source::Array(array), len),
        }
    }

    fn parts(&mut self, array: usize, len: usize) -> (Source, usize) {
        let runner = self.dice.pick(&[Runner::Threads, Runner::Warps, Runner::Sequentially]);
        let (size, limit) = match runner {
            Runner::Threads => (self.dice.divisor(len, THREAD_LEN), THREAD_LEN),
            Runner::Warps => (self.dice.divisor(len, WARP_LEN).max(self.dice.divisor(len, WARP_LEN)), WARP_LEN),
            Runner::Sequentially => (len / self.dice.divisor(len, 4), BLOCK_LEN),
        };
        let count = len / size;
        let (body, result_len) = self.part(size, limit.min(self.scope.max_len / count));
        (Source::Parts { array, size, runner, body: Box::new(body) }, count * result_len)
    }
}
