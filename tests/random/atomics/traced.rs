//! An atomic program, in the language.

use obsidian_gpu::{AtomicInteger, AtomicNumber, Mutable};

use super::*;

type Params<T> = (DynPull<Exp<T>>, GlobalMut<Exp<T>>);

/// An element of a mutable array, and the operands for it.
pub struct Site<T, N> {
    xs: Mutable<Exp<T>, N>,
    at: Exp<usize>,
    a: Exp<T>,
    b: Exp<T>,
}

/// Picks, for each type, the widest of the functions below.
pub trait Atomics: AtomicNumber {
    fn apply<N: Length>(op: Op, t: &mut Thread, site: Site<Self, N>) -> Exp<Self>;
}

macro_rules! atomics {
    ($($type:ty: $function:ident),*) => {$(
        impl Atomics for $type {
            fn apply<N: Length>(op: Op, t: &mut Thread, site: Site<Self, N>) -> Exp<Self> {
                $function(op, t, site)
            }
        }
    )*};
}
atomics!(u32: counter, u64: integer, i32: integer, i64: integer, f32: number, f64: number);

fn counter<N: Length>(op: Op, t: &mut Thread, site: Site<u32, N>) -> Exp<u32> {
    match op {
        Op::Increment => site.xs.fetch_increment(t, site.at, site.a),
        Op::Decrement => site.xs.fetch_decrement(t, site.at, site.a),
        _ => integer(op, t, site),
    }
}

fn integer<T: AtomicInteger, N: Length>(op: Op, t: &mut Thread, site: Site<T, N>) -> Exp<T> {
    let Site { xs, at, a, b } = site;
    match op {
        Op::Min => xs.fetch_min(t, at, a),
        Op::Max => xs.fetch_max(t, at, a),
        Op::And => xs.fetch_and(t, at, a),
        Op::Or => xs.fetch_or(t, at, a),
        Op::Xor => xs.fetch_xor(t, at, a),
        Op::CompareAndSwap => xs.compare_and_swap(t, at, a, b),
        _ => number(op, t, site),
    }
}

fn number<T: AtomicNumber, N: Length>(op: Op, t: &mut Thread, Site { xs, at, a, .. }: Site<T, N>) -> Exp<T> {
    match op {
        Op::Add => xs.fetch_add(t, at, a),
        Op::Sub => xs.fetch_sub(t, at, a),
        Op::Swap => xs.swap(t, at, a),
        _ => {
            let old = xs.load(t, at);
            xs.store(t, at, a);
            old
        }
    }
}

pub fn kernel<T: Atomics>(program: &Program, options: Options) -> Result<Kernel<Params<T>, Array<T>>> {
    Kernel::with_options("atomics", options, |input: DynPull<Exp<T>>, global: GlobalMut<Exp<T>>| {
        let tiles = input.chunks_exact(program.tile_len());
        match program.memory {
            Memory::Thread => tiles.per_thread(|t, tile| in_own_memory(program, t, tile)),
            Memory::Warp => tiles.per_block(|_, tile| {
                tile.chunks_exact(tile.len()).per_warp(|w, tile| in_own_memory(program, w, tile))
            }),
            Memory::Block => tiles.per_block(|b, tile| in_own_memory(program, b, tile)),
            Memory::Global => tiles.enumerate().per_block(|b, (number, tile)| {
                let start = number * program.len;
                b.for_each(program.len, |t, i| global.store(t, start + i, tile.at(i)));
                rounds(program, b, tile, global, start)
            }),
        }
    })
}

fn in_own_memory<T: Atomics>(program: &Program, team: &mut impl Team, tile: Pull<Exp<T>>) -> Pull<Exp<T>> {
    let xs = team.shared(tile.take(program.len));
    rounds(program, team, tile, xs, 0.into())
}

fn rounds<T: Atomics, N: Length>(
    program: &Program,
    team: &mut impl Team,
    tile: Pull<Exp<T>>,
    xs: Mutable<Exp<T>, N>,
    start: Exp<usize>,
) -> Pull<Exp<T>> {
    let (len, mut results) = (program.len, vec![]);
    for (number, round) in program.rounds.iter().enumerate() {
        let olds = Pull::range(round.count).per_thread(|t, i| {
            let (at, old) = ((i * round.stride + round.shift) % len, t.var(Exp::from(T::ZERO)));
            let [a, b] = [1, 2].map(|row| tile.at(at + (2 * number + row) * len));
            t.when((b.to_bits().cast::<u32>() & u32::from(round.is_guarded)).eq(0), |t| {
                let found = T::apply(round.op, t, Site { xs, at: start + at, a, b });
                old.set(t, found);
            });
            old.get(t)
        });
        results.push(team.compute(olds));
    }
    let last = team.compute(Pull::range(len).per_thread(|t, i| xs.load(t, start + i)));
    results.into_iter().rfold(last, |later, olds| olds.chain(later))
}
