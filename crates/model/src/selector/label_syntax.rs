//! The text form of label selectors: `env=prod,tier in (web,api),!canary`.

use super::{Operator, Requirement, SelectorError, within_limit};
use crate::Str;

/// What ends a word, besides a space.
const SIGNS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];

pub(super) fn parse(text: &str) -> Result<Vec<Requirement>, SelectorError> {
    let mut rest = Rest(text);
    let mut requirements = Vec::new();
    while !(requirements.is_empty() && rest.is_done()) {
        if rest.peek().is_empty() || rest.peek() != "!" && rest.peek().starts_with(SIGNS) {
            let first = requirements.is_empty();
            return Err(rest.unexpected(if first {
                "!, identifier, or 'end of string'"
            } else {
                "identifier after ','"
            }));
        }
        let unreadable = |error| SelectorError(format!("unable to parse requirement: {error}"));
        requirements.push(rest.requirement().map_err(unreadable)?);
        within_limit(requirements.len())?;
        if rest.is_done() {
            break;
        }
        rest.expect(",", "',' or 'end of string'")?;
    }
    Ok(requirements)
}

/// What is still to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn requirement(&mut self) -> Result<Requirement, SelectorError> {
        let negated = self.eat("!");
        let key = self.word();
        if key.is_empty() {
            return Err(self.unexpected("identifier"));
        }
        if negated || self.is_done() || self.0.starts_with(',') {
            return Requirement::new(key, if negated { Operator::DoesNotExist } else { Operator::Exists }, Vec::new());
        }
        let signs = [
            ("==", Operator::Equals),
            ("=", Operator::Equals),
            ("!=", Operator::NotEquals),
            (">", Operator::GreaterThan),
            ("<", Operator::LessThan),
        ];
        if let Some((_, operator)) = signs.into_iter().find(|(sign, _)| self.eat(sign)) {
            if self.peek() != "," && self.peek().starts_with(SIGNS) {
                return Err(self.unexpected("identifier"));
            }
            return Requirement::new(key, operator, vec![self.word().into()]);
        }
        let before = Rest(self.0);
        match self.word() {
            "in" => Requirement::new(key, Operator::In, self.set()?),
            "notin" => Requirement::new(key, Operator::NotIn, self.set()?),
            _ => Err(before.unexpected("in, notin, =, ==, !=, gt, lt")),
        }
    }

    fn set(&mut self) -> Result<Vec<Str>, SelectorError> {
        if !self.eat("(") {
            return Err(SelectorError(format!("found '{}' expected: '('", self.peek())));
        }
        let mut values = vec![self.word().into()];
        while self.eat(",") {
            values.push(self.word().into());
        }
        let wanted = match values.as_slice() {
            [only] if Str::is_empty(only) => "',', ')' or identifier",
            [.., last] if Str::is_empty(last) => "',', or identifier",
            _ => "',' or ')'",
        };
        self.expect(")", wanted)?;
        Ok(values)
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_ascii_start();
        let end = text.find(|c: char| c.is_ascii_whitespace() || SIGNS.contains(&c)).unwrap_or(text.len());
        self.0 = &text[end..];
        &text[..end]
    }

    fn eat(&mut self, sign: &str) -> bool {
        self.0.trim_ascii_start().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, sign: &str, wanted: &str) -> Result<(), SelectorError> {
        if self.eat(sign) { Ok(()) } else { Err(self.unexpected(wanted)) }
    }

    /// The next word or sign.
    fn peek(&self) -> &'a str {
        let text = self.0.trim_ascii_start();
        match Rest(text).word() {
            "" if text.starts_with("==") || text.starts_with("!=") => &text[..2],
            "" => text.get(..1).unwrap_or_default(),
            word => word,
        }
    }

    fn is_done(&mut self) -> bool {
        self.0 = self.0.trim_ascii_start();
        self.0.is_empty()
    }

    fn unexpected(&self, wanted: &str) -> SelectorError {
        SelectorError(format!("found '{}', expected: {wanted}", self.peek()))
    }
}
