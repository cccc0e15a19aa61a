//! What an atomic program means, in plain Rust. A value is held as its bits.

use super::*;

pub fn tile(program: &Program, tile: &[u64]) -> Vec<u64> {
    let (initial, operands) = tile.split_at(program.len);
    let (mut xs, mut results) = (initial.to_vec(), vec![]);
    for (round, operands) in program.rounds.iter().zip(operands.chunks(2 * program.len)) {
        for at in (0..round.count).map(|i| (i * round.stride + round.shift) % program.len) {
            let (a, b) = (operands[at], operands[program.len + at]);
            if round.is_guarded && b % 2 == 1 {
                results.push(0);
            } else {
                results.push(xs[at]);
                xs[at] = updated(program, round.op, xs[at], a, b);
            }
        }
    }
    results.extend(xs);
    results
}

fn updated(program: &Program, op: Op, old: u64, a: u64, b: u64) -> u64 {
    let sign = if op == Op::Sub { -1.0 } else { 1.0 };
    let flush =
        |x: f32| if x.is_subnormal() && program.memory == Memory::Global { 0f32.copysign(x) } else { x };
    match (op, program.ty) {
        (Op::LoadAndStore | Op::Swap, _) => a,
        (_, Ty::F32) => flush(flush(f32::from_word(old)) + flush(f32::from_word(a)) * sign as f32).to_word(),
        (_, Ty::F64) => (f64::from_word(old) + f64::from_word(a) * sign).to_word(),
        (Op::Add, ty) => old.wrapping_add(a) & ty.mask(),
        (Op::Sub, ty) => old.wrapping_sub(a) & ty.mask(),
        (Op::Min, ty) => with_type!(integer ty, T => T::from_word(old).min(T::from_word(a)).to_word()),
        (Op::Max, ty) => with_type!(integer ty, T => T::from_word(old).max(T::from_word(a)).to_word()),
        (Op::And, _) => old & a,
        (Op::Or, _) => old | a,
        (Op::Xor, _) => old ^ a,
        (Op::CompareAndSwap, _) if old == a => b,
        (Op::CompareAndSwap, _) => old,
        (Op::Increment, _) if old >= a => 0,
        (Op::Increment, _) => old + 1,
        (Op::Decrement, _) if old == 0 || old > a => a,
        (Op::Decrement, _) => old - 1,
    }
}
