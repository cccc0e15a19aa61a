//! The two representations as text for people. Nothing parses it.
//!
//! Variables are numbered as they appear. An expression that is long, or is used again, is printed
//! once as `%n = ..`, so the text grows no faster than the program.

mod spmd;
mod tree;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{ExpId, Exps, Fault, FaultId, Node, Signature, Ty, UnOp, Var, eval};

/// The most characters of an expression that are printed in place: once, and again.
const LONGEST: usize = 64;
const LONGEST_REPEATED: usize = 20;

struct Printer<'a> {
    exps: &'a Exps,
    signature: &'a Signature,
    faults: &'a [Fault],
    /// The name of each array of a program tree.
    arrays: Vec<String>,
    uses: Vec<u32>,
    names: FxHashMap<Var, String>,
    variables: usize,
    abbreviations: usize,
    /// The text of each expression in this scope, and whether it needs brackets as an operand.
    known: IndexMap<ExpId, (String, bool), FxBuildHasher>,
    depth: usize,
    text: String,
}

impl<'a> Printer<'a> {
    /// `roots` are the expressions of all the statements.
    fn new(exps: &'a Exps, signature: &'a Signature, faults: &'a [Fault], roots: Vec<ExpId>) -> Self {
        let mut uses = vec![0; exps.count()];
        let parts = exps.reachable(roots.iter().copied(), |_| false);
        let operands = parts.into_iter().flat_map(|part| exps.node(part).operands());
        operands.chain(roots).for_each(|exp| uses[exp.index()] += 1);
        Self {
            exps,
            signature,
            faults,
            arrays: Vec::new(),
            uses,
            names: FxHashMap::default(),
            variables: 0,
            abbreviations: 0,
            known: IndexMap::default(),
            depth: 0,
            text: String::new(),
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("    ", self.depth).chain([line.as_ref(), "\n"]));
    }

