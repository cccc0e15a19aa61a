//! A loaded cubin, and its launches.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use cudarc::driver::CudaFunction;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::{
    self, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchAttributeValue, CUlaunchConfig,
};
use cudarc::nvrtc::Ptx;
use obsidian_ir::{Result, spmd};
use smallvec::SmallVec;

use super::{Doing, Gpu, discover};

/// The shared memory that a block gets without opting in to more.
const DEFAULT_SHARED_BYTES: usize = 48 * 1024;

/// A launch with this many parameters or fewer allocates nothing.
const INLINE_PARAMETERS: usize = 64;

/// The first GPU that can overlap launches, and the first driver that can capture such launches.
const OVERLAP_CAPABILITY: (i32, i32) = (9, 0);
const OVERLAP_DRIVER: (u32, u32) = (12, 3);

pub(crate) struct Function {
    function: ManuallyDrop<CudaFunction>,
    threads: u32,
    shared_bytes: u32,
    /// Whether a launch starts before the kernel ahead of it ends, and waits for that in its first line.
    overlaps: bool,
    gpu: Gpu,
}

impl Function {
    /// The kernel must be within the device's limits.
    pub(crate) fn load(gpu: &Gpu, cubin: Vec<u8>, kernel: &spmd::Kernel) -> Result<Self> {
        let spmd::Kernel { ref name, threads, shared_bytes, .. } = *kernel;
        let load = || gpu.stream.context().load_module(Ptx::from_binary(cubin))?.load_function(name);
        let function = gpu.beside_captures(load).doing(format_args!("load `{name}`"))?;
        if shared_bytes > DEFAULT_SHARED_BYTES {
            function
                .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes as i32)
                .doing(format_args!("give `{name}` {shared_bytes} bytes of shared memory"))?;
        }
        Ok(Self {
            function: ManuallyDrop::new(function),
            threads: threads as u32,
            shared_bytes: shared_bytes as u32,
            overlaps: gpu.stream.context().compute_capability().doing("describe the GPU")?
                >= OVERLAP_CAPABILITY
                && discover::driver_version()? >= OVERLAP_DRIVER,
            gpu: gpu.clone(),
        })
    }

    /// # Safety
    /// `parameters` are the kernel's, in order, and it touches only memory that is live on the stream.
    pub(crate) unsafe fn launch(&self, blocks: u32, parameters: impl Iterator<Item = u64>) -> Result<()> {
        // The driver copies as many bytes as each parameter has, so the low ones must come first.
        let mut values = SmallVec::<[u64; INLINE_PARAMETERS]>::new();
        parameters.for_each(|parameter| values.push(parameter.to_le()));
        let mut pointers = SmallVec::<[*mut c_void; INLINE_PARAMETERS]>::new();
        pointers.extend(values.iter_mut().map(|value| std::ptr::from_mut(value).cast()));

        let mut overlap = CUlaunchAttribute {
            id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = CUlaunchConfig {
            gridDimX: blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: self.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: self.shared_bytes,
            hStream: self.gpu.stream.cu_stream(),
            attrs: &raw mut overlap,
            numAttrs: self.overlaps.into(),
        };
        let (function, extra) = (self.function.cu_function(), std::ptr::null_mut());
        // SAFETY: the function and the stream are alive, the driver copies the values before it
        // returns, and the caller vouches for them.
        let launch =
            |()| unsafe { sys::cuLaunchKernelEx(&config, function, pointers.as_mut_ptr(), extra) }.result();
        self.gpu.stream.context().bind_to_thread().and_then(launch).doing("launch a kernel")
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // The code must stay loaded until its queued launches have run.
        self.gpu.release(|| {
            // SAFETY: the function is not used again.
            unsafe { ManuallyDrop::drop(&mut self.function) };
            Ok(())
        });
    }
}
