//! The terms of a formula. Equal ones are stored once, and operands come before their users, so
//! nothing here recurses.

use indexmap::IndexSet;

use crate::functions::{Binary, Real, Unary};

/// The most numbers, names and operations in a formula, with every part written out where it is used.
pub(crate) const MAX_TERMS: u32 = 1 << 14;
/// The most terms that are made on the way to a formula, those that are dropped included.
const MAX_WORK: u32 = 1 << 18;

/// An index into a [`Graph`].
pub(crate) type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    /// The bits of an `f64`.
    Number(u64),
    Variable(String),
    /// Of a `def`, by its position.
    Parameter(usize),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
}

/// A limit has been passed.
#[derive(Debug)]
pub(crate) struct TooLarge;

impl std::fmt::Display for TooLarge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "the formula is too large: written out, it can have {MAX_TERMS} terms, made in {MAX_WORK} steps"
        )
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    pub(crate) terms: IndexSet<Term>,
    sizes: Vec<u32>,
    work: u32,
}

impl Term {
    pub(crate) fn number(value: f64) -> Self {
        Self::Number(value.to_bits())
    }

    fn operands(&self) -> impl Iterator<Item = Id> {
        match *self {
            Self::Number(_) | Self::Variable(_) | Self::Parameter(_) => [None, None],
            Self::Unary(_, a) => [Some(a), None],
            Self::Binary(_, a, b) => [Some(a), Some(b)],
        }
        .into_iter()
        .flatten()
    }
}

impl Graph {
    pub(crate) fn as_number(&self, id: Id) -> Option<f64> {
        if let Term::Number(bits) = self.terms[id] { Some(f64::from_bits(bits)) } else { None }
    }

    pub(crate) fn spend(&mut self, work: usize) -> Result<(), TooLarge> {
        self.work = self.work.saturating_add(work as u32);
        if self.work > MAX_WORK { Err(TooLarge) } else { Ok(()) }
    }

    /// Simplifies the term only in ways that keep its value, whatever the variables are.
    pub(crate) fn add(&mut self, term: Term) -> Result<Id, TooLarge> {
        use Binary::{Add, Divide, Multiply, Power, Subtract};
        self.spend(1)?;
        let is_whole = |value: &f64| value.fract() == 0.0 && value.abs() < 1e15;
        match term {
            Term::Unary(Unary::Negate, a) => match self.terms[a] {
                Term::Number(bits) => return self.add(Term::number(-f64::from_bits(bits))),
                Term::Unary(Unary::Negate, inner) => return Ok(inner),
                _ => {}
            },
            Term::Binary(function, a, b) => match (function, self.as_number(a), self.as_number(b)) {
                (Add | Subtract | Multiply | Divide | Power, Some(a), Some(b))
                    if let Some(value) = Some(a.binary(function, b)).filter(is_whole) =>
                {
                    return self.add(Term::number(value));
                }
                (Multiply | Divide | Power, _, Some(1.0)) => return Ok(a),
                (Multiply, Some(1.0), _) => return Ok(b),
                (Power, _, Some(0.0)) => return self.add(Term::number(1.0)),
                (Power, Some(std::f64::consts::E), _) => return self.add(Term::Unary(Unary::Exp, b)),
                _ => {}
            },
            _ => {}
        }
        let size = 1 + term.operands().map(|operand| self.sizes[operand]).sum::<u32>();
        if size > MAX_TERMS {
            return Err(TooLarge);
        }
        let (id, is_new) = self.terms.insert_full(term);
        self.sizes.extend(is_new.then_some(size));
        Ok(id)
    }

    /// Whether the terms are together within the limit on one.
    pub(crate) fn check_size(&self, roots: &[Id]) -> Result<(), TooLarge> {
        let size: u64 = roots.iter().map(|&root| u64::from(self.sizes[root])).sum();
        if size > MAX_TERMS.into() { Err(TooLarge) } else { Ok(()) }
    }

    /// Copies the terms that `roots` need from `source`. `replace` can give a term of this graph for a leaf.
    pub(crate) fn import(
        &mut self,
        source: &Self,
        roots: &[Id],
        replace: impl Fn(&Term) -> Option<Id>,
    ) -> Result<Vec<Id>, TooLarge> {
        self.spend(source.terms.len())?;
        let mut copies = vec![0; source.terms.len()];
        for id in source.needed(roots) {
            let term = &source.terms[id];
            copies[id] = match (replace(term), term) {
                (Some(replacement), _) => replacement,
                (None, &Term::Unary(function, a)) => self.add(Term::Unary(function, copies[a]))?,
                (None, &Term::Binary(function, a, b)) => {
                    self.add(Term::Binary(function, copies[a], copies[b]))?
                }
                (None, leaf) => self.add(leaf.clone())?,
            };
        }
        Ok(roots.iter().map(|&root| copies[root]).collect())
    }

    /// The terms that `roots` need, operands first.
    pub(crate) fn needed(&self, roots: &[Id]) -> Vec<Id> {
        let (mut needed, mut pending) = (IndexSet::new(), roots.to_vec());
        while let Some(id) = pending.pop() {
            if needed.insert(id) {
                pending.extend(self.terms[id].operands());
            }
        }
        needed.sort_unstable();
        needed.into_iter().collect()
    }

    /// The value of each term. A part with no variable is worked out on the host, in `f64`.
    pub(crate) fn evaluate<R: Real, E>(&self, variable: impl Fn(&str) -> Result<R, E>) -> Result<Vec<R>, E> {
        let mut values = Vec::<R>::with_capacity(self.terms.len());
        let mut constants = Vec::<Option<f64>>::with_capacity(self.terms.len());
        for term in &self.terms {
            let constant = match *term {
                Term::Number(bits) => Some(f64::from_bits(bits)),
                Term::Variable(_) | Term::Parameter(_) => None,
                Term::Unary(function, a) => constants[a].map(|a| a.unary(function)),
                Term::Binary(function, a, b) => {
                    constants[a].zip(constants[b]).map(|(a, b)| a.binary(function, b))
                }
            };
            values.push(match (term, constant) {
                (_, Some(constant)) => R::number(constant),
                (Term::Variable(name), _) => variable(name)?,
                (&Term::Unary(function, a), _) => values[a].unary(function),
                (&Term::Binary(Binary::Power, a, b), _)
                    if let Some(exponent) = constants[b].filter(|&b| f64::from(b as i32) == b) =>
                {
                    values[a].whole_power(exponent as i32)
                }
                (&Term::Binary(function, a, b), _) => values[a].binary(function, values[b]),
                (Term::Number(_) | Term::Parameter(_), _) => unreachable!("a call replaces every parameter"),
            });
            constants.push(constant);
        }
        Ok(values)
    }
}
