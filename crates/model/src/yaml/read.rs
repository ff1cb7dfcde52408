use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::scalar;
use crate::json::{self, MAX_DEPTH, MAX_REPORTED, Parsed};
use crate::{Map, Path, Str, Value};

/// How much memory the copies that anchors and aliases stand for may take in one text.
pub const MAX_ALIASED_BYTES: usize = 16 << 20;

/// The effort of reading.
const STEPS_PER_BYTE: usize = 4;

/// Text that is not YAML, has no JSON form, or passes a limit.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct YamlError(String);

type Result<T> = std::result::Result<T, YamlError>;

/// Reads the first document, which is null if there is none. As in Kubernetes, a key that replaces a merged one counts
/// as a duplicate.
pub fn parse(bytes: &[u8]) -> Result<Parsed> {
    crate::effort::spend(STEPS_PER_BYTE * bytes.len());
    let text = decode(bytes)?;
    as_json(&text).map_or_else(|| Ok(Reader::new(&text).document()?.unwrap_or_default()), Ok)
}

/// Reads every document that is not empty.
pub fn parse_all(bytes: &[u8]) -> Result<Vec<Parsed>> {
    crate::effort::spend(STEPS_PER_BYTE * bytes.len());
    let text = decode(bytes)?;
    if let Some(only) = as_json(&text) {
        return Ok(vec![only]);
    }
    // Files that were joined each bring their byte order mark.
    let text = text.replace("\n\u{feff}", "\n");
    let (mut reader, mut documents) = (Reader::new(&text), Vec::new());
    while let Some(document) = reader.document()? {
        if document.value.is_set() {
            documents.push(document);
        }
    }
    Ok(documents)
}

/// Most apply patches are JSON, which its own parser reads much faster.
fn as_json(text: &str) -> Option<Parsed> {
    let mut parsed = text.trim_ascii_start().starts_with('{').then(|| json::parse(text.as_bytes()).ok())??;
    scalar::whole_floats_to_ints(&mut parsed.value);
    Some(parsed)
}

