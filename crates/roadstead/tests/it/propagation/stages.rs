//! Rollouts as their users see them. `us`, the test cluster, is the canary. The engine's own tests have the timing.

use super::*;
use crate::encryption::providers;
use crate::harness::{Etcd, Scratch};

pub(super) const APP: &str = "/apis/roadstead.dev/v1/namespaces/shop/propagations/app";
const SECRETS: &str = "/api/v1/namespaces/shop/secrets";

fn gated() -> Value {
    value!({"stages": [{"name": "canary", "clusterSelector": selecting("test")}, {"name": "prod", "approval": true}]})
}

#[track_caller]
pub(super) fn await_rollout(hub: &Endpoint, policy: &str, phase: &str) {
    eventually(&format!("the rollout is {phase}"), || {
        let policy = on(hub, policy);
        policy.at("status.observedGeneration").int() == policy.generation()
            && *policy.at("status.rollout.phase") == phase
    });
}

/// Gives the policy `app` its stages once its first revision is everywhere, which spares a test the way through them.
#[track_caller]
pub(super) fn add_stages(fleet: &Fleet) {
    await_rollout(&fleet.hub, APP, "Complete");
    fleet.change(APP, value!({"spec": {"rollout": gated()}}));
    fleet.settle(APP);
}

#[test]
fn helm_and_kubectl_wait_for_the_whole_rollout_and_fail_when_it_halts() {
    let fleet = Fleet::start();
    let mut deployment = web(1);
    deployment.set("spec.progressDeadlineSeconds", "DEADLINE");
    deployment.each_mut("spec.template.spec.containers")[0].set("image", "{{ .Values.image }}");
    deployment.entry("spec.template.metadata.annotations").make_object().insert("roadstead.dev/simulate", "FATE");
    let manifest = deployment.to_string().replace(r#"{"roadstead.dev/simulate":"FATE"}"#, "{{ toJson .Values.notes }}");
    let manifest = manifest.replace(r#""DEADLINE""#, "{{ if .Values.notes }}2{{ else }}600{{ end }}");
    std::fs::create_dir_all(fleet.hub.dir.file("chart/templates")).unwrap();
    fleet.hub.dir.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    fleet.hub.dir.write("chart/templates/web.yaml", &format!("---\n# web\n{manifest}"));
    let mut set = web(1);
    set.set("kind", "StatefulSet");
    set.set("spec.selector.matchLabels.app", "db");
    set.set("spec.template.metadata.labels.app", "db");
    fleet.admin.post("/apis/apps/v1/namespaces/shop/statefulsets", &set).ok();
    fleet.propagate("app", &["apps/v1 Deployment", "apps/v1 StatefulSet"], value!({}));
    let upgrade = |flags: &str| format!("-n shop upgrade --install web chart --wait --timeout=50s {flags}");
    let images = || [&fleet.eu, &fleet.us].map(|member| image(&on(member, WEB)).to_owned());
    fleet.hub.helm(&upgrade("--set=image=app:1")).ok();
    add_stages(&fleet);

    let began = std::time::Instant::now();
    fleet.hub.helm(&upgrade(r"--set=image=app:2,notes.roadstead\.dev/simulate=crash")).fails("Failed");
    assert!(began.elapsed().as_secs() < 45, "helm has waited for its timeout");
    await_rollout(&fleet.hub, APP, "Halted");
    assert_eq!(images(), ["app:1", "app:2"]);
    fleet.hub.kubectl("-n shop rollout status deployment/web --timeout=50s").fails("progress deadline");
    fleet.hub.kubectl("-n shop rollout status statefulset/web --timeout=1s").fails("timed out");
    for path in [APP, "/apis/apps/v1/namespaces/shop/statefulsets/web"] {
        assert!(fleet.wait(path, 50).text().contains("has halted: in stage canary"));
    }
    fleet.hub.roadstead("status prop/app -n shop").prints("canary   Halted");
    fleet.hub.roadstead("status prop/app -n shop --watch").fails("has halted");
    fleet.hub.roadstead("rollback propagation/app -n shop").prints("is at revision");
    assert_eq!(images(), ["app:1", "app:1"]);
    fleet.hub.roadstead("rollback propagation/app -n shop").prints("already");

    let mut helm =
        crate::harness::Process::spawn(fleet.hub.command("helm").args(upgrade("--set=image=app:3").split(' ')));
    await_rollout(&fleet.hub, APP, "AwaitingApproval");
    assert!(images() == ["app:1", "app:3"] && !helm.has_exited());
    fleet.hub.roadstead("approve prop/app -n shop --revision=1").fails("nothing is approved");
    fleet.hub.roadstead("approve prop/app -n shop").prints("goes on to the stage prod");
    fleet.hub.roadstead("status prop/app -n shop --watch").prints("Complete");
    helm.finish().ok();
    assert_eq!(images(), ["app:3", "app:3"]);
    fleet.hub.kubectl("-n shop get events").prints("RolloutHalted");
}

#[test]
fn an_old_secret_is_encrypted_survives_a_restore_and_is_guarded() {
    const OLD: &str = "HushHushHushHush";
    let dir = Scratch::new();
    let sealed = providers(&dir, &["key"]);
    let mut fleet = Fleet::start_with(&[&sealed]);
    let path = format!("{SECRETS}/login");
    let password = |member: &Server| on(member, &path).take("data.k");
    fleet.admin.post(SECRETS, &value!({"metadata": {"name": "login"}, "data": {"k": OLD}})).ok();
    fleet.propagate("app", &["v1 Secret login"], value!({}));
    add_stages(&fleet);
    fleet.change(&path, value!({"data": {"k": "NewNewNe"}}));
    await_rollout(&fleet.hub, APP, "AwaitingApproval");

    let backup = dir.file("backup");
    fleet.hub.back_up(&backup, &[]).ok();
    for file in [backup.clone().into(), fleet.hub.data_dir().join("store.redb")] {
        assert!(!std::fs::read(file).unwrap().windows(OLD.len()).any(|window| window == OLD.as_bytes()));
    }
    fleet.hub.restore_in_place(&backup).ok();
    fleet.hub.restart();
    fleet.eu.admin().delete(&path).ok();
    fleet.hub.roadstead("resume --all --yes").prints("stage by stage");
    eventually("the old Secret is put back", || password(&fleet.eu) == OLD);

    allow(&fleet.hub, "*", "propagations.roadstead.dev");
    allow(&fleet.hub, "*", "clusters/proxy.roadstead.dev");
    let request = format!("{}:1", on(&fleet.hub, APP).at("status.rollout.id").str());
    let patch = value!({"metadata": {"annotations": {"roadstead.dev/rollback": request}}});
    fleet.hub.alice().patch("merge", APP, &patch).refused(403, "only who may update it");

    // Whoever takes the policy over gets no copy of what they may not read.
    let edit = value!({"spec": {"resources": [{"apiVersion": "v1", "kind": "Secret", "name": "other"}]}});
    fleet.hub.alice().patch("merge", APP, &edit).ok();
    eventually("the old revision is refused", || {
        on(&fleet.hub, APP).at("status.clusters")[0]["message"].str().contains("may not read its source")
    });
    assert_eq!([password(&fleet.eu), password(&fleet.us)], [OLD, "NewNewNe"]);
}

#[test]
fn a_restored_hub_does_not_take_a_cluster_back_on_its_way_forward() {
    let mut fleet = Fleet::start();
    let backup = fleet.hub.dir.file("backup");
    fleet.propagate("app", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    add_stages(&fleet);
    fleet.hub.back_up(&backup, &[]).ok();
    fleet.change(APP, value!({"spec": {"rollout": null}}));
    fleet.change(&path, map("a", "2"));
    fleet.settle(&path);

    fleet.hub.restore_in_place(&backup).ok();
    fleet.hub.restart();
    fleet.change(&path, map("a", "2"));
    fleet.hub.roadstead("resume --all --yes").ok();
    await_rollout(&fleet.hub, APP, "AwaitingApproval");
    assert_eq!(*on(&fleet.eu, &path).at("data.k"), "2");
}

#[test]
fn the_next_leader_goes_on_with_a_revision_that_no_transaction_of_etcd_could_hold() {
    const CLASSES: &str = "/apis/scheduling.k8s.io/v1/priorityclasses";
    let (etcd, [eu, us]) = (Etcd::start(1), [(); 2].map(|()| Server::start()));
    let mut first = etcd.replica(0, &[]);
    first.join("eu", &eu, value!({"env": "prod"}));
    first.join("us", &us, value!({"env": "test"}));
    for number in 0..140 {
        let metadata = value!({"name": format!("c{number}"), "labels": {"env": "any"}});
        first.admin().post(CLASSES, &value!({"metadata": metadata, "description": "x".repeat(17_000)})).ok();
    }
    let mut all = policy("all", &["scheduling.k8s.io/v1 PriorityClass"], value!({"rollout": gated()}));
    all.each_mut("spec.resources")[0].set("labelSelector", selecting("any"));
    first.admin().post(CLUSTER_POLICIES, &all).ok();
    let (policy, last) = (format!("{CLUSTER_POLICIES}/all"), format!("{CLASSES}/c139"));
    await_rollout(&first, &policy, "AwaitingApproval");
    first.stop("TERM").ok();

    let second = etcd.replica(0, &[]);
    assert_eq!([on(&eu, &last).is_set(), on(&us, &last).is_set()], [false, true]);
    second.roadstead("approve clusterpropagation/all").ok();
    second.roadstead("status clusterpropagation/all --watch").ok();
    assert!(on(&eu, &last).is_set());
}

#[test]
fn a_revision_that_does_not_fit_the_quota_goes_nowhere_until_there_is_room() {
    let fleet = Fleet::start_with(&["--storage-quota=2Mi"]);
    fleet.propagate("app", &["v1 ConfigMap a"], value!({}));
    let path = fleet.spread_map("a");
    add_stages(&fleet);
    fleet.admin.post(MAPS, &map("ballast", &"x".repeat(800_000))).ok();
    fleet.change(&path, map("a", &"y".repeat(500_000)));
    eventually("the policy says why", || on(&fleet.hub, APP).at("status.rollout.message").str().contains("quota"));
    assert_eq!(*on(&fleet.us, &path).at("data.k"), "1");
    fleet.admin.delete(&format!("{MAPS}/ballast")).ok();
    await_rollout(&fleet.hub, APP, "AwaitingApproval");
}

#[test]
fn mistakes_in_stages_are_refused_or_warned_of() {
    let fleet = Fleet::start();
    let post = |rollout: Value| {
        fleet
            .admin
            .post(&format!("{POLICIES}?dryRun=All"), &policy("app", &["v1 ConfigMap"], value!({"rollout": rollout})))
    };
    for (stage, fault) in [
        (value!({"name": "Prod"}), "stages[1].name"),
        (value!({"name": "first"}), "Duplicate"),
        (value!({"name": "b", "soakSeconds": -1}), "soakSeconds"),
        (value!({"name": "b", "maxConcurrent": 0}), "greater than 0"),
        (value!({"name": "b", "maxConcurrent": "half"}), "percent"),
        (value!({"name": "b", "maxUnreachable": "101%"}), "100%"),
    ] {
        post(value!({"stages": [{"name": "first"}, stage]})).refused(422, fault);
    }
    post(value!({"onFailure": "Undo"})).refused(422, "onFailure");
    let typo = post(value!({"stages": [{"name": "canary", "clusterSelector": selecting("tset")}]}));
    assert!(typo.header("warning").contains("an empty stage tests nothing"));
}
