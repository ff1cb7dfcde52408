//! Raising and lowering a store, and replicas and members at other releases.

use roadstead_model::{protobuf, schema};

use crate::harness::{Client, Etcd, Server, Value, eventually, eventually_some, run, value};

const NODES: &str = "/api/v1/nodes";
const TEMPLATES: &str = "/api/v1/namespaces/default/podtemplates";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

fn minor(server: &Server) -> String {
    server.admin().get("/version").ok()["minor"].str().into()
}

/// A node with a field that 1.34 lacks, and whose gate is off in 1.35.
fn declaring_node(name: &str) -> Value {
    value!({"metadata": {"name": name}, "status": {"declaredFeatures": ["Example"]}})
}

/// A template with a field whose gate is off in 1.34.
fn overriding_template() -> Value {
    let spec = value!({"hostnameOverride": "other", "containers": [{"name": "a", "image": "a"}]});
    value!({"metadata": {"name": "a"}, "template": {"spec": spec}})
}

/// Changes an object's labels in each way that there is. All must leave the rest of it as it was.
#[track_caller]
fn assert_writes_keep(client: &Client, path: &str, kind: &str, field: &str) {
    let stored = client.get(path).ok();
    assert!(stored.has(field), "{stored}");
    let strict = format!("{path}?fieldValidation=Strict&fieldManager=test");
    let labelled = |by: &str| value!({"apiVersion": "v1", "kind": kind, "metadata": {"name": stored.name(), "labels": {"by": by}}});

    for patch in ["merge", "strategic-merge", "apply"] {
        let path = if patch == "apply" { format!("{strict}&force=true") } else { strict.clone() };
        assert_eq!(client.patch(patch, &path, &labelled(patch)).ok().at(field), stored.at(field), "{patch}");
    }

    let mut whole = client.get(path).ok();
    whole.set_label("by", "update");
    assert_eq!(client.put(&strict, &whole).ok().at(field), stored.at(field));

    let shape = schema::of_kind("", "v1", kind).unwrap();
    let bytes = client.with_header("accept", PROTOBUF).get(path).bytes;
    let (mut whole, mut bytes) = (protobuf::decode(&bytes, |_, _| Some(shape.clone())).unwrap(), Vec::new());
    whole.set_label("by", "protobuf");
    protobuf::encode(&shape, "v1", kind, &whole, &mut bytes);
    assert_eq!(client.send("PUT", path, PROTOBUF, bytes).ok().at(field), stored.at(field));
}

#[test]
fn a_store_stays_at_its_release_until_the_flag_moves_it() {
    assert_eq!(minor(&Server::start()), "37");

    let mut server = Server::at("1.34", &[]);
    for (flags, expected) in [(&[][..], "34"), (&["--emulated-version=1.36"], "36"), (&[], "36")] {
        server.restart_with(flags);
        assert_eq!(minor(&server), expected);
    }
    run(&mut Server::stopped().serve(&["--emulated-version=1.20"])).fails("1.34, 1.35, 1.36, 1.37");
}

#[test]
fn the_log_names_the_flag_that_a_beta_kind_still_needs() {
    let server = Server::at("1.35", &["--feature-gates=MutatingAdmissionPolicy=true"]);
    let hint = "served only with --runtime-config=admissionregistration.k8s.io/v1beta1=true";
    eventually("it is logged", || server.process().stderr().contains(hint));
}

#[test]
fn a_backup_has_its_stores_release() {
    let mut server = Server::at("1.35", &[]);
    let file = server.dir.path().join("backup").display().to_string();
    server.back_up(&file, &[]).ok();
    server.restart_with(&["--emulated-version=1.37"]);

    server.restore_in_place(&file).ok();
    server.restart_with(&[]);
    assert_eq!(minor(&server), "35");
}

#[test]
fn lowering_is_refused_while_it_would_hide_an_object_or_drop_a_field() {
    let mut server = Server::start();
    let rules = "/apis/resource.k8s.io/v1/devicetaintrules";
    let rule = value!({"metadata": {"name": "hot"}, "spec": {"taint": {"key": "k", "effect": "NoSchedule"}}});
    server.admin().post(rules, &rule).ok();
    server.admin().post(NODES, &declaring_node("new")).ok();
    server.admin().post(TEMPLATES, &overriding_template()).ok();
    let csi_nodes = "/apis/storage.k8s.io/v1/csinodes";
    server.admin().post(csi_nodes, &value!({"metadata": {"name": "new"}, "spec": {}})).ok();
    server.kill();

    let losses = "devicetaintrules.resource.k8s.io/hot would be hidden";
    run(&mut server.serve(&["--emulated-version=1.36"])).fails(losses);
    run(&mut server.serve(&["--emulated-version=1.34"])).fails("nodes/new would lose status.declaredFeatures");
    server.restart();
    assert_eq!(minor(&server), "37");

    server.admin().delete(&format!("{rules}/hot")).ok();
    server.admin().delete(&format!("{NODES}/new")).ok();
    server.restart_with(&["--emulated-version=1.34"]);
    assert_eq!(minor(&server), "34");
    assert_writes_keep(&server.admin(), &format!("{TEMPLATES}/a"), "PodTemplate", "template.spec.hostnameOverride");
    // 1.37 writes an empty status, which 1.34 would take for an unknown field.
    assert!(!server.admin().get(&format!("{csi_nodes}/new")).ok().has("status"));
}

