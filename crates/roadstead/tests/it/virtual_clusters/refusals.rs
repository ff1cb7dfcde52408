//! Requests for a virtual cluster that cannot be met.

use super::*;
use crate::harness::{Server, virtual_cluster};

#[test]
fn a_bad_spec_is_refused_with_its_field_and_reason() {
    let host = Server::start_with(&["--max-virtual-clusters=2"]);
    let admin = host.admin();
    let big = value!({"metadata": {"name": "big"}, "data": {"fill": "x".repeat(1_000_000)}});
    host.create_virtual("base", value!({})).admin().post(MAPS, &big).ok();
    for (spec, field, reason) in [
        (fork_of("typo", false), "spec.from.virtualCluster", "Not found"),
        (value!({"from": {"virtualCluster": "base", "cluster": "eu"}}), "spec.from", "only one"),
        (value!({"from": {"virtualcluster": "base"}}), "spec.from", "must have one of"),
        (value!({"emulatedVersion": "1.33"}), "spec.emulatedVersion", r#"supported values: "1.34""#),
        (value!({"simulatedNodes": 5001}), "spec.simulatedNodes", "5000"),
        (value!({"controllers": "*,-typo"}), "spec.controllers", r#"there is no controller "typo""#),
        (value!({"storageQuota": "lots"}), "spec.storageQuota", "must be a quantity"),
        (value!({"from": {"virtualCluster": "base"}, "storageQuota": "1Mi"}), "spec.storageQuota", "starts with"),
        (value!({"ttlSecondsAfterLastUse": 0}), "spec.ttlSecondsAfterLastUse", "1"),
    ] {
        let refusal = admin.post(VIRTUAL_CLUSTERS, &virtual_cluster("bad", spec)).refused(422, reason);
        assert_eq!(refusal.at("details.causes")[0]["field"], field);
    }
    for change in [value!({"ephemeral": true}), value!({"emulatedVersion": "1.34"}), fork_of("other", false)] {
        admin.patch("merge", &format!("{VIRTUAL_CLUSTERS}/base"), &value!({"spec": change})).refused(422, "immutable");
    }

    let reset = format!("{VIRTUAL_CLUSTERS}/base/reset");
    admin.post(&reset, &value!({"metadata": {"uid": "an-earlier-one"}})).refused(409, "UID");
    host.inside("base").admin().get(&format!("{MAPS}/big")).ok();
    let forged =
        admin.patch("merge", &format!("{VIRTUAL_CLUSTERS}/base/status"), &value!({"status": {"creator": "x"}}));
    assert_eq!(forged.ok().at("status.creator"), "admin");

    admin.post(VIRTUAL_CLUSTERS, &virtual_cluster("base", value!({}))).refused(409, "already exists");
    admin.post(&format!("{VIRTUAL_CLUSTERS}?dryRun=All"), &virtual_cluster("dry", fork_of("base", true))).ok();
    host.inside("dry").admin().get(MAPS).refused(404, r#"virtualclusters.roadstead.dev "dry" not found"#);
    host.create_virtual("second", Value::Null);
    admin.post(VIRTUAL_CLUSTERS, &virtual_cluster("third", value!({}))).refused(403, "--max-virtual-clusters");
}

#[test]
fn a_full_quota_refuses_writes_and_names_whose_it_is() {
    let host = Server::start_with(&["--storage-quota=8Mi"]);
    let big = value!({"metadata": {"generateName": "big-"}, "data": {"fill": "x".repeat(500_000)}});
    for is_ephemeral in [false, true] {
        let admin = host.create_virtual("team", value!({"storageQuota": "2Mi", "ephemeral": is_ephemeral})).admin();
        let fill =
            || std::iter::repeat_with(|| admin.post(MAPS, &big)).take(40).find(|reply| reply.code != 201).unwrap();
        fill().refused(507, "raise its spec.storageQuota");

        let path = format!("{VIRTUAL_CLUSTERS}/team");
        host.admin().patch("merge", &path, &value!({"spec": {"storageQuota": "1Gi"}})).ok();
        fill().refused(507, "the host has no more room");
        host.admin()
            .post("/api/v1/namespaces/kube-public/configmaps", &value!({"metadata": {"generateName": "a"}}))
            .ok();
        admin.delete(MAPS).ok();
        admin.post(MAPS, &big).ok();
        host.admin().delete(&path).ok();
        eventually("its records are freed", || metric(&host, "roadstead_store_used_bytes") < 1_200_000.0);
    }
}
