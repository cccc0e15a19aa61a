//! Each operation: the call that a user writes, and the same in plain Rust.

use std::convert::identity;

use itertools::{Itertools, izip, repeat_n};
use obsidian_gpu::prelude::*;

use super::data::Data;
use super::output::Output;
use super::reference::*;

/// Every row length here divides this, and so must the data's length.
pub const LONGEST_ROW: usize = 1001;

pub struct Operation {
    pub name: &'static str,
    /// The bytes that it must read for each element of the data.
    pub reads: usize,
    pub ours: fn(&Data) -> Result<Box<dyn Output>>,
    pub expected: fn(&Data) -> Vec<f64>,
    /// What of our result is compared with that.
    pub summary: fn(Vec<f64>) -> Vec<f64>,
    /// The greatest relative error.
    pub tolerance: f64,
}

/// An entry is `name, reads: ours => expected;`, and before the `;` can come `, within tolerance` and `, by summary`.
macro_rules! table {
    (|$d:ident| $(
        $name:ident, $reads:literal: $ours:expr => $expected:expr $(, within $tolerance:expr $(, by $summary:expr)?)?;
    )*) => {
        &[$(Operation {
            name: stringify!($name),
            reads: $reads,
            ours: |$d| Ok(Box::new($ours?)),
            expected: |#[allow(unused_variables)] $d| $expected,
            summary: [$($($summary,)?)? identity][0],
            tolerance: [$($tolerance,)? 0.0][0],
        }),*]
    };
}

