//! Seeded random text. `FUZZ_ROUNDS` sets how much.

use obsidian_formula::Formula;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

const WORDS: &str = "x y f 0 1 2 .5 1e-3 1e308 7. e pi π + - − * ** · / ^ ² ⁻¹ √ ( ( ) ) [ ] , ; := = def diff sin \
    LOG min step_at \n \r \t \u{A0} \u{200B} \u{FEFF} \0 \u{301} ₁ é 字 🙂 \" \\ . E _ （";
const VALUES: [(&str, f64); 2] = [("x", 0.75), ("y", -1.5)];

fn seeds() -> impl Iterator<Item = ChaCha8Rng> {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(20_000, |rounds| rounds.parse().unwrap());
    (0..rounds).map(ChaCha8Rng::seed_from_u64)
}

fn word(rng: &mut impl Rng) -> &'static str {
    WORDS.split(' ').choose(rng).unwrap()
}

/// A formula in many spellings, and its value by plain Rust.
fn formula(rng: &mut impl Rng, depth: u32) -> (String, f64) {
    if depth == 0 || rng.random_ratio(1, 5) {
        let (text, value) =
            *[VALUES[0], VALUES[1], ("2", 2.0), (".5", 0.5), ("1", 1.0), ("3e0", 3.0)].choose(rng).unwrap();
        return (text.into(), value);
    }
    let ((a, u), (b, v)) = (formula(rng, depth - 1), formula(rng, depth - 1));
    let (times, minus) = (["*", " · ", "×", "", " "].choose(rng).unwrap(), ["-", " − "].choose(rng).unwrap());
    match rng.random_range(0..9) {
        0 => (format!("{a} + ({b})"), u + v),
        1 => (format!("{a}{minus}({b})"), u - v),
        2 => (format!("({a}){times}[{b}]"), u * v),
        3 => (format!("({a})/{minus}({b})"), u / -v),
        4 => (format!("{minus}({a}){}", ["^2", " ** 2", "²"].choose(rng).unwrap()), -(u * u)),
        5 => (format!("SIN({a})"), u.sin()),
        6 => (format!("f({a}, {b})"), v - u * 2.0),
        7 => (format!("max({a},\n{b})"), u.max(v)),
        _ => (format!("abs({a})^0.5"), u.abs().powf(0.5)),
    }
}

/// Whatever the text, there is no panic; an error lies within it, and a formula prints back.
fn check(text: &str) -> Option<Formula> {
    let parsed = Formula::parse(text).inspect_err(|error| {
        let line = text.split('\n').nth(error.line() - 1).unwrap();
        assert!(error.column() <= line.chars().count() + 1, "{text:?}: {error}");
    });
    let (formula, printed) = parsed.ok().map(|formula| (formula.clone(), formula.to_string()))?;
    let again =
        Formula::parse(&printed).unwrap_or_else(|error| panic!("{text:?} prints as {printed:?}: {error}"));
    assert_eq!(again.to_string(), printed, "{text:?}");
    assert_eq!(
        format!("{:?}", again.eval(VALUES).ok()),
        format!("{:?}", formula.eval(VALUES).ok()),
        "{text:?}"
    );
    assert_eq!(formula.diff("x").unwrap().fields().len(), formula.fields().len());
    Some(formula)
}

#[test]
fn a_formula_means_what_rust_computes() {
    for mut rng in seeds().step_by(4) {
        let (text, expected) = formula(&mut rng, 4);
        let found = check(&format!("def f(y, x) := x - y*2\n{text}")).expect(&text).eval(VALUES).unwrap();
        let is_close = (found - expected).abs() <= 1e-9 * expected.abs();
        assert!(
            found == expected || is_close || (found.is_nan() && expected.is_nan()),
            "{text}: {found} is not {expected}"
        );
    }
}

#[test]
fn damaged_formulas_and_word_salad_are_read_or_refused() {
    let mut verdicts = [0; 2];
    for mut rng in seeds() {
        let text = if rng.random() {
            format!("def f(a, b) := a b; {}", formula(&mut rng, 3).0)
        } else {
            String::new()
        };
        let mut pieces: Vec<_> = text.chars().map(String::from).collect();
        for _ in 0..rng.random_range(1..6) {
            let start = rng.random_range(0..=pieces.len());
            let end = pieces.len().min(start + rng.random_range(0..2));
            let new = if rng.random_ratio(1, 20) { rng.random::<char>().into() } else { word(&mut rng).into() };
            pieces.splice(start..end, [new]);
        }
        verdicts[usize::from(check(&pieces.concat()).is_some())] += 1;
    }
    assert!(verdicts[0] > verdicts[1] && verdicts[1] * 20 > verdicts[0], "{verdicts:?}");
}
