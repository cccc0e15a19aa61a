//! Stands in for both the driver and NVRTC, as far as opening a device goes. `tests/machine.rs`
//! builds it, and sets the `MOCK_` variables.

fn setting(name: &str, default: i32) -> i32 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

macro_rules! export {
    ($($name:ident($($parameter:tt)*) $body:block)*) => {
        $(#[unsafe(no_mangle)]
        extern "C" fn $name($($parameter)*) -> i32 {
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
    // Compute capability 8.8, among others.
    cuDeviceGetAttribute(value: &mut i32) { *value = 8 }
    cuDevicePrimaryCtxRetain(context: &mut usize) { *context = 16 }
    cuCtxGetCurrent(context: &mut usize) { *context = 16 }
    cuStreamCreate(stream: &mut usize) { *stream = 32 }
    nvrtcVersion(major: &mut i32, minor: &mut i32) { (*major, *minor) = (setting("MOCK_NVRTC", 13), 1) }
    nvrtcGetNumSupportedArchs(count: &mut i32) { *count = 1 }
    nvrtcGetSupportedArchs(architecture: &mut i32) { *architecture = setting("MOCK_ARCHITECTURE", 88) }
}

succeed! {
    cuDevicePrimaryCtxRelease_v2 cuCtxSetCurrent cuCtxSynchronize cuStreamSynchronize cuStreamDestroy_v2
    cuEventCreate cuEventRecord cuEventDestroy_v2 cuStreamWaitEvent
    cuStreamIsCapturing cuStreamBeginCapture_v2 cuStreamEndCapture cuThreadExchangeStreamCaptureMode
    cuGraphInstantiateWithFlags cuGraphLaunch cuGraphDestroy cuGraphExecDestroy
    cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc cuMemFreeHost cuMemcpyDtoDAsync_v2
    cuMemsetD8Async cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2
    cuModuleLoadData cuModuleGetFunction cuModuleUnload cuFuncSetAttribute cuLaunchKernel
    nvrtcCreateProgram nvrtcCompileProgram nvrtcDestroyProgram nvrtcGetProgramLogSize nvrtcGetProgramLog
    nvrtcGetCUBINSize
}

#[cfg(not(old))]
succeed! { cuMemFreeAsync nvrtcGetCUBIN }