#[test]
fn a_replica_that_is_behind_keeps_the_fields_of_one_that_is_ahead() {
    let etcd = Etcd::start(1);
    let behind = etcd.replica(0, &["--emulated-version=1.34"]);
    let ahead = etcd.replica(0, &["--emulated-version=1.36"]);
    ahead.admin().post(NODES, &declaring_node("new")).ok();
    ahead.admin().post(TEMPLATES, &overriding_template()).ok();

    let admin = behind.admin();
    assert_writes_keep(&admin, &format!("{NODES}/new"), "Node", "status.declaredFeatures");
    assert_writes_keep(&admin, &format!("{TEMPLATES}/a"), "PodTemplate", "template.spec.hostnameOverride");

    // To a new object the field is as unknown as it is without etcd.
    let strict = format!("{NODES}?fieldValidation=Strict");
    admin.post(&strict, &declaring_node("other")).refused(400, r#"unknown field "status.declaredFeatures""#);
    assert!(!admin.post(NODES, &declaring_node("other")).ok().has("status.declaredFeatures"));
    assert_eq!(minor(&etcd.replica(0, &[])), "36");
}

#[test]
fn a_hub_keeps_the_fields_of_a_newer_member() {
    let (hub, member) = (Server::at("1.34", &[]), Server::start());
    member.admin().post(NODES, &declaring_node("new")).ok();
    hub.join("eu", &member, value!({}));

    let path = format!("/fleet{NODES}/new@eu");
    eventually("the hub shows the node", || hub.admin().get(&path).code == 200);
    assert_writes_keep(&hub.admin(), &path, "Node", "status.declaredFeatures");
}

#[test]
fn a_copy_that_an_older_member_cannot_hold_whole_is_not_written() {
    let (hub, old, new) = (Server::start(), Server::at("1.34", &[]), Server::start());
    hub.join("old", &old, value!({}));
    hub.join("new", &new, value!({}));
    hub.admin().post(TEMPLATES, &overriding_template()).ok();
    let policies = "/apis/roadstead.dev/v1/namespaces/default/propagations";
    let spec = value!({"resources": [{"apiVersion": "v1", "kind": "PodTemplate", "name": "a"}], "clusterSelector": {}});
    hub.admin().post(policies, &value!({"metadata": {"name": "all"}, "spec": spec})).ok();

    let path = format!("{TEMPLATES}/a");
    eventually("the newer member has it all", || new.admin().get(&path).body.has("template.spec.hostnameOverride"));
    let message = eventually_some("the policy fails", || {
        let policy = hub.admin().get(&format!("{policies}/all")).ok();
        let ready = policy.condition("Ready").filter(|ready| ready["reason"] == "Failed")?;
        Some(ready["message"].str().to_owned())
    });
    assert!(message.contains(r#"cluster "old""#) && message.contains("HostnameOverride"), "{message}");
    assert_eq!(old.admin().get(&path).code, 404);
}

#[test]
fn a_workload_hands_down_a_field_whose_gate_is_now_off() {
    let mut server = Server::at("1.36", &["--simulated-nodes=1"]);
    let mut template = overriding_template().take("template");
    template.set("metadata.labels", value!({"app": "web"}));
    let spec = value!({"replicas": 0, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    let deployments = "/apis/apps/v1/namespaces/default/deployments";
    server.admin().post(deployments, &value!({"metadata": {"name": "web"}, "spec": spec})).ok();
    eventually("the node declares features", || server.admin().get(NODES).text().contains("declaredFeatures"));

    server.restart_with(&["--emulated-version=1.34", "--simulated-nodes=1"]);
    let change = value!({"spec": {"replicas": 1, "template": {"spec": {"subdomain": "changed"}}}});
    server.admin().patch("merge", &format!("{deployments}/web"), &change).ok();
    server.kubectl("rollout status deployment/web").ok();

    assert!(!server.admin().get(&format!("{deployments}/web")).ok().has("status.collisionCount"));
    let pods = server.admin().get("/api/v1/namespaces/default/pods").ok();
    assert_eq!(*pods["items"][0].at("spec.hostnameOverride"), "other");
}

#[test]
fn only_a_store_above_the_first_release_has_the_newer_format() {
    let etcd = Etcd::start(1);
    for (release, format) in [("1.34", "format=1"), ("1.35", "format=2"), ("1.34", "format=1")] {
        let server = etcd.replica(0, &["--emulated-version", release, "--history-retention=0"]);
        etcd.ctl("get /roadstead/head").prints(format);

        let file = server.dir.path().join("backup");
        server.back_up(&file.display().to_string(), &[]).ok();
        assert!(std::fs::read(file).unwrap().starts_with(format!("roadstead backup {format} ").as_bytes()));
    }
}
