//! Buffers, launches and failed checks. The simulator and a GPU must pass the same scenarios.

mod kernels;

use kernels::{Example, THREADS};
use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_runtime::{Buffer, Device, Module, Region, nvrtc};

macro_rules! on_both_devices {
    ($($scenario:ident)*) => {
        mod simulator_tests {
            $(#[test]
            fn $scenario() -> super::Result<()> {
                super::$scenario(&super::Device::simulator())
            })*
        }

        mod gpu_tests {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $scenario() -> super::Result<()> {
                super::$scenario(&super::Device::cuda(0)?)
            })*
        }
    };
}

on_both_devices! {
    any_length_round_trips
    an_empty_grid_writes_its_outputs
    bad_arguments_run_nothing
    shared_memory_reaches_the_limit
    too_much_memory_leaves_the_device_usable
    a_failure_spoils_only_what_depends_on_it
    only_a_whole_overwrite_mends_a_buffer
    each_failure_is_reported_once_in_order
    a_failure_survives_thousands_of_launches
    threads_share_a_device
}

fn upload(device: &Device, values: &[u32]) -> Result<Buffer> {
    Buffer::from_bytes(device, bytemuck::cast_slice(values))
}

fn download(buffer: &Buffer) -> Result<Vec<u32>> {
    let mut values = vec![0; buffer.region().len() / 4];
    buffer.region().read(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

fn load(device: &Device, example: Example) -> Result<Module> {
    Module::load(device, example.source())
}

/// Launches over the length of the first array.
fn launch(module: &Module, arrays: &[Region<'_>], k: u32) -> Result<()> {
    let len = arrays[0].len() / 4;
    module.launch(arrays[0].device(), len.div_ceil(THREADS) as u32, arrays, &[len as u64, k.into()])
}

/// Launches into a new buffer.
fn apply(module: &Module, inputs: &[&Buffer], k: u32) -> Result<Buffer> {
    let output = Buffer::unwritten(inputs[0].device(), inputs[0].region().len())?;
    let arrays: Vec<_> = inputs.iter().copied().chain([&output]).map(Buffer::region).collect();
    launch(module, &arrays, k)?;
    Ok(output)
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, text: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{:?}: {error}", error.kind());
    error
}

fn any_length_round_trips(device: &Device) -> Result<()> {
    let (add, bump) = (load(device, Example::add())?, load(device, Example::bump())?);
    for len in [0, 1, 31, 32, 33, 1000] {
        let xs = upload(device, &(0..len).collect::<Vec<_>>())?;
        assert_eq!(xs.region().cuda_ptr().map(|address| address % 256), (!device.is_simulator()).then_some(0));
        let sums = apply(&add, &[&xs, &xs], 7)?;
        launch(&bump, &[sums.region()], 100)?;
        assert_eq!(download(&sums)?, (0..len).map(|x| 2 * x + 107).collect::<Vec<_>>());
        drop(sums);
        assert_eq!(download(&Buffer::zeroed(device, xs.region().len())?)?, vec![0; len as usize]);
    }
    device.check()
}

fn an_empty_grid_writes_its_outputs(device: &Device) -> Result<()> {
    let output = Buffer::unwritten(device, 0)?;
    assert_error(download(&output), ErrorKind::Argument, "has not been written");
    launch(&load(device, Example::copy_below())?, &[upload(device, &[])?.region(), output.region()], 0)?;
    assert_eq!(download(&output)?, []);
    Ok(())
}

fn bad_arguments_run_nothing(device: &Device) -> Result<()> {
    let bump = load(device, Example::bump())?;
    let xs = upload(device, &[1, 2])?;
    let refused = |result, text| assert_error(result, ErrorKind::Argument, text);
    refused(bump.launch(device, 1, &[], &[2, 1]), "(1, 2) arrays and scalars, not (0, 2)");
    refused(bump.launch(device, 1, &[xs.region()], &[2]), "not (1, 1)");
    if cfg!(debug_assertions) {
        refused(bump.launch(device, 1, &[xs.region()], &[3, 1]), "needs 12 bytes, but is given 8");
        refused(bump.launch(device, 1, &[xs.region()], &[1 << 62, 1]), "needs 18446744073709551616 bytes");
        refused(launch(&bump, &[xs.region().part(4..8)], 1), "not aligned");
    }
    refused(bump.launch(device, u32::MAX, &[xs.region()], &[2, 1]), "4294967295 blocks");
    refused(launch(&bump, &[upload(&Device::simulator(), &[1])?.region()], 1), "another `Device`");
    refused(launch(&bump, &[Buffer::unwritten(device, 8)?.region()], 1), "has not been written");
    refused(xs.region().read(&mut [0; 9]), "between 9 bytes and 8");
    let copy = load(device, Example::copy_below())?;
    refused(launch(&copy, &[xs.region(), xs.region()], 9), "overlaps");
    refused(
        launch(&copy, &[xs.region(), upload(&Device::simulator(), &[1, 2])?.region()], 9),
        "another `Device`",
    );
    refused(
        launch(&copy, &[xs.region(), Buffer::unwritten(device, 12)?.region().part(0..8)], 9),
        "has not been written",
    );
    assert_eq!(download(&xs)?, [1, 2]);
    Ok(())
}

fn shared_memory_reaches_the_limit(device: &Device) -> Result<()> {
    let limit = device.info().max_shared_bytes;
    let xs = upload(device, &[1, 2, 3])?;
    launch(&load(device, Example::bump_through_shared(limit))?, &[xs.region()], 10)?;
    assert_eq!(download(&xs)?, [11, 12, 13]);

    let text = format!("needs {} bytes of shared memory in a block, but {device} allows {limit}", limit + 4);
    let error = assert_error(load(device, Example::bump_through_shared(limit + 4)), ErrorKind::Build, &text);
    assert_eq!(error.line().map(|line| line.file()), Some(file!()));
    Ok(())
}

fn too_much_memory_leaves_the_device_usable(device: &Device) -> Result<()> {
    assert_error(Buffer::zeroed(device, usize::MAX), ErrorKind::OutOfMemory, &usize::MAX.to_string());
    if !device.is_simulator() {
        // The context takes some of the memory, so the driver itself refuses this.
        assert_error(Buffer::unwritten(device, device.info().memory_bytes), ErrorKind::OutOfMemory, "driver");
    }
    assert_eq!(download(&upload(device, &[5])?)?, [5]);
    Ok(())
}

fn a_failure_spoils_only_what_depends_on_it(device: &Device) -> Result<()> {
    let (add, copy) = (load(device, Example::add())?, load(device, Example::copy_below())?);
    let other_copy = load(device, Example::copy_below())?;
    let xs = upload(device, &[1, 9, 2])?;
    let good = apply(&copy, &[&xs], 10)?;
    let bad = apply(&copy, &[&xs], 5)?;
    let from_good = apply(&add, &[&good, &xs], 0)?;
    let from_bad = apply(&add, &[&xs, &bad], 0)?;
    let from_both = apply(&add, &[&good, &bad], 0)?;
    let fails_too = apply(&other_copy, &[&from_both], 0)?;

    let error = assert_error(download(&xs), ErrorKind::Fault, "index 9 is out of range for an array of 5");
    let after_the_wait = apply(&add, &[&bad, &good], 0)?;
    for spoiled in [&bad, &from_bad, &from_both, &fails_too, &after_the_wait, &bad] {
        assert_eq!(download(spoiled), Err(error.clone()));
    }
    assert_eq!(download(&xs)?, [1, 9, 2]);
    assert_eq!(download(&from_good)?, [2, 18, 4]);
    // These take the slots that the failures had.
    let again = [apply(&copy, &[&good], 10)?, apply(&copy, &[&good], 10)?];
    assert_eq!(download(&again[1])?, [1, 9, 2]);
    device.check()
}

fn only_a_whole_overwrite_mends_a_buffer(device: &Device) -> Result<()> {
    let (copy, bump) = (load(device, Example::copy_below())?, load(device, Example::bump())?);
    let xs = upload(device, &[1, 9])?;
    let output = apply(&copy, &[&xs], 5)?;
    launch(&bump, &[output.region()], 1)?;
    launch(&copy, &[upload(device, &[1])?.region(), output.region().part(0..4)], 5)?;
    assert_error(download(&output), ErrorKind::Fault, "index 9");
    launch(&copy, &[xs.region(), output.region()], 10)?;
    assert_eq!(download(&output)?, [1, 9]);

    // Losing the results does not lose the report.
    launch(&copy, &[xs.region(), output.region()], 5)?;
    launch(&copy, &[xs.region(), output.region()], 10)?;
    assert_error(device.check(), ErrorKind::Fault, "index 9");
    assert_eq!(download(&output)?, [1, 9]);
    Ok(())
}

fn each_failure_is_reported_once_in_order(device: &Device) -> Result<()> {
    let first = load(device, Example::copy_below())?;
    let second = load(device, Example::copy_below())?;
    let xs = upload(device, &[9])?;
    apply(&first, &[&xs], 1)?;
    apply(&second, &[&xs], 2)?;
    let same_line = apply(&first, &[&xs], 3)?;
    assert_error(device.check(), ErrorKind::Fault, "array of 1");
    assert_error(device.check(), ErrorKind::Fault, "array of 2");
    device.check()?;
    assert_error(download(&same_line), ErrorKind::Fault, "array of 3");
    Ok(())
}

fn a_failure_survives_thousands_of_launches(device: &Device) -> Result<()> {
    let copy = load(device, Example::copy_below())?;
    let mut good = upload(device, &[9])?;
    let mut bad = apply(&copy, &[&good], 5)?;
    for _ in 0..2500 {
        bad = apply(&copy, &[&bad], 10)?;
        good = apply(&copy, &[&good], 10)?;
    }
    assert_error(download(&bad), ErrorKind::Fault, "array of 5");
    assert_eq!(download(&good)?, [9]);
    Ok(())
}

fn threads_share_a_device(device: &Device) -> Result<()> {
    let copy = &load(device, Example::copy_below())?;
    let work = |t: u32| {
        for _ in 0..50 {
            let copied = apply(copy, &[&upload(device, &[t; 100])?], 8)?;
            assert_eq!(download(&copied)?, [t; 100]);
            std::thread::spawn(|| drop(copied)).join().unwrap();
        }
        Ok::<(), Error>(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|t| scope.spawn(move || work(t))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    device.check()
}

#[test]
fn a_race_is_reported_at_once_and_spoils_its_results() -> Result<()> {
    let device = Device::simulator();
    let xs = upload(&device, &[0; 32])?;
    let error = launch(&load(&device, Example::race())?, &[xs.region()], 0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Simulator);
    assert_eq!(download(&xs), Err(error));
    device.check()
}

#[test]
fn only_clones_share_an_id() {
    let device = Device::simulator();
    assert_eq!(device.clone().id(), device.id());
    assert_ne!(Device::simulator().id(), device.id());
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_makes_cubins() -> Result<()> {
    assert!(nvrtc::version()? >= (11, 2));
    for example in
        [Example::add(), Example::bump(), Example::copy_below(), Example::bump_through_shared(1 << 16)]
    {
        assert!(nvrtc::compile(&example.cuda, (9, 0), false)?.starts_with(b"\x7fELF"));
    }
    assert_error(
        nvrtc::compile("int x = missing;", (9, 0), false),
        ErrorKind::Internal,
        "\"missing\" is undefined",
    );
    assert_error(nvrtc::compile("", (2, 0), false), ErrorKind::Unavailable, "an older NVRTC");
    assert_error(nvrtc::compile("", (99, 0), false), ErrorKind::Unavailable, "a newer NVRTC");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_fuses_multiply_and_add_only_with_fast_math() -> Result<()> {
    let device = Device::cuda(0)?;
    let mut example = Example::bump();
    let product = "__float_as_uint(__uint_as_float(a0[i]) * __uint_as_float(a0[i]) + __uint_as_float(k))";
    example.cuda = example.cuda.replace("a0[i] + k", product);
    let x = 1.0 + f32::EPSILON;
    for (fast_math, expected) in [(false, 0.0), (true, x.mul_add(x, -(x * x)))] {
        let module = Module::load(&device, obsidian_runtime::Source { fast_math, ..example.source() })?;
        let xs = upload(&device, &[x.to_bits()])?;
        launch(&module, &[xs.region()], (-(x * x)).to_bits())?;
        assert_eq!(download(&xs)?, [expected.to_bits()]);
    }
    assert_eq!(Device::all()?[0], *device.info());
    Ok(())
}
