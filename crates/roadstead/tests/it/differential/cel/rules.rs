//! What surrounds the expressions of a CRD: messages, paths, reasons, old values and the types of numbers.

use roadstead_model::{json, yaml};

use super::{CRDS, FOLDER, Pair, causes, crd, object};
use crate::harness::Value;

pub fn compare(pair: &mut Pair) {
    let cases = yaml::parse(&std::fs::read(format!("{FOLDER}/rules.yaml")).unwrap()).unwrap().value;
    for schema in cases["refused"].items() {
        let answers = pair.ask(CRDS, &crd("example.com", schema.clone()));
        assert!(!answers[1].is_empty(), "the reference takes {schema}");
        pair.compare(&format!("defining {schema}"), answers);
    }

    let group = pair.define(cases["schema"].clone());
    let (collection, stored) = (format!("/apis/{group}/v1/probes"), object(&group, cases["stored"].clone()));
    for spec in cases["created"].strs() {
        // As text, which alone can tell `2.0` from `2`.
        let body = object(&group, "SPEC".into()).to_string().replace("\"SPEC\"", spec);
        let answers = (pair.clients.each_ref())
            .map(|client| causes(client.send("POST", &format!("{collection}?dryRun=All"), "application/json", &*body)));
        pair.compare(&format!("creating {spec}"), answers);
    }
    let stored = pair.clients.each_ref().map(|client| client.post(&collection, &stored).ok());
    for spec in cases["updated"].strs() {
        let answers = [0, 1].map(|side| {
            let mut changed: Value = stored[side].clone();
            changed.set("spec", json::parse(spec.as_bytes()).unwrap().value);
            causes(pair.clients[side].put(&format!("{collection}/a?dryRun=All"), &changed))
        });
        pair.compare(&format!("updating to {spec}"), answers);
    }
}
