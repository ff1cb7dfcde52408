use roadstead_model::{value, yaml};

use super::*;

fn read(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

fn unqualifier<T>(kind: &GroupKind, name: &str, write: impl FnOnce(Unqualifier<'_>) -> T) -> T {
    let (is_member, version) = (|name: &str| ["eu", "us"].contains(&name), |hubs: &str| format!("own-{hubs}").into());
    write(Unqualifier { kind, name, cluster: "eu", is_member: &is_member, version: &version })
}

#[test]
fn a_write_undoes_exactly_what_a_read_adds() {
    for (group, kind, rest, added) in [
        ("", "Pod", "spec: {nodeName: n1, volumes: [{persistentVolumeClaim: {claimName: c}}, {name: v}]}", 5),
        ("", "Service", "spec: {selector: {app: web}}", 4),
        ("", "Service", "spec: {ports: []}", 3),
        ("", "Event", "involvedObject: {name: web}", 4),
        ("apps", "Deployment", "spec: {selector: {matchLabels: {app: web}}, future: field}", 4),
        ("example.com", "Pod", "spec: {nodeName: n1}", 3),
    ] {
        for name in ["web", "ann@example.com", "odd@eu"] {
            let metadata = format!("metadata: {{name: '{name}', labels: {{a: b}}, ownerReferences: [{{name: o}}]}}");
            let (kind, original) = (GroupKind::new(group, kind), read(&format!("{{{metadata}, {rest}}}")));
            let mut object = original.clone();
            qualify(&mut object, &kind, "eu");
            let mentions = |object: &Value| object.to_string().matches("eu\"").count();
            assert_eq!(mentions(&object) - mentions(&original) + usize::from(name == "odd@eu"), added, "{object}");
            unqualifier(&kind, name, |it| it.object(&mut object)).unwrap();
            assert_eq!(object, original);
        }
    }
}

#[test]
fn a_write_that_names_another_cluster_is_refused() {
    for text in [
        "metadata: {name: web@us}",
        "metadata: {labels: {roadstead.dev/cluster: us}}",
        "metadata: {ownerReferences: [{name: o@us}]}",
        "metadata: {annotations: {roadstead.dev/body-unavailable: 'true'}}",
        "spec: {nodeName: n1@us}",
    ] {
        let refusal = unqualifier(&GroupKind::new("", "Pod"), "web", |it| it.object(&mut read(text))).unwrap_err();
        assert_eq!(refusal.code, 422, "{text}");
    }
}

#[test]
fn a_json_patch_is_undone_at_any_depth() {
    let mut patch = read(
        "- {op: test, path: /metadata/resourceVersion, value: '7'}
- {op: add, path: /metadata/labels/roadstead.dev~1cluster, value: eu}
- {op: remove, path: /spec/selector/roadstead.dev~1cluster}
- {op: replace, path: /spec, value: {selector: {app: web, roadstead.dev/cluster: eu}}}
- {op: add, path: /metadata/ownerReferences/-, value: {name: o@eu}}
- {op: add, path: /metadata/annotations/mail, value: ann@eu}
- {op: add, path: /spec/nothing, value: null}",
    );
    unqualifier(&GroupKind::new("", "Service"), "web", |it| it.json_patch(&mut patch)).unwrap();
    let values: Value = patch.items().iter().map(|operation| &operation["value"]).collect();
    assert_eq!(values.items()[..4], *value!(["own-7", {"selector": {"app": "web"}}, {"name": "o"}, "ann@eu"]).items());
    assert_eq!(patch[4].get("value"), Some(&Value::Null));
}
