//! A proved program, and its compiled forms.

use std::fmt;
use std::marker::PhantomData;

use obsidian_compile::{Compiled, Options, Proved, Target};
use obsidian_ir::tree::Program;
use obsidian_ir::{ErrorKind, Result, Tape, spmd};
use obsidian_lang::{KernelFn, trace};
use obsidian_runtime::{Device, Module, Region, Source, cache};
use parking_lot::RwLock;
use smallvec::SmallVec;

use crate::arguments::Launch;
use crate::delayed::cache::Request;
use crate::{Destinations, Results, Returned};

/// A program for the GPU, with parameters `P` and results `R`. Building one needs no GPU. It can be
/// run on any device, from any thread.
pub struct Kernel<P, R> {
    pub(crate) proved: Proved,
    pub(crate) options: Options,
    /// For the default target.
    compiled: Compiled,
    /// From the scalars: the number of tiles, each output's length, and each requirement.
    tape: Tape,
    outputs: usize,
    loaded: RwLock<Vec<Loaded>>,
    marker: PhantomData<fn(P) -> R>,
}

struct Loaded {
    variant: Variant,
    teams_per_block: u64,
    module: Module,
}

/// What a launch needs of the compiled code.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Variant {
    /// Whether each team goes on to further tiles.
    loops: bool,
    /// The least of the arrays'.
    alignment: usize,
}

/// What the scalars of one launch come to.
struct Sizes(SmallVec<[u64; 16]>);

impl Sizes {
    fn output_lens(&self) -> impl FnMut() -> usize {
        let mut lens = self.0[1..].iter();
        move || lens.next().map_or(0, |&len| len as usize)
    }
}

impl<P, R> Kernel<P, R> {
    /// Builds the kernel that `f` describes. `name` goes into the CUDA C, where profilers show it.
    ///
    /// `f` runs once, now, on stand-ins for its parameters. The error, if there is one, names the
    /// line of the program that cannot be built.
    #[track_caller]
    pub fn new<Shape, F>(name: &str, f: F) -> Result<Self>
    where
        F: KernelFn<Shape, Params = P, Outputs: Returned<Results = R>>,
    {
        Self::with_options(name, Options::new(), f)
    }

    /// Like [`Kernel::new`], with other options than the defaults.
    #[track_caller]
    pub fn with_options<Shape, F>(name: &str, options: Options, f: F) -> Result<Self>
    where
        F: KernelFn<Shape, Params = P, Outputs: Returned<Results = R>>,
    {
        Self::from_program(trace(name, f)?, options, None)
    }

    /// With a `device`, the kernel is for that one alone.
    pub(crate) fn from_program(program: Program, options: Options, device: Option<&Device>) -> Result<Self> {
        let proved = Proved::new(program)?;
        let compiled = compile(&proved, &options, &Target::default(), device)?;
        let signature = &compiled.kernel.signature;
        let lens: Vec<_> =
            signature.arrays.iter().filter(|array| array.role.is_output()).map(|array| array.len).collect();
        let requirements = signature.requirements.iter().flat_map(|requirement| requirement.exps());
        let wanted: Vec<_> =
            [compiled.tiles].into_iter().chain(lens.iter().copied()).chain(requirements).collect();
        let tape = Tape::new(&compiled.kernel.exps, &signature.scalars, &wanted);
        Ok(Self {
            proved,
            options,
            compiled,
            tape,
            outputs: lens.len(),
            loaded: RwLock::default(),
            marker: PhantomData,
        })
    }

    /// The kernel as CUDA C. It is the same text on every machine.
    pub fn cuda(&self) -> &str {
        &self.compiled.cuda
    }

    /// The text of a `.cu` file: the CUDA C, under a comment that says how to compile and launch it
    /// without this library.
    pub fn export(&self) -> String {
        self.compiled.export(&self.options, obsidian_runtime::nvrtc::math_flag(self.options.fast_math))
    }

    /// The SPMD-C that [`cuda`](Kernel::cuda) prints. Its form is not stable.
    #[doc(hidden)]
    pub fn spmd(&self) -> &spmd::Kernel {
        &self.compiled.kernel
    }

    /// Launches into new arrays. The types are the caller's to match with the program.
    pub(crate) fn run<O: Results>(&self, device: &Device, given: &Launch<'_>) -> Result<O> {
        let sizes = self.sizes(given)?;
        let results = O::allocate(device, &mut sizes.output_lens())?;
        // Rebuilt, so that it borrows the results for less than the arguments' lifetime.
        let mut launch = Launch::default();
        launch.arrays.extend_from_slice(&given.arrays);
        results.pass(&mut launch, &mut sizes.output_lens())?;
        self.launch(device, &sizes, &launch.arrays, &given.scalars)?;
        drop(launch);
        Ok(results)
    }

