//! Which calls reach the driver and NVRTC. A child process names each phase of a scenario, and the
//! mock prints the calls in it.

use std::fs;
use std::path::Path;

use obsidian_ir::{ErrorKind, Result};
use obsidian_runtime::cudarc::driver::CudaContext;
use obsidian_runtime::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use obsidian_runtime::{Buffer, Device, Module, Region};

use crate::kernels::Example;
use crate::{CHILD, Working, child, printed};

/// These only ask or set something on the host.
const CHEAP: [&str; 3] = ["cuCtxGetCurrent", "cuStreamIsCapturing", "cuThreadExchangeStreamCaptureMode"];

fn phase(name: &str) {
    println!("\n== {name}");
}

/// In the parent, gives what the child printed. In the child, runs the scenario.
fn observe(test: &str, scenario: fn() -> Result<()>) -> Option<String> {
    if std::env::var_os(CHILD).is_some() {
        scenario().unwrap();
        return None;
    }
    Some(printed(child(&format!("calls::{test}"), Working, Working).env("MOCK_LOG", "1")))
}

#[track_caller]
fn calls<'a>(log: &'a str, phase: &str) -> Vec<&'a str> {
    let (_, rest) = log.split_once(&format!("== {phase}\n")).unwrap();
    rest.lines().take_while(|line| !line.is_empty()).filter(|call| !CHEAP.contains(call)).collect()
}

/// Launches a kernel that can fail, into a new buffer.
fn copy(module: &Module, from: Region<'_>) -> Result<Buffer> {
    let to = Buffer::unwritten(from.device(), from.len())?;
    module.launch(from.device(), 1, &[from, to.region()], &[from.len() as u64 / 4, 9])?;
    Ok(to)
}

fn load(gpu: &Device) -> Result<Module> {
    Module::load(gpu, Example::copy_below().source())
}

#[test]
fn a_warm_loop_only_launches() {
    let scenario = || {
        let gpu = Device::cuda(0)?;
        let (module, xs) = (load(&gpu)?, Buffer::zeroed(&gpu, 64)?);
        for name in ["cold", "warm"] {
            phase(name);
            copy(&module, copy(&module, xs.region())?.region())?;
        }
        phase("trim");
        gpu.trim();
        phase("end");
        Ok(())
    };
    let Some(log) = observe("a_warm_loop_only_launches", scenario) else { return };
    assert_eq!(calls(&log, "warm"), ["cuLaunchKernelEx"; 2]);
    assert_eq!(calls(&log, "trim"), ["cuStreamSynchronize", "cuMemFree_v2"].repeat(2));
    let count = |call| log.lines().filter(|line| *line == call).count();
    assert_eq!(
        (count("cuMemAlloc_v2"), count("cuModuleLoadData")),
        (count("cuMemFree_v2"), count("cuModuleUnload"))
    );
}

#[test]
fn the_callers_capture_keeps_what_it_uses() {
    let scenario = || {
        let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
        let gpu = Device::from_stream(&stream)?;
        let (module, xs) = (load(&gpu)?, Buffer::zeroed(&gpu, 64)?);
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        let captured = copy(&module, xs.region())?.region().cuda_ptr();
        phase("captured");
        drop(module);
        gpu.trim();
        assert_eq!(gpu.check().unwrap_err().kind(), ErrorKind::Argument);
        assert_eq!(xs.region().read(&mut [0; 64]).unwrap_err().kind(), ErrorKind::Argument);
        phase("ended");
        drop(stream.end_capture(CUgraphInstantiate_flags(0)).unwrap());
        let kept = Buffer::unwritten(&gpu, 64)?;
        assert_ne!(kept.region().cuda_ptr(), captured);
        phase("released");
        // SAFETY: the graph is gone.
        #[allow(unsafe_code)]
        unsafe { gpu.release_captured() }?;
        assert_eq!(Buffer::unwritten(&gpu, 64)?.region().cuda_ptr(), captured);
        phase("end");
        Ok(())
    };
    let Some(log) = observe("the_callers_capture_keeps_what_it_uses", scenario) else { return };
    assert_eq!(calls(&log, "captured"), [""; 0]);
    assert!(!calls(&log, "ended").contains(&"cuModuleUnload"));
    assert!(calls(&log, "released").contains(&"cuModuleUnload"));
}

