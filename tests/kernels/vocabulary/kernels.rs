//! Parameters and outputs, and what a kernel tells the host: `assert` and `print`.

use std::process::Command;

use itertools::Itertools;
use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::{Input, gpu, random, run, some_modes, total};

#[test]
fn scalars_and_arrays_come_in_any_order() {
    let kernel = Kernel::new(
        "mixed",
        |flip: Exp<bool>, xs: DynPull<Exp<i8>>, scale: Exp<f64>, ys: DynPull<Exp<f16>>, shift: Exp<i16>| {
            xs.zip_with(ys, move |x, y| flip.select(-x, x).cast() * scale + y.cast() + shift.cast())
        },
    );
    let (gpu, kernel) = (gpu(), kernel.unwrap());
    let xs = gpu.upload(&[1i8, -2, 3]).unwrap();
    let ys = gpu.upload(&[0.5, 0.25].map(f16::from_f32)).unwrap();
    let results =
        |flip, scale, shift| gpu.run(&kernel, (flip, &xs, scale, &ys, shift)).unwrap().to_vec().unwrap();
    assert_eq!(results(false, 10.0, 0), [10.5, -19.75]);
    assert_eq!(results(true, 2.0, -300), [-301.5, -295.75]);
}

#[test]
fn outputs_have_their_own_types_and_lengths() {
    let (gpu, input) = (gpu(), random(150));
    for options in some_modes() {
        let kernel = Kernel::with_options("outputs", options, |xs: Input, count: Exp<usize>| {
            let sums = xs.chunks(64).per_block(|b, tile| b.sum(tile));
            (xs.rev().map(Exp::cast::<u8>), sums, Pull::range(count))
        });
        let (bytes, sums, range) = gpu.run(&kernel.unwrap(), (&gpu.upload(&input).unwrap(), 3)).unwrap();
        assert_eq!(bytes.to_vec().unwrap(), input.iter().rev().map(|&x| x as u8).collect_vec());
        assert_eq!(sums.to_vec().unwrap(), input.chunks(64).map(total).collect_vec());
        assert_eq!(range.to_vec().unwrap(), [0, 1, 2]);
    }
}

#[test]
fn one_program_fills_two_existing_outputs() {
    let kernel = Kernel::new("best", |xs: DynPull<Exp<f32>>| {
        xs.chunks_exact(3).per_block(|b, row| (b.max(row), b.argmax(row))).unzip()
    });
    let gpu = gpu();
    let xs = gpu.upload(&[1.0f32, 9.0, 2.0, -1.0, -5.0, -3.0]).unwrap();
    let (mut values, mut places) = (gpu.full(2, f32::NAN).unwrap(), gpu.full(2, usize::MAX).unwrap());
    gpu.run_into(&kernel.unwrap(), &xs, (&mut values, &mut places)).unwrap();
    assert_eq!((values.to_vec().unwrap(), places.to_vec().unwrap()), (vec![9.0, -1.0], vec![1, 0]));
}

#[test]
fn a_kernel_with_only_effects_runs_again_and_again() {
    let kernel = Kernel::new("add", |grid: &mut Grid, sums: GlobalMut<Exp<i32>>, step: Exp<i32>| {
        grid.for_each(sums.len(), |t, i| _ = sums.fetch_add(t, i, step));
    });
    let (gpu, kernel) = (gpu(), kernel.unwrap());
    let mut sums = gpu.zeros(5).unwrap();
    sums.fill(100).unwrap();
    (1..=4).for_each(|step| gpu.run(&kernel, (&mut sums, -step)).unwrap());
    gpu.check().unwrap();
    assert_eq!(sums.to_vec().unwrap(), [90; 5]);
}

#[test]
fn the_shared_memory_of_a_block_can_be_limited() {
    let build = |bytes| {
        Kernel::with_options("limited", Options::new().plain().shared_bytes(bytes), |xs: Input| {
            xs.chunks_exact(1024).per_block(|b, xs| b.compute(xs).rev())
        })
    };
    assert_eq!(
        run(&build(4096).unwrap(), &random(1024)).unwrap(),
        random(1024).into_iter().rev().collect_vec()
    );
    assert!(build(4095).unwrap_err().to_string().contains("4096 bytes"));
}

