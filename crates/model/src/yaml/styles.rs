//! The ways to write a scalar: plain, in quotes, and as a block of lines.

use super::Result;
use super::input::{Input, ends_word, is_space};
use crate::Str;

/// The blanks and line breaks between two words.
#[derive(Default)]
struct Gap<'a> {
    blanks: &'a str,
    breaks: Str,
}

impl Gap<'_> {
    /// A lone line break reads as a space, and of several the first is dropped.
    fn fold_into(&self, text: &mut Str) {
        text.push_str(match self.breaks.as_str() {
            "" => self.blanks,
            "\n" => " ",
            breaks => breaks.strip_prefix('\n').unwrap_or(breaks),
        });
    }
}

impl<'a> Input<'a> {
    /// Lines must have `least_indent` spaces before any tab.
    fn gap(&mut self, least_indent: usize) -> Result<Gap<'a>> {
        let mut gap = Gap { blanks: self.take_blanks(), breaks: Str::default() };
        while let Some(line_break) = self.take_break() {
            gap.breaks.push(line_break);
            if self.take_blanks().find('\t').is_some_and(|column| column < least_indent) {
                return Err(self.error("found a tab character that violates indentation"));
            }
        }
        Ok(gap)
    }

    pub fn is_at_plain(&self) -> bool {
        match self.peek() {
            Some(sign @ ('-' | '?' | ':')) => !self.is_at(sign) && !self.is_at_marker(),
            Some(first) => !is_space(first) && !",[]{}#&*!|>'\"%@`".contains(first) && !self.is_at_marker(),
            None => false,
        }
    }

    /// Reads a plain scalar. Outside brackets, it goes on over the lines that are indented by at least `least_indent`.
    pub fn plain(&mut self, least_indent: usize) -> Result<Str> {
        let mut text = Str::default();
        let mut gap = Gap::default();
        loop {
            let length = self.plain_word_length();
            if length == 0 {
                return Ok(text);
            }
            gap.fold_into(&mut text);
            text.push_str(self.take(length));
            self.is_indentation = false;

            gap = self.gap(least_indent)?;
            if self.rest.starts_with('#') || self.is_at_marker() || (!self.in_flow && self.column < least_indent) {
                return Ok(text);
            }
        }
    }

    fn plain_word_length(&self) -> usize {
        let end = self.rest.char_indices().find(|&(at, character)| match character {
            ':' => ends_word(&self.rest[at + 1..]),
            ',' | '?' | '[' | ']' | '{' | '}' => self.in_flow,
            _ => is_space(character),
        });
        end.map_or(self.rest.len(), |(at, _)| at)
    }

    pub fn quoted(&mut self, quote: char) -> Result<Str> {
        let start = *self;
        let mut text = Str::default();
        let has_escapes = quote == '"';
        self.take(1);
        loop {
            if self.is_at_marker() {
                return Err(self.error("found unexpected document indicator"));
            }
            text.push_str(self.take_while(|it| it != quote && !is_space(it) && !(has_escapes && it == '\\')));
            if self.take_if(quote) {
                if has_escapes || !self.take_if(quote) {
                    self.is_indentation = false;
                    return Ok(text);
                }
                text.push(quote);
            } else if self.rest.is_empty() {
                return Err(start.error("found unexpected end of stream"));
            } else if !self.take_if('\\') {
                self.gap(0)?.fold_into(&mut text);
            } else if self.take_break().is_some() {
                text.push_str(&self.gap(0)?.breaks);
            } else {
                text.push(self.escape()?);
            }
        }
    }

    /// What follows a backslash.
    fn escape(&mut self) -> Result<char> {
        let letter = self.peek().filter(char::is_ascii).unwrap_or_default();
        let character = match letter {
            ' ' | '\t' | '"' | '\'' | '\\' => letter,
            '0' => '\0',
            'a' => '\x07',
            'b' => '\x08',
            'e' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            'N' => '\u{85}',
            '_' => '\u{a0}',
            'L' => '\u{2028}',
            'P' => '\u{2029}',
            'x' => return self.numbered_escape(2),
            'u' => return self.numbered_escape(4),
            'U' => return self.numbered_escape(8),
            _ => return Err(self.error("found unknown escape character")),
        };
        self.take(1);
        Ok(character)
    }

    fn numbered_escape(&mut self, length: usize) -> Result<char> {
        let digits = self.rest.get(1..=length).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let digits = digits.ok_or_else(|| self.error("did not find expected hexdecimal number"))?;
        self.take(1 + length);
        let character = u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
        character.ok_or_else(|| self.error("found invalid Unicode character escape code"))
    }

    /// A scalar after `|` or `>`, in a collection whose entries stand in the column `parent`.
    pub fn block_scalar(&mut self, parent: Option<usize>) -> Result<Str> {
        let folds = self.take(1) == ">";
        let header = self.block_header()?;
        let stated = header.indent.map(|indent| parent.unwrap_or(0) + indent);

        let mut breaks = Str::default();
        let deepest = self.empty_lines(stated.unwrap_or(usize::MAX), &mut breaks)?;
        let indent = stated.unwrap_or(deepest.max(parent.unwrap_or(0) + 1));

        let mut text = Str::default();
        let mut last_break = None;
        let mut was_prose = false;
        while self.column == indent && !self.rest.is_empty() {
            let line = self.take_line();
            let is_prose = folds && !line.starts_with([' ', '\t']);
            if !(is_prose && was_prose && last_break == Some('\n')) {
                text.extend(last_break);
            } else if breaks.is_empty() {
                text.push(' ');
            }
            text.extend([breaks.as_str(), line]);

            (last_break, was_prose) = (self.take_break(), is_prose);
            breaks.clear();
            self.empty_lines(indent, &mut breaks)?;
        }
        if header.chomping != Some('-') {
            text.extend(last_break);
        }
        if header.chomping == Some('+') {
            text.push_str(&breaks);
        }
        Ok(text)
    }

    fn block_header(&mut self) -> Result<BlockHeader> {
        let mut header = BlockHeader::default();
        loop {
            match self.peek() {
                Some(sign @ ('+' | '-')) if header.chomping.is_none() => header.chomping = Some(sign),
                Some(digit @ '1'..='9') if header.indent.is_none() => header.indent = Some(digit as usize - 48),
                _ => break,
            }
            self.take(1);
        }
        self.take_blanks();
        if self.rest.starts_with('#') {
            self.take_line();
        }
        if self.take_break().is_none() && !self.rest.is_empty() {
            return Err(self.error("did not find expected comment or line break"));
        }
        Ok(header)
    }

    /// Moves over the lines that have no more than `indent` spaces, and over the next one's indentation. Returns the
    /// deepest column that it has reached.
    fn empty_lines(&mut self, indent: usize, breaks: &mut Str) -> Result<usize> {
        let mut deepest = 0;
        loop {
            self.take(self.rest.bytes().take(indent).take_while(|byte| *byte == b' ').count());
            deepest = deepest.max(self.column);
            if self.column < indent && self.rest.starts_with('\t') {
                return Err(self.error("found a tab character where an indentation space is expected"));
            }
            match self.take_break() {
                Some(line_break) => breaks.push(line_break),
                None => return Ok(deepest),
            }
        }
    }
}

#[derive(Default)]
struct BlockHeader {
    /// `-` drops the last line break, and `+` keeps the empty lines after it too.
    chomping: Option<char>,
    /// How much deeper than its parent the text stands.
    indent: Option<usize>,
}
