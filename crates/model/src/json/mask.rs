//! Reading a few parts of canonical JSON, and skipping the rest without parsing it.

use super::members::{end_of_string, end_of_value};
use super::{parse_stored, to_vec};
use crate::schema::Shape;
use crate::{Map, Str, Value, effort};

/// How deep a mask goes. Whatever lies at this depth is kept whole.
const MAX_DEPTH: usize = 32;
/// How many bytes are skipped in one step of [effort].
const BYTES_SKIPPED_PER_STEP: usize = 8;

/// The parts of a document that somebody wants, such as the image of each container.
///
/// The default wants no part. It keeps a scalar, and leaves a list or an object empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mask(Wanted);

#[derive(Clone, Debug, Default, PartialEq)]
enum Wanted {
    /// Only that the value is there.
    #[default]
    Presence,
    /// Some fields of an object, sorted by their spelling.
    Fields(Vec<WantedField>),
    /// The same of each item of a list, or of each field of an object.
    Each(Box<Mask>),
    Whole,
}

#[derive(Clone, Debug, PartialEq)]
struct WantedField {
    name: Str,
    /// The name as JSON has it, in its quotes.
    spelling: Vec<u8>,
    mask: Mask,
}

/// One step on the way to a part of a document.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaskStep<'a> {
    /// Into the field of this name.
    Field(&'a str),
    /// Into each item of a list, or each field of an object.
    Each,
}

