//! Symbolic derivatives, by the chain rule.

use std::collections::HashMap;

use crate::Formula;
use crate::functions::{Binary, Unary};
use crate::graph::{Graph, Id, Term, TooLarge};

impl Graph {
    /// The derivative of `root` by the leaf `by`.
    pub(crate) fn derivative(&mut self, root: Id, by: Id) -> Result<Id, TooLarge> {
        // A term that is absent does not depend on `by`. Leaving out its share keeps `log(u)` out of
        // the derivative of `u^2`, where it would make a NaN.
        let mut slopes = HashMap::from([(by, self.add(Term::number(1.0))?)]);
        let mut rules = HashMap::new();
        for id in self.needed(&[root]) {
            self.spend(1)?;
            let (operands, partials) = match self.terms[id] {
                Term::Number(_) | Term::Variable(_) | Term::Parameter(_) => continue,
                Term::Unary(function, u) => ([u, u], vec![function.slope()]),
                Term::Binary(function, u, v) => ([u, v], function.rule().1.into()),
            };
            for (operand, partial) in operands.into_iter().zip(partials) {
                let Some(&inner) = slopes.get(&operand).filter(|_| partial != "0") else { continue };
                let rule =
                    rules.entry(partial).or_insert_with(|| Formula::parse(partial).expect("the rules parse"));
                let operand_for = |term: &Term| match term {
                    Term::Variable(name) => Some(operands[usize::from(name == "v")]),
                    _ => None,
                };
                let outer = self.import(&rule.graph, &rule.fields, operand_for)?[0];
                let sum = self.add_product(slopes.get(&id).copied(), outer, inner)?;
                slopes.insert(id, sum);
            }
        }
        slopes.get(&root).map_or_else(|| self.add(Term::number(0.0)), |&slope| Ok(slope))
    }

    /// `sum + a * b`, with signs and numbers where a person would write them.
    fn add_product(&mut self, sum: Option<Id>, a: Id, b: Id) -> Result<Id, TooLarge> {
        let ((a, a_is_negative), (b, b_is_negative)) = (self.without_sign(a)?, self.without_sign(b)?);
        let (a, b) = if self.as_number(b).is_some() { (b, a) } else { (a, b) };
        let product = self.add(Term::Binary(Binary::Multiply, a, b))?;
        match (sum, a_is_negative != b_is_negative) {
            (None, false) => Ok(product),
            (None, true) => self.add(Term::Unary(Unary::Negate, product)),
            (Some(sum), false) => self.add(Term::Binary(Binary::Add, sum, product)),
            (Some(sum), true) => self.add(Term::Binary(Binary::Subtract, sum, product)),
        }
    }

    fn without_sign(&mut self, id: Id) -> Result<(Id, bool), TooLarge> {
        let is_negative = matches!(self.terms[id], Term::Unary(Unary::Negate, _))
            || self.as_number(id).is_some_and(|value| value < 0.0);
        Ok((if is_negative { self.add(Term::Unary(Unary::Negate, id))? } else { id }, is_negative))
    }
}
