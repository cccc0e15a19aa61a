//! What a kernel tells about itself: its report, its diagram, and its text after each pass.

mod banks;
mod diagram;
mod programs;
mod report;
mod text;
