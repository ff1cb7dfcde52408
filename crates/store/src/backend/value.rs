//! What a durable back end keeps under a key: a CRC-32 of that key and the content, then the content.
//!
//! The content is the record's stored form, or `0x40`, that form's length (`u16`, little-endian) and an LZ4 block of it.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use lz4_flex::block;

/// The first byte of compressed content. No stored form starts with it.
const COMPRESSED: u8 = 0x40;
const SUM_BYTES: usize = 4;

/// The sizes of the stored forms that are compressed. Smaller ones gain little, and larger ones are rare.
const COMPRESSIBLE: RangeInclusive<u16> = 1 << 10..=16 << 10;

/// Replaces `value` with what is to be kept under `key`.
pub(super) fn pack(key: &[u8], stored: &[u8], value: &mut Vec<u8>) {
    value.clear();
    value.extend([0; SUM_BYTES]);
    if !compress(stored, value) {
        value.truncate(SUM_BYTES);
        value.extend(stored);
    }
    let (sum, content) = value.split_at_mut(SUM_BYTES);
    sum.copy_from_slice(&checksum(key, content));
}

/// Appends the compressed content. Returns `false` if the content is better stored as it is.
fn compress(stored: &[u8], value: &mut Vec<u8>) -> bool {
    let Some(length) = u16::try_from(stored.len()).ok().filter(|length| COMPRESSIBLE.contains(length)) else {
        return false;
    };
    value.push(COMPRESSED);
    value.extend(length.to_le_bytes());
    let start = value.len();
    value.resize(start + block::get_maximum_output_size(stored.len()), 0);
    let Ok(written) = block::compress_into(stored, &mut value[start..]) else {
        return false;
    };
    value.truncate(start + written);
    value.len() < stored.len()
}

/// The stored form that is kept under `key`, unless the value is damaged or belongs under another.
pub(super) fn unpack<'a>(key: &[u8], value: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let (_, content) = value.split_first_chunk().filter(|(sum, content)| **sum == checksum(key, content))?;
    let [COMPRESSED, low, high, compressed @ ..] = content else { return Some(content.into()) };
    let length = usize::from(u16::from_le_bytes([*low, *high]));
    block::decompress(compressed, length).ok().filter(|stored| stored.len() == length).map(Cow::Owned)
}

fn checksum(key: &[u8], content: &[u8]) -> [u8; SUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(content);
    hasher.finalize().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(stored: &[u8]) -> Vec<u8> {
        let mut value = b"what the buffer held".to_vec();
        pack(b"key", stored, &mut value);
        assert_eq!(unpack(b"key", &value).as_deref(), Some(stored));
        value
    }

    #[test]
    fn only_forms_of_middling_size_that_shrink_are_compressed() {
        for (length, shrinks) in [(0, false), (1023, false), (1024, true), (16_384, true), (16_385, false)] {
            assert_eq!(packed(&vec![1; length]).len() < length, shrinks, "{length}");
        }
        let mut sealed = vec![0x80; 4096];
        fastrand::Rng::with_seed(1).fill(&mut sealed[1..]);
        assert_eq!(packed(&sealed)[SUM_BYTES..], sealed);
    }

    #[test]
    fn a_value_is_refused_under_another_key_and_with_any_byte_changed() {
        let value = packed(&[1; 2000]);
        assert_eq!(unpack(b"other", &value), None);
        for at in 0..value.len() {
            let mut damaged = value.clone();
            damaged[at] ^= 0x40;
            assert_eq!(unpack(b"key", &damaged), None);
            assert_eq!(unpack(b"key", &value[..at]), None);
        }
    }
}
