//! The operations of pull arrays, at every kind of length.

use itertools::Itertools;
use obsidian_gpu::prelude::*;

use crate::support::{Input, check_tiles, random, run};

/// Checks a function of a dynamic, a bounded and a static array at each of `lens`.
#[track_caller]
fn check_kinds(
    lens: &[usize],
    dynamic: fn(Input) -> Input,
    bounded: fn(BoundedPull<Exp<u32>>) -> Input,
    fixed: fn(Pull<Exp<u32>>) -> Input,
    reference: fn(Vec<u32>) -> Vec<u32>,
) {
    // One item for each thread keeps the CUDA C short.
    let build =
        |f: &dyn Fn(Input) -> Input| Kernel::with_options("pull", Options::new().width(1024), f).unwrap();
    let (dynamic, bounded) = (build(&dynamic), build(&|xs| bounded(xs.into_bounded(100))));
    for &len in lens {
        let fixed = build(&|xs| fixed(xs.into_static(len)));
        for (kind, kernel) in [("dynamic", &dynamic), ("bounded", &bounded), ("static", &fixed)] {
            assert_eq!(run(kernel, &random(len)).unwrap(), reference(random(len)), "{kind}, {len} elements");
        }
    }
}

/// `traced` and `host` both see the input as `xs`. `host` is anything that can be iterated over.
macro_rules! check {
    ($lens:expr, |$xs:ident| $traced:expr => $host:expr) => {
        check_kinds(
            &$lens,
            |$xs| $traced.into_dyn(),
            |$xs| $traced.into_dyn(),
            |$xs| $traced.into_dyn(),
            |$xs| $host.into_iter().map(|x| x.to_owned()).collect(),
        )
    };
}

const ANY: [usize; 4] = [0, 1, 6, 37];
const TWELVES: [usize; 3] = [0, 12, 60];

#[test]
fn arrays_come_from_functions_and_values() {
    check!(ANY, |xs| Pull::from_fn(xs.len(), |i| (i * i).cast::<u32>()) => (0..xs.len() as u32).map(|i| i * i));
    check!(ANY, |xs| Pull::range(xs.len()).map(Exp::cast) => 0..xs.len() as u32);
    check!(ANY, |xs| Pull::repeat_n(7, xs.len()) => vec![7; xs.len()]);
    check!(ANY, |xs| Pull::once(xs.len().get().cast()) => [xs.len() as u32]);
}

#[test]
fn elements_are_read_by_position() {
    check!([3, 37], |xs| Pull::once([xs.first(), xs.at(2), xs.last()]).flatten() => [xs[0], xs[2], xs[xs.len() - 1]]);
    check!([1, 37], |xs| xs.map(move |x| xs.at(x.cast() % xs.len().get())) => xs.iter().map(|&x| xs[x as usize % xs.len()]));
}

#[test]
fn maps_change_elements_or_indices() {
    check!(ANY, |xs| xs.map(|x| x / 3) => xs.iter().map(|x| x / 3));
    check!(ANY, |xs| xs.enumerate().map(|(i, x)| x >> i) => (0..).zip(xs).map(|(i, x)| x.wrapping_shr(i)));
    check!(ANY, |xs| xs.gather(|i| i / 3) => (0..xs.len()).map(|i| xs[i / 3]));
    check!([6, 37], |xs| xs.select(Pull::range(3).map(|i| 5 - 2 * i)) => [xs[5], xs[3], xs[1]]);
    check!(ANY, |xs| xs.rev() => xs.iter().rev());
}

#[test]
fn parts_stop_at_the_end() {
    check!(ANY, |xs| xs.take(6) => xs.iter().take(6));
    check!(ANY, |xs| xs.skip(5) => xs.iter().skip(5));
    check!(ANY, |xs| xs.skip(2).step_by(4) => xs.iter().skip(2).step_by(4));
    check!(ANY, |xs| xs.evens() => xs.iter().step_by(2));
    check!(ANY, |xs| xs.odds() => xs.iter().skip(1).step_by(2));
    check!(ANY, |xs| xs.padded(9, 5) => xs.into_iter().chain([5; 9]).take(9));
}

fn swapped<N: Length>((first, second): (Pull<Exp<u32>, N>, Pull<Exp<u32>, N>)) -> Pull<Exp<u32>, N> {
    second.chain(first)
}

