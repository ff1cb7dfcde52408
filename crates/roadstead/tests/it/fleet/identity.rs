//! Who sees what under `/fleet`, and what the audit log says of it.

use roadstead_model::json;

use super::{Fleet, MAPS, await_reason, brief, end, grant, map, names, passage, revoke, rule};
use crate::harness::{CLUSTERS, Scratch, eventually, eventually_some, value};

#[test]
fn each_member_decides_what_a_user_sees_of_it() {
    let mut fleet = Fleet::with_maps();
    let (alice, all) = (fleet.hub.alice(), format!("/fleet{MAPS}"));
    for path in [&all, "/fleet/api", "/fleet/openapi/v2", "/fleet/version"] {
        alice.get(path).refused(403, "clusters/proxy");
    }
    grant(&fleet.hub, "both", passage(&["eu", "us"]));
    alice.get(&all).refused(403, r#"User "alice" cannot list"#);
    grant(&fleet.eu, "maps", rule("", "configmaps", "get,list,deletecollection"));
    eventually("eu allows", || alice.get(&all).code == 200);
    let listed = alice.get(&all);
    assert!(listed.header("warning").contains(r#"cluster \"us\": configmaps is forbidden"#), "{:?}", listed.headers);
    assert_eq!(names(&listed.ok()), "a@eu same@eu");
    alice.get(&format!("{all}/same@us")).refused(403, r#"cluster "us""#);
    alice.delete(&format!("{all}/same@eu")).refused(403, r#"cluster "eu""#);
    assert!(alice.get(&format!("{all}/same")).refused(400, "same@eu")["message"].str().ends_with("same@eu"));
    fleet.kubectl("--token alice-token auth can-i get configmap/a@eu").prints("yes");
    assert!(fleet.kubectl("--token alice-token auth can-i list configmaps").stdout.starts_with(r#"no - cluster "us""#));

    let outcome = alice.delete(&format!("{all}?clusterSelector=env&fieldSelector=metadata.name%3Da"));
    let causes = outcome.refused(403, r#"cluster "eu": deleted 1 configmaps; cluster "us": "#).take("details.causes");
    assert_eq!([causes[0]["reason"].str(), causes[1]["reason"].str()], ["Success", "Forbidden"]);

    fleet.eu.kill();
    await_reason(&fleet.hub, "eu", "Unreachable");
    assert_eq!(names(&alice.get(&all).ok()), "same@eu");
    alice.get(&format!("{all}/same@eu")).ok();
    alice.get("/fleet/api/v1/configmaps?clusterSelector=env%3Dprod").refused(503, "has not said");
}

#[test]
fn an_open_watch_ends_when_a_member_grants_and_when_either_side_revokes() {
    let fleet = Fleet::with_maps();
    let open = || fleet.hub.alice().watch(&format!("/fleet{MAPS}?watch=true"));
    grant(&fleet.hub, "both", passage(&["eu", "us"]));
    grant(&fleet.eu, "maps", rule("", "configmaps", "watch"));
    let mut watch = open();
    assert_eq!(brief(&mut watch, 2), "ADDED a@eu, ADDED same@eu");
    fleet.us.admin().delete(&format!("{MAPS}/z")).ok();
    fleet.eu.admin().post(MAPS, &map("b", "5")).ok();
    assert_eq!(brief(&mut watch, 1), "ADDED b@eu");
    grant(&fleet.us, "maps", rule("", "configmaps", "watch"));
    assert_eq!(end(&mut watch), 410);
    let mut watch = open();
    assert_eq!(brief(&mut watch, 4), "ADDED a@eu, ADDED b@eu, ADDED same@eu, ADDED same@us");

    revoke(&fleet.us, "maps");
    assert_eq!(end(&mut watch), 410);
    let mut watch = open();
    assert_eq!(brief(&mut watch, 3), "ADDED a@eu, ADDED b@eu, ADDED same@eu");
    revoke(&fleet.hub, "both");
    assert_eq!(end(&mut watch), 410);
}

#[test]
fn the_hubs_rbac_decides_for_a_shared_identity() {
    let fleet = Fleet::with_maps();
    let (alice, all) = (fleet.hub.alice(), format!("/fleet{MAPS}"));
    fleet.hub.admin().patch("merge", &format!("{CLUSTERS}/us"), &value!({"spec": {"identity": "Shared"}})).ok();
    grant(&fleet.hub, "us", passage(&["us"]));
    alice.get(&all).refused(403, "configmaps");
    grant(&fleet.hub, "maps", rule("", "configmaps", "list"));
    eventually("the hub allows", || alice.get(&all).code == 200);
    assert_eq!(names(&alice.get(&all).ok()), "same@us z@us");
    alice.delete(&format!("{all}/z@us")).refused(403, "cannot delete");
    alice.get(&format!("{all}/a@eu")).refused(403, "clusters/proxy");

    let direct = |line: &str| fleet.hub.kubectl(&format!("--server {}/clusters/us --as=alice {line}", fleet.hub.url()));
    direct("auth whoami").prints("alice");
    direct("auth can-i list configmaps").prints("yes");
    assert!(direct("auth can-i delete configmaps").stdout.starts_with("no"));
}

#[test]
fn the_audit_log_has_the_real_verb_and_resource_and_the_members_involved() {
    let dir = Scratch::new();
    let policy = dir.write("policy.yaml", "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}");
    let mut fleet = Fleet::with_maps();
    fleet.hub.restart_with(&["--audit-policy-file", &policy, "--audit-log-path", &dir.file("audit.log")]);
    grant(&fleet.hub, "both", passage(&["eu", "us"]));
    grant(&fleet.eu, "maps", rule("", "configmaps", "list"));
    let logged = |path: String, client: crate::harness::Client| {
        let id = client.get(&path).header("audit-id").to_owned();
        let event = eventually_some("the request is logged", || {
            let lines = dir.read("audit.log");
            let mut events = lines.lines().filter_map(|line| Some(json::parse(line.as_bytes()).ok()?.value));
            events.find(|it| it["auditID"] == id.as_str() && it["stage"] == "ResponseComplete")
        });
        let members = ["consulted", "refused", "unreachable"]
            .map(|it| event["annotations"][&*format!("fleet.roadstead.dev/{it}")].str().to_owned());
        format!("{} {} {}", event["verb"].str(), event.at("objectRef.resource").str(), members.join("|"))
    };
    assert_eq!(logged(format!("/fleet{MAPS}"), fleet.hub.alice()), "list configmaps eu|us|");
    assert_eq!(logged(format!("/clusters/us{MAPS}/z"), fleet.hub.admin()), "get configmaps us||");
    fleet.us.kill();
    await_reason(&fleet.hub, "us", "Unreachable");
    assert_eq!(logged(format!("/fleet{MAPS}"), fleet.hub.admin()), "list configmaps eu||us");
}
