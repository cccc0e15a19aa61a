//! The ways in which blocks cooperate, in kernels of the user's own.

use obsidian_gpu::prelude::*;
use obsidian_gpu::{Earlier, ErrorKind};
use obsidian_ir::AtomicOp;
use obsidian_ir::spmd::{self, Stmt};
use obsidian_sim::{Memory, Module, ReportKind};

use crate::support::*;

type U32 = Exp<u32>;
type Affines = DynPull<AffineExp>;

const TILE: usize = 4;

/// Teams that share a CUDA block, widths that divide nothing, and fewer blocks than tiles.
fn modes() -> [Options; 9] {
    let new = Options::new();
    [
        new,
        new.plain(),
        new.width(1),
        new.width(4),
        new.width(7),
        new.width(48).plain(),
        new.width(64).blocks(1),
        new.width(8).blocks(2),
        new.width(64).blocks(3),
    ]
}

fn composed(options: Options) -> Result<Kernel<Affines, Array<(Affine, usize)>>> {
    Kernel::with_options("composed", options, |xs: Affines| {
        xs.chunks(TILE).into_bounded(50).per_block_then(
            |b, tile| b.reduce(tile, compose_exp),
            |b, parts| (b.reduce(parts.padded(50, (1, 0)), compose_exp), parts.len().get()),
        )
    })
}

fn tallied(options: Options) -> Result<Kernel<DynPull<U32>, Array<usize>>> {
    Kernel::with_options("tallied", options, |xs: DynPull<U32>| {
        xs.map(|x| x % 5).chunks(TILE).into_bounded(50).per_block_tallied(|b, tile| b.histogram(tile, 5))
    })
}

fn chained(options: Options, lag: usize) -> Result<Kernel<Affines, Array<Affine>>> {
    Kernel::with_options("chained", options, |xs: Affines| {
        xs.chunks_exact(TILE).per_block_chained(
            lag,
            |b, tile| b.reduce(tile, compose_exp),
            |b, summaries| b.reduce(summaries, compose_exp),
            |b, tile, earlier| {
                let (own, before) = (b.scan(tile, compose_exp), earlier.combined(b));
                own.map(move |x| earlier.count().eq(0).select(x, compose_exp(before, x)))
            },
        )
    })
}

/// The CUDA C of each of those kernels in each mode.
pub fn sources() -> Result<Vec<String>> {
    let each = |options| {
        Ok([composed(options)?.cuda(), tallied(options)?.cuda(), chained(options, 3)?.cuda()].map(String::from))
    };
    Ok(modes().into_iter().map(each).collect::<Result<Vec<_>>>()?.concat())
}

#[test]
fn the_last_block_gets_every_result_in_order() -> Result<()> {
    let devices = schedules();
    for options in modes() {
        let kernel = composed(options)?;
        for (gpu, len) in devices.iter().flat_map(|gpu| [200, 0, 1, 37].map(|len| (gpu, len))) {
            let host = affines(len);
            let expected = (host.iter().copied().fold((1, 0), compose), len.div_ceil(TILE));
            assert_eq!(gpu.run(&kernel, &gpu.upload(&host)?)?.to_vec()?, [expected], "{len}, {options:?}");
        }
    }
    Ok(())
}

#[test]
fn a_tally_starts_from_zero_at_every_launch() -> Result<()> {
    let devices = schedules();
    for options in modes() {
        let kernel = tallied(options)?;
        for (gpu, len) in devices.iter().flat_map(|gpu| [200, 0, 1, 37].map(|len| (gpu, len))) {
            let host = random::<u32>(len);
            let expected = [0, 1, 2, 3, 4].map(|bin| host.iter().filter(|&x| x % 5 == bin).count());
            assert_eq!(gpu.run(&kernel, &gpu.upload(&host)?)?.to_vec()?, expected, "{len}, {options:?}");
        }
    }
    Ok(())
}

#[test]
fn a_chain_is_right_in_every_mode_and_at_any_lag() -> Result<()> {
    let devices = schedules();
    for (options, lag) in modes().into_iter().flat_map(|options| [(options, 0), (options, 9)]) {
        let kernel = chained(options, lag)?;
        for (gpu, tiles) in devices.iter().zip([37, 1, 9]).chain([(&devices[0], 0)]) {
            let host = affines(tiles * TILE);
            let found = gpu.run(&kernel, &gpu.upload(&host)?)?.to_vec()?;
            assert!(found == running(&host, compose), "{tiles} tiles, lag {lag}, {options:?}");
        }
    }
    Ok(())
}

#[test]
fn a_chain_crosses_groups_when_teams_share_blocks_or_the_lag_is_long() -> Result<()> {
    let (gpu, new) = (gpu(), Options::new());
    for (options, lag, tiles) in [(new.width(4), 0, 520), (new.width(8).blocks(1), 5, 257), (new, 1100, 300)] {
        let host = affines(tiles * TILE);
        assert_same(gpu.run(&chained(options, lag)?, &gpu.upload(&host)?), &running(&host, compose));
    }
    Ok(())
}

/// Each tile gives what `f` makes of its first element and its way to the earlier sums.
fn on_chain(
    options: Options,
    f: impl Fn(&mut Block, U32, Earlier<U32>) -> U32,
) -> Result<Kernel<DynPull<U32>, Array<u32>>> {
    Kernel::with_options("on_chain", options, |xs: DynPull<U32>| {
        xs.per_block_chained(2, |_, x| 12 / x, |b, sums| b.sum(sums), f)
    })
}

