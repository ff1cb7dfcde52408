use super::Schema;
use crate::{Cursor, Report, Value, value, yaml};

fn read(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

/// The schema of an object whose one field, `x`, has this schema.
fn holding(schema: &str) -> Schema {
    Schema::new(&value!({"type": "object", "properties": {"x": read(schema)}}), false)
}

fn judge(schema: &Schema, new: Value, old: Option<&str>) -> Report {
    let (report, new, old) = (Report::default(), value!({"x": new}), old.map(|old| value!({"x": read(old)})));
    schema.validate(Cursor::new(&new, &report), old.as_ref());
    schema.check_rules(Cursor::new(&new, &report), old.as_ref());
    report
}

/// Each case is a value, after an old one and `=>` for an update, and the reasons and fields of its faults.
#[track_caller]
fn check(schema: &str, cases: &[(&str, &str)]) {
    let schema = holding(schema);
    for (case, expected) in cases {
        let (old, new) = case.split_once(" => ").map_or((None, *case), |(old, new)| (Some(old), new));
        let faults = judge(&schema, read(new), old).take_faults();
        let found: Vec<_> = faults.iter().map(|fault| format!("{:?} {}", fault.reason, fault.field)).collect();
        assert_eq!(found.join(", "), *expected, "{case}: {faults:?}");
    }
}

#[test]
fn pruning_keeps_what_is_declared_or_left_open() {
    let schema = holding(
        "{type: object, properties: {
            plain: {type: string}, nullable: {type: string, nullable: true}, whole: {type: number},
            open: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {shut: {type: object}}},
            inner: {type: object, x-kubernetes-embedded-resource: true}}}",
    );
    let mut object = read(
        "x: {plain: null, nullable: null, whole: 2.0, typo: 1, open: {any: [{a: null}], shut: {a: 1}},
             inner: {kind: A, metadata: {name: a, labels: {}, typo: 1}}}",
    );
    assert_eq!(schema.prune(&mut object).unwrap(), ["x.inner.metadata.typo", "x.open.shut.a", "x.typo"]);
    let kept =
        "x: {nullable: null, whole: 2, open: {any: [{a: null}], shut: {}}, inner: {kind: A, metadata: {name: a}}}";
    assert_eq!(object, read(kept));
    assert_eq!(schema.prune(&mut read("x: {inner: {kind: 1}}")).unwrap_err().path, "x.inner.kind");
}

#[test]
fn defaults_fill_absent_fields_and_nulls_that_are_not_allowed() {
    let schema = holding(
        "{type: object, default: {}, properties: {
            a: {type: integer, default: 1}, b: {type: integer, default: 2, nullable: true},
            list: {type: array, items: {type: integer, default: 3}}}}",
    );
    for (given, expected) in
        [("{}", "x: {a: 1, b: 2}"), ("x: {a: null, b: null, list: [null, 0]}", "x: {a: 1, b: null, list: [3, 0]}")]
    {
        let mut object = read(given);
        assert!(!schema.is_settled(&object));
        schema.settle(&mut object);
        assert_eq!(object, read(expected));
        assert!(schema.is_settled(&object));
    }
}

#[test]
fn defaults_cannot_blow_an_object_up() {
    let schema = holding(&format!("{{type: array, items: {{type: string, default: {}}}}}", "a".repeat(100_000)));
    let mut object = value!({"x": vec![Value::Null; 10_000]});
    schema.apply_defaults(&mut object);
    assert!(object.to_string().len() < 5_000_000);
}

#[test]
fn keywords_blame_their_fields() {
    let number = "{type: number, minimum: 0, exclusiveMinimum: true, maximum: 1}";
    check(number, &[("1", ""), ("0", "Invalid x"), ("1.5", "Invalid x")]);
    let number = "{type: number, multipleOf: 0.1}";
    check(number, &[("0.3", ""), ("0.35", "Invalid x"), ("a", "TypeInvalid x")]);
    let text = "{type: string, minLength: 2, maxLength: 3, pattern: '^é'}";
    check(text, &[("ééé", ""), ("é", "Invalid x"), ("éééé", "TooLong x"), ("ab", "Invalid x")]);
    let list = "{type: array, minItems: 1, maxItems: 1, items: {type: integer, enum: [1]}}";
    check(list, &[("[]", "Invalid x"), ("[1, 2]", "NotSupported x[1], TooMany x")]);
    let map =
        "{type: object, required: [a], maxProperties: 1, additionalProperties: {x-kubernetes-int-or-string: true}}";
    check(map, &[("{a: b}", ""), ("{b: 1, c: true}", "TooMany x, TypeInvalid x.c, Required x.a")]);
    let either = "{type: object, oneOf: [{required: [a]}, {required: [b]}], not: {required: [c]}}";
    check(either, &[("{b: 1}", ""), ("{}", "Invalid <nil>, Required x.a"), ("{a: 1, b: 1}", "Invalid <nil>")]);
    check(either, &[("{a: 1, c: 1}", "Invalid <nil>")]);
}

