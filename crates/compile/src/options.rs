//! What the user chooses, and what the machine does.

use obsidian_ir::{Error, ErrorKind, MAX_THREADS, Result};

/// How a kernel is compiled. No option but fast math changes a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// Whether placement is off.
    pub plain: bool,
    /// The threads in a block's team, if the user chose.
    pub width: Option<usize>,
    /// The most CUDA blocks to launch, if the user chose.
    pub blocks: Option<u32>,
    /// The most shared memory that a block may use, if the user chose.
    pub shared_bytes: Option<usize>,
    /// The most registers that a thread should use, if the user chose.
    pub registers: Option<usize>,
    /// Whether floats may be approximate.
    pub fast_math: bool,
}

impl Options {
    /// Placement on, exact floats, and the compiler's choice of launch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Turns placement off: every `compute` goes through shared memory, as in Obsidian.
    #[must_use]
    pub fn plain(self) -> Self {
        Self { plain: true, ..self }
    }

    /// Has this many threads, from 1 to 1024, run each block program. Placement needs a power of
    /// two; with any other width, arrays stay in shared memory.
    #[must_use]
    pub fn width(self, threads: usize) -> Self {
        Self { width: Some(threads), ..self }
    }

    /// Launches at most this many CUDA blocks, each of which loops over its share of the work.
    #[must_use]
    pub fn blocks(self, blocks: u32) -> Self {
        Self { blocks: Some(blocks), ..self }
    }

    /// Refuses a kernel whose blocks would need more shared memory than this. Without it, the limit
    /// is the device's.
    #[must_use]
    pub fn shared_bytes(self, most: usize) -> Self {
        Self { shared_bytes: Some(most), ..self }
    }

    /// Holds each thread to about this many registers, from 32 to 255, so that a processor has room for
    /// more blocks. What does not fit is spilled to memory.
    #[must_use]
    pub fn registers(self, most: usize) -> Self {
        Self { registers: Some(most), ..self }
    }

    /// Lets NVRTC fuse multiplies and adds, flush subnormals and approximate functions.
    #[must_use]
    pub fn fast_math(self) -> Self {
        Self { fast_math: true, ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let message = match (self.width, self.blocks) {
            (Some(width), _) if !(1..=MAX_THREADS).contains(&width) => {
                format!("a team has 1 to {MAX_THREADS} threads, not {width}")
            }
            (_, Some(0)) => "a launch needs at least 1 block".into(),
            _ => match self.registers {
                Some(most) if !(32..=255).contains(&most) => {
                    format!("a thread can be held to 32 to 255 registers, not {most}")
                }
                _ => return Ok(()),
            },
        };
        Err(Error::new(ErrorKind::Build, message).help("leave the option out, and the compiler chooses"))
    }
}

/// What a kernel is compiled for. The default is a Hopper GPU and freshly allocated arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The most shared memory that a block can have.
    pub shared_bytes: usize,
    /// Every array starts at a multiple of this many bytes.
    pub alignment: usize,
    /// Whether there can be more tiles than teams in the launch.
    pub loops: bool,
}

impl Default for Target {
    fn default() -> Self {
        Self { shared_bytes: 227 << 10, alignment: 16, loops: false }
    }
}
