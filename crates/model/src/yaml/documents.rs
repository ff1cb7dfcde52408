//! From bytes to documents: the one of a request or a configuration, or all those of a manifest.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::input::Input;
use super::node::YamlReader;
use super::{Result, YamlError, scalar};
use crate::Path;
use crate::json::{self, MAX_DEPTH, Parsed};

/// The effort of reading.
const STEPS_PER_BYTE: usize = 4;

/// Escapes of JSON that the dialect lacks: a slash, and the halves of a surrogate pair.
const JSON_ESCAPES: [&str; 3] = ["\\/", "\\ud", "\\uD"];

/// Reads the first document, which is null if there is none. As in Kubernetes, a key that replaces a merged one counts
/// as a duplicate.
pub fn parse(bytes: &[u8]) -> Result<Parsed> {
    crate::effort::spend(STEPS_PER_BYTE * bytes.len());
    let text = decode(bytes)?;

    // Most apply patches are JSON, which its own parser reads faster.
    if starts_like_json(&text)
        && !JSON_ESCAPES.iter().any(|escape| text.contains(escape))
        && let Ok(parsed) = read_json(&text)
    {
        return Ok(parsed);
    }
    first_document(&text, 1)
}

/// Reads a file as `kubectl apply -f` does: JSON objects in a row, or YAML documents between lines of `---`. Empty
/// documents are left out.
pub fn parse_all(bytes: &[u8]) -> Result<Vec<Parsed>> {
    crate::effort::spend(STEPS_PER_BYTE * bytes.len());
    let text = decode(bytes)?;
    let (mut documents, json_bytes) = leading_json(&text)?;

    let (json, yaml) = text.split_at(json_bytes);
    let mut first_line = 1 + json.matches('\n').count();
    let mut document = String::new();
    for (line, number) in yaml.lines().chain(["---"]).zip(first_line..) {
        let Some(remark) = line.strip_prefix("---").map(str::trim) else {
            document.extend([line, "\n"]);
            continue;
        };
        if !remark.is_empty() && !remark.starts_with('#') {
            let problem = format!("line {number}: invalid Yaml document separator");
            return Err(YamlError::new(format!("{problem}: {remark}")).or_unquoted(YamlError::new(problem)));
        }
        // Files that were joined each bring their byte order mark.
        documents.push(first_document(document.strip_prefix('\u{feff}').unwrap_or(&document), first_line)?);
        document.clear();
        first_line = number + 1;
    }
    documents.retain(|document| document.value.is_set());
    Ok(documents)
}

/// The JSON values at the start of a file, and their length. YAML may follow one of them, but not several.
fn leading_json(text: &str) -> Result<(Vec<Parsed>, usize)> {
    let mut documents = Vec::new();
    let mut end = 0;
    if !starts_like_json(text) {
        return Ok((documents, end));
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    while let Some(outcome) = values.next() {
        match outcome {
            Ok(_) => documents.push(read_json(&text[end..values.byte_offset()])?),
            Err(error) if documents.len() > 1 => return Err(YamlError::new(format!("json: {error}"))),
            Err(_) => return Ok((documents, end)),
        }
        end = values.byte_offset();
    }
    Ok((documents, text.len()))
}

fn starts_like_json(text: &str) -> bool {
    text.trim_ascii_start().starts_with('{')
}

fn read_json(text: &str) -> Result<Parsed> {
    let mut parsed = json::parse(text.as_bytes()).map_err(|error| YamlError::new(format!("json: {error}")))?;
    scalar::whole_floats_to_ints(&mut parsed.value);
    Ok(parsed)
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
    text.ok_or_else(|| YamlError::new("the text is neither UTF-8 nor UTF-16 with a byte order mark".into()))
}

/// Kubernetes does not look at what follows the document's value.
fn first_document(text: &str, first_line: usize) -> Result<Parsed> {
    let text = if text.contains(['\r', '\u{85}']) {
        Cow::Owned(text.replace("\r\n", "\n").replace(['\r', '\u{85}'], "\n"))
    } else {
        Cow::Borrowed(text)
    };
    let mut reader = YamlReader::new(Input::new(&text, first_line)?);
    reader.prologue()?;
    let root = reader.block_value(None, &Path::Root, MAX_DEPTH)?;
    Ok(Parsed { value: root, duplicates: reader.duplicates })
}
