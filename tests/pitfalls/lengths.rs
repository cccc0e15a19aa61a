//! Lengths and indices: no element is lost or invented, and a length that does not fit is an error.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::*;

#[test]
fn no_split_drops_the_tail() -> Result<()> {
    let left_over = "cannot split 10 elements into chunks of 4: 2 are left over";
    let ones = [1u32; 10];
    assert_fails(
        on_grid(&ones, |xs| xs.chunks_exact(4).per_block(halving_sum)),
        ErrorKind::Argument,
        left_over,
    );
    assert_fails(
        on_grid(&ones, |xs| xs.chunks_strided(4).per_block(halving_sum)),
        ErrorKind::Argument,
        left_over,
    );
    assert_refused(on_block(&ones, |_, xs| xs.chunks_exact(4).per_warp(halving_sum)), left_over);
    assert_fails(on_grid(&ones[..5], |xs| xs.pairs()), ErrorKind::Argument, "cannot split 5 elements");
    assert_eq!(on_grid(&ones, |xs| xs.chunks_padded(4, 0).per_block(halving_sum))?, [4, 4, 2]);
    assert_eq!(on_grid(&ones, |xs| xs.chunks(4).per_block(|b, chunk| b.sum(chunk)))?, [4, 4, 2]);
    Ok(())
}

#[test]
fn a_strided_copy_writes_every_element_or_is_refused() -> Result<()> {
    let copy = |b: &mut Block, xs: U32s| b.compute(xs.into_push_strided(4));
    assert_refused(on_block(&indices(10), copy), "2 are left over");
    assert_eq!(on_block(&indices(12), copy)?, indices(12));
    Ok(())
}

#[test]
fn a_step_rounds_the_length_up() -> Result<()> {
    assert_eq!(on_block(&indices(10), |_, xs| xs.skip(1).step_by(4))?, [1, 5, 9]);
    assert_eq!(on_grid(&indices(10), |xs| xs.skip(1).step_by(4))?, [1, 5, 9]);
    Ok(())
}

#[test]
fn halving_an_odd_length_loses_no_element() -> Result<()> {
    let input = [1u32, 2, 3, 4, 5];
    assert_eq!(on_block(&input, |b, xs| b.reduce(xs, |x, y| x + y))?, [15]);
    assert_refused(on_block(&input, halving_sum), "would lose the odd one");
    let outcome = on_grid(&input, |xs| xs.halve().0.zip(xs.halve().1));
    assert_fails(outcome, ErrorKind::Argument, "would lose the odd one");
    Ok(())
}

#[test]
fn a_reduction_does_not_reorder_its_operands() -> Result<()> {
    assert_eq!(on_block(&[0u32, 1, 2, 0], |b, xs| b.reduce(xs, |x, y| x.ne(0).select(x, y)))?, [1]);
    Ok(())
}

#[test]
fn the_textbook_reductions_can_start_below_their_cutoff() -> Result<()> {
    assert_eq!(on_block(&indices(1), |b, xs| crate::reduce::red3(b, xs, |x, y| x + y))?, [0]);
    assert_eq!(on_block(&indices(32), |b, xs| crate::reduce::red7(b, xs, |x, y| x + y))?, [496]);
    Ok(())
}

#[test]
fn take_and_skip_stop_at_the_end_and_a_split_past_it_is_an_error() -> Result<()> {
    let input = indices(4);
    assert_eq!(on_block(&input, |_, xs| xs.take(6))?, input);
    assert_eq!(on_grid(&input, |xs| xs.take(6))?, input);
    assert_eq!(on_block(&input, |_, xs| xs.skip(6))?, []);
    assert_eq!(on_grid(&input, |xs| xs.skip(6))?, []);
    let past_the_end = "cannot split an array of 4 elements at 6";
    assert_refused(on_block(&input, |_, xs| xs.split_at(6).0), past_the_end);
    assert_fails(on_grid(&input, |xs| xs.split_at(6).1), ErrorKind::Argument, past_the_end);
    Ok(())
}

#[test]
fn an_empty_array_has_no_last_element_and_nothing_wraps() -> Result<()> {
    let (none, add) = (indices(0), |x: Exp<u32>, y| x + y);
    assert_refused(on_block(&none, |_, xs| xs.last()), "the array is empty");
    assert_refused(on_block(&none, |_, xs| xs.reduce_unrolled(add)), "the array is empty");
    assert_refused(on_block(&none, |_, xs| Pull::range(1).per_thread(|t, _| t.reduce(xs, add))), "is empty");
    assert_fails(on_grid(&none, |xs| xs.last()), ErrorKind::Fault, "the array is empty");
    assert_eq!(on_block(&none, |b, xs| b.scan_from(xs, 0u32, add))?, []);
    assert_eq!(on_block(&none, |_, xs| Pull::range(1).per_thread(|t, _| t.scan(xs, add)))?, []);
    assert_eq!(on_block(&none, |b, xs| b.compute(xs.rev()))?, []);
    assert_eq!(on_grid(&none, |xs| xs.rev())?, []);
    Ok(())
}

