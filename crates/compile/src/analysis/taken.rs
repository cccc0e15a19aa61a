//! When each part of an expression is taken: only the chosen side of a select is.

use std::collections::BTreeMap;

use obsidian_ir::{ExpId, Exps, Node};

/// For each part of the `roots` that is `wanted`, operands first, the condition under which it is
/// taken. Each root comes with its own condition. Parts that are not wanted are not looked into.
pub(crate) fn taken(
    exps: &mut Exps,
    roots: impl IntoIterator<Item = (ExpId, ExpId)>,
    mut wanted: impl FnMut(&Exps, ExpId) -> bool,
) -> Vec<(ExpId, ExpId)> {
    let mut pending = BTreeMap::new();
    let mut reach = |exps: &mut Exps, pending: &mut BTreeMap<_, _>, exp, condition| {
        if wanted(exps, exp) {
            let known = pending.entry(exp).or_insert(ExpId::FALSE);
            // A fold could not drop the other side if it held a check.
            *known = if condition == ExpId::TRUE { condition } else { exps.or(*known, condition) };
        }
    };
    for (root, condition) in roots {
        reach(exps, &mut pending, root, condition);
    }
    let mut found = Vec::new();
    while let Some((exp, condition)) = pending.pop_last() {
        found.push((exp, condition));
        match exps.node(exp) {
            Node::Select(choice, then, otherwise) => {
                let inverse = exps.not(choice);
                for (part, when) in [(choice, ExpId::TRUE), (then, choice), (otherwise, inverse)] {
                    let both = exps.and(condition, when);
                    reach(exps, &mut pending, part, both);
                }
            }
            node => {
                node.operands().into_iter().for_each(|operand| reach(exps, &mut pending, operand, condition))
            }
        }
    }
    found.reverse();
    found
}
