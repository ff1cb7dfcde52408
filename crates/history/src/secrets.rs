//! A Secret without its values. It keeps its keys, so that its history still shows which came, went or changed.

use std::collections::HashMap;
use std::ops::Range;

use roadstead_kinds::core::secret::is_copy_of_values;
use roadstead_model::{Str, json};
use roadstead_store::{Envelope, Payload, Record};

use crate::content::{self, Field, Level};

/// What stands in for a value. It is not base64, so a client that writes the Secret back by mistake is refused.
const PLACEHOLDER: &[u8] = br#""<redacted>""#;

/// What a reader is shown for a value that is not the one from before the change.
pub(crate) const CHANGED_PLACEHOLDER: &str = "<redacted, changed>";

/// The hidden section of a payload that has lost values. A real Secret has none.
const MARK: &[u8] = b"redacted";

/// How many changed keys an entry names.
const MAX_CHANGED_KEYS: usize = 32;

/// Whether values have been taken out of this state.
pub(crate) fn is_redacted(state: &Record) -> bool {
    state.key().resource == crate::SECRETS && state.hidden() == MARK
}

/// The record without its values, and without the copies of them in its annotations.
pub(crate) fn redact_record(secret: &Record) -> Record {
    Record::new(secret.key().clone(), secret.revision(), redact(secret.payload()))
}

/// The payload without its values. One that has none stays as it is, and so can still be brought back.
pub(crate) fn redact(secret: &Payload) -> Payload {
    let whole = secret.body();
    let mut places = Vec::new();
    for field in content::fields(whole) {
        if field.is(Level::Top, "data") {
            places.extend(json::members(whole, field.place.start).map(|(_, place)| place));
        } else if field.level == Level::Annotations && is_copy(&field) {
            places.push(field.place);
        }
    }
    if places.is_empty() {
        return secret.clone();
    }

    let mut body = Vec::new();
    let mut copied_to = 0;
    for Range { start, end } in places {
        body.extend_from_slice(&whole[copied_to..start]);
        body.extend_from_slice(PLACEHOLDER);
        copied_to = end;
    }
    body.extend_from_slice(&whole[copied_to..]);

    let owners: Vec<_> = secret.owners().collect();
    let envelope = Envelope {
        version: secret.version(),
        uid: secret.uid(),
        owners: &owners,
        deleting: secret.is_deleting(),
        hidden: MARK,
        body: &body,
        ..Envelope::default()
    };
    envelope.encode()
}

fn is_copy(annotation: &Field<'_>) -> bool {
    let name = String::from_utf8_lossy(annotation.name);
    json::parse_stored(annotation.value).ok().is_none_or(|text| is_copy_of_values(&name, text.str()))
}

/// The keys that both states have, with different values.
pub(crate) fn changed_keys(old: &Payload, new: &Payload) -> Vec<Str> {
    let before: HashMap<_, _> = values(old).collect();
    let changed = values(new).filter(|(key, value)| before.get(key).is_some_and(|earlier| earlier != value));
    changed.take(MAX_CHANGED_KEYS).map(|(key, _)| Str::from_utf8_lossy(key)).collect()
}

fn values(secret: &Payload) -> impl Iterator<Item = (&[u8], &[u8])> {
    let data = content::fields(secret.body()).find(|field| field.is(Level::Top, "data"));
    let data = data.map(|field| field.value).unwrap_or_default();
    json::members(data, 0).map(move |(key, place)| (key, &data[place]))
}

#[cfg(test)]
mod tests {
    use roadstead_kinds::core::secret::LAST_APPLIED;
    use roadstead_model::value;

    use super::*;
    use crate::content::tests::payload;

    #[test]
    fn values_and_their_copies_go_and_all_else_stays() {
        let mut secret = value!({"metadata": {"name": "db"}, "data": {"a": "aHVzaA==", "b": ""}, "type": "Opaque"});
        secret.set_annotation(LAST_APPLIED, r#"{"stringData":{"a":"hush"}}"#);
        secret.set_annotation("team", "shop");
        let redacted = redact(&payload(&secret));

        secret.set("data", value!({"a": "<redacted>", "b": "<redacted>"}));
        secret.set_annotation(LAST_APPLIED, "<redacted>");
        assert_eq!(json::parse_stored(redacted.body()).unwrap(), secret);
        assert_eq!((redacted.hidden(), &redact(&redacted)), (MARK, &redacted));
    }

    #[test]
    fn a_copy_goes_whatever_its_name() {
        for (text, is_copy) in [
            (r#"{"kind":"Secret","stringData":{"p":"hush"}}"#, true),
            (r#"{"inner":"{\"data\" : {\"p\":\"hush\"}}"}"#, true),
            ("kind: Secret\ndata:\n  p: hush", true),
            (r#"{"metadata":{"name":"hush"}}"#, false),
            ("the data of hush", false),
        ] {
            let secret = payload(&value!({"metadata": {"name": "db", "annotations": {"copy": text}}}));
            assert_eq!(String::from_utf8_lossy(redact(&secret).body()).contains("hush"), !is_copy, "{text}");
        }
    }

    #[test]
    fn a_secret_without_values_is_whole() {
        let parent = payload(&value!({"metadata": {"name": "set"}, "type": "Opaque"}));
        assert_eq!(redact(&parent), parent);
    }

    #[test]
    fn only_keys_with_another_value_have_changed() {
        let with = |data| payload(&value!({"metadata": {"name": "db"}, "data": data}));
        let (old, new) = (value!({"a": "1", "b": "1", "c": "1"}), value!({"b": "2", "c": "1", "d": "1"}));
        assert_eq!(changed_keys(&with(old), &with(new)), ["b"]);
    }
}