#[test]
fn nobody_hangs_on_a_tile_that_never_asks_or_asks_again_or_fails() -> Result<()> {
    for (gpu, options) in schedules().iter().cycle().zip(modes()) {
        let kernel = on_chain(options, |b, x, earlier| {
            b.iterate(x.cast::<usize>() - x.min(1).cast::<usize>(), 0, |b, _, sum| sum + earlier.combined(b))
        })?;
        assert_error(gpu.run(&kernel, &gpu.upload(&[2, 0, 2, 3])?)?.to_vec(), ErrorKind::Fault, "zero");
        assert_same(gpu.run(&kernel, &gpu.upload(&[2, 1, 3, 1, 2])?), &[0, 0, 36, 0, 34]);
    }
    Ok(())
}

#[test]
fn a_chain_of_statements_writes_its_own_tiles() -> Result<()> {
    let kernel = Kernel::new("offsets", |grid: &mut Grid, xs: DynPull<U32>, out: GlobalMut<U32>| {
        xs.for_each_chained(
            grid,
            1,
            |_, x| x,
            |b, sums| b.sum(sums),
            |b, x, earlier| {
                let before = earlier.combined(b);
                b.single(|t| _ = out.fetch_add(t, before.cast::<usize>(), x));
            },
        );
    })?;
    let gpu = gpu();
    let mut out = gpu.zeros::<u32>(6)?;
    gpu.run(&kernel, (&gpu.upload(&[2, 1, 3])?, &mut out))?;
    assert_same(Ok(out), &[2, 0, 1, 3, 0, 0]);
    Ok(())
}

#[test]
fn what_could_hang_is_refused() {
    let in_a_thread = on_chain(Options::new(), |b, x, earlier| {
        let b = std::cell::RefCell::new(b);
        let one: Push<Block, U32> = Pull::once(x).per_thread(|_, _| earlier.combined(&mut b.borrow_mut()));
        b.into_inner().compute(one).first()
    });
    assert_error(in_a_thread, ErrorKind::Build, "inside the program of a `Thread`");

    let twice = Kernel::new("twice", |xs: DynPull<U32>| {
        let total = || xs.into_bounded(9).per_block_then(|_, x| x, |b, xs| b.sum(xs));
        (total(), total())
    });
    assert_error(twice, ErrorKind::Build, "already cooperate");

    let too_many =
        Kernel::new("too_many", |xs: DynPull<U32>| xs.into_bounded(65_536).per_block_tallied(|_, x| x));
    assert_error(too_many, ErrorKind::Build, "65535");
}

#[test]
fn blocks_cannot_cooperate_in_a_loop() {
    let chain = |grid: &mut Grid, xs: DynPull<U32>, out: GlobalMut<U32>| {
        xs.for_each_chained(
            grid,
            0,
            |_, x| x,
            |b, sums| b.sum(sums),
            |b, _, earlier| {
                let before = earlier.combined(b);
                b.single(|t| _ = out.fetch_add(t, 0, before));
            },
        );
    };
    let looped = Kernel::new("looped", |grid: &mut Grid, xs: DynPull<U32>, out: GlobalMut<U32>| {
        grid.for_range(3, |grid, _| chain(grid, xs, out));
    });
    assert_error(looped, ErrorKind::Build, "cooperate");
    let repeated = Kernel::new("repeated", |xs: DynPull<U32>| {
        Pull::range(3)
            .sequentially(|_: &mut Grid, _| xs.into_bounded(9).per_block_then(|_, x| x, |b, xs| b.sum(xs)))
    });
    assert_error(repeated, ErrorKind::Build, "cooperate");
}

#[test]
fn more_parts_than_the_bound_are_an_error_that_spoils_no_later_launch() -> Result<()> {
    let (gpu, kernel) = (gpu(), tallied(Options::new())?);
    assert_error(gpu.run(&kernel, &gpu.zeros(201)?), ErrorKind::Argument, "51");
    assert_same(gpu.run(&kernel, &gpu.zeros(200)?), &[200, 0, 0, 0, 0]);
    Ok(())
}

#[test]
fn the_simulator_reports_a_block_that_waits_for_ever() -> Result<()> {
    let report = |kernel: &spmd::Kernel| {
        let (input, mut scratch, mut output) = ([1; 3 * 4], [0; 4 * 8], [0; 4]);
        let mut arrays = [Memory::Read(&input), Memory::Write(&mut scratch), Memory::Write(&mut output)];
        Module::new(kernel).launch(3, &mut arrays, &[3], 0).err().map(|report| report.kind)
    };
    let good = Kernel::with_options("total", Options::new().width(64), |xs: DynPull<U32>| {
        xs.into_bounded(3).per_block_then(|_, x| x, |b, xs| b.sum(xs))
    })?;
    assert_eq!(report(good.spmd()), None);
    let mut silent = good.spmd().clone();
    spmd::visit_lists(&mut silent.body, &mut |stmts| {
        stmts.retain(|stmt| !matches!(stmt, Stmt::Atomic { op: AtomicOp::Swap, .. }));
    });
    assert_eq!(report(&silent), Some(ReportKind::Deadlock));
    Ok(())
}
