//! A position in a text, and what lies between its nodes: blanks, comments and line breaks.

use std::fmt::Display;

use super::{Result, YamlError};

/// How many characters may lie between the start of a key and its colon.
const MAX_KEY_SPAN: usize = 1024;

/// A text whose `\r` and U+0085 have become `\n`.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub rest: &'a str,
    pub line: usize,
    /// The column in bytes, which is enough because only ASCII stands before what is indented.
    pub column: usize,
    /// Whether a block collection could begin here: at the start of a line, or after `-`, `?` and the `:` of a `?`.
    /// Blanks are indentation there, so tabs are refused.
    pub is_indentation: bool,
    /// Whether this is between brackets or braces.
    pub in_flow: bool,
}

pub(super) fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\u{2028}' | '\u{2029}')
}

pub(super) fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t') || is_break(character)
}

/// Whether a word ends before this text.
pub(super) fn ends_word(text: &str) -> bool {
    text.chars().next().is_none_or(is_space)
}

impl<'a> Input<'a> {
    pub fn new(text: &'a str, line: usize) -> Result<Self> {
        let mut input = Self { rest: text, line, column: 0, is_indentation: true, in_flow: false };
        let is_refused = |it: char| (it.is_control() && !is_space(it)) || matches!(it, '\u{fffe}' | '\u{ffff}');
        if let Some(at) = text.find(is_refused) {
            input.line += text[..at].matches('\n').count();
            return Err(input.error("control characters are not allowed"));
        }
        Ok(input)
    }

    pub fn error(&self, problem: impl Display) -> YamlError {
        YamlError::new(format!("yaml: line {}: {problem}", self.line))
    }

    /// The refusal of whatever stands here in place of the `expected`.
    pub fn unexpected(&self, expected: &str) -> YamlError {
        match self.peek() {
            Some('\t' | '@' | '`' | '%') => self.error("found character that cannot start any token"),
            _ if self.in_flow || self.is_indentation => self.error(format_args!("did not find expected {expected}")),
            _ if self.is_at(':') => self.error("mapping values are not allowed in this context"),
            _ if self.is_at('?') => self.error("mapping keys are not allowed in this context"),
            _ if self.is_at('-') => self.error("block sequence entries are not allowed in this context"),
            _ => self.error(format_args!("did not find expected {expected}")),
        }
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// Moves on within a line.
    pub fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        self.column += bytes;
        taken
    }

    /// Moves on within a line, over the characters that pass the test.
    pub fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|character| !test(character)).unwrap_or(self.rest.len()))
    }

    pub fn take_if(&mut self, wanted: char) -> bool {
        let is_there = self.rest.starts_with(wanted);
        if is_there {
            self.take(wanted.len_utf8());
        }
        is_there
    }

    pub fn take_blanks(&mut self) -> &'a str {
        self.take_while(|character| matches!(character, ' ' | '\t'))
    }

    pub fn take_line(&mut self) -> &'a str {
        self.take_while(|character| !is_break(character))
    }

    pub fn take_break(&mut self) -> Option<char> {
        let line_break = self.peek().filter(|character| is_break(*character))?;
        self.take(line_break.len_utf8());
        (self.line, self.column, self.is_indentation) = (self.line + 1, 0, true);
        Some(line_break)
    }

    /// Skips blanks, comments and line breaks.
    pub fn skip_space(&mut self) {
        loop {
            if self.is_indentation && !self.in_flow {
                self.take_while(|character| character == ' ');
            } else {
                self.take_blanks();
            }
            if self.rest.starts_with('#') {
                self.take_line();
            }
            if self.take_break().is_none() {
                return;
            }
        }
    }

    /// Whether `-`, `?` or `:` stands here as a sign, and not as the start of a word.
    pub fn is_at(&self, sign: char) -> bool {
        self.rest.strip_prefix(sign).is_some_and(|after| ends_word(after) || (self.in_flow && sign != '-'))
    }

    /// Whether this is a line of `---` or `...`.
    pub fn is_at_marker(&self) -> bool {
        self.column == 0 && ["---", "..."].iter().any(|marker| self.rest.strip_prefix(marker).is_some_and(ends_word))
    }

    pub fn is_at_document_end(&self) -> bool {
        self.rest.is_empty() || self.is_at_marker()
    }

    /// Whether a colon follows, near enough to make a key of what began at `start`.
    pub fn is_after_key(&mut self, start: &Self) -> bool {
        self.skip_space();
        let key = &start.rest[..start.rest.len() - self.rest.len()];
        self.is_at(':') && self.line == start.line && key.chars().nth(MAX_KEY_SPAN).is_none()
    }
}
