use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roadstead_model::{Report, Value, json, patch, schema, value};

use super::{Converter, Stored, delta, fit};
use crate::testing::parse;

/// Three versions of a widget, in a short notation: a word is a type, `[a]` a list, and anything else an object.
const VERSIONS: [(&str, &str); 3] = [
    ("alpha", "{sizing: {num: integer, unit: string}, legacy: string, colour: integer, tls: {secret: string}}"),
    (
        "beta",
        "{count: integer, timeout: string, legacy: string, ports: [{name: string, num: integer}], tls: {secret: string}}",
    ),
    (
        "hub",
        "{scale: {size: integer, most: integer}, millis: integer, colour: string, tls: {secret: string, ca: string},
          endpoints: [{name: string, number: integer, protocol: string}]}",
    ),
];

const RULES: &str = r#"
hub: hub
versions:
- name: alpha
  moves: [{from: spec.sizing.num, to: spec.scale.size}]
- name: beta
  moves:
  - {from: spec.count, to: spec.scale.size}
  - {from: "spec.ports[*].num", to: "spec.endpoints[*].number"}
  toHub:
  - {path: spec.millis, when: has(self.spec.timeout), expression: duration(self.spec.timeout).getSeconds() * 1000}
  fromHub:
  - {path: spec.timeout, when: has(self.spec.millis), expression: string(self.spec.millis / 1000) + 's'}
"#;

fn schema_of(short: &Value) -> Value {
    match short {
        Value::String(_) => value!({"type": short}),
        Value::Array(items) => value!({"type": "array", "items": schema_of(&items[0])}),
        _ => {
            let properties = short.entries().iter().map(|(name, field)| (name, schema_of(field))).collect();
            value!({"type": "object", "properties": Value::Object(properties)})
        }
    }
}

fn definition() -> Value {
    let versions = VERSIONS.map(|(name, spec)| {
        value!({"name": name, "served": true, "schema": {"openAPIV3Schema": schema_of(&value!({"spec": parse(spec)}))}})
    });
    value!({"spec": {"group": "g", "versions": versions.to_vec()}})
}

fn compile(rules: &str) -> (Converter, Vec<String>) {
    let report = Report::default();
    let converter = Converter::new(&definition(), &value!({"spec": parse(rules)}), &report);
    (converter, report.take_faults().into_iter().map(|fault| fault.field).collect())
}

fn object(version: &str, spec: Value) -> Value {
    value!({"apiVersion": format!("g/{version}"), "kind": "Widget", "metadata": {"name": "a"}, "spec": spec})
}

/// One object in a store.
struct Widget {
    converter: Converter,
    storage: String,
    stored: Option<Stored>,
}

impl Widget {
    fn stored_in(storage: &str) -> Self {
        let (converter, faults) = compile(RULES);
        assert_eq!(faults, [""; 0]);
        Self { converter, storage: format!("g/{storage}"), stored: None }
    }

    fn get(&self, version: &str) -> Value {
        let read = self.stored.clone().and_then(|stored| self.converter.read(stored, &format!("g/{version}")));
        read.unwrap_or_else(|| object(version, Value::Null))
    }

    fn views(&self) -> [Value; 3] {
        VERSIONS.map(|(name, _)| self.get(name))
    }

    fn put(&mut self, object: &Value) {
        self.stored = Some(self.converter.write(object, self.stored.as_ref(), &self.storage).unwrap());
    }

    fn patch(&mut self, version: &str, spec: &str) -> &mut Self {
        let mut object = self.get(version);
        patch::merge(&mut object, value!({"spec": parse(spec)}));
        self.put(&object);
        self
    }

    #[track_caller]
    fn shows(&mut self, version: &str, spec: &str) -> &mut Self {
        assert_eq!(self.get(version), object(version, parse(spec)), "stored as {:?}", self.stored);
        self
    }
}

fn in_each_storage(scenario: impl Fn(&mut Widget)) {
    VERSIONS.iter().for_each(|(name, _)| scenario(&mut Widget::stored_in(name)));
}

