//! The text form of label selectors: `env=prod,tier in (web,api),!canary`.

use super::{Operator, Requirement, SelectorError, within_limit};
use crate::Str;

pub(super) fn parse(text: &str) -> Result<Vec<Requirement>, SelectorError> {
    let mut rest = Rest(text);
    let mut requirements = Vec::new();
    while !(requirements.is_empty() && rest.is_done()) {
        requirements.push(rest.requirement()?);
        within_limit(requirements.len())?;
        if rest.is_done() {
            break;
        }
        rest.expect(",")?;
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
            return Err(self.unexpected("a label's key"));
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
            return Requirement::new(key, operator, vec![self.word().into()]);
        }
        let before = Rest(self.0);
        match self.word() {
            "in" => Requirement::new(key, Operator::In, self.set()?),
            "notin" => Requirement::new(key, Operator::NotIn, self.set()?),
            _ => Err(before.unexpected("one of =, ==, !=, in, notin, > and <")),
        }
    }

    fn set(&mut self) -> Result<Vec<Str>, SelectorError> {
        self.expect("(")?;
        let mut values = vec![self.word().into()];
        while self.eat(",") {
            values.push(self.word().into());
        }
        self.expect(")")?;
        Ok(values)
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_ascii_start();
        let end = text.find(|c: char| c.is_ascii_whitespace() || "=!(),<>".contains(c)).unwrap_or(text.len());
        self.0 = &text[end..];
        &text[..end]
    }

    fn eat(&mut self, sign: &str) -> bool {
        self.0.trim_ascii_start().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, sign: &str) -> Result<(), SelectorError> {
        if self.eat(sign) { Ok(()) } else { Err(self.unexpected(&format!("'{sign}'"))) }
    }

    fn is_done(&mut self) -> bool {
        self.0 = self.0.trim_ascii_start();
        self.0.is_empty()
    }

    fn unexpected(&self, wanted: &str) -> SelectorError {
        let found: String = self.0.trim_ascii_start().chars().take(20).collect();
        SelectorError(format!("unable to parse requirement: found {found:?}, expected {wanted}"))
    }
}
