//! CRDs with one mistake, as a create and as an update.

use std::collections::BTreeSet;

use super::{CRDS, Pair, crd, place_mut, places, read, verdict};
use crate::harness::{Reply, Value};

pub(super) fn compare(pair: &mut Pair) {
    let cases = read(include_str!("widget.yaml"));
    pair.define("Gadget", &cases["version"]);

    for (path, wrongs) in cases["settings"].entries().iter() {
        for wrong in wrongs.items() {
            let mut version = cases["version"].clone();
            if let Some(path) = path.strip_prefix("version.") {
                version.set(path, wrong);
            }
            let mut broken = crd("Gadget", &version);
            if !path.starts_with("version.") {
                broken.set(path, wrong);
            }
            try_both_ways(pair, &format!("{path} = {wrong}"), &broken);
        }
    }

    // Rules have comparisons of their own, and kube-apiserver takes long to compile them.
    let mut sound = cases["version"].clone();
    sound.take("selectableFields");
    for place in places(&sound) {
        if let Some(Value::Object(schema)) = place_mut(&mut sound, &place) {
            schema.remove("x-kubernetes-validations");
        }
    }
    let mut schemas = places(&sound);
    schemas.retain(|path| is_schema(path));
    for _ in 0..pair.rounds {
        let (place, keywords) = (pair.pick(&schemas), pair.pick(cases["keywords"].items()));
        let mut version = sound.clone();
        for (keyword, wrong) in keywords.entries().iter() {
            place_mut(&mut version, place).unwrap().set(keyword, wrong);
        }
        let broken = crd("Gizmo", &version);
        pair.compare(format_args!("{} with {keywords}", place.join(".")), |client| {
            without_structs(client.post(&format!("{CRDS}?dryRun=All"), &broken))
        });
    }
}

fn is_schema(path: &[String]) -> bool {
    match path {
        [.., parent, _] if ["properties", "anyOf", "oneOf", "allOf"].contains(&parent.as_str()) => true,
        [.., last] => ["openAPIV3Schema", "items", "not"].contains(&last.as_str()),
        [] => false,
    }
}

fn try_both_ways(pair: &mut Pair, what: &str, broken: &Value) {
    pair.compare(format_args!("create with {what}"), |client| {
        without_structs(client.post(&format!("{CRDS}?dryRun=All"), broken))
    });
    let path = format!("{CRDS}/gadgets.example.com");
    pair.compare(format_args!("update with {what}"), |client| {
        let mut stored = client.get(&path).ok();
        stored.copy_from(broken, "spec");
        without_structs(client.put(&format!("{path}?dryRun=All"), &stored))
    });
}

/// For a list of versions or a whole schema, kube-apiserver shows its own Go structs.
fn without_structs(reply: Reply) -> BTreeSet<String> {
    let shorten = |cause: String| match cause.split_once(": Invalid value: ") {
        Some((field, rest))
            if field.ends_with("spec.versions")
                || rest.contains("fields are allowed")
                || rest.contains("single schema") =>
        {
            format!("{field}: {}", rest.rsplit(": ").next().unwrap())
        }
        _ => cause,
    };
    verdict(reply).into_iter().map(shorten).collect()
}