#[test]
fn fields_move_both_ways() {
    in_each_storage(|widget| {
        widget.patch("beta", "{count: 2, timeout: 90s, ports: [{num: 80}, {name: b}]}");
        widget.shows("hub", "{scale: {size: 2}, millis: 90000, endpoints: [{number: 80}, {name: b}]}");
        widget.patch("alpha", "{sizing: {num: 3}, tls: {secret: s}}");
        widget.shows("beta", "{count: 3, timeout: 90s, ports: [{num: 80}, {name: b}], tls: {secret: s}}");
    });
}

#[test]
fn a_field_goes_only_through_a_version_that_holds_it_or_its_parent() {
    in_each_storage(|widget| {
        widget.patch("hub", "{scale: {size: 1, most: 9}, colour: red, tls: {secret: s, ca: c}}");
        widget.patch("beta", "{count: null, tls: null}").shows("hub", "{scale: {most: 9}, colour: red}");
        widget.patch("hub", "{colour: null}").patch("beta", "{count: 2}").shows("hub", "{scale: {size: 2, most: 9}}");
    });
}

#[test]
fn a_field_that_the_hub_lacks_reaches_the_other_versions_that_have_it() {
    in_each_storage(|widget| {
        widget.patch("alpha", "{legacy: a, colour: 7}").patch("hub", "{colour: red}").shows("beta", "{legacy: a}");
        widget.patch("beta", "{legacy: null}").shows("alpha", "{colour: 7}").shows("hub", "{colour: red}");
    });
}

#[test]
fn a_computed_field_keeps_its_spelling_while_its_counterpart_is_unchanged() {
    in_each_storage(|widget| {
        widget.patch("beta", "{timeout: 2m}").patch("hub", "{colour: red}").shows("beta", "{timeout: 2m}");
        widget.patch("hub", "{millis: 120500}").shows("beta", "{timeout: 120s}");
        widget.patch("beta", "{count: 1}").shows("hub", "{scale: {size: 1}, colour: red, millis: 120500}");
        widget.patch("beta", "{timeout: 2m, count: null}").shows("hub", "{colour: red, millis: 120000}");
        widget.patch("hub", "{millis: null}").shows("beta", "{}");
    });
}

#[test]
fn what_is_kept_for_an_item_follows_it() {
    in_each_storage(|widget| {
        widget.patch("hub", "{endpoints: [{name: a, number: 1, protocol: A}, {name: b, number: 2, protocol: B}]}");
        widget.patch("beta", "{ports: [{num: 3}, {name: b, num: 2}, {name: a, num: 4}]}");
        widget.shows(
            "hub",
            "{endpoints: [{number: 3}, {name: b, number: 2, protocol: B}, {name: a, number: 4, protocol: A}]}",
        );
        widget.patch("beta", "{ports: [{name: a, num: 5}, {num: 6}]}");
        widget.shows("hub", "{endpoints: [{name: a, number: 5, protocol: A}, {number: 6}]}");
    });
}

#[test]
fn a_write_that_cannot_be_converted_names_its_field_unless_that_was_stored_already() {
    let (mut widget, soon) = (Widget::stored_in("beta"), object("beta", parse("{timeout: soon}")));
    assert_eq!(widget.converter.write(&soon, None, "g/beta").unwrap_err()[0].field, "spec.timeout");
    widget.stored = Some(Stored { object: soon, kept: Value::Null });
    widget.patch("beta", "{count: 1}").shows("hub", "{scale: {size: 1}}");
}

#[test]
fn an_edit_in_another_version_comes_back_with_what_that_version_lacks() {
    let converter = compile(RULES).0;
    let original = object("hub", parse("{scale: {size: 1, most: 2}, millis: 1500, colour: red}"));
    let back = converter.convert_back(&object("beta", parse("{timeout: 1s}")), &original, None);
    assert_eq!(back, object("hub", parse("{scale: {most: 2}, millis: 1500, colour: red}")));
}

