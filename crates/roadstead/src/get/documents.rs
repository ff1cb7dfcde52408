//! `-o name`, `-o json` and `-o yaml`. Each page is printed as it comes, so a long list takes no more memory.

use std::io::{self, Write};

use roadstead_model::{Value, value, yaml};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::flags::Format;
use super::{GetFlags, Printer, objects_in, type_prefix};
use crate::client::DiscoveredResource;
use crate::terminal::printable;

const JSON_START: &str = "{\n    \"apiVersion\": \"v1\",\n    \"items\": [";
const JSON_ITEM_LINE: &str = "\n        ";
const JSON_END: &str =
    "],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n";
const YAML_START: &str = "apiVersion: v1\nitems:";
const YAML_END: &str = "kind: List\nmetadata:\n  resourceVersion: \"\"\n";

pub struct Names;

impl Printer for Names {
    fn accept(&self, is_list: bool) -> &'static str {
        if is_list {
            "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json"
        } else {
            "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io,application/json"
        }
    }

    fn take(&mut self, resource: &DiscoveredResource, reply: Value) -> io::Result<usize> {
        let (objects, prefix) = (objects_in(reply), type_prefix(resource));
        let line = |object: &Value| printable(format_args!("{prefix}{}", object.name())) + "\n";
        print(&objects.iter().map(line).collect::<String>())?;
        Ok(objects.len())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whole objects: one by itself, or else all in a `List`.
pub struct Documents {
    is_json: bool,
    keeps_managed_fields: bool,
    is_one_object: bool,
    /// Whether the list has been opened.
    has_items: bool,
}

impl Documents {
    pub fn new(flags: &GetFlags, is_one_object: bool) -> Self {
        let is_json = flags.output == Some(Format::Json);
        // With `--fields`, they come only if they were asked for.
        let keeps_managed_fields = flags.show_managed_fields || flags.fields.is_some();
        Self { is_json, keeps_managed_fields, is_one_object, has_items: false }
    }

    fn text_of(&mut self, object: Value) -> io::Result<String> {
        if self.is_one_object {
            return Ok(if self.is_json { json_text(&object)? + "\n" } else { yaml_text(&object) });
        }
        let is_first = !std::mem::replace(&mut self.has_items, true);
        if self.is_json {
            let before = if is_first { JSON_START } else { "," };
            return Ok([before, JSON_ITEM_LINE, &json_text(&object)?.replace('\n', JSON_ITEM_LINE)].concat());
        }
        let item = yaml_text(&value!([object]));
        Ok(if is_first { format!("{YAML_START}\n{item}") } else { item })
    }
}

impl Printer for Documents {
    fn accept(&self, _is_list: bool) -> &'static str {
        "application/json"
    }

    fn take(&mut self, resource: &DiscoveredResource, reply: Value) -> io::Result<usize> {
        let objects = objects_in(reply);
        let (count, mut text) = (objects.len(), String::new());
        for mut object in objects {
            // The items of a built-in kind's list do not say their type.
            object.set_default("apiVersion", resource.api_version());
            object.set_default("kind", resource.kind.as_str());
            if !self.keeps_managed_fields {
                object.take("metadata.managedFields");
            }
            text += &self.text_of(object)?;
        }
        print(&text)?;
        Ok(count)
    }

    fn finish(&mut self) -> io::Result<()> {
        match (self.is_json, self.has_items) {
            _ if self.is_one_object => Ok(()),
            (true, true) => print(&format!("\n    {JSON_END}")),
            (true, false) => print(&format!("{JSON_START}{JSON_END}")),
            (false, true) => print(YAML_END),
            (false, false) => print(&format!("{YAML_START} []\n{YAML_END}")),
        }
    }
}

fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}

fn json_text(object: &Value) -> io::Result<String> {
    let mut bytes = Vec::new();
    object.serialize(&mut Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(b"    ")))?;
    // JSON lets these control characters stand in a string, but they would steer a terminal.
    let mut text = String::with_capacity(bytes.len());
    for c in String::from_utf8_lossy(&bytes).chars() {
        if c.is_control() && c != '\n' { text += &format!("\\u{:04x}", u32::from(c)) } else { text.push(c) }
    }
    Ok(text)
}

fn yaml_text(value: &Value) -> String {
    String::from_utf8_lossy(&yaml::to_vec(value)).into_owned()
}
