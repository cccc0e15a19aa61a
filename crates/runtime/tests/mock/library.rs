//! Stands in for both the driver and NVRTC. It has memory and tracks a capture, but runs no kernel.
//! `tests/machine.rs` builds it, and sets the `MOCK_` variables.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Whether each call prints its name.
static LOGS: LazyLock<bool> = LazyLock::new(|| setting("MOCK_LOG", 0) == 1);
static CAPTURING: AtomicBool = AtomicBool::new(false);
static STREAMS: AtomicUsize = AtomicUsize::new(0);

fn setting(name: &str, default: i32) -> i32 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

macro_rules! export {
    ($($name:ident($($parameter:tt)*) $body:block)*) => {
        $(#[unsafe(no_mangle)]
        extern "C" fn $name($($parameter)*) -> i32 {
            if *LOGS {
                println!(stringify!($name));
            }
            $body;
            0
        })*
    };
}

macro_rules! succeed {
    ($($name:ident)*) => { export! { $($name() {})* } };
}

export! {
    cuInit() { if let status @ 1.. = setting("MOCK_INIT", 0) { return status } }
    cuDriverGetVersion(version: &mut i32) { *version = setting("MOCK_DRIVER", 13000) }
    cuGetErrorString(_code: i32, text: &mut *const std::ffi::c_char) { *text = c"mock trouble".as_ptr() }
    cuDeviceGetCount(count: &mut i32) { *count = 2 }
    cuDeviceGet(device: &mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetName(name: &mut [u8; 5]) { *name = *b"Mock\0" }
    cuDeviceTotalMem_v2(bytes: &mut usize) { *bytes = 1 << 30 }
    // Compute capability 8.8, and generous limits.
    cuDeviceGetAttribute(value: &mut i32, which: i32) { *value = if matches!(which, 75 | 76) { 8 } else { 1 << 16 } }
    cuDevicePrimaryCtxRetain(context: &mut usize) { *context = 16 }
    cuCtxGetCurrent(context: &mut usize) { *context = 16 }
    cuStreamCreate(stream: &mut usize) { *stream = 32 + STREAMS.fetch_add(1, Relaxed) }
    cuMemAlloc_v2(address: &mut usize, len: usize) {
        *address = vec![0u8; len + 256].leak().as_mut_ptr().expose_provenance().next_multiple_of(256)
    }
    cuMemcpyHtoDAsync_v2(to: *mut u8, from: *const u8, len: usize) { unsafe { to.copy_from(from, len) } }
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: *const u8, len: usize) { unsafe { to.copy_from(from, len) } }
    cuStreamBeginCapture_v2() { CAPTURING.store(true, Relaxed) }
    cuStreamEndCapture(_stream: usize, graph: &mut usize) { CAPTURING.store(false, Relaxed); *graph = 64 }
    cuStreamIsCapturing(_stream: usize, status: &mut i32) { *status = CAPTURING.load(Relaxed).into() }
    cuEventCreate(event: &mut usize) { *event = 80 }
    cuGraphInstantiateWithFlags(executable: &mut usize) { *executable = 96 }
    cuModuleLoadData(module: &mut usize) { *module = 112 }
    cuModuleGetFunction(function: &mut usize) { *function = 128 }
    nvrtcCreateProgram(program: &mut usize) { *program = 144 }
    nvrtcGetCUBINSize(_program: usize, size: &mut usize) { *size = 100 }
    nvrtcVersion(major: &mut i32, minor: &mut i32) { (*major, *minor) = (setting("MOCK_NVRTC", 13), 1) }
    nvrtcGetNumSupportedArchs(count: &mut i32) { *count = 1 }
    nvrtcGetSupportedArchs(architecture: &mut i32) { *architecture = setting("MOCK_ARCHITECTURE", 88) }
}

succeed! {
    cuDevicePrimaryCtxRelease_v2 cuCtxSetCurrent cuCtxSynchronize cuStreamSynchronize cuStreamDestroy_v2
    cuEventRecord cuEventDestroy_v2 cuStreamWaitEvent
    cuThreadExchangeStreamCaptureMode cuGraphLaunch cuGraphDestroy cuGraphExecDestroy
    cuMemFree_v2 cuMemHostAlloc cuMemFreeHost cuMemcpyDtoDAsync_v2 cuMemsetD8Async
    cuModuleUnload cuFuncSetAttribute cuLaunchKernelEx
    nvrtcCompileProgram nvrtcDestroyProgram nvrtcGetProgramLogSize nvrtcGetProgramLog nvrtcGetPTXSize nvrtcGetPTX
}

#[cfg(not(old))]
succeed! { cuMemFreeAsync nvrtcGetCUBIN }
