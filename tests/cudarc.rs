//! Working on cudarc's streams, slices and captures.

use std::sync::{Arc, Mutex};

use obsidian_gpu::ErrorKind;
use obsidian_gpu::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use obsidian_gpu::cudarc::driver::{CudaContext, CudaStream};
use obsidian_gpu::prelude::*;

/// cudarc waits for the whole GPU when it makes a stream, which would ruin another test's capture.
static TURN: Mutex<()> = Mutex::new(());

#[test]
#[ignore = "needs a GPU"]
fn gpu_works_on_cudarc_slices_with_no_copy() -> Result<()> {
    let (_turn, context) = (TURN.lock(), CudaContext::new(0).unwrap());
    for stream in [context.default_stream(), context.new_stream().unwrap()] {
        let gpu = Device::from_stream(&stream)?;
        let x = stream.clone_htod(&[1.0f32, 2.0, 3.0, 4.0]).unwrap();
        let mut y = stream.alloc_zeros::<f32>(4).unwrap();
        (gpu.view(&x.slice(1..))? * 2.0).eval_into(gpu.view_mut(&mut y.slice_mut(..3))?)?;
        gpu.view_mut(&mut y)?.update(|y| y + y.rev())?;
        assert_eq!(stream.clone_dtoh(&y).unwrap(), [4.0, 14.0, 14.0, 4.0]);

        let sum = (gpu.view(&x)? + gpu.view(&y)?).eval()?;
        let address = sum.cuda_ptr();
        let sum = sum.into_cuda_slice()?;
        assert_eq!(gpu.view(&sum)?.cuda_ptr(), address);
        assert_eq!(stream.clone_dtoh(&sum).unwrap(), [5.0, 16.0, 17.0, 8.0]);
        assert_eq!(gpu.zeros::<u8>(0)?.into_cuda_slice()?.len(), 0);
        assert_eq!((1 / &gpu.zeros::<u32>(1)?).eval()?.into_cuda_slice().unwrap_err().kind(), ErrorKind::Fault);
        // cudarc reports here if it cannot free our memory.
        drop(sum);
        gpu.check()?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_orders_its_work_with_cudarcs_on_another_stream() -> Result<()> {
    let (_turn, context) = (TURN.lock(), CudaContext::new(0).unwrap());
    take_turns(&context.per_thread_stream(), &Device::from_stream(&context.per_thread_stream())?)?;
    take_turns(&context.new_stream().unwrap(), &Device::from_stream(&context.new_stream().unwrap())?)
}

fn take_turns(theirs: &Arc<CudaStream>, gpu: &Device) -> Result<()> {
    let len = 1 << 26;
    let mut x = theirs.alloc_zeros::<u32>(len).unwrap();
    for k in 1..20 {
        theirs.memset_zeros(&mut x).unwrap();
        let mut view = gpu.view_mut(&mut x)?;
        (0..10).try_for_each(|_| view.update(|x| x + k))?;
        assert_eq!(theirs.clone_dtoh(&x.slice(len - 1..)).unwrap(), [10 * k]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
#[allow(unsafe_code)]
fn gpu_work_can_join_the_callers_capture() -> Result<()> {
    let (_turn, context) = (TURN.lock(), CudaContext::new(0).unwrap());
    // SAFETY: every slice stays on one stream.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream().unwrap();
    let gpu = Device::from_stream(&stream)?;
    let (mut x, mut y) = (stream.alloc_zeros::<u32>(2).unwrap(), stream.alloc_zeros::<u32>(2).unwrap());

    // Nothing is warm, so this compiles and allocates too.
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let quotients = (600 / &(gpu.view(&x)? | 0).eval()?).eval()?;
    (&quotients + 1).eval_into(gpu.view_mut(&mut y)?)?;
    let graph = stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();

    let other = gpu.full(2, 77u32)?;
    for k in 1..100 {
        stream.memcpy_htod(&[k, 6], &mut x).unwrap();
        graph.launch().unwrap();
        assert_eq!(stream.clone_dtoh(&y).unwrap(), [600 / k + 1, 101]);
        assert_eq!(quotients.to_vec()?, [600 / k, 100]);
    }
    stream.memset_zeros(&mut x).unwrap();
    graph.launch().unwrap();
    let dependent = (&quotients + 1).eval()?;
    assert_eq!(gpu.check().unwrap_err().kind(), ErrorKind::Fault);
    assert_eq!(dependent.to_vec().unwrap_err().kind(), ErrorKind::Fault);
    assert_eq!(other.to_vec()?, [77; 2]);
    drop(graph);
    // SAFETY: the only graph is gone.
    unsafe { gpu.release_captured() }
}
