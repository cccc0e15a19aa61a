//! [`Formula`]: text such as `sin(x^4)^2 + cos(3*x-5)`, for the host or for a kernel. Use it through
//! the `obsidian-gpu` package.

#![deny(missing_docs)]

mod apply;
mod derivative;
mod error;
mod functions;
mod graph;
mod parse;
mod print;
mod tokens;

use std::str::FromStr;

use obsidian_ir::{Error, ErrorKind, Result};

pub use error::ParseError;
use graph::{Graph, Id, Term, TooLarge};

/// A real function of named variables, or a tuple of them, parsed from text.
///
/// Its names never reach a kernel: applying it makes the same expression that Rust code would.
#[derive(Clone)]
pub struct Formula {
    /// Only the terms that the fields need.
    graph: Graph,
    fields: Vec<Id>,
}

impl Formula {
    /// The longest text.
    pub const MAX_BYTES: usize = 1 << 16;
    /// How deep brackets, functions and powers can nest.
    pub const MAX_NESTING: usize = 64;

    /// Reads the text. An error points at its column.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        parse::parse(text)
    }

    fn new(source: &Graph, fields: &[Id]) -> Result<Self, TooLarge> {
        source.check_size(fields)?;
        let mut graph = Graph::default();
        let fields = graph.import(source, fields, |_| None)?;
        Ok(Self { graph, fields })
    }

    /// The names of the variables, in alphabetical order.
    pub fn variables(&self) -> Vec<&str> {
        let names = self.graph.terms.iter().filter_map(|term| match term {
            Term::Variable(name) => Some(name.as_str()),
            _ => None,
        });
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        names
    }

    /// Each field of a tuple, or else just this formula.
    pub fn fields(&self) -> Vec<Self> {
        let field = |&field| Self::new(&self.graph, &[field]).expect("a part is smaller than the whole");
        self.fields.iter().map(field).collect()
    }

    /// The derivative by a variable. It is an error if that is too large.
    pub fn diff(&self, variable: &str) -> Result<Self> {
        self.rewritten(variable, |graph, fields, variable| {
            fields.iter().map(|&field| graph.derivative(field, variable)).collect()
        })
    }

    /// The formula with a number in place of a variable. In a kernel, a number that varies from call
    /// to call becomes a parameter.
    pub fn with(&self, variable: &str, value: f64) -> Result<Self> {
        self.rewritten(variable, |graph, fields, variable| {
            let (source, value) = (graph.clone(), graph.add(Term::number(value))?);
            graph.import(&source, fields, |term| (*term == source.terms[variable]).then_some(value))
        })
    }

    /// The fields that `f` makes, from those of a copy of the graph and the term of a variable.
    fn rewritten(
        &self,
        name: &str,
        f: impl FnOnce(&mut Graph, &[Id], Id) -> Result<Vec<Id>, TooLarge>,
    ) -> Result<Self> {
        check_is_variable(name)?;
        let mut graph = self.graph.clone();
        let fields =
            graph.add(Term::Variable(name.into())).and_then(|variable| f(&mut graph, &self.fields, variable));
        fields.and_then(|fields| Self::new(&graph, &fields)).map_err(|error| refusal(error.to_string()))
    }
}

impl FromStr for Formula {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text)
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::Argument, message)
}

/// A value for a variable that the formula lacks is harmless, unless the text gave that name another meaning.
fn check_is_variable(name: &str) -> Result<()> {
    if functions::constant(name).is_some() || functions::Builtin::named(name).is_some() {
        return Err(
            refusal(format!("`{name}` is built in, so it cannot be a variable")).help("choose another name")
        );
    }
    if tokens::token(&mut { name }) != Ok(tokens::Token::Name(name)) {
        return Err(refusal(format!("{name:?} is not the name of a variable")));
    }
    Ok(())
}
