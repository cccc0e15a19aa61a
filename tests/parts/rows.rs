use itertools::Itertools;
use obsidian_gpu::prelude::*;
use obsidian_gpu::{ErrorKind, Knob};

use crate::reference::*;
use crate::support::*;

/// On both sides of a thread's row, of a power of two, and of one and two pieces of words.
const LENS: [usize; 15] = [1, 2, 7, 8, 9, 12, 32, 33, 1000, 4095, 4096, 4097, 8192, 8193, 16_388];

fn count_for(len: usize) -> usize {
    (700 / len).max(2)
}

#[test]
fn sums_and_running_sums_agree_with_std() -> Result<()> {
    let gpu = gpu();
    for len in LENS {
        let (host, rows) = (random::<u32>(count_for(len) * len), Indices::rows(count_for(len), len, len));
        let x = gpu.upload(&host)?;
        assert_same(x.rows(len).sum(), &rows.each(&host, sum));
        assert_same(x.rows(len).cumsum(), &rows.joined(&host, |row| running(row, u32::wrapping_add)));
    }
    Ok(())
}

#[test]
fn an_operator_that_does_not_commute_keeps_its_order_over_strided_rows() -> Result<()> {
    for gpu in schedules() {
        // A piece has 32 of these in a reduction, and 64 in a scan.
        for (len, gap) in [(3, 1), (31, 0), (32, 2), (33, 0), (64, 0), (65, 5), (128, 0), (1024, 0), (1025, 3)]
        {
            let (stride, rows) = (len + gap, Indices::rows(5, len, len + gap));
            let host = Roomy::many(5 * stride - gap);
            let x = gpu.upload(&host)?;
            assert_same(x.rows_strided(len, stride).reduce(Roomy::compose_exp), &rows.each(&host, composed));
            let expected = rows.joined(&host, |row| running(row, Roomy::compose));
            assert_same(x.rows_strided(len, stride).scan(Roomy::compose_exp), &expected);
        }
    }
    Ok(())
}

#[test]
fn a_long_chain_restarts_at_each_row() -> Result<()> {
    let (gpu, len) = (gpu(), 300 * Roomy::TILE + 1);
    let host = Roomy::many(2 * len);
    let expected = Indices::rows(2, len, len).joined(&host, |row| running(row, Roomy::compose));
    assert_same(gpu.upload(&host)?.rows(len).scan(Roomy::compose_exp), &expected);
    Ok(())
}

#[test]
fn extremes_are_the_first_of_their_row() -> Result<()> {
    let gpu = gpu();
    for len in [1, 5, 100, 2048, 2049, 4097] {
        let (host, rows) = (few(count_for(len) * len), Indices::rows(count_for(len), len, len));
        let x = gpu.upload(&host)?;
        assert_same(x.rows(len).argmax(), &rows.each(&host, argmax));
        assert_same(x.rows(len).max(), &rows.each(&host, |row| row[argmax(row)]));
    }
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let x = gpu.upload(&[2.0, nan, 7.0, nan, inf, inf, inf, inf, 0.0, -0.0, 1.0, -0.0])?;
    assert_same(x.rows(4).argmin(), &[1, 0, 0]);
    let least = x.rows(4).min()?.to_vec()?;
    assert!(least[0].is_nan() && least[1] == inf && least[2].to_bits() == 0);
    Ok(())
}

#[test]
fn a_softmax_agrees_with_f64() -> Result<()> {
    let gpu = gpu();
    for len in [1, 7, 8, 33, 1000, 16_384, 16_385] {
        // Large enough to overflow, were the greatest not taken off.
        let host = few(count_for(len) * len).into_iter().map(|x| x / 64.0 + 500.0).collect_vec();
        let expected = Indices::rows(count_for(len), len, len).joined(&host, softmax);
        assert_near(gpu.upload(&host)?.rows(len).softmax(), &expected);
    }
    Ok(())
}

#[test]
fn a_softmax_gives_nothing_to_minus_infinity() -> Result<()> {
    let gpu = gpu();
    for len in [3000, 20_000] {
        let host = [vec![f32::NEG_INFINITY; len - 2], vec![0.0, 3f32.ln()]].concat();
        assert_near(gpu.upload(&host)?.rows(len).softmax(), &[vec![0.0; len - 2], vec![0.25, 0.75]].concat());
    }
    Ok(())
}

