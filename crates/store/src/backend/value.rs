//! What a durable back end keeps under a key: a CRC-32 of that key and the record's stored form, then the stored form.

/// Replaces `value` with what is to be kept under `key`.
pub(super) fn pack(key: &[u8], stored: &[u8], value: &mut Vec<u8>) {
    value.clear();
    value.extend(checksum(key, stored));
    value.extend(stored);
}

/// The stored form that is kept under `key`, unless the value is damaged or belongs under another.
pub(super) fn unpack<'a>(key: &[u8], value: &'a [u8]) -> Option<&'a [u8]> {
    let (sum, stored) = value.split_first_chunk()?;
    (*sum == checksum(key, stored)).then_some(stored)
}

fn checksum(key: &[u8], stored: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(stored);
    hasher.finalize().to_le_bytes()
}
