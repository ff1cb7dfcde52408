//! Reading canonical JSON in place: one pass notes where each value lies, and nothing is copied.

use std::borrow::Cow;
use std::iter;

use super::members::end_of_string;
use super::parse_stored;
use crate::Value;

/// The values of a document, and the names of its members, in the order of the text.
///
/// Only for text that [`write`](super::write) made. In any other the answers mean nothing.
pub(crate) struct Tape<'a> {
    text: &'a str,
    marks: Vec<Mark>,
}

struct Mark {
    start: usize,
    end: usize,
    /// The position of the first mark that lies outside this one.
    next: usize,
    has_escapes: bool,
}

/// One value on a tape.
#[derive(Clone, Copy)]
pub(crate) struct TapeValue<'a> {
    tape: &'a Tape<'a>,
    position: usize,
}

impl<'a> Tape<'a> {
    pub fn of(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let mut marks = Vec::with_capacity(text.len() / 6);
        let mut open = Vec::new();
        let mut at = 0;
        let find =
            |from, stop: fn(&u8) -> bool| bytes[from..].iter().position(stop).map_or(bytes.len(), |it| from + it);
        while let Some(byte) = bytes.get(at) {
            let mut mark = Mark { start: at, end: at + 1, next: marks.len() + 1, has_escapes: false };
            at += 1;
            match byte {
                b',' | b':' => continue,
                b'}' | b']' => {
                    let next = marks.len();
                    if let Some(opening) = open.pop() {
                        let opening: &mut Mark = &mut marks[opening];
                        (opening.end, opening.next) = (at, next);
                    }
                    continue;
                }
                b'{' | b'[' => open.push(marks.len()),
                b'"' => {
                    let stop = find(at, |byte| matches!(byte, b'"' | b'\\'));
                    mark.has_escapes = bytes.get(stop) != Some(&b'"');
                    at = if mark.has_escapes { end_of_string(bytes, mark.start) } else { stop + 1 };
                }
                b't' | b'f' | b'n' | b'-' | b'0'..=b'9' => at = find(at, |byte| matches!(byte, b',' | b'}' | b']')),
                _ => return Self { text, marks: Vec::new() },
            }
            marks.push(Mark { end: at, ..mark });
        }
        Self { text, marks }
    }

    /// The whole document. `None` if the text is plainly not JSON: it is cut short, goes on after its end, or has a
    /// stray word.
    pub fn root(&self) -> Option<TapeValue<'_>> {
        let is_whole = self.marks.first().is_some_and(|first| first.end == self.text.len());
        is_whole.then_some(TapeValue { tape: self, position: 0 })
    }
}

impl<'a> TapeValue<'a> {
    fn mark(self) -> &'a Mark {
        &self.tape.marks[self.position]
    }

    /// Its JSON.
    pub fn json(self) -> &'a str {
        &self.tape.text[self.mark().start..self.mark().end]
    }

    /// Its text, or `""`.
    pub fn text(self) -> Cow<'a, str> {
        match self.json().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(_) if self.mark().has_escapes => self.parse().str().to_owned().into(),
            text => text.unwrap_or_default().into(),
        }
    }

    /// Its tree.
    pub fn parse(self) -> Value {
        parse_stored(self.json().as_bytes()).unwrap_or_default()
    }

    /// The items of a list, or none.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.inside('[')
    }

    /// The members of an object, or none.
    pub fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let mut inside = self.inside('{');
        iter::from_fn(move || Some((inside.next()?.text(), inside.next()?)))
    }

    fn inside(self, bracket: char) -> impl Iterator<Item = Self> {
        let end = if self.json().starts_with(bracket) { self.mark().next } else { 0 };
        let at = move |position| (position < end).then_some(Self { position, ..self });
        iter::successors(at(self.position + 1), move |part| at(part.mark().next))
    }
}