/// UTF-8, or UTF-16 behind a byte order mark, as Windows PowerShell writes it.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).map(|unit| unit.ok()).collect(),
        _ => None,
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).map(Cow::Owned),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).map(Cow::Owned),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => std::str::from_utf8(rest).ok().map(Cow::Borrowed),
    };
    text.ok_or_else(|| YamlError("the text is neither UTF-8 nor UTF-16 with a byte order mark".into()))
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Where the latest event starts.
    at: Marker,
    anchors: HashMap<usize, Value>,
    aliased_bytes: usize,
    duplicates: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            at: Marker::default(),
            anchors: HashMap::new(),
            aliased_bytes: 0,
            duplicates: Vec::new(),
        }
    }

    fn error(&self, problem: impl std::fmt::Display) -> YamlError {
        YamlError(format!("line {}, column {}: {problem}", self.at.line(), self.at.col() + 1))
    }

    fn next(&mut self) -> Result<Option<Event<'a>>> {
        match self.parser.next_event() {
            None => Ok(None),
            Some(Ok((event, span))) => {
                self.at = span.start;
                Ok(Some(event))
            }
            Some(Err(error)) => {
                self.at = *error.marker();
                Err(self.error(error.info()))
            }
        }
    }

    /// The event that starts the next node of a document, list or map; nothing at its end.
    fn child(&mut self) -> Result<Option<Event<'a>>> {
        Ok(self.next()?.filter(Event::is_node))
    }

    fn document(&mut self) -> Result<Option<Parsed>> {
        while let Some(event) = self.next()? {
            if event.is_node() {
                let value = self.value(event, &Path::Root, MAX_DEPTH)?;
                // The document's end shows whether stray text follows the value.
                self.next()?;
                self.anchors.clear();
                return Ok(Some(Parsed { value, duplicates: std::mem::take(&mut self.duplicates) }));
            }
        }
        Ok(None)
    }

    fn value(&mut self, start: Event<'a>, path: &Path<'_>, levels: usize) -> Result<Value> {
        let mut value = self.node(start, path, levels)?;
        if let Value::Float(number) = value {
            if !number.is_finite() {
                return Err(self.error("JSON has no infinite numbers and no NaN"));
            }
            scalar::whole_floats_to_ints(&mut value);
        }
        Ok(value)
    }

    fn node(&mut self, start: Event<'a>, path: &Path<'_>, levels: usize) -> Result<Value> {
        let (anchor, value) = match start {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, levels),
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (anchor_id, self.scalar(&value, style, tag.as_deref())?)
            }
            _ if levels == 0 => return Err(self.too_deep()),
            Event::SequenceStart { anchor_id, .. } => (anchor_id, self.list(path, levels - 1)?),
            Event::MappingStart { anchor_id, .. } => (anchor_id, self.map(path, levels - 1)?),
            _ => return Err(self.error("a value is missing")),
        };
        if anchor != 0 {
            self.count_copy(footprint(&value))?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn too_deep(&self) -> YamlError {
        self.error(format_args!("nested deeper than the limit of {MAX_DEPTH} levels"))
    }

    fn count_copy(&mut self, bytes: usize) -> Result<()> {
        crate::effort::spend(bytes);
        self.aliased_bytes += bytes;
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            return Err(self.error(format_args!("aliases expand beyond the limit of {} MiB", MAX_ALIASED_BYTES >> 20)));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, levels: usize) -> Result<Value> {
        let original = self.anchors.get(&anchor).ok_or_else(|| self.error("an alias lies inside its own anchor"))?;
        if original.depth() > levels {
            return Err(self.too_deep());
        }
        self.count_copy(footprint(original))?;
        Ok(self.anchors[&anchor].clone())
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value> {
        match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
            None if matches!(style, ScalarStyle::Plain { .. }) => Ok(scalar::resolve(text)),
            None | Some(None) => Ok(text.into()),
            Some(Some(tag)) => scalar::resolve_tagged(&tag, text)
                .ok_or_else(|| self.error(format_args!("the value is not a valid !!{tag}"))),
        }
    }

    fn list(&mut self, path: &Path<'_>, levels: usize) -> Result<Value> {
        let mut items = Vec::new();
        while let Some(start) = self.child()? {
            items.push(self.value(start, &path.index(items.len()), levels)?);
        }
        Ok(Value::Array(items))
    }

    fn map(&mut self, path: &Path<'_>, levels: usize) -> Result<Value> {
        let mut entries = Vec::new();
        while let Some(start) = self.child()? {
            let is_merge = matches!(start.scalar(), Some(("<<", ScalarStyle::Plain { .. }))) && start.tag().is_none();
            let key = self.node(start, path, levels)?;
            let name = scalar::key_name(key).ok_or_else(|| self.error("a key must be a string, number or boolean"))?;
            let start = self.child()?.ok_or_else(|| self.error("a value is missing"))?;
            let value = self.value(start, &path.field(&name), levels)?;
            if is_merge { self.merge(value, &mut entries)? } else { entries.push((name, value)) }
        }
        Ok(Value::Object(Map::from_entries(entries, |name| {
            if self.duplicates.len() < MAX_REPORTED {
                self.duplicates.push(path.field(name).to_string());
            }
        })))
    }

    /// Later entries win, and of several merged maps the first one does.
    fn merge(&self, sources: Value, entries: &mut Vec<(Str, Value)>) -> Result<()> {
        let sources = if let Value::Array(several) = sources { several } else { vec![sources] };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else { return Err(self.error("`<<` takes a map or a list of maps")) };
            entries.extend(source);
        }
        Ok(())
    }
}

/// Roughly the bytes that a copy takes.
fn footprint(value: &Value) -> usize {
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(footprint).sum(),
        Value::Object(entries) => {
            entries.iter().map(|(key, entry)| size_of::<Str>() + key.len() + footprint(entry)).sum()
        }
        _ => 0,
    };
    size_of::<Value>() + content
}
