//! Barriers: every one that is needed is there, and all its threads reach it.

use obsidian_gpu::prelude::*;

use crate::support::*;

#[test]
fn freed_bytes_are_not_written_until_their_last_read() -> Result<()> {
    let reversed = |xs: U32s| Pull::range(1).sequentially(move |b: &mut Block, _| b.compute(xs).rev());
    let found = on_block(&indices(256), |_, xs| reversed(xs).chain(reversed(xs.map(|x| x + 1000))))?;
    assert_eq!(found, table(512, |i| 255 - i % 256 + i / 256 * 1000));
    Ok(())
}

#[test]
fn the_trips_of_a_blocks_loop_do_not_overlap() -> Result<()> {
    let found = on_block(&indices(512), |_, xs| {
        xs.chunks_exact(256).sequentially(|b: &mut Block, part| b.compute(part).rev())
    })?;
    assert_eq!(found, table(512, |i| i ^ 255));
    Ok(())
}

#[test]
fn an_array_of_one_warps_length_reaches_the_whole_block() -> Result<()> {
    let found = on_block_in(modes().chain(at_widths([256])), &indices(32), |b, xs| {
        b.compute(xs.map(|x| x + 1)).select(Pull::range(256).map(|i| i % 32))
    })?;
    assert_eq!(found, table(256, |i| i % 32 + 1));
    Ok(())
}

#[test]
fn a_warps_lanes_are_not_trusted_to_run_in_step() -> Result<()> {
    assert_eq!(on_block(&indices(32), |_, xs| xs.chunks_exact(32).per_warp(halving_sum))?, [496]);
    Ok(())
}

#[test]
fn warps_with_work_do_not_wait_for_those_without() -> Result<()> {
    let found = on_block(&indices(160), |_, xs| xs.chunks_exact(32).per_warp(halving_sum))?;
    assert_eq!(found, table(5, |part| 496 + 1024 * part));
    Ok(())
}

#[test]
fn teams_that_share_a_block_can_loop_for_different_times() -> Result<()> {
    let found = on_grid_in(modes().chain(at_widths([8])), &indices(24), |xs| {
        xs.chunks_exact(8).enumerate().per_block(|b, (r, row)| {
            let state = b.shared(row);
            b.for_range(r + 1, |b, _| {
                let row = state.snapshot(b);
                let next = b.compute(row.map(|x| x + 1));
                state.assign(b, next.rev());
            });
            state.snapshot(b)
        })
    })?;
    assert_eq!(found, table(24, |i| if i / 8 % 2 == 0 { i ^ 7 } else { i } + i / 8 + 1));
    Ok(())
}

#[test]
fn a_new_mutable_array_is_complete_before_it_is_read() -> Result<()> {
    let found = on_block(&indices(256), |b, xs| {
        let m = b.shared(xs);
        Pull::range(256).per_thread(move |t, i| m.load(t, 255 - i))
    })?;
    assert_eq!(found, table(256, |i| 255 - i));
    Ok(())
}

#[test]
fn a_mutable_array_is_reversed_through_a_snapshot_and_not_in_place() -> Result<()> {
    let found = on_block(&indices(256), |b, xs| {
        let m = b.shared(xs);
        let before = m.snapshot(b);
        m.assign(b, before.rev());
        m.snapshot(b)
    })?;
    assert_eq!(found, table(256, |i| 255 - i));

    let outcome = on_block(&indices(256), |b, xs| {
        let m = b.shared(xs);
        m.assign(b, Pull::range(256).per_thread(move |t, i| m.load(t, 255 - i)));
        m.snapshot(b)
    });
    assert_refused(outcome, "race for element");
    Ok(())
}

#[test]
fn a_chunks_output_sees_the_carry_from_before_it() -> Result<()> {
    let found = on_block(&[1u32; 128], |b, xs| {
        b.map_accum(xs.chunks_exact(64), 0u32, |_, carry, chunk| (carry + 64, chunk.map(move |x| x + carry)))
    })?;
    assert_eq!(found, table(128, |i| 1 + i / 64 * 64));
    Ok(())
}

#[test]
fn each_warp_and_each_thread_has_its_own_carry() -> Result<()> {
    fn scan_in_chunks<L: Team>(team: &mut L, xs: U32s) -> Push<L, Exp<u32>> {
        team.map_accum(xs.chunks_exact(32), 0u32, |team, carry, chunk| {
            let scanned = team.scan(chunk, |x, y| x + y).map(move |x| x + carry);
            (scanned.last(), scanned)
        })
    }
    let (input, expected) = (table(128, |i| i / 64 + 1), table(128, |i| (i / 64 + 1) * (i % 64 + 1)));
    assert_eq!(on_block(&input, |_, xs| xs.chunks_exact(64).per_warp(scan_in_chunks))?, expected);
    assert_eq!(on_block(&input, |_, xs| xs.chunks_exact(64).per_thread(scan_in_chunks))?, expected);
    Ok(())
}

#[test]
fn blocks_cannot_read_what_other_blocks_write() {
    let outcome = in_place(&indices(1024), |grid, m| {
        grid.for_each_2d(4, 256, |t, block, i| {
            let x = m.load(t, 1023 - (block * 256 + i));
            m.store(t, block * 256 + i, x);
        });
    });
    assert_refused(outcome, "race for element");
}
