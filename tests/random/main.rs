//! Seeded random programs must agree in placed mode, in plain mode and with plain Rust.
//!
//! A seed gives a description, which is interpreted twice: into the language, and directly on `Vec`.
//! Each of the four families has a folder. Seeds are spread over all cores. A failure prints its seed,
//! options and description.
//!
//! | variable | meaning | default |
//! | --- | --- | --- |
//! | `OBSIDIAN_FIRST_SEED` | the first seed | 0 |
//! | `OBSIDIAN_SEEDS` | how many programs of each family run | 300, and 20 through NVRTC alone |
//! | `OBSIDIAN_OPTION_SETS` | how many ways each program is compiled, up to 4 | 4 |
//! | `OBSIDIAN_DEVICE` | `sim` or `cuda:0` | the first GPU, or the simulator |

mod atomics;
mod dice;
mod format;
mod functions;
mod pipelines;
mod scalars;
mod seeds;
mod stages;

use dice::Dice;
use obsidian_gpu::prelude::*;
use obsidian_ir::spmd::Stmt;
use seeds::Case;

macro_rules! families {
    ($($family:ident: $agree:ident $compile:ident,)*) => {$(
        #[test]
        fn $agree() {
            seeds::check_results::<$family::Program>();
        }

        #[test]
        #[ignore = "needs NVRTC"]
        fn $compile() {
            seeds::check_cuda::<$family::Program>();
        }
    )*};
}

families! {
    stages: stage_programs_agree nvrtc_compiles_stage_programs,
    pipelines: pipeline_programs_agree nvrtc_compiles_pipeline_programs,
    scalars: scalar_programs_agree nvrtc_compiles_scalar_programs,
    atomics: atomic_programs_agree nvrtc_compiles_atomic_programs,
}

/// A row program is recorded apart from its kernel, and takes no options.
#[test]
fn row_programs_agree() {
    seeds::check_results_under::<stages::RowProgram>(1);
}

/// Agreement would say little if every program took the same path through the compiler.
#[test]
fn stage_programs_reach_registers_shuffles_and_shared_memory() -> Result<()> {
    let (mut shuffled, mut unshared, mut fell_back) = (0, 0, 0);
    for seed in 0..100 {
        let program = stages::Program::generate(&mut Dice::new(seed));
        let (placed, plain) = (program.spmd(Options::new())?, program.spmd(Options::new().plain())?);
        let shuffles = |stmt: &Stmt| matches!(stmt, Stmt::Shuffle { .. });
        assert_eq!(plain.count(shuffles), 0, "seed {seed}");
        shuffled += usize::from(placed.count(shuffles) > 0);
        unshared += usize::from(placed.shared_bytes == 0 && plain.shared_bytes > 0);
        fell_back += usize::from(placed.shared_bytes > 0);
    }
    assert!(shuffled.min(unshared).min(fell_back) >= 5, "{shuffled}, {unshared} and {fell_back} of 100");
    Ok(())
}

#[test]
fn some_pipelines_take_a_fault_and_most_do_not() {
    let fails = |&seed: &u64| pipelines::Program::generate(&mut Dice::new(seed)).expected()[0] == [0];
    let count = (0..300).filter(fails).count();
    assert!((10..100).contains(&count), "{count} of 300");
}
