//! Text that is no formula.

use std::fmt;

use obsidian_ir::{Error, ErrorKind};

/// How many characters of the line are shown on each side of the fault.
const CONTEXT: usize = 40;

/// What is wrong with a formula's text, and where. It prints the line, with a mark under the column.
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError {
    line: usize,
    column: usize,
    message: String,
    excerpt: String,
}

impl ParseError {
    /// The fault starts at the byte `offset` of `text`.
    pub(crate) fn new(text: &str, offset: usize, message: String) -> Self {
        let (before, after) = text.split_at(offset);
        let start = before.rsplit('\n').next().unwrap_or_default();
        let column = start.chars().count() + 1;
        let end = after.chars().take_while(|&c| c != '\n').take(CONTEXT);
        let shown = start.chars().skip(column.saturating_sub(CONTEXT + 1)).chain(end);
        // A terminal would obey a control character.
        let excerpt =
            shown.map(|c| if c.is_control() || crate::tokens::is_space(c) { ' ' } else { c }).collect();
        Self { line: before.matches('\n').count() + 1, column, message, excerpt }
    }

    /// The line of the text, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The character of that line, counted from 1.
    pub fn column(&self) -> usize {
        self.column
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, column, message, excerpt } = self;
        if *line > 1 {
            write!(f, "line {line}, ")?;
        }
        write!(
            f,
            "column {column}: {message}\n  {}\n  {:>2$}",
            excerpt.trim_end(),
            '^',
            (*column).min(CONTEXT + 1)
        )
    }
}

// `unwrap` and a `main` that returns `Err` print this, so it is the readable form too.
impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ParseError {}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self::new(ErrorKind::Argument, error.to_string())
    }
}
