//! What any node may have, an anchor and a tag, and how it becomes a value.

use std::collections::HashMap;

use super::input::{Input, ends_word};
use super::{Result, YamlError, scalar};
use crate::json::{MAX_DEPTH, MAX_REPORTED};
use crate::{Map, Path, Str, Value};

/// How much memory the copies that anchors and aliases stand for may take in one document.
pub const MAX_ALIASED_BYTES: usize = 16 << 20;

/// What `!!` stands for.
const CORE_TAGS: &str = "tag:yaml.org,2002:";
const MAX_TAG_PREFIX_BYTES: usize = 1024;

pub(super) struct YamlReader<'a> {
    pub input: Input<'a>,
    pub duplicates: Vec<String>,
    anchors: HashMap<&'a str, Value>,
    aliased_bytes: usize,
    /// From `%TAG` directives.
    tag_prefixes: HashMap<&'a str, &'a str>,
}

#[derive(Default)]
pub(super) struct Properties<'a> {
    anchor: Option<&'a str>,
    tag: Option<String>,
}

impl Properties<'_> {
    pub fn is_empty(&self) -> bool {
        self.anchor.is_none() && self.tag.is_none()
    }
}

/// A node without its properties.
pub(super) enum NodeContent {
    /// Text whose type follows from its spelling.
    Plain(Str),
    /// Text in quotes or in a block.
    Text(Str),
    Alias(Value),
    Collection(Value),
}

impl NodeContent {
    pub const EMPTY: Self = Self::Plain(Str::const_new(""));
}

pub(super) enum Key {
    Name(Str),
    /// `<<`, which brings in the entries of other maps.
    Merge,
}

impl Key {
    pub fn name(&self) -> &str {
        if let Self::Name(name) = self { name } else { "<<" }
    }
}

impl<'a> YamlReader<'a> {
    pub fn new(input: Input<'a>) -> Self {
        Self { input, duplicates: Vec::new(), anchors: HashMap::new(), aliased_bytes: 0, tag_prefixes: HashMap::new() }
    }

    /// Reads the directives and the `---` before a document.
    pub fn prologue(&mut self) -> Result<()> {
        let mut has_directives = false;
        self.input.skip_space();
        while self.input.column == 0 && self.input.take_if('%') {
            let words = self.input.take_line().split_whitespace().take_while(|word| !word.starts_with('#'));
            match words.take(4).collect::<Vec<_>>()[..] {
                ["YAML", "1.1"] => {}
                ["YAML", _] => return Err(self.input.error("found incompatible YAML document")),
                ["TAG", handle, prefix] if prefix.len() <= MAX_TAG_PREFIX_BYTES => {
                    self.tag_prefixes.insert(handle, prefix);
                }
                _ => return Err(self.input.error("found unknown directive name")),
            }
            has_directives = true;
            self.input.skip_space();
        }
        if self.input.is_at_marker() && self.input.rest.starts_with('-') {
            self.input.take(3);
            self.input.is_indentation = false;
        } else if has_directives {
            return Err(self.input.unexpected("<document start>"));
        }
        Ok(())
    }

