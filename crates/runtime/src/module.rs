//! Kernels that are loaded on a device, and their launches.

use std::fmt;
use std::sync::{Arc, Weak};

use obsidian_ir::{Error, ErrorKind, Fault, Result, Role, Scratch, Tape, spmd};

use crate::backend::Program;
use crate::device::Shared;
use crate::queue::{Hidden, Job};
use crate::scratch::Need;
use crate::{Device, Region};

/// The most bytes of parameters that CUDA lets a kernel have.
const PARAMETER_BYTES: usize = 4096;

/// One kernel, in the forms that the simulator and a GPU run.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// What the compiler made. Only the simulator needs its body.
    pub kernel: &'a spmd::Kernel,
    /// The same kernel, printed as CUDA C.
    pub cuda: &'a str,
    /// Whether it takes a failure record.
    pub can_fail: bool,
    /// Whether NVRTC may trade the accuracy of floats for speed.
    pub fast_math: bool,
}

/// A kernel that is loaded on a device.
///
/// This is internal plumbing, which the `obsidian-gpu` package does not re-export. It trusts that
/// its [`Source`] came from obsidian-gpu's compiler, and that a launch meets the signature: its
/// requirements, and the length and alignment of each array, which only debug builds check again.
/// Other CUDA C could touch any memory on the GPU.
pub struct Module {
    program: Arc<Program>,
    name: String,
    roles: Vec<Role>,
    element_bytes: Vec<usize>,
    alignment: usize,
    scalars: usize,
    /// From the scalars to the length of each array.
    lengths: Tape,
    /// The scratch array's place among the others, its kind, and the way to its length.
    scratch: Option<(usize, Scratch, Tape)>,
    /// `None` if the kernel cannot fail.
    faults: Option<Arc<[Fault]>>,
    device: Weak<Shared>,
}

impl Module {
    /// The most arrays and scalars of a kernel. Some of CUDA's room is left for hidden parameters.
    pub const MAX_PARAMETERS: usize = PARAMETER_BYTES / size_of::<u64>() - 8;

    /// Compiles the kernel for `device`, and loads it.
    pub fn load(device: &Device, source: Source<'_>) -> Result<Self> {
        let kernel = source.kernel;
        let spmd::Kernel { name, exps, signature, .. } = kernel;
        check_limits(device, kernel)?;
        if !signature.arrays.iter().all(|array| Tape::can_evaluate(exps, &signature.scalars, array.len)) {
            let message = format!("the lengths of the arrays of `{name}` do not follow from its scalars");
            return Err(Error::new(ErrorKind::Internal, message));
        }
        let given = || signature.arrays.iter().filter(|array| !matches!(array.role, Role::Scratch(_)));
        let tape = |lengths: &[_]| Tape::new(exps, &signature.scalars, lengths);
        Ok(Self {
            program: Arc::new(device.backend().load(device.info(), device.shelf(), source)?),
            name: name.clone(),
            roles: given().map(|array| array.role).collect(),
            element_bytes: given().map(|array| array.element.size).collect(),
            alignment: kernel.alignment,
            scalars: signature.scalars.len(),
            lengths: tape(&given().map(|array| array.len).collect::<Vec<_>>()),
            scratch: signature.scratch().map(|(at, kind)| (at, kind, tape(&[signature.arrays[at].len]))),
            faults: source.can_fail.then(|| kernel.faults.as_slice().into()),
            device: device.adopt_kernel(),
        })
    }

    /// Whether this is the device that the kernel is loaded on.
    #[inline]
    pub fn is_on(&self, device: &Device) -> bool {
        device.is(&self.device)
    }

    /// Whether the kernel's device is gone, so that it can never run again.
    pub fn is_orphan(&self) -> bool {
        self.device.strong_count() == 0
    }

