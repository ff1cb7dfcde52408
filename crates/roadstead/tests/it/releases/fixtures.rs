//! The round-trip fixtures of each release's `k8s.io/api`.

use std::path::Path;
use std::{env, fs};

use roadstead_model::schema::{self, Shape, Types};
use roadstead_model::{Release, json, protobuf};

/// What is wrong with the reading and writing of one kind's fixture, which has every field set.
fn fault(shape: &Shape, fixture: &Path) -> Option<String> {
    let read = |extension| fs::read(fixture.with_added_extension(extension)).unwrap();
    let (expected, bytes) = (json::parse(&read("json")).unwrap().value, read("pb"));

    let mut from_json = expected.clone();
    let unknown = schema::conform(shape, &mut from_json).unwrap();
    schema::canonicalize(shape, &mut from_json);
    let mut from_protobuf = protobuf::decode(&bytes, |_, _| Some(shape.clone())).unwrap();
    schema::canonicalize(shape, &mut from_protobuf);
    let mut encoded = Vec::new();
    protobuf::encode(shape, expected["apiVersion"].str(), expected["kind"].str(), &from_json, &mut encoded);

    match () {
        () if !unknown.is_empty() => Some(format!("unknown fields {unknown:?}")),
        () if from_json != expected => Some(format!("JSON becomes {from_json}")),
        () if from_protobuf != expected => Some(format!("protobuf is read as {from_protobuf}")),
        () if encoded != bytes => Some("protobuf is written with other bytes".into()),
        () => None,
    }
}

#[test]
#[ignore = "it needs Kubernetes' Go modules, which `cargo xtask fixtures` downloads"]
fn every_kind_decodes_and_encodes_as_in_go() {
    let modules: Vec<_> = env::split_paths(&env::var_os("API_MODULES").expect("run `cargo xtask fixtures`")).collect();
    assert_eq!(modules.len(), Release::ALL.len());

    let mut faults = Vec::new();
    for (release, module) in Release::ALL.into_iter().zip(modules) {
        // Lists have no fixtures, and these two groups are in modules of their own.
        let elsewhere = ["apiextensions.k8s.io", "apiregistration.k8s.io"];
        let has_fixture = |[group, _, kind]: &[&str; 3]| !kind.ends_with("List") && !elsewhere.contains(group);
        let kinds: Vec<_> = Types::of(release).kinds().filter(|(kind, _)| has_fixture(kind)).collect();
        assert!(kinds.len() > 70);
        println!("{release}: {} kinds", kinds.len());

        for ([group, version, kind], shape) in kinds {
            let name = format!("{}.{version}.{kind}", if group.is_empty() { "core" } else { group });
            let found = fault(&shape, &module.join("testdata/HEAD").join(&name));
            faults.extend(found.map(|fault| format!("{release} {name}: {fault:.300}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
