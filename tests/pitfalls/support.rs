//! Runs a program in every mode, and insists that they agree.

use std::fmt::Debug;

use obsidian_gpu::prelude::*;
use obsidian_gpu::{Error, ErrorKind};

pub type Traced<T> = <T as Element>::Traced;
pub type U32s = Pull<Exp<u32>>;
pub type Input = DynPull<Exp<u32>>;

/// Narrow teams share a CUDA block, so several run each block program.
const TEAMS: usize = 3;

/// Placed and plain, at the compiler's width and at several others.
pub fn modes() -> impl Iterator<Item = Options> {
    at_widths([1, 16, 32, 48, 128]).chain([Options::new(), Options::new().plain()])
}

pub fn at_widths(widths: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Options> {
    widths.into_iter().map(|width| Options::new().width(width)).flat_map(|options| [options, options.plain()])
}

/// What `run` gives in every one of `modes`. Floats are compared as they print, so NaNs are equal.
#[track_caller]
pub fn agreed<T: Debug>(
    modes: impl IntoIterator<Item = Options>,
    run: impl Fn(&Device, Options) -> Result<T>,
) -> Result<T> {
    let gpu = Device::auto()?;
    let mut outcomes = modes.into_iter().map(|options| (options, run(&gpu, options)));
    let (first_options, first) = outcomes.next().unwrap();
    for (options, outcome) in outcomes {
        assert_eq!(format!("{outcome:?}"), format!("{first:?}"), "{options:?} against {first_options:?}");
    }
    first
}

/// The result of a block program on all of `input`, in every mode.
#[track_caller]
pub fn on_block<T: Element, V: Value<Host: Debug>, R: IntoPush<Block, Value = V, Length = usize>>(
    input: &[T],
    program: impl Fn(&mut Block, Pull<Traced<T>>) -> R,
) -> Result<Vec<V::Host>> {
    on_block_in(modes(), input, program)
}

#[track_caller]
pub fn on_block_in<T: Element, V: Value<Host: Debug>, R: IntoPush<Block, Value = V, Length = usize>>(
    modes: impl IntoIterator<Item = Options>,
    input: &[T],
    program: impl Fn(&mut Block, Pull<Traced<T>>) -> R,
) -> Result<Vec<V::Host>> {
    let mut results = on_grid_in(modes, input, |xs| {
        Pull::range(TEAMS).per_block(|b, _| program(b, xs.into_static(input.len())))
    })?;
    let len = results.len() / TEAMS;
    for team in 1..TEAMS {
        assert_eq!(format!("{:?}", &results[team * len..][..len]), format!("{:?}", &results[..len]));
    }
    results.truncate(len);
    Ok(results)
}

/// The result of a kernel on `input`, in every mode.
#[track_caller]
pub fn on_grid<T: Element, V: Value<Host: Debug>, R: IntoPush<Grid, Value = V>>(
    input: &[T],
    program: impl Fn(DynPull<Traced<T>>) -> R,
) -> Result<Vec<V::Host>> {
    on_grid_in(modes(), input, program)
}

#[track_caller]
pub fn on_grid_in<T: Element, V: Value<Host: Debug>, R: IntoPush<Grid, Value = V>>(
    modes: impl IntoIterator<Item = Options>,
    input: &[T],
    program: impl Fn(DynPull<Traced<T>>) -> R,
) -> Result<Vec<V::Host>> {
    agreed(modes, |gpu, options| {
        let kernel = Kernel::with_options("test", options, |xs: DynPull<Traced<T>>| program(xs).into_push())?;
        gpu.run(&kernel, &gpu.upload(input)?)?.to_vec()
    })
}

/// What a kernel leaves in a mutable array that starts as `contents`, in every mode.
#[track_caller]
pub fn in_place(contents: &[u32], program: impl Fn(&mut Grid, GlobalMut<Exp<u32>>)) -> Result<Vec<u32>> {
    agreed(modes(), |gpu, options| {
        let kernel = Kernel::with_options("test", options, |grid: &mut Grid, m| program(grid, m))?;
        let mut array = gpu.upload(contents)?;
        gpu.run(&kernel, &mut array)?;
        array.to_vec()
    })
}

/// `f(0), f(1), .., f(len - 1)`.
pub fn table<T>(len: u32, f: impl Fn(u32) -> T) -> Vec<T> {
    (0..len).map(f).collect()
}

/// `0, 1, .., len - 1`.
pub fn indices(len: u32) -> Vec<u32> {
    table(len, |i| i)
}

pub fn zeros(team: &mut impl Team, len: usize) -> SharedMut<Exp<u32>> {
    team.shared(Pull::repeat_n(0u32, len))
}

/// Adds the two halves until one element is left, computing each stage.
pub fn halving_sum(team: &mut impl Team, xs: U32s) -> U32s {
    crate::reduce::red2(team, xs, |x, y| x + y)
}

/// Insists on an error of this kind that says `text`, and blames a line outside the library.
#[track_caller]
pub fn assert_fails<T: Debug>(outcome: Result<T>, kind: ErrorKind, text: &str) {
    let error: Error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{:?}: {error}", error.kind());
    assert!(error.line().is_some_and(|line| !line.file().starts_with("crates")), "{error}");
}

#[track_caller]
pub fn assert_refused<T: Debug>(outcome: Result<T>, text: &str) {
    assert_fails(outcome, ErrorKind::Build, text);
}
