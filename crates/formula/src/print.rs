//! A formula as text that parses back to it.

use std::fmt::{self, Display, Formatter};

use crate::Formula;
use crate::functions::{Binary, Unary};
use crate::graph::{Id, Term};

/// How tightly a term holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Signed,
    Power,
    Atom,
}

#[derive(Clone, Copy)]
enum Piece {
    Text(&'static str),
    /// In brackets, if it binds less than this.
    Term(Id, Binding),
}

/// An operator's text, its binding, and the least that it needs of each operand.
fn infix(function: Binary) -> Option<(&'static str, Binding, [Binding; 2])> {
    use Binding::{Atom, Power, Product, Signed, Sum};
    Some(match function {
        Binary::Add => (" + ", Sum, [Sum, Product]),
        Binary::Subtract => (" - ", Sum, [Sum, Product]),
        Binary::Multiply => ("*", Product, [Product, Signed]),
        Binary::Divide => ("/", Product, [Product, Signed]),
        Binary::Power => ("^", Power, [Atom, Signed]),
        Binary::Min | Binary::Max | Binary::Atan2 | Binary::StepAt => return None,
    })
}

fn binding(term: &Term) -> Binding {
    match *term {
        Term::Number(bits) if f64::from_bits(bits).is_sign_negative() => Binding::Signed,
        Term::Unary(Unary::Negate, _) => Binding::Signed,
        Term::Binary(function, ..) if let Some((_, binding, _)) = infix(function) => binding,
        _ => Binding::Atom,
    }
}

fn number(f: &mut Formatter<'_>, value: f64) -> fmt::Result {
    if value.is_sign_negative() {
        f.write_str("-")?;
    }
    match value.abs() {
        std::f64::consts::PI => f.write_str("pi"),
        std::f64::consts::E => f.write_str("e"),
        f64::INFINITY => f.write_str("(1/0)"),
        value if value.is_nan() => f.write_str("(0/0)"),
        value if value == 0.0 || (1e-5..1e15).contains(&value) => write!(f, "{value}"),
        value => write!(f, "{value:e}"),
    }
}

impl Formula {
    /// A long sum is as deep as it is long, so this keeps a stack of its own.
    fn write(&self, f: &mut Formatter<'_>, root: Id) -> fmt::Result {
        use Piece::Text;
        let whole = |id| Piece::Term(id, Binding::Sum);
        let mut pending = vec![whole(root)];
        while let Some(piece) = pending.pop() {
            let mut then = |pieces: &[Piece]| pending.extend(pieces.iter().rev());
            match piece {
                Text(text) => f.write_str(text)?,
                Piece::Term(id, least) => match self.graph.terms[id] {
                    ref term if binding(term) < least => then(&[Text("("), whole(id), Text(")")]),
                    Term::Number(bits) => number(f, f64::from_bits(bits))?,
                    Term::Variable(ref name) => f.write_str(name)?,
                    Term::Parameter(_) => unreachable!("a call replaces every parameter"),
                    Term::Unary(Unary::Negate, a) => then(&[Text("-"), Piece::Term(a, Binding::Power)]),
                    Term::Unary(function, a) => {
                        then(&[Text(function.names()[0]), Text("("), whole(a), Text(")")])
                    }
                    Term::Binary(function, a, b) => match infix(function) {
                        Some((text, _, [left, right])) => {
                            then(&[Piece::Term(a, left), Text(text), Piece::Term(b, right)])
                        }
                        None => then(&[
                            Text(function.rule().0),
                            Text("("),
                            whole(a),
                            Text(", "),
                            whole(b),
                            Text(")"),
                        ]),
                    },
                },
            }
        }
        Ok(())
    }
}

impl Display for Formula {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let [only] = self.fields[..] {
            return self.write(f, only);
        }
        for (number, &field) in self.fields.iter().enumerate() {
            f.write_str(if number == 0 { "(" } else { ", " })?;
            self.write(f, field)?;
        }
        f.write_str(")")
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Formula({self})")
    }
}
