//! Replace.

use super::*;

const MAP: &str = "/api/v1/namespaces/default/configmaps/a";

fn replace_map(client: &Client, text: &str) -> String {
    start(client, "Replace", "ConfigMap", "a", value!({"object": {"data": {"k": text}}}))
}

#[test]
fn an_edited_copy_gets_past_immutable_fields() {
    let (_server, admin) = cluster();
    let mut copy = admin.get(&deploy(&admin, &workload("Deployment", "web"))).ok();
    copy.set("spec.selector.matchLabels.app", "next");
    copy.set("spec.template.metadata.labels.app", "next");
    assert_eq!(admin.put(WEB, &copy).code, 422);
    ends(&admin, &start(&admin, "Replace", "Deployment", "web", value!({"object": &copy})), "Succeeded");
    assert_ne!(admin.get(WEB).ok().uid(), copy.uid());
    assert_eq!(pods(&admin, "").iter().map(|pod| pod.label("app")).collect::<Vec<_>>(), [Some("next"); 2]);
}

#[test]
fn a_replacement_may_have_the_addresses_of_its_target() {
    let server = Server::start();
    let (admin, services) = (server.admin(), "/api/v1/namespaces/default/services");
    let service = value!({"metadata": {"name": "a"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
    let old = admin.post(services, &service).ok();
    ends(&admin, &start(&admin, "Replace", "Service", "a", value!({"object": &old})), "Succeeded");
    let new = admin.get(&format!("{services}/a")).ok();
    assert!(new["spec"] == old["spec"] && new.uid() != old.uid(), "{new}");
}

#[test]
fn a_replacement_that_could_not_be_created_deletes_nothing() {
    let server = Server::start();
    let admin = server.admin();
    let old = admin.post(MAPS, &named("a")).ok();
    let bad = operation("Replace", "ConfigMap", "a", value!({"object": {"data": {"bad key": ""}}}));
    let status = admin.post(OPERATIONS, &bad).refused(422, "bad key");
    assert_eq!(status.at("details.causes")[0]["field"], "spec.object.data[bad key]");
    assert_eq!((admin.get(MAP).ok(), count(&admin)), (old, 0));
}

#[test]
fn a_replacement_waits_for_a_full_quota_to_stop_counting_its_target() {
    let mut server = Server::start();
    let (secrets, quotas) = ("/api/v1/namespaces/default/secrets", "/api/v1/namespaces/default/resourcequotas");
    server.admin().post(secrets, &named("a")).ok();
    server.kubectl("create quota full --hard=secrets=1").ok();
    eventually("it is counted", || server.admin().get(&format!("{quotas}/full")).ok().has("status.used.secrets"));
    server.restart_with(&["--controllers=*,-resourcequota"]);
    let replacing = start(&server.admin(), "Replace", "Secret", "a", value!({"object": {"stringData": {"k": "new"}}}));
    says(&server.admin(), &replacing, "would exceed a quota");
    server.restart_with(&[]);
    ends(&server.admin(), &replacing, "Succeeded");
    assert_eq!(*server.admin().get(&format!("{secrets}/a")).ok().at("data.k"), "bmV3");
}

#[test]
fn a_cancel_does_not_come_between_the_deletion_and_the_creation() {
    let mut server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    admin.post(MAPS, &named("a")).ok();
    let replacing = replace_map(&admin, "new");
    admin.delete(MAP).ok();
    admin.patch("merge", &replacing, &value!({"spec": {"cancel": true}})).ok();
    server.restart_with(&[]);
    ends(&server.admin(), &replacing, "Succeeded");
    assert_eq!(*server.admin().get(MAP).ok().at("data.k"), "new");
}

#[test]
fn an_object_that_has_taken_the_name_is_left_alone() {
    let mut server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    admin.post(MAPS, &named("a")).ok();
    let replacing = replace_map(&admin, "new");
    admin.delete(MAP).ok();
    let other = admin.post(MAPS, &named("a")).ok();
    server.restart_with(&[]);
    ends(&server.admin(), &replacing, "Superseded");
    assert_eq!(server.admin().get(MAP).ok(), other);
}
