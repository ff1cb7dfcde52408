//! The server's tables, laid out as kubectl does.

use std::io;

use roadstead_model::{Value, value};

use super::flags::Format;
use super::{GetFlags, Printer, objects_in, type_prefix};
use crate::client::DiscoveredResource;
use crate::terminal;

pub struct Tables<'a> {
    flags: &'a GetFlags,
    /// Whether there are several types, so that each name must say its own.
    shows_types: bool,
    /// A table for each type. None is printed before its last page, which may widen a column.
    tables: Vec<Table>,
}

struct Table {
    type_prefix: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl<'a> Tables<'a> {
    pub fn new(flags: &'a GetFlags, shows_types: bool) -> Self {
        Self { flags, shows_types, tables: Vec::new() }
    }

    /// A line of the table: these cells, with the columns that only the client adds.
    fn line(&self, cells: impl Iterator<Item = String>, namespace: Option<&str>, labels: String) -> Vec<String> {
        let namespace = namespace.filter(|_| self.flags.spans_namespaces()).map(String::from);
        namespace.into_iter().chain(cells).chain(self.flags.show_labels.then_some(labels)).collect()
    }
}

impl Printer for Tables<'_> {
    fn accept(&self, _is_list: bool) -> &'static str {
        "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"
    }

    fn take(&mut self, resource: &DiscoveredResource, reply: Value) -> io::Result<usize> {
        let page = if reply.has("columnDefinitions") { reply } else { table_of_names(reply) };
        let is_shown =
            |(_, column): &(_, &Value)| column["priority"].int() == 0 || self.flags.output == Some(Format::Wide);
        let columns: Vec<_> = page["columnDefinitions"].items().iter().enumerate().filter(is_shown).collect();
        let type_prefix = type_prefix(resource);

        let mut rows = Vec::new();
        for row in page["rows"].items() {
            let cells = columns.iter().map(|(position, column)| {
                let prefix = if self.shows_types && column["format"] == "name" { type_prefix.as_str() } else { "" };
                format!("{prefix}{}", cell_text(&row["cells"][*position]))
            });
            let object = &row["object"];
            rows.push(self.line(cells, resource.namespaced.then_some(object.namespace()), labels_of(object)));
        }

        let count = rows.len();
        if let Some(table) = self.tables.last_mut().filter(|table| table.type_prefix == type_prefix) {
            table.rows.append(&mut rows);
        } else if count > 0 {
            let names = columns.iter().map(|(_, column)| column["name"].str().to_uppercase());
            let header = self.line(names, resource.namespaced.then_some("NAMESPACE"), "LABELS".into());
            self.tables.push(Table { type_prefix, header, rows });
        }
        Ok(count)
    }

    fn finish(&mut self) -> io::Result<()> {
        for (position, Table { header, rows, .. }) in self.tables.drain(..).enumerate() {
            let header = (!self.flags.no_headers).then_some(header);
            if position > 0 && header.is_some() {
                terminal::say("");
            }
            terminal::table(header.into_iter().chain(rows));
        }
        Ok(())
    }
}

/// What is shown for an aggregated server that makes no tables.
fn table_of_names(reply: Value) -> Value {
    let row = |object: Value| value!({"cells": [object.name()], "object": {"metadata": &object["metadata"]}});
    let rows: Value = objects_in(reply).into_iter().map(row).collect();
    value!({"columnDefinitions": [{"name": "Name", "format": "name"}], "rows": rows})
}

/// A cell is one line, so a text of several is cut short.
fn cell_text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => match text.split_once(['\n', '\r', '\x0c']) {
            Some((first_line, _)) => format!("{first_line}..."),
            None => text.to_string(),
        },
        Value::Array(items) => format!("[{}]", items.iter().map(cell_text).collect::<Vec<_>>().join(" ")),
        other => other.to_string(),
    }
}

fn labels_of(object: &Value) -> String {
    let labels: Vec<_> =
        object.labels().entries().iter().map(|(key, value)| format!("{key}={}", value.str())).collect();
    if labels.is_empty() { "<none>".into() } else { labels.join(",") }
}
