//! What `Device::auto` makes of the environment, and of machines that lack something.
//!
//! Each case runs in a child process whose library path hides the machine's own CUDA: behind a
//! mock, or behind empty files, at which glibc's loader gives up.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod bundles;
mod calls;
#[allow(dead_code)]
mod kernels;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use obsidian_runtime::Device;

/// Set in the child, which then describes its machine.
const CHILD: &str = "OBSIDIAN_TEST_CHILD";

#[derive(Clone, Copy, Debug)]
enum Library {
    Missing,
    /// It lacks a symbol.
    Old,
    Working,
}

use Library::{Missing, Old, Working};

/// Holds a folder for each library in each state.
static FOLDERS: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-cuda");
    fs::create_dir_all(&root).unwrap();
    for state in [Missing, Old, Working] {
        let file = root.join(format!("{state:?}.so"));
        match state {
            Missing => fs::write(&file, "").unwrap(),
            Old => build_mock(&file, &["--cfg=old"]),
            Working => build_mock(&file, &[]),
        }
        for name in ["cuda", "nvrtc"] {
            let folder = root.join(format!("{name}-{state:?}"));
            fs::create_dir_all(&folder).unwrap();
            for version in ["", ".1", ".9", ".10", ".11", ".12", ".13"] {
                fs::copy(&file, folder.join(format!("lib{name}.so{version}"))).unwrap();
            }
        }
    }
    root
});

fn build_mock(output: &Path, flags: &[&str]) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock/library.rs");
    let mut rustc = Command::new("rustc");
    rustc
        .args([source, "--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols"])
        .args(flags)
        .arg("-o")
        .arg(output);
    assert!(rustc.status().unwrap().success());
}

/// A child process that runs one test of this file.
fn child(test: &str, driver: Library, nvrtc: Library) -> Command {
    let folders = [FOLDERS.join(format!("cuda-{driver:?}")), FOLDERS.join(format!("nvrtc-{nvrtc:?}"))];
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", test, "--nocapture"])
        .env(CHILD, "1")
        .env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap())
        .env("OBSIDIAN_CACHE_DIR", "")
        .env_remove("OBSIDIAN_DEVICE");
    command
}

/// What the child prints, which is nothing of a panic.
#[track_caller]
fn printed(child: &mut Command) -> String {
    let output = child.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && stderr.is_empty(), "{stdout}{stderr}");
    stdout.into()
}

/// Checks that the child prints each of `expected`.
#[track_caller]
fn assert_machine(driver: Library, nvrtc: Library, variables: &[(&str, &str)], expected: &[&str]) {
    let stdout = printed(child("the_first_gpu_is_the_default", driver, nvrtc).envs(variables.iter().copied()));
    for text in expected {
        assert!(stdout.contains(text), "no {text:?} in {stdout}");
    }
}

fn describe_machine() {
    match Device::auto() {
        Ok(device) => println!("chose {device}"),
        Err(error) => println!("{:?}: {error}", error.kind()),
    }
    if let Ok(gpus) = Device::all() {
        println!("{} GPUs", gpus.len());
    }
}

#[test]
fn the_first_gpu_is_the_default() {
    if std::env::var_os(CHILD).is_some() {
        return describe_machine();
    }
    assert_machine(Working, Working, &[], &["chose Mock (cuda:0)", "2 GPUs"]);
}

#[test]
fn the_variable_names_the_device() {
    for (value, expected) in [
        (" ", "chose Mock (cuda:0)"),
        ("cuda", "chose Mock (cuda:0)"),
        (" CUDA:1\n", "chose Mock (cuda:1)"),
        ("cuda:2", "Unavailable: there is no cuda:2: the last GPU is cuda:1"),
        ("cuda:4294967296", "there is no cuda:4294967296"),
        ("Sim", "chose the simulator"),
        ("sim:18446744073709551615", "chose the simulator"),
    ] {
        assert_machine(Working, Working, &[("OBSIDIAN_DEVICE", value)], &[expected]);
    }
    for value in ["gpu", "cuda:", "cuda:-1", "cuda:0:0", "sim:x", "simulator", "0"] {
        let message = format!("Argument: OBSIDIAN_DEVICE is {value:?}");
        assert_machine(Working, Working, &[("OBSIDIAN_DEVICE", value)], &[&message, "`cuda:N`"]);
    }
}

#[test]
fn no_gpu_means_the_simulator_unless_cuda_is_asked_for() {
    for (driver, status, reason) in [
        (Missing, "0", "cannot find the CUDA driver"),
        (Working, "34", "the toolkit's stub"),
        (Working, "100", "sees no GPU"),
    ] {
        let init = ("MOCK_INIT", status);
        assert_machine(driver, Missing, &[init], &["chose the simulator", "0 GPUs"]);
        assert_machine(
            driver,
            Missing,
            &[init, ("OBSIDIAN_DEVICE", "cuda")],
            &["Unavailable: ", reason, "help: "],
        );
    }
}

#[test]
fn a_broken_driver_is_an_error() {
    assert_machine(Old, Working, &[], &["Unavailable: ", "lacks `cuMemFreeAsync`", "update the driver"]);
    assert_machine(
        Working,
        Working,
        &[("MOCK_INIT", "803")],
        &["Unavailable: ", "mock trouble", "DRIVER_MISMATCH"],
    );
    assert_machine(Old, Missing, &[("OBSIDIAN_DEVICE", "sim")], &["chose the simulator"]);
}

#[test]
fn a_gpu_without_usable_nvrtc_says_what_to_install() {
    let driver_12 = ("MOCK_DRIVER", "12040");
    assert_machine(
        Working,
        Missing,
        &[driver_12],
        &["Unavailable: cannot find NVRTC", "nvrtc-cu12==12.*", "2 GPUs"],
    );
    assert_machine(Working, Old, &[], &["lacks `nvrtcGetCUBIN`", "pip install"]);
    assert_machine(Working, Working, &[driver_12], &["NVRTC 13.1 is too new", "supports CUDA 12.4", "cu12"]);
    assert_machine(Working, Working, &[("MOCK_ARCHITECTURE", "80")], &["capability 8.8", "a newer NVRTC"]);
}

#[test]
fn nvrtc_may_be_a_minor_version_ahead_or_a_major_behind() {
    assert_machine(Working, Working, &[("MOCK_DRIVER", "12000"), ("MOCK_NVRTC", "12")], &["chose Mock"]);
    assert_machine(Working, Working, &[("MOCK_NVRTC", "12")], &["chose Mock"]);
}
