//! Short hashes of bytes and values. They are stored, so they must stay the same across releases.

use aws_lc_rs::digest::{Context, SHA256};
use roadstead_model::{Str, Value, json};

pub(crate) fn of<ClusterPart: AsRef<[u8]>>(parts: impl IntoIterator<Item = ClusterPart>) -> Str {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.as_ref().len() as u64).to_le_bytes());
        context.update(part.as_ref());
    }
    let digest = context.finish();
    let digits = digest.as_ref()[..12].iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

pub(crate) fn of_value(value: &Value) -> Str {
    of([json::to_vec(value)])
}
