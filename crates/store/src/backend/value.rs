//! The one place where a payload becomes the bytes that a durable back end stores, and back: a CRC-32 of the stored key and
//! the payload, then the payload.

use crate::Payload;

/// Replaces `value` with what is to be stored under `key`.
pub(super) fn pack(key: &[u8], payload: &Payload, value: &mut Vec<u8>) {
    value.clear();
    value.extend(checksum(key, payload.as_bytes()));
    value.extend(payload.as_bytes());
}

/// The payload that is stored under `key`, unless the value is damaged or belongs under another.
pub(super) fn unpack(key: &[u8], value: &[u8]) -> Option<Payload> {
    let (_, payload) = value.split_first_chunk().filter(|(sum, payload)| **sum == checksum(key, payload))?;
    Payload::from_bytes(payload)
}

fn checksum(key: &[u8], payload: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(payload);
    hasher.finalize().to_le_bytes()
}
