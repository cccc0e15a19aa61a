//! What the algorithms cost the host: launches, kernels, allocations and waits.

use obsidian_gpu::prelude::*;

use crate::support::*;

#[test]
fn reductions_scans_filters_and_histograms_are_one_launch_and_allocate_nothing_when_warm() -> Result<()> {
    let calls: [fn(Delayed<'_, u32>) -> Result<()>; 12] = [
        |x| x.sum().map(drop),
        |x| x.argmax().map(drop),
        |x| x.reduce(|a, b| a ^ b).map(drop),
        |x| x.any(|x| x.eq(0)).map(drop),
        |x| x.cumsum().map(drop),
        |x| x.exclusive_scan(0, |a, b| a | b).map(drop),
        |x| x.filter(|x| x.gt(9)).map(drop),
        |x| (&x).compress((&x).gt(9)).map(drop),
        |x| x.partition(|x| x.gt(9)).map(drop),
        |x| x.dedup().map(drop),
        |x| x.histogram(100, ..).map(drop),
        |x| x.histogram(4096, ..).map(drop),
    ];
    let gpu = gpu();
    for x in [gpu.upload(&random(100))?, prefix(&gpu, &random(8200), 8195)?] {
        for (number, call) in calls.iter().enumerate() {
            call(&x * 3)?;
            let mut expected = gpu.counts();
            expected.launches += 1;
            call(&x * 3)?;
            assert_eq!(gpu.counts(), expected, "call {number} on {x:?}");
        }
    }
    gpu.check()
}

#[test]
fn a_thousand_lengths_and_scalars_compile_a_handful_of_kernels() -> Result<()> {
    let gpu = gpu();
    let ones = gpu.full(1000, 1usize)?;
    let before = gpu.counts().kernels;
    for len in 1..=1000 {
        let x = ones.slice(..len)?;
        match len % 4 {
            0 => assert_eq!(x.map(|x| x * len).sum()?.get()?, len * len),
            1 => assert_eq!(x.exclusive_scan(len, |a, b| a + b)?.to_vec()?[len - 1], 2 * len - 1),
            2 => assert_eq!(x.enumerate().filter(|(i, _)| i.lt(len / 2))?.len(), len / 2),
            _ => assert_eq!(x.histogram(len, 0..len)?.to_vec()?[1], len),
        }
    }
    let kernels = gpu.counts().kernels - before;
    assert!(kernels <= 8, "{kernels} kernels");
    Ok(())
}

#[test]
fn a_scan_is_right_on_each_of_a_thousand_replays() -> Result<()> {
    let (gpu, len) = (gpu(), 2 * Roomy::TILE + 1);
    let pool = Roomy::many(len + 1000);
    let mut x = gpu.upload(&pool[..len])?;
    let (graph, y) = gpu.capture(|| x.scan(Roomy::compose_exp))?;
    for host in pool.windows(len).skip(1) {
        x.copy_from_slice(host)?;
        graph.launch()?;
        assert!(y.to_vec()? == running(host, Roomy::compose));
    }
    Ok(())
}

#[test]
fn no_algorithm_waits_so_a_graph_can_hold_them_all() -> Result<()> {
    let gpu = gpu();
    let (mut x, edges) = (gpu.zeros::<u32>(8200)?, gpu.upload(&[0, 3, 8])?);
    let pipeline = |x: &Array<u32>| {
        let small = x.filter(|x| x.lt(8))?;
        let (values, lengths) = small.run_lengths()?;
        let arrays = [
            lengths.cumsum()?,
            (&lengths.partition(|n| n.eq(1))?.1 + &values.argmax()?).eval()?,
            small.histogram(4, 0..8)?,
            small.histogram_by_edges(&edges)?,
            values.weighted_histogram(lengths.cast::<f32>(), 8, 0..8)?.cast().eval()?,
            lengths.scatter(&values, 8, 0)?,
            lengths.scatter_max(&values, 8, 0)?,
            edges.search_sorted(&values, Side::Left)?,
        ];
        Result::<_>::Ok(arrays)
    };
    let (graph, replayed) = gpu.capture(|| pipeline(&x))?;
    for modulus in [9, 500] {
        x.copy_from_slice(&random::<u32>(8200).into_iter().map(|x| x % modulus).collect::<Vec<_>>())?;
        graph.launch()?;
        for (direct, replayed) in pipeline(&x)?.into_iter().zip(&replayed) {
            assert!(!direct.is_empty());
            assert_same(Ok(direct), &replayed.to_vec()?);
        }
    }
    Ok(())
}

#[test]
fn threads_share_a_new_device_for_their_sums() {
    let gpu = gpu();
    let rounds = if gpu.is_simulator() { 5 } else { 50 };
    let (sender, receiver) = std::sync::mpsc::channel::<Array<u32>>();
    std::thread::scope(|scope| {
        scope.spawn(|| receiver.into_iter().for_each(drop));
        for (t, sender) in (0..8).zip(std::iter::repeat_n(sender, 8)) {
            let gpu = &gpu;
            scope.spawn(move || {
                for _ in 0..rounds {
                    let x = gpu.upload(&[t; 10_000]).unwrap();
                    let sum = x.sum().unwrap();
                    sender.send(x).unwrap();
                    assert_eq!(sum.get().unwrap(), 10_000 * t);
                }
            });
        }
    });
}
