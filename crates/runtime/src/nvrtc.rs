//! Compiles CUDA C to a cubin. It needs the NVRTC library, but no GPU and no driver.
//!
//! A cubin, unlike PTX, loads on a driver that is older than NVRTC by a minor version.

use std::ffi::{CString, c_char};

use cudarc::driver::sys::CUDA_VERSION;
use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys::{self, nvrtcResult};
use obsidian_ir::{Error, ErrorKind, Result};

use crate::library::{self, Missing};

/// The newest major version of NVRTC that cudarc looks for.
const NEWEST_MAJOR: u32 = CUDA_VERSION / 1000;

/// NVRTC's version: major, then minor.
pub fn version() -> Result<(u32, u32)> {
    installed().map_err(|error| error.help(how_to_install(NEWEST_MAJOR)))
}

/// The cubin of `source` for a GPU of this compute capability. Without `fast_math`, multiplies and
/// adds are not fused.
pub fn compile(source: &str, capability: (u32, u32), fast_math: bool) -> Result<Vec<u8>> {
    compiled(source, capability, fast_math, Program::cubin)
}

/// The PTX that [`compile`] goes through.
pub fn ptx(source: &str, capability: (u32, u32), fast_math: bool) -> Result<String> {
    compiled(source, capability, fast_math, Program::ptx)
}

fn compiled<T>(
    source: &str,
    capability: (u32, u32),
    fast_math: bool,
    output: fn(&Program) -> Result<T, NvrtcError>,
) -> Result<T> {
    check_target(version()?, capability)?;
    let source =
        CString::new(source).map_err(|_| Error::new(ErrorKind::Internal, "the CUDA C holds a NUL byte"))?;
    let program = Program(result::create_program(&source, Some(c"kernel.cu")).map_err(failed)?);
    // SAFETY: the program and its source are alive.
    let Err(error) = (unsafe { result::compile_program(program.0, &options(capability, fast_math)) }) else {
        return output(&program).map_err(failed);
    };
    let log = program.log().map_err(failed)?;
    Err(match error.0 {
        nvrtcResult::NVRTC_ERROR_COMPILATION => {
            Error::new(ErrorKind::Internal, format!("NVRTC refused the generated CUDA C:\n{log}"))
                .help("this is a bug in obsidian-gpu: please report it, with the kernel")
        }
        code => Error::new(ErrorKind::Unavailable, format!("NVRTC failed with {code:?}: {log}"))
            .help("check that its builtins library is beside it, in a folder on the library path"),
    })
}

pub(crate) fn options(capability: (u32, u32), fast_math: bool) -> [String; 2] {
    [format!("--gpu-architecture=sm_{}", architecture(capability)), math_flag(fast_math).into()]
}

/// The flag, of NVRTC and of nvcc, that says how floats are treated.
pub fn math_flag(fast_math: bool) -> &'static str {
    if fast_math { "--use_fast_math" } else { "--fmad=false" }
}

/// Checks that NVRTC makes cubins that this GPU can load, under a driver for this version of CUDA.
pub(crate) fn check_usable(capability: (u32, u32), driver: (u32, u32)) -> Result<()> {
    let help = how_to_install(driver.0.min(NEWEST_MAJOR));
    let (major, minor) = installed().map_err(|error| error.help(&help))?;
    if major > driver.0 {
        let message = format!(
            "NVRTC {major}.{minor} is too new for the driver, which supports CUDA {}.{}",
            driver.0, driver.1
        );
        return Err(Error::new(ErrorKind::Unavailable, message)
            .help(format!("update the driver, or take NVRTC {major} off the library path and {help}")));
    }
    check_target((major, minor), capability)
}

fn installed() -> Result<(u32, u32)> {
    library::NVRTC.map_err(|missing| {
        let message = match missing {
            Missing::Library => {
                format!("cannot find NVRTC, CUDA's run-time compiler, {NEWEST_MAJOR}.x or older")
            }
            Missing::Symbol(name) => format!("the NVRTC library is too old: it lacks `{name}`"),
        };
        Error::new(ErrorKind::Unavailable, message)
    })?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: both pointers are to live integers.
    unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result().map_err(failed)?;
    Ok((major as u32, minor as u32))
}

fn how_to_install(major: u32) -> String {
    let package = if major < 13 { format!("nvidia-cuda-nvrtc-cu{major}") } else { "nvidia-cuda-nvrtc".into() };
    format!(
        "install the CUDA {major} toolkit, or `pip install '{package}=={major}.*'`, and put the folder that holds \
         NVRTC on LD_LIBRARY_PATH (PATH on Windows); OBSIDIAN_DEVICE=sim runs without it"
    )
}

fn architecture((major, minor): (u32, u32)) -> i64 {
    i64::from(major) * 10 + i64::from(minor)
}

fn check_target((major, minor): (u32, u32), capability: (u32, u32)) -> Result<()> {
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::nvrtcGetNumSupportedArchs(&mut count) }.result().map_err(failed)?;
    let mut supported = vec![0; count as usize];
    // SAFETY: there is room for as many as NVRTC counted.
    unsafe { sys::nvrtcGetSupportedArchs(supported.as_mut_ptr()) }.result().map_err(failed)?;

    let wanted = architecture(capability);
    if supported.iter().any(|&known| i64::from(known) == wanted) {
        return Ok(());
    }
    let age = if supported.iter().all(|&known| i64::from(known) > wanted) { "an older" } else { "a newer" };
    let message = format!(
        "NVRTC {major}.{minor} cannot compile for compute capability {}.{}",
        capability.0, capability.1
    );
    Err(Error::new(ErrorKind::Unavailable, message)
        .help(format!("put {age} NVRTC on the library path in its place")))
}

fn failed(error: NvrtcError) -> Error {
    Error::new(ErrorKind::Unavailable, format!("NVRTC failed with {:?}", error.0))
}

struct Program(sys::nvrtcProgram);

impl Program {
    fn cubin(&self) -> Result<Vec<u8>, NvrtcError> {
        let mut size = 0;
        // SAFETY: the program is alive, and the pointer is to a live integer.
        unsafe { sys::nvrtcGetCUBINSize(self.0, &mut size) }.result()?;
        let mut cubin = vec![0u8; size];
        // SAFETY: there is room for the size that NVRTC gave.
        unsafe { sys::nvrtcGetCUBIN(self.0, cubin.as_mut_ptr().cast()) }.result()?;
        Ok(cubin)
    }

    fn log(&self) -> Result<String, NvrtcError> {
        // SAFETY: the program is alive.
        unsafe { result::get_program_log(self.0) }.map(text)
    }

    fn ptx(&self) -> Result<String, NvrtcError> {
        // SAFETY: the program is alive.
        unsafe { result::get_ptx(self.0) }.map(text)
    }
}

fn text(characters: Vec<c_char>) -> String {
    String::from_utf8_lossy(bytemuck::cast_slice(&characters)).trim_end_matches(['\0', '\n']).into()
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is not used again. Only a dead one makes this fail.
        let _ = unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
    }
}
