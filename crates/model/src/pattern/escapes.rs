//! Whatever stands for one character of the text: escapes, and classes in brackets.

use regex_syntax::hir::ClassUnicode;

use super::PatternError;
use super::classes::{self, span};
use super::syntax::{Parser, PatternResult};

const BAD_RANGE: &str = "invalid character class range";

/// The steps that it takes to look up a Unicode class, or to fold the case of a large one.
const TABLE_WORK: usize = 5000;

impl Parser<'_> {
    /// One character, in every case if that is asked for.
    pub fn literal(&mut self, code: u32) -> PatternResult<ClassUnicode> {
        self.fold(ClassUnicode::new(span(code, code)))
    }

    fn fold(&mut self, mut class: ClassUnicode) -> PatternResult<ClassUnicode> {
        if self.flags.ignores_case {
            if !class.is_ascii() {
                self.spend(TABLE_WORK / 5)?;
            }
            classes::add_other_cases(&mut class);
        }
        Ok(class)
    }

    /// Reads `\d`, `\p{L}` and the like, if one follows.
    pub fn class_escape(&mut self) -> PatternResult<Option<ClassUnicode>> {
        let start = self.rest;
        let Some(letter) = start.strip_prefix('\\').and_then(|rest| rest.chars().next()) else { return Ok(None) };
        let mut is_negated = letter.is_ascii_uppercase();
        let mut class = if let Some(class) = classes::perl(letter) {
            self.rest = &start[2..];
            self.fold(class)?
        } else if matches!(letter, 'p' | 'P') {
            self.rest = &start[2..];
            let name = self.unicode_name(start)?;
            is_negated ^= name.starts_with('^');
            self.spend(if self.flags.ignores_case { 4 * TABLE_WORK } else { TABLE_WORK })?;
            let class = classes::unicode(name.strip_prefix('^').unwrap_or(&name), self.flags.ignores_case);
            class.ok_or_else(|| self.error_since(start, BAD_RANGE))?
        } else {
            return Ok(None);
        };
        if is_negated {
            class.negate();
        }
        Ok(Some(class))
    }

    /// One letter, or a name in braces.
    fn unicode_name(&mut self, start: &str) -> PatternResult<String> {
        if !self.take("{") {
            return Ok(self.next().into_iter().collect());
        }
        let (name, rest) = self.rest.split_once('}').ok_or_else(|| PatternError::new(BAD_RANGE, start))?;
        self.rest = rest;
        Ok(name.into())
    }

    /// Reads an escape that stands for one code point.
    pub fn character_escape(&mut self) -> PatternResult<u32> {
        let start = self.rest;
        self.take("\\");
        let octal = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        // A lone digit would refer to a group, which RE2 cannot do.
        if octal > 1 || self.rest.starts_with('0') {
            let code = self.rest.bytes().take(octal).fold(0, |code, digit| code * 8 + u32::from(digit - b'0'));
            self.rest = &self.rest[octal..];
            return Ok(code);
        }
        let code = match self.next() {
            None => return Err(PatternError::new("trailing backslash at end of expression", "")),
            Some('a') => Some(0x07),
            Some('t') => Some(0x09),
            Some('n') => Some(0x0a),
            Some('v') => Some(0x0b),
            Some('f') => Some(0x0c),
            Some('r') => Some(0x0d),
            Some('x') => self.hexadecimal(),
            Some(sign) => (sign.is_ascii() && !sign.is_ascii_alphanumeric()).then_some(sign.into()),
        };
        code.ok_or_else(|| self.error_since(start, "invalid escape sequence"))
    }

    /// Two digits, or any number of them in braces.
    fn hexadecimal(&mut self) -> Option<u32> {
        if !self.take("{") {
            let high = self.next()?;
            let low = self.next()?;
            return Some(high.to_digit(16)? * 16 + low.to_digit(16)?);
        }
        let mut code = self.next()?.to_digit(16)?;
        while !self.take("}") {
            code = code * 16 + self.next()?.to_digit(16)?;
            if code > char::MAX.into() {
                return None;
            }
        }
        Some(code)
    }

    /// Reads a class in brackets. They do not nest, and `]` is an ordinary first member.
    pub fn bracketed(&mut self) -> PatternResult<ClassUnicode> {
        let start = self.rest;
        self.take("[");
        let is_negated = self.take("^");
        let mut listed = Vec::new();
        let mut named = ClassUnicode::empty();
        loop {
            if let Some(class) = self.posix_class()? {
                named.union(&class);
            } else if let Some(class) = self.class_escape()? {
                named.union(&class);
            } else {
                let (first, last) = self.member_range(start)?;
                listed.extend(span(first, last));
            }
            self.spend(named.ranges().len())?;
            if self.take("]") {
                break;
            }
        }
        let mut class = self.fold(ClassUnicode::new(listed))?;
        class.union(&named);
        if is_negated {
            class.negate();
        }
        Ok(class)
    }

    fn posix_class(&mut self) -> PatternResult<Option<ClassUnicode>> {
        let start = self.rest;
        let Some(inside) = start.strip_prefix("[:") else { return Ok(None) };
        self.spend(inside.len() / 16)?;
        let Some((name, rest)) = inside.split_once(":]") else { return Ok(None) };
        self.rest = rest;
        let class = classes::posix(name.strip_prefix('^').unwrap_or(name));
        let mut class = self.fold(class.ok_or_else(|| self.error_since(start, BAD_RANGE))?)?;
        if name.starts_with('^') {
            class.negate();
        }
        Ok(Some(class))
    }

    /// `a-z`, or one character.
    fn member_range(&mut self, class: &str) -> PatternResult<(u32, u32)> {
        let start = self.rest;
        let first = self.member(class)?;
        if self.rest == "-" || self.rest.starts_with("-]") || !self.take("-") {
            return Ok((first, first));
        }
        let last = self.member(class)?;
        if last < first { Err(self.error_since(start, BAD_RANGE)) } else { Ok((first, last)) }
    }

    fn member(&mut self, class: &str) -> PatternResult<u32> {
        if self.rest.starts_with('\\') {
            return self.character_escape();
        }
        self.next().map(u32::from).ok_or_else(|| PatternError::new("missing closing ]", class))
    }
}