    /// Reads a node's anchor and tag. Outside brackets, it reads only those on the present line.
    pub fn properties(&mut self) -> Result<Properties<'a>> {
        let mut found = Properties::default();
        let line = self.input.line;
        while self.input.in_flow || self.input.line == line {
            match self.input.peek() {
                Some('&') if found.anchor.is_none() => found.anchor = Some(self.anchor_name()?),
                Some('!') if found.tag.is_none() => found.tag = Some(self.tag()?),
                _ => break,
            }
            self.input.is_indentation = false;
            self.input.skip_space();
        }
        Ok(found)
    }

    /// The properties of a node that has them on two lines.
    pub fn join(&self, first: Properties<'a>, second: Properties<'a>) -> Result<Properties<'a>> {
        if (first.anchor.is_some() && second.anchor.is_some()) || (first.tag.is_some() && second.tag.is_some()) {
            return Err(self.input.error("a node may have one anchor and one tag"));
        }
        Ok(Properties { anchor: first.anchor.or(second.anchor), tag: first.tag.or(second.tag) })
    }

    fn anchor_name(&mut self) -> Result<&'a str> {
        self.input.take(1);
        let name = self.input.take_while(is_name_character);
        let after = self.input.rest;
        if name.is_empty() || !(ends_word(after) || after.starts_with(['?', ':', ',', ']', '}', '%', '@', '`'])) {
            return Err(self.input.error("did not find expected alphabetic or numeric character"));
        }
        Ok(name)
    }

    fn tag(&mut self) -> Result<String> {
        let is_in_uri = |character| is_name_character(character) || ";/?:@&=+$,.!~*'()[]%".contains(character);
        let written = self.input.take_while(is_in_uri);
        let tag = if written == "!" && self.input.take_if('<') {
            let uri = self.input.take_while(is_in_uri);
            (self.input.take_if('>') && !uri.is_empty()).then(|| uri.to_owned())
        } else {
            self.expand_tag(written)
        };
        tag.filter(|_| ends_word(self.input.rest)).ok_or_else(|| self.input.error("found a malformed tag"))
    }

    /// Replaces the `!`, `!!` or `!name!` at the start of a tag.
    fn expand_tag(&self, written: &str) -> Option<String> {
        let suffix = written[1..].trim_start_matches(is_name_character).strip_prefix('!').unwrap_or(&written[1..]);
        let handle = &written[..written.len() - suffix.len()];
        let prefix = match (self.tag_prefixes.get(handle), handle) {
            (Some(prefix), _) => prefix,
            (None, "!") => "!",
            (None, "!!") if !suffix.is_empty() => CORE_TAGS,
            (None, _) => return None,
        };
        Some([prefix, suffix].concat())
    }

    /// Reads what can be a key as well as a value, if that is what follows.
    pub fn inline(&mut self, least_indent: usize, path: &Path<'_>, levels: usize) -> Result<Option<NodeContent>> {
        Ok(Some(match self.input.peek() {
            Some('*') => NodeContent::Alias(self.alias(levels)?),
            Some('[' | '{') => NodeContent::Collection(self.flow_collection(least_indent, path, levels)?),
            Some(quote @ ('"' | '\'')) => NodeContent::Text(self.input.quoted(quote)?),
            _ if self.input.is_at_plain() => NodeContent::Plain(self.input.plain(least_indent)?),
            _ => return Ok(None),
        }))
    }

    fn alias(&mut self, levels: usize) -> Result<Value> {
        let name = self.anchor_name()?;
        self.input.is_indentation = false;
        let Some(original) = self.anchors.get(name) else {
            let unquoted = self.input.error("unknown anchor referenced: put a text that begins with * in quotes");
            return Err(self.input.error(format_args!("unknown anchor '{name}' referenced")).or_unquoted(unquoted));
        };
        if original.depth() > levels {
            return Err(self.too_deep());
        }
        self.count_copy(footprint(original))?;
        Ok(self.anchors[name].clone())
    }

    /// How many levels are left inside a collection.
    pub fn descend(&self, levels: usize) -> Result<usize> {
        levels.checked_sub(1).ok_or_else(|| self.too_deep())
    }

    fn too_deep(&self) -> YamlError {
        self.input.error(format_args!("nested deeper than the limit of {MAX_DEPTH} levels"))
    }

    fn count_copy(&mut self, bytes: usize) -> Result<()> {
        crate::effort::spend(bytes);
        self.aliased_bytes += bytes;
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            let limit = MAX_ALIASED_BYTES >> 20;
            return Err(self.input.error(format_args!("aliases expand beyond the limit of {limit} MiB")));
        }
        Ok(())
    }

    pub fn value(&mut self, properties: Properties<'a>, content: NodeContent) -> Result<Value> {
        let mut value = self.resolve(properties, content)?;
        if let Value::Float(number) = value {
            if !number.is_finite() {
                return Err(self.input.error("JSON has no infinite numbers and no NaN"));
            }
            scalar::whole_floats_to_ints(&mut value);
        }
        Ok(value)
    }

    pub fn key(&mut self, properties: Properties<'a>, content: NodeContent) -> Result<Key> {
        let is_merge = match (&content, &properties.tag) {
            (NodeContent::Plain(text), None) => text == "<<",
            (NodeContent::Plain(text) | NodeContent::Text(text), Some(tag)) => {
                text == "<<" && tag.strip_prefix(CORE_TAGS) == Some("merge")
            }
            _ => false,
        };
        let name = scalar::key_name(self.resolve(properties, content)?);
        let name =
            name.ok_or_else(|| self.input.error("invalid map key: a key must be a string, number or boolean"))?;
        Ok(if is_merge { Key::Merge } else { Key::Name(name) })
    }

    fn resolve(&mut self, properties: Properties<'a>, content: NodeContent) -> Result<Value> {
        let value = match (content, &properties.tag) {
            (NodeContent::Alias(_), _) if !properties.is_empty() => {
                return Err(self.input.error("an alias may have no anchor and no tag"));
            }
            (NodeContent::Alias(value) | NodeContent::Collection(value), _) => value,
            (NodeContent::Plain(text), None) => scalar::resolve(&text),
            (NodeContent::Plain(text) | NodeContent::Text(text), Some(tag))
                if let Some(tag) = tag.strip_prefix(CORE_TAGS) =>
            {
                let value = scalar::resolve_tagged(tag, &text);
                value.ok_or_else(|| self.input.error(format_args!("the value is not a valid !!{tag}")))?
            }
            (NodeContent::Plain(text) | NodeContent::Text(text), _) => Value::String(text),
        };
        if let Some(anchor) = properties.anchor {
            self.count_copy(footprint(&value))?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    /// Later entries win, and of several merged maps the first one does.
    pub fn add_entry(&self, entries: &mut Vec<(Str, Value)>, key: Key, value: Value) -> Result<()> {
        if let Key::Name(name) = key {
            entries.push((name, value));
            return Ok(());
        }
        let sources = if let Value::Array(several) = value { several } else { vec![value] };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                return Err(self.input.error("map merge requires map or sequence of maps as the value"));
            };
            entries.extend(source);
        }
        Ok(())
    }

    pub fn object(&mut self, entries: Vec<(Str, Value)>, path: &Path<'_>) -> Value {
        Value::Object(Map::from_entries(entries, |name| {
            if self.duplicates.len() < MAX_REPORTED {
                self.duplicates.push(path.field(name).to_string());
            }
        }))
    }
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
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
