//! From tokens to terms.
//!
//! ```text
//! text     = {"def" name "(" name {"," name} ")" ":=" sum (";" | line break)} sum
//! sum      = product {("+" | "-") product}
//! product  = signed {("*" | "/") signed}
//! signed   = {"+" | "-"} power {power}
//! power    = atom [raised digits | "^" {"+" | "-"} power]
//! atom     = number | name | function arguments | function signed | arguments
//! ```
//!
//! A `def` is expanded where it is called, and a tuple is a list of terms, so neither is a term.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::functions::{Binary, Builtin, Unary, constant};
use crate::graph::{Graph, Id, Term, TooLarge};
use crate::tokens::{Token, is_raised_letter, is_space, spaces, token};
use crate::{Formula, ParseError};

/// A term for each field of a tuple, or just one.
type Fields = Vec<Id>;

type Parsed<T> = Result<T, ParseError>;

struct Definition {
    parameters: usize,
    body: Formula,
}

#[derive(Clone)]
enum Function {
    Builtin(Builtin),
    Defined(Rc<Definition>),
}

struct Parser<'t> {
    text: &'t str,
    /// The next token, and where it starts and ends.
    token: Token<'t>,
    start: usize,
    end: usize,
    follows_line_break: bool,
    open_brackets: usize,
    depth: usize,
    graph: Graph,
    definitions: HashMap<&'t str, Rc<Definition>>,
    /// Those that the bodies of the definitions have.
    free_variables: HashSet<String>,
    /// Those of the `def` that is being read.
    parameters: Option<Vec<&'t str>>,
}

pub(crate) fn parse(text: &str) -> Parsed<Formula> {
    if text.len() > Formula::MAX_BYTES {
        let message = format!("a formula can have {} bytes, not {}", Formula::MAX_BYTES, text.len());
        return Err(ParseError::new(text, text.floor_char_boundary(Formula::MAX_BYTES), message));
    }
    let mut parser = Parser {
        text,
        token: Token::End,
        start: 0,
        end: 0,
        follows_line_break: false,
        open_brackets: 0,
        depth: 0,
        graph: Graph::default(),
        definitions: HashMap::new(),
        free_variables: HashSet::new(),
        parameters: None,
    };
    parser.advance();
    parser.whole_text()
}

impl<'t> Parser<'t> {
    fn advance(&mut self) {
        let mut rest = &self.text[self.end..];
        self.follows_line_break = spaces(&mut rest).is_ok_and(|spaces| spaces.contains(['\n', '\r']));
        // An error at the end points just past the last token.
        self.start = if rest.is_empty() { self.end } else { self.text.len() - rest.len() };
        self.token = token(&mut rest).unwrap_or(Token::End);
        self.end = self.text.len() - rest.len();
    }

    /// Whether a line break outside any bracket comes before the next token.
    fn is_on_new_line(&self) -> bool {
        self.follows_line_break && self.open_brackets == 0
    }

    /// Whether the next token has a space before it and none after, as the sign in `sin -x` has.
    fn is_prefix(&self) -> bool {
        self.text[..self.start].ends_with(is_space) && !self.text[self.end..].starts_with(is_space)
    }

    fn is_at_def(&self) -> bool {
        matches!(self.token, Token::Name(name) if name.eq_ignore_ascii_case("def"))
    }

    fn take(&mut self, symbol: char) -> bool {
        let is_next = self.token == Token::Symbol(symbol);
        if is_next {
            self.advance();
        }
        is_next
    }

    /// A line break ends a `def`, though not the formula itself.
    fn take_operator(&mut self, operators: &[(char, Binary)]) -> Option<(usize, Binary)> {
        let (start, has_ended) = (self.start, self.is_on_new_line() && self.parameters.is_some());
        operators
            .iter()
            .find(|(symbol, _)| !has_ended && self.take(*symbol))
            .map(|&(_, function)| (start, function))
    }

    fn error(&self, at: usize, message: impl ToString) -> ParseError {
        ParseError::new(self.text, at, message.to_string())
    }

    fn expected(&self, what: &str) -> ParseError {
        let found = match self.token {
            Token::End => "the end".into(),
            _ => format!("`{}`", self.text[self.start..self.end].escape_debug()),
        };
        let hint = match self.token {
            Token::Symbol(',') if self.open_brackets == 0 => {
                "; decimals take a point, and a tuple takes brackets"
            }
            Token::Symbol('=') => "; write only the right side of an equation",
            Token::Symbol('_') => "; write a number with no separators",
            Token::Symbol(c) if is_raised_letter(c) => "; write this power with `^`",
            Token::Number(_) => "; a number is a factor only at the front, or after `*`",
            _ => "",
        };
        self.error(self.start, format!("expected {what}, but found {found}{hint}"))
    }

