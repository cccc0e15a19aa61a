//! Finds the driver and its GPUs, without making a context.

use cudarc::driver::DriverError;
use cudarc::driver::result::{self, device};
use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use obsidian_ir::{Error, ErrorKind, Result};

use super::Doing;
use crate::DeviceInfo;
use crate::library::{self, Missing};

enum Survey {
    Gpus(usize),
    /// The machine has no GPU to offer, for this reason. A broken driver is an error instead.
    Nothing(Error),
}

fn unavailable(message: impl Into<String>, remedy: &str) -> Error {
    Error::new(ErrorKind::Unavailable, message)
        .help(format!("{remedy}; OBSIDIAN_DEVICE=sim runs without a GPU"))
}

fn survey() -> Result<Survey> {
    let nothing = |message, remedy| Ok(Survey::Nothing(unavailable(message, remedy)));
    match *library::DRIVER {
        Ok(()) => {}
        Err(Missing::Library) => {
            return nothing("cannot find the CUDA driver (libcuda)", "install NVIDIA's driver");
        }
        Err(Missing::Symbol(name)) => {
            return Err(unavailable(
                format!("the CUDA driver is too old: it lacks `{name}`"),
                "update the driver",
            ));
        }
    }
    match result::init().and_then(|()| device::get_count()) {
        Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => {
            nothing("the CUDA driver sees no GPU", "check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
        }
        Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => nothing(
            "the CUDA driver on the library path is the toolkit's stub",
            "install NVIDIA's driver, and take the `stubs` folder off the library path",
        ),
        count => count
            .doing("start")
            .map(|count| Survey::Gpus(count as usize))
            .map_err(|error| unavailable(error.to_string(), "check that `nvidia-smi` works")),
    }
}

/// The number of GPUs, which is 0 where there is no driver.
pub(crate) fn count() -> Result<usize> {
    Ok(match survey()? {
        Survey::Gpus(count) => count,
        Survey::Nothing(_) => 0,
    })
}

/// Checks that there is a GPU of this number.
pub(super) fn require(ordinal: usize) -> Result<()> {
    match survey()? {
        Survey::Gpus(count) if ordinal < count => Ok(()),
        Survey::Gpus(count) => Err(unavailable(
            format!("there is no cuda:{ordinal}: the last GPU is cuda:{}", count - 1),
            "`Device::all()` lists the GPUs",
        )),
        Survey::Nothing(error) => Err(error),
    }
}

/// The newest version of CUDA that the driver supports. There must be a driver.
pub(crate) fn driver_version() -> Result<(u32, u32)> {
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().doing("tell its version")?;
    Ok((version as u32 / 1000, version as u32 % 1000 / 10))
}

/// Describes a GPU whose number is below [`count`].
pub(crate) fn info(ordinal: usize) -> Result<DeviceInfo> {
    describe(ordinal).doing(format_args!("describe cuda:{ordinal}"))
}

fn describe(ordinal: usize) -> Result<DeviceInfo, DriverError> {
    use CUdevice_attribute::*;
    let gpu = device::get(ordinal as i32)?;
    // SAFETY: the driver has just given this device.
    let attribute = |attribute| unsafe { device::get_attribute(gpu, attribute) }.map(|value| value as u32);
    Ok(DeviceInfo {
        name: device::get_name(gpu)?,
        ordinal: Some(ordinal),
        capability: (
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        // SAFETY: the driver has just given this device.
        memory_bytes: unsafe { device::total_mem(gpu) }?,
        processors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
        clock_khz: attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        max_shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
        max_threads: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as usize,
        max_blocks: attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
    })
}
