//! What a pipeline means, in plain Rust.

use super::*;

/// `None` fails the launch if it is taken.
type Lazy = Option<u32>;

fn mix(x: Lazy, y: Lazy) -> Lazy {
    Some(x?.wrapping_mul(31).wrapping_sub(y?))
}

fn padded(xs: &[Lazy], len: usize) -> Vec<Lazy> {
    (0..len).map(|i| xs.get(i).copied().unwrap_or(Some(7))).collect()
}

fn amount(program: &Program, arrays: &[Vec<Lazy>], amount: Amount) -> usize {
    match amount {
        Amount::Literal(count) => count,
        Amount::Scalar(scalar) => program.scalars[scalar],
        Amount::Len(array) => arrays[array].len(),
    }
}

pub fn output(program: &Program) -> Vec<Lazy> {
    let mut arrays = Vec::from(program.inputs().map(|input| input.into_iter().map(Some).collect()));
    for &step in &program.steps {
        arrays.push(next(program, &arrays, step));
    }
    let xs = &arrays[arrays.len() - 1];
    match program.sink {
        Sink::Whole => xs.clone(),
        Sink::Rev => xs.iter().rev().copied().collect(),
        Sink::Take(count) => xs.iter().take(amount(program, &arrays, count)).copied().collect(),
        Sink::Chain(other) => [xs.as_slice(), &arrays[other]].concat(),
        // Computing takes every element, even one that is then cut.
        Sink::Tiled(_) if xs.contains(&None) => vec![None],
        Sink::Tiled(size) => {
            xs.chunks(size).flat_map(|chunk| padded(chunk, size).into_iter().rev()).take(xs.len()).collect()
        }
    }
}

fn next(program: &Program, arrays: &[Vec<Lazy>], step: Step) -> Vec<Lazy> {
    let (all, amount) = (|array: usize| arrays[array].iter().copied(), |count| amount(program, arrays, count));
    match step {
        Step::Range(len) => (0..amount(len) as u32).map(Some).collect(),
        Step::Rev(a) => all(a).rev().collect(),
        Step::Riffle(a) => {
            let (low, high) = arrays[a].split_at(arrays[a].len().div_ceil(2));
            (0..low.len()).flat_map(|i| [low.get(i), high.get(i)]).flatten().copied().collect()
        }
        Step::Take(a, count) => all(a).take(amount(count)).collect(),
        Step::Skip(a, count) => all(a).skip(amount(count)).collect(),
        Step::EveryNth(a, step) => all(a).step_by(step).collect(),
        Step::Padded(a, len) => padded(&arrays[a], amount(len)),
        Step::Chain(a, b) => all(a).chain(all(b)).collect(),
        Step::Zip(a, b) => all(a).zip(all(b)).map(|(x, y)| mix(x, y)).collect(),
        Step::Doubled(a) => all(a).flat_map(|x| [x, x.map(|x| !x)]).collect(),
        Step::Transposed(a, row) => {
            let xs = padded(&arrays[a], arrays[a].len().next_multiple_of(row));
            (0..row).flat_map(|j| xs.chunks(row).map(move |row| row[j])).collect()
        }
        Step::Stencil { array, distance, is_behind } => {
            let offset = amount(distance) as isize * if is_behind { -1 } else { 1 };
            let neighbour = |i: usize| arrays[array].get(i.checked_add_signed(offset)?);
            all(array).enumerate().map(|(i, x)| neighbour(i).map_or(x, |&y| mix(x, y))).collect()
        }
        Step::Gather { array, indices, slack } => {
            let xs = &arrays[array];
            all(indices).map(|index| *xs.get((index? as usize).checked_rem(xs.len() + slack)?)?).collect()
        }
        Step::Divide { array, modulus, is_guarded } => {
            all(array).map(|x| x?.checked_div(x? % modulus).or(x.filter(|_| is_guarded))).collect()
        }
    }
}
