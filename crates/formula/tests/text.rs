//! What text means, what is refused, and how it prints.

use obsidian_formula::Formula;

#[track_caller]
fn parse(text: &str) -> Formula {
    Formula::parse(text).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

#[test]
fn text_as_people_type_it() {
    for (typed, meant) in [
        ("x**2", "x^2"),
        ("2·x × y ⋅ z ÷ 4", "2*x*y*z/4"),
        ("−x – y", "-x - y"),
        ("1e-3 + .5x + 2.y + 1E+2z + 1e−7 w", "0.001 + 0.5*x + 2*y + 100*z + 1e-7*w"),
        ("2*-x - -y + +z", "2*-x - -y + z"),
        ("SIN(x) + Ln(X)", "sin(x) + log(X)"),
        ("\u{FEFF} x\u{A0}+\u{2009}\ty\u{200B}\r\n + z;\r\n", "x + y + z"),
        ("（x＋1）＊[y - 1]", "(x + 1)*(y - 1)"),
        ("x² + y⁻¹ + √z + 2πr", "x^2 + y^-1 + sqrt(z) + 2*pi*r"),
        ("2x + 2 x^y + a/2b + (a)(b)", "2*x + 2*x^y + a/(2*b) + a*b"),
        ("x^2y + x^2 y", "x^2*y + x^2*y"),
        ("sin 2x cos x^2 / 3", "sin(2*x)*cos(x^2)/3"),
        ("a^b^c + (a^b)^c + (-a)^2 + (a - (b - c))", "a^b^c + (a^b)^c + (-a)^2 + (a - (b - c))"),
        ("e^x + 2e + θ₁ + x_2", "exp(x) + 2*e + θ₁ + x_2"),
        ("(1 + 2) x + 1/3", "3*x + 1/3"),
        ("2(a, b) + sin((c, d))", "(2*a + sin(c), 2*b + sin(d))"),
        ("def f(x, y) := x^2 + y; def g(y) := f(y, a); g(x) + f(y, x)", "x^2 + a + (y^2 + x)"),
        ("def f(x) = (x\n + 1)\r\n-f((a, b))", "(-(a + 1), -(b + 1))"),
        ("DEF F(X) := X + 1; F(x)", "x + 1"),
        ("def v(t) := 2t; def T(t) := t; V - v(x) + V T(y)", "V - 2*x + V*y"),
        ("sin -x + √-y + log₂ z + log₁₀(w)", "sin(-x) + sqrt(-y) + log2(z) + log10(w)"),
        ("def slope(t) := diff(t^3, t); slope(2y)", "3*(2*y)^2"),
        ("diff(x^2 y + cos(3x), (x, y))", "(y*(2*x) - 3*sin(3*x), x^2)"),
    ] {
        assert_eq!(parse(typed).to_string(), meant, "{typed:?}");
    }
}

#[test]
fn an_error_points_at_its_column() {
    for (text, column, cause) in [
        ("", 1, "found the end"),
        ("x + ", 4, "found the end"),
        ("θ·θ + * 2", 7, "found `*`"),
        ("sin(x", 6, "`)`"),
        ("(x]", 3, "`)`"),
        ("x)", 2, "an operator"),
        ("1,5 x", 2, "decimals take a point"),
        ("1 000", 3, "a number is a factor"),
        ("1.2.3", 4, "found `.3`"),
        ("y = x", 3, "right side"),
        ("x\ny", 1, "line 2"),
        ("1e999", 1, "too large"),
        ("1 + min(x)", 5, "takes 2 arguments, not 1"),
        ("def f(x) := x; f(1, 2)", 16, "takes 1 argument, not 2"),
        ("def f(x, x) := x; 1", 10, "already has a meaning"),
        ("def sin(x) := x; 1", 5, "already has a meaning"),
        ("def f(x) := x", 14, "and then a formula"),
        ("sin^2(x)", 4, "`sin(x)^2`"),
        ("sin⁻¹(x)", 4, "`asin`"),
        ("Exp + x", 1, "needs an argument"),
        ("def f(t) := t; f - 1", 16, "needs an argument"),
        ("x + log-1", 5, "needs an argument"),
        ("def f(t) := f(t); f(x)", 5, "used before"),
        ("def g(t) := h(t); def h(t) := t; g(x)", 23, "used before"),
        ("1_000", 2, "no separators"),
        ("eˣ", 2, "with `^`"),
        ("(1, 2) + (1, 2, 3)", 8, "tuples of 2 and 3"),
        ("((1, 2), 3)", 1, "cannot hold a tuple"),
        ("diff(x, 2x)", 1, "name of a variable"),
        ("x\u{1b}[2J", 2, "\\u{1b}"),
    ] {
        let error = Formula::parse(text).expect_err(text);
        assert!(error.column() == column && error.to_string().contains(cause), "{text:?}: {error}");
        assert!(!error.to_string().contains('\u{1b}'));
    }
    let shown = Formula::parse("2 × $").unwrap_err().to_string();
    assert_eq!(shown, "column 5: expected a number, a name or `(`, but found `$`\n  2 × $\n      ^");
}

#[test]
fn text_past_a_limit_is_refused() {
    let nested = |open: &str, depth| format!("{}x{}", open.repeat(depth), ")".repeat(depth));
    parse(&nested("(", Formula::MAX_NESTING));
    let doubling: String = (1..60).map(|k| format!("def f{k}(x) := f{0}(f{0}(x));", k - 1)).collect();
    for (text, cause) in [
        (nested("(", 30_000), "nest 64 deep"),
        (nested("sin(", 65), "nest 64 deep"),
        ("x^".repeat(30_000), "nest 64 deep"),
        ("sin ".repeat(10_000), "nest 64 deep"),
        ("é".repeat(40_000), "65536 bytes"),
        ("x+".repeat(30_000) + "x", "too large"),
        (format!("def f0(x) := x*x + 1; {doubling} f59(y)"), "too large"),
        (format!("({}x){}", "x,".repeat(9000), "*1".repeat(9000)), "too large"),
        (format!("{}tan(x){}", "diff(".repeat(60), ", x)".repeat(60)), "too large"),
    ] {
        let error = Formula::parse(&text).expect_err(cause).to_string();
        assert!(error.contains(cause) && error.len() < 500, "{error}");
    }
    // Long but flat text needs no stack.
    let long = parse(&format!("{}x{}", "-".repeat(20_000), "+x".repeat(8000)));
    assert_eq!(parse(&long.to_string()).eval([("x", 1.0)]), Ok(8001.0));
    assert_eq!(long.diff("x").unwrap().to_string(), "8001");
}

#[test]
fn every_derivative_agrees_with_a_difference_quotient() {
    let unary = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp exp2 log log2 log10 sqrt abs floor ceil round trunc fract";
    let calls = unary.split(' ').map(|name| format!("{name}(x y)"));
    let binary =
        ["min", "max", "atan2", "pow", "step_at"].map(|name| format!("{name}(x^2, y x) + 3{name}(y, x)"));
    let others =
        ["acosh(1 + x y)", "x/y - y/x", "(x - 5)^3 - -x", "abs(x - y)", "2^x x^x", "7"].map(String::from);
    for text in calls.chain(binary).chain(others) {
        let (formula, (x, y, h)) = (parse(&text), (0.3, 0.7, 1e-6));
        let at = |formula: &Formula, x| formula.eval([("x", x), ("y", y)]).unwrap();
        let (found, expected) =
            (at(&formula.diff("x").unwrap(), x), (at(&formula, x + h) - at(&formula, x - h)) / (2.0 * h));
        assert!((found - expected).abs() < 1e-6, "{text}: {found} is not {expected}");
    }
}

#[test]
fn a_derivative_follows_the_operand_that_is_not_nan() {
    for text in ["max(x, y)", "max(y, x)", "min(x, y)", "min(y, x)"] {
        assert_eq!(parse(text).diff("x").unwrap().eval([("x", 2.0), ("y", f64::NAN)]), Ok(1.0), "{text}");
    }
}

#[test]
fn values_are_given_by_name() {
    let formula = parse("(b/a, e^0 + a)");
    assert_eq!(formula.variables(), ["a", "b"]);
    assert_eq!(formula.eval_tuple([("b", 1.0), ("unused", 9.0), ("a", 4.0)]), Ok([0.25, 5.0]));
    let first = formula.with("a", -0.5).unwrap().fields().remove(0);
    assert_eq!((first.to_string(), first.eval([("b", 1.0)])), ("b/-0.5".into(), Ok(-2.0)));
    for (result, cause) in [
        (formula.eval([("a", 1.0), ("b", 1.0)]), "has 2 fields"),
        (first.eval([("b ", 1.0)]), "not the name of a variable"),
        (first.eval([("B", 1.0)]), "`b` has no value"),
        (first.eval([("b", 1.0), ("b", 2.0)]), "given twice"),
        (first.eval([("b", 1.0), ("e", 2.0)]), "`e` is built in"),
    ] {
        assert!(result.unwrap_err().to_string().contains(cause), "{cause}");
    }
}
