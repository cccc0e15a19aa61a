//! A user's own block programs.

use itertools::Itertools;
use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::reference::*;
use crate::support::*;

pub fn own_softmax(b: &mut Block, row: Pull<Exp<f32>>) -> Pull<Exp<f32>> {
    let top = b.reduce(row, |x, y| x.max(y));
    let weights = row.map(move |x| (x - top).exp());
    let total = b.sum(weights);
    weights.map(move |w| w / total)
}

#[test]
fn one_program_serves_rows_of_any_length() -> Result<()> {
    let gpu = gpu();
    for (len, stride) in [(1, 1), (3, 5), (8, 8), (1000, 1000), (9000, 9004)] {
        let host = few(2 * stride + len).into_iter().map(|x| x / 64.0).collect_vec();
        let found = gpu.upload(&host)?.rows_strided(len, stride).per_block(own_softmax);
        assert_near(found, &Indices::rows(3, len, stride).joined(&host, softmax));
    }
    Ok(())
}

#[test]
fn results_can_go_into_part_of_an_array() -> Result<()> {
    let gpu = gpu();
    let (x, mut out) = (gpu.upload(&[1u32, 2, 3, 4, 5, 6])?, gpu.full(4, 9u32)?);
    x.rows(3).per_block_into(out.slice_mut(1..3)?, |b, row| b.sum(row))?;
    assert_error(x.rows(3).per_block_into(&mut out, |b, row| b.sum(row)), ErrorKind::Argument, "4");
    assert_eq!(out.to_vec()?, [9, 6, 15, 9]);
    Ok(())
}

#[test]
fn with_hands_over_arrays_and_scalars() -> Result<()> {
    let gpu = gpu();
    let (x, gains) = (gpu.upload(&[1u32, 2, 3, 4, 5, 6])?, gpu.upload(&[100u32, 10, 1])?);
    let total = x.sum()?;
    let found = (&x * 2).rows(3).with((&gains, 1000u32, &total)).per_block(|b, row, (gains, factor, total)| {
        b.sum(row.zip_with(gains.into_static(3), |x, gain| x * gain)) + factor * total
    });
    assert_same(found, &[21_246, 21_912]);
    let short = x.rows(2).with(&gains).per_block(|_, _, gains| gains.into_static(2));
    assert_error(short, ErrorKind::Argument, "3");
    Ok(())
}

#[test]
fn a_number_that_varies_becomes_a_parameter_but_a_structure_does_not() -> Result<()> {
    let gpu = gpu();
    let x = gpu.upload(&[1u32, 2, 3, 4])?;
    for shift in 5..25u32 {
        assert_same(x.rows(2).per_block(|b, row| b.sum(row) + shift), &[3 + shift, 7 + shift]);
    }
    assert_eq!(gpu.cached_cuda().len(), 1);
    assert!(gpu.counts().kernels <= 2);
    for turn in 0..4 {
        let turned = x.rows(4).per_block(|_, row| row.into_push().scatter(move |i| (i + turn) % 4));
        assert_same(turned, &[0, 1, 2, 3].map(|i| ((i + 4 - turn) % 4 + 1) as u32));
        assert_same(x.rows(4).per_block(|b, row| b.compute(row).at(turn)), &[turn as u32 + 1]);
    }
    Ok(())
}

#[test]
fn numbers_in_and_around_collectives_can_vary() -> Result<()> {
    let (gpu, host) = (gpu(), random::<u32>(120));
    let x = gpu.upload(&host)?;
    for k in 2..12u32 {
        let found = x.rows(40).per_block(|b, row| {
            let least = b.reduce(row.map(move |x| x ^ k), move |x, y| x.min(y).min(k << 24));
            let sorted = b.sort_by_key(row, move |x| x % k);
            b.exclusive_scan(sorted, k, |x, y| x + y).map(move |sum| sum ^ least)
        });
        let expected = |row: &[u32]| {
            let least = row.iter().fold(k << 24, |least, x| least.min(x ^ k));
            let sorted = row.iter().sorted_by_key(|&x| x % k);
            sorted.scan(k, |sum, &x| Some(std::mem::replace(sum, sum.wrapping_add(x)) ^ least)).collect()
        };
        assert_same(found, &Indices::rows(3, 40, 40).joined(&host, expected));
    }
    assert!(gpu.counts().kernels <= 4, "{:?}", gpu.counts());
    Ok(())
}

