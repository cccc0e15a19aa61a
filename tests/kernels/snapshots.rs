//! The CUDA C of the examples, placed and plain. Review a change to it as code: `cargo insta review`.

use obsidian_gpu::prelude::*;
use obsidian_runtime::nvrtc;

use crate::support::{BlockProgram, on_tiles};
use crate::{reduce, scan, sort};

const FOLDER: &str = "../../snapshots";

const PROGRAMS: [(&str, usize, u32, BlockProgram); 6] = [
    ("halving_sum", 1024, 0, reduce::halving_sum),
    ("sklansky", 1024, 0, scan::sklansky),
    ("kogge_stone", 1024, 0, scan::kogge_stone),
    ("brent_kung", 1024, 0, scan::brent_kung),
    ("bitonic_pull", 256, u32::MAX, sort::bitonic_pull),
    ("bitonic_push", 256, u32::MAX, sort::bitonic_push),
];

/// The name and the CUDA C of every snapshot.
fn sources() -> Vec<(String, String)> {
    let modes = [("placed", Options::new()), ("plain", Options::new().plain())];
    let source = |(mode, options), (name, size, fill, program)| {
        (format!("{name}_{mode}"), on_tiles(name, options, size, fill, program).unwrap().cuda().to_owned())
    };
    modes.into_iter().flat_map(|mode| PROGRAMS.map(|program| source(mode, program))).collect()
}

#[test]
fn cuda_matches_the_snapshots() {
    insta::with_settings!({ snapshot_path => FOLDER, prepend_module_to_snapshot => false, omit_expression => true }, {
        for (name, cuda) in sources() {
            insta::assert_snapshot!(name, cuda);
        }
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_snapshot_for_turing_and_hopper() {
    for (name, cuda) in sources() {
        for capability in [(7, 5), (9, 0)] {
            let cubin =
                nvrtc::compile(&cuda, capability, false).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(cubin.starts_with(b"\x7fELF"), "{name}");
        }
    }
}
