use super::*;

#[test]
fn a_qualified_value_counts_only_in_its_cluster() {
    for (labels, fields, eu, us, is_choice) in [
        ("a=b", "", Some("labelSelector=a=b&"), Some("labelSelector=a=b&"), false),
        ("a=b@eu", "", Some("labelSelector=a=b&"), None, true),
        ("a!=b@eu", "", Some("labelSelector=a!=b&"), Some(""), false),
        ("a in (b@eu, c)", "", Some("labelSelector=a in (b,c)&"), Some("labelSelector=a in (c)&"), false),
        ("", "metadata.name=x@y@us", None, Some("fieldSelector=metadata.name=x@y&"), true),
        ("", "spec.nodeName!=n@us", Some(""), Some("fieldSelector=spec.nodeName!=n&"), false),
        (
            "",
            r"spec.mail=a\,b@us",
            Some(r"fieldSelector=spec.mail=a\,b@us&"),
            Some(r"fieldSelector=spec.mail=a\,b@us&"),
            false,
        ),
        ("roadstead.dev/cluster", "", Some(""), Some(""), true),
    ] {
        let selection = Selection::parse("", labels, fields).unwrap();
        let query = |cluster| {
            let query = selection.in_cluster(cluster)?.query();
            Some(percent_encoding::percent_decode_str(&query).decode_utf8_lossy().into_owned())
        };
        assert_eq!((query("eu").as_deref(), query("us").as_deref()), (eu, us), "{labels}{fields}");
        assert_eq!(selection.has_cluster_requirement(), is_choice, "{labels}{fields}");
    }
}

#[test]
fn clusters_are_chosen_by_parameter_label_or_name() {
    for (clusters, labels, is_chosen) in [
        ("env=prod", "", true),
        ("env=test", "", false),
        ("", "cluster.roadstead.dev/env!=prod", false),
        ("", "env=test,cluster.roadstead.dev/env", true),
        ("env", "roadstead.dev/cluster in (us)", false),
    ] {
        let selection = Selection::parse(clusters, labels, "").unwrap();
        assert_eq!(selection.chooses("eu", |key| (key == "env").then_some("prod")), is_chosen, "{clusters}{labels}");
    }
    for labels in ["a@eu", "a=b@c@eu", "roadstead.dev/cluster=eu@eu", "a in ("] {
        assert_eq!(Selection::parse("", labels, "").unwrap_err().code, 400, "{labels}");
    }
}