#[test]
fn formats_accept_exactly_their_own() {
    for (format, good, bad) in [
        ("bsonobjectid", "507f1f77bcf86cd799439011", "507f"),
        ("byte", "YQ==", "YQ"),
        ("cidr", "10.0.0.1/8", "10.0.0.1/33"),
        ("creditcard", "4111 1111 1111 1111", "4111 1111 1111 1112"),
        ("date", "2020-02-29", "2021-02-29"),
        ("datetime", "2020-02-29t23:59:59.5+01:00", "2020-02-29T24:00:00Z"),
        ("duration", "3 days", "soon"),
        ("email", "A B <a@example.com>", "a@@example.com"),
        ("hexcolor", "#fA0", "#fA00"),
        ("hostname", "a-1.example.com", "-a.example.com"),
        ("ipv4", "010.0.0.1", "::1"),
        ("ipv6", "::1", "10.0.0.1"),
        ("isbn10", "0-321-75104-3", "0-321-75104-4"),
        ("isbn13", "978-0321751041", "978-0321751042"),
        ("mac", "0000.5e00.5301", "00:00:5e:00:53"),
        ("rgbcolor", "rgb(0, 10,255)", "rgb(0,0,256)"),
        ("ssn", "123-45-6789", "123456789"),
        ("uri", "https://example.com/a", "example.com"),
        ("uuid4", "9b2e1c7a-3f1d-4c2b-8a55-0c1d2e3f4a5b", "9b2e1c7a-3f1d-5c2b-8a55-0c1d2e3f4a5b"),
    ] {
        let cases = [(&*format!("{good:?}"), ""), (&format!("{bad:?}"), "TypeInvalid x")];
        check(&format!("{{type: string, format: {format}}}"), &cases);
    }
}

const KEYED: &str = "type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k]";

#[test]
fn items_of_sets_and_maps_must_differ_unless_they_are_stored_so() {
    let set = "{type: array, x-kubernetes-list-type: set, items: {type: integer}}";
    check(set, &[("[1, 2]", ""), ("[1, 2, 1, 1]", "Duplicate x[2]"), ("[1, 1] => [2, 2]", "")]);
    check(&format!("{{{KEYED}, items: {{type: object}}}}"), &[("[{k: 1, v: 1}, {k: 1, v: 2}]", "Duplicate x[1]")]);
}

#[test]
fn an_embedded_resource_needs_its_type_and_valid_metadata() {
    check(
        "{type: object, x-kubernetes-embedded-resource: true}",
        &[
            ("{apiVersion: v1, kind: Pod}", ""),
            ("{kind: 'a b', metadata: {name: a/b}}", "Required x.apiVersion, Invalid x.kind, Invalid x.metadata.name"),
        ],
    );
}

#[test]
fn what_an_update_leaves_alone_is_spared() {
    for limit in ["maximum: 1", "x-kubernetes-validations: [{rule: self <= 1}]"] {
        let item =
            format!("items: {{type: object, properties: {{k: {{type: string}}, v: {{type: integer, {limit}}}}}}}");
        let (old, moved) = ("[{k: a, v: 5}]", "[{k: b, v: 1}, {k: a, v: 5}]");
        let (same, moved) = (format!("{old} => {old}"), format!("{old} => {moved}"));
        let changed = format!("{old} => [{{k: a, v: 6}}]");
        check(&format!("{{{KEYED}, {item}}}"), &[(&moved, ""), (&changed, "Invalid x[0].v")]);
        check(&format!("{{type: array, {item}}}"), &[(&same, ""), (&moved, "Invalid x[1].v")]);
    }
}

#[test]
fn transition_rules_need_an_old_value_unless_it_is_optional() {
    let rising = "{type: integer, x-kubernetes-validations: [{rule: self > oldSelf}]}";
    check(rising, &[("0", ""), ("1 => 2", ""), ("1 => 1", "Invalid x")]);
    let first =
        "{type: integer, x-kubernetes-validations: [{rule: oldSelf.hasValue() || self == 0, optionalOldSelf: true}]}";
    check(first, &[("0", ""), ("1", "Invalid x"), ("0 => 1", "")]);
}

#[test]
fn a_rule_chooses_its_reason_field_and_words() {
    let schema = holding(
        r#"{type: object, additionalProperties: {type: string}, x-kubernetes-validations: [
            {rule: 'false', reason: FieldValueForbidden, fieldPath: "['a.b']", messageExpression: "'is ' + self.v"},
            {rule: 'false', message: plain, messageExpression: self.absent},
            {rule: "self.absent == ''"}]}"#,
    );
    let faults: Vec<_> = judge(&schema, read("v: w"), None).take_faults().iter().map(ToString::to_string).collect();
    assert_eq!(faults[..2], ["x.[a.b]: Forbidden: is w", r#"x: Invalid value: "object": plain"#]);
    assert!(faults[2].ends_with("no such key: absent evaluating rule: self.absent == ''"), "{faults:?}");
}

#[test]
fn rules_do_not_run_on_values_of_the_wrong_type() {
    check("{type: integer, x-kubernetes-validations: [{rule: self > 0}]}", &[("a", "TypeInvalid x, Invalid <nil>")]);
}

#[test]
fn rules_stop_when_one_costs_too_much() {
    let schema = holding(
        "{type: array, items: {type: integer},
          x-kubernetes-validations: [{rule: 'self.all(a, self.all(b, a == b))'}, {rule: 'false'}]}",
    );
    let faults = judge(&schema, vec![Value::Int(1); 2000].into(), None).take_faults();
    assert!(matches!(&faults[..], [only] if only.detail.contains("cost limit")), "{faults:?}");
}