pub static OPERATIONS: &[Operation] = table! { |d|
    // Expressions.
    map_u8, 1: (&d.bytes.gpu / 3).eval() => map(&d.bytes.host, |x| (x / 3.0).floor());
    map_unaligned_bf16, 2: (d.halves.gpu.slice(1..)? * bf16::from_f32(2.0)).eval()
        => map(&d.halves.host[1..], |x| 2.0 * x);
    zip_pair, 8: d.words.gpu.zip(&d.floats.gpu).eval() => interleave(&d.words.host, &d.floats.host);
    rev_u8, 1: d.bytes.gpu.rev().eval() => d.bytes.host.iter().rev().copied().collect();
    gather_f64, 12: d.doubles.gpu.gather(&d.places.gpu).eval() => gather(&d.doubles.host, &d.places.host);
    uniform_f32, 0: d.random.uniform(d.len).eval() => vec![1.5, 7.0 / 3.0], within 0.05, by moments;
    normal_f32, 0: d.random.normal(d.len).eval() => vec![1.0, 2.0], within 0.15, by moments;

    // Reductions and scans.
    sum_unaligned_f64, 8: d.doubles.gpu.slice(1..)?.sum() => reduce(&d.doubles.host[1..], add);
    min_bf16, 2: d.halves.gpu.min() => reduce(&d.halves.host, f64::min);
    max_unaligned_u8, 1: d.bytes.gpu.slice(3..)?.max() => reduce(&d.bytes.host[3..], f64::max);
    argmin_f64, 8: d.doubles.gpu.argmin() => position(&d.doubles.host, f64::min);
    reduce_pair, 8: d.pairs.reduce(|(a, x), (b, y)| (a.min(b), x.max(y)))
        => [reduce(&d.words.host, f64::min), reduce(&d.floats.host, f64::max)].concat();
    any_f64, 8: d.doubles.gpu.any(|x| x.ge(1.0)) => vec![d.doubles.host.iter().any(|&x| x >= 1.0).into()];
    count_u8, 1: d.bytes.gpu.count(|x| x.lt(77)) => vec![filter(&d.bytes.host, |x| x < 77.0).len() as f64];
    cumsum_u8, 1: d.bytes.gpu.cumsum() => map(&scan(&d.bytes.host, add), |x| f64::from(x as u64 as u8));
    cumsum_unaligned_f64, 8: d.doubles.gpu.slice(1..)?.cumsum() => scan(&d.doubles.host[1..], add);
    exclusive_scan_f64, 8: d.doubles.gpu.exclusive_scan(0.0, |x, y| x + y)
        => [vec![0.0], scan(&d.doubles.host[..d.len - 1], add)].concat();
    scan_pair, 8: d.pairs.scan(|(a, x), (b, y)| (a.min(b), x.max(y)))
        => interleave(&scan(&d.words.host, f64::min), &scan(&d.floats.host, f64::max));

    // Selections and expansions.
    filter_u8, 1: d.bytes.gpu.filter(|x| x.lt(77)) => filter(&d.bytes.host, |x| x < 77.0);
    compress_f64, 9: d.doubles.gpu.compress(d.bytes.gpu.lt(77))
        => izip!(&d.doubles.host, &d.bytes.host).filter_map(|(&x, &byte)| (byte < 77.0).then_some(x)).collect();
    partition_bf16, 2: d.halves.gpu.partition(|x| x.lt(bf16::ZERO))
        => [filter(&d.halves.host, |x| x < 0.0), filter(&d.halves.host, |x| x >= 0.0)].concat();
    dedup_u32, 4: d.keys.gpu.dedup() => d.keys.host.iter().copied().dedup().collect();
    run_lengths_u32, 4: d.keys.gpu.run_lengths()
        => d.keys.host.iter().copied().dedup().chain(counts(&d.keys.host, d.key_count)).collect();
    flat_map_u8, 1: d.bytes.gpu.flat_map(2 * d.len, |x| (x % 3).cast(), |x, _| x)
        => d.bytes.host.iter().flat_map(|&x| repeat_n(x, x as usize % 3)).collect();

    // Histograms, scatters and searches.
    histogram_u8, 1: d.bytes.gpu.histogram(256, 0..=255) => counts(&d.bytes.host, 256);
    histogram_100000_u32, 4: (&d.words.gpu % 100_000).histogram(100_000, 0..100_000)
        => counts(&map(&d.words.host, |x| f64::from(x as u32 % 100_000)), 100_000);
    by_edges_f64, 8: d.doubles.gpu.histogram_by_edges(&d.edges.gpu) => counts(&bins(d), 100);
    weighted_f64, 9: d.bytes.gpu.weighted_histogram(&d.doubles.gpu, 256, 0..=255)
        => scatter(&d.doubles.host, &d.bytes.host, 256, 0.0, add);
    weighted_by_edges_f64, 8: d.doubles.gpu.weighted_histogram_by_edges(&d.doubles.gpu, &d.edges.gpu)
        => scatter(&d.doubles.host, &bins(d), 100, 0.0, add);
    group_sums_u32, 5: d.words.gpu.zip_with(&d.bytes.gpu, |x, byte| (x % 1001, [byte.cast::<u32>(), x >> 24]))
            .group_sums(1001)
        => {
            let groups = map(&d.words.host, |x| f64::from(x as u32 % 1001));
            let tops = map(&d.words.host, |x| f64::from(x as u32 >> 24));
            interleave(&scatter(&d.bytes.host, &groups, 1001, 0.0, add), &scatter(&tops, &groups, 1001, 0.0, add))
        };
    scatter_bf16, 6: d.halves.gpu.scatter(&d.places.gpu, d.len, bf16::ZERO)
        => scatter(&d.halves.host, &d.places.host, d.len, 0.0, add);
    scatter_add_f32, 8: d.floats.gpu.scatter_add(&d.keys.gpu, d.key_count)
        => scatter(&d.floats.host, &d.keys.host, d.key_count, 0.0, add), within 1e-7;
    scatter_max_f64, 12: d.doubles.gpu.scatter_max(&d.places.gpu / 16, d.len.div_ceil(16), -1.0)
        => scatter(&d.doubles.host, &map(&d.places.host, |i| i / 16.0), d.len.div_ceil(16), -1.0, f64::max);
    search_sorted_u32, 8: d.keys.gpu.search_sorted(&d.places.gpu / 16, Side::Left)
        => gather(&starts(d), &map(&d.places.host, |i| i / 16.0));

    // Runs of equal keys.
    reduce_by_key_f64, 12: d.keys.gpu.reduce_by_key(&d.doubles.gpu, |x, y| x + y)
        => d.keys.host.iter().copied().dedup().chain(scatter(&d.doubles.host, &d.keys.host, d.key_count, 0.0, add))
            .collect();
    scan_by_key_u8, 5: d.keys.gpu.scan_by_key(&d.bytes.gpu, |x, y| x.max(y))
        => parts(&d.bytes.host, &starts(d), &mut |run| scan(run, f64::max));
    offsets_u32, 4: d.keys.gpu.offsets::<u32>(d.key_count) => starts(d);

    // Rows, columns and matrices.
    rows_77_max_u8, 1: d.bytes.gpu.rows(77).max() => rows(&d.bytes.host, 77, |row| reduce(row, f64::max));
    rows_13_cumsum_f64, 8: d.doubles.gpu.rows(13).cumsum() => rows(&d.doubles.host, 13, |row| scan(row, add));
    rows_1001_softmax_bf16, 2: d.halves.gpu.rows(1001).softmax() => rows(&d.halves.host, 1001, softmax), within 0.004;
    rows_77_broadcast_f64, 8: (&d.doubles.gpu - d.doubles.gpu.rows(77).broadcast(d.doubles.gpu.slice(..d.len / 77)?)?)
            .eval()
        => d.doubles.host.iter().enumerate().map(|(i, x)| x - d.doubles.host[i / 77]).collect();
    rows_143_argsort_bf16, 2: d.halves.gpu.rows(143).argsort() => rows(&d.halves.host, 143, argsort);
    columns_1001_sum_f64, 8: d.doubles.gpu.columns(1001).sum()
        => rows(&transposed(&d.doubles.host, 1001), d.len / 1001, |column| reduce(column, add));
    columns_7_argmax_bf16, 2: d.halves.gpu.columns(7).argmax()
        => rows(&transposed(&d.halves.host, 7), d.len / 7, |column| position(column, f64::max));
    columns_143_cumsum_f64, 8: d.doubles.gpu.columns(143).cumsum()
        => transposed(&rows(&transposed(&d.doubles.host, 143), d.len / 143, |xs| scan(xs, add)), d.len / 143);
    transposed_1001_u8, 1: d.bytes.gpu.rows(1001).transposed() => transposed(&d.bytes.host, 1001);
    stencil_1001_f64, 8: d.doubles.gpu.rows(1001).stencil(Edge::Wrap, |[[up], [x], [down]]| up + down - x)
        => (0..d.len)
            .map(|i| [d.len - 1001, 0, 1001].map(|step| d.doubles.host[(i + step) % d.len]))
            .map(|[up, x, down]| up + down - x)
            .collect();

    // Segments.
    segments_argmax_bf16, 2: d.halves.gpu.segments(&d.offsets.gpu).argmax()
        => parts(&d.halves.host, &d.offsets.host, &mut |part| position(part, f64::max));
    segments_softmax_f32, 4: d.floats.gpu.segments(&d.offsets.gpu).softmax()
        => parts(&d.floats.host, &d.offsets.host, &mut softmax), within 1e-5;
    segments_broadcast_f64, 8: d.doubles.gpu.segments(&d.offsets.gpu)
            .broadcast_with(d.doubles.gpu.slice(..d.offsets.host.len() - 1)?, |x, value| x - value)
        => {
            let mut values = d.doubles.host.iter();
            parts(&d.doubles.host, &d.offsets.host, &mut |part| {
                values.next().map_or(Vec::new(), |value| map(part, |x| x - value))
            })
        };
    segments_per_block_f64, 8: d.doubles.gpu.segments(&d.offsets.gpu).per_block(|b, part| b.sum(part))
        => parts(&d.doubles.host, &d.offsets.host, &mut |part| reduce(part, add));
    segments_top_5_f32, 4: d.floats.gpu.segments(&d.offsets.gpu).top_k(5) => top_k(&d.floats.host, &d.offsets.host, 5);

    // Whole arrays in order.
    merge_u32, 8: d.keys.gpu.merge(&d.keys.gpu) => d.keys.host.iter().merge(&d.keys.host).copied().collect();
    sorted_u8, 1: d.bytes.gpu.sorted() => sorted(&d.bytes.host);
    sorted_bf16, 2: d.halves.gpu.sorted() => sorted(&d.halves.host);
    sorted_f32, 4: d.floats.gpu.sorted() => sorted(&d.floats.host);
    sorted_descending_f64, 8: d.doubles.gpu.sorted_descending()
        => gather(&d.doubles.host, &argsort_descending(&d.doubles.host));
    sorted_by_f32, 4: d.floats.gpu.sorted_by(|x, y| x.abs().lt(y.abs()))
        => gather(&d.floats.host, &argsort(&map(&d.floats.host, f64::abs)));
    sorted_by_key_pair, 8: d.pairs.sorted_by_key(|(_, x)| x) => {
        let order = argsort(&d.floats.host);
        interleave(&gather(&d.words.host, &order), &gather(&d.floats.host, &order))
    };
    argsort_f32, 4: d.floats.gpu.argsort() => argsort(&d.floats.host);
    top_100_f32, 4: d.floats.gpu.top_k(100) => top_k(&d.floats.host, &[0.0, d.len as f64], 100);
    // Each call sorts a fresh copy, whose traffic counts as read.
    sort_in_place_f32, 12: d.floats.gpu.copy_to(d.floats.gpu.device()).and_then(|mut xs| xs.sort().map(|()| xs))
        => sorted(&d.floats.host);
    sorted_after_filter_f32, 4: d.floats.gpu.filter(|x| x.lt(0.0))?.sorted()
        => sorted(&filter(&d.floats.host, |x| x < 0.0));
};
