//! A bundle goes from a machine with only NVRTC to machines with only the driver.

use std::{env, fs};

use obsidian_ir::Result;
use obsidian_runtime::{Architecture, Buffer, Bundle, Device, Module};

use crate::kernels::Example;
use crate::{CHILD, Missing, Working, child, printed};

fn work(gpu: &Device) -> Result<()> {
    let module = Module::load(gpu, Example::copy_below().source())?;
    let (from, to) = (Buffer::zeroed(gpu, 64)?, Buffer::unwritten(gpu, 64)?);
    module.launch(gpu, 1, &[from.region(), to.region()], &[16, 9])
}

/// Builds the file for the architecture of the mock NVRTC if there is one, and otherwise runs from it.
#[allow(unsafe_code)]
fn build_or_run(file: &str) -> Result<()> {
    if let Ok(sm) = env::var("MOCK_ARCHITECTURE") {
        fs::write(file, Bundle::build(&[Architecture::sm(sm.parse().unwrap())], work)?.to_bytes()).unwrap();
        return Ok(());
    }
    // SAFETY: the mock runs no kernel.
    let gpu = unsafe { Bundle::from_bytes(&fs::read(file).unwrap()) }?.auto()?;
    work(&gpu).and_then(|()| work(&gpu.sibling()?))
}

#[test]
fn a_bundle_runs_where_it_fits_with_only_the_driver() {
    if let Ok(file) = env::var("BUNDLE").and_then(|file| env::var(CHILD).map(|_| file)) {
        return println!("{:?}", build_or_run(&file));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let on = |driver, nvrtc, variable: (&str, &str)| {
        let mut child = child("bundles::a_bundle_runs_where_it_fits_with_only_the_driver", driver, nvrtc);
        printed(child.env("BUNDLE", file.path()).env("MOCK_LOG", "1").env(variable.0, variable.1))
    };
    // The mock GPU is sm_88.
    for (sm, driver, launches, outcome) in [
        ("88", "13000", 2, "Ok(())"),
        ("80", "13000", 2, "Ok(())"),
        ("89", "13000", 0, "is sm_88, but this is a bundle of 1 kernels for sm_89"),
        ("75", "13000", 0, "add `Architecture::sm(88)`"),
        ("88", "12040", 0, "built by NVRTC 13, but the driver supports CUDA 12.4"),
    ] {
        assert!(on(Missing, Working, ("MOCK_ARCHITECTURE", sm)).contains("Ok(())"));
        let log = on(Working, Missing, ("MOCK_DRIVER", driver));
        assert!(log.contains(outcome) && log.matches("cuLaunchKernel").count() == launches, "sm_{sm}: {log}");
    }
    assert!(on(Working, Missing, ("MOCK_ARCHITECTURE", "88")).contains("cannot find NVRTC"));
}
