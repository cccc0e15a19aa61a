//! A pipeline, in the language.

use super::*;

type Words = DynPull<Exp<u32>>;
type Scalars = [Exp<usize>; 2];
type Params<T> = (DynPull<<T as Element>::Traced>, Words, Scalars);

struct Scope {
    arrays: Vec<Words>,
    scalars: Scalars,
}

fn mix(x: Exp<u32>, y: Exp<u32>) -> Exp<u32> {
    x * 31 - y
}

pub fn kernel<T: Packed>(program: &Program, options: Options) -> Result<Kernel<Params<T>, Array<T>>> {
    Kernel::with_options("pipeline", options, |first: DynPull<T::Traced>, second: Words, scalars: Scalars| {
        let mut scope = Scope { arrays: vec![first.map(T::unpack_traced), second], scalars };
        for &step in &program.steps {
            scope.arrays.push(scope.next(step));
        }
        scope.pushed(program.sink).map(T::pack_traced)
    })
}

impl Scope {
    fn amount(&self, amount: Amount) -> Exp<usize> {
        match amount {
            Amount::Literal(count) => count.into(),
            Amount::Scalar(scalar) => self.scalars[scalar],
            Amount::Len(array) => self.arrays[array].len(),
        }
    }

    fn pushed(&self, sink: Sink) -> DynPush<Grid, Exp<u32>> {
        let xs = self.arrays[self.arrays.len() - 1];
        match sink {
            Sink::Whole => xs.into_push(),
            Sink::Rev => xs.into_push().rev(),
            Sink::Take(count) => xs.into_push().take(self.amount(count)),
            Sink::Chain(other) => xs.into_push().chain(self.arrays[other]),
            Sink::Tiled(size) => {
                xs.chunks_padded(size, 7).per_block(|b, chunk| b.compute(chunk).rev()).take(xs.len())
            }
        }
    }

    fn next(&self, step: Step) -> Words {
        let xs = |array: usize| self.arrays[array];
        match step {
            Step::Range(len) => Pull::range(self.amount(len)).map(Exp::cast),
            Step::Rev(a) => xs(a).rev(),
            Step::Riffle(a) => xs(a).riffle(),
            Step::Take(a, count) => xs(a).take(self.amount(count)),
            Step::Skip(a, count) => xs(a).skip(self.amount(count)),
            Step::EveryNth(a, step) => xs(a).step_by(step),
            Step::Padded(a, len) => xs(a).padded(self.amount(len), 7),
            Step::Chain(a, b) => xs(a).chain(xs(b)),
            Step::Zip(a, b) => xs(a).zip_with(xs(b), mix),
            Step::Doubled(a) => xs(a).map(|x| [x, !x]).flatten(),
            Step::Transposed(a, row) => xs(a).chunks_padded(row, 7).flatten_strided(),
            Step::Stencil { array, distance, is_behind } => {
                let (xs, distance) = (xs(array), self.amount(distance));
                xs.enumerate().map(move |(i, x)| match is_behind {
                    true => i.ge(distance).select(mix(x, xs.at(i - distance)), x),
                    false => (i + distance).lt(xs.len()).select(mix(x, xs.at(i + distance)), x),
                })
            }
            Step::Gather { array, indices, slack } => {
                let modulus = xs(array).len() + slack;
                xs(array).select(xs(indices).map(move |index| index.cast::<usize>() % modulus))
            }
            Step::Divide { array, modulus, is_guarded } => xs(array).map(move |x| {
                let quotient = x / (x % modulus);
                if is_guarded { (x % modulus).eq(0).select(x, quotient) } else { quotient }
            }),
        }
    }
}
