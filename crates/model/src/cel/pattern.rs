//! Regular expressions in the syntax of RE2.

use std::fmt::Write;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

use super::budget::Meter;
use super::error::{EvalError, Outcome};
use crate::effort;

const MAX_SOURCE_BYTES: usize = 64 * 1024;
/// The sizes that a compiled expression may have, each with what it costs to try.
const SIZES: [(usize, u64); 2] = [(64 * 1024, 200), (4 * 1024 * 1024, 50_000)];
const MAX_REPETITIONS: u32 = 1000;
/// Merely reading a Unicode class, or folding the case of a class, can take a millisecond.
const MAX_SLOW_CLASSES: usize = 256;
const SLOW_CLASS_COST: u64 = 5000;
const STEPS_PER_COST: usize = 20;
const TOO_LARGE: &str = "the regular expression is too large";

/// A regular expression that is compiled when it is first used: most of those in a definition never are.
#[derive(Debug)]
pub struct Pattern {
    source: Box<str>,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// Checks the syntax, and says what is wrong with it.
    pub fn new(source: &str) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES || slow_classes(source) > MAX_SLOW_CLASSES {
            return Err(TOO_LARGE.to_owned());
        }
        effort::spend(Self::cost(source) as usize * STEPS_PER_COST);
        match RegexBuilder::new(&translate(source)?).size_limit(0).build() {
            Err(regex::Error::Syntax(report)) => {
                let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Err(format!("error parsing regexp: {cause}"))
            }
            _ => Ok(Self { source: source.into(), compiled: OnceLock::new() }),
        }
    }

    /// What it costs to read an expression that comes up at run time.
    pub(super) fn cost(source: &str) -> u64 {
        20 + source.len() as u64 + SLOW_CLASS_COST * slow_classes(source) as u64
    }

    /// The expression as it was written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it matches anywhere in `text`. One that is too large to compile matches nothing.
    pub fn is_match(&self, text: &str) -> bool {
        effort::spend(text.len());
        self.compile(&mut 0).is_some_and(|regex| regex.is_match(text))
    }

    pub(super) fn regex(&self, meter: &mut Meter) -> Outcome<&Regex> {
        let mut cost = 0;
        let regex = self.compile(&mut cost);
        meter.spend(cost)?;
        regex.ok_or_else(|| EvalError::new(TOO_LARGE))
    }

    fn compile(&self, cost: &mut u64) -> Option<&Regex> {
        let compile = || {
            let source = translate(&self.source).ok()?;
            SIZES.iter().find_map(|(size, price)| {
                *cost += price + source.len() as u64;
                effort::spend((*price as usize + source.len()) * STEPS_PER_COST);
                RegexBuilder::new(&source).size_limit(*size).build().ok()
            })
        };
        self.compiled.get_or_init(compile).as_ref()
    }
}

fn slow_classes(source: &str) -> usize {
    let folds = source.split("(?").skip(1).any(|flags| flags.trim_start_matches(['m', 's', 'U']).starts_with('i'));
    source.matches("\\p").count() + source.matches("\\P").count() + if folds { source.matches('[').count() } else { 0 }
}

/// Respells what the `regex` crate reads differently: RE2's classes are ASCII, its brackets do not nest or combine, and
/// a brace that starts no repetition is itself.
fn translate(source: &str) -> Result<String, &'static str> {
    let (mut out, mut rest, mut in_class) = (String::with_capacity(source.len()), source, false);
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match character {
            '\\' => length += translate_escape(&rest[1..], &mut out),
            '[' if !in_class => {
                in_class = true;
                length += usize::from(rest[1..].starts_with('^'));
                out.push_str(&rest[..length]);
                if rest[length..].starts_with(']') {
                    out.push_str("\\]");
                    length += 1;
                }
            }
            '[' if let Some(name) = enclosed(rest, "[:", ":]", |byte| byte.is_ascii_lowercase() || byte == b'^') => {
                length = name.len();
                out.push_str(name);
            }
            ']' if in_class => {
                in_class = false;
                out.push(']');
            }
            '[' | '&' | '~' if in_class => push_literal(character, &mut out),
            '-' if in_class && (out.ends_with(['-', '[']) || out.ends_with(":]")) => push_literal('-', &mut out),
            '{' => match enclosed(rest, "{", "}", |byte| byte.is_ascii_digit() || byte == b',') {
                Some(counts) if !in_class && counts.as_bytes()[1].is_ascii_digit() => {
                    if counts.split(['{', ',', '}']).flat_map(str::parse::<u32>).any(|count| count > MAX_REPETITIONS) {
                        return Err("error parsing regexp: invalid repeat count");
                    }
                    out.push('{');
                }
                _ => push_literal('{', &mut out),
            },
            _ => out.push(character),
        }
        rest = &rest[length..];
    }
    Ok(out)
}

/// The start of `text`, if that is `open`, some allowed bytes and `close`.
fn enclosed<'a>(text: &'a str, open: &str, close: &str, allowed: fn(u8) -> bool) -> Option<&'a str> {
    let end = open.len() + text.strip_prefix(open)?.bytes().take_while(|byte| allowed(*byte)).count();
    text[end..].starts_with(close).then(|| &text[..end + close.len()])
}

/// Translates what follows a backslash, and returns its length.
fn translate_escape(text: &str, out: &mut String) -> usize {
    let Some(letter) = text.chars().next() else {
        out.push('\\');
        return 0;
    };
    let octal = text.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
    match letter {
        'd' => out.push_str("[[:digit:]]"),
        'D' => out.push_str("[[:^digit:]]"),
        'w' => out.push_str("[[:word:]]"),
        'W' => out.push_str("[[:^word:]]"),
        's' => out.push_str(r"[\t\n\f\r[:blank:]]"),
        'S' => out.push_str(r"[^\t\n\f\r[:blank:]]"),
        'b' => out.push_str(r"(?-u:\b)"),
        'B' => out.push_str(r"(?-u:\B)"),
        'Q' => {
            let quoted = text[1..].split("\\E").next().unwrap_or_default();
            out.push_str(&regex::escape(quoted));
            return text.len().min(quoted.len() + 3);
        }
        'p' | 'P' | 'x' if let Some(braced) = enclosed(&text[1..], "{", "}", |byte| byte != b'}' && byte != b'{') => {
            let negated = braced.strip_prefix("{^").filter(|_| letter != 'x');
            let letter = if negated.is_some() { char::from(letter as u8 ^ b' ') } else { letter };
            let _ = write!(out, "\\{letter}{{{}", negated.unwrap_or(&braced[1..]));
            return 1 + braced.len();
        }
        _ if letter == '0' || octal > 1 => {
            push_literal(u32::from_str_radix(&text[..octal], 8).ok().and_then(char::from_u32).unwrap_or('\0'), out);
            return octal;
        }
        _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => push_literal(letter, out),
        _ => out.extend(['\\', letter]),
    }
    letter.len_utf8()
}

fn push_literal(character: char, out: &mut String) {
    let _ = write!(out, "\\x{{{:x}}}", u32::from(character));
}
