use super::CLASS_ANNOTATION;
use crate::testing::{Kind, Written};

fn claim(annotations: &str, spec: &str) -> Written {
    let spec = format!("{{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 5Gi}}}}, {spec}}}");
    Kind("", "v1", "PersistentVolumeClaim")
        .create(&format!("{{metadata: {{annotations: {{{annotations}}}}}, spec: {spec}}}"))
}

#[test]
fn only_a_bound_claim_is_resized_and_never_down_to_its_capacity() {
    let resize =
        |claim: &Written, size| claim.update(&format!("spec: {{resources: {{requests: {{storage: {size}}}}}}}"));
    let pending = claim("", "");
    resize(&pending, "6Gi").check(&["Forbidden spec"]);
    let bound = pending.update_part("status", "status: {phase: Bound, capacity: {storage: 3Gi}}");
    resize(&bound, "6Gi").check(&[]);
    resize(&bound, "4Gi").check(&[]);
    resize(&bound, "3Gi").check(&["Forbidden spec.resources.requests.storage"]);
}

#[test]
fn a_class_and_a_volume_can_be_named_once() {
    let named = claim("", "").update("spec: {storageClassName: a, volumeName: a}");
    named.check(&[]).update("spec: {storageClassName: b}").check(&["Forbidden spec"]);
    named.update("spec: {volumeName: b}").check(&["Forbidden spec"]);
    let annotated = claim(&format!("{CLASS_ANNOTATION}: a"), "");
    annotated.update("{metadata: {annotations: null}, spec: {storageClassName: a}}").check(&[]);
    annotated.update("spec: {storageClassName: b}").check(&["Forbidden spec"]);
}

#[test]
fn data_sources_mirror_each_other_or_are_dropped() {
    for (source, kept) in [
        ("dataSource: {kind: PersistentVolumeClaim, name: a}", true),
        ("dataSourceRef: {apiGroup: example.com, kind: Archive, name: a}", true),
        ("dataSource: {apiGroup: example.com, kind: Archive, name: a}", false),
        ("dataSourceRef: {kind: PersistentVolumeClaim, name: a, namespace: other}", false),
    ] {
        let written = claim("", source);
        let spec = &written.check(&[]).object["spec"];
        assert_eq!((spec.has("dataSource"), &spec["dataSource"]), (kept, &spec["dataSourceRef"]), "{source}");
    }
}
