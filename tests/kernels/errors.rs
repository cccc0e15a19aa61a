//! Mistakes give an error that names the line and the numbers, and leave the device usable.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::reduce::halving_sum;
use crate::support::{Input, gpu, on_tiles, run};

#[test]
fn a_static_length_that_does_not_divide_is_refused() {
    let error = on_tiles("rows", Options::new(), 1000, 0, |_, xs| xs.chunks_exact(64).flatten()).unwrap_err();
    assert_eq!((error.kind(), error.line().unwrap().line()), (ErrorKind::Build, line!() - 1));
    assert!(
        error.to_string().contains("cannot split 1000 elements into chunks of 64: 40 are left over"),
        "{error}"
    );
}

#[test]
fn an_input_that_does_not_divide_is_an_error_at_launch() {
    let kernel = Kernel::new("sums", |xs: Input| xs.chunks_exact(4).per_block(halving_sum)).unwrap();
    let error = run(&kernel, &[1; 10]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Argument);
    assert!(
        error.to_string().contains("cannot split 10 elements into chunks of 4: 2 are left over"),
        "{error}"
    );
    assert_eq!(run(&kernel, &[1; 8]).unwrap(), [4, 4]);
}

#[test]
fn an_array_too_large_for_shared_memory_is_refused_with_the_sizes() {
    for options in [Options::new(), Options::new().plain()] {
        let error = on_tiles("huge", options, 1 << 20, 0, |b, xs| b.compute(xs).rev()).unwrap_err();
        assert_eq!(error.line().unwrap().line(), line!() - 1);
        assert!(
            error.to_string().contains("needs 4194304 bytes of shared memory, but a block can have 232448"),
            "{error}"
        );
    }
}

#[test]
fn an_index_from_data_fails_the_launch_and_spoils_only_its_result() {
    let gather =
        Kernel::new("gather", |xs: Input, at: Input| at.map(move |i| xs.at(i.cast::<usize>()))).unwrap();
    let gpu = gpu();
    let xs = gpu.upload(&[10u32, 11, 12, 13]).unwrap();
    let bad = gpu.run(&gather, (&xs, &gpu.upload(&[0u32, 4]).unwrap())).unwrap();
    for error in [bad.to_vec().unwrap_err(), bad.to_vec().unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Fault);
        assert!(error.to_string().contains("index 4 is out of range for an array of 4 elements"), "{error}");
    }
    assert_eq!(gpu.run(&gather, (&xs, &gpu.upload(&[3u32, 0]).unwrap())).unwrap().to_vec().unwrap(), [13, 10]);
}

#[test]
fn any_name_makes_a_kernel_that_runs() {
    for name in
        ["", "int", "max", "2 sums", "größe", "a\"); } /* \n#include <x>", "__global__", &"long".repeat(1000)]
    {
        let kernel = on_tiles(name, Options::new(), 2, 0, halving_sum).unwrap();
        assert!(kernel.cuda().is_ascii() && !kernel.cuda().contains("#include"), "{}", kernel.cuda());
        assert_eq!(run(&kernel, &[1, 2]).unwrap(), [3]);
    }
}

#[test]
fn impossible_options_are_refused() {
    for options in [Options::new().width(0), Options::new().width(1025), Options::new().blocks(0)] {
        assert_eq!(on_tiles("sums", options, 2, 0, halving_sum).unwrap_err().kind(), ErrorKind::Build);
    }
}
