//! Obsidian's example programs, as `examples/` has them, against plain Rust.

use obsidian_gpu::prelude::*;

use crate::long_scan::{LargeScan, chained, with_carry, with_prefix};
use crate::scan::SCANS;
use crate::sort::{ascending, bmerge, ilv_vee, network, shuffle_exchange, tmerge, tsort, vsort};
use crate::support::{check_tiles, gpu, on_whole_tiles, random, run, running_sums, some_modes, sorted, total};
use crate::{counting_sort, levels, mandelbrot, matmul, reduce};

#[test]
fn increments_are_right_at_every_level() {
    for (_, size, program, on_host) in levels::PROGRAMS {
        check_tiles(size, program, on_host);
    }
}

#[test]
fn every_reduction_sums() {
    for (_, reduce) in reduce::REDUCTIONS {
        check_tiles(512, |b, xs| reduce(b, xs, |x, y| x + y), |tile| vec![total(tile)]);
    }
    check_tiles(4096, |b, xs| reduce::warps_then_block(b, xs, |x, y| x + y), |tile| vec![total(tile)]);
}

#[test]
fn red1_keeps_the_order_of_the_operands() {
    // Each pair is the function `v * scale + offset`, and the operator composes them.
    check_tiles(
        512,
        |b, xs| reduce::red1(b, xs.map(|x| (x | 1, x >> 7)), |f, g| (f.0 * g.0, f.1 * g.0 + g.1)).map(|f| f.1),
        |tile| vec![tile.iter().fold(0u32, |v, x| v.wrapping_mul(x | 1).wrapping_add(x >> 7))],
    );
}

#[test]
fn every_scan_gives_running_sums() {
    for (_, scan) in SCANS {
        check_tiles(2, scan, running_sums);
        check_tiles(512, scan, running_sums);
    }
}

#[test]
fn every_scan_takes_a_carry_and_a_prefix() {
    for (_, scan) in SCANS {
        check_tiles(
            65,
            |b, xs| with_carry(b, scan, xs.first(), xs.skip(1)),
            |tile| running_sums(tile)[1..].to_vec(),
        );
        check_tiles(64, |b, xs| with_prefix(b, scan, 9, xs), |tile| [vec![9], running_sums(tile)].concat());
    }
}

#[test]
fn every_scan_chains_over_pieces() {
    for (_, scan) in SCANS {
        check_tiles(3 * 512, |b, xs| chained(b, scan, 512, xs), running_sums);
    }
}

#[test]
fn three_launches_scan_up_to_a_tile_of_tiles() {
    let gpu = gpu();
    for options in [Options::new(), Options::new().plain()] {
        let large = LargeScan::new(options, crate::scan::sklansky_push, 256).unwrap();
        let scan = |input: &[u32]| large.run(&gpu, &gpu.upload(input)?)?.to_vec();
        for input in [0, 1, 1000, 256 * 256].map(random) {
            assert_eq!(scan(&input).unwrap(), running_sums(&input));
        }
        let error = scan(&random(256 * 256 + 1)).unwrap_err();
        assert!(error.to_string().contains("257 elements, more than its capacity of 256"), "{error}");
    }
}

#[test]
fn a_column_applies_any_two_functions_in_both_forms() {
    for (i, j) in [(0, 0), (3, 0), (0, 4), (2, 3)] {
        let reference = |tile: &[u32]| {
            let at = |p: usize| match (p ^ (((1 << (j + 1)) - 1) << i), p >> (i + j) & 1) {
                (partner, 0) => tile[p].wrapping_sub(tile[partner]),
                (partner, _) => (tile[partner] / 2) ^ tile[p],
            };
            (0..tile.len()).map(at).collect()
        };
        check_tiles(128, |_, xs| ilv_vee(i, j).pull(xs, |x, y| (x - y, (x / 2) ^ y)), reference);
        check_tiles(128, |_, xs| ilv_vee(i, j).push(xs, |x, y| (x - y, (x / 2) ^ y)), reference);
    }
}

