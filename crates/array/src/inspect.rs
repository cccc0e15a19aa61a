//! What a kernel can tell about itself. Each answer compiles it again, and describes the text that
//! [`Kernel::cuda`] gives.

use obsidian_compile::{Report, Target};
use obsidian_ir::Result;

use crate::Kernel;

const COMPILES_AGAIN: &str = "the same program compiled when the kernel was built";

impl<P, R> Kernel<P, R> {
    /// The team's width, the shared bytes, barriers, shuffles and bank conflicts, and for each
    /// `compute` its source line, where it was placed and why. Print it, or read its fields.
    pub fn report(&self) -> Report {
        self.proved.report(&self.options, &Target::default()).expect(COMPILES_AGAIN)
    }

    /// An SVG picture of the data flow between the stages, coloured by register, shuffle and shared
    /// memory, beside the map of shared memory over time.
    pub fn diagram(&self) -> String {
        self.proved.diagram(&self.options, &Target::default()).expect(COMPILES_AGAIN)
    }

    /// The PTX that NVRTC makes for an architecture, such as 90 for sm_90. It needs no GPU.
    pub fn ptx(&self, sm: u32) -> Result<String> {
        obsidian_runtime::nvrtc::ptx(self.cuda(), (sm / 10, sm % 10), self.options.fast_math)
    }

    /// The names of the compiler's passes, in order.
    pub fn passes(&self) -> Vec<&'static str> {
        obsidian_compile::passes().collect()
    }

    /// The program tree or the SPMD-C, as one of the [`passes`](Kernel::passes) leaves it. The text
    /// is for reading, and its form is not stable. An unknown name is an error that lists the names.
    pub fn text_after(&self, pass: &str) -> Result<String> {
        self.proved.text_after(pass, &self.options, &Target::default())
    }
}
