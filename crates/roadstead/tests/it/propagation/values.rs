//! Each cluster's own values: expressions, and strategic merge patches.

use super::*;

fn computing(expression: &str) -> Value {
    value!({"overrides": [{"patch": [{"op": "add", "path": "/data/v", "expression": expression}]}]})
}

fn values(fleet: &Fleet) -> [String; 2] {
    [&fleet.eu, &fleet.us].map(|member| on(member, &format!("{MAPS}/a")).at("data.v").str().to_owned())
}

#[test]
fn an_expression_follows_a_clusters_labels_and_annotations() {
    let fleet = Fleet::start();
    let expression = "[object.data.k, cluster.metadata.name, cluster.metadata.labels.env, \
                      cluster.metadata.annotations[?'zone'].orValue('none')].join(' ')";
    fleet.propagate("maps", &["v1 ConfigMap"], computing(expression));
    let path = fleet.spread_map("a");
    assert_eq!(values(&fleet), ["1 eu prod none", "1 us test none"]);

    let untouched = on(&fleet.us, &path);
    fleet.change(&format!("{CLUSTERS}/eu"), value!({"metadata": {"annotations": {"zone": "b"}}}));
    fleet.settle(&path);
    assert_eq!(values(&fleet)[0], "1 eu prod b");
    assert_eq!(on(&fleet.us, &path), untouched);

    fleet.hub.kubectl("label cluster us env-").ok();
    let failed = fleet.await_phase("maps", "us", "Failed");
    assert!(failed["message"].str().contains("patch[0].expression has no value: no such key: env"), "{failed}");
    assert_eq!(on(&fleet.us, &path), untouched);

    fleet.change(&format!("{POLICIES}/maps"), value!({"spec": computing("cluster.metadata.labels[?'env']")}));
    fleet.settle(&path);
    assert_eq!(values(&fleet), ["prod", ""]);
}

#[test]
fn an_expression_that_cannot_work_is_refused_with_its_policy() {
    let hub = Server::start();
    add_namespace(&hub);
    let refuses = |spec: Value, part: &str| {
        hub.admin().post(POLICIES, &policy("maps", &["v1 ConfigMap"], spec)).refused(422, part);
    };
    refuses(computing("cluster.metadata.labels["), "spec.overrides[0].patch[0].expression");
    refuses(computing("clutser.metadata.name"), "undeclared reference");
    refuses(computing("cluster.status.lastContactTime"), "undefined field 'status'");
    refuses(computing("cluster.spec.kubeconfigSecret.name"), "undefined field 'spec'");
    let nested = (0..7).fold("1".to_owned(), |inner, _| format!("[0,1,2,3,4,5,6,7,8,9].map(x, {inner})"));
    refuses(computing(&nested), "estimated cost");
    let both = value!([{"op": "add", "path": "/a", "value": 1, "expression": "1"}]);
    refuses(value!({"overrides": [{"patch": both}]}), "together with expression");
    refuses(value!({"overrides": [{"strategicMergePatch": {"data": {"$expression": "1 +"}}}]}), "strategicMergePatch");
    refuses(value!({"overrides": [{"kind": "ConfigMap"}]}), "needs a patch");
}

#[test]
fn a_costly_expression_fails_its_copy_and_holds_up_no_other() {
    let fleet = Fleet::start();
    let nested = (0..7).fold("object.data.k".to_owned(), |inner, _| format!("[0,1,2,3,4,5,6,7,8,9].map(x, {inner})"));
    fleet.propagate("maps", &["v1 ConfigMap"], computing(&format!("string(size({nested}))")));
    fleet.admin.post(MAPS, &map("a", "1")).ok();
    assert!(fleet.await_phase("maps", "eu", "Failed")["message"].str().contains("cost"));
    fleet.catch_up();
}

#[test]
fn an_author_who_may_not_get_a_cluster_learns_only_its_name() {
    let fleet = Fleet::start();
    for resource in ["propagations.roadstead.dev", "clusters/proxy.roadstead.dev", "configmaps"] {
        allow(&fleet.hub, "*", resource);
    }
    for member in [&fleet.eu, &fleet.us] {
        add_namespace(member);
        allow(member, "*", "configmaps");
    }
    let alice = fleet.hub.alice();
    alice.post(POLICIES, &policy("maps", &["v1 ConfigMap"], computing("cluster.metadata.name"))).ok();
    fleet.spread_map("a");

    let spec = computing("cluster.metadata.labels[?'env'].orValue('none')");
    alice.patch("merge", &format!("{POLICIES}/maps"), &value!({"spec": spec})).ok();
    assert!(fleet.await_phase("maps", "eu", "Failed")["message"].str().contains("needs get on the Cluster"));
    assert_eq!(values(&fleet), ["eu", "us"]);

    allow(&fleet.hub, "get", "clusters.roadstead.dev");
    eventually("the labels are read", || values(&fleet) == ["prod", "test"]);
}

