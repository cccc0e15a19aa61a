//! `Device::capture`.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::{assert_error, gpu, iota};

#[test]
fn a_graph_reads_its_input_anew_at_each_launch() -> Result<()> {
    let gpu = gpu();
    let (mut x, mut total) = (gpu.zeros::<u32>(3)?, gpu.zeros::<u32>(3)?);
    let (graph, y) = gpu.capture(|| {
        let mut temporary = gpu.zeros(3)?;
        temporary.slice_mut(1..)?.copy_from(x.slice(..2)?)?;
        total.update(|total| total + &x)?;
        (temporary.rev() * 2).eval()
    })?;
    assert_eq!(total.to_vec()?, [0; 3]);
    assert_error(y.to_vec(), ErrorKind::Argument, "launch the graph first");
    for k in 0..1000 {
        x.copy_from_slice(&[k, 1, 2])?;
        graph.launch()?;
        assert_eq!(y.to_vec()?, [2, 2 * k, 0]);
    }
    assert_eq!(total.to_vec()?, [499_500, 1000, 2000]);
    Ok(())
}

#[test]
fn a_graph_keeps_its_arrays_and_kernels_from_the_pool() -> Result<()> {
    let gpu = gpu();
    let x = iota(&gpu, 4)?;
    let (graph, y) = gpu.capture(|| {
        let reverse = Kernel::new("reverse", |xs: DynPull<Exp<u32>>| xs.rev())?;
        gpu.run(&reverse, &(&x + 10).eval()?)
    })?;
    drop(x);
    let others = (0..4).map(|_| gpu.full(4, 77u32)).collect::<Result<Vec<_>>>()?;
    gpu.trim();
    graph.launch()?;
    assert_eq!(y.to_vec()?, [13, 12, 11, 10]);
    for other in &others {
        assert_eq!(other.to_vec()?, [77; 4]);
    }

    drop(graph);
    let before = gpu.counts().allocations;
    let _reused = [gpu.zeros::<u32>(4)?, gpu.zeros(4)?];
    assert_eq!(gpu.counts().allocations, before);
    Ok(())
}

#[test]
fn a_failure_in_a_graph_lasts_until_a_good_launch() -> Result<()> {
    let gpu = gpu();
    let mut x = gpu.upload(&[0u32, 2])?;
    let (graph, y) = gpu.capture(|| (&(6 / &(&x | 0).eval()?).eval()? + 1).eval())?;
    for _ in 0..2 {
        x.copy_from_slice(&[0, 2])?;
        graph.launch()?;
        let dependent = (&y * 2).eval()?;
        assert_error(gpu.check(), ErrorKind::Fault, "division by zero");
        for spoiled in [&y, &dependent] {
            assert_error(spoiled.to_vec(), ErrorKind::Fault, "division by zero");
        }
        x.copy_from_slice(&[3, 2])?;
        graph.launch()?;
        assert_eq!(y.to_vec()?, [3, 4]);
    }

    iota(&gpu, 2)?.gather(&x).eval_into(&mut gpu.zeros(2)?)?;
    assert_error(gpu.check(), ErrorKind::Fault, "index");
    (1 / &iota(&gpu, 2)?).eval_into(&mut x)?;
    graph.launch()?;
    assert_eq!(assert_error(y.to_vec(), ErrorKind::Fault, "division").line().unwrap().line(), line!() - 2);
    Ok(())
}

#[test]
fn a_capture_refuses_waits_and_other_threads_and_always_ends() -> Result<()> {
    let gpu = gpu();
    let x = iota(&gpu, 2)?;
    let (empty, ()) = gpu.capture(|| Ok(()))?;
    let refused = |result| _ = assert_error(result, ErrorKind::Argument, "is being captured");
    let (graph, y) = gpu.capture(|| {
        refused(gpu.check());
        refused(x.to_vec().map(drop));
        refused(gpu.upload(&[1]).map(drop));
        refused(empty.launch());
        refused(gpu.capture(|| Ok(())).map(drop));
        refused(std::thread::scope(|scope| scope.spawn(|| (&x + 1).eval().map(drop)).join().unwrap()));
        (&x + 1).eval()
    })?;
    refused(gpu.capture(|| gpu.check()).map(drop));
    let panics = || gpu.capture(|| -> Result<()> { std::panic::resume_unwind(Box::new(())) });
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(panics)).is_err());
    empty.launch()?;
    graph.launch()?;
    assert_eq!(y.to_vec()?, [1, 2]);
    Ok(())
}

#[test]
fn a_launch_leaves_the_length_of_what_was_derived_from_an_earlier_one() -> Result<()> {
    let gpu = gpu();
    let mut x = gpu.upload(&[1u32, 0, 0, 0])?;
    let (graph, kept) = gpu.capture(|| {
        let kept = x.filter(|x| x.ne(0))?;
        (&(&kept * 0).eval()? + &kept).eval()
    })?;
    graph.launch()?;
    let (doubled, sums) = ((&kept * 2).eval()?, kept.cumsum()?);
    let (other_graph, tripled) = gpu.capture(|| (&kept * 3).eval())?;
    other_graph.launch()?;
    x.copy_from_slice(&[5, 6, 7, 0])?;
    graph.launch()?;
    assert_eq!(kept.to_vec()?, [5, 6, 7]);
    assert_eq!([doubled.to_vec()?, sums.to_vec()?, tripled.to_vec()?], [[2], [1], [3]]);
    other_graph.launch()?;
    assert_eq!(tripled.to_vec()?, [15, 18, 21]);
    Ok(())
}

#[test]
fn a_capture_that_asks_for_a_length_on_the_device_fails() -> Result<()> {
    let gpu = gpu();
    let kept = iota(&gpu, 4)?.filter(|x| x.ne(0))?;
    let mean = gpu.capture(|| (&kept / kept.len().max(1) as u32).eval());
    assert_error(mean, ErrorKind::Argument, "cannot wait for a length");
    assert_eq!(kept.len(), 3);
    gpu.check()
}