#[test]
fn an_assertion_of_any_level_fails_the_launch_with_its_text() {
    for options in some_modes() {
        let kernel = Kernel::with_options("asserts", options, |grid: &mut Grid, xs: Input| {
            grid.assert(xs.first().ne(1), "grid");
            xs.chunks_exact(8).per_block(|b, tile| {
                b.assert(tile.at(1).ne(1), "block");
                tile.chunks_exact(4).per_warp(|w, part| {
                    w.assert(part.at(2).ne(1), "warp");
                    part.per_thread(|t, x| {
                        t.assert(x.ne(2), "100% \"thread\"");
                        x
                    })
                })
            })
        });
        let kernel = kernel.unwrap();
        for (index, value, text) in
            [(0, 1, "grid"), (9, 1, "block"), (14, 1, "warp"), (7, 2, "100% \"thread\"")]
        {
            let mut input = [0; 16];
            input[index] = value;
            let error = run(&kernel, &input).unwrap_err();
            assert_eq!((error.kind(), error.line().unwrap().file()), (ErrorKind::Fault, file!()));
            assert!(error.to_string().contains(&format!("assertion failed: {text}")), "{error}");
        }
        assert_eq!(run(&kernel, &[3; 16]).unwrap(), [3; 16]);
    }
}

#[test]
fn an_assertion_can_show_numbers() {
    let build = |format: &str| {
        Kernel::new("shows", |xs: Input| {
            xs.enumerate().per_thread(|t, (i, x)| {
                t.assert_showing(x.lt(9), format, [i, 5 - x.cast::<usize>()]);
                x
            })
        })
    };
    let error = run(&build("element {} leaves {}").unwrap(), &[1, 2, 12]).unwrap_err();
    assert!(error.to_string().contains("assertion failed: element 2 leaves -7"), "{error}");
    let error = build("only {}").map(drop).unwrap_err();
    assert!(error.to_string().contains("1 `{}` for 2 values"), "{error}");
}

fn print_from_every_level() {
    let kernel = Kernel::new("prints", |grid: &mut Grid, xs: DynPull<Exp<i8>>| {
        grid.print("> 100%d \"text\" \\n", ());
        grid.print("> {} {} {} {}", (u64::MAX, i64::MIN, 1.5f32, f16::from_f32(-0.25)));
        grid.distribute(2, |b, block| {
            b.print("> block {} of {} elements", (block, xs.len()));
            b.distribute(1, |w, warp| w.print("> warp {}.{}", [block, warp]));
        });
        grid.for_each(xs.len(), |t, i| t.when(xs.at(i).lt(0), |t| t.print("> xs[{}] = {}", (i, xs.at(i)))));
    });
    let gpu = gpu();
    gpu.run(&kernel.unwrap(), &gpu.upload(&[5i8, -7, 0, -128]).unwrap()).unwrap();
    gpu.check().unwrap();
}

/// A GPU prints past the test harness, so the test runs itself and reads the output.
#[test]
fn print_writes_a_line_for_each_team() {
    const CHILD: &str = "OBSIDIAN_TEST_PRINTS";
    if std::env::var_os(CHILD).is_some() {
        return print_from_every_level();
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["print_writes_a_line_for_each_team", "--nocapture", "--quiet"])
        .env(CHILD, "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let stdout = String::from_utf8(output.stdout).unwrap();
    let expected = [
        "100%d \"text\" \\n",
        "18446744073709551615 -9223372036854775808 1.5 -0.25",
        "block 0 of 4 elements",
        "block 1 of 4 elements",
        "warp 0.0",
        "warp 1.0",
        "xs[1] = -7",
        "xs[3] = -128",
    ];
    assert_eq!(stdout.lines().filter_map(|line| line.strip_prefix("> ")).sorted().collect_vec(), expected);
}

#[test]
fn a_line_needs_a_place_for_each_of_at_most_32_values() {
    let build = |places| Kernel::new("long", |grid: &mut Grid| grid.print(&"{}".repeat(places), [7u8; 33]));
    assert!(build(2).unwrap_err().to_string().contains("the format has 2 `{}` for 33 values"));
    assert!(build(33).unwrap_err().to_string().contains("a line can show 32 values, not 33"));
}
