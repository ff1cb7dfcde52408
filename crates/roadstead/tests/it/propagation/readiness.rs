//! A policy or a source is never said to be further than its copies are.

use super::*;

#[test]
fn a_dead_members_replicas_are_not_available() {
    let mut fleet = Fleet::start();
    fleet.propagate("web", &["apps/v1 Deployment web"], value!({"replicas": {"mode": "Divide"}}));
    fleet.admin.post(DEPLOYMENTS, &web(4)).ok();
    fleet.settle(WEB);
    fleet.us.kill();
    assert_eq!(fleet.await_reason("web", "Unreachable").at("status.readyReplicas").int(), 2);
    eventually("the source counts the living", || on(&fleet.hub, WEB).at("status.availableReplicas").int() == 2);
}

#[test]
fn a_policy_is_not_ready_while_a_source_that_it_names_is_missing() {
    let fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap a", "v1 ConfigMap b"], value!({}));
    fleet.spread_map("a");
    eventually("the policy names the missing source", || {
        let policy = fleet.await_reason("maps", "SourceMissing");
        policy.condition("Ready").unwrap()["message"].str().contains("ConfigMap \"b\" does not exist")
    });
    fleet.spread_map("b");
    fleet.await_reason("maps", "Ready");
}

#[test]
fn an_adopted_workload_loses_what_its_source_does_not_have() {
    let fleet = Fleet::start();
    let mut own = web(2);
    own.push("spec.template.spec.containers", value!({"name": "sidecar", "image": "old"}));
    add_namespace(&fleet.us);
    let own = fleet.us.admin().post(DEPLOYMENTS, &own).ok();
    fleet.propagate("web", &["apps/v1 Deployment web"], value!({"onConflict": "Adopt"}));
    fleet.admin.post(DEPLOYMENTS, &web(2)).ok();
    fleet.settle(WEB);
    let adopted = on(&fleet.us, WEB);
    assert_eq!((adopted.uid(), adopted.at("spec.template")), (own.uid(), on(&fleet.eu, WEB).at("spec.template")));
}

#[test]
fn a_workload_waits_for_a_config_map_that_is_in_conflict() {
    let fleet = Fleet::start();
    add_namespace(&fleet.us);
    fleet.us.admin().post(MAPS, &map("settings", "own")).ok();
    let mut mounting = web(1);
    mounting.push("spec.template.spec.volumes", value!({"name": "settings", "configMap": {"name": "settings"}}));
    fleet.admin.post(DEPLOYMENTS, &mounting).ok();
    fleet.admin.post(MAPS, &map("settings", "1")).ok();
    fleet.propagate("all", &["apps/v1 Deployment", "v1 ConfigMap"], value!({}));
    fleet.await_phase("all", "eu", "Ready");
    fleet.await_phase("all", "us", "Conflict");
    eventually("a wait names the conflict", || {
        fleet.wait(WEB, 1).refused(504, "timed out")["message"]
            .str()
            .contains("configmaps/settings, which is in conflict")
    });
    assert_eq!(fleet.have(WEB), [true, false]);

    fleet.us.admin().delete(&format!("{MAPS}/settings")).ok();
    fleet.settle(WEB);
}
