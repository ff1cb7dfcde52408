//! From text to steps.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::{Comparison, JsonPath, JsonPathStep, Operand, split_list};
use crate::{Str, Value, json};

const MAX_BYTES: usize = 4096;
const MAX_NESTING: usize = 8;

/// Longer signs first.
const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

type SyntaxResult<T> = Result<T, &'static str>;

pub(super) fn parse(text: &str) -> SyntaxResult<JsonPath> {
    let text = text.trim();
    let text = text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(text).trim();
    match text.len() {
        0 => Err("it is empty"),
        1..=MAX_BYTES => path(text, 0),
        _ => Err("it is longer than 4096 bytes"),
    }
}

fn path(text: &str, nesting: usize) -> SyntaxResult<JsonPath> {
    if nesting > MAX_NESTING {
        return Err("its brackets are nested too deeply");
    }
    let mut steps = Vec::new();
    let mut rest = text.strip_prefix(['$', '@']).unwrap_or(text);
    let mut name_may_follow = rest.len() == text.len();
    while !rest.is_empty() {
        let had_dot = std::mem::replace(&mut name_may_follow, rest.starts_with('.'));
        if let Some(after) = rest.strip_prefix("..") {
            steps.push(JsonPathStep::Descendants);
            rest = after;
        } else if let Some(after) = rest.strip_prefix(['.', ' ']) {
            rest = after;
        } else if let Some(after) = rest.strip_prefix('[') {
            let (end, _) = outermost(after).find(|(_, letter)| *letter == ']').ok_or("a bracket is not closed")?;
            steps.push(bracket(after[..end].trim(), nesting + 1)?);
            rest = &after[end + 1..];
        } else {
            let (step, after) = name(rest);
            if !had_dot || after.len() == rest.len() {
                return Err("expected a dot or a bracket");
            }
            steps.push(step);
            rest = after;
        }
    }
    Ok(JsonPath(steps))
}

/// A field's name, in which a backslash makes the next character ordinary, and what follows it.
fn name(text: &str) -> (JsonPathStep, &str) {
    let mut name = Str::default();
    let mut letters = text.char_indices();
    let end = loop {
        match letters.next() {
            Some((_, '\\')) => name.extend(letters.next().map(|(_, letter)| letter)),
            Some((at, letter)) if letter.is_whitespace() || ".,[]$@{}".contains(letter) => break at,
            Some((_, letter)) => name.push(letter),
            None => break text.len(),
        }
    };
    (if &text[..end] == "*" { JsonPathStep::Children } else { JsonPathStep::Field(name) }, &text[end..])
}

/// The characters that are in no quotes and in no brackets of their own.
pub(crate) fn outermost(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0usize;
    let mut quote = None;
    let mut escaped = false;
    text.char_indices().filter(move |&(_, letter)| {
        match (letter, quote) {
            _ if std::mem::take(&mut escaped) => {}
            ('\\', _) => escaped = true,
            (_, Some(open)) => quote = quote.filter(|_| letter != open),
            ('"' | '\'', None) => quote = Some(letter),
            ('[' | '(', None) => depth += 1,
            (']' | ')', None) if depth > 0 => depth -= 1,
            _ => return depth == 0,
        }
        false
    })
}

fn bracket(inner: &str, nesting: usize) -> SyntaxResult<JsonPathStep> {
    if let Some(test) = inner.strip_prefix("?(") {
        return filter(test.strip_suffix(')').ok_or("a filter is not closed")?, nesting);
    }
    let choices = split_list(inner).map(|choice| {
        // Even in quotes a dot leads to a field below, unless it is escaped.
        match unquote(choice) {
            Some(key) => path(key, nesting),
            None => Ok(JsonPath(vec![positions(choice)?])),
        }
    });
    choices.collect::<SyntaxResult<_>>().map(JsonPathStep::Union)
}

fn unquote(text: &str) -> Option<&str> {
    ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

fn positions(text: &str) -> SyntaxResult<JsonPathStep> {
    const WRONG: &str = "expected an index, a slice, a quoted name or a filter";
    let number = |text: &str| (!text.is_empty()).then(|| text.parse::<i64>().or(Err(WRONG))).transpose();
    let slice = |start, end, stride| {
        let stride = usize::try_from(number(stride)?.unwrap_or(1)).ok().filter(|stride| *stride > 0);
        Ok(JsonPathStep::Slice {
            start: number(start)?,
            end: number(end)?,
            stride: stride.ok_or("a step must be above 0")?,
        })
    };
    match text.split(':').collect::<Vec<_>>()[..] {
        ["*"] => slice("", "", ""),
        [index] => Ok(JsonPathStep::Index(number(index)?.unwrap_or(0))),
        [start, end] => slice(start, end, ""),
        [start, end, stride] => slice(start, end, stride),
        _ => Err(WRONG),
    }
}

fn filter(text: &str, nesting: usize) -> SyntaxResult<JsonPathStep> {
    let Some((at, _)) = outermost(text).find(|(_, letter)| "=!<>".contains(*letter)) else {
        return Ok(JsonPathStep::Filter(operand(text, nesting)?, None));
    };
    let found = COMPARISONS.iter().find_map(|(sign, wanted)| Some((*wanted, text[at..].strip_prefix(sign)?)));
    let (wanted, right) = found.ok_or("a filter compares with ==, !=, <, <=, > or >=")?;
    Ok(JsonPathStep::Filter(operand(&text[..at], nesting)?, Some((wanted, operand(right, nesting)?))))
}

fn operand(text: &str, nesting: usize) -> SyntaxResult<Operand> {
    let text = text.trim();
    if text.starts_with(['@', '$', '.']) {
        return path(text, nesting).map(Operand::Path);
    }
    let literal = json::parse(text.as_bytes()).ok().map(|parsed| parsed.value);
    let literal = literal.or_else(|| unquote(text).map(|text| Value::from(text.replace("\\'", "'"))));
    literal.map(Operand::Literal).ok_or("expected @, a quoted text, a number or a boolean")
}
