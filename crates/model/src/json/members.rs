//! Finding one's way in canonical JSON without building its tree.

use std::ops::Range;

/// The members of the object whose `{` is at `start`: each one's name as it is spelled, and where its value lies.
///
/// Only for text that [`write`](super::write) made. In any other the answers mean nothing.
pub fn members(text: &[u8], start: usize) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let mut at = start;
    std::iter::from_fn(move || {
        let [b'{' | b',', b'"', ..] = text.get(at..)? else { return None };
        let colon = end_of_string(text, at + 1);
        let name = text.get(at + 2..colon - 1)?;
        at = end_of_value(text, colon + 1);
        (colon < at).then_some((name, colon + 1..at))
    })
}

/// Just behind the string whose opening quote is at `quote`.
pub(super) fn end_of_string(text: &[u8], quote: usize) -> usize {
    let mut at = quote + 1;
    while let Some(offset) = text.get(at..).and_then(|rest| rest.iter().position(|byte| matches!(byte, b'"' | b'\\'))) {
        if text[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    text.len()
}

/// At the comma or bracket that follows the value.
pub(super) fn end_of_value(text: &[u8], mut at: usize) -> usize {
    let mut depth = 0_usize;
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => at = end_of_string(text, at) - 1,
            b',' | b'}' | b']' if depth == 0 => return at,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    text.len()
}
