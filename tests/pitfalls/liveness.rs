//! Liveness and the memory map: an array keeps its bytes for as long as anything reads it.

use obsidian_gpu::prelude::*;

use crate::support::*;

#[test]
fn the_index_of_a_write_is_a_use() -> Result<()> {
    let found = on_block(&indices(64), |b, xs| {
        let places = b.compute(xs.map(|x| 63 - x));
        let values = b.compute(xs.map(|x| x + 100));
        let out = zeros(b, 64);
        b.for_each(64, |t, i| _ = out.swap(t, places.at(i).cast::<usize>(), values.at(i)));
        out.snapshot(b)
    })?;
    assert_eq!(found, table(64, |i| 163 - i));

    let found = on_block(&indices(64), |b, xs| {
        let places = b.compute(xs.map(|x| 63 - x));
        let values = b.compute(xs.map(|x| x + 100));
        let program = move |b: &mut Block, out: obsidian_gpu::Writer<Exp<u32>>| {
            b.for_each(64, |t, i| out.write(t, places.at(i).cast::<usize>(), values.at(i)));
        };
        // SAFETY: the input is `0..64`, so the places are a permutation.
        #[allow(unsafe_code)]
        b.compute(unsafe { Push::new_unchecked(64, program) })
    })?;
    assert_eq!(found, table(64, |i| 163 - i));
    Ok(())
}

#[test]
fn the_index_of_an_atomic_is_a_use() -> Result<()> {
    let found = on_block(&indices(64), |b, xs| {
        let counts = zeros(b, 4);
        let keys = b.compute(xs.map(|x| x % 4));
        let values = b.compute(xs.map(|x| x / 64));
        let counted = b.compute(keys.zip(values).per_thread(|t, (key, value)| {
            _ = counts.fetch_add(t, key.cast::<usize>(), 1);
            value
        }));
        counts.snapshot(b).chain(counted)
    })?;
    assert_eq!(found, [[16; 4].as_slice(), &[0; 64]].concat());
    Ok(())
}

#[test]
fn the_condition_of_a_branch_is_a_use() -> Result<()> {
    let found = on_block(&indices(64), |b, xs| {
        let odd = b.compute(xs.map(|x| x % 2));
        let values = b.compute(xs.map(|_| Exp::from(7)));
        let out = zeros(b, 64);
        b.for_each(64, |t, i| t.when(odd.at(i).eq(1), |t| out.store(t, i, values.at(i))));
        out.snapshot(b)
    })?;
    assert_eq!(found, table(64, |i| i % 2 * 7));
    Ok(())
}

#[test]
fn the_count_and_the_condition_of_a_loop_are_uses() -> Result<()> {
    type Repeat = fn(&mut Thread, Exp<u32>, Exp<u32>) -> Exp<u32>;
    let counted: Repeat = |t, count, x| t.iterate(count.cast::<usize>(), 0u32, |_, _, sum| sum + x);
    let tested: Repeat =
        |t, count, x| t.iterate_while((0u32, 0u32), |(i, _)| i.lt(count), |_, (i, sum)| (i + 1, sum + x)).1;
    for repeat in [counted, tested] {
        let found = on_block(&indices(64), |b, xs| {
            let counts = b.compute(xs.map(|x| x % 4));
            let values = b.compute(xs.map(|_| Exp::from(10)));
            b.compute(counts.zip(values).per_thread(|t, (count, x)| repeat(t, count, x)))
        })?;
        assert_eq!(found, table(64, |i| i % 4 * 10));
    }
    Ok(())
}

/// `x + 1`, by way of two arrays of the thread's own.
fn increment_in_arrays(t: &mut Thread, x: Exp<u32>) -> Exp<u32> {
    let first = t.compute(Pull::once(x));
    t.compute(first.map(|x| x + 1)).first()
}