#[test]
fn rules_that_do_not_fit_the_schemas_are_blamed() {
    for (rules, field) in [
        ("moves: [{from: spec.cuont, to: spec.scale.size}]", "moves[0].from"),
        ("moves: [{from: spec.count, to: spec.colour}]", "moves[0].to"),
        ("moves: [{from: metadata.name, to: spec.colour}]", "moves[0].from"),
        ("moves: [{from: 'spec.ports[*].num', to: spec.millis}]", "moves[0].to"),
        ("moves: [{from: spec.count, to: spec.millis}, {from: spec.count, to: spec.scale.size}]", "moves[1].from"),
        ("toHub: [{path: spec.millis, expression: self.spec.timeout}]", "toHub[0].expression"),
        ("fromHub: [{path: spec.count, expression: '1', when: self.spec.count > 1}]", "fromHub[0].when"),
    ] {
        let faults = compile(&format!("{{hub: hub, versions: [{{name: beta, {rules}}}]}}")).1;
        assert_eq!(faults, [format!("spec.versions[0].{field}")], "{rules}");
    }
    assert_eq!(compile("{hub: gone}").1, ["spec.hub"]);
}

#[test]
fn new_rules_may_not_hide_what_a_stored_object_shows() {
    let mut widget = Widget::stored_in("beta");
    let stored = widget.patch("beta", "{count: 1}").stored.clone().unwrap();
    let objection = |rules: &str| compile(rules).0.first_loss(&stored, &widget.converter, &stored);
    assert_eq!(objection(&RULES.replace("1000", "100")), None);
    assert_eq!(
        objection(&RULES.replace("count, to: spec.scale.size", "count, to: spec.scale.most")).unwrap(),
        "would lose spec.sizing.num in alpha"
    );
}

#[test]
fn a_preview_shows_what_is_kept_and_the_way_back_leaves_it_out() {
    in_each_storage(|widget| {
        widget.patch("hub", "{colour: red}");
        let (written, old) = (object("beta", parse("{timeout: 2m, legacy: a}")), widget.stored.as_ref());
        let mut seen = widget.converter.preview(&written, old, "g/hub").unwrap();
        assert_eq!(seen["spec"], parse("{millis: 120000, colour: red}"));
        seen.set("spec.scale.size", 1);
        let back = widget.converter.convert_back(&seen, &written, old);
        assert_eq!(back, object("beta", parse("{timeout: 2m, legacy: a, count: 1}")));
    });
}

#[test]
fn nothing_is_kept_for_an_object_that_the_rules_describe() {
    in_each_storage(|widget| {
        assert_eq!(widget.patch("beta", "{count: 1, tls: {secret: s}}").stored.as_ref().unwrap().kept, Value::Null);
    });
}

#[test]
fn what_is_kept_has_a_fixed_form_and_does_not_hide_a_later_default() {
    let mut widget = Widget::stored_in("beta");
    widget.patch("hub", "{scale: {most: 9}, endpoints: [{name: a}, {protocol: B}]}");
    let stored = widget.stored.as_mut().unwrap();
    assert_eq!(stored.kept, parse("hub: {spec: {scale: {most: [9]}, endpoints: [2, {'1': {protocol: [B]}}]}}"));
    stored.object.set("spec.count", 1);
    assert_eq!(*widget.get("hub").at("spec.scale"), parse("{size: 1, most: 9}"));
}

#[test]
fn a_move_cannot_make_a_record_too_deep_to_read() {
    let open = value!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = ["beta", "hub"].map(|name| value!({"name": name, "served": true, "schema": &open}));
    let rules = parse("spec: {hub: hub, versions: [{name: beta, moves: [{from: spec, to: a.b.c.d}]}]}");
    let definition = value!({"spec": {"group": "g", "versions": versions.to_vec()}});
    let converter = Converter::new(&definition, &rules, &Report::default());
    let deep = object("beta", (1..json::MAX_DEPTH).fold(Value::Null, |inner, _| value!([inner])));
    assert!(converter.write(&deep, None, "g/beta").is_ok());
    assert!(converter.write(&deep, None, "g/hub").unwrap_err()[0].body().contains("nested deeper"));
}

