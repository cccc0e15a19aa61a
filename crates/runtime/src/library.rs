//! Looks for the driver and NVRTC before cudarc uses them, since it panics on a missing library or
//! symbol.
//!
//! cudarc has `is_culib_present` and `culib` only if it loads the libraries at run time, and a
//! user's crate can turn that off with a feature that no `cfg` here can see. So each probe imports
//! cudarc's names by a glob, which shadows the stand-ins in [`linked`] exactly when they exist.

use std::sync::LazyLock;

#[allow(unused_imports)]
use linked::{culib, is_culib_present};

/// What the probes see if the libraries are linked: the process would not have started without them.
#[allow(dead_code)]
mod linked {
    pub(super) struct Library;

    impl Library {
        pub(super) unsafe fn get<T>(&self, _symbol: &str) -> Result<(), T> {
            Ok(())
        }
    }

    pub(super) unsafe fn is_culib_present() -> bool {
        true
    }

    pub(super) unsafe fn culib() -> Library {
        Library
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Missing {
    Library,
    Symbol(&'static str),
}

macro_rules! probe {
    ($api:ident: $($symbol:ident)*) => {
        LazyLock::new(|| {
            use cudarc::$api::sys::*;
            // SAFETY: NVIDIA's libraries can be loaded at any time, and no symbol is called.
            unsafe {
                if !is_culib_present() {
                    return Err(Missing::Library);
                }
                $(
                    // A name that cudarc does not bind is a typo, and fails to compile.
                    let _ = $symbol;
                    let name = stringify!($symbol);
                    culib().get::<*const ()>(name).map_err(|_| Missing::Symbol(name))?;
                )*
            }
            Ok(())
        })
    };
}

/// Whether the driver has every function that this crate reaches. All date from CUDA 11.8 or before.
pub(crate) static DRIVER: LazyLock<Result<(), Missing>> = probe!(driver:
    cuInit cuDriverGetVersion cuGetErrorString
    cuDeviceGet cuDeviceGetCount cuDeviceGetName cuDeviceGetAttribute cuDeviceTotalMem_v2
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxGetCurrent cuCtxSetCurrent cuCtxSynchronize
    cuStreamCreate cuStreamSynchronize cuStreamDestroy_v2
    cuEventCreate cuEventRecord cuEventDestroy_v2 cuStreamWaitEvent
    cuMemAlloc_v2 cuMemFree_v2 cuMemFreeAsync cuMemHostAlloc cuMemFreeHost
    cuMemsetD8Async cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2
    cuStreamIsCapturing cuStreamBeginCapture_v2 cuStreamEndCapture cuThreadExchangeStreamCaptureMode
    cuGraphInstantiateWithFlags cuGraphLaunch cuGraphDestroy cuGraphExecDestroy
    cuModuleLoadData cuModuleGetFunction cuModuleUnload cuFuncSetAttribute cuLaunchKernelEx
);

/// The same for NVRTC.
pub(crate) static NVRTC: LazyLock<Result<(), Missing>> = probe!(nvrtc:
    nvrtcVersion nvrtcGetNumSupportedArchs nvrtcGetSupportedArchs
    nvrtcCreateProgram nvrtcCompileProgram nvrtcDestroyProgram
    nvrtcGetProgramLogSize nvrtcGetProgramLog nvrtcGetCUBINSize nvrtcGetCUBIN nvrtcGetPTXSize nvrtcGetPTX
);
