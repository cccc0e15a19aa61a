//! From a seed to a pipeline.

use super::*;

pub fn generate(dice: &mut Dice) -> Program {
    let steps: Vec<_> = (2..dice.range(2..=7)).map(|arrays| step(dice, arrays)).collect();
    let arrays = steps.len() + 2;
    let sink = match dice.below(10) {
        0 => Sink::Rev,
        1 => Sink::Take(amount(dice, arrays)),
        2 => Sink::Chain(dice.below(arrays)),
        3..6 => Sink::Tiled(dice.pick(&[1, 3, 8, 32, 100, 256, 1024])),
        _ => Sink::Whole,
    };
    let (lens, scalars) = ([len(dice), len(dice)], [len(dice), dice.below(6)]);
    let (input_seed, format, offset) = (dice.bits(), Format::any(dice), dice.pick(&[0, 0, 0, 1, 2, 3, 4]));
    Program { lens, offset, scalars, input_seed, format, steps, sink }
}

/// Most often near the edge of a tile.
fn len(dice: &mut Dice) -> usize {
    match dice.below(10) {
        0..2 => dice.below(5),
        2..5 => dice.below(2200),
        _ => dice.pick(&[32, 256, 1024, 1024, 2048]) + dice.below(5) - 2,
    }
}

fn amount(dice: &mut Dice, arrays: usize) -> Amount {
    match dice.below(5) {
        0 => Amount::Literal(len(dice)),
        1 => Amount::Literal(dice.below(6)),
        2 => Amount::Len(dice.below(arrays)),
        _ => Amount::Scalar(dice.below(2)),
    }
}

/// A step that most often reads the newest of the `arrays`.
fn step(dice: &mut Dice, arrays: usize) -> Step {
    let (array, other) = (if arrays == 2 || dice.percent(10) { 0 } else { arrays - 1 }, dice.below(arrays));
    match dice.below(20) {
        0 => Step::Range(amount(dice, arrays)),
        1 => Step::Rev(array),
        2 => Step::Riffle(array),
        3 => Step::Take(array, amount(dice, arrays)),
        4 | 5 => Step::Skip(array, amount(dice, arrays)),
        6 => Step::EveryNth(array, dice.range(2..=4)),
        7 => Step::Padded(array, amount(dice, arrays)),
        8 => Step::Chain(array, other),
        9 => Step::Chain(other, array),
        10 | 11 => Step::Zip(array, other),
        12 => Step::Doubled(array),
        13 => Step::Transposed(array, dice.range(2..=5)),
        14..17 => Step::Stencil { array, distance: amount(dice, arrays), is_behind: dice.percent(50) },
        17 | 18 => Step::Gather { array: other, indices: array, slack: dice.below(2) },
        _ => Step::Divide { array, modulus: dice.pick(&[3, 1000, 3000]), is_guarded: dice.percent(40) },
    }
}
