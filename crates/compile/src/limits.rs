//! The limits on a finished kernel's shared and local memory.

use obsidian_ir::spmd::{Buffer, Kernel, Stmt};
use obsidian_ir::{Error, Result};

use crate::Target;
use crate::memory_map::{HUGE, bytes};

/// The most bytes in the arrays of one thread.
const MAX_LOCAL_BYTES: usize = 64 << 10;

/// Refuses a kernel that needs more memory than the target has.
pub(crate) fn check(kernel: &Kernel, target: &Target) -> Result<()> {
    let mut allocated = Vec::new();
    obsidian_ir::spmd::visit(&kernel.body, &mut |stmt| {
        if let Stmt::Allocate(buffer) = stmt {
            allocated.push(kernel.buffer(*buffer));
        }
    });
    let largest = allocated
        .iter()
        .filter_map(|buffer| if let Buffer::Shared(shared) = buffer { Some(shared) } else { None });
    if let Some(largest) =
        largest.max_by_key(|shared| bytes(shared)).filter(|_| kernel.shared_bytes > target.shared_bytes)
    {
        let message = format!(
            "the kernel needs {} bytes of shared memory, but a block can have {}; this array takes {}",
            kernel.shared_bytes,
            target.shared_bytes,
            bytes(largest)
        );
        return Err(Error::build(largest.line, message)
            .help("compute smaller chunks, and run them `sequentially` or in more blocks"));
    }
    let locals = allocated.iter().filter_map(|buffer| match buffer {
        Buffer::Local { ty, len, line } => Some((ty.size() * (*len).min(HUGE), *line)),
        Buffer::Global(_) | Buffer::Shared(_) => None,
    });
    let local_bytes: usize = locals.clone().map(|(bytes, _)| bytes).sum();
    if let Some((largest, line)) =
        locals.max_by_key(|&(bytes, _)| bytes).filter(|_| local_bytes > MAX_LOCAL_BYTES)
    {
        let message = format!(
            "a thread computes arrays of {local_bytes} bytes, but can have {MAX_LOCAL_BYTES}; this array takes {largest}"
        );
        return Err(Error::build(line, message).help("have the block compute them, or use smaller chunks"));
    }
    Ok(())
}
