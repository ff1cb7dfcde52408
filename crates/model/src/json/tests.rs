use super::*;
use crate::{Value, value};

fn check(text: &str, canonical: &str) {
    assert_eq!(parse(text.as_bytes()).unwrap().value.to_string(), canonical);
}

#[test]
fn the_encoding_is_canonical() {
    check(r#"{ "b": [1, 2.5, null], "a": {"y": true, "x": ""} }"#, r#"{"a":{"x":"","y":true},"b":[1,2.5,null]}"#);
    check("[3.0, 1e3, 1e30, 0.00000001, 9223372036854775807]", "[3,1000,1e30,1e-8,9223372036854775807]");
    check(r#""\u00e9 \"\\ \n \u0001""#, r#""é \"\\ \n \u0001""#);
    check("\u{feff}{}\r\n", "{}");
}

#[test]
fn a_repeated_field_keeps_its_last_value_and_is_reported() {
    let parsed = parse(br#"{"a": [{"k": 1, "j": 0, "k": 2}]}"#).unwrap();
    assert_eq!(parsed.value, value!({"a": [{"j": 0, "k": 2}]}));
    assert_eq!(parsed.duplicates, ["a[0].k"]);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(parse(nested(MAX_DEPTH).as_bytes()).unwrap().value.depth(), MAX_DEPTH);
    assert!(parse(nested(1_000_000).as_bytes()).unwrap_err().to_string().contains("limit of 200 levels"));
}

#[test]
fn bytes_that_are_not_text_are_replaced() {
    assert_eq!(parse(b"\"a\xffb\"").unwrap().value, "a\u{fffd}b");
}

#[test]
fn members_are_found_whatever_their_text_holds() {
    let object = value!({"": {}, "a": [1, {"b": "]}\\\",\\"}], "c": "\"", "d": null});
    let text = to_vec(&object);
    let found = members(&text, 0).map(|(name, at)| (str::from_utf8(name).unwrap(), parse_stored(&text[at]).unwrap()));
    assert_eq!(found.collect::<crate::Map>(), *object.entries());
    for cut in 0..text.len() {
        assert!(members(&text[..cut], 0).all(|(_, at)| at.start <= at.end && at.end <= cut));
    }
}

#[test]
fn any_character_is_escaped_wherever_it_stands() {
    for letter in '\0'..='\u{a0}' {
        for (before, after) in (0..18).flat_map(|before| (0..9).map(move |after| (before, after))) {
            let text = format!("{}{letter}{}", "a".repeat(before), "b".repeat(after));
            assert_eq!(to_vec(&text.as_str().into()), serde_json::to_vec(&text).unwrap());
        }
    }
}

#[test]
fn a_tape_shows_what_the_tree_holds_and_survives_any_cut() {
    fn rebuilt(part: TapeValue<'_>) -> Value {
        match part.json().as_bytes()[0] {
            b'{' => Value::Object(part.entries().map(|(name, member)| (name, rebuilt(member))).collect()),
            b'[' => part.items().map(rebuilt).collect(),
            b'"' => Value::from(&*part.text()),
            _ => part.parse(),
        }
    }
    let object = value!({"": {}, "a\"": [1.5, [], {"é": "]}\\\",\\"}], "c": "\n", "d": null, "e": true});
    let text = object.to_string();
    assert_eq!(Tape::of(&text).root().map(rebuilt), Some(object));
    for (cut, _) in text.char_indices() {
        for half in [&text[..cut], &text[cut..]] {
            Tape::of(half).root().map(rebuilt);
        }
    }
}
