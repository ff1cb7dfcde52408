//! `NAME@CLUSTER` and `--clusters`.

use super::*;

/// Runs a command with the server's own kubeconfig, which has the context `fleet`.
fn run(hub: &Hub, line: &str) -> crate::harness::Outcome {
    hub.server.roadstead(&format!("{line} --kubeconfig data/admin.kubeconfig"))
}

fn is_cordoned(member: &Server) -> bool {
    member.admin().get(&format!("/api/v1/nodes/{NODE}")).ok().at("spec.unschedulable").is_true()
}

#[test]
fn restart_rollback_and_wait_reach_members() {
    let hub = Hub::with(3);
    let run = |line: &str| run(&hub, line);

    run("restart web@c").prints("started on deployment/default/web@c");
    run("restart web --clusters env=prod --max-concurrent 2").prints("cluster/b: Succeeded");
    assert_eq!(hub.generations(), [2, 2, 2]);
    release(&hub.members[0].admin(), WEB, "v2");
    run("rollback deploy/web@a --context fleet").ok();
    assert_eq!(image_of(&hub.members[0].admin().get(WEB).ok()), "v1");

    run("wait deploy/web@a").prints("deployment/default/web@a is ready");
    run("wait deploy/web --clusters env=prod").prints("deployment/default/web@b is ready");
    run("wait deploy --all --context fleet").prints("deployment/default/web@c is ready");
    hold_rollouts(&hub.members[1], true);
    hub.members[1].admin().patch("merge", WEB, &image_patch("v2")).ok();
    let late = run("wait deploy/web --clusters roadstead.dev/cluster --timeout 1s");
    assert!(late.status.code() == Some(3) && late.stderr.contains("web@b timed out"), "{late:?}");

    for (line, part) in [
        ("wait deploy/web@z --for=deleted", "there is no cluster \"z\""),
        ("restart absent@a", "deployment/default/absent@a not found"),
        ("restart web@", "is not NAME@CLUSTER"),
        ("restart web --context fleet", "does not say its cluster"),
        ("restart web@a --clusters env=prod", "does not go with --clusters"),
        ("restart web --clusters=", "it is empty"),
        ("restart web --clusters env!=prdo", "--clusters: Invalid value: no cluster has the label"),
        ("wait deploy --all --clusters env=prdo", "no cluster has the label"),
    ] {
        run(line).fails(part);
    }

    hub.server.kubectl("create clusterrolebinding bob@example.com --clusterrole=view --user=bob").ok();
    run("wait clusterrolebinding/bob@example.com").prints("is ready");
}

#[test]
fn drain_reaches_members() {
    let hub = Hub::with(3);
    let run = |line: &str| run(&hub, line);
    let cordons = || hub.members.iter().map(is_cordoned).collect::<Vec<_>>();

    run(&format!("drain {NODE} --clusters env=prod --dry-run=server")).prints(&format!("node/{NODE}@b drained"));
    run(&format!("drain {NODE}@a absent@b")).fails("cannot cordon node/absent@b");
    run("drain -l kubernetes.io/hostname --context fleet").fails("must choose its clusters");
    assert_eq!(cordons(), [false; 3]);

    run(&format!("drain node/{NODE}@c")).prints("the node is drained");
    assert_eq!(cordons(), [false, false, true]);

    let mut unmanaged = pod("unmanaged");
    unmanaged.set("spec.nodeName", NODE);
    hub.members[0].admin().post(PODS, &unmanaged).ok();
    run(&format!("drain -l kubernetes.io/hostname={NODE} --clusters env=prod")).fails("left alone: b");
    run(&format!("drain {NODE} --clusters env=prod")).fails("--force");
    assert_eq!(cordons(), [false, false, true]);
    run(&format!("drain {NODE} --clusters env=prod --force")).prints("done in all 2 clusters");
    assert!(hub.members.iter().all(|member| is_cordoned(member) && pods_on_node(&member.admin()).is_empty()));
}

#[test]
fn a_drain_of_several_nodes_cordons_none_in_a_paused_cluster() {
    let hub = Hub::with(1);
    hub.members[0].admin().post("/api/v1/nodes", &value!({"metadata": {"name": "spare"}})).ok();
    let drain = format!("drain {NODE}@a spare@a");

    hub.pause("a", true);
    run(&hub, &drain).fails("the cluster is paused");
    assert!(!is_cordoned(&hub.members[0]));
    hub.pause("a", false);
    run(&hub, &drain).prints("the node is drained");
}

#[test]
fn what_finds_nothing_says_in_which_clusters_it_has_looked() {
    let hub = Hub::with(2);
    let wait = "wait pods -l app=absent --clusters env=prod";
    run(&hub, wait).fails("no matching resources found in clusters a, b");

    crate::authorization::grant(&hub.server, "reach", &["* roadstead.dev clusters/proxy b"]);
    crate::authorization::grant(&hub.members[1], "look", &["* * *"]);
    run(&hub, &format!("{wait} --for deleted --as alice")).prints("nothing matches in cluster b, so all is gone there");
}
