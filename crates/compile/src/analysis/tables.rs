//! Index tables: the value of a static expression at every point of a domain of counters.

use std::ops::Range;
use std::rc::Rc;

use obsidian_ir::{ExpId, Exps, Node, Var};
use rustc_hash::FxHashMap;

/// The most values that one set of tables holds. Past it, expressions count as unknown.
const MAX_VALUES: usize = 1 << 24;
/// The most points of a large domain that are evaluated at a time.
const BATCH: usize = 1 << 10;

/// Counters and their counts, outermost first. Its points are numbered in the order of the loops.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Domain(pub(crate) Vec<(Var, usize)>);

impl Domain {
    /// The most points that a proof visits.
    pub(crate) const MAX_POINTS: usize = 1 << 22;

    pub(crate) fn points(&self) -> usize {
        self.0.iter().fold(1, |points, &(_, count)| points.saturating_mul(count))
    }

    pub(crate) fn then(&self, inner: &Self) -> Self {
        Self([self.0.as_slice(), &inner.0].concat())
    }

    /// The value of each counter at a point.
    pub(crate) fn coordinates(&self, mut point: usize) -> Vec<usize> {
        let mut coordinates = vec![0; self.0.len()];
        for (coordinate, &(_, count)) in coordinates.iter_mut().zip(&self.0).rev() {
            (point, *coordinate) = (point / count, point % count);
        }
        coordinates
    }

    /// Hands `visit` each point and the values of `roots` there, until it returns an error.
    /// `None` if the domain or the expressions are too large, or not static.
    pub(crate) fn scan<const N: usize, E>(
        &self,
        exps: &Exps,
        roots: [ExpId; N],
        mut visit: impl FnMut(usize, [u64; N]) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        self.scan_columns(exps, &roots, |start, columns| {
            (0..columns[0].len())
                .try_for_each(|row| visit(start + row, std::array::from_fn(|root| columns[root][row])))
        })
    }

    /// Like [`scan`](Domain::scan), a batch of points at a time: `visit` gets the first of them, and
    /// a column for each root.
    pub(crate) fn scan_columns<E>(
        &self,
        exps: &Exps,
        roots: &[ExpId],
        mut visit: impl FnMut(usize, &[Rc<[u64]>]) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        let points = Some(self.points()).filter(|&points| points <= Self::MAX_POINTS)?;
        let batch = (MAX_VALUES / exps.reachable(roots.iter().copied(), |_| false).len()).clamp(1, BATCH);
        for start in (0..points).step_by(batch) {
            let mut tables = Tables::new(self, start..points.min(start + batch));
            let columns: Vec<_> = roots.iter().map(|&root| tables.of(exps, root)).collect::<Option<_>>()?;
            if let Err(error) = visit(start, &columns) {
                return Some(Err(error));
            }
        }
        Some(Ok(()))
    }
}

pub(crate) struct Tables {
    points: usize,
    known: FxHashMap<ExpId, Option<Rc<[u64]>>>,
    values: usize,
}

impl Tables {
    pub(crate) fn new(domain: &Domain, points: Range<usize>) -> Self {
        let mut stride = 1;
        let columns = domain.0.iter().rev().map(|&(counter, count)| {
            let column = points.clone().map(|point| (point / stride % count) as u64).collect();
            stride *= count;
            (counter.exp(), Some(column))
        });
        Self { points: points.len(), known: columns.collect(), values: 0 }
    }

    pub(crate) fn of(&mut self, exps: &Exps, root: ExpId) -> Option<Rc<[u64]>> {
        if let Some(table) = self.known.get(&root) {
            return table.clone();
        }
        for exp in exps.reachable([root], |exp| self.known.contains_key(&exp)) {
            let table = self.evaluate(exps, exps.node(exp));
            self.known.insert(exp, table);
        }
        self.known[&root].clone()
    }

    fn evaluate(&mut self, exps: &Exps, node: Node) -> Option<Rc<[u64]>> {
        if !node.is_exact() || self.values > MAX_VALUES {
            return None;
        }
        let operands = node.operands();
        let columns: Vec<_> =
            operands.iter().map(|operand| self.known[operand].as_deref()).collect::<Option<_>>()?;
        self.values += self.points;
        let value = |point: usize| {
            exps.apply(node, |exp| {
                columns[operands.iter().position(|&operand| operand == exp).unwrap_or(0)][point]
            })
        };
        Some(match node {
            // Nearly every index operation is one of these, so they skip the search for operands.
            Node::Binary(op, a, _) => {
                let ty = exps.ty(a);
                columns[0]
                    .iter()
                    .zip(columns[1])
                    .map(|(&a, &b)| obsidian_ir::eval::binary(op, ty, a, b))
                    .collect()
            }
            _ => (0..self.points).map(value).collect(),
        })
    }
}