#[test]
fn parts_can_change_their_length_and_need_no_power_of_two() -> Result<()> {
    let pair_sums = |part: U32s| part.pairs().map(|(x, y)| x + y);
    assert_eq!(
        on_block(&indices(8), |b, xs| b.compute(xs.chunks_exact(4).map(pair_sums).flatten()))?,
        [1, 5, 9, 13]
    );
    let found = on_block(&indices(6), |b, xs| b.compute(xs.chunks_exact(3).map(Pull::rev).flatten()))?;
    assert_eq!(found, [2, 1, 0, 5, 4, 3]);
    Ok(())
}

#[test]
fn a_strided_split_can_be_undone() -> Result<()> {
    assert_eq!(on_block(&indices(8), |_, xs| xs.chunks_strided(4).flatten_strided())?, indices(8));
    let found =
        on_block(&indices(8), |_, xs| xs.chunks_strided(4).per_thread(|_, part| part).flatten_strided(4))?;
    assert_eq!(found, indices(8));
    let found = on_grid(&indices(8), |xs| xs.chunks_strided(4).per_block(|_, part| part).flatten_strided(4))?;
    assert_eq!(found, indices(8));
    Ok(())
}

#[test]
fn a_chunk_with_a_carry_can_give_another_length() -> Result<()> {
    let found = on_block(&[1u32; 8], |b, xs| {
        b.map_accum(xs.chunks_exact(4), 0u32, |b, carry, chunk| {
            let total = carry + b.sum(chunk);
            (total, total)
        })
    })?;
    assert_eq!(found, [4, 8]);
    Ok(())
}

#[test]
fn a_mutable_array_is_assigned_only_its_own_length() {
    for len in [4, 16] {
        let outcome = on_block(&indices(8), |b, xs| {
            let m = zeros(b, len);
            m.assign(b, xs);
            m.snapshot(b)
        });
        assert_refused(outcome, &format!("the array has 8 elements, where {len} are expected"));
    }
}

#[test]
fn a_scatter_neither_collides_nor_leaves_the_array() {
    assert_refused(
        on_block(&indices(4), |_, xs| xs.into_push().scatter(|i| i / 2)),
        "element 0 is written twice",
    );
    assert_refused(
        on_block(&indices(4), |_, xs| xs.into_push().scatter(|i| i + 1)),
        "index 4 of an array of 4",
    );
}

#[test]
fn wrong_lengths_and_indices_are_errors_that_leave_the_device_usable() -> Result<()> {
    let gpu = Device::auto()?;
    for options in modes() {
        let eight = Kernel::with_options("eight", options, |xs: Input| xs.into_static(8))?;
        let gather = Kernel::with_options("gather", options, |xs: Input| xs.select(xs.map(Exp::cast)))?;
        assert_fails(
            gpu.run(&eight, &gpu.upload(&indices(5))?),
            ErrorKind::Argument,
            "has 5 elements, where 8",
        );
        let gathered = gpu.run(&gather, &gpu.upload(&[0u32, 1, 4, 3])?)?.to_vec();
        assert_fails(gathered, ErrorKind::Fault, "index 4 is out of range for an array of 4");
        let (input, mut short) = (gpu.upload(&indices(8))?, gpu.zeros::<u32>(4)?);
        assert_eq!(gpu.run_into(&eight, &input, &mut short).unwrap_err().kind(), ErrorKind::Argument);
        assert_eq!(short.to_vec()?, [0; 4]);
        assert_eq!(gpu.run(&gather, &input)?.to_vec()?, indices(8));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU with 9 GiB of memory"]
fn gpu_lengths_go_past_32_bits() -> Result<()> {
    const LEN: usize = (1 << 32) + 5;
    type Bytes = DynPull<Exp<u8>>;
    let gpu = Device::cuda(0)?;
    let ends = Kernel::new("ends", |xs: Bytes| xs.take(5).chain(xs.skip(LEN - 10)))?;
    let pattern = Kernel::new("pattern", |len: Exp<usize>| Pull::range(len).map(|i| (i % 251).cast::<u8>()))?;
    let input = gpu.run(&pattern, LEN)?;
    let expected: Vec<_> = (0..5).chain(LEN - 10..LEN).map(|i| (i % 251) as u8 + 1).collect();
    for options in
        [Options::new(), Options::new().plain(), Options::new().width(48), Options::new().blocks(1000)]
    {
        let increment = Kernel::with_options("increment", options, |xs: Bytes| xs.map(|x| x + 1))?;
        assert_eq!(gpu.run(&ends, &gpu.run(&increment, &input)?)?.to_vec()?, expected, "{options:?}");
    }
    Ok(())
}

#[test]
fn a_dynamic_length_has_a_last_element_and_halves_and_a_blocks_stage() -> Result<()> {
    let input = [7u32, 8, 9];
    assert_eq!(on_grid(&input, |xs| xs.last())?, [9]);
    assert_eq!(on_grid(&input, |xs| xs.halve().0)?, [7]);
    assert_eq!(on_grid(&input, |xs| xs.halve().1)?, [8, 9]);
    let found = in_place(&input, |grid, m| {
        grid.distribute(1, |b, _| b.for_each(m.len(), |t, i| m.store(t, i, i.cast::<u32>())));
    })?;
    assert_eq!(found, [0, 1, 2]);
    Ok(())
}
