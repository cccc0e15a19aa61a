//! Sharing an expression changes neither when it is evaluated, nor whether.

use obsidian_gpu::prelude::*;

use crate::support::*;

#[test]
fn a_shared_read_stays_after_the_write() -> Result<()> {
    let found = on_block(&indices(64), |b, xs| b.compute(xs.map(|x| x + 5)).map(|a| (a + 1) * (a + 1)))?;
    assert_eq!(found, table(64, |i| (i + 6).pow(2)));
    Ok(())
}

#[test]
fn a_shared_expression_stays_in_its_loop() -> Result<()> {
    fn squares(level: &mut impl Level) -> Exp<usize> {
        level.iterate(4, 0usize, |_, j, sum| sum + (j + 1) * (j + 1))
    }
    assert_eq!(on_block(&[0u32], |b, _| squares(b))?, [30]);
    assert_eq!(on_block(&[0u32], |_, xs| xs.per_thread(|t, _| squares(t)))?, [30]);
    Ok(())
}

#[test]
fn a_shared_division_fails_only_where_it_is_taken() -> Result<()> {
    assert_eq!(on_block(&[0u32, 5], |_, xs| xs.map(|x| x.eq(0).select(0u32, 10 / x + 10 / x)))?, [0, 4]);
    Ok(())
}

#[test]
fn a_chain_reads_only_the_side_that_has_the_element() -> Result<()> {
    let found = agreed(modes(), |gpu, options| {
        let kernel = Kernel::with_options("squares", options, |xs: Input, ys: Input| {
            xs.gather(|i| i).chain(ys.gather(|i| i)).map(|x| x * x)
        })?;
        gpu.run(&kernel, (&gpu.upload(&[1u32, 2, 3])?, &gpu.upload(&[4u32, 5])?))?.to_vec()
    })?;
    assert_eq!(found, [1, 4, 9, 16, 25]);
    Ok(())
}

#[test]
fn loads_on_either_side_of_a_store_are_not_merged() -> Result<()> {
    fn around_a_store(t: &mut Thread, m: SharedMut<Exp<u32>>) -> (Exp<u32>, Exp<u32>) {
        let before = m.load(t, 0);
        m.store(t, 0, before + 1);
        (before, m.load(t, 0))
    }
    let of_the_block = on_block(&[1u32], |b, xs| {
        let m = b.shared(xs);
        xs.per_thread(|t, _| around_a_store(t, m))
    })?;
    let of_the_thread = on_block(&[1u32], |_, xs| {
        xs.per_thread(|t, _| {
            let m = t.shared(xs);
            around_a_store(t, m)
        })
    })?;
    assert_eq!([of_the_block, of_the_thread], [[(1, 2)]; 2]);
    Ok(())
}

#[test]
fn the_fields_of_a_tuple_change_at_once() -> Result<()> {
    assert_eq!(on_block(&[0u32], |b, _| b.iterate(10, (0u32, 1u32), |_, _, (a, b)| (b, a + b)))?, [(55, 89)]);

    type Pair = (Exp<u32>, Exp<u32>);
    fn reduce_and_scan(team: &mut impl Team, xs: Pull<Pair>) -> Pull<Pair> {
        let combine = |(a, b): Pair, (c, d): Pair| (a * c, a * d + b);
        Pull::once(team.reduce(xs, combine)).chain(team.scan(xs, combine))
    }
    let (input, expected) = ([(2u32, 1u32), (3, 1)], [(6, 3), (2, 1), (6, 3)]);
    assert_eq!(on_block(&input, reduce_and_scan)?, expected);
    assert_eq!(on_block(&input, |_, xs| xs.chunks_exact(2).per_thread(reduce_and_scan))?, expected);
    Ok(())
}

#[test]
fn the_count_of_a_loop_is_read_once() -> Result<()> {
    let found = on_block(&[4usize], |b, xs| {
        let m = b.shared(xs);
        xs.per_thread(|t, _| {
            let count = m.load(t, 0);
            t.iterate(count, 0u32, |t, _, trips| {
                m.store(t, 0, 0usize);
                trips + 1
            })
        })
    })?;
    assert_eq!(found, [4]);
    Ok(())
}

#[test]
fn flattening_a_push_array_runs_it_once() -> Result<()> {
    let found = on_block(&indices(4), |b, xs| {
        let counter = zeros(b, 1);
        let pairs: Push<Block, _> = xs.per_thread(|t, x| {
            _ = counter.fetch_add(t, 0, 1);
            (x, x + 10)
        });
        b.compute(pairs.flatten()).chain(counter.snapshot(b))
    })?;
    assert_eq!(found, [0, 10, 1, 11, 2, 12, 3, 13, 4]);
    Ok(())
}

#[test]
fn reusing_a_value_does_not_double_the_text() -> Result<()> {
    let doubled = |xs: DynPull<Exp<u64>>| (0..40).fold(xs, |xs, _| xs.zip_with(xs, |x, y| x + y));
    assert_eq!(on_grid(&[1u64], doubled)?, [1 << 40]);
    assert!(Kernel::with_options("doubled", Options::new().plain(), doubled)?.cuda().len() < 10_000);
    Ok(())
}

#[test]
fn rounds_of_a_hash_make_text_in_proportion() -> Result<()> {
    let hashed = |xs: Input, rounds| (0..rounds).fold(xs, |xs, _| xs.map(|v| (v * 3) ^ (v >> 5)));
    assert_eq!(on_grid(&[1u32, 2, 3], |xs| hashed(xs, 64))?, [4085038086, 1060994290, 3723350514]);
    let text = |rounds| Kernel::new("hash", |xs| hashed(xs, rounds)).map(|kernel| kernel.cuda().len());
    assert!(text(64)? < 3 * text(32)?);
    Ok(())
}