#[test]
fn splits_lose_nothing_and_chain_joins_them() {
    check!([6, 37], |xs| swapped(xs.split_at(6)) => [&xs[6..], &xs[..6]].concat());
    check!(ANY, |xs| swapped(xs.halve()) => [&xs[xs.len() / 2..], &xs[..xs.len() / 2]].concat());
    check!(ANY, |xs| swapped(xs.deinterleave()) => xs.iter().skip(1).step_by(2).chain(xs.iter().step_by(2)));
}

#[test]
fn zips_stop_at_the_shortest() {
    check!(ANY, |xs| xs.zip(xs.skip(2)).flatten() => xs.windows(3).flat_map(|w| [w[0], w[2]]));
    check!(ANY, |xs| xs.skip(1).zip_with(xs, |x, y| (x / 2) ^ y) => xs.windows(2).map(|w| (w[1] / 2) ^ w[0]));
    check!(ANY, |xs| xs.zip3(xs.skip(2), xs.skip(1)).map(|(x, y, z)| [x, y, z]).flatten()
        => xs.windows(3).flat_map(|w| [w[0], w[2], w[1]]));
    check!(ANY, |xs| swapped(xs.map(|x| (x, !x)).unzip()) => xs.iter().map(|x| !x).chain(xs.clone()));
    check!(ANY, |xs| xs.map(|x| (x, x / 2, !x)).unzip().1 => xs.iter().map(|x| x / 2));
}

#[test]
fn interleaving_alternates() {
    check!(ANY, |xs| xs.interleave(xs.rev().skip(1)) => xs.iter().interleave(xs.iter().rev().skip(1)));
    check!(ANY, |xs| xs.riffle() => xs[..xs.len().div_ceil(2)].iter().interleave(&xs[xs.len().div_ceil(2)..]));
}

#[test]
fn neighbours_group_into_elements() {
    check!(TWELVES, |xs| xs.pairs().map(|(x, y)| (y, x)).flatten() => xs.chunks(2).flat_map(|c| [c[1], c[0]]));
    check!(TWELVES, |xs| xs.array_chunks().map(|[x, y, z]| [z, x, y, x]).flatten()
        => xs.chunks(3).flat_map(|c| [c[2], c[0], c[1], c[0]]));
    check!(TWELVES, |xs| xs.array_chunks().map(|[x, _, _, w]| x.min(w)) => xs.chunks(4).map(|c| c[0].min(c[3])));
}

/// Elements `start`, `start + step`, and so on, for each `start` below `step`.
fn columns(xs: &[u32], step: usize) -> Vec<u32> {
    (0..step).flat_map(|start| xs.iter().skip(start).step_by(step).copied()).collect()
}

#[test]
fn chunks_are_arrays_of_their_own() {
    check!(TWELVES, |xs| xs.chunks_exact(4).map(Pull::rev).flatten() => xs.chunks(4).flat_map(|c| c.iter().rev()));
    check!(ANY, |xs| xs.chunks(5).map(Pull::last) => xs.chunks(5).map(|c| c[c.len() - 1]));
    check!(ANY, |xs| xs.chunks_padded(5, 9).map(Pull::last) => xs.chunks(5).map(|c| *c.get(4).unwrap_or(&9)));
    check!(TWELVES, |xs| xs.chunks_strided(3).flatten() => columns(&xs, xs.len() / 3));
    check!(TWELVES, |xs| xs.chunks_exact(3).flatten_strided() => columns(&xs, 3));
    check!(TWELVES, |xs| xs.chunks_exact(3).transpose().at(1) => xs.chunks(3).map(|row| row[1]));
    check!(TWELVES, |xs| xs.chunks_exact(2).chunks_exact(3).map(|rows| rows.rev().flatten()).flatten()
        => xs.chunks(6).flat_map(|rows| rows.chunks(2).rev().flatten()));
}

#[test]
fn an_unrolled_reduction_folds_from_the_left() {
    for size in [1, 2, 9] {
        check_tiles(
            size,
            |_, xs| xs.reduce_unrolled(|x, y| (x / 3) ^ y),
            |tile| tile.iter().copied().reduce(|x, y| (x / 3) ^ y).into_iter().collect(),
        );
    }
}

#[test]
fn a_stated_length_is_checked() {
    let fixed = Kernel::new("fixed", |xs: Input| xs.into_static(4)).unwrap();
    assert!(run(&fixed, &[1; 5]).unwrap_err().to_string().contains("5 elements, where 4 are expected"));
    let bounded = Kernel::new("bounded", |xs: Input| xs.into_bounded(4)).unwrap();
    assert!(run(&bounded, &[1; 5]).unwrap_err().to_string().contains("more than its capacity of 4"));
}
