//! Lists and maps between brackets and braces.

use super::Result;
use super::node::{NodeContent, Properties, YamlReader};
use crate::{Path, Str, Value};

/// Where a collection stands.
#[derive(Clone, Copy)]
struct FlowContext<'a> {
    /// The indentation of the enclosing block, which only tabs have to respect.
    least_indent: usize,
    path: &'a Path<'a>,
    levels: usize,
}

/// The start of an entry.
struct Opening<'a> {
    properties: Properties<'a>,
    content: NodeContent,
    /// Whether `?` or a colon has made it a key.
    is_key: bool,
}

impl<'a> YamlReader<'a> {
    pub fn flow_collection(&mut self, least_indent: usize, path: &Path<'_>, levels: usize) -> Result<Value> {
        let place = FlowContext { least_indent, path, levels: self.descend(levels)? };
        let was_in_flow = std::mem::replace(&mut self.input.in_flow, true);
        let collection = if self.input.take(1) == "[" { self.flow_list(place)? } else { self.flow_map(place)? };
        (self.input.in_flow, self.input.is_indentation) = (was_in_flow, false);
        Ok(collection)
    }

    fn flow_list(&mut self, place: FlowContext<'_>) -> Result<Value> {
        let mut items = Vec::new();
        while !self.is_closed_by(']') {
            let path = place.path.index(items.len());
            let place = FlowContext { path: &path, ..place };
            let opening = self.opening(place)?;
            if opening.is_key {
                let mut only = Vec::new();
                self.flow_entry(opening, FlowContext { levels: self.descend(place.levels)?, ..place }, &mut only)?;
                items.push(self.object(only, &path));
            } else {
                items.push(self.value(opening.properties, opening.content)?);
            }
            self.separator(']')?;
        }
        Ok(Value::Array(items))
    }

    fn flow_map(&mut self, place: FlowContext<'_>) -> Result<Value> {
        let mut entries = Vec::new();
        while !self.is_closed_by('}') {
            let opening = self.opening(place)?;
            self.flow_entry(opening, place, &mut entries)?;
            self.separator('}')?;
        }
        Ok(self.object(entries, place.path))
    }

    fn is_closed_by(&mut self, bracket: char) -> bool {
        self.input.skip_space();
        self.input.take_if(bracket)
    }

    fn separator(&mut self, bracket: char) -> Result<()> {
        self.input.skip_space();
        if self.input.take_if(',') || self.input.peek() == Some(bracket) {
            return Ok(());
        }
        Err(self.input.unexpected(&format!("',' or '{bracket}'")))
    }

    fn opening(&mut self, place: FlowContext<'_>) -> Result<Opening<'a>> {
        let is_explicit = self.input.take_if('?');
        let start = self.input;
        let (properties, content) = self.flow_node(place)?;
        if content.is_none() && properties.is_empty() {
            return Err(self.input.unexpected("node content"));
        }
        let is_key = self.input.is_after_key(&start) || is_explicit;
        Ok(Opening { properties, content: content.unwrap_or(NodeContent::EMPTY), is_key })
    }

    fn flow_entry(
        &mut self,
        opening: Opening<'a>,
        place: FlowContext<'_>,
        entries: &mut Vec<(Str, Value)>,
    ) -> Result<()> {
        let key = self.key(opening.properties, opening.content)?;
        let mut value = Value::Null;
        if opening.is_key && self.input.take_if(':') {
            let (properties, content) = self.flow_node(FlowContext { path: &place.path.field(key.name()), ..place })?;
            value = self.value(properties, content.unwrap_or(NodeContent::EMPTY))?;
        }
        self.add_entry(entries, key, value)
    }

    fn flow_node(&mut self, place: FlowContext<'_>) -> Result<(Properties<'a>, Option<NodeContent>)> {
        self.input.skip_space();
        Ok((self.properties()?, self.inline(place.least_indent, place.path, place.levels)?))
    }
}