#[test]
fn half_floats_are_added_as_f32() -> Result<()> {
    let ones = gpu().full(10_000, f16::ONE)?;
    assert_same(ones.rows(5000).sum(), &[f16::from_f32(5000.0); 2]);
    assert_same(ones.rows(5000).softmax(), &[f16::from_f32(1.0 / 5000.0); 10_000]);
    let sums = ones.rows(5000).cumsum()?.to_vec()?;
    assert_eq!([7047, 7048, 7050, 9999].map(|i| sums[i].to_f32()), [2048.0, 2048.0, 2052.0, 5000.0]);
    Ok(())
}

#[test]
fn an_operator_never_meets_padding() -> Result<()> {
    let gpu = gpu();
    for len in [5, 1000, 8200] {
        let divisors = gpu.from_fn(2 * len, |i| (i % 7).cast::<u32>() + 1).eval()?;
        let last = |x: Exp<u32>, y: Exp<u32>| x / x * (y / y) * y;
        let host = divisors.to_vec()?;
        assert_same(divisors.rows(len).reduce(last), &[host[len - 1], host[2 * len - 1]]);
        assert_same(divisors.rows(len).scan(last), &host);
        assert_same((840 / &divisors).rows(len).sum(), &Indices::rows(2, len, len).each(&host, shares));
    }
    fn shares(row: &[u32]) -> u32 {
        row.iter().map(|d| 840 / d).sum()
    }
    Ok(())
}

#[test]
fn a_delayed_input_and_a_broadcast_fuse_into_one_launch() -> Result<()> {
    let (gpu, len) = (gpu(), 12);
    let host = random::<u32>(50 * len + 1);
    let (whole, factors) = (gpu.upload(&host)?, gpu.upload(&(0..50u32).collect_vec())?);
    // It begins off a 16-byte boundary.
    let (x, before) = (whole.slice(1..)?, gpu.counts().launches);
    let sums = (x * x.rows(len).broadcast(&factors)?).rows(len).sum();
    assert_eq!(gpu.counts().launches, before + 1);
    assert_same(sums, &host[1..].chunks(len).zip(0..).map(|(row, n)| sum(row).wrapping_mul(n)).collect_vec());
    let inner = Indices::rows(50, 5, len).joined(&host[1..], <[u32]>::to_vec);
    assert_same(x.rows_strided(5, len).flatten()?.eval(), &inner);
    Ok(())
}

#[test]
fn no_rows_give_no_results() -> Result<()> {
    let x = gpu().zeros::<f32>(0)?;
    for len in [3, 64, 100_000] {
        assert_same(x.rows(len).max(), &[]);
        assert_same(x.rows(len).cumsum(), &[]);
        assert_same(x.rows(len).softmax(), &[]);
    }
    Ok(())
}

#[test]
fn a_shape_that_does_not_fit_is_refused_at_the_users_line() -> Result<()> {
    let x = gpu().zeros::<u32>(10)?;
    let error = assert_error(x.rows(4).sum(), ErrorKind::Argument, "rows of 4: 2 are left over");
    assert!(error.to_string().contains(file!()), "{error}");
    assert_error(x.rows(0).cumsum(), ErrorKind::Argument, "at least 1 element");
    assert_error(x.rows_strided(5, 4).max(), ErrorKind::Argument, "cannot begin 4 apart");
    assert_error(x.rows(5).broadcast(&x), ErrorKind::Argument, "10 values to 2 rows");
    Ok(())
}

#[test]
fn many_row_lengths_share_a_few_kernels() -> Result<()> {
    let gpu = Device::simulator();
    (129..=256).try_for_each(|len| gpu.zeros::<f32>(len)?.rows(len).sum().map(drop))?;
    assert!(gpu.cached_cuda().len() <= 4, "{}", gpu.cached_cuda().len());
    Ok(())
}

#[test]
fn no_knob_changes_a_bit() -> Result<()> {
    let (gpu, len) = (gpu(), 2048);
    let x = gpu.upload(&random::<f32>(2 * len))?;
    let run = |knob| match knob {
        Knob::ReduceWords => x.rows(len).sum()?.to_vec(),
        Knob::ScanWords => x.rows(len).cumsum()?.to_vec(),
        _ => x.rows(len).softmax()?.to_vec(),
    };
    for knob in [Knob::ReduceWords, Knob::ScanWords, Knob::SoftmaxWords] {
        let results = knob.choices().iter().map(|&value| knob.set(&gpu, value).and_then(|()| run(knob)));
        assert!(results.collect::<Result<Vec<_>>>()?.iter().all_equal(), "{knob:?}");
    }
    Ok(())
}
