//! `roadstead plan`

use super::*;
use crate::harness::Outcome;

fn plan(fleet: &Fleet, flags: &[&str], manifests: &str) -> Outcome {
    fleet.hub.roadstead_with_input(&format!("plan -n shop -f - {}", flags.join(" ")), manifests)
}

fn manifests(env: &str, data: &str) -> String {
    format!(
        "apiVersion: roadstead.dev/v1\nkind: Propagation\nmetadata: {{name: all}}\nspec:\n  clusterSelector: {{matchLabels: {{env: {env}}}}}\n  \
         resources: [{{apiVersion: v1, kind: ConfigMap}}, {{apiVersion: v1, kind: Secret}}]\n\
         ---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata: {data}\n"
    )
}

#[test]
fn a_plan_shows_each_clusters_diff_and_changes_nothing() {
    let fleet = Fleet::start();
    let (first, path) = (manifests("prod", "{k: one, old: x}"), format!("{MAPS}/a"));
    let shown = plan(&fleet, &[], &first).ok();
    assert!(shown.starts_with("# cluster eu: 1 to create\n# create eu/configmap/shop/a\n--- /dev/null\n"), "{shown}");
    assert!(shown.contains("\n+  k: one\n") && !shown.contains("cluster us"), "{shown}");
    assert!(on(&fleet.hub, &path).is_null() && on(&fleet.eu, "/api/v1/namespaces/shop").is_null());

    fleet.hub.kubectl_with_input("-n shop apply -f -", &first).ok();
    fleet.settle(&path);
    let copy = on(&fleet.eu, &path);
    assert_eq!(plan(&fleet, &[], &first).ok(), "# cluster eu: 1 unchanged\n");
    let joined = format!("\u{feff}{}", first.replace("---\n", "---\n\u{feff}").replace('\n', "\r\n"));
    assert_eq!(plan(&fleet, &[], &joined).ok(), "# cluster eu: 1 unchanged\n");
    plan(&fleet, &[], &manifests("prod", "{k: two}")).prints("\n data:\n-  k: one\n-  old: x\n+  k: two\n");
    let moved = plan(&fleet, &[], &manifests("test", "{k: one}")).ok();
    assert!(moved.contains("# cluster eu: 1 to delete\n") && moved.contains("# cluster us: 1 to create\n"), "{moved}");
    let relabelled = "apiVersion: roadstead.dev/v1\nkind: Cluster\nmetadata: {name: us, labels: {env: prod}}";
    plan(&fleet, &[], relabelled).prints("# create us/configmap/shop/a");
    assert_eq!(on(&fleet.eu, &path), copy);
}

#[test]
fn a_plan_tells_of_trouble_and_of_nothing_that_the_caller_may_not_see() {
    let mut fleet = Fleet::start();
    fleet.propagate("all", &["v1 ConfigMap", "v1 Secret"], value!({}));
    fleet.hub.kubectl("-n shop create secret generic key --from-literal=k=old").ok();
    fleet.settle("/api/v1/namespaces/shop/secrets/key");
    let shown = plan(&fleet, &[], "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\ndata: {k: bmV3}").ok();
    assert!(shown.contains("*** (after)") && !shown.contains("bmV3") && !shown.contains("b2xk"), "{shown}");

    fleet.eu.admin().post(MAPS, &map("a", "own")).ok();
    fleet.us.kill();
    assert_eq!(plan(&fleet, &[], &map("a", "1").to_string()).status.code(), Some(4));
    let shown = plan(&fleet, &["--exit-zero"], &map("a", "1").to_string()).ok();
    assert!(
        shown.contains("# conflict eu/configmap/shop/a: ") && shown.contains("# fail us/configmap/shop/a: "),
        "{shown}"
    );
    plan(&fleet, &[], &web(1).to_string()).prints("no policy selects it");
    for name in ["key", "absent"] {
        let secret = value!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});
        plan(&fleet, &["--as=alice"], &secret.to_string()).fails("cannot get resource");
    }
    plan(&fleet, &[], "kind: ConfigMap").fails("document 1 has no apiVersion");

    let fresh = manifests("prod", "{k: v}").replace("{name: ", "{namespace: fresh, name: ");
    plan(&fleet, &[], &format!("{fresh}---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: fresh}}"))
        .prints("# create eu/configmap/fresh/a");
}

#[test]
fn a_plan_shows_what_a_deletion_removes_and_what_it_leaves() {
    let fleet = Fleet::start();
    fleet.propagate("all", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    let deletion = |objects: &[&Value]| {
        plan(&fleet, &["--delete"], &objects.iter().map(|it| it.to_string()).collect::<String>()).ok()
    };
    let source = map("a", "1");
    let policy = value!({"apiVersion": "roadstead.dev/v1", "kind": "Propagation", "metadata": {"name": "all"}});
    let namespace = value!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});

    for objects in [&[&source][..], &[&source, &policy]] {
        assert!(deletion(objects).contains("# delete us/configmap/shop/a\n"));
    }
    for objects in [&[&policy][..], &[&policy, &source], &[&namespace]] {
        assert!(deletion(objects).contains("# orphan us/configmap/shop/a: "));
    }
    assert!(deletion(&[&map("absent", "1")]).contains("no such object"));
    assert!(on(&fleet.hub, &path).is_set() && fleet.have(&path) == [true, true]);
}

#[test]
fn a_plan_asks_only_the_clusters_that_the_change_touches() {
    let mut fleet = Fleet::start();
    fleet.propagate("all", &["v1 ConfigMap"], value!({}));
    fleet.spread_map("a");
    fleet.us.kill();

    let overrides = value!([{"clusterSelector": selecting("prod"), "strategicMergePatch": {"data": {"k": "2"}}}]);
    let mut edit = policy("all", &["v1 ConfigMap"], value!({"overrides": overrides}));
    edit.set("apiVersion", "roadstead.dev/v1");
    edit.set("kind", "Propagation");
    let shown = plan(&fleet, &[], &edit.to_string()).ok();
    assert!(shown.contains("# change eu/configmap/shop/a") && !shown.contains("cluster us"), "{shown}");
    plan(&fleet, &["--include-untouched", "--exit-zero"], &edit.to_string()).prints("# fail us/configmap/shop/a");

    let labelled = "{apiVersion: roadstead.dev/v1, kind: Cluster, metadata: {name: eu, labels: {zone: b}}}";
    assert_eq!(plan(&fleet, &[], labelled).ok(), "# cluster eu: 1 unchanged\n");
    plan(&fleet, &["--clusters=env=prod"], &map("a", "3").to_string()).prints("# cluster eu: 1 to change");

    edit.set("spec.resources", value!([{"apiVersion": "v1", "kind": "ConfigMpa"}]));
    assert_eq!(plan(&fleet, &["--clusters=env=prod"], &edit.to_string()).status.code(), Some(4));
}

#[test]
fn a_diff_covers_the_members_for_more_than_one_object_could_hold() {
    let fleet = Fleet::start();
    fleet.propagate("one", &["v1 ConfigMap m2000"], value!({}));
    let maps: String = (0..=2000).map(|number| map(&format!("m{number}"), &"x".repeat(1600)).to_string()).collect();
    let shown = fleet.hub.roadstead_with_input("diff -n shop -f -", &maps);
    assert!(shown.stdout.contains("# create us/configmap/shop/m2000\n"), "{}", shown.stderr);
}
