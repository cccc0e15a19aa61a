//! Variables, branches and loops, in a thread, a warp and a block.

use obsidian_gpu::prelude::*;

use crate::support::{U32s, Written, check_tiles};

/// `traced` runs on each part `xs` of `len` elements, as each kind of `team`.
macro_rules! check {
    ($len:expr, |$team:ident, $xs:ident| $traced:expr, $reference:expr) => {{
        fn program<L: Team>($team: &mut L, $xs: U32s) -> Push<L, Exp<u32>> {
            $traced.into_push()
        }
        check_teams($len, program, program, program, $reference);
    }};
}

type Program<L> = fn(&mut L, U32s) -> Push<L, Exp<u32>>;

#[track_caller]
fn check_teams(
    len: usize,
    thread: Program<Thread>,
    warp: Program<Warp>,
    block: Program<Block>,
    reference: fn(&[u32]) -> Vec<u32>,
) {
    let all = |b: &mut Block, xs: U32s| -> Written {
        let parts = xs.chunks_exact(len);
        block(b, parts.first()).chain(parts.per_warp(warp)).chain(parts.per_thread(thread))
    };
    check_tiles(5 * len, all, |tile| {
        [&tile[..len], tile, tile].concat().chunks(len).flat_map(reference).collect()
    });
}

/// Neither associative nor commutative, so it shows the order of a loop.
fn step(state: Exp<u32>, x: Exp<u32>) -> Exp<u32> {
    (state / 3) ^ x
}

fn host_step(state: u32, x: &u32) -> u32 {
    (state / 3) ^ x
}

fn running<'a>(mut state: u32, xs: impl IntoIterator<Item = &'a u32>) -> Vec<u32> {
    let advance = |x| {
        state = host_step(state, x);
        state
    };
    xs.into_iter().map(advance).collect()
}

#[test]
fn a_variable_is_read_as_it_is_then_and_set_all_at_once() {
    check!(
        2,
        |team, xs| {
            let pair = team.var((xs.first(), xs.last()));
            let (x, y) = pair.get(team);
            pair.set(team, (y, x));
            let (swapped_x, swapped_y) = pair.get(team);
            Pull::once([x, y, swapped_x, swapped_y]).flatten()
        },
        |xs| vec![xs[0], xs[1], xs[1], xs[0]]
    );
}

#[test]
fn branches_follow_the_data() {
    check!(
        2,
        |team, xs| {
            let (x, y) = (team.var(0), team.var(0));
            team.when((xs.first() % 2).eq(0), |team| x.set(team, 1));
            team.when_else(xs.first().lt(xs.last()), |team| y.set(team, 10), |team| y.set(team, 20));
            x.get(team) + y.get(team)
        },
        |xs| vec![1 - xs[0] % 2 + if xs[0] < xs[1] { 10 } else { 20 }]
    );
}

#[test]
fn for_range_counts_in_order_until_a_break() {
    check!(
        9,
        |team, xs| {
            let state = team.var(1);
            team.for_range((xs.first() % 10).cast(), |team, i| {
                team.when((xs.at(i) % 5).eq(0), |team| team.break_loop());
                let before = state.get(team);
                state.set(team, step(before, xs.at(i)));
            });
            state.get(team)
        },
        |xs| vec![xs.iter().take(xs[0] as usize % 10).take_while(|&x| x % 5 != 0).fold(1, host_step)]
    );
}

#[test]
fn while_loops_test_first() {
    check!(
        1,
        |team, xs| {
            let (left, digits) = (team.var(xs.first() % 3 * xs.first().min(99_999)), team.var(0));
            team.while_loop(
                |team| left.get(team).ne(0),
                |team| {
                    let (rest, count) = (left.get(team), digits.get(team));
                    left.set(team, rest / 10);
                    digits.set(team, count + 1);
                },
            );
            digits.get(team)
        },
        |xs| vec![(xs[0] % 3 * xs[0].min(99_999)).checked_ilog10().map_or(0, |log| log + 1)]
    );
    check!(
        1,
        |team, xs| team.iterate_while((xs.first(), 0), |(x, _)| (x % 2).eq(0), |_, (x, n)| (x / 2, n + 1)).1,
        |xs| vec![xs[0].trailing_zeros()]
    );
}

#[test]
fn iterate_passes_the_counter_and_the_state() {
    check!(
        7,
        |team, xs| team.iterate((xs.last() % 8).cast(), 5, |_, i, state| step(state, xs.at(i))),
        |xs| vec![xs[..xs[6] as usize % 8].iter().fold(5, host_step)]
    );
}

#[test]
fn folds_and_scans_go_from_the_left_whether_or_not_they_are_unrolled() {
    for len in [1, 6, 70] {
        check!(len, |team, xs| team.fold(xs, 5, |_, state, x| step(state, x)), |xs| vec![
            xs.iter().fold(5, host_step)
        ]);
        check!(len, |team, xs| team.scan_from(xs, 5, step), |xs| running(5, xs));
        check!(len, |team, xs| team.scan_from(xs.rev(), 5, step).rev(), |xs| {
            running(5, xs.iter().rev()).into_iter().rev().collect()
        });
        check_tiles(
            3 * len,
            |_, xs| {
                xs.chunks_exact(len).per_thread(|t, xs| Pull::once(t.reduce(xs, step)).chain(t.scan(xs, step)))
            },
            |tile| {
                tile.chunks(len).map(|xs| running(0, xs)).flat_map(|s| [&s[len - 1..], &s].concat()).collect()
            },
        );
    }
}

#[test]
fn the_state_of_a_scan_may_have_another_type() {
    check!(
        6,
        |team, xs| team.scan_from(xs, 0u64, |sum, x| sum + x.cast()).map(|sum| (sum >> 8u32).cast()),
        |xs| (1..=6).map(|n| (xs[..n].iter().map(|&x| u64::from(x)).sum::<u64>() >> 8) as u32).collect()
    );
}

#[test]
fn map_accum_joins_what_each_chunk_gives() {
    check!(
        40,
        |team, xs| team.map_accum(xs.chunks_exact(8), 0, |team, carry, chunk| {
            let carried = team.compute(chunk.map(move |x| step(carry, x)));
            (carried.at(3), carried.rev())
        }),
        |xs| {
            let carries = running(0, xs[3..].iter().step_by(8));
            let chunks = xs.chunks(8).zip([0].into_iter().chain(carries));
            chunks.flat_map(|(chunk, carry)| chunk.iter().rev().map(move |x| host_step(carry, x))).collect()
        }
    );
}

#[test]
fn a_team_computes_inside_a_loop_whose_length_depends_on_data() {
    check!(
        12,
        |team, xs| team.iterate((xs.first() % 4).cast(), 1, |team, _, state| {
            let stepped = team.compute(xs.map(move |x| step(state, x)));
            stepped.at((state % 12).cast())
        }),
        |xs| vec![(0..xs[0] % 4).fold(1, |state, _| host_step(state, &xs[state as usize % 12]))]
    );
}
