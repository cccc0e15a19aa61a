//! The four levels, their nesting, and work that is larger or smaller than the launch.

use std::cell::RefCell;

use obsidian_gpu::prelude::*;

use crate::support::{Input, U32s, Written, check_tiles, every_mode, gpu, random, run, some_modes};

/// Each result needs another thread's, so a missing barrier or a shared part shows.
fn mix(team: &mut impl Team, xs: U32s) -> U32s {
    let thirds = team.compute(xs.map(|x| x / 3));
    team.compute(thirds.rev().zip_with(xs, |x, y| x ^ y).into_push().rev())
}

fn mixed(xs: &[u32], part: usize) -> Vec<u32> {
    xs.chunks(part).flat_map(|xs| xs.iter().zip(xs.iter().rev()).map(|(x, y)| (x / 3) ^ y)).collect()
}

#[test]
fn one_function_computes_in_every_team() {
    check_tiles(100, mix, |tile| mixed(tile, 100));
    for part in [1, 5, 40] {
        check_tiles(7 * part, |_, xs| xs.chunks_exact(part).per_thread(mix), |tile| mixed(tile, part));
        check_tiles(7 * part, |_, xs| xs.chunks_exact(part).per_warp(mix), |tile| mixed(tile, part));
        check_tiles(7 * part, |_, xs| xs.chunks_exact(part).sequentially(mix), |tile| mixed(tile, part));
    }
}

#[test]
fn every_level_nests_in_itself_and_in_those_above() {
    let in_thread = |_: &mut Thread, xs: U32s| xs.chunks_exact(3).sequentially(mix);
    let in_warp = |w: &mut Warp, xs: U32s| {
        let by_threads = w.compute(xs.chunks_exact(6).per_thread(in_thread));
        by_threads.chunks_exact(12).sequentially(mix)
    };
    let in_block = |b: &mut Block, xs: U32s| {
        let by_warps = b.compute(xs.chunks_exact(36).per_warp(in_warp));
        mix(b, by_warps)
    };
    check_tiles(
        216,
        |_, xs| xs.chunks_exact(108).sequentially(in_block),
        |tile| mixed(&mixed(&mixed(tile, 3), 12), 108),
    );
}

#[test]
fn the_grid_gives_parts_to_threads() {
    let kernel = Kernel::new("threads", |xs: Input| xs.chunks_exact(3).per_thread(mix)).unwrap();
    for input in [0, 3, 3300].map(random) {
        assert_eq!(run(&kernel, &input).unwrap(), mixed(&input, 3));
    }
}

#[test]
fn a_rust_loop_repeats_a_stage() {
    let repeated = |tile: &[u32]| (0..4).fold(tile.to_vec(), |xs, _| mixed(&xs, 48));
    check_tiles(48, |b, xs| (0..4).fold(xs, |xs, _| mix(b, xs)), repeated);
}

#[test]
fn parts_that_were_dealt_out_go_back_to_their_places() {
    check_tiles(
        60,
        |_, xs| xs.chunks_strided(4).per_thread(|_, part| part.rev()).flatten_strided(4),
        |tile| tile.chunks(15).rev().flatten().copied().collect(),
    );
}

/// How often `program` visits each of `len` indices, which must not depend on the launch.
#[track_caller]
fn assert_visits(len: usize, times: u32, program: fn(&mut Grid, GlobalMut<Exp<u32>>)) {
    let gpu = gpu();
    for options in some_modes().into_iter().chain([Options::new().width(1).blocks(1)]) {
        let mut visits = gpu.zeros(len).unwrap();
        gpu.run(&Kernel::with_options("visits", options, program).unwrap(), &mut visits).unwrap();
        assert_eq!(visits.to_vec().unwrap(), vec![times; len], "{options:?}");
    }
}

#[test]
fn for_each_visits_every_index_once() {
    assert_visits(2500, 1, |grid, visits| grid.for_each(visits.len(), |t, i| _ = visits.fetch_add(t, i, 1)));
    assert_visits(1100, 3, |grid, visits| {
        grid.distribute(3, |b, _| b.for_each(visits.len(), |t, i| _ = visits.fetch_add(t, i, 1)));
    });
    assert_visits(70, 5, |grid, visits| {
        grid.for_each(5, |t, _| t.for_each(visits.len(), |t, i| _ = visits.fetch_add(t, i, 1)));
    });
}

#[test]
fn distribute_visits_every_group_once() {
    assert_visits(5 * 77, 1, |grid, visits| {
        grid.for_each_2d(visits.len() / 77, 77, |t, group, i| _ = visits.fetch_add(t, group * 77 + i, 1));
    });
    assert_visits(3 * 37 * 45, 1, |grid, visits| {
        grid.distribute(3, |b, block| {
            b.for_each_2d(37, 45, |t, warp, i| _ = visits.fetch_add(t, (block * 37 + warp) * 45 + i, 1));
        });
    });
}

#[test]
fn single_runs_once_for_each_team() {
    assert_visits(1, 1 + 5 * (10 + 3 * 100), |grid, visits| {
        grid.single(|t| _ = visits.fetch_add(t, 0, 1));
        grid.distribute(5, |b, _| {
            b.single(|t| _ = visits.fetch_add(t, 0, 10));
            b.sync();
            b.distribute(3, |w, _| w.single(|t| _ = visits.fetch_add(t, 0, 100)));
        });
    });
}

#[test]
fn no_launch_shape_changes_the_result() {
    let input = random(11 * 70);
    for options in every_mode().flat_map(|options| [options, options.blocks(3)]) {
        let kernel = Kernel::with_options("shapes", options, |xs: Input| xs.chunks_exact(70).per_block(mix));
        assert_eq!(run(&kernel.unwrap(), &input).unwrap(), mixed(&input, 70), "{options:?}");
    }
}

#[test]
fn a_closure_cannot_use_the_level_around_it() {
    // Rust refuses the plain borrow, so it takes a cell.
    let programs: [fn(RefCell<&mut Block>, U32s) -> Written; 4] = [
        |b, xs| {
            let last = b.borrow_mut().var(0);
            xs.per_thread(|_, x| {
                last.set(*b.borrow_mut(), x);
                x
            })
        },
        |b, xs| xs.chunks_exact(4).per_warp(|_, part| b.borrow_mut().compute(part)),
        |b, xs| xs.per_thread(|_, x| b.borrow_mut().iterate(x.cast(), x, |_, _, x| x / 2)),
        |b, xs| xs.per_warp(|_, x| b.borrow_mut().fold(xs, x, |_, x, y| x + y)),
    ];
    for program in programs {
        let program = |b: &mut Block, xs| program(RefCell::new(b), xs);
        let error = Kernel::new("outer", |xs: Input| xs.chunks_exact(8).per_block(program)).unwrap_err();
        assert!(error.to_string().contains("a `Block` is used inside the program of a `"), "{error}");
        assert_eq!(error.line().unwrap().file(), file!());
    }
}
