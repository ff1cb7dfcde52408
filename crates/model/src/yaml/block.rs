//! Lists and maps that are held together by their indentation.

use super::Result;
use super::node::{Key, NodeContent, Properties, YamlReader};
use crate::{Path, Value};

/// The collection around a node.
#[derive(Clone, Copy)]
pub(super) struct Parent {
    /// Where its dashes or keys stand.
    column: usize,
    /// A list in a map need not be indented.
    is_map: bool,
}

impl<'a> YamlReader<'a> {
    pub fn block_value(&mut self, parent: Option<Parent>, path: &Path<'_>, levels: usize) -> Result<Value> {
        let (properties, content) = self.block_node(parent, path, levels)?;
        self.value(properties, content)
    }

    fn block_node(
        &mut self,
        parent: Option<Parent>,
        path: &Path<'_>,
        levels: usize,
    ) -> Result<(Properties<'a>, NodeContent)> {
        let least_indent = parent.map_or(0, |parent| parent.column + 1);
        // The properties that have a line to themselves. Those before a key on the same line belong to the key.
        let mut outer = Properties::default();
        loop {
            self.input.skip_space();
            let start = self.input;
            let is_inside = start.column >= least_indent;
            if start.is_at_document_end() || start.column + 1 < least_indent {
                return Ok((outer, NodeContent::EMPTY));
            }
            if start.rest.starts_with(['|', '>']) {
                return Ok((outer, NodeContent::Text(self.input.block_scalar(parent.map(|parent| parent.column))?)));
            }
            if start.is_indentation && start.is_at('-') && (is_inside || parent.is_some_and(|parent| parent.is_map)) {
                return Ok((outer, self.block_list(is_inside, path, levels)?));
            }
            if !is_inside {
                return Ok((outer, NodeContent::EMPTY));
            }
            if start.is_indentation && start.is_at('?') {
                return Ok((outer, self.block_map(start.column, None, path, levels)?));
            }

            let own = self.properties()?;
            let is_alone = self.input.line > start.line || self.input.rest.is_empty();
            if is_alone || self.input.rest.starts_with(['|', '>']) {
                outer = self.join(outer, own)?;
                continue;
            }
            let content = self.key_or_value(&own, least_indent, path, levels)?;
            if start.is_indentation && self.input.is_after_key(&start) {
                let first = self.key(own, content)?;
                return Ok((outer, self.block_map(start.column, Some(first), path, levels)?));
            }
            return Ok((self.join(outer, own)?, content));
        }
    }

    fn key_or_value(
        &mut self,
        properties: &Properties<'_>,
        least_indent: usize,
        path: &Path<'_>,
        levels: usize,
    ) -> Result<NodeContent> {
        match self.inline(least_indent, path, levels)? {
            Some(content) => Ok(content),
            None if !properties.is_empty() => Ok(NodeContent::EMPTY),
            None => Err(self.input.unexpected("node content")),
        }
    }

    /// Moves to the next entry of the collection in this column, if it has one.
    fn has_entry(&mut self, column: usize, expected: &str) -> Result<bool> {
        self.input.skip_space();
        if self.input.is_at_document_end() || (self.input.column < column && self.input.peek() != Some('\t')) {
            return Ok(false);
        }
        if self.input.column != column || !self.input.is_indentation {
            return Err(self.input.unexpected(expected));
        }
        Ok(true)
    }

    /// Reads a block list. One that is not indented ends at the next key of its map.
    fn block_list(&mut self, is_indented: bool, path: &Path<'_>, levels: usize) -> Result<NodeContent> {
        let column = self.input.column;
        let levels = self.descend(levels)?;
        let mut items = Vec::new();
        while self.has_entry(column, "'-' indicator")? && self.input.is_at('-') {
            self.input.take(1);
            items.push(self.block_value(Some(Parent { column, is_map: false }), &path.index(items.len()), levels)?);
        }
        if is_indented && self.input.column == column && !self.input.is_at_document_end() {
            return Err(self.input.unexpected("'-' indicator"));
        }
        Ok(NodeContent::Collection(Value::Array(items)))
    }

    /// Reads a block map. If there is a `first` key, the input is at its colon.
    fn block_map(
        &mut self,
        column: usize,
        mut first: Option<Key>,
        path: &Path<'_>,
        levels: usize,
    ) -> Result<NodeContent> {
        let parent = Some(Parent { column, is_map: true });
        let levels = self.descend(levels)?;
        let mut entries = Vec::new();
        while first.is_some() || self.has_entry(column, "key")? {
            let (key, has_value) = match first.take() {
                Some(key) => (key, true),
                None if self.input.is_at('?') => {
                    self.input.take(1);
                    let (properties, content) = self.block_node(parent, path, levels)?;
                    (self.key(properties, content)?, self.has_entry(column, "key")? && self.input.is_at(':'))
                }
                None => (self.block_key(column, path, levels)?, true),
            };
            let mut value = Value::Null;
            if has_value {
                self.input.take(1);
                value = self.block_value(parent, &path.field(key.name()), levels)?;
            }
            self.add_entry(&mut entries, key, value)?;
        }
        Ok(NodeContent::Collection(self.object(entries, path)))
    }

    fn block_key(&mut self, column: usize, path: &Path<'_>, levels: usize) -> Result<Key> {
        let start = self.input;
        if start.is_at('-') || start.is_at(':') {
            return Err(start.unexpected("key"));
        }
        let properties = self.properties()?;
        let content = self.key_or_value(&properties, column + 1, path, levels)?;
        if !self.input.is_after_key(&start) {
            return Err(start.error("could not find expected ':'"));
        }
        self.key(properties, content)
    }
}