    /// Queues a grid of `blocks`. Each scalar is the low bytes of its `u64`. A grid of no blocks
    /// runs nothing, but counts as writing its outputs.
    ///
    /// A check that fails on the device is reported by the next wait. What the launch wrote, and
    /// whatever is computed from that, then stays unreadable until all of it is the output of a
    /// good launch.
    pub fn launch(&self, device: &Device, blocks: u32, arrays: &[Region<'_>], scalars: &[u64]) -> Result<()> {
        self.check_arguments(device, blocks, arrays, scalars)
            .map_err(|why| Error::new(ErrorKind::Argument, format!("cannot launch `{}`: {why}", self.name)))?;
        if blocks == 0 {
            return device.submit(Job::plain(arrays, &self.roles), |_| Ok(()));
        }
        let job = Job {
            regions: arrays,
            roles: &self.roles,
            program: Some(&self.program),
            faults: self.faults.as_ref(),
            scratch: self.scratch.as_ref().map(|(_, kind, words)| Need {
                kind: *kind,
                bytes: words.run(scalars)[0] as usize * size_of::<u64>(),
            }),
        };
        let spans = arrays.iter().map(|array| array.span);
        let before = self.scratch.as_ref().map_or(0, |scratch| scratch.0);
        // SAFETY: the arguments are checked, and the queue gives the hidden memory that the job asks for.
        device.submit(job, |Hidden { record, scratch }| unsafe {
            let spans = spans.clone().take(before).chain(scratch).chain(spans.skip(before));
            device.backend().launch(&self.program, blocks, spans, scalars, record)
        })
    }

    fn check_arguments(
        &self,
        device: &Device,
        blocks: u32,
        arrays: &[Region<'_>],
        scalars: &[u64],
    ) -> Result<(), String> {
        if !self.is_on(device) {
            return Err("it is loaded on another `Device`".into());
        }
        let (wanted, given) = ((self.roles.len(), self.scalars), (arrays.len(), scalars.len()));
        if wanted != given {
            return Err(format!("it takes {wanted:?} arrays and scalars, not {given:?}"));
        }
        let max_blocks = device.info().max_blocks;
        if blocks > max_blocks {
            return Err(format!("{blocks} blocks are more than the {max_blocks} that {device} allows"));
        }
        if cfg!(debug_assertions) {
            for (index, (array, len)) in arrays.iter().zip(self.lengths.run(scalars)).enumerate() {
                let (needed, held) = (u128::from(len) * self.element_bytes[index] as u128, array.len());
                if needed != held as u128 {
                    return Err(format!("array {index} needs {needed} bytes, but is given {held}"));
                }
                if array.alignment() < self.alignment {
                    return Err(format!("array {index} is not aligned to {} bytes", self.alignment));
                }
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module(`{}`)", self.name)
    }
}

fn check_limits(device: &Device, kernel: &spmd::Kernel) -> Result<()> {
    let too_much = |needed: usize, what: &str, limit: usize| {
        let message =
            format!("`{}` needs {needed} {what} in a block, but {device} allows {limit}", kernel.name);
        Error::new(ErrorKind::Build, message)
    };
    let info = device.info();
    let parameters = kernel.signature.arrays.len() + kernel.signature.scalars.len();
    if parameters > Module::MAX_PARAMETERS {
        let message = format!(
            "`{}` takes {parameters} arrays, lengths and scalars, but a kernel can take {}",
            kernel.name,
            Module::MAX_PARAMETERS
        );
        return Err(Error::new(ErrorKind::Build, message).help("pass the values in an array"));
    }
    if kernel.threads > info.max_threads {
        return Err(too_much(kernel.threads, "threads", info.max_threads).help("choose a narrower team"));
    }
    if kernel.shared_bytes > info.max_shared_bytes {
        let error = too_much(kernel.shared_bytes, "bytes of shared memory", info.max_shared_bytes)
            .help("compute shorter arrays, or fewer of them at a time");
        let arrays = kernel.buffers.iter().filter_map(|buffer| match buffer {
            spmd::Buffer::Shared(shared) => Some(shared),
            spmd::Buffer::Global(_) | spmd::Buffer::Local { .. } => None,
        });
        return Err(match arrays.max_by_key(|shared| shared.len * shared.ty.size()) {
            Some(largest) => error.at(largest.line),
            None => error,
        });
    }
    Ok(())
}
