//! Source text to a syntax tree, within limits that keep every later recursion shallow.

use ::cel::IdedExpr;
use ::cel::parser::{ParseErrors, PrattParser};

use super::CompileError;

const MAX_SOURCE_CHARACTERS: usize = 100_000;
/// How many operators, selections and calls may be applied on top of each other.
const MAX_HEIGHT: usize = 250;
/// What a pair of brackets adds to the height: a macro's body lies that much deeper than its call.
const BRACKET_HEIGHT: usize = 4;

pub(super) fn parse(source: &str) -> Result<IdedExpr, CompileError> {
    if source.chars().count() > MAX_SOURCE_CHARACTERS {
        return Err(CompileError::at(source, 0, format_args!("has more than {MAX_SOURCE_CHARACTERS} characters")));
    }
    survey(source.as_bytes()).map_err(|(offset, message)| CompileError::at(source, offset, message))?;
    run_parser(source).map_err(|failure| {
        let first = failure.errors.iter().find(|error| error.pos.0 > 0).or(failure.errors.first());
        let ((line, column), message) = first.map_or(((1, 1), ""), |error| (error.pos, &error.msg));
        let message = message.trim_start_matches("Syntax error: ");
        let is_past_grammar =
            ["argument", "variable", "reserved identifier", "invalid "].iter().any(|words| message.contains(words));
        let prefix = if is_past_grammar { "" } else { "Syntax error: " };
        let offset = offset_at(source, line.max(1).unsigned_abs(), column.max(1).unsigned_abs());
        CompileError::at(source, offset, format_args!("{prefix}{message}"))
    })
}

/// Lines and columns count from 1.
fn offset_at(source: &str, line: usize, column: usize) -> usize {
    let start: usize = source.split_inclusive('\n').take(line - 1).map(str::len).sum();
    source[start..].char_indices().nth(column - 1).map_or(source.len(), |(offset, _)| start + offset)
}

/// Replaces the id of each node with the offset at which it starts. The parser hands out positions only along with an
/// error, so it is given one.
pub(super) fn locate<T>(source: &str, nodes: Vec<(u64, T)>) -> Vec<(usize, T)> {
    let errors = run_parser(&format!("{source}\n)")).err().map(|failure| failure.errors).unwrap_or_default();
    let offset_of = |id: u64| {
        let span = errors.iter().find_map(|error| error.source_info.as_ref()?.offset_for(id));
        span.map_or(0, |(start, _)| past_name(source, start as usize))
    };
    nodes.into_iter().map(|(id, about)| (offset_of(id), about)).collect()
}

/// Kubernetes points at the bracket of `f(x)` and of `T{}`, not at the name.
fn past_name(source: &str, start: usize) -> usize {
    let text = source.get(start..).unwrap_or_default();
    // Nor does it point at the dot of `.name`. That of `a.name` follows an operand.
    let is_end_of_operand = |letter: char| letter.is_ascii_alphanumeric() || "_)]}'\"".contains(letter);
    if let Some(name) = text.strip_prefix('.').filter(|name| name.starts_with(char::is_alphabetic))
        && !source[..start].trim_end().ends_with(is_end_of_operand)
    {
        return past_name(source, source.len() - name.len());
    }
    let after = text.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_');
    let is_name = !["", "in"].contains(&&text[..text.len() - after.len()]);
    if is_name && after.trim_start().starts_with(['(', '{']) { source.len() - after.trim_start().len() } else { start }
}

fn run_parser(source: &str) -> Result<IdedExpr, ParseErrors> {
    let parser = PrattParser::new().enable_optional_syntax(true).enable_variadic_operator_asts(true);
    parser.error_recovery_limit(0).parse(source)
}

/// What has been seen between one pair of brackets.
#[derive(Default)]
struct BracketGroup {
    /// The height of the tallest finished operand of `,`, `&&` or `||`.
    tallest: usize,
    conditionals: usize,
    /// The operators of the present operand, and the height of the tallest group in it.
    operators: usize,
    inner: usize,
}

impl BracketGroup {
    fn height(&self) -> usize {
        self.tallest.max(self.operators + self.inner + self.conditionals)
    }
}

/// Bounds the height of the tree before there is one: the parser limits brackets but not chains such as `a + b + …`,
/// and it copies and drops its trees by recursion.
fn survey(source: &[u8]) -> Result<(), (usize, &'static str)> {
    let mut group = BracketGroup::default();
    let mut outer = Vec::new();
    let mut at = 0;
    while let Some(byte) = source.get(at) {
        let rest = &source[at..];
        let mut length = 1;
        match byte {
            b'(' | b'[' | b'{' => {
                group.operators += usize::from(*byte == b'[');
                outer.push(std::mem::take(&mut group));
            }
            b')' | b']' | b'}' => {
                let height = group.height() + BRACKET_HEIGHT;
                group = outer.pop().ok_or((at, "Syntax error: this bracket closes nothing"))?;
                group.inner = group.inner.max(height);
            }
            b',' => group = BracketGroup { tallest: group.height(), ..BracketGroup::default() },
            b'&' | b'|' => {
                group = BracketGroup {
                    tallest: group.height(),
                    conditionals: group.conditionals,
                    ..BracketGroup::default()
                }
            }
            b'/' if rest.starts_with(b"//") => length = rest.iter().take_while(|byte| **byte != b'\n').count(),
            b'?' if !source[..at].ends_with(b".") => group.conditionals += 1,
            b'=' | b'!' | b'<' | b'>' | b'.' | b'+' | b'-' | b'*' | b'/' | b'%' => group.operators += 1,
            b'`' => return Err((at, "unsupported syntax: '`'")),
            b'"' | b'\'' => length = quoted_length(rest, false),
            _ if is_word(byte) => {
                length = rest.iter().take_while(|byte| is_word(byte)).count();
                let (word, after) = rest.split_at(length);
                group.operators += usize::from(word == b"in");
                let is_raw = ["r", "br", "rb"].iter().any(|prefix| word.eq_ignore_ascii_case(prefix.as_bytes()));
                if is_raw && matches!(after.first(), Some(b'"' | b'\'')) {
                    length += quoted_length(after, true);
                }
            }
            _ => {}
        }
        if group.height() + outer.len() * BRACKET_HEIGHT > MAX_HEIGHT {
            return Err((at, "the expression is nested too deeply"));
        }
        at += length;
    }
    if outer.is_empty() { Ok(()) } else { Err((source.len(), "Syntax error: a bracket is not closed")) }
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The length of the string literal that `text` starts with.
fn quoted_length(text: &[u8], is_raw: bool) -> usize {
    let quote = &text[..if text.starts_with(&[text[0]; 3]) { 3 } else { 1 }];
    let mut at = quote.len();
    while at < text.len() && !text[at..].starts_with(quote) {
        at += if text[at] == b'\\' && !is_raw { 2 } else { 1 };
    }
    at + quote.len()
}
