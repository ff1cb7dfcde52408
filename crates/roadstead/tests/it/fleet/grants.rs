//! A grant on the hub gives all that it says, and no more.

use super::{Fleet, MAPS, brief, end, grant, map, names, passage, rule};
use crate::harness::{CLUSTERS, eventually, value};

/// Makes `eu` a member with a shared identity, which alice may reach and on which she may list ConfigMaps.
fn share_eu(fleet: &Fleet) {
    fleet.hub.admin().patch("merge", &format!("{CLUSTERS}/eu"), &value!({"spec": {"identity": "Shared"}})).ok();
    grant(&fleet.hub, "eu", passage(&["eu"]));
    grant(&fleet.hub, "lists", rule("", "configmaps", "list"));
    eventually("the member is no longer asked", || fleet.hub.alice().get(&format!("/clusters/eu{MAPS}")).code == 200);
}

#[test]
fn a_grant_of_every_path_does_not_lead_through_a_shared_member_to_its_own_members() {
    let fleet = Fleet::with_maps();
    share_eu(&fleet);
    fleet.eu.join("inner", &fleet.us, value!({}));
    grant(&fleet.hub, "paths", value!({"verbs": ["*"], "nonResourceURLs": ["*"]}));
    let alice = fleet.hub.alice();
    for door in ["clusters/inner", "fleet", "%66leet"] {
        alice.get(&format!("/clusters/eu/{door}{MAPS}")).refused(403, "every verb on every resource");
    }
    grant(&fleet.hub, "all", rule("*", "*", "*"));
    assert_eq!(names(&alice.get(&format!("/clusters/eu/fleet{MAPS}")).ok()), "same@inner z@inner");
}

#[test]
fn a_shared_member_does_not_act_for_a_user_with_the_rights_of_its_credential() {
    let fleet = Fleet::start();
    share_eu(&fleet);
    let (alice, root) = (fleet.hub.alice(), "/apis/roadstead.dev/v1");
    grant(&fleet.hub, "policies", rule("roadstead.dev", "propagations", "*"));
    for resource in ["manifestrequests", "operations", "propagationplans", "namespaces/default/propagations"] {
        alice.post(&format!("/clusters/eu{root}/{resource}"), &value!({})).refused(403, "every verb on every resource");
    }
    for door in ["/clusters/eu", "/fleet"] {
        alice.get(&format!("{door}{root}/operations")).refused(403, "every verb on every resource");
        alice.get(&format!("{door}{root}/propagations")).ok();
    }

    grant(&fleet.hub, "requests", rule("certificates.k8s.io", "*", "patch"));
    for (subresource, part) in [("approval", "cannot approve"), ("status", "cannot sign")] {
        let path = format!("/clusters/eu/apis/certificates.k8s.io/v1/certificatesigningrequests/a/{subresource}");
        alice.patch("merge", &path, &value!({})).refused(403, part);
    }
}

#[test]
fn creating_by_apply_or_put_on_a_shared_member_needs_create() {
    let fleet = Fleet::with_maps();
    share_eu(&fleet);
    grant(&fleet.hub, "edits", rule("", "*", "patch,update"));
    let alice = fleet.hub.alice();
    let apply =
        |name| alice.patch("apply", &format!("/clusters/eu{MAPS}/{name}?fieldManager=me&force=true"), &map(name, "9"));
    apply("a").ok();
    apply("new").refused(403, "cannot create");
    let endpoints = value!({"metadata": {"name": "new"}});
    alice.put("/clusters/eu/api/v1/namespaces/default/endpoints/new", &endpoints).refused(403, "cannot create");
    grant(&fleet.hub, "creates", rule("", "configmaps", "create"));
    apply("new").ok();
}

#[test]
fn an_open_watch_ends_when_the_hub_comes_to_allow_a_member_whose_objects_it_has_passed() {
    let fleet = Fleet::with_maps();
    grant(&fleet.hub, "eu", passage(&["eu"]));
    for member in [&fleet.eu, &fleet.us] {
        grant(member, "maps", rule("", "configmaps", "watch"));
    }
    // Loads both members, so that no later change in the mirror tells the watch of `us`.
    fleet.hub.admin().get(&format!("/fleet{MAPS}?requireAll=true")).ok();
    let mut watch = fleet.hub.alice().watch(&format!("/fleet{MAPS}?watch=true"));
    assert_eq!(brief(&mut watch, 2), "ADDED a@eu, ADDED same@eu");
    grant(&fleet.hub, "us", passage(&["us"]));
    assert_eq!(end(&mut watch), 410);
}
