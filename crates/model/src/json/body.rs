//! The JSON of a request, which is taken and refused as Go's decoder does it.

use super::{MAX_DEPTH, Parsed, parse};
use crate::Value;

/// Reads the body of a request. Half a surrogate pair becomes U+FFFD, and a byte order mark is refused.
pub fn parse_body(text: &[u8]) -> Result<Parsed, String> {
    if text.first().is_none_or(u8::is_ascii)
        && let Ok(parsed) = parse(text)
    {
        return Ok(parsed);
    }

    crate::effort::spend(text.len());
    Scanner { rest: text }.document()?;
    parse(&mend_surrogates(text)).map_err(|error| error.to_string())
}

/// What Go's decoder calls the type of a value.
pub fn type_in_messages(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Int(_) => "number",
        other => other.type_name(),
    }
}

/// Replaces each escape that is half a surrogate pair.
fn mend_surrogates(text: &[u8]) -> Vec<u8> {
    const ESCAPE: usize = 6;
    let unit_at = |at: usize| {
        let digits = text.get(at..at + ESCAPE)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };

    let mut mended = text.to_vec();
    let mut at = 0;
    while at < text.len() {
        at += match unit_at(at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(at + ESCAPE), Some(0xdc00..=0xdfff)) => 2 * ESCAPE,
            Some(0xd800..=0xdfff) => {
                mended[at..at + ESCAPE].copy_from_slice(br"\ufffd");
                ESCAPE
            }
            _ if text[at] == b'\\' => 2,
            _ => 1,
        };
    }
    mended
}

/// Finds the first byte that is not JSON, to say what Go would. It runs only on text that the parser has refused.
struct Scanner<'a> {
    rest: &'a [u8],
}

type Scanned = Result<(), String>;

impl Scanner<'_> {
    fn document(&mut self) -> Scanned {
        // The closing bracket of each list and object that is open.
        let mut open = Vec::new();
        // The parser says what is wrong with anything deeper.
        while open.len() <= MAX_DEPTH {
            if let Some(closing) = self.begin_value()? {
                open.push(closing);
            } else if !self.end_value(&mut open)? {
                return if self.rest.is_empty() { Ok(()) } else { Err(self.fault("after top-level value")) };
            }
            if open.last() == Some(&b'}') {
                self.key()?;
            }
        }
        Ok(())
    }

    /// Skips a scalar or an empty collection. For any other collection, it skips the opening bracket and returns the
    /// closing one.
    fn begin_value(&mut self) -> Result<Option<u8>, String> {
        self.skip_space();
        for (opening, closing) in [(b"[", b']'), (b"{", b'}')] {
            if self.take(opening) {
                self.skip_space();
                return Ok((!self.take(&[closing])).then_some(closing));
            }
        }

        match self.rest.first() {
            Some(b'"') => self.string("looking for beginning of value")?,
            Some(b't') => self.word("true")?,
            Some(b'f') => self.word("false")?,
            Some(b'n') => self.word("null")?,
            Some(b'-' | b'0'..=b'9') => self.number()?,
            _ => return Err(self.fault("looking for beginning of value")),
        }
        Ok(None)
    }

    /// Skips what follows a value, and returns whether another value is due.
    fn end_value(&mut self, open: &mut Vec<u8>) -> Result<bool, String> {
        loop {
            self.skip_space();
            let Some(&closing) = open.last() else { return Ok(false) };
            if self.take(b",") {
                return Ok(true);
            }
            self.expect(
                &[closing],
                if closing == b']' { "after array element" } else { "after object key:value pair" },
            )?;
            open.pop();
        }
    }

    fn key(&mut self) -> Scanned {
        self.skip_space();
        self.string("looking for beginning of object key string")?;
        self.skip_space();
        self.expect(b":", "after object key")
    }

    fn string(&mut self, place: &str) -> Scanned {
        self.expect(b"\"", place)?;
        while !self.take(b"\"") {
            if self.take(b"\\") {
                self.escape()?;
            } else if !self.take_if(|byte| byte >= b' ') {
                return Err(self.fault("in string literal"));
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Scanned {
        if !self.take(b"u") {
            return self.expect(b"\"\\/bfnrt", "in string escape code");
        }
        (0..4).try_for_each(|_| self.expect(b"0123456789abcdefABCDEF", "in \\u hexadecimal character escape"))
    }

    fn word(&mut self, word: &str) -> Scanned {
        for letter in word.bytes() {
            if !self.take(&[letter]) {
                return Err(self.fault(&format!("in literal {word} (expecting '{}')", char::from(letter))));
            }
        }
        Ok(())
    }

    fn number(&mut self) -> Scanned {
        self.take(b"-");
        if !self.take(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.take(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        Ok(())
    }

    fn digits(&mut self, place: &str) -> Scanned {
        const DIGITS: &[u8] = b"0123456789";
        self.expect(DIGITS, place)?;
        while self.take(DIGITS) {}
        Ok(())
    }

    fn skip_space(&mut self) {
        while self.take(b" \t\r\n") {}
    }

    /// Skips the next byte if it is one of these.
    fn take(&mut self, wanted: &[u8]) -> bool {
        self.take_if(|byte| wanted.contains(&byte))
    }

    fn take_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> bool {
        let found = self.rest.first().is_some_and(|byte| is_wanted(*byte));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn expect(&mut self, wanted: &[u8], place: &str) -> Scanned {
        if self.take(wanted) { Ok(()) } else { Err(self.fault(place)) }
    }

    fn fault(&self, place: &str) -> String {
        match self.rest.first() {
            None => "unexpected end of JSON input".to_owned(),
            Some(byte @ (b'"' | 0xa1..)) => format!("invalid character '{}' {place}", char::from(*byte)),
            Some(byte) => format!("invalid character '{}' {place}", byte.escape_ascii()),
        }
    }
}
