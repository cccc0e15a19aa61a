//! Kernels that are loaded on a device, and their launches.

use std::fmt;
use std::sync::Arc;

use obsidian_ir::{Error, ErrorKind, Fault, Result, Role, Tape, spmd};
use smallvec::SmallVec;

use crate::backend::Program;
use crate::ledger::{Doubts, Status};
use crate::{Buffer, Device};

/// The number of bytes in each array of a launch.
type Sizes = SmallVec<[usize; 16]>;

/// One kernel, in the forms that the simulator and a GPU run.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// What the compiler made.
    pub kernel: &'a spmd::Kernel,
    /// The same kernel, printed as CUDA C.
    pub cuda: &'a str,
    /// Whether NVRTC may trade the accuracy of floats for speed.
    pub fast_math: bool,
}

/// An array that a launch hands its kernel.
#[derive(Debug)]
pub enum Arg<'a> {
    /// For [`Role::Input`].
    Read(&'a Buffer),
    /// For [`Role::Output`] and [`Role::Mutable`].
    Write(&'a mut Buffer),
}

impl Arg<'_> {
    pub(crate) fn buffer(&self) -> &Buffer {
        match self {
            Arg::Read(buffer) => buffer,
            Arg::Write(buffer) => buffer,
        }
    }
}

/// A kernel that is loaded on a device.
///
/// This is internal plumbing, which the `obsidian-gpu` package does not re-export. It trusts that
/// its [`Source`] came from obsidian-gpu's compiler, and that a launch meets the signature's
/// requirements. Other CUDA C could touch any memory on the GPU.
pub struct Module {
    program: Program,
    name: String,
    /// The role of each array, and the size of its elements.
    arrays: Vec<(Role, usize)>,
    scalars: usize,
    /// From the scalars to the length of each array.
    lengths: Tape,
    /// `None` if the kernel cannot fail.
    faults: Option<Arc<[Fault]>>,
    device: Device,
}

impl Module {
    /// Compiles the kernel for `device`, and loads it.
    pub fn load(device: &Device, source: Source<'_>) -> Result<Self> {
        let kernel = source.kernel;
        let spmd::Kernel { name, exps, signature, .. } = kernel;
        check_limits(device, kernel)?;
        let lengths: Vec<_> = signature.arrays.iter().map(|array| array.len).collect();
        if !lengths.iter().all(|&len| Tape::can_evaluate(exps, &signature.scalars, len)) {
            let message = format!("the lengths of the arrays of `{name}` do not follow from its scalars");
            return Err(Error::new(ErrorKind::Internal, message));
        }
        Ok(Self {
            program: device.backend().load(device.info(), source)?,
            name: name.clone(),
            arrays: signature.arrays.iter().map(|array| (array.role, array.element.size)).collect(),
            scalars: signature.scalars.len(),
            lengths: Tape::new(exps, &signature.scalars, &lengths),
            faults: kernel.can_fail().then(|| kernel.faults.as_slice().into()),
            device: device.clone(),
        })
    }

    /// Queues a grid of `blocks`. Each scalar is the low bytes of its `u64`. A grid of no blocks
    /// runs nothing, but counts as writing its outputs.
    ///
    /// A check that fails on the device is reported by the next wait. What the launch wrote, and
    /// whatever is computed from that, then stays unreadable until all of it is the output of a
    /// good launch.
    pub fn launch(&self, blocks: u32, arrays: &mut [Arg<'_>], scalars: &[u64]) -> Result<()> {
        let (sizes, doubts) = self.check_arguments(blocks, arrays, scalars)?;
        let faults = self.faults.as_ref().filter(|_| blocks > 0);
        let result =
            self.device.ledger().submit(self.device.backend(), faults, doubts, |record| match blocks {
                0 => Ok(()),
                // SAFETY: the arguments are checked, and the ledger gives a record where there are faults.
                _ => unsafe { self.program.launch(blocks, arrays, &sizes, scalars, record) },
            });
        let status = match &result {
            Ok(status) => status,
            // The simulator stops halfway, whereas a launch that the driver refuses writes nothing.
            Err(error) if self.device.is_simulator() => &Status::Spoiled(error.clone()),
            Err(error) => return Err(error.clone()),
        };
        for array in arrays {
            if let Arg::Write(buffer) = array {
                buffer.status = Some(status.clone());
            }
        }
        result.map(drop)
    }

    /// Returns each array's size, and the doubts about the bytes that the launch reads or leaves alone.
    fn check_arguments(&self, blocks: u32, arrays: &[Arg<'_>], scalars: &[u64]) -> Result<(Sizes, Doubts)> {
        let device = &self.device;
        let refuse =
            |why: String| Error::new(ErrorKind::Argument, format!("cannot launch `{}`: {why}", self.name));
        let (wanted, given) = ((self.arrays.len(), self.scalars), (arrays.len(), scalars.len()));
        if wanted != given {
            return Err(refuse(format!("it takes {wanted:?} arrays and scalars, not {given:?}")));
        }
        let max_blocks = device.info().max_blocks;
        if blocks > max_blocks {
            return Err(refuse(format!("{blocks} blocks are more than the {max_blocks} that {device} allows")));
        }

        let (mut sizes, mut doubts) = (Sizes::new(), Doubts::default());
        let lengths = self.lengths.run(scalars);
        for (index, (array, &(role, element_bytes))) in arrays.iter().zip(&self.arrays).enumerate() {
            let buffer = array.buffer();
            if buffer.device().id() != device.id() {
                return Err(refuse(format!(
                    "array {index} belongs to another `Device`, on {}",
                    buffer.device()
                ))
                .help("create one `Device` and clone it, or copy the array through the host"));
            }
            if matches!(array, Arg::Read(_)) != (role == Role::Input) {
                return Err(refuse(format!("array {index} has the role {role:?}, but is passed as {array:?}")));
            }
            let (needed, held) = (u128::from(lengths[index]) * element_bytes as u128, buffer.len() as u128);
            if needed > held {
                return Err(refuse(format!("array {index} needs {needed} bytes, but its buffer has {held}")));
            }
            if role != Role::Output || needed < held {
                doubts.add(buffer.written()?);
            }
            sizes.push(needed as usize);
        }
        Ok((sizes, doubts))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module(`{}` on {})", self.name, self.device)
    }
}

fn check_limits(device: &Device, kernel: &spmd::Kernel) -> Result<()> {
    let too_much = |needed: usize, what: &str, limit: usize| {
        let message =
            format!("`{}` needs {needed} {what} in a block, but {device} allows {limit}", kernel.name);
        Error::new(ErrorKind::Build, message)
    };
    let info = device.info();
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