    fn expect(&mut self, symbol: char, what: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(what)) }
    }

    fn whole_text(mut self) -> Parsed<Formula> {
        while self.is_at_def() {
            self.advance();
            self.definition()?;
        }
        let formula = self.formula()?;
        self.take(';');
        if self.token == Token::End { Ok(formula) } else { Err(self.expected("an operator")) }
    }

    fn formula(&mut self) -> Parsed<Formula> {
        let (start, fields) = (self.start, self.sum()?);
        Formula::new(&self.graph, &fields).map_err(|error| self.error(start, error))
    }

    fn definition(&mut self) -> Parsed<()> {
        let (at, name, mut parameters) = (self.start, self.new_name(&[])?, Vec::new());
        self.expect('(', "`(` and the parameters")?;
        while parameters.is_empty() || self.take(',') {
            parameters.push(self.new_name(&parameters)?);
        }
        self.expect(')', "`,` or `)`")?;
        self.expect('=', "`:=`")?;
        let count = self.parameters.insert(parameters).len();
        let body = self.formula()?;
        if !self.take(';') && !self.is_on_new_line() {
            return Err(self.expected("`;` or a line break, and then a formula"));
        }
        self.parameters = None;
        self.free_variables.extend(body.variables().into_iter().map(String::from));
        if self.free_variables.contains(name) {
            return Err(self.error(at, format!("`{name}` is used before its `def` is complete")));
        }
        self.definitions.insert(name, Rc::new(Definition { parameters: count, body }));
        Ok(())
    }

    fn new_name(&mut self, taken: &[&str]) -> Parsed<&'t str> {
        let Token::Name(name) = self.token else { return Err(self.expected("a name")) };
        if taken.contains(&name) || self.function(name).is_some() || constant(name).is_some() {
            return Err(self.error(self.start, format!("`{name}` already has a meaning")));
        }
        self.advance();
        Ok(name)
    }

    fn function(&self, name: &str) -> Option<Function> {
        let defined = self.definitions.get(name).cloned().map(Function::Defined);
        defined.or_else(|| Builtin::named(name).map(Function::Builtin))
    }

    /// Operands joined from the left.
    fn chain(
        &mut self,
        operators: &[(char, Binary)],
        operand: fn(&mut Self) -> Parsed<Fields>,
    ) -> Parsed<Fields> {
        let mut left = operand(self)?;
        while let Some((at, function)) = self.take_operator(operators) {
            let right = operand(self)?;
            left = self.binary(at, function, left, right)?;
        }
        Ok(left)
    }

    fn sum(&mut self) -> Parsed<Fields> {
        self.chain(&[('+', Binary::Add), ('-', Binary::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed<Fields> {
        let operators = [('*', Binary::Multiply), ('/', Binary::Divide)];
        self.chain(&operators, |parser| parser.signed(|parser| parser.implied_product(true)))
    }

    fn signed(&mut self, operand: fn(&mut Self) -> Parsed<Fields>) -> Parsed<Fields> {
        let (at, mut is_negative) = (self.start, false);
        while let Token::Symbol(sign @ ('+' | '-')) = self.token {
            is_negative ^= sign == '-';
            self.advance();
        }
        let fields = operand(self)?;
        if is_negative { self.unary(at, Unary::Negate, fields) } else { Ok(fields) }
    }

    /// A function with no brackets takes factors only up to the next function, as in `sin x cos x`.
    fn implied_product(&mut self, takes_functions: bool) -> Parsed<Fields> {
        let mut left = self.power()?;
        loop {
            let is_factor = match self.token {
                Token::Name(name) => takes_functions || self.function(name).is_none(),
                token => matches!(token, Token::Symbol('(' | '[')),
            };
            if !is_factor || self.is_on_new_line() {
                return Ok(left);
            }
            let (at, right) = (self.start, self.power()?);
            left = self.binary(at, Binary::Multiply, left, right)?;
        }
    }

    /// Every recursion passes through here.
    fn power(&mut self) -> Parsed<Fields> {
        if self.depth > Formula::MAX_NESTING {
            let message = format!("brackets, functions and powers can nest {} deep", Formula::MAX_NESTING);
            return Err(self.error(self.start, message));
        }
        self.depth += 1;
        let mut fields = self.atom()?;
        if let (at, Token::Raised(exponent)) = (self.start, self.token) {
            let exponent = self.number(exponent)?;
            fields = self.binary(at, Binary::Power, fields, exponent)?;
        } else if let Some((at, function)) = self.take_operator(&[('^', Binary::Power)]) {
            let exponent = self.signed(Self::power)?;
            fields = self.binary(at, function, fields, exponent)?;
        }
        self.depth -= 1;
        Ok(fields)
    }

    fn atom(&mut self) -> Parsed<Fields> {
        match self.token {
            _ if self.is_at_def() => {
                Err(self.error(self.start, "each `def` goes before the formula, and ends with `;`"))
            }
            Token::Number(value) => self.number(value),
            Token::Name(name) if let Some(value) = constant(name) => self.number(value),
            Token::Name(name) if let Some(function) = self.function(name) => self.call(name, function),
            Token::Name(name) => {
                let parameter = self.parameters.iter().flatten().position(|&parameter| parameter == name);
                self.leaf(parameter.map_or_else(|| Term::Variable(name.into()), Term::Parameter))
            }
            Token::Symbol('(' | '[') => {
                let (at, items) = (self.start, self.bracketed()?);
                self.tuple(at, items)
            }
            _ => Err(self.expected("a number, a name or `(`")),
        }
    }

    fn number(&mut self, value: f64) -> Parsed<Fields> {
        if value.is_finite() {
            self.leaf(Term::number(value))
        } else {
            Err(self.error(self.start, "the number is too large"))
        }
    }

    fn leaf(&mut self, term: Term) -> Parsed<Fields> {
        let id = self.graph.add(term).map_err(|error| self.error(self.start, error))?;
        self.advance();
        Ok(vec![id])
    }

    fn bracketed(&mut self) -> Parsed<Vec<Fields>> {
        let (close, what) = if self.token == Token::Symbol('[') {
            (']', "an operator or `]`")
        } else {
            (')', "an operator or `)`")
        };
        self.advance();
        self.open_brackets += 1;
        let mut items = vec![self.sum()?];
        while self.take(',') {
            items.push(self.sum()?);
        }
        self.expect(close, what)?;
        self.open_brackets -= 1;
        Ok(items)
    }

    fn tuple(&self, at: usize, items: Vec<Fields>) -> Parsed<Fields> {
        if items.len() > 1 && items.iter().any(|item| item.len() > 1) {
            return Err(self.error(at, "a tuple cannot hold a tuple"));
        }
        Ok(items.concat())
    }

    fn call(&mut self, name: &str, function: Function) -> Parsed<Fields> {
        let at = self.start;
        self.advance();
        let arguments = match self.token {
            Token::Symbol('(' | '[') => self.bracketed()?,
            Token::Symbol('^') | Token::Raised(_) => {
                let advice = format!("write a power after the argument, as in `{name}(x)^2`");
                return Err(self.error(self.start, advice + ", and an inverse by its name, such as `asin`"));
            }
            Token::Symbol(sign @ ('+' | '-')) if name != "√" && (sign == '+' || !self.is_prefix()) => {
                return Err(self.error(at, format!("`{name}` is a function, so it needs an argument")));
            }
            _ => vec![self.signed(|parser| parser.implied_product(false))?],
        };
        let wanted = match &function {
            Function::Builtin(Builtin::Unary(_)) => 1,
            Function::Builtin(Builtin::Binary(_) | Builtin::Diff) => 2,
            Function::Defined(definition) => definition.parameters,
        };
        if arguments.len() != wanted {
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(
                self.error(at, format!("`{name}` takes {wanted} argument{plural}, not {}", arguments.len()))
            );
        }
        let is_name = |&id: &Id| matches!(self.graph.terms[id], Term::Variable(_) | Term::Parameter(_));
        if matches!(function, Function::Builtin(Builtin::Diff)) && !arguments[1].iter().all(is_name) {
            return Err(self.error(at, "the second argument of `diff` is the name of a variable"));
        }
        self.fieldwise(at, &arguments, |graph, ids| match &function {
            &Function::Builtin(Builtin::Unary(function)) => Ok(vec![graph.add(Term::Unary(function, ids[0]))?]),
            &Function::Builtin(Builtin::Binary(function)) => {
                Ok(vec![graph.add(Term::Binary(function, ids[0], ids[1]))?])
            }
            Function::Builtin(Builtin::Diff) => Ok(vec![graph.derivative(ids[0], ids[1])?]),
            Function::Defined(definition) => {
                graph.import(&definition.body.graph, &definition.body.fields, |term| {
                    if let Term::Parameter(number) = *term { Some(ids[number]) } else { None }
                })
            }
        })
    }

    fn unary(&mut self, at: usize, function: Unary, operand: Fields) -> Parsed<Fields> {
        self.fieldwise(at, &[operand], |graph, ids| Ok(vec![graph.add(Term::Unary(function, ids[0]))?]))
    }

    fn binary(&mut self, at: usize, function: Binary, left: Fields, right: Fields) -> Parsed<Fields> {
        self.fieldwise(at, &[left, right], |graph, ids| {
            Ok(vec![graph.add(Term::Binary(function, ids[0], ids[1]))?])
        })
    }

    /// Applies `f` to the operands' fields with the same number. A scalar serves for every field.
    fn fieldwise(
        &mut self,
        at: usize,
        operands: &[Fields],
        f: impl Fn(&mut Graph, &[Id]) -> Result<Fields, TooLarge>,
    ) -> Parsed<Fields> {
        let len = operands.iter().map(Vec::len).max().unwrap_or(1);
        if let Some(other) = operands.iter().map(Vec::len).find(|&other| other != 1 && other != len) {
            return Err(self.error(at, format!("cannot combine tuples of {other} and {len} fields")));
        }
        let results = (0..len).map(|field| {
            let ids: Vec<_> = operands.iter().map(|operand| operand[field % operand.len()]).collect();
            let fields = f(&mut self.graph, &ids)?;
            self.graph.spend(ids.len() + fields.len()).map(|()| fields)
        });
        let results = results.collect::<Result<_, _>>().map_err(|error| self.error(at, error))?;
        self.tuple(at, results)
    }
}