impl Mask {
    /// Asks for all that lies at a path.
    pub fn keep(&mut self, path: &[MaskStep<'_>]) {
        self.reach(path).0 = Wanted::Whole;
    }

    /// Asks whether anything lies at a path, but not for what is inside it.
    pub fn keep_presence(&mut self, path: &[MaskStep<'_>]) {
        self.reach(path);
    }

    /// The mask for a path, or for a part above it that is kept whole.
    fn reach(&mut self, path: &[MaskStep<'_>]) -> &mut Self {
        let reached = path.iter().take(MAX_DEPTH).fold(self, |mask, step| mask.enter(*step));
        if path.len() > MAX_DEPTH {
            reached.0 = Wanted::Whole;
        }
        reached
    }

    fn enter(&mut self, step: MaskStep<'_>) -> &mut Self {
        match (&self.0, step) {
            (Wanted::Presence, MaskStep::Field(_)) => self.0 = Wanted::Fields(Vec::new()),
            (Wanted::Presence, MaskStep::Each) => self.0 = Wanted::Each(Box::default()),
            (Wanted::Fields(_), MaskStep::Field(_)) | (Wanted::Each(_), MaskStep::Each) => {}
            _ => {
                self.0 = Wanted::Whole;
                return self;
            }
        }
        match (&mut self.0, step) {
            (Wanted::Fields(fields), MaskStep::Field(name)) => {
                let spelling = to_vec(&name.into());
                let position = fields.binary_search_by(|field| field.spelling.cmp(&spelling)).unwrap_or_else(|free| {
                    fields.insert(free, WantedField { name: name.into(), spelling, mask: Self::default() });
                    free
                });
                &mut fields[position].mask
            }
            (Wanted::Each(each), _) => each,
            _ => unreachable!("the mask has just been made to fit the step"),
        }
    }

    /// Whether it keeps anything of the field that these names lead to.
    pub fn touches(&self, path: &[&str]) -> bool {
        let Some((name, rest)) = path.split_first() else { return true };
        match &self.0 {
            Wanted::Presence => false,
            Wanted::Fields(fields) => fields.iter().any(|field| field.name == *name && field.mask.touches(rest)),
            Wanted::Each(each) => each.touches(rest),
            Wanted::Whole => true,
        }
    }

    /// Whether it keeps nothing outside these fields.
    pub fn stays_within(&self, names: &[&str]) -> bool {
        match &self.0 {
            Wanted::Presence => true,
            Wanted::Fields(fields) => fields.iter().all(|field| names.contains(&field.name.as_str())),
            Wanted::Each(_) | Wanted::Whole => false,
        }
    }

    /// The paths in it that no value of this type can have, such as `.spec.contianers`.
    pub fn strays(&self, shape: &Shape) -> Vec<String> {
        let mut strays = Vec::new();
        self.find_strays(shape, "", &mut strays);
        strays
    }

    fn find_strays(&self, shape: &Shape, path: &str, strays: &mut Vec<String>) {
        match (&self.0, shape) {
            (_, Shape::Any | Shape::Special(_)) => {}
            (Wanted::Each(each), Shape::List(list)) => each.find_strays(&list.item, &format!("{path}[*]"), strays),
            (Wanted::Each(each), Shape::Map(map)) => each.find_strays(&map.value, &format!("{path}.*"), strays),
            (Wanted::Fields(fields), _) => {
                for WantedField { name, mask, .. } in fields {
                    let path = format!("{path}.{name}");
                    let inner = match shape {
                        Shape::Map(map) => Some(&map.value),
                        Shape::Struct(object) => object.field(name).map(|it| &it.shape).or(object.additional.as_ref()),
                        _ => None,
                    };
                    match inner {
                        Some(inner) => mask.find_strays(inner, &path, strays),
                        None => strays.push(path),
                    }
                }
            }
            _ => {}
        }
    }

    /// The wanted parts of a document, in their places. `None` if the text is plainly not JSON.
    ///
    /// Only for text that [`write`](super::write) made. In any other the answer means nothing.
    pub fn read(&self, text: &[u8]) -> Option<Value> {
        effort::spend(text.len() / BYTES_SKIPPED_PER_STEP);
        MaskedReader { text, at: 0 }.value(self, true)
    }
}

struct MaskedReader<'t> {
    text: &'t [u8],
    at: usize,
}

impl MaskedReader<'_> {
    /// Reads a value, and moves behind it. If it `is_last` of all that is wanted, its end is not looked for.
    fn value(&mut self, mask: &Mask, is_last: bool) -> Option<Value> {
        let (emptied, start) = match (self.text.get(self.at)?, &mask.0) {
            (b'{', Wanted::Fields(fields)) => return self.some_fields(fields, is_last),
            (b'{', Wanted::Each(each)) => return self.all_fields(each),
            (b'[', Wanted::Each(each)) => return self.items(each),
            (b'{', Wanted::Presence) => (Some(Value::object()), self.at),
            (b'[', Wanted::Presence | Wanted::Fields(_)) => (Some(Value::Array(Vec::new())), self.at),
            _ => (None, self.at),
        };
        self.skip();
        emptied.or_else(|| parse(&self.text[start..self.at]))
    }

    fn skip(&mut self) {
        self.at = end_of_value(self.text, self.at);
    }

    /// Moves past the bracket or comma before the next part of a list or an object. Without one, moves past its end.
    fn has_next(&mut self) -> Option<bool> {
        let (has_next, length) = match self.text.get(self.at..)? {
            [b'{', b'}', ..] | [b'[', b']', ..] => (false, 2),
            [b'}' | b']', ..] => (false, 1),
            [b'{' | b'[' | b',', ..] => (true, 1),
            _ => return None,
        };
        self.at += length;
        Some(has_next)
    }

    /// Moves past a field's name and its colon, and returns the name in its quotes.
    fn name(&mut self) -> Option<&[u8]> {
        let (start, colon) = (self.at, end_of_string(self.text, self.at));
        self.at = colon + 1;
        self.text.get(start..colon)
    }

    fn some_fields(&mut self, wanted: &[WantedField], is_last: bool) -> Option<Value> {
        let mut found = Vec::with_capacity(wanted.len().min(8));
        while !(is_last && found.len() == wanted.len()) && self.has_next()? {
            let name = self.name()?;
            let Some(field) = find(wanted, name) else {
                self.skip();
                continue;
            };
            let value = self.value(&field.mask, is_last && found.len() + 1 == wanted.len())?;
            found.push((field.name.clone(), value));
        }
        Some(Value::Object(Map::from_entries(found, |_| ())))
    }

    fn all_fields(&mut self, each: &Mask) -> Option<Value> {
        let mut found = Vec::new();
        while self.has_next()? {
            let Value::String(name) = parse(self.name()?)? else { return None };
            found.push((name, self.value(each, false)?));
        }
        Some(Value::Object(Map::from_entries(found, |_| ())))
    }

    fn items(&mut self, each: &Mask) -> Option<Value> {
        let mut items = Vec::new();
        while self.has_next()? {
            items.push(self.value(each, false)?);
        }
        Some(Value::Array(items))
    }
}

fn find<'w>(wanted: &'w [WantedField], spelling: &[u8]) -> Option<&'w WantedField> {
    match wanted.len() {
        // A scan mostly compares lengths.
        ..=8 => wanted.iter().find(|field| field.spelling == spelling),
        _ => wanted.binary_search_by(|field| field.spelling.as_slice().cmp(spelling)).ok().map(|at| &wanted[at]),
    }
}