/// Any value at all, with few enough names and lengths that two often overlap.
fn any_json(depth: usize, dice: &mut fastrand::Rng) -> Value {
    match dice.u8(..if depth == 0 { 2 } else { 6 }) {
        0 => Value::Null,
        1 => dice.i64(0..2).into(),
        2 => (0..dice.usize(..3)).map(|_| any_json(depth - 1, dice)).collect(),
        _ => {
            Value::Object((0..dice.usize(..4)).map(|_| (dice.u8(..3).to_string(), any_json(depth - 1, dice))).collect())
        }
    }
}

/// Any object of a version, from few enough values that items and fields often coincide.
fn any_value(short: &Value, name: &str, dice: &mut fastrand::Rng) -> Value {
    match short {
        _ if name == "timeout" => ["2m", "120s", "1.5s", "1s"][dice.usize(..4)].into(),
        _ if name == "millis" => [1000, 1500, 120_000][dice.usize(..3)].into(),
        Value::String(kind) if kind == "integer" => dice.i64(0..3).into(),
        Value::String(_) => ["", "a", "b"][dice.usize(..3)].into(),
        Value::Array(items) => (0..dice.usize(..4)).map(|_| any_value(&items[0], "", dice)).collect(),
        _ => {
            let fields: Vec<_> = short.entries().iter().filter(|_| dice.u8(..4) > 0).collect();
            Value::Object(fields.into_iter().map(|(name, it)| (name, any_value(it, name, dice))).collect())
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_delta_leads_from_any_value_to_any_other(seed: u64) {
        let mut dice = fastrand::Rng::with_seed(seed);
        for _ in 0..50 {
            let (mut derived, actual) = (any_json(4, &mut dice), any_json(4, &mut dice));
            let edits = delta::between(&derived, &actual);
            delta::apply(&mut derived, &edits);
            prop_assert_eq!(derived, actual, "by {}", edits);
        }
    }

    #[test]
    fn round_trips_lose_nothing(seed: u64) {
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut widgets = VERSIONS.map(|(name, _)| Widget::stored_in(name));
        for _ in 0..5 {
            let (version, short) = VERSIONS[dice.usize(..3)];
            let written = object(version, any_value(&parse(short), "", &mut dice));
            let before = widgets[0].get("hub");
            widgets.iter_mut().for_each(|widget| widget.put(&written));
            let views = widgets[0].views();

            prop_assert_eq!(&widgets[0].get(version), &written);
            for path in ["spec.colour", "spec.scale.most"].into_iter().filter(|_| version != "hub") {
                prop_assert_eq!(views[2].at(path), before.at(path), "a write to {} changed {}", version, path);
            }
            prop_assert_eq!(views[0].at("spec.sizing.num"), views[2].at("spec.scale.size"));
            prop_assert_eq!(views[1].at("spec.count"), views[2].at("spec.scale.size"));
            prop_assert_eq!(views[0].at("spec.legacy"), views[1].at("spec.legacy"));
            prop_assert_eq!(views[1].has("spec.timeout"), views[2].has("spec.millis"));
            for (view, declared) in views.iter().zip(definition().at("spec.versions").items()) {
                prop_assert_eq!(&fit::fitted(&schema::from_openapi(declared.at("schema.openAPIV3Schema")), view), view);
                for widget in &mut widgets {
                    let stored = widget.stored.clone();
                    widget.put(view);
                    prop_assert_eq!(&widget.stored, &stored, "writing back {} changed the record", view);
                    prop_assert_eq!(&widget.views(), &views, "the storage version shows");
                }
            }
            let migrated = widgets[0].converter.write(&views[dice.usize(..3)], widgets[0].stored.as_ref(), "g/hub");
            prop_assert_eq!(migrated.ok(), widgets[2].stored.clone());
        }
    }
}