    pub(crate) fn run_into<'a, O>(
        &self,
        device: &Device,
        launch: &mut Launch<'a>,
        outputs: impl Destinations<'a, O>,
    ) -> Result<()> {
        let sizes = self.sizes(launch)?;
        outputs.pass(launch, &mut sizes.output_lens())?;
        self.launch(device, &sizes, &launch.arrays, &launch.scalars)
    }

    /// Checks the arguments and the requirements, and works out the sizes.
    fn sizes(&self, launch: &Launch<'_>) -> Result<Sizes> {
        launch.error.clone().map_or(Ok(()), Err)?;
        let values = self.tape.run(&launch.scalars);
        let kernel = &self.compiled.kernel;
        for (requirement, found) in
            kernel.signature.requirements.iter().zip(values[1 + self.outputs..].chunks(3))
        {
            if found[0] == 0 {
                return Err(kernel.faults[requirement.fault.0 as usize].error(
                    ErrorKind::Argument,
                    [found[1], found[2]],
                    "",
                ));
            }
        }
        Ok(Sizes(values))
    }

    fn launch(&self, device: &Device, sizes: &Sizes, arrays: &[Region<'_>], scalars: &[u64]) -> Result<()> {
        let tiles = sizes.0[0];
        let most_blocks = self.options.blocks.unwrap_or(u32::MAX).min(device.info().max_blocks);
        let variant = Variant {
            loops: self.options.blocks.is_some() || tiles > u64::from(most_blocks),
            alignment: arrays
                .iter()
                .fold(Target::default().alignment, |least, array| least.min(array.alignment())),
        };
        let is_wanted = |loaded: &&Loaded| loaded.module.is_on(device) && loaded.variant == variant;
        loop {
            if let Some(loaded) = self.loaded.read().iter().find(is_wanted) {
                let blocks = tiles.div_ceil(loaded.teams_per_block).min(most_blocks.into());
                return loaded.module.launch(device, blocks as u32, arrays, scalars);
            }
            let mut loaded = self.loaded.write();
            loaded.retain(|loaded| !loaded.module.is_orphan());
            if !loaded.iter().any(|loaded| is_wanted(&loaded)) {
                loaded.push(self.load(device, variant)?);
            }
        }
    }

    fn load(&self, device: &Device, variant: Variant) -> Result<Loaded> {
        let Variant { loops, alignment } = variant;
        let target = Target { shared_bytes: device.info().max_shared_bytes, loops, alignment };
        let suits = loops == self.options.blocks.is_some()
            && alignment == self.compiled.kernel.alignment
            && self.compiled.kernel.shared_bytes <= target.shared_bytes;
        let other =
            if suits { None } else { Some(compile(&self.proved, &self.options, &target, Some(device))?) };
        let Compiled { ref kernel, ref cuda, can_fail, .. } = *other.as_ref().unwrap_or(&self.compiled);
        let module =
            Module::load(device, Source { kernel, cuda, can_fail, fast_math: self.options.fast_math })?;
        Ok(Loaded { variant, teams_per_block: (kernel.threads / kernel.team_width) as u64, module })
    }
}

/// For a device that only needs the CUDA C, this takes it from the cache if it can.
fn compile(proved: &Proved, options: &Options, target: &Target, device: Option<&Device>) -> Result<Compiled> {
    if device.is_none_or(|device| device.is_simulator() || device.is_ahead_of_time()) {
        return proved.compile(options, target);
    }
    let (mut identity, mut fresh) = (Request::default(), None);
    proved.identify(options, target, &mut identity);
    let summary =
        cache::summary(identity.words(), || Ok(fresh.insert(proved.compile(options, target)?).summary()))?;
    fresh.or_else(|| proved.recall(target, &summary)).map_or_else(|| proved.compile(options, target), Ok)
}

impl<P, R> fmt::Debug for Kernel<P, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?})", self.proved.program().name)
    }
}

#[test]
fn a_thread_takes_neighbours_only_where_one_access_can_move_them() -> Result<()> {
    use obsidian_lang::{DynPull, Exp};

    let kernel = Kernel::new("doubles", |xs: DynPull<Exp<f32>>| xs.map(|x| x * 2.0))?;
    let unaligned = kernel.proved.compile(&kernel.options, &Target { alignment: 4, ..Target::default() })?.cuda;
    assert!(kernel.cuda().contains("Pack<float, 4>") && kernel.cuda().contains(" + 1]"));
    assert!(!unaligned.contains("Pack") && !unaligned.contains(" + 1]"), "{unaligned}");
    Ok(())
}

#[test]
fn a_summary_gives_back_what_a_launch_needs_and_each_program_has_its_own() -> Result<()> {
    use obsidian_lang::{DynPull, Exp, Level};

    let reversed = |tile, divisor: u32| {
        Kernel::new("reversed", |xs: DynPull<Exp<u32>>| {
            xs.chunks_exact(tile).per_block(|b, row| {
                b.compute(row).gather(move |i| row.at(i).cast::<usize>() / divisor as usize)
            })
        })
    };
    let identity = |proved: &Proved, options: Options, target: Target| {
        let mut identity = Request::default();
        proved.identify(&options, &target, &mut identity);
        identity.words().to_vec()
    };
    let (kernel, (options, target)) = (reversed(512, 3)?, (Options::new(), Target::default()));
    let launch = |Compiled { kernel, cuda, tiles, can_fail }: &Compiled| {
        let tiles = Tape::new(&kernel.exps, &kernel.signature.scalars, &[*tiles]).run(&[4096])[0];
        (
            kernel.name.clone(),
            cuda.clone(),
            [kernel.threads, kernel.team_width, kernel.shared_bytes],
            tiles,
            *can_fail,
        )
    };
    let recalled = kernel.proved.recall(&target, &kernel.compiled.summary()).unwrap();
    assert_eq!(launch(&recalled), launch(&kernel.compiled));
    assert!(recalled.can_fail && recalled.kernel.shared_bytes > 0);

    let own = identity(&kernel.proved, options, target);
    assert!(own == identity(&reversed(512, 3)?.proved, options, target));
    let others = [
        identity(&reversed(256, 3)?.proved, options, target),
        identity(&reversed(512, 5)?.proved, options, target),
        identity(&kernel.proved, options.width(64), target),
        identity(&kernel.proved, options, Target { alignment: 4, ..target }),
    ];
    assert!(!others.contains(&own));
    Ok(())
}
