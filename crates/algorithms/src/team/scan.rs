//! Scans: of runs, then of their totals in groups of 32, and so on up. What comes before each group
//! is then passed back down. Within a group, the network is Sklansky's.

use obsidian_lang::fusion::{Loader, Saver, outline};
use obsidian_lang::{Block, Exp, Pull, Sequential, Team, Value, can_fail};

use super::{Operator, RUN, load_operator, save_operator};

/// One total for each lane of a warp.
const GROUP: usize = 32;

/// What comes before an array, if anything does.
pub(crate) type Carry<T> = (Exp<bool>, T);

/// Whether an element's own value counts toward its result.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) enum Kind {
    Inclusive,
    Exclusive,
}

impl Kind {
    /// A scan is exclusive if it has an initial value. That, or zero, is its first carry.
    pub(crate) fn of<T: Value>(initial: Option<T>) -> (Self, T) {
        initial.map_or((Kind::Inclusive, T::zeroed()), |initial| (Kind::Exclusive, initial))
    }
}

#[derive(Clone)]
pub(crate) struct Scanner<T> {
    f: Operator<T>,
    /// The number of real elements, if the operator must be kept off the others.
    real: Option<Exp<usize>>,
    /// How many elements each entry of this level stands for.
    span: usize,
}

impl<T: Value> Scanner<T> {
    /// For an array of `len` elements, and padding after them.
    pub(crate) fn new(f: Operator<T>, len: Exp<usize>) -> Self {
        Self { real: can_fail(|(x, y)| f(x, y)).then_some(len), f, span: 1 }
    }

    /// Combines `before` into `x`, which reaches as far as entry `last`, if `is_wanted`.
    fn join(&self, is_wanted: Exp<bool>, before: T, x: T, last: Exp<usize>) -> T {
        let is_real = self.real.map_or(true.into(), |len| ((last + 1) * self.span).le(len));
        (is_wanted & is_real).select((self.f)(before, x), x)
    }

    /// `carry` is asked for as late as it can be. An exclusive scan with none starts with junk.
    #[track_caller]
    pub(crate) fn scan<L: Team>(
        &self,
        team: &mut L,
        xs: Pull<T>,
        kind: Kind,
        carry: &mut dyn FnMut(&mut L) -> Carry<T>,
    ) -> Pull<T> {
        let size = if self.span == 1 { RUN } else { GROUP }.min(xs.len().next_power_of_two());
        let within = self.sklansky(team, xs.padded(xs.len().next_multiple_of(size), T::zeroed()), size);
        let mut has_carry = Exp::from(false);
        let mut carry = |team: &mut L| {
            let (exists, value) = carry(team);
            has_carry = exists;
            (exists, value)
        };
        let befores = if xs.len() <= size {
            Pull::once(carry(team).1)
        } else {
            let (above, totals) = (Self { span: self.span * size, ..self.clone() }, within.skip(size - 1));
            let befores = above.scan(team, totals.step_by(size), Kind::Exclusive, &mut carry);
            team.compute(befores)
        };
        let this = self.clone();
        Pull::from_fn(xs.len(), move |i| {
            let (before, has_before) = (befores.at(i / size), i.ge(size) | has_carry);
            match kind {
                Kind::Inclusive => this.join(has_before, before, within.at(i), i),
                Kind::Exclusive => {
                    (i % size).eq(0).select(before, this.join(has_before, before, within.at(i - 1), i - 1))
                }
            }
        })
    }

    /// In groups of 2, 4, .., `size`, combines the last of the low half into all of the high half.
    #[track_caller]
    fn sklansky<L: Team>(&self, team: &mut L, mut xs: Pull<T>, size: usize) -> Pull<T> {
        for half in (0..size.ilog2()).map(|stage| 1usize << stage) {
            let this = self.clone();
            xs = team.compute(
                xs.enumerate()
                    .map(move |(i, x)| this.join((i & half).ne(0), xs.at((i & !(half - 1)) - 1), x, i)),
            );
        }
        xs
    }
}

/// Scans the first `len` elements, `size` at a time. It is exclusive if there is an `initial`.
#[track_caller]
pub(crate) fn scan<L: Team, T: Value>(
    team: &mut L,
    xs: Pull<T>,
    len: Exp<usize>,
    size: usize,
    initial: Option<T>,
    f: Operator<T>,
) -> Pull<T> {
    let save = |saver: &mut Saver| {
        saver.pull(xs);
        saver.length(len);
        saver.number(size);
        saver.option(initial, Saver::value);
        save_operator(saver, &f);
    };
    let expand = |b: &mut Block, loader: &mut Loader| {
        scan(
            b,
            loader.pull(),
            loader.length(),
            loader.number(),
            loader.option(Loader::value),
            load_operator(loader),
        )
    };
    if let Some(scanned) = outline(team, xs.len(), save, expand) {
        return scanned;
    }
    let size = if L::MAX_WIDTH == 1 { 1 } else { size };
    let (kind, start) = Kind::of(initial);
    if xs.len() <= size {
        let scanned = Scanner::new(f, len).scan(team, xs, kind, &mut |_| (initial.is_some().into(), start));
        return team.compute(scanned);
    }
    let tiles = xs.chunks_padded(size, T::zeroed()).enumerate();
    let scanned = team.map_accum(tiles, start, |team, carry, (number, tile)| {
        let scanner = Scanner::new(f.clone(), len - len.min(number * size));
        let own = scanner.scan(team, tile, kind, &mut |_| (number.ne(0).or(initial.is_some()), carry));
        let own = team.compute(own);
        let total = scanner.join((kind == Kind::Exclusive).into(), own.last(), tile.last(), (size - 1).into());
        (if kind == Kind::Exclusive { total } else { own.last() }, own)
    });
    team.compute(scanned.take(xs.len()))
}
