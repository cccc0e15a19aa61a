//! Runs one team program on rows of many shapes, and compares each row's result with plain Rust's.
//!
//! Each shape runs in one mode, and the modes take turns. `OBSIDIAN_TEST_ALL_MODES=1` runs them all.

use std::fmt::Debug;
use std::panic::Location;

use obsidian_gpu::prelude::*;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const ROWS_PER_BLOCK: usize = 3;
const ROWS: usize = 2 * ROWS_PER_BLOCK;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Who {
    Thread,
    Warp,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Static,
    Bounded,
    Dynamic,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub who: Who,
    pub kind: Kind,
    pub capacity: usize,
}

impl Shape {
    /// Small and odd capacities, and those around the edge of each team's tile.
    pub fn all() -> impl Iterator<Item = Shape> {
        let capacities: [(Who, &[usize]); 3] = [
            (Who::Thread, &[0, 1, 5, 33, 70]),
            (Who::Warp, &[0, 1, 3, 32, 100, 1025]),
            (Who::Block, &[0, 1, 2, 31, 33, 256, 1000, 4096, 4097]),
        ];
        capacities.into_iter().flat_map(|(who, capacities)| {
            capacities.iter().flat_map(move |&capacity| {
                [Kind::Static, Kind::Bounded, Kind::Dynamic].map(|kind| Shape { who, kind, capacity })
            })
        })
    }

    /// Those that an array can be computed from.
    pub fn computable() -> impl Iterator<Item = Shape> {
        Self::all().filter(|shape| shape.kind != Kind::Dynamic)
    }

    fn lens(self, least: usize, rng: &mut impl Rng) -> [usize; ROWS] {
        let most = self.capacity;
        match self.kind {
            Kind::Static => [most; ROWS],
            _ => [0, 1, most / 2, rng.random_range(0..=most), most.saturating_sub(1), most]
                .map(|len| len.clamp(least, most)),
        }
    }
}

/// Placed and plain, at the compiler's width and at several others.
pub fn modes() -> Vec<Options> {
    let new = Options::new();
    let placed = [1, 8, 32, 48, 64, 100, 256].map(|width| new.width(width));
    [new, new.plain(), new.plain().width(17), new.plain().width(128)].into_iter().chain(placed).collect()
}

/// A team program for any team and any kind of length. `program!` makes one.
pub trait Program: 'static {
    type In: Element + Debug;
    type Out: Element + Debug + PartialEq;

    fn run<L: Team, N: Length>(team: &mut L, xs: Pull<Traced<Self::In>, N>) -> Marked<Self::Out>;
}

pub type Traced<T> = <T as Element>::Traced;

/// A result as long as its capacity, in which the real elements are marked.
pub type Marked<T> = Pull<(Exp<bool>, Traced<T>)>;

pub fn marked<T: Value>(result: Pull<T, impl Length>) -> Pull<(Exp<bool>, T)> {
    let capacity = result.len().capacity().unwrap_or(0);
    result.map(|x| (true.into(), x)).padded(capacity, (false, T::zeroed()))
}

/// A [`Program`] from its element types and a body that gives a pull array.
macro_rules! program {
    ($in:ty => $out:ty, |$team:ident, $xs:ident| $body:expr) => {{
        struct This;
        impl $crate::sweep::Program for This {
            type In = $in;
            type Out = $out;

            fn run<L: Team, N: Length>(
                $team: &mut L,
                $xs: Pull<$crate::sweep::Traced<$in>, N>,
            ) -> $crate::sweep::Marked<$out> {
                $crate::sweep::marked($body)
            }
        }
        This
    }};
}

type Row<T> = (Pull<Traced<T>>, Exp<usize>);

fn on_row<P: Program>(team: &mut impl Team, kind: Kind, (row, len): Row<P::In>) -> Marked<P::Out> {
    match kind {
        Kind::Static => P::run(team, row),
        Kind::Bounded => P::run(team, row.into_bounded(row.len()).take(Bounded::new(len, row.len()))),
        Kind::Dynamic => P::run(team, row.into_dyn().take(len)),
    }
}

/// The program's result on the first `lens[r]` elements of each row `r` of `elements`.
pub fn run<P: Program>(
    _: &P,
    Shape { who, kind, capacity }: Shape,
    options: Options,
    elements: &[P::In],
    lens: &[usize],
) -> Result<Vec<Vec<P::Out>>> {
    let kernel =
        Kernel::with_options("rows", options, |xs: DynPull<Traced<P::In>>, lens: DynPull<Exp<usize>>| {
            let rows = xs.chunks_exact(capacity.max(1)).map(move |row| row.take(capacity)).zip(lens);
            match who {
                Who::Thread => rows.per_thread(|t, row| on_row::<P>(t, kind, row)),
                Who::Warp => rows
                    .chunks_exact(ROWS_PER_BLOCK)
                    .per_block(|_, rows| rows.per_warp(|w, row| on_row::<P>(w, kind, row))),
                Who::Block => rows.per_block(|b, row| on_row::<P>(b, kind, row)),
            }
        })?;
    let gpu = Device::auto()?;
    let found = gpu.run(&kernel, (&gpu.upload(elements)?, &gpu.upload(lens)?))?.to_vec()?;
    let size = found.len() / lens.len();
    let real = |row: &[(bool, P::Out)]| row.iter().filter(|x| x.0).map(|x| x.1).collect();
    Ok((0..lens.len()).map(|row| real(&found[row * size..][..size])).collect())
}

/// Compares the program with `expected` on rows of at least `least` elements. `draw` is given the
/// row's number, so that rows can differ in character.
#[track_caller]
pub fn check<P: Program>(
    program: P,
    shapes: impl Iterator<Item = Shape>,
    least: usize,
    draw: impl Fn(&mut ChaCha8Rng, usize) -> P::In,
    expected: impl Fn(&[P::In]) -> Vec<P::Out>,
) {
    let mut rng = ChaCha8Rng::seed_from_u64(Location::caller().line().into());
    for shape in shapes.filter(|shape| shape.capacity >= least) {
        let stride = shape.capacity.max(1);
        let elements: Vec<_> = (0..ROWS * stride).map(|i| draw(&mut rng, i / stride)).collect();
        let lens = shape.lens(least, &mut rng);
        // The default mode is the one that users get, so it has half of the turns.
        let turn = if rng.random() { Options::new() } else { *modes().choose(&mut rng).unwrap() };
        for options in std::env::var_os("OBSIDIAN_TEST_ALL_MODES").map_or(vec![turn], |_| modes()) {
            let case = format!("{shape:?}, width {:?}, plain: {}", options.width, options.plain);
            let found = run(&program, shape, options, &elements, &lens);
            for (row, found) in found.unwrap_or_else(|error| panic!("{case}: {error}")).iter().enumerate() {
                let expected = expected(&elements[row * stride..][..lens[row]]);
                assert_eq!(found.len(), expected.len(), "{case}: row {row}");
                for (i, (found, expected)) in found.iter().zip(&expected).enumerate() {
                    assert_eq!(found, expected, "{case}: element {i} of row {row}, which has {}", lens[row]);
                }
            }
        }
    }
}
