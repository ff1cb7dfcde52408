use super::*;

fn map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn names(manifests: &[Manifest]) -> String {
    manifests.iter().map(|manifest| manifest.object.name()).collect::<Vec<_>>().join(" ")
}

#[test]
fn documents_lists_and_json_streams_give_the_same_objects() {
    let json = |name| format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "{name}"}}}}"#);
    let documents = format!("# two maps\n---\n{}---\n---\n{}", map("a"), map("b"));
    for text in [
        format!("\u{feff}{}", documents.replace('\n', "\r\n")),
        documents.replace('\n', "\r"),
        documents,
        format!("# one\n{}\n# two\n{}", json("a"), json("b")),
        format!("{}\n{}", json("a"), json("b")),
        format!("{{apiVersion: v1, kind: List, items: [{}, {{kind: List, items: [{}]}}]}}", json("a"), json("b")),
        "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}, {metadata: {name: b}}]}".into(),
    ] {
        let manifests = parse(text.as_bytes(), "file").unwrap();
        assert_eq!(names(&manifests), "a b", "{text}");
        assert!(manifests.iter().all(|it| it.object["kind"] == "ConfigMap" && it.object["apiVersion"] == "v1"));
    }
}

#[test]
fn a_mistake_is_named_with_its_place_and_without_a_secrets_value() {
    let secret = |rest| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\n{rest}");
    for (text, part) in [
        (format!("{}---\nkind: Pod", map("a")), "document 2 has no apiVersion"),
        (map("a") + &map("b"), "put a line of --- between"),
        (map("2048"), "as its metadata.name: put it in quotes"),
        (map("a") + "  namespace: no", "as its metadata.namespace: put it in quotes"),
        ("{kind: List, items: [{kind: Pod}]}".into(), "document 1, item 1 has no apiVersion"),
        ("kind: Kustomization\nresources: [a.yaml]".into(), "kubectl kustomize"),
        (secret("stringData: {pin: 7391}"), "stringData.pin is a"),
        (secret("stringData: {pin: *7391}"), "line 4: unknown anchor"),
        (secret("stringData:\n  key: |\n---7391"), "line 6: invalid Yaml document separator"),
        (secret("stringData: {pin:7391}"), "stringData has a key that is not valid"),
        (secret("data:\n  pin=7391: 5"), "data has a key that is not valid"),
        (secret("stringData:\npin=7391:"), "the Secret has a key that is not valid"),
        (secret("stringData: pin=7391"), "stringData must have keys and values"),
    ] {
        let error = parse(text.as_bytes(), "file").err().unwrap().to_string();
        assert!(error.contains(part) && !error.contains("7391"), "{error}");
    }
}

#[test]
fn a_folder_is_read_in_order_and_its_folders_only_when_asked() {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("more.yaml")).unwrap();
    std::os::unix::fs::symlink(root.path(), root.path().join("loop")).unwrap();
    for (file, name) in [("z.yml", "z"), ("a.yaml", "a"), ("notes.txt", "notes"), ("more.yaml/m.yaml", "m")] {
        std::fs::write(root.path().join(file), map(name)).unwrap();
    }
    let read = |files: &[&str], recursive| {
        let files = files.iter().map(|file| file.replace('@', root.path().to_str().unwrap()).into()).collect();
        let manifests = FileFlags { files, recursive }.read().unwrap();
        (names(&manifests.objects), manifests.unread_folder.is_some())
    };

    assert_eq!(read(&["@"], None), ("a z".into(), true));
    assert_eq!(read(&["@"], Some(true)), ("a m z".into(), false));
    assert_eq!(read(&["@", "@/more.yaml", "@/a.yaml"], None), ("a z m".into(), false));
    assert_eq!(read(&["@/notes.txt,@/a.yaml"], None), ("notes a".into(), false));
}
