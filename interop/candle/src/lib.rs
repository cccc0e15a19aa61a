//! RMSNorm and top k for candle's CUDA tensors. They read candle's buffers in order with its work, and
//! write into memory from candle's allocator, which is quicker than the driver's.

mod kernels;

use candle_core::backend::BackendStorage;
use candle_core::cuda::CudaDType;
use candle_core::cuda::cudarc::driver::{CudaView, DeviceRepr};
use candle_core::{
    CpuStorage, CudaStorage, CustomOp2, DType, Error, Layout, Result, Shape, Storage, Tensor, bail,
};
use obsidian_gpu::prelude::{Device, DeviceExt, Float, bf16, f16};

/// The operations on one candle device. Make it once: it keeps the compiled kernels.
#[derive(Clone)]
pub struct Ops(Device);

/// Calls a generic method for a tensor's type of float.
macro_rules! by_dtype {
    ($dtype:expr, $this:ident.$method:ident($($argument:expr),*)) => {
        match $dtype {
            DType::BF16 => $this.$method::<bf16>($($argument),*),
            DType::F16 => $this.$method::<f16>($($argument),*),
            DType::F32 => $this.$method::<f32>($($argument),*),
            other => bail!("the tensor must be of bf16, f16 or f32, not {other:?}"),
        }
    };
}

impl Ops {
    /// The device must be a CUDA one.
    pub fn new(device: &candle_core::Device) -> Result<Self> {
        let stream = device.as_cuda_device()?.cuda_stream();
        Device::from_stream(&stream).map(Self).map_err(Error::wrap)
    }

    /// RMSNorm over the last dimension, with a gain for each place in it. It has no gradient.
    pub fn rms_norm(&self, x: &Tensor, gains: &Tensor, epsilon: f32) -> Result<Tensor> {
        if x.dims().last() != Some(&gains.dims1()?) {
            bail!("gains of shape {:?} do not fit the last dimension of {:?}", gains.shape(), x.shape());
        }
        x.apply_op2_no_bwd(gains, &RmsNorm { gpu: &self.0, epsilon })
    }

    /// The greatest `k` along the last dimension, from the greatest down, and their `u32` indices.
    // A custom operation has one result, so this goes to the storage itself.
    pub fn top_k(&self, x: &Tensor, k: usize) -> Result<(Tensor, Tensor)> {
        let (storage, layout) = x.storage_and_layout();
        let Storage::Cuda(storage) = &*storage else { bail!("top_k needs a CUDA tensor") };
        let Some((&row_len, outer)) = x.dims().split_last() else { bail!("top_k needs a dimension") };
        let (values, indices) = by_dtype!(x.dtype(), self.top_k_of(storage, layout, row_len, k))?;
        let tensor = |storage| Tensor::from((Storage::Cuda(storage), [outer, &[k]].concat()));
        Ok((tensor(values), tensor(indices)))
    }

    fn top_k_of<T: Float + CudaDType + DeviceRepr>(
        &self,
        storage: &CudaStorage,
        layout: &Layout,
        row_len: usize,
        k: usize,
    ) -> Result<(CudaStorage, CudaStorage)> {
        let (gpu, device, x) = (&self.0, storage.device(), elements::<T>(storage, layout)?);
        let len = x.len() / row_len.max(1) * k.min(row_len);
        // SAFETY: they are returned only if the call that fills them has started.
        let (mut values, mut indices) = unsafe { (device.alloc::<T>(len)?, device.alloc::<u32>(len)?) };
        let mut run = || {
            kernels::top_k(gpu.view(&x)?, row_len, k, (gpu.view_mut(&mut values)?, gpu.view_mut(&mut indices)?))
        };
        run().map_err(Error::wrap)?;
        Ok((
            CudaStorage::wrap_cuda_slice(values, device.clone()),
            CudaStorage::wrap_cuda_slice(indices, device.clone()),
        ))
    }
}

struct RmsNorm<'a> {
    gpu: &'a Device,
    epsilon: f32,
}

impl RmsNorm<'_> {
    fn run<T: Float + CudaDType + DeviceRepr>(
        &self,
        x: (&CudaStorage, &Layout),
        gains: (&CudaStorage, &Layout),
    ) -> Result<CudaStorage> {
        let (device, x, gains) = (x.0.device(), elements::<T>(x.0, x.1)?, elements::<T>(gains.0, gains.1)?);
        // SAFETY: it is returned only if the call that fills it has started.
        let (gpu, mut y) = (self.gpu, unsafe { device.alloc::<T>(x.len()) }?);
        let mut run =
            || kernels::rms_norm(gpu.view(&x)?, gpu.view(&gains)?, self.epsilon, gpu.view_mut(&mut y)?);
        run().map_err(Error::wrap)?;
        Ok(CudaStorage::wrap_cuda_slice(y, device.clone()))
    }
}

impl CustomOp2 for RmsNorm<'_> {
    fn name(&self) -> &'static str {
        "obsidian-rms-norm"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        bail!("rms_norm needs CUDA tensors")
    }

    fn cuda_fwd(
        &self,
        x: &CudaStorage,
        layout: &Layout,
        gains: &CudaStorage,
        gains_layout: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        let result = by_dtype!(x.dtype(), self.run((x, layout), (gains, gains_layout)))?;
        Ok((result, layout.shape().clone()))
    }
}

/// The part of its storage that a tensor covers.
fn elements<'a, T: CudaDType>(storage: &'a CudaStorage, layout: &Layout) -> Result<CudaView<'a, T>> {
    let Some((start, end)) = layout.contiguous_offsets() else {
        bail!("the tensor's elements are not contiguous; call `contiguous` first")
    };
    Ok(storage.as_cuda_slice::<T>()?.slice(start..end))
}

#[test]
fn the_operations_agree_with_candles_own() -> Result<()> {
    let device = candle_core::Device::new_cuda(0)?;
    let ops = Ops::new(&device)?;
    // It begins in the middle of its storage.
    let x = Tensor::randn(0f32, 1.0, (3, 5, 1000), &device)?.narrow(0, 1, 2)?;
    let gains = Tensor::randn(1f32, 0.1, 1000, &device)?;

    let rms = (x.sqr()?.mean_keepdim(2)? + 1e-6)?.sqrt()?;
    let error = (ops.rms_norm(&x, &gains, 1e-6)? - x.broadcast_div(&rms)?.broadcast_mul(&gains)?)?;
    assert!(error.abs()?.max_all()?.to_scalar::<f32>()? < 1e-4);

    let (values, indices) = ops.top_k(&x, 7)?;
    let sorted = x.to_device(&candle_core::Device::Cpu)?.force_contiguous()?.sort_last_dim(false)?.0;
    assert_eq!(values.to_vec3::<f32>()?, sorted.narrow(2, 0, 7)?.to_vec3::<f32>()?);
    assert_eq!(values.to_vec3::<f32>()?, x.gather(&indices, 2)?.to_vec3::<f32>()?);
    assert!(ops.rms_norm(&x.t()?, &gains, 1e-6).is_err() && ops.top_k(&x, 1001).is_err());
    Ok(())
}
