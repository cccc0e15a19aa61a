use std::iter::repeat_n;

use itertools::Itertools;
use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;
use rand::Rng;

use crate::reference::*;
use crate::support::*;

/// The elements in a tile of words, and of `Roomy`.
const TILE: u32 = 4096;
const ROOMY_TILE: u32 = 256;

/// Offsets with every kind of segment against tiles of this length.
fn shapes(tile: u32) -> Vec<Vec<u32>> {
    let mut rng = rng(tile as usize);
    let mut drawn = |count, most| (0..count).map(|_| rng.random_range(0..=most)).collect_vec();
    let empties = |count: u32| vec![0; count as usize];
    let lens = [
        vec![],
        vec![0, 0],
        vec![1],
        vec![tile - 1, 1, tile, 0, tile + 1, tile - 1],
        vec![3 * tile + 5],
        drawn(tile / 4, 20),
        drawn(12, tile),
        [drawn(tile / 2, 2), vec![3 * tile], drawn(tile / 2, 2)].concat(),
        [vec![tile + 7], empties(9 * tile), vec![3, tile], empties(5 * tile)].concat(),
        [empties(4 * tile), vec![tile], empties(4 * tile - 1), vec![tile, 1]].concat(),
        repeat_n(1, 2 * tile as usize).collect(),
    ];
    let mut shapes = lens.map(offsets_of).to_vec();
    // These leave elements before the first segment.
    shapes.extend([
        vec![5],
        vec![5, 9, tile],
        vec![2 * tile, 2 * tile, 3 * tile + 1],
        vec![tile + 3, 3 * tile],
    ]);
    shapes
}

/// Enough for the offsets, and every other time some elements after the last segment.
fn len_for(number: usize, offsets: &[u32], tile: u32) -> usize {
    (offsets[offsets.len() - 1] + [0, tile + 2][number % 2]) as usize
}

#[test]
fn sums_and_running_sums_agree_with_std() -> Result<()> {
    let gpu = gpu();
    for (number, offsets) in shapes(TILE).into_iter().enumerate() {
        let (host, segments) = (random::<u32>(len_for(number, &offsets, TILE)), Indices::segments(&offsets));
        let (x, offsets) = (gpu.upload(&host)?, gpu.upload(&offsets)?);
        assert_same(x.segments(&offsets).sum(), &segments.each(&host, sum));
        let expected = segments.placed(&host, host.clone(), |segment| running(segment, u32::wrapping_add));
        assert_same(x.segments(&offsets).cumsum(), &expected);
    }
    Ok(())
}

#[test]
fn an_operator_that_does_not_commute_keeps_its_order() -> Result<()> {
    for (turn, gpu) in schedules().into_iter().enumerate() {
        for (number, offsets) in shapes(ROOMY_TILE).into_iter().enumerate() {
            let host = Roomy::many(len_for(number + turn, &offsets, ROOMY_TILE));
            let (segments, x, offsets) =
                (Indices::segments(&offsets), gpu.upload(&host)?, gpu.upload(&offsets)?);
            let found = x.segments(&offsets).reduce_or(composed(&[]), Roomy::compose_exp);
            assert_same(found, &segments.each(&host, composed));
            let expected = segments.placed(&host, host.clone(), |segment| running(segment, Roomy::compose));
            assert_same(x.segments(&offsets).scan(Roomy::compose_exp), &expected);
        }
    }
    Ok(())
}

#[test]
fn one_segment_spans_hundreds_of_tiles() -> Result<()> {
    let (gpu, offsets) = (gpu(), offsets_of([3, 270 * ROOMY_TILE, 2, ROOMY_TILE]));
    let (host, segments) = (Roomy::many(offsets[4] as usize), Indices::segments(&offsets));
    let (x, offsets) = (gpu.upload(&host)?, gpu.upload(&offsets)?);
    assert_same(x.segments(&offsets).reduce(Roomy::compose_exp), &segments.each(&host, composed));
    let expected = segments.joined(&host, |segment| running(segment, Roomy::compose));
    assert_same(x.segments(&offsets).scan(Roomy::compose_exp), &expected);
    Ok(())
}

#[test]
fn empty_segments_sum_to_zero_with_offsets_of_every_type() -> Result<()> {
    let gpu = gpu();
    let (x, offsets) = (gpu.upload(&[1u32, 2, 3, 4, 5])?, gpu.upload(&[0u32, 0, 2, 2, 5, 5, 5])?);
    let expected = [0, 3, 0, 12, 0, 0];
    assert_same(x.segments(&offsets).sum(), &expected);
    assert_same(x.segments(&offsets.cast::<i32>().eval()?).sum(), &expected);
    assert_same(x.segments(&offsets.cast::<u64>().eval()?).sum(), &expected);
    assert_same(x.segments(&offsets.cast::<i64>().eval()?).sum(), &expected);
    Ok(())
}

#[test]
fn extremes_are_the_first_of_their_segment_and_an_empty_one_has_none() -> Result<()> {
    let (gpu, offsets) = (gpu(), offsets_of([1, 700, 2 * TILE, 3, 40]));
    let (host, segments) = (few(offsets[5] as usize), Indices::segments(&offsets));
    let (x, offsets) = (gpu.upload(&host)?, gpu.upload(&offsets)?);
    assert_same(x.segments(&offsets).argmax(), &segments.each(&host, argmax));
    assert_same((-&x).segments(&offsets).min(), &segments.each(&host, |segment| -segment[argmax(segment)]));
    let found = x.segments(&gpu.upload(&[0u32, 2, 2, 4])?).argmax()?.to_vec();
    assert_error(found, ErrorKind::Fault, "empty");
    Ok(())
}