#[test]
fn a_strategic_merge_patch_finds_a_container_by_its_name() {
    let fleet = Fleet::start();
    let mut source = web(1);
    source.entry("spec.template.spec.containers").make_array().insert(0, value!({"name": "proxy", "image": "proxy:1"}));
    fleet.admin.post(DEPLOYMENTS, &source).ok();
    let app = value!({"name": "app", "image": {"$expression": "cluster.metadata.name + '.example/app:1'"}});
    let patch = value!({"spec": {"template": {"spec": {"containers": [app]}}}});
    fleet.propagate("web", &["apps/v1 Deployment"], value!({"overrides": [{"strategicMergePatch": patch}]}));
    fleet.settle(WEB);

    let copy = on(&fleet.us, WEB);
    let images: Vec<_> = copy.at("spec.template.spec.containers").items().iter().map(|it| it["image"].str()).collect();
    assert_eq!(images, ["proxy:1", "us.example/app:1"]);
}

#[test]
fn a_policy_that_an_older_release_would_misread_raises_the_stored_format() {
    let hub = Server::at("1.34", &["--history-retention=0s"]);
    let is_raised = || {
        hub.back_up(&hub.dir.file("backup"), &[]).ok();
        let backup = std::fs::read(hub.dir.file("backup")).unwrap();
        std::fs::remove_file(hub.dir.file("backup")).unwrap();
        backup.starts_with(b"roadstead backup format=2 ")
    };
    add_namespace(&hub);
    hub.admin().post(POLICIES, &policy("plain", &["v1 Secret"], value!({}))).ok();
    assert!(!is_raised());
    hub.admin().post(POLICIES, &policy("maps", &["v1 ConfigMap"], computing("'a'"))).ok();
    assert!(is_raised());
    hub.admin().delete(&format!("{POLICIES}/maps")).ok();
    assert!(!is_raised());
}

#[test]
fn a_misspelt_field_in_an_override_fails_its_copy_and_the_plan() {
    let fleet = Fleet::start();
    fleet.admin.post(DEPLOYMENTS, &web(1)).ok();
    let typo = value!({"spec": {"tempalte": {"spec": {"hostname": "a"}}}});
    let mut policy = policy("web", &["apps/v1 Deployment"], value!({"overrides": [{"strategicMergePatch": typo}]}));
    policy.set("apiVersion", "roadstead.dev/v1");
    policy.set("kind", "Propagation");
    let plan = fleet.hub.roadstead_with_input("plan -n shop -f -", &policy.to_string());
    assert!(plan.status.code() == Some(4) && plan.stdout.contains("tempalte"), "{plan:?}");

    fleet.admin.post(POLICIES, &policy).ok();
    assert!(fleet.await_phase("web", "eu", "Failed")["message"].str().contains("tempalte"));
    assert_eq!(fleet.have(WEB), [false, false]);
}

#[test]
fn nothing_that_is_said_about_a_secrets_copy_quotes_its_values() {
    let fleet = Fleet::start();
    let secret =
        value!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"pw": "aHVudGVyMg=="}});
    fleet.admin.post("/api/v1/namespaces/shop/secrets", &secret).ok();
    let copying = |env: &str, field: &str| {
        let patch = value!([{"op": "copy", "from": "/data", "path": format!("/metadata/{field}")}]);
        value!({"clusterSelector": selecting(env), "patch": patch})
    };
    add_namespace(&fleet.eu);
    let overrides = value!([copying("prod", "labels"), copying("test", "annotations")]);
    fleet.propagate("keys", &["v1 Secret"], value!({"overrides": overrides}));
    assert!(fleet.await_phase("keys", "eu", "Failed")["message"].str().contains("422 Invalid (metadata.labels"));
    fleet.await_phase("keys", "us", "Ready");

    let plan = fleet.hub.roadstead_with_input("plan -n shop -f - --delete", &secret.to_string()).ok();
    fleet.hub.roadstead("pause cluster/us").ok();
    let resumed = fleet.hub.roadstead("resume --all --yes").ok();
    assert!(plan.contains("# delete us/secret") && resumed.contains("# fail eu/secret"), "{plan}{resumed}");
    let stored = [POLICIES, "/api/v1/events"].map(|path| fleet.admin.get(path).text());
    for said in stored.into_iter().chain([plan, resumed, fleet.hub.process().stderr()]) {
        assert!(!said.contains("aHVudGVyMg"), "{said}");
    }
}
