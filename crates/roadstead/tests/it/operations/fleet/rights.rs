//! An Operation in members has its creator's rights, on the hub and in each member.

use super::*;
use crate::authorization::grant;
use crate::harness::Scratch;

#[test]
fn an_operation_tells_of_no_cluster_that_its_creator_may_not_reach() {
    let hub = Hub::with(3);
    let alice = hub.server.alice();
    let restart = |cluster| in_cluster(cluster, "Restart", "Deployment", "web", Value::Null);
    alice.post(OPERATIONS, &everywhere("Settle", Value::Null)).refused(403, "clusters/proxy");

    grant(&hub.server, "reach", &["* roadstead.dev clusters/proxy a"]);
    grant(&hub.members[0], "work", &["get,patch apps deployments"]);
    for cluster in ["b", "absent"] {
        alice.post(OPERATIONS, &restart(cluster)).refused(403, "clusters/proxy");
    }
    let of_c = value!({"clusterSelector": {"matchLabels": {"env": "test"}}});
    alice.post(OPERATIONS, &everywhere("Restart", of_c)).refused(422, "no cluster has the label");

    let status = ends(&alice, &submit(&alice, &everywhere("Restart", Value::Null)), "Succeeded");
    assert_eq!((&*phases(&status), hub.generations()), ("a=Succeeded", vec![2, 1, 1]));
}

#[test]
fn the_member_decides_about_the_creator_until_the_end_and_the_hub_logs_each_write() {
    let dir = Scratch::new();
    let policy = dir.write("policy.yaml", "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}");
    let flags = ["--audit-policy-file", &policy, "--audit-log-path", &dir.file("audit.log")];
    let hub = Hub::around(Server::start_with(&flags), 1);
    let (alice, member) = (hub.server.alice(), &hub.members[0]);
    let restart = in_cluster("a", "Restart", "Deployment", "web", Value::Null);
    grant(&hub.server, "reach", &["* roadstead.dev clusters/proxy"]);
    alice.post(OPERATIONS, &restart).refused(403, "cluster \"a\"");
    ends(&alice, &submit(&alice, &everywhere("Restart", Value::Null)), "Forbidden");

    // As on the hub, a restart needs no `get`.
    grant(member, "work", &["patch apps deployments"]);
    let path = submit(&alice, &restart);
    let status = ends(&alice, &path, "Succeeded");
    assert_eq!(status["progress"], value!({"done": 2, "total": 2}));
    let parts = [&format!("/clusters/a{WEB}"), "\"alice\"", "\"patch\"", path.rsplit('/').next().unwrap()];
    eventually("the write is logged", || {
        dir.read("audit.log").lines().any(|line| parts.iter().all(|part| line.contains(part)))
    });

    hold_rollouts(member, true);
    let path = submit(&alice, &restart);
    eventually("it is restarted", || hub.generations() == [4]);
    hub.admin.delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/reach").ok();
    hold_rollouts(member, false);
    ends(&alice, &path, "Forbidden");
}

#[test]
fn with_a_shared_credential_the_hubs_roles_decide() {
    let hub = Hub::with(1);
    hub.admin.patch("merge", &format!("{CLUSTERS}/a"), &value!({"spec": {"identity": "Shared"}})).ok();
    let (alice, restart) = (hub.server.alice(), in_cluster("a", "Restart", "Deployment", "web", Value::Null));
    grant(&hub.server, "reach", &["* roadstead.dev clusters/proxy"]);
    alice.post(OPERATIONS, &restart).refused(403, "deployments");

    grant(&hub.server, "work", &["patch apps deployments"]);
    ends(&alice, &submit(&alice, &restart), "Succeeded");
    assert_eq!(hub.generations(), [2]);
}