#[test]
fn values_are_broadcast_to_their_segments() -> Result<()> {
    let gpu = gpu();
    for (number, offsets) in shapes(TILE / 2).into_iter().enumerate() {
        let (host, values) =
            (random::<u32>(len_for(number, &offsets, TILE / 2)), random::<u32>(offsets.len() - 1));
        let mut expected = vec![0; host.len()];
        for (segment, value) in Indices::segments(&offsets).0.iter().zip(&values) {
            segment.iter().for_each(|&i| expected[i] = host[i] ^ value);
        }
        let (x, offsets, values) = (gpu.upload(&host)?, gpu.upload(&offsets)?, gpu.upload(&values)?);
        assert_same(x.segments(&offsets).broadcast_with(&values, |x, value| x ^ value), &expected);
    }
    Ok(())
}

#[test]
fn a_softmax_agrees_with_f64() -> Result<()> {
    let (gpu, offsets) = (gpu(), offsets_of([1, 0, 30, TILE + 9, 0, 2]));
    let mut host = few(offsets[6] as usize + 3).into_iter().map(|x| x / 64.0 + 500.0).collect_vec();
    host[40..400].fill(f32::NEG_INFINITY);
    let expected = Indices::segments(&offsets).placed(&host, vec![0.0; host.len()], softmax);
    assert_near(gpu.upload(&host)?.segments(&gpu.upload(&offsets)?).softmax(), &expected);
    Ok(())
}

#[test]
fn an_operator_meets_no_padding_and_no_element_past_a_length_on_the_device() -> Result<()> {
    let (gpu, len) = (gpu(), TILE + 100);
    let host = (0..3 * TILE).map(|i| if i < len { i % 7 + 1 } else { 0 }).collect_vec();
    let (x, offsets) = (prefix(&gpu, &host, len as usize)?, gpu.upload(&[2, 9, len])?);
    let last = |x: Exp<u32>, y: Exp<u32>| x / x * (y / y) * y;
    assert_same(x.segments(&offsets).reduce(last), &[host[8], host[len as usize - 1]]);
    assert_same(x.segments(&offsets).scan(last), &host[..len as usize]);
    Ok(())
}

#[test]
fn bad_offsets_fail_every_algorithm_and_leave_the_device_usable() -> Result<()> {
    let (gpu, len) = (gpu(), 2 * TILE as i32 + 10);
    let x = gpu.full(len as usize, 1u32)?;
    let mut shuffled = (0..700).map(|i| i * 11).collect_vec();
    shuffled.swap(20, 650);
    let mut one_fall = (0..700).map(|i| i * 11).collect_vec();
    one_fall[650] = 7000;
    let bad = [vec![0, len, 0, len], vec![-1, 3], vec![0, -3, 9], shuffled];
    let named = [(vec![0, 5, 4, len], "see offsets 1 and 2"), (one_fall, "see offsets 649 and 650")];
    let cases = bad.map(|offsets| (offsets, "must not decrease")).into_iter().chain(named);
    for (offsets, text) in cases
        .chain([vec![0, len + 1], vec![len + 1], vec![0, 3, i32::MAX]].map(|offsets| (offsets, "pass the end")))
    {
        let (values, offsets) = (gpu.zeros::<u32>(offsets.len() - 1)?, gpu.upload(&offsets)?);
        let segments = || x.segments(&offsets);
        let calls: [&dyn Fn() -> Result<Array<u32>>; 5] = [
            &|| segments().sum(),
            &|| segments().cumsum(),
            &|| segments().broadcast_with(&values, |x, y| x + y),
            &|| segments().per_block(|b, segment| b.sum(segment)),
            &|| segments().per_block(|_, segment| segment.rev()),
        ];
        for call in calls {
            let error = assert_error(call().and_then(|found| found.to_vec()), ErrorKind::Fault, text);
            assert!(error.to_string().contains(file!()), "{error}");
        }
    }
    assert_error(x.segments(&gpu.zeros::<u32>(0)?).sum(), ErrorKind::Argument, "no offsets");
    assert_same(x.segments(&gpu.upload(&[0, len])?).sum(), &[len as u32]);
    Ok(())
}

#[test]
fn a_graph_follows_new_offsets() -> Result<()> {
    let (gpu, len) = (gpu(), TILE + 4);
    let (x, mut offsets) = (gpu.full(len as usize, 1u32)?, gpu.upload(&[0, 1, len])?);
    let (graph, (sums, scanned)) =
        gpu.capture(|| Ok((x.segments(&offsets).sum()?, x.segments(&offsets).cumsum()?)))?;
    for middle in [3, TILE + 1] {
        offsets.copy_from_slice(&[0, middle, len])?;
        graph.launch()?;
        assert_eq!(sums.to_vec()?, [middle, len - middle]);
        assert_eq!(scanned.to_vec()?, (1..=middle).chain(1..=len - middle).collect_vec());
    }
    Ok(())
}