#[test]
fn a_check_within_a_collective_names_its_line() -> Result<()> {
    let x = gpu().upload(&[4u32, 2, 1, 0])?;
    let (line, found) = (line!(), x.rows(2).per_block(|b, row| b.sum(row.map(|x| 8 / x))));
    assert_error(found?.to_vec(), ErrorKind::Fault, &format!("{}:{line}", file!()));
    let (line, found) = (line!(), x.rows(2).per_block(|b, row| b.scan(row, |x, y| x / y)));
    assert_error(found?.to_vec(), ErrorKind::Fault, &format!("{}:{line}", file!()));
    Ok(())
}

#[test]
fn a_program_has_loops_variables_and_atomics() -> Result<()> {
    let (gpu, host) = (gpu(), random::<u32>(200));
    let counts = gpu.upload(&host)?.rows(100).per_block(|b, row| {
        let counts = b.shared(Pull::repeat_n(0u32, 4));
        b.for_range(2, |b, _| {
            b.for_each(100, |t, i| _ = counts.fetch_add(t, (row.at(i) % 4).cast::<usize>(), 1))
        });
        counts.snapshot(b)
    });
    let count =
        |row: &[u32]| (0..4).map(|bin| 2 * row.iter().filter(|&x| x % 4 == bin).count() as u32).collect();
    assert_same(counts, &Indices::rows(2, 100, 100).joined(&host, count));
    Ok(())
}

#[test]
fn a_fault_of_the_program_names_its_line() -> Result<()> {
    let x = gpu().upload(&[0usize, 1, 2, 0])?;
    let (line, found) = (line!(), x.rows(2).per_block(|_, row| row.at(row.first())));
    assert_error(found?.to_vec(), ErrorKind::Fault, &format!("{}:{line}", file!()));
    let racy = x.rows(2).per_block(|_, row| row.into_push().scatter(|i| i / 2));
    assert_error(racy, ErrorKind::Build, file!());
    Ok(())
}

#[test]
fn a_program_reduces_segments_in_order_around_each_size_of_tile() -> Result<()> {
    let lens = [1, 255, 256, 257, 1024, 1025, 4097];
    let offsets: Vec<u32> = (0..=lens.len()).map(|count| lens[..count].iter().sum()).collect();
    let (gpu, host) = (gpu(), random::<u32>(offsets[lens.len()] as usize));
    let (x, ends) = (gpu.upload(&host)?, gpu.upload(&offsets)?);
    let found = x.segments(&ends).per_block(|b, part| b.reduce(part.map(|x| (x, x)), |x, y| (x.0, y.1)));
    let ends_of = |pair: &[u32]| (host[pair[0] as usize], host[pair[1] as usize - 1]);
    assert_same(found, &offsets.windows(2).map(ends_of).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn a_program_on_segments_gives_a_value_or_takes_their_place() -> Result<()> {
    let (gpu, offsets) = (gpu(), [3, 3, 4, 5000, 5040]);
    let (host, segments) = (random::<u32>(10_000), Indices::segments(&offsets));
    let (x, offsets) = (gpu.upload(&host)?, gpu.upload(&offsets)?);
    let found = x.segments(&offsets).with(7u32).per_block(|b, segment, more| b.sum(segment) + more);
    assert_same(found, &segments.each(&host, |segment| sum(segment).wrapping_add(7)));
    let reversed =
        segments.placed(&host, vec![0; host.len()], |segment| segment.iter().rev().copied().collect());
    assert_same(x.segments(&offsets).per_block(|_, segment| segment.rev()), &reversed);
    let shorter = x.segments(&offsets).per_block(|_, segment| segment.skip(1))?.to_vec();
    assert_error(shorter, ErrorKind::Fault, file!());
    Ok(())
}
