//! An algorithm of the user's own, on `Delayed::call`.

use std::cell::Cell;

use obsidian_gpu::prelude::*;
use obsidian_gpu::{Binary, Input, Unary};

use crate::{gpu, iota};

type U32 = Exp<u32>;

/// Folds the elements that pass `keep` in each tile, and counts in `builds` the kernels that it builds.
fn fold_tiles<'a>(
    xs: impl IntoDelayed<'a, Element = u32>,
    (tile, start): (usize, u32),
    keep: impl FnOnce(U32) -> Exp<bool>,
    f: impl FnOnce(U32, U32) -> U32,
    builds: &Cell<u32>,
) -> Result<Array<u32>> {
    let (keep, f) = (Unary::new(keep)?, Binary::new(f)?);
    let call = xs.delayed().call("fold_tiles", tile).closures((&keep, &f)).arguments(start);
    call.run(|_, input, (keep, f), start: U32| {
        builds.set(builds.get() + 1);
        input
            .xs
            .chunks(tile)
            .per_thread(move |t, tile| t.fold(tile, start, |_, sum, x| keep(x).select(f(sum, x), sum)))
            .into_dyn()
    })
}

#[test]
fn a_warm_call_does_not_run_the_builder() -> Result<()> {
    let (x, builds) = (iota(&gpu(), 7)?, Cell::new(0));
    let fold = |tile, start, least: u32| {
        let sums = fold_tiles(x.map(|x| x + 10), (tile, start), |x| x.ge(least), |a, b| a + b, &builds)?;
        Ok::<_, obsidian_gpu::Error>((sums.to_vec()?, builds.get()))
    };
    assert_eq!(fold(4, 0, 12)?, (vec![25, 45], 1));
    assert_eq!(fold(4, 100, 12)?, (vec![125, 145], 1));
    assert_eq!(fold(4, 0, 13)?, (vec![13, 45], 2));
    assert_eq!(fold(4, 0, 15)?, (vec![0, 31], 2));
    assert_eq!(fold(8, 0, 15)?, (vec![31], 3));
    Ok(())
}

#[test]
fn a_call_can_write_a_length_and_use_it_unseen() -> Result<()> {
    let gpu = gpu();
    let x = iota(&gpu, 9)?.with_len_on_device(gpu.scalar(6)?)?;
    let mut half = gpu.scalar(0usize)?;
    let halve = |_: &mut Grid, input: Input<U32>, (), ()| Pull::once(input.xs.len() / 2);
    let (graph, ()) =
        gpu.capture(|| x.delayed().call("halve", ()).keep_len_on_device().run_into(&mut half, halve))?;
    graph.launch()?;
    assert_eq!(half.get()?, 3);
    assert_eq!(
        x.delayed().call("halve", ()).options(Options::new().plain()).run(halve)?.into_scalar()?.get()?,
        3
    );
    Ok(())
}

#[test]
fn an_error_of_the_library_names_the_callers_line() -> Result<()> {
    let (gpu, other) = (gpu(), gpu());
    let x = iota(&gpu, 3)?;
    let none = x.filter(|x| x.gt(9))?;
    let rev = Kernel::new("rev", |xs: DynPull<U32>| xs.rev())?;
    let first = line!() + 2;
    let errors = [
        none.max()?.get().map(drop),
        none.max()?.get().map(drop),
        none.reduce(|x, y| x + y)?.get().map(drop),
        x.histogram_by_edges(x.rev())?.to_vec().map(drop),
        (&x + 1).eval_into(&mut gpu.zeros(2)?),
        gpu.run_into(&rev, &x, &mut gpu.zeros(2)?),
        other.run(&rev, &x).map(drop),
    ];
    for (line, error) in (first..).zip(errors) {
        assert_eq!(error.unwrap_err().line().map(|at| (at.file(), at.line())), Some((file!(), line)));
    }
    Ok(())
}
