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
    while let Some(offset) = text.get(at..).and_then(find_quote_or_backslash) {
        if text[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    text.len()
}

/// Looks at eight bytes at a time. Most strings are too short for a call of `memchr` to pay.
#[inline]
fn find_quote_or_backslash(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        // The lowest bit that this sets lies in the first byte that equals `wanted`.
        let marks = |wanted: u8| {
            let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
            differences.wrapping_sub(ONES) & !differences & (ONES << 7)
        };
        let found = marks(b'"') | marks(b'\\');
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|byte| matches!(byte, b'"' | b'\\')).map(|offset| words.len() * 8 + offset)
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_string_ends_at_its_own_quote_wherever_that_lies() {
        for length in 0..20 {
            for middle in ["", "#", "é", r#"\""#, r"\\"] {
                let string = format!(r#""{}{middle}""#, "a".repeat(length));
                for following in ["", r#","another":"\\""#] {
                    assert_eq!(super::end_of_string([&string, following].concat().as_bytes(), 0), string.len());
                }
            }
        }
    }
}