#[test]
fn an_array_outlives_every_trip_of_a_while_loop() -> Result<()> {
    let found = on_block(&indices(64), |b, xs| {
        b.compute(xs).per_thread(|t, x| {
            let trip = |t: &mut Thread, (i, sum)| (i + 1, sum + increment_in_arrays(t, x));
            t.iterate_while((0u32, 0u32), |(i, _)| i.lt(3), trip).1
        })
    })?;
    assert_eq!(found, table(64, |i| 3 * (i + 1)));
    Ok(())
}

#[test]
fn an_array_outlives_every_pass_of_a_stage() -> Result<()> {
    let found = on_block(&indices(128), |b, xs| b.compute(xs).rev().per_thread(increment_in_arrays))?;
    assert_eq!(found, table(128, |i| 128 - i));
    Ok(())
}

#[test]
fn an_array_outlives_every_trip_of_a_counted_loop() -> Result<()> {
    let found = on_block(&indices(64), |b, xs| {
        let outer = b.compute(xs);
        Pull::range(3).sequentially(|b: &mut Block, j| {
            let shifted = b.compute(outer.map(move |x| x + j.cast::<u32>()));
            b.compute(shifted.rev())
        })
    })?;
    assert_eq!(found, table(192, |i| 63 - i % 64 + i / 64));
    Ok(())
}

#[test]
fn an_array_can_be_computed_under_a_branch() -> Result<()> {
    let found = on_block(&indices(64), |b, xs| {
        let out = zeros(b, 64);
        b.for_each(64, |t, i| {
            let x = xs.at(i);
            t.when((x % 2).eq(1), |t| {
                let own = t.compute(Pull::once([x, x + 1]).flatten());
                out.store(t, i, own.first() + own.last());
            });
        });
        out.snapshot(b)
    })?;
    assert_eq!(found, table(64, |i| i % 2 * (2 * i + 1)));
    Ok(())
}

#[test]
fn a_wide_array_is_aligned_after_a_narrow_one() -> Result<()> {
    // The simulator and the GPU both reject an access that is not aligned.
    let found = on_block(&[(1u8, 10u64), (2, 20), (3, 30)], |b, xs| {
        let (narrow, wide) = xs.unzip();
        let (narrow, wide) = (b.compute(narrow), b.compute(wide));
        narrow.rev().zip_with(wide.rev(), |x, y| x.cast::<u64>() + y)
    })?;
    assert_eq!(found, [33, 22, 11]);
    Ok(())
}

#[test]
fn threads_have_their_own_arrays_inside_warp_programs() -> Result<()> {
    let found = on_block(&indices(32), |_, xs| {
        xs.chunks_exact(8).per_warp(|_, part| {
            part.per_thread(|t, x| {
                let own = t.compute(Pull::once([x, x + 1]).flatten());
                own.first() + own.last()
            })
        })
    })?;
    assert_eq!(found, table(32, |i| 2 * i + 1));
    Ok(())
}

#[test]
fn shared_memory_can_pass_48_kib_but_not_the_devices_limit() -> Result<()> {
    let reverse = |b: &mut Block, xs: U32s| b.compute(xs).rev();
    let modes = at_widths([48, 256]).chain([Options::new()]);
    assert_eq!(on_block_in(modes, &indices(16384), reverse)?, table(16384, |i| 16383 - i));
    let outcome = on_grid(&[0u32], |xs| xs.chunks_padded(1 << 20, 0).per_block(reverse));
    assert_refused(outcome, "needs 4194304 bytes of shared memory, but a block can have 232448");
    Ok(())
}

#[test]
fn the_arrays_of_warp_programs_are_freed() -> Result<()> {
    // Together, the stages' arrays are 50 KiB for each warp.
    let modes = at_widths([48, 128]).map(|options| options.shared_bytes(16 << 10));
    let found = on_block_in(modes, &indices(1024), |_, xs| {
        xs.chunks_exact(256)
            .per_warp(|w, part| (0..50).fold(part, |part, _| w.compute(part.map(|x| x + 1)).rev()))
    })?;
    assert_eq!(found, table(1024, |i| i + 50));
    Ok(())
}
