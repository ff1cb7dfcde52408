//! Forks and resets.

use super::*;
use crate::harness::{Server, widget_crd};

const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";

#[test]
fn a_fork_shows_its_origin_and_then_goes_its_own_way() {
    let host = Server::start();
    for (index, [from_ephemeral, to_ephemeral]) in
        [[false, false], [false, true], [true, false], [true, true]].iter().enumerate()
    {
        let (origin_name, name) = (format!("origin-{index}"), format!("fork-{index}"));
        let origin = host.create_virtual(&origin_name, value!({"simulatedNodes": 2, "ephemeral": *from_ephemeral}));
        origin.kubectl("create deployment web --image=web --replicas=3").ok();
        origin.kubectl("rollout status deployment/web").ok();
        let shared = origin.admin().post(MAPS, &config_map("shared")).ok();

        let fork = host.create_virtual(&name, fork_of(&origin_name, *to_ephemeral));
        assert_eq!(fork.admin().get(&format!("{MAPS}/shared")).ok().uid(), shared.uid());
        origin.admin().post(MAPS, &config_map("later")).ok();
        fork.admin().delete(&format!("{MAPS}/shared")).ok();
        fork.kubectl("scale deployment/web --replicas=5").ok();
        fork.kubectl("rollout status deployment/web").ok();

        let pods = |cluster: &Endpoint| cluster.kubectl("get pods -o name").ok().lines().count();
        assert_eq!((pods(&origin), maps(&origin)), (3, vec!["later".into(), "shared".into()]));
        host.admin().delete(&format!("{VIRTUAL_CLUSTERS}/{origin_name}")).ok();
        assert_eq!((pods(&fork), maps(&fork)), (5, vec![]));
    }
}

#[test]
fn a_reset_ends_watches_with_410_and_no_version_goes_back() {
    let host = Server::start();
    host.create_virtual("base", value!({})).admin().post(MAPS, &config_map("made-with")).ok();
    for (name, is_ephemeral) in [("durable", false), ("ephemeral", true)] {
        let cluster = host.create_virtual(name, fork_of("base", is_ephemeral));
        let (admin, path) = (cluster.admin(), format!("{MAPS}/made-with"));
        for _ in 0..2 {
            admin.post(MAPS, &config_map("extra")).ok();
            let before = admin.patch("merge", &path, &value!({"data": {"key": "changed"}})).ok();
            let resumed = format!("{MAPS}?watch=true&resourceVersion={}", before.resource_version());
            let watch = admin.watch(&resumed);
            reset(&host.admin(), name);

            for events in [watch, admin.watch(&resumed)].map(Vec::from_iter) {
                assert_eq!(Vec::from_iter(events.iter().map(|event| event.at("object.code").int())), [410]);
            }
            let after = admin.get(&path).ok();
            let version = |object: &Value| object.resource_version().parse::<u64>().unwrap();
            assert!(after.at("data.key") == "value" && version(&after) > version(&before));
            assert_eq!(maps(&cluster), ["made-with"]);
            admin.put(&path, &before).refused(409, "has been modified");
        }
    }
}

#[test]
fn forks_that_share_an_object_each_read_it_by_their_own_crd() {
    let host = Server::start();
    let crd = |default: Value| {
        let size = value!({"type": "integer", "default": default});
        let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"size": size}}});
        let selectable = value!([{"jsonPath": ".size"}]);
        widget_crd(
            "Namespaced",
            value!({"name": "v1", "served": true, "storage": true, "schema": schema, "selectableFields": selectable}),
        )
    };
    let base = host.create_virtual("base", value!({"ephemeral": true}));
    base.kubectl_with_input("apply -f -", &crd(Value::Null).to_string()).ok();
    base.admin()
        .post(WIDGETS, &value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}))
        .ok();

    let forks = [1, 2].map(|size| {
        let fork = host.create_virtual(&format!("fork-{size}"), fork_of("base", true));
        fork.kubectl_with_input("apply -f -", &crd(size.into()).to_string()).ok();
        (size, fork)
    });
    for (size, fork) in forks.iter().chain(&forks) {
        let list = fork.admin().get(&format!("{WIDGETS}?fieldSelector=size={size}")).ok();
        assert_eq!(list["items"][0]["size"].int(), *size);
    }
    assert!(!base.admin().get(&format!("{WIDGETS}/a")).ok().has("size"));
}

#[test]
fn a_fork_may_have_another_release_unless_that_would_lose_something() {
    let host = Server::start();
    let old = host.create_virtual("old", value!({"emulatedVersion": "1.34"}));
    old.admin().post(MAPS, &config_map("kept")).ok();
    for (name, is_ephemeral) in [("durable", false), ("ephemeral", true)] {
        let mut spec = fork_of("old", is_ephemeral);
        spec.set("emulatedVersion", "1.37");
        let new = host.create_virtual(name, spec);
        assert_eq!((new.admin().get("/version").ok()["minor"].str(), maps(&new)), ("37", vec!["kept".into()]));
        let rule = value!({"metadata": {"name": "a"}, "spec": {"taint": {"key": "a", "effect": "NoSchedule"}}});
        new.admin().post("/apis/resource.k8s.io/v1/devicetaintrules", &rule).ok();

        let lower = value!({"from": {"virtualCluster": name}, "emulatedVersion": "1.34"});
        let refusal = host.admin().post(VIRTUAL_CLUSTERS, &crate::harness::virtual_cluster("lower", lower));
        assert_eq!(refusal.refused(422, "would be hidden").at("details.causes")[0]["field"], "spec.emulatedVersion");
    }
    assert_eq!(old.admin().get("/version").ok()["minor"], "34");
}

#[test]
fn helm_installs_and_upgrades_inside() {
    let host = Server::start();
    let cluster = host.create_virtual("team", value!({"simulatedNodes": 1}));
    cluster.helm("create shop").ok();
    cluster.helm("install shop ./shop --wait").ok();
    cluster.helm("upgrade shop ./shop --set replicaCount=2 --wait").ok();
    cluster.kubectl("get deployment shop -o jsonpath={.status.readyReplicas}").prints("2");
    assert_eq!(host.helm("list --short").ok(), "");
}