#[test]
fn the_mergers_sort_what_they_are_meant_for() {
    let keys = random(128);
    let (mut falling, rising) = (sorted(&keys[50..]), sorted(&keys[..50]));
    falling.reverse();
    let halves = [sorted(&keys[..64]), sorted(&keys[64..])].concat();
    for (columns, input) in [(bmerge(7), [rising, falling].concat()), (tmerge(7), halves)] {
        for options in some_modes() {
            let kernel =
                on_whole_tiles("merge", options, 128, &|b, xs| network(b, xs, columns.clone()).into_push());
            assert_eq!(run(&kernel, &input).unwrap(), sorted(&keys));
        }
    }
}

#[test]
fn the_networks_sort_in_both_forms() {
    for columns in [tsort, vsort] {
        check_tiles(128, |b, xs| network(b, xs, columns(7)), sorted);
        let pulled = |b: &mut Block, xs| columns(6).iter().fold(xs, |xs, c| b.compute(c.pull(xs, ascending)));
        check_tiles(64, pulled, sorted);
    }
}

#[test]
fn the_shuffle_exchange_sort_is_right_wherever_its_limits_lie() {
    for (size, by_thread, by_warp) in [(1024, 32, 256), (64, 1, 1), (64, 1, 64), (16, 16, 16)] {
        check_tiles(size, |b, xs| shuffle_exchange(b, xs, by_thread, by_warp), sorted);
    }
}

#[test]
fn counting_sorts_keep_or_drop_duplicates() {
    let gpu = gpu();
    for (len, bins) in [(0, 1), (100, 1000), (3000, 37)] {
        let input: Vec<_> = random(len).iter().map(|key| key % bins as u32).collect();
        let (keys, mut expected) = (gpu.upload(&input).unwrap(), sorted(&input));
        assert_eq!(counting_sort::counting_sort(&gpu, &keys, bins).unwrap().to_vec().unwrap(), expected);
        expected.dedup();
        assert_eq!(counting_sort::occurrence_sort(&gpu, &keys, bins).unwrap().to_vec().unwrap(), expected);
    }
}

#[test]
fn gather_reads_and_scatter_writes_at_the_indices() {
    let (gpu, input) = (gpu(), random(1500));
    let permutation: Vec<u32> = (0..1500).map(|i| i * 7 % 1500).collect();
    let (xs, indices) = (gpu.upload(&input).unwrap(), gpu.upload(&permutation).unwrap());
    let select = |xs: &[u32]| permutation.iter().map(|&i| xs[i as usize]).collect::<Vec<_>>();

    let gathered = gpu.run(&Kernel::new("gather", counting_sort::gather).unwrap(), (&xs, &indices)).unwrap();
    assert_eq!(gathered.to_vec().unwrap(), select(&input));

    let mut scattered = gpu.zeros(1500).unwrap();
    gpu.run(&Kernel::new("scatter", counting_sort::scatter).unwrap(), (&xs, &indices, &mut scattered)).unwrap();
    assert_eq!(select(&scattered.to_vec().unwrap()), input);
}

#[test]
fn every_pixel_of_the_mandelbrot_set_is_the_hosts() {
    for options in some_modes() {
        let kernel = Kernel::with_options("mandelbrot", options, || mandelbrot::picture(50)).unwrap();
        assert_eq!(gpu().run(&kernel, ()).unwrap().to_vec().unwrap(), mandelbrot::on_host(50));
    }
}

#[test]
fn matrix_products_have_the_hosts_bits() {
    let gpu = gpu();
    let floats = |len| random(len).iter().map(|&x| x as i32 as f32 / 1e9).collect::<Vec<_>>();
    for (rows, inner, columns) in [(1, 1, 1), (32, 32, 32), (5, 100, 70)] {
        let (a, b) = (floats(rows * inner), floats(inner * columns));
        for options in some_modes() {
            let kernel = Kernel::with_options("product", options, |a, b| matmul::product(a, b, inner, columns));
            let product = gpu.run(&kernel.unwrap(), (&gpu.upload(&a).unwrap(), &gpu.upload(&b).unwrap()));
            assert_eq!(product.unwrap().to_vec().unwrap(), matmul::on_host(&a, &b, inner, columns));
        }
    }
}
