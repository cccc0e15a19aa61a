//! The program as text, after each pass.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::programs::{U32s, halving_sum, medley, on_tiles};

#[test]
fn the_tree_reads_as_the_program_was_written() {
    let kernel = on_tiles(Options::new(), 4, |b, xs| b.compute(xs.rev().map(|x| x * 3)));
    let text = kernel.text_after("prove").unwrap();
    for line in ["param in0: [u32; len0]", ": [u32; 4] per block", "forall v1 in 0..4 {", "] * 3\n", file!()] {
        assert!(text.contains(line), "no {line:?} in\n{text}");
    }
}

#[test]
fn each_text_shows_what_its_pass_did() {
    let kernel = on_tiles(Options::new().plain().width(64), 8, halving_sum);
    let count = |pass, word| kernel.text_after(pass).unwrap().matches(word).count();
    assert_eq!((count("prove", "shared memory"), count("plan", "shared memory")), (0, 3));
    assert!(count("lower", "barrier<64>") > 3);
    assert_eq!(count("barriers", "barrier<64>"), 3);
    assert_eq!((count("barriers", "at sbase"), count("memory_map", "at sbase")), (0, 3));
}

#[test]
fn the_last_text_is_the_kernel_that_runs() {
    for options in [Options::new(), Options::new().plain()] {
        let kernel = on_tiles(options, 128, medley);
        let texts: Vec<_> = kernel.passes().into_iter().map(|pass| kernel.text_after(pass).unwrap()).collect();
        assert!(texts.iter().all(|text| text.contains("atomic_add(") && text.contains("odd total")));
        assert_eq!(texts.last(), Some(&kernel.spmd().text()));
    }
}

#[test]
fn an_unknown_pass_is_an_error_that_lists_the_passes() {
    let kernel = on_tiles(Options::new(), 8, halving_sum);
    let error = kernel.text_after("barrier").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Argument);
    let names = kernel.passes().join(", ");
    assert_eq!(error.to_string(), format!("there is no pass named \"barrier\"\nhelp: the passes are {names}"));
}

#[test]
fn a_deep_expression_that_reuses_its_parts_prints_in_proportion() {
    const DEPTH: usize = 20_000;
    let deep = |b: &mut Block, xs: U32s| b.compute(xs.map(|x| (0..DEPTH).fold(x, |x, _| x * x + 1)));
    let kernel = on_tiles(Options::new().plain(), 1, deep);
    for pass in ["prove", "lower"] {
        assert!((DEPTH..50 * DEPTH).contains(&kernel.text_after(pass).unwrap().len()));
    }
}
