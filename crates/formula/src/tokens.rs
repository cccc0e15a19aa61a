//! The words of a formula, in each of the ways that people type them.

use winnow::ascii::{digit0, digit1};
use winnow::combinator::{alt, not, opt};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{any, one_of, take_while};

const RAISED_DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
const MINUSES: [char; 6] = ['-', '−', '–', '‐', '‑', '﹣'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'t> {
    Number(f64),
    /// An exponent such as `⁻¹`.
    Raised(f64),
    Name(&'t str),
    /// An operator or a bracket in its ASCII form, or any other character as it is.
    Symbol(char),
    End,
}

/// Beside Unicode's white space, the invisible characters that come along with pasted text.
pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200B}'..='\u{200F}' | '\u{2060}'..='\u{2062}' | '\u{AD}' | '\u{FEFF}')
}

pub(crate) fn is_raised_letter(c: char) -> bool {
    matches!(c, 'ʰ'..='ʸ' | 'ˠ'..='ˤ' | 'ᴬ'..='ᵡ' | 'ᶛ'..='ᶿ' | 'ⁱ' | 'ⁿ')
}

pub(crate) fn spaces<'t>(text: &mut &'t str) -> Result<&'t str, EmptyError> {
    take_while(0.., is_space).parse_next(text)
}

/// It fails only at the end of the text.
pub(crate) fn token<'t>(text: &mut &'t str) -> Result<Token<'t>, EmptyError> {
    alt((
        number.map(Token::Number),
        raised.map(Token::Raised),
        name.map(Token::Name),
        symbol.map(Token::Symbol),
    ))
    .parse_next(text)
}

fn number(text: &mut &str) -> Result<f64, EmptyError> {
    let digits = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let exponent = (one_of(['e', 'E']), opt(alt((one_of(MINUSES), '+'))), digit1);
    (digits, opt(exponent))
        .take()
        .verify_map(|number: &str| number.replace(MINUSES, "-").parse().ok())
        .parse_next(text)
}

fn raised(text: &mut &str) -> Result<f64, EmptyError> {
    let (minus, digits) = (opt('⁻'), take_while(1.., RAISED_DIGITS)).parse_next(text)?;
    let digits = digits.chars().filter_map(|c| RAISED_DIGITS.iter().position(|&digit| digit == c));
    let value = digits.fold(0.0, |value, digit| value * 10.0 + digit as f64);
    Ok(if minus.is_some() { -value } else { value })
}

fn name<'t>(text: &mut &'t str) -> Result<&'t str, EmptyError> {
    let is_letter = |c: char| (c.is_alphabetic() && c != 'π' && !is_raised_letter(c)) || c == '_';
    let is_part = |c: char| is_letter(c) || matches!(c, '0'..='9' | '₀'..='₉' | '\u{300}'..='\u{36F}');
    // The rest of `1_000` is no name.
    alt(("√", "π", (not(('_', digit1)), one_of(is_letter), take_while(0.., is_part)).take())).parse_next(text)
}

fn symbol(text: &mut &str) -> Result<char, EmptyError> {
    let ascii = |c| match c {
        '·' | '⋅' | '×' | '∗' | '∙' | '•' => '*',
        '÷' | '∕' | '⁄' => '/',
        _ if MINUSES.contains(&c) => '-',
        // The full-width forms of an East Asian keyboard.
        '！'..='／' | '：'..='＠' | '［'..='＾' => char::from_u32(c as u32 - 0xFEE0).unwrap_or(c),
        _ => c,
    };
    alt(("**".value('^'), ":=".value('='), any.map(ascii))).parse_next(text)
}