/// Parses one value. Most are strings without escapes, which need no parser.
fn parse(text: &[u8]) -> Option<Value> {
    match text {
        [b'"', plain @ .., b'"'] if !plain.contains(&b'\\') => str::from_utf8(plain).ok().map(Value::from),
        _ => parse_stored(text).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::MaskStep::{Each, Field};
    use super::*;
    use crate::{schema, value};

    fn mask(paths: &[&[MaskStep<'_>]]) -> Mask {
        let mut mask = Mask::default();
        paths.iter().for_each(|path| mask.keep(path));
        mask
    }

    fn sample() -> Value {
        value!({"a": [{"x": "}\"]", "y": {}}, {}, 7, []], "b": {"c\"": {"d": 1.5, "e": null}, "f": {"d": []}}, "z": true})
    }

    #[test]
    fn only_the_wanted_parts_are_read() {
        let read = |paths| mask(paths).read(&to_vec(&sample())).unwrap();
        assert_eq!(read(&[]), value!({}));
        assert_eq!(read(&[&[]]), sample());
        assert_eq!(read(&[&[Field("a"), Each, Field("x")]]), value!({"a": [{"x": "}\"]"}, {}, 7, []]}));
        assert_eq!(read(&[&[Field("b"), Each, Field("d")]]), value!({"b": {"c\"": {"d": 1.5}, "f": {"d": []}}}));
        assert_eq!(read(&[&[Field("b"), Field("no")], &[Field("z")]]), value!({"b": {}, "z": true}));
        assert_eq!(read(&[&[Field("b"), Each, Field("d")], &[Field("b"), Field("c\"")]])["b"], sample()["b"]);
    }

    #[test]
    fn damaged_text_ends_the_reading() {
        let (text, mask) = (to_vec(&sample()), mask(&[&[Field("a"), Each, Field("y"), Each], &[Field("z")]]));
        for at in 0..text.len() {
            mask.read(&text[..at]);
            for byte in *b"\"\\{}[],:" {
                mask.read(&[&text[..at], &[byte], &text[at + 1..]].concat());
            }
        }
        assert_eq!(mask.read(&text[..8]), None);
    }

    #[test]
    fn a_field_that_the_type_lacks_is_a_stray() {
        let containers = [Field("spec"), Field("containers")];
        let mask = mask(&[
            &[containers[0], containers[1], Each, Field("imag")],
            &[containers[0], Field("volumes"), Field("name")],
            &[Field("metadata"), Field("labels"), Field("any")],
        ]);
        let pod = schema::of_kind("", "v1", "Pod").unwrap();
        assert_eq!(mask.strays(&pod), [".spec.containers[*].imag", ".spec.volumes.name"]);
    }
}
