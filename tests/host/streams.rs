//! Arrays that pass between devices.

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::{assert_error, gpu, iota};

#[test]
fn an_array_crosses_to_another_stream_only_when_asked() -> Result<()> {
    let (one, other) = (gpu(), gpu());
    let mut x = iota(&one, 2000)?;
    assert_error((&iota(&other, 2000)? + &x).eval(), ErrorKind::Argument, "`move_to`");
    for _ in 0..10 {
        let address = x.cuda_ptr();
        x.update(|x| x + 1)?;
        x = x.move_to(&other)?;
        x.update(|x| x + 2)?;
        x = x.move_to(&one)?;
        assert_eq!(x.cuda_ptr(), address);
    }
    for device in [&one, &other, &Device::simulator()] {
        let copy = x.slice(1998..)?.copy_to(device)?;
        assert_eq!((copy.device().id(), copy.to_vec()?), (device.id(), vec![2028, 2029]));
    }
    let short = x.with_len_on_device(one.scalar(2)?)?.move_to(&other)?;
    drop(one);
    assert_eq!((&short + 1).eval()?.to_vec()?, [31, 32]);
    Ok(())
}

#[test]
fn an_array_cannot_escape_its_failure_or_its_graph() -> Result<()> {
    let (one, other) = (gpu(), gpu());
    let x = iota(&one, 2)?;
    assert_error((1 / &x).eval()?.move_to(&other), ErrorKind::Fault, "division by zero");
    assert_error((1 / &x).eval()?.copy_to(&other), ErrorKind::Fault, "division by zero");
    let (_graph, _) = one.capture(|| (&x + 1).eval())?;
    assert_error(x.move_to(&other), ErrorKind::Argument, "a graph uses the array");
    assert_error(iota(&Device::simulator(), 1)?.into_cuda_slice(), ErrorKind::Argument, "simulator");
    one.check()
}
