//! Reading stored JSON without its bulk.

use serde::de::{Error, IgnoredAny};

use super::{JsonError, parse_stored};
use crate::Value;

/// Parses stored JSON, except for the value of `field` wherever that is the first of an object. That value is replaced
/// with `[start, end]`, its position in `text`.
pub fn parse_outline(text: &[u8], field: &str) -> Result<Value, JsonError> {
    let text = std::str::from_utf8(text).map_err(serde_json::Error::custom)?;
    // Inside a string the quotes would be escaped, so this can only be the field.
    let marker = format!("{{\"{field}\":");
    let mut outline = String::new();
    let mut copied = 0;
    while let Some(at) = text[copied..].find(&marker) {
        let start = copied + at + marker.len();
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
        values.next().transpose()?;
        outline.push_str(&text[copied..start]);
        copied = start + values.byte_offset();
        outline.push_str(&format!("[{start},{copied}]"));
    }
    outline.push_str(&text[copied..]);
    parse_stored(outline.as_bytes())
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_outline_points_at_what_it_leaves_out() {
        let text = r#"{"a":{"big":{"big":"}"}},"b":"{\"big\":1}","c":{"big":7}}"#;
        let outline = super::parse_outline(text.as_bytes(), "big").unwrap();
        let part = |path| &text[outline.at(path)[0].int() as usize..outline.at(path)[1].int() as usize];
        assert_eq!([part("a.big"), outline["b"].str(), part("c.big")], [r#"{"big":"}"}"#, r#"{"big":1}"#, "7"]);
    }
}