    /// Prints `head` and what `body` does, as a scope. The caller closes it.
    fn open(&mut self, head: impl AsRef<str>, body: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()));
        let outer = self.known.len();
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.known.truncate(outer);
    }

    fn block(&mut self, head: impl AsRef<str>, body: impl FnOnce(&mut Self)) {
        self.open(head, body);
        self.line("}");
    }

    fn branch<S>(&mut self, condition: ExpId, then: &[S], otherwise: &[S], list: impl Fn(&mut Self, &[S])) {
        let head = format!("if {}", self.exp(condition));
        self.open(head, |this| list(this, then));
        if !otherwise.is_empty() {
            self.open("} else", |this| list(this, otherwise));
        }
        self.line("}");
    }

    /// An array in global memory, by its name in the CUDA C.
    fn param(&self, number: usize) -> String {
        self.signature.arrays[number].role.name(number)
    }

    /// Declares the parameters, and lists what the host checks of them.
    fn params(&mut self) {
        let Signature { arrays, scalars, requirements } = self.signature;
        for (number, &scalar) in scalars.iter().enumerate() {
            let name = self.signature.scalar_name(number);
            self.line(format!("param {name}: {}", self.exps.ty(scalar.exp())));
            self.names.insert(scalar, name);
        }
        for (number, array) in arrays.iter().enumerate() {
            let (element, len) = (tuple(array.element.types()), self.exp(array.len));
            self.line(format!("param {}: [{element}; {len}]", self.param(number)));
        }
        for requirement in requirements {
            let holds = self.exp(requirement.holds);
            self.line(format!("require {holds} else {}", self.fault(requirement.fault)));
        }
    }

    fn fault(&self, id: FaultId) -> String {
        let Fault { kind, line } = &self.faults[id.0 as usize];
        format!("{kind:?} at {line}")
    }

    fn name(&mut self, var: Var) -> String {
        let name = self.names.entry(var).or_insert_with(|| {
            self.variables += 1;
            format!("v{}", self.variables - 1)
        });
        name.clone()
    }

    /// Variables that are being bound, with their types.
    fn typed(&mut self, vars: &[Var]) -> String {
        tuple(vars.iter().map(|&var| format!("{}: {}", self.name(var), self.exps.ty(var.exp()))))
    }

    fn values(&mut self, values: &[ExpId]) -> String {
        tuple(values.iter().map(|&value| self.exp(value)))
    }

    fn print(&mut self, texts: &[String], values: &[ExpId]) -> String {
        let values: String = values.iter().map(|&value| format!(", {}", self.exp(value))).collect();
        format!("print({:?}{values})", texts.join("{}"))
    }

    /// The text of `root`. Any abbreviations that it needs are printed now.
    fn exp(&mut self, root: ExpId) -> String {
        for exp in self.exps.reachable([root], |exp| self.known.contains_key(&exp)) {
            let node = self.exps.node(exp);
            let mut text = (self.node(node), matches!(node, Node::Cast(..) | Node::Select(..)));
            text.1 |= matches!(node, Node::Binary(op, ..) if op.symbol().is_some());
            let longest = if self.uses[exp.index()] > 1 { LONGEST_REPEATED } else { LONGEST };
            if text.0.len() > longest && !node.is_leaf() && (exp != root || self.uses[exp.index()] > 1) {
                let name = format!("%{}", self.abbreviations);
                self.abbreviations += 1;
                self.line(format!("{name} = {}", text.0));
                text = (name, false);
            }
            self.known.insert(exp, text);
        }
        self.known[&root].0.clone()
    }

    fn operand(&mut self, exp: ExpId) -> String {
        self.exp(exp);
        self.bracketed(exp)
    }

    fn bracketed(&self, exp: ExpId) -> String {
        let (text, needs_brackets) = &self.known[&exp];
        if *needs_brackets { format!("({text})") } else { text.clone() }
    }

    /// An operation whose operands are known.
    fn node(&mut self, node: Node) -> String {
        let (bare, operand) = (|exp: ExpId| &self.known[&exp].0, |exp| self.bracketed(exp));
        match node {
            // An index steps down by adding a constant that wraps.
            Node::Const(Ty::U64, bits) => (bits as i64).to_string(),
            Node::Const(ty, bits) => eval::show(ty, bits),
            Node::Var(var) => self.name(var),
            Node::Unary(UnOp::Neg, a) => format!("-{}", operand(a)),
            Node::Unary(UnOp::Not, a) => format!("!{}", operand(a)),
            Node::Unary(op, a) => format!("{}({})", word(op), bare(a)),
            Node::Binary(op, a, b) => match op.symbol() {
                Some(symbol) => format!("{} {symbol} {}", operand(a), operand(b)),
                None => format!("{}({}, {})", word(op), bare(a), bare(b)),
            },
            Node::Cast(ty, a) => format!("{} as {ty}", operand(a)),
            Node::Bitcast(ty, a) => format!("bitcast<{ty}>({})", bare(a)),
            Node::Select(c, a, b) => format!("{} ? {} : {}", operand(c), operand(a), operand(b)),
            Node::MulAdd(a, b, c) => format!("mul_add({}, {}, {})", bare(a), bare(b), bare(c)),
            Node::Read { array, field, index, .. } => {
                let field = if field == 0 { String::new() } else { format!(".{field}") };
                format!("{}[{}]{field}", self.arrays[array.0 as usize], bare(index))
            }
            Node::Check { condition, value } => format!("check({}, {})", bare(condition.holds), bare(value)),
        }
    }
}

/// The name of an enum's variant, in lower case.
fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// One thing as it is, or several in brackets.
pub fn tuple(parts: impl IntoIterator<Item: ToString>) -> String {
    let parts: Vec<_> = parts.into_iter().map(|part| part.to_string()).collect();
    if let [only] = parts.as_slice() { only.clone() } else { format!("({})", parts.join(", ")) }
}
