//! A closure for each index, which uses the arrays and numbers around it.

use obsidian_gpu::prelude::*;

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let n = 5000;
    let host: Vec<f32> = (0..n).map(|i| (i % 17) as f32).collect();
    let x = gpu.upload(&host)?;

    // Each index changes its own element. A new `a` is a new parameter, not a new kernel.
    let mut y = gpu.zeros::<f32>(n)?;
    for a in [2.0, 3.0, 5.0] {
        gpu.for_each(n, |_, i| y.set(i, a * x.at(i) + y.at(i)))?;
    }
    assert_eq!(y.to_vec()?, host.iter().map(|x| 10.0 * x).collect::<Vec<_>>());

    // An array that is only read can be read anywhere.
    gpu.for_each(n, |_, i| y.set(i, x.at(i) - i.gt(0).select(x.at(i - 1), 0.0)))?;
    assert_eq!(y.to_vec()?[15..19], [1.0, 1.0, -16.0, 1.0]);

    // In place, the same would race.
    let error = gpu.for_each(n - 1, |_, i| y.set(i, y.at(i + 1))).unwrap_err();
    println!("refused: {error}");

    // The worker is a thread, so it can loop: the steps from each number down to 1, by Collatz's rule.
    let mut steps = gpu.zeros::<u32>(10)?;
    gpu.for_each(10, |t, i| {
        let next = |k: Exp<usize>| (k % 2).eq(0).select(k / 2, 3 * k + 1);
        let (_, count) = t.iterate_while((i + 1, 0), |(k, _)| k.ne(1), |_, (k, count)| (next(k), count + 1));
        steps.set(i, count);
    })?;
    assert_eq!(steps.to_vec()?, [0, 1, 7, 2, 5, 8, 16, 3, 19, 6]);

    // The caller sets the shape of the launch, and the closure asks where it is.
    let mut places = gpu.zeros::<(usize, usize)>(n)?;
    gpu.for_each_with(n, Options::new().width(64), |t, i| places.set(i, (t.block(), t.thread())))?;
    assert_eq!(places.to_vec()?[200], (3, 8));
    println!("every result agrees with the host, on {gpu}");
    Ok(())
}
