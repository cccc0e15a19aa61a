//! Lets values whose lives do not meet share a register, by a linear scan. An unrolled kernel has
//! many thousands of values, and each of a block's threads needs its own copy of every register.

use crate::code::{Op, Reg};

/// Renames the registers of `ops`, all below `count`, and returns how many remain.
pub fn pack(ops: &mut [Op], count: usize) -> usize {
    let mut dying = vec![Vec::new(); ops.len()];
    for (register, last) in last_uses(ops, count).into_iter().enumerate() {
        dying[last].push(register);
    }
    let mut names: Vec<Option<Reg>> = vec![None; count];
    let (mut free, mut used) = (Vec::new(), 0);
    for (op, dying) in ops.iter_mut().zip(dying) {
        op.for_each_register(|register| {
            *register = *names[*register as usize].get_or_insert_with(|| {
                free.pop().unwrap_or_else(|| {
                    used += 1;
                    used - 1
                })
            });
        });
        // Only now, so that a shuffle never overwrites a value that another lane has yet to read.
        free.extend(dying.into_iter().filter_map(|register| names[register]));
    }
    used as usize
}

/// The last operation that needs each register. What a loop uses from before it lasts to its end.
fn last_uses(ops: &mut [Op], count: usize) -> Vec<usize> {
    // The first and last operation of each loop, with the outermost of the earliest on top.
    let mut coming: Vec<_> = (ops.iter().enumerate())
        .filter_map(|(end, op)| if let Op::Repeat(start) = *op { Some((start as usize, end)) } else { None })
        .collect();
    coming.sort_unstable_by_key(|&(start, end)| (std::cmp::Reverse(start), end));

    let mut open: Vec<(usize, usize)> = Vec::new();
    let (mut first, mut last) = (vec![None; count], vec![0; count]);
    for (at, op) in ops.iter_mut().enumerate() {
        while let Some(entered) = coming.pop_if(|&mut (start, _)| start == at) {
            open.push(entered);
        }
        op.for_each_register(|&mut register| {
            let register = register as usize;
            let born = *first[register].get_or_insert(at);
            let needed_until = open.iter().find(|&&(start, _)| start > born).map_or(at, |&(_, end)| end);
            last[register] = needed_until.max(last[register]);
        });
        open.pop_if(|&mut (_, end)| end == at);
    }
    last
}
