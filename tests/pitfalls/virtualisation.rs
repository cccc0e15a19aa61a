//! Work that is larger than the team or the grid loops, and work that is smaller leaves threads idle.

use obsidian_gpu::prelude::*;

use crate::support::*;

fn increment_by_warps(xs: U32s) -> Push<Block, Exp<u32>> {
    xs.chunks_exact(32).per_warp(|w, part| w.compute(part.map(|x| x + 1)))
}

#[test]
fn warp_programs_run_on_less_than_a_warp_and_on_a_partial_one() -> Result<()> {
    assert_eq!(on_block(&indices(64), |_, xs| increment_by_warps(xs))?, table(64, |i| i + 1));
    Ok(())
}

#[test]
fn the_last_pass_of_a_stage_runs_the_remainder() -> Result<()> {
    for len in [31, 33, 64, 100] {
        assert_eq!(
            on_block(&indices(len), |b, xs| b.compute(xs.map(|x| x + 1)).rev())?,
            table(len, |i| len - i)
        );
    }
    Ok(())
}

fn on_blocks(counts: &[u32]) -> impl Iterator<Item = Options> {
    modes()
        .chain(at_widths([64]))
        .flat_map(move |options| counts.iter().map(move |&count| options.blocks(count)))
}

#[test]
fn a_block_can_run_several_chunks_or_none() -> Result<()> {
    for len in [7 * 256, 0] {
        let found = on_grid_in(on_blocks(&[1, 3, 10]), &indices(len), |xs| {
            xs.chunks_exact(256).per_block(|b, chunk| b.compute(chunk).rev())
        })?;
        assert_eq!(found, table(len, |i| i ^ 255));
    }
    Ok(())
}

#[test]
fn work_over_the_grid_stops_at_its_end() -> Result<()> {
    let found = agreed(on_blocks(&[1, 2]), |gpu, options| {
        let kernel = Kernel::with_options(
            "add",
            options,
            |grid: &mut Grid, len: Exp<usize>, m: GlobalMut<Exp<u32>>| {
                grid.for_each(len, |t, i| _ = m.fetch_add(t, i, 1));
            },
        )?;
        let mut counts = gpu.zeros::<u32>(200)?;
        gpu.run(&kernel, (100, &mut counts))?;
        counts.to_vec()
    })?;
    assert_eq!(found, table(200, |i| u32::from(i < 100)));
    assert_eq!(on_grid_in(on_blocks(&[1, 2]), &indices(100), |xs| xs.map(|x| x + 1))?, table(100, |i| i + 1));
    Ok(())
}

#[test]
fn warps_get_work_inside_a_loop() -> Result<()> {
    let found =
        on_block(&indices(128), |_, xs| xs.chunks_exact(64).sequentially(|_, part| increment_by_warps(part)))?;
    assert_eq!(found, table(128, |i| i + 1));
    Ok(())
}

#[test]
fn collectives_work_with_a_partial_last_warp() -> Result<()> {
    let found = on_block_in(at_widths([1, 17, 33, 48, 100]), &table(100, |i| i + 1), |b, xs| {
        b.scan(xs, |x, y| x + y).chain(Pull::once(b.sum(xs)))
    })?;
    assert_eq!(found, [table(100, |i| (i + 1) * (i + 2) / 2), vec![5050]].concat());
    Ok(())
}
