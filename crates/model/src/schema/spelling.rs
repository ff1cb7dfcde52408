//! The one way in which Kubernetes writes each time, duration, quantity and byte string.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};

use super::Special;
use crate::time::{self, Moment};
use crate::{Quantity, Str, Value};

/// The first second of the year 1, which Go uses for "no time".
const ZERO_TIME_SECONDS: i64 = -62_135_596_800;

/// A base64 decoder that ignores the unused bits of the last character, as Go does.
const LENIENT: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// Rewrites a time, duration or quantity, and tells whether it is one. The zero time becomes null.
pub(super) fn respell(special: Special, value: &mut Value) -> bool {
    let spelled = match (special, &*value) {
        (Special::Time, Value::String(text)) => Moment::parse(text).map(|time| instant(time, 0)),
        (Special::MicroTime, Value::String(text)) => Moment::parse(text).map(|time| instant(time, 6)),
        (Special::Duration, Value::String(text)) => time::parse_duration(text).map(|d| time::format_duration(d).into()),
        (Special::Quantity, Value::String(text)) if Quantity::is_plainly_canonical(text) => return true,
        (Special::Quantity, Value::String(text)) => quantity(text.trim()),
        (Special::Quantity, Value::Int(_) | Value::Float(_)) => quantity(&value.to_string()),
        _ => None,
    };
    spelled.map(|spelled| *value = spelled).is_some()
}

/// Whether a time that is known to be valid needs no rewriting.
pub(super) fn is_canonical_time(special: Special, text: &str) -> bool {
    let model = if special == Special::Time { "2025-01-02T03:04:05Z" } else { "2025-01-02T03:04:05.000000Z" };
    text.len() == model.len() && text.ends_with('Z') && !text.starts_with("0001")
}

/// Whether a time has the six decimals that Kubernetes demands of a `MicroTime`.
pub(super) fn has_microseconds(text: &str) -> bool {
    matches!(text.as_bytes().get(19..), Some([b'.', rest @ ..]) if rest.iter().take_while(|byte| byte.is_ascii_digit()).count() == 6)
}

fn instant(time: Moment, decimals: usize) -> Value {
    if time.since_1970().as_secs() == ZERO_TIME_SECONDS { Value::Null } else { Value::String(time.format(decimals)) }
}

fn quantity(text: &str) -> Option<Value> {
    Quantity::respell(text).ok().map(Value::String)
}

/// Rewrites base64 without line breaks, and tells whether it is base64.
pub(super) fn respell_bytes(text: &mut Str) -> bool {
    if STANDARD.decode(text.as_bytes()).is_ok() {
        return true;
    }
    let joined: Vec<u8> = text.bytes().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect();
    LENIENT.decode(joined).map(|bytes| *text = STANDARD.encode(bytes).into()).is_ok()
}

/// Rewrites a list of numbers as base64, and tells whether each of them is a byte.
pub(super) fn respell_listed_bytes(list: &mut Value) -> bool {
    let bytes: Option<Vec<u8>> = list.items().iter().map(|item| item.as_int()?.try_into().ok()).collect();
    let Some(bytes) = bytes else { return false };
    *list = STANDARD.encode(bytes).into();
    true
}
