//! The one error type of every crate.

use std::fmt;
use std::panic::Location;

/// A place in the user's Rust source.
pub type SourceLine = &'static Location<'static>;

/// The result of anything that can fail here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program was refused when its kernel was built.
    Build,
    /// The arguments of a call do not suit it. Nothing ran.
    Argument,
    /// A check failed on the device. That launch's results cannot be read.
    Fault,
    /// The driver, NVRTC or the GPU is missing, or cannot be used.
    Unavailable,
    /// The device has too little memory.
    OutOfMemory,
    /// The driver reported an error.
    Driver,
    /// The simulator caught a race or a bad access.
    Simulator,
    /// A bug in obsidian-gpu.
    Internal,
}

/// What went wrong, where in the user's source, and a way out.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    line: Option<SourceLine>,
    help: Option<String>,
}

impl Error {
    /// An error with no source line and no help.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), line: None, help: None }))
    }

    /// A refusal of the program at `line`.
    pub fn build(line: SourceLine, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Build, message).at(line)
    }

    /// Names the line at fault.
    #[must_use]
    pub fn at(mut self, line: SourceLine) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Puts an error in the arguments down to the call at `line`, unless it names a line already.
    #[must_use]
    pub fn of_call(self, line: SourceLine) -> Self {
        if self.kind() == ErrorKind::Argument && self.line().is_none() { self.at(line) } else { self }
    }

    /// Adds a way out.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The user's line at fault, if there is one.
    pub fn line(&self) -> Option<SourceLine> {
        self.0.line
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.0.line {
            write!(f, "{line}: ")?;
        }
        f.write_str(&self.0.message)?;
        self.0.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

// `unwrap` and a `main` that returns `Err` print this, so it is the readable form too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
