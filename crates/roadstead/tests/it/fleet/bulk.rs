//! A change to many objects must say which clusters it means.

use super::{Fleet, MAPS, await_reason, grant, map, names, passage, rule};
use crate::harness::{Endpoint, value};

#[test]
fn a_bulk_deletion_must_choose_its_clusters_and_reach_them_all() {
    let mut fleet = Fleet::with_maps();
    let (admin, all) = (fleet.hub.admin(), format!("/fleet{MAPS}"));
    admin.delete(&all).refused(400, "must choose its clusters");
    fleet.kubectl("delete configmaps --all").fails("must choose its clusters");
    fleet.kubectl("delete configmaps -l !kept").fails("must choose its clusters");
    let prune =
        format!("--server {}/fleet apply --prune --all --prune-allowlist=core/v1/ConfigMap -f -", fleet.hub.url());
    fleet.hub.kubectl_with_input(&prune, &map("a@eu", "3").to_string()).fails("must choose its clusters");

    fleet.us.kill();
    await_reason(&fleet.hub, "us", "Unreachable");
    fleet.kubectl("delete configmaps -l roadstead.dev/cluster").fails(r#"cluster "us" is unreachable"#);
    admin.delete(&format!("{all}?clusterSelector=env")).refused(503, r#"cluster "us" is unreachable"#);
    assert_eq!(names(&fleet.eu.admin().get(MAPS).ok()), "a same");
    fleet.kubectl("delete configmap a@eu").ok();

    fleet.us.restart();
    await_reason(&fleet.hub, "us", "Reachable");
    fleet.kubectl("delete configmaps -l cluster.roadstead.dev/env=test --field-selector metadata.name=z").ok();
    let outcome = admin.delete(&format!("{all}?clusterSelector=env&dryRun=All")).ok();
    assert_eq!(
        outcome["message"],
        r#"cluster "eu": would delete 1 configmaps; cluster "us": would delete 1 configmaps"#
    );
    admin.delete(&format!("{all}?clusterSelector=env%3Dtest")).ok();
    assert_eq!(names(&admin.get(&all).ok()), "same@eu");
}

#[test]
fn so_must_every_command_of_kubectl_that_changes_what_it_lists() {
    let mut fleet = Fleet::start();
    for member in [&fleet.eu, &fleet.us] {
        member.kubectl("create deployment web --image=app").ok();
        member.admin().post("/api/v1/nodes", &value!({"metadata": {"name": "n", "labels": {"pool": "a"}}})).ok();
    }
    let state = |member: &Endpoint| member.kubectl("get deployments,nodes -o json").ok();
    let before = [state(&fleet.eu), state(&fleet.us)];
    for line in [
        "scale deployments --all --replicas=0",
        "cordon -l pool=a",
        "drain -l pool=a",
        "taint nodes --all broken=yes:NoExecute",
        "label deployments --all a=b",
        "annotate deployments -l app a=b",
        "set image deployments --all app=other",
        "rollout restart deployments",
    ] {
        fleet.kubectl(line).fails("must choose its clusters");
    }
    assert_eq!([state(&fleet.eu), state(&fleet.us)], before);

    fleet.kubectl("scale deployments -l roadstead.dev/cluster=eu --replicas=3").prints("web@eu scaled");
    fleet.kubectl("cordon -l pool=a,cluster.roadstead.dev/env=prod").prints("n@eu cordoned");
    assert_eq!(state(&fleet.us), before[1]);

    fleet.us.kill();
    fleet.kubectl("scale deployments -l roadstead.dev/cluster --replicas=0").fails("every chosen cluster is needed");
    assert_eq!(fleet.kubectl("get deployments -o jsonpath={.items[*].spec.replicas}").ok(), "3 1");
}

#[test]
fn the_cluster_label_chooses_by_name_in_a_cluster_selector_whatever_the_cluster_is_labelled() {
    let fleet = Fleet::with_maps();
    fleet.hub.kubectl("label cluster us roadstead.dev/cluster=eu").ok();
    let (admin, chosen) = (fleet.hub.admin(), format!("/fleet{MAPS}?clusterSelector=roadstead.dev/cluster"));
    for (rest, wanted) in [("%3Deu", "a@eu same@eu"), ("!%3Deu", "same@us z@us"), ("+in+(us,asia)", "same@us z@us")] {
        assert_eq!(names(&admin.get(&format!("{chosen}{rest}")).ok()), wanted, "{rest}");
    }
    admin.delete(&format!("{chosen}%3Deu")).ok();
    assert_eq!(names(&admin.get(&chosen).ok()), "same@us z@us");
}

#[test]
fn a_selector_with_a_typo_changes_nothing() {
    let fleet = Fleet::with_maps();
    for selector in ["roadstead.dev/cluster!=uss", "!cluster.roadstead.dev/evn", "cluster.roadstead.dev/env!=prd"] {
        fleet.kubectl(&format!("label configmaps -l {selector} a=b")).fails("may choose other clusters");
    }
    fleet.kubectl("wait configmaps -l roadstead.dev/cluster=uss --for=delete").fails("may choose other clusters");
    let (admin, all) = (fleet.hub.admin(), format!("/fleet{MAPS}"));
    admin.delete(&format!("{all}?clusterSelector=env!%3Dprd")).refused(400, r#"no cluster has the label "env=prd""#);
    assert_eq!(names(&admin.get(&format!("{all}?labelSelector=!a")).ok()), "a@eu same@eu same@us z@us");
}

#[test]
fn a_member_that_refuses_the_caller_is_not_skipped_when_all_are_needed() {
    let fleet = Fleet::with_maps();
    grant(&fleet.hub, "both", passage(&["eu", "us"]));
    grant(&fleet.eu, "maps", rule("", "configmaps", "*"));
    let (alice, all) = (fleet.hub.alice(), format!("/fleet{MAPS}"));
    assert_eq!(names(&alice.get(&all).ok()), "a@eu same@eu");
    alice.get(&format!("{all}?requireAll=true")).refused(403, r#"every chosen cluster is needed, but cluster "us""#);
    for line in ["wait configmaps -l gone --for=delete", "label configmaps -l roadstead.dev/cluster a=b"] {
        fleet.kubectl(&format!("--as=alice {line}")).fails("every chosen cluster is needed");
    }
    fleet.kubectl("--as=alice label configmaps -l roadstead.dev/cluster!=us a=b").prints("same@eu labeled");
}

#[test]
fn kubectl_may_prune_but_not_delete_an_object_to_create_it_again() {
    let fleet = Fleet::start();
    let kubectl = |line: &str, input: &str| {
        fleet.hub.kubectl_with_input(&format!("--server {}/fleet {line} -f -", fleet.hub.url()), input)
    };
    let frozen = |name: &str, rank: &str| {
        let mut object = map(name, rank);
        object.set("immutable", true);
        object.to_string()
    };
    for name in ["kept", "pruned"] {
        fleet.eu.kubectl_with_input("apply -f -", &frozen(name, "1")).ok();
    }
    for line in ["replace --force", "apply --force"] {
        kubectl(line, &frozen("kept@eu", "2")).fails("replace it through /clusters/eu");
    }
    assert_eq!(names(&fleet.eu.admin().get(MAPS).ok()), "kept pruned");

    let mut kept = map("kept@eu", "1");
    kept.set("immutable", true);
    kept.set_label("roadstead.dev/cluster", "eu");
    let prune = "apply --prune -l roadstead.dev/cluster=eu --prune-allowlist=core/v1/ConfigMap";
    kubectl(prune, &kept.to_string()).prints("pruned@eu pruned");
    assert_eq!(names(&fleet.eu.admin().get(MAPS).ok()), "kept");
}
