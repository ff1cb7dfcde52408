use super::encode::encode_message;
use super::wire::{Payload, write_bytes, write_nested};
use super::*;
use crate::schema::{self, Shape, StructRef, arbitrary, canonicalize, conform};
use crate::{Value, json, value, yaml};

const SEEDS: u64 = 6;

fn core(kind: &str) -> Shape {
    schema::of_kind("", "v1", kind).unwrap()
}

fn read(shape: &Shape, body: &[u8]) -> Result<Value, ProtobufError> {
    decode(body, |_, _| Some(shape.clone()))
}

fn encoded(shape: &Shape, kind: &str, value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    encode(shape, "v1", kind, value, &mut out);
    out
}

fn enveloped(message: &[u8]) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    write_bytes(2, message, &mut out);
    out
}

fn settled(shape: &Shape, mut value: Value) -> Value {
    assert_eq!(conform(shape, &mut value).unwrap(), [""; 0]);
    canonicalize(shape, &mut value);
    value
}

#[test]
fn every_kind_survives_every_codec() {
    for ([_, _, kind], shape) in schema::kinds() {
        for seed in 0..SEEDS {
            let mut object = arbitrary(&shape, seed);
            object.set("apiVersion", "v1");
            object.set("kind", kind);
            for (codec, copy) in [
                ("JSON", json::parse(&json::to_vec(&object)).unwrap().value),
                ("YAML", yaml::parse(&yaml::to_vec(&object)).unwrap().value),
                ("protobuf", read(&shape, &encoded(&shape, kind, &object)).unwrap()),
            ] {
                assert_eq!(settled(&shape, copy), object, "{kind} of seed {seed} in {codec}");
            }
        }
    }
}

#[test]
fn stored_json_gives_the_same_bytes_as_its_tree() {
    for ([_, _, kind], shape) in schema::kinds() {
        for object in (0..SEEDS).map(|seed| arbitrary(&shape, seed)) {
            let (mut from_tree, mut from_text) = (Vec::new(), Vec::new());
            encode_message(&shape, &object, &mut from_tree);
            transcode(&shape, &object.to_string(), &mut from_text);
            assert!(from_tree == from_text, "{kind}: {object}");
        }
    }
}

#[test]
fn inlined_types_are_messages_and_zero_scalars_are_written() {
    let mut out = Vec::new();
    let shape = schema::builtin("io.k8s.api.core.v1.SecretKeySelector").unwrap();
    encode_message(&shape, &value!({"name": "a", "optional": false}), &mut out);
    assert_eq!(out, b"\x0a\x03\x0a\x01a\x12\x00\x18\x00");
}

#[test]
fn a_list_can_be_put_together_from_its_items() {
    for facts in schema::resources().iter().filter(|facts| facts.verbs.contains(&"list")) {
        let list_kind = format!("{}List", facts.kind);
        let [item, list] =
            [facts.kind, &list_kind].map(|kind| schema::of_kind(facts.group, facts.version, kind).unwrap());
        let whole = value!({"metadata": {"resourceVersion": "7"}, "items": [arbitrary(&item, 1), arbitrary(&item, 2)]});
        let (mut items, mut pieces) = (Vec::new(), Vec::new());
        whole["items"].items().iter().for_each(|object| encode_list_item(&item, object, &mut items));
        list_header("v1", &list_kind, &whole["metadata"], items.len(), &mut pieces);
        pieces.extend(items);
        assert_eq!(read(&list, &pieces).unwrap(), read(&list, &encoded(&list, &list_kind, &whole)).unwrap());
    }
}

#[test]
fn a_watch_frame_is_a_length_and_a_bare_event() {
    let mut out = b"before".to_vec();
    watch_frame("ADDED", b"obj", &mut out);
    assert_eq!(out, b"before\0\0\0\x0e\x0a\x05ADDED\x12\x05\x0a\x03obj");
}

#[test]
fn nested_content_of_any_length_gets_its_prefix() {
    for length in [0, 127, 128, 16_383, 16_384] {
        let content: Vec<u8> = (0..length).map(|at| at as u8).collect();
        let (mut nested, mut direct) = (Vec::new(), Vec::new());
        write_nested(1, &mut nested, |out| out.extend(&content));
        write_bytes(1, &content, &mut direct);
        assert_eq!(nested, direct);
        assert_eq!(Payload::Bytes(&nested).first_fields::<1>().unwrap()[0].unwrap().bytes(), Ok(&content[..]));
    }
}

#[test]
fn packed_integers_and_unknown_fields_are_read() {
    let shape = schema::builtin("io.k8s.api.core.v1.PodSecurityContext").unwrap();
    let object = read(&shape, &enveloped(b"\x22\x02\x01\x02\x20\x03\xf8\x07\x01")).unwrap();
    assert_eq!(object, value!({"supplementalGroups": [1, 2, 3]}));
}

#[test]
fn broken_bodies_are_refused_with_the_cause() {
    let problem = |body: &[u8]| read(&core("Pod"), body).unwrap_err().to_string();
    assert!(problem(b"{}").contains("not Kubernetes protobuf"));
    assert_eq!(
        problem(&enveloped(b"\x0a\x02\x08\x01")),
        "invalid protobuf in metadata.name: the field has the wrong wire type"
    );
    assert!(problem(&enveloped(b"\x0a\x7f")).contains("ends in the middle"));
    assert!(matches!(decode(MAGIC, |_, _| None), Err(ProtobufError::UnknownKind { .. })));
}

#[test]
fn damaged_bodies_cause_no_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for (_, shape) in schema::kinds() {
        let whole = encoded(&shape, "A", &arbitrary(&shape, 0));
        for _ in 0..8 {
            let mut body = whole.clone();
            body[random.usize(..whole.len())] = random.u8(..);
            refused += usize::from(read(&shape, &body).map_or(true, |mut value| conform(&shape, &mut value).is_err()));
        }
    }
    assert!(refused > 0);
}

#[test]
fn runaway_depth_and_size_are_refused() {
    let props @ Shape::Struct(declared @ StructRef::Builtin(_)) = schema::schema_props() else { panic!() };
    let not = declared.field("not").unwrap().number[0].into();
    let deep = (0..json::MAX_DEPTH).fold(Vec::new(), |inner, _| {
        let mut outer = Vec::new();
        write_bytes(not, inner, &mut outer);
        outer
    });
    assert!(matches!(read(props, &enveloped(&deep)), Err(ProtobufError::TooDeep)));
    let flood = b"\x12\x00".repeat(MAX_VALUES);
    assert!(matches!(read(&core("PodList"), &enveloped(&flood)), Err(ProtobufError::TooLarge)));
}

#[test]
fn embedded_json_has_the_bytes_that_go_writes() {
    let shape = schema::of_kind("apps", "v1", "ControllerRevision").unwrap();
    let out = encoded(&shape, "ControllerRevision", &value!({"data": {"run": "a && b > c"}}));

    assert!(String::from_utf8_lossy(&out).contains(r#"{"run":"a \u0026\u0026 b \u003e c"}"#));
}
