//! The CUDA C of the examples, placed and plain. Review a change to it as code: `cargo insta review`.

use obsidian_gpu::prelude::*;
use obsidian_runtime::nvrtc;

use crate::support::{BlockProgram, U32s, Written, on_tiles, on_whole_tiles};
use crate::{counting_sort, levels, long_scan, mandelbrot, matmul, reduce, scan, sort};

const FOLDER: &str = "../../snapshots";

const PROGRAMS: [(&str, usize, u32, BlockProgram); 6] = [
    ("halving_sum", 1024, 0, reduce::halving_sum),
    ("sklansky", 1024, 0, scan::sklansky),
    ("kogge_stone", 1024, 0, scan::kogge_stone),
    ("brent_kung", 1024, 0, scan::brent_kung),
    ("bitonic_pull", 256, u32::MAX, sort::bitonic_pull),
    ("bitonic_push", 256, u32::MAX, sort::bitonic_push),
];

/// The CUDA C of the other block programs. Short tiles teach the same in less text.
fn short_programs(options: Options) -> Vec<(&'static str, String)> {
    let mut sources = Vec::new();
    let mut add = |name, size, program: &dyn Fn(&mut Block, U32s) -> Written| {
        sources.push((name, on_whole_tiles(name, options, size, program).cuda().to_owned()));
    };
    for (name, _, program, _) in levels::PROGRAMS {
        add(name, 32, &program);
    }
    for (name, reduce) in reduce::REDUCTIONS {
        add(name, 64, &|b, xs| reduce(b, xs, |x, y| x + y).into_push());
    }
    for (name, scan) in scan::SCANS.into_iter().filter(|scan| PROGRAMS.iter().all(|long| long.0 != scan.0)) {
        add(name, 16, &scan);
    }
    add("chained_scan", 64, &|b, xs| long_scan::chained(b, scan::sklansky_push, 16, xs));
    add("column_pull", 16, &|_, xs| sort::ilv_vee(1, 2).pull(xs, sort::ascending).into_push());
    add("column_push", 16, &|_, xs| sort::ilv_vee(1, 2).push(xs, sort::ascending));
    for (name, columns) in [
        ("bmerge", sort::bmerge(3)),
        ("tmerge", sort::tmerge(3)),
        ("tsort", sort::tsort(3)),
        ("vsort", sort::vsort(3)),
    ] {
        add(name, 8, &|b, xs| sort::network(b, xs, columns.clone()).into_push());
    }
    add("shuffle_exchange", 8, &|b, xs| sort::shuffle_exchange(b, xs, 2, 4).into_push());
    sources
}

/// The CUDA C of the examples that are whole kernels.
fn whole_kernels(options: Options) -> Vec<(&'static str, String)> {
    macro_rules! source {
        ($name:literal, $options:expr, $kernel:expr) => {
            ($name, Kernel::with_options($name, $options, $kernel).unwrap().cuda().to_owned())
        };
    }
    // With one item for each thread, a loop over the grid prints its body once.
    let wide = options.width(1024);
    let large = long_scan::LargeScan::new(options, scan::sklansky_push, 8).unwrap();
    vec![
        ("large_scan_totals", large.totals.cuda().to_owned()),
        ("large_scan_carries", large.carries.cuda().to_owned()),
        ("large_scan_scans", large.scans.cuda().to_owned()),
        source!("histogram", wide, counting_sort::histogram),
        source!("positions", options, |counts| counting_sort::positions(counts, 8)),
        source!("reconstruct", wide, counting_sort::reconstruct),
        source!("mark", wide, counting_sort::mark),
        source!("place", wide, counting_sort::place),
        source!("gather", wide, counting_sort::gather),
        source!("scatter", wide, counting_sort::scatter),
        source!("mandelbrot", options, || mandelbrot::picture(32)),
        source!("matmul", options, |a, b| matmul::product::<f32>(a, b, 4, 8)),
        source!("short_atomics", options, short_atomics),
    ]
}

fn short_atomics(grid: &mut Grid, a: GlobalMut<Exp<f16>>, b: GlobalMut<Exp<bf16>>, c: GlobalMut<Exp<i16>>) {
    grid.single(|t| {
        let old = a.fetch_add(t, 0, f16::ONE);
        let old = b.fetch_add(t, 0, old.cast::<bf16>());
        _ = c.compare_and_swap(t, 0, old.cast::<i16>(), -1);
    });
}

/// The name and the CUDA C of every snapshot.
fn sources() -> Vec<(String, String)> {
    let in_mode = |(mode, options)| {
        let long = PROGRAMS.map(|(name, size, fill, program)| {
            (name, on_tiles(name, options, size, fill, program).unwrap().cuda().to_owned())
        });
        let all = long.into_iter().chain(short_programs(options)).chain(whole_kernels(options));
        all.map(move |(name, cuda)| (format!("{name}_{mode}"), cuda))
    };
    [("placed", Options::new()), ("plain", Options::new().plain())].into_iter().flat_map(in_mode).collect()
}

#[test]
fn cuda_matches_the_snapshots() {
    insta::with_settings!({ snapshot_path => FOLDER, prepend_module_to_snapshot => false, omit_expression => true }, {
        for (name, cuda) in sources() {
            insta::assert_snapshot!(name, cuda);
        }
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_snapshot_for_turing_and_hopper() {
    for (name, cuda) in sources() {
        for capability in [(7, 5), (9, 0)] {
            let cubin =
                nvrtc::compile(&cuda, capability, false).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(cubin.starts_with(b"\x7fELF"), "{name}");
        }
    }
}