#[test]
fn memory_changes_hands_by_events_and_with_no_copy() {
    let scenario = || {
        let context = CudaContext::new(0).unwrap();
        let gpu = Device::from_stream(&context.new_stream().unwrap())?;
        let (other, buffer) = (Device::cuda(0)?, Buffer::zeroed(&gpu, 64)?);
        let address = buffer.region().cuda_ptr();
        phase("move");
        let buffer = buffer.move_to(&other)?;
        phase("hand over");
        let mut slice = buffer.into_cuda_slice::<u32>(16)?;
        phase("borrow");
        let region = Region::borrowed_mut(&gpu, &mut slice)?;
        assert_eq!(region.cuda_ptr(), address);
        phase("use");
        region.zero()?;
        phase("refuse");
        assert!(gpu.capture(|| region.zero()).unwrap_err().to_string().contains("cannot keep a borrowed"));
        assert!(
            Region::borrowed(&Device::cuda(1)?, &slice).unwrap_err().to_string().contains("another context")
        );
        let on_default = Device::from_stream(&context.default_stream())?;
        assert!(on_default.capture(|| Ok(())).unwrap_err().to_string().contains("default stream"));
        // SAFETY: nothing more is queued on the slice.
        #[allow(unsafe_code)]
        unsafe {
            slice.context().disable_event_tracking();
            context.disable_event_tracking();
        }
        assert!(Region::borrowed(&gpu, &slice).unwrap_err().to_string().contains("another stream"));
        assert!(
            Device::from_stream(&context.per_thread_stream()).unwrap_err().to_string().contains("per-thread")
        );
        Ok(())
    };
    let Some(log) = observe("memory_changes_hands_by_events_and_with_no_copy", scenario) else { return };
    assert_eq!(
        calls(&log, "move"),
        ["cuEventCreate", "cuEventRecord", "cuStreamWaitEvent", "cuEventDestroy_v2"]
    );
    assert_eq!(calls(&log, "hand over").last(), Some(&"cuEventRecord"));
    assert_eq!(calls(&log, "borrow"), ["cuStreamWaitEvent"; 2]);
    assert_eq!(calls(&log, "use"), ["cuMemsetD8Async", "cuEventRecord"]);
}

#[test]
fn slices_of_the_per_thread_stream_are_ordered_by_events() {
    let scenario = || {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let gpu = Device::from_stream(&stream)?;
        assert!(gpu.cuda_stream() != Some(&stream));
        let mut slice = Buffer::zeroed(&Device::from_stream(&stream)?, 64)?.into_cuda_slice::<u32>(16)?;
        phase("use");
        Region::borrowed_mut(&gpu, &mut slice)?.zero()?;
        phase("end");
        Ok(())
    };
    let Some(log) = observe("slices_of_the_per_thread_stream_are_ordered_by_events", scenario) else { return };
    assert_eq!(
        calls(&log, "use"),
        ["cuStreamWaitEvent", "cuStreamWaitEvent", "cuMemsetD8Async", "cuEventRecord"]
    );
}

#[test]
fn processes_share_the_disk_cache() {
    if std::env::var_os(CHILD).is_some() {
        return (0..2).for_each(|_| drop(load(&Device::cuda(0).unwrap()).unwrap()));
    }
    let compiles = |cache: &Path, nvrtc: &str| {
        let mut child = child("calls::processes_share_the_disk_cache", Working, Working);
        child.env("MOCK_LOG", "1").env("MOCK_NVRTC", nvrtc).env("OBSIDIAN_CACHE_DIR", cache);
        printed(&mut child).matches("nvrtcCompileProgram").count()
    };
    let cache = tempfile::tempdir().unwrap();
    let cache = cache.path();
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| assert!(compiles(cache, "13") <= 1))));
    assert_eq!([compiles(cache, "13"), compiles(cache, "12"), compiles(Path::new(""), "13")], [0, 1, 1]);
    for entry in fs::read_dir(cache.join("kernels")).unwrap() {
        let file = fs::File::options().write(true).open(entry.unwrap().path()).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    }
    assert_eq!([compiles(cache, "13"), compiles(cache, "13")], [1, 0]);
}
